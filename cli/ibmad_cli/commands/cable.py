"""cable."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import click

from ibmad import AuditOptions, Cable, CableEnd, CableReport, Failure, InputError, cables_of, read_thresholds
from ibmad.connection.site import with_site_thresholds
from ibmad.errors import IbmadError
from ibmad.fabric.ber_limits import KINDS
from ibmad.fabric.link_quality import Ber, Module
from ibmad.text import counted, guid_text
from ibmad.wire.perf import ERROR_COUNTERS
from ibmad_cli import cable_text
from ibmad_cli.ber_option import ber_limit_option
from ibmad_cli.commands.counters import errors_text
from ibmad_cli.options import FILE, PORT, SECONDS, Command, change_options, host_options
from ibmad_cli.output import Table
from ibmad_cli.session import Session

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
    hosts: list[str] | None,
    yes: bool,
    dry_run: bool,
) -> int:
    """Show both ends of a cable, with bit error rates and optics, and say what to do about it.

    A host or a switch without PORT gives each of its cables. The status is 2 for an error or a link that is down, 3 if
    an end could not be read, 1 for warnings alone, else 0.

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
    if (fabric := session.saved_fabric()) is not None:
        if reset or interval is not None or verify is not None:
            raise InputError("a file's counters do not move: --interval, --verify and --reset need the fabric")
        options = with_site_thresholds(options, fabric.taken_from)
        return _show(session, cables_of(fabric, node, port, hosts=hosts, options=options), ranked=node is None)

    read = partial(session.connect().cables, node, port, hosts=hosts, options=options)
    failures: list[Failure] = []
    if reset:
        before = read()
        failures = _reset(session, before, yes=yes, dry_run=dry_run)
        if dry_run:
            return _show(session, before, ranked=False)
        near = {each.ends[0].port.node for each in before.cables}
        if len(near) == 1 and baseline is None and not before.failures and not before.warnings:
            # Finding its name again may take another discovery.
            read = partial(session.connect().cables, near.pop(), port, options=options)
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
    return _show(session, report, ranked=node is None, verified=verify is not None)


def _reset(session: Session, report: CableReport, *, yes: bool, dry_run: bool) -> list[Failure]:
    rows = [[str(port.node), port.title, errors_text(port.counters)] for port in report.ports if port.counters]
    preview = [*Table(("name", "port", "errors"), rows).lines(), "The bit error rates are not cleared.", ""]
    question = f"Clear the traffic and error counters of {counted(len(rows), 'port')}?"
    done = session.connect().reset_counters(
        report.ports, confirm=lambda _: session.confirm(preview, question, yes=yes, dry_run=dry_run)
    )
    return done.failures


def _show(session: Session, report: CableReport, *, ranked: bool, verified: bool = False) -> int:
    cables = report.cables
    of_a_switch = len(cables) > 1 and all(each.ends[0].port.node.is_switch for each in cables)

    def text() -> Iterator[str]:
        if ranked or of_a_switch or len(cables) > MOST_IN_FULL:
            yield from cable_text.in_a_table(report)
        else:
            for each in cables:
                yield from cable_text.side_by_side(each, is_live=not session.settings.saved)
                if verified:
                    yield from cable_text.shown_by_watching(each)
                if len(cables) > 1:
                    yield "-" * cable_text.WIDTH
        for warning in report.warnings:
            yield from cable_text.paragraph(f"WARNING: {warning}.")
        if ranked or len(cables) != 1:
            yield cable_text.summary(report)

    session.report(report.failures, json=report.to_json, text=text, table=lambda: _table(report))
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
    ber, module = quality.ber or Ber(), quality.module or Module()
    width, speed = cable.rate
    return [
        *(verdict.severity, port.node.name, guid_text(port.node.guid), port.number, port.label),
        *(port.state.label if port.state else None, width, speed.name if speed else None, quality.fec),
        *(_rate(ber, kind) for kind in KINDS),
        *(ber.bits, ber.seconds, ber.lower_bound),
        *(module.vendor, module.part_number, module.serial_number, module.celsius),
        min(module.rx_power_dbm or (), default=None),
        *(port.counters.get(name) if port.counters else None for name in ERROR_COUNTERS),
        *(verdict.what, verdict.advice),
    ]


def _rate(ber: Ber, kind: str) -> float | str | None:
    rate: float | None = getattr(ber, kind)
    return cable_text.rate_text(ber, kind) if rate == 0 else rate
