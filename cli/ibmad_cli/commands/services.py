"""sm, partitions, multicast and ping."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from ibmad import (
    InputError,
    Managers,
    MulticastGroup,
    MulticastGroups,
    Partitions,
    Ping,
    Pings,
    Port,
    host_name,
    managers_of,
    multicast_of,
    partitions_of,
)
from ibmad.fabric.names.lists import MemberLists, fold, member_count
from ibmad.fabric.partitions import DEFAULT_PARTITION
from ibmad.fabric.short_names import shorten
from ibmad.text import counted, guid_text, natural, printable
from ibmad_cli.options import NUMBER, SECONDS, Command
from ibmad_cli.output.streams import Table, joined, write
from ibmad_cli.session import Session

USUAL_INTERVAL = 1.0


@click.command(cls=Command)
@click.option(
    "--interval", type=SECONDS, metavar="S", help="Between the two reads; 30 shows a stuck master.  [default: 1]"
)
@click.pass_obj
def sm(session: Session, interval: float | None) -> int:
    """List the subnet managers, and whether their activity counts move.

    A count is moving, idle if it grew only by our own read, still if it did not grow, or restarted if it fell or
    wrapped. Idle is normal, since OpenSM sweeps every 10 s by default. A snapshot, or a port that cannot send SMPs,
    shows no activity.

    Over 30 s or more, the master seems stuck if its count is still, or if a switch flags a port's change throughout and
    the master sent fewer SMPs than there are links. The standbys' polls can hide that over a long time or on a tiny
    fabric. ibmad never clears the flag, because the master relies on it.

    The status is 3 if something could not be read, else 2 unless there is one master, and 1 if it seems stuck.

    \b
    Example: ibmad sm --demo
    """
    if (fabric := session.saved_fabric()) is None:
        found = session.connect().managers(interval=USUAL_INTERVAL if interval is None else interval)
    elif interval is None:
        found = managers_of(fabric)
    else:
        raise InputError("a file's counts do not move: leave out --interval")
    unread = session.report(
        found.failures,
        json=lambda: {"managers": [manager.to_json() for manager in found.managers]},
        text=lambda: _lines(found),
        table=lambda: _table(found),
    )
    return unread or found.status


def _table(found: Managers) -> Table:
    header = ("host", "lid", "guid", "state", "priority", "act_count", "growth", "activity")
    rows = [
        [m.host, m.port.lid, guid_text(m.port.guid), m.state, m.priority, m.act_count, m.act_growth, m.activity]
        for m in found.managers
    ]
    return Table(header, rows)


def _lines(found: Managers) -> Iterator[str]:
    if found.managers:
        yield from _table(found).lines()
    masters = found.in_state("master")
    if not masters:
        yield "No master was found."
    elif len(masters) > 1:
        yield f"{len(masters)} managers are master."
    for master in masters:
        if master.stuck:
            yield printable(f"The master seems stuck: {master.stuck}.")


@click.command(cls=Command)
@click.argument("host", required=False)
@click.pass_obj
def partitions(session: Session, host: str | None) -> int:
    """List each partition's full and limited members, or the partitions of HOST.

    It reads the P_Key table of every adapter port and switch, so it needs no SA key. Keys are shown without the
    membership bit, and a host's name alone stands for all its ports. Two limited members cannot talk to each other.
    Ports that are in no partition or could not be read come last, and the latter give status 3.

    HOST is a host, a list of hosts, or any other target. With it, or with --csv, there is a row for each port and key.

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


@click.command(cls=Command)
@click.pass_obj
def multicast(session: Session) -> int:
    """List the multicast groups of this port's partitions; with --sa-key, their members too.

    The SA's key is 1 unless OpenSM's sa_key says otherwise. Under UFM's enhanced trust model, the only groups without
    members that can be listed are IPoIB's broadcast groups.

    --from takes a snapshot that was saved with --multicast. `audit --multicast` checks the groups' trees.

    \b
    Example: ibmad multicast --demo --sa-key 1
    """
    fabric = session.saved_fabric()
    found = multicast_of(fabric) if fabric else session.connect().multicast()
    return session.report(
        found.failures, json=found.to_json, text=lambda: _group_lines(found), table=lambda: _group_table(found)
    )


def _group_table(found: MulticastGroups) -> Table:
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


def _group_lines(found: MulticastGroups) -> Iterator[str]:
    yield from _group_table(found).lines()
    if any(group.members is None for group in found.groups):
        yield "# the SA names members only with its key: see --sa-key"
    if found.asked_by_port:
        yield "# the SA's table was cut, so members were asked for port by port; virtual ports may be missing"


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

    It asks the performance agent by LID, and so tests the routes, the partition and the PM_Key. With --smp or a
    directed route it sends an SMP. To probe a node that is down, give its LID, since a name must be found first.

    Each probe is sent once, to each adapter of a host or list. Any reply within --timeout counts, even a refusal, and
    any loss ends with status 3. Ctrl-C sums up the probes so far.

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
