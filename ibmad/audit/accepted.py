"""Sets apart the findings that a user has accepted.

An acceptance covers what it names and no more. A finding about several cables or nodes stands until each is named.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cache, cached_property
from hashlib import sha256
from typing import NamedTuple

from ibmad.audit.checks.hosts import HOST_DOWN, as_host_list, has_host_name
from ibmad.audit.findings import Finding, Place, cable_of
from ibmad.errors import InputError
from ibmad.fabric.acceptance import SPEED, WIDTH, Acceptance
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.hosts import name_pattern
from ibmad.fabric.names.lists import NameIndex, is_pattern, names_for_patterns
from ibmad.fabric.names.lookup import cables_by_serial_number
from ibmad.fabric.names.targets import Fit, name_key, spellings
from ibmad.fabric.short_names import shorten
from ibmad.text import guid_text, loose
from ibmad.wire.port_codes import NodeType

_Device = Node | tuple[str, int | None]
"""A node, or the name and GUID of one that only a plan has."""
_Spot = tuple[_Device, int | None]
"""A device's port, or the whole device."""
_PORT_LABEL = re.compile(r"(?<=\d) \(\d+(/\d+)+\)")
"""Only some audits read these, so an id leaves them out."""


class Outcome(NamedTuple):
    standing: list[Finding]
    accepted: list[Finding]
    unused: list[str]
    expired: list[str]
    exceeded: list[str]


def _as_node(device: _Device) -> Node:
    return device if isinstance(device, Node) else Node(device[1] or 0, NodeType.CA, 1, device[0])


def names_of(device: _Device) -> set[str]:
    """Lists what surely means a device: its names, its GUID, and what a finding's heading calls it."""
    if isinstance(device, Node):
        names = [str(device), guid_text(device.guid), f"{device} ({guid_text(device.guid)})"]
        names += [name for fit, name in spellings(device) if name and fit in (Fit.WHOLE, Fit.SHORT)]
    else:
        label, guid = device
        names = [label] if guid is None else [label, guid_text(guid)]
    return {name_key(form) for name in names for form in (name, shorten(name))}


def _by_name(devices: Iterable[_Device], names: Callable[[_Device], Iterable[str]]) -> dict[str, set[_Device]]:
    index: dict[str, set[_Device]] = {}
    for device in devices:
        for name in names(device):
            index.setdefault(name, set()).add(device)
    return index


def cables_of(finding: Finding) -> list[tuple[Place, ...]]:
    cables = finding.planned or [cable_of(end) if isinstance(end, Port) else (end,) for end in finding.ports]
    return list(dict.fromkeys(cables))


def finding_ids(findings: Sequence[Finding]) -> list[str]:
    """Identifies each finding by its check, severity, place and figures, however they are worded.

    Findings that agree in all these share an id, which holds their number, so that it never accepts one more.
    """
    facts = list(map(_facts, findings))
    counts = Counter(facts)
    return [_digest(*own, str(counts[own])) for own in facts]


def _facts(finding: Finding) -> tuple[str, ...]:
    ends = [_end_key(end) for end in finding.ports]
    place = [*ends, *finding.facts] or [finding.where]
    figures = re.findall(r"\w*\d\w*", _PORT_LABEL.sub("", finding.what))
    measured = [measure.name for measure in finding.measures]
    return finding.check, finding.severity, *sorted(place), *sorted(figures), *sorted(measured)


def _end_key(end: Place) -> str:
    return f"{end.node.guid} {end.number}" if isinstance(end, Port) else f"{end.label} {end.cage or end.number}"


def _worded_id(finding: Finding) -> str:
    """The id that older files hold. It is matched, and never written."""
    return _digest(finding.where, finding.what)


def _digest(*lines: str) -> str:
    return sha256(_PORT_LABEL.sub("", "\n".join(lines)).encode(errors="backslashreplace")).hexdigest()[:12]


def _spots(places: Iterable[Place]) -> Iterator[_Spot]:
    for place in places:
        device = place.node if isinstance(place, Port) else (place.label, place.guid)
        yield device, None
        yield device, place.number


class _SpotIndex:
    """Numbered sets of places, such as findings or one finding's cables, to look up by what a line names."""

    def __init__(self, parts: Iterable[Iterable[Place]]) -> None:
        self._by_spot: dict[_Spot, set[int]] = {}
        for number, places in enumerate(parts):
            for spot in _spots(places):
                self._by_spot.setdefault(spot, set()).add(number)
        self._spots = frozenset(self._by_spot)
        self.at = cache(self._at)

    def _at(self, spots: frozenset[_Spot]) -> set[int]:
        return {number for spot in spots & self._spots for number in self._by_spot[spot]}


