"""locate."""

from __future__ import annotations

import click

from ibmad.fabric.short_names import shorten
from ibmad.hardware.beacon import LONGEST, Beacon
from ibmad.text import guid_text, printable
from ibmad.wire.registers import FOR_EVER
from ibmad_cli.options import PORT, Command, change_options
from ibmad_cli.session import Session


def _light(beacon: Beacon) -> str:
    return printable(shorten(f"The light of {beacon.port if beacon.port.number else beacon.port.node}"))


def _state(seconds: int) -> str:
    if seconds == FOR_EVER:
        return "blinking without end"
    return f"blinking for {seconds} s" if seconds else "not blinking"


@click.command(cls=Command)
@click.argument("target")
@click.argument("number", type=PORT, metavar="[PORT]", required=False)
@click.option(
    "--seconds", type=click.IntRange(0, LONGEST), default=300, metavar="S", help="How long: 300 by default. 0 ends it."
)
@change_options
@click.pass_obj
def locate(session: Session, target: str, number: int | str | None, seconds: int, yes: bool, dry_run: bool) -> int:
    """Blink a switch's or a port's light for a while, so that a crew finds it.

    The device keeps the time, so the command ends at once. On an adapter it is the port's light. Older firmware blinks
    a switch's light along with its port's, and the preview says so.

    It writes the Mellanox register MLCR and reads it back, with the keys that `inventory` needs.

    \b
    Example: ibmad locate leaf01 3 --seconds 600 --yes --demo
    """

    def confirm(beacon: Beacon) -> bool:
        where = f"{guid_text(beacon.port.node.guid)}, LID {beacon.port.lid}"
        lines = [f"{_light(beacon)} ({where}): {_state(beacon.before)} -> {_state(seconds)}"]
        if beacon.with_box:
            lines.append("On this firmware the switch's own light goes with it.")
        return session.confirm(lines, "Blink it?" if seconds else "End it?", yes=yes, dry_run=dry_run)

    node = session.target(target)
    beacon = session.connect().locate(node, number, seconds=seconds, confirm=confirm)
    changed = beacon.after is not None
    left = beacon.before if beacon.after is None else beacon.after
    return session.report(
        json=lambda: {"ports": [beacon.port.to_json()], "changed": changed, "before": beacon.before, "after": left},
        text=lambda: [f"{_light(beacon)} {'is now' if changed else 'is left as it is:'} {_state(left)}"],
    )
