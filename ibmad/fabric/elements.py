"""Nodes, ports and links. `ibmad.fabric.model` offers them beside the fabric."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from operator import attrgetter
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from ibmad.fabric.facets import Facet
from ibmad.fabric.names.descriptions import is_factory_name, parse_switch_name
from ibmad.text import guid_text
from ibmad.transport import Address
from ibmad.wire.mad import is_unicast
from ibmad.wire.port_codes import NodeType, PhysicalState, PortState
from ibmad.wire.rates import NO_RATE, LinkStatus, Rate
from ibmad.wire.smp import MELLANOX, MlnxExtPortInfo, NodeInfo, PortInfo, SwitchInfo, link_status

if TYPE_CHECKING:
    from ibmad.fabric.counters import Counters
    from ibmad.fabric.hardware import Hardware
    from ibmad.fabric.places import PortMap
    from ibmad.wire.smp_tables import SMInfo

AGGREGATION_NODE = 0xCF09
QUANTUM_3, CONNECTX_8 = 0xD2F4, 0x1023
MADE_UP_GUID = 0xFFFF << 48
"""The start of a GUID that stands in where a file gives an adapter none. No vendor has this prefix."""
KEY_VIOLATIONS = {"PKeyViolations": "p_key_violations", "QKeyViolations": "q_key_violations"}
"""With their fields in PortInfo."""
KINDS = {NodeType.CA: "ca", NodeType.SWITCH: "switch", NodeType.ROUTER: "router"}
# An enum's member takes as long to look up as a function to call.
_UP, _CA, _SWITCH = PortState.INITIALIZE, NodeType.CA, NodeType.SWITCH
_NO_ADDRESS = Address()
_NOTHING: Mapping[Facet[Any], Any] = MappingProxyType({})
_NUMBER = attrgetter("number")


class Node:
    """A switch, channel adapter or router. Two share a GUID only where the fabric has that fault."""

    records: Mapping[Facet[Any], Any] = MappingProxyType({})
    """@private What facets have read of it. `Facet.of` looks here."""
    labels: Mapping[int, str] = MappingProxyType({})
    """What is printed on the box, for the ports where that is known and is not their number."""
    modules: Mapping[int, int] = MappingProxyType({})
    """The cable module of each port, where the device has told."""
    port_map: PortMap | None = None
    """@private Which module and label each port has, as the device gave it."""
    table_covers = range(1 << 16)
    """The LIDs for which no entry in `forwarding` means no route. A listing may hold only part of a table."""

    unsure_name = ""
    """The name that it was found by, where discovery left nodes unread that may have that name too."""
    unchecked_name = ""
    """The name or list that it was found by, until a discovery has shown that this stands for it alone."""

    def __init__(
        self,
        guid: int,
        node_type: NodeType,
        num_ports: int,
        description: str = "",
        *,
        vendor_id: int = 0,
        device_id: int = 0,
        system_guid: int = 0,
    ) -> None:
        self.guid = guid
        """The node GUID, or 0 if it is unknown."""
        self.type = node_type
        """NodeInfo's code for its type. `kind` is the word."""
        self.num_ports = num_ports
        """How many ports it has, without a switch's port 0."""
        self.vendor_id = vendor_id
        """The maker's id, or 0 if it is unknown."""
        self.device_id = device_id
        """The model's id, or 0 if it is unknown."""
        self.system_guid = system_guid
        """The system image GUID, which the nodes of one box share, or 0 if it is unknown."""
        self.description = description
        """What the node calls itself: up to 64 bytes of a remote host's choosing."""
        self.alias = ""
        """Its name in the node-name map."""
        self.inferred_name = ""
        """The name that the last audit's plan or baseline has for a nameless switch in its place. It is never saved."""
        self.shares_name = False
        """Another node of its fabric has the same name."""
        self.is_switch = node_type == _SWITCH
        """Whether it is a switch."""
        self.ports: dict[int, Port] = {}
        """The ports that anything is known of. A switch always has port 0."""
        self.switch_info: SwitchInfo | None = None
        """A switch's SwitchInfo, if that was read."""
        self.hardware: Hardware | None = None
        """Its serial number, firmware and sensors, if the inventory was read."""
        self.forwarding: bytes | None = None
        """A switch's port for each LID."""
        self.lanes: dict[tuple[int, int], tuple[int, ...]] = {}
        """A switch's SL-to-VL tables by input and output port, where a credit loop may hang on them."""
        self.chips: tuple[Node, ...] = ()
        """On an XDR switch with a chip for each plane: all of them that were seen, by plane."""
        self.plane = 0
        """Such a chip's plane, from 1."""
        self.has_planes = False
        """An XDR adapter, whose ports are the planes of one cable."""
        self.is_built_in = False
        """A router or SHARP's engine inside such a switch."""
        self.partition_cap = 0
        """The entries in each endpoint's P_Key table, where its NodeInfo was read."""
        if self.is_switch:
            self.ports[0] = Port(self, 0)

    @classmethod
    def from_info(cls, info: NodeInfo) -> Node:
        """A node as its NodeInfo describes it."""
        node = cls(
            info.node_guid,
            info.node_type,
            info.num_ports,
            vendor_id=info.vendor_id,
            device_id=info.device_id,
            system_guid=info.system_image_guid,
        )
        node.partition_cap = info.partition_cap
        return node

    @property
    def name(self) -> str:
        """The name that an audit took from the plan, or else the name map's, or else its own `description`."""
        return self.inferred_name or self.alias or self.description

    @property
    def short_name(self) -> str:
        """The host's name in `host mlx5_0`, or the switch's in `MF0;switch:MQM8700/U1`."""
        name = self.name.strip()
        if switch_name := parse_switch_name(name):
            return switch_name.box
        return name if self.is_switch else name.partition(" ")[0]

    @property
    def chip(self) -> str:
        """Its place in a director switch: `L16/U2` in `MF0;switch:MCS8500/L16/U2`."""
        switch_name = parse_switch_name(self.description)
        return switch_name.chip if switch_name else ""

    @property
    def named_plane(self) -> int:
        """The plane that its name gives it: 2 in `MF0;switch:Q3400_RA/U2`. 0 if there is none."""
        switch_name = parse_switch_name(self.description)
        return switch_name.plane if switch_name else 0

    @property
    def box(self) -> Node:
        """The chip that stands for its XDR switch. Any other node stands for itself."""
        return self.chips[0] if self.chips else self

    @property
    def has_factory_name(self) -> bool:
        """Whether its name is still the one that its maker gave it."""
        return is_factory_name(self.name)

    @property
    def label(self) -> str:
        """Enough to find it by: a name that many have comes with the GUID."""
        if self.name.strip() and (self.shares_name or self.has_factory_name):
            return f"{self} ({guid_text(self.guid)})"
        return str(self)

    @property
    def kind(self) -> str:
        """ "ca", "switch" or "router"."""
        return KINDS.get(self.type, f"type-{int(self.type)}")

    @property
    def is_aggregation_node(self) -> bool:
        """Whether it is SHARP's engine inside a switch, which shows as an adapter on the switch's last port."""
        return not self.is_switch and (
            (self.device_id == AGGREGATION_NODE and self.vendor_id == MELLANOX)
            or self.description.endswith("Aggregation Node")
        )

    @property
    def is_host(self) -> bool:
        """Whether it is a host's adapter, and not one that is built into a switch, such as SHARP's."""
        return self.type == _CA and not self.is_aggregation_node and not self.is_built_in

    def port(self, number: int) -> Port:
        """Its port of this number. A port that was not read has no state."""
        port = self.ports.get(number)
        if port is None:
            port = self.ports[number] = Port(self, number)
        return port

    def cable_port(self, number: int) -> Port | None:
        """The port that stands for the cable in this socket. Without XDR, that is just the port of this number."""
        if self.has_planes and number <= self.num_ports:
            return next((port for port in self.linked_ports if port.stands_for_cable), self.ports.get(1))
        for chip in self.chips:
            port = chip.ports.get(number)
            if port and port.peer and port.stands_for_cable:
                return port
        return self.ports.get(number)

    def port_at(self, number: int) -> Port:
        """The port that stands for this socket. One that the fabric does not list is made up, and not added."""
        return self.cable_port(number) or _UnlistedPort(self, number)

    def own_port(self, number: int) -> Port:
        """This node's very port, which on XDR is one plane of a socket. It is made up as by `port_at`."""
        return self.ports.get(number) or _UnlistedPort(self, number)

    @property
    def endpoints(self) -> list[Port]:
        """The ports that have a LID and agents of their own."""
        return [self.ports[0]] if self.is_switch else self.ordered_ports

    @property
    def linked_ports(self) -> list[Port]:
        """Its ports that have a link, by number."""
        return [port for port in self.ordered_ports if port.peer or (port.number and port.is_linked)]

    @property
    def counted_ports(self) -> list[Port]:
        """The linked ports, and the down ports that have counted errors."""
        return [port for port in self.ordered_ports if port.peer or (port.number and (port.counters or port.is_linked))]

    @property
    def ordered_ports(self) -> list[Port]:
        """All its known ports, by number."""
        ports = [*self.ports.values()]
        if len(ports) > 1:  # most nodes have one
            ports.sort(key=_NUMBER)
        return ports

    def __str__(self) -> str:
        return self.name.strip() or guid_text(self.guid)

    def __repr__(self) -> str:
        return f"<{self.kind} {guid_text(self.guid)} {self.name!r}>"


