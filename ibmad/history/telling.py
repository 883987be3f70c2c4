"""What happened, told by cause and not by port."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeVar

from ibmad.fabric.diff import Kind
from ibmad.fabric.names.lists import fold
from ibmad.history.choice import AMONG, Seen, Selection, as_list
from ibmad.history.entries import MANY, Entry, errors_text, joined, notes
from ibmad.history.file import AUDITS_REACH, Action, History
from ibmad.history.outages import TOGETHER, Cause, SeenBy
from ibmad.history.states import Key
from ibmad.text import counted, duration, guid_text, listed, moment, natural

QUIET = 6 * 3_600.0
"""Seconds without a repeat that end a spell of falls, errors or changes."""
OUTAGE_OF_ERRORS = (
    "(SELECT iif(coalesce(up, time) > errors.earliest, {}, NULL) FROM outages "
    "WHERE outages.cable = errors.cable AND down <= time ORDER BY down DESC LIMIT 1)"
)
"""A column of the outage during which a row of errors was counted."""
_PART_OF_AN_OUTAGE = (Kind.STATE, Kind.COUNTERS_RESET, Kind.RESTARTED)
_LONGEST_LIST = 120
_TIME = attrgetter("time")


def entries(history: History, since: float, until: float, choice: Selection | None = None) -> list[Entry]:
    """All that happened in that time, or may have, oldest first. A choice also gets what was down throughout."""
    with history.transaction():
        return sorted(_Telling(history, since, until, choice).entries(), key=lambda entry: entry.time)


def down_throughout(history: History, since: float, until: float) -> int:
    """How many links were down all that time, which is no news."""
    query = "SELECT count(*) FROM outages WHERE (up IS NULL OR up > ?2) AND +down < ?1"
    return int(history.db.execute(query, (since, until)).fetchone()[0])


class _Fall(NamedTuple):
    id: int
    cable: int
    earliest: float
    time: float
    up: float | None
    falls: int
    seen_by: str
    cause: str | None
    box: str | None

    @property
    def last(self) -> float:
        return self.up or self.time


class _Growth(NamedTuple):
    earliest: float
    time: float
    last: float
    socket: Key
    cable: int | None
    counter: str
    growth: int


class _Timed(Protocol):
    @property
    def earliest(self) -> float: ...
    @property
    def time(self) -> float: ...
    @property
    def last(self) -> float: ...


_T = TypeVar("_T", bound=_Timed)


def _spells(
    items: Iterable[_T], key: Callable[[_T], Hashable], pause: float, *, chained: bool = True
) -> list[list[_T]]:
    """Groups those with one key that follow each other within `pause`, or else that begin within it of the first."""
    spells: list[list[_T]] = []
    current: dict[Hashable, tuple[list[_T], float]] = {}
    for item in sorted(items, key=lambda item: item.time):
        spell, reached = current.get(name := key(item), ([], 0.0))
        if not spell or item.time - (reached if chained else spell[0].time) > pause:
            spells.append(spell := [])
        spell.append(item)
        current[name] = spell, max(reached, item.last)
    return spells


class _Downtime:
    """When some falls may have lasted."""

    def __init__(self, falls: Iterable[_Fall]) -> None:
        ordered = sorted(falls, key=lambda fall: fall.earliest)
        self._starts = [fall.earliest for fall in ordered]
        self._reached = list(accumulate((fall.last for fall in ordered), max))

    def overlaps(self, earliest: float, time: float) -> bool:
        begun = bisect_right(self._starts, time)
        return begun > 0 and earliest <= self._reached[begun - 1]


def _between(earliest: float, latest: float) -> str:
    return f"between the readings of {moment(earliest)} and {moment(latest)}"


class _Episode(NamedTuple):
    """One time that a host or switch was down."""

    earliest: float
    time: float
    last: float
    name: str
    is_exact: bool
    is_back: bool
    entry: Entry


class _Telling:
    def __init__(self, history: History, since: float, until: float, choice: Selection | None) -> None:
        self._history, self._db, self._choice, self._seen = history, history.db, choice, Seen(history)
        self._since, self._until = since, until
        self._sockets = set(choice.sockets) if choice else set()
        for cable in map(self._seen.cable, choice.cables if choice else ()):
            self._sockets.update((cable.a, cable.b))
        self._values = {
            "since": since,
            "until": until,
            "cables": as_list(choice.cables if choice else ()),
            "nodes": as_list({*(choice.nodes if choice else ()), *(node for node, _ in self._sockets)}),
        }
        self._falls = self._read_falls()
        self._errors_by_fall: dict[int, Counter[str]] = defaultdict(Counter)
        self._growth = list(self._read_errors())
        self._notes = [note for note in notes(history, since, until) if self._covers(note.node, note.port, note.cable)]

    def entries(self) -> Iterator[Entry]:
        """Each step takes what it explains away from those after it."""
        yield from self._boxes()
        yield from self._links()
        yield from self._errors()
        yield from self._changes()
        for note in self._notes:
            port = self._seen.port((note.node, note.port or 0))
            ports = tuple(self._seen.link(note.cable)) if note.cable else (port,)
            cables = frozenset([note.cable] if note.cable else [])
            words = f"{port if note.port else port.node.label}: {note.words}"
            yield Entry(note.time, note.time, note.time, Kind.NOTE, words, ports, cables=cables)

    def _covers(self, node: int | None, port: int | None, cable: int | None = None) -> bool:
        if self._choice is None or node in self._choice.nodes:
            return True
        if cable is None:
            return (node, port) in self._sockets
        return cable in self._choice.cables or (node, port) in self._choice.sockets

    def _only(self, column: str, name: str) -> str:
        return f"AND {column} {AMONG.format(':' + name)}" if self._choice else ""

    def _read_falls(self) -> list[_Fall]:
        if self._choice:
            when = f"(up IS NULL OR up >= :since) {self._only('cable', 'cables')}"
        else:
            when = "(up >= :since AND (down >= :since OR up <= :until) OR up IS NULL AND down >= :since)"
        columns = "id, cable, earliest, down, up, falls, seen_by, cause, cause_box"
        query = f"SELECT {columns} FROM outages WHERE earliest <= :until AND {when}"
        return [_Fall(*row) for row in self._db.execute(query, self._values)]

    def _read_errors(self) -> Iterator[_Growth]:
        """By the hour, since a bad cable has a row for every sweep. What grew during an outage is part of that."""
        query = f"""
            SELECT min(earliest), min(time), max(time), node, port, cable, counter, sum(growth),
                {OUTAGE_OF_ERRORS.format("id")} AS outage
            FROM errors WHERE time BETWEEN :since AND :reading AND earliest < :until
                AND counter != 'link_downed_counter' {self._only("node", "nodes")}
            GROUP BY +node, port, cable, counter, outage, CAST(time / 3600 AS INTEGER)
        """
        told = {fall.id for fall in self._falls}
        rows = self._db.execute(query, self._values | {"reading": self._reading_after()})
        for earliest, time, last, node, port, cable, counter, growth, outage in rows:
            if outage in told:
                self._errors_by_fall[outage][counter] += growth
            elif self._covers(node, port, cable):
                yield _Growth(earliest, time, last, (node, port), cable, counter, growth)

    def _reading_after(self) -> float:
        """The reading that saw the last of what happened until the end."""
        (time,) = self._db.execute("SELECT min(time) FROM readings WHERE time >= ?", (self._until,)).fetchone()
        return float(time or self._until)

    def _outage(self, falls: Sequence[_Fall], kind: Kind, count: int, seconds: float | None) -> Entry:
        first, cables = falls[0], dict.fromkeys(fall.cable for fall in falls)
        errors: Counter[str] = Counter()
        for fall in falls:
            errors.update(self._errors_by_fall.get(fall.id, ()))
        ports = tuple(dict.fromkeys(port for cable in cables for port in self._seen.link(cable)))
        times = first.time, min(fall.earliest for fall in falls), max(fall.last for fall in falls)
        still_down, cause = any(fall.up is None for fall in falls), Cause(first.cause) if first.cause else None
        return Entry(*times, kind, "", ports, count, seconds, still_down, cause, errors, frozenset(cables))

    def _boxes(self) -> Iterator[Entry]:
        falls = (fall for fall in self._falls if fall.cause in (Cause.HOST, Cause.SWITCH))
        episodes = map(self._episode, _spells(falls, lambda fall: (fall.cause, fall.box), TOGETHER, chained=False))
        alone = []
        for group in _spells(episodes, lambda each: (each.entry.kind, each.entry.still_down), TOGETHER, chained=False):
            if len({each.name for each in group}) >= MANY:
                yield _at_once(group)
            else:
                alone += group
        yield from (each.entry for each in alone)

    def _episode(self, falls: Sequence[_Fall]) -> _Episode:
        first, is_switch = falls[0], falls[0].cause == Cause.SWITCH
        name = self._box_name(first.box or "")
        by_cable: Counter[int] = Counter()
        for fall in falls:
            by_cable[fall.cable] += fall.falls
        count = min(by_cable.values())
        back = [fall for fall in falls if fall.up is not None]
        ups = [fall.up for fall in back if fall.up is not None and fall.seen_by != SeenBy.COUNTER]
        is_exact = all(fall.seen_by == SeenBy.NOTICE for fall in falls)
        # A box is back with its first link.
        seconds = min(ups) - first.time if ups and len(ups) == len(back) else None
        entry = self._outage(falls, Kind.SWITCH_OUT if is_switch else Kind.HOST_OUT, count, seconds)
        late = _after_a_gap(entry.earliest, entry.time)
        if not back:
            words = f"went down{late}, and is still down"
        else:
            words = "restarted" if is_switch else "rebooted"
            words += f" {count:,} times" if count > 1 else ""
            if seconds is None:
                words += f" {_between(entry.earliest, entry.last)}"
            else:
                words += late + _down_for(seconds, is_exact)
        if is_switch and self._choice is None:
            words += f" ({counted(len(by_cable), 'link')})"
        if back and len(back) < len(falls):
            left = [str(self._seen.link(fall.cable)) for fall in falls if fall.up is None]
            words += f"; still down: {listed(left, 3)}"
        entry = replace(entry, message=f"{name} {words}{_meanwhile(entry.errors)}")
        return _Episode(entry.earliest, entry.time, entry.last, name, is_exact, bool(back), entry)

    def _box_name(self, box: str) -> str:
        row = self._db.execute("SELECT id FROM nodes WHERE guid = ?", (box,)).fetchone()
        return self._seen.node(row[0]).label if row else box

    def _links(self) -> Iterator[Entry]:
        growth: dict[int | None, list[_Growth]] = defaultdict(list)
        for each in self._growth:
            growth[each.cable].append(each)
        for own in growth.values():
            own.sort(key=_TIME)
        falls = (fall for fall in self._falls if fall.cause not in (Cause.HOST, Cause.SWITCH))
        for spell in _spells(falls, lambda fall: (fall.cable, fall.cause and fall.id), QUIET):
            cable, count = spell[0].cable, sum(fall.falls for fall in spell)
            timed = [fall.up - fall.time for fall in spell if fall.up is not None and fall.seen_by != SeenBy.COUNTER]
            entry = self._outage(spell, Kind.LINK_DOWN, count, sum(timed) if len(timed) == len(spell) else None)
            errors = Counter(entry.errors)
            own = growth[cable]
            during = slice(bisect_left(own, entry.earliest, key=_TIME), bisect_right(own, entry.last, key=_TIME))
            for each in sorted(own[during], key=lambda each: (each.socket, each.counter)):
                errors[each.counter] += each.growth
            del own[during]
            words = _fall_words(spell, entry, timed) + self._deeds(entry) + _meanwhile(errors)
            yield replace(entry, message=f"{self._seen.link(cable)} {words}", errors=errors)
        self._growth = [each for left in growth.values() for each in left]

    def _deeds(self, entry: Entry) -> str:
        """Who took a link down on purpose, and why."""
        if entry.cause is None:
            return ""
        own = [
            note
            for note in self._notes
            if note.cable in entry.cables and note.action != Action.NOTE
            if entry.earliest - TOGETHER <= note.time <= entry.last
        ]
        self._notes = [note for note in self._notes if note not in own]
        return f" ({'; '.join(note.words for note in own) or 'by an administrator'})"

    def _errors(self) -> Iterator[Entry]:
        for spell in _spells(self._growth, lambda each: each.cable or each.socket, QUIET):
            first, last = spell[0], max(each.last for each in spell)
            by_port: dict[Key, Counter[str]] = defaultdict(Counter)
            for each in spell:
                by_port[each.socket][each.counter] += each.growth
            errors = sum(by_port.values(), Counter())
            words = "; ".join(f"{self._seen.port(key)}: {errors_text(own)}" for key, own in by_port.items())
            words += _after_a_gap(first.earliest, first.time)
            words += f", until {moment(last)}" if last > first.time else ""
            ports = tuple(self._seen.link(first.cable)) if first.cable else (self._seen.port(first.socket),)
            cables = frozenset([first.cable] if first.cable else [])
            times = first.time, first.earliest, last
            yield Entry(*times, Kind.COUNTERS, words, ports, errors.total(), errors=errors, cables=cables)

    def _changes(self) -> Iterator[Entry]:
        changes = list(self._read_changes())
        managers = (each for each in changes if each.kind is Kind.SUBNET_MANAGER)
        for spell in _spells(managers, lambda _: None, TOGETHER):
            yield joined(spell, listed(list(dict.fromkeys(each.message for each in spell)), 4), len(spell))
        alone = []
        others = (each for each in changes if each.kind is not Kind.SUBNET_MANAGER)
        for group in _spells(others, lambda each: each.kind, 0):
            if len(group) >= MANY:
                yield joined(group, f"{group[0].message}, and {len(group) - 1:,} more of this kind", len(group))
            else:
                alone += group
        for spell in _spells(alone, lambda each: (each.kind, each.ports), QUIET):
            if len(spell) >= MANY:
                words = f"{len(spell):,} times until {moment(spell[-1].time)}, and last: {spell[-1].message}"
                yield joined(spell, words, len(spell))
            else:
                yield from spell

    def _read_changes(self) -> Iterator[Entry]:
        query = f"""
            SELECT time, earliest, kind, node, port, message FROM changes
            WHERE time BETWEEN :since AND :reading AND (time <= :until OR earliest < :until)
                {self._only("node", "nodes")}
        """
        rows = self._db.execute(query, self._values | {"reading": self._reading_after()}).fetchall()
        downtimes = self._downtimes() if any(row[2] in _PART_OF_AN_OUTAGE for row in rows) else {}
        replaced = {(time, node) for time, _, kind, node, _, _ in rows if kind == Kind.NODE_REPLACED}
        moved: set[tuple[float, Key]] = set()
        for time, old, new in self._read_moves():
            ends = [end for cable in map(self._seen.cable, (old, new)) for end in (cable.a, cable.b)]
            moved.update((time, end) for end in ends)
            if replaced.isdisjoint((time, node) for node, _ in ends):
                entry = self._move(time, old, new)
                if entry.kind is Kind.NODE_REPLACED:
                    replaced.update((time, node) for node, _ in ends)
                yield entry
        for time, earliest, kind, node, port, message in rows:
            if kind in (Kind.CABLE_MOVED, Kind.CABLE_ADDED) and (time, (node, port)) in moved:
                continue
            if kind == Kind.NODE_ADDED and (time, node) in replaced:
                continue
            # A link passes through its states after any fall, but only a restart clears counters.
            downtime = downtimes.get((node, port) if kind == Kind.STATE else node)
            if kind in _PART_OF_AN_OUTAGE and downtime and downtime.overlaps(earliest, time):
                continue
            if self._covers(node, port):
                ports = (self._seen.port((node, port)),) if node else ()
                yield Entry(time, earliest, time, Kind(kind), message + _after_a_gap(earliest, time), ports)

    def _move(self, time: float, old: int, new: int) -> Entry:
        """A cable whose ends are called as before has stayed, and a device was replaced while it was off."""
        was, now = self._seen.link(old), self._seen.link(new)
        kind, words = Kind.CABLE_MOVED, f"{was} is now {now}"
        for before, after in zip(was, now, strict=True):
            if str(was) == str(now) and before.node is not after.node:
                guids = guid_text(before.node.guid), guid_text(after.node.guid)
                kind, words = Kind.NODE_REPLACED, f"{before.node} ({guids[0]}) was replaced by {guids[1]}"
        return Entry(time, time, time, kind, words, tuple(dict.fromkeys((*was, *now))), cables=frozenset((old, new)))

    def _downtimes(self) -> dict[Key | int, _Downtime]:
        """For each port, of its link's falls, and for each node, of those that its own restarts caused."""
        query = f"SELECT id, box FROM nodes WHERE box {AMONG.format('?')}"
        boxes = dict(self._db.execute(query, (json.dumps(list({fall.box for fall in self._falls})),)))
        falls: dict[Key | int, list[_Fall]] = defaultdict(list)
        for fall in self._falls:
            for node, port in self._seen.cable(fall.cable)[1:]:
                falls[node, port].append(fall)
                if fall.box and boxes.get(node) == fall.box:
                    falls[node].append(fall)
        return {place: _Downtime(own) for place, own in falls.items()}

    def _read_moves(self) -> list[tuple[float, int, int]]:
        query = """
            SELECT new.first_seen, old.id, new.id FROM cables AS old JOIN cables AS new ON new.id = old.moved_to
            WHERE new.first_seen BETWEEN :since AND :until
        """
        moves = self._db.execute(query, self._values)
        return [move for move in moves if self._choice is None or not self._choice.cables.isdisjoint(move[1:])]


