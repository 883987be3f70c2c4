"""The file outlives its writers, is shared with others, and is never mistaken for another."""

import os
import re
import resource
import shutil
import signal
import sqlite3
import tempfile
import time
import traceback
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

from ibmad.errors import FileError, InputError
from ibmad.fabric.diff import diff
from ibmad.formats.snapshot.writer import write_snapshot
from ibmad.history import database
from ibmad.history.file import History
from ibmad.wire.mad import MgmtClass
from tests.support.days import START
from tests.support.outside import ROOT
from tests.support.world import World, command

NOBODY = 65534
ERRORS = "SELECT total(growth) FROM errors WHERE counter = 'symbol_error_counter'"


def start(work, *args):
    """Runs it in a child process, whose id is returned."""
    if pid := os.fork():
        return pid
    try:
        work(*args)
    except BaseException:
        os.write(2, traceback.format_exc().encode())
        os._exit(1)
    os._exit(0)


def status_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def reading(world, number):
    """Each has one more error and one more fall than the last."""
    for port in (end := world["leaf2"].ports[7], end.peer):
        port.counters["link_downed_counter"] = number
    end.counters["symbol_error_counter"] = number
    fabric = world.ib.sweep()
    fabric.time = START + 30 * number
    return fabric


def last_whole_reading(history):
    """Its number, on which all tables must agree."""
    with history.transaction() as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        number = round((history.span[1] - START) / 30)
        assert db.execute(ERRORS).fetchone() == db.execute("SELECT total(falls) FROM outages").fetchone() == (number,)
        leaf = next(node for node in history.fabric_at().nodes if node.name == "leaf2")
    assert leaf.ports[7].counters.symbol_error_counter == number
    return number


def add(path, *fabrics):
    with History(path, create=True) as history:
        for fabric in fabrics:
            history.add(fabric)


@pytest.mark.slow
def test_a_writer_is_killed_before_each_statement(small, tmp_path):
    readings = [reading(small, number) for number in range(3)]

    def write(path, statement):
        with History(path) as history:
            statements = count()
            history.db.set_trace_callback(lambda _: next(statements) == statement and die())
            history.add(readings[2])

    add(path := tmp_path / "fabric.db", *readings[:2])
    for statement in count():
        if (status := status_of(start(write, path, statement))) == 0:
            break
        assert status == -signal.SIGKILL
        with History(path) as history:
            assert last_whole_reading(history) == 1
    assert statement > 20
    with History(path) as history:
        assert last_whole_reading(history) == 2


def write_up_to(size, path, fabric, *, dying):
    """The kernel ends the process, or refuses, at its first write beyond that size in any file."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if dying else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        add(path, fabric)
    except FileError:
        os._exit(3)


@pytest.mark.slow
@pytest.mark.parametrize("dying", [True, False], ids=["killed", "disk full"])
@pytest.mark.parametrize("earlier", [0, 2], ids=["new", "old"])
def test_a_write_ends_at_each_page(small, tmp_path, dying, earlier):
    readings = [reading(small, number) for number in range(earlier + 1)]
    path = tmp_path / "fabric.db"
    if earlier:
        add(path, *readings[:-1])
    for size in count(0, 4096):
        status = status_of(start(lambda size=size: write_up_to(size, path, readings[-1], dying=dying)))
        if status == 0:
            break
        assert status == (-signal.SIGXFSZ if dying else 3)
        if path.exists():
            with History(path) as history:
                assert last_whole_reading(history) == 1 if earlier else history.span is None
    assert size > 40_000
    with History(path) as history:
        assert last_whole_reading(history) == earlier


def test_a_writer_goes_on_once_the_disk_has_room(days):
    days.history.add(reading(days.world, 0))
    days.rows("PRAGMA max_page_count = 1")
    with pytest.raises(FileError, match="full"):
        for number in range(1, 100):
            days.history.add(reading(days.world, number))
    assert last_whole_reading(days.history) == number - 1
    days.rows("PRAGMA max_page_count = 100000")
    days.history.add(reading(days.world, number))
    assert last_whole_reading(days.history) == number


@pytest.mark.slow
def test_writers_begin_and_fill_one_file_together(small, tmp_path):
    """The fabric's errors are the milliseconds of a clock that they share."""
    path, origin = tmp_path / "fabric.db", time.monotonic()

    def write():
        with History(path, create=True) as history:
            for _ in range(25):
                began = time.time()
                small["leaf2"].ports[7].counters["symbol_error_counter"] = int(1000 * (time.monotonic() - origin))
                history.add(small.ib.sweep(), began=began, every=30)

    assert [status_of(pid) for pid in [start(write) for _ in range(3)]] == [0, 0, 0]
    with History(path) as history:
        first, last = (
            next(node for node in history.fabric_at(moment).nodes if node.name == "leaf2").ports[7].counters
            for moment in history.span
        )
        assert history.db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert history.db.execute(ERRORS).fetchone()[0] == last.symbol_error_counter - first.symbol_error_counter > 0
    assert list(tmp_path.iterdir()) == [path]


