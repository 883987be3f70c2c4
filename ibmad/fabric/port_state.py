"""Enables, disables and resets a port."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, NamedTuple

from ibmad.engine.request import get, put
from ibmad.errors import InputError, MadError, NoAnswerError
from ibmad.fabric.model import Port
from ibmad.fabric.survey import Survey
from ibmad.wire.port_codes import PhysicalState, PortCapability, PortState
from ibmad.wire.smp import NodeInfo, PortInfo
from ibmad.wire.smp_tables import LFT_BLOCK, LinearForwardingTable

Action = Literal["enable", "disable", "reset"]

_KNOWS_EXTENDED_SPEEDS = 1 << 31
_ENABLE_TRIES = 3


class NotChangedError(MadError):
    kind = "not-changed"


class PortChange(NamedTuple):
    port: Port
    action: Action
    before: PortInfo
    on_our_path: bool
    after: PortInfo | None = None
    """None: nothing was sent."""

    @property
    def needed(self) -> bool:
        """Enabling a port that is not disabled would only make its link retrain."""
        disabled = self.before.port_physical_state == PhysicalState.DISABLED
        return self.action == "reset" or disabled == (self.action == "enable")


async def plan_change(survey: Survey, port: Port, action: Action, *, force: bool) -> PortChange:
    if action not in ("enable", "disable", "reset"):
        raise InputError(f"{action!r} is not one of enable, disable and reset")
    if port.number == 0:
        raise InputError("port 0 is the switch itself, and has no link")
    address = port.endpoint.address
    before = await get(PortInfo, address, port.number)
    on_our_path = (await get(NodeInfo, address)).local_port_num == port.number
    if port.node.is_switch and not address.route and not on_our_path:
        # A LID-routed reply need not leave by the port that the request came in by.
        block, index = divmod(survey.local.lid, LFT_BLOCK)
        on_our_path = (await get(LinearForwardingTable, address, block)).ports[index] == port.number
    if on_our_path and action != "enable" and not force:
        raise InputError(
            f"{port} is the link that we reach it through, so we could not enable it again. "
            "Name the cable's nearer end, or give --force"
        )
    return PortChange(port, action, before, on_our_path)


async def _set(port: Port, state: PortState, physical: PhysicalState) -> None:
    """Zero means "leave it" in the fields that are set to it; the rest go back as they were read just now."""
    address, capable = port.endpoint.address, port.endpoint.info
    if (await get(NodeInfo, address)).node_guid != port.node.guid:
        raise NotChangedError("another node is now at this address", target=str(address))
    info = (await get(PortInfo, address, port.number)).replace(
        port_state=state,
        port_physical_state=physical,
        link_down_default_state=0,
        link_width_enabled=0,
        link_speed_enabled=0,
        link_speed_ext_enabled=0,
        link_speed_ext_enabled2=0,
        client_reregister=False,
    )
    extended = capable is not None and PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED in capable.capability_mask
    with suppress(NoAnswerError):  # reading shows whether it was only the reply that was lost
        await put(info, address, port.number | _KNOWS_EXTENDED_SPEEDS * extended)


async def _bring_to(port: Port, physical: PhysicalState, tries: int = 1) -> PortInfo:
    disable = physical == PhysicalState.DISABLED
    for _ in range(tries):
        await _set(port, PortState.NO_CHANGE, physical)
        after = await _read_back(port)
        if (after.port_physical_state == PhysicalState.DISABLED) == disable:
            return after
    raise NotChangedError(f"it is still in {after.port_physical_state.label}; is the M_Key right?", target=str(port))


async def _read_back(port: Port) -> PortInfo:
    try:
        return await get(PortInfo, port.endpoint.address, port.number)
    except NoAnswerError as error:
        error.reason = f"the change was sent to {port}, which no longer answers, so it is not verified"
        raise


async def make_change(change: PortChange) -> PortChange:
    port = change.port
    if change.action == "reset" and change.on_our_path:
        # One MAD, since a second could not get there.
        await _set(port, PortState.DOWN, PhysicalState.POLLING)
        return change._replace(after=await _read_back(port))
    if change.action != "enable":
        change = change._replace(after=await _bring_to(port, PhysicalState.DISABLED))
    if change.action != "disable":
        try:
            change = change._replace(after=await _bring_to(port, PhysicalState.POLLING, _ENABLE_TRIES))
        except MadError as error:
            error.reason += f"; {port} may still be disabled"
            raise
    return change