def by_chassis(switches: Iterable[Node]) -> list[list[Node]]:
    """Group switch chips by the box that they are in. Those of which that cannot be told are left out.

    A chip that has only its box's name, or only the system image GUID, goes with the chips that have both.
    """
    marks = {switch: found for switch in switches if (found := _chassis_marks(switch))}
    surer = {found[1]: found[0] for found in marks.values() if len(found) == 2}
    boxes: dict[str | int, list[Node]] = {}
    for switch, (mark, *other) in marks.items():
        boxes.setdefault(mark if other else surer.get(mark, mark), []).append(switch)
    return [chips for chips in boxes.values() if not _repeats_a_plane(chips)]


def _chassis_marks(switch: Node) -> list[str | int]:
    """What it shares with the other chips of its box, the surer first."""
    name = parse_switch_name(switch.description)
    marks: list[str | int] = [switch.system_guid] if switch.system_guid else []
    if name and name.chip:
        return [name.box, *marks]
    if name and name.plane:
        return [*marks, name.box]
    return marks


def _repeats_a_plane(chips: list[Node]) -> bool:
    """Whether two chips claim one plane, as those of XDR switches with one name do."""
    planes = [plane for chip in chips if (plane := chip.named_plane)]
    return len(set(planes)) < len(planes)


