"""Orders findings, and makes one of each crowd that has one cause and lies in one part of the fabric."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ibmad.audit.findings import CableMention, Finding, Place, as_one
from ibmad.audit.report import cables_of, nodes_of, singles
from ibmad.fabric.model import Node, Port
from ibmad.fabric.plan.model import End, planned_switches
from ibmad.fabric.severity import SEVERITIES
from ibmad.text import natural

GROUP_FROM = 9
"""So many alike findings become one."""


def grouped(findings: list[Finding], names: list[str]) -> list[Finding]:
    """Worst first, then in the order of the checks' names, with each crowd of alike findings as one."""

    def place(finding: Finding) -> tuple[int, int, list[str]]:
        return SEVERITIES.index(finding.severity), names.index(finding.check), natural(finding.where)

    parts = _Parts(findings)
    crowds: dict[object, list[Finding]] = {}
    for finding in sorted((each for whole in findings for each in parts.split(whole)), key=place):
        likeness = (finding.alike, _remedy(finding), parts.of(finding)) if finding.alike else id(finding)
        crowds.setdefault((finding.check, finding.severity, likeness), []).append(finding)
    result = []
    for crowd in crowds.values():
        if len(crowd) < GROUP_FROM:
            result += crowd
        else:
            result.append(as_one(crowd, crowd[0].alike))
    return result


def _ends(finding: Finding) -> list[Place | Node]:
    return [*finding.ports, *(end for cable in cables_of(finding) for end in (cable.a, cable.b) if end)]


def _remedy(finding: Finding) -> str:
    """Other advice means another cause, but for advice that differs because it names the finding's own devices."""
    devices = (end.node if isinstance(end, Port) else end for end in _ends(finding))
    if any(device.label in finding.advice for device in devices):
        return ""
    return finding.advice


class _Parts:
    """Tells uplinks from host links, and switches from hosts."""

    def __init__(self, findings: list[Finding]) -> None:
        # A plan does not say what a device is. All cables of an absent one are missing, so their ports tell.
        planned = (end for finding in singles(findings) for end in finding.ports if isinstance(end, End))
        self._absent_switches = planned_switches([planned])

    def of(self, finding: Finding) -> frozenset[str]:
        if finding.members:
            return frozenset(part for member in finding.members for part in self.of(member))
        if cables := cables_of(finding):
            return frozenset(map(self._of_cable, cables))
        return frozenset("switch" if node.is_switch else "host" for node in nodes_of(finding))

    def split(self, finding: Finding) -> Iterator[Finding]:
        """A group that a check made, as one for each part."""
        by_part: dict[frozenset[str], list[Finding]] = {}
        for member in finding.members:
            by_part.setdefault(self.of(member), []).append(member)
        if len(by_part) < 2:
            yield finding
            return
        for members in by_part.values():
            group = as_one(members, finding.what)
            yield replace(group, measures=finding.measures) if group.members else group

    def _of_cable(self, cable: CableMention) -> str:
        if not all(self._is_switch(end) for end in (cable.a, cable.b) if end):
            return "host link"
        return "uplink" if cable.b else "switch port"

    def _is_switch(self, end: Place | Node) -> bool:
        if isinstance(end, End):
            return end.device in self._absent_switches or bool(planned_switches([[end]]))
        return end.node.is_switch if isinstance(end, Port) else end.is_switch