class _NamedSpots:
    """Finds what a line's name, list, pattern or serial number stands for, among the fabric and the findings."""

    def __init__(self, fabric: Fabric, findings: list[Finding]) -> None:
        ends = (end for finding in findings for cable in (finding.ports, *cables_of(finding)) for end in cable)
        self._devices = {*fabric.nodes, *(device for device, _ in _spots(ends))}
        self._by_name = _by_name(self._devices, names_of)
        self._cables = cables_by_serial_number(fabric, guessing=False)
        self.spots = cache(self._spots)
        self.problems: dict[str, str] = {}
        """Why a text names nothing. It may still be the name of a node that is gone, so it is not refused."""

    @cached_property
    def _by_spelling(self) -> dict[str, set[_Device]]:
        return _by_name(self._devices, lambda device: [name for _, name in spellings(_as_node(device))])

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex({name for device in self._devices for name in names_for_patterns(_as_node(device))})

    @cached_property
    def _families(self) -> set[str]:
        return set(map(name_pattern, self._by_spelling))

    def _spots(self, text: str, port: int | None) -> frozenset[_Spot]:
        try:
            devices = self._look_up(name_key(text))
        except InputError as error:
            self.problems[text] = str(error)
            return frozenset()
        if devices or port is not None:
            return frozenset((device, port) for device in devices)
        ends = (end for each in self._cables.get(name_key(text), ()) for end in cable_of(each))
        return frozenset((end.node, end.number) for end in ends)

    def _look_up(self, text: str) -> set[_Device]:
        if text in self._by_name:
            return self._by_name[text]
        if not is_pattern(text):
            devices = self._by_spelling.get(text, set())
            names = {name_key(_as_node(device).short_name) for device in devices}
            if len({name for name in names if name.startswith(f"{text}.")}) > 1:
                raise InputError("several hosts have this name: give the domain too")
            return devices
        # Commas also part a spreadsheet's columns, and `leaf02,11,ordered` must not accept all of leaf02.
        for term in re.sub(r"\[[^\[\]]*\]", "*", text).split(","):
            if not is_pattern(term) and name_pattern(term.strip()) not in self._families:
                raise InputError(f"{term[:40]!r} is like no node's name, so the line is not read as a list")
        return {device for name in self._index.matching(text) for device in self._by_spelling[name]}


class _OfCheck:
    """The findings of one check."""

    def __init__(self, findings: list[Finding], places: _NamedSpots) -> None:
        self._findings = findings
        self._places = places
        self._index = _SpotIndex(finding.ports for finding in findings)
        self._by_heading: dict[str, set[int]] = {"": set(range(len(findings)))}
        for number, finding in enumerate(findings):
            for heading in (finding.where, shorten(finding.where)):
                self._by_heading.setdefault(heading.casefold(), set()).add(number)

    @cached_property
    def _by_id(self) -> dict[str, set[int]]:
        by_id: dict[str, set[int]] = {}
        for number, own_id in enumerate(finding_ids(self._findings)):
            for key in (own_id, _worded_id(self._findings[number])):
                by_id.setdefault(key, set()).add(number)
        return by_id

    def named_by(self, entry: Acceptance) -> Iterator[tuple[Finding, bool]]:
        """The findings that a line names, each with whether it does so as a whole."""
        heading = " <-> ".join(name if port is None else f"{name} port {port}" for name, port in entry.places)
        whole = self._by_heading.get(heading, set())
        numbers = whole
        if entry.places:
            numbers = whole | _common([self._index.at(self._places.spots(*place)) for place in entry.places])
        if entry.finding_id:
            numbers = numbers & self._by_id.get(entry.finding_id, set())
        for number in numbers:
            if _may_cover(entry, self._findings[number]):
                yield self._findings[number], number in whole


def _common(sets: list[set[int]]) -> set[int]:
    return set.intersection(*sorted(sets, key=len))


def _may_cover(entry: Acceptance, finding: Finding) -> bool:
    """Whether the line is for findings of this kind. To accept a fault is not to accept that nobody can tell.

    An adapter without a host's name may be one dead rail, so only its GUID or its port accepts it as a host.
    """
    if finding.check == HOST_DOWN:
        if entry.check != HOST_DOWN:
            return entry.severity in (None, "error")
        is_exact = any(
            port is not None or (name.startswith("0x") and not is_pattern(name)) for name, port in entry.places
        )
        if not (is_exact or has_host_name(finding)):
            return False
    if entry.severity is None:
        return finding.severity != "unknown" or finding.check == "unreachable"
    return entry.severity == finding.severity


