"""What the pages show of a history: an answer's timeline and tables, and the past of an audit's cables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ibmad.audit import Report
from ibmad.fabric.model import Link
from ibmad.fabric.short_names import shorten
from ibmad.history.choice import Selection
from ibmad.history.entries import Entry, Note, condensed, notes
from ibmad.history.file import History
from ibmad.history.job import JobPast, summary_of
from ibmad.history.period import period_of
from ibmad.history.questions import MONTH, Happenings, Ranking
from ibmad.history.tracks import FALLS, Mark, MarkKind, Track, Tracks
from ibmad.history.worst import CableRecord, worst
from ibmad.report.timeline import Axis, Lane
from ibmad.text import counted, duration, listed, moment

Answer = Happenings | Ranking | JobPast | Sequence[JobPast]
MOST_CABLES = 40
MOST_OTHERS = 20
WORST_SHOWN = 10
NOTES_SHOWN = 10
MOST_PASTS = 500
MOST_BOXES = 5_000
"""In all the cables of an audit's page. Each takes some 200 bytes."""
_MARGIN = 0.05
_RATES = {"raw": "Raw BER", "effective": "Effective BER"}


class Story(NamedTuple):
    title: str
    summary: str
    remarks: list[str]
    axis: Axis
    lanes: list[Lane]
    left_out: str
    worst: list[Sequence[object]]
    entries: list[tuple[float, str, str]]


def story_of(history: History, answer: Answer, *, everything: bool) -> Story:
    with history.transaction():
        if isinstance(answer, Happenings):
            return _of_happenings(history, answer, everything)
        if isinstance(answer, Ranking):
            return _of_ranking(history, answer, everything)
        return _of_runs(history, [answer] if isinstance(answer, JobPast) else answer, everything)


def _of_happenings(history: History, answer: Happenings, everything: bool) -> Story:
    since, until, gaps, *_ = answer.period
    axis, tracks = Axis(since, until, gaps), Tracks(history, since, until)
    tracks.add_entries(answer.entries)
    shown = answer.entries if everything else condensed(answer.entries)
    return Story(
        "What happened",
        answer.summary,
        list(answer.period.remarks()),
        axis,
        *_lanes(axis, tracks, everything),
        _worst_among(history, answer.entries, since, until),
        [(entry.time, entry.kind.value, entry.message) for entry in shown],
    )


def _of_ranking(history: History, answer: Ranking, everything: bool) -> Story:
    since, until, gaps, *_ = answer.period
    axis, tracks = Axis(since, until, gaps), Tracks(history, since, until)
    ids = [tracks.cable_between(record.a, record.b) for record in answer.cables]
    tracks.add_faults(filter(None, ids), by_box=False)
    for cable, record in zip(ids, answer.cables, strict=True):
        if cable:
            tracks.of_cable(cable).marks += _note_marks(record.notes, since, until)
    remarks, rows = list(answer.period.remarks()), list(map(_worst_row, answer.cables))
    return Story("The worst cables", answer.summary, remarks, axis, *_lanes(axis, tracks, everything), rows, [])


def _of_runs(history: History, pasts: Sequence[JobPast], everything: bool) -> Story:
    since, until = min(past.run.start for past in pasts), max(past.until for past in pasts)
    jobs = [Mark(MarkKind.JOB, past.run.start, past.run.start, past.until, past.heading) for past in pasts]
    margin = max(until - since, 1) * _MARGIN
    axis = Axis(since - margin, until + margin, {gap for past in pasts for gap in past.gaps}, jobs)
    # Slurm cuts the fraction off its times.
    end = until + 1 if any(past.run.job for past in pasts) else until
    tracks, entries = Tracks(history, since, end), [entry for past in pasts for entry in past.entries]
    tracks.add_entries(list({(entry.time, entry.message): entry for entry in entries}.values()))
    tracks.add_waits({str(wait): wait for past in pasts for wait in past.waits}.values())
    lanes, left_out = _lanes(axis, tracks, everything)
    rows = [row for past in pasts for row in (*past.rows(everything=everything), (past.until, "answer", past.answer))]
    return Story(
        "Was it the fabric?",
        summary_of(pasts),
        [past.heading for past in pasts],
        axis,
        lanes,
        f"{left_out} It shows only the job's links, and nothing before its start or after its end.".strip(),
        _worst_among(history, entries, since, end),
        rows,
    )


def _lanes(axis: Axis, tracks: Tracks, everything: bool) -> tuple[list[Lane], str]:
    """Cables and the others have room of their own, so that neither crowds the other out."""
    lanes, rests = [], []
    for group, most, nouns in (
        (tracks.cables.values(), MOST_CABLES, ("cable", "cables")),
        (tracks.others.values(), MOST_OTHERS, ("host, switch or port", "hosts, switches or ports")),
    ):
        ranked = sorted(group, key=lambda track: track.gravity, reverse=True)
        shown = ranked if everything else ranked[:most]
        lanes += [axis.lane(shorten(track.name), track.marks, _figures(track)) for track in shown]
        if rest := ranked[len(shown) :]:
            together = Track(counted(len(rest), *(f"more {noun}" for noun in nouns)))
            together.marks = [mark for track in rest for mark in track.marks]
            lanes.append(axis.lane(together.name, together.marks, _figures(together)))
            rests.append(together.name)
    left_out = f"{' and '.join(rests)} had less trouble, and have no rows of their own. --all gives each one."
    return lanes, left_out if rests else ""


