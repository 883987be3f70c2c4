"""ping."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from ibmad import Ping, Pings, printable
from ibmad.fabric.short_names import shorten
from ibmad.text import guid_text
from ibmad_cli.options import NUMBER, SECONDS, Command
from ibmad_cli.output import Table, joined, write
from ibmad_cli.session import Session

_COLUMNS = ["name", "guid", "lid", "attribute", "sent", "lost", "min_ms", "mean_ms", "max_ms"]


def _ms(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 3)


def _to_json(ping: Ping) -> dict[str, Any]:
    least, mean, greatest = ping.spread or (None, None, None)
    return {
        "name": ping.port.node.name if ping.port else None,
        "guid": guid_text(ping.port.node.guid) if ping.port else None,
        "lid": ping.port.lid if ping.port else ping.address.lid,
        "attribute": ping.attribute,
        "sent": len(ping.probes),
        "lost": ping.lost,
        "min_ms": _ms(least),
        "mean_ms": _ms(mean),
        "max_ms": _ms(greatest),
        "times_ms": [_ms(probe.seconds) for probe in ping.probes],
    }


def _last_probe(ping: Ping) -> str:
    seconds, note = ping.probes[-1]
    parts = [] if seconds is None else [f"{seconds * 1000:.3f} ms"]
    if note:
        parts.append(note)
    return printable(f"{shorten(ping.name)}: probe {len(ping.probes)}: {', '.join(parts)}")


def _summary(result: Pings) -> Iterator[str]:
    for each in result.pings:
        sent = len(each.probes)
        line = f"{each.name}: {sent} sent, {each.lost} lost ({100 * each.lost / sent:.3g}%)"
        if spread := each.spread:
            line += ", min/mean/max " + "/".join(f"{seconds * 1000:.3f}" for seconds in spread) + " ms"
        yield printable(shorten(line))


@click.command(cls=Command)
@click.argument("target")
@click.option("-c", "--count", type=NUMBER, default=4, show_default=True, help="Probes to each node.")
@click.option("-i", "--interval", type=SECONDS, default=1.0, show_default=True, help="From one probe to the next.")
@click.option("--smp", is_flag=True, help="Ask the subnet management agent, which needs no active link.")
@click.pass_obj
def ping(session: Session, target: str, count: int, interval: float, smp: bool) -> int:
    """Time a node's answers. It needs no server there.

    Each probe is sent once, and any loss ends with status 3. Ctrl-C sums up the probes so far.

    \b
    Example: ibmad ping node02 --count 3 --demo
    """
    so_far: Pings | None = None

    def show(result: Pings) -> None:
        nonlocal so_far
        so_far = result
        if not (session.settings.json or session.settings.csv):
            write(joined(map(_last_probe, result.pings)))

    node, ib = session.target(target), session.connect(progress=False)
    try:
        result = ib.ping(node, count=count, interval=interval, smp=smp, progress=show)
    except KeyboardInterrupt:
        if so_far is None:
            raise
        result = so_far
    entries = list(map(_to_json, result.pings))
    return session.report(
        result.failures,
        json=lambda: {"nodes": entries},
        text=lambda: _summary(result),
        table=lambda: Table(_COLUMNS, [[entry[key] for key in _COLUMNS] for entry in entries]),
    )
