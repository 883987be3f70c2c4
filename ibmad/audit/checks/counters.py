"""port-errors, counter-saturated and congestion.

Only physical errors that grow on a link that stayed up, or a link that goes down without the excuse of a
reboot, are errors. Dropped packets have causes all over the fabric.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from ibmad.audit.checks.flapping import FLAPPING, flapping
from ibmad.audit.checks.hosts import host_list, ports_of_down_hosts
from ibmad.audit.checks.reach import is_explained
from ibmad.audit.declaration import check
from ibmad.audit.findings import RESEAT, Finding, NotChecked, NotRun, Results, cable_of, on_cable, on_node
from ibmad.audit.options import CONGESTED, LIFETIME_LIMITS, AuditOptions, second_reading
from ibmad.audit.past import Past, socket_at
from ibmad.audit.samples import EarlierCounts, EarlierSweep, RememberedSweep
from ibmad.audit.shared_work import indexes, shared
from ibmad.fabric import facets
from ibmad.fabric.counters import Counters, growth
from ibmad.fabric.diff.outages import link_downed
from ibmad.fabric.elements import KEY_VIOLATIONS
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.severity import Measure, Severity
from ibmad.text import counted, listed, natural
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS, EVENT_COUNTERS
from ibmad.wire.smp import PortInfo

_WAIT = "port_xmit_wait"
_DOWNED = "link_downed_counter"
_REMOTE = "port_rcv_remote_physical_errors"
_PHYSICAL = (
    "symbol_error_counter",
    "link_error_recovery_counter",
    _DOWNED,
    "port_rcv_errors",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
)
_CONSTRAINT = "port_rcv_constraint_errors"
_VIOLATION_BITS = PortInfo.mask_of(*KEY_VIOLATIONS.values())
_MOST_VIOLATIONS = 0xFFFF
_KEYS = {
    "PKeyViolations": (
        "P_Key",
        "The cable is not at fault: compare its partitions with its peers', by `ibmad partitions`.",
    ),
    "QKeyViolations": ("Q_Key", "The cable is not at fault: look for a program or an IPoIB group with another Q_Key."),
}


class _Verdict(Enum):
    """What a counter's value or growth means, gravest first."""

    GROWN = "error", "error counters are growing", "Reseat the cable at both ends, and replace it if they go on."
    BOUNCED = "warning", "a link went down or came up", "A reboot or a pulled cable counts this too."
    DROPPED = (
        "warning",
        "packets are being dropped",
        "Dropped packets need not be this cable's fault: look at congestion, routes and partitions.",
    )
    RECOUNTED = "warning", "counters were reset and have counted again", "They may have counted more before the reset."
    HIGH = "warning", "error totals are high", "These are totals since the last reset."
    RESTARTED = "info", "a host has rebooted", "A reboot counts this, and the cables need no work."
    EXCUSED = "info", "a link fell for a known reason", "A restart or an administrator's change counts this."
    OLD = "info", "old error totals are high", "They have not grown for a week."
    RESET = "info", "counters were reset", "What they counted before that is unknown."

    def __init__(self, severity: Severity, alike: str, advice: str) -> None:
        self.severity, self.alike, self.advice = severity, alike, advice


_MAY_BE_OVER = (_Verdict.BOUNCED, _Verdict.RECOUNTED, _Verdict.HIGH)
_IF_GROWING = "Ask the fabric's administrator whether these errors still grow. If so, reseat the cable at both ends."
_NOT_THE_CABLE = "Leave the cables in place, and pass this on to the fabric's administrator."
_TASKS = {
    _Verdict.GROWN: RESEAT,
    _Verdict.BOUNCED: "Check that both plugs are latched, and that the cable is not strained or bent.",
    _Verdict.DROPPED: _NOT_THE_CABLE,
    _Verdict.RECOUNTED: _IF_GROWING,
    _Verdict.HIGH: _IF_GROWING,
}


class _Note(NamedTuple):
    verdict: _Verdict
    port: Port
    counter: str
    words: str
    measure: Measure


def _summed(measures: Iterable[Measure]) -> list[Measure]:
    """Add up the measures of a cable's ends, so that growth at either passes what was accepted."""
    sums = Counter[str]()
    for measure in measures:
        sums[measure.name] += int(measure.value)
    return [Measure(name, value) for name, value in sums.items()]


_Now = dict[Port, Counters]
"""A cable's ends, or a port that is down."""
_Then = dict[Port, EarlierCounts]


class _Readings(NamedTuple):
    samples: list[EarlierSweep]
    noisy: dict[tuple[Port, ...], _Now]
    """The cables, and the ports that are down, that have counted an event now or earlier."""


