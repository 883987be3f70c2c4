"""bbm: a node's baseboard agent."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from ibmad import InputError, Port
from ibmad.fabric.targets import TargetLike
from ibmad.text import guid_text, printable
from ibmad.wire import vpd_regions
from ibmad.wire.bm import BKeyInfo
from ibmad.wire.codes import camel
from ibmad.wire.display import to_json, to_lines
from ibmad.wire.mad import MgmtClass
from ibmad.wire.record import Record
from ibmad_cli.commands.vpd import dialect_option, vpd_read, vpd_write
from ibmad_cli.each_node import Shown, report_each
from ibmad_cli.options import KEY, NUMBER, Group, change_options
from ibmad_cli.output import dotted
from ibmad_cli.session import Session


@click.group(cls=Group, commands=[vpd_read, vpd_write])
def bbm() -> None:
    """Read and write baseboard data (VPD).

    \b
    Example: ibmad bbm serial storage-sw1 --demo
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

    Keep a new key safe: without it the agent answers nothing more, and ibmad stores none.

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
