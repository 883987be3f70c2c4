"""audit."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

import ibmad
from ibmad import Fabric, Facet, Failure, InputError, job_part
from ibmad.audit import CHECKS, AuditOptions, Finding, Report, run_checks
from ibmad.audit.checks.hosts import HOST_DOWN, down_host, has_host_name
from ibmad.audit.expected import Rule
from ibmad.audit.findings import NotRun, worst_first
from ibmad.connection.site import with_site_thresholds, with_today
from ibmad.errors import FileError
from ibmad.fabric.names.lists import fold
from ibmad.fabric.short_names import ShortNames
from ibmad.formats.acceptances import read_acceptances
from ibmad.formats.files import is_history, write_atomically
from ibmad.formats.rules import read_thresholds
from ibmad.report.accepted import existing_acceptances, write_acceptances
from ibmad.report.work import FINDING_COLUMNS, finding_rows, format_work_list
from ibmad.text import counted, listed, moment, printable, scaled
from ibmad_cli.options import FILE, OUTPUT, SECONDS, Command, Parsed, among, host_options
from ibmad_cli.output.streams import Table, note
from ibmad_cli.session import UNKNOWN, Session
from ibmad_cli.shared_options import ber_limit_option, facet_options, flapping_option, history_option


def _rule(text: str) -> str:
    Rule.parse(text)
    return text


def standard_options(function: Callable[..., int]) -> Callable[..., int]:
    """What the audit and the exporter hold a fabric to."""
    for option in (
        click.option("--accept", type=FILE, metavar="FILE", help="Known findings, which then do not set the status."),
        click.option(
            "--skip",
            metavar="CHECK",
            multiple=True,
            shell_complete=among(CHECKS),
            help="Leave out a check. Repeatable.",
        ),
        ber_limit_option,
        click.option("--expect-sm", metavar="HOSTS", multiple=True, help="Where the master subnet manager may run."),
        click.option("--thresholds", type=FILE, metavar="FILE", help="Limits on totals.  [default: error_thresholds]"),
        click.option("--plan", "plans", type=FILE, metavar="FILE", multiple=True, help="The cabling. Repeatable."),
        click.option(
            "--expect",
            type=Parsed("rate", _rule),
            metavar="[HOSTS=]RATE",
            multiple=True,
            help="The least rate of links: 4xHDR, 4x, HDR or 'store*=4xEDR'. Repeatable.",
        ),
    ):
        function = option(function)
    return function


class _AuditCommand(Command):
    def invoke(self, ctx: click.Context) -> object:
        """--write-accept only adds lines, so its file may be that of --accept."""
        read, written = ctx.params["accept"], ctx.params["write_accept"]
        with suppress(OSError):
            if read and written and os.path.samefile(read, written):
                ctx.obj.inputs.remove(read)
        return super().invoke(ctx)


@click.command(cls=_AuditCommand)
@standard_options
@click.option("--baseline", type=FILE, metavar="FILE", help="A snapshot to hold counters and cables against.")
@click.option("--interval", type=SECONDS, metavar="S", help="Read the counters twice, S seconds apart.")
@click.option("--roots", metavar="SWITCHES", multiple=True, help="The tree's top tier, if it is not found unaided.")
@facet_options
@click.option("--growth-thresholds", type=FILE, metavar="FILE", help="The growth that passes.  [default: none]")
@click.option("--html", type=OUTPUT, metavar="FILE", help="Also write the report as a page, with a map.")
@click.option("--worklist", type=OUTPUT, metavar="FILE", help="Also write the crew's work list as CSV, a row a task.")
@click.option(
    "--write-accept", type=OUTPUT, metavar="FILE", help="Add today's findings to FILE, as lines for --accept."
)
@history_option
@click.option("--new", "only_new", is_flag=True, help="Print only what changed since the last --new, if anything.")
@flapping_option
@click.option(
    "--retire", metavar="PLACE", multiple=True, help="Missing cables that are gone for good: HOSTS or 'NAME port N'."
)
@host_options
@click.pass_obj
def audit(
    session: Session,
    /,
    interval: float | None,
    asked: list[Facet[Any]],
    html: str | None,
    worklist: str | None,
    write_accept: str | None,
    hosts: list[str] | None,
    history_path: str | None,
    only_new: bool,
    flapping: tuple[int, float] | None,
    retire: tuple[str, ...],
    **standards: Any,
) -> int:
    """Check the whole fabric or one job's links, and say which cable to look at.

    It prints a verdict, and then each finding with where it is and what to do. A check that lacks its data is listed as
    not checked, with the option that it needs. Only --inventory and --phy send baseboard or vendor-class MADs, and they
    add the cables' serial numbers to findings.

    Nine or more findings of a kind become one group, which names its worst members and never mixes uplinks with host
    links, or one remedy with another. --csv, --json and --html list them all.

    --write-accept appends today's findings with their present values, and any lines of --accept that FILE lacks. It
    refuses a file of another kind, and does not change this run's status.

    The status is 2 for errors, 3 if part of the fabric could not be read, 1 for warnings alone, else 0. Neither --skip
    nor --accept makes an unread fabric pass.

    \b
    Example: ibmad audit --demo --interval 1 --routes
    """
    options = audit_options(session, **standards)
    if history_path is None and (only_new or flapping or retire):
        raise InputError("--new, --flapping and --retire need a history: give --history FILE")
    if only_new and hosts:
        raise InputError("--new goes with an audit of the whole fabric, since no other is remembered")
    if flapping:
        options = replace(options, flap_count=flapping[0], flap_window=flapping[1])
    if history_path and retire:
        _retire(history_path, retire)
    if write_accept:
        existing_acceptances(write_accept, options)  # a file of another kind is refused before the audit
    if (fabric := session.saved_fabric()) is None:
        ib = session.connect()
        report = ib.audit(options, interval=interval, facets=asked, hosts=hosts, history=history_path, is_mail=only_new)
    elif interval is None:
        part = job_part(fabric, hosts) if hosts else fabric
        report = _audit_saved(session, part, with_today(options), asked, history_path, is_mail=only_new)
    else:
        raise InputError("a file's counters do not move: give an earlier snapshot as --baseline, not --interval")
    unwritten = list(report.history_failures)
    if html:
        unwritten += _write_page(session, report, html, history_path)
    if worklist:
        unwritten += _write_work_list(report, worklist)
    if write_accept:
        unwritten += _write_accepted(report, write_accept, options)
    if only_new and report.cleared is not None:  # where the history has not kept them, any finding may be new
        _report_news(session, report, report.fabric.failures + unwritten)
    else:
        session.report(
            report.fabric.failures + unwritten,
            json=report.to_json,
            text=lambda: report_lines(report, on_terminal=sys.stdout.isatty()),
            table=lambda: _table(report),
            list_failures=False,
        )
    for failure in unwritten:
        note(failure.message)
    return UNKNOWN if unwritten and report.status < 2 else report.status


def _audit_saved(
    session: Session,
    fabric: Fabric,
    options: AuditOptions,
    asked: list[Facet[Any]],
    history_path: str | None,
    *,
    is_mail: bool,
) -> Report:
    if history_path is None:
        return run_checks(fabric, options, facets=asked)
    from ibmad.history.auditing import audit_with  # sqlite3 stays off the start-up path

    if any(map(is_history, session.settings.saved)):
        return run_checks(fabric, options, facets=asked)  # a history's own moment is no new reading
    if not fabric.time:
        note(f"the file holds no time of reading, so it is not added to {history_path}")
    return audit_with(history_path, fabric, options, facets=asked, is_mail=is_mail)


def _retire(path: str, places: tuple[str, ...]) -> None:
    from ibmad.history.file import History
    from ibmad.history.past import retire

    with History(path) as history, history.transaction(write=True):
        count = sum(retire(history, place) for place in places)
    note(f"retired {counted(count, 'cable')}")


def _report_news(session: Session, report: Report, failures: list[Failure]) -> None:
    """Cron mails whatever is printed. A script that asks for JSON always gets a document."""
    new = report.new
    if not (new or report.cleared or session.settings.json):
        return
    blanks = [""] * (len(FINDING_COLUMNS) - 5)
    gone = report.cleared or ()
    rows = [("cleared", each.check, each.where, each.what, *blanks, moment(each.since)) for each in gone]
    session.report(
        failures,
        json=lambda: report.to_json() | {"findings": [finding.to_json() for finding in new]},
        text=lambda: _news_lines(report, new),
        table=lambda: Table(FINDING_COLUMNS, [*finding_rows(replace(report, findings=new)), *rows]),
        list_failures=False,
    )


def _news_lines(report: Report, new: list[Finding]) -> Iterator[str]:
    short = ShortNames(report.fabric.nodes)
    yield f"{report.verdict}: {report.summary}"
    for finding in new:
        yield ""
        yield from map(printable, _finding(finding, report, short, sys.stdout.isatty()))
    for each in report.cleared or ():
        yield ""
        yield printable(f"{'cleared':<8} {each.check}  {short(each.where)}".rstrip())
        yield printable(f"{_INDENT}It was, since {moment(each.since)}: {short(each.what)}.")


def audit_options(
    session: Session,
    expect: tuple[str, ...],
    plans: tuple[str, ...],
    thresholds: str | None,
    skip: tuple[str, ...],
    accept: str | None,
    baseline: str | None = None,
    growth_thresholds: str | None = None,
    roots: tuple[str, ...] = (),
    ber_limits: tuple[str, ...] = (),
    expect_sm: tuple[str, ...] = (),
) -> AuditOptions:
    session.manager_hosts = [name for names in expect_sm for name in names.split(",")]
    plan = None
    if plans:
        plan = ibmad.read_plans(plans)
    options = AuditOptions(
        expect=expect,
        expect_sm=expect_sm,
        thresholds=read_thresholds(thresholds) if thresholds else None,
        growth_thresholds=read_thresholds(growth_thresholds) if growth_thresholds else {},
        plan=plan,
        roots=roots,
        ber_limits=ber_limits,
        baseline=session.load(baseline) if baseline else None,
        skip={name.strip().lower() for names in skip for name in names.split(",")},
        accept=read_acceptances(accept) if accept else (),
    )
    return with_site_thresholds(options, session.source)


def _write_page(session: Session, report: Report, path: str, history_path: str | None) -> list[Failure]:
    """A history that cannot be read costs the page only its cables' past."""
    from ibmad.history.file import History
    from ibmad.report.page import format_page

    failures = []
    try:
        source = next(filter(is_history, session.settings.saved), None) or session.history_to_read(history_path)
        if source and not report.history_failures:
            with History(source) as history:
                return _write(path, format_page(report, session.provenance, history=history))
    except FileError as error:
        failures.append(Failure(error.kind, "", "", str(error)))
    return failures + _write(path, format_page(report, session.provenance))


