"""What befell each cable, host and switch, as marks along the time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from ibmad.fabric import facets
from ibmad.fabric.diff import Kind
from ibmad.fabric.model import Link, Port
from ibmad.history.choice import AMONG, Seen, as_list, last_places
from ibmad.history.entries import Entry
from ibmad.history.file import History
from ibmad.history.job import Wait
from ibmad.history.outages import TOGETHER, Cause, SeenBy, cable_at
from ibmad.history.states import Key, socket_number
from ibmad.history.telling import OUTAGE_OF_ERRORS
from ibmad.text import counted, duration
from ibmad.wire.perf import COUNTER_LABELS

COLUMNS = 120
"""Marks of one shape are joined within each of so many parts of the time."""


class MarkKind(StrEnum):
    """In the order of drawing."""

    JOB = "job"
    GAP = "gap"
    PARTIAL = "partial"
    WAIT = "wait"
    RATE = "rate"
    ERRORS = "errors"
    CAUSED = "caused"
    COUNTED = "counted"
    FALL = "fall"
    CHANGE = "change"
    NOTE = "note"


FALLS = (MarkKind.FALL, MarkKind.COUNTED, MarkKind.CAUSED)
_READ_ANEW = (Kind.HOST_OUT, Kind.SWITCH_OUT, Kind.LINK_DOWN, Kind.COUNTERS)
"""Their entries sum up hours, so their marks come from the tables."""


class Mark(NamedTuple):
    """It began between `earliest` and `time`, and lasted until `end`."""

    shape: MarkKind
    earliest: float
    time: float
    end: float
    words: str
    amount: float = 1
    """Falls, errors, or a rate."""


@dataclass
class Track:
    name: str
    marks: list[Mark] = field(default_factory=list)

    def total(self, *shapes: MarkKind) -> int:
        return int(sum(mark.amount for mark in self.marks if mark.shape in shapes))

    @property
    def gravity(self) -> tuple[int, ...]:
        return self.total(MarkKind.FALL, MarkKind.COUNTED), self.total(MarkKind.ERRORS), len(self.marks)


class _Outage(NamedTuple):
    cable: int
    earliest: float
    down: float
    up: float | None
    falls: int
    seen_by: str
    cause: str | None
    cause_box: str | None


class Tracks:
    """Gathers marks within one transaction. A cable is known by the row of its last place, and all else by name."""

    def __init__(self, history: History, since: float, until: float) -> None:
        self._history, self._db, self._seen = history, history.db, Seen(history)
        self._since, self._until = since, until
        self._last = last_places(history)
        self._cables_at: dict[Port, int | None] = {}
        self.cables: dict[int, Track] = {}
        self.others: dict[str, Track] = {}

    def place_of(self, cable: int) -> int:
        return self._last.get(cable, cable)

    def cable_in(self, port: Port) -> int | None:
        if port not in self._cables_at:
            socket = self._history.socket_of(port)
            cable = cable_at(self._db, socket) if socket else None
            self._cables_at[port] = cable.id if cable else None
        return self._cables_at[port]

    def cable_between(self, a: Port, b: Port) -> int | None:
        """The last that joined them, even if it is gone."""
        ends = [part for port in (a, b) for part in self._history.socket_of(port) or (0, 0)]
        query = "SELECT max(id) FROM cables WHERE a_node = ? AND a_port = ? AND b_node = ? AND b_port = ?"
        cable: int | None = self._db.execute(query, ends).fetchone()[0]
        return cable

    def numbers_of(self, links: Iterable[Link]) -> dict[int, int]:
        """For each cable that is among the links, its place there."""
        query = """
            SELECT cables.id, a.guid, a_port, b.guid, b_port FROM cables
            JOIN nodes a ON a.id = a_node JOIN nodes b ON b.id = b_node WHERE first_seen <= ? ORDER BY cables.id
        """
        rows = self._db.execute(query, (self._until,))
        ids = {frozenset(((int(a, 16), a_port), (int(b, 16), b_port))): id for id, a, a_port, b, b_port in rows}
        ends = (frozenset((port.node.box.guid, socket_number(port)) for port in link) for link in links)
        return {self.place_of(ids[each]): number for number, each in enumerate(ends) if each in ids}

    def of_cable(self, cable: int) -> Track:
        cable = self.place_of(cable)
        if cable not in self.cables:
            self.cables[cable] = Track(str(self._seen.link(cable)))
        return self.cables[cable]

    def _named(self, name: str) -> Track:
        return self.others.setdefault(name, Track(name))

    def _of_port(self, port: Port) -> Track:
        if cable := self.cable_in(port):
            return self.of_cable(cable)
        return self._named(str(port) if port.number else port.node.label)

    def _values(self, cables: Iterable[int]) -> dict[str, object]:
        places = set(map(self.place_of, cables))
        earlier = {cable for cable, place in self._last.items() if place in places}
        return {"since": self._since, "until": self._until, "cables": as_list(places | earlier)}

    def troubled(self) -> list[int]:
        """The cables that fell or counted errors, by their own falls and then their errors."""
        falls: Counter[int] = Counter()
        errors: Counter[int] = Counter()
        for query, tally in ((_FALLS_BY_CABLE, falls), (_ERRORS_BY_CABLE, errors)):
            for cable, count in self._db.execute(query, self._values(())):
                tally[self.place_of(cable)] += count
        return sorted({*falls, *errors}, key=lambda cable: (-falls[cable], -errors[cable], cable))

    def add_faults(self, cables: Iterable[int], *, by_box: bool) -> None:
        """With `by_box`, a restart is one mark on its host or switch, and none on the cables."""
        values = self._values(cables)
        boxes: dict[str, list[list[_Outage]]] = defaultdict(list)
        for outage in map(_Outage._make, self._db.execute(_OUTAGES, values)):
            if by_box and outage.cause in (Cause.HOST, Cause.SWITCH):
                restarts = boxes[outage.cause_box or ""]
                if not restarts or outage.down - restarts[-1][0].down > TOGETHER:
                    restarts.append([])
                restarts[-1].append(outage)
            else:
                self.of_cable(outage.cable).marks.append(self._fall(outage))
        for box, restarts in boxes.items():
            row = self._db.execute("SELECT id FROM nodes WHERE guid = ?", (box,)).fetchone()
            track = self._named(self._seen.node(row[0]).label if row else box)
            track.marks += [self._fall(_of_the_box(outages)) for outages in restarts]
        column = max(self._until - self._since, 1) / COLUMNS
        for cable, counter, earliest, last, growth in self._db.execute(_ERRORS, values | {"column": column}):
            words = f"{COUNTER_LABELS[counter]} +{growth:,}"
            self.of_cable(cable).marks.append(Mark(MarkKind.ERRORS, earliest, earliest, last, words, growth))

    def _fall(self, outage: _Outage) -> Mark:
        words = counted(outage.falls, "fall")
        if outage.cause:
            words += f", caused by the {outage.cause}"
        if outage.seen_by == SeenBy.COUNTER:
            shape, end = MarkKind.COUNTED, outage.down
            words += ", seen only by a counter"
        elif outage.up is None:
            shape, end = MarkKind.FALL, self._until
            words += ", still down"
        else:
            shape, end = MarkKind.FALL, outage.up
            about = "" if outage.seen_by == SeenBy.NOTICE else "about "
            words += f", down for {about}{duration(outage.up - outage.down)}"
        return Mark(MarkKind.CAUSED if outage.cause else shape, outage.earliest, outage.down, end, words, outage.falls)

    def add_entries(self, entries: Sequence[Entry]) -> None:
        faults = (entry for entry in entries if entry.kind in _READ_ANEW)
        self.add_faults({cable for entry in faults for cable in entry.cables}, by_box=True)
        for entry in entries:
            if entry.last < self._since or (entry.kind in _READ_ANEW and entry.cables):
                continue
            shape = {Kind.NOTE: MarkKind.NOTE, Kind.COUNTERS: MarkKind.ERRORS}.get(entry.kind, MarkKind.CHANGE)
            amount = entry.count if shape is MarkKind.ERRORS else 1
            mark = Mark(shape, entry.earliest, entry.time, entry.last, entry.message, amount)
            for track in {track.name: track for track in self._of_entry(entry)}.values():
                track.marks.append(mark)

    def _of_entry(self, entry: Entry) -> Iterable[Track]:
        if entry.kind is Kind.SUBNET_MANAGER:
            return [self._named("The subnet managers")]
        if entry.cables:
            return map(self.of_cable, entry.cables)
        return map(self._of_port, entry.ports) if entry.ports else [self._named("The fabric")]

    def add_waits(self, waits: Iterable[Wait]) -> None:
        for wait in waits:
            words = f"{wait.port} waited up to {wait.peak:,.0f} ticks a second"
            self._of_port(wait.port).marks.append(Mark(MarkKind.WAIT, wait.began, wait.began, wait.ended, words))

    def error_rates(self, ports: Iterable[Key], name: str) -> Iterator[Mark]:
        """The worst `raw` or `effective` rate among these ports. Each holds until the port's next record."""
        values = {"since": self._since, "until": self._until, "path": f"$.records.{facets.PHY.name}.ber.{name}"}
        rows = [row for node, port in ports for row in self._db.execute(_RATES, values | {"node": node, "port": port})]
        rates: dict[Key, float] = {}
        steps: dict[float, float] = {}
        for time, node, port, rate in sorted(rows, key=lambda row: row[0]):
            rates[node, port] = rate or 0
            steps[max(time, self._since)] = max(rates.values())
        turns: list[tuple[float, float]] = []
        for time, rate in steps.items():
            if not turns or rate != turns[-1][1]:
                turns.append((time, rate))
        for (time, rate), (end, _) in pairwise([*turns, (self._until, 0)]):
            if rate:
                yield Mark(MarkKind.RATE, time, time, end, f"{rate:.1e}", rate)


