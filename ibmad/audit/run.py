"""Runs every check, and orders and groups what they find."""

from __future__ import annotations

from collections.abc import Callable

from ibmad.audit.accepted import set_apart
from ibmad.audit.checks import (
    cabling,
    counters,
    earlier,
    hardware,
    identity,
    link_rates,
    links,
    management,
    reach,
    routes,
)
from ibmad.audit.findings import CHECKS, SEVERITIES, Finding, NotChecked, Report, Results
from ibmad.audit.options import AuditOptions
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric
from ibmad.text import listed

GROUP_FROM = 9
"""So many alike findings become one."""

FAMILIES: tuple[Callable[[Fabric, AuditOptions], Results], ...] = (
    reach.unreachable,
    links.link_state,
    link_rates.link_rates,
    links.mtu,
    counters.counters,
    identity.guids,
    identity.lids,
    identity.names,
    management.subnet_manager,
    management.partition,
    cabling.cabling,
    earlier.incomplete_baseline,
    routes.routes,
    hardware.hardware,
)


def run_checks(fabric: Fabric, options: AuditOptions | None = None) -> Report:
    options = options or AuditOptions()
    if options.baseline:
        earlier.refuse_unfit_baseline(fabric, options.baseline)
    report, findings = Report(fabric), []
    for family in FAMILIES:
        for result in family(fabric, options):
            if result.check in options.skip:
                continue
            if isinstance(result, NotChecked):
                report.not_checked.append(result)
            else:
                findings.append(hardware.with_serial_number(result) if facets.INVENTORY in fabric.read else result)
    report.not_checked += [NotChecked(check, "it was skipped") for check in CHECKS if check in options.skip]
    findings, accepted, unused = set_apart(findings, options.accept)
    report.findings, report.accepted = grouped(findings), grouped(accepted)
    report.unused_acceptances = [entry.where for entry in unused]
    return report


def grouped(findings: list[Finding]) -> list[Finding]:
    """Worst first, with each crowd of alike findings as one."""
    crowds: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), CHECKS.index(f.check), f.where)):
        crowds.setdefault((finding.check, finding.severity, finding.alike or id(finding)), []).append(finding)
    return [f for crowd in crowds.values() for f in (crowd if len(crowd) < GROUP_FROM else [_group(crowd)])]


def _group(crowd: list[Finding]) -> Finding:
    first = crowd[0]
    where = f"{len(crowd):,} places ({listed([f.where or f.what for f in crowd], 3)})"
    ports = tuple(dict.fromkeys(port for finding in crowd for port in finding.ports))
    return Finding(first.check, first.severity, first.alike, where, first.advice, ports, members=tuple(crowd))