def _figures(track: Track) -> str:
    totals = {"fall": track.total(*FALLS), "error": track.total(MarkKind.ERRORS)}
    return ", ".join(counted(total, noun) for noun, total in totals.items() if total)


def _worst_among(history: History, entries: Iterable[Entry], since: float, until: float) -> list[Sequence[object]]:
    choice = Selection(cables=frozenset(cable for entry in entries for cable in entry.cables))
    return list(map(_worst_row, worst(history, since, until, choice, WORST_SHOWN)[0]))


def _worst_row(cable: CableRecord) -> Sequence[object]:
    dated = [f"{datetime.fromtimestamp(note.time):%Y-%m-%d} {note.words}" for note in reversed(cable.notes)]
    down_for = [duration(cable.down_seconds)] if cable.down_seconds else []
    down_for += ["still down"] if cable.still_down else []
    figures = f"{cable.downs:,}", ", ".join(down_for), f"{cable.errors:,}"
    return shorten(str(Link(cable.a, cable.b))), *figures, cable.serial_number, listed(dated, NOTES_SHOWN)


def _note_marks(kept: Iterable[Note], since: float, until: float) -> list[Mark]:
    return [
        Mark(MarkKind.NOTE, note.time, note.time, note.time, note.words) for note in kept if since <= note.time <= until
    ]


class CablePast(NamedTuple):
    lanes: list[Lane]
    notes: list[str]


class Pasts(NamedTuple):
    """Cables are known by their places in `fabric.links()`."""

    axis: Axis
    drawn: dict[int, CablePast]
    left_out: list[int]


def pasts_of(history: History, report: Report) -> Pasts | None:
    """The month before the audit. Where room is short, cables with findings come first, and then the worst."""
    fabric = report.fabric
    with history.transaction():
        if (span := history.span) is None:
            return None
        end = fabric.time if fabric.time and fabric.time <= span[1] else None
        since, until, gaps, *_ = period_of(history, None, end, days=MONTH)
        axis, tracks = Axis(since, until, gaps), Tracks(history, since, until)
        noted: dict[int, list[Note]] = defaultdict(list)
        for note in notes(history, 0, until):
            if note.cable:
                noted[tracks.place_of(note.cable)].append(note)
        links, troubled = fabric.links(), dict.fromkeys([*tracks.troubled(), *noted])
        numbers = tracks.numbers_of(links)
        named = {port for finding in report.findings for each in finding.members or (finding,) for port in each.ports}
        suspects = {cable: None for cable, number in numbers.items() if not named.isdisjoint(links[number])}
        ranked = [cable for cable in troubled | suspects if cable in numbers]
        ranked.sort(key=lambda cable: cable not in suspects or cable not in troubled)
        tracks.add_faults(ranked[:MOST_PASTS], by_box=False)
        ids, drawn, room = history.states.ids_of(fabric), {}, MOST_BOXES
        for cable in ranked[:MOST_PASTS]:
            ports = [plane for port in links[numbers[cable]] for plane in port.planes or (port,)]
            keys = [(id, port.number) for port in ports if (id := ids.get(port.node))]
            rates = {title: list(tracks.error_rates(keys, name)) for name, title in _RATES.items()}
            if cable in troubled or any(len(marks) > 1 for marks in rates.values()):
                past = _cable_past(axis, tracks.of_cable(cable), rates, noted[cable], until)
                drawn[numbers[cable]] = past
                room -= sum(len(lane.boxes) for lane in past.lanes)
            if room <= 0:
                break
    return Pasts(axis, drawn, [numbers[each] for each in troubled if each in numbers and numbers[each] not in drawn])


def _cable_past(axis: Axis, track: Track, rates: dict[str, list[Mark]], kept: list[Note], until: float) -> CablePast:
    lanes = []
    for name, shapes in (("Falls", FALLS), ("Errors", (MarkKind.ERRORS,))):
        marks = [mark for mark in track.marks if mark.shape in shapes]
        lanes.append(axis.lane(name, marks, f"{track.total(*shapes):,}" if marks else "none seen"))
    for name, marks in rates.items():
        if amounts := sorted(mark.amount for mark in marks):
            extremes = dict.fromkeys(f"{rate:.0e}" for rate in (amounts[0], amounts[-1]))
            lanes.append(axis.lane(name, marks, " to ".join(extremes)))
    if marks := _note_marks(kept, axis.since, until):
        lanes.append(axis.lane("Notes", marks))
    lines = [f"{moment(note.time)}: {note.words}" for note in reversed(kept[-NOTES_SHOWN:])]
    if earlier := kept[:-NOTES_SHOWN]:
        lines.append(f"And {counted(len(earlier), 'earlier note')}, which ibmad history lists.")
    return CablePast(lanes, lines)
