"""The simulated fabric: its links, and where a packet gets to. Change any attribute to plant a fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from ibmad.sim.multicast import SimGroup, Tables, build_tables
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.sim.notices import Notices
from ibmad.sim.signal import Down
from ibmad.wire.link_modes import EXTENDED_SPEEDS2_OFF, LinkModes, changed_fields, enabled_modes
from ibmad.wire.mad import is_unicast
from ibmad.wire.phy_codes import Blame, DownReason
from ibmad.wire.port_codes import EXTENDED_SPEEDS_OFF, PhysicalState, PortState
from ibmad.wire.rates import FDR10, HDR, LANES, SPEEDS, Rate
from ibmad.wire.smp import EVERY_SPEED, PortInfo

if TYPE_CHECKING:
    from ibmad.sim.routing import Routing
    from ibmad.wire.sa_frame import SaRecord

SWEEP_SECONDS = 10


class ManagerWork:
    def __init__(self) -> None:
        self.priorities: dict[SimPort, int] = {}
        self.sweeps = True
        """Whether the master asks every switch for its SwitchInfo now and then."""
        self.counts_answers = True
        self.sent: Counter[SimPort] = Counter()
        """SMPs other than those sweeps'."""
        self.changed: set[SimNode] = set()
        """The switches that show PortStateChange."""
        self.tables: dict[type[SaRecord], dict[SimPort, list[SaRecord]]] | None = None
        """While the master lags behind the fabric, what its SA still tells of each endpoint. See `sim.sa.lag`."""

    def note_change(self, *ends: SimPort) -> None:
        """A master that keeps up has cleared the flags before anyone looks."""
        if self.tables is not None:
            self.changed.update(end.node for end in ends if end.node.is_switch)

    def answer(self, port: SimPort) -> None:
        if self.counts_answers:
            self.sent[port] += 1

    def swept(self, nodes: list[SimNode], now: float) -> int:
        """The SMPs of the master's sweeps so far."""
        if not self.sweeps:
            return 0
        return (1 + int(now // SWEEP_SECONDS)) * sum(node.is_switch for node in nodes)


_FIELDS = (
    # Enabled, supported, and the values that mean "all" and "off".
    ("link_width_enabled", "link_width_supported", 255, None),
    ("link_speed_enabled", "link_speed_supported", 15, None),
    ("link_speed_ext_enabled", "link_speed_ext_supported", 31, EXTENDED_SPEEDS_OFF),
    ("link_speed_ext_enabled2", "link_speed_ext_supported2", 7, EXTENDED_SPEEDS2_OFF),
)


def _up_to(rate: Rate) -> LinkModes:
    return LinkModes(
        frozenset(lanes for lanes in LANES.values() if lanes <= (rate.width or 4)),
        frozenset(speed for speed in SPEEDS.values() if speed <= (rate.speed or HDR)),
    )


def _modes(port: SimPort) -> LinkModes:
    return port.modes or _up_to(port.best or port.rate)


def _enable(port: SimPort, modes: LinkModes) -> None:
    for end in filter(None, (port, port.far_end)):
        end.best = end.best or end.rate
        end.cable_rate = end.cable_rate or end.rate
    port.modes = modes


def with_modes(port: SimPort, info: PortInfo) -> PortInfo:
    if port.modes is None:
        return info
    return info.replace(**changed_fields(enabled_modes(info, EVERY_SPEED, None), port.modes))


def set_enabled(port: SimPort, now: PortInfo, wanted: PortInfo) -> bool:
    """False, and nothing changes, if the Set names what the port does not support."""
    fields = {}
    for enabled, supported, every, off in _FIELDS:
        value, possible = int(getattr(wanted, enabled)), int(getattr(now, supported))
        if value == every:
            fields[enabled] = possible
        elif value != off and value & ~possible:
            return False
        elif value:
            fields[enabled] = value
    if fields:
        modes = enabled_modes(now.replace(**fields), EVERY_SPEED, None)
        _enable(port, modes._replace(speeds=modes.speeds | (_modes(port).speeds & {FDR10})))
    return True


def set_fdr10(port: SimPort, *, enabled: bool) -> None:
    modes = _modes(port)
    _enable(port, modes._replace(speeds=modes.speeds | {FDR10} if enabled else modes.speeds - {FDR10}))


def trained_rate(port: SimPort, far: SimPort) -> Rate | None:
    """None: the ends have nothing in common."""
    if port.cable_rate is None:
        return port.rate
    near, cable = _modes(port), _up_to(port.cable_rate)
    return LinkModes(near.widths & cable.widths, near.speeds & cable.speeds).best_with(_modes(far))


PREFIX = 0xFE80 << 48


class Network:
    """Call `changed` after changing a link, a state or a LID by hand."""

    def __init__(self, nodes: list[SimNode], origin: SimPort) -> None:
        self.nodes, self.origin = nodes, origin
        self.sm: SimPort | None = origin
        """Where the master subnet manager runs."""
        self.other_sms: dict[SimPort, int] = {}
        """Further subnet managers, with their SMState."""
        self.sm_work = ManagerWork()
        self.sa_key = 1
        self.sa_enhanced_trust = False
        """As UFM's `sa_enhanced_trust_model`: the SA drops most requests that lack its key."""
        self.sa_busy_until = 0.0
        """The SA holds its answers until then, as while its manager computes routes."""
        self.drops_lid_routed_smps = False
        """As an XDR fabric may."""
        self.groups: list[SimGroup] = []
        """The multicast groups."""
        self.notices = Notices(lambda: self.sm)
        self.lag = 0.3
        """Seconds for which a port still shows its old state after a Set."""
        self.training = 1.0
        """Seconds that a link polls for after a Set, before it is up."""
        self.now = 0.0
        """The clock at the last request."""
        self._due: list[tuple[float, Callable[[], None]]] = []
        self.gaps: list[str] = []
        """Why it is not all of the fabric whose file it was built from."""
        self.changed()

    def changed(self) -> None:
        self._reachable: dict[SimPort, dict[int, SimPort]] = {}
        self._top_lid = 0
        self._routing: Routing | None = None
        self._multicast_tables: Tables | None = None

    @property
    def routing(self) -> Routing:
        if self._routing is None:
            from ibmad.sim.routing import Routing  # numpy stays off the start-up path

            self._routing = Routing(self.by_lid(self.sm or self.origin))
        return self._routing

    @property
    def multicast_tables(self) -> Tables:
        """They follow a join or a leave only after `changed`, as a subnet manager's lag behind its SA."""
        if self._multicast_tables is None:
            self._multicast_tables = build_tables(self.groups)
        return self._multicast_tables

    @property
    def top_lid(self) -> int:
        self._top_lid = self._top_lid or max(self.by_lid(self.sm or self.origin), default=0)
        return self._top_lid

    def node(self, name: str) -> SimNode:
        return next(node for node in self.nodes if name in (node.name, node.name.partition(" ")[0]))

    def link(self, a: SimPort, b: SimPort, rate: Rate) -> None:
        state = PortState.ACTIVE if self.sm_work.tables is None else PortState.INITIALIZE
        for near, far in ((a, b), (b, a)):
            near.peer, near.rate = far, rate
            near.state, near.physical_state = state, PhysicalState.LINK_UP
        self.sm_work.note_change(a, b)
        self.changed()
        self.notices.link_changed(a, b, up=True)

    def unlink(self, port: SimPort) -> None:
        if port.peer:
            self.sm_work.note_change(port, port.peer)
            self.notices.link_changed(port, port.peer, up=False)
        for end in {port, port.peer or port}:
            end.phy.change(self.now)
            end.peer, end.state, end.physical_state = None, PortState.DOWN, PhysicalState.POLLING
            end.counters["link_downed_counter"] = end.counters.get("link_downed_counter", 0) + 1
        self.changed()

    def unplug(self, port: SimPort) -> None:
        """Pull the cable out of this port. Its other end stays in."""
        if far := port.peer:
            port.phy.down = Down(Blame.LOCAL, local=DownReason.CABLE_PULLED)
            far.phy.down = Down(Blame.REMOTE, remote=DownReason.CABLE_PULLED)
            far.cable = port
        self.unlink(port)
        port.cable = None

    def disable(self, port: SimPort) -> None:
        if far := port.peer:
            port.cable, far.cable = far, port
            port.phy.down = Down(Blame.LOCAL, local=DownReason.IN_BAND_COMMAND)
            far.phy.down = Down(Blame.REMOTE, local=DownReason.PEER_DISABLED)
        self.unlink(port)
        port.physical_state = PhysicalState.DISABLED

    def enable(self, port: SimPort) -> None:
        port.physical_state = PhysicalState.LINK_UP if port.peer else PhysicalState.POLLING
        if port.cable and port.cable.far_end is port and port.cable.physical_state != PhysicalState.DISABLED:
            if (rate := trained_rate(port, port.cable)) is None:
                return
            for end in (port, port.cable):
                end.phy.change(self.now)
            self.link(port, port.cable, rate)

    def set_physical_state(self, port: SimPort, wanted: PhysicalState, now: float) -> None:
        """As a Set does it: after a while. Polling takes a link that is up down, and trains it again."""

        def take_down() -> None:
            if port.peer:
                self.disable(port)
            port.physical_state = wanted

        def train() -> None:
            if port.physical_state == PhysicalState.POLLING:
                self.enable(port)

        self.schedule(now + self.lag, take_down)
        self.schedule(now + self.lag + self.training, train)

    def schedule(self, when: float, happen: Callable[[], None]) -> None:
        self._due.append((when, happen))
        self._due.sort(key=lambda event: event[0])

    def advance(self, now: float) -> None:
        """Let what is due by now happen."""
        while self._due and self._due[0][0] <= now:
            self.now, happen = self._due.pop(0)
            happen()
        self.now = now

    def follow(self, source: SimPort, route: bytes) -> SimPort | None:
        """The port by which a directed route enters its last node."""
        entry = source
        is_first_hop = True
        down = PortState.DOWN  # looked up once, since every SMP comes this way
        for number in route:
            node = entry.node
            if node.is_switch:
                if node.silent:
                    return None
            elif not is_first_hop or (number != source.number and not _is_plane_of(source, number)):
                return None  # an adapter sends only its own packets, by their own port or one of its planes
            is_first_hop = False
            ports = node.ports
            if not 0 < number < len(ports):
                return None
            out = ports[number]
            if out.peer is None or out.state == down:
                return None
            entry = out.peer
        return entry

    def by_lid(self, source: SimPort) -> dict[int, SimPort]:
        """The endpoints that LID-routed packets from `source` reach. Worked out once per change."""
        if source not in self._reachable:
            # Of two ports with one LID, the nearer comes last and wins. So does the nearest of an adapter's planes.
            self._reachable[source] = {
                lid: port
                for port in reversed(_endpoints_in_reach(source))
                if is_unicast(port.lid)
                for lid in range(port.lid, port.lid + (1 << port.lmc))
            }
        return self._reachable[source]


def _is_plane_of(port: SimPort, number: int) -> bool:
    return any(plane.number == number for plane in port.planes)


def _endpoints_in_reach(source: SimPort) -> list[SimPort]:
    """The nearest first."""
    found = [source]
    seen = {source}
    for endpoint in found:
        if endpoint.node.is_switch:
            exits = endpoint.node.ports
        elif endpoint is source:
            exits = source.planes
        else:
            continue  # an adapter does not forward
        for port in exits:
            peer = port.peer
            if peer and min(port.state, peer.state) >= PortState.ARMED and peer.endpoint not in seen:
                seen.add(peer.endpoint)
                found.append(peer.endpoint)
    return found
