"""top's screen and its keys."""

from __future__ import annotations

import os
import select
import sys
import termios
import time
import tty
from contextlib import ExitStack
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ibmad.fabric.plan import End
from ibmad.text import counted, duration, printable, scaled
from ibmad.watch.cables import ORDERS, CableRates, cable_rates, ranked
from ibmad.watch.monitor import Sample
from ibmad.wire.perf import COUNTER_LABELS
from ibmad_cli.session import Session

WIDE = 130
_KEYS = {order[0]: order for order in ORDERS}


class Screen:
    def __init__(self, session: Session, order: str, words: str, limit: int | None, *, stays: bool) -> None:
        self._session, self._order, self._words, self._limit, self._stays = session, order, words, limit, stays
        self._console, self._typing = Console(highlight=False), False
        self._live = Live(console=self._console, screen=True, auto_refresh=False)
        self._sample: Sample | None = None
        self._cables: list[CableRates] = []
        self._keyboard = [sys.stdin.fileno()] if sys.stdin.isatty() else []
        self._size = self._console.size
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        for fd in self._keyboard:
            self._stack.callback(termios.tcsetattr, fd, termios.TCSAFLUSH, termios.tcgetattr(fd))
            tty.setcbreak(fd)
        self._stack.enter_context(self._live)
        self._session.connect().engine.on_tick = lambda: self._poll(0)  # keys work during a long sweep too
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        if self._stays:
            self._console.print(self._render())

    def show(self, sample: Sample) -> None:
        self._sample, self._cables = sample, cable_rates(sample)
        self._draw()

    def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._poll(min(left, 0.2))
            if self._size != self._console.size:
                self._draw()

    def _poll(self, seconds: float) -> None:
        if select.select(self._keyboard, [], [], seconds)[0]:
            keys = os.read(self._keyboard[0], 256).decode(errors="ignore")
            if not keys:
                raise KeyboardInterrupt  # the terminal has gone
            for key in "" if keys.startswith(("\x1b[", "\x1bO")) else keys:  # an arrow key is no Escape
                self._press(key)
            self._draw()

    def _press(self, key: str) -> None:
        if key == "\x1b":
            self._typing, self._words = False, ""
        elif not self._typing:
            if key == "q":
                raise KeyboardInterrupt
            self._order, self._typing = _KEYS.get(key, self._order), key == "/"
        elif key in "\r\n":
            self._typing = False
        else:
            self._words = self._words[:-1] if key in "\x7f\b" else self._words + key * key.isprintable()

    def _draw(self) -> None:
        self._size = self._console.size
        self._live.update(self._render(), refresh=True)

    def _render(self) -> Group:
        cables = ranked(self._cables, self._order, self._words)
        top = self._heading(len(cables))
        rows = cables[: self._limit][: max(self._size.height - len(top) - 2, 1)]
        return Group(*top, self._table(rows), self._footer())

    def _heading(self, shown: int) -> list[Text]:
        if self._sample is None:
            return [_line(f"Reading the fabric ({self._session.provenance}) ...")]
        sample, down = self._sample, sum(cable.history.is_down for cable in self._cables)
        count = f"{shown:,} of " * (shown != len(self._cables)) + counted(len(self._cables), "cable")
        clock = time.strftime("%H:%M:%S", time.localtime(sample.time))
        lines = [_line(f"{clock}  {count}, {down} down, in {sample.seconds:.2f} s; {self._session.provenance}")]
        if failures := sample.fabric.failures:
            lines.append(
                _line(f"INCOMPLETE, {counted(len(failures), 'failure')}: {failures[0].message}", "bold magenta")
            )
        return lines

    def _footer(self) -> Text:
        if self._typing:
            return _line(f"filter: {self._words}_   (Enter keeps it, Esc clears it)", "bold")
        words = f" [{self._words}]" if self._words else ""
        return _line(f"sort: t traffic  w wait  e errors  d downs    / filter{words}    q quit", "dim")

    def _table(self, cables: list[CableRates]) -> Table:
        wide = self._size.width >= WIDE
        columns = [("A>B B/s", 7), ("B>A B/s", 7), ("Use", 4), ("Wait/s", 6), ("Err/s", 5), ("Downs", 5)]
        if wide:
            columns = [("Rate", 7), *columns[:3], ("", 10), *columns[3:], ("Down for", 8)]
        room = self._size.width - sum(width + 1 + wide for _, width in columns) - 2
        longest = max((len(_end(end, 999)) for cable in cables for end in cable.history.ends), default=0)
        names = max(min((room - 30 * wide) // 2, max(longest, 12)), 8)
        sorted_by = {"traffic": "Use", "wait": "Wait/s", "errors": "Err/s", "downs": "Downs"}[self._order]
        table = Table(box=None, padding=(0, 1 + wide, 0, 0), pad_edge=False, header_style="bold")
        for title, width in (("A", names), ("B", names), *columns):
            style, side = "reverse" * (title == sorted_by), title in ("A", "B", "Rate", "")
            table.add_column(Text(title, style), width=width, no_wrap=True, justify="left" if side else "right")
        if wide:
            table.add_column("Notes", no_wrap=True, max_width=max(room - 2 * names - 4, 5))
        for cable in cables:
            table.add_row(*(Text(_end(end, names)) for end in cable.history.ends), *_cells(cable, wide))
        return table


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def _end(end: End, width: int) -> str:
    """The port's number is never cut off."""
    name, port = printable(end.name), f":{end.number}"
    if name.startswith("MF0;"):
        model = name.rpartition(":")[2]
        name = name[4 : -len(model) - 1] + ("/" + model.partition("/")[2] if model.count("/") > 1 else "")
    room = width - len(port)
    return (name if len(name) <= room else name[: room - 1] + "…") + port


def _cells(cable: CableRates, wide: bool) -> list[Text]:
    history, share, is_up = cable.history, cable.share, cable.state == "Active"
    errors = "full" if cable.errors is None and cable.saturated else scaled(cable.errors)
    traffic = [
        Text(scaled(cable.a_to_b)) if is_up else Text(cable.state[:7], "bold red"),
        Text(scaled(cable.b_to_a)),
        Text("-" if share is None else f"{share:.0%}", "yellow" * ((share or 0) >= 0.9)),
    ]
    trouble = [
        Text(scaled(cable.xmit_wait), "yellow" * bool(cable.xmit_wait)),
        Text(errors, "bold red" * bool(cable.new_errors or cable.saturated)),
        Text(str(history.downs), "bold red" * bool(history.downs)),
    ]
    if not wide:
        return traffic + trouble
    notes = [f"{COUNTER_LABELS[name]} +{grown:,}" for name, grown in (cable.new_errors or {}).items()]
    notes += [f"{COUNTER_LABELS[name]} is full" for name in cable.saturated]
    bar = Text(("█" * round((share or 0) * 10)).ljust(10, "·"), "cyan")
    down_for = Text(duration(history.down_seconds) if history.down_seconds else "-")
    return [Text(cable.rate or "-"), *traffic, bar, *trouble, down_for, Text(", ".join(notes))]
