"""smp, perf, dm, cc and sa: any attribute of the registry."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

import click

from ibmad import InputError
from ibmad.fabric.names.targets import TargetLike
from ibmad.text import guid_text
from ibmad.wire import registry
from ibmad.wire.blocks import entry_labels
from ibmad.wire.display import code_names, flatten, to_json, to_lines
from ibmad.wire.mad import Attribute, ClassPortInfo, MgmtClass
from ibmad.wire.perf import PerfCapability, PerfCapability2
from ibmad.wire.record import Record
from ibmad_cli.each_node import Shown, report_each
from ibmad_cli.options import NUMBER, PORT, Command, among
from ibmad_cli.output.streams import Table, dotted
from ibmad_cli.output.terminal import wrapped
from ibmad_cli.session import Session

_LISTING_WIDTH = 76
"""What the help's indents leave of 80 columns."""


def _listing(mgmt_class: MgmtClass) -> str:
    kinds = [kind for kind in registry.attributes(mgmt_class) if hasattr(kind, "MGMT_CLASS") or kind is ClassPortInfo]
    entries = (kind.__name__ + (f"  (MODIFIER: {kind.MODIFIER})" if kind.MODIFIER else "") for kind in kinds)
    lines = (line for entry in entries for line in wrapped(entry, _LISTING_WIDTH, "    "))
    return "\b\nNames (any letter case; initials and unique beginnings do too):\n  " + "\n  ".join(lines)


def _attribute_argument(name: str, mgmt_class: MgmtClass) -> Callable[[Callable[..., int]], Callable[..., int]]:
    return click.argument(name, shell_complete=among(list(map(registry.name_of, registry.attributes(mgmt_class)))))


def _table(records: list[dict[str, Any]]) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = [[json.dumps(v) if isinstance(v, list) else v for v in map(record.get, keys)] for record in records]
    return Table(keys, rows)


def show_attribute(session: Session, mgmt_class: MgmtClass, name: str, target: str, selector: int | str | None) -> int:
    kind = registry.by_name(mgmt_class, name)
    return report_each(session, target, lambda node, _: _read(session, mgmt_class, kind, node, selector), _fields_table)


def _fields_table(entries: list[dict[str, Any]]) -> Table:
    if len(entries) == 1:
        return _table([entries[0]["fields"]])
    return _table([{"node_name": entry["name"], "node": entry["guid"]} | entry["fields"] for entry in entries])


def _read(
    session: Session, mgmt_class: MgmtClass, kind: type[Attribute], node: TargetLike, selector: int | str | None
) -> Shown:
    endpoint, record, absent = session.connect().read_attribute(mgmt_class, kind, node, selector)
    show_keys, name = session.settings.show_keys, registry.name_of(type(record))
    records: list[Record] = [record, *filter(None, [record.details(mgmt_class)])]
    fields = {key: value for part in records for key, value in to_json(part, show_keys=show_keys).items()}
    fields |= dict.fromkeys(absent & fields.keys())
    names = code_names(record)
    if isinstance(record, ClassPortInfo) and mgmt_class == MgmtClass.PERF:
        names["capability_mask"] = PerfCapability(record.capability_mask).label
        names["capability_mask2"] = PerfCapability2(record.capability_mask2).label

    def pairs() -> Iterator[tuple[str, str]]:
        by_label = {field.label: key for key, (field, _) in flatten(record).items()}
        for part in records:
            entries = entry_labels(part, selector if isinstance(selector, int) else 0)
            for label, text in to_lines(part, show_keys=show_keys, entries=entries):
                if by_label.get(label) not in absent:
                    yield label, names.get(by_label.get(label, ""), text)

    who = {"guid": guid_text(endpoint.node.guid), "name": endpoint.node.name, "lid": endpoint.lid}
    return Shown(
        {**who, "attribute": name, "fields": fields, "names": names},
        dotted(f"{name}: Lid {endpoint.lid} ({endpoint.node}, {who['guid']})", pairs()),
    )


