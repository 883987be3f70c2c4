"""Enables, disables and resets a port."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ibmad.engine.request import Operation, Request, get, parser, put
from ibmad.errors import InputError, MadError, NoAnswerError, NotChangedError
from ibmad.fabric.cut import Cut, cut_at
from ibmad.fabric.model import Fabric, Port
from ibmad.procedures.identity import check_identity, check_name, discover_once
from ibmad.procedures.readback import PATIENCE, read_until, send_once
from ibmad.procedures.survey import Survey
from ibmad.text import guid_text
from ibmad.wire.mad import Method
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.port_traits import PortCapability
from ibmad.wire.smp import NodeInfo, PortInfo

Action = Literal["enable", "disable", "reset"]

TRAINING = 30.0
"""Seconds to wait for a port that can answer only when its link has trained again."""

_KNOWS_EXTENDED_SPEEDS = 1 << 31
# Tried once, so that a short silence shows, and asked again however long the silence lasts.
_POLL = Operation.on(PortInfo, Method.GET, parser(PortInfo), repeatable=False, optional=True)


class PortChange(NamedTuple):
    port: Port
    action: Action
    before: PortInfo
    on_our_path: bool
    after: PortInfo | None = None
    """None: nothing was sent."""
    cut: Cut = Cut()
    """What is lost while the link is down."""

    @property
    def needed(self) -> bool:
        """Enabling a port that is not disabled would only make its link retrain."""
        return self.action == "reset" or _is_disabled(self.before) == (self.action == "enable")


def _is_disabled(info: PortInfo) -> bool:
    return info.port_physical_state == PhysicalState.DISABLED


async def plan_change(survey: Survey, port: Port, action: Action, *, force: bool) -> PortChange:
    if action not in ("enable", "disable", "reset"):
        raise InputError(f"{action!r} is not one of enable, disable and reset")
    if port.number == 0:
        raise InputError("port 0 is the switch itself, and has no link")
    check_name(port.node)
    fabric = None if action == "enable" else await discover_once(survey)
    seen = as_discovered(fabric, port) if fabric else None
    endpoint = port.endpoint
    if seen and not endpoint.address.route:
        # A directed route is answered the way that it came, and holds while the subnet manager reroutes.
        routes = (end.address for end in seen.node.endpoints if end.guid == endpoint.address.guid)
        endpoint.address = next(routes, endpoint.address)
    await check_identity(survey, port.node, endpoint.address)
    before = await get(PortInfo, endpoint.address, port.number)
    on_our_path = (await get(NodeInfo, endpoint.address)).local_port_num == port.number
    change = PortChange(port, action, before, on_our_path)
    if fabric is None or not change.needed:
        return change
    if seen and (seen.peer or seen is fabric.origin):
        change = change._replace(cut=cut_at(fabric, seen))
    else:
        change = change._replace(cut=Cut(unread=before.port_state != PortState.DOWN))
    if not force:
        _refuse_harm(change, seen.peer if seen else None)
    return change


def as_discovered(fabric: Fabric, port: Port) -> Port | None:
    nodes = [node for node in fabric.nodes if node.guid == port.node.guid]
    if len(nodes) > 1:
        nodes = [node for node in nodes if node.description == port.node.description]
    return nodes[0].ports.get(port.number) if len(nodes) == 1 else None


def _refuse_harm(change: PortChange, far_end: Port | None) -> None:
    port, cut = change.port, change.cut
    advice = "Give --force"
    if change.on_our_path and far_end and not cut.local:
        advice = f"Use the cable's nearer end, {far_end} ({guid_text(far_end.node.guid)} {far_end.number}),"
        advice += " with --force" if change.action == "disable" and cut.is_grave else " or give --force"
    if change.action == "disable" and cut.is_grave:
        if change.on_our_path and cut.local and far_end and port.node.is_switch:
            advice = f"Only the local end, {far_end}, could be enabled again from here: use it, with --force"
        raise InputError(f"disabling {port} would cut off {cut}. {advice}")
    if cut.local:
        raise InputError(f"{port} is on this host's own link. {advice}")
    if change.on_our_path:
        raise InputError(f"{port} is the link that we reach it through, so we would lose hold of it. {advice}")


async def make_change(survey: Survey, change: PortChange) -> PortChange:
    """One Set, as ibportstate sends it: a second one might not arrive, and so leave the port disabled."""
    port = change.port
    await check_identity(survey, port.node, port.endpoint.address)
    change = change._replace(before=await get(PortInfo, port.endpoint.address, port.number))
    if not change.needed:
        return change
    trouble = await send_once(_request(change))
    try:
        return change._replace(after=await _verify(change, trouble))
    except NoAnswerError as error:
        error.reason = f"the change was sent to {port}, which no longer answers, so it is not verified"
        raise


def _request(change: PortChange) -> Request[PortInfo]:
    state = PhysicalState.DISABLED if change.action == "disable" else PhysicalState.POLLING
    return set_request(change.port, change.before, port_physical_state=state)


def set_request(port: Port, before: PortInfo, **fields: int) -> Request[PortInfo]:
    """Zero means "leave it" in the fields that are set to it. The rest go back as they were read, a LID of 0 too."""
    wanted = before.replace(
        port_state=PortState.NO_CHANGE,
        port_physical_state=PhysicalState.NO_CHANGE,
        link_down_default_state=0,
        link_width_enabled=0,
        link_speed_enabled=0,
        link_speed_ext_enabled=0,
        link_speed_ext_enabled2=0,
        client_reregister=False,
    )
    endpoint, modifier = port.endpoint, port.number
    if endpoint.info and PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED in endpoint.info.capability_mask:
        modifier |= _KNOWS_EXTENDED_SPEEDS
    return put(wanted.replace(**fields), endpoint.address, modifier)


def why_unchanged(trouble: MadError | None) -> str:
    if isinstance(trouble, NoAnswerError):
        return "the Set got no answer: is the M_Key right?"
    if trouble:
        return f"the Set was refused: {trouble.reason}"
    return "the Set was acknowledged, so it may yet change"


async def _verify(change: PortChange, trouble: MadError | None) -> PortInfo:
    """Wait for the change to show, and then for a link to come up, if one may."""
    port, before = change.port, change.before
    was_up = before.port_physical_state == PhysicalState.LINK_UP
    went_silent = False

    async def read() -> PortInfo:
        nonlocal went_silent
        try:
            return await Request(_POLL, port.endpoint.address, port.number)
        except NoAnswerError:
            went_silent = True
            raise

    def shows(info: PortInfo) -> bool:
        if change.action == "disable":
            return _is_disabled(info)
        if _is_disabled(info):
            return False
        if not was_up:
            return _is_disabled(before) or trouble is None  # a port that was polling has nothing to show
        retrained = info.port_physical_state != PhysicalState.LINK_UP or info.port_state < before.port_state
        return retrained or (went_silent and change.on_our_path)

    behind_its_link = change.action == "reset" and change.on_our_path
    after = await read_until(read, shows, TRAINING if behind_its_link else PATIENCE)
    if not shows(after):
        cause = why_unchanged(trouble)
        raise NotChangedError(f"it is still in {after.port_physical_state.label}; {cause}", target=str(port))
    if change.action == "disable" or not (was_up or _is_disabled(before)):
        return after
    return await read_until(read, lambda info: info.port_state == PortState.ACTIVE)
