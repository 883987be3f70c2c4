"""Follows one route hop by hop, by directed route, so that it can be followed where it is broken."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from ibmad.engine.request import get
from ibmad.errors import BrokenRouteError, MadError, NotFoundError, NotSentError
from ibmad.fabric.hosts import device_name, host_name
from ibmad.fabric.model import Failure, Link, Port
from ibmad.fabric.targets import Directory, Target, TargetLike, require_one_node
from ibmad.procedures import perf
from ibmad.procedures.forwarding import next_port
from ibmad.procedures.identity import at_own_lids, compare, discover_once, identify
from ibmad.procedures.locate import locate, one_of_each
from ibmad.procedures.survey import Survey
from ibmad.transport import LOCAL, Address
from ibmad.wire.mad import MAX_HOPS
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import NodeInfo
from ibmad.wire.smp_tables import NO_ROUTE


class Trace(NamedTuple):
    source: Port
    destination: Port
    lid: int
    hops: list[Link]
    """Each from `a` to `b`, with its counters."""
    arrived: bool
    failures: list[Failure]


async def trace(survey: Survey, source: TargetLike, destination: TargetLike) -> Trace:
    start, goal = await _ends(survey, source, destination)
    if not goal.lids:
        raise NotFoundError("it has no LID, so no route leads to it", target=str(goal.node))
    asked = Target.parse(destination) if isinstance(destination, int | str) else destination
    lid = asked.number if isinstance(asked, Target) and asked.form == "lid" else goal.lid  # LMC gives each its own
    hops: list[Link] = []
    arrived = False
    try:
        end = await _follow(survey, await by_route(survey, start), lid, hops)
        compare(await get(NodeInfo, end.address), goal.node, Address(lid, guid=goal.guid))
        arrived = True
    except MadError as error:
        survey.add(Failure.of(error))
    await perf.read_each(survey, await at_own_lids(survey, [end for hop in hops for end in hop]))
    return Trace(start, goal, lid, hops, arrived, survey.failures)


async def _ends(survey: Survey, source: TargetLike, destination: TargetLike) -> tuple[Port, Port]:
    """Of hosts with several adapters, the first two that have one device name, since jobs keep to a rail."""
    ends = []
    for target, found in zip((source, destination), await locate(survey, [source, destination]), strict=True):
        if isinstance(found, MadError):
            raise found
        ports = one_of_each(found)
        hosts = {host_name(port.node) for port in ports}
        if len(hosts) > 1 or None in hosts:
            require_one_node(ports, target)
        ends.append([port for port in ports if port.state == PortState.ACTIVE] or ports)
    starts, goals = ends
    on_one_rail = ((a, b) for a in starts for b in goals if device_name(a.node) == device_name(b.node))
    return next(on_one_rail, (starts[0], goals[0]))


async def by_route(survey: Survey, endpoint: Port) -> Port:
    """The same endpoint, with a directed route for its address."""
    if endpoint.address.route:
        return await identify(survey, endpoint.address)
    with suppress(MadError):
        reached = await _follow(survey.anew(), await identify(survey, LOCAL), endpoint.lid, [])
        if reached.guid == endpoint.guid:
            return reached
    holders = Directory(await discover_once(survey)).find(Target("guid", endpoint.guid))
    return await identify(survey, next((port for port in holders if port.guid == endpoint.guid), holders[0]).address)


async def _follow(survey: Survey, here: Port, lid: int, hops: list[Link]) -> Port:
    passed = set()
    while lid not in here.lids:
        node = here.node
        if node.guid in passed:
            raise BrokenRouteError(f"the route to LID {lid} loops: it comes back to this switch", target=str(node))
        passed.add(node.guid)
        if hops and not node.is_switch:
            raise BrokenRouteError(f"the route to LID {lid} ends at this adapter, LID {here.lid}", target=str(node))
        out = here
        if node.is_switch:
            number = await next_port(node, lid)
            if not 0 < number <= node.num_ports:
                what = "has no route to" if number == NO_ROUTE else f"has no port {number}, where it sends"
                raise BrokenRouteError(f"this switch {what} LID {lid}", target=str(node))
            await survey.read_port_info(out := node.port(number))
        if out.state is not None and out.state != PortState.ACTIVE:
            raise BrokenRouteError(f"the route to LID {lid} meets a port in {out.state.label}", target=str(out))
        entry = await far_end(survey, out, here.address.route)
        out.connect(entry)
        hops.append(Link(out, entry))
        here = entry.endpoint
    return here


async def far_end(survey: Survey, out: Port, route: bytes) -> Port:
    """The port at the other end of a link, whose near end is at this directed route."""
    if out.node.is_switch or route == LOCAL.route:
        return await _enter(survey, out, route + bytes([out.number]), None)
    # No route leaves a remote adapter, so its switch is reached as the adapter itself was.
    return await _enter(survey, out, route[:-1], route[-1])


async def _enter(survey: Survey, out: Port, route: bytes, number: int | None) -> Port:
    try:
        if len(route) > MAX_HOPS + 1:
            raise NotSentError(f"a directed route ends after {MAX_HOPS} hops")
        endpoint = await identify(survey, Address(route=route))
        if not endpoint.node.is_switch:
            return endpoint
        entry = endpoint.node.port(number or (await get(NodeInfo, endpoint.address)).local_port_num)
    except MadError as error:
        error.target = f"the node behind {out}"
        raise
    await survey.read_port_info(entry)
    return entry
