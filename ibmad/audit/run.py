"""Runs the checks, and orders and groups what they find."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ibmad.audit.accepted import Outcome, set_apart
from ibmad.audit.causes import results_of
from ibmad.audit.declaration import Check, InJob, built_in, names_of, omissions_of, with_built_in
from ibmad.audit.findings import Finding, NotChecked, NotRun, cable_of, with_serial_number
from ibmad.audit.groups import grouped
from ibmad.audit.job import about_job, narrowed, results_in_job
from ibmad.audit.options import AuditOptions, refuse_unfit_baseline
from ibmad.audit.past import Past
from ibmad.audit.plan import infer_names, with_sites
from ibmad.audit.report import Report
from ibmad.audit.shared_work import Memory, paths_of, remembering
from ibmad.audit.sharp import sharp_turns_in_doubt
from ibmad.audit.standing import audited_shape
from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.cables import could_run_faster
from ibmad.fabric.facets import Facet
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Failure, Port
from ibmad.fabric.severity import SEVERITIES

if TYPE_CHECKING:
    from ibmad.fabric.routing.paths import Paths


def run_checks(fabric: Fabric, options: AuditOptions | None = None, *, facets: Iterable[Facet[Any]] = ()) -> Report:
    """If the fabric lacks one of `facets`, the report is incomplete, since a check that was asked for cannot run."""
    needed = needed_facets(options or AuditOptions())
    lacking = [facet for facet in facets if facet in needed and facet not in fabric.read]
    if lacking:
        fabric = copy(fabric)
        fabric.failures = [*fabric.failures, *(_lack_of(facet, fabric) for facet in lacking)]
    return Audit(fabric, options).report()


def _lack_of(facet: Facet[Any], fabric: Fabric) -> Failure:
    reason = f"the checks that were asked for did not run: {_unread(facet.name, facet, fabric).reason}"
    return Failure(FailureKind.INCOMPLETE_FILE, "", f"--{facet.name}", reason, unknown=facet)


def needed_facets(options: AuditOptions) -> set[Facet[Any]]:
    """What the checks that are not skipped need."""
    return {facet for check in _unskipped(options) for facet in check.needs}


def _unskipped(options: AuditOptions) -> list[Check]:
    return [check for check in with_built_in(options.checks) if not set(check.names).issubset(options.skip)]


class Audit:
    """The checks of one fabric. Each runs once, when it is first asked about, so findings can guide further reads."""

    def __init__(self, fabric: Fabric, options: AuditOptions | None = None) -> None:
        options = options or AuditOptions()
        self._skipped, self._plan = options.skip, options.plan
        if isinstance(fabric, JobPart):
            fabric, options = narrowed(fabric, options)
        else:
            fabric.require_whole("audited")
        self.fabric, self.options = fabric, options
        if self.options.baseline:
            refuse_unfit_baseline(fabric, self.options.baseline)
        infer_names(fabric, options)
        self._checks = _unskipped(self.options)
        self._results: dict[Check, list[Finding | NotChecked]] = {}
        self._memory: Memory = {}

    @property
    def paths(self) -> Paths:
        """Those that the checks follow."""
        with remembering(self._memory):
            return paths_of(self.fabric)

    def sharp_turns_in_doubt(self) -> set[tuple[Port, Port]]:
        """The input and output ports whose SL-to-VL tables decide whether SHARP's nodes close a credit loop."""
        with remembering(self._memory):
            return sharp_turns_in_doubt(self.fabric, self.options)

    def faults(self, facet: Facet[Any]) -> list[Finding]:
        """The findings of the checks that need the facet, of those whose other facets have been read too."""
        return self.findings_of(check for check in self._checks if facet in check.needs)

    def forget(self, facet: Facet[Any]) -> None:
        """The facet's data has been withdrawn, and so is what followed from it."""
        self._results = {check: results for check, results in self._results.items() if facet not in check.needs}
        self._memory.clear()

    def recall(self, past: Past | None) -> None:
        """Judge with the past, which is known only once the fabric has been read. It bears on no optional facet."""
        self.options = replace(self.options, past=past)
        results = self._results.items()
        self._results = {check: found for check, found in results if any(facet.option for facet in check.needs)}

    def ports_in_question(self) -> list[Port]:
        """The ports of the findings that are not accepted, and of the cables that lead to what was not read."""
        findings = self.findings_of(check for check in self._checks if not check.runs_last)
        standing = self._set_apart(findings).standing
        ports = [port for finding in standing for port in finding.ports if isinstance(port, Port)]
        for failure in self.fabric.failures:
            if good := failure.last_good_port:
                ports += cable_of(good)
        return list(dict.fromkeys(ports))

    def report(self) -> Report:
        findings = self.findings_of(self._checks)
        if facets.INVENTORY in self.fabric.read or facets.PHY in self.fabric.read:
            findings = [with_serial_number(finding) for finding in findings]
        outcome = self._set_apart(findings)

        results = [result for check in self._checks for result in self._results_of(check)]
        declared = names_of(with_built_in(self.options.checks))
        names = list(dict.fromkeys([*declared, *(result.check for result in results)]))
        gaps = dict.fromkeys(result for result in results if isinstance(result, NotChecked))
        not_checked = sorted(gaps, key=lambda gap: names.index(gap.check))
        not_checked += [NotRun(name, self._why_skipped(name)) for name in declared if name in self.options.skip]
        standing, accepted = grouped(outcome.standing, names), grouped(outcome.accepted, names)
        located = with_sites([*standing, *accepted], self._plan, self.fabric)
        report = Report(
            self.fabric,
            findings=located[: len(standing)],
            not_checked=not_checked,
            omissions=omissions_of(with_built_in(self.options.checks)),
            planes_as_one=frozenset(names_of(check for check in self._checks if check.planes_as_one)),
            accepted=located[len(standing) :],
            unused_acceptances=outcome.unused,
            expired_acceptances=outcome.expired,
            exceeded_acceptances=outcome.exceeded,
            ber_limits=self.options.ber_limits,
        )
        if isinstance(self.fabric, JobPart):
            return about_job(report, self.fabric, self.options)
        with remembering(self._memory):
            report.shape = audited_shape(self.fabric, self.options)
        return report

    def _set_apart(self, findings: list[Finding]) -> Outcome:
        return set_apart(self.fabric, findings, self.options.accept, self.options.today)

    def _why_skipped(self, name: str) -> str:
        return "it was skipped" if name in self._skipped else "it needs the whole fabric"

    def findings_of(self, checks: Iterable[Check]) -> list[Finding]:
        return [result for check in checks for result in self._results_of(check) if isinstance(result, Finding)]

    def _results_of(self, check: Check) -> list[Finding | NotChecked]:
        skip = self.options.skip
        for facet in check.needs:
            if facet not in self.fabric.read:
                return [_unread(name, facet, self.fabric) for name in check.names if name not in skip]
        if check not in self._results:
            with remembering(self._memory):
                results = self._run(check)
            _refuse_malformed(check, results)
            if not check.needs_crew:
                results = [_without_crew(each) if isinstance(each, Finding) else each for each in results]
            self._results[check] = [result for result in results if result.check not in skip]
        return self._results[check]

    def _run(self, check: Check) -> list[Finding | NotChecked]:
        if isinstance(self.fabric, JobPart):
            return results_in_job(check, self.fabric, self.options)
        return results_of(check, self.fabric, self.options)


