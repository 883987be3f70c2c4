"""Enables, disables, resets and sets ports, and reads each change back.

A device may go on answering with its old state for a while, lose the reply, or carry out a Set that it refuses for
the sake of another field. So only reading tells what became of a change.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, TypeVar

from ibmad.engine.request import Operation, Request, get, parser, put
from ibmad.engine.tasks import gather, sleep, together
from ibmad.errors import InputError, MadError, NoAnswerError, NotChangedError, NotSentError, RefusedError
from ibmad.fabric import facets
from ibmad.fabric.impact import Cut, Impact, cut_at, impact_of
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.procedures import managers
from ibmad.procedures.locating.identity import check_identity, check_name, walk_once
from ibmad.procedures.survey import Survey
from ibmad.text import counted, guid_text
from ibmad.wire.link_modes import (
    Choice,
    LinkModes,
    changed_fields,
    enabled_modes,
    parse_speeds,
    parse_widths,
    supported_modes,
    with_base_speeds,
)
from ibmad.wire.mad import Method
from ibmad.wire.mellanox import is_mellanox, may_be_mellanox
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.port_traits import PortCapability
from ibmad.wire.rates import FDR10, Rate
from ibmad.wire.smp import MlnxExtPortInfo, NodeInfo, PortInfo

T = TypeVar("T")

PATIENCE = 5.0
PAUSE = 0.1
SILENCE = 0.5
"""What a read without an answer counts for, in seconds: one try at the default timeout."""


async def send_once(change: Awaitable[object]) -> MadError | None:
    """What went wrong, if the agent did not acknowledge it. Raises only if it never left this host."""
    (result,) = await gather([change])
    if isinstance(result, NotSentError):
        raise result
    return result if isinstance(result, MadError) else None


async def read_until(read: Callable[[], Awaitable[T]], settled: Callable[[T], bool], seconds: float = PATIENCE) -> T:
    """The first value that is settled or, when the time is up, the last read's value or error."""
    while True:
        (result,) = await gather([read()])
        if isinstance(result, MadError):
            if seconds <= 0:
                raise result
        elif seconds <= 0 or settled(result):
            return result
        seconds -= SILENCE if isinstance(result, NoAnswerError) else PAUSE
        await sleep(PAUSE)


Action = Literal["enable", "disable", "reset"]

TRAINING = 30.0
"""Seconds to wait for a port that can answer only when its link has trained again."""

_KNOWS_EXTENDED_SPEEDS = 1 << 31
# Tried once, so that a short silence shows, and asked again however long the silence lasts.
_POLL = Operation.on(PortInfo, Method.GET, parser(PortInfo), repeatable=False, optional=True)


class PortChange(NamedTuple):
    """The enabling, disabling or resetting of a port, proposed or made."""

    port: Port
    """The port."""
    action: Action
    """ "enable", "disable" or "reset"."""
    before: PortInfo
    """Its PortInfo before the change."""
    on_our_path: bool
    """Whether ibmad reaches the port through the link that it changes."""
    after: PortInfo | None = None
    """None: nothing was sent."""
    cut: Cut = Cut()
    """What is lost while the link is down, as seen from here."""
    impact: Impact | None = None
    """What disabling it costs the fabric. None for other changes, and without a known link."""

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
    fabric = None if action == "enable" else await walk_once(survey)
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
    if action == "disable" and seen and seen.peer:
        change = change._replace(impact=await _impact(survey, fabric, Link.at(seen)))
    if not force:
        _refuse_harm(change, seen.peer if seen else None)
    return change


async def _impact(survey: Survey, fabric: Fabric, link: Link) -> Impact:
    """The managers are asked only where it matters whether a standby remains."""
    impact = impact_of(fabric, links=[link])
    if not impact.subnet_manager_lost:
        return impact
    failed = len(survey.failures)
    await together(managers.read_endpoint(survey, end) for end in fabric.endpoints())
    if len(survey.failures) > failed:
        return impact
    fabric.read.add(facets.MANAGERS)
    return impact_of(fabric, links=[link])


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
    for each in change.impact.switches if change.impact else ():
        if each.is_under_half:
            left = f"{each.uplinks_left} of its usual {counted(each.usual, 'uplink')}"
            raise InputError(f"disabling {port} would leave {each.name} with {left}, which is under half. Give --force")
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


_FDR10_BIT = 1


class ModeChange(NamedTuple):
    """A change of the widths and speeds that a port may train to, proposed or made."""

    port: Port
    """The port."""
    supported: LinkModes
    """What the port can do."""
    before: LinkModes
    """What was enabled before the change."""
    wanted: LinkModes
    """What is to be enabled."""
    peer: Port | None
    """The link's other end, if it is known."""
    peer_enables: LinkModes | None
    """None: there is no peer, or it could not be read."""
    cut: Cut
    """What is lost if the link does not come up again."""
    after: LinkModes | None = None
    """None: nothing was sent."""

    @property
    def needed(self) -> bool:
        """Whether `wanted` differs from `before`."""
        return self.wanted != self.before

    @property
    def best_rate(self) -> Rate | None:
        """The most that both ends will enable. None: nothing, or the peer is unknown."""
        return self.wanted.best_with(self.peer_enables) if self.peer_enables else None

    @property
    def breaks_link(self) -> bool:
        """Whether the two ends would have nothing in common to train to."""
        return self.peer_enables is not None and self.best_rate is None


