"""The verdict on each cable: the audit's checks of its link and counters, and the limits on its signal and optics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from sys import maxsize
from typing import Any, NamedTuple

from ibmad.audit.causes import results_of
from ibmad.audit.declaration import Symptom, built_in, names_of
from ibmad.audit.findings import RESEAT, Finding
from ibmad.audit.options import AuditOptions, refuse_unfit_baseline
from ibmad.audit.report import singles
from ibmad.audit.shared_work import remembering
from ibmad.errors import InputError, NotFoundError
from ibmad.fabric import facets
from ibmad.fabric.cables import ChosenCables, Ends, by_cable, every_cable, saved_cables, with_lost_cables
from ibmad.fabric.counters import Counters
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.job import HostList, job_part
from ibmad.fabric.model import Fabric, Failure, Link, Port
from ibmad.fabric.names.targets import TargetLike
from ibmad.fabric.planes.cables import lost_planes
from ibmad.fabric.quality.limits import BerLimits, Verdict, judge_signal, module_faults, summed, verdict_of
from ibmad.fabric.quality.records import LinkQuality
from ibmad.fabric.severity import GRADES, Judged, Severity, exit_status
from ibmad.wire.perf import EVENT_COUNTERS
from ibmad.wire.phy_codes import DownReason
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.rates import NO_RATE, Rate


class CableEnd(NamedTuple):
    """One end of a cable, with its link quality."""

    port: Port
    """The port, with its state and counters."""
    quality: LinkQuality | None
    """Its BER covers the time since the device's counters were cleared."""
    present: LinkQuality | None = None
    """After two reads, the same with the BER between them."""
    earlier_counters: Counters | None = None
    """The counters of the first read, if there were two."""

    @property
    def latest(self) -> LinkQuality:
        """The link quality, with the present BER if there were two reads. It is empty if nothing was read."""
        return self.present or self.quality or LinkQuality()

    @property
    def new_errors(self) -> dict[str, int]:
        """The error counters that grew between two reads."""
        now, then = self.port.counters, self.earlier_counters
        if now is None or then is None:
            return {}
        return now.new_errors(then)

    def to_json(self) -> dict[str, Any]:
        """The end as `ibmad cable --json` prints it."""
        port, counters = self.port, self.port.counters
        entry = port.to_json() | {
            "label": port.label,
            "lid": port.lid,
            "state": port.state.label if port.state else None,
            "physical_state": port.physical_state.label if port.physical_state else None,
            "counters": counters.values() if counters else None,
            "saturated": counters.saturated if counters else (),
            "key_violations": port.key_violations,
        }
        if self.present:
            entry["new_errors"] = self.new_errors if counters and self.earlier_counters else None
            entry["ber_since_clear"] = asdict(self.quality.ber) if self.quality and self.quality.ber else None
        return entry | self.latest.to_json()


class Cable(NamedTuple):
    """The verdict on a `Link`, or on a port whose link is down or unread, with what it rests on."""

    ends: tuple[CableEnd, ...]
    """The end that was asked for comes first. There is one where the far end is unknown."""
    verdict: Verdict
    """Its `severity`, `what` is wrong or well, and the `advice`."""
    findings: tuple[Finding, ...] = ()
    """What the audit's checks say of its state, rate and counters. The verdict includes them."""
    planes: tuple[Cable, ...] = ()
    """Each plane of an XDR cable, judged alone. `ends` are then the worst one's, and the verdict is of all."""
    parts: tuple[Verdict, ...] = ()
    """What the verdict on one link sums up."""

    @property
    def _link(self) -> Link:
        return Link(self.ends[0].port, self.ends[-1].port)

    @property
    def lost_planes(self) -> list[int]:
        """The planes of an XDR cable that have no link."""
        return lost_planes(self._link) if len(self.ends) == 2 else []

    @property
    def state(self) -> PortState | None:
        """The link's state, which is the lower of its ends'."""
        return self._link.state

    @property
    def rate(self) -> Rate:
        """The link's width and speed. Both are None while it is down."""
        if self.state == PortState.DOWN:
            return NO_RATE  # a port that is down keeps stale values
        return self._link.rate

    def to_json(self) -> dict[str, Any]:
        """The cable as `ibmad cable --json` prints it."""
        state, (width, speed) = self.state, self.rate
        return {
            "state": state.label if state else None,
            "width": width,
            "speed": speed.name if speed else None,
            "verdict": self.verdict.to_json(),
            "ends": [end.to_json() for end in self.ends],
            "planes": [[end.to_json() for end in plane.ends] for plane in self.planes],
            "lost_planes": self.lost_planes,
        }

    def __str__(self) -> str:
        return " <-> ".join(str(end.port) for end in self.ends)


