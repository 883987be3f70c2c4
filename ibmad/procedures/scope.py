"""Finds the nodes and ports that a sweep is limited to, without a walk through the fabric where the targets allow."""

from __future__ import annotations

from collections.abc import Iterable

from ibmad.engine.tasks import together
from ibmad.errors import MadError
from ibmad.fabric.elements import copy_ports
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port, ScopedFabric, port_key
from ibmad.fabric.names.targets import TargetLike
from ibmad.procedures.discovery import Depth
from ibmad.procedures.locating.identity import at_own_lids, discover_once
from ibmad.procedures.locating.targets import Located, locate, with_planes
from ibmad.procedures.survey import Survey, cross
from ibmad.wire.mad import MAX_HOPS
from ibmad.wire.smp import MAX_PORT

Scope = Iterable[TargetLike | Link]
"""A target or a node stands for all of its ports, a port for itself, and a link for its two ends."""


async def find_scope(survey: Survey, scope: Scope, depth: Depth) -> Fabric:
    """Find a scope's nodes and links, as `discover` does the whole fabric's. The result has its own copies."""
    wanted = _port_numbers(scope)
    copies = _Copies()
    switch_ports: list[Port] = []
    for numbers, found in zip(wanted.values(), await _locate(survey, list(wanted)), strict=True):
        if isinstance(found, MadError):
            survey.add(Failure.of(found))
            continue
        endpoints = found
        if numbers is None:
            endpoints = [plane for port in found for plane in await with_planes(survey, [port])]
        for endpoint in map(copies.of, endpoints):
            node = endpoint.node
            if node.is_switch:
                every = range(1, min(node.num_ports, MAX_PORT) + 1)
                switch_ports += [node.port(number) for number in every if numbers is None or number in numbers]
    fabric = ScopedFabric(list(copies.nodes.values()), [])
    await together(survey.read_port_info(port) for port in dict.fromkeys(switch_ports))
    await _find_links(survey, fabric)
    if fabric.has_planes:
        fabric = ScopedFabric(fabric.nodes, [])  # which planes make a cable shows only now
    if depth.visit:
        # A walk sees every LID, and so those that two ports share. Here each must be shown to lead to its port.
        endpoints = await at_own_lids(survey, fabric.endpoints(), just_located=True)
        await together(depth.visit(survey, endpoint) for endpoint in endpoints)
    fabric.failures = [copies.moved(failure) for failure in survey.failures]
    return fabric


async def _locate(survey: Survey, targets: list[TargetLike]) -> list[Located]:
    """Locate the targets: by a discovery if a named switch is among others, since links take directed routes."""
    located = await locate(survey, targets)
    ports = [port for found in located if not isinstance(found, MadError) for port in found]
    by_lid = [port for port in ports if port.node.is_switch and port.node.unchecked_name and not port.address.route]
    if by_lid and len(ports) > 1:
        await discover_once(survey)
        return await locate(survey, targets)
    return located


def _port_numbers(scope: Scope) -> dict[TargetLike, set[int] | None]:
    """What to locate, each once, with the ports that are wanted of it. None means all."""
    wanted: dict[TargetLike, set[int] | None] = {}
    for item in scope:
        for target in item if isinstance(item, Link) else [item]:
            if not isinstance(target, Port):
                wanted[target] = None
            elif (numbers := wanted.setdefault(target.endpoint, set())) is not None:
                numbers.add(target.number)
    return wanted


class _Copies:
    """Copies each node once and without its links: targets may repeat, or be joined to the whole fabric."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], Node] = {}
        self._ports: dict[Port, Port] = {}

    def of(self, found: Port) -> Port:
        twin = copy_ports([found])[found]
        key = (found.node.guid, 0)
        known = self.nodes[key].ports.get(found.number) if key in self.nodes else None
        if known and known.lid != found.lid:
            key = (found.node.guid, found.lid)  # two nodes with one GUID stay two
        twin.node = self.nodes.setdefault(key, twin.node)
        self._ports[found] = twin.node.ports.setdefault(found.number, twin)
        return self._ports[found]

    def moved(self, failure: Failure) -> Failure:
        return failure._replace(ports=tuple(self._ports.get(port, port) for port in failure.ports))


async def _find_links(survey: Survey, fabric: Fabric) -> None:
    """Connect the links with both ends in the scope, from each switch that was reached by directed route."""
    ends = {port_key(port): port for port in fabric.ports()}

    async def connect(near: Port) -> None:
        if near.peer:
            return
        try:
            info = await cross(survey.address_beyond(near))
        except MadError as error:
            survey.add(Failure.of(error, near, beyond=True))
            return
        if far := ends.get((info.node_guid, info.port_guid, info.local_port_num)):
            near.connect(far)

    routed = [switch for switch in fabric.switches if 0 < len(switch.ports[0].address.route) <= MAX_HOPS]
    if len(fabric.nodes) > 1:
        await together(connect(port) for switch in routed for port in switch.linked_ports)
