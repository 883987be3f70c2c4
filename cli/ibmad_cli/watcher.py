"""Shows what a connection is doing: progress on a terminal, --stats, and on SIGUSR1 all that is in flight."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from ibmad import Connection
from ibmad.engine.stats import ClassStats, Stats
from ibmad.text import counted, guid_text
from ibmad.transport import Address
from ibmad_cli.output import Table, status_line

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.2


class Watcher:
    def __init__(self) -> None:
        self.connection: Connection | None = None
        self._started = self._due = 0.0

    def watch(self, connection: Connection, *, progress: bool) -> None:
        self.connection = connection
        if progress and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._started = time.monotonic()
            self._due = self._started + QUIET_SECONDS
            connection.engine.on_tick = self._draw

    def _draw(self) -> None:
        now = time.monotonic()
        if self.connection and now >= self._due:
            self._due = now + REDRAW_SECONDS
            sent, flying = self.connection.stats.sent, len(self.connection.engine.in_flight())
            status_line.show(f"ibmad: {now - self._started:.0f} s, {sent:,} MADs sent, {flying} in flight")

    def listen(self) -> None:
        """From the main thread."""
        signal.signal(signal.SIGUSR1, lambda *_: self._dump())
        signal.siginterrupt(signal.SIGUSR1, False)  # a C library's interrupted read or write would fail the command

    def _dump(self) -> None:
        lines = _state_lines(self.connection) if self.connection else ["ibmad: no port is open"]
        with suppress(OSError):  # not through sys.stderr, which the signal may have interrupted
            os.write(2, "\n".join(["", *lines, ""]).encode())


def _state_lines(connection: Connection) -> Iterator[str]:
    flying = sorted(connection.engine.in_flight(), key=lambda request: -request.age)
    yield from stats_lines(connection.stats)
    yield f"{counted(len(flying), 'request')} in flight"
    if flying:
        rows = [[_target(r.target), r.attribute, round(r.age * 1000), r.attempt] for r in flying]
        yield from Table(("target", "attribute", "age_ms", "attempt"), rows).lines(sys.stderr)


def _target(address: Address) -> str:
    return f"{address} ({guid_text(address.guid)})" if address.guid else str(address)


def stats_lines(stats: Stats) -> Iterator[str]:
    rows = [
        [
            name,
            *(getattr(counts, column) for column in ClassStats.COUNTS),
            *(None if seconds is None else round(seconds * 1000, 2) for seconds in counts.response_times().values()),
        ]
        for name, counts in stats.classes.items()
    ]
    yield from Table(("class", *ClassStats.COUNTS, "least_ms", "mean_ms", "greatest_ms"), rows).lines(sys.stderr)
    yield f"most in flight: {stats.peak['smp']} SMPs, {stats.peak['gmp']} other MADs"
    for seconds, address in stats.slowest:
        yield f"slowest: {seconds * 1000:.2f} ms at {_target(address)}"
