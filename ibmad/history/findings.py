"""Keeps findings as they open, worsen and close, and tells which of an audit's are news."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, TypedDict

from ibmad.audit.declaration import with_built_in
from ibmad.audit.findings import Finding, Place
from ibmad.audit.options import AuditOptions
from ibmad.audit.past import DAY, Cleared, Socket, socket_at
from ibmad.audit.report import Report, singles
from ibmad.fabric import facets
from ibmad.fabric.model import Basis, Node, Port
from ibmad.fabric.severity import SEVERITIES, Severity
from ibmad.history.file import History
from ibmad.history.outages import cable_at
from ibmad.text import guid_text
from ibmad.wire.rates import NO_RATE

QUIET = DAY
"""Errors and waits come in bursts, so such a finding has cleared only when it has stayed away for so long."""
_IN_BURSTS = ("port-errors", "congestion")
_OF_COUNTS = (*_IN_BURSTS, "link-flapping", "link-quality", "counter-saturated")
"""Their measures differ at every audit, and are worse only at ten times what was last told."""
_OF_CABLING = ("plan-missing", "plan-miswired", "plan-extra", "host-down")
_OF_RATES = ("link-width", "link-speed")
_RAISED_BY = {
    "plan": (*_OF_CABLING, *_OF_RATES),
    "baseline": (*_OF_CABLING, *_OF_RATES, "subnet-manager"),
    "expect": _OF_RATES,
    "expect_sm": ("subnet-manager",),
    "ber_limits": ("link-quality",),
}
"""The options without which a check may pass what it found with them."""


class _Told(TypedDict):
    """The worst that was told of a finding."""

    severity: Severity
    count: int
    measures: dict[str, float]


class _Details(TypedDict):
    where: str
    what: str
    ports: list[tuple[str, int, bool]]
    """Each a GUID, a port's number and whether it had a link."""
    means: list[str]
    told: _Told | None
    mailed: _Told | None
    """As `told`, but by the audits that tell only news."""
    is_owed: bool
    """It has cleared since it was mailed, and no such audit has said so yet."""
    seen: float | None
    worsened: float | None


class _Row(NamedTuple):
    identity: str
    id: int
    opened: float
    severity: str
    check: str
    details: _Details


def identity(finding: Finding) -> str:
    """By its check and place. A fault stays the same one as it turns from a warning to an error and back."""
    grade = "fault" if finding.severity in ("error", "warning") else finding.severity
    places = sorted(set(map(_place, finding.ports))) or list(finding.facts) or [finding.where]
    return sha256(json.dumps([finding.check, grade, places]).encode()).hexdigest()[:16]


def _place(end: Place) -> str:
    if isinstance(end, Port):
        return "{} {}".format(*socket_at(end))
    return f"{end.guid or end.label} {end.cage or end.number}"


def _rows(history: History, which: str) -> list[_Row]:
    query = f"SELECT identity, id, opened, severity, name, details FROM findings WHERE {which}"
    return [_Row._make((*row[:5], _details(row[5]))) for row in history.db.execute(query)]


def _open_rows(history: History) -> dict[str, _Row]:
    return {row.identity: row for row in _rows(history, "closed IS NULL")}


def _take_owed(history: History) -> list[_Row]:
    """The findings that were mailed, and that another audit has since seen to clear."""
    owed = _rows(history, "json_extract(details, '$.is_owed')")
    update = "UPDATE findings SET details = json_remove(details, '$.is_owed') WHERE id = ?"
    history.db.executemany(update, [(row.id,) for row in owed])
    return owed


def _details(text: str) -> _Details:
    details: _Details = json.loads(text)
    details.setdefault("mailed", details["told"])
    details["ports"] = [(guid, number, is_linked) for guid, number, is_linked in details["ports"]]  # JSON has no tuples
    return details


def dated(history: History, report: Report, now: float) -> Report:
    """The report, with the time at which each finding began. Nothing is written."""
    with history.transaction():
        rows = _open_rows(history)

        def with_date(finding: Finding) -> Finding:
            if finding.members:
                members = tuple(map(with_date, finding.members))
                return replace(finding, members=members, since=min(each.since or now for each in members))
            if finding.since is not None:
                return finding  # its check knows
            row = rows.get(identity(finding))
            return replace(finding, since=row.opened if row else _began(history, finding, now))

        findings, accepted = list(map(with_date, report.findings)), list(map(with_date, report.accepted))
    return replace(report, findings=findings, accepted=accepted)


