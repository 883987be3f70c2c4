"""Cabling plans: our CSV, UFM's NDT files, ibdiagnet's .topo, or an earlier dump or snapshot."""

from __future__ import annotations

from collections.abc import Iterable

from ibmad.errors import InputError
from ibmad.fabric.plan import Plan, PlannedCable, planned_cables
from ibmad.formats.fabric_file import is_snapshot, parse_fabric, read_unpacked
from ibmad.formats.files import FilePath, lines_of
from ibmad.formats.ibnetdiscover.reader import is_dump
from ibmad.formats.ibnetdiscover.writer import INCOMPLETE
from ibmad.formats.plan.ends import Entry
from ibmad.formats.plan.table import table_cables


def read_plans(paths: Iterable[FilePath]) -> Plan:
    """All the files' cables, each once."""
    return _plan((read_unpacked(path), path) for path in paths)


def parse_plan(text: str, name: object = "the plan") -> Plan:
    return _plan([(text, name)])


def _plan(files: Iterable[tuple[str, object]]) -> Plan:
    entries, gaps = list[tuple[object, Entry]](), []
    for text, name in files:
        if is_snapshot(text) or is_dump(text):
            fabric = parse_fabric(text, name)
            found = [(0, cable) for cable in planned_cables(fabric)]
            unread = [f for f in fabric.failures if f.kind == "incomplete-file" or f.beyond or not f.ports]
            if unread:
                gaps.append(f"{name} lacks part of its fabric ({unread[0].message})")
        else:
            found = list(table_cables(lines_of(text), name))
            if INCOMPLETE in text:
                gaps.append(f"{name} has a line that begins `{INCOMPLETE.strip()}`")
        if not found:
            raise InputError(f"{name} holds no cables")
        entries += [(name, entry) for entry in found]
    return _merged(entries)._replace(gaps=gaps)


def _merged(entries: Iterable[tuple[object, Entry]]) -> Plan:
    """NDT and .topo files give a cable from both ends."""
    cables: dict[object, PlannedCable] = {}
    taken: dict[object, tuple[object, str]] = {}
    disputed: dict[object, str] = {}
    for name, (line, cable) in entries:
        keys = [(end.device, end.number) for end in cable]
        both, where = frozenset(keys), f"{name}, line {line}"
        if len(both) == 1 and line:
            raise InputError(f"{where}: {cable.a} is planned to lead to itself")
        cables.setdefault(both, cable)
        if not line:
            continue  # a dump may hold two nodes with one GUID
        for end, key in zip(cable, keys, strict=True):
            other, other_where = taken.setdefault(key, (both, where))
            if other != both:
                disputed[both] = f"{where}: {end} has another cable in {other_where}"
                disputed.setdefault(other, disputed[both])
    sound = [cable for key, cable in cables.items() if key not in disputed]
    return Plan(sound, disputed=[(cables[key], reason) for key, reason in disputed.items()])
