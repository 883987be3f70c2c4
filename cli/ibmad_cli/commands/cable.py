"""The command `cable`, and its text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import click

from ibmad import AuditOptions, Cable, CableEnd, CableReport, Failure, InputError, cables_of, read_thresholds
from ibmad.connection.site import with_site_thresholds
from ibmad.errors import IbmadError
from ibmad.fabric.model import Link, Source
from ibmad.fabric.quality import BerKind
from ibmad.fabric.quality.limits import KINDS, NO_LIGHT, ber_text
from ibmad.fabric.quality.records import AlarmLimits, BitErrorRates, ModuleReading
from ibmad.fabric.short_names import shorten
from ibmad.text import counted, duration, guid_text, printable, scaled
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS
from ibmad_cli.commands.counters import errors_text
from ibmad_cli.options import FILE, PORT, SECONDS, Command, change_options, host_options
from ibmad_cli.output.streams import Table
from ibmad_cli.session import Session
from ibmad_cli.shared_options import ber_limit_option, history_option, optional_history

if TYPE_CHECKING:
    from ibmad_cli.commands.history import PastSection

MOST_IN_FULL = 16
"""More cables than a host has are shown as a table."""


@click.command(cls=Command)
@click.argument("target", required=False)
@click.argument("port", type=PORT, required=False)
@click.option("--all", "everything", is_flag=True, help="Rank every cable, worst first.")
@click.option("--interval", type=SECONDS, metavar="S", help="Read twice, S seconds apart, and give present rates.")
@click.option("--verify", type=SECONDS, metavar="S", help="Watch a repaired link, and judge only these S seconds.")
@click.option("--reset", is_flag=True, help="Clear the port counters of both ends.")
@click.option("--baseline", type=FILE, metavar="FILE", help="An earlier snapshot or dump, to find links that are down.")
@click.option("--expect", metavar="[HOSTS=]RATE", multiple=True, help="The least rate of links, as in audit.")
@click.option("--thresholds", type=FILE, metavar="FILE", help="Limits on totals.  [default: error_thresholds]")
@ber_limit_option
@history_option
@host_options
@change_options
@click.pass_obj
def cable(
    session: Session,
    target: str | None,
    port: int | str | None,
    everything: bool,
    interval: float | None,
    verify: float | None,
    reset: bool,
    baseline: str | None,
    expect: tuple[str, ...],
    thresholds: str | None,
    ber_limits: tuple[str, ...],
    history_path: str | None,
    hosts: list[str] | None,
    yes: bool,
    dry_run: bool,
) -> int:
    """Show both ends of a cable, with bit error rates and optics, and say what to do about it.

    A host or a switch without PORT gives each of its cables. A switch's, or more than 16, are a table, which names the
    worse end first and gives its rates. It includes a switch's down ports that hold a module or have a finding, and
    with --all those that have errors or are stuck in training. --csv has a row for each end. With a history, the
    cables' past follows.

    The far end is found through the forwarding tables. The whole fabric is discovered if that fails, for more than 32
    nodes, or to compare a slow link with others. An adapter whose link is down cannot be found: name the switch's port,
    or give --baseline, which does not go with --hosts.

    --verify reads every 10 seconds, and stops early once every cable has an error or has gone down. The result is
    unknown if the time was too short to prove the link good, an end gives no full BER, or somebody cleared the counts
    meanwhile. Ctrl-C gives the result so far. --reset never clears the bit error counts.

    The status is 2 for an error or a link that is down, 3 if an end could not be read or the result is unknown, 1 for
    warnings alone, else 0.

    \b
    Example: ibmad cable leaf03 12 --demo
    """
    if (everything or hosts is not None) == (target is not None):
        raise InputError("give a TARGET, or else --all, --hosts or --job")
    if (yes or dry_run) and not reset:
        raise InputError("--yes and --dry-run go with --reset")
    if reset and target is None:
        raise InputError("give --reset a TARGET; `portcounters --all --reset` clears the whole fabric")
    if interval is not None and verify is not None:
        raise InputError("give --interval or --verify, not both")
    options = AuditOptions(
        expect=expect,
        thresholds=read_thresholds(thresholds) if thresholds else None,
        baseline=session.load(baseline) if baseline else None,
        ber_limits=ber_limits,
    )
    node = None if target is None else session.target(target)
    failures: list[Failure] = []
    history = optional_history(session, history_path, failures)
    history_path = None if failures else history_path
    if (fabric := session.saved_fabric()) is not None:
        if reset or interval is not None or verify is not None:
            raise InputError("a file's counters do not move: --interval, --verify and --reset need the fabric")
        options = with_site_thresholds(options, fabric.taken_from)
        if history and fabric.time:
            from ibmad.history.past import with_own_changes  # off the start-up path

            options = with_own_changes(history, options, fabric.time)
        report = cables_of(fabric, node, port, hosts=hosts, options=options)
        report.failures = report.failures + failures
        return _show(session, report, _past(history_path, report, fabric.taken_from), ranked=node is None)

    read = partial(session.connect().cables, node, port, hosts=hosts, options=options, history=history)
    if reset:
        before = read()
        failures += _reset(session, before, yes=yes, dry_run=dry_run)
        if dry_run:
            return _show(session, before, None, ranked=False)
        near = {each.ends[0].port.node for each in before.cables}
        if len(near) == 1 and baseline is None and not before.failures and not before.warnings:
            # Finding its name again may take another discovery.
            read = partial(session.connect().cables, near.pop(), port, options=options, history=history)
    so_far: list[CableReport] = []

    def keep(report: CableReport) -> None:
        so_far[:] = [report]

    try:
        report = read(interval=interval, verify=verify, progress=keep)
    except KeyboardInterrupt:
        if not so_far:
            raise
        report = so_far[0]
        failures.append(Failure(IbmadError.kind, "", "", "interrupted: this covers only the time up to the last read"))
    report.failures += failures
    past = _past(history_path, report, session.source)
    return _show(session, report, past, ranked=node is None, verified=verify is not None)


def _reset(session: Session, report: CableReport, *, yes: bool, dry_run: bool) -> list[Failure]:
    rows = [[str(port.node), port.title, errors_text(port.counters)] for port in report.ports if port.counters]
    preview = [*Table(("name", "port", "errors"), rows).lines(), "The bit error rates are not cleared.", ""]
    question = f"Clear the traffic and error counters of {counted(len(rows), 'port')}?"
    done = session.connect().reset_counters(
        report.ports, confirm=lambda _: session.confirm(preview, question, yes=yes, dry_run=dry_run)
    )
    return done.failures


def _past(path: str | None, report: CableReport, source: Source) -> PastSection | None:
    """A history that cannot be read must not cost the present."""
    if path is None:
        return None
    from ibmad_cli.commands.history import PastSection  # off the start-up path

    try:
        return PastSection(path, [each.ends[0].port for each in report.cables], source, in_full=_fits_in_full(report))
    except IbmadError as error:
        if (failure := Failure(error.kind, "", "", str(error))) not in report.failures:
            report.failures.append(failure)
        return None


def _fits_in_full(report: CableReport) -> bool:
    cables = report.cables
    of_a_switch = len(cables) > 1 and all(each.ends[0].port.node.is_switch for each in cables)
    return not of_a_switch and len(cables) <= MOST_IN_FULL


def _show(
    session: Session, report: CableReport, past: PastSection | None, *, ranked: bool, verified: bool = False
) -> int:
    cables = report.cables

    def text() -> Iterator[str]:
        if ranked or not _fits_in_full(report):
            yield from in_a_table(report)
        else:
            for each in cables:
                yield from side_by_side(each, is_live=not session.settings.saved)
                if verified:
                    yield from shown_by_watching(each)
                if len(cables) > 1:
                    yield "-" * WIDTH
        for warning in report.warnings:
            yield from paragraph(f"WARNING: {warning}.")
        if ranked or len(cables) != 1:
            yield summary(report)
        if past and _fits_in_full(report):
            for line in past.lines():
                yield from wrap(line, WIDTH, subsequent_indent="  ", break_on_hyphens=False) or [""]
        elif past:
            yield from past.lines()

    def json() -> dict[str, Any]:
        return report.to_json() | ({"history": past.answer.to_json()} if past else {})

    session.report(report.failures, json=json, text=text, table=lambda: _table(report))
    return report.status


_COLUMNS = (
    *("cable", "verdict", "name", "guid", "port", "label", "state", "width", "speed", "fec"),
    *("raw_ber", "effective_ber", "symbol_ber", "bits", "seconds", "lower_bound"),
    *("vendor", "part_number", "serial_number", "celsius", "least_rx_power_dbm"),
    *ERROR_COUNTERS,
    *("what", "advice"),
)


def _table(report: CableReport) -> Table:
    """A row for each end. The two of a cable share its number."""
    numbered = enumerate(report.cables, 1)
    return Table(_COLUMNS, [[number, *_row(each, end)] for number, each in numbered for end in each.ends])


def _row(cable: Cable, end: CableEnd) -> list[object]:
    port, quality, verdict = end.port, end.latest, cable.verdict
    ber, module = quality.ber or BitErrorRates(), quality.module or ModuleReading()
    width, speed = cable.rate
    return [
        *(verdict.severity, port.node.name, guid_text(port.node.guid), port.number, port.label),
        *(port.state.label if port.state else None, width, speed.name if speed else None, quality.fec),
        *(rate_text(ber, kind) if ber.rate(kind) == 0 else ber.rate(kind) for kind in KINDS),
        *(ber.bits, ber.seconds, ber.lower_bound),
        *(module.vendor, module.part_number, module.serial_number, module.celsius),
        min(module.rx_power_dbm or (), default=None),
        *(port.counters.get(name) if port.counters else None for name in ERROR_COUNTERS),
        *(verdict.what, verdict.advice),
    ]


WIDTH, TITLE_WIDTH, END_WIDTH = 80, 16, 31

_WHO = {"local": "by this end", "remote": "by the far end", "unknown": "by an unknown end"}

Rows = dict[str, list[str]]
"""One end's lines, by their title."""


