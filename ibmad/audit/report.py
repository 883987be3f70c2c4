"""All that an audit found, and its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ibmad.audit.affected import Affected, affected_by
from ibmad.audit.findings import SEVERITIES, Finding, NotChecked, Severity
from ibmad.fabric.job import JobPart
from ibmad.fabric.load import Load
from ibmad.fabric.model import Fabric
from ibmad.text import counted

_PLURALS = {"error": "errors", "unknown": "unknown", "warning": "warnings", "info": "info"}


@dataclass
class Report:
    fabric: Fabric
    findings: list[Finding] = field(default_factory=list)
    """Worst first."""
    not_checked: list[NotChecked] = field(default_factory=list)
    accepted: list[Finding] = field(default_factory=list)
    """They do not count toward the status."""
    unused_acceptances: list[str] = field(default_factory=list)
    """Where each stands in its file."""
    expired_acceptances: list[str] = field(default_factory=list)
    exceeded_acceptances: list[str] = field(default_factory=list)
    """Those that name a finding which is worse than they allow."""
    loads: list[Load] = field(default_factory=list)
    """In an audit of one job over an interval, each direction of its links: the longest wait first, then by load."""
    ber_limits: Sequence[str] = ()
    """The rules that changed the default limits."""

    @property
    def complete(self) -> bool:
        return self.fabric.complete

    @property
    def counts(self) -> dict[Severity, int]:
        counts = Counter(finding.severity for finding in self.findings)
        return {severity: counts[severity] for severity in SEVERITIES}

    @property
    def affected(self) -> dict[Severity, Affected]:
        """What `counts` stand for. A cable or node counts once in each severity that names it."""
        return {each: affected_by(f for f in self.findings if f.severity == each) for each in SEVERITIES}

    @property
    def status(self) -> int:
        """The exit status, as monitoring plugins have it."""
        counts = self.counts
        if counts["error"]:
            return 2
        if counts["unknown"] or not self.complete:
            return 3
        return 1 if counts["warning"] else 0

    @property
    def verdict(self) -> str:
        return ("OK", "WARNING", "CRITICAL", "UNKNOWN")[self.status]

    @property
    def summary(self) -> str:
        fabric = self.fabric
        found, counts = [], self.counts
        for severity, affected in self.affected.items():
            if count := counts[severity]:
                words = counted(count, severity, _PLURALS[severity])
                found.append(f"{words} ({affected})" if any(affected) else words)
        if self.accepted:
            found.append(f"{self.accepted_count:,} accepted")
        size = (
            counted(len(fabric.boxes), "switch", "switches"),
            counted(len(fabric.hosts), "adapter"),
            counted(len(fabric.links()), "link"),
        )
        summary = f"{', '.join(found) or 'nothing found'} in {', '.join(size)}"
        if isinstance(fabric, JobPart):
            summary += f", for {counted(len(fabric.adapters), 'listed host')}"
        return summary if self.complete else f"{summary}; INCOMPLETE"

    @property
    def accepted_count(self) -> int:
        return sum(len(finding.members) or 1 for finding in self.accepted)

    @property
    def gaps(self) -> list[tuple[str, str]]:
        """What was not checked, with the checks that share a reason as one."""
        by_reason: dict[str, list[str]] = {}
        for check, reason in self.not_checked:
            by_reason.setdefault(reason, []).append(check)
        return [(", ".join(checks), reason) for reason, checks in by_reason.items()]

    @property
    def remarks(self) -> list[str]:
        """On the acceptances that have no effect."""
        return [
            *(f"accepted, but not found: {where}" for where in self.unused_acceptances),
            *(f"accepted, but expired: {where}" for where in self.expired_acceptances),
            *(f"accepted, but worse now: {where}" for where in self.exceeded_acceptances),
        ]

    def to_json(self) -> dict[str, Any]:
        job = None
        if isinstance(self.fabric, JobPart):
            job = self.fabric.to_json() | {"loads": [load.to_json() for load in self.loads]}
        return {
            "job": job,
            "verdict": self.verdict,
            "counts": {**self.counts, "accepted": self.accepted_count},
            "affected": {severity: affected._asdict() for severity, affected in self.affected.items()},
            "findings": [finding.to_json() for finding in self.findings],
            "not_checked": [entry._asdict() for entry in self.not_checked],
            "accepted": [finding.to_json() for finding in self.accepted],
            "unused_acceptances": self.unused_acceptances,
            "expired_acceptances": self.expired_acceptances,
            "exceeded_acceptances": self.exceeded_acceptances,
        }
