"""Lays marks out along the time, for timeline.html to draw. Places are in percent, so that any width fits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from math import log10
from typing import NamedTuple

from ibmad.history.file import DAY, BlindSpell
from ibmad.history.tracks import COLUMNS, FALLS, Mark, MarkKind
from ibmad.text import counted, listed, moment

HEIGHT = 20
TICKS = 5
_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, *(DAY * n for n in (1, 2, 7, 14, 30, 91)))
_THINNEST = 0.4
_THINNEST_OUTLINE = 1.0
_LONGEST_WORDS = 300
_TOP_AND_HEIGHT = {MarkKind.CHANGE: (0, 7), MarkKind.NOTE: (0, 7), MarkKind.WAIT: (HEIGHT - 4, 4)}
LEGEND = {
    MarkKind.FALL: "fell, or was down",
    MarkKind.COUNTED: "fell at some time within",
    MarkKind.CAUSED: "restarted, or taken down",
    MarkKind.ERRORS: "errors, taller for more",
    MarkKind.CHANGE: "another change",
    MarkKind.NOTE: "a note",
    MarkKind.WAIT: "congestion",
    MarkKind.GAP: "nobody was looking",
    MarkKind.PARTIAL: "read in part",
    MarkKind.JOB: "the job",
}


class Box(NamedTuple):
    shape: MarkKind
    x: float
    width: float
    y: float
    height: float
    doubt: float
    """The width of its first part, at some time in which it began."""
    amount: float
    title: str


class Lane(NamedTuple):
    name: str
    remark: str
    boxes: list[Box]


class Axis:
    def __init__(self, since: float, until: float, gaps: Iterable[BlindSpell], jobs: Iterable[Mark] = ()) -> None:
        self.since, self._seconds = since, max(until - since, 1)
        self.words = f"From {moment(since)} to {moment(until)}"
        self.spans = [lane for lane in (self.lane("Job", jobs), self.lane("Gaps", map(_gap, gaps))) if lane.boxes]
        """They have lanes of their own, and shade all others."""
        self.shades = {
            shape: "".join(f"M{box.x} 0h{box.width}v1H{box.x}z" for box in boxes)
            for shape in (MarkKind.JOB, MarkKind.GAP, MarkKind.PARTIAL)
            if (boxes := [box for lane in self.spans for box in lane.boxes if box.shape is shape])
        }
        self.ticks = list(self._ticks())
        self.grid = "".join(f"M{x} 0v1" for x, _ in self.ticks)

    def _x(self, time: float) -> float:
        return round(min(max((time - self.since) / self._seconds, 0), 1) * 100, 2)

    def _ticks(self) -> Iterator[tuple[float, str]]:
        """At round local times."""
        step = next((step for step in _STEPS if self._seconds / step <= TICKS), self._seconds // (TICKS * DAY) * DAY)
        form = "%Y-%m-%d" if step >= 30 * DAY else "%b %d" if step >= DAY else "%H:%M" if step >= 60 else "%H:%M:%S"
        tick = datetime.fromtimestamp(self.since).replace(hour=0, minute=0, second=0, microsecond=0)
        while (x := self._x(tick.timestamp())) < 95:
            if x > 5:
                is_midnight = step < DAY and not (tick.hour or tick.minute or tick.second)
                yield x, tick.strftime("%b %d" if is_midnight else form)
            tick += timedelta(seconds=step)

    def lane(self, name: str, marks: Iterable[Mark], remark: str = "") -> Lane:
        columns: dict[tuple[MarkKind, int], list[Mark]] = defaultdict(list)
        for mark in marks:
            columns[mark.shape, int(self._x(mark.time) * COLUMNS / 100)].append(mark)
        joined = sorted(map(_joined, columns.values()), key=lambda mark: list(MarkKind).index(mark.shape))
        least = min((mark.amount for mark in joined if mark.shape is MarkKind.RATE), default=1)
        return Lane(name, remark, [self._box(mark, least) for mark in joined])

    def _box(self, mark: Mark, least_rate: float) -> Box:
        is_untimed = mark.shape in FALLS and mark.earliest < mark.time == mark.end
        width = self._x(mark.end) - self._x(mark.earliest)
        width = round(max(width, _THINNEST_OUTLINE if is_untimed else _THINNEST), 2)
        x = round(min(self._x(mark.earliest), 100 - width), 2)
        doubt = width if is_untimed else round(self._x(mark.time) - self._x(mark.earliest), 2)
        y, height = _TOP_AND_HEIGHT.get(mark.shape, (2, HEIGHT - 2))
        if mark.shape in (MarkKind.ERRORS, MarkKind.RATE):
            decades = log10(mark.amount / least_rate if mark.shape is MarkKind.RATE else max(mark.amount, 1))
            height = min(4 + round(3 * decades), HEIGHT)
            y = HEIGHT - height
        if not is_untimed:
            doubt = min(doubt, round(width - _THINNEST, 2)) if doubt >= _THINNEST else 0
        return Box(mark.shape, x, width, y, height, doubt, mark.amount, f"{_when(mark)}: {mark.words[:_LONGEST_WORDS]}")

    def legend(self, lanes: Iterable[Lane]) -> dict[MarkKind, str]:
        boxes = [box for lane in (*self.spans, *lanes) for box in lane.boxes]
        shapes = {box.shape for box in boxes} | {MarkKind.COUNTED for box in boxes if box.doubt and box.shape in FALLS}
        return {shape: words for shape, words in LEGEND.items() if shape in shapes}


def _gap(gap: BlindSpell) -> Mark:
    shape = MarkKind.PARTIAL if gap.is_partial else MarkKind.GAP
    return Mark(shape, gap.began, gap.began, gap.ended, LEGEND[shape])


def _when(mark: Mark) -> str:
    if mark.earliest < mark.time:
        return f"Between {moment(mark.earliest)} and {moment(mark.time)}"
    if mark.end > mark.time and mark.shape not in FALLS:
        return f"{moment(mark.time)} to {moment(mark.end)}"
    return moment(mark.time)


def _joined(marks: Sequence[Mark]) -> Mark:
    if len(marks) == 1:
        return marks[0]
    shape, end = marks[0].shape, max(mark.end for mark in marks)
    amounts, times = [mark.amount for mark in marks], [mark.time for mark in marks]
    amount = max(amounts) if shape is MarkKind.RATE else sum(amounts)
    if shape is MarkKind.RATE:
        words = f"up to {amount:.1e}"
    elif shape is MarkKind.COUNTED:
        words = f"{counted(int(amount), 'fall')}, seen only by a counter"
    elif shape in FALLS:
        words = f"{counted(int(amount), 'fall')}, the last by {moment(max(times))}; the bar spans them all"
    else:
        words = listed(list(dict.fromkeys(mark.words for mark in marks)), 3)
    is_untimed = all(mark.earliest < mark.time == mark.end for mark in marks)
    return Mark(shape, min(mark.earliest for mark in marks), end if is_untimed else min(times), end, words, amount)
