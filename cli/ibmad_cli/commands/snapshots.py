"""snapshot and diff."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from ibmad import Facet, InputError, facets
from ibmad.fabric.diff import Kind, not_compared
from ibmad.fabric.diff import diff as compare
from ibmad.fabric.short_names import ShortNames
from ibmad.formats.snapshot import write_snapshot
from ibmad.text import counted, printable
from ibmad_cli.options import FILE, OUTPUT, TIME, Command
from ibmad_cli.output.streams import Table
from ibmad_cli.session import Session
from ibmad_cli.shared_options import facet_options

SHOWN_OF_A_KIND = 50


@click.command(cls=Command)
@click.argument("file", type=OUTPUT)
@facet_options
@click.pass_obj
def snapshot(session: Session, file: str, asked: list[Facet[Any]]) -> int:
    """Save nodes, links, port states and counters, for diff, --baseline, --plan, --from and --sim.

    A FILE that ends in .gz is compressed. No key is saved. An incomplete sweep gives status 3, and never replaces a
    complete one: it is saved beside it, as a.incomplete.json.gz instead of a.json.gz.

    \b
    Example: ibmad snapshot before.json.gz --demo
    """
    fabric = session.connect().sweep(*facets.usual(), *asked, cables=True)
    written = write_snapshot(file, fabric)
    nodes, links = len(fabric.nodes), len(fabric.links())
    line = f"saved {counted(nodes, 'node')} and {counted(links, 'link')} in {written}"
    if not fabric.complete:
        line += "; INCOMPLETE"
    if written != file:
        line += f", so {file} is kept as it was"
    return session.report(
        fabric.failures,
        json=lambda: {"file": written, "node_count": nodes, "link_count": links},
        text=lambda: [printable(line)],
    )


@click.command(cls=Command)
@click.argument("old", type=FILE, required=False)
@click.argument("new", type=FILE, required=False)
@click.option("--since", type=TIME, help="The moment of OLD, if it is a history.  [default: its last reading]")
@click.option("--until", type=TIME, help="The moment of NEW, if it is a history; without NEW, a second one of OLD.")
@click.pass_obj
def diff(session: Session, old: str | None, new: str | None, since: float | None, until: float | None) -> int:
    """Compare a snapshot, a dump or a moment of a history with another, or with the fabric as it is now.

    Only what both sides hold is compared, and the rest is named. The fabric's routes, inventory and link quality are
    read if OLD holds them. A dump's names count as a node-name map's, and not as changes, where they stand for
    switches' factory names or differ for most switches or most adapters.

    The status is 3 if part of either could not be read, 1 for changes, else 0.

    \b
    Example: ibmad diff before.json.gz --demo
    """
    if new is not None and (session.source != "fabric" or session.settings.saved):
        raise InputError("with two files there is no use for --demo, --sim or --from")
    if since is not None and old is None:
        old = session.history_to_read(None)
    if old is None:
        raise InputError("give OLD: a snapshot, a dump or a history")
    if until is not None and new is None:
        if since is None or session.settings.saved:
            raise InputError("two moments of one history take --since and --until, and no --from")
        if until < since:
            raise InputError("--until is earlier than --since")
        new = old
    session.from_file = new is not None
    before = session.load(old, at=since)
    saved = session.saved_fabric() if new is None else session.load(new, at=until)
    if saved:
        session.refuse_unused_at()
    after = saved or session.connect().sweep_like(before)
    changes, parts = compare(before, after), not_compared(before, after)
    failures = [f._replace(reason=f"{f.reason} (in {session.name_of(old)})") for f in before.failures] + after.failures

    def text() -> Iterator[str]:
        short = ShortNames([*before.nodes, *after.nodes])
        summary = counted(len(changes), "change") if changes else "no changes"
        yield f"{summary}; INCOMPLETE" if failures else summary
        for kind in dict.fromkeys(change.kind for change in changes):
            alike = [change for change in changes if change.kind == kind]
            for change in alike[:SHOWN_OF_A_KIND]:
                message = change.message if kind is Kind.NAME else short(change.message)
                yield printable(f"{kind:<18} {message}")
            if len(alike) > SHOWN_OF_A_KIND:
                yield f"{kind:<18} and {len(alike) - SHOWN_OF_A_KIND:,} more; --csv lists them all"
        if parts:
            yield f"not compared, since only one side holds it: {', '.join(parts)}"

    status = session.report(
        failures,
        json=lambda: {"changes": [change.to_json() for change in changes], "not_compared": parts},
        text=text,
        table=lambda: Table(("kind", "message"), [(change.kind.value, change.message) for change in changes]),
    )
    return status or int(bool(changes))
