"""The time that a question is about, and how much of it the history covers."""

from __future__ import annotations

import time as clock
from collections.abc import Iterator
from typing import Any, NamedTuple

from ibmad.errors import InputError
from ibmad.history.file import DAY, BlindSpell, History
from ibmad.text import counted, duration, moment

GAPS_SHOWN = 5
JUST_NOW = 10.0


class Period(NamedTuple):
    """The time that an answer from a history covers. Times are seconds since 1970."""

    since: float
    """Its beginning."""
    until: float
    """Its end."""
    gaps: list[BlindSpell]
    """The times in it that were not watched, each with `began`, `ended` and `is_partial`."""
    first_reading: float
    """The time of the history's oldest reading."""
    last_reading: float
    """The time of its newest."""
    keep_days: float
    """For how many days the history keeps what happened."""

    def to_json(self) -> dict[str, Any]:
        """The period's keys in `ibmad history --json`."""
        gaps = [{"from": gap.began, "to": gap.ended, "partial": gap.is_partial} for gap in self.gaps]
        return {"since": self.since, "until": self.until, "last_reading": self.last_reading, "gaps": gaps}

    def remarks(self) -> Iterator[str]:
        """What a reader must know before taking silence for health."""
        longest = sorted(self.gaps, key=lambda gap: gap.began - gap.ended)
        for gap in sorted(longest[:GAPS_SHOWN]):
            what = "Only part of the fabric was read" if gap.is_partial else "Nobody was looking"
            yield f"{what} from {moment(gap.began)} to {moment(gap.ended)} ({duration(gap.ended - gap.began)})."
        if shorter := longest[GAPS_SHOWN:]:
            seconds = sum(gap.ended - gap.began for gap in shorter)
            yield f"And {counted(len(shorter), 'shorter gap')}, {duration(seconds)} in all."
        if self.since <= self.first_reading:
            kept = f"It keeps {self.keep_days:g} days, and all notes."
            yield f"The history begins at {moment(self.first_reading)}. {kept}"
        if self.until - self.last_reading > JUST_NOW:
            yield f"Its last reading was at {moment(self.last_reading)}."

    def __str__(self) -> str:
        return f"from {moment(self.since)} to {moment(self.until)}"


def period_of(
    history: History, since: float | None, until: float | None, *, days: float | None, now: float | None = None
) -> Period:
    """Without `since`, so many `days`, or as far back as the history goes.

    Without `until`, up to now. The time since the last reading is then no gap, unless the next one is overdue.
    """
    with history.transaction() as db:
        if (span := history.span) is None:
            raise InputError(f"{history.path} holds no reading")
        first, last = span
        settings = dict(db.execute("SELECT name, value FROM settings WHERE name IN ('due', 'keep_days')"))
        now = max(clock.time() if now is None else now, last)
        end = now if until is None else min(until, now)
        if since is None:
            since = end - days * DAY if days else min(first, end - DAY)
            since = max(since, first) if first <= end else since
        if since > end:
            raise InputError(f"the time asked for begins at {moment(since)}, after its end at {moment(end)}")
        is_recording = until is None and since <= last and now <= settings.get("due", last)
        gaps = history.gaps(since, last if is_recording else end)
    return Period(since, end, gaps, first, last, settings["keep_days"])
