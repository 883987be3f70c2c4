"""Cabling plans: tables, workbooks, ibdiagnet's .topo, or any file that holds an earlier fabric."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ibmad.errors import InputError
from ibmad.fabric.plan.model import NO_SITE, End, Notes, Plan, PlannedCable, Site, cable_key, planned_cables
from ibmad.formats.fabric_file import ZIP_MARK, is_fabric, parse_fabric, unpacked_text
from ibmad.formats.files import FilePath, lines_of, read_bytes
from ibmad.formats.ibnetdiscover.writer import INCOMPLETE
from ibmad.formats.plan.ends import Entry, PassedOver
from ibmad.formats.plan.table import table_cables
from ibmad.formats.plan.workbook import read_workbook
from ibmad.text import counted, listed

_NO_NOTES = Notes()
_OLD_WORKBOOK_MARK = b"\xd0\xcf\x11\xe0"


def read_plans(paths: Iterable[FilePath]) -> Plan:
    """Read cabling plans, and give all the files' cables, each once.

    A plan is a text table, an `.xlsx` workbook, a `.topo` file, or any file that holds a fabric. docs/plans.md shows
    the layouts, and these are the finer rules.

    In a table, the separator may be a comma, semicolon, tab or bar, and the columns may come in any order. Unknown
    columns and blank rows are skipped. So are rows with a leading `#`, no end, the header's words again, an Ethernet
    port such as `Eth1/1` or `eno1`, the `Protocol` `ethernet` or `nvlink`, or one end that fits no port. A cable above
    the header is refused, and so is an open quote, a row with two ends of which one lacks its device or port, and an
    end that holds a failed formula such as `#N/A`.

    `IB Port 2` is port 2 of a host's only adapter. `2` under `HCA/Port` is a host's `mlx5_1` or `HCA-2`. Where the
    host's adapters do not fit that, any of them matches.

    These titles give the fields of a finding's `sites`: `rack` from `Rack` or `Cabinet`; `unit` from `U`, `RU`, `Unit`
    or `U height`; `location` from `Location` or `DeviceLocation`; an end's `label` from `Label` or `Port label`; and
    the whole `cable`'s label from `Cable ID`, `Cable label` or a lone `Label`. A title may name its end, as in
    `a_rack`, `Z-RU` or `EndDeviceLocation`. One that appears twice belongs to the two ends in order. One that appears
    once belongs to the first end if it comes before that end's port, and is otherwise ignored. A port that the plan
    does not list gets the rack and unit of its device.

    In a workbook, the header must be among a sheet's first 100 filled rows and first 100 columns, and may have `From`
    and `To` in a row above it. A sheet without one seems to list cables if it gives ports to the plan's devices or
    begins with a cable, and then the plan is incomplete. A cell that is merged across rows applies to each row, and a
    row with only one cell, merged across three or more columns, is a heading. A formula counts by its saved value, and
    a device or port whose formula has none is refused. So is a GUID that was stored as a number, since it has lost
    digits.

    In a `.topo` file, the type and `CFG:` are ignored. `P7`, `U1/P7`, `mlx5_0/P1` and `L01/U2/P7` name a chip or
    adapter and its port. `L1/P1` names the box, and also the leaf where the chips have names such as
    `MF0;core1:MCS8500/L01/U1`. `M/P1`, `lc1-0A/P1`, `C-12A` and other labels on a box of several chips name only the
    box. A box consists of the chips whose names begin with its name, and of nameless chips with the same system image
    GUID. The plan need not list the links between them. If all its chips are nameless, its cables are `unknown` until a
    node-name map names the chips.

    A text plan may have 1,024 MiB in lines of 4,096 characters, and a workbook 256 MiB unpacked.
    """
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
        self._passed_over: list[str] = []

    def add_text(self, text: str, name: object) -> None:
        if is_fabric(text):
            self._add_fabric(text, name)
            return
        self._add_tables({str(name): list(table_cables(lines_of(text), name))}, "line", name)
        if INCOMPLETE in text:
            self._gaps.append(f"{name} has a line that begins `{INCOMPLETE.strip()}`")

    def add_workbook(self, data: bytes, name: object) -> None:
        book = read_workbook(data, name)
        self._add_tables(book.tables, "row", name)
        self._sites += book.sites
        self._gaps += book.gaps
        self._passed_over += book.passed_over

    def _add_tables(self, tables: Mapping[str, list[Entry]], unit: str, name: object) -> None:
        """`unit` is what the entries' numbers count."""
        _require_cables((row[0] for entries in tables.values() for _, row in entries), name)
        for where, entries in tables.items():
            passed: dict[str, list[str]] = {}
            for number, row in entries:
                match row:
                    case PassedOver(taken_for, text):
                        passed.setdefault(taken_for, []).append(f"{unit} {number} {text[:40]!r}")
                    case PlannedCable() as cable, Notes() as notes:
                        self._add_cable(f"{where}, {unit} {number}", cable, notes)
                    case End() as end, Site() as site:
                        self._add_empty_port(end, site)
            for taken_for, rows in passed.items():
                self._passed_over.append(
                    f"{where}: passed over {counted(len(rows), unit)} of {taken_for}: {listed(rows)}"
                )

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

    def _add_empty_port(self, end: End, site: Site) -> None:
        self._empty.setdefault(end.key, end)
        if site != NO_SITE:
            self._sites.append((end, site))

    def _add_cable(self, where: str, cable: PlannedCable, notes: Notes) -> None:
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
            passed_over=self._passed_over,
        )


def _require_cables(found: Iterable[object], name: object) -> None:
    if not any(isinstance(each, PlannedCable) for each in found):
        raise InputError(f"{name} holds no cables")