def test_two_writers_take_turns(days):
    with History(days.path) as other:
        for number in range(6):
            (other if number % 2 else days.history).add(reading(days.world, number))
        assert last_whole_reading(other) == last_whole_reading(days.history) == 5


@pytest.fixture
def public():
    """A history's path in a folder that all may read, unlike pytest's."""
    if os.getuid():
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder, "fabric.db")


@pytest.mark.slow
def test_a_user_who_may_only_read_queries_while_it_is_written(small, public):
    readings = [reading(small, number) for number in range(41)]
    add(public, readings[0])

    def read():
        os.setuid(NOBODY)
        signal.alarm(60)
        seen = [0]
        while seen[-1] < 40:
            with History(public) as history:
                seen.append(last_whole_reading(history))
        assert seen == sorted(seen)
        with pytest.raises(FileError, match="readonly"), History(public) as history:
            history.keep_days = 1

    reader = start(read)
    add(public, *readings[1:])
    assert status_of(reader) == 0


def die_in_a_commit(path, fabric):
    """Its journal is whole, and the file half written."""
    assert status_of(start(lambda: write_up_to(path.stat().st_size - 8192, path, fabric, dying=True))) < 0
    assert Path(f"{path}-journal").exists()


def test_that_user_is_told_of_a_killed_writer(small, public):
    add(public, reading(small, 0), reading(small, 1))
    die_in_a_commit(public, reading(small, 2))

    def read():
        os.setuid(NOBODY)
        with History(public) as history:
            assert last_whole_reading(history) == 2

    def read_in_vain():
        with pytest.raises(FileError, match="Nothing is lost"):
            read()

    assert status_of(start(read_in_vain)) == 0
    add(public, reading(small, 2))
    assert status_of(start(read)) == 0


def test_a_journal_that_was_left_behind_is_not_played_into_a_new_file(small, tmp_path):
    add(path := tmp_path / "fabric.db", reading(small, 0), reading(small, 1))
    die_in_a_commit(path, reading(small, 2))
    path.unlink()
    with left_alone(tmp_path), pytest.raises(FileError, match="history that is gone"):
        History(path, create=True)


@contextmanager
def left_alone(folder):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = contents()
    yield
    assert contents() == before


def database_of_another(path, *statements):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(";".join(statements))


def killed_with_a_log(path):
    def write():
        db = sqlite3.connect(path)
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mail (text)")
        die()

    status_of(start(write))
    assert Path(f"{path}-wal").stat().st_size


def newer(path):
    History(path, create=True).close()
    database_of_another(path, f"PRAGMA user_version = {database.VERSION + 1}")


OTHERS = {
    "empty": (Path.touch, "is empty"),
    "one byte": (lambda path: path.write_text("\n"), "no ibmad history"),
    "folder": (Path.mkdir, "no ibmad history"),
    "pipe": (os.mkfifo, "no ibmad history"),
    "dump": (lambda path: shutil.copy(ROOT / "fixtures/small.net", path), "no ibmad history"),
    "snapshot": (lambda path: write_snapshot(path, World().ib.sweep()), "no ibmad history"),
    "database": (lambda path: database_of_another(path, "CREATE TABLE looks (id)"), "no ibmad history"),
    "database without tables": (lambda path: database_of_another(path, "PRAGMA user_version = 1"), "no ibmad history"),
    "database with a log": (killed_with_a_log, "no ibmad history"),
    "newer": (newer, "version 2, and this ibmad knows 1"),
}


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(("make", "message"), OTHERS.values(), ids=OTHERS)
def test_any_other_file_is_refused_and_left(tmp_path, make, message, create):
    make(path := tmp_path / "fabric.db")
    with left_alone(tmp_path), pytest.raises(InputError, match=message):
        History(path, create=create)


