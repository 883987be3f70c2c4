"""One small query, which is nearly all start-up."""

from __future__ import annotations

import sys

from benchmarks.measure import IBMAD, median, timed
from tests.support.lab import Lab

RUNS = 31
LIBRARIES = "import click, construct"


def one_query(lab: Lab, lid: int) -> None:
    commands = (
        [IBMAD, "portcounters", lid, 1],
        [sys.executable, "-c", LIBRARIES],
        [sys.executable, "-c", "pass"],
        ["perfquery", lid, 1],
    )
    runs = [[timed(command, lab.env, lab.folder) for command in commands] for _ in range(RUNS)]
    ours, libraries, empty, theirs = (median(column) * 1000 for column in zip(*runs, strict=True))
    print(
        f"  portcounters LID PORT: {ours:.0f} ms, {ours - empty:.0f} over an empty Python's, "
        f'{ours / libraries:.2f} times python -c "{LIBRARIES}" ({libraries:.0f} ms); perfquery: {theirs:.0f} ms',
        flush=True,
    )
