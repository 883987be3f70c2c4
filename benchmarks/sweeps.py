"""ibmad's sweeps against infiniband-diags', turn and turn about on one fabric."""

from __future__ import annotations

import json
import signal
import statistics
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks import floor
from benchmarks.measure import IBMAD, Run, interrupted, median, timed
from tests.support.lab import Lab


class Target(NamedTuple):
    """How many times as fast as the C tool."""

    least: float
    aim: float

    def beside(self, ratio: float) -> str:
        verdict = "met" if ratio >= self.least else "MISSED"
        return f" (at least {self.least:g}: {verdict}; the aim is {self.aim:g})"


TARGETS = {"portcounters --all --json": Target(10, 15), "audit --json": Target(5, 6), "discover": Target(8, 12)}
"""On `fattree 20` at hardware's pace with an SA, against the C tools' defaults."""
MOST_SMPS = {"portcounters --all --json": 6_000, "audit --json": 27_504, "discover": 6_000}
_CAPTURE = "sweep.pcap"
WIDE = "-o 8"
MOST_PEER_RUNS = 2
"""The C tools take most of the benchmark's time, and spend theirs waiting, so it varies little."""
PAIRS = (
    ("portcounters --all --json", "ibqueryerrors --skip-sl --counters"),
    ("audit --json", "ibqueryerrors --skip-sl"),
    ("discover", "ibnetdiscover"),
)


def compare(lab: Lab, repeats: int, *, with_targets: bool = False) -> None:
    for ours, theirs in PAIRS:
        peers = (theirs, f"{theirs} {WIDE}")
        runs: dict[str, list[Run]] = {command: [] for command in (ours, *peers)}
        loads, floors = {}, []
        if lab.latency:
            timed([IBMAD, *ours.split(), "--capture", _CAPTURE], lab.env, lab.folder, (0, 1, 2))
        for repeat in range(repeats):
            for peer in peers if repeat < MOST_PEER_RUNS else ():
                run, loads[peer] = _loaded(lab, peer.split(), (0, 1))
                runs[peer].append(run)
            run, loads[ours] = _loaded(lab, [IBMAD, *ours.split()], (0, 1, 2))
            runs[ours].append(run)
            if lab.latency:
                floors.append(_floor(lab))
        seconds = {command: median(its_runs) for command, its_runs in runs.items()}
        limit = f" (at most {MOST_SMPS[ours]:,} SMPs)" if with_targets else ""
        print(f"  {ours}: {seconds[ours]:.2f} s{loads[ours]}{limit}")
        for peer in peers:
            ratio = seconds[peer] / seconds[ours]
            beside = TARGETS[ours].beside(ratio) if with_targets and peer == theirs else ""
            print(f"    {ratio:.2f} times{beside}: {peer} takes {seconds[peer]:.2f} s{loads[peer]}", flush=True)
        if floors:
            smps, least = statistics.median_low(floors)
            print(
                f"    {seconds[ours] / least:.2f} times the lab's limit: its {smps:,} SMPs alone take {least:.2f} s, "
                f"so no program that sends them can pass {seconds[peers[0]] / least:.2f} and "
                f"{seconds[peers[1]] / least:.2f} times",
                flush=True,
            )
        if theirs == PAIRS[0][1]:
            again = _repeated(lab, repeats)
            print(f"  a repeated sweep: {again:.2f} s; {seconds[theirs] / again:.1f} times", flush=True)


def _loaded(lab: Lab, command: list[str], statuses: tuple[int, ...]) -> tuple[Run, str]:
    """A run, and the load that the fabric saw, where the lab counts it."""
    if not lab.latency:
        return timed(command, lab.env, lab.folder, statuses), ""
    lab.take_stats()
    run = timed(command, lab.env, lab.folder, statuses)
    seen = lab.take_stats()
    peaks = f"at most {seen['peak_smps']} SMPs in flight, {seen['peak_smps_at_one_node']} at a node"
    return run, f"; {seen['smps']:,} SMPs and {seen['gmps']:,} other MADs, {peaks}"


def _floor(lab: Lab) -> tuple[int, float]:
    """The SMPs in the last capture, and the seconds that they need."""
    smps, seconds = timed([sys.executable, floor.__file__, _CAPTURE], lab.env, lab.folder).output.split()
    return int(smps), float(seconds)


def _repeated(lab: Lab, repeats: int) -> float:
    """A sweep of a known topology, as `top` and the exporter make them."""
    command = [IBMAD, "top", "--interval", "0.1", "--limit", "1", "--count", 2 * repeats + 1]
    lines = timed(command, lab.env, lab.folder).output.splitlines()
    return statistics.median(float(json.loads(line)["sweep_seconds"]) for line in lines)


def cost_to_opensm(lab: Lab, repeats: int) -> None:
    """OpenSM's CPU time for the tables of one command, beside that of one heavy sweep of its own."""
    manager = lab.managers[-1]
    for ours in ("discover", "portcounters --all --json"):
        before = _cpu_seconds(manager.pid)
        for _ in range(repeats):
            timed([IBMAD, *ours.split()], lab.env, lab.folder)
        print(f"  {ours} costs OpenSM {(_cpu_seconds(manager.pid) - before) / repeats * 1000:.0f} ms of CPU")
    before = _cpu_seconds(manager.pid)
    lab.await_sweep(lambda: manager.send_signal(signal.SIGHUP))
    print(f"  a heavy sweep of its own costs it {(_cpu_seconds(manager.pid) - before) * 1000:.0f} ms", flush=True)


def _cpu_seconds(pid: int) -> float:
    return sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def one_link(lab: Lab, cable: str) -> None:
    """The SMPs of `top`'s sweeps while a cable, given as ibsim names a port, is pulled and put back."""
    command = [IBMAD, "top", "--interval", "2", "--limit", "1", "--count", "7", "--stats", "--json"]
    totals = []
    with subprocess.Popen(command, env=lab.env, cwd=lab.folder, stdout=subprocess.PIPE, text=True) as top:
        for beat, line in enumerate(top.stdout or ()):
            totals.append(json.loads(line)["stats"]["classes"]["Subn"]["sent"])
            if beat in (1, 4):
                lab.console(f"{'Unlink' if beat == 1 else 'ReLink'} {cable}")
    quiet, *others = (later - earlier for earlier, later in pairwise(totals))
    print(f"  top: {quiet:,} SMPs in a quiet sweep, and at most {max(others) - quiet} more after {cable} has changed")


def routes(lab: Lab) -> None:
    run = timed([IBMAD, "audit", "--routes", "--json"], lab.env, lab.folder, (0, 1, 2))
    checks = sorted({finding["check"] for finding in json.loads(run.output)["findings"]} - {"subnet-manager"})
    print(f"  audit --routes: {run.seconds:.1f} s; found: {', '.join(checks) or 'nothing'}")


def ctrl_c(lab: Lab) -> None:
    seconds = max(interrupted([IBMAD, "audit"], after, lab.env, lab.folder) for after in (0.3, 0.5, 0.7))
    print(f"  Ctrl-C ends an audit in {seconds:.2f} s at most")
