"""Matches the nodes and ports of one fabric with those of the same fabric as it was read at another time.

Each cable to a known neighbour speaks for the node at its other end. The best supported pair is settled first, and
then counts as known, so the work spreads outward and weak evidence waits for better. Plans, baselines and `diff`
all use it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from ibmad.fabric.elements import MADE_UP_GUID
from ibmad.fabric.model import Fabric, Node, Port, ScopedFabric, Unread, spread
from ibmad.fabric.names.descriptions import is_factory_name
from ibmad.wire.port_codes import PortState

Device = TypeVar("Device", bound=Hashable)
Socket = TypeVar("Socket")

_ROUNDS = 3
"""An early choice may rest on one wrong cable. It is taken back, and made again when its neighbours are known."""


class Lead(NamedTuple, Generic[Device, Socket]):
    """One of the cables that a sought device should have."""

    own: Socket
    far: Socket
    neighbour: Device | None
    """The far device, if that is sought too."""
    ports: Sequence[Port] = ()
    """Otherwise, the ports that fit the far end."""


def may_replace(name: str, adapter: Node) -> bool:
    """Whether the adapter may stand for the one of this name. It has too few cables to overrule another host's."""
    if adapter.has_factory_name or is_factory_name(name):
        return True
    return name.casefold().split()[:1] == adapter.name.casefold().split()[:1]


class Matching(Generic[Device, Socket]):
    """Finds sought devices among `free`: the nodes that nothing accounts for, each with the node for its device."""

    def __init__(
        self,
        sought: Mapping[Device, Sequence[Lead[Device, Socket]]],
        free: Mapping[Node, Node],
        ports_at: Callable[[Node, Socket], Sequence[Port]],
        may_be: Callable[[Device, Node], bool],
    ) -> None:
        self._sought, self._free, self._ports_at, self._may_be = sought, free, ports_at, may_be
        self.found: dict[Device, Node] = {}
        self._taken: set[Node] = set()
        for _ in range(_ROUNDS):
            self._grow()
            refuted = [device for device, node in self.found.items() if not self._holds(device, node)]
            for device in refuted:
                self._taken.remove(self.found.pop(device))
            if not refuted:
                break

    def candidates(self, device: Device) -> list[Node]:
        """For a device that was not found, the nodes that some cable speaks for."""
        peers = (port.peer for lead in self._sought[device] for port in self._far_ports(lead))
        nodes = dict.fromkeys(self._open(peer) for peer in peers)
        return [node for node in nodes if node and self._may_be(device, node)]

    def has_known_neighbour(self, device: Device) -> bool:
        return any(map(self._far_ports, self._sought[device]))

    def _far_ports(self, lead: Lead[Device, Socket]) -> Sequence[Port]:
        if lead.neighbour is None:
            return lead.ports
        node = self.found.get(lead.neighbour)
        return self._ports_at(node, lead.far) if node else ()

    def _open(self, port: Port | None) -> Node | None:
        """The port's device, if that is still unaccounted for."""
        node = self._free.get(port.node) if port else None
        return None if node in self._taken else node

    def _grow(self) -> None:
        votes = _Votes[Device]()

        def vote(device: Device, socket: Socket, far_ports: Iterable[Port]) -> None:
            for port in far_ports:
                node = self._open(port.peer)
                if node and self._may_be(device, node):
                    # A cable in the very port says more than one that only reaches the node.
                    votes.add(device, node, 2 if port.peer in self._ports_at(node, socket) else 1)

        for device, leads in self._sought.items():
            if device not in self.found:
                for lead in leads:
                    vote(device, lead.own, self._far_ports(lead))
        while best := votes.take_best():
            device, node = best
            self.found[device] = node
            self._taken.add(node)
            for lead in self._sought[device]:
                if lead.neighbour is not None and lead.neighbour not in self.found:
                    vote(lead.neighbour, lead.far, self._ports_at(node, lead.own))

    def _holds(self, device: Device, node: Node) -> bool:
        """Whether more of its cables agree than lead elsewhere. One that is missing says nothing."""
        balance = 0
        for lead in self._sought[device]:
            reached = [port.peer.node for port in self._far_ports(lead) if port.peer]
            if node in map(self._free.get, reached):
                balance += 1
            elif reached or any(port.peer and not self._open(port.peer) for port in self._ports_at(node, lead.own)):
                balance -= 1
        return balance > 0


