"""The SQLite file: its schema, and which files are taken for one.

Times are seconds since 1970, so summer time changes nothing. SQLite keeps the comments within a CREATE TABLE, so that
`sqlite3 FILE .schema` explains the file to whoever queries it.

It keeps SQLite's rollback journal. A write-ahead log would need shared memory, which a user who may only read the
folder cannot make, and which does not work over NFS.
"""

from __future__ import annotations

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ibmad.errors import FileError, InputError
from ibmad.formats.files import HISTORY_MARK, FilePath

APPLICATION_ID = int.from_bytes(HISTORY_MARK)
VERSION = 1
PATIENCE = 60.0
"""Seconds to wait for another writer or a reader."""

KEEP_DAYS = 366

SCHEMA = """
CREATE TABLE settings (
    -- keep_days, and what ibmad keeps for itself.
    name TEXT PRIMARY KEY, value,
    CONSTRAINT keep_days_is_a_whole_number_from_1 CHECK (name != 'keep_days' OR typeof(value) = 'integer' AND value > 0)
) WITHOUT ROWID;
CREATE TABLE looks (
    -- An unbroken run of readings. Time outside them is a gap.
    id INTEGER PRIMARY KEY, began REAL NOT NULL, ended REAL NOT NULL, seen_by TEXT NOT NULL, complete INTEGER NOT NULL
);
CREATE INDEX looks_by_end ON looks (ended);
CREATE TABLE readings (
    -- A sweep or an audit that was kept.
    time REAL PRIMARY KEY
) WITHOUT ROWID;
CREATE TABLE sm_activity (
    -- Each subnet manager's node, port and ActCount at that reading, as JSON.
    time REAL PRIMARY KEY, counts TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE nodes (
    -- A node that was ever seen. holder tells equal GUIDs apart, and box is its host's name or its switch's GUID.
    id INTEGER PRIMARY KEY, guid TEXT NOT NULL, holder INTEGER NOT NULL, name TEXT NOT NULL, box TEXT NOT NULL,
    is_switch INTEGER NOT NULL, serial_number TEXT, UNIQUE (guid, holder)
);
CREATE INDEX nodes_by_box ON nodes (box);
CREATE TABLE states (
    -- A port's record as in a snapshot, from since on. Port -1 is the node itself, and NULL means not seen.
    node INTEGER NOT NULL, port INTEGER NOT NULL, since REAL NOT NULL, record TEXT, PRIMARY KEY (node, port, since)
) WITHOUT ROWID;
CREATE TABLE latest (
    -- What ibmad compares the next reading with.
    node INTEGER NOT NULL, port INTEGER NOT NULL, digest BLOB, PRIMARY KEY (node, port)
) WITHOUT ROWID;
CREATE TABLE cables (
    -- Two ports that were joined, until retired.
    id INTEGER PRIMARY KEY, a_node INTEGER NOT NULL, a_port INTEGER NOT NULL, b_node INTEGER NOT NULL,
    b_port INTEGER NOT NULL, first_seen REAL NOT NULL, retired REAL, moved_to INTEGER, serial_number TEXT
);
CREATE INDEX cables_by_a ON cables (a_node, a_port);
CREATE INDEX cables_by_b ON cables (b_node, b_port);
CREATE TABLE outages (
    -- A cable's falls between earliest and down. up is NULL while it is down.
    -- cause is host, switch or administrator, or NULL if the cable fell by itself.
    id INTEGER PRIMARY KEY, cable INTEGER NOT NULL, earliest REAL NOT NULL, down REAL NOT NULL, up REAL,
    falls INTEGER NOT NULL, seen_by TEXT NOT NULL, counted_at TEXT NOT NULL DEFAULT '', cause TEXT, cause_box TEXT
);
CREATE INDEX outages_by_time ON outages (down);
CREATE INDEX outages_by_end ON outages (up);
CREATE INDEX outages_by_cable ON outages (cable, down);
CREATE INDEX outages_by_cable_and_end ON outages (cable, up);
CREATE TABLE errors (
    -- An error counter's growth between earliest and time.
    node INTEGER NOT NULL, port INTEGER NOT NULL, time REAL NOT NULL, counter TEXT NOT NULL, earliest REAL NOT NULL,
    growth INTEGER NOT NULL, cable INTEGER, PRIMARY KEY (node, port, time, counter)
) WITHOUT ROWID;
CREATE INDEX errors_by_time ON errors (time);
CREATE TABLE waits (
    -- A time of congestion. peak is in PortXmitWait ticks a second.
    node INTEGER NOT NULL, port INTEGER NOT NULL, began REAL NOT NULL, ended REAL NOT NULL, peak REAL NOT NULL,
    PRIMARY KEY (node, port, began)
) WITHOUT ROWID;
CREATE INDEX waits_by_end ON waits (ended);
CREATE TABLE changes (
    -- Any other change, of a kind that diff or events knows. old and new are JSON.
    id INTEGER PRIMARY KEY, time REAL NOT NULL, earliest REAL NOT NULL, kind TEXT NOT NULL, node INTEGER, port INTEGER,
    old TEXT, new TEXT, message TEXT NOT NULL
);
CREATE INDEX changes_by_time ON changes (time);
CREATE INDEX changes_by_node ON changes (node, time);
CREATE TABLE notes (
    -- What somebody wrote or did.
    id INTEGER PRIMARY KEY, time REAL NOT NULL, who TEXT NOT NULL, action TEXT NOT NULL, node INTEGER NOT NULL,
    port INTEGER, cable INTEGER, text TEXT NOT NULL
);
CREATE TABLE findings (
    -- An audit's finding, until closed.
    id INTEGER PRIMARY KEY, identity TEXT NOT NULL, opened REAL NOT NULL, closed REAL, severity TEXT NOT NULL,
    name TEXT NOT NULL, message TEXT NOT NULL, details TEXT NOT NULL
);
CREATE INDEX findings_open ON findings (identity) WHERE closed IS NULL;
"""
TIMES = {
    "looks": ("began", "ended"),
    "readings": ("time",),
    "sm_activity": ("time",),
    "states": ("since",),
    "cables": ("first_seen", "retired"),
    "outages": ("earliest", "down", "up"),
    "errors": ("time", "earliest"),
    "waits": ("began", "ended"),
    "changes": ("time", "earliest"),
    "notes": ("time",),
    "findings": ("opened", "closed"),
}
"""The columns that hold a time, by table."""