def rate_text(ber: BitErrorRates | None, kind: BerKind) -> str:
    """Show a rate. Where no error was seen, show the value that it is known to be under."""
    rate = ber.rate(kind) if ber else None
    if ber is None or rate is None:
        return "-"
    if rate:
        return f">={ber_text(rate)}" if ber.lower_bound else ber_text(rate)
    return "none" if ber.lower_bound or not ber.floor else f"<{ber_text(ber.floor)}"


def _count(value: int) -> str:
    return str(value) if value < 1000 else scaled(value)


def paragraph(text: str, indent: str = "") -> list[str]:
    text = printable(shorten(text))
    return wrap(text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def side_by_side(cable: Cable, *, is_live: bool) -> Iterator[str]:
    sections: list[Callable[[CableEnd], Rows]] = [_port, partial(_signal, is_live=is_live), _module, _firmware]
    for section in sections:
        columns = [section(end) for end in cable.ends]
        for title in dict.fromkeys(title for rows in sorted(columns, key=len, reverse=True) for title in rows):
            yield from _text_row(title, [rows.get(title, ["-"]) for rows in columns])
        if any(columns):
            yield ""
    yield from paragraph(f"{cable.verdict.severity.upper()}: {cable.verdict.what}.")
    yield from paragraph(cable.verdict.advice)


def _text_row(title: str, cells: list[list[str]]) -> Iterator[str]:
    width = END_WIDTH if len(cells) > 1 else WIDTH - TITLE_WIDTH
    columns = [[part for line in cell for part in wrap(printable(line), width)] for cell in cells]
    for heading, *parts in zip_longest([title], *columns, fillvalue=""):
        yield (heading.ljust(TITLE_WIDTH) + "  ".join(part.ljust(width) for part in parts)).rstrip()


def _port(end: CableEnd) -> Rows:
    port = end.port
    rows = {"Node": [shorten(str(port.node)), guid_text(port.node.guid)], "Port": [f"{port.title}, LID {port.lid}"]}
    if port.state and port.physical_state:
        rows["State"] = [f"{port.state.label}, {port.physical_state.label}"]
    if port.is_linked:
        rows["Rate"] = [str(port.rate)]
    if port.planes and port.peer:
        rows["Rate"] = [f"{Link(port, port.peer).rate}, in {counted(len(port.planes), 'plane')}"]
    if end.latest.fec:
        rows["FEC"] = [end.latest.fec]
    rows["Error counters"] = _errors(end)
    return rows


def _errors(end: CableEnd) -> list[str]:
    counters, lines = end.port.counters, []
    if counters is None:
        return ["not read"]
    for name in ERROR_COUNTERS:
        if value := counters.get(name):
            line = f"{COUNTER_LABELS[name]} {value:,}"
            if name in counters.saturated:
                line += " (saturated)"
            elif name in end.new_errors:
                line += f" (+{end.new_errors[name]:,})"
            lines.append(line)
    lines += [f"{label} {count:,}" for label, count in end.port.key_violations.items() if count]
    return lines or ["none"]


def _signal(end: CableEnd, *, is_live: bool) -> Rows:
    quality, rows = end.latest, Rows()
    if quality.ber:
        rows |= _rates(quality.ber, is_live=is_live)
    elif "ber" in quality.absent:
        rows["BER"] = [quality.absent["ber"]]
    if end.present and end.quality and (whole := end.quality.ber) and whole.seconds:
        rates = [f"{kind} {rate_text(whole, kind)}" for kind in KINDS if whole.rate(kind) is not None]
        rows["Since cleared"] = [duration(whole.seconds), *rates]
    if quality.retransmission:
        plr = quality.retransmission
        rows["Retransmitted"] = [f"{_count(plr.resent)} of {_count(plr.sent)} codewords"]
    if histogram := quality.histogram:
        rows["FEC histogram"] = ["wrong symbols: codewords"]
        for each in (each for each in histogram.bins if each.codewords):
            symbols = str(each.lowest) if each.lowest == each.highest else f"{each.lowest}-{each.highest}"
            rows["FEC histogram"].append(f"{symbols:>5}: {_count(each.codewords)}")
        if histogram.corrects:
            rows["FEC histogram"].append(f"it corrects up to {histogram.corrects}")
    return rows


def _rates(ber: BitErrorRates, *, is_live: bool) -> Rows:
    if ber.bits == 0:
        return {"BER": ["unknown: it has received no bits"]}
    rows = {}
    for kind in KINDS:
        rate, errors = ber.rate(kind), ber.errors(kind)
        if rate and ber.lower_bound:
            text = f"at least {ber_text(rate)}"
        elif rate:
            text = ber_text(rate)
        elif rate == 0 and ber.floor and not ber.lower_bound:
            text = f"no error: under {ber_text(ber.floor)}"
        elif errors is not None:
            text = f"unknown; {counted(errors, 'error')} counted"
        else:
            text = "not given"
        rows[f"{kind.capitalize()} BER"] = [text]
    if ber.seconds is not None and ber.bits is not None:
        rows["Measured over"] = [f"{duration(ber.seconds)}, {scaled(ber.bits)} bits"]
    elif ber.lower_bound:
        rows["Measured over"] = ["an unknown time: --interval gives a lower bound" if is_live else "an unknown time"]
    if any(ber.lane_errors):
        rows["Errors by lane"] = [" ".join(map(_count, ber.lane_errors))]
    return rows


def _module(end: CableEnd) -> Rows:
    module = end.latest.module
    if module is None:
        return {"Module": [end.latest.absent["module"]]} if "module" in end.latest.absent else {}
    if not module.plugged:
        return {"Module": ["unplugged"]}
    rows = {"Module": [_kind(module)]}
    for title, text in (("Vendor", module.vendor), ("Part", module.part_number), ("Serial", module.serial_number)):
        if text:
            rows[title] = [text]
    if module.celsius is not None:
        rows["Temperature, C"] = _readings([module.celsius], module.celsius_limits)
    if module.rx_power_dbm:
        rows["Rx power, dBm"] = _readings(module.rx_power_dbm, module.rx_power_limits)
    if module.tx_power_dbm:
        rows["Tx power, dBm"] = _readings(module.tx_power_dbm, module.tx_power_limits)
    return rows


def _kind(module: ModuleReading) -> str:
    words = [module.kind]
    if module.length_m:
        words.append(f"{module.length_m:g} m")
    if module.wavelength_nm:
        words.append(f"{module.wavelength_nm} nm")
    return ", ".join(words)


def _readings(values: Sequence[float], limits: AlarmLimits | None) -> list[str]:
    """Show a module's values and limits, and mark each value that is outside them."""
    texts = ["dark" if value == NO_LIGHT else f"{value:.1f}" for value in values]
    if limits is None or not limits.are_usable:
        return ["  ".join(texts)]
    marks = ["" if limits.low <= value <= limits.high else "!" for value in values]
    marked = [text + mark for text, mark in zip(texts, marks, strict=True)]
    return ["  ".join(marked), f"limits {limits.low:.1f} to {limits.high:.1f}"]


def _firmware(end: CableEnd) -> Rows:
    quality, rows = end.latest, {}
    if diagnosis := quality.diagnosis:
        rows["Diagnosis"] = [f"{diagnosis.meaning} (status {diagnosis.status})"]
        if diagnosis.status and diagnosis.message:
            rows["Diagnosis"].append(f'"{diagnosis.message}"')
    if (down := quality.last_down) and down.code:
        rows["Last down"] = [f"{_WHO[down.by]}: {down.reason}"]
    elif down:
        rows["Last down"] = ["none recorded"]
    elif "last_down" in quality.absent and quality.diagnosis:
        rows["Last down"] = [quality.absent["last_down"]]
    return rows


def shown_by_watching(cable: Cable) -> Iterator[str]:
    """Say how low a BER the time has shown, for the errors that reach applications."""
    for end in cable.ends:
        ber = end.present.ber if end.present else None
        if ber and ber.floor and ber.seconds and not ber.lower_bound:
            kind = ber.last_kind
            if ber.rate(kind) == 0:
                shown = f"its {kind} BER is under {ber_text(ber.floor)}, with 95 % confidence"
                yield from paragraph(f"{end.port} had no {kind} error in {duration(ber.seconds)}: {shown}.")


def in_a_table(report: CableReport) -> Iterator[str]:
    """A row for each cable, with the rates of the end that has the higher ones, and under it whatever is wrong."""
    rows = []
    for cable in report.cables:
        worse, *others = sorted(cable.ends, key=_badness, reverse=True)
        ber = worse.latest.ber
        far = _short(others[0]) if others else None
        period = duration(ber.seconds) if ber and ber.seconds else None
        rows.append([cable.verdict.severity, _short(worse), far, *(rate_text(ber, kind) for kind in KINDS), period])
    lines = Table(("verdict", "receiver", "far end", "raw", "effect.", "symbol", "over"), rows).lines()
    yield next(lines)
    for cable in report.cables:
        yield next(lines)
        if cable.verdict.severity not in ("ok", "info") or not cable.ends[0].port.is_linked:
            yield from paragraph(f"{cable.verdict.what}. {cable.verdict.advice}".strip(), "    ")
    yield from lines


def _badness(end: CableEnd) -> list[float]:
    ber = end.latest.ber or BitErrorRates()
    return [ber.rate(kind) or 0 for kind in reversed(KINDS)]


def _short(end: CableEnd) -> str:
    return f"{end.port.node.label}:{end.port.label}"


def summary(report: CableReport) -> str:
    counts = ", ".join(f"{count:,} {grade}" for grade, count in report.counts.items() if count)
    line = f"{report.verdict}: {counted(len(report.cables), 'cable')}"
    if counts:
        line += f" ({counts})"
    return line if report.complete else f"{line}; INCOMPLETE"
