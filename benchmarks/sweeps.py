"""ibmad's sweeps against infiniband-diags', turn and turn about on one fabric."""

from __future__ import annotations

import json
import statistics
import sys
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


TARGETS = {
    "portcounters --all --json": (Target(8, 12), Target(6, 9)),
    "audit --json": (Target(5, 7), Target(3.3, 4.5)),
    "discover": (Target(5, 6.5), Target(2.4, 3)),
}
"""On `fattree 20` at hardware's pace: against the C tools' defaults, and against their `-o 8`."""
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
        print(f"  {ours}: {seconds[ours]:.2f} s{loads[ours]}")
        for peer, target in zip(peers, TARGETS[ours], strict=True):
            ratio = seconds[peer] / seconds[ours]
            beside = target.beside(ratio) if with_targets else ""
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
    return run, f"; {seen['smps'] + seen['gmps']:,} MADs, {peaks}"


def _floor(lab: Lab) -> tuple[int, float]:
    """The SMPs in the last capture, and the seconds that they need."""
    smps, seconds = timed([sys.executable, floor.__file__, _CAPTURE], lab.env, lab.folder).output.split()
    return int(smps), float(seconds)


def _repeated(lab: Lab, repeats: int) -> float:
    """A sweep of a known topology, as `top` and the exporter make them."""
    command = [IBMAD, "top", "--interval", "0.1", "--limit", "1", "--count", 2 * repeats + 1]
    lines = timed(command, lab.env, lab.folder).output.splitlines()
    return statistics.median(float(json.loads(line)["sweep_seconds"]) for line in lines)


def routes(lab: Lab) -> None:
    run = timed([IBMAD, "audit", "--routes", "--json"], lab.env, lab.folder, (0, 1, 2))
    checks = sorted({finding["check"] for finding in json.loads(run.output)["findings"]} - {"subnet-manager"})
    print(f"  audit --routes: {run.seconds:.1f} s; found: {', '.join(checks) or 'nothing'}")


def ctrl_c(lab: Lab) -> None:
    seconds = max(interrupted([IBMAD, "audit"], after, lab.env, lab.folder) for after in (0.3, 0.5, 0.7))
    print(f"  Ctrl-C ends an audit in {seconds:.2f} s at most")
