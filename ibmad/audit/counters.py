"""port-errors and counter-saturated."""

from __future__ import annotations

from ibmad.audit.findings import NotChecked, Results, cable_of, on_cable
from ibmad.audit.options import LIFETIME_LIMITS, AuditOptions
from ibmad.fabric.model import Fabric
from ibmad.wire.perf import COUNTER_LABELS, EVENT_COUNTERS


def counters(fabric: Fabric, options: AuditOptions) -> Results:
    if "counters" not in fabric.read:
        for check in ("port-errors", "counter-saturated"):
            yield NotChecked(check, "the file holds no counters")
        return
    limits = {**LIFETIME_LIMITS, **options.thresholds}
    noisy = (port for port in fabric.ports() if port.counters and any(port.counters[8:22]))
    for ends in dict.fromkeys(map(cable_of, noisy)):
        over, stopped = [], []
        for port in ends:
            for name in EVENT_COUNTERS if port.counters else ():
                assert port.counters
                value = port.counters.get(name) or 0
                text = f"{COUNTER_LABELS[name]} is {value:,} at {port}"
                if name in port.counters.saturated:
                    stopped.append(text)
                elif value > limits.get(name, value):
                    over.append(text)
        if over:
            advice = "These are totals since the last reset. Reseat the cable if they keep growing."
            yield on_cable("port-errors", "warning", ends[0], "; ".join(over), advice, "error totals are high")
        if stopped:
            what = "; ".join(stopped) + ", where it stops counting"
            advice = "Reset the counters, and audit again."
            yield on_cable("counter-saturated", "warning", ends[0], what, advice, "counters have stopped")
