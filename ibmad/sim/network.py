"""The simulated hardware. Change any attribute to plant a fault."""

from __future__ import annotations

from collections.abc import Callable

from ibmad.sim.hardware import SimBaseboard, SimChassis
from ibmad.sim.routing import Routing
from ibmad.wire.mad import is_unicast
from ibmad.wire.port_codes import Mtu, NodeType, PhysicalState, PortState
from ibmad.wire.rates import HDR, NO_RATE, Rate

PREFIX = 0xFE80 << 48


class SimPort:
    # Class-level defaults keep a large fabric small.
    peer: SimPort | None = None
    state = PortState.DOWN
    physical_state = PhysicalState.POLLING
    rate = NO_RATE
    best: Rate | None = None
    """The most that the port enables; by default what it runs at."""
    mtu = Mtu.MTU_4096
    guid = lid = lmc = 0
    p_keys: tuple[int, ...] = (0xFFFF,)
    service_level = 0
    """What the SA gives for paths to it."""
    enforces = False
    """Whether a switch's port drops packets of partitions that it is not in."""
    cable: SimPort | None = None
    """The far end, while the link is switched off."""
    flow: Callable[[float], dict[str, int]] | None = None
    """Counts that grow with the clock, on top of `counters`."""

    def __init__(self, node: SimNode, number: int) -> None:
        self.node, self.number = node, number
        self.counters: dict[str, int] = {}

    @property
    def endpoint(self) -> SimPort:
        return self.node.ports[0] if self.node.is_switch else self

    def counts(self, now: float) -> dict[str, int]:
        if self.flow is None:
            return self.counters
        return self.counters | {name: n + self.counters.get(name, 0) for name, n in self.flow(now).items()}

    def clear(self, name: str, now: float) -> None:
        self.counters[name] = self.counters.get(name, 0) - self.counts(now).get(name, 0)


class SimNode:
    silent = False
    """True: none of its agents answers, and it passes no directed route on."""
    busy = 0
    """How many of the next requests are answered with Busy."""
    baseboard: SimBaseboard | None = None
    chassis: SimChassis | None = None
    m_key_protect_bits = 2
    """With a wrong M_Key, 0 answers a Get, 1 answers it but hides the key, and 2 and 3 drop it. All drop a Set."""
    m_key_violations = 0
    """Each would raise trap 256."""
    io_unit = False
    perf_capabilities = (0x5A00, 0)
    driver_answers_counters = False
    """True: its performance agent is Linux's mlx5 driver, which answers any attribute."""

    def __init__(
        self,
        guid: int,
        node_type: NodeType,
        num_ports: int,
        description: bytes,
        vendor_id: int,
        device_id: int,
    ) -> None:
        self.guid, self.type, self.description = guid, node_type, description
        self.vendor_id, self.device_id, self.system_guid = vendor_id, device_id, guid
        self.is_switch = node_type == NodeType.SWITCH
        self.ports = [SimPort(self, number) for number in range(num_ports + 1)]
        """By number. An adapter's port 0 is a placeholder."""
        self.lanes: dict[tuple[int, int], tuple[int, ...]] = {}
        """SL-to-VL by input and output port, where it is not all VL 0."""
        self.keys: dict[int, int] = {}
        """By management class. A request with another key is dropped, unless `m_key_protect_bits` lets it by."""
        if self.is_switch:
            zero = self.ports[0]
            zero.state, zero.physical_state, zero.rate = PortState.ACTIVE, PhysicalState.LINK_UP, Rate(4, HDR)
            self.perf_capabilities = (0x5300, 2)

    @property
    def name(self) -> str:
        return self.description.decode(errors="backslashreplace")

    @property
    def endpoints(self) -> list[SimPort]:
        return self.ports[:1] if self.is_switch else self.ports[1:]


