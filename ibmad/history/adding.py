"""Adds one reading to a history: what changed, what was counted, and what waited."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from ibmad.audit.options import CONGESTED
from ibmad.fabric import facets
from ibmad.fabric.counters import growth
from ibmad.fabric.diff import Change, Kind, diff
from ibmad.fabric.model import Fabric, Link, Node, Port, Unread
from ibmad.formats.snapshot import schema
from ibmad.history.outages import TOGETHER, Outages, StoredCable
from ibmad.history.states import HEADER, WHOLE_NODE, Key, Record, States, StoredChanges, fabric_of, socket_number
from ibmad.text import guid_text
from ibmad.wire.perf import COUNTERS, ERROR_COUNTERS
from ibmad.wire.port_codes import PhysicalState, PortState

_IN_OTHER_TABLES = (Kind.COUNTERS, Kind.CABLE_REMOVED, Kind.NODE_REMOVED, Kind.CABLE_ADDED, Kind.NODE_ADDED)
_ONLY_NOTICES_TELL = (Kind.SUBNET_MANAGER, Kind.LINK_ERRORS, Kind.BAD_KEY, Kind.NOTICE)
_GONE_FOR_GOOD = 7 * 86_400
"""Seconds after which what is left of a fabric counts as all of it."""
_COLUMNS = {name: COUNTERS.index(name) for name in ERROR_COUNTERS}


class Noticed(NamedTuple):
    """A change that the SA told of, with its exact time."""

    time: float
    change: Change


class Addition:
    """One reading, taken at `time`. The one before it was at `earliest`, which is None for the first."""

    def __init__(self, db: sqlite3.Connection, states: States, fabric: Fabric, earliest: float | None, time: float):
        self._db, self._states, self._fabric, self._time = db, states, fabric, time
        self._is_first, self._earliest = earliest is None, time if earliest is None else earliest
        self._outages = Outages(db, self._earliest, time)
        self._ids: Mapping[Node, int] = {}
        self._unread: set[int] = set()
        """The nodes that this reading may only have failed to reach."""
        self.is_cut_off = False
        """We have lost sight of most switches. It is then we who have left, and they are only unread."""
        self._compared = self._earliest
        """The last reading that was not cut off, which this one is compared with."""

    def store(self, noticed: Sequence[Noticed], *, is_timed: bool) -> None:
        """Without `is_timed` the clock has stepped back, so that the seconds since the last reading are unknown."""
        step = self._states.store(self._fabric, self._time)
        self._ids = step.ids
        nodes = {id: node for node, id in step.ids.items()} if step.changed or noticed else {}
        self._take_reach()
        if self.is_cut_off:
            self._unread.update(id for id, _ in step.changed if id not in nodes)
        elif step.changed and not self._is_first:
            self._store_changes(step)
            self._store_rates_on_return(step)
        told_of = self._store_notices(noticed)
        ports = {key: nodes[key[0]].ports.get(key[1]) if key[0] in nodes else None for key in sorted(step.changed)}
        # The reading has the last word on those too, since a notice may have been lost.
        checked = {(id, number): nodes[id].port_at(number) for id, number in told_of if id in nodes}
        self._store_cables({key: port for key, port in (checked | ports).items() if key[1] != WHOLE_NODE}, nodes)
        if not self._is_first:
            self._store_errors({key: port for key, port in ports.items() if port and port.counters})
        disabled = [key for key, port in ports.items() if port and port.physical_state == PhysicalState.DISABLED]
        absent = {id for id, _ in step.changed if id not in nodes} - self._unread
        self._outages.find_causes(absent, disabled)
        self._store_waits(is_timed=is_timed)

    def _take_reach(self) -> None:
        switches = len(self._fabric.switches)
        row = self._db.execute("SELECT value FROM settings WHERE name = 'switches'").fetchone()
        known, seen = json.loads(row[0]) if row else (0, self._earliest)
        self._compared = min(seen, self._earliest)
        self.is_cut_off = 2 * switches < known and self._time - self._compared < _GONE_FOR_GOOD
        if not self.is_cut_off:
            value = json.dumps([switches, self._time])
            self._db.execute("INSERT OR REPLACE INTO settings VALUES ('switches', ?)", (value,))

    def _store_changes(self, step: StoredChanges) -> None:
        """Compares only the ports that changed, with their peers, since a whole reading takes long to rebuild."""
        keys = None if self._fabric.has_planes or self._compared < self._earliest else self._around(step)
        before, old_ids = fabric_of(self._states.records_at(keys, self._compared), self._compared)
        after, new_ids = fabric_of(self._states.records_at(keys, self._time), self._time)
        ids = old_ids | new_ids
        for change in diff(before, after):
            if change.kind is Kind.NODE_UNREACHABLE and isinstance(change.old, Node):
                self._unread.update(ids[node] for node in change.old.chips or [change.old])
            if change.kind not in _IN_OTHER_TABLES or self._is_a_newcomer(change, ids):
                place = (ids[change.ports[0].node], change.ports[0].number) if change.ports else None
                if not (place and self._ends_an_outage(change, place)):
                    self._store_change(change, place, self._compared, self._time)

    def _ends_an_outage(self, change: Change, place: Key) -> bool:
        """A link that has just come back needs a moment until the subnet manager has made it Active."""
        if change.kind is not Kind.STATE or change.new not in (PortState.ARMED, PortState.ACTIVE):
            return False
        cable = self._outages.cable_at(place)
        query = "SELECT 1 FROM outages WHERE cable = ? AND up >= ?"
        return bool(cable and self._db.execute(query, (cable.id, self._time - TOGETHER)).fetchone())

    def _store_rates_on_return(self, step: StoredChanges) -> None:
        """A link that was down at the last reading is compared with itself as it was when it was last up."""
        linked = {key: new.peer for key, new in step.records.items() if isinstance(new, schema.SavedPort) and new.peer}
        last = self._states.records_at(linked, self._compared)
        by_time: dict[float, set[Key]] = defaultdict(set)
        for key, peer in linked.items():
            was = last.get(key)
            if key > peer or (isinstance(was, schema.SavedPort) and was.peer):
                continue
            times = [self._states.last_linked(end, self._time) for end in (key, peer)]
            if all(times):
                by_time[max(filter(None, times))].update((key, peer))
        for then, ends in by_time.items():
            keys = ends | {(id, port) for id, _ in ends for port in (WHOLE_NODE, 0)} | {HEADER}
            before, _ = fabric_of(self._states.records_at(keys, then), then)
            after, ids = fabric_of(self._states.records_at(keys, self._time), self._time)
            for change in diff(before, after):
                if change.kind in (Kind.WIDTH, Kind.SPEED):
                    port = change.ports[0]
                    self._store_change(change, (ids[port.node], port.number), self._compared, self._time)

    def _is_a_newcomer(self, change: Change, ids: Mapping[Node, int]) -> bool:
        if change.kind is not Kind.NODE_ADDED or not isinstance(change.new, Node):
            return False
        query = "SELECT 1 FROM states WHERE node = ? AND port = ? AND since < ?"
        return not self._db.execute(query, (ids[change.new], WHOLE_NODE, self._time)).fetchone()

    def _around(self, step: StoredChanges) -> set[Key]:
        keys = step.changed | {(id, 1) for id, port in step.changed if port == WHOLE_NODE}
        records: list[Record | None] = [*self._states.records_at(keys, self._earliest).values(), *step.records.values()]
        keys |= {record.peer for record in records if isinstance(record, schema.SavedPort) and record.peer}
        keys |= {(id, port) for id, _ in keys for port in (WHOLE_NODE, 0)}
        # An adapter that was only renamed needs a port, whichever it has.
        query = "SELECT node, port FROM latest WHERE node = ? AND port BETWEEN 1 AND 4"
        lone = {id for id, port in step.changed if port == WHOLE_NODE}
        return keys | {row for id in lone for row in self._db.execute(query, (id,))} | {HEADER}

    def _store_change(self, change: Change, place: Key | None, earliest: float, time: float) -> None:
        row = (
            time,
            earliest,
            change.kind,
            *(place or (None, None)),
            _json(change.old),
            _json(change.new),
            change.message,
        )
        self._db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _store_notices(self, noticed: Sequence[Noticed]) -> list[Key]:
        """Returns the ends of the cables that they told of."""
        ends: list[Key] = []
        for time, change in noticed:
            sockets = [socket for port in change.ports if (socket := self._states.socket_of(port))]
            time = min(time, self._time)
            if change.kind in _ONLY_NOTICES_TELL:
                self._store_change(change, sockets[0] if sockets else None, time, time)
            elif cable := next(filter(None, map(self._outages.cable_at, sockets)), None):
                ends += cable.a, cable.b
                if change.kind is Kind.LINK_DOWN:
                    self._outages.fall(cable, time)
                elif change.kind is Kind.LINK_UP:
                    self._outages.rise(cable, time)
        return ends

    def _socket(self, port: Port) -> Key:
        return self._ids[port.node.box], socket_number(port)

    def _store_cables(self, changed: Mapping[Key, Port | None], nodes: Mapping[int, Node]) -> None:
        links = dict.fromkeys(Link.at(port).cable for port in changed.values() if port and port.peer)
        up: set[Key] = set()
        for link in (link for link in links if not (link.b.node.is_aggregation_node or link.a.is_inside_box)):
            cable, is_new = self._outages.connect(self._socket(link.a), self._socket(link.b), _serial_number(link))
            self._outages.rise(cable)
            up.update((cable.a, cable.b))
            if is_new and not self._is_first and all(self._was_there(port.node) for port in link):
                change = Change(Kind.CABLE_ADDED, None, link, f"{link} is new")
                self._store_change(change, cable.a, self._earliest, self._time)
        sockets = {self._socket(port) if port else key for key, port in changed.items() if key[1]} - up
        unread = Unread(self._fabric)
        for cable in set(filter(None, map(self._outages.cable_at, sockets))):
            if self._is_down(cable, nodes, unread):
                self._outages.fall(cable)

    def _was_there(self, node: Node) -> bool:
        return bool(self._states.records_at([(self._ids[node], WHOLE_NODE)], self._compared))

    def _is_down(self, cable: StoredCable, nodes: Mapping[int, Node], unread: Unread) -> bool:
        """Unread is not gone."""
        ports = [nodes[id].port_at(number) for id, number in (cable.a, cable.b) if id in nodes]
        if ports:
            return any(
                not port.is_linked and (port.state == PortState.DOWN or not unread.hides(port)) for port in ports
            )
        return self._unread.isdisjoint((cable.a[0], cable.b[0]))

    def _store_errors(self, ports: Mapping[Key, Port]) -> None:
        """A counter that was cleared gives no growth, and a replaced device has no earlier counters."""
        falls: dict[StoredCable, dict[Key, int]] = defaultdict(dict)
        since: dict[StoredCable, float] = {}
        for key, port in ports.items():
            grown, earliest = self._growth(key, port)
            cable = self._outages.cable_at(self._socket(port)) if grown else None
            rows = [(*key, self._time, name, earliest, count, cable and cable.id) for name, count in grown.items()]
            self._db.executemany("INSERT OR REPLACE INTO errors VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            if cable and (count := grown.get("link_downed_counter")):
                socket = self._socket(port)
                falls[cable][socket] = max(count, falls[cable].get(socket, 0))
                since[cable] = min(earliest, since.get(cable, earliest))
        for cable, by_end in falls.items():
            is_restarted = any(self._has_lost_its_falls(key, ports[key]) for key in (cable.a, cable.b) if key in ports)
            self._outages.count(cable, by_end, since[cable], is_restarted=is_restarted)

    def _has_lost_its_falls(self, key: Key, port: Port) -> bool:
        last = self._states.last_counters(key, self._time)
        was = last[1].counters[_COLUMNS["link_downed_counter"]] if last and last[1].counters else None
        now = port.counters.link_downed_counter if port.counters else None
        return was is not None and now is not None and now < was

    def _growth(self, key: Key, port: Port) -> tuple[dict[str, int], float]:
        """Each error counter's growth, and since when."""
        last = self._states.last_counters(key, self._time)
        if last is None or last[1].counters is None or port.counters is None:
            return {}, self._earliest
        peer = (self._ids[port.peer.node], port.peer.number) if port.peer else None
        if last[1].peer != peer and self._shares_guid(port.node):
            return {}, self._earliest  # the earlier counters may be another holder's
        ended, counts = last[0], last[1].counters
        grown = {name: growth(counts[column], port.counters.get(name)) for name, column in _COLUMNS.items()}
        stopped = last[1].saturated  # a wider counter may have been read since, which was higher all along
        grown = {name: count for name, count in grown.items() if name not in stopped}
        return {name: count for name, count in grown.items() if count}, min(ended, self._earliest)

    def _shares_guid(self, node: Node) -> bool:
        query = "SELECT 1 FROM nodes WHERE guid = ? AND holder > 0"
        return bool(self._db.execute(query, (guid_text(node.guid),)).fetchone())

    def _store_waits(self, *, is_timed: bool) -> None:
        """PortXmitWait always grows, so only its last value is kept, and the spans in which it grew fast."""
        ids = self._ids
        now = {
            ids[node] << 8 | number: wait
            for node in self._fabric.nodes
            for number, port in node.ports.items()
            if port.counters and (wait := port.counters.port_xmit_wait) is not None
        }
        row = self._db.execute("SELECT value FROM settings WHERE name = 'waits'").fetchone()
        packed = msgspec.msgpack.encode(now)
        if row and row[0] == packed:
            return
        self._db.execute("INSERT OR REPLACE INTO settings VALUES ('waits', ?)", (packed,))
        seconds = self._time - self._earliest
        last = msgspec.msgpack.decode(row[0]) if row and is_timed else {}
        for place, wait in now.items():
            if wait - last.get(place, wait) > CONGESTED * seconds:
                self._store_wait(divmod(place, 256), (wait - last[place]) / seconds)

    def _store_wait(self, key: Key, rate: float) -> None:
        update = "UPDATE waits SET ended = ?, peak = max(peak, ?) WHERE ended = ? AND node = ? AND port = ?"
        if not self._db.execute(update, (self._time, rate, self._earliest, *key)).rowcount:
            self._db.execute(
                "INSERT OR REPLACE INTO waits VALUES (?, ?, ?, ?, ?)", (*key, self._earliest, self._time, rate)
            )


def _serial_number(link: Link) -> str | None:
    modules = (quality.module for quality in map(facets.PHY.of, link) if quality)
    return next((module.serial_number for module in modules if module and module.serial_number), None)


def _json(value: object) -> str | None:
    return None if value is None else json.dumps(_plain(value))


def _plain(value: object) -> object:
    if isinstance(value, Node):
        return {"guid": guid_text(value.guid), "name": value.name}
    if isinstance(value, Port):
        return value.to_json()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, int | str):
        return value
    if isinstance(value, Link | set | range) or type(value) is tuple:
        assert isinstance(value, Iterable)
        return [_plain(each) for each in value]
    if state := getattr(value, "sm_state", None):
        return state.label
    return getattr(value, "name", None)