@click.command(cls=Command, epilog=_listing(MgmtClass.SUBN))
@_attribute_argument("attribute", MgmtClass.SUBN)
@click.argument("target")
@click.argument("modifier", type=NUMBER, required=False)
@click.pass_obj
def smp(session: Session, attribute: str, target: str, modifier: int | None) -> int:
    """Read any subnet management attribute.

    MODIFIER is a number, such as the port for PortInfo or the block of a table.

    \b
    Example: ibmad smp NodeInfo 0,1 --demo
    """
    return show_attribute(session, MgmtClass.SUBN, attribute, target, modifier)


@click.command(cls=Command, epilog=_listing(MgmtClass.PERF))
@_attribute_argument("attribute", MgmtClass.PERF)
@click.argument("target")
@click.argument("port", type=PORT, required=False)
@click.pass_obj
def perf(session: Session, attribute: str, target: str, port: int | str | None) -> int:
    """Read any performance management attribute.

    For counters, a switch needs a PORT, or 255 for the sum of all.

    \b
    Example: ibmad perf PortRcvErrorDetails leaf01 3 --demo
    """
    return show_attribute(session, MgmtClass.PERF, attribute, target, port)


@click.command(cls=Command, epilog=_listing(MgmtClass.DEV_MGT))
@_attribute_argument("attribute", MgmtClass.DEV_MGT)
@click.argument("target")
@click.argument("modifier", type=NUMBER, required=False)
@click.pass_obj
def dm(session: Session, attribute: str, target: str, modifier: int | None) -> int:
    """Read any device management attribute.

    Without MODIFIER, the first controller is meant.

    \b
    Example: ibmad dm IOControllerProfile store01 --demo
    """
    return show_attribute(session, MgmtClass.DEV_MGT, attribute, target, modifier)


@click.command(cls=Command, epilog=_listing(MgmtClass.CONGESTION))
@_attribute_argument("attribute", MgmtClass.CONGESTION)
@click.argument("target")
@click.argument("modifier", type=NUMBER, required=False)
@click.pass_obj
def cc(session: Session, attribute: str, target: str, modifier: int | None) -> int:
    """Read any congestion control attribute.

    \b
    Example: ibmad cc SwitchCongestionSetting leaf01 --demo
    """
    return show_attribute(session, MgmtClass.CONGESTION, attribute, target, modifier)


@click.command(cls=Command, epilog=_listing(MgmtClass.SUBN_ADM))
@_attribute_argument("record", MgmtClass.SUBN_ADM)
@click.argument("filters", nargs=-1, metavar="[FIELD=VALUE]...")
@click.pass_obj
def sa(session: Session, record: str, filters: tuple[str, ...]) -> int:
    """Ask the subnet administrator for records, filtered by any of their fields.

    A node's name may stand for a LID, GUID or GID, as in dlid=node02.

    \b
    Example: ibmad sa NodeRecord node_type=switch --demo
    """
    name = registry.name_of(registry.by_name(MgmtClass.SUBN_ADM, record))
    wanted: dict[str, str] = {}
    for field, equals, value in (word.partition("=") for word in filters):
        if not equals or field in wanted:
            raise InputError(f"{field!r}: give each filter once, as FIELD=VALUE, such as lid=12")
        wanted[field] = value
    records, failures = session.connect().sa(name, **wanted)
    show_keys = session.settings.show_keys

    def values() -> list[dict[str, Any]]:
        return [to_json(record, show_keys=show_keys) for record in records]

    def text() -> Iterator[str]:
        for index, found in enumerate(records, 1):
            pairs = to_lines(found, show_keys=show_keys, entries=entry_labels(found, 0))
            yield from dotted(f"{type(found).__name__} {index} of {len(records)}", pairs)
        if not records and not failures:
            yield f"# no {name} matches"

    return session.report(failures, json=lambda: {"records": values()}, text=text, table=lambda: _table(values()))