def _of_the_box(outages: Sequence[_Outage]) -> _Outage:
    """A host or switch is back with its first link."""
    by_cable: Counter[int] = Counter()
    for outage in outages:
        by_cable[outage.cable] += outage.falls
    back = min(outages, key=lambda outage: outage.up or float("inf"))
    earliest = min(outage.earliest for outage in outages)
    return back._replace(earliest=earliest, down=outages[0].down, falls=min(by_cable.values()))


_OUTAGE_WITHIN = "earliest <= :until AND (up IS NULL OR up >= :since)"
_ERRORS_WITHIN = "time >= :since AND earliest < :until AND counter != 'link_downed_counter'"
_FALLS_BY_CABLE = f"SELECT cable, sum(iif(cause IS NULL, falls, 0)) FROM outages WHERE {_OUTAGE_WITHIN} GROUP BY +cable"
_ERRORS_BY_CABLE = f"SELECT cable, sum(growth) FROM errors WHERE {_ERRORS_WITHIN} AND cable IS NOT NULL GROUP BY cable"
_OUTAGES = f"""
    SELECT {", ".join(_Outage._fields)} FROM outages
    WHERE {_OUTAGE_WITHIN} AND cable {AMONG.format(":cables")} ORDER BY down
"""
_ERRORS = f"""
    SELECT cable, counter, min(earliest), max(time), sum(growth) FROM errors
    WHERE {_ERRORS_WITHIN} AND cable {AMONG.format(":cables")} AND {OUTAGE_OF_ERRORS.format("cause")} IS NULL
    GROUP BY cable, counter, CAST((time - :since) / :column AS INTEGER)
"""
_RATES = """
    SELECT since, node, port, json_extract(record, :path) FROM states
    WHERE node = :node AND port = :port AND since <= :until AND since >= coalesce(
        (SELECT max(since) FROM states WHERE node = :node AND port = :port AND since <= :since), 0)
"""
