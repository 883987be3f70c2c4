"""Reads what an audit needs of the past. It asks only about the ports that have errors or have lost their cables."""

from __future__ import annotations

import re
import time as clock
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ibmad.audit.options import LIFETIME_LIMITS, AuditOptions
from ibmad.audit.past import STALE_AFTER, Falls, Past, Socket, TakenOut, socket_at
from ibmad.errors import NotFoundError
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.lists import NameFilter
from ibmad.fabric.plan.model import End, PlannedCable, planned_end
from ibmad.formats.snapshot import schema
from ibmad.history.file import History
from ibmad.history.outages import cable_at
from ibmad.history.own_changes import end_at, taken_out
from ibmad.history.states import HEADER, WHOLE_NODE, Key, box_of, fabric_of
from ibmad.text import guid_text
from ibmad.wire.perf import COUNTERS, ERROR_COUNTERS
from ibmad.wire.port_codes import NodeType, PhysicalState

_COLUMNS = {name: COUNTERS.index(name) for name in ERROR_COUNTERS}
_ENDS = "a.name, a_port, a.guid, b.name, b_port, b.guid"
_WITH_ENDS = "JOIN nodes a ON a.id = a_node JOIN nodes b ON b.id = b_node"
_DOWN = "cables.id IN (SELECT cable FROM outages WHERE up IS NULL)"


class _Known(NamedTuple):
    id: int
    ends: PlannedCable


def recall(
    history: History, fabric: Fabric, options: AuditOptions, *, then: float, now: float, has_present: bool
) -> Past:
    """Growth counts from `then`. With `has_present`, the fabric has been added, at `now`."""
    whole = fabric.whole if isinstance(fabric, JobPart) else fabric
    with history.transaction():
        ids = {node: id for node, id in history.states.ids_of(fabric).items() if id is not None}
        noisy = {
            (id, number): port
            for node, id in ids.items()
            for number, port in node.ports.items()
            if port.counters and port.counters.has_errors
        }
        lost = [] if options.plan or options.baseline else _lost(history, whole, has_present, _has_lost_nothing)
        return Past(
            now,
            earlier=_earlier(history, fabric, ids, noisy, then),
            lost=lost,
            adapters=_adapters(history, lost),
            falls=_falls(history, now - options.flap_window),
            excused=_excused(history, then),
            has_present=has_present,
            stale=_stale(history, noisy, {**LIFETIME_LIMITS, **(options.thresholds or {})}, now - STALE_AFTER),
            out=taken_out(history),
            caused=_caused(history, min([then, *_sample_times(options)])),
        )


def absences(history: History, fabric: Fabric) -> Past:
    """Only the cables that have no link now, whether they were lost or disabled."""
    with history.transaction():
        absent = _lost(history, fabric, False, lambda port: port.peer is not None)
        return Past(clock.time(), lost=absent, adapters=_adapters(history, absent))


def with_own_changes(history: History, options: AuditOptions, now: float | None = None) -> AuditOptions:
    """For a look at some cables, which needs no more of the past than what was done on purpose."""
    with history.transaction():
        out = [each for each in taken_out(history) if now is None or each.time <= now]
        now = now or clock.time()
        return replace(options, past=Past(now, out=out, caused=_caused(history, min([now, *_sample_times(options)]))))


def _sample_times(options: AuditOptions) -> list[float]:
    return [sample.time for sample in (options.baseline, options.first_sample) if sample and sample.time]


def _caused(history: History, since: float) -> dict[Socket, list[Falls]]:
    """A change that we made after the last reading has no outage yet, and its note stands for that."""
    outages = _outages(history, "earliest, down, falls, cause IS NOT NULL", since)
    falls = [(ends, Falls(earliest, down, int(times))) for ends, (earliest, down, times, caused) in outages if caused]
    query = (
        f"SELECT {_ENDS}, time FROM notes JOIN cables ON cables.id = cable {_WITH_ENDS} "
        "WHERE action IN ('disable', 'quarantine', 'reset') AND time > (SELECT max(time) FROM readings)"
    )
    falls += [(_ends(row[:6]), Falls(row[6], row[6], 1)) for row in history.db.execute(query)]
    found = defaultdict(list)
    for ends, fall in falls:
        for end in ends:
            found[end.guid or 0, end.number or 1].append(fall)
    return dict(found)


