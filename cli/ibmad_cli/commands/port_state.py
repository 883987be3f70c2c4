"""port enable, disable, reset and set."""

from __future__ import annotations

from typing import Any

import click

from ibmad.fabric.short_names import shorten
from ibmad.history.file import History
from ibmad.procedures.changes.ports import Action, ModeChange, PortChange
from ibmad.text import guid_text, printable
from ibmad.wire.smp import PortInfo
from ibmad_cli.commands.impact import impact_lines
from ibmad_cli.options import PORT, CommandGroup, change_options
from ibmad_cli.session import Session
from ibmad_cli.shared_options import reason_options

_OUTCOMES: dict[Action, str] = {"enable": "Polling", "disable": "Disabled", "reset": "Polling"}
_FORCE: dict[Action, str] = {
    "enable": "Has no effect: enabling is never refused.",
    "disable": "Even if it cuts off this host, the master subnet manager, a switch or our way to the port, "
    "or leaves a switch under half of its usual uplinks.",
    "reset": "Even if it is this host's link, or the one that we reach the port through.",
}


@click.group(cls=CommandGroup)
def port() -> None:
    """Enable, disable or reset a port, or set its widths and speeds.

    Each shows the change and asks before it makes it. With a history, it notes who made the change and when, so that
    the link's fall is not taken for a fault. That excuses two falls at most.

    \b
    Example: ibmad port disable leaf01 3 --dry-run --demo
    \f
    SAFEGUARDS

    With --history or IBMAD_HISTORY, port notes who changed the port and when, and --reason adds why. The note goes in
    before the change is sent, so that the link's fall is not taken for a fault, and nothing is sent if it cannot be
    kept. The note of a change that failed, or was not verified, says so.

    port reset only sets the port to Polling, as ibportstate does, so it cannot leave the port disabled. enable and
    reset wait up to 5 more seconds for the link, or 30 if ibmad reaches the port through that link. A LID of 0 stays 0.

    Before disable and reset, ibmad tells what the loss of the link would cut off. Only active links count as a way
    around an active link. Both need --force for this host's own link, and for ibmad's way to the port. disable also
    needs it for the only way to a switch or to the master subnet manager, for a link without which a switch has under
    half of its usual uplinks, and for one that leads to a node that cannot be read.

    WIDTHS AND SPEEDS

    port set enables the widths or speeds that you list, and disables the others. SDR always stays enabled. If you
    list none of SDR, DDR and QDR, those three stay as they are, because their field cannot be empty. The link keeps
    its rate until it retrains. By default OpenSM undoes the setting: to keep it, set force_link_width,
    force_link_speed, force_link_speed_ext and fdr10 to 0 in opensm.conf.

    port set needs --force to enable what the port does not support. On a link between switches, or one that this
    host, the master subnet manager or ibmad's way to the port depends on, it also needs it to leave nothing in common
    with the far end, or to disable anything while that end cannot be read. A parallel link does not lift this rule,
    because it may have the same setting and not have retrained yet.
    """


def _readable(line: str) -> str:
    return printable(shorten(line))


def _state(info: PortInfo) -> str:
    return f"{info.port_state.label}/{info.port_physical_state.label}"


def _change(
    session: Session,
    action: Action,
    target: str,
    number: int | str,
    force: bool,
    yes: bool,
    dry_run: bool,
    history: History | None,
    reason: str | None,
) -> int:
    def confirm(change: PortChange) -> bool:
        where = f"{guid_text(change.port.node.guid)}, LID {change.port.lid}"
        lines = [f"{change.port} ({where}): {_state(change.before)} -> {_OUTCOMES[action]}"]
        if change.on_our_path and action != "enable":
            lines.append("This is the link that we reach it through.")
        if lost := str(change.cut):
            subject = "Until the link is up again, this" if action == "reset" else "This"
            lines.append(f"{subject} cuts off {lost}.")
        if change.impact:
            lines += impact_lines(change.impact)
        question = f"{action.capitalize()} it?"
        return change.needed and session.confirm(map(_readable, lines), question, yes=yes, dry_run=dry_run)

    node = session.target(target)
    change = session.connect().change_port(
        node, number, action, force=force, confirm=confirm, history=history, reason=reason
    )
    outcome = f"is now {_state(change.after)}" if change.after else f"is left as it is: {_state(change.before)}"
    return session.report(
        json=lambda: {
            "ports": [change.port.to_json()],
            "changed": change.after is not None,
            "cut_off": [end.to_json() for end in change.cut.lost],
            "impact": change.impact.to_json() if change.impact else None,
            "before": _state(change.before),
            "after": _state(change.after or change.before),
        },
        text=lambda: [_readable(f"{change.port} {outcome}")],
    )


