"""ibmad's sweeps against infiniband-diags', turn and turn about on one fabric."""

from __future__ import annotations

import json
import statistics

from benchmarks.measure import IBMAD, interrupted, median, timed
from tests.support.lab import Lab

PAIRS = (
    ("portcounters --all --json", "ibqueryerrors --skip-sl --counters"),
    ("audit --json", "ibqueryerrors --skip-sl"),
    ("discover", "ibnetdiscover"),
)


def compare(lab: Lab, repeats: int) -> None:
    for ours, theirs in PAIRS:
        our_runs, their_runs, load = [], [], ""
        for _ in range(repeats):
            if lab.latency:
                lab.take_stats()
            their_runs.append(timed(theirs.split(), lab.env, lab.folder, (0, 1)))
            their_load = lab.take_stats() if lab.latency else {}
            our_runs.append(timed([IBMAD, *ours.split()], lab.env, lab.folder, (0, 1, 2)))
            if lab.latency:
                seen = lab.take_stats()
                load = (
                    f"; {seen['smps'] + seen['gmps']:,} MADs against {their_load['smps'] + their_load['gmps']:,}; "
                    f"at most {seen['peak_smps']} SMPs in flight, {seen['peak_smps_at_one_node']} at a node"
                )
        a, b = median(our_runs), median(their_runs)
        print(f"  {ours}: {a:.2f} s; {theirs}: {b:.2f} s; {b / a:.2f} times{load}", flush=True)
        if theirs == PAIRS[0][1]:
            a = _repeated(lab, repeats)
            print(f"  a repeated sweep: {a:.2f} s; {b / a:.1f} times", flush=True)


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
