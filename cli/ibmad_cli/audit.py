"""audit."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import click

from ibmad import Rate
from ibmad.audit import AuditOptions, Report
from ibmad.text import counted, printable
from ibmad.wire.rates import NO_RATE
from ibmad_cli.options import Command, Parsed
from ibmad_cli.output import Table
from ibmad_cli.session import Session

_COLOURS = {"error": "red", "unknown": "magenta", "warning": "yellow", "info": "cyan"}


@click.command(cls=Command)
@click.option("--expect", type=Parsed("rate", Rate.parse), help="The least rate of any link: 4xHDR, 4x or HDR.")
@click.option("--inventory", is_flag=True, help="Also firmware, temperatures, fans and cables' serial numbers.")
@click.pass_obj
def audit(session: Session, expect: Rate | None, inventory: bool) -> int:
    """Check the whole fabric, and say which cable to look at.

    The status is 2 for errors, 3 if part of the fabric could not be read, 1 for warnings alone, else 0.

    \b
    Example: ibmad audit --demo
    """
    report = session.connect().audit(AuditOptions(expect=expect or NO_RATE), inventory=inventory)
    session.report(
        report.fabric.failures,
        json=report.to_json,
        text=lambda: _lines(report),
        table=lambda: Table(
            ("severity", "check", "where", "what", "advice"),
            [(m.severity, m.check, m.where, m.what, m.advice) for f in report.findings for m in f.members or [f]],
        ),
        list_failures=False,
    )
    return report.status


def _lines(report: Report) -> Iterator[str]:
    """The first line stands alone, as monitors show it."""
    fabric, counts = report.fabric, report.counts
    found = ", ".join(
        f"{n} {severity}{'s' * (n > 1 and severity in ('error', 'warning'))}" for severity, n in counts.items() if n
    )
    size = ", ".join(
        [
            counted(len(fabric.switches), "switch", "switches"),
            counted(len(fabric.hosts), "adapter"),
            counted(len(fabric.links()), "link"),
        ]
    )
    yield f"{report.verdict}: {found or 'nothing found'} in {size}{'' if report.complete else '; INCOMPLETE'}"
    for finding in report.findings:
        tag = f"{finding.severity:<8}"
        tag = click.style(tag, fg=_COLOURS[finding.severity], bold=True) if sys.stdout.isatty() else tag
        yield f"\n{tag} {finding.check}  {printable(finding.where)}".rstrip()
        yield f"         {printable(finding.what)}. {printable(finding.advice)}".rstrip()
    if report.not_checked:
        yield ""
    for entry in report.not_checked:
        yield printable(f"not checked: {entry.check}: {entry.reason}")
