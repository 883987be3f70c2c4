"""portcounters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import click

from ibmad import Counters, InputError, Port, Reading, facets
from ibmad.text import counted, guid_text
from ibmad.wire.perf import COUNTER_LABELS, COUNTERS, EVENT_COUNTERS, TRAFFIC_COUNTERS
from ibmad.wire.port_codes import PortState
from ibmad_cli.commands.ports import counters_entry, heading, is_single, port_cell, read_targets
from ibmad_cli.options import PORT, SECONDS, Command, among, change_options, host_options
from ibmad_cli.output.streams import Table, dotted
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.argument("target", required=False)
@click.argument("port", type=PORT, required=False)
@click.option("--all", "everything", is_flag=True, help="Every linked port, and down ports with errors.")
@click.option("--interval", type=SECONDS, metavar="S", help="Read twice, S seconds apart, and give rates.")
@click.option("--sum", "summed", is_flag=True, help="Add up each node's ports.")
@click.option("--reset", is_flag=True, help="Clear the counters, after showing them.")
@click.option(
    "--counter",
    "names",
    multiple=True,
    metavar="NAME",
    shell_complete=among(["errors", "traffic", *COUNTER_LABELS.values()]),
    help="What to clear: a counter, errors or traffic. Repeatable.  [default: all]",
)
@host_options
@change_options
@click.pass_obj
def portcounters(
    session: Session,
    target: str | None,
    port: int | str | None,
    everything: bool,
    interval: float | None,
    summed: bool,
    reset: bool,
    names: tuple[str, ...],
    hosts: list[str] | None,
    yes: bool,
    dry_run: bool,
) -> int:
    """Show a port's traffic and error counters.

    A node without PORT gives its linked ports, and a switch also its down ports that have counted errors. A TARGET
    of - reads targets from standard input, one a line. A PORT may follow any target there but a name.

    It reads the 64-bit counters where a port has them.

    \b
    Example: ibmad portcounters leaf01 3 --demo
    """
    if hosts and (target is not None or everything):
        raise InputError("--hosts and --job stand in place of a TARGET or --all")
    if hosts and reset:
        raise InputError("a job shares its links with others: give --reset a TARGET")
    if not hosts and everything == (target is not None):
        raise InputError("give a TARGET or --all, but not both")
    if (names or yes or dry_run) and not reset:
        raise InputError("--counter, --yes and --dry-run go with --reset")
    if summed and (reset or interval is not None):
        raise InputError("--sum goes with neither --reset nor --interval")
    if interval is not None:
        from ibmad_cli.commands.rates import show_rates

        if reset:
            raise InputError("give --interval or --reset, not both: rates need no reset")
        return show_rates(session, target, port, interval, hosts)
    if target is None:
        ib = session.connect()
        fabric = ib.sweep_job(hosts, facets.COUNTERS) if hosts else ib.discover(counters=True)
        reading = Reading(list(fabric.counted_ports()), fabric.failures)
    else:
        reading = read_targets(session, target, port, counters=True)
    if summed:
        from ibmad_cli.commands.sums import show_sums

        return show_sums(session, reading, errors_text)
    if reset:
        reading = _reset(session, reading, names or ("all",), yes=yes, dry_run=dry_run)
    return _show(session, reading, single=is_single(target or "-", port, reading.ports))


def _reset(session: Session, reading: Reading, names: tuple[str, ...], *, yes: bool, dry_run: bool) -> Reading:
    from ibmad.procedures.changes.counters import counters_named

    chosen = counters_named(word for name in names for word in name.split(","))
    rows = [
        [str(port.node), port.title, " ".join(f"{COUNTER_LABELS[n]}={v}" for n in chosen if (v := counters.get(n)))]
        for port in reading.ports
        if (counters := port.counters)
    ]
    question = f"Clear {counted(len(chosen), 'counter')} on {counted(len(rows), 'port')}?"
    preview = Table(("name", "port", "to be cleared"), rows).lines()
    done = session.connect().reset_counters(
        reading.ports, chosen, confirm=lambda _: session.confirm(preview, question, yes=yes, dry_run=dry_run)
    )
    return Reading(reading.ports, reading.failures + done.failures)


def _show(session: Session, reading: Reading, *, single: bool) -> int:
    ports = reading.ports

    def text() -> Iterable[str]:
        if not single:
            return _summary(ports).lines() if ports else ()
        return dotted(heading("Port counters", ports[0]), _pairs(ports[0].counters)) if ports[0].counters else ()

    return session.report(
        reading.failures,
        json=lambda: {"ports": list(map(counters_entry, ports))},
        text=text,
        table=lambda: _full(ports),
    )


def _marked(value: int | None, *, saturated: bool) -> str:
    return f"{value} (saturated)" if saturated else str(value)


def _value(counters: Counters, name: str) -> str:
    return _marked(counters.get(name), saturated=name in counters.saturated)


def _pairs(counters: Counters) -> Iterator[tuple[str, object]]:
    for name in EVENT_COUNTERS + TRAFFIC_COUNTERS:
        if counters.get(name) is not None:
            yield COUNTER_LABELS[name], _value(counters, name)
    for label, name, value in (
        ("XmitBytes", "port_xmit_data", counters.xmit_bytes),
        ("RcvBytes", "port_rcv_data", counters.rcv_bytes),
    ):
        yield label, _marked(value, saturated=name in counters.saturated)


def errors_text(counters: Counters) -> str:
    notable = [name for name in EVENT_COUNTERS if counters.get(name) and name != "port_xmit_wait"]
    notable += [name for name in counters.saturated if name not in notable]
    return " ".join(f"{COUNTER_LABELS[name]}={_value(counters, name)}" for name in notable) or "none"


def _summary(ports: list[Port]) -> Table:
    """Fits a terminal: the error counters that are not zero share one column."""
    rows: list[list[object]] = []
    for port in ports:
        row: list[object] = [str(port.node), port.lid, port_cell(port)]
        if counters := port.counters:
            errors = errors_text(counters)
            if port.state == PortState.DOWN:
                errors += " (the port is down)"
            rows.append([*row, counters.xmit_bytes, counters.rcv_bytes, counters.port_xmit_wait, errors])
        else:
            rows.append([*row, None, None, None, "UNREAD"])
    return Table(("name", "lid", "port", "xmit_bytes", "rcv_bytes", "xmit_wait", "errors"), rows)


def _full(ports: list[Port]) -> Table:
    rows = []
    for port in ports:
        counters = port.counters or Counters()
        where = [
            port.node.name,
            guid_text(port.node.guid),
            port.lid,
            port.number,
            "ok" if port.counters else "unread",
        ]
        values = [counters.xmit_bytes, counters.rcv_bytes, *counters.values().values()]
        rows.append([*where, *values, " ".join(counters.saturated)])
    return Table(("name", "guid", "lid", "port", "status", "xmit_bytes", "rcv_bytes", *COUNTERS, "saturated"), rows)
