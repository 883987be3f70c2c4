"""impact: what the loss of some switches or of a cable would do."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad.fabric import facets
from ibmad.fabric.impact import Impact, impact_at
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.names.lists import fold
from ibmad.fabric.peers import grouped
from ibmad.fabric.short_names import ShortNames
from ibmad.text import counted, guid_text, listed, printable
from ibmad_cli.options import PORT, Command
from ibmad_cli.output.streams import Table
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.argument("target")
@click.argument("number", type=PORT, metavar="[PORT]", required=False)
@click.pass_obj
def impact(session: Session, target: str, number: int | str | None) -> int:
    """Tell what the loss of some switches, or of one cable, would do. It changes nothing.

    TARGET may be a list of switches' names or GUIDs, and with PORT it is that port's cable. A director's name stands
    for all its chips, and an XDR switch or cable counts with all its planes.

    What is parted from the majority of the adapters is cut off, wherever ibmad runs. If no part keeps a majority, all
    are cut off. Only active links count as a way round an active one. Hosts are listed as scontrol takes them, and
    adapters without a host's name apart. A topology dump does not say where the subnet managers are.

    Uplinks are the cables to the next tier or, in a ring or mesh, to any other switch. A switch's usual number is what
    its peers have, or its own with the disabled ports that may be uplinks, whichever is more.

    The status is 3 if something could not be read, else 2 if an adapter, a switch or the master subnet manager would be
    cut off.

    \b
    Example: ibmad impact spine02 --demo
    """
    wanted = session.target(target)
    fabric = session.saved_fabric() or session.connect().sweep(facets.MANAGERS)
    found = impact_at(fabric, wanted, number)
    short = ShortNames(fabric.nodes).by_box
    session.report(
        found.failures,
        json=found.to_json,
        text=lambda: [printable(short(line)) for line in (_subject(found), *impact_lines(found))],
        table=lambda: _table(found),
    )
    return found.status


def _subject(found: Impact) -> str:
    parts = []
    boxes = grouped(found.lost_switches, lambda switch: switch.short_name if switch.chip else switch.label)
    if names := [
        f"{len(chips)} chips of {name}" if len(chips) > 1 else chips[0].label for name, chips in boxes.items()
    ]:
        parts.append(names[0] if len(names) == 1 else f"{len(names)} switches ({listed(names)})")
    if cables := list(map(str, found.lost_links)):
        parts.append(cables[0] if len(cables) == 1 else f"{len(cables)} cables ({listed(cables, 2)})")
    return f"Without {' and '.join(parts)}:"


def impact_lines(found: Impact) -> Iterator[str]:
    """Lists of hosts are whole, and last on their line, to be pasted."""
    if found.falls_apart:
        yield "The fabric falls apart: no part keeps most of the adapters, so all count as cut off."
    if hosts := found.hosts_cut_off:
        yield f"{counted(len(hosts), 'host')} cut off: {fold(hosts)}"
    if hosts := found.hosts_losing_rail:
        yield f"{counted(len(hosts), 'host')} with a rail lost, but still connected: {fold(hosts)}"
    if nameless := [str(port) for port in found.cut_off if host_name(port.node) is None]:
        yield f"{counted(len(nameless), 'adapter port')} cut off, with no host's name: {listed(nameless, 3)}"
    if switches := [switch.label for switch in found.switches_cut_off]:
        yield f"{counted(len(switches), 'switch', 'switches')} cut off: {listed(switches)}"
    if found.failures:
        yield "Part of the fabric was not read, so the loss may be greater than is shown here."
    elif not found.cut_off:
        yield "No host is cut off."
    yield from _uplink_lines(found)
    yield _manager_line(found)


def _uplink_lines(found: Impact) -> Iterator[str]:
    cut_off = set(found.switches_cut_off)
    connected = (each for each in found.switches if each.node not in cut_off)
    for alike in grouped(connected, lambda each: (each.uplinks_left, each.uplinks, each.usual)).values():
        first, names = alike[0], [each.name for each in alike]
        subject = f"{names[0]} keeps" if len(names) == 1 else f"{len(names)} switches ({listed(names, 4)}) each keep"
        line = f"{subject} {first.uplinks_left} of {counted(first.uplinks, 'uplink')}"
        if first.usual != first.uplinks:
            line += f" (usually {first.usual})"
        yield line + (": under half." if first.is_under_half else ".")


def _manager_line(found: Impact) -> str:
    if found.subnet_manager_lost is None:
        return "Whether the subnet manager is lost is unknown: this reading does not say where it runs."
    if not found.subnet_manager_lost:
        return "The subnet manager is not lost."
    if found.standby_remains is None:
        return "The master subnet manager is lost, and whether a standby remains is unknown."
    return f"The master subnet manager is lost, and {'a' if found.standby_remains else 'no'} standby remains."


def _table(found: Impact) -> Table:
    """A row for each adapter's port that is cut off, and for each switch that is cut off or loses an uplink."""
    rows: list[list[object]] = [
        ["cut-off", port.node.name, guid_text(port.node.guid), port.number, None, None, None] for port in found.cut_off
    ]
    rows += [["cut-off", node.name, guid_text(node.guid), None, None, None, None] for node in found.switches_cut_off]
    rows += [
        ["fewer-uplinks", each.name, guid_text(each.node.guid), None, each.uplinks, each.uplinks_left, each.usual]
        for each in found.switches
    ]
    return Table(("effect", "name", "guid", "port", "uplinks", "uplinks_left", "usual"), rows)
