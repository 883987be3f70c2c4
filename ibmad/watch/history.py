"""How often each cable went down, and for how long, as far as the samples show."""

from __future__ import annotations

from ibmad.fabric.model import Fabric, Link, Port
from ibmad.fabric.plan import End
from ibmad.wire.port_codes import PortState

_Key = tuple[int, int]


class CableHistory:
    """It holds no Port, which would keep a whole earlier fabric alive."""

    __slots__ = ("_counted", "_downed", "down_seconds", "downs", "ends", "is_down")

    def __init__(self, link: Link) -> None:
        self.ends = _ends(link)
        self.downs = 0
        self.down_seconds = 0.0
        """From the first sample that found it down to the first that did not."""
        self.is_down = False
        self._downed: tuple[int | None, ...] = (None, None)
        """Each end's LinkDownedCounter when it was last read."""
        self._counted = 0
        """Falls that were seen, and that the counters have yet to show."""

    def fell(self) -> None:
        if not self.is_down:
            self.is_down = True
            self.downs += 1
            self._counted += 1

    def read(self, link: Link) -> None:
        now = _link_downed(link.a), _link_downed(link.b)
        if now == (None, None):
            return
        if now == self._downed and not self._counted:
            return
        pairs = list(zip(self._downed, now, strict=True))
        grown = max((new - old for old, new in pairs if old is not None and new is not None), default=0)
        self.downs += max(grown - self._counted, 0)
        # An end that was not read starts afresh, or it would later tell of the same falls again.
        self._downed, self._counted = now, 0


def _link_downed(port: Port) -> int | None:
    return port.counters.link_downed_counter if port.counters else None


def _ends(link: Link) -> tuple[End, End]:
    a, b = (End(str(port.node), port.number, port.node.guid) for port in link)
    return a, b


def _key(port: Port) -> _Key:
    return port.node.guid, port.number


class History:
    def __init__(self) -> None:
        self.up: dict[Link, CableHistory] = {}
        self.gone: dict[CableHistory, list[Port]] = {}
        """The cables that the fabric now lacks, with those of their ports that it has."""
        self._cables: dict[tuple[_Key, _Key], CableHistory] = {}
        self._time: float | None = None

    def pass_time(self, now: float) -> None:
        for cable in self.gone:
            if cable.is_down and self._time is not None:
                cable.down_seconds += now - self._time
        self._time = now

    def lay_over(self, fabric: Fabric) -> None:
        """A cable is down if an end says so, unknown if neither was read, and forgotten once a port has another."""
        earlier = self._cables
        self._cables, self.up, self.gone = {}, {}, {}
        for found in fabric.links():
            link = Link.at(found.a)  # with its ends in the same order in every sample
            key = _key(link.a), _key(link.b)
            cable = earlier.pop(key, None) or CableHistory(link)
            cable.ends = _ends(link)
            cable.is_down = False
            self.up[link] = cable
            self._cables[key] = cable
        nodes = {node.guid: node for node in fabric.nodes}
        for key, cable in earlier.items():
            ports = [nodes[guid].ports[number] for guid, number in key if guid in nodes and number in nodes[guid].ports]
            if any(port.peer for port in ports):
                continue
            self._cables[key] = cable
            self.gone[cable] = ports
            if any(port.state == PortState.DOWN for port in ports):
                cable.fell()
            else:
                cable.is_down = False

    def read(self) -> None:
        for link, cable in self.up.items():
            cable.read(link)
