"""Sets apart the findings that a user has accepted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ibmad.audit.findings import Finding, Place
from ibmad.fabric.model import Port
from ibmad.formats.rules import Acceptance
from ibmad.text import guid_text


def _names(place: Place) -> Iterator[tuple[str, int | None]]:
    if isinstance(place, Port):
        node = place.node
        names = [str(node), node.label, node.description.strip(), node.short_name, guid_text(node.guid)]
    else:
        names = [place.label]
    for name in names:
        yield from ((name.casefold(), None), (name.casefold(), place.number))


def set_apart(
    findings: list[Finding], acceptances: Sequence[Acceptance]
) -> tuple[list[Finding], list[Finding], list[Acceptance]]:
    """The findings that stand, those that are accepted, and the acceptances that fit none."""
    if not acceptances:
        return findings, [], []
    index: dict[object, list[Acceptance]] = {}
    for entry in acceptances:
        index.setdefault((entry.check, entry.places[0] if entry.places else None), []).append(entry)
    standing, accepted, used = [], [], set()
    for finding in findings:
        names = {name for place in finding.ports for name in _names(place)}
        fitting = [
            entry
            for name in (None, *names)
            for entry in index.get((finding.check, name), ())
            if entry.severity in (None, finding.severity) and names.issuperset(entry.places)
        ]
        used.update(fitting)
        accepted.append(finding) if fitting else standing.append(finding)
    return standing, accepted, [entry for entry in acceptances if entry not in used]
