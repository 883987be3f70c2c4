"""Cabling plans: tables, workbooks, ibdiagnet's .topo, or any file that holds an earlier fabric."""

from __future__ import annotations

from collections.abc import Iterable, Sized

from ibmad.errors import InputError
from ibmad.fabric.plan import NO_SITE, End, Notes, Plan, PlannedCable, Site, planned_cables
from ibmad.fabric.plan_ports import cable_key
from ibmad.formats.fabric_file import ZIP_MARK, is_fabric, parse_fabric, unpacked_text
from ibmad.formats.files import FilePath, lines_of, read_bytes
from ibmad.formats.ibnetdiscover.writer import INCOMPLETE
from ibmad.formats.plan.table import table_cables

_NO_NOTES = Notes()
_OLD_WORKBOOK_MARK = b"\xd0\xcf\x11\xe0"


def read_plans(paths: Iterable[FilePath]) -> Plan:
    """All the files' cables, each once."""
    merger = _Merger()
    for path in paths:
        data = read_bytes(path)
        if data.startswith(_OLD_WORKBOOK_MARK):
            raise InputError(f"{path} is an .xls workbook, or has a password: save it as .xlsx without one, or as CSV")
        if data.startswith(ZIP_MARK):
            merger.add_workbook(data, path)
        else:
            merger.add_text(unpacked_text(data, path), path)
    return merger.plan()


def parse_plan(text: str, name: object = "the plan") -> Plan:
    merger = _Merger()
    merger.add_text(text, name)
    return merger.plan()


class _Merger:
    """NDT and .topo files give a cable from both ends."""

    def __init__(self) -> None:
        self._cables: dict[object, PlannedCable] = {}
        self._taken: dict[object, tuple[object, str]] = {}
        self._disputed: dict[object, str] = {}
        self._empty: dict[object, End] = {}
        self._notes: list[tuple[PlannedCable, Notes]] = []
        self._sites: list[tuple[End, Site]] = []
        self._gaps: list[str] = []

    def add_text(self, text: str, name: object) -> None:
        if is_fabric(text):
            self._add_fabric(text, name)
            return
        entries = list(table_cables(lines_of(text), name))
        _require_cables(entries, name)
        for entry in entries:
            self._add_row(f"{name}, line {entry[0]}", *entry[1:])
        if INCOMPLETE in text:
            self._gaps.append(f"{name} has a line that begins `{INCOMPLETE.strip()}`")

    def add_workbook(self, data: bytes, name: object) -> None:
        from ibmad.formats.plan.workbook import read_workbook  # few runs need zipfile and XML

        book = read_workbook(data, name)
        _require_cables(book.rows, name)
        for where, row in book.rows:
            self._add_row(where, *row)
        self._sites += book.sites
        if book.is_incomplete:
            self._gaps.append(f"{name} has a row that begins `{INCOMPLETE.strip()}`")

    def _add_fabric(self, text: str, name: object) -> None:
        """Nothing is disputed here: a dump may hold two nodes with one GUID."""
        fabric = parse_fabric(text, name)
        cables = planned_cables(fabric)
        _require_cables(cables, name)
        for cable in cables:
            self._cables.setdefault(cable_key(cable), cable)
        unread = [f for f in fabric.failures if f.kind == "incomplete-file" or f.beyond or not f.ports]
        if unread:
            self._gaps.append(f"{name} lacks part of its fabric ({unread[0].message})")

    def _add_row(self, where: str, cable: PlannedCable | End, notes: Notes = _NO_NOTES) -> None:
        if isinstance(cable, End):
            self._empty.setdefault(cable.key, cable)
            if notes.sites[0] != NO_SITE:
                self._sites.append((cable, notes.sites[0]))
            return
        both = cable_key(cable)
        if len(both) == 1:
            raise InputError(f"{where}: {cable.a} is planned to lead to itself")
        self._cables.setdefault(both, cable)
        if notes != _NO_NOTES:
            self._notes.append((cable, notes))
        for end in cable:
            other, other_where = self._taken.setdefault(end.key, (both, where))
            if other != both:
                self._disputed[both] = f"{where}: {end} has another cable in {other_where}"
                self._disputed.setdefault(other, self._disputed[both])

    def plan(self) -> Plan:
        return Plan(
            [cable for key, cable in self._cables.items() if key not in self._disputed],
            self._gaps,
            [(self._cables[key], reason) for key, reason in self._disputed.items()],
            list(self._empty.values()),
            self._notes,
            self._sites,
        )


def _require_cables(found: Sized, name: object) -> None:
    if not len(found):
        raise InputError(f"{name} holds no cables")