class Port:
    """What is known of one port. Whatever was not read is None."""

    def __init__(self, node: Node, number: int) -> None:
        # No defaults on the class: Python 3.11 reads an attribute that has one much more slowly.
        self.node = node
        """The node that it belongs to."""
        self.number = number
        """Its number on that node."""
        self.endpoint: Port = node.ports[0] if number and node.is_switch else self
        """The port that holds its GUID, LID and address: port 0 on a switch, and otherwise itself."""
        self.guid = 0
        """The port GUID, or 0 if it is unknown. A switch has one only on its `endpoint`."""
        self.base_lid = 0
        """@private The first LID of an endpoint. `lid` serves every port."""
        self.lmc = 0
        """These three, and the addresses, are kept on the endpoint: port 0 of a switch."""
        self.address = _NO_ADDRESS
        """Where its SMPs go."""
        self.lid_is_stated = True
        """False where a hand-written topology gives no LID."""
        self.gid = 0
        """Set where packets to it need a global route header."""
        self.service_level: int | None = None
        """That of the path to it from the local port."""
        self.perf_capabilities: tuple[int, int] | None = None
        """@private The capability masks of its performance agent."""
        self.peer: Port | None = None
        """The port at the cable's other end."""
        self.planes: tuple[Port, ...] = ()
        """On an XDR cable: the linked ports at this end, one for each plane. The first stands for the cable."""
        self.info: PortInfo | None = None
        """Its PortInfo."""
        self.vendor_info: MlnxExtPortInfo | None = None
        """Mellanox's extended PortInfo, which tells FDR10 from QDR."""
        self.status: LinkStatus | None = None
        """@private What its PortInfo says of the link."""
        self.state: PortState | None = None
        """The logical state of its link."""
        self.listed_physical_state: PhysicalState | None = None
        """Where its PortInfo was not read: from a file, or from the far end of a link that is not Active."""
        self.rate: Rate = NO_RATE
        """Its link's width and speed."""
        self.could_be: Rate | None = None
        """The better width or speed that both ends support, from a file that says so."""
        self.unstated: tuple[str, ...] = ()
        """The fields of `info` that its file does not give. They are zero, and mean nothing."""
        self.counters: Counters | None = None
        """Its traffic and error counters."""
        self.p_keys: tuple[int, ...] | None = None
        """The P_Keys in its table, with their membership bits."""
        self.sm_info: SMInfo | None = None
        """The SMInfo of a subnet manager that runs here."""
        self.records: Mapping[Facet[Any], Any] = _NOTHING
        """@private What facets have read of it. `Facet.of` looks here."""

    @property
    def lid(self) -> int:
        """The first LID of its endpoint, or 0 if it has none."""
        return self.endpoint.base_lid

    @property
    def label(self) -> str:
        """As printed on the box, such as `1/17/2`. Its number, where no other label is known."""
        return self.node.labels.get(self.number) or str(self.number)

    @property
    def title(self) -> str:
        """Its number, with the label where that differs: `34 (1/17/2)`."""
        label = self.node.labels.get(self.number)
        return f"{self.number} ({label})" if label else str(self.number)

    @property
    def lids(self) -> range:
        """Every LID that it answers to; none until the subnet manager has given it one."""
        end = self.endpoint
        return range(end.base_lid, end.base_lid + (1 << end.lmc)) if is_unicast(end.base_lid) else range(0)

    @property
    def physical_state(self) -> PhysicalState | None:
        """The physical state of its link."""
        return self.info.port_physical_state if self.info else self.listed_physical_state

    @property
    def key_violations(self) -> dict[str, int]:
        """The packets that an endpoint has dropped for their keys, by counter. Only its PortInfo counts them."""
        if self.info is None or self.endpoint is not self:
            return {}
        return {
            label: getattr(self.info, field) for label, field in KEY_VIOLATIONS.items() if field not in self.unstated
        }

    @property
    def is_linked(self) -> bool:
        """Whether its link is up, even if the far end could not be read."""
        return self.peer is not None or (self.state is not None and self.state >= _UP)

    @property
    def is_inside_box(self) -> bool:
        """Whether its link stays within an XDR switch: on the management ring, or to a router or SHARP's engine."""
        if self.peer is None:
            return False
        near, far = self.node, self.peer.node
        return near.is_built_in or far.is_built_in or (near is not far and far in near.chips)

    @property
    def serves_sharp(self) -> bool:
        """Whether it is on the link to SHARP's engine, which shares its switch's chip and so has no signal."""
        near, far = self.node, self.peer.node if self.peer else self.node
        return (not near.is_switch and near.is_aggregation_node) or (not far.is_switch and far.is_aggregation_node)

    @property
    def stands_for_cable(self) -> bool:
        """Whether it counts as a cable's end: one plane of each cable does, and no port inside an XDR switch."""
        return self.planes[0] is self if self.planes else not self.is_inside_box

    @property
    def gmp_address(self) -> Address:
        """Where requests other than SMPs go, for a procedure of your own."""
        end = self.endpoint
        return Address(end.base_lid, b"", end.guid, end.service_level or 0, gid=end.gid)

    def learn(self, info: PortInfo, vendor_info: MlnxExtPortInfo | None = None) -> None:
        """Take in a PortInfo. A switch's port 0 must have its own first."""
        self.info, self.vendor_info = info, vendor_info
        if self.endpoint is self:
            self.base_lid, self.lmc = info.lid, info.lmc
        self.status = status = link_status(info, self.endpoint.info, vendor_info)
        self.state, self.rate = status.state, status.rate
        if vendor_info:
            self.info = info.beside(vendor_info)

    def connect(self, other: Port) -> None:
        """@private Make the two ports each other's `peer`, in the model only."""
        self.peer, other.peer = other, self

    def to_json(self) -> dict[str, Any]:
        """The port as JSON output names it: `guid`, `port`, `name` and any `label`."""
        node = self.node
        entry = {"guid": f"0x{node.guid:016x}", "port": self.number, "name": node.name}
        if self.number in node.labels:
            entry["label"] = self.label
        return entry

    def __str__(self) -> str:
        return f"{self.node.label} port {self.title}"

    def __repr__(self) -> str:
        return f"<port {self.number} of {self.node!r}>"


