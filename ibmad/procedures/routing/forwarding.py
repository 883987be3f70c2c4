"""Reads what decides a packet's path: forwarding tables, and where a credit loop hangs on them, SLs and VLs.

Many never answer. Silence leaves a switch's setting unknown and is no failure, so as little as possible is waited for.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import permutations

from ibmad.engine.request import Operation, Request, get, parser
from ibmad.engine.tasks import gather, gather_all, together
from ibmad.errors import FailureKind, MadError, NoAnswerError
from ibmad.fabric import facets
from ibmad.fabric.facets import Subject
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.procedures.discovery import Depth, discover
from ibmad.procedures.routing.walk import LiveTable
from ibmad.procedures.sa.query import SaTable, ask_table
from ibmad.procedures.survey import Survey
from ibmad.wire.adaptive import ARInfo
from ibmad.wire.mad import Attribute, Method
from ibmad.wire.mellanox import may_be_mellanox
from ibmad.wire.port_codes import NodeType
from ibmad.wire.sa import PathRecord
from ibmad.wire.smp import SwitchInfo
from ibmad.wire.smp_tables import LFT_BLOCK, SLtoVLMappingTable

MOST_SAMPLED_HOSTS = 16


async def read_tables(survey: Survey, fabric: Fabric) -> None:
    """Read the blocks that hold a port's LID, and meanwhile ARInfo."""
    blocks = sorted({lid // LFT_BLOCK for port in fabric.endpoints() for lid in port.lids})
    tables = [_read_table(survey, switch, blocks) for switch in fabric.switches if blocks]
    await together([read_ar_info(fabric.switches), *tables])


async def _read_table(survey: Survey, switch: Node, blocks: list[int]) -> None:
    endpoint = switch.ports[0]
    try:
        switch.switch_info = info = switch.switch_info or await get(SwitchInfo, endpoint.address)
        end_of_blocks = (blocks[-1] + 1) * LFT_BLOCK - 1
        table = LiveTable(endpoint.address, min(info.linear_fdb_top, end_of_blocks))
        await table.read(blocks)
    except MadError as error:
        survey.fail(error, endpoint, unknown=facets.ROUTES)
    else:
        switch.forwarding = bytes(table)


async def changed_since(survey: Survey, fabric: Fabric, table: type[Attribute], facet: Subject) -> Failure | None:
    """A failure if the topology has changed since the sweep. Later tables show faults that were never there."""
    from ibmad.fabric.diff import first_routing_change  # a plain discovery never needs it

    change = first_routing_change(fabric, await discover(survey, Depth(switch_info=True)))
    if change is None:
        return None
    reason = f"the fabric changed while the tables were read: {change.message}"
    return Failure(FailureKind.CHANGED, table.__name__, "", reason, unknown=facet)


async def read_lanes(
    survey: Survey, fabric: Fabric, turns: Collection[tuple[Port, Port]], *, levels: bool = True
) -> None:
    """Read SL-to-VL for each input and output port, and with `levels` the SLs of some paths through them."""

    async def read(entry: Port, out: Port) -> None:
        try:
            table = await get(SLtoVLMappingTable, out.endpoint.address, entry.number << 8 | out.number)
            out.node.lanes[entry.number, out.number] = table.vls
        except MadError as error:
            survey.fail(error, out, unknown=facets.ROUTES)

    await together(read(entry, out) for entry, out in turns)
    if not levels:
        return
    hosts = {entry.node: entry.peer for entry, _ in turns if entry.peer and entry.peer.node.type == NodeType.CA}
    with suppress(MadError):  # without an SA the finding says that SL 0 is assumed
        fabric.service_levels = await _service_levels(survey, list(hosts.values())[:MOST_SAMPLED_HOSTS])


async def _service_levels(survey: Survey, hosts: Iterable[Port]) -> list[int]:
    pairs = permutations(hosts, 2)
    tables = await gather(
        ask_table(survey.sa, PathRecord, {"slid": a.lid, "dlid": b.lid}, patient=False) for a, b in pairs
    )
    return sorted({path.sl for table in tables if isinstance(table, SaTable) for path in table.records})


FIRST_BATCH = 3
LATER_BATCH = 32

_GET_ONCE = Operation.on(ARInfo, Method.GET, parser(ARInfo), optional=True, repeatable=False)


async def read_ar_info(switches: Iterable[Node]) -> None:
    by_model: dict[int, list[Node]] = {}
    for switch in switches:
        switch.records = {facet: record for facet, record in switch.records.items() if facet is not facets.ROUTES}
        if may_be_mellanox(switch.vendor_id, switch.device_id):
            by_model.setdefault(switch.device_id, []).append(switch)
    await together(_read_model(alike) for alike in by_model.values())


async def _read_model(switches: list[Node]) -> None:
    """Ask a batch at a time, until one is wholly silent. Where others answer, silence gets a second try."""
    silent: list[Node] = []
    start, size = 0, FIRST_BATCH
    while batch := switches[start : start + size]:
        missed = await _silent_among(batch)
        if len(missed) == size or len(missed) == len(switches):
            break
        silent += missed
        start, size = start + size, LATER_BATCH
        if len(silent) > LATER_BATCH:
            return
    await _silent_among(silent)


async def _silent_among(switches: list[Node]) -> list[Node]:
    replies = await gather_all(_replies(switch) for switch in switches)
    return [switch for switch, replied in zip(switches, replies, strict=True) if not replied]


async def _replies(switch: Node) -> bool:
    try:
        facets.ROUTES.put(switch, await Request(_GET_ONCE, switch.ports[0].address))
    except MadError as error:
        return not isinstance(error, NoAnswerError)
    return True