def _write_work_list(report: Report, path: str) -> list[Failure]:
    """The byte order mark tells spreadsheets that it is UTF-8."""
    return _write(path, "\N{BYTE ORDER MARK}" + format_work_list(report))


def _table(report: Report) -> Table:
    return Table(FINDING_COLUMNS, finding_rows(report))


def _write(path: str, text: str) -> list[Failure]:
    """A file that cannot be written must not cost the findings."""
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except FileError as error:
        return [Failure(error.kind, "", "", str(error))]
    return []


def _write_accepted(report: Report, path: str, options: AuditOptions) -> list[Failure]:
    try:
        added = write_acceptances(path, report, options)
    except (FileError, InputError) as error:
        return [Failure(error.kind, "", "", str(error))]
    note(f"added {counted(added, 'line')} to {path}")
    return []


LOADS_SHOWN = 10
GROUP_WIDTH = 240
"""The characters that a group's members may take: three or four lines."""
LACKS_SHOWN = 4

_INDENT = " " * 9


def report_lines(report: Report, *, on_terminal: bool) -> Iterator[str]:
    """The first line stands alone, as monitors show it."""
    short = ShortNames(report.fabric.nodes)
    yield f"{report.verdict}: {report.summary}"
    for finding in report.findings:
        yield ""
        yield from map(printable, _finding(finding, report, short, on_terminal))
    if report.loads:
        yield from _loads(report)
    if report.not_checked or report.remarks:
        yield ""
    gaps = _folded_gaps(report) if on_terminal else [f"{checks}: {reason}" for checks, reason in report.gaps]
    yield from (printable(f"not checked: {gap}") for gap in gaps)
    yield from map(printable, report.remarks)


