"""What a history costs: a year's size, the queries on it, and what keeping it adds to an audit and to a sweep."""

from __future__ import annotations

import random
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import ibmad
from benchmarks.cpu import cpu_seconds
from benchmarks.measure import IBMAD, lab_with_sa, timed
from ibmad import Connection
from ibmad.fabric.diff import Change, Kind
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.snapshot.writer import write_snapshot
from ibmad.history.adding import Noticed
from ibmad.history.database import TIMES
from ibmad.history.file import DAY, History
from ibmad.sim.building import simulate
from ibmad.sim.transport import SimTransport
from ibmad.wire.port_codes import PortState
from tests.support.outside import ROOT

INTERVAL = 30
DAYS = 365
CHANGES = 1000
BUSY_SWEEPS = 250
"""The day's changes fall into so many of its sweeps."""
QUIET_SWEEPS = 50
FALLS = 20_000
REPEATED = ("states", "outages", "errors", "changes", "waits")
ANY_VERDICT = (0, 1, 2, 3)


def measure(tree: Path, repeats: int) -> None:
    print(f"a history of {tree.name}, in CPU time", flush=True)
    year, snapshot = tree.with_name("year.db"), tree.with_name("snapshot.json")
    cable = write_year(tree, year, snapshot)
    queries(year, snapshot, cable, repeats)
    keeping(tree, repeats)
    flapping(tree.parent)


def write_year(tree: Path, path: Path, snapshot: Path) -> Port:
    """A year that ends now. Returns a port of the cable that fell most often."""
    fabric = Connection(SimTransport(simulate(parse_dump(tree.read_text()))), source="simulated").sweep()
    fabric.time = start = time.time() - DAY
    write_snapshot(snapshot, fabric)
    with History(path, create=True) as history:
        history.add(fabric, every=INTERVAL)
        before = _rows(history)
        for _ in range(QUIET_SWEEPS):
            fabric.time += INTERVAL
            history.add(fabric, every=INTERVAL)
        grown = {table: rows - before[table] for table, rows in _rows(history).items() if rows != before[table]}
        print(f"  {QUIET_SWEEPS} quiet sweeps add these rows: {grown}", flush=True)
        worst = _write_day(history, fabric, start)
        _repeat_day(history, start)
    print(f"  a year with {CHANGES} changes a day: {path.stat().st_size / 1e6:.0f} MB (under 500)", flush=True)
    return worst


def _rows(history: History) -> dict[str, int]:
    tables = history.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    return {table: history.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for (table,) in tables}


def _count(port: Port, counter: str) -> None:
    assert port.counters
    port.counters = port.counters._replace(**{counter: (port.counters.get(counter) or 0) + 1})  # type: ignore[arg-type]


def _set_link(link: Link, *, up: bool) -> None:
    for port, peer in ((link.a, link.b), (link.b, link.a)):
        port.peer, port.state = (peer, PortState.ACTIVE) if up else (None, PortState.DOWN)
        if not up:
            _count(port, "link_downed_counter")


def _write_day(history: History, fabric: Fabric, start: float) -> Port:
    """Of four changes, two are new errors, one is a fall between two sweeps, and one an uplink's fall or return."""
    chance = random.Random(1)
    links = list(fabric.links())
    uplinks = [link for link in links if link.a.node.is_switch and link.b.node.is_switch]
    worst = uplinks.pop()
    links.remove(worst)
    down = None
    for sweep in sorted(chance.sample(range(QUIET_SWEEPS + 1, int(DAY / INTERVAL)), BUSY_SWEEPS)):
        if down:
            _set_link(down, up=True)
            down = None
        else:
            _set_link(down := chance.choice(uplinks), up=False)
        noisy, noisier, flapping = chance.sample([link for link in links if link is not down], 3)
        _count(noisy.a, "symbol_error_counter")
        _count(noisier.b, "port_rcv_errors")
        for port in worst if sweep % 10 == 0 else flapping:
            _count(port, "link_downed_counter")
        fabric.time = start + sweep * INTERVAL
        history.add(fabric, every=DAY)  # the quiet sweeps that are left out would have kept the look unbroken
    return worst.a


