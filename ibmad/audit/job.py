"""What is different when an audit keeps to one job."""

from __future__ import annotations

from collections import defaultdict
from copy import copy
from dataclasses import replace
from functools import cached_property

from ibmad.audit.causes import results_of
from ibmad.audit.declaration import Check, InJob, built_in, names_of
from ibmad.audit.findings import Finding, NotChecked, Place, as_one
from ibmad.audit.options import AuditOptions
from ibmad.audit.plan import comparison
from ibmad.audit.report import Report
from ibmad.audit.shared_work import shared
from ibmad.errors import FailureKind
from ibmad.fabric.job import JobPart, ranked_loads
from ibmad.fabric.model import Basis, Link, Node, Port
from ibmad.fabric.names.targets import host_key
from ibmad.fabric.plan.model import End, planned_switches
from ibmad.text import counted

_FINDINGS_OF_THEIR_OWN = (FailureKind.NOT_FOUND, FailureKind.MISSING_ADAPTER, FailureKind.BROKEN_ROUTE)


def whole_fabric_checks() -> set[str]:
    sound = names_of(check for check in built_in() if check.in_a_job is not InJob.NOTHING)
    return set(names_of(built_in())).difference(sound)


def narrowed(part: JobPart, options: AuditOptions) -> tuple[JobPart, AuditOptions]:
    """The part and the options as the checks are to see them."""
    part = copy(part)
    part.failures = [failure for failure in part.failures if failure.kind not in _FINDINGS_OF_THEIR_OWN]
    baseline = copy(options.baseline)
    if baseline:
        baseline.failures = []  # those of the job's ports that it lacks are "not checked"
    return part, replace(options, baseline=baseline, skip={*options.skip, *whole_fabric_checks()})


def results_in_job(check: Check, part: JobPart, options: AuditOptions) -> list[Finding | NotChecked]:
    if check.in_a_job is InJob.NOTHING:
        return []
    if check.in_a_job is InJob.PART or (check.in_a_job is InJob.WHOLE_IF_WALKED and part.whole.basis is Basis.SA_LINKS):
        return results_of(check, part, options)
    concerns = _concerns(part, options)
    found = results_of(check, part.whole, options)
    return list(filter(None, (concerns.own(each) if isinstance(each, Finding) else each for each in found)))


@shared
def _concerns(part: JobPart, options: AuditOptions) -> _Concerns:
    return _Concerns(part, options)


class _Concerns:
    """Tells which of the whole fabric's findings are about the job's hosts, links and ways up."""

    def __init__(self, part: JobPart, options: AuditOptions) -> None:
        self._part, self._options = part, options
        self._ports = {_key(port): port for port in part.ports()}
        self._adapters = {node.guid for node in part.hosts}
        self._hosts = {host_key(name) for name in (*part.adapters, *(node.short_name for node in part.hosts))}

    def own(self, finding: Finding) -> Finding | None:
        """The finding as far as it concerns the job, on the job's own copies of the ports."""
        if finding.members:
            members = [member for member in map(self.own, finding.members) if member]
            return as_one(members, finding.what) if members else None
        if not self._is_about_job(finding):
            return None
        copies = {port: self._ports.get(_key(port), port) for port in finding.ports if isinstance(port, Port)}
        ports = tuple(copies[place] if isinstance(place, Port) else place for place in finding.ports)
        about = next((copy.node for port, copy in copies.items() if port.node is finding.about), finding.about)
        return replace(finding, ports=ports, about=about)

    def _is_about_job(self, finding: Finding) -> bool:
        if not finding.ports:
            return finding.severity == "unknown"  # it may be anywhere
        if cables := [*finding.planned, *((cable.a, cable.b) for cable in finding.cables)]:
            return any(self._is_own(a) or self._is_own(b) or self._is_way_up(a, b) for a, b in cables)
        return any(self._is_own(place) or self._lacks_a_spine(place) for place in finding.ports)

    def _is_own(self, end: Place | Node | None) -> bool:
        if isinstance(end, End):
            return end.guid in self._adapters or host_key(end.name) in self._hosts
        return isinstance(end, Port) and (_key(end) in self._ports or end.node.guid in self._adapters)

    def _lacks_a_spine(self, place: Place) -> bool:
        """A finding that names no cable but a switch is about that switch's ways up."""
        return isinstance(place, Port) and place.number == 0 and place.node.guid in self._part.rising

    def _is_way_up(self, *ends: Place | Node | None) -> bool:
        """Whether a missing cable would lead up from a switch whose other uplinks the job uses."""
        nodes = [end.node.box if isinstance(end, Port) else end for end in ends]
        present = [node for node in nodes if isinstance(node, Node)]
        absent = {node.device for node in nodes if isinstance(node, End)}
        if not present or not all(node.is_switch for node in present) or not absent <= self._upper_switches:
            return False
        lower = min(present, key=lambda switch: self._part.shape.tier_of.get(switch, 0))
        return lower.guid in self._part.rising

    @cached_property
    def _upper_switches(self) -> set[object]:
        """The absent devices that are planned as switches without hosts."""
        compared = comparison(self._part.whole, self._options)
        if compared is None:
            return set()
        neighbours: dict[object, set[Node | None]] = defaultdict(set)
        switches, tier_of = planned_switches(compared.plan.cables), self._part.shape.tier_of
        for fault in compared.faults:
            devices = {end.device for end in fault.absent}
            if fault.present or not devices <= switches:
                for device in devices:
                    neighbours[device].add(fault.present[0].node.box if fault.present else None)
        return {
            device
            for device, nodes in neighbours.items()
            if all(node and node.is_switch for node in nodes)
            if device in switches or (len(nodes) > 1 and all(node and tier_of.get(node) for node in nodes))
        }


def _key(port: Port) -> tuple[int, int]:
    return port.node.guid, port.number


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
