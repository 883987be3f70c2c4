"""Follows one route hop by hop, by directed route, so that it can be followed where it is broken."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ibmad.engine.request import get
from ibmad.engine.tasks import gather_all, together
from ibmad.errors import MadError
from ibmad.fabric import facets
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.model import Failure, Link, Node, Port, may_have_planes
from ibmad.fabric.names.targets import Directory, Target, TargetLike
from ibmad.fabric.partitions import enforces
from ibmad.fabric.routing.tables import RouteTable, Trace, begin, follow, named_routes, require_switch
from ibmad.fabric.traffic import Rates
from ibmad.procedures.counters import perf
from ibmad.procedures.locating.identity import at_own_lids, check_identity, compare, discover_once, identify
from ibmad.procedures.locating.targets import locate, locate_one, one_of_each
from ibmad.procedures.partitions import read_whole_table
from ibmad.procedures.routing.forwarding import read_ar_info
from ibmad.procedures.routing.walk import LiveTable, TableWalk
from ibmad.procedures.survey import Survey, check_hops, cross
from ibmad.transport import LOCAL, Address
from ibmad.wire.smp import NodeInfo
from ibmad.wire.smp_tables import leads_on


async def trace(survey: Survey, source: TargetLike, destination: TargetLike, interval: float | None = None) -> Trace:
    ends = []
    for located in await locate(survey, [source, destination]):
        if isinstance(located, MadError):
            raise located
        ends.append(await _planes_of(survey, one_of_each(located)))
    found = begin(ends[0], ends[1], source, destination)
    goal = found.destination
    try:
        first = await by_route(survey, found.source)
        last = await _follow(survey, first, found.lid, found.hops)
        compare(await get(NodeInfo, last.address), goal.node, Address(found.lid, guid=goal.guid))
    except MadError as error:
        found = found.stopped_by(Failure.of(error))
    else:
        tables = dict.fromkeys([first, last, *filter(enforces, found.ports)])
        await together(read_whole_table(survey.about(facets.PARTITIONS), port) for port in tables)
        found.source.p_keys, goal.p_keys = first.p_keys, last.p_keys
        found = found.completed()
    if any(may_have_planes(port.node) for port in found.ports):
        found = found._replace(hops=await _as_cables(survey, found.hops))
    await _read_counters(survey, [port for hop in found.hops for port in hop.ports])
    if interval is not None:
        rates = await perf.rates_over(interval, found.ports, partial(_read_counters, survey))
        found = found._replace(rates={port: _of_own_plane(port, rates) for port in rates})
    return found._replace(failures=found.failures + survey.failures)


def _of_own_plane(port: Port, rates: dict[Port, Rates | None]) -> Rates | None:
    """An adapter whose planes share a LID may count them as one, so the switch's end tells one plane's traffic."""
    own, far = rates[port], rates.get(port.peer or port)
    if own is None or not port.node.has_planes or sum(plane.lid == port.lid for plane in port.planes) < 2:
        return own
    if far is None:
        return own._replace(xmit_bytes=None, rcv_bytes=None, xmit_share=None, rcv_share=None)
    return own._replace(
        xmit_bytes=far.rcv_bytes, rcv_bytes=far.xmit_bytes, xmit_share=far.rcv_share, rcv_share=far.xmit_share
    )


async def _read_counters(survey: Survey, ports: list[Port]) -> None:
    await perf.read_each(survey, await at_own_lids(survey, ports))


async def _planes_of(survey: Survey, endpoints: list[Port]) -> list[Port]:
    """The endpoints with all planes of each XDR adapter, to choose among."""
    if not any(may_have_planes(port.node) and not port.node.is_switch for port in endpoints):
        return endpoints
    discovered = FabricIndex(await discover_once(survey))
    seen = [discovered.find(port) or port for port in endpoints]
    return [plane for port in seen for plane in port.planes or [port]]


async def _as_cables(survey: Survey, hops: list[Link]) -> list[Link]:
    """The same hops in a discovery, which alone shows each cable's other planes."""
    discovered = FabricIndex(await discover_once(survey))
    seen = [discovered.find(hop.a) for hop in hops]
    return [Link(out, out.peer) if out and out.peer else hop for hop, out in zip(hops, seen, strict=True)]


async def by_route(survey: Survey, endpoint: Port) -> Port:
    """The same endpoint, with a directed route for its address."""
    if reached := await by_known_route(survey, endpoint, TableWalk()):
        return reached
    holders = Directory(await discover_once(survey)).find(Target("guid", endpoint.guid))
    return await identify(survey, next((port for port in holders if port.guid == endpoint.guid), holders[0]).address)


async def by_known_route(survey: Survey, endpoint: Port, tables: TableWalk) -> Port | None:
    """`by_route` without a discovery: None where the forwarding tables do not lead there."""
    if endpoint.address.route:
        return await identify(survey, endpoint.address)
    with suppress(MadError):
        reached = await identify(survey.anew(), Address(route=await tables.route_to(endpoint.lid)))
        if reached.guid == endpoint.guid:
            return reached
    return None


async def _follow(survey: Survey, first: Port, lid: int, hops: list[Link]) -> Port:
    """Read what the route needs as it goes, and return the endpoint that it ends at."""
    for unknown in follow(first, lid, hops):
        if isinstance(unknown, Node):
            await _read_entry(survey, unknown, lid)
        else:
            unknown.connect(await far_end(survey, unknown, unknown.endpoint.address.route))
    return hops[-1].b.endpoint if hops else first


async def _read_entry(survey: Survey, switch: Node, lid: int) -> None:
    """Read a switch's entry for one LID, and the state of the port that it names."""
    table = await LiveTable.at(switch.ports[0].address)
    number = await table.next_port(lid)
    switch.forwarding, switch.table_covers = bytes(table), range(lid, lid + 1)
    if leads_on(number, switch.num_ports):
        await survey.read_port_info(switch.port(number))


async def far_end(survey: Survey, out: Port, route: bytes) -> Port:
    """The port at the other end of a link, whose near end is at this directed route."""
    if out.node.is_switch or route == LOCAL.route:
        return await _enter(survey, out, route + bytes([out.number]), None)
    # No route leaves a remote adapter, so its switch is reached as the adapter itself was.
    return await _enter(survey, out, route[:-1], route[-1])


async def _enter(survey: Survey, out: Port, route: bytes, number: int | None) -> Port:
    try:
        check_hops(route)
        endpoint = await identify(survey, Address(route=route))
        if not endpoint.node.is_switch:
            return endpoint
        entry = endpoint.node.port(number or (await cross(endpoint.address)).local_port_num)
    except MadError as error:
        error.target = f"the node behind {out}"
        raise
    await survey.read_port_info(entry)
    return entry


async def route_table(survey: Survey, target: TargetLike) -> RouteTable:
    endpoint = await locate_one(survey, target)
    switch, address = endpoint.node, endpoint.address
    require_switch(switch)
    table = await LiveTable.at(address)
    await gather_all(table.read([block]) for block in sorted(table.unread_blocks))
    await check_identity(survey, switch, address)

    await gather_all([read_ar_info([switch]), discover_once(survey)])
    fabric = await discover_once(survey)
    # Only the discovered node knows its neighbors.
    twins = [node for node in fabric.switches if node.guid == switch.guid and node.ports[0].lid == endpoint.lid]
    if len(twins) == 1:
        twins[0].records = switch.records
        switch = twins[0]
    return named_routes(fabric, switch, bytes(table))
