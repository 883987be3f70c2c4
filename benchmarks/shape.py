"""What the checks of shape and rails add to an audit, and how that grows with the links."""

from __future__ import annotations

from pathlib import Path

from benchmarks.cpu import cpu_seconds
from benchmarks.fattree import fattree
from ibmad import AuditOptions, connect, outline_of, read_fabric

SKIPPED = AuditOptions(skip=["shape-missing", "shape-stray", "rail-miswired", "rail-missing"])


def cost(topology: Path, repeats: int) -> None:
    """The checks are timed apart, since they take less than two audits differ by."""
    fabric = read_fabric(topology)
    links = len(fabric.links())
    added = min(cpu_seconds(lambda: outline_of(fabric)) for _ in range(repeats))
    with connect(sim=topology) as ib:
        audit = cpu_seconds(lambda: ib.audit(SKIPPED))
    each = f"{added / links * 1e6:.1f} µs for each of {links:,} links"
    print(f"  {topology.name}: {added:.3f} s, or {added / audit:.1%} of `audit --sim`; {each}", flush=True)


def measure(folder: Path, dumps: list[Path], repeats: int) -> None:
    print("shape and rails", flush=True)
    for radix in (20, 44):
        (tree := folder / f"fattree-{radix}").write_text(fattree(radix))
        cost(tree, repeats)
    for dump in dumps:
        cost(dump, repeats)