def _began(history: History, finding: Finding, now: float) -> float:
    """A recorder may have seen a cable go before any audit did."""
    if finding.check not in ("plan-missing", "host-down"):
        return now
    sockets = (history.socket_of(port) for port in finding.ports if isinstance(port, Port))
    cables = filter(None, (cable_at(history.db, socket) for socket in sockets if socket))
    query = "SELECT down FROM outages WHERE cable = ? AND up IS NULL"
    return max((down for cable in cables for (down,) in history.db.execute(query, (cable.id,))), default=now)


def keep(history: History, report: Report, options: AuditOptions, now: float, *, is_mail: bool = False) -> Report:
    """Stores the findings of an audit of the whole fabric. The report gains their dates, and what is news.

    That is since the last audit or, with `is_mail`, since the last that had it too. No other audit uses up its news.
    """
    with history.transaction(write=True):
        report = dated(history, report, now)
        ledger, rows = _Ledger(history, report, options, now, is_mail=is_mail), _open_rows(history)
        standing, accepted = _by_identity(report.findings), _by_identity(report.accepted)
        news = {}
        for key, findings in (accepted | standing).items():
            if change := ledger.store(key, findings, rows.pop(key, None), is_accepted=key not in standing):
                news.update(dict.fromkeys(map(id, findings), change))
        findings = [_marked(finding, news) for finding in report.findings]
        appeared = {socket for each in singles(findings) if each.change for socket in _sockets(each)}
        gone = [row for row in _take_owed(history) if row.identity not in standing] if is_mail else []
        for row in filter(ledger.has_cleared, rows.values()):
            was_mailed = row.details["mailed"] is not None
            details = json.dumps(row.details | {"is_owed": was_mailed and not is_mail})
            history.db.execute("UPDATE findings SET closed = ?, details = ? WHERE id = ?", (now, details, row.id))
            if row.details["told"] or (is_mail and was_mailed):
                gone.append(row)
        cleared = [
            Cleared(row.check, row.severity, row.details["where"], row.details["what"], row.opened)
            for row in gone
            if not any((guid, number) in appeared for guid, number, _ in row.details["ports"])  # it has a successor
        ]
    return replace(report, findings=findings, cleared=cleared)


