"""Prints every speed figure, with both sides of each ratio measured in this run."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks import inventory, sweeps
from benchmarks.fattree import fattree
from benchmarks.lab import Lab
from benchmarks.measure import compile_sources


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("dumps", nargs="*", type=Path, help="ibnetdiscover dumps to measure as well")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of so many runs")
    args = parser.parse_args()
    compile_sources()
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "fattree-20")
        tree.write_text(fattree(20))
        for topology in (tree, *args.dumps):
            for latency, pace in ((True, "at hardware's pace"), (False, "on plain ibsim")):
                print(f"{topology.name}, {pace}", flush=True)
                with Lab(topology, latency=latency) as lab:
                    sweeps.compare(lab, args.repeats)
                    sweeps.repeated(lab, args.repeats)
        inventory.measure(tree)


main()
