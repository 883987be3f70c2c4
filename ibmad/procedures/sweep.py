"""Whole-fabric reads, with each node asked for more as soon as discovery has found it."""

from __future__ import annotations

from functools import lru_cache, partial

from ibmad.engine.request import Request, getter
from ibmad.errors import MadError, RefusedError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Port
from ibmad.procedures import perf
from ibmad.procedures.discovery import Depth, discover
from ibmad.procedures.survey import Survey
from ibmad.wire.port_codes import PortCapability, PortState
from ibmad.wire.smp import PortInfo
from ibmad.wire.smp_tables import PKeyTable, SMInfo

MOST_P_KEY_BLOCKS = 64

_GET_P_KEYS = getter(PKeyTable)
_GET_SM_INFO = getter(SMInfo, optional=True)  # a hung subnet manager says nothing of its node
_IS_SM = PortInfo(capability_mask=PortCapability.IS_SM).bits
_ENFORCES = PortInfo.mask_of("partition_enforcement_inbound", "partition_enforcement_outbound")


async def with_counters(survey: Survey, *, traffic: bool = True) -> Fabric:
    fabric = await discover(survey, Depth(visit=partial(perf.read_endpoint, traffic=traffic)))
    fabric.failures += perf.disown_shared(fabric)
    fabric.read |= {facets.COUNTERS}
    return fabric


async def in_full(survey: Survey, *, counters: bool = True, traffic: bool = True, partitions: bool = True) -> Fabric:
    """All that the checks need."""

    async def visit(survey: Survey, endpoint: Port) -> None:
        if endpoint.address.route and endpoint.info:
            if endpoint.info.bits & _IS_SM:
                await _read_manager(survey, endpoint)
            if partitions and endpoint.state == PortState.ACTIVE and endpoint.node.is_host:
                await _read_partitions(survey, endpoint)
        if counters:
            await perf.read_endpoint(survey, endpoint, traffic=traffic)

    fabric = await discover(survey, Depth(both_ends=True, switch_info=True, visit=visit))
    if counters:
        fabric.failures += perf.disown_shared(fabric)
        fabric.read.add(facets.COUNTERS)
    if fabric.from_sa:
        await _ask_sa_for_managers(survey, fabric)
    elif partitions:
        fabric.read.add(facets.PARTITIONS)
    fabric.read |= {facets.PORTS, facets.MANAGERS}
    return fabric


async def _read_manager(survey: Survey, endpoint: Port) -> None:
    try:
        endpoint.sm_info = (await Request(_GET_SM_INFO, endpoint.address)).replace(sm_key=0)
    except RefusedError:
        pass  # the port has the flag, and no subnet manager
    except MadError as error:
        survey.fail(error, endpoint, unknown=facets.MANAGERS)


async def _ask_sa_for_managers(survey: Survey, fabric: Fabric) -> None:
    from ibmad.procedures.sa import query, sa_address  # off the start-up path
    from ibmad.wire.sa import SMInfoRecord

    try:
        table = await query(sa_address(survey.local), SMInfoRecord, {})
        managers = {record.lid: record.sm_info.replace(sm_key=0) for record in table.whole()}
    except MadError as error:
        fabric.failures.append(Failure.of(error, unknown=facets.MANAGERS))
        return
    for port in fabric.endpoints():
        port.sm_info = managers.get(port.lid)


async def _read_partitions(survey: Survey, port: Port) -> None:
    """A host's P_Keys, and its switch port's if that drops packets of other partitions."""
    await _read_p_keys(survey, port, 0)
    if (peer := port.peer) and peer.node.is_switch and peer.info and peer.info.bits & _ENFORCES:
        await _read_p_keys(survey, peer, peer.number << 16)


async def _read_p_keys(survey: Survey, port: Port, selector: int) -> None:
    """Subnet managers fill a table from its start, so a block that is not full to its end is the last."""
    keys: tuple[int, ...] = ()
    for block in range(MOST_P_KEY_BLOCKS):
        try:
            table = await Request(_GET_P_KEYS, port.endpoint.address, selector | block)
        except MadError as error:
            if block and isinstance(error, RefusedError):
                break  # past the table's end
            survey.fail(error, port, unknown=facets.PARTITIONS)
            return
        keys += _valid_keys(table)
        if not table.bits & 0x7FFF:
            break
    port.p_keys = keys


@lru_cache(256)  # most hosts have the same table
def _valid_keys(table: PKeyTable) -> tuple[int, ...]:
    return tuple(map(int, table.memberships))
