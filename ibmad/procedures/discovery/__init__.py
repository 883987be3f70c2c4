"""Finds every node and link by directed route, so that no subnet manager is needed."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from ibmad.engine.request import get
from ibmad.engine.tasks import Group, Procedure, gather, sleep
from ibmad.errors import FailureKind, MadError, MalformedError, NotSentError
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Node, Port, may_have_planes
from ibmad.procedures.sa.view import discover_by_sa
from ibmad.procedures.survey import HOPS, Survey, Visit, cross, place
from ibmad.transport import LOCAL, Address
from ibmad.wire.mad import MAX_HOPS, PERMISSIVE_LID
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import MAX_PORT, NodeDescription, NodeInfo, PortInfo, SwitchInfo

MOST_PORTS = 1_000_000
"""Three times a full subnet's. Only a node that invents its neighbours leads past it."""
MOST_TWIN_SWITCHES = 8
MOST_WALKS = 3
LIDS_SETTLE = 1.0
"""Seconds that a subnet manager is given to finish assigning LIDs."""
_DOWN = PortState.DOWN  # an enum's member takes as long to look up as a function to call
_ACTIVE = PortState.ACTIVE


class Depth(NamedTuple):
    both_ends: bool = False
    """Read and follow each link from both ends, which shows a twin switch, or one that misnumbers its ports."""
    switch_info: bool = False
    visit: Visit | None = None


async def discover(survey: Survey, depth: Depth) -> Fabric:
    """Walk the fabric, and again if the walk met a contradiction or a LID that was being reassigned.

    The GUIDs in question are then checked at every arrival, which tells two nodes with one GUID from a moved cable.
    """
    suspects: set[int] = set()
    for _ in range(MOST_WALKS):
        walk = Walk(survey.anew(), depth, suspects)
        await walk.run()
        if walk.origin is None:
            return await _without_smps(survey, depth, walk.survey.failures)
        fabric = walk.fabric()
        moved = await moved_lids(fabric)
        if walk.overflowed or not (walk.contradictions or moved):
            break
        suspects = suspects | {guid for guid, _ in walk.contradictions}
    fabric.failures += moved
    return _concluded(survey, fabric)


async def attempt(walk: Walk) -> Fabric | None:
    """What a walk finds that takes some things on trust. None if it met any reason for doubt."""
    await walk.run()
    if walk.origin is None or walk.contradictions:
        return None
    fabric = walk.fabric()
    return None if await moved_lids(fabric) else _concluded(walk.survey, fabric)


def _concluded(survey: Survey, fabric: Fabric) -> Fabric:
    fabric.failures += survey.gaps
    if survey.keys.vary_by_port:
        survey.hints.lids.update((lid, port.guid) for port in fabric.endpoints() for lid in port.lids)
    return fabric


async def moved_lids(fabric: Fabric) -> list[Failure]:
    """A failure for each port that seems to share a LID, and has another by now.

    Ports are read one after another, so a LID that passes from one to another meanwhile is seen at both.
    """
    sharing = [ports for _, ports in fabric.shared_lids() if len({port.guid for port in ports}) > 1]
    holders = list(dict.fromkeys(port for ports in sharing for port in ports if port.address.route))
    if not holders:
        return []
    await sleep(LIDS_SETTLE)
    answers = await gather(get(PortInfo, port.address, port.number) for port in holders)
    return [
        Failure(FailureKind.CHANGED, "PortInfo", "", "its LID changed in the sweep", (port,), unknown=Part.PORT_STATE)
        for port, info in zip(holders, answers, strict=True)
        if isinstance(info, PortInfo) and (info.lid, info.lmc) != (port.base_lid, port.lmc)
    ]


async def _without_smps(survey: Survey, depth: Depth, failures: list[Failure]) -> Fabric:
    """Ask the SA for the fabric when not even the local node answers, as on a virtual function."""
    try:
        return await discover_by_sa(survey.anew(), depth.visit)
    except MadError as error:
        if any(failure.kind == FailureKind.NOT_SENT for failure in failures):
            return Fabric([], [Failure.of(error), *failures])  # the SA was the only way, so its failure is the cause
        return Fabric([], [*failures, Failure.of(error)])