def is_in_doubt(part: JobPart, options: AuditOptions) -> bool:
    """Whether it takes a discovery to judge a job that was found by the SA, whose word may only clear it."""
    if any(map(could_run_faster, part.ports())):
        return True
    comparing = [check for check in built_in() if check.in_a_job in (InJob.WHOLE, InJob.WHOLE_IF_WALKED)]
    return bool(Audit(part, options).findings_of(comparing))


def _without_crew(finding: Finding) -> Finding:
    return replace(finding, needs_crew=False, members=tuple(map(_without_crew, finding.members)))


def _unread(check: str, facet: Facet[Any], fabric: Fabric) -> NotRun:
    if fabric.source == "file":
        return NotRun.not_in_file(check, facet.words)
    if facet.option:
        return NotRun.without(check, f"--{facet.name}")
    return NotRun(check, f"{facet.words} were not read")


def _refuse_malformed(check: Check, results: Iterable[object]) -> None:
    for result in results:
        if not isinstance(result, Finding | NotChecked):
            raise InputError(f"the check {check.names[0]} gave {result!r}, which is no Finding or NotChecked")
        if isinstance(result, Finding) and result.severity not in SEVERITIES:
            known = ", ".join(SEVERITIES)
            raise InputError(f"the check {check.names[0]} gave the severity {result.severity!r}: use one of {known}")