@shared
def _readings(fabric: Fabric, options: AuditOptions) -> _Readings:
    ports = [port for node in fabric.nodes for port in node.ports.values() if port.counters and port.number]
    samples = []
    if options.first_sample is not None:
        samples.append(EarlierSweep(options.first_sample, fabric, ports, is_baseline=False))
    if options.baseline is not None:
        samples.append(EarlierSweep(options.baseline, fabric, ports, is_baseline=True))
    if options.past and options.past.earlier:
        past = replace(options.past, has_present=False) if FLAPPING in options.skip else options.past
        samples.append(RememberedSweep(options.past.earlier, fabric, ports, past))
    noisy = [port for port in ports if port.counters and port.counters.has_events]
    for then in samples:
        noisy += [port for port, sample in then.by_port.items() if sample.counters.has_events]
    cables = dict.fromkeys(map(cable_of, noisy))
    return _Readings(samples, {ends: {port: port.counters for port in ends if port.counters} for ends in cables})


@check("port-errors", needs=[facets.COUNTERS], order=70, about_cable=True, omission="error counters were not checked")
def port_errors(fabric: Fabric, options: AuditOptions) -> Results:
    """Find error counters that are high, that grow, or that were reset.

    The physical errors are SymbolErrorCounter, LinkErrorRecoveryCounter, PortRcvErrors, LocalLinkIntegrityErrors and
    ExcessiveBufferOverrunErrors. A total is a warning above 10 for these and for LinkDownedCounter, and above 100 for
    the other error counters. `--thresholds` changes that. A total that the history has not seen grow for a week is
    `info`.

    With `--interval`, `--baseline` or `--history`, any growth counts, unless `--growth-thresholds` allows it:

    - Physical errors that grow are an error. They are a warning if the link came up meanwhile or its falls are excused
      as below, because a link that trains counts them too.
    - LinkDownedCounter is an error if a link between switches fell and is up again, or any link fell more than once.
      One fall of a host's link is a warning, since a pulled cable counts that too. With a history, a fall is a warning,
      or `info` if a restart or `ibmad port` caused it, and `link-flapping` says whether there are too many.
    - Hosts that rebooted are one `info`. A host has rebooted if the switches saw all its rails fall alike (at most once
      more than most) while its adapters counted nothing. With one rail, or without a host's name, up to six falls pass.
    - Discards, constraint errors, relay errors and VL15Dropped are a warning, because congestion, routes and partitions
      cause them.
    - PortRcvRemotePhysicalErrors are a warning about the sender, since those packets were damaged before they left it.
    - A counter that was reset is `info`, or a warning if it has counted since.

    A port that is down is judged only by its physical errors and LinkDownedCounter. A baseline that is newer than the
    fabric's reading, or simulated when the fabric is real, is refused.

    An acceptance can limit each counter, summed over the cable's ends: `SymbolErrorCounter` is a total, and
    `SymbolErrorCounter.growth` its growth.
    """
    if unasked := sum(len(failure.ports) for failure in fabric.failures if is_explained(fabric, failure)):
        yield NotChecked("port-errors", f"{counted(unasked, 'port')} without a usable LID or an active link")
    readings = _readings(fabric, options)
    for samples in readings.samples:
        yield from samples.uncompared()
    limits, down = {**LIFETIME_LIMITS, **(options.thresholds or {})}, ports_of_down_hosts(fabric, options)
    from_upstream: list[_Note] = []
    of_reboots: dict[str, list[Finding]] = {}
    flaps = {socket_at(end) for ends in flapping(fabric, options) for end in ends if isinstance(end, Port)}
    for ends, now in readings.noisy.items():
        notes = []
        found = _notes(now, readings.samples, limits, options, ends[0] in down)
        if flaps and not flaps.isdisjoint(map(socket_at, ends)):
            found = [note for note in found if not _comes_of_falls(note)]
        for note in found:
            if note.counter == _REMOTE and note.verdict.severity != "info":
                from_upstream.append(note)
            else:
                notes.append(note)
        if not notes:
            continue
        finding = _errors(ends[0], notes, second_reading(fabric, options))
        if notes[0].verdict is _Verdict.RESTARTED:
            host = next(then.rebooted[ends[0]] for then in readings.samples if ends[0] in then.rebooted)
            of_reboots.setdefault(host, []).append(finding)
        else:
            yield finding
    if of_reboots:
        yield _reboots(of_reboots)
    yield from _upstream(from_upstream)


def _comes_of_falls(note: _Note) -> bool:
    return note.counter == _DOWNED or note.verdict is not _Verdict.GROWN