def _finding(finding: Finding, report: Report, short: ShortNames, on_terminal: bool) -> Iterator[str]:
    in_sentence = short.by_box if finding.check in report.planes_as_one else short
    in_heading = short.by_box if finding.check == "plane" else in_sentence  # its sentence tells the chips apart
    where = _members(finding, in_heading) if finding.members else in_heading(finding.where)
    yield f"{finding.severity:<8} {finding.check}  {where}".rstrip()
    if on_terminal and finding.advice:
        sentences = [f"{finding.what}.", finding.advice]
    else:
        sentences = [f"{finding.what}. {finding.advice}".rstrip()]
    yield from (_INDENT + in_sentence(text) for text in (*sentences, finding.worst, finding.directions) if text)
    if finding.dating:
        yield _INDENT + finding.dating


def _members(group: Finding, short: Callable[[str], str]) -> str:
    if group.check == HOST_DOWN and all(map(has_host_name, group.members)):
        return fold(map(down_host, group.members))  # a host list names them all, and can be pasted
    names = [short(member.where or member.what) for member in worst_first(group.members)]
    shown, width = 1, len(names[0])
    for name in names[1:]:
        width += len(", ") + len(name)
        if width > GROUP_WIDTH:
            break
        shown += 1
    rest = "; --csv lists them all" if shown < len(names) else ""
    return f"{counted(len(names), 'place')} ({listed(names, shown)}{rest})"


