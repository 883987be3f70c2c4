"""The simulated nodes, with their ports and chassis. Change any attribute to plant a fault."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from ibmad.fabric.hardware import PcieLink
from ibmad.fabric.model import Node
from ibmad.sim.chips import chip_of
from ibmad.sim.hardware import SimBaseboard
from ibmad.sim.signal import SimSignal
from ibmad.wire.adaptive import ARInfo
from ibmad.wire.link_modes import LinkModes
from ibmad.wire.port_codes import NodeType, PhysicalState, PortState
from ibmad.wire.port_traits import Mtu
from ibmad.wire.rates import HDR, NO_RATE, Rate


class SimPort:
    # Class-level defaults keep a large fabric small.
    peer: SimPort | None = None
    state = PortState.DOWN
    physical_state = PhysicalState.POLLING
    rate = NO_RATE
    best: Rate | None = None
    """The most that the port enables; by default what it runs at."""
    modes: LinkModes | None = None
    """What a Set has enabled, in place of all up to `best`."""
    cable_rate: Rate | None = None
    """What its link ran at before such a Set, and trains to at most."""
    mtu = Mtu.MTU_4096
    guid = lid = lmc = 0
    p_keys: tuple[int, ...] = (0xFFFF,)
    p_key_violations = q_key_violations = 0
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

    @property
    def far_end(self) -> SimPort | None:
        """The other end of its cable, whether or not the link is up."""
        return self.peer or self.cable

    @property
    def planes(self) -> list[SimPort]:
        """All of an XDR adapter's ports, since they share one cable. Any other port is alone."""
        return self.node.endpoints if self.node.has_planes else [self]

    @cached_property
    def phy(self) -> SimSignal:
        return SimSignal(self.node.guid // 16 + self.number, lambda: self.rate if self.is_up else None)

    @property
    def is_up(self) -> bool:
        return self.physical_state == PhysicalState.LINK_UP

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
    ar_info: ARInfo | None = ARInfo()
    """A switch's adaptive routing settings. None: as ibsim does, it leaves the question unanswered."""
    io_unit = False
    counts_fec = True
    """False: it lacks the standard extended-speed counters."""
    perf_capabilities = (0x5A00, 0)
    driver_answers_counters = False
    """True: its performance agent is Linux's mlx5 driver, which answers any attribute."""
    has_planes = False
    """True: it is an XDR adapter, with a port for each plane."""
    sums_planes = False
    """True: whichever plane it is asked for, it gives the counters of all together."""
    box = 0
    """The same for all chips of one XDR switch, and 0 for other nodes."""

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


class SimChassis:
    """What a device's registers tell of."""

    carriers: tuple[str, ...] = ("smp", "tlv", "plain")
    supply_failed = False
    started_at = -40 * 86400.0
    """On the simulator's clock."""
    takes_ib_ports = True
    """False: registers refuse an IB port number in place of a local port."""
    gives_microwatts = True
    """False: as old firmware does, it gives optical power in whole dBm whatever is asked."""
    pcie: tuple[PcieLink, ...] = (PcieLink("3b:00.0", 16, 4, 16, 4, 4, enough_power=True, watts=75),)
    """An adapter's. With none, it refuses MPEIN."""
    ignored_registers: tuple[int, ...] = ()
    """The ids of those whose requests it drops."""
    tells_lights_apart = True
    """False: as on old firmware, a beacon is a port's light together with the box's."""
    takes_beacons = True
    """False: it acknowledges a write of MLCR, and does nothing."""
    saved: Node | None = None
    """From a snapshot. The registers give what it holds, and make nothing up but local ports."""

    def __init__(self, node: SimNode) -> None:
        self._node = node
        self.chip = chip_of(node.device_id, is_switch=node.is_switch)
        self.ports_per_module = self.chip.ports_per_cage
        """Twice the ports of a cage makes a switch split-ready."""
        if self.chip.split_ready_ports and len(node.ports) > self.chip.split_ready_ports:
            self.ports_per_module *= 2
        self.firmware = (27, 2010, 5042) if node.is_switch else (20, 39, 1002)
        self.psid = f"SIM_{node.device_id:010}"
        self.fans = [8200, 7100, 8300, 7000] if node.is_switch else []
        self.celsius: dict[int, float] = {}
        """By sensor, in place of the usual."""
        self.beacons: dict[SimPort | None, float] = {}
        """When each ends, by port. None is the box."""
        self.unplugged: set[int] = set()
        self.cmis: set[int] = set()
        """The modules that use CMIS, besides those at NDR and above."""

    @cached_property
    def caged_ports(self) -> int:
        ports = len(self._node.ports) - 1
        if self._node.is_switch:
            ports -= ports % 2  # an odd last port is SHARP's, and has no cage
        return ports

    @property
    def module_count(self) -> int:
        return -(-self.caged_ports // self.ports_per_module)

    @property
    def is_split_ready(self) -> bool:
        return self.ports_per_module > self.chip.ports_per_cage

    def module_of(self, number: int) -> int:
        return (number - 1) // self.ports_per_module

    def ports_of(self, module: int) -> list[SimPort]:
        first = 1 + module * self.ports_per_module
        return self._node.ports[first : first + self.ports_per_module]

    @property
    def _has_spare_local_ports(self) -> bool:
        return 2 * self.caged_ports <= self.chip.local_ports

    def local_port(self, number: int) -> int:
        """Real numberings vary by board. This one takes every other number if there is room, or else counts down."""
        if not self._node.is_switch:
            return 1
        return 2 * number - 1 if self._has_spare_local_ports else self.caged_ports + 1 - number

    def port_at(self, local_port: int) -> SimPort | None:
        """Of a switch."""
        number = (local_port + 1) // 2 if self._has_spare_local_ports else self.caged_ports + 1 - local_port
        if 1 <= number <= self.caged_ports and self.local_port(number) == local_port:
            return self._node.ports[number]
        return None

    def is_split(self, number: int) -> bool:
        """Whether a port shares its four lanes with its neighbor. If not, the even one of the two is idle."""
        if not self.is_split_ready:
            return False
        odd = number - (number - 1) % 2
        first, second = self._node.ports[odd : odd + 2]
        return bool(second.far_end) or first.rate.width == 2

    def plugged(self, module: int) -> SimPort | None:
        cabled = (port for port in self.ports_of(module) if port.far_end)
        return None if module in self.unplugged else next(cabled, None)

    def is_optical(self, module: int) -> bool:
        """Cables between switches are; those to hosts are passive copper."""
        if not self.plugged(module):
            return False
        cables = [(port, far) for port in self.ports_of(module) if (far := port.far_end)]
        if self._node.is_switch and any(far.node.is_switch for _, far in cables):
            return True
        return any(end.phy.rx_mw for cable in cables for end in cable)

    def temperature(self, sensor: int) -> float:
        return self.celsius.get(sensor, 42 + (self._node.guid // 16 + sensor) % 9)