def connect(path: FilePath, *, create: bool) -> sqlite3.Connection:
    """Opens a history, for writing where the user may write it. Any other file is refused and left as it is."""
    file = Path(os.path.realpath(path))
    with failing_as_file(path):
        try:
            if create and not file.exists():
                _make(file)
            is_there = file.exists()
        except OSError as error:
            raise FileError(f"cannot use the history {path}: {error.strerror}") from None
        if not is_there:
            raise FileError(f"cannot read {path}: there is no such history. `ibmad audit --history` begins one")
        if not file.is_file():
            raise InputError(f"{path} is no ibmad history: name a file")
        if not file.stat().st_size:
            raise InputError(f"{path} is empty, and no ibmad history: name one, or a file that does not exist yet")
        # Opened as usual, another program's database would have its journal or log played into it.
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro&immutable=1", uri=True)) as glance:
            glance.execute("PRAGMA writable_schema = ON")  # or a file that a commit is extending would seem damaged
            _refuse_others(glance, path)
        # SQLite falls back to reading. A reader writes if it may, to roll back what a killed writer has left.
        uri = f"{file.as_uri()}?mode=rw"
        return sqlite3.connect(uri, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)


def _make(file: Path) -> None:
    """The file appears whole or not at all, so that no kill, full disk or rival leaves an empty one."""
    journal = Path(f"{file}-journal")
    if journal.exists() and not file.exists():
        raise FileError(f"{journal} is part of a history that is gone: move it to where that is, or delete it")
    with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder:
        draft = Path(folder, file.name)
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(
                f"BEGIN; {SCHEMA} INSERT INTO settings VALUES ('keep_days', {KEEP_DAYS});"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT"
            )
        with suppress(FileExistsError):  # another writer was quicker
            file.hardlink_to(draft)


def _refuse_others(db: sqlite3.Connection, path: FilePath) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path} is no ibmad history")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) != VERSION:
        raise InputError(f"{path} is a history of version {version}, and this ibmad knows {VERSION}")


@contextmanager
def transaction(db: sqlite3.Connection, *, write: bool = True) -> Iterator[None]:
    """All or nothing. A reader sees one state of the file throughout. Within another, it is part of that one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def failing_as_file(path: FilePath) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_NOTADB:
            raise InputError(f"{path} is no ibmad history") from None
        if code == sqlite3.SQLITE_READONLY_ROLLBACK:
            raise FileError(
                f"a writer of {path} was interrupted. Nothing is lost, and you can read it again "
                "once its next reading is added, or a user who may write it has opened it"
            ) from None
        raise FileError(f"cannot use the history {path}: {error}") from None