def _folded_gaps(report: Report) -> list[str]:
    """What was never asked for, or saved, takes one line. A check that fell short for another reason keeps its own."""
    options, lacks, others = [], [], []
    not_run = {gap.reason: gap for gap in report.not_checked if isinstance(gap, NotRun)}
    for checks, reason in report.gaps:
        gap = not_run.get(reason)
        if gap and gap.option:
            options.append(gap.option)
        elif gap and gap.lacking:
            lacks.append(gap.lacking)
        else:
            others.append(f"{checks}: {reason}")
    parts = []
    if options:
        parts.append(f"what needs {_either(options)}")
    if lacks:
        rest = "; --json lists them all" if len(lacks) > LACKS_SHOWN else ""
        parts.append(f"what the file lacks ({listed(lacks, LACKS_SHOWN)}{rest})")
    return [*others, ", and ".join(parts)] if parts else others


def _either(options: list[str]) -> str:
    *first, last = options
    return f"{', '.join(first)} or {last}" if first else last


def _loads(report: Report) -> Iterator[str]:
    rows = []
    for port, wait, share, paths in report.loads[:LOADS_SHOWN]:
        load = None if share is None else f"{share:.1%}"
        rows.append([str(port), str(port.peer or ""), scaled(wait), load, paths or None])
    yield f"\nThe job's links by wait and load ({len(rows)} of {counted(len(report.loads), 'direction')}):"
    yield from Table(("from", "to", "wait/s", "load", "paths"), rows).lines()
