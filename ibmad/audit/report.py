"""All that an audit found, and its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ibmad.audit.findings import CableMention, Finding, NotChecked, Place, as_one
from ibmad.audit.past import Cleared
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port
from ibmad.fabric.severity import SEVERITIES, Judged, Severity, exit_status
from ibmad.fabric.shape.tree import Shape
from ibmad.fabric.traffic import Load
from ibmad.text import counted, guid_text


class Affected(NamedTuple):
    cables: int = 0
    """Those that are missing too."""
    nodes: int = 0
    """Named by findings that are about no cable."""

    def __str__(self) -> str:
        parts = ((self.cables, "cable"), (self.nodes, "node"))
        return ", ".join(counted(count, noun) for count, noun in parts if count)


Mentions = list[tuple[Finding, CableMention]]
"""Each finding on one cable, and the way that it names the cable."""


def singles(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Each group's members in its place."""
    for finding in findings:
        if finding.members:
            yield from singles(finding.members)
        else:
            yield finding


def cables_of(finding: Finding) -> list[CableMention]:
    """Return the cables of a finding that is no group. One about nodes or the whole fabric has none."""
    if finding.cables:
        return list(finding.cables)
    if finding.planned:
        return [CableMention(a, b) for a, b in finding.planned]
    ports = dict.fromkeys(port for port in finding.ports if isinstance(port, Port))
    if isinstance(finding.about, Node):
        return []
    if all(port.peer in ports for port in ports):
        return [CableMention(*link) for link in dict.fromkeys(map(Link.at, ports))]
    first, *others = ports
    # A port that has a LID stands for its node, unless the finding says that it is about the port.
    is_socket = first is not first.endpoint or isinstance(finding.about, Port)
    return [CableMention(first, first.peer)] if first.number and is_socket and not others else []


def nodes_of(finding: Finding) -> set[Node]:
    """Return the nodes of a finding that is about no cable."""
    if isinstance(finding.about, Node):
        return {finding.about.box}
    return {port.node.box for port in finding.ports if isinstance(port, Port)}


def _sockets(cable: CableMention) -> list[Port]:
    """The ports by which other findings know it. A planned cable is taken for the one in its first linked end."""
    ports = [end for end in (cable.a, cable.b) if isinstance(end, Port)]
    found = next(((port, port.peer) for port in ports if port.peer), ())
    unlinked = [port for port in ports if not port.peer]
    return [port.planes[0] if port.planes else port for port in (*found, *unlinked)]


def faulty_cables(findings: Iterable[Finding]) -> list[Mentions]:
    """Each cable once, however many findings name it."""
    cables: list[Mentions] = []
    by_socket: dict[Place, Mentions] = {}
    # Two planned cables are two, even where one wrong cable joins their ports. So they come first, and never merge.
    for finding in sorted(singles(findings), key=lambda finding: not finding.planned):
        for named in cables_of(finding):
            sockets = _sockets(named)
            cable = next((by_socket[socket] for socket in sockets if socket in by_socket), None)
            if cable is None or finding.planned:
                cable = []
                cables.append(cable)
            cable.append((finding, named))
            for socket in sockets:
                by_socket.setdefault(socket, cable)
    return cables


def affected_by(findings: Iterable[Finding]) -> Affected:
    # An absent device is one row of work, but all its planned cables are affected.
    each = [replace(finding, cables=()) if finding.planned else finding for finding in singles(findings)]
    nodes = {node for finding in each if not cables_of(finding) for node in nodes_of(finding)}
    return Affected(len(faulty_cables(each)), len(nodes))


def _new_part(finding: Finding) -> Finding | None:
    if not finding.members:
        return finding if finding.change else None
    members = [member for member in singles([finding]) if member.change]
    if not members:
        return None
    change = "appeared" if any(member.change == "appeared" for member in members) else "worsened"
    if len(members) < len(finding.members):
        first = members[0]
        finding = as_one(members, first.alike or first.what)  # the group's own words may count its members
    return replace(finding, change=change, since=min(member.since or 0 for member in members))


