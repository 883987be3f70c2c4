"""A fabric of nodes, ports and links, and the failures that leave some of them unread."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from ibmad.errors import FailureKind, InputError, MadError
from ibmad.fabric.elements import AGGREGATION_NODE, CONNECTX_8, KINDS, QUANTUM_3, Link, Node, Port
from ibmad.fabric.facets import Facet, Part, Subject
from ibmad.fabric.planes.marking import mark_planes
from ibmad.text import listed
from ibmad.wire.rates import XDR
from ibmad.wire.smp import NodeInfo

__all__ = ["AGGREGATION_NODE", "KINDS", "Fabric", "Failure", "Link", "Node", "Port", "Reading", "Source"]

Source = Literal["fabric", "simulated", "file"]


class Basis(Enum):
    """What a fabric's nodes and links were learned from."""

    SMPS = auto()
    """The nodes' own answers, live or in a file."""
    SA = auto()
    """What the SA last saw, since the local port cannot send SMPs."""
    SA_LINKS = auto()
    """The SA's nodes and links alone, without states or rates."""
    PORT_LIST = auto()
    """`ibnetdiscover -p`."""
    IBLINKINFO = auto()
    SUBNET_LST = auto()

    @property
    def lacks_node_guids(self) -> bool:
        """Whether a port's GUID stands in for its node's."""
        return self in (Basis.PORT_LIST, Basis.IBLINKINFO)

    @property
    def gives_states_only(self) -> bool:
        """Whether it has the ports' states, and no more of their PortInfo."""
        return self in (Basis.IBLINKINFO, Basis.SUBNET_LST)


class Failure(NamedTuple):
    """Something that was asked for and not read."""

    kind: FailureKind
    """Why it was not read."""
    attribute: str
    """For people to read. Verdicts go by `kind` and `unknown`."""
    target: str
    """The address that was asked, in words."""
    reason: str
    """What went wrong, in words."""
    ports: tuple[Port, ...] = ()
    """The ports that it concerns, where they are known."""
    beyond: bool = False
    """True: `ports` answered, and what was not read is on the far side of their links."""
    error: MadError | None = None
    """The error behind it, if a request failed."""
    unknown: Subject = Part.TOPOLOGY
    """Which facet of `ports`, or which part of the topology, it leaves unknown."""

    @classmethod
    def of(cls, error: MadError, *ports: Port, beyond: bool = False, unknown: Subject = Part.TOPOLOGY) -> Failure:
        """The failure that stands for a request's error."""
        if beyond:
            unknown = Part.NEIGHBOR
        return cls(error.kind, error.attribute, error.target, error.reason, ports, beyond, error, unknown)

    @property
    def hides_links(self) -> bool:
        """Whether there may be nodes and links that it kept from being found."""
        return self.unknown in (Part.TOPOLOGY, Part.NEIGHBOR, Part.PORT_STATE)

    @property
    def hides_names(self) -> bool:
        """Whether a node that was not found by its name may be there all the same."""
        return self.hides_links or self.unknown is Part.NAME

    @property
    def last_good_port(self) -> Port | None:
        """The nearest switch port that did answer."""
        if not self.ports:
            return None
        if self.beyond:
            return self.ports[0]
        ends = self.ports[0].node.linked_ports if self.ports[0].node.is_switch else self.ports
        peers = [end.peer for end in ends if end.peer and end.peer.node.is_switch]
        return min(peers, key=lambda peer: len(peer.endpoint.address.route), default=None)

    @property
    def message(self) -> str:
        """The whole failure as text: where, what and why."""
        what = ": ".join(filter(None, (self.attribute, self.reason)))
        if not self.ports:
            return ": ".join(filter(None, (self.target, what)))
        at = f" ({self.target})" if self.target else ""
        if self.beyond:
            return f"the link on {self.ports[0]} is up, but the node behind it{at} was not read: {what}"
        numbers = [port.title for port in self.ports if port.number]
        noun = "port" if len(numbers) == 1 else "ports"
        ports = f" {noun} {listed(numbers)}" if numbers else ""
        good = self.last_good_port
        via = f"; it hangs on {good}" if good else ""
        return f"{self.ports[0].node.label}{ports}{at}: {what}{via}"

    def to_json(self) -> dict[str, Any]:
        """The failure as it stands in the `failures` of JSON output."""
        good = self.last_good_port
        return {
            "kind": self.kind,
            "target": self.target,
            "attribute": self.attribute,
            "message": self.message,
            "ports": [port.to_json() for port in self.ports],
            "last_good_port": good.to_json() if good else None,
        }


