"""multicast."""

from __future__ import annotations

from collections.abc import Iterator

import click

from ibmad import MulticastGroup, MulticastGroups, host_name, multicast_of
from ibmad.fabric.hostlist import fold
from ibmad_cli.options import Command
from ibmad_cli.output import Table
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.pass_obj
def multicast(session: Session) -> int:
    """List the multicast groups of this port's partitions; with --sa-key, their members too.

    \b
    Example: ibmad multicast --demo --sa-key 1
    """
    fabric = session.saved_fabric()
    found = multicast_of(fabric) if fabric else session.connect().multicast()
    return session.report(found.failures, json=found.to_json, text=lambda: _lines(found), table=lambda: _table(found))


def _table(found: MulticastGroups) -> Table:
    return Table(
        ("mgid", "mlid", "kind", "p_key", "mtu", "rate_gbps", "sl", "ports", "members"), list(map(_row, found.groups))
    )


def _row(group: MulticastGroup) -> list[object]:
    rate = group.rate_gbps and f"{group.rate_gbps:g}"
    settings = [str(group.mgid), f"{group.mlid:#06x}", group.kind, f"{group.p_key:#06x}", group.mtu, rate, group.sl]
    if group.members is None:
        return [*settings, None, None]
    names = [host_name(port.node) or port.node.label for port in group.members] + (group.other_members or [])
    return [*settings, len(names), fold(names)]


def _lines(found: MulticastGroups) -> Iterator[str]:
    yield from _table(found).lines()
    if any(group.members is None for group in found.groups):
        yield "# the SA names members only with its key: see --sa-key"
    if found.asked_by_port:
        yield "# the SA's table was cut, so members were asked for port by port; virtual ports may be missing"