class _Settings(NamedTuple):
    info: PortInfo
    vendor: MlnxExtPortInfo | None
    enabled: LinkModes
    supported: LinkModes


async def _read(survey: Survey, port: Port) -> _Settings:
    node, address = port.node, port.endpoint.address
    info = await get(PortInfo, address, port.number)
    capable = await get(PortInfo, address) if node.is_switch else info
    vendor = None
    if survey.ask_fdr10 and may_be_mellanox(node.vendor_id, node.device_id):
        try:
            vendor = await get(MlnxExtPortInfo, address, port.number)
        except RefusedError:
            vendor = None  # older than FDR10
    return _Settings(info, vendor, enabled_modes(info, capable, vendor), supported_modes(info, capable, vendor))


def check_choices(widths: Choice | None, speeds: Choice | None) -> None:
    if widths is None and speeds is None:
        raise InputError("give the widths to enable, the speeds, or both")
    if widths is not None:
        parse_widths(widths)
    if speeds is not None:
        parse_speeds(speeds)


async def plan_modes(
    survey: Survey, port: Port, widths: Choice | None, speeds: Choice | None, *, force: bool
) -> ModeChange:
    retraining = await plan_change(survey, port, "reset", force=True)  # checks the identity, and finds the cut
    now = await _read(survey, port)
    wanted = now.enabled
    if widths is not None:
        wanted = wanted._replace(widths=parse_widths(widths) or now.supported.widths)
    if speeds is not None:
        named = parse_speeds(speeds) or now.supported.speeds
        wanted = wanted._replace(speeds=with_base_speeds(named, now.enabled, now.supported))
    seen = as_discovered(await walk_once(survey), port)
    peer = seen.peer if seen else None
    peer_enables = await _enabled_if_readable(survey, peer) if peer else None
    change = ModeChange(port, now.supported, now.enabled, wanted, peer, peer_enables, retraining.cut)
    takes_fdr10 = now.vendor is not None and is_mellanox(port.node.vendor_id, port.node.device_id)
    if FDR10 in wanted.speeds ^ now.enabled.speeds and not takes_fdr10:
        raise InputError(f"FDR10 cannot be changed on {port}: it is not known to take Mellanox's own attribute")
    if change.needed and not force:
        _refuse_unsupported(change)
        _refuse_harmful_modes(change, on_our_path=retraining.on_our_path)
    return change


async def _enabled_if_readable(survey: Survey, port: Port) -> LinkModes | None:
    try:
        return (await _read(survey, port)).enabled
    except MadError:
        return None


def _refuse_unsupported(change: ModeChange) -> None:
    wanted, before, supported = change.wanted, change.before, change.supported
    lacking = [f"{lanes}x" for lanes in sorted(wanted.widths - before.widths - supported.widths)]
    lacking += map(str, sorted(wanted.speeds - before.speeds - supported.speeds))
    if lacking:
        raise InputError(
            f"{change.port} does not support {', '.join(lacking)}, only {supported}. Give --force to send it anyway"
        )


def _refuse_harmful_modes(change: ModeChange, *, on_our_path: bool) -> None:
    port, peer, cut = change.port, change.peer, change.cut
    # The link stays up until it retrains, so a switch's other links may be just as doomed, and are no way round.
    joins_switches = peer is not None and peer.node.is_switch and port.node.is_switch
    if not (cut.is_grave or on_our_path or joins_switches):
        return
    if change.breaks_link:
        loss = f"cut off {cut}" if str(cut) else "lose a link that we or a switch depend on"
        raise InputError(
            f"{port} would enable {change.wanted} and {peer} enables {change.peer_enables}: with nothing in common, "
            f"the next training would {loss}. Change the other end first, or give --force"
        )
    takes_away = change.before.widths - change.wanted.widths or change.before.speeds - change.wanted.speeds
    if change.peer_enables is None and takes_away:
        raise InputError(f"the far end of {port} could not be read, so the link may not train again. Give --force")


async def set_modes(survey: Survey, change: ModeChange) -> ModeChange:
    """One Set of each attribute that changes. The link is not made to retrain."""
    port, wanted = change.port, change.wanted
    await check_identity(survey, port.node, port.endpoint.address)
    now = await _read(survey, port)
    if now.enabled != change.before:
        raise NotChangedError(f"it has come to enable {now.enabled} meanwhile, so nothing was sent", target=str(port))
    trouble = None
    if fields := changed_fields(now.enabled, wanted):
        trouble = await send_once(set_request(port, now.info, **fields))
    if now.vendor is not None and FDR10 in wanted.speeds ^ now.enabled.speeds:
        enabled = _FDR10_BIT if FDR10 in wanted.speeds else 0
        vendor = now.vendor.replace(state_change_enable=_FDR10_BIT, link_speed_enabled=enabled)
        trouble = await send_once(put(vendor, port.endpoint.address, port.number)) or trouble
    try:
        after = (await read_until(lambda: _read(survey, port), lambda read: read.enabled == wanted)).enabled
    except NoAnswerError as error:
        error.reason = f"the change was sent to {port}, which no longer answers, so it is not verified"
        raise
    if after != wanted:
        raise NotChangedError(f"it enables {after}, not {wanted}; {why_unchanged(trouble)}", target=str(port))
    return change._replace(after=after)