class _UnlistedPort(Port):
    """An empty port that a dump leaves out. Two that are made up for one place are equal."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _UnlistedPort) and (other.node, other.number) == (self.node, self.number)

    def __hash__(self) -> int:
        return hash((self.node, self.number))


def copy_ports(ports: Iterable[Port]) -> dict[Port, Port]:
    """Copy the ports with their endpoints and nodes, and return the copy of each.

    A copied node has only the copied ports, and a link is kept only if both its ends are copied. Planes and chips are
    left unmarked, since a `Fabric` of the copies finds its own.
    """
    copies = {each: copy(each) for port in ports for each in (port.endpoint, port)}
    nodes = {node: copy(node) for node in dict.fromkeys(port.node for port in copies)}
    for node in nodes.values():
        node.ports, node.chips = {}, ()
    for port, twin in copies.items():
        twin.node, twin.endpoint = nodes[port.node], copies[port.endpoint]
        twin.peer = copies.get(port.peer) if port.peer else None
        twin.planes = ()
        twin.node.ports[twin.number] = twin
    return copies


class Link(NamedTuple):
    """A cable. Where only one end is on a switch, that is `a`."""

    a: Port
    """One end."""
    b: Port
    """The other end."""

    @classmethod
    def at(cls, port: Port) -> Link:
        """The link at a port that has a `peer`."""
        assert port.peer
        a, b = sorted((port, port.peer), key=_end_order)
        return cls(a, b)

    @property
    def planes(self) -> list[Link]:
        """A link for each plane of its cable that is up. An ordinary cable is its own only plane."""
        return list(map(Link, self.a.planes, self.b.planes)) or [self]

    @property
    def ports(self) -> list[Port]:
        """Both ends of each plane that is up."""
        return [end for plane in self.planes for end in plane]

    @property
    def cable(self) -> Link:
        """The plane that stands for its cable."""
        return Link(self.a.planes[0], self.b.planes[0]) if self.a.planes else self

    @property
    def rate(self) -> Rate:
        """The whole cable's rate: the lanes of all its planes, at the speed of the slowest."""
        if not self.a.planes:
            return self.plane_rate
        rates = [plane.plane_rate for plane in self.planes]
        lanes = [rate.width or 0 for rate in rates]
        speed = min((rate.speed for rate in rates if rate.speed), default=None)
        return Rate(sum(lanes) if all(lanes) else None, speed)

    @property
    def plane_rate(self) -> Rate:
        """The rate between these two ports alone. It is the lower one, if a file gives the ends different rates."""
        a, b = self.a.rate, self.b.rate
        if a == b:
            return a
        return Rate(
            min(filter(None, (a.width, b.width)), default=None),
            min(filter(None, (a.speed, b.speed)), default=None),
        )

    @property
    def state(self) -> PortState | None:
        """The lowest state of its ends, in any plane."""
        ends = self.a.planes + self.b.planes or self
        return min((end.state for end in ends if end.state is not None), default=None)

    @property
    def is_cable(self) -> bool:
        """Whether it is judged as a cable: all are, but the link to SHARP's engine and those inside an XDR switch.

        A link between a director's chips is one, since it can fail like any other. `is_internal` tells it apart.
        """
        return not (self.a.serves_sharp or self.a.is_inside_box)

    @property
    def is_internal(self) -> bool:
        """Whether it stays in one box, with no cable to pull: to SHARP's engine, or between a director's chips."""
        a, b = self.a.node, self.b.node
        if a.chips or b.chips:
            return self.a.is_inside_box
        if not (a.is_switch and b.is_switch):
            return self.a.serves_sharp
        return a.guid != b.guid and by_chassis([a, b]) == [[a, b]]

    def __str__(self) -> str:
        return f"{self.a} <-> {self.b}"


def _end_order(port: Port) -> tuple[bool, int, int, int]:
    return not port.node.is_switch, port.node.guid, port.number, port.lid