def _reboots(by_host: dict[str, list[Finding]]) -> Finding:
    hosts = sorted(by_host, key=natural)
    members = [finding for host in hosts for finding in by_host[host]]
    links = counted(len(members), "link")
    what = f"{counted(len(hosts), 'host')} rebooted: the switches saw {links} fall, and the adapters counted nothing"
    ports = tuple(port for finding in members for port in finding.ports)
    finding = Finding("port-errors", "info", what, host_list(hosts), _Verdict.RESTARTED.advice, ports)
    return finding.measuring(*_summed(measure for each in members for measure in each.measures))


@check("port-errors", needs=[facets.COUNTERS], about_cable=True, needs_crew=False)
def key_violations(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of ports that drop packets for their P_Key or Q_Key.

    PKeyViolations and QKeyViolations have the thresholds of PortRcvConstraintErrors: a total above 100, or any growth.
    They are part of PortInfo, so resetting the counters leaves them. Accept a total that no longer grows.
    """
    limit = {**LIFETIME_LIMITS, **(options.thresholds or {})}[_CONSTRAINT]
    tolerated = options.growth_thresholds.get(_CONSTRAINT, 0)
    for port in fabric.endpoints():
        if not (port.info and port.info.bits & _VIOLATION_BITS):
            continue
        for label, count in port.key_violations.items():
            grown, since = max(_violations_since(fabric, options, port, label), default=(0, ""))
            if grown > tolerated:
                words, measure = f"grew by {grown:,} {since}, to {count:,}", Measure(f"{label}.growth", grown)
            elif count > limit:
                words, measure = f"is {count:,}", Measure(label, count)
            else:
                continue
            if count == _MOST_VIOLATIONS:
                words += ", where it stops counting"
            key, advice = _KEYS[label]
            what = f"{port} drops packets for their {key}: {label} {words}"
            alike = f"packets are dropped for their {key}"
            finding = on_cable("port-errors", "warning", port, what, advice, alike)
            yield replace(finding, measures=(measure,), task=_NOT_THE_CABLE)


def _violations_since(fabric: Fabric, options: AuditOptions, port: Port, label: str) -> Iterator[tuple[int, str]]:
    for old, since in ((options.first_sample, "during the audit"), (options.baseline, "since the baseline")):
        if old is None:
            continue
        _, after = indexes(old, fabric)
        if was := after.same(port):
            yield growth(was.key_violations.get(label), port.key_violations[label]) or 0, since


@check(
    "counter-saturated",
    needs=[facets.COUNTERS],
    order=80,
    about_cable=True,
    needs_crew=False,
    omission="error counters were not checked",
)
def counter_saturated(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a counter that has stopped at its greatest value, and so can show no new error.

    An acceptance can limit each counter by its name, summed over the cable's ends.
    """
    for now in _readings(fabric, options).noisy.values():
        yield from _saturated(now)


@check("congestion", needs=[facets.COUNTERS], order=90, needs_crew=False, omission="congestion was not measured")
def congestion(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a port whose PortXmitWait grows by more than 1,000,000 a second.

    It needs two timed readings, from `--interval` or `--baseline`; a history keeps no PortXmitWait.
    `--growth-thresholds` changes the rate. A total counts only if `--thresholds` gives PortXmitWait a limit. An
    acceptance can limit `PortXmitWait.rate`, in ticks a second, or the total `PortXmitWait`.
    """
    readings = _readings(fabric, options)
    earlier = [sweep.by_port for sweep in readings.samples]
    if not any(sample.seconds > 0 for then in earlier for sample in then.values()):
        yield _without_rates(fabric, options)
    elif not any(_has_waits(port.counters, sample.counters) for then in earlier for port, sample in then.items()):
        yield NotRun("congestion", "it needs PortXmitWait in both readings, and a history keeps none")
    if isinstance(fabric, JobPart) and options.first_sample is not None:
        earlier = []  # `back_pressure` tells of the waits that grow, by their causes
    for ends, now in readings.noisy.items():
        if ends[0].is_linked:
            yield from _congestion(now, earlier, options.thresholds or {}, options.growth_thresholds)


def _has_waits(*readings: Counters | None) -> bool:
    return all(counters and counters.port_xmit_wait is not None for counters in readings)


def _without_rates(fabric: Fabric, options: AuditOptions) -> NotRun:
    option, earlier = second_reading(fabric, options), "an earlier snapshot as --baseline"
    if fabric.source == "file" and not fabric.time:
        return NotRun.not_in_file("congestion", "time of reading")
    if not option:
        return NotRun("congestion", "the time between the two readings is unknown")
    if option == "--baseline":
        return NotRun.without("congestion", option, earlier)
    return NotRun.without("congestion", option, option if options.baseline else f"{option} or {earlier}")


def _judged(port: Port) -> tuple[str, ...]:
    """The counters that can show a fault. A port that is down rightly discards whatever is still routed to it."""
    return EVENT_COUNTERS if port.is_linked else _PHYSICAL


def _notes(
    now: _Now, earlier: list[EarlierSweep], limits: Mapping[str, int], options: AuditOptions, host_is_down: bool
) -> list[_Note]:
    """The gravest that can be said of each counter, gravest first."""
    notes = [note for then in earlier for note in _movements(now, then, options, host_is_down)]
    stale = options.past.stale if options.past else ()
    for port, values in now.items():
        for name in _judged(port):
            value = values.get(name)
            if value and value > limits.get(name, value) and name != _WAIT and name not in values.saturated:
                label = COUNTER_LABELS[name]
                verdict = _Verdict.OLD if stale and (socket_at(port), name) in stale else _Verdict.HIGH
                notes.append(_Note(verdict, port, name, f"{label} is {value:,} at {port}", Measure(label, value)))
    gravest: dict[tuple[Port, str], _Note] = {}
    for note in sorted(notes, key=lambda note: list(_Verdict).index(note.verdict)):
        gravest.setdefault((note.port, note.counter), note)
    return list(gravest.values())


def _movements(now: _Now, samples: EarlierSweep, options: AuditOptions, host_is_down: bool) -> Iterator[_Note]:
    then, tolerated = samples.by_port, options.growth_thresholds
    host_is_down = host_is_down or any(not port.is_linked and port in samples.deserted for port in now)
    excuse = _Verdict.BOUNCED if host_is_down else _excuse(now, samples, tolerated, options.past)
    for port, values in now.items():
        if (sample := then.get(port)) is None:
            continue
        for name, was, value in values.moved(sample.counters, _judged(port)):
            if name == _WAIT:
                continue
            if name == _DOWNED and excuse and not port.is_linked and (sample.was_linked or host_is_down):
                continue  # the lost cable or host has a finding of its own
            label = COUNTER_LABELS[name]
            allowed = tolerated.get(name, 0 if name in ERROR_COUNTERS else value)
            grown = growth(was, value)
            if grown and grown > allowed:
                words = f"{label} grew by {grown:,} {sample.since}, to {value:,}, at {port}"
                yield _Note(_growth_verdict(name, excuse), port, name, words, Measure(f"{label}.growth", grown))
            elif grown is None:
                verdict = _Verdict.RESET
                if value > allowed:
                    verdict = _growth_verdict(name, excuse) if excuse else _Verdict.RECOUNTED
                words = f"{label} was reset at {port}, and has counted {value:,} since"
                yield _Note(verdict, port, name, words, Measure(label, value))


def _excuse(now: _Now, samples: EarlierSweep, tolerated: Mapping[str, int], past: Past | None) -> _Verdict | None:
    """The milder verdict on a link that came up, or went down by a reboot, once, or as often as is tolerated."""
    then = samples.by_port
    read = [port for port in now if port in then]
    falls = [growth(then[port].counters.link_downed_counter or 0, link_downed(port)) for port in read]
    most = max(filter(None, falls), default=0)
    if not most:
        came_up = any(port.is_linked and not then[port].was_linked for port in read)
        return _Verdict.BOUNCED if came_up else None
    if any(port in samples.rebooted for port in now):
        return _Verdict.RESTARTED
    if isinstance(samples, RememberedSweep) and samples.past.has_present:
        return _by_cause(now, samples.past)
    if isinstance(samples, RememberedSweep) and not samples.restarted.isdisjoint(now):
        return _Verdict.EXCUSED
    most -= _caused_since(samples.time, now, past)
    if most <= 0:
        return _Verdict.EXCUSED
    allowed = tolerated.get(_DOWNED, 0)
    is_up = all(port.is_linked for port in now)
    if not is_up or any(not end.node.is_switch for port in now for end in cable_of(port)):
        allowed = max(allowed, 1)
    return _Verdict.BOUNCED if most <= allowed else None


def _caused_since(time: float | None, now: _Now, past: Past | None) -> int:
    """How often a restart or an administrator has taken this link down since then."""
    if past is None or not time:
        return 0
    return max(sum(each.times for each in past.caused.get(socket_at(port), ()) if each.latest > time) for port in now)


def _by_cause(now: _Now, past: Past) -> _Verdict:
    """Whether the falls are too many is for link-flapping to say."""
    return _Verdict.EXCUSED if any(socket_at(port) in past.excused for port in now) else _Verdict.BOUNCED


def _growth_verdict(name: str, excuse: _Verdict | None) -> _Verdict:
    if name == _REMOTE:
        return _Verdict.DROPPED
    if name not in _PHYSICAL:
        return excuse or _Verdict.DROPPED
    if excuse is None:
        return _Verdict.GROWN
    # A signal that fades and trains again counts physical errors, but so does a bad cable.
    return excuse if name == _DOWNED else _Verdict.BOUNCED


def _errors(port: Port, notes: list[_Note], option: str) -> Finding:
    verdict = notes[0].verdict
    what, alike, advice = "; ".join(note.words for note in notes), verdict.alike, verdict.advice
    task = _TASKS.get(verdict, "")
    if verdict is _Verdict.GROWN and any(note.counter == _DOWNED and note.verdict is verdict for note in notes):
        alike = "a link keeps going down"
    if option and verdict in _MAY_BE_OVER:
        advice += f" {option} shows if they grow."
    if not port.is_linked:
        what, alike = f"the port is down, and {what}", f"the port is down, and {alike}"
        advice = "If it should have a link, reseat or replace the cable. If not, reset its counters."
        task = f"If there is a cable in {port} and its other end has power, reseat it at both ends, or replace it."
    measures = tuple(_summed(note.measure for note in notes))
    return replace(on_cable("port-errors", verdict.severity, port, what, advice, alike), measures=measures, task=task)


def _upstream(notes: list[_Note]) -> Results:
    """Report packets that were already marked as bad when the far end sent them: the cable is not to blame."""
    by_sender: dict[Port, list[_Note]] = {}
    for note in notes:
        by_sender.setdefault(note.port.peer.endpoint if note.port.peer else note.port, []).append(note)
    for sender, own in by_sender.items():
        advice = "Look at this adapter and its host's log."
        if sender is own[0].port:
            advice = "Look at the links that lead into the node behind this port."
        elif sender.node.is_switch:
            advice = f"Look at the links that lead into this switch{_suspects(sender)}."
        what = f"it sends packets that were damaged before they left it: {listed([note.words for note in own], 3)}"
        alike = "packets arrive that were damaged upstream"
        finding = on_node("port-errors", "warning", sender.node, what, advice, alike, (sender,))
        if sender is own[0].port:
            finding = replace(finding, where=f"beyond {sender}", about=sender)
        finding = replace(finding, task=_NOT_THE_CABLE)
        yield finding.measuring(*_summed(note.measure for note in own))


def _suspects(switch: Port) -> str:
    numbers = [
        str(port.number)
        for port in switch.node.linked_ports
        if port.counters and (port.counters.port_rcv_errors or port.counters.port_rcv_remote_physical_errors)
    ]
    return f": it has received bad packets on port {listed(numbers)}" if numbers else ""


def _saturated(now: _Now) -> Results:
    stopped = [
        (port, Measure(COUNTER_LABELS[name], values.get(name) or 0))
        for port, values in now.items()
        for name in values.saturated
        if name in _judged(port)
    ]
    if stopped:
        port = next(iter(now))
        totals = "; ".join(f"{measure.name} is {measure.value:,} at {end}" for end, measure in stopped)
        what, advice = f"{totals}, where it stops counting", "Reset the counters, and audit again."
        if not port.is_linked:
            what = f"the port is down, and {what}"
        finding = on_cable("counter-saturated", "warning", port, what, advice, "counters have stopped")
        yield finding.measuring(*_summed(measure for _, measure in stopped))


def _congestion(now: _Now, earlier: list[_Then], limits: Mapping[str, int], tolerated: Mapping[str, int]) -> Results:
    waits, measures = [], []
    for port, values in now.items():
        samples = [then[port] for then in earlier if port in then]
        rates = [(values.growth(s.counters, _WAIT) or 0) / s.seconds for s in samples if s.seconds > 0]
        if rates and rates[0] > tolerated.get(_WAIT, CONGESTED):
            waits.append(f"PortXmitWait grows by {rates[0]:,.0f} a second at {port}")
            measures.append(Measure("PortXmitWait.rate", round(rates[0])))
        elif (total := values.port_xmit_wait or 0) > limits.get(_WAIT, total):
            waits.append(f"PortXmitWait is {total:,} at {port}")
            measures.append(Measure("PortXmitWait", total))
    if waits:
        advice = "More is sent this way than gets through: look for a slow link or host further on."
        finding = on_cable("congestion", "warning", next(iter(now)), "; ".join(waits), advice, "ports wait to send")
        yield finding.measuring(*_summed(measures))