class Reading(NamedTuple):
    """The ports that a query covered, and what could not be read of them."""

    ports: list[Port]
    """The ports. What was not read of one is None."""
    failures: list[Failure]
    """What could not be read."""

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return not self.failures


def may_have_planes(node: Node | NodeInfo) -> bool:
    """Whether its NodeInfo allows planes that are still to be found. It takes its links to be sure."""
    return node.device_id == QUANTUM_3 or (node.device_id == CONNECTX_8 and node.num_ports > 1)


def _may_be_xdr(node: Node) -> bool:
    """Whether planes are worth looking for around it. In a listing without device ids, a name or a rate tells."""
    if node.device_id:
        return node.device_id in (QUANTUM_3, CONNECTX_8)
    return node.is_switch and (":Q3" in node.description or any(port.rate.speed is XDR for port in node.ports.values()))


class Fabric:
    """A subnet as it was seen: live, or from a file."""

    def __init__(
        self,
        nodes: list[Node],
        failures: list[Failure],
        origin: Port | None = None,
        source: Source = "fabric",
    ) -> None:
        self.nodes = sorted(nodes, key=lambda node: (not node.is_switch, node.guid))
        """Every node: the switches first, and each kind by GUID."""
        self.failures = failures
        """What could not be read. Nothing here may be taken for healthy or absent."""
        self.source = source
        """ "fabric", "simulated" or "file"."""
        self.origin = origin
        """The port that it was seen from."""
        self.read: set[Facet[Any]] = set()
        """What was asked for beyond the topology."""
        self.records: Mapping[Facet[Any], Any] = {}
        """@private What facets have read of the whole fabric. `Facet.of` looks here."""
        self.basis = Basis.SMPS
        """@private What kind of source the nodes and links came from."""
        self.time: float | None = None
        """When the sweep ended, in seconds since 1970."""
        self.taken_from = source
        """What a file's fabric was, when it was saved."""
        self._links: list[Link] | None = None
        self._cables: list[Link] | None = None
        self.service_levels: list[int] = []
        """Those that the SA gave for a sample of paths, where a credit loop may hang on them."""
        self._mark_shared_names()
        self.has_planes = any(map(_may_be_xdr, self.nodes)) and mark_planes(self.nodes)
        """Some of its cables or switches are XDR's, made of planes."""

    def _mark_shared_names(self) -> None:
        first_guid: dict[str, int] = {}
        shared = {node.name for node in self.nodes if first_guid.setdefault(node.name, node.guid) != node.guid}
        for node in self.nodes:
            node.shares_name = node.name in shared

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return not self.failures

    @property
    def gives_lmc(self) -> bool:
        """@private Whether its source tells how many LIDs a port has."""
        return not (self.basis.lacks_node_guids or self.basis.gives_states_only)

    def require_whole(self, action: str) -> None:
        """Refuse what would take all that lies outside a scope for absent. A whole fabric allows it."""

    @property
    def switches(self) -> list[Node]:
        """The switches. Each chip of a larger box is one."""
        return [node for node in self.nodes if node.is_switch]

    @property
    def boxes(self) -> list[Node]:
        """Each switch once: one chip stands for an XDR switch."""
        return [node for node in self.nodes if node.is_switch and node.box is node]

    @property
    def hosts(self) -> list[Node]:
        """The hosts' adapters. `hosts_of` groups them by host."""
        return [node for node in self.nodes if node.is_host]

    def ports(self) -> Iterator[Port]:
        """Every port with a link, whether or not its peer answered."""
        for node in self.nodes:
            yield from node.linked_ports

    def counted_ports(self) -> Iterator[Port]:
        """Every port with a link, and the switches' down ports that have counted errors."""
        for node in self.nodes:
            yield from node.counted_ports

    def endpoints(self) -> Iterator[Port]:
        """Every port that has a LID of its own: adapters' ports and switches' port 0."""
        for node in self.nodes:
            if len(node.ports) == 1:  # most nodes have one
                yield from node.ports.values()
            else:
                yield from node.endpoints

    def links(self) -> list[Link]:
        """Each cable once. One of an XDR cable's planes stands for it, and links inside XDR switches are left out."""
        if not self.has_planes:
            return self.plane_links()
        if self._cables is None:
            self._cables = [link for link in self.plane_links() if link.a.stands_for_cable]
        return list(self._cables)

    def plane_links(self) -> list[Link]:
        """Each pair of linked ports once. Without XDR, these are the cables."""
        if self._links is None:
            self._links, seen = [], set()
            for port in self.ports():
                if port.peer and port not in seen:
                    seen.add(port.peer)
                    self._links.append(tuple.__new__(Link, (port, port.peer)))
        return list(self._links)

    def shared_lids(self) -> list[tuple[int, list[Port]]]:
        """Each set of ports that answer to one LID, with the lowest such LID. An adapter's planes count as one."""
        endpoints = list(self.endpoints())
        if len({port.base_lid for port in endpoints if not port.lmc}) == len(endpoints):
            return []  # each has one LID, which is its own
        holders: dict[int, list[Port]] = {}
        for port in endpoints:
            for lid in port.lids:
                others = holders.setdefault(lid, [])
                if not (others and port.node.has_planes and others[-1].node is port.node):
                    others.append(port)
        shared = {tuple(ports): lid for lid, ports in sorted(holders.items(), reverse=True) if len(ports) > 1}
        return [(lid, list(ports)) for ports, lid in reversed(shared.items())]

    def rename(self, names: Mapping[int, str]) -> None:
        """Apply a node-name map, such as `load_names()` or `read_name_map` gives."""
        for node in self.nodes:
            node.alias = names.get(node.guid, node.alias)
        self.infer_names({})
        self._mark_shared_names()

    def infer_names(self, names: Mapping[Node, str]) -> None:
        """Give nodes these inferred names, in place of all that were inferred before."""
        if names or any(node.inferred_name for node in self.nodes):
            for node in self.nodes:
                node.inferred_name = names.get(node, "")
            self._mark_shared_names()