class Network:
    """Call `changed` after changing a link, a state or a LID by hand."""

    def __init__(self, nodes: list[SimNode], origin: SimPort) -> None:
        self.nodes, self.origin = nodes, origin
        self.sm: SimPort | None = origin
        """Where the master subnet manager runs."""
        self.other_sms: dict[SimPort, int] = {}
        """Further subnet managers, with their SMState."""
        self.sa_key = 1
        self.lag = 0.3
        """Seconds for which a port still shows its old state after a Set."""
        self.training = 1.0
        """Seconds that a link polls for after a Set, before it is up."""
        self._due: list[tuple[float, Callable[[], None]]] = []
        self.gaps: list[str] = []
        """Why it is not all of the fabric whose file it was built from."""
        self.changed()

    def changed(self) -> None:
        self._reachable: dict[SimPort, dict[int, SimPort]] = {}
        self._top_lid = 0
        self._routing: Routing | None = None

    @property
    def routing(self) -> Routing:
        self._routing = self._routing or Routing(self.by_lid(self.sm or self.origin))
        return self._routing

    @property
    def top_lid(self) -> int:
        self._top_lid = self._top_lid or max(self.by_lid(self.sm or self.origin), default=0)
        return self._top_lid

    def node(self, name: str) -> SimNode:
        return next(node for node in self.nodes if name in (node.name, node.name.partition(" ")[0]))

    def link(self, a: SimPort, b: SimPort, rate: Rate) -> None:
        for near, far in ((a, b), (b, a)):
            near.peer, near.rate = far, rate
            near.state, near.physical_state = PortState.ACTIVE, PhysicalState.LINK_UP
        self.changed()

    def unlink(self, port: SimPort) -> None:
        for end in filter(None, (port, port.peer)):
            end.peer, end.state, end.physical_state = None, PortState.DOWN, PhysicalState.POLLING
            end.counters["link_downed_counter"] = end.counters.get("link_downed_counter", 0) + 1
        self.changed()

    def disable(self, port: SimPort) -> None:
        if far := port.peer:
            port.cable, far.cable = far, port
        self.unlink(port)
        port.physical_state = PhysicalState.DISABLED

    def enable(self, port: SimPort) -> None:
        port.physical_state = PhysicalState.LINK_UP if port.peer else PhysicalState.POLLING
        if port.cable and port.cable.physical_state != PhysicalState.DISABLED:
            self.link(port, port.cable, port.rate)

    def set_physical_state(self, port: SimPort, wanted: PhysicalState, now: float) -> None:
        """As a Set does it: after a while. Polling takes a link that is up down, and trains it again."""

        def take_down() -> None:
            if port.peer:
                self.disable(port)
            port.physical_state = wanted

        def train() -> None:
            if port.physical_state == PhysicalState.POLLING:
                self.enable(port)

        self._due += [(now + self.lag, take_down), (now + self.lag + self.training, train)]
        self._due.sort(key=lambda event: event[0])

    def advance(self, now: float) -> None:
        """Let what is due by now happen."""
        while self._due and self._due[0][0] <= now:
            self._due.pop(0)[1]()

    def follow(self, source: SimPort, route: bytes) -> SimPort | None:
        """The port by which a directed route enters its last node."""
        entry = source
        for hop, number in enumerate(route):
            node = entry.node
            forwards = not node.silent if node.is_switch else hop == 0 and number == source.number
            if not forwards or not 0 < number < len(node.ports):
                return None
            out = node.ports[number]
            if out.peer is None or out.state == PortState.DOWN:
                return None
            entry = out.peer
        return entry

    def by_lid(self, source: SimPort) -> dict[int, SimPort]:
        """The endpoints that LID-routed packets from `source` reach. Worked out once per change."""
        if source not in self._reachable:
            found, frontier = {source: None}, [source]
            for endpoint in frontier:
                node = endpoint.node
                for port in node.ports if node.is_switch else [source] if endpoint is source else []:
                    peer = port.peer
                    if peer and min(port.state, peer.state) >= PortState.ARMED and peer.endpoint not in found:
                        found[peer.endpoint] = None
                        frontier.append(peer.endpoint)
            self._reachable[source] = {
                lid: port
                for port in reversed(found)
                if is_unicast(port.lid)
                for lid in range(port.lid, port.lid + (1 << port.lmc))
            }
        return self._reachable[source]
