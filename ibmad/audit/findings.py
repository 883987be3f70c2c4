"""What checks produce."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ibmad.fabric import facets
from ibmad.fabric.model import Link, Node, Port
from ibmad.fabric.plan.model import End, Site
from ibmad.fabric.severity import Measure, Severity
from ibmad.text import listed, moment, natural

Place = Port | End
"""A port, or where a plan has one and the fabric does not."""

Subject = Node | Port | End
"""A node, a port with its cable, or an absent device or host."""

RESEAT = "Reseat the cable at both ends, and replace it if that does not help."


class Located(NamedTuple):
    """One of a finding's ports, and where the plan has it."""

    place: Place
    site: Site

    def to_json(self) -> dict[str, Any]:
        return {"at": self.place.to_json(), **{name: text or None for name, text in self.site._asdict().items()}}


class CableMention(NamedTuple):
    """One of a finding's cables. Of one that is missing, an end may be known only by its node, or not at all."""

    a: Place | Node
    b: Place | Node | None = None
    what: str = ""
    """What is wrong with this one, where the finding's own words are about several."""
    task: str = ""
    """What hands are to do with this one, in place of the finding's `task`."""

    @property
    def is_device(self) -> bool:
        """It stands for all the planned cables of an absent switch or host, which are one job."""
        return self.b is None and isinstance(self.a, End) and self.a.number is None


@dataclass(frozen=True)
class Finding:
    """One fault that a check found, or a group of like faults."""

    check: str
    """The name of the check that found it."""
    severity: Severity
    """ "error", "unknown", "warning" or "info"."""
    what: str
    """What is wrong."""
    where: str
    """The cable, port or node, in words."""
    advice: str
    """What to do about it."""
    ports: tuple[Place, ...] = ()
    """Both ends of each cable that it is about."""
    alike: str = ""
    """Findings that agree in this, and in check, severity, remedy and part of the fabric, are grouped under it."""
    members: tuple[Finding, ...] = ()
    """The findings that a group stands for."""
    cable_serial_number: str | None = None
    """The serial number of its cable, if that was read."""
    planned: tuple[tuple[Place, ...], ...] = ()
    """The planned cables that it is about, whose ends do not lead to each other."""
    measures: tuple[Measure, ...] = ()
    """Each name at most once."""
    job_paths: int | None = None
    """In an audit of one job, how many of its paths cross the link."""
    sites: tuple[Located, ...] = ()
    """For those of `ports` whose rack, unit or label the plan gives."""
    cables: tuple[CableMention, ...] = ()
    """The cables that it is about, where `ports` and `planned` do not tell."""
    task: str = ""
    """What hands are to do, for someone who has never seen ibmad. Empty: `advice` says just that."""
    needs_crew: bool = True
    """False: it is mended in software, unless it has a task. Its check's declaration sets this."""
    since: float | None = None
    """With a history, when it was first seen, in seconds since 1970."""
    change: str = ""
    """With a history, `appeared` or `worsened` if it has since the last audit. A group's members each have theirs."""
    about: Subject | None = None
    """The one thing that `where` names. None for several, and for the whole fabric."""
    facts: tuple[str, ...] = ()
    """What identifies a finding without ports, in place of `where`: names and codes, which ids hash, and no prose."""

    def measuring(self, *measures: Measure) -> Finding:
        """A copy with these `measures`."""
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
    def dating(self) -> str:
        """Since when, as a sentence."""
        if self.since is None:
            return ""
        return f"Since {moment(self.since)}{', and worse now' if self.change == 'worsened' else ''}."

    @property
    def worst(self) -> str:
        """Of a group whose members differ in their measures, the worst one as a sentence."""
        if len({member.measures for member in self.members}) < 2:
            return ""
        member = worst_first(self.members)[0]
        return f"The worst is {member.where}: {member.what}."

    @property
    def message(self) -> str:
        """The whole finding as text: where it is, what is wrong and what to do."""
        heading = f"{self.where}: " if self.where else ""
        return " ".join(filter(None, (f"{heading}{self.what}.", self.worst, self.instructions)))

    def to_json(self) -> dict[str, Any]:
        """The finding as `ibmad audit --json` prints it."""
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
        if self.since is not None:
            document["since"] = self.since
        if self.change:
            document["change"] = self.change
        if self.job_paths is not None:
            document["job_paths"] = self.job_paths
        if self.sites:
            document["sites"] = [located.to_json() for located in self.sites]
        if self.members:
            document["members"] = [member.to_json() for member in self.members]
        return document


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Measures of different names cannot be compared, so the worst by each comes before the second worst by any."""
    ordered = sorted(findings, key=lambda finding: natural(finding.where or finding.what))
    scales: dict[str, list[tuple[float, int]]] = {}
    for index, finding in enumerate(ordered):
        for name, value, less_is_worse in finding.measures:
            scales.setdefault(name, []).append((value if less_is_worse else -value, index))
    ranks = [len(ordered)] * len(ordered)
    for scale in scales.values():
        for rank, (_, index) in enumerate(sorted(scale)):
            ranks[index] = min(ranks[index], rank)
    return [ordered[index] for index in sorted(range(len(ordered)), key=ranks.__getitem__)]


def as_one(findings: list[Finding], what: str) -> Finding:
    """Findings of one check and severity as a group, the worst first."""
    findings = worst_first(findings)
    first = findings[0]
    if len(findings) == 1:
        return first
    where = f"{len(findings):,} places ({listed([each.where or each.what for each in findings], 3)})"
    ports = tuple(dict.fromkeys(port for finding in findings for port in finding.ports))
    advice = first.advice
    if advice and any(finding.advice != advice for finding in findings):
        advice = f"For the first: {advice}"
    return Finding(first.check, first.severity, what, where, advice, ports, members=tuple(findings))


def cable_of(port: Port) -> tuple[Port, ...]:
    return Link.at(port) if port.peer else (port,)


def on_cable(check: str, severity: Severity, port: Port, what: str, advice: str, alike: str = "") -> Finding:
    """A finding about the cable at `port`, for a check of your own. Those with the same `alike` can be grouped."""
    ends = cable_of(port)
    where = " <-> ".join(map(str, ends))
    return Finding(check, severity, what, where, advice, tuple(ends), alike or what, about=port)


def on_node(
    check: str, severity: Severity, node: Node, what: str, advice: str, alike: str = "", ports: Iterable[Port] = ()
) -> Finding:
    """Makes a finding about a node. Its `ports` may be those of the cables that lead there."""
    places = tuple(ports) or tuple(node.endpoints[:1])
    return Finding(check, severity, what, node.label, advice, places, alike or what, about=node)


class NotChecked(NamedTuple):
    """A check that could not run. It counts neither as passed nor as failed."""

    check: str
    """The check's name."""
    reason: str
    """Why it could not run, such as data that the file lacks."""


