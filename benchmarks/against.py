"""This tree against an earlier revision, turn and turn about, on the same fabric and the same libraries."""

from __future__ import annotations

import compileall
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from benchmarks.measure import IBMAD, median, timed
from benchmarks.sweeps import PAIRS
from tests.support.lab import Lab

ROOT = Path(__file__).parents[1]
SWEEPS = tuple(ours for ours, _ in PAIRS)
SIMULATED = ("audit --sim", "snapshot saved.json --sim")


def export(revision: str, folder: Path) -> Path:
    """The revision's two packages, compiled as an installation would."""
    archive, tree = folder / "before.tar", folder / "before"
    if subprocess.run(["git", "archive", "--output", archive, revision, "ibmad", "cli"], cwd=ROOT).returncode:
        raise SystemExit(f"git cannot export {revision}")
    tree.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", tree], check=True)
    compileall.compile_dir(tree, quiet=1)
    return tree


def compare(before: Path, command: list[object], env: Mapping[str, str], folder: Path, repeats: int) -> str:
    sides = [{**env, "PYTHONPATH": f"{tree}:{tree / 'cli'}"} for tree in (before, ROOT)]
    runs = [[timed([IBMAD, *command], side, folder, (0, 1, 2)) for side in sides] for _ in range(repeats)]
    old, new = map(median, zip(*runs, strict=True))
    return f"{old:.3f} s before, {new:.3f} s after; {new / old - 1:+.1%}"


def sweeps(before: Path, lab: Lab, repeats: int) -> None:
    for job in SWEEPS:
        print(f"  {job}: {compare(before, [*job.split()], lab.env, lab.folder, repeats)}", flush=True)


def simulated(before: Path, topology: Path, repeats: int) -> None:
    for job in SIMULATED:
        print(f"  {job}: {compare(before, [*job.split(), topology], os.environ, topology.parent, repeats)}", flush=True)