class Walk:
    """One pass over the fabric. It reads every port and crosses every link, unless a subclass knows some already."""

    def __init__(self, survey: Survey, depth: Depth, suspects: Container[int] = ()) -> None:
        self.survey, self.depth, self.suspects = survey, depth, suspects
        self.nodes: dict[int, list[Node]] = {}
        self.origin: Port | None = None
        self.contradictions: list[tuple[int, Port]] = []
        self.overflowed = False
        self._port_count = 0
        self._tasks = Group()

    async def run(self) -> None:
        address = LOCAL._replace(guid=self.survey.local.guid)
        try:
            info = await get(NodeInfo, address)
            node = self._add(info)
        except MadError as error:
            self.survey.add(Failure.of(error))
            return
        self.origin = origin = node.port(0 if node.is_switch else info.local_port_num)
        place(origin, info, address.route)
        if node.is_switch:
            await self._read_switch(node)
        else:
            await self._read_adapter(origin, first=True, leave=True)
        await self._tasks.join()
        if may_have_planes(node) and not node.is_switch:
            for number in range(1, node.num_ports + 1):
                if number not in node.ports:
                    await self._leave_by_plane(origin, number)

    def fabric(self) -> Fabric:
        return Fabric([node for twins in self.nodes.values() for node in twins], self._failures(), self.origin)

    def _failures(self) -> list[Failure]:
        unread = [failure for failure in self.survey.failures if not (failure.beyond and failure.ports[0].peer)]
        reason = "its answers contradict earlier ones"
        return unread + [
            Failure(FailureKind.CHANGED, "NodeInfo", "", reason, (port,), beyond=True, unknown=Part.NEIGHBOR)
            for _, port in self.contradictions
        ]

    async def _leave_by_plane(self, origin: Port, number: int) -> None:
        """Walk on by a plane of the local adapter that the walk has missed, as when no ring leads to its chip."""
        try:
            info = await get(PortInfo, origin.address, number)
        except MadError as error:
            self.survey.fail(error, origin, unknown=Part.TOPOLOGY)
            return
        port = Port(origin.node, number)
        port.learn(info)
        if not port.is_linked or port.rate.width != 1:
            return  # a wider port is no plane, and may be on another subnet
        origin.node.ports[number] = port
        port.guid, port.address = origin.guid, origin.address
        await self._cross(port)
        await self._tasks.join()
        if port.peer is None:
            return
        # Its own GUID and tables are given only to an SMP that enters by it.
        route = LOCAL.route + HOPS[number] + HOPS[port.peer.number]
        try:
            place(port, await get(NodeInfo, Address(PERMISSIVE_LID, route, origin.guid)), route)
        except MadError as error:
            self.survey.fail(error, port, unknown=Part.TOPOLOGY)
            return
        port.info = None  # it was read through another plane
        await self._read_adapter(port, first=False)

    def _add(self, info: NodeInfo) -> Node:
        node = Node.from_info(info)
        if node.num_ports > MAX_PORT:
            raise MalformedError(f"it claims {node.num_ports} ports", attribute="NodeInfo")
        twins = self.nodes.get(node.guid, [])
        if node.is_switch and len(twins) >= MOST_TWIN_SWITCHES:
            raise MalformedError(f"more than {MOST_TWIN_SWITCHES} switches claim its GUID", attribute="NodeInfo")
        self._port_count += node.num_ports if node.is_switch else 1
        if self._port_count > MOST_PORTS:
            self.overflowed = True
            raise MalformedError(f"the fabric claims more than {MOST_PORTS:,} ports", attribute="NodeInfo")
        self.nodes[node.guid] = [*twins, node]
        return node

    async def _read_switch(self, node: Node) -> None:
        survey, endpoint = self.survey, node.ports[0]
        if endpoint.info is None:
            await survey.read_port_info(endpoint)
        await self._read_ports(node)
        if self.overflowed:
            return
        await survey.read_description(endpoint)
        if self.depth.switch_info and node.switch_info is None:
            await self._read_switch_info(node)
        if self.depth.visit:
            await self.depth.visit(survey, endpoint)

    async def _read_switch_info(self, switch: Node) -> None:
        try:
            switch.switch_info = await get(SwitchInfo, switch.ports[0].address)
        except MadError as error:
            self.survey.fail(error, switch.ports[0], unknown=Part.SWITCH_INFO)

    async def _read_ports(self, switch: Node) -> None:
        """A request at a time, so that most links are found from the other end first."""
        for number in range(1, switch.num_ports + 1):
            port = switch.port(number)
            if self.overflowed:
                return
            if port.peer is None or self.depth.both_ends:
                await self.survey.read_port_info(port)
                if self._is_to_cross(port):
                    await self._tasks.start(self._cross(port))

    async def _read_and_cross(self, port: Port) -> None:
        await self.survey.read_port_info(port)
        if self._is_to_cross(port):
            await self._cross(port)

    def _is_to_cross(self, port: Port) -> bool:
        """For a switch's port that has just been read. One that is down under a link is a contradiction."""
        if port.state == _DOWN:
            if port.peer:
                self.contradictions.append((port.node.guid, port.peer))
            return False
        return bool(port.state) and (port.peer is None or self.depth.both_ends)

    async def _read_adapter(self, port: Port, *, first: bool, leave: bool = False) -> None:
        if port.info is None:
            await self.survey.read_port_info(port)
        # Only switches forward, so the local adapter is the only one that a route may leave.
        if leave and port.is_linked:
            await self._tasks.start(self._cross(port))
        elif leave and port.info:
            cause = f"the local port is down ({port.info.port_physical_state.label}): check its cable"
            self.survey.fail(NotSentError(cause), port)
        if first:
            await self.survey.read_description(port)
        if self.depth.visit:
            await self.depth.visit(self.survey, port)

    async def _cross(self, near: Port) -> None:
        """Find what is at the other end of a link, and read it if it is new."""
        if self.overflowed:
            return
        address = self.survey.address_beyond(near)
        try:
            info = await cross(address)
            guid, number = info.node_guid, info.local_port_num
            is_mirrored = number == near.number and guid == near.node.guid
            if is_mirrored and await self._is_looped(near, address.route) and near.peer in (None, near):
                near.connect(near)
                return
            known = await self._which(guid, near, info) if guid in self.suspects else self._met(guid)
            far = self._join(near, known, info, number, address.route)
        except MadError as error:
            self._fail_beyond(near, error, address)
            return
        if far:
            await self._read(far, first=not known)

    async def _is_looped(self, near: Port, route: bytes) -> bool:
        """Whether a port that finds its own GUID and number beyond its link has a loopback plug, and no twin there.

        A twin switch has other neighbours. An adapter forwards nothing, so only its name can tell it from its twin.
        """
        node, here = near.node, near.endpoint.address
        there = here._replace(route=route)
        if not node.is_switch:
            return await get(NodeDescription, here) == await get(NodeDescription, there)
        known = [port.number for port in node.linked_ports if port.peer]
        for number in dict.fromkeys([*known, *range(1, node.num_ports + 1)]):
            neighbour = await self._neighbour(here, number)
            if neighbour != await self._neighbour(there, number):
                return False
            if neighbour and neighbour[0] != node.guid:
                break  # its port has only one cable
        return True

    async def _neighbour(self, switch: Address, number: int) -> tuple[int, int] | None:
        """The GUID and the port that a switch's port leads to."""
        if (await get(PortInfo, switch, number)).port_state == _DOWN:
            return None
        guid = self.survey.hints.neighbors.get((switch.guid, number), 0)
        info = await cross(Address(PERMISSIVE_LID, switch.route + HOPS[number], guid))
        return info.node_guid, info.local_port_num

    def _met(self, guid: int) -> Node | None:
        twins = self.nodes.get(guid)
        return twins[0] if twins else None

    def _fail_beyond(self, near: Port, error: MadError, address: Address) -> None:
        error.target = str(address)
        self.survey.add(Failure.of(error, near, beyond=True))

    def _join(self, near: Port, known: Node | None, info: NodeInfo, number: int, route: bytes) -> Port | None:
        """Link `near` to this port of the node that `info` tells of. Returns that port, if its endpoint is new."""
        if near.peer and not known:  # from the other end, another node has claimed this link
            self.contradictions += [(near.peer.node.guid, near), (near.node.guid, near)]
            return None
        if known and not _consistent(known, info, number, near):
            self.contradictions += [(known.guid, near), (near.node.guid, near)]
            return None
        node = known or self._add(info)
        far = node.port(number)
        if far.peer:
            return None
        near.connect(far)
        if far.info is None:
            far.state, far.rate = near.state, near.rate
            if near.state != _ACTIVE:  # `links --down` shows both ends of such a link
                far.listed_physical_state = near.physical_state
        if known and node.is_switch:
            if len(route) < len(far.endpoint.address.route):
                place(far.endpoint, info, route)
            return None
        if far is self.origin:
            return None
        place(far.endpoint, info, route)
        return far

    def _read(self, far: Port, *, first: bool) -> Procedure[None]:
        return self._read_switch(far.node) if far.node.is_switch else self._read_adapter(far, first=first)

    async def _which(self, guid: int, near: Port, info: NodeInfo) -> Node | None:
        """Which known holder of a suspect GUID is behind `near`, if any is."""
        index, number = 0, info.local_port_num
        while index < len(twins := self.nodes.get(guid, [])):  # it may grow while we wait
            twin, index = twins[index], index + 1
            if _consistent(twin, info, number, near) and (
                not twin.is_switch or await self._leads_to(twin, number, near)
            ):
                return twin
        return None

    @staticmethod
    async def _leads_to(switch: Node, number: int, near: Port) -> bool:
        address = switch.ports[0].address
        if len(address.route) > MAX_HOPS:
            return False
        if (await get(PortInfo, address, number)).port_state == PortState.DOWN:
            return False
        back = Address(PERMISSIVE_LID, address.route + HOPS[number], near.endpoint.guid)
        info = await get(NodeInfo, back)
        return (info.node_guid, info.local_port_num) == (near.node.guid, near.number)


def _consistent(node: Node, info: NodeInfo, number: int, near: Port) -> bool:
    """Whether `info` can be this node's, and `near` can lead to its port of this number."""
    if node.type != info.node_type or node.num_ports != info.num_ports:
        return False
    far = node.ports.get(number)
    if far is None:
        return near.peer is None
    return far is not near and far.state != _DOWN and far.peer in (None, near) and near.peer in (None, far)