def _add(action: Action, summary: str) -> None:
    @port.command(action, help=f"{summary}\n\n\b\nExample: ibmad port {action} leaf01 3 --yes --demo")
    @click.argument("target")
    @click.argument("number", type=PORT, metavar="PORT")
    @click.option("--force", is_flag=True, help=_FORCE[action])
    @change_options
    @reason_options
    @click.pass_obj
    def command(session: Session, /, **given: Any) -> int:
        return _change(session, action, **given)


_add("enable", "Let a disabled port train its link.")
_add("disable", "Take a port's link down, and keep it down.")
_add("reset", "Take a port's link down, and let it train again.")


_AFTERWARDS = [
    "The link keeps its rate until it retrains, which `port reset` makes it do.",
    "OpenSM may set these back, unless its force_link_width, force_link_speed, force_link_speed_ext and fdr10 are 0.",
]


def _preview(change: ModeChange) -> list[str]:
    where = f"{guid_text(change.port.node.guid)}, LID {change.port.lid}"
    lines = [f"{change.port} ({where}): {change.before} -> {change.wanted}"]
    if change.breaks_link:
        lines.append(f"{change.peer} enables {change.peer_enables}: with nothing in common, the link will not come up.")
        if lost := str(change.cut):
            lines.append(f"That cuts off {lost}.")
    elif change.best_rate:
        lines.append(f"With {change.peer}, the link can train to {change.best_rate} at most.")
    return [*map(_readable, lines), *_AFTERWARDS]


@port.command("set")
@click.argument("target")
@click.argument("number", type=PORT, metavar="PORT")
@click.option("--width", metavar="LIST", help="The widths to enable, such as 4x or 1x,2x; or all.")
@click.option("--speed", metavar="LIST", help="The speeds to enable, such as EDR or FDR10,FDR; or all.")
@click.option("--force", is_flag=True, help="Even if unsupported, or fatal to a link that we or a switch need.")
@change_options
@reason_options
@click.pass_obj
def set_modes(
    session: Session,
    target: str,
    number: int | str,
    width: str | None,
    speed: str | None,
    force: bool,
    yes: bool,
    dry_run: bool,
    history: History | None,
    reason: str | None,
) -> int:
    """Set the widths and speeds that a port may train to.

    They count from the link's next training, and OpenSM may set them back.

    \b
    Example: ibmad port set leaf01 3 --speed EDR --yes --demo
    """

    def confirm(change: ModeChange) -> bool:
        return session.confirm(_preview(change), "Set them?", yes=yes, dry_run=dry_run)

    node = session.target(target)
    change = session.connect().set_port(
        node, number, widths=width, speeds=speed, force=force, confirm=confirm, history=history, reason=reason
    )
    outcome = f"now enables {change.after}" if change.after else f"is left as it is: {change.before}"
    return session.report(
        json=lambda: {
            "ports": [change.port.to_json()],
            "changed": change.after is not None,
            "supported": change.supported.to_json(),
            "before": change.before.to_json(),
            "wanted": change.wanted.to_json(),
            "after": (change.after or change.before).to_json(),
            "peer_enables": change.peer_enables.to_json() if change.peer_enables else None,
        },
        text=lambda: [_readable(f"{change.port} {outcome}")],
    )
