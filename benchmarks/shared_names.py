"""How comparing with a plan or a baseline grows where the hosts' names do not tell them apart."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import ibmad
from benchmarks.corner_inputs import FACTORY_NAME
from benchmarks.corners import MOST_GROWTH
from benchmarks.cpu import cpu_seconds
from benchmarks.fattree import HOST_GUIDS, fattree

RADIXES = (10, 22)
NAMES = ("compute HCA-1", FACTORY_NAME)


def _works(radix: int, name: str, folder: Path) -> Iterator[tuple[str, int, Callable[[], object]]]:
    text = re.sub(r"node\d+ HCA-1", name, fattree(radix))
    (before := folder / "before").write_text(text)
    # One adapter in 64 has been replaced, so that its GUID does not find it.
    (after := folder / "after").write_text(re.sub(rf"{HOST_GUIDS >> 20:x}(?=\w{{3}}8[01]\b)", "2c9030f1", text))
    old, new = ibmad.read_fabric(before), ibmad.read_fabric(after)
    (plan := folder / "plan.csv").write_text(ibmad.format_plan(old))
    options = ibmad.AuditOptions(baseline=old)
    report = ibmad.run_checks(new, options)
    ibmad.write_acceptances(accepted := folder / "accepted", report, options)
    works: dict[str, Callable[[], object]] = {
        "--baseline": lambda: ibmad.run_checks(new, options),
        "--plan": lambda: ibmad.run_checks(new, ibmad.AuditOptions(plan=ibmad.read_plans([plan]))),
        "--accept": lambda: ibmad.run_checks(
            new, ibmad.AuditOptions(baseline=old, accept=ibmad.read_acceptances(accepted))
        ),
        "--html": lambda: ibmad.format_page(report),
        "diff": lambda: ibmad.diff(old, new),
        "shape": lambda: ibmad.outline_of(new),
        "plan": lambda: ibmad.format_plan(new),
    }
    return ((words, len(new.links()), work) for words, work in works.items())


def _per_link(radix: int, name: str, folder: Path, repeats: int) -> dict[str, float]:
    return {
        words: min(cpu_seconds(work) for _ in range(repeats)) / links
        for words, links, work in _works(radix, name, folder)
    }


def measure(folder: Path, repeats: int) -> None:
    for name in NAMES:
        small, large = (_per_link(radix, name, folder, repeats) for radix in RADIXES)
        growth = ", ".join(f"{words} {10 * large[words] / small[words]:.1f}" for words in small)
        print(f"  all hosts named {name!r}, times as long for ten times the links (at most {MOST_GROWTH}): {growth}")