@dataclass
class CableReport(Judged):
    """The verdicts on some cables, as `Connection.cables` and `cables_of` return them."""

    cables: list[Cable]
    """Each cable once. Without a target, the worst comes first."""
    failures: list[Failure]
    """What could not be read."""
    warnings: tuple[str, ...] = ()
    """Of cables that may be down, and so could not be found."""

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return not self.failures

    @property
    def ports(self) -> list[Port]:
        """Every end, as `reset_counters` takes them."""
        return [end.port for cable in self.cables for plane in cable.planes or [cable] for end in plane.ends]

    @property
    def counts(self) -> dict[Severity, int]:
        """The number of cables by their verdict's severity."""
        counts = Counter(cable.verdict.severity for cable in self.cables)
        return {grade: counts[grade] for grade in GRADES}

    @property
    def status(self) -> int:
        """The exit status, as an audit's."""
        return exit_status(self.counts, complete=self.complete) or int(bool(self.warnings))

    def to_json(self) -> dict[str, Any]:
        """The report as `ibmad cable --json` prints it."""
        return {
            "verdict": self.verdict,
            "counts": self.counts,
            "warnings": self.warnings,
            "cables": [cable.to_json() for cable in self.cables],
        }


_NOTHING_TO_SAY = (0, 1023)
"""The firmware's statuses for no issue, and for not known."""


def cables_of(
    fabric: Fabric,
    target: TargetLike | None = None,
    port: int | str | None = None,
    *,
    hosts: HostList | None = None,
    options: AuditOptions | None = None,
) -> CableReport:
    """The cables of a snapshot, dump or sweep, judged by what that holds. Without a target, all, worst first."""
    check_choice(target, port, hosts)
    options = options or AuditOptions()
    if target is not None:
        choice = saved_cables(fabric, target, port)
    else:
        choice = every_cable(fabric if hosts is None else job_part(fabric, hosts))
    if options.baseline:
        refuse_unfit_baseline(fabric, options.baseline)
        choice = with_earlier(choice, options.baseline, target, port, hosts)
    return judge_cables(choice, options, ranked=target is None)


def check_choice(target: TargetLike | None, port: int | str | None, hosts: HostList | None) -> None:
    if target is None and port is not None:
        raise InputError("a port needs a target")
    if target is not None and hosts is not None:
        raise InputError("give a target or hosts, but not both")


def with_earlier(
    choice: ChosenCables, baseline: Fabric, target: TargetLike | None, port: int | str | None, hosts: HostList | None
) -> ChosenCables:
    """Add the cables that the same choice had in the baseline, and has lost."""
    if hosts is not None:
        raise InputError("a baseline goes with a target or with all cables: give the hosts as the target")
    try:
        earlier = every_cable(baseline) if target is None else saved_cables(baseline, target, port)
    except NotFoundError:
        return choice
    return with_lost_cables(choice, earlier.cables)


