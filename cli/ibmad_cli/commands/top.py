"""top."""

from __future__ import annotations

import os
import select
import sys
import termios
import time
import tty
from contextlib import ExitStack, suppress
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple, Self

import click
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ibmad import InputError
from ibmad.fabric.names.descriptions import short_form
from ibmad.fabric.plan.model import End
from ibmad.fabric.quality.limits import BerLimits, ber_text
from ibmad.text import counted, duration, printable, scaled
from ibmad.watch.monitor import Monitor, Sample
from ibmad.watch.pace import ONLY_SAMPLES, SHARE_OF_INTERVAL, listening, usual_interval
from ibmad.watch.quality import QualityWatch
from ibmad.watch.rates import ORDERS, LinkRates, cable_rates, ranked
from ibmad.wire.perf import COUNTER_LABELS
from ibmad_cli.options import SECONDS, Command, host_options
from ibmad_cli.output.streams import note
from ibmad_cli.output.table import shortened, without_middle
from ibmad_cli.output.terminal import cells as width_in_cells
from ibmad_cli.pace import beats, stop_on_sigterm
from ibmad_cli.session import UNKNOWN, Session
from ibmad_cli.shared_options import ber_limit_option, phy_options


@click.command(cls=Command)
@click.option(
    "--interval", type=SECONDS, metavar="S", help="Between sweeps.  [default: 2, or 1 for every 5,000 linked ports]"
)
@click.option("--refresh", type=SECONDS, default="300", metavar="S", show_default=True, help="Between discoveries.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after so many sets of rates.")
@click.option("--sort", "order", type=click.Choice(list(ORDERS)), help="[default: traffic; with --phy, ber]")
@click.option(
    "--filter", "words", default="", metavar="WORDS", help="Only cables whose ends have these in their names."
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first so many cables.")
@phy_options(usual_seconds=60)
@ber_limit_option
@host_options
@click.pass_obj
def top(
    session: Session,
    interval: float | None,
    refresh: float,
    count: int | None,
    order: str | None,
    words: str,
    limit: int | None,
    phy_interval: float | None,
    ber_limits: tuple[str, ...],
    hosts: list[str] | None,
) -> int:
    """Watch the busiest, most congested and most faulty cables.

    Keys: t, w, e, d and b sort by traffic, wait, errors, downs and BER; / filters, and Esc clears that; q quits.
    When piped, it prints a line of JSON for each sweep. No counter is ever cleared.

    With --phy, a cable shows its worse end's recent bit error rates. A - means no error or no reading yet, and > marks
    a lower bound. In JSON its `quality` has `severity`, `what`, `advice`, `raw_ber`, `effective_ber` and `lower_bound`.

    \b
    Example: ibmad top --demo --count 1
    """
    if session.settings.csv:
        raise InputError("top prints JSON lines; for a table, use portcounters --all --interval S --csv")
    if phy_interval is None and (order == "ber" or ber_limits):
        raise InputError("--sort ber and --ber-limit go with --phy")
    quality = None if phy_interval is None else QualityWatch(phy_interval, BerLimits(ber_limits))
    order = order or ("ber" if quality else "traffic")
    monitor = Monitor(session.connect(progress=False), refresh=refresh, hosts=hosts, quality=quality, notices=True)
    if monitor.why_polling:
        note(f"{ONLY_SAMPLES}: {monitor.why_polling}")
    most = None if count is None else count + 1  # the first sweep gives no rates
    status = 0

    def pace() -> float:
        return interval or usual_interval(monitor.fabric)

    def read_quality(beat: int) -> None:
        """For the next sample. A run with --count may end soon, so it gives every port its turn at once."""
        if most is None:
            monitor.read_quality(pace() * SHARE_OF_INTERVAL)
        elif beat + 1 < most:
            monitor.read_quality()

    stop_on_sigterm()
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not session.settings.json:
            with Screen(session, order, words, limit, stays=count is not None, phy=quality is not None) as screen:
                for beat in beats(session, pace, most, listening(monitor.listen, screen.wait)):
                    screen.show(sample := monitor.sample())
                    status = 0 if sample.fabric.complete else UNKNOWN
                    read_quality(beat)
            return status
        for beat in beats(session, pace, most, listening(monitor.listen)):
            sample = monitor.sample()
            status = 0 if sample.fabric.complete else UNKNOWN
            if beat:
                cables = [cable.to_json() for cable in ranked(cable_rates(sample), order, words)[:limit]]
                line = {"time": sample.time, "sweep_seconds": sample.seconds, "cables": cables}
                if not session.print_json(line, sample.fabric.failures, one_line=True):
                    break
            read_quality(beat)
    return status


WIDE = 130
_ESCAPE = "\x1b"
_SEQUENCE_STARTS = ("\x1b[", "\x1bO")
"""An arrow or function key sends one of these and more, which is no press of Escape."""
_ENTER = ("\r", "\n")
_BACKSPACE = ("\x7f", "\b")
_ROOM_FOR_NOTES = 30
_BAR_WIDTH = 10


class _Column(NamedTuple):
    title: str
    width: int
    justify: Literal["left", "right"] = "right"
    order: str = ""
    """The order that sorts by it."""


_TRAFFIC = (_Column("A>B B/s", 7), _Column("B>A B/s", 7), _Column("Use", 4, order="traffic"))
_TROUBLE = (_Column("Wait/s", 6, order="wait"), _Column("Err/s", 5, order="errors"), _Column("Downs", 5, order="downs"))
_BAR = (_Column("", _BAR_WIDTH, "left"),)
_NARROW_COLUMNS = (*_TRAFFIC, *_TROUBLE)
_WIDE_COLUMNS = (
    _Column("Rate", 7, "left"),
    *_TRAFFIC,
    *_BAR,
    *_TROUBLE,
    _Column("Down for", 8),
)
_QUALITY = (_Column("Raw BER", 8, order="ber"), _Column("Eff BER", 8), _Column("Quality", 7, "left"))
_GRADE_STYLES = {"error": "bold red", "warning": "yellow", "unknown": "magenta"}


class Screen:
    def __init__(
        self, session: Session, order: str, words: str, limit: int | None, *, stays: bool, phy: bool = False
    ) -> None:
        self._session = session
        self._order = order
        self._words = words
        self._limit = limit
        self._stays = stays
        self._phy = phy
        self._keys = {order[0]: order for order in ORDERS if phy or order != "ber"}
        self._typing = False
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, screen=True, auto_refresh=False)
        self._sample: Sample | None = None
        self._cables: list[LinkRates] = []
        self._names: frozenset[str] = frozenset()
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
        self._names = frozenset(_name(end) for cable in self._cables for end in cable.downtime.ends)
        self._draw()

    def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._poll(min(left, 0.2))
            if self._size != self._console.size:
                self._draw()

    def _poll(self, seconds: float) -> None:
        ready, _, _ = select.select(self._keyboard, [], [], seconds)
        if not ready:
            return
        keys = os.read(ready[0], 256).decode(errors="ignore")
        if not keys:
            raise KeyboardInterrupt  # the terminal has gone
        if not keys.startswith(_SEQUENCE_STARTS):
            for key in keys:
                self._press(key)
        self._draw()

    def _press(self, key: str) -> None:
        if key == _ESCAPE:
            self._typing = False
            self._words = ""
        elif self._typing:
            self._edit_filter(key)
        elif key == "q":
            raise KeyboardInterrupt
        elif key == "/":
            self._typing = True
        elif key in self._keys:
            self._order = self._keys[key]

    def _edit_filter(self, key: str) -> None:
        if key in _ENTER:
            self._typing = False
        elif key in _BACKSPACE:
            self._words = self._words[:-1]
        elif key.isprintable():
            self._words += key

    def _draw(self) -> None:
        self._size = self._console.size
        self._live.update(self._render(), refresh=True)

    def _render(self) -> Group:
        cables = ranked(self._cables, self._order, self._words)
        top = self._heading(len(cables))
        most_rows = max(self._size.height - len(top) - 2, 1)  # less the titles and the footer
        if self._limit is not None:
            most_rows = min(most_rows, self._limit)
        rows = cables[:most_rows]
        return Group(*top, self._table(rows), self._footer())

    def _heading(self, shown: int) -> list[Text]:
        if self._sample is None:
            return [_line(f"Reading the fabric ({self._session.provenance}) ...")]
        sample = self._sample
        down = sum(cable.downtime.is_down for cable in self._cables)
        count = counted(len(self._cables), "cable")
        if shown != len(self._cables):
            count = f"{shown:,} of {count}"
        clock = time.strftime("%H:%M:%S", time.localtime(sample.time))
        start, source = f"{clock}  {count}, {down} down", self._session.provenance
        heading = f"{start}, in {sample.seconds:.2f} s; {source}"
        lines = [_line(heading if len(heading) <= self._size.width else f"{start}; {source}")]
        if failures := sample.fabric.failures:
            words = f"INCOMPLETE, {counted(len(failures), 'failure')}: {failures[0].message}"
            lines.append(_line(words, "bold magenta"))
        return lines

    def _footer(self) -> Text:
        if self._typing:
            return _line(f"filter: {self._words}_   (Enter keeps it, Esc clears it)", "bold")
        words = f" [{self._words}]" if self._words else ""
        orders = "  ".join(f"{key} {order}" for key, order in self._keys.items())
        return _line(f"sort: {orders}    / filter{words}    q quit", "dim")

    def _table(self, cables: list[LinkRates]) -> Table:
        wide = self._size.width >= WIDE
        if wide:
            columns: tuple[_Column, ...] = _WIDE_COLUMNS
            gap, room_for_notes = 2, _ROOM_FOR_NOTES
        else:
            columns = _NARROW_COLUMNS
            gap, room_for_notes = 1, 0
        # Link quality takes the place of the traffic's bar, or on a narrow screen of all the traffic.
        kept = [not self._phy or column not in (_BAR if wide else _TRAFFIC) for column in columns]
        columns = (*compress(columns, kept), *(_QUALITY if self._phy else ()))
        room = self._size.width - sum(column.width + gap for column in columns) - 2
        ends = [end for cable in cables for end in cable.downtime.ends]
        longest = max((width_in_cells(f"{_name(end)}:{end.number}") for end in ends), default=0)
        name_width = min((room - room_for_notes) // 2, max(longest, 12))
        name_width = max(name_width, 8)
        table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False, header_style="bold")
        for column in (_Column("A", name_width, "left"), _Column("B", name_width, "left"), *columns):
            title = _marked(column.title, "reverse", when=column.order == self._order)
            table.add_column(title, width=column.width, no_wrap=True, justify=column.justify)
        if wide:
            table.add_column("Notes", no_wrap=True, max_width=max(room - 2 * name_width - 4, 5))
        for cable in cables:
            names = [Text(self._end(end, name_width)) for end in cable.downtime.ends]
            cells = list(compress(_cells(cable, wide), kept))
            if self._phy:
                cells += _quality_cells(cable)
            if wide:
                cells.append(_notes(cable))
            table.add_row(*names, *cells)
        return table

    def _end(self, end: End, width: int) -> str:
        """The port's number is never cut off."""
        name, port = _name(end), f":{end.number}"
        if width_in_cells(name + port) > width:
            name = _names_within(self._names, width - len(port))[name]
        return name + port