def _excess(entry: Acceptance, finding: Finding) -> str:
    """In what the finding is worse than the line allows; empty if in nothing."""
    if not entry.limits:
        return ""
    if not finding.measures:
        return "the line gives a value, and the finding has none"
    limits = dict(entry.limits)
    for name, value, less_is_worse in finding.measures:
        limit = limits.get(loose(name))
        if limit is None:
            return f"the line gives no value for {name}"
        is_worse = value < limit if less_is_worse else value > limit
        if is_worse and name in (WIDTH, SPEED):
            return f"the {name} has fallen"
        if is_worse:
            return f"{name} is {value:,}, and {limit:,} was accepted"
    return ""


def _cover(entries: list[Acceptance], finding: Finding, places: _NamedSpots) -> bool:
    """Whether the entries, which each name something of the finding, name all of it."""
    cables = cables_of(finding)
    index = _SpotIndex(cables)
    covered: set[int] = set()
    for entry in entries:
        named = [index.at(places.spots(*place)) for place in entry.places]
        # `A <-> B` is the cables between the two or, where there is none, both A and B.
        covered |= _common(named) or set.union(*named)
    return len(covered) == len(cables)


def _has_expired(entry: Acceptance, fabric: Fabric, today: date | None) -> bool:
    if entry.until is None:
        return False
    if today is None and not fabric.time:
        raise InputError(f"{entry.where} has an end date, and the fabric has no time: give AuditOptions a `today`")
    return entry.until < (today or datetime.fromtimestamp(fabric.time or 0, UTC).date())


def set_apart(
    fabric: Fabric, findings: list[Finding], acceptances: Sequence[Acceptance], today: date | None
) -> Outcome:
    if not acceptances:
        return Outcome(findings, [], [], [], [])
    findings = [single for finding in findings for single in _separable(finding)]
    outcome = Outcome([], [], [], [], [])
    places = _NamedSpots(fabric, findings)
    of_check = {
        check: _OfCheck([finding for finding in findings if finding.check in _checks_of(check)], places)
        for check in {entry.check for entry in acceptances}
    }
    # By id(), since a finding's hash takes all its ports and members.
    whole: set[int] = set()
    partial: dict[int, list[Acceptance]] = {}
    too_low: dict[int, list[tuple[str, str]]] = {}
    for entry in acceptances:
        if _has_expired(entry, fabric, today):
            outcome.expired.append(f"{entry.where}: it ended on {entry.until}")
            continue
        named = list(of_check[entry.check].named_by(entry))
        if not named:
            problems = [places.problems[name] for name, _ in entry.places if name in places.problems]
            outcome.unused.append(": ".join([entry.where, *problems]))
        for finding, is_whole in named:
            if excess := _excess(entry, finding):
                too_low.setdefault(id(finding), []).append((entry.where, excess))
            elif is_whole:
                whole.add(id(finding))
            else:
                partial.setdefault(id(finding), []).append(entry)

    exceeded: dict[str, str] = {}
    for finding in findings:
        key = id(finding)
        if key in whole or (key in partial and _cover(partial[key], finding, places)):
            outcome.accepted.append(finding)
        else:
            outcome.standing.append(finding)
            exceeded.update(too_low.get(key, ()))
    excesses = [f"{where}: {excess}" for where, excess in exceeded.items()]
    return Outcome(_rejoined(outcome.standing), _rejoined(outcome.accepted), outcome.unused, outcome.expired, excesses)


def _separable(finding: Finding) -> tuple[Finding, ...]:
    """Splits a list of hosts that are down, since each is accepted by itself."""
    return finding.members if finding.check == HOST_DOWN and finding.members else (finding,)


def _rejoined(findings: list[Finding]) -> list[Finding]:
    hosts = [finding for finding in findings if finding.check == HOST_DOWN]
    return [finding for finding in findings if finding.check != HOST_DOWN] + as_host_list(hosts)


def _checks_of(check: str) -> tuple[str, ...]:
    """The checks that a line serves. To accept that all a host's cables are missing is to accept that it is down."""
    return (check, HOST_DOWN) if check == "plan-missing" else (check,)
