"""How often each cable went down, and for how long, as far as the samples and the SA's notices show."""

from __future__ import annotations

from ibmad.fabric.counters import growth
from ibmad.fabric.diff import Kind
from ibmad.fabric.diff.cables import KnownCables
from ibmad.fabric.diff.outages import GoneHost, LostLink, gone_hosts, link_downed
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.plan.model import End, planned_end
from ibmad.fabric.planes.cables import socket_key
from ibmad.watch.events.changes import Event


class Downtime:
    """One cable's falls and time down. It holds no Port, which would keep a whole earlier fabric alive."""

    ends: tuple[End, End]
    sockets: tuple[End, End]
    """As `ends`, but on XDR they are the whole switch's or adapter's, and so stay when a plane goes."""

    def __init__(self) -> None:
        self.adapter: End | None = None
        """Of a host's cable, its end there."""
        self.downs = 0
        self.down_seconds = 0.0
        """From notice to notice; or else from the first sample that found it down to the first that did not."""
        self._timed_to = 0.0
        self.is_down = False
        self._downed: tuple[int | None, ...] = (None, None)
        """Each end's LinkDownedCounter when it was last read."""
        self._counted = 0
        """Falls that were seen, and that the counters have yet to show."""

    def place(self, link: Link) -> None:
        a, b = link
        ends = End(str(a.node), a.number, a.node.guid), End(str(b.node), b.number, b.node.guid)
        if self.adapter is None:
            if a.node.is_switch and b.node.is_host:
                self.adapter = planned_end(b)
        elif ends != self.ends and host_name(b.node):  # while a host boots, it has its factory's name for a time
            self.adapter = planned_end(b)
        self.ends = self.sockets = ends
        if a.node.plane or b.node.plane or a.planes:
            a, b = sorted(link, key=lambda port: (not port.node.is_switch, socket_key(port)))
            self.sockets = _socket(a), _socket(b)

    def pass_time(self, now: float) -> None:
        if self.is_down and now > self._timed_to:
            self.down_seconds += now - self._timed_to
            self._timed_to = now

    def fell(self, now: float) -> None:
        if not self.is_down:
            self.is_down, self._timed_to = True, now
            self.downs += 1
            self._counted += 1

    def read(self, link: Link) -> None:
        """Add the falls that only the counters show. A cable of planes has gone down as often as all of them have."""
        now = tuple(link_downed(end) for plane in link.planes for end in plane)
        if now.count(None) == len(now):
            return
        if now == self._downed and not self._counted:
            return
        before = self._downed if len(self._downed) == len(now) else (None,) * len(now)
        by_end = [growth(old, new) or 0 for old, new in zip(before, now, strict=True)]
        grown = min(map(max, by_end[::2], by_end[1::2]))
        self.downs += max(grown - self._counted, 0)
        # An end that was not read starts afresh, or it would later tell of the same falls again.
        self._downed, self._counted = now, 0


def _socket(port: Port) -> End:
    guid, number = socket_key(port)
    return End(port.node.short_name if port.node.plane else str(port.node), number, guid)


class Downtimes:
    """The downtime of every cable that has been seen."""

    def __init__(self) -> None:
        self.up: dict[Link, Downtime] = {}
        self.gone: dict[Downtime, list[Port]] = {}
        """The cables that the fabric now lacks, with those of their ports that it has."""
        self._cables = KnownCables(lambda _: Downtime())
        self._time = 0.0

    def pass_time(self, now: float) -> None:
        for cable in (*self.up.values(), *self.gone):
            cable.pass_time(now)
        self._time = now

    def note(self, event: Event) -> bool:
        """Take in an event, and return whether it is about a link."""
        if event.kind not in (Kind.LINK_DOWN, Kind.LINK_UP):
            return False
        if cable := self._cables.at(event.ports[0]) or self._cables.at(event.ports[1]):
            if event.kind is Kind.LINK_DOWN:
                cable.fell(event.clock)
            else:
                cable.pass_time(event.clock)
                cable.is_down = False
        return True

    def lay_over(self, fabric: Fabric) -> None:
        """Take in a discovery."""
        self._cables.take(fabric)
        self.up, self.gone = self._cables.present, {}
        for link, cable in self.up.items():
            cable.place(link)
            cable.is_down = False
        for cable, _, fate, ends in self._cables.missing:
            if fate is Kind.CABLE_MOVED:
                continue
            self.gone[cable] = [port for port in ends if port.number in port.node.ports]
            if fate is Kind.CABLE_REMOVED:
                cable.fell(self._time)
            else:
                cable.is_down = False

    def down_hosts(self, fabric: Fabric) -> list[GoneHost]:
        """The hosts that were seen, and that the fabric which was last laid over lacks wholly."""
        lost = [
            LostLink(port, cable.adapter)
            for cable, ports in self.gone.items()
            for port in ports
            if cable.adapter and cable.is_down and port.node.is_switch
        ]
        if not lost:
            return []
        unread = [cable for cable, ports in self.gone.items() if ports and not cable.is_down]
        return gone_hosts(fabric, lost, [cable.adapter for cable in (*self.up.values(), *unread) if cable.adapter])

    def read(self) -> None:
        for link, cable in self.up.items():
            cable.read(link)
