"""Was it the fabric? What a history knows of one job's links while it ran."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.diff import Kind
from ibmad.fabric.job import Run, host_names
from ibmad.fabric.model import Port
from ibmad.fabric.names.lists import fold
from ibmad.history.choice import Seen, Selection
from ibmad.history.entries import Entry, condensed, errors_text
from ibmad.history.file import BlindSpell, History
from ibmad.history.job_links import JobLinks
from ibmad.history.outages import Cause
from ibmad.history.period import period_of
from ibmad.history.states import Key
from ibmad.history.telling import entries
from ibmad.text import counted, duration, listed, moment

_HARMFUL = (
    "symbol_error_counter",
    "link_error_recovery_counter",
    "port_rcv_errors",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "port_xmit_discards",
)
"""The counters of data that a link spoilt or dropped."""
WAITS_SHOWN = 5
_INSTANT = 0.001
"""A job that began and ended in one second took some time too."""
_DEGRADING = (Kind.WIDTH, Kind.SPEED, Kind.STATE, Kind.PLANE, Kind.LINK_ERRORS)


class Likelihood(StrEnum):
    """The gravest first."""

    LIKELY = "likely"
    """A link fell while the job ran."""
    POSSIBLE = "possible"
    """A fall may have been during the job, or a link had a lesser fault."""
    NOT_KNOWN = "not-known"
    CONGESTED = "congested"
    NOTHING_SEEN = "nothing-seen"


class Harm(IntEnum):
    EARLIER = 1
    """It came about before the job, and lasted."""
    ERRORS = 2
    CHANGED = 3
    FELL = 4


class JobSuspect(NamedTuple):
    """A cable, switch or host that may have harmed the job. It last did so between `earliest` and `time`."""

    kind: str
    name: str
    what: str
    harm: Harm
    earliest: float
    time: float
    is_certain: bool
    """It happened while the job ran, rather than between two readings of which one lies outside that time."""
    ports: tuple[Port, ...]

    def __str__(self) -> str:
        doubt = (
            "" if self.is_certain or self.harm is Harm.EARLIER else ", which may or may not have been during the job"
        )
        return f"the {self.kind} {self.name}, which {self.what} {_when(self.earliest, self.time)}{doubt}"

    def to_json(self) -> dict[str, Any]:
        ports = [port.to_json() for port in self.ports]
        return self._asdict() | {"harm": self.harm.name.lower(), "ports": ports}


class Wait(NamedTuple):
    """A span in which a port waited to send. Others' traffic waits there too."""

    port: Port
    began: float
    ended: float
    peak: float
    """PortXmitWait ticks a second, between the two readings that had most."""

    def __str__(self) -> str:
        return f"{self.port} waited up to {self.peak:,.0f} ticks a second {_when(self.began, self.ended)}"

    def to_json(self) -> dict[str, Any]:
        return {"port": self.port.to_json(), "from": self.began, "to": self.ended, "peak": self.peak}