@pytest.mark.parametrize("name", ["audit", "history"])
@pytest.mark.parametrize(("make", "message"), OTHERS.values(), ids=OTHERS)
def test_the_commands_refuse_it_too(small, tmp_path, make, message, name):
    make(path := tmp_path / "fabric.db")
    with left_alone(tmp_path):
        result = command(name, "--history", path) if name == "history" else small.run(name, "--history", path)
    assert result.status == 3
    assert message in result.out + result.err or "is a directory" in result.err


def test_a_history_that_was_cut_short_is_refused_and_left(small, tmp_path):
    add(path := tmp_path / "fabric.db", reading(small, 0))
    os.truncate(path, path.stat().st_size // 2)
    with left_alone(tmp_path), pytest.raises(FileError, match="malformed"):
        add(path, reading(small, 1))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileError, match=r"absent/fabric\.db: No such file"):
        History(tmp_path / "absent/fabric.db", create=True)


def test_any_name_will_do(small, tmp_path):
    add(path := tmp_path / "a b?mode=ro#%41.db", reading(small, 0))
    assert list(tmp_path.iterdir()) == [path]


def test_another_fabric_is_refused(days):
    days.read()
    with left_alone(days.path.parent), pytest.raises(InputError, match="another fabric"):
        days.history.add(World().ib.sweep())


@pytest.mark.parametrize(("first", "second"), [("fabric", "simulated"), ("simulated", "fabric")])
def test_a_simulation_is_never_mixed_with_its_fabric(days, first, second):
    days.world.ib.source = first
    days.read()
    days.world.ib.source = second
    with left_alone(days.path.parent), pytest.raises(InputError, match="simulated"):
        days.read()


def test_it_holds_no_key(small, tmp_path):
    keys = 0x1122334455667788, 0x2133435465768798, 0x3144536475869708
    path = tmp_path / "fabric.db"
    small.network.sa_key = keys[2]
    for m_key in keys[:2]:
        for node in small.network.nodes:
            node.keys[MgmtClass.SUBN] = m_key
        options = "--m-key", m_key, "--sa-key", keys[2], "--show-keys"
        assert f"{m_key:x}" in small.run(*options, "portinfo", "1", "0").out
        assert small.run(*options, "audit", "--history", path).status < 3
        small.ib.engine.keys.set(MgmtClass.SUBN, m_key)
        add(path, small.ib.sweep())
        small["leaf2"].ports[7].counters["symbol_error_counter"] = 900
    data = path.read_bytes()
    assert b"port_info" in data
    assert b"sm_info" in data
    for key in keys:
        forms = key.to_bytes(8), key.to_bytes(8, "little"), b"%x" % key, b"%d" % key
        assert [form for form in forms if form in data or form in data.lower()] == []


def manual():
    return (ROOT / "docs/history.md").read_text().partition("## The file")[2]


def test_the_file_explains_its_tables_and_the_manual_gives_the_version(days):
    tables = days.rows("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
    assert tables
    assert [name for name, sql in tables if not sql.splitlines()[1].lstrip().startswith("-- ")] == []
    assert f"`user_version` is {database.VERSION}" in manual()
    assert f"{database.APPLICATION_ID:#x}" in manual()
    assert f"{database.KEEP_DAYS} days" in manual()


def test_the_manuals_statements_run(days):
    days.now = time.time() - 3600
    days.read()
    days.flap(days.world["leaf2"].ports[7], 9)
    days.restart(days.world["host4"])
    fabric = days.read()
    query, update = re.findall(r"```sql\n(.*?)```", manual(), re.DOTALL)
    with closing(sqlite3.connect(days.path, isolation_level=None)) as db:
        assert db.execute(query).fetchall() == [("leaf2", 7, "spine1", 2, 9)]
        db.execute(update)
    assert days.history.keep_days == 90
    assert diff(fabric, days.history.fabric_at()) == []
