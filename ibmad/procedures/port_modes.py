"""Sets the widths and speeds that a port enables."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.engine.request import get, put
from ibmad.errors import InputError, MadError, NoAnswerError, NotChangedError, RefusedError
from ibmad.fabric.cut import Cut
from ibmad.fabric.model import Port
from ibmad.procedures.identity import check_identity, discover_once
from ibmad.procedures.port_state import as_discovered, plan_change, set_request, why_unchanged
from ibmad.procedures.readback import read_until, send_once
from ibmad.procedures.survey import Survey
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
from ibmad.wire.mellanox import is_mellanox, may_be_mellanox
from ibmad.wire.rates import FDR10, Rate
from ibmad.wire.smp import MlnxExtPortInfo, PortInfo

_FDR10_BIT = 1


class ModeChange(NamedTuple):
    port: Port
    supported: LinkModes
    before: LinkModes
    wanted: LinkModes
    peer: Port | None
    peer_enables: LinkModes | None
    """None: there is no peer, or it could not be read."""
    cut: Cut
    """What is lost if the link does not come up again."""
    after: LinkModes | None = None
    """None: nothing was sent."""

    @property
    def needed(self) -> bool:
        return self.wanted != self.before

    @property
    def best_rate(self) -> Rate | None:
        """The most that both ends will enable. None: nothing, or the peer is unknown."""
        return self.wanted.best_with(self.peer_enables) if self.peer_enables else None

    @property
    def breaks_link(self) -> bool:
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
    seen = as_discovered(await discover_once(survey), port)
    peer = seen.peer if seen else None
    peer_enables = await _enabled_if_readable(survey, peer) if peer else None
    change = ModeChange(port, now.supported, now.enabled, wanted, peer, peer_enables, retraining.cut)
    takes_fdr10 = now.vendor is not None and is_mellanox(port.node.vendor_id, port.node.device_id)
    if FDR10 in wanted.speeds ^ now.enabled.speeds and not takes_fdr10:
        raise InputError(f"FDR10 cannot be changed on {port}: it is not known to take Mellanox's own attribute")
    if change.needed and not force:
        _refuse_unsupported(change)
        _refuse_harm(change, on_our_path=retraining.on_our_path)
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


def _refuse_harm(change: ModeChange, *, on_our_path: bool) -> None:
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
