"""Finds both ends of a target's cables. The fabric is discovered only where one hop from the target is not enough."""

from __future__ import annotations

from copy import copy

from ibmad.engine.tasks import together
from ibmad.errors import MadError, NotFoundError
from ibmad.fabric.cables import ChosenCables, cables_at, could_run_faster, failures_at, may_hold_cable
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.model import Fabric, Failure, Port, ScopedFabric, may_have_planes
from ibmad.fabric.names.targets import Target, TargetLike
from ibmad.fabric.views import Neighborhood, neighborhood_in
from ibmad.procedures.locating.identity import by_endpoint, discover_once, walk_once
from ibmad.procedures.locating.targets import LabelReader, select_ports
from ibmad.procedures.routing.trace import by_known_route, far_end
from ibmad.procedures.routing.walk import TableWalk
from ibmad.procedures.survey import Survey
from ibmad.transport import Address

MOST_FOLLOWED = 32
"""For more nodes than these, one discovery is quicker than following the forwarding tables to each."""


async def find_cables(
    survey: Survey, target: TargetLike, port: int | str | None, number_of: LabelReader, *, discover: bool
) -> ChosenCables:
    """Find both ends of a target's cables, and read their PortInfo."""
    if discover:
        await walk_once(survey)
    near, spare = await select_ports(survey, [(target, port)], number_of)
    if survey.topology is None and await _cross_all(survey, near) and not any(map(_needs_others, near)):
        fabric = _with_far_ends(near, [])
    else:
        fabric = await walk_once(survey)  # a cable is judged by its peers' settings, as in an audit
        discovered = FabricIndex(fabric)
        seen = {each: _as_discovered(discovered, each) for each in near}
        near, spare = list(seen.values()), {seen[each] for each in spare}
        survey.add(*failures_at(fabric, near))
    if port is None:
        near = list(filter(may_hold_cable, near))
    choice = cables_at(fabric, near, spare)
    await together(survey.read_port_info(end) for end in choice.ports if end.info is None)
    _fail_without_far_end(survey, near)
    return choice.failing(survey.failures)


async def find_neighborhood(survey: Survey, target: int | str | Target) -> Neighborhood:
    near, _ = await select_ports(survey, [(target, None)])
    nodes = list(dict.fromkeys(port.node for port in near))
    # An adapter's other ports may be on this subnet or on another, which only a discovery tells.
    are_whole = all(node.is_switch or node.num_ports == 1 for node in nodes)
    if nodes and are_whole and survey.topology is None and await _cross_all(survey, near):
        part = _with_far_ends(near, survey.failures)
        if not any(map(may_have_planes, part.nodes)):
            return Neighborhood(nodes, part, part.failures)
    return neighborhood_in(await discover_once(survey), target)


def _with_far_ends(near: list[Port], failures: list[Failure]) -> Fabric:
    ends = [end for each in near for end in (each, each.peer) if end]
    return ScopedFabric(list(dict.fromkeys(end.node for end in ends)), failures)


async def _cross_all(survey: Survey, near: list[Port]) -> bool:
    """Connects each linked port to its far end. False if that takes a discovery."""
    groups = by_endpoint(port for port in near if port.number and port.is_linked)
    if len(groups) > MOST_FOLLOWED:
        return False
    endpoints = {(port.endpoint.guid, port.lid): port.endpoint for port in near}
    routes: dict[Port, bytes] = {}
    tables = TableWalk()

    async def find_route(endpoint: Port) -> None:
        asked = copy(endpoint)
        if endpoint.address.guid != endpoint.guid:
            asked.address = Address(endpoint.lid)  # it was read through another port of its adapter
        try:
            reached = await by_known_route(survey.anew(), asked, tables)
        except MadError:
            return
        if reached and (reached.guid, reached.number) == (endpoint.guid, endpoint.number):
            routes[endpoint] = reached.address.route

    async def cross(port: Port) -> None:
        try:
            far = await far_end(survey, port, routes[port.endpoint])
        except MadError as error:
            error.target = ""
            survey.add(Failure.of(error, port, beyond=True))
            return
        # Each node stands once, however many of the cables lead to it.
        endpoint = endpoints.setdefault((far.endpoint.guid, far.lid), far.endpoint)
        known = endpoint.node.port(far.number)
        if known.info is None and far.info:
            known.learn(far.info, far.vendor_info)
        port.connect(known)

    await together(find_route(group[0].endpoint) for group in groups)
    if len(routes) < len(groups):
        return False
    await together(cross(port) for group in groups for port in group)
    return True


def _needs_others(port: Port) -> bool:
    """Whether it takes a discovery to judge its cable, or to find the cable's other planes."""
    return could_run_faster(port) or any(may_have_planes(end.node) for end in (port, port.peer) if end)


def _as_discovered(discovered: FabricIndex, port: Port) -> Port:
    """Return the discovered port, with the doubts about its name that a change must still settle."""
    seen = discovered.find(port) or port
    seen.node.labels = {**seen.node.labels, **port.node.labels}
    seen.node.unsure_name, seen.node.unchecked_name = port.node.unsure_name, port.node.unchecked_name
    return seen


def _fail_without_far_end(survey: Survey, near: list[Port]) -> None:
    explained = {port for failure in survey.failures if failure.beyond for port in failure.ports}
    for port in near:
        if port.is_linked and port.peer is None and port not in explained:
            survey.add(Failure.of(NotFoundError("it may be on another subnet"), port, beyond=True))
