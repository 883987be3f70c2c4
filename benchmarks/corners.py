"""Times every command, output form and library call on a fabric and on one ten times as large.

The figures are this process's CPU time. They include the simulator's answers, but not building it.
"""

from __future__ import annotations

import gc
import io
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial, partialmethod
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import ibmad
from benchmarks.corner_cases import CALLS, COMMANDS, IN_TROUBLE, NEED_SAVED_REGISTERS, NOT_TIMED, READ_ALL_REGISTERS
from benchmarks.corner_inputs import FABRICS, Folder, Input
from benchmarks.corner_troubles import NAMELESS, TROUBLES, Troubled
from benchmarks.cpu import without_collection
from ibmad.sim.building import simulate
from ibmad.sim.transport import SimTransport
from ibmad_cli.main import run
from ibmad_cli.session import UNKNOWN

MOST_GROWTH = 13
LEAST_SECONDS = 0.02
"""Below this, the growth is noise."""
ROWS_SHOWN = 12
FORMS = {"rails": ("--json", "--csv", "terminal"), "shared names": ("text",), "XDR": ("text",)}
WITH_REGISTERS = "rails"
WITHOUT_A_FABRIC = ("decode", "diff", "history", "host")
_TWO_SWEEPS = partialmethod(ibmad.Recorder.sweeps, count=2)


class Row(NamedTuple):
    name: str
    small: float
    large: float
    size: int
    growth: float
    """For ten times the links, or the days of history."""

    def __str__(self) -> str:
        each = f"{self.large / self.size * 1e6:5.0f} µs a link"
        return f"    {self.growth:5.1f} times  {self.small:6.3f} s  {self.large:6.3f} s  {each}  {self.name}"


class _Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


class Bench:
    """An input and its simulator."""

    def __init__(self, given: Folder) -> None:
        self.given = given
        self._simulate()

    def _simulate(self) -> None:
        self.network = simulate(ibmad.read_fabric(self.given.folder / "after"))
        self._is_changed = False

    def command(self, line: str, form: str) -> str:
        """Runs it, and gives the reason if it had no result."""
        args = [word.format(**self.given.words) for word in line.split()]
        if "--from" not in args and args[0] not in WITHOUT_A_FABRIC:
            args.append("--demo")
        if form.startswith("--"):
            args.append(form)
        self._is_changed = "--yes" in args
        out, err = _Terminal() if form == "terminal" else io.StringIO(), io.StringIO()
        with (
            mock.patch("ibmad.sim.building.load_network", lambda *_: self.network),
            mock.patch.object(ibmad.Recorder, "sweeps", _TWO_SWEEPS),
            mock.patch("signal.signal"),
            mock.patch("ibmad_cli.commands.exporter.collect_as_usual"),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            status = run(args)
        if "Traceback" in err.getvalue():
            raise RuntimeError(f"ibmad {line}:\n{err.getvalue()}")
        return err.getvalue().strip() if status == UNKNOWN and not out.getvalue() else ""

    def call(self, name: str) -> str:
        assert isinstance(self.given, Input)
        with ibmad.Connection(SimTransport(self.network), source="simulated") as ib:
            try:
                CALLS[name](ib, self.given)
            except ibmad.IbmadError as error:
                return str(error)
        return ""

    def seconds(self, work: Callable[[Bench], str]) -> tuple[float, str]:
        self.given.renew()
        if self._is_changed:
            self._simulate()
        with chdir(self.given.folder), without_collection():
            start = time.process_time()
            refusal = work(self)
            return time.process_time() - start, refusal


def _forms(fabric: str, line: str) -> list[str]:
    forms = list(FORMS[fabric])
    if line in READ_ALL_REGISTERS:
        return forms[:1]
    if "--format" in line or line.startswith(("exporter", "record")):
        return forms[-1:]  # they print a format of their own
    return [form for form in forms if not (form == "--csv" and line.startswith(("events", "top")))]


def cases(fabric: str) -> Iterator[tuple[str, Callable[[Bench], str]]]:
    if fabric in TROUBLES:
        for line in IN_TROUBLE:
            if fabric != NAMELESS or not ("{hosts}" in line or "{switches}" in line):
                yield f"ibmad {line}", partial(Bench.command, line=line, form="text")
        return
    left_out = set() if fabric == WITH_REGISTERS else READ_ALL_REGISTERS | NEED_SAVED_REGISTERS
    for line in (line for line in COMMANDS if line not in left_out):
        for form in _forms(fabric, line):
            yield f"ibmad {line} ({form})", partial(Bench.command, line=line, form=form)
    for name in (name for name in CALLS if name not in left_out):
        yield f"{name}()", partial(Bench.call, name=name)


def _input(fabric: str, scale: int, folder: Path) -> Folder:
    if fabric in TROUBLES:
        return Troubled(TROUBLES[fabric], scale, folder)
    return Input(FABRICS[fabric](scale), folder, registers=fabric == WITH_REGISTERS)


def _sweep(fabric: str, folder: Path) -> Iterator[Row]:
    with without_collection():
        small, large = (Bench(_input(fabric, scale, folder / f"{fabric} {scale}")) for scale in (1, 10))
    gc.collect()
    print(f"  {fabric}: {small.given.links:,} and {large.given.links:,} links", flush=True)
    gc.freeze()  # or each case would pay for looking through both inputs
    ratio = large.given.size / small.given.size
    for name, work in cases(fabric):
        short = min(small.seconds(work)[0] for _ in range(2))  # the first run imports
        long, refusal = large.seconds(work)
        if long > max(LEAST_SECONDS, short * ratio * MOST_GROWTH / 10):
            long = min(long, large.seconds(work)[0])  # rule out a passing disturbance
        if refusal:
            print(f"    timed up to its refusal: {name}: {refusal.splitlines()[-1][:90]}", flush=True)
        yield Row(f"{fabric}: {name}", short, long, large.given.size, long / short * 10 / ratio)
    gc.unfreeze()


def measure(folder: Path) -> None:
    print("every command, output form and library call", flush=True)
    rows = [row for fabric in (*FABRICS, *TROUBLES) for row in _sweep(fabric, folder)]
    print(f"  Not timed: {', '.join(NOT_TIMED)}")
    measurable = [row for row in rows if row.large >= LEAST_SECONDS]
    print(f"  Of {len(rows)} rows, the worst by growth for ten times the links (at most {MOST_GROWTH}):")
    print(*sorted(measurable, key=lambda row: -row.growth)[:ROWS_SHOWN], sep="\n")
    print("  The worst by cost:")
    print(*sorted(rows, key=lambda row: -row.large / row.size)[:ROWS_SHOWN], sep="\n", flush=True)
