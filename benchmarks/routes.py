"""`audit --routes` on a large fabric, on our simulator and from a snapshot."""

from __future__ import annotations

import os
from pathlib import Path

from benchmarks.against import ROOT
from benchmarks.fattree import fattree
from benchmarks.measure import IBMAD, Cost, cost

RADIX = 44
JOBS = ("audit --routes --sim net", "audit --routes --from routed.json")
LEAST_SPEEDUP = 3
MOST_MEMORY = 0.5
"""Both are against e16888f."""


def _run(job: str, tree: Path, folder: Path) -> Cost:
    return cost([IBMAD, *job.split()], {**os.environ, "PYTHONPATH": f"{tree}:{tree / 'cli'}"}, folder)


def measure(folder: Path, before: Path | None) -> None:
    """Once each. `before` is an earlier revision's tree."""
    print(f"fattree {RADIX}, with its forwarding tables", flush=True)
    (folder / "net").write_text(fattree(RADIX))
    _run("snapshot routed.json --routes --sim net", ROOT, folder)
    for job in JOBS:
        new = _run(job, ROOT, folder)
        print(f"  {job}: {new.seconds:.1f} s; {new.megabytes:,.0f} MB", flush=True)
        if before:
            old = _run(job, before, folder)
            speed = f"{old.seconds / new.seconds:.1f} times as fast (at least {LEAST_SPEEDUP} against e16888f)"
            memory = f"{new.megabytes / old.megabytes:.2f} of the memory (at most {MOST_MEMORY})"
            print(f"    before: {old.seconds:.1f} s; {old.megabytes:,.0f} MB. Now {speed}, in {memory}", flush=True)