@dataclass(frozen=True)
class JobPast:
    """What a history knows of one run of a job, and its verdict.

    That is `likely` if a link fell while the job ran. It is `possible` if the fall lies between two readings of which
    one is outside the job, or if a link changed its state or rate, spoilt or dropped data, was narrowed before, or was
    a host's own and down at the start. Without a suspect it is `not-known` if there are `doubts`, else `congested` if
    ports waited, else `nothing-seen`. A running job is judged up to the last reading, unless the next is overdue.

    Its JSON has `job`, `state`, `hosts`, `start`, `end`, `links`, `verdict`, `message`, `entries`, `suspects`, `waits`,
    `gaps` and `unknown_hosts`. A wait has `port`, `from`, `to` and `peak`. A suspect has `kind` (`cable`, `switch` or
    `host`), `name`, `ports`, `what`, `harm`, `earliest`, `time` and `is_certain`.
    """

    run: Run
    """The run that was asked about."""
    until: float
    """The run's end or, while it runs, the last reading."""
    link_count: int
    """How many links the job used."""
    entries: list[Entry]
    """What happened on those links while it ran."""
    suspects: list[JobSuspect]
    """The likeliest first: falls before lesser faults, and then the latest, since a job dies of its last trouble."""
    waits: list[Wait]
    """The worst first."""
    gaps: list[BlindSpell]
    """The times in the run of which the history knows nothing, or only a part."""
    unknown_hosts: list[str]
    """The job's hosts that the history does not know."""
    uncounted: list[str]
    """The links whose counters of falls were full."""

    @property
    def doubts(self) -> list[str]:
        """Why something may have been missed."""
        doubts = []
        for is_partial, what in ((False, "nobody was looking"), (True, "its links were not all read")):
            if spans := [
                f"from {moment(g.began)} to {moment(g.ended)}" for g in self.gaps if g.is_partial == is_partial
            ]:
                doubts.append(f"{what} {listed(spans, 2)}")
        if self.unknown_hosts:
            doubts.append(f"the history knows no link of {fold(self.unknown_hosts)} at that time")
        if self.uncounted:
            doubts.append(f"LinkDownedCounter was full on {listed(self.uncounted, 2)}")
        return doubts

    @property
    def verdict(self) -> Likelihood:
        """How likely it is that it was the fabric."""
        if self.suspects:
            first = self.suspects[0]
            return Likelihood.LIKELY if first.harm is Harm.FELL and first.is_certain else Likelihood.POSSIBLE
        if self.doubts:
            return Likelihood.NOT_KNOWN
        return Likelihood.CONGESTED if self.waits else Likelihood.NOTHING_SEEN

    @property
    def answer(self) -> str:
        """The verdict and its reason, as text."""
        verdict, doubts = self.verdict, "; ".join(self.doubts)
        if verdict is Likelihood.NOT_KNOWN:
            return f"Not known: {doubts}."
        if verdict is Likelihood.CONGESTED:
            return f"No fault seen, but congestion: {self.waits[0]}."
        if verdict is Likelihood.NOTHING_SEEN:
            so_far = f" up to {moment(self.until)}" if self.run.end is None else ""
            return f"Nothing seen on {counted(self.link_count, 'link')}{so_far}."
        first, *others = self.suspects
        sentences = [f"{'Likely' if verdict is Likelihood.LIKELY else 'Possibly'} {first}."]
        if first.is_certain and self.run.job and self.run.end is not None:
            lead = duration(max(0, self.run.end - first.time))
            sentences.append(f"That was {'' if first.earliest == first.time else 'at least '}{lead} before the end.")
        if others:
            sentences.append(f"Also suspect: {listed([f'the {each.kind} {each.name}' for each in others], 2)}.")
        if doubts:
            sentences.append(f"More may have happened: {doubts}.")
        return " ".join(sentences)

    @property
    def heading(self) -> str:
        """The job, its hosts and its time, as text."""
        run = self.run
        who = f"Job {run.job} ({run.state}) on {fold(run.hosts)}" if run.job else fold(run.hosts)
        return f"{who}, from {moment(run.start)} to {moment(self.until)}: {counted(self.link_count, 'link')}"

    def rows(self, *, everything: bool) -> list[tuple[float, str, str]]:
        """@private The time, kind and text of each line to show."""
        entries = self.entries if everything else condensed(self.entries)
        rows = [(entry.time, entry.kind.value, entry.message) for entry in entries]
        shown = self.waits if everything else self.waits[:WAITS_SHOWN]
        rows += [(wait.began, "congestion", str(wait)) for wait in shown]
        if lesser := self.waits[len(shown) :]:
            words = f"{counted(len(lesser), 'lesser wait')}, which --all lists"
            rows.append((min(wait.began for wait in lesser), "congestion", words))
        return sorted(rows, key=lambda row: row[0])

    def to_json(self) -> dict[str, Any]:
        """The run as `ibmad history --job --json` prints it."""
        run = self.run
        return {
            "job": run.job or None,
            "state": run.state or None,
            "hosts": list(run.hosts),
            "start": run.start,
            "end": run.end,
            "links": self.link_count,
            "verdict": self.verdict,
            "message": self.answer,
            "entries": [entry.to_json() for entry in self.entries],
            "suspects": [suspect.to_json() for suspect in self.suspects],
            "waits": [wait.to_json() for wait in self.waits],
            "gaps": [{"from": gap.began, "to": gap.ended, "partial": gap.is_partial} for gap in self.gaps],
            "unknown_hosts": self.unknown_hosts,
        }