@dataclass
class Report(Judged):
    """The result of an audit."""

    fabric: Fabric
    """The fabric that was judged. Its `failures` say what could not be read."""
    findings: list[Finding] = field(default_factory=list)
    """Worst first."""
    not_checked: list[NotChecked] = field(default_factory=list)
    """The checks that could not run, each with its reason."""
    accepted: list[Finding] = field(default_factory=list)
    """They do not count toward the status."""
    unused_acceptances: list[str] = field(default_factory=list)
    """Where each stands in its file."""
    expired_acceptances: list[str] = field(default_factory=list)
    """The acceptances whose last day has passed."""
    exceeded_acceptances: list[str] = field(default_factory=list)
    """Those that name a finding which is worse than they allow."""
    loads: list[Load] = field(default_factory=list)
    """In an audit of one job over an interval, each direction of its links: the longest wait first, then by load."""
    ber_limits: Sequence[str] = ()
    """The rules that changed the default limits."""
    shape: Shape | None = None
    """The one that the checks judged by. A job has none."""
    cleared: list[Cleared] | None = None
    """The findings that have gone since the last audit. None unless a history has kept this audit's findings."""
    history_failures: list[Failure] = field(default_factory=list)
    """Why the history could not be read or written. The findings hold all the same."""
    omissions: dict[str, str] = field(default_factory=dict)
    """By check, the plain words that it declares for not having run."""
    planes_as_one: frozenset[str] = frozenset()
    """The checks that declare this."""

    @property
    def new(self) -> list[Finding]:
        """The findings that have appeared or worsened since the last audit. A group keeps only such members."""
        return list(filter(None, map(_new_part, self.findings)))

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return self.fabric.complete

    @property
    def counts(self) -> dict[Severity, int]:
        """The number of findings by severity."""
        counts = Counter[Severity](finding.severity for finding in self.findings)
        return {severity: counts[severity] for severity in SEVERITIES}

    @property
    def affected(self) -> dict[Severity, Affected]:
        """What `counts` stand for. A cable or node counts once in each severity that names it."""
        return {each: affected_by(f for f in self.findings if f.severity == each) for each in SEVERITIES}

    @property
    def status(self) -> int:
        """The exit status, as monitoring plugins have it."""
        return exit_status(self.counts, complete=self.complete)

    @property
    def summary(self) -> str:
        """The verdict in one line, as a monitor shows it."""
        fabric = self.fabric
        found, counts = [], self.counts
        for severity, affected in self.affected.items():
            if count := counts[severity]:
                words = counted(count, severity) if severity in ("error", "warning") else f"{count:,} {severity}"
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
        """The number of accepted findings, counting each member of a group."""
        return sum(len(finding.members) or 1 for finding in self.accepted)

    @property
    def unchecked_by_reason(self) -> dict[str, list[str]]:
        """The names of the checks that could not run, under each reason."""
        by_reason: dict[str, list[str]] = {}
        for check, reason in self.not_checked:
            by_reason.setdefault(reason, []).append(check)
        return by_reason

    @property
    def gaps(self) -> list[tuple[str, str]]:
        """What was not checked, with the checks that share a reason as one."""
        return [(", ".join(checks), reason) for reason, checks in self.unchecked_by_reason.items()]

    @property
    def remarks(self) -> list[str]:
        """A line for each acceptance that has no effect."""
        return [
            *(f"accepted, but not found: {where}" for where in self.unused_acceptances),
            *(f"accepted, but expired: {where}" for where in self.expired_acceptances),
            *(f"accepted, but worse now: {where}" for where in self.exceeded_acceptances),
        ]

    def _adapters_read(self) -> list[str]:
        """The GUIDs of those whose cables were read at both ends, by which a host knows that the audit covers it."""
        unread = {
            end.node for failure in self.fabric.failures for port in failure.ports for end in (port, port.peer) if end
        }
        return [guid_text(node.guid) for node in self.fabric.nodes if node.is_host and node not in unread]

    def to_json(self) -> dict[str, Any]:
        """The report as `ibmad audit --json` prints it."""
        job = None
        if isinstance(self.fabric, JobPart):
            job = self.fabric.to_json() | {"loads": [load.to_json() for load in self.loads]}
        remembered = {} if self.cleared is None else {"cleared": [each._asdict() for each in self.cleared]}
        return {
            "job": job,
            "time": self.fabric.time or None,
            "adapters_read": self._adapters_read(),
            "verdict": self.verdict,
            "counts": {**self.counts, "accepted": self.accepted_count},
            "affected": {severity: affected._asdict() for severity, affected in self.affected.items()},
            "findings": [finding.to_json() for finding in self.findings],
            "not_checked": [entry._asdict() for entry in self.not_checked],
            "accepted": [finding.to_json() for finding in self.accepted],
            "unused_acceptances": self.unused_acceptances,
            "expired_acceptances": self.expired_acceptances,
            "exceeded_acceptances": self.exceeded_acceptances,
            **remembered,
        }
