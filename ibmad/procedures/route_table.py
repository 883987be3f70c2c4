"""Reads one switch's whole forwarding table. One discovery names its LIDs."""

from __future__ import annotations

from ibmad.engine.request import get
from ibmad.engine.tasks import gather_all, together
from ibmad.fabric.routes import RouteTable, named_routes, require_switch
from ibmad.fabric.targets import TargetLike
from ibmad.procedures.adaptive import read_ar_info
from ibmad.procedures.forwarding import read_block
from ibmad.procedures.identity import check_identity, discover_once
from ibmad.procedures.locate import locate_one
from ibmad.procedures.survey import Survey
from ibmad.wire.mad import MAX_UNICAST_LID
from ibmad.wire.smp import SwitchInfo
from ibmad.wire.smp_tables import LFT_BLOCK


async def route_table(survey: Survey, target: TargetLike) -> RouteTable:
    endpoint = await locate_one(survey, target)
    switch, address = endpoint.node, endpoint.address
    require_switch(switch)
    top = min((await get(SwitchInfo, address)).linear_fdb_top, MAX_UNICAST_LID)
    blocks = await gather_all(read_block(address, block) for block in range(top // LFT_BLOCK + 1))
    await check_identity(survey, switch, address)

    async def discover() -> None:
        await discover_once(survey)

    await together([read_ar_info([switch]), discover()])
    fabric = await discover_once(survey)
    # Only the discovered node knows its neighbors.
    twins = [node for node in fabric.switches if node.guid == switch.guid and node.ports[0].lid == endpoint.lid]
    if len(twins) == 1:
        twins[0].records = switch.records
        switch = twins[0]
    return named_routes(fabric, switch, b"".join(blocks)[: top + 1])
