"""Reads the facet of P_Keys."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from ibmad.engine.request import Request, get, getter
from ibmad.engine.tasks import together
from ibmad.errors import MadError, RefusedError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.partitions import enforces
from ibmad.procedures.locating.identity import compare
from ibmad.procedures.survey import Survey
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import NodeInfo, SwitchInfo
from ibmad.wire.smp_tables import P_KEY_BLOCK, PKeyTable

MOST_P_KEY_BLOCKS = 64

_GET_P_KEYS = getter(PKeyTable)
_SECOND_HALF = int.from_bytes(b"\x7f\xff" * (P_KEY_BLOCK // 2))


async def read_endpoint(survey: Survey, port: Port, *, whole: bool) -> None:
    """Read a host's P_Keys, and its switch port's if that drops packets of other partitions."""
    if survey.from_sa or not port.info or port.state != PortState.ACTIVE or not port.node.is_host:
        return
    read = _read_every_block if whole else read_p_keys
    await read(survey, port)
    if (peer := port.peer) and enforces(peer):
        await read(survey, peer)


async def read_fabric(survey: Survey, fabric: Fabric) -> None:
    """Read the local port's switch port, which the walk had not reached when it visited the local port."""
    local = fabric.origin
    if local and local.p_keys is not None and (peer := local.peer) and enforces(peer) and peer.p_keys is None:
        await _read_every_block(survey, peer)


async def read_remaining(survey: Survey, fabric: Fabric) -> None:
    """Read the tables that an audit skips: of switches, routers, SHARP, and hosts whose link is not Active."""
    # A port that has failed would fail again, and one whose LID leads elsewhere would be given another's table.
    causes = (facets.PARTITIONS, facets.Part.TOPOLOGY)
    failed = {port for failure in fabric.failures if failure.unknown in causes for port in failure.ports}
    remaining = [port for port in fabric.endpoints() if port.p_keys is None and port not in failed]
    await together(_read_every_block(survey, port) for port in remaining)


def ends_that_drop(fabric: Fabric) -> list[Port]:
    """Both ends of each host's link on which a packet has been dropped for its P_Key."""
    links = [link for link in fabric.plane_links() if link.b.p_keys is not None and not link.b.node.is_switch]
    return [end for link in links if _has_dropped(link.a) or _has_dropped(link.b) for end in link]


def _has_dropped(port: Port) -> bool:
    counters = port.counters
    if counters and (counters.port_rcv_constraint_errors or counters.port_xmit_constraint_errors):
        return True
    return port.endpoint is port and port.info is not None and port.info.p_key_violations > 0


async def read_again_whole(survey: Survey, ports: Iterable[Port]) -> None:
    """Read again the tables that were read only up to their first gap. One that now fails is unknown."""
    longer = [port for port in ports if port is not port.endpoint or port.node.partition_cap > P_KEY_BLOCK]
    for port in longer:
        port.p_keys = None
    await together(_read_every_block(survey, port) for port in longer)


async def _read_every_block(survey: Survey, port: Port) -> None:
    """Read a whole table, by the size that discovery has just learned if it has."""
    if port is port.endpoint:
        await read_p_keys(survey, port, port.node.partition_cap)
    elif switch_info := port.node.switch_info:
        await read_p_keys(survey, port, switch_info.partition_enforcement_cap)
    else:
        await read_whole_table(survey, port)


async def read_whole_table(survey: Survey, port: Port) -> None:
    """Read every block that the port has room for, however many entries are empty."""
    address = port.endpoint.address
    try:
        if port is port.endpoint:
            info = await get(NodeInfo, address)
            compare(info, port.node, address)
            entries = info.partition_cap
        else:
            entries = (await get(SwitchInfo, address)).partition_enforcement_cap
    except MadError as error:
        survey.fail(error, port)
    else:
        await read_p_keys(survey, port, entries)


async def read_p_keys(survey: Survey, port: Port, least_entries: int = 0) -> None:
    """Read `least_entries` of a table, and on up to a block whose second half is empty.

    Subnet managers fill a table from its start, but leave a gap where a partition has gone.
    """
    selector = port.number << 16 if port.node.is_switch else 0
    keys: tuple[int, ...] = ()
    for block in range(MOST_P_KEY_BLOCKS):
        try:
            table = await Request(_GET_P_KEYS, port.endpoint.address, selector | block)
        except MadError as error:
            if block and isinstance(error, RefusedError):
                break  # past the table's end
            survey.fail(error, port)
            return
        keys += _valid_keys(table)
        if not table.bits & _SECOND_HALF and (block + 1) * P_KEY_BLOCK >= least_entries:
            break
    port.p_keys = keys


@lru_cache(256)  # most hosts have the same table
def _valid_keys(table: PKeyTable) -> tuple[int, ...]:
    return tuple(map(int, table.memberships))
