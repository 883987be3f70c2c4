"""bbm: a node's baseboard agent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from ibmad import InputError, Port
from ibmad.baseboard.vpd import VpdChange
from ibmad.fabric.names.targets import TargetLike
from ibmad.formats.files import write_atomically
from ibmad.text import counted, guid_text, printable
from ibmad.wire import vpd_regions
from ibmad.wire.bm import BKeyInfo, Dialect
from ibmad.wire.codes import camel
from ibmad.wire.display import to_json, to_lines
from ibmad.wire.mad import MgmtClass
from ibmad.wire.record import Record
from ibmad_cli.each_node import Shown, report_each
from ibmad_cli.options import FILE, KEY, NUMBER, OUTPUT, Command, CommandGroup, Parsed, change_options
from ibmad_cli.output.streams import dotted, hexdump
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

    It shows the old and new bytes, asks, saves the old bytes to a file, writes, and reads back. If it stops
    midway, it says which bytes were written and which are in doubt. A backup restores only to its own node and place.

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


@click.group(cls=CommandGroup, commands=[vpd_read, vpd_write])
def bbm() -> None:
    """Read and write baseboard data (VPD).

    A wrong B_Key looks like a silent agent.

    \b
    Example: ibmad bbm serial storage-sw1 --demo
    \f
    DIALECTS

    Agents speak one of two dialects and ignore the other, so ibmad tries both unless you give --dialect. iba uses the
    Send method, and reads 39 or writes 35 bytes in a MAD. ibis uses Get and Set, with 96 bytes. Long ranges are split.

    FROM IBIS

    \b
    IBIS          ibmad      Device, offset, bytes
    bbmVpdRead    vpd-read   any
    bbmVpdWrite   vpd-write  any; IBIS writes one byte
    bbmFWVerRead  firmware   0xa0, 0x20, 3
    bbmBSNRead    serial     0xa0, 0x3e, 32
    bbmVSDRead    vsd        0xa0, 0x3e, 4
    bbmModRead    module     0xa0, 0x177, 68
    bbmChaRead    chassis    0xa8, 0x9e, 96

    IBIS declares the vendor-specific bytes on top of the serial number. No public source gives units for the sensors,
    or the bits of GetModuleStatus, so they are shown raw. ibmad decode reads the baseboard's traps 259 and 260.
    """


def _add_region(name: str, kind: type[vpd_regions.Region], summary: str) -> None:
    @bbm.command(name, help=f"{summary}\n\n\b\nExample: ibmad bbm {name} storage-sw1 --demo")
    @click.argument("target")
    @dialect_option
    @click.pass_obj
    def command(session: Session, target: str, dialect: str | None) -> int:
        return report_each(session, target, partial(read, session, dialect))

    def read(session: Session, dialect: str | None, node: TargetLike, label: str) -> Shown:
        region = session.connect().read_region(node, kind, dialect=dialect)
        readings = region.readings()
        fields: dict[str, Any] = to_json(region) | readings
        pairs = [(label, text) for label, text in to_lines(region) if not label[-1].isdigit()]
        pairs += [(f"{camel(key)}{n}", f"{raw} (raw)") for key in readings for n, raw in enumerate(readings[key], 1)]
        if isinstance(region, vpd_regions.Firmware):
            fields["firmware"] = region.version
            pairs.insert(0, ("Firmware", region.version))
        return Shown(
            {**fields, "data": bytes(region).hex()},
            dotted(f"{kind.__name__}: {label}, device {kind.DEVICE:#x}, offset {kind.OFFSET:#x}", pairs),
        )


_add_region("serial", vpd_regions.Serial, "Read the board's serial number.")
_add_region("firmware", vpd_regions.Firmware, "Read the firmware version.")
_add_region("vsd", vpd_regions.VendorData, "Read the vendor-specific bytes.")
_add_region("module", vpd_regions.Module, "Read the module's sensors and supplies, as raw values.")
_add_region("chassis", vpd_regions.Chassis, "Read the chassis's sensors, supplies and fans, as raw values.")


@bbm.command("classportinfo")
@click.argument("target")
@click.pass_obj
def class_port_info(session: Session, target: str) -> int:
    """Ask whether a node has a baseboard agent, and what it can do.

    \b
    Example: ibmad bbm classportinfo storage-sw1 --demo
    """
    from ibmad_cli.commands.attributes import show_attribute

    return show_attribute(session, MgmtClass.BM, "ClassPortInfo", target, None)


@bbm.command("module-status")
@click.argument("target")
@click.pass_obj
def module_status(session: Session, target: str) -> int:
    """Send GetModuleStatus, and show its raw reply.

    \b
    Example: ibmad bbm module-status storage-sw2 --demo
    """

    def read(node: TargetLike, label: str) -> Shown:
        data = session.connect().module_status(node)
        return Shown({"data": data.hex()}, dotted(f"Module status: {label}", [("Raw", data.hex(" "))]))

    return report_each(session, target, read)


@bbm.command()
@click.argument("target")
@click.option("--set", "key", type=KEY, envvar="IBMAD_NEW_B_KEY", help="A new key, or set IBMAD_NEW_B_KEY; 0 for none.")
@click.option("--protect/--no-protect", default=None, help="Hide the key from those who lack it.")
@click.option("--lease", type=NUMBER, metavar="SECONDS", help="The lease period; 0 never expires.")
@change_options
@click.pass_obj
def bkey(
    session: Session, target: str, key: int | None, protect: bool | None, lease: int | None, yes: bool, dry_run: bool
) -> int:
    """Read BKeyInfo or, with a yes, change it.

    Keep a new key safe: without it the agent answers nothing more, and ibmad stores none. If the agent does
    not answer to the new key, keep the old one too.

    \b
    Example: ibmad bbm bkey storage-sw2 --demo
    """
    given = {"b_key": key, "protect": protect, "lease_period": lease}
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes and (yes or dry_run):
        raise InputError("give --set, --protect, --no-protect or --lease")
    ib, show_keys = session.connect(), session.settings.show_keys

    def read(node: TargetLike, _: str) -> Shown:
        endpoint, info, _absent = ib.read_attribute(MgmtClass.BM, BKeyInfo, node)
        return shown(endpoint, info)

    def shown(endpoint: Port, info: Record, *, changed: bool = False) -> Shown:
        text = dotted(f"BKeyInfo: {endpoint.node}", to_lines(info, show_keys=show_keys))
        return Shown({"fields": to_json(info, show_keys=show_keys), "changed": changed}, text)

    if not changes:
        return report_each(session, target, read)
    endpoint = ib.find(session.target(target))
    info = ib.get(BKeyInfo, endpoint)
    wanted = info.replace(**changes)
    old, new = (dict(to_lines(each, show_keys=show_keys)) for each in (info, wanted))
    labels = [BKeyInfo.FIELDS[name].label for name in changes]
    title = f"# BKeyInfo of {endpoint.node} ({guid_text(endpoint.node.guid)}, LID {endpoint.lid})"
    preview = [printable(title), *(f"{n}: {old[n]} -> {new[n]}" for n in labels)]
    taken = ib.set_b_key(
        endpoint, wanted, confirm=lambda _: session.confirm(preview, "Set it?", yes=yes, dry_run=dry_run)
    )
    result = shown(endpoint, info) if taken is None else shown(endpoint, taken, changed=True)
    return session.report(json=lambda: result.json, text=lambda: result.text)