def _marked(text: str, style: str, *, when: object) -> Text:
    return Text(text, style) if when else Text(text)


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


@lru_cache(maxsize=4)
def _names_within(names: frozenset[str], width: int) -> dict[str, str]:
    """All the fabric's names are compared, not only those in view."""
    return {name: without_middle(short, width) for name, short in shortened(names, width).items()}


def _name(end: End) -> str:
    return printable(short_form(end.name))


def _cells(cable: LinkRates, wide: bool) -> list[Text]:
    history = cable.downtime
    share = cable.share or 0
    use = "-" if cable.share is None else f"{share:.0%}"
    errors = "full" if cable.errors is None and cable.saturated else scaled(cable.errors)
    traffic = [
        Text(scaled(cable.a_to_b)) if cable.is_active else Text(cable.state[:7], "bold red"),
        Text(scaled(cable.b_to_a)),
        _marked(use, "yellow", when=share >= 0.9),
    ]
    if cable.lost_planes:
        traffic[-1] = Text("plane", "bold red")
    trouble = [
        _marked(scaled(cable.xmit_wait), "yellow", when=cable.xmit_wait),
        _marked(errors, "bold red", when=cable.new_errors or cable.saturated),
        _marked(str(history.downs), "bold red", when=history.downs),
    ]
    if not wide:
        return traffic + trouble
    bar = Text(("█" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "·"), "cyan")
    down_for = Text(duration(history.down_seconds) if history.down_seconds else "-")
    return [Text(cable.rate or "-"), *traffic, bar, *trouble, down_for]


def _quality_cells(cable: LinkRates) -> list[Text]:
    quality = cable.quality
    if quality is None:
        return [Text("-"), Text("-"), Text("-") if cable.is_active else Text(cable.state[:7], "bold red")]
    at_least = ">" if quality.lower_bound else ""
    rates = [Text(at_least + ber_text(rate) if rate else "-") for rate in (quality.raw_ber, quality.effective_ber)]
    severity = quality.verdict.severity
    return [*rates, Text(severity, _GRADE_STYLES.get(severity, ""))]


def _notes(cable: LinkRates) -> Text:
    notes = [f"{COUNTER_LABELS[name]} +{grown:,}" for name, grown in (cable.new_errors or {}).items()]
    notes += [f"{COUNTER_LABELS[name]} is full" for name in cable.saturated]
    if cable.quality:
        notes += [printable(fault.what) for fault in cable.quality.verdict.faults]
    return Text(", ".join(notes))
