"""bbm vpd-read and vpd-write."""

from __future__ import annotations

import re
from collections.abc import Iterator

import click

from ibmad import InputError
from ibmad.baseboard.change import VpdChange
from ibmad.fabric.targets import TargetLike
from ibmad.formats.files import write_atomically
from ibmad.text import counted, guid_text, printable
from ibmad.wire.bm import Dialect
from ibmad_cli.each_node import Shown, report_each
from ibmad_cli.options import FILE, NUMBER, OUTPUT, Command, Parsed, change_options
from ibmad_cli.output import hexdump
from ibmad_cli.session import Session

dialect_option = click.option(
    "--dialect",
    type=click.Choice([dialect.value for dialect in Dialect], case_sensitive=False),
    help="Speak only this one. By default the agent's own is found.",
)
device_option = click.option("--device", type=NUMBER, required=True, help="0xa0 for the module, 0xa8 for the chassis.")
offset_option = click.option("--offset", type=NUMBER, required=True, help="The first byte.")


def _hex_bytes(text: str) -> bytes:
    words = [word.removeprefix("0x") for word in re.split(r"[\s:,]+", text.lower())]
    try:
        return bytes.fromhex(" ".join(words))
    except ValueError:
        raise InputError("write two hex digits for each byte, as in 5a00ff or '5a 00 ff'") from None


@click.command("vpd-read", cls=Command)
@click.argument("target")
@device_option
@offset_option
@click.option("--length", type=NUMBER, required=True, help="How many bytes.")
@click.option("--output", type=OUTPUT, metavar="FILE", help="Save the bytes.")
@dialect_option
@click.pass_obj
def vpd_read(
    session: Session,
    target: str,
    device: int,
    offset: int,
    length: int,
    output: str | None,
    dialect: str | None,
) -> int:
    """Read bytes of vital product data.

    \b
    Example: ibmad bbm vpd-read leaf01 --device 0xa0 --offset 0x3e --length 32 --demo
    """

    def read(node: TargetLike, label: str) -> Shown:
        data = session.connect().read_vpd(node, device, offset, length, dialect=dialect)
        title = printable(f"# VPD: {label}, device {device:#x}, {counted(length, 'byte')}, {data.dialect} dialect")
        fields = {"device": device, "offset": offset, "data": data.hex(), "dialect": data.dialect}
        if not output:
            return Shown(fields, [title, *hexdump(data, offset)])
        write_atomically(output, data)
        return Shown(fields, [title, printable(f"# saved in {output}")])

    if not output:
        return report_each(session, target, read)
    node = session.target(target)  # one file holds one node's bytes
    shown = read(node, str(node))
    return session.report(json=lambda: shown.json, text=lambda: shown.text)


@click.command("vpd-write", cls=Command)
@click.argument("target")
@device_option
@offset_option
@click.option("--hex", "data", type=Parsed("hex", _hex_bytes), help="The new bytes.")
@click.option("--file", type=FILE, metavar="FILE", help="The new bytes, or a backup to restore.")
@click.option("--backup", type=OUTPUT, metavar="PATH", help="A folder or new file for the old bytes.  [default: .]")
@change_options
@dialect_option
@click.pass_obj
def vpd_write(
    session: Session,
    target: str,
    device: int,
    offset: int,
    data: bytes | None,
    file: str | None,
    backup: str | None,
    yes: bool,
    dry_run: bool,
    dialect: str | None,
) -> int:
    """Write bytes of vital product data.

    It shows the old and new bytes, asks, saves the old bytes to a file, writes, and reads back.

    \b
    Example: ibmad bbm vpd-write leaf01 --device 0xa0 --offset 0x100 --hex 5a00 --dry-run --demo
    """
    if (data is None) == (file is None):
        raise InputError("give the new bytes with --hex or with --file, but not both")

    def confirm(change: VpdChange) -> bool:
        settled = dry_run or change.old == change.new
        return session.confirm(_preview(change), "Write them?", yes=yes, dry_run=settled)

    node, new = session.target(target), file or data or b""
    change = session.connect().write_vpd(node, device, offset, new, backup=backup, confirm=confirm, dialect=dialect)
    if change.written:
        outcome = f"Wrote {counted(len(change.new), 'byte')} and read them back. The old bytes are in {change.backup}"
    elif change.old == change.new:
        outcome = "Nothing was written: the bytes are there already."
    else:
        outcome = "Nothing was written: a dry run."
    return session.report(
        json=lambda: {
            "guid": guid_text(change.endpoint.node.guid),
            "device": device,
            "offset": offset,
            "old": change.old.hex(),
            "new": change.new.hex(),
            "dialect": change.dialect,
            "written": change.written,
            "backup": change.backup,
        },
        text=lambda: [printable(outcome)],
    )


def _preview(change: VpdChange) -> Iterator[str]:
    node = change.endpoint.node
    yield printable(f"# VPD of {node} ({guid_text(node.guid)}, LID {change.endpoint.lid}), device {change.device:#x}")
    yield from hexdump(change.old, change.offset, "old  ")
    yield from hexdump(change.new, change.offset, "new  ")
