"""Hosts that are wholly gone, and hosts that rebooted: what happened to all of a host's links is no cable's fault.

Nothing joins adapters that have no host's name, so each of those stands for a host of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from ibmad.fabric.counters import growth
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.names.targets import host_key
from ibmad.fabric.plan.model import End, planned_end
from ibmad.text import guid_text, natural
from ibmad.wire.port_codes import NodeType, PhysicalState

_Rail = TypeVar("_Rail")

LONE_FALLS = 6
"""The most falls that reboots explain on a link with no other rail to bear it out. One boot may cause three."""


class LostLink(NamedTuple):
    port: Port
    """The switch's, as it is now."""
    adapter: End


class GoneHost(NamedTuple):
    name: str
    """The adapter's GUID, if nothing names its host."""
    links: tuple[LostLink, ...]


class Reboot(NamedTuple):
    host: str
    falls: dict[Port, int]
    """For each switch port whose falls it explains, their number."""


def planned_host(adapter: End) -> str | None:
    """The host's name, as `host_name` would give it if the adapter were there."""
    return host_name(Node(adapter.guid or 0, NodeType.CA, 1, adapter.name))


def host_or_guid(adapter: Node) -> str:
    return host_name(adapter) or guid_text(adapter.guid)


def planned_host_or_guid(adapter: End) -> str | None:
    return planned_host(adapter) or (None if adapter.guid is None else guid_text(adapter.guid))


def gone_hosts(fabric: Fabric, lost: Iterable[LostLink], in_doubt: Iterable[End] = ()) -> list[GoneHost]:
    """The hosts of these links that have no other link, in natural order.

    `in_doubt` are adapters that are there under another name, or may be. A port that somebody has disabled is not
    down for its host's sake.
    """
    by_host: dict[str, tuple[str, list[LostLink]]] = {}
    for link in lost:
        if link.port.is_linked or link.port.physical_state == PhysicalState.DISABLED:
            continue
        name = planned_host_or_guid(link.adapter) or str(link.port)
        by_host.setdefault(name.casefold(), (name, []))[1].append(link)
    if not by_host:
        return []
    names = [host_or_guid(node) for node in fabric.nodes if node.is_host and node.linked_ports]
    names += filter(None, map(planned_host, in_doubt))
    alive = set(map(host_key, names))
    gone = [GoneHost(name, tuple(links)) for name, links in by_host.values() if host_key(name) not in alive]
    return sorted(gone, key=lambda host: natural(host.name))


def hosts_gone_since(before: FabricIndex, after: FabricIndex) -> list[GoneHost]:
    """The hosts that went between two readings, but for those that went with their switches."""
    lost, in_doubt = [], []
    for adapter, was in _host_links(before.fabric):
        port = before.same(was)
        if port is None:
            continue
        is_renamed = port.peer and port.peer.node.guid == adapter.node.guid and port.peer.node.name != adapter.node.name
        if is_renamed or after.unread_parts.hides_name(port):
            in_doubt.append(planned_end(adapter))
        elif port.peer is None and adapter.stands_for_cable:
            lost.append(LostLink(port, planned_end(adapter)))
    return gone_hosts(after.fabric, lost, in_doubt)


def _host_links(fabric: Fabric) -> list[tuple[Port, Port]]:
    """Each an adapter's port and the switch's."""
    ports = (port for node in fabric.nodes if node.is_host for port in node.ports.values())
    return [(port, port.peer) for port in ports if port.peer and port.peer.node.is_switch]


def link_downed(port: Port) -> int | None:
    return port.counters.link_downed_counter if port.counters else None


def reboots(before: FabricIndex, after: FabricIndex) -> list[Reboot]:
    """The hosts whose rails all fell between two readings, alike, while their adapters counted nothing.

    An adapter that restarts loses its count, and one that stays on counts each fall as the switch does. A rail that
    fell more often than the others, or whose adapter has counted falls since, is left out of its host's reboot.
    """

    def falls(port: Port) -> int | None:
        now = link_downed(port)
        if not now:
            return now
        was = after.same(port)
        if was is None or (was.counters is None and not was.is_linked):
            return now  # it came up meanwhile, and a down port's counters are kept only if it has errors
        then = link_downed(was)
        return None if then is None else growth(then, now) or 0

    links = _host_links(after.fabric)
    at_switch = {port: falls(port) for _, port in links}
    if not any(at_switch.values()):
        return []
    rails: dict[str, list[tuple[Port, Port]]] = {}
    for adapter, port in links:
        if at_switch[port] is not None:
            rails.setdefault(host_or_guid(adapter.node), []).append((adapter, port))

    found = []
    for host, own in rails.items():
        fallen = {port: count for _, port in own if (count := at_switch[port] or 0) > 0}
        if len(fallen) < len(own):
            continue
        quiet = {port: fallen[port] for adapter, port in own if falls(adapter) == 0}
        cables = {port.planes[0] if port.planes else port for port in quiet}
        if explained := falls_of_a_restart(quiet, len(cables)):
            found.append(Reboot(host, explained))
    return sorted(found, key=lambda reboot: natural(reboot.host))


def falls_of_a_restart(falls: Mapping[_Rail, int], cable_count: int) -> dict[_Rail, int]:
    """Keeps the links of one box that fell as often as most, or once more."""
    usual = sorted(falls.values())[(len(falls) - 1) // 2] if falls else 0
    alike = {rail: count for rail, count in falls.items() if count <= usual + 1}
    return alike if cable_count > 1 or usual <= LONE_FALLS else {}