def gravest(pasts: Sequence[JobPast]) -> JobPast:
    """Among equals, the latest."""
    return min(reversed(pasts), key=lambda past: list(Likelihood).index(past.verdict))


def summary_of(pasts: Sequence[JobPast]) -> str:
    past, count = gravest(pasts), len(pasts)
    if count == 1:
        return past.answer
    if past.verdict is Likelihood.NOTHING_SEEN:
        return f"Of {count:,} runs: Nothing seen."
    return f"Of {count:,} runs, in {past.run.job} from {moment(past.run.start)}: {past.answer}"


def job_past(history: History, run: Run) -> JobPast:
    """What happened on the links among these hosts in that time, and whether the fabric may have harmed the job."""
    hosts = host_names(run.hosts)
    if run.end is not None and run.end < run.start:
        raise InputError(f"the end, {moment(run.end)}, is before the start, {moment(run.start)}")
    with history.transaction():
        until = _so_far(history, run.start) if run.end is None else run.end
        links = JobLinks(history, hosts, run.start, max(until, run.start + _INSTANT))
        end = until + 1 if run.job and run.end else until  # Slurm cuts the fraction off its times
        choice = Selection(frozenset(links.adapters), frozenset(links.cables), frozenset(links.ports))
        told = entries(history, run.start, end, choice)
        evidence = _Evidence(history, links, run.start, end)
        suspects, waits, gaps = evidence.suspects(), evidence.waits(), links.gaps()
    run = run._replace(hosts=hosts)
    return JobPast(run, until, len(links.cables), told, suspects, waits, gaps, links.unknown_hosts, links.stuck)


def _so_far(history: History, start: float) -> float:
    """The time since the last reading is no gap while the next one may still be due."""
    period = period_of(history, start, None, days=None)
    is_overdue = any(gap.ended > period.last_reading for gap in period.gaps)
    return period.until if is_overdue else period.last_reading


class _Sign(NamedTuple):
    """One row of a table that speaks against something."""

    earliest: float
    time: float
    sockets: tuple[Key, ...]
    text: str = ""
    number: int = 1


