"""trace."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad import Port
from ibmad.text import counted, printable
from ibmad_cli.commands.counters import errors_text
from ibmad_cli.commands.ports import counters_entry
from ibmad_cli.options import Command
from ibmad_cli.output import Table
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.argument("source", metavar="FROM")
@click.argument("destination", metavar="TO")
@click.pass_obj
def trace(session: Session, source: str, destination: str) -> int:
    """Follow the route from one node to another, with each hop's rate and errors.

    It follows the static forwarding tables. With adaptive routing, packets may take other ways too.

    \b
    Example: ibmad trace node01 node11 --demo
    """
    found = session.connect().trace(session.target(source), session.target(destination))

    def table() -> Table:
        rows = []
        for number, hop in enumerate(found.hops, 1):
            a, b = hop
            rows.append([number, str(a.node), a.number, str(b.node), b.number, str(hop.rate), _errors(a), _errors(b)])
        return Table(("hop", "from", "out", "to", "in", "rate", "errors_at_out", "errors_at_in"), rows)

    def text() -> Iterator[str]:
        hops = counted(len(found.hops), "hop")
        outcome = hops if found.arrived else f"BROKEN after {hops}"
        yield printable(f"# {found.source.node} to {found.destination.node} (LID {found.lid}): {outcome}")
        if found.hops:
            yield from table().lines()

    return session.report(
        found.failures,
        json=lambda: {
            "lid": found.lid,
            "arrived": found.arrived,
            "hops": [
                {
                    "from": counters_entry(hop.a),
                    "to": counters_entry(hop.b),
                    "width": hop.rate.width,
                    "speed": hop.rate.speed.name if hop.rate.speed else None,
                }
                for hop in found.hops
            ],
        },
        text=text,
        table=table,
    )


def _errors(port: Port) -> str:
    return errors_text(port.counters) if port.counters else "UNREAD"
