"""portinfo, and what it shares with portcounters: reading TARGET and PORT, and showing a port."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import click

from ibmad import Failure, InputError, Port, Reading, Target
from ibmad.fabric.names.targets import check_port
from ibmad.formats.files import MIB, decode, lines_of
from ibmad.text import guid_text, is_number
from ibmad_cli.options import PORT, Command
from ibmad_cli.output.streams import Table, dotted, read_input
from ibmad_cli.session import Session

MOST_INPUT = 16 * MIB


def read_wanted(
    session: Session, target: str, port: int | str | None
) -> tuple[list[tuple[Target, int | str | None]], list[Failure]]:
    """The targets asked for. A bad line on standard input is a failure, and the others are still read."""
    if port is not None:
        check_port(port)
    if target != "-":
        return [(session.target(target), port)], []
    text = decode(read_input(MOST_INPUT), "standard input")
    wanted, failures = [], []
    for index, line in enumerate(map(str.strip, lines_of(text)), 1):
        try:
            if line and not line.startswith("#"):
                wanted.append(_line(session, line, port))
        except InputError as error:
            failures.append(Failure(error.kind, "", f"standard input, line {index}", str(error)))
    if not wanted and not failures:
        raise InputError("standard input holds no target")
    return wanted, failures


def _line(session: Session, line: str, port: int | str | None) -> tuple[Target, int | str | None]:
    """A port may follow a LID, GUID or route. After a name it would be part of the name."""
    words = line.split()
    if len(words) == 2 and is_number(words[1].partition("/")[0]) and not words[0].endswith(","):
        first = session.target(words[0])
        if first.form != "name":
            return first, check_port(words[1])
    target = session.target(line)
    if target.form == "name":
        from ibmad.fabric.names.lookup import members  # off the start-up path

        members(target.name)  # a list that is too long spoils only its own line
    return target, port


def read_targets(session: Session, target: str, port: int | str | None, *, counters: bool = False) -> Reading:
    wanted, bad_lines = read_wanted(session, target, port)
    reading = session.connect().read_ports(wanted, counters=counters)
    return Reading(reading.ports, bad_lines + reading.failures)


def counters_entry(port: Port) -> dict[str, Any]:
    row, counters = port.to_json(), port.counters
    row["lid"] = port.lid
    row["status"] = "ok" if counters else "unread"
    row["counters"] = counters.values() if counters else None
    row["saturated"] = counters.saturated if counters else ()
    row["xmit_bytes"] = counters.xmit_bytes if counters else None
    row["rcv_bytes"] = counters.rcv_bytes if counters else None
    return row


def is_single(target: str, port: int | str | None, ports: list[Port]) -> bool:
    return target != "-" and len(ports) == 1 and (port is not None or not ports[0].node.is_switch)


def port_cell(port: Port) -> int | str:
    """For a table that people read. CSV keeps the bare number."""
    return port.title if port.number in port.node.labels else port.number


def heading(title: str, port: Port) -> str:
    return f"{title}: Lid {port.lid} port {port.title} ({port.node}, {guid_text(port.node.guid)})"


@click.command(cls=Command)
@click.argument("target")
@click.argument("port", type=PORT, required=False)
@click.pass_obj
def portinfo(session: Session, target: str, port: int | str | None) -> int:
    """Show PortInfo: a port's state, rate and settings.

    A switch without PORT gives all its ports, and a host all its adapters. A TARGET of - reads targets from standard
    input, one a line. A PORT may follow any target there but a name.

    \b
    Example: ibmad portinfo leaf02 11 --demo
    """
    from ibmad.wire.display import to_json, to_lines

    ports, failures = read_targets(session, target, port)
    show_keys = session.settings.show_keys

    def entry(port: Port) -> dict[str, Any]:
        return port.to_json() | {
            "lid": port.lid,
            "state": port.state.label if port.info and port.state else None,
            "physical_state": port.info.port_physical_state.label if port.info else None,
            "width": port.rate.width,
            "speed": port.rate.speed.name if port.rate.speed else None,
            "fields": to_json(port.info, show_keys=show_keys) if port.info else None,
        }

    def table(cell: Callable[[Port], object] = lambda port: port.number) -> Table:
        keys = ("name", "guid", "lid", "port", "state", "physical_state", "width", "speed")
        rows = [entry(port) | {"port": cell(port)} for port in ports]
        return Table(keys, [[row[key] for key in keys] for row in rows])

    def text() -> Iterable[str]:
        if not is_single(target, port, ports):
            return table(port_cell).lines() if ports else ()
        only = ports[0]
        if only.info is None:
            return ()
        return dotted(heading("Port info", only), [("Rate", only.rate), *to_lines(only.info, show_keys=show_keys)])

    return session.report(failures, json=lambda: {"ports": list(map(entry, ports))}, text=text, table=table)
