"""sm."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad import InputError, Managers, managers_of
from ibmad.text import guid_text, printable
from ibmad_cli.options import SECONDS, Command
from ibmad_cli.output import Table
from ibmad_cli.session import Session

USUAL_INTERVAL = 1.0


@click.command(cls=Command)
@click.option(
    "--interval", type=SECONDS, metavar="S", help="Between the two reads; 30 shows a stuck master.  [default: 1]"
)
@click.pass_obj
def sm(session: Session, interval: float | None) -> int:
    """List the subnet managers, and whether their activity counts move.

    The status is 3 if something could not be read, else 2 unless there is one master, and 1 if it seems stuck.

    \b
    Example: ibmad sm --demo
    """
    if (fabric := session.saved_fabric()) is None:
        found = session.connect().managers(interval=USUAL_INTERVAL if interval is None else interval)
    elif interval is None:
        found = managers_of(fabric)
    else:
        raise InputError("a file's counts do not move: leave out --interval")
    unread = session.report(
        found.failures,
        json=lambda: {"managers": [manager.to_json() for manager in found.managers]},
        text=lambda: _lines(found),
        table=lambda: _table(found),
    )
    return unread or found.status


def _table(found: Managers) -> Table:
    header = ("host", "lid", "guid", "state", "priority", "act_count", "growth", "activity")
    rows = [
        [m.host, m.port.lid, guid_text(m.port.guid), m.state, m.priority, m.act_count, m.act_growth, m.activity]
        for m in found.managers
    ]
    return Table(header, rows)


def _lines(found: Managers) -> Iterator[str]:
    if found.managers:
        yield from _table(found).lines()
    masters = found.in_state("master")
    if not masters:
        yield "No master was found."
    elif len(masters) > 1:
        yield f"{len(masters)} managers are master."
    for master in masters:
        if master.stuck:
            yield printable(f"The master seems stuck: {master.stuck}.")
