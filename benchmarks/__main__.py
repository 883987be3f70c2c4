"""Prints every speed figure, with both sides of each ratio measured in this run."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    against,
    corners,
    exporter,
    history,
    inventory,
    job,
    lookups,
    page,
    phy,
    recorder,
    routes,
    scale,
    shape,
    shared_names,
    startup,
    sweeps,
)
from benchmarks.fattree import fattree
from benchmarks.measure import allow_ctrl_c, compile_sources, lab_with_sa
from tests.support.lab import Lab

PARTS = (
    "sweeps",
    "no-sa",
    "plain",
    "startup",
    "job",
    "scale",
    "shape",
    "simulated",
    "phy",
    "page",
    "exporter",
    "history",
    "recorder",
    "limits",
    "corners",
)
LONG_PARTS = ("full-subnet", "routes")
PACES = ((True, "at hardware's pace"), (False, "on plain ibsim"))
FIRST_SWITCH = 2001
A_HOSTS_CABLE = '"H-0002c90300101f40"[1]'
FIRST_UPLINK = '"S-0002c90300a020fc"[11]'
"""Of the local host's leaf. Most directed routes take it."""


def before_and_after(revision: str, tree: Path, dumps: list[Path], repeats: int) -> None:
    before = against.export(revision, tree.parent)
    for topology in (tree, *dumps):
        for latency, pace in PACES:
            print(f"{topology.name}, {pace}, against {revision}", flush=True)
            with lab_with_sa(topology, latency=latency) as lab:
                against.sweeps(before, lab, repeats)
                if latency and topology is tree:
                    startup.one_query(lab, FIRST_SWITCH)
    print(f"{tree.name}, on our simulator, against {revision}", flush=True)
    against.simulated(before, tree, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("dumps", nargs="*", type=Path, help="ibnetdiscover dumps to measure as well")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of so many runs")
    parser.add_argument("--against", metavar="REV", help="time sweeps and --sim beside this git revision's")
    parser.add_argument(
        "--only", choices=[*PARTS, *LONG_PARTS], help=f"one part; {' and '.join(LONG_PARTS)} run only when named"
    )
    args = parser.parse_args()
    if args.against and args.only not in (None, "routes", "phy"):
        parser.error("of the parts, only routes and phy take --against")
    parts = [args.only] if args.only else PARTS
    allow_ctrl_c()
    compile_sources()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (tree := folder / "fattree-20").write_text(fattree(20))
        if args.only == "routes":
            routes.measure(folder, against.export(args.against, folder) if args.against else None)
            return
        if args.only == "phy" and args.against:
            before = against.export(args.against, folder)
            for topology in (tree, *args.dumps):
                phy.compare(before, topology, args.repeats)
            return
        if args.against:
            before_and_after(args.against, tree, args.dumps, args.repeats)
            return
        paces = [pace for part, pace in zip(("sweeps", "plain"), PACES, strict=True) if part in parts]
        for topology in (tree, *args.dumps):
            for latency, pace in paces:
                print(f"{topology.name}, {pace}", flush=True)
                with lab_with_sa(topology, latency=latency) as lab:
                    sweeps.compare(lab, args.repeats, with_targets=latency and topology is tree)
                    if latency:
                        sweeps.routes(lab)
                    if latency and topology is tree:
                        sweeps.ctrl_c(lab)
                        sweeps.cost_to_opensm(lab, args.repeats)
                        for cable in (A_HOSTS_CABLE, FIRST_UPLINK):
                            sweeps.one_link(lab, cable)
        if "no-sa" in parts:
            print(f"{tree.name}, at hardware's pace, with no SA", flush=True)
            with Lab(tree, latency=True) as lab:
                sweeps.compare(lab, args.repeats)
        if "startup" in parts:
            startup.measure(tree, FIRST_SWITCH)
        if "job" in parts:
            job.measure(tree)
        if "scale" in parts:
            scale.growth(folder, args.repeats)
        if "shape" in parts:
            shape.measure(folder, args.dumps, args.repeats)
        if "full-subnet" in parts:
            scale.full_subnet(folder)
        if "simulated" in parts:
            scale.silent_hosts(tree)
            inventory.measure(tree)
        if "page" in parts:
            page.measure(folder, args.dumps, args.repeats)
        if "exporter" in parts:
            exporter.measure(tree, args.repeats)
        if "recorder" in parts:
            recorder.measure(folder)
        if "history" in parts:
            history.measure(tree, args.repeats)
        if "limits" in parts:
            print("names as targets, shared names and decode", flush=True)
            lookups.names(tree)
            shared_names.measure(folder, args.repeats)
            lookups.decode(folder)
        if "corners" in parts:
            corners.measure(folder)
        if "phy" in parts:
            phy.measure(tree)
            phy.beside_mstlink(tree, FIRST_SWITCH, args.repeats)


main()
