"""partitions."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad import Partitions, Port, partitions_of
from ibmad.fabric.member_lists import MemberLists, member_count
from ibmad.fabric.partitions import DEFAULT_PARTITION
from ibmad.text import counted, guid_text, natural, printable
from ibmad_cli.options import Command
from ibmad_cli.output import Table
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.argument("host", required=False)
@click.pass_obj
def partitions(session: Session, host: str | None) -> int:
    """List each partition's full and limited members, or the partitions of HOST.

    HOST is a host, a list of hosts, or any other target. Two limited members cannot talk to each other.

    \b
    Example: ibmad partitions --demo
    """
    target = None if host is None else session.target(host)
    if fabric := session.saved_fabric():
        found = partitions_of(fabric, target)
    else:
        found = session.connect().partitions(target)
    return session.report(
        found.failures,
        json=found.to_json,
        text=lambda: _members(found) if target is None else _memberships(found).lines(),
        table=lambda: _memberships(found),
    )


def _members(found: Partitions) -> Iterator[str]:
    names = MemberLists(found.ports)

    def lines(label: str, ports: list[Port]) -> Iterator[str]:
        for members in names.of(ports):
            yield printable(f"  {label:<9}{members}")

    for p_key, full, limited in found.partitions:
        default = " (default)" if p_key == DEFAULT_PARTITION else ""
        counts = f"{counted(member_count(full), 'full member')}, {member_count(limited):,} limited"
        yield f"P_Key {p_key:#06x}{default}: {counts}"
        yield from lines("full", full)
        yield from lines("limited", limited)
    for title, ports in (("In no partition", found.outside), ("Not read, and so maybe in any", found.unread)):
        if ports:
            yield f"{title}: {counted(member_count(ports), 'port')}"
            yield from lines("", ports)


def _memberships(found: Partitions) -> Table:
    entries: list[tuple[Port, str | None, str]] = []
    for p_key, full, limited in found.partitions:
        entries += [(port, f"{p_key:#06x}", "full") for port in full]
        entries += [(port, f"{p_key:#06x}", "limited") for port in limited]
    entries += [(port, None, "none") for port in found.outside]
    entries += [(port, None, "UNREAD") for port in found.unread]
    entries.sort(key=lambda entry: (natural(entry[0].node.name), entry[0].node.guid, entry[0].number))
    rows = [[port.node.name, guid_text(port.node.guid), port.number, *rest] for port, *rest in entries]
    return Table(("name", "guid", "port", "p_key", "membership"), rows)
