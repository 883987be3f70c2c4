"""Subscribes to the SA's notices, and finds out what a switch's notice was about."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from ibmad.engine.request import Operation, Request, get, getter
from ibmad.engine.tasks import within
from ibmad.errors import MadError
from ibmad.fabric.model import Port
from ibmad.procedures.sa.client import SaClient
from ibmad.transport import LOCAL, Address, LocalPort
from ibmad.wire.mad import Method, MgmtClass
from ibmad.wire.notice import ANY_TRAP, InformInfo, Trap
from ibmad.wire.port_codes import PortState
from ibmad.wire.sa_frame import SaMad
from ibmad.wire.smp import NodeInfo, PortInfo
from ibmad.wire.smp_tables import SMInfo

LOOK_SECONDS = 0.4
"""The route to a switch may cross the very link that fell, and its timeouts must not hold up the news."""

# Repeating this Set adds nothing, so it may be retried.
_INFORM = Operation(MgmtClass.SUBN_ADM, Method.SET, InformInfo.ATTRIBUTE_ID, "InformInfo", bytes, frame=SaMad)
_EVERYTHING = InformInfo(
    lid_range_begin=0xFFFF, is_generic=1, type=0xFFFF, qpn=1, resp_time_value=18, producer_type=0xFFFFFF
)


async def inform(sa: Address, trap: int, *, subscribe: bool) -> None:
    """OpenSM ends a subscription only if every other field is as it was, with QP 1."""
    await Request(_INFORM, sa, 0, bytes(_EVERYTHING.replace(trap_number=trap, subscribe=int(subscribe))))


async def traps_allowed(sa: Address, trap: int) -> list[int]:
    """An SA that wants its key tells nobody else of bad keys, so there the other traps are asked for one by one."""
    if trap == ANY_TRAP and await SaClient(lambda: sa).drops_tables():
        return [each for each in Trap if each < Trap.BAD_M_KEY]
    return [trap]


async def read_local_port(local: LocalPort) -> LocalPort:
    """With its state and LIDs of this moment. Asking its own agent costs the fabric nothing."""
    if local.has_smi:
        with suppress(MadError):
            info = await get(PortInfo, LOCAL, local.number)
            return local._replace(
                state=info.port_state, lid=info.lid, sm_lid=info.master_sm_lid, sm_sl=info.master_sm_sl
            )
    return local


async def activity_count(master: Address) -> int | None:
    try:
        return (await Request(getter(SMInfo, optional=True), master)).act_count
    except MadError:
        return None


class NoticedPort(NamedTuple):
    number: int
    is_up: bool
    peer: tuple[int, int] | None = None
    """The far end's node GUID and number. None where it is down, or the neighbor did not answer."""


async def changed_ports(endpoint: Port, was_up: dict[int, bool]) -> list[NoticedPort] | None:
    """Those of these ports of its node that have gone up or down. None: it could not be read in time."""

    if not endpoint.address.route:
        return None
    return await within(LOOK_SECONDS, _look(endpoint, was_up))


async def _look(endpoint: Port, was_up: dict[int, bool]) -> list[NoticedPort] | None:
    address = endpoint.address
    changes = []
    try:
        if (await get(NodeInfo, address)).node_guid != endpoint.node.guid:
            return None
        for number, before in was_up.items():
            is_up = (await get(PortInfo, address, number)).port_state != PortState.DOWN
            if is_up != before:
                changes.append(NoticedPort(number, is_up, await _peer(address, number) if is_up else None))
    except MadError:
        return None
    return changes


async def _peer(near: Address, number: int) -> tuple[int, int] | None:
    try:
        info = await get(NodeInfo, Address(route=near.route + bytes([number])))
    except MadError:
        return None
    return info.node_guid, info.local_port_num
