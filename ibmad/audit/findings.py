"""What checks produce."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ibmad.fabric.job import JobPart
from ibmad.fabric.load import Load
from ibmad.fabric.model import Fabric, Link, Node, Port
from ibmad.fabric.plan import End, Site
from ibmad.text import counted, listed

Place = Port | End
"""A port, or where a plan has one and the fabric does not."""

Severity = Literal["error", "unknown", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "unknown", "warning", "info")

RESEAT = "Reseat the cable at both ends, and replace it if that does not help."

_PLURALS = {"error": "errors", "unknown": "unknown", "warning": "warnings", "info": "info"}


class Measure(NamedTuple):
    """How bad a finding is. Once a user has accepted a value, a worse one brings the finding back."""

    name: str
    """A word, such as `SymbolErrorCounter` or `missing`. Users' files hold it, so it never changes."""
    value: float
    less_is_worse: bool = False


class Located(NamedTuple):
    """One of a finding's ports, and where the plan has it."""

    place: Place
    site: Site

    def to_json(self) -> dict[str, Any]:
        return {"at": self.place.to_json(), **{name: text or None for name, text in self.site._asdict().items()}}


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    what: str
    """What is wrong."""
    where: str
    advice: str
    ports: tuple[Place, ...] = ()
    """Both ends of each cable that it is about."""
    alike: str = ""
    """Findings that agree in this, and in check and severity, may be grouped under it."""
    members: tuple[Finding, ...] = ()
    """The findings that a group stands for."""
    cable_serial_number: str | None = None
    planned: tuple[tuple[Place, ...], ...] = ()
    """The planned cables that it is about, whose ends do not lead to each other."""
    measures: tuple[Measure, ...] = ()
    """Each name at most once."""
    job_paths: int | None = None
    """In an audit of one job, how many of its paths cross the link."""
    sites: tuple[Located, ...] = ()
    """For those of `ports` whose rack, unit or label the plan gives."""

    def measuring(self, *measures: Measure) -> Finding:
        return replace(self, measures=measures)

    @property
    def directions(self) -> str:
        """The sites as a sentence."""
        if not self.sites:
            return ""
        return f"Find {listed([f'{place} ({site})' for place, site in self.sites], 4)}."

    @property
    def instructions(self) -> str:
        """What to do, and where."""
        return f"{self.advice} {self.directions}".strip()

    @property
    def message(self) -> str:
        heading = f"{self.where}: " if self.where else ""
        return f"{heading}{self.what}. {self.instructions}".strip()

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = {
            "check": self.check,
            "severity": self.severity,
            "message": self.message,
            "ports": [port.to_json() for port in self.ports],
            "cable_serial_number": self.cable_serial_number,
            "count": len(self.members) or 1,
        }
        if self.measures:
            document["measures"] = {measure.name: measure.value for measure in self.measures}
        if self.job_paths is not None:
            document["job_paths"] = self.job_paths
        if self.sites:
            document["sites"] = [located.to_json() for located in self.sites]
        if self.members:
            document["members"] = [member.message for member in self.members]
        return document


def cable_of(port: Port) -> tuple[Port, ...]:
    return Link.at(port) if port.peer else (port,)


def on_cable(check: str, severity: Severity, port: Port, what: str, advice: str, alike: str = "") -> Finding:
    ends = cable_of(port)
    return Finding(check, severity, what, " <-> ".join(map(str, ends)), advice, tuple(ends), alike or what)


def on_node(check: str, severity: Severity, node: Node, what: str, advice: str, alike: str = "") -> Finding:
    return Finding(check, severity, what, node.label, advice, tuple(node.endpoints[:1]), alike or what)


class NotChecked(NamedTuple):
    check: str
    reason: str


Results = Iterator[Finding | NotChecked]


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

    @property
    def complete(self) -> bool:
        return self.fabric.complete

    @property
    def counts(self) -> dict[Severity, int]:
        counts = Counter(finding.severity for finding in self.findings)
        return {severity: counts[severity] for severity in SEVERITIES}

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
        found = [counted(count, severity, _PLURALS[severity]) for severity, count in self.counts.items() if count]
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
            "findings": [finding.to_json() for finding in self.findings],
            "not_checked": [entry._asdict() for entry in self.not_checked],
            "accepted": [finding.to_json() for finding in self.accepted],
            "unused_acceptances": self.unused_acceptances,
            "expired_acceptances": self.expired_acceptances,
            "exceeded_acceptances": self.exceeded_acceptances,
        }