def _after_a_gap(earliest: float, time: float) -> str:
    """An entry stands at the reading that saw it, which may be far from when it began."""
    return f" (at some time since {moment(earliest)})" if time - earliest > AUDITS_REACH else ""


def _down_for(seconds: float, is_exact: bool) -> str:
    return f", down for {'' if is_exact else 'about '}{duration(seconds)}"


def _meanwhile(errors: Mapping[str, int]) -> str:
    return f"; {errors_text(errors)}" if errors else ""


def _fall_words(spell: Sequence[_Fall], entry: Entry, timed: Sequence[float]) -> str:
    words = "went down" if entry.count == 1 else f"went down {entry.count:,} times"
    if any(fall.seen_by == SeenBy.COUNTER for fall in spell):
        words += f" {_between(entry.earliest, entry.last)}"
    else:
        words += _after_a_gap(entry.earliest, entry.time)
        words += f" until {moment(spell[-1].time)}" if entry.count > 1 else ""
    if timed:
        words += _down_for(sum(timed), all(fall.seen_by == SeenBy.NOTICE for fall in spell))
        if len(timed) < len(spell):
            words += f" in {len(timed):,} of them"
        elif entry.count > 1:
            words += " in all"
    return words + (", and is still down" if entry.still_down else "")


def _at_once(group: Sequence[_Episode]) -> Entry:
    names = sorted({each.name for each in group}, key=natural)
    entry = joined([each.entry for each in group], "", len(names))
    if entry.kind is Kind.SWITCH_OUT:
        who = f"{len(names):,} switches ({listed(names)})"
    else:
        hosts = fold(names)
        who = f"{len(names):,} hosts ({hosts if len(hosts) <= _LONGEST_LIST else listed(names)})"
    if entry.still_down:
        are_back = any(each.is_back for each in group)
        words = f"went down together, and {'have links that are' if are_back else 'are'} still down"
    elif entry.seconds is None:
        words = f"restarted {_between(entry.earliest, entry.last)}"
    else:
        about = "" if all(each.is_exact for each in group) else "about "
        words = f"went down together, for up to {about}{duration(entry.seconds)}"
    return replace(entry, message=f"{who} {words}{_meanwhile(entry.errors)}")
