"""What is different when an audit keeps to one job."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from ibmad.audit.declaration import built_in, names_of
from ibmad.audit.findings import Finding
from ibmad.audit.options import AuditOptions
from ibmad.audit.report import Report
from ibmad.errors import FailureKind
from ibmad.fabric.backpressure import ranked_loads
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Link, Port
from ibmad.text import counted

SOUND_ON_A_PART = frozenset(
    {
        *("job-host", "unreachable", "link-state", "link-width", "link-speed", "mtu"),
        *("port-errors", "counter-saturated", "congestion", "lid-unassigned", "partition"),
        *("duplicate-guid", "duplicate-lid", "route-dead-end", "route-loop", "firmware", "environment"),
        *("link-quality", "optics", "plane"),
    }
)
"""Any other check would take the rest of the fabric for absent."""

_FINDINGS_OF_THEIR_OWN = (FailureKind.NOT_FOUND, FailureKind.BROKEN_ROUTE)


def whole_fabric_checks() -> set[str]:
    return set(names_of(built_in())) - SOUND_ON_A_PART


def narrowed(part: JobPart, options: AuditOptions) -> tuple[JobPart, AuditOptions]:
    """The part and the options as the checks are to see them."""
    part = copy(part)
    part.failures = [failure for failure in part.failures if failure.kind not in _FINDINGS_OF_THEIR_OWN]
    baseline = copy(options.baseline)
    if baseline:
        baseline.failures = []  # those of the job's ports that it lacks are "not checked"
    return part, replace(options, plan=None, baseline=baseline, skip={*options.skip, *whole_fabric_checks()})


def about_job(report: Report, part: JobPart, options: AuditOptions) -> Report:
    return replace(
        report,
        findings=[with_paths(finding, part) for finding in report.findings],
        accepted=[with_paths(finding, part) for finding in report.accepted],
        unused_acceptances=[],  # their findings may lie elsewhere
        loads=ranked_loads(part, options.first_sample) if options.first_sample else [],
    )


def with_paths(finding: Finding, part: JobPart) -> Finding:
    """Says how many of the job's paths cross its link, or the most used of its links."""
    ports = {port for port in finding.ports if isinstance(port, Port)}
    links = {Link.at(port) for port in ports if port.peer in ports}
    counts = [part.paths_over(link) for link in links] or [part.paths[port] for port in ports if port in part.paths]
    if not counts or not part.path_count:
        return finding
    share = f"{max(counts):,} of the job's {counted(part.path_count, 'path')}"
    words = f"it carries {share}" if len(counts) == 1 else f"the most used of these links carries {share}"
    members = tuple(with_paths(member, part) for member in finding.members)
    return replace(finding, what=f"{finding.what}; {words}", job_paths=max(counts), members=members)
