"""host."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad import HostReport, InputError, check_host
from ibmad.history.times import parse_age
from ibmad.host.audited import MOST_AGE
from ibmad.text import printable
from ibmad.wire.rates import NO_RATE, Rate
from ibmad_cli.options import FILE, NUMBER, Command, Parsed
from ibmad_cli.output.streams import Table
from ibmad_cli.session import Session


def _age(text: str) -> float:
    if not (age := parse_age(text.strip())):
        raise InputError(f"{text[:40]!r} is no age: write 90m, 2h or 1d")
    return age


@click.command(cls=Command)
@click.option("--expect", type=Parsed("rate", Rate.parse), metavar="RATE", help="The least rate: 4xNDR, 4x or NDR.")
@click.option("--adapters", type=NUMBER, metavar="N", help="How many InfiniBand ports should be active.")
@click.option("--report", type=FILE, metavar="FILE", help="The last `audit --json`, for this host's cables.")
@click.option("--max-age", type=Parsed("age", _age), metavar="AGE", help="An older report is unknown.  [default: 1h]")
@click.pass_obj
def host(session: Session, expect: Rate | None, adapters: int | None, report: str | None, max_age: float | None) -> int:
    """Check this host's own adapters, without root and without a MAD.

    The first line can serve as a drain reason. The status is 2 for errors, 3 if something could not be read,
    1 for warnings alone, else 0.

    \b
    Example: ibmad host --adapters 8 --expect 4xNDR
    """
    if session.source != "fabric":
        raise InputError("host asks this host's kernel, so it takes no --demo, --sim or --from")
    if session.settings.connection.keys() & {"ca", "port"}:
        raise InputError("host judges all of this host's adapters, so it takes no -C or -P")
    if session.settings.json and session.settings.csv:
        raise InputError("choose --json or --csv, not both")
    if max_age and not report:
        raise InputError("--max-age goes with --report")
    found = check_host(expect=expect or NO_RATE, adapters=adapters, report=report, max_age=max_age or MOST_AGE)
    rows = [(each.severity, each.check, each.where, each.what, each.advice) for each in found.findings]
    session.report(
        json=found.to_json,
        text=lambda: map(printable, _lines(found)),
        table=lambda: Table(("severity", "check", "where", "what", "advice"), rows),
    )
    return found.status


def _lines(report: HostReport) -> Iterator[str]:
    yield f"{report.verdict}: {report.summary}"
    for finding in report.findings:
        yield ""
        yield f"{finding.severity:<8} {finding.check}  {finding.where}".rstrip()
        yield f"{'':<8} {finding.what}. {finding.advice}".rstrip()
    if report.not_checked:
        yield ""
    yield from (f"not checked: {check}: {reason}" for check, reason in report.not_checked)
