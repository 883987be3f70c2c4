"""Finds every node and link by directed route, so that no subnet manager is needed."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.engine.request import get
from ibmad.engine.tasks import Group, gather, sleep
from ibmad.errors import FailureKind, MadError, MalformedError, NotSentError
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Node, Port, may_have_planes
from ibmad.procedures.sa.view import discover_by_sa
from ibmad.procedures.survey import HOPS, Survey, Visit, cross, place
from ibmad.transport import LOCAL, Address
from ibmad.wire.mad import MAX_HOPS, PERMISSIVE_LID
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import MAX_PORT, NodeInfo, PortInfo, SwitchInfo

MOST_PORTS = 1_000_000
"""Three times a full subnet's. Only a node that invents its neighbours leads past it."""
MOST_TWIN_SWITCHES = 8
MOST_WALKS = 3
LIDS_SETTLE = 1.0
"""Seconds that a subnet manager is given to finish assigning LIDs."""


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
        walk = _Walk(survey.anew(), depth, suspects)
        await walk.run()
        if walk.origin is None:
            return await _without_smps(survey, depth, walk.survey.failures)
        fabric = Fabric([node for twins in walk.nodes.values() for node in twins], walk.failures(), walk.origin)
        moved = await moved_lids(fabric)
        if walk.overflowed or not (walk.contradictions or moved):
            break
        suspects = suspects | {guid for guid, _ in walk.contradictions}
    fabric.failures += [*moved, *survey.gaps]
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


class _Walk:
    def __init__(self, survey: Survey, depth: Depth, suspects: set[int]) -> None:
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

    def failures(self) -> list[Failure]:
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
        """Read a switch and cross its links, a request at a time, so that most are found from the other end first."""
        survey, both_ends, endpoint = self.survey, self.depth.both_ends, node.ports[0]
        await survey.read_port_info(endpoint)
        for number in range(1, node.num_ports + 1):
            port = node.port(number)
            if self.overflowed:
                return
            if port.peer and not both_ends:
                continue
            await survey.read_port_info(port)
            if port.state == PortState.DOWN:
                if port.peer:
                    self.contradictions.append((node.guid, port.peer))
            elif port.state and (both_ends or not port.peer):
                await self._tasks.start(self._cross(port))
        await survey.read_description(endpoint)
        if self.depth.switch_info:
            try:
                node.switch_info = await get(SwitchInfo, endpoint.address)
            except MadError as error:
                survey.fail(error, endpoint, unknown=Part.SWITCH_INFO)
        if self.depth.visit:
            await self.depth.visit(survey, endpoint)

    async def _read_adapter(self, port: Port, *, first: bool, leave: bool = False) -> None:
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
            guid = info.node_guid
            twins = self.nodes.get(guid)
            if guid in self.suspects:
                known = await self._which(guid, near, info)
            else:
                known = twins[0] if twins else None
            if near.peer and not known:  # from the other end, another node has claimed this link
                self.contradictions += [(near.peer.node.guid, near), (near.node.guid, near)]
                return
            node = known or self._add(info)
        except MadError as error:
            error.target = str(address)
            self.survey.add(Failure.of(error, near, beyond=True))
            return

        if known and not _consistent(node, info, near):
            self.contradictions += [(guid, near), (near.node.guid, near)]
            return
        far, route = node.port(info.local_port_num), address.route
        if far.peer:
            return
        near.connect(far)
        if far.info is None:
            far.state, far.rate = near.state, near.rate
        if not known or not node.is_switch:
            if far is not self.origin:
                place(far.endpoint, info, route)
                await (self._read_switch(node) if node.is_switch else self._read_adapter(far, first=not known))
        elif len(route) < len(far.endpoint.address.route):
            place(far.endpoint, info, route)

    async def _which(self, guid: int, near: Port, info: NodeInfo) -> Node | None:
        """Which known holder of a suspect GUID is behind `near`, if any is."""
        index, number = 0, info.local_port_num
        while index < len(twins := self.nodes.get(guid, [])):  # it may grow while we wait
            twin, index = twins[index], index + 1
            if _consistent(twin, info, near) and (not twin.is_switch or await self._leads_to(twin, number, near)):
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


def _consistent(node: Node, info: NodeInfo, near: Port) -> bool:
    """Whether `near` can lead to the port of this node that `info` names."""
    if node.type != info.node_type or node.num_ports != info.num_ports:
        return False
    far = node.ports.get(info.local_port_num)
    if far is None:
        return near.peer is None
    return far is not near and far.state != PortState.DOWN and far.peer in (None, near) and near.peer in (None, far)