class _Votes(Generic[Device]):
    """How well each node fits each device."""

    def __init__(self) -> None:
        self._by_device: dict[Device, Counter[Node]] = defaultdict(Counter)
        self._by_node: dict[Node, Counter[Device]] = defaultdict(Counter)
        self._changed: dict[tuple[Device, Node], None] = {}
        self._queue: list[tuple[int, int, Device, Node]] = []
        self._order = count()

    def add(self, device: Device, node: Node, weight: int) -> None:
        self._by_device[device][node] += weight
        self._by_node[node][device] += weight
        self._changed[device, node] = None

    def take_best(self) -> tuple[Device, Node] | None:
        """The pair with most votes, of those in which each fits the other better than anything else does."""
        for device, node in self._changed:
            heappush(self._queue, (-self._by_device[device][node], next(self._order), device, node))
        self._changed.clear()
        while self._queue:
            negated, _, device, node = heappop(self._queue)
            nodes, devices = self._by_device[device], self._by_node[node]
            if nodes[node] != -negated:
                continue
            if sum(votes >= -negated for votes in (*nodes.values(), *devices.values())) == 2:
                self._withdraw(device, node)
                return device, node
        return None

    def _withdraw(self, device: Device, node: Node) -> None:
        """This may break its rivals' ties, so they queue again."""
        nodes, devices = self._by_device.pop(device), self._by_node.pop(node)
        del nodes[node], devices[device]
        for other in nodes:
            del self._by_node[other][device]
            self._changed |= {(each, other): None for each in self._by_node[other]}
        for rival in devices:
            del self._by_device[rival][node]
            self._changed |= {(rival, each): None for each in self._by_device[rival]}


NodeId = tuple[int, int]
"""A GUID, and which of its holders: 0, unless the fabric has duplicate GUIDs."""


class FabricIndex:
    """Finds a reading's ports in another reading.

    With `by_port_guid`, each port of an adapter counts as a node, and goes by its own GUID.
    A port whose GUID is made up then goes by that of its namesake in the fabric `beside`.

    `same` keeps to one device, as counters and all else that a device holds must. `counterpart` also follows
    a device that was replaced, and is for cabling.
    """

    other: FabricIndex
    """The reading that `index_both` set it beside."""
    is_earlier = False

    def __init__(self, fabric: Fabric, *, by_port_guid: bool = False, beside: Fabric | None = None) -> None:
        self.fabric = fabric
        self.unread_parts = Unread(fabric)
        self.ids: dict[Port, NodeId] = {}
        """Each endpoint's node."""
        self.nodes: dict[NodeId, list[Port]] = {}
        """Each node's endpoints."""
        borrowed = _namesakes_guids(fabric, beside) if beside else {}
        self._holders = _holders(fabric, borrowed, by_port_guid=by_port_guid)
        for guid, holders in self._holders.items():
            if len(holders) > 1:
                # They are told apart by what they are cabled to, which is the same from every host.
                holders.sort(key=_neighbours)
            for index, endpoints in enumerate(holders):
                self.nodes[guid, index] = endpoints
                for endpoint in endpoints:
                    self.ids[endpoint] = guid, index

    def key(self, port: Port) -> tuple[NodeId, int]:
        return self.ids[port.endpoint], port.number

    def port(self, key: tuple[NodeId, int]) -> Port | None:
        """The port with this key. One that the fabric knows nothing of is made up, if its node is there."""
        node_id, number = key
        endpoints = self.nodes.get(node_id)
        if endpoints is None:
            return None
        return endpoints[0].node.own_port(number)

    def find(self, port: Port) -> Port | None:
        """This reading's port for one that was read by itself."""
        node = self._node_of(port)
        if node is None:
            return None
        return node.own_port(port.number) if node.is_switch else node.ports.get(port.number)

    def socket(self, port: Port) -> Port | None:
        """As `find`, but on XDR the port that stands for the socket, whichever of its planes and chips are up."""
        node = self._node_of(port) or (self._boxes.get(port.node.system_guid) if port.node.plane else None)
        if node is None:
            return None
        return node.cable_port(port.number) or (node.own_port(port.number) if node.is_switch else None)

    def _node_of(self, port: Port) -> Node | None:
        """The port's LID tells apart the nodes that share a GUID."""
        holders = self._holders.get(port.node.guid, [])
        if len(holders) > 1:
            holders = [ends for ends in holders if any(end.lid == port.lid for end in ends[0].node.endpoints)]
        return holders[0][0].node if len(holders) == 1 else None

    @cached_property
    def _boxes(self) -> dict[int, Node]:
        return {node.system_guid: node for node in self.fabric.boxes if node.plane and node.system_guid}

    def is_unread(self, port: Port) -> bool:
        """Whether a port without a peer may have one. A scope also leaves out what it was not asked for."""
        if isinstance(self.fabric, ScopedFabric):
            return port.state != PortState.DOWN
        return self.unread_parts.hides(port)

    def same(self, port: Port) -> Port | None:
        """The same device's port in the other reading."""
        return self.other.port(self.key(port))

    def counterpart(self, port: Port) -> Port | None:
        """The port in the same place in the other reading."""
        node = self.replaced.get(port.node)
        return self.same(port) or (node.own_port(port.number) if node else None)

    @cached_property
    def replaced(self) -> dict[Node, Node]:
        """For each node that the other reading lacks, the one that it has in its place, if any."""
        if self.is_earlier:
            return _replacements(self, self.other)
        return {new: old for old, new in self.other.replaced.items()}

    def hidden(self, other: FabricIndex) -> set[NodeId]:
        """The other fabric's nodes that this one lacks, but may have failed to reach."""
        absent = other.nodes.keys() - self.nodes.keys()
        if self.unread_parts.anywhere:
            return absent
        behind_unread_ports = []
        absent_neighbours: dict[NodeId, list[NodeId]] = {}
        for node_id in absent:
            for port in other.nodes[node_id][0].node.linked_ports:
                if port.peer is None:
                    continue
                peer_here = other.same(port.peer)
                if peer_here is None:
                    absent_neighbours.setdefault(node_id, []).append(other.ids[port.peer.endpoint])
                elif self.unread_parts.hides(peer_here):
                    behind_unread_ports.append(node_id)
        return set(spread(behind_unread_ports, absent_neighbours))


