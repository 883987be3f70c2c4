"""The page's `ber`, which is null unless link quality was read. A rate of 0 means that no error was seen.

cells     [raw, effective, ports]: how many ports lie in each square of the plot. A square's place is the logarithm
          of its lowest rate times `steps`, or null for ports that saw no error
limits    [kind, severity, rate, FEC families] for the families in this fabric
outliers  the ports over a limit, and then those nearest to one: node, port, cable, severity and the three rates
leftOut   the linked ports without both rates, which are in no square
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from ibmad.audit import Report
from ibmad.fabric import facets
from ibmad.fabric.model import Node, Port
from ibmad.fabric.quality.limits import KINDS, BerLimits, ber_text, fec_family, judge_signal
from ibmad.fabric.quality.records import BitErrorRates, LinkQuality

STEPS = 5
"""Squares to a decade."""
NEAREST = 5
"""So many ports are named although they pass."""


def ber_data(report: Report, node_ids: dict[Node, int], cable_ids: dict[Port, int]) -> dict[str, Any] | None:
    if facets.PHY not in report.fabric.read:
        return None
    limits = BerLimits(report.ber_limits)
    cells = Counter[tuple[int | None, int | None]]()
    measured: list[tuple[Port, LinkQuality]] = []
    left_out = 0
    for port in report.fabric.ports():
        quality = facets.PHY.of(port)
        ber = quality.ber if quality else None
        if quality and ber and not ber.lower_bound and ber.raw is not None and ber.effective is not None:
            cells[_step(ber.raw), _step(ber.effective)] += 1
            measured.append((port, quality))
        elif not port.serves_sharp:
            left_out += 1
    return {
        "steps": STEPS,
        "cells": [(*place, count) for place, count in cells.items()],
        "limits": _limits({quality.fec_code for _, quality in measured}, limits),
        "outliers": _outliers(measured, limits, node_ids, cable_ids),
        "leftOut": left_out,
    }


def _step(rate: float) -> int | None:
    """Return a rate's square. One that equals a limit such as 1e-5 passes, so it falls in the square below."""
    return math.ceil(round(math.log10(rate) * STEPS, 6)) - 1 if rate > 0 else None


def _limits(fec_codes: set[int | None], limits: BerLimits) -> list[tuple[str, str, float, list[str]]]:
    families: dict[tuple[str, str, float], set[str]] = {}
    for code in fec_codes:
        for kind in ("raw", "effective"):
            for severity, rate in limits.of(code, kind)._asdict().items():
                if math.isfinite(rate):
                    families.setdefault((kind, severity, rate), set()).add(fec_family(code))
    return [(*limit, sorted(names)) for limit, names in sorted(families.items())]


def _share(quality: LinkQuality, limits: BerLimits) -> float:
    """Return the highest of a port's rates, as a share of its warning limit."""
    ber = quality.ber or BitErrorRates()
    return max((ber.rate(kind) or 0.0) / limits.of(quality.fec_code, kind).warning for kind in KINDS)


def _outliers(
    measured: list[tuple[Port, LinkQuality]], limits: BerLimits, node_ids: dict[Node, int], cable_ids: dict[Port, int]
) -> list[dict[str, Any]]:
    found: dict[str, list[dict[str, Any]]] = {"error": [], "warning": [], "ok": []}
    for port, quality in sorted(measured, key=lambda entry: _share(entry[1], limits), reverse=True):
        share = _share(quality, limits)
        if share == 0 or (share <= 1 and len(found["ok"]) >= NEAREST):
            break
        verdict = judge_signal(quality, limits)
        severity = verdict.severity if verdict.severity in found else "ok"
        if severity == "ok" and len(found["ok"]) >= NEAREST:
            continue
        rates = {kind: (quality.ber or BitErrorRates()).rate(kind) for kind in KINDS}
        entry = {"node": node_ids[port.node], "port": port.title, "cable": cable_ids.get(port), "severity": severity}
        found[severity].append(entry | {kind: rate and float(ber_text(rate)) for kind, rate in rates.items()})
    return [entry for entries in found.values() for entry in entries]
