"""Reads the facet of P_Keys."""

from __future__ import annotations

from functools import lru_cache

from ibmad.engine.request import Request, getter
from ibmad.errors import MadError, RefusedError
from ibmad.fabric.model import Port
from ibmad.procedures.survey import Survey
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import PortInfo
from ibmad.wire.smp_tables import PKeyTable

MOST_P_KEY_BLOCKS = 64

_GET_P_KEYS = getter(PKeyTable)
_ENFORCES = PortInfo.mask_of("partition_enforcement_inbound", "partition_enforcement_outbound")


async def read_endpoint(survey: Survey, port: Port) -> None:
    """A host's P_Keys, and its switch port's if that drops packets of other partitions."""
    if survey.from_sa or not port.info or port.state != PortState.ACTIVE or not port.node.is_host:
        return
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
            survey.fail(error, port)
            return
        keys += _valid_keys(table)
        if not table.bits & 0x7FFF:
            break
    port.p_keys = keys


@lru_cache(256)  # most hosts have the same table
def _valid_keys(table: PKeyTable) -> tuple[int, ...]:
    return tuple(map(int, table.memberships))
