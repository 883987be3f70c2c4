"""port-errors, counter-saturated and congestion."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ibmad.audit.findings import NotChecked, Results, Severity, cable_of, on_cable
from ibmad.audit.options import CONGESTED, LIFETIME_LIMITS, AuditOptions
from ibmad.fabric.counters import Counters
from ibmad.fabric.diff import sights
from ibmad.fabric.model import Fabric, Port
from ibmad.text import counted, duration
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS, EVENT_COUNTERS

_WAIT = "port_xmit_wait"
_DISCARDS = {
    "port_rcv_switch_relay_errors",
    "port_xmit_discards",
    "port_xmit_constraint_errors",
    "port_rcv_constraint_errors",
    "vl15_dropped",
    "qp1_dropped",
}
_ELSEWHERE = "Packets were dropped, which need not be this cable's fault: look at congestion, routes and partitions."


class _Sample(NamedTuple):
    """A port's counters at an earlier time."""

    counters: Counters
    seconds: float
    since: str


def counters(fabric: Fabric, options: AuditOptions) -> Results:
    if "counters" not in fabric.read:
        for check in ("port-errors", "counter-saturated", "congestion"):
            yield NotChecked(check, "the file holds no counters")
        return
    earlier: list[dict[Port, _Sample]] = []
    for old, is_baseline in ((options.first_sample, False), (options.baseline, True)):
        if old is not None:
            earlier.append(samples := _samples(old, fabric, is_baseline))
            yield from _uncompared(fabric, samples, is_baseline)
    if not any(sample.seconds > 0 for samples in earlier for sample in samples.values()):
        yield NotChecked("congestion", "it needs --interval or an earlier snapshot as --baseline")

    limits = {**LIFETIME_LIMITS, **options.thresholds}
    noisy = [port for port in fabric.ports() if port.counters and any(port.counters[8:22])]
    noisy += [port for samples in earlier for port, sample in samples.items() if any(sample.counters[8:22])]
    for ends in dict.fromkeys(map(cable_of, noisy)):
        read = [(port, port.counters, [s[port] for s in earlier if port in s]) for port in ends if port.counters]
        yield from _errors(read, limits, options.growth_thresholds)
        yield from _saturated(read)
        yield from _congestion(read, limits, options.growth_thresholds)


def _samples(old: Fabric, fabric: Fabric, is_baseline: bool) -> dict[Port, _Sample]:
    before, after = sights(old, fabric)
    samples = {}
    for port in fabric.ports():
        was = before.port(after.key(port))
        if port.counters and was and was.counters:
            if is_baseline:
                seconds = fabric.time - old.time if fabric.time and old.time else 0
                samples[port] = _Sample(was.counters, seconds, "since the baseline")
            else:
                seconds = port.counters.time - was.counters.time
                samples[port] = _Sample(was.counters, seconds, f"in {duration(seconds)}")
    return samples


def _uncompared(fabric: Fabric, samples: dict[Port, _Sample], is_baseline: bool) -> Results:
    lacking = [port for port in fabric.ports() if port.counters and port not in samples]
    if lacking and is_baseline:
        yield NotChecked(
            "port-errors", f"growth on {counted(len(lacking), 'port')} that the baseline has no counters of"
        )
    for ends in () if is_baseline else dict.fromkeys(map(cable_of, lacking)):
        what = "the first sample of its counters is missing, so their growth is unknown"
        yield on_cable("port-errors", "unknown", ends[0], what, "Audit again.")


_Read = list[tuple[Port, Counters, list[_Sample]]]


def _notes(read: _Read, limits: Mapping[str, int], tolerated: Mapping[str, int]) -> Iterator[tuple[str, str, str]]:
    """The gravest that can be said of each counter: its kind, the counter, and the words."""
    for port, now, samples in read:
        for name in EVENT_COUNTERS:
            value, label = now.get(name), COUNTER_LABELS[name]
            if value is None or name == _WAIT:
                continue
            pairs = [(then, s.since) for s in samples if (then := s.counters.get(name)) is not None]
            allowed = tolerated.get(name, 0 if name in ERROR_COUNTERS else value)
            if grown := [(value - then, since) for then, since in pairs if value - then > allowed]:
                yield "grown", name, f"{label} grew by {grown[0][0]:,} {grown[0][1]}, to {value:,}, at {port}"
            elif any(value < then for then, _ in pairs):
                kind = "recounted" if value > allowed else "reset"
                yield kind, name, f"{label} was reset at {port}, and has counted {value:,} since"
            elif value > limits.get(name, value) and name not in now.saturated:
                yield "high", name, f"{label} is {value:,} at {port}"


_VERDICTS: dict[str, tuple[Severity, str, str]] = {
    "grown": ("error", "error counters are growing", "Reseat the cable at both ends, and replace it if they go on."),
    "recounted": (
        "warning",
        "counters were reset and have counted again",
        "Audit with --interval to see if they grow.",
    ),
    "high": (
        "warning",
        "error totals are high",
        "These are totals since the last reset: --interval shows if they grow.",
    ),
    "reset": ("info", "counters were reset", "What they counted before that is unknown."),
}


def _errors(read: _Read, limits: Mapping[str, int], tolerated: Mapping[str, int]) -> Results:
    notes = sorted(_notes(read, limits, tolerated), key=lambda note: list(_VERDICTS).index(note[0]))
    if notes:
        severity, alike, advice = _VERDICTS[worst := notes[0][0]]
        if worst == "grown" and all(name in _DISCARDS for kind, name, _ in notes if kind == worst):
            alike, advice = "packets are being dropped", _ELSEWHERE
        yield on_cable("port-errors", severity, read[0][0], "; ".join(words for _, _, words in notes), advice, alike)


def _saturated(read: _Read) -> Results:
    stopped = [
        f"{COUNTER_LABELS[name]} is {now.get(name) or 0:,} at {port}"
        for port, now, _ in read
        for name in now.saturated
        if name in EVENT_COUNTERS
    ]
    if stopped:
        what, advice = "; ".join(stopped) + ", where it stops counting", "Reset the counters, and audit again."
        yield on_cable("counter-saturated", "warning", read[0][0], what, advice, "counters have stopped")


def _congestion(read: _Read, limits: Mapping[str, int], tolerated: Mapping[str, int]) -> Results:
    waits = []
    for port, now, samples in read:
        rates = [(now.growth(s.counters, _WAIT) or 0) / s.seconds for s in samples if s.seconds > 0]
        if rates and rates[0] > tolerated.get(_WAIT, CONGESTED):
            waits.append(f"PortXmitWait grows by {rates[0]:,.0f} a second at {port}")
        elif (total := now.port_xmit_wait or 0) > limits.get(_WAIT, total):
            waits.append(f"PortXmitWait is {total:,} at {port}")
    if waits:
        advice = "More is sent this way than gets through: look for a slow link or host further on."
        yield on_cable("congestion", "warning", read[0][0], "; ".join(waits), advice, "ports wait to send")