def judge_cables(choice: ChosenCables, options: AuditOptions, *, ranked: bool, verifying: bool = False) -> CableReport:
    """Judge the chosen cables, by their rates since `options.first_sample` if given. `verifying` counts only those."""
    if verifying:
        options = replace(options, thresholds=dict.fromkeys(EVENT_COUNTERS, maxsize), baseline=None)
    judge = _Judge(choice, options, verifying)
    in_use = filter(judge.is_in_use, choice.cables)
    cables = [_of_all_planes(list(map(judge.plane, planes))) for planes in by_cable(in_use)]
    if ranked:
        cables.sort(key=lambda cable: cable.verdict.rank)
    return CableReport(cables, choice.failures, choice.warnings)


def _of_all_planes(planes: list[Cable]) -> Cable:
    """Sum up the verdicts on one cable's planes. An ordinary cable is its own only plane."""
    if len(planes) == 1:
        return planes[0]
    worst = min(planes, key=lambda plane: plane.verdict.rank)
    findings = tuple(dict.fromkeys(finding for plane in planes for finding in plane.findings))
    parts = [part for plane in planes for part in plane.parts]
    return Cable(worst.ends, _summed(_without_repeats(parts)), findings, tuple(planes))


def _without_repeats(parts: list[Verdict]) -> list[Verdict]:
    """Drop the parts that are well. If all are, keep the one with the narrowest margin."""
    return [part for part in parts if part.severity != "ok"] or [min(parts, key=lambda part: part.rank)]


def _findings_by_port(fabric: Fabric, options: AuditOptions) -> dict[Port, list[Finding]]:
    """Run the checks that are about a cable. An `Audit` would refuse the few nodes that a target's read holds."""
    others = set(names_of(built_in())) - set(names_of(each for each in built_in() if each.about_cable))
    options = replace(options, skip={*options.skip, *others})  # so that they explain nothing away
    checks = [each for each in built_in() if each.about_cable and fabric.read.issuperset(each.needs)]
    with remembering({}):
        results = [result for check in checks for result in results_of(check, fabric, options)]
    findings = [result for result in results if isinstance(result, Finding) and result.check not in options.skip]
    by_port: dict[Port, list[Finding]] = {}
    for finding in singles(findings):
        for port in finding.ports:
            if isinstance(port, Port):
                by_port.setdefault(port, []).append(finding)
    return by_port


