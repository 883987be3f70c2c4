"""routes."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad.fabric.routes import Route, routes_of
from ibmad.text import counted, guid_text, listed, printable
from ibmad_cli.options import Command
from ibmad_cli.output import Table
from ibmad_cli.session import Session

_ADAPTIVE = {
    True: "adaptive routing is on, so packets may leave by other ports too",
    False: "adaptive routing is off",
    None: "whether adaptive routing is on is unknown",
}


@click.command(cls=Command)
@click.argument("switch")
@click.pass_obj
def routes(session: Session, switch: str) -> int:
    """Print a switch's unicast forwarding table, with names.

    \b
    Example: ibmad routes leaf01 --demo
    """
    target, saved = session.target(switch), session.saved_fabric()
    found = routes_of(saved, target) if saved else session.connect().routes(target)
    node = found.switch
    who = {"guid": guid_text(node.guid), "name": node.name, "lid": node.ports[0].lid}

    def table() -> Table:
        return Table(("lid", "port", "name", "port_guid", "next_hop"), [_row(route) for route in found.routes])

    def text() -> Iterator[str]:
        count = counted(len(found.routes), "route")
        yield printable(f"# {node} (LID {who['lid']}, {who['guid']}): {count}; {_ADAPTIVE[found.adaptive]}")
        if found.routes:
            yield from table().lines()
        if found.unrouted:
            lids = [str(lid) for lid in found.unrouted]
            yield f"# no route to {counted(len(lids), 'LID')} in use: {listed(lids)}"

    return session.report(
        found.failures,
        json=lambda: {
            "switch": who,
            "adaptive_routing": found.adaptive,
            "routes": [route.to_json() for route in found.routes],
            "unrouted": found.unrouted,
        },
        text=text,
        table=table,
    )


def _row(route: Route) -> list[object]:
    next_hop = str(route.next_hop.node) if route.next_hop else None
    return [route.lid, route.port, route.name, route.to_json()["port_guid"], next_hop]
