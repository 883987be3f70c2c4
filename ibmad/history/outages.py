"""Keeps the cables that a fabric has had, and each time that one was down.

A fall may be seen three ways: by a notice, by a reading that finds the link down, and by LinkDownedCounter. It is one
row however many of them saw it. What happened to all cables of a host or switch at once is that box's doing.
"""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from math import inf, nextafter
from typing import NamedTuple

from ibmad.fabric.diff.outages import falls_of_a_restart
from ibmad.history.states import Key

TOGETHER = 300.0
"""Seconds within which a box's links fall as it restarts, and after which a port's change is no longer ours."""
_LASTING = (
    "SELECT id FROM outages WHERE cable = {cable} AND up IS NULL "
    "UNION ALL SELECT id FROM outages WHERE cable = {cable} AND up >= {since}"
)
"""A cable's outages that were not over before a time. With OR, SQLite would read all that the cable ever had."""
_SAME_NOTICE = 1.0
"""Seconds between its arrivals at two hosts."""
_FALLS_OF_A_CHANGE = 2
"""A link may train twice."""


class Cause(StrEnum):
    """Why a link was down, where that is not the link's own fault."""

    HOST = "host"
    SWITCH = "switch"
    ADMINISTRATOR = "administrator"


class SeenBy(StrEnum):
    NOTICE = "notice"
    """Its times are exact."""
    READING = "reading"
    COUNTER = "counter"
    """It was up again by the next reading, so how long it was down is unknown."""


class StoredCable(NamedTuple):
    id: int
    a: Key
    b: Key


def cable_at(db: sqlite3.Connection, socket: Key) -> StoredCable | None:
    """The cable that is in this port, or was last."""
    query = (
        "SELECT id, a_node, a_port, b_node, b_port FROM cables WHERE retired IS NULL "
        "AND (a_node = ?1 AND a_port = ?2 OR b_node = ?1 AND b_port = ?2)"
    )
    row = db.execute(query, socket).fetchone()
    return StoredCable(row[0], row[1:3], row[3:]) if row else None


