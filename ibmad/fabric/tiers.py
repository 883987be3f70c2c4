"""Arranges switches in tiers, for drawing."""

from __future__ import annotations

from itertools import pairwise
from statistics import fmean

from ibmad.fabric.model import Fabric, Node
from ibmad.fabric.unread import spread
from ibmad.text import natural

_MOST_SPINE_HOSTS = 2
"""A spine may have a management host or two, and is still no leaf."""
_MOST_UPLINKS_PER_HOST = 4


def tiers(fabric: Fabric) -> list[list[Node]]:
    """Leaves first, by name; each later tier ordered by what is below it, so that few links cross."""
    switches = sorted(fabric.switches, key=lambda switch: natural(switch.name))
    peers = {switch: [port.peer.node for port in switch.linked_ports if port.peer] for switch in switches}
    hosts = {switch: sum(peer.is_host for peer in peers[switch]) for switch in switches}
    uplinks = {switch: [peer for peer in peers[switch] if peer.is_switch] for switch in switches}

    def is_leaf(switch: Node) -> bool:
        if hosts[switch] > _MOST_SPINE_HOSTS:
            return True
        neighbours = set(uplinks[switch])
        if any(hosts[peer] > _MOST_SPINE_HOSTS for peer in neighbours):
            return False  # it is cabled to a leaf
        return len(neighbours) <= _MOST_UPLINKS_PER_HOST * hosts[switch]

    leaves = filter(is_leaf, switches)
    heights = spread(leaves, uplinks)
    rows: list[list[Node]] = [[] for _ in range(max(heights.values(), default=0) + 1)]
    for switch in switches:
        rows[heights.get(switch, 0)].append(switch)
    for below, row in pairwise(rows):
        place = {switch: index for index, switch in enumerate(below)}
        row.sort(key=lambda switch: fmean(place[peer] for peer in uplinks[switch] if peer in place))
    return [row for row in rows if row]
