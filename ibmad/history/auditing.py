"""One audit's dealings with a history: it adds its reading, consults the past, and leaves its findings."""

from __future__ import annotations

import time as clock
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from ibmad.audit import AuditOptions, Report, run_checks
from ibmad.audit.past import Past
from ibmad.errors import FileError, InputError
from ibmad.fabric import facets
from ibmad.fabric.facets import Facet
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Failure
from ibmad.formats.files import FilePath
from ibmad.history import findings
from ibmad.history.file import History
from ibmad.history.past import recall


class Remembering:
    """A history that cannot be used costs the audit nothing but a failure. A file of another kind is refused.

    With `is_mail`, growth and news count from the last audit that had it too, whatever others have seen meanwhile.
    """

    def __init__(self, history: History | FilePath, *, create: bool = True, is_mail: bool = False) -> None:
        self._is_mail = is_mail
        self._marks = ("audited", "mailed") if is_mail else ("audited",)
        self._began = self._now = clock.time()
        self._failures: list[Failure] = []
        self._is_added = False
        self._is_borrowed = isinstance(history, History)
        self._history: History | None = None
        with self._sparing_the_audit():
            self._history = history if isinstance(history, History) else History(history, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._history and not self._is_borrowed:
            self._history.close()

    @contextmanager
    def _sparing_the_audit(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self._failures = self._failures or [Failure(error.kind, "", "", str(error))]

    def begin_reading(self) -> None:
        self._began = clock.time()

    def past_of(self, fabric: Fabric, options: AuditOptions) -> Past | None:
        """Adds the reading if it is of the whole fabric, and its time is known."""
        if self._history is None:
            return None
        self._now = fabric.time or self._now
        with self._sparing_the_audit():
            return self._add_and_recall(self._history, fabric, options)
        return None

    def _add_and_recall(self, history: History, fabric: Fabric, options: AuditOptions) -> Past:
        last = span[1] if (span := history.span) else None
        is_saved = fabric.source == "file"
        if is_saved and fabric.time and last and fabric.time < last:
            raise InputError(f"{history.path} holds a later reading already: add snapshots oldest first")
        if not isinstance(fabric, JobPart) and fabric.time and not (is_saved and fabric.time == last):
            with self._sparing_the_audit():
                if time := history.add(fabric, began=None if is_saved else self._began):
                    self._now, self._is_added = time, True
        if not self._is_added:
            history.refuse_other(fabric)
        if last is None:
            return Past(self._now, has_present=self._is_added)
        # A recorder's readings must not use up the growth that the next audit is to tell of.
        with history.transaction() as db:
            settings = dict(db.execute("SELECT name, value FROM settings"))
        then = min((settings[mark] for mark in self._marks if mark in settings), default=last)
        is_overtaken = not (self._is_added or is_saved or self._failures) and last > self._began
        if is_overtaken and then > self._began:
            then = self._began  # against newer counters, these would seem to have been cleared
        return recall(history, fabric, options, then=then, now=self._now, has_present=self._is_added or is_overtaken)

    def finish(self, report: Report, options: AuditOptions) -> Report:
        """The report with the findings' dates, what is news, and any failure of the history."""
        if history := self._history:
            with self._sparing_the_audit():
                if self._is_whole(report):
                    report = self._keep(history, report, options)
                else:
                    report = findings.dated(history, report, self._now)
        return replace(report, history_failures=self._failures)

    def _is_whole(self, report: Report) -> bool:
        fabric = report.fabric
        return not self._failures and not isinstance(fabric, JobPart) and bool(fabric.time and fabric.nodes)

    def _keep(self, history: History, report: Report, options: AuditOptions) -> Report:
        with history.transaction(write=True) as db:
            if self._is_added and facets.COUNTERS in report.fabric.read and "port-errors" not in options.skip:
                marks = [(mark, self._now) for mark in self._marks]
                db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", marks)
            return findings.keep(history, report, options, self._now, is_mail=self._is_mail)


def audit_with(
    history: History | FilePath,
    fabric: Fabric,
    options: AuditOptions | None = None,
    *,
    facets: Iterable[Facet[Any]] = (),
    is_mail: bool = False,
) -> Report:
    """As `run_checks`, with a history. A whole fabric is added to that at its own time, so give the oldest first.

    A finding is known by its check and its ports, and `info` and accepted ones are no news. It has worsened when its
    severity or a value passes the worst that was told, or a count or an error rate does so tenfold. It has not cleared
    while its port is unread or has lost its link, its check is skipped, or the option that raised it is left out.
    In JSON, a cleared one has `check`, `severity`, `where`, `what` and `since`, which is in seconds since 1970.

    With `is_mail`, as for `audit --new`, news is what has changed since the last audit that had it too.
    """
    options = options or AuditOptions()
    with Remembering(history, create=not isinstance(fabric, JobPart), is_mail=is_mail) as memory:
        options = replace(options, past=memory.past_of(fabric, options))
        return memory.finish(run_checks(fabric, options, facets=facets), options)
