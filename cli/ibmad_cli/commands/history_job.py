"""`history --job` and `history --hosts`: was it the fabric?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ibmad import InputError
from ibmad.connection.slurm import job_runs
from ibmad.fabric.job import Run
from ibmad.fabric.names.lists import expand
from ibmad.fabric.short_names import shorten
from ibmad.history.file import History
from ibmad.history.job import gravest, job_past, summary_of
from ibmad.history.period import period_of
from ibmad.text import moment
from ibmad_cli.output.streams import Table
from ibmad_cli.session import UNKNOWN, Session

MOST_RUNS = 100
"""The fabric is rebuilt for each."""


class JobAnswer:
    """Each run's past. The answer is that of the gravest, and among equals of the latest."""

    def __init__(
        self,
        session: Session,
        history: History,
        job: str | None,
        hosts: str | None,
        since: float | None,
        until: float | None,
    ) -> None:
        if job is not None and hosts is not None:
            raise InputError("give --hosts or --job, not both")
        if job is None:
            session.hosts = names = expand(hosts or "")
            period = period_of(history, since, until, days=1)
            runs = [Run(names, period.since, None if until is None else period.until)]
        else:
            runs = _runs_within(job, since, until)
        self.pasts = [job_past(history, run) for run in runs]
        self.gravest = gravest(self.pasts)
        self.is_complete = not any(past.doubts for past in self.pasts)

    @property
    def status(self) -> int:
        if not self.is_complete:
            return UNKNOWN
        return int(any(past.entries or past.suspects or past.waits for past in self.pasts))

    @property
    def summary(self) -> str:
        return summary_of(self.pasts)

    def to_json(self) -> dict[str, Any]:
        runs = [past.to_json() for past in self.pasts]
        suspect = self.gravest.suspects[0].to_json() if self.gravest.suspects else None
        answer = {"verdict": self.gravest.verdict, "message": self.summary, "suspect": suspect}
        of_all = {key: [each for run in runs for each in run[key]] for key in ("entries", "waits", "gaps")}
        return of_all | {"runs": runs, "answer": answer}

    def lines(self, *, everything: bool) -> Iterator[str]:
        for past in self.pasts:
            yield past.heading
            yield from (
                f"{moment(time)}  {kind:<14}  {words}" for time, kind, words in past.rows(everything=everything)
            )
            if len(self.pasts) > 1:
                yield from (past.answer, "")
        yield self.summary

    def table(self, *, everything: bool) -> Table:
        rows = [
            [past.run.job, moment(time), kind, shorten(words)]
            for past in self.pasts
            for time, kind, words in (*past.rows(everything=everything), (past.until, "answer", past.answer))
        ]
        return Table(("job", "time", "kind", "message"), rows)


def _runs_within(job: str, since: float | None, until: float | None) -> list[Run]:
    runs = []
    for run in job_runs(job):
        start = max(run.start, since or 0)
        end = min((time for time in (run.end, until) if time is not None), default=None)
        if end is None or start <= end:
            runs.append(run._replace(start=start, end=end))
    if not runs:
        raise InputError(f"job {job} did not run in that time")
    if len(runs) > MOST_RUNS:
        raise InputError(f"job {job} ran {len(runs):,} times: name one task, as in 1234_5, or give --since and --until")
    return runs