class _Judge:
    def __init__(self, choice: ChosenCables, options: AuditOptions, verifying: bool) -> None:
        self._fabric, self._spare, self._verifying = choice.fabric, choice.spare, verifying
        self._limits = BerLimits(options.ber_limits)
        self._findings = _findings_by_port(choice.fabric, options)
        self._explaining = set(names_of(each for each in built_in() if Symptom.ANY_FAULT in each.explains))
        self._first = FabricIndex(options.first_sample) if options.first_sample else None

    def is_in_use(self, ends: Ends) -> bool:
        """Whether there is a cable to judge: an empty port that came with its switch has none."""
        port = ends[0]
        quality = facets.PHY.of(port)
        is_plugged = bool(quality and quality.module and quality.module.plugged)
        return port not in self._spare or is_plugged or port in self._findings

    def plane(self, chosen: Ends) -> Cable:
        ends = tuple(map(self._end, chosen))
        is_up = all(port.is_linked and port.state != PortState.DOWN for port in chosen)
        findings = dict.fromkeys(finding for port in chosen for finding in self._findings.get(port, ()))
        verdicts = [Verdict(finding.severity, finding.what, finding.advice) for finding in findings]
        if findings and is_up:
            verdicts += _cause_of_flapping(ends)
        if is_up:
            verdicts += self._of_live_link(ends)
        elif self._verifying or self._explaining.isdisjoint(finding.check for finding in findings):
            verdicts = [_down(ends, chosen[0] not in self._spare), *verdicts, *self._of_modules(ends, is_up=False)]
        return Cable(ends, _summed(verdicts), tuple(findings), parts=tuple(verdicts))

    def _end(self, port: Port) -> CableEnd:
        quality = facets.PHY.of(port)
        was = self._first.find(port) if self._first else None
        if was is None:
            return CableEnd(port, quality)
        earlier = facets.PHY.of(was) or LinkQuality()
        return CableEnd(port, quality, quality.since(earlier) if quality else None, was.counters)

    def _of_live_link(self, ends: tuple[CableEnd, ...]) -> Iterator[Verdict]:
        if len(ends) == 1:
            yield Verdict("unknown", "the link is up, but its far end was not read", "Check the node on this cable.")
        if facets.COUNTERS in self._fabric.read:
            for port in (end.port for end in ends if end.port.counters is None):
                yield Verdict("unknown", f"the counters of {port} were not read", "Read it again.")
        if self._verifying and any(end.new_errors.get("link_downed_counter") for end in ends):
            yield Verdict("error", "the link went down while it was watched", "Replace the cable.")
        if facets.PHY not in self._fabric.read:
            yield Verdict("info", "link quality was not read", "A snapshot holds it if it is taken with --phy.")
            return
        yield from map(self._signal, ends)
        yield from self._of_modules(ends, is_up=True)

    def _signal(self, end: CableEnd) -> Verdict:
        verdict = self._judged_signal(end)
        if self._verifying and verdict.severity == "info":
            return replace(verdict, severity="unknown")  # a script must not give back a link that is not proved good
        return verdict

    def _judged_signal(self, end: CableEnd) -> Verdict:
        if end.present is None:
            return judge_signal(end.quality, self._limits, end=end.port)
        whole = judge_signal(end.quality, self._limits, end=end.port, present=[end.present])
        if end.present.ber is None and end.quality and end.quality.ber:
            what = f"the present BER at {end.port} is unknown: {end.present.absent['ber']}"
            unknown = Verdict("unknown", what, "Read it again.")
            return unknown if self._verifying else _summed([unknown, whole])
        return judge_signal(end.present, self._limits, end=end.port) if self._verifying else whole

    def _of_modules(self, ends: tuple[CableEnd, ...], *, is_up: bool) -> Iterator[Verdict]:
        for end in ends:
            if end.quality and (faults := module_faults(end.quality.module, end=end.port, is_up=is_up)):
                yield verdict_of(faults)


def _cause_of_flapping(ends: tuple[CableEnd, ...]) -> Iterator[Verdict]:
    """Say if the firmware blames the signal. A counter cannot tell that from a host that reboots."""
    falls = [end.port.counters.link_downed_counter or 0 for end in ends if end.port.counters]
    if max(falls, default=0) < 2:
        return
    for end in ends:
        down = end.quality.last_down if end.quality else None
        if down and DownReason(down.code).is_signal:
            yield Verdict("info", f"a bad signal last took the link down ({down.reason})", RESEAT)
            return


def _down(ends: tuple[CableEnd, ...], should_be_up: bool) -> Verdict:
    severity: Severity = "error" if should_be_up else "info"
    if all(end.port.state is None for end in ends):
        return Verdict("unknown", f"no link is known at {ends[0].port}, and neither is its state")
    for end in ends:
        if end.port.physical_state == PhysicalState.DISABLED:
            return Verdict(severity, f"{end.port} is disabled", "If that is not meant, use `ibmad port enable`.")
        if end.quality and end.quality.module and not end.quality.module.plugged:
            return Verdict(severity, f"the link is down, and nothing is plugged into {end.port}", "Plug the cable in.")
    what = "the link is down"
    for end in ends:
        diagnosis = end.quality.diagnosis if end.quality else None
        if diagnosis and diagnosis.status not in _NOTHING_TO_SAY:
            what += f"; the firmware at {end.port} says: {diagnosis.meaning or f'status {diagnosis.status}'}"
    advice = "Check that the far end is on and enabled. Then reseat the cable at both ends, or replace it."
    return Verdict(severity, what, advice)


def _summed(verdicts: list[Verdict]) -> Verdict:
    """Join verdicts into one that tells of all that is wrong or in doubt, worst first."""
    ranked = sorted(verdicts, key=lambda verdict: GRADES.index(verdict.severity))
    return summed(ranked, [verdict for verdict in ranked if verdict.severity != "ok"] or ranked)