class Former(NamedTuple):
    """What a port without a link was last cabled to."""

    peer: End
    since: float | None
    """When the link went down. None if the history has not seen that yet."""
    out: TakenOut | None


def former_links(history: History, ports: Iterable[Port]) -> dict[Port, Former]:
    """For those of the ports whose cable was neither moved nor retired."""
    found = {}
    with history.transaction() as db:
        out = {(end.guid, end.number): each for each in taken_out(history) for end in each.ends}
        for port in ports:
            socket = history.socket_of(port)
            if socket is None or (cable := cable_at(db, socket)) is None:
                continue
            query = "SELECT max(down) FROM outages WHERE cable = ? AND up IS NULL"
            (since,) = db.execute(query, (cable.id,)).fetchone()
            own = out.get(socket_at(port))
            if own and (own.port.guid, own.port.number) == socket_at(port) and not _may_be_disabled(port):
                own = None
            peer = end_at(history, cable.b if cable.a == socket else cable.a)
            found[port] = Former(peer, min(filter(None, (since, own and own.time)), default=None), own)
    return found


def _may_be_disabled(port: Port) -> bool:
    return port.physical_state in (None, PhysicalState.DISABLED)


def _counts(history: History, keys: Iterable[Key], time: float) -> dict[Key, tuple[int | None, ...]]:
    records = history.states.records_at(keys, time).items()
    return {key: tuple(each.counters) for key, each in records if isinstance(each, schema.SavedPort) and each.counters}


def _earlier(
    history: History, fabric: Fabric, ids: Mapping[Node, int], noisy: Mapping[Key, Port], then: float
) -> Fabric | None:
    moved = [
        port
        for key, counts in _counts(history, noisy, then).items()
        if (port := noisy[key]).counters
        and port.counters.errors != tuple(counts[column] for column in _COLUMNS.values())
    ]
    if not moved:
        return None
    if fabric.has_planes:
        return history.states.fabric_at(then)  # a part would not show which planes belong together
    # It takes all the rails of a host to tell its reboot from a bad cable.
    hosts = {box_of(end.node) for port in moved for end in (port, port.peer) if end and end.node.is_host}
    if hosts:
        moved += [port for node in fabric.hosts if box_of(node) in hosts for port in node.ports.values()]
    keys = {(ids[end.node], end.number) for port in moved for end in (port, port.peer) if end and end.node in ids}
    records = history.states.records_at(keys, then).values()
    keys |= {record.peer for record in records if isinstance(record, schema.SavedPort) and record.peer}
    keys |= {(id, number) for id, _ in keys for number in (WHOLE_NODE, 0)}
    return fabric_of(history.states.records_at({*keys, HEADER}, then), then)[0]


def _stale(
    history: History, noisy: Mapping[Key, Port], limits: Mapping[str, int], since: float
) -> set[tuple[Socket, str]]:
    """The totals over their limits that were the same at that time, and have not been cleared and grown back."""
    high: dict[Key, dict[str, int]] = defaultdict(dict)
    for key, port in noisy.items():
        for name, value in zip(ERROR_COUNTERS, port.counters.errors if port.counters else (), strict=True):
            if value and value > limits.get(name, value):
                high[key][name] = value
    query = "SELECT 1 FROM errors WHERE node = ? AND port = ? AND time > ? AND counter = ?"
    return {
        (socket_at(noisy[key]), name)
        for key, counts in _counts(history, high, since).items()
        for name, value in high[key].items()
        if counts[_COLUMNS[name]] == value and not history.db.execute(query, (*key, since, name)).fetchone()
    }


def _cables(history: History, condition: str) -> list[_Known]:
    query = f"SELECT {_ENDS}, cables.id FROM cables {_WITH_ENDS} WHERE retired IS NULL AND {condition}"
    return [_Known(row[6], _ends(row[:6])) for row in history.db.execute(query)]


def _ends(row: tuple[str, int, str, str, int, str]) -> PlannedCable:
    return PlannedCable(*(End(name, number, int(guid, 16)) for name, number, guid in (row[:3], row[3:6])))