class Outages:
    """The changes of one reading, which was taken at `time`. The one before it was at `earliest`."""

    def __init__(self, db: sqlite3.Connection, earliest: float, time: float) -> None:
        self._db, self._earliest, self._time = db, earliest, time
        self._fallen: dict[int, StoredCable] = {}
        (self._last_id,) = db.execute("SELECT coalesce(max(id), 0) FROM outages").fetchone()
        """Later rows are this reading's, whatever the clock has done to their times."""
        self._unplugged: set[Key] = set()
        """The ends of the cables that were up at the last reading, and have made way for others."""
        self._first_notice = time
        """It may be from before the last reading."""

    def cable_at(self, socket: Key) -> StoredCable | None:
        return cable_at(self._db, socket)

    def connect(self, a: Key, b: Key, serial_number: str | None) -> tuple[StoredCable, bool]:
        """Takes a cable that is up. Tells whether it is new, which retires any other in its ports."""
        earlier = {cable for cable in map(self.cable_at, (a, b)) if cable}
        if same := next((cable for cable in earlier if {cable.a, cable.b} == {a, b}), None):
            self._db.execute(
                "UPDATE cables SET serial_number = ?1 WHERE id = ?2 AND ?1 IS NOT NULL", (serial_number, same.id)
            )
            return same, False
        row = self._db.execute(
            "INSERT INTO cables VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL, ?)", (*a, *b, self._time, serial_number)
        )
        new = StoredCable(row.lastrowid or 0, a, b)
        rivals = earlier | self._displaced(b)
        for cable in rivals:
            query = "SELECT 1 FROM outages WHERE cable = ? AND id <= ? AND coalesce(up, ?) > ?"
            if not self._db.execute(query, (cable.id, self._last_id, inf, self._earliest)).fetchone():
                self._unplugged.update((cable.a, cable.b))
            self._retire(cable.id, new.id if self._has_moved(cable, new, serial_number, len(rivals)) else None)
        if serial_number:
            query = "SELECT id FROM cables WHERE serial_number = ? AND moved_to IS NULL AND id != ?"
            for (other,) in self._db.execute(query, (serial_number, new.id)).fetchall():
                self._retire(other, new.id)
        return new, True

    def _displaced(self, socket: Key) -> set[StoredCable]:
        """The last cable of this port, if another has taken its far end, as when two are swapped."""
        query = """
            SELECT id, a_node, a_port, retired IS NOT NULL AND moved_to IS NULL FROM cables
            WHERE b_node = ? AND b_port = ? AND first_seen < ? ORDER BY id DESC LIMIT 1
        """
        rows = self._db.execute(query, (*socket, self._time))
        return {StoredCable(id, (node, port), socket) for id, node, port, is_displaced in rows if is_displaced}

    def _has_moved(self, old: StoredCable, new: StoredCable, serial_number: str | None, rivals: int) -> bool:
        """Serial numbers tell. Without them, a cable is taken to stay with its adapter, or with its only known port."""
        (known,) = self._db.execute("SELECT serial_number FROM cables WHERE id = ?", (old.id,)).fetchone()
        if known and serial_number:
            return bool(known == serial_number)
        return rivals == 1 or old.b == new.b

    def _retire(self, cable: int, moved_to: int | None) -> None:
        self._db.execute(
            "UPDATE cables SET retired = coalesce(retired, ?), moved_to = ? WHERE id = ?", (self._time, moved_to, cable)
        )
        self._db.execute("UPDATE outages SET up = ? WHERE cable = ? AND up IS NULL", (self._time, cable))

    def fall(self, cable: StoredCable, exactly: float | None = None) -> None:
        """It is down, as a notice said at that time, or else as this reading found."""
        if exactly is not None:
            self._first_notice = min(self._first_notice, exactly)
            if self._was_told(cable, exactly) or self._sharpen(cable, exactly):
                return
        if self._db.execute("SELECT 1 FROM outages WHERE cable = ? AND up IS NULL", (cable.id,)).fetchone():
            return
        if exactly is None:
            self._add(cable, self._earliest, self._time, None, 1, SeenBy.READING)
        else:
            self._add(cable, exactly, exactly, None, 1, SeenBy.NOTICE)

    def _was_told(self, cable: StoredCable, time: float) -> bool:
        """Another recorder has had the same notice."""
        query = "SELECT 1 FROM outages WHERE cable = ? AND id <= ? AND seen_by = 'notice' AND +down <= ? AND up > ?"
        return bool(self._db.execute(query, (cable.id, self._last_id, time + _SAME_NOTICE, time)).fetchone())

    def _sharpen(self, cable: StoredCable, time: float) -> bool:
        """A notice that comes after the reading which saw the fall gives that fall its time."""
        query = "SELECT id, falls FROM outages WHERE cable = ? AND ? BETWEEN earliest AND down AND seen_by != 'notice'"
        row = self._db.execute(query, (cable.id, time)).fetchone()
        if row is None:
            return False
        if row[1] > 1:
            self._db.execute("UPDATE outages SET falls = falls - 1 WHERE id = ?", row[:1])
            return False
        update = "UPDATE outages SET earliest = ?1, down = ?1, up = NULL, seen_by = 'notice' WHERE id = ?2"
        self._db.execute(update, (time, row[0]))
        return True

    def rise(self, cable: StoredCable, exactly: float | None = None) -> None:
        time = self._time if exactly is None else exactly
        update = "UPDATE outages SET up = max(?1, down) WHERE cable = ?2 AND up IS NULL AND earliest <= ?1"
        self._db.execute(update, (time, cable.id))

    def count(
        self, cable: StoredCable, falls: Mapping[Key, int], earliest: float, *, is_restarted: bool = False
    ) -> None:
        """Takes the growth of LinkDownedCounter at its ends. Only what no other row has seen is a new one.

        One end may tell of a fall a reading later than the other. But if one `is_restarted`, that was a new fall.
        """
        falls = {socket: count - (socket in self._unplugged) for socket, count in falls.items()}
        after = nextafter(earliest, inf) if is_restarted else earliest
        query = f"""
            SELECT id, falls, counted_at, up FROM outages WHERE id IN ({_LASTING.format(cable="?1", since="?2")})
            ORDER BY down, id
        """
        rows = self._db.execute(query, (cable.id, min(after, self._first_notice))).fetchall()
        rows = [row for row in rows if row[3] is None or row[3] >= after or row[0] > self._last_id]
        at_both_ends = min(falls.get(cable.a, 0), falls.get(cable.b, 0))
        unseen = {}
        for end, socket in zip("ab", (cable.a, cable.b), strict=True):
            left = falls.get(socket, 0)
            for id, seen, counted_at, up in rows:
                # What both ends have counted since is no late count of a fall that the far end had counted before.
                is_past = counted_at and up is not None and up <= earliest
                if left > (at_both_ends if is_past else 0) and end not in counted_at:
                    left -= seen
                    self._db.execute("UPDATE outages SET counted_at = counted_at || ? WHERE id = ?", (end, id))
                    self._fallen[cable.id] = cable
            if left > 0:
                unseen[end] = left
        if unseen:
            self._add(cable, earliest, self._time, self._time, max(unseen.values()), SeenBy.COUNTER, "".join(unseen))

    def _add(
        self,
        cable: StoredCable,
        earliest: float,
        down: float,
        up: float | None,
        falls: int,
        seen_by: SeenBy,
        ends: str = "",
    ) -> None:
        row = cable.id, earliest, down, up, falls, seen_by, ends
        self._db.execute("INSERT INTO outages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", row)
        self._fallen[cable.id] = cable

    def find_causes(self, absent: Iterable[int], disabled: Iterable[Key]) -> None:
        """`absent` are the nodes that are known to be gone, and `disabled` the ports that somebody has switched off."""
        gone, off = set(absent), set(disabled)
        nodes = {node for cable in self._fallen.values() for node, _ in (cable.a, cable.b)}
        query = "SELECT is_switch, box FROM nodes WHERE id = ?"
        boxes: dict[tuple[int, str], set[int]] = defaultdict(set)
        for node in nodes:
            boxes[self._db.execute(query, (node,)).fetchone()].add(node)
        for (is_switch, box), own in sorted(boxes.items()):  # a switch's restart comes last, and so overrules a host's
            self._blame(box, Cause.SWITCH if is_switch else Cause.HOST, is_gone=bool(is_switch) and own <= gone)
        for cable in self._fallen.values():
            self._excuse(cable, is_disabled=cable.a in off or cable.b in off)

    def _excuse(self, cable: StoredCable, *, is_disabled: bool) -> None:
        """A change explains a fall or two, and not a link that flaps before or after it."""
        since = self._earliest - TOGETHER
        query = "SELECT count(*) FROM notes WHERE cable = ? AND action != 'note' AND time >= ?"
        (changes,) = self._db.execute(query, (cable.id, since)).fetchone()
        left = changes * _FALLS_OF_A_CHANGE
        query = "SELECT id, falls, up FROM outages WHERE cable = ? AND down >= ? ORDER BY down, id"
        first = min(nextafter(self._earliest, inf), self._first_notice)
        for id, falls, up in self._db.execute(query, (cable.id, first)).fetchall():
            if falls <= left or (is_disabled and up is None):
                update = "UPDATE outages SET cause = ?, cause_box = NULL WHERE id = ?"
                self._db.execute(update, (Cause.ADMINISTRATOR, id))
            left -= falls

    def _blame(self, box: str, cause: Cause, *, is_gone: bool) -> None:
        """A box has restarted if all its cables fell together, and it counted none of that, as it would if it ran."""
        query = f"""
            SELECT cables.id, iif(a_node = nodes.id, 'a', 'b'), outages.id, falls, counted_at, down
            FROM nodes JOIN cables ON nodes.id IN (a_node, b_node) AND retired IS NULL
            LEFT JOIN outages ON outages.id IN ({_LASTING.format(cable="cables.id", since="?2 - ?3")})
            WHERE box = ?1
        """
        rows = self._db.execute(query, (box, self._earliest, TOGETHER)).fetchall()
        own = [(id, box) for _, end, id, _, counted_at, _ in rows if id and end in counted_at]
        self._db.executemany("UPDATE outages SET cause = NULL, cause_box = NULL WHERE id = ? AND cause_box = ?", own)
        standing = [cable for cable, _, id, _, _, _ in rows if id is None]
        fallen = [id for _, _, id, _, _, _ in rows if id]
        if standing and not is_gone and not (cause is Cause.SWITCH and self._may_be_a_rack(standing, fallen)):
            return
        # A cable that was down long before is not part of it.
        recent = [row for row in rows if row[2] and row[1] not in row[4] and row[5] >= self._earliest - TOGETHER]
        falls: dict[int, int] = defaultdict(int)
        for cable, _, _, count, _, _ in recent:
            falls[cable] += count
        if cause is Cause.SWITCH and not is_gone and len(falls) < 2:
            return
        alike = falls_of_a_restart(falls, len(falls))
        update = "UPDATE outages SET cause = ?, cause_box = ? WHERE id = ? AND coalesce(cause, 'host') = 'host'"
        self._db.executemany(update, [(cause, box, id) for cable, _, id, _, _, _ in recent if cable in alike])

    def _may_be_a_rack(self, standing: list[int], fallen: list[int]) -> bool:
        """If a switch restarts with its hosts between two readings, no counter is left to tell of their links."""
        to_host = "SELECT 1 FROM cables JOIN nodes ON nodes.id = b_node WHERE cables.id = ? AND NOT is_switch"
        counted = "SELECT 1 FROM outages WHERE id = ? AND seen_by = 'counter'"
        are_counted = all(self._db.execute(counted, (id,)).fetchone() for id in fallen)
        return are_counted and all(self._db.execute(to_host, (cable,)).fetchone() for cable in standing)