def _by_identity(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    found = defaultdict(list)
    for finding in singles(findings):
        found[identity(finding)].append(finding)
    return found


def _marked(finding: Finding, news: dict[int, str]) -> Finding:
    members = tuple(_marked(member, news) for member in finding.members)
    return replace(finding, members=members, change=news.get(id(finding), ""))


def _sockets(finding: Finding) -> dict[tuple[str, int], bool]:
    """Each of its ports, and whether that has a link."""
    ports = {socket_at(port): port.peer is not None for port in finding.ports if isinstance(port, Port)}
    return {(guid_text(guid), number): is_linked for (guid, number), is_linked in ports.items()}


class _Ledger:
    def __init__(self, history: History, report: Report, options: AuditOptions, now: float, *, is_mail: bool) -> None:
        self._db, self._fabric, self._now, self._is_mail = history.db, report.fabric, now, is_mail
        self._means: dict[str, set[str]] = defaultdict(set)
        """For each check that ran, what it had to go by."""
        given = [name for name in _RAISED_BY if getattr(options, name) not in (None, (), [], NO_RATE)]
        for check in with_built_in(options.checks):
            if self._fabric.read.issuperset(check.needs):
                for name in set(check.names).difference(options.skip):
                    self._means[name].update(facet.name for facet in check.needs)
                    self._means[name].update(option for option in given if name in _RAISED_BY[option])
                    self._means[name].update(["check", "smps"] if self._fabric.basis is Basis.SMPS else ["check"])

    def store(self, key: str, findings: list[Finding], row: _Row | None, *, is_accepted: bool) -> str:
        """Takes the findings of one identity, and returns `appeared`, `worsened` or nothing."""
        worst = min(findings, key=lambda finding: SEVERITIES.index(finding.severity))
        told, mailed = (row.details["told"], row.details["mailed"]) if row else (None, None)
        change, told = _telling(findings, worst, told, is_accepted=is_accepted)
        news = change
        if self._is_mail:
            news, mailed = _telling(findings, worst, mailed, is_accepted=is_accepted)
        means = self._means.get(worst.check, set())
        details: _Details = {
            "where": worst.where,
            "what": worst.what,
            "ports": [(*socket, is_linked) for socket, is_linked in _sockets(worst).items()],
            "means": sorted(means.intersection(row.details["means"]) if row else means),
            "told": told,
            "mailed": mailed,
            "is_owed": False,
            "seen": self._now if worst.check in _IN_BURSTS else None,
            "worsened": self._now if change == "worsened" else row and row.details["worsened"],
        }
        severity = told["severity"] if told else worst.severity
        message = worst.message.encode(errors="backslashreplace").decode()
        if row is None:
            values = key, worst.since, severity, worst.check, message, json.dumps(details)
            self._db.execute("INSERT INTO findings VALUES (NULL, ?, ?, NULL, ?, ?, ?, ?)", values)
        elif details != row.details:
            update = "UPDATE findings SET severity = ?, message = ?, details = ? WHERE id = ?"
            self._db.execute(update, (severity, message, json.dumps(details), row.id))
        return news

    def has_cleared(self, row: _Row) -> bool:
        """Whether this audit, which lacks the finding, would have made it if it still held."""
        details = row.details
        if not self._means.get(row.check, set()).issuperset(details["means"]):
            return False
        if row.severity in ("error", "warning") and details["seen"] and self._now - details["seen"] < QUIET:
            return False
        if row.check == "unreachable":  # it is gone from the report only if it has answered, or is known to be off
            return all(guid in self._boxes or self._is_all_seen for guid, _, _ in details["ports"])
        if not details["ports"]:
            return self._fabric.complete
        if any(not failure.ports for failure in self._fabric.failures):
            return False
        if row.check.startswith(("route-", "credit-", "multicast", "subnet-")) and not self._is_all_seen:
            return False  # their causes may lie anywhere
        return all(self._was_checked(row.check, *port) for port in details["ports"])

    def _was_checked(self, check: str, guid: str, number: int, was_linked: bool) -> bool:
        node = self._boxes.get(guid)
        if node is None:
            return self._is_all_seen and not self._awaits_cable(guid, number)
        port = node.port_at(number)
        if (node.guid, 0) in self._unread or socket_at(port) in self._unread:
            return False
        if was_linked and port.peer is None:
            return not self._awaits_cable(guid, number)  # a slow link is not mended by going down
        return not (check in _IN_BURSTS and port.peer and facets.COUNTERS in self._fabric.read and not port.counters)

    def _awaits_cable(self, guid: str, number: int) -> bool:
        query = """
            SELECT 1 FROM nodes JOIN cables ON nodes.id IN (a_node, b_node) WHERE guid = ?1 AND retired IS NULL
            AND ?2 IN (0, iif(nodes.id = a_node, a_port, b_port))
        """
        return bool(self._db.execute(query, (guid, number)).fetchone())

    @cached_property
    def _boxes(self) -> dict[str, Node]:
        return {guid_text(node.box.guid): node.box for node in self._fabric.nodes}

    @cached_property
    def _unread(self) -> set[Socket]:
        return {socket_at(port) for failure in self._fabric.failures for port in failure.ports}

    @cached_property
    def _is_all_seen(self) -> bool:
        return not any(failure.hides_links for failure in self._fabric.failures)


def _telling(
    findings: list[Finding], worst: Finding, told: _Told | None, *, is_accepted: bool
) -> tuple[str, _Told | None]:
    """What is news to one who was told this, and what they will then have been told."""
    if is_accepted or worst.severity == "info":
        return "", None
    if told is None or _is_worse(findings, worst, told):
        return "worsened" if told else "appeared", _to_tell(findings, worst, told)
    new = {each.name: each.value for each in worst.measures if each.name not in told["measures"]}
    return "", told | {"measures": told["measures"] | new}


def _is_worse(findings: list[Finding], worst: Finding, told: _Told) -> bool:
    """Than the worst that was told, so that a finding which wavers is told once."""
    if SEVERITIES.index(worst.severity) < SEVERITIES.index(told["severity"]) or len(findings) > told["count"]:
        return True
    factor = 10 if worst.check in _OF_COUNTS else 1
    for name, value, less_is_worse in worst.measures:
        if (was := told["measures"].get(name)) is None or value == was:
            continue
        if value < was if less_is_worse else value >= was * factor:
            return True
    return False


def _to_tell(findings: list[Finding], worst: Finding, told: _Told | None) -> _Told:
    told = told or {"severity": worst.severity, "count": 0, "measures": {}}
    measures = dict(told["measures"])
    for name, value, less_is_worse in worst.measures:
        measures[name] = (min if less_is_worse else max)(value, measures.get(name, value))
    severity = min(worst.severity, told["severity"], key=SEVERITIES.index)
    return {"severity": severity, "count": max(len(findings), told["count"]), "measures": measures}