class ScopedFabric(Fabric):
    """Only the nodes and ports that a sweep was limited to, without SwitchInfo or routes.

    It has a link only if both ends are in the scope, and one is on a switch that was reached by directed route.
    """

    def require_whole(self, action: str) -> None:
        raise InputError(f"a sweep with a scope cannot be {action}: sweep the whole fabric")


K = TypeVar("K", bound=Hashable)


class Unread:
    """What a fabric's failures may hide."""

    def __init__(self, fabric: Fabric) -> None:
        hiding = [failure for failure in fabric.failures if failure.hides_links]
        self.anywhere = any(not failure.ports for failure in hiding)
        """True: something unread has no place, as in a file that is cut short."""
        self._ports = {port for failure in hiding for port in failure.ports}
        self.unnamed = {port.node for f in fabric.failures if f.unknown is Part.NAME for port in f.ports}

    def hides(self, port: Port) -> bool:
        """Whether the port may lead to something that was not read."""
        return port.peer is None and (port in self._ports or (self.anywhere and port.info is None))

    def hides_name(self, port: Port) -> bool:
        """Whether the port may lead to something that was not read, or whose name was not."""
        return self.hides(port) or (port.peer is not None and port.peer.node in self.unnamed)

    @cached_property
    def switches(self) -> set[Node]:
        """Those with a port that hides a node or its name."""
        ports = [*self._ports, *(port.peer for node in self.unnamed for port in node.ports.values() if port.peer)]
        return {port.node.box for port in ports if port.node.is_switch and self.hides_name(port)}


def sharing_guid(endpoint: Port) -> list[Port]:
    """The planes of an XDR adapter that have this one's GUID, or else the endpoint alone."""
    if not endpoint.node.has_planes:
        return [endpoint]
    return [port for port in endpoint.node.endpoints if port.guid == endpoint.guid]


def guid_holders(endpoints: Iterable[Port]) -> dict[int, list[Port]]:
    """The endpoints that have each port GUID. Of an adapter's planes that share one, the first stands for all."""
    holders: dict[int, list[Port]] = {}
    for port in dict.fromkeys(sharing_guid(endpoint)[0] for endpoint in endpoints):
        holders.setdefault(port.guid, []).append(port)
    return holders


def sole_holders(endpoints: Iterable[Port]) -> dict[int, Port]:
    """The endpoint of each port GUID that only one has. Of two with one GUID, either may be meant."""
    return {guid: ports[0] for guid, ports in guid_holders(endpoints).items() if len(ports) == 1}


def spread(seeds: Iterable[K], neighbours: Mapping[K, Iterable[K]]) -> dict[K, int]:
    """All that can be reached from the seeds, with the number of steps."""
    steps = dict.fromkeys(seeds, 0)
    for item in (frontier := list(steps)):
        for other in neighbours.get(item, ()):
            if other not in steps:
                steps[other] = steps[item] + 1
                frontier.append(other)
    return steps


PortKey = tuple[int, int, int]


def port_key(port: Port) -> PortKey:
    """What a port is remembered by once its reading is gone. A device that replaces it has another key."""
    return port.node.guid, port.endpoint.guid, port.number
