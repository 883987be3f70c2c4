"""One fabric's history file."""

from __future__ import annotations

import getpass
import os
import sqlite3
import time as clock
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple, Self

from ibmad.errors import InputError, NotFoundError
from ibmad.fabric.model import Fabric, Port
from ibmad.formats.files import FilePath
from ibmad.history import database
from ibmad.history.adding import Addition, Noticed
from ibmad.history.outages import cable_at
from ibmad.history.states import Key, States
from ibmad.text import moment

DAY = 86_400.0
AUDITS_REACH = 3_900.0
"""Audits that are at most so many seconds apart count as one look, since the counters tell what fell between them."""
_TICK = 0.001
_ROUNDING = 1e-6
"""A snapshot gives its time to the microsecond."""


class BlindSpell(NamedTuple):
    """A time in which nobody was looking, or could not read all of the fabric."""

    began: float
    ended: float
    is_partial: bool = False
    """Part of the fabric was read."""


class Action(StrEnum):
    """What somebody did to a port. A link that falls after any but a note is not at fault."""

    NOTE = "note"
    DISABLE = "disable"
    QUARANTINE = "quarantine"
    """A disable, for the link's own faults."""
    ENABLE = "enable"
    RESET = "reset"
    CHANGE = "change"


class History:
    """One fabric's history file. Close it, or use it in a `with` block.

    With `create`, a file that does not exist is begun. One that is empty, a newer ibmad's or no history is refused and
    left as it is. So is a reading of another fabric, or a simulated one for a real fabric's history.

    Programs that share the file take turns, and wait up to a minute for one. After a writer was killed in the midst of
    a commit, a user who may only read must wait until one who may write has opened the file.

    Where a counter was cleared or has stopped, or a device was replaced, only the growth that is certain is kept. If
    the clock steps back, readings keep their order. If it leaps ahead and returns, what was kept meanwhile is moved
    back. What is older than `keep_days` is dropped at each day's first reading, not counting the longest gap.
    """

    def __init__(self, path: FilePath, *, create: bool = False) -> None:
        self.path = path
        """The SQLite file."""
        self.db = database.connect(path, create=create)
        """@private The open database."""
        self.states = States(self.db)
        """@private The stored states of the fabric."""
        self._version: int | None = None
        self._look: int | None = None
        """The row that this writer last extended."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. A `with` block does this at its end."""
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One consistent view, or one change that is made whole or not at all."""
        with database.failing_as_file(self.path):
            try:
                with database.transaction(self.db, write=write):
                    (version,) = self.db.execute("PRAGMA data_version").fetchone()
                    if version != self._version:
                        self.states.forget()
                        self._version = version
                    yield self.db
            except BaseException:
                self.states.forget()
                raise

    @property
    def span(self) -> tuple[float, float] | None:
        """The times of its first reading and its last. None while it is empty."""
        with self.transaction() as db:
            first, last = db.execute("SELECT (SELECT min(began) FROM looks), (SELECT max(ended) FROM looks)").fetchone()
        return None if last is None else (first, last)

    def add(
        self, fabric: Fabric, noticed: Sequence[Noticed] = (), *, began: float | None = None, every: float | None = None
    ) -> float | None:
        """Adds a reading of the whole fabric at its `time`, and returns the time that it was kept under.

        `every` is the seconds between the readings of a writer that keeps watching. `began` is when this reading did:
        one that another writer has overtaken meanwhile is left out, as is one without nodes, and gives None.
        """
        fabric.require_whole("kept in a history")
        if not fabric.nodes:
            return None
        with self.transaction(write=True):
            self.refuse_other(fabric)
            last = span[1] if (span := self.span) else None
            time = fabric.time or clock.time()
            if last is not None and time <= last and fabric.source == "file":
                raise InputError(f"{self.path} holds a later reading already: add snapshots oldest first")
            if last is not None and began is not None and began < last <= max(time, clock.time()):
                return None  # its older counters would seem to have been cleared
            is_timed = last is None or time > last
            if last is not None and not is_timed:  # a clock that steps back reorders nothing
                last = self._undo_leap(last, time)
                time = max(time, last + _TICK)
                noticed = [each._replace(time=time) for each in noticed]
            addition = Addition(self.db, self.states, fabric, last, time)
            addition.store(noticed, is_timed=is_timed)
            self._note_look(fabric, time, every, is_whole=fabric.complete and not addition.is_cut_off)
            self.db.execute("INSERT INTO readings VALUES (?)", (time,))
            if last is not None and time // DAY != last // DAY:
                self._drop_old(time)
        return time

    def _undo_leap(self, last: float, now: float) -> float:
        """Returns the last reading's time, after moving back what was kept while the clock was ahead.

        A clock that comes back into a gap had made that gap by leaping, if all that follows fits in before now.
        """
        query = (
            "SELECT (SELECT max(ended) FROM looks WHERE began < ?1), (SELECT min(began) FROM looks WHERE began >= ?1)"
        )
        before, after = self.db.execute(query, (now,)).fetchone()
        leap = last - now + _TICK
        if before is None or after is None or after - leap <= before:
            return last
        for table, columns in database.TIMES.items():
            for column in columns:
                update = f"UPDATE {table} SET {column} = max({column} - ?1, ?2) WHERE {column} > ?3"
                self.db.execute(update, (leap, before + _TICK, now))
        update = "UPDATE settings SET value = value - ? WHERE name IN ('due', 'audited') AND value > ?"
        self.db.execute(update, (leap, after - _TICK))
        return last - leap

    @property
    def keep_days(self) -> int:
        """For how many days it keeps what is over. The file holds this, so that all its writers agree."""
        with self.transaction() as db:
            return int(db.execute("SELECT value FROM settings WHERE name = 'keep_days'").fetchone()[0])

    @keep_days.setter
    def keep_days(self, days: int) -> None:
        if not isinstance(days, int) or days < 1:
            raise InputError(f"a history keeps a whole number of days from 1, not {days!r}")
        with self.transaction(write=True) as db:
            db.execute("UPDATE settings SET value = ? WHERE name = 'keep_days'", (days,))

    def socket_of(self, port: Port) -> Key | None:
        """The port as the tables name it. None if the history has never seen its node."""
        with self.transaction():
            return self.states.socket_of(port)

    def note(
        self, port: Port, text: str, action: Action = Action.NOTE, *, time: float | None = None, who: str = ""
    ) -> int:
        """Keeps what the user did to a port or its cable, for good. Returns the note's id."""
        who = who or os.environ.get("SUDO_USER") or getpass.getuser()
        with self.transaction(write=True) as db:
            if (socket := self.socket_of(port)) is None:
                raise NotFoundError(f"{self.path} has never seen {port.node}: add a reading of the fabric first")
            cable = cable_at(db, socket)
            if time is None:  # after the last reading, even if the clock has stepped back
                time = max(clock.time(), self.reading_at() + _TICK)
            row = time, who, action, *socket, cable and cable.id, text
            return db.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    @property
    def is_simulated(self) -> bool:
        """Whether it is the history of a simulated fabric."""
        with self.transaction() as db:
            return bool(db.execute("SELECT 1 FROM settings WHERE name = 'fabric' AND value = 'simulated'").fetchone())

    def refuse_other(self, fabric: Fabric) -> None:
        """Raises unless the reading is of the fabric that the history is about."""
        with self.transaction() as db:
            kind = "simulated" if fabric.taken_from == "simulated" else "real"
            row = db.execute("SELECT value FROM settings WHERE name = 'fabric'").fetchone()
            if row is None:
                return
            if row[0] != kind:
                raise InputError(f"{self.path} is the history of a {row[0]} fabric, and this one is {kind}")
            known = {node: id is not None for node, id in self.states.ids_of(fabric).items()}
            if any(known.values()) and not db.execute("SELECT 1 FROM nodes WHERE is_switch").fetchone():
                return  # it was begun while our own link was down
        has_known_switch = any(is_known for node, is_known in known.items() if node.is_switch)
        if known and not has_known_switch and 2 * sum(known.values()) <= len(known):
            raise InputError(f"{self.path} is the history of another fabric: give each fabric a file of its own")

    def _note_look(self, fabric: Fabric, time: float, every: float | None, *, is_whole: bool) -> None:
        db = self.db
        kind = "simulated" if fabric.taken_from == "simulated" else "real"
        db.execute("INSERT OR IGNORE INTO settings VALUES ('fabric', ?)", (kind,))
        columns = "SELECT id, ended, complete FROM looks"
        if every is None:
            seen_by, reach = "audit", AUDITS_REACH
            row = db.execute(f"{columns} WHERE seen_by = 'audit' ORDER BY ended DESC LIMIT 1").fetchone()
        else:
            seen_by, reach = "recorder", max(3 * every, 60)
            row = db.execute(f"{columns} WHERE id = ?", (self._look,)).fetchone()
        due = "INSERT INTO settings VALUES ('due', ?1) ON CONFLICT (name) DO UPDATE SET value = max(value, ?1)"
        db.execute(due, (time + reach,))  # without a reading by then, the recording has stopped
        is_unbroken = row is not None and time - row[1] <= reach
        if is_unbroken and row[2] == is_whole:
            db.execute("UPDATE looks SET ended = ? WHERE id = ?", (time, row[0]))
        else:
            look = row[1] if is_unbroken else time, time, seen_by, is_whole
            self._look = db.execute("INSERT INTO looks VALUES (NULL, ?, ?, ?, ?)", look).lastrowid

    def _drop_old(self, now: float) -> None:
        """Notes stay, and so does all that is still true, such as a link that is still down."""
        db = self.db
        (first,) = db.execute("SELECT min(began) FROM looks").fetchone()
        # The longest gap does not count, since a clock that has leapt ahead may have made it.
        unseen = _uncovered(db.execute("SELECT began, ended FROM looks ORDER BY began").fetchall(), first, now)
        limit = now - self.keep_days * DAY - max((ended - began for began, ended in unseen), default=0)
        if limit <= first:
            return
        newer = "SELECT max(since) FROM states WHERE node = latest.node AND port = latest.port AND since <= ?"
        superseded = db.execute(f"SELECT node, port, ({newer}) FROM latest", (limit,)).fetchall()
        db.executemany("DELETE FROM states WHERE node = ? AND port = ? AND since < ?", superseded)
        db.execute("DELETE FROM outages WHERE down < ?1 AND up < ?1", (limit,))
        for table, column in (("errors", "time"), ("changes", "time"), ("waits", "ended"), ("findings", "closed")):
            db.execute(f"DELETE FROM {table} WHERE {column} < ?", (limit,))
        db.execute("DELETE FROM readings WHERE time < ?", (limit,))
        db.execute("DELETE FROM sm_activity WHERE time < ?", (limit,))
        db.execute("DELETE FROM looks WHERE ended < ?", (limit,))
        db.execute("UPDATE looks SET began = ?1 WHERE began < ?1", (limit,))

    def fabric_at(self, time: float | None = None) -> Fabric:
        """The fabric as it was last read by then, or by now. It has error counters, but no traffic or routes."""
        with self.transaction():
            fabric = self.states.fabric_at(self.reading_at(time))
        if fabric is None:
            raise InputError(f"{self.path} is damaged: it lacks the records of that reading")
        return fabric

    def reading_at(self, time: float | None = None) -> float:
        """When the fabric was last read by then, or by now."""
        with self.transaction() as db:
            (first,) = db.execute("SELECT min(time) FROM readings").fetchone()
            latest = float("inf") if time is None else time + _ROUNDING
            (read,) = db.execute("SELECT max(time) FROM readings WHERE time <= ?", (latest,)).fetchone()
        if first is None:
            raise InputError(f"{self.path} holds no reading")
        if read is None:
            raise InputError(f"{self.path} holds no reading that is so early: its first is of {moment(first)}")
        return float(read)

    def gaps(self, since: float, until: float) -> list[BlindSpell]:
        """The parts of that time which no reading of the whole fabric covers, oldest first."""
        with self.transaction() as db:
            query = "SELECT began, ended, complete FROM looks WHERE ended >= ? AND began <= ? ORDER BY began"
            looks = db.execute(query, (since, until)).fetchall()
        unseen = _uncovered(looks, since, until)
        gaps = [BlindSpell(began, ended) for began, ended in unseen]
        whole = sorted([*(look for look in looks if look[2]), *unseen])
        return sorted(gaps + [BlindSpell(began, ended, True) for began, ended in _uncovered(whole, since, until)])


def _uncovered(spans: Sequence[Sequence[float]], since: float, until: float) -> list[tuple[float, float]]:
    holes, reached = [], since
    for began, ended, *_ in spans:
        if began > reached:
            holes.append((reached, began))
        reached = max(reached, ended)
    return [*holes, (reached, until)] if reached < until else holes
