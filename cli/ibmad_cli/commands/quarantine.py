"""The command `quarantine`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

import click

from ibmad import AuditOptions, History, InputError, Isolation, Quarantine, Release, links_out, read_thresholds
from ibmad.audit.quarantine import WATCH
from ibmad.text import counted, duration, moment
from ibmad_cli.commands.cable import paragraph
from ibmad_cli.options import FILE, PORT, SECONDS, Command, change_options
from ibmad_cli.output.streams import Table
from ibmad_cli.pace import stop_on_sigterm
from ibmad_cli.session import Session
from ibmad_cli.shared_options import flapping_option, history_option

_COLUMNS = ("state", "a", "b", "reason", "who", "time")


@click.command(cls=Command)
@click.option("--list", "listing", is_flag=True, help="Only list the links that are out. It sends nothing.")
@click.option("--release", type=(str, PORT), metavar="TARGET PORT", help="Give this link back, if it stays well.")
@click.option("--verify", type=SECONDS, metavar="S", help=f"How long --release watches it.  [default: {WATCH:g}]")
@click.option("--thresholds", type=FILE, metavar="FILE", help="Limits on errors.  [default: error_thresholds]")
@flapping_option
@history_option
@change_options
@click.pass_obj
def quarantine(
    session: Session,
    listing: bool,
    release: tuple[str, int | str] | None,
    verify: float | None,
    thresholds: str | None,
    flapping: tuple[int, float] | None,
    history_path: str | None,
    yes: bool,
    dry_run: bool,
) -> int:
    """Take out the links between switches that flap or damage packets, as far as the fabric can spare them.

    It adds a reading to the history, and proposes the links that flap, and then those whose errors grew by more than 10
    at one end while they stayed up. Symbol, receive, integrity and overrun errors count, and link recoveries. Both are
    judged over the time of --flapping, and since the link was last released, enabled or replaced.

    It acts only after a yes: without a terminal or --yes, it only proposes. No option lifts its limits, and it says
    which of them held a link back. Runs that share a history take turns through a .lock file beside it, and give up
    after a minute.

    --release takes either end. Traffic may cross the link while it is watched. A watch that is too short to prove the
    bit error rate is no fault.

    JSON has the links that are `proposed`, `held_back`, `taken` by this run and `out`, each with `a`, `b`, `reason`,
    `who` and `time`. A release adds `link`, `released`, `fault` and `cables`.

    The status is 2 if a released link had to be taken out again, 3 if something could not be read or changed, else 0.

    \b
    Example: ibmad quarantine --flapping 2/8d --dry-run --demo
    """
    if listing and (release or yes or dry_run):
        raise InputError("--list goes with none of --release, --yes and --dry-run")
    if verify is not None and not release:
        raise InputError("--verify goes with --release")
    count, window = flapping or (AuditOptions.flap_count, AuditOptions.flap_window)
    limits = read_thresholds(thresholds) if thresholds else None
    options = AuditOptions(thresholds=limits, flap_count=count, flap_window=window)
    if (path := session.history_to_read(history_path)) is None:
        raise InputError("quarantine needs the fabric's history: give --history FILE, or set IBMAD_HISTORY")
    with History(path) as history:
        if listing:
            return _list(session, links_out(history))
        if release:
            return _release(session, history, *release, verify or WATCH, options, yes=yes, dry_run=dry_run)
        return _propose(session, history, options, yes=yes, dry_run=dry_run)


def _section(title: str, links: Sequence[Isolation]) -> Iterator[str]:
    if links:
        yield f"{title}:"
    for link in links:
        yield from paragraph(str(link), "  ")
        by = f"{link.who}, {moment(link.time)}" if link.time else ""
        yield from paragraph(": ".join(filter(None, (by, link.reason))), "    ")


def _table(**groups: Sequence[Isolation]) -> Table:
    rows = [
        [state, str(link.a), link.b and str(link.b), link.reason, link.who, link.time]
        for state, links in groups.items()
        for link in links
    ]
    return Table(_COLUMNS, rows)


def _list(session: Session, out: list[Isolation]) -> int:
    return session.report(
        json=lambda: Quarantine([], [], out, []).to_json(),
        text=lambda: list(_section("Out", out)) or ["No link is out."],
        table=lambda: _table(out=out),
    )


def _propose(session: Session, history: History, options: AuditOptions, *, yes: bool, dry_run: bool) -> int:
    def confirm(shown: Quarantine) -> bool:
        if dry_run or not (sys.stdin and sys.stdin.isatty()):
            return False
        preview = [*_section("Proposed", shown.proposed), *_section("Held back", shown.held_back)]
        return session.confirm(preview, f"Take out {counted(len(shown.proposed), 'link')}?", yes=False, dry_run=False)

    done = session.connect().quarantine(history, options=options, confirm=None if yes and not dry_run else confirm)
    left = [link for link in done.proposed if link not in done.taken]

    def text() -> Iterator[str]:
        yield from _section("Taken out", done.taken)
        yield from _section("Proposed", left)
        yield from _section("Held back", done.held_back)
        first = f"{len(done.taken)} taken out" if done.taken else f"{len(left)} proposed"
        summary = f"{first}, {len(done.held_back)} held back, {len(done.out)} out in all"
        if done.failures:
            yield f"{summary}; INCOMPLETE"
        else:
            yield f"{summary}. Nothing was changed: --yes does that." if left else f"{summary}."

    return session.report(
        done.failures,
        json=done.to_json,
        text=text,
        table=lambda: _table(proposed=left, held_back=done.held_back, out=done.out),
    )


def _release(
    session: Session,
    history: History,
    target: str,
    port: int | str,
    seconds: float,
    options: AuditOptions,
    *,
    yes: bool,
    dry_run: bool,
) -> int:
    def confirm(link: Isolation) -> bool:
        plan = f"It will be enabled, watched for {duration(seconds)}, and taken out again at the first fault."
        preview = [*_section("Out", [link]), *paragraph(f"{plan} Traffic may cross it meanwhile.")]
        return session.confirm(preview, "Release it?", yes=yes, dry_run=dry_run)

    ib = session.connect()
    stop_on_sigterm()
    done = ib.release(history, session.target(target), port, verify=seconds, options=options, confirm=confirm)
    out = links_out(history)
    failures = done.report.failures if done.report else []
    status = session.report(
        failures,
        json=lambda: Quarantine([], [], out, []).to_json() | done.to_json(),
        text=lambda: _outcome(done, seconds),
        table=lambda: _table(out=out),
    )
    return 2 if done.fault else status


def _outcome(done: Release, seconds: float) -> Iterator[str]:
    if done.fault:
        yield from paragraph(f"{done.link} is out again: {done.fault}.")
    elif done.is_released and done.report:
        yield from paragraph(f"{done.link} is back in use, after {duration(seconds)} without a fault.")
        for cable in done.report.cables:
            if cable.verdict.severity == "unknown":
                yield from paragraph(f"Not proved: {cable.verdict.what}. {cable.verdict.advice}")
    else:
        yield from paragraph(f"{done.link} is left out.")