class _Evidence:
    def __init__(self, history: History, links: JobLinks, start: float, end: float) -> None:
        self._db, self._seen, self._links, self._times = history.db, Seen(history), links, (start, end)

    def suspects(self) -> list[JobSuspect]:
        found = [*self._falls(), *self._changes(), *self._errors(), *self._down_before(), *self._narrowed_before()]
        found.sort(key=lambda each: (each.harm, min(each.time, self._times[1]), each.is_certain), reverse=True)
        worst: dict[tuple[str, str], JobSuspect] = {}
        for suspect in found:
            worst.setdefault((suspect.kind, suspect.name), suspect)
        # A link that falls counts errors as it does, and those are not its own if its switch or host went down.
        fallen = {port for each in found if each.harm is Harm.FELL for port in each.ports}
        return [each for each in worst.values() if each.harm is Harm.FELL or not fallen.issuperset(each.ports)]

    def waits(self) -> list[Wait]:
        query = "SELECT node, port, began, ended, peak FROM waits WHERE ended > ? AND began < ? ORDER BY peak DESC"
        rows = self._db.execute(query, self._times).fetchall()
        return [Wait(self._seen.port(row[:2]), *row[2:]) for row in rows if row[:2] in self._links.ports]

    def _falls(self) -> Iterator[JobSuspect]:
        query = "SELECT cable, earliest, down, falls, cause, cause_box FROM outages WHERE down > ? AND earliest < ?"
        by_culprit: dict[tuple[str | None, str | int], list[_Sign]] = defaultdict(list)
        for id, earliest, down, falls, cause, box in self._db.execute(query, self._times):
            if cable := self._links.cables.get(id):
                by_culprit[cause, box or id].append(_Sign(earliest, down, (cable.a, cable.b), number=falls))
        for (cause, box), signs in by_culprit.items():
            if cause is None:
                falls = sum(sign.number for sign in self._surest(signs))
                what = "fell" if falls == 1 else f"fell {falls:,} times, last"
                yield self._suspect(Harm.FELL, what, signs)
            elif cause == Cause.ADMINISTRATOR:
                yield self._suspect(Harm.FELL, "an administrator took down", signs)
            else:
                suspect = self._suspect(Harm.FELL, "restarted or lost all its links", signs)
                row = self._db.execute("SELECT id FROM nodes WHERE guid = ?", (box,)).fetchone()
                yield suspect._replace(kind=cause, name=self._seen.node(row[0]).label if row else str(box))

    def _changes(self) -> Iterator[JobSuspect]:
        query = "SELECT node, port, earliest, time, kind FROM changes WHERE time > ? AND earliest < ?"
        cables = self._links.at
        signs = (
            _Sign(
                earliest,
                time,
                cables[node, port],
                "too many errors" if kind == Kind.LINK_ERRORS else f"a {kind} change",
            )
            for node, port, earliest, time, kind in self._db.execute(query, self._times)
            if kind in _DEGRADING and (node, port) in cables
        )
        for own in _by_cable(signs):
            texts = dict.fromkeys(sign.text for sign in self._surest(own))
            yield self._suspect(Harm.CHANGED, f"had {' and '.join(texts)}", own)

    def _errors(self) -> Iterator[JobSuspect]:
        query = "SELECT cable, earliest, time, counter, growth FROM errors WHERE time > ? AND earliest < ?"
        signs = (
            _Sign(earliest, time, (cable.a, cable.b), counter, growth)
            for id, earliest, time, counter, growth in self._db.execute(query, self._times)
            if counter in _HARMFUL and (cable := self._links.cables.get(id))
        )
        for own in _by_cable(signs):
            totals: dict[str, int] = defaultdict(int)
            for sign in self._surest(own):
                totals[sign.text] += sign.number
            yield self._suspect(Harm.ERRORS, f"counted {errors_text(totals)}, last", own)

    def _down_before(self) -> Iterator[JobSuspect]:
        """The hosts' own links that were last seen down when the job began. Routes go around any other."""
        query = "SELECT cable, earliest, down FROM outages WHERE down <= ?1 AND coalesce(up > ?1, TRUE)"
        for id, earliest, down in self._db.execute(query, self._times[:1]).fetchall():
            if id in self._links.own:
                sign = _Sign(earliest, down, self._links.cables[id][1:])
                yield self._suspect(Harm.EARLIER, "was last seen down before the job began, having fallen", [sign])

    def _narrowed_before(self) -> Iterator[JobSuspect]:
        """The links that had lost lanes at their last change of width."""
        columns = "node, port, max(time), earliest, old, new"
        query = f"SELECT {columns} FROM changes WHERE kind = ? AND time <= ? GROUP BY node, port"
        for node, port, time, earliest, old, new in self._db.execute(query, (Kind.WIDTH, self._times[0])).fetchall():
            cable = self._links.at.get((node, port))
            lanes = self._links.lanes.get((node, port))
            if cable and lanes and lanes == json.loads(new or "0") < json.loads(old or "0"):
                yield self._suspect(Harm.EARLIER, f"had dropped to {lanes}x", [_Sign(earliest, time, cable)])

    def _is_within(self, sign: _Sign) -> bool:
        return self._times[0] <= sign.earliest and self._times[0] < sign.time <= self._times[1]

    def _surest(self, signs: list[_Sign]) -> list[_Sign]:
        return list(filter(self._is_within, signs)) or signs

    def _suspect(self, harm: Harm, what: str, signs: list[_Sign]) -> JobSuspect:
        last = max(self._surest(signs), key=lambda sign: sign.time)
        ports = tuple(map(self._seen.port, dict.fromkeys(socket for sign in signs for socket in sign.sockets)))
        name = " <-> ".join(map(str, ports[:2]))
        return JobSuspect("cable", name, what, harm, last.earliest, last.time, self._is_within(last), ports)


def _by_cable(signs: Iterable[_Sign]) -> list[list[_Sign]]:
    groups: dict[tuple[Key, ...], list[_Sign]] = defaultdict(list)
    for sign in signs:
        groups[sign.sockets].append(sign)
    return list(groups.values())


def _when(earliest: float, time: float) -> str:
    return f"at {moment(time)}" if earliest == time else f"between {moment(earliest)} and {moment(time)}"