class NotRun(NotChecked):
    """The check judged nothing at all."""

    option = ""
    """The one that would make it run."""
    lacking = ""
    """What the file would have to hold."""

    @classmethod
    def without(cls, check: str, option: str, words: str = "") -> NotRun:
        gap = cls(check, f"it needs {words or option}")
        gap.option = option
        return gap

    @classmethod
    def not_in_file(cls, check: str, lacking: str) -> NotRun:
        gap = cls(check, f"the file holds no {lacking}")
        gap.lacking = lacking
        return gap


class UnmatchedRule(NotChecked):
    """A site's rule names no node, and so has no effect."""


Results = Iterator[Finding | NotChecked]


def module_serial_number(port: Port) -> str | None:
    quality = facets.PHY.of(port)
    return quality.module.serial_number if quality and quality.module else None


def with_serial_number(finding: Finding) -> Finding:
    """A finding about one cable gains the number that is printed on it."""
    if not finding.ports or not isinstance(finding.ports[0], Port):
        return finding
    ends = cable_of(finding.ports[0])
    if tuple(ends) != finding.ports:
        return finding
    if isinstance(finding.about, Node):
        return finding  # it is about a whole node, and the cable only leads there
    number, is_sure = serial_number_of(ends, finding.cable_serial_number)
    if not number:
        return finding
    doubt = "" if is_sure else "probably "
    return replace(finding, where=f"{finding.where} (cable {doubt}{number})", cable_serial_number=number)


def serial_number_of(ends: tuple[Port, ...], named: str | None = None) -> tuple[str, bool]:
    """The cable's number or nothing, and whether it surely belongs to these ports.

    Separable modules have a number each, and a check may have `named` that of the end at fault.
    """
    numbers = [number for number in map(module_serial_number, ends) if number]
    if numbers:
        return named or numbers[0], True
    cables = [
        cable
        for port in ends
        if port.node.hardware
        for cable in port.node.hardware.cables
        if port.number in cable.ports and cable.serial_number
    ]
    cable = max(cables, key=lambda cable: cable.mapping_sure, default=None)
    if cable is None or named not in (None, cable.serial_number):
        return named or "", True
    return cable.serial_number or "", cable.mapping_sure