def _repeat_day(history: History, start: float) -> None:
    """Copies the day's rows to each earlier day, oldest first, and moves the first reading before them."""
    first = start - (DAYS - 1) * DAY
    with history.transaction(write=True) as db:
        db.execute("UPDATE states SET since = ? WHERE since = ?", (first, start))
        db.execute("UPDATE cables SET first_seen = ?", (first,))
        db.execute("UPDATE looks SET began = ?, ended = ?", (first, start + DAY))
        db.execute("DELETE FROM readings")
        sweeps = range(int(DAYS * DAY / INTERVAL) + 1)
        db.executemany("INSERT INTO readings VALUES (?)", ((first + sweep * INTERVAL,) for sweep in sweeps))
        (counts,) = db.execute("SELECT counts FROM sm_activity ORDER BY time DESC").fetchone()
        db.execute("DELETE FROM sm_activity")
        db.execute("INSERT INTO sm_activity SELECT time, ? FROM readings", (counts,))
        for table in REPEATED:
            times = TIMES[table]
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(
                "NULL" if name == "id" else f"{name} - ?1" if name in times else name for name in columns
            )
            db.execute(f"CREATE TEMP TABLE day AS SELECT * FROM {table} WHERE {times[0]} >= ?", (start,))
            db.execute(f"DELETE FROM {table} WHERE {times[0]} >= ?", (start,))
            shifts = [(days * DAY,) for days in reversed(range(DAYS))]
            db.executemany(f"INSERT INTO {table} SELECT {values} FROM day ORDER BY {times[0]}", shifts)
            db.execute("DROP TABLE day")


def _cpu(words: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    if not timed([IBMAD, *words], env, cwd, ANY_VERDICT).output:
        raise SystemExit(f"ibmad {' '.join(map(str, words))} printed nothing")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _in_turns(repeats: int, *runs: Callable[[], float]) -> list[float]:
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def queries(year: Path, snapshot: Path, cable: Port, repeats: int) -> None:
    for name, words in (
        ("a day's entries", ["--since", "1d"]),
        ("one cable's year", [f"{cable.node.guid:#018x}", cable.number, "--since", "365d"]),
        ("--worst for a month", ["--worst", "--since", "30d"]),
    ):
        seconds = statistics.median(_cpu(["history", "--history", year, *words]) for _ in range(repeats))
        print(f"  {name}: {seconds:.2f} s (under 1)", flush=True)
    saved, past = _in_turns(
        repeats,
        lambda: _cpu(["nodes", "--from", snapshot]),
        lambda: _cpu(["nodes", "--from", year, "--at", "100d"]),
    )
    print(f"  --at: {past:.2f} s, {past / saved:.2f} times a snapshot's load (under 2)", flush=True)


def flapping(folder: Path) -> None:
    """One link falls every ten seconds, and each reading brings the notices of ten falls."""
    with ibmad.connect(demo=True) as ib:
        fabric = ib.sweep()
    link = fabric.links()[-1]
    down, up = (Change(kind, link, link, str(link), tuple(link)) for kind in (Kind.LINK_DOWN, Kind.LINK_UP))

    def record(falls: int) -> None:
        with History(folder / f"{falls} falls.db", create=True) as history, history.transaction(write=True):
            fabric.time = now = time.time() - 10 * falls
            history.add(fabric)
            for _ in range(falls // 10):
                noticed = [Noticed(now + 5 * n + 1, change) for n, change in enumerate([down, up] * 10)]
                fabric.time = now = now + 100
                history.add(fabric, noticed, every=100)

    few, many = (cpu_seconds(partial(record, falls)) for falls in (FALLS // 10, FALLS))
    print(f"  recording {FALLS:,} falls of one link: {many:.2f} s, {many / few:.1f} times a tenth of them", flush=True)


def keeping(tree: Path, repeats: int) -> None:
    with lab_with_sa(tree) as lab:
        audit = ["audit", "--history", lab.folder / "audits.db"]
        _cpu(audit, lab.env, lab.folder)
        plain, kept = _in_turns(
            repeats, lambda: _cpu(["audit"], lab.env, lab.folder), lambda: _cpu(audit, lab.env, lab.folder)
        )
        print(f"  an audit on ibsim: {plain:.2f} s, and {kept / plain - 1:.1%} more with a history (under 10%)")
        script = f"from benchmarks.history import sweeps; sweeps({str(lab.folder / 'sweeps.db')!r}, {repeats})"
        print(timed([sys.executable, "-c", script], lab.env, ROOT).output, end="", flush=True)


def sweeps(path: str, repeats: int) -> None:
    """Runs in a process that is on the lab's fabric. A link falls before each sweep, and every port has waited."""
    sweeping, adding = [], []
    with ibmad.connect() as ib, History(path, create=True) as history:
        for turn in range(repeats + 1):
            start = time.process_time()
            fabric = ib.sweep()
            sweeping.append(time.process_time() - start)
            for link in fabric.links():
                for port in link:
                    assert port.counters
                    port.counters = port.counters._replace(port_xmit_wait=turn)
            for port in link:
                assert port.counters
                port.counters = port.counters._replace(link_downed_counter=turn)
            start = time.process_time()
            history.add(fabric, every=INTERVAL)
            adding.append(time.process_time() - start)
    sweep, add = statistics.median(sweeping[1:]), statistics.median(adding[1:])
    print(f"  a sweep on ibsim: {sweep:.2f} s, and {add / sweep:.1%} more to add it (under 10%)")