def _replacements(before: FabricIndex, after: FabricIndex) -> dict[Node, Node]:
    """Pair gone nodes with new ones: by a name that only one has in each reading, and then by their neighbours."""
    gone, new = _only_in(before), _only_in(after)
    if not (gone and new):
        return {}
    namesakes = _by_own_name(new)
    pairs = ((old, namesakes.get(name)) for name, old in _by_own_name(gone).items())
    named = {old: node for old, node in pairs if node and node.type == old.type}
    sought = dict.fromkeys(node for node in gone if node not in named)

    def lead(port: Port, far: Port) -> Lead[Node, int]:
        if far.node in sought:
            return Lead(port.number, far.number, far.node)
        now = named[far.node].own_port(far.number) if far.node in named else before.same(far)
        return Lead(port.number, far.number, None, [now] if now else [])

    def may_be(old: Node, node: Node) -> bool:
        return old.type == node.type and (node.is_switch or may_replace(old.name, node))

    leads = {node: [lead(port, port.peer) for port in node.linked_ports if port.peer] for node in sought}
    taken = set(named.values())
    free = {node: node for node in new if node not in taken}
    return named | Matching(leads, free, lambda node, number: [node.own_port(number)], may_be).found


def _only_in(index: FabricIndex) -> list[Node]:
    """The nodes that the other reading lacks. A GUID that is made up, or that several have, cannot show that."""
    own = [
        endpoints[0].node
        for (guid, holder), endpoints in index.nodes.items()
        if (guid, 0) not in index.other.nodes and guid < MADE_UP_GUID and not holder
    ]
    return [node for node, ports in Counter(own).items() if ports == len({index.ids[end] for end in node.endpoints})]


def _by_own_name(nodes: list[Node]) -> dict[str, Node]:
    return {node.name.strip(): node for node in nodes if not (node.shares_name or node.has_factory_name)}


def index_both(old: Fabric, new: Fabric) -> tuple[FabricIndex, FabricIndex]:
    by_port_guid = old.basis.lacks_node_guids or new.basis.lacks_node_guids  # `ibnetdiscover -p` gives no node GUIDs
    new_borrows = by_port_guid and bool(_made_up(new))
    old_borrows = by_port_guid and not new_borrows
    before = FabricIndex(old, by_port_guid=by_port_guid, beside=new if old_borrows else None)
    after = FabricIndex(new, by_port_guid=by_port_guid, beside=old if new_borrows else None)
    before.other, after.other, before.is_earlier = after, before, True
    return before, after


def _made_up(fabric: Fabric) -> list[Port]:
    return [port for port in fabric.endpoints() if port.guid >= MADE_UP_GUID]


def _namesakes_guids(fabric: Fabric, other: Fabric) -> dict[Port, int]:
    """The real GUID for each made-up one. Where adapters share a name, their switch ports tell them apart."""
    namesakes: dict[tuple[str, int], list[Port]] = {}
    for port in other.endpoints():
        namesakes.setdefault((port.node.name.strip(), port.number), []).append(port)
    guids = {}
    for port in _made_up(fabric):
        fitting = namesakes.get((port.node.name.strip(), port.number), [])
        if len(fitting) > 1 or port.node.shares_name:
            fitting = [each for each in fitting if _hangs_on(each) == _hangs_on(port)]
        if fitting:
            guids[port] = fitting[0].guid
    return guids


def _hangs_on(port: Port) -> tuple[int, int] | None:
    return (port.peer.node.guid, port.peer.number) if port.peer else None


def _holders(fabric: Fabric, borrowed: dict[Port, int], *, by_port_guid: bool) -> dict[int, list[list[Port]]]:
    """For each GUID, the endpoints of each node that has it."""
    holders: dict[int, list[list[Port]]] = {}
    for node in fabric.nodes:
        endpoints = node.endpoints
        if by_port_guid:
            for endpoint in endpoints:
                holders.setdefault(borrowed.get(endpoint, endpoint.guid), []).append([endpoint])
        elif endpoints:  # a dump that is cut short may give an adapter no port
            holders.setdefault(node.guid, []).append(endpoints)
    return holders


def _neighbours(endpoints: list[Port]) -> list[tuple[int, int]]:
    return [(port.peer.node.guid, port.peer.number) for port in endpoints[0].node.linked_ports if port.peer]