def _is_switch(history: History, end: End) -> bool:
    query = "SELECT 1 FROM nodes WHERE guid = ? AND is_switch"
    return bool(history.db.execute(query, (guid_text(end.guid or 0),)).fetchone())


def _adapters(history: History, cables: list[PlannedCable]) -> set[int]:
    return {end.guid for cable in cables for end in cable if end.guid and not _is_switch(history, end)}


def _has_lost_nothing(port: Port) -> bool:
    """It has a cable, perhaps another one, or somebody has disabled it."""
    return port.peer is not None or port.physical_state == PhysicalState.DISABLED


def _lost(history: History, fabric: Fabric, has_present: bool, is_fine: Callable[[Port], bool]) -> list[PlannedCable]:
    """The known cables with no end that `is_fine`. A loopback plug is no cable."""
    # A reading that was cut off from most of the fabric marks nothing as down, and must not pass for a healthy one.
    look = history.db.execute("SELECT complete FROM looks ORDER BY ended DESC LIMIT 1").fetchone()
    known = _cables(history, _DOWN if has_present and look and look[0] else "TRUE")
    if not known:
        return []
    boxes = {node.box.guid: node.box for node in fabric.nodes}

    def is_lost(cable: PlannedCable) -> bool:
        ports = [boxes[end.guid].port_at(end.number or 1) for end in cable if end.guid in boxes]
        return not any(map(is_fine, ports))

    lost = [cable.ends for cable in known if is_lost(cable.ends) and cable.ends.a != cable.ends.b]
    # A plan takes a namesake for an absent device's successor, unless it lists that namesake too.
    names = {end.name for cable in lost for end in cable if end.guid not in boxes}
    namesakes = [node for node in fabric.nodes if node.name.strip() in names]
    ports = [port for node in namesakes for port in node.linked_ports[:1]]
    return lost + [PlannedCable(planned_end(port), planned_end(port.peer)) for port in ports if port.peer]


def _outages(history: History, columns: str, since: float) -> list[tuple[PlannedCable, tuple[float, ...]]]:
    query = (
        f"SELECT {_ENDS}, {columns} FROM outages CROSS JOIN cables ON cables.id = cable "
        f"{_WITH_ENDS} WHERE retired IS NULL AND (down > ?1 OR up > ?1)"
    )
    rows = history.db.execute(query, (since,))
    return [(_ends(row[:6]), row[6:]) for row in rows]


def _falls(history: History, since: float) -> dict[PlannedCable, list[Falls]]:
    found = defaultdict(list)
    for ends, (earliest, down, times, is_own) in _outages(history, "earliest, down, falls, cause IS NULL", since):
        if is_own:
            found[ends].append(Falls(earliest, down, int(times)))
    return dict(found)


def _excused(history: History, since: float) -> set[Socket]:
    outages = _outages(history, "cause IS NULL", since)
    at_fault = {ends for ends, (is_own,) in outages if is_own}
    return {(end.guid or 0, end.number or 1) for ends, _ in outages if ends not in at_fault for end in ends}


def retire(history: History, place: str) -> int:
    """Takes the missing cables of these hosts or switches, or of `NAME port N`, as gone for good, and counts them."""
    match = re.fullmatch(r"(?i)(.+?)\s+port\s+([0-9]{1,3})", place.strip())
    name, number = (match[1], int(match[2])) if match else (place.strip(), None)
    names = NameFilter(name)

    def is_meant(end: End) -> bool:
        device = Node(end.guid or 0, NodeType.SWITCH if _is_switch(history, end) else NodeType.CA, 1, end.name)
        return number in (None, end.number) and (names.matches(device) or name.lower() == guid_text(device.guid))

    with history.transaction(write=True) as db:
        cables = [cable for cable in _cables(history, _DOWN) if any(map(is_meant, cable.ends))]
        if not cables or (span := history.span) is None:
            raise NotFoundError(f"{history.path} knows of no missing cable at {place[:60]!r}: nothing was retired")
        rows = [(span[1], cable.id) for cable in cables]
        db.executemany("UPDATE cables SET retired = ? WHERE id = ?", rows)
        db.executemany("UPDATE outages SET up = max(?, down) WHERE cable = ? AND up IS NULL", rows)
    return len(cables)
