"""routes and trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import click

from ibmad import InputError, Port, Rates, Trace, trace_in
from ibmad.fabric.partitions import p_keys_text
from ibmad.fabric.planes.cables import lost_planes, planes_text
from ibmad.fabric.planes.marking import plane_of
from ibmad.fabric.routing.tables import Route, routes_of
from ibmad.text import counted, guid_text, listed, printable, scaled
from ibmad_cli.commands.counters import errors_text
from ibmad_cli.commands.ports import counters_entry
from ibmad_cli.options import SECONDS, Command
from ibmad_cli.output.streams import Table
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

    Each LID has its owner, the outgoing port and the next node. The LIDs in use that have no entry come last. --from
    takes other tools' tables, or a snapshot that was saved with --routes, which holds only the blocks of 64 LIDs that
    are in use.

    Adaptive routing is unknown on other makers' switches than Mellanox and on those that do not answer, which is no
    failure. `smp ARInfo SWITCH` shows its settings in full.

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


_OUTCOMES = {
    "arrived": "{}",
    "blocked": "{}, but BLOCKED by partitions",
    "broken": "BROKEN after {}",
    "unknown": "UNKNOWN after {}",
}


@click.command(cls=Command)
@click.argument("source", metavar="FROM")
@click.argument("destination", metavar="TO")
@click.option("--interval", type=SECONDS, help="Also each hop's load and transmit wait, over this time.")
@click.pass_obj
def trace(session: Session, source: str, destination: str, interval: float | None) -> int:
    """Follow the route from one node to another, with each hop's rate and errors, and the P_Key that they share.

    It follows the static forwarding tables. With adaptive routing, packets may take other ways too. Loads and waits
    include everybody's traffic.

    The outcome is arrived if the route is whole. It is blocked if the ends share no P_Key, both are limited members, or
    a switch port drops their P_Key. It is broken if the tables lead nowhere, in a loop, to a port that is not Active or
    to another node, and unknown if a node or table on the way was not read.

    The status is 0 if it arrived and no read failed, else 3.

    \b
    Example: ibmad trace node01 node11 --demo
    """
    ends = session.target(source), session.target(destination)
    if fabric := session.saved_fabric():
        if interval is not None:
            raise InputError("--interval needs a live fabric: a file holds one reading")
        found = trace_in(fabric, *ends)
    else:
        found = session.connect().trace(*ends, interval=interval)
    return session.report(
        found.failures, json=lambda: _json(found), text=lambda: _lines(found), table=lambda: _table(found, _figures)
    )


def _lines(found: Trace) -> Iterator[str]:
    outcome = _OUTCOMES[found.outcome].format(counted(len(found.hops), "hop"))
    yield printable(f"# {found.source.node} to {found.destination.node} (LID {found.lid}): {outcome}")
    if found.p_keys is not None:
        yield f"# shared P_Key: {p_keys_text(found.p_keys)}"
    elif found.sharing.unread:
        unread = listed([str(port) for port in found.sharing.unread])
        yield printable(f"# shared P_Key: NOT CHECKED, since the P_Keys of {unread} were not read")
    if found.plane:
        yield f"# the tables of plane {found.plane} were followed; the other planes' are NOT CHECKED"
    for number, hop in enumerate(found.hops, 1):
        if lost := lost_planes(hop):
            yield f"# hop {number} has LOST {planes_text(lost)}"
    if found.hops:
        yield from _table(found, _readable).lines()


def _table(found: Trace, cells: Callable[[Rates | None], list[object]]) -> Table:
    header = ["hop", "from", "out", "to", "in", "rate", "errors_at_out", "errors_at_in"]
    if found.rates:
        header += ["load", "wait/s"]
    rows = []
    for number, hop in enumerate(found.hops, 1):
        a, b = hop
        row = [number, str(a.node), a.number, str(b.node), b.number, str(hop.rate), _errors(a), _errors(b)]
        if found.rates:
            row += cells(found.rates[a])
        rows.append(row)
    return Table(header, rows)


def _figures(rates: Rates | None) -> list[object]:
    return [rates.xmit_share, rates.xmit_wait] if rates else [None, None]


def _readable(rates: Rates | None) -> list[object]:
    if rates is None:
        return [None, None]
    return [None if rates.xmit_share is None else f"{rates.xmit_share:.1%}", scaled(rates.xmit_wait)]


def _json(found: Trace) -> dict[str, Any]:
    def end(port: Port) -> dict[str, Any]:
        entry = counters_entry(port)
        if found.rates:
            rates = found.rates[port]
            entry["rates"] = rates.to_json() if rates else None
        return entry

    return {
        "lid": found.lid,
        "arrived": found.arrived,
        "outcome": found.outcome,
        "plane": found.plane or None,
        "p_keys": found.p_keys,
        "p_keys_unread": [port.to_json() for port in found.sharing.unread],
        "hops": [
            {
                "from": end(hop.a),
                "to": end(hop.b),
                "width": hop.rate.width,
                "speed": hop.rate.speed.name if hop.rate.speed else None,
                "lost_planes": lost_planes(hop),
            }
            for hop in found.hops
        ],
    }


def _errors(port: Port) -> str:
    notable = [plane for plane in port.planes if not plane.counters or plane.counters.has_errors]
    if any(plane.counters for plane in port.planes) and notable:
        return "; ".join(f"plane {plane_of(plane)}: {_own_errors(plane)}" for plane in notable)
    return _own_errors(port)


def _own_errors(port: Port) -> str:
    return errors_text(port.counters) if port.counters else "UNREAD"
