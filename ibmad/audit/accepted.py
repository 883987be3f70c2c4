"""Sets apart the findings that a user has accepted.

An acceptance covers what it names and no more. A finding about several cables or nodes stands until each is named.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ibmad.audit.findings import Finding, Place, cable_of
from ibmad.fabric.acceptance import Acceptance
from ibmad.fabric.model import Port
from ibmad.text import guid_text

_Name = tuple[str, int | None]


def _names(places: Iterable[Place]) -> set[_Name]:
    found: set[_Name] = set()
    for place in places:
        if isinstance(place, Port):
            node = place.node
            names = [str(node), node.label, node.description.strip(), node.short_name, guid_text(node.guid)]
        else:
            names = [place.label] if place.guid is None else [place.label, guid_text(place.guid)]
        found.update((name.casefold(), number) for name in names for number in (None, place.number))
    return found


def _heading(entry: Acceptance) -> str:
    return " <-> ".join(name if number is None else f"{name} port {number}" for name, number in entry.places)


def _fits_severity(entry: Acceptance, finding: Finding) -> bool:
    """To accept a fault is not to accept that nobody can tell."""
    if entry.severity is None:
        return finding.severity != "unknown" or finding.check == "unreachable"
    return entry.severity == finding.severity


def _cover(entries: list[Acceptance], finding: Finding) -> bool:
    """Whether the entries, which each name something of the finding, name all of it."""
    cables = finding.planned or {cable_of(end) if isinstance(end, Port) else (end,) for end in finding.ports}
    parts: dict[_Name, set[int]] = {}
    for number, cable in enumerate(cables):
        for name in _names(cable):
            parts.setdefault(name, set()).add(number)
    covered: set[int] = set()
    for entry in entries:
        named = [parts.get(name, set()) for name in entry.places]
        # `A <-> B` is the cables between the two or, where there is none, both A and B.
        covered |= set.intersection(*named) or set.union(*named)
    return len(covered) == len(cables)


def set_apart(
    findings: list[Finding], acceptances: Sequence[Acceptance]
) -> tuple[list[Finding], list[Finding], list[Acceptance]]:
    """The findings that stand, those that are accepted, and the acceptances that fit none."""
    if not acceptances:
        return findings, [], []
    by_heading: dict[tuple[str, str], list[Acceptance]] = {}
    by_name: dict[tuple[str, _Name], list[Acceptance]] = {}
    for entry in acceptances:
        by_heading.setdefault((entry.check, _heading(entry)), []).append(entry)
        if entry.places:
            by_name.setdefault((entry.check, entry.places[0]), []).append(entry)
    standing, accepted, used = [], [], set[Acceptance]()
    for finding in findings:
        names = _names(finding.ports)
        whole = [
            entry
            for heading in ("", finding.where.casefold())
            for entry in by_heading.get((finding.check, heading), ())
            if _fits_severity(entry, finding)
        ]
        partial = [
            entry
            for name in names
            for entry in by_name.get((finding.check, name), ())
            if _fits_severity(entry, finding) and names.issuperset(entry.places)
        ]
        used.update(whole, partial)
        if whole or (partial and _cover(partial, finding)):
            accepted.append(finding)
        else:
            standing.append(finding)
    return standing, accepted, [entry for entry in acceptances if entry not in used]
