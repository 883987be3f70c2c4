"""Follows the paths among a job's hosts, and counts them on each link: along the tables, or over every shortest one."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.routing.balance import Array, hops_to
from ibmad.fabric.routing.paths import Paths
from ibmad.wire.smp_tables import NO_ROUTE, leads_on

_CELLS = 4_000_000
"""Links times destinations at a time, which bounds the memory that is used."""


class JobPaths(Paths):
    """The paths among a job's hosts. One leads from one adapter port to one LID of another."""

    follows_shared_lids = True
    """The job's packets follow the tables to a shared LID too, wherever those lead."""

    def counts(self) -> dict[Port, int]:
        """For each port that paths leave by, how many do. Paths that loop count until they meet a switch twice."""
        by_channel = np.zeros(len(self._leads_to))
        for batch in self._batches():
            senders = self._senders(slice(batch.first_goal, batch.first_goal + batch.width)).ravel()
            cells = np.flatnonzero(senders)
            weights = senders[cells].astype(float)
            passed = np.zeros(len(batch.onward), bool)
            ending, _ = self._split_off_loops(batch)
            loops = np.ones(len(batch.onward), bool)
            loops[ending] = False
            while len(cells):
                by_channel += np.bincount(batch.channel[cells], weights, len(by_channel))
                passed[cells] = True
                ahead = batch.onward[cells]
                goes_on = (ahead >= 0) & ~(loops[cells] & passed[np.maximum(ahead, 0)])
                cells, places = np.unique(ahead[goes_on], return_inverse=True)
                weights = np.bincount(places, weights[goes_on], len(cells))
        counts = {self.port(channel): int(by_channel[channel]) for channel in np.flatnonzero(by_channel).tolist()}
        planes = self._goal_plane.tolist()
        in_plane = Counter(planes)
        hosts = (host for _, host in self.goals)
        return counts | {host: in_plane[plane] - len(host.lids) for host, plane in zip(hosts, planes, strict=True)}


def ways_out(switch: Node, lids: Array) -> dict[int, Array]:
    """By port, those of the LIDs that a switch's table sends out by it. The others end at the switch."""
    table = np.frombuffer((switch.forwarding or b"") + bytes([NO_ROUTE]), np.uint8)
    entries = table.take(lids, mode="clip")
    numbers = np.unique(entries).tolist()
    return {number: lids[entries == number] for number in numbers if leads_on(number, switch.num_ports)}


def ports_onward(port: Port, destinations: list[int]) -> list[Port]:
    """The ports by which packets for these LIDs go on, once they have left by this one."""
    if port.peer is None:
        return []
    lids = np.array(destinations, np.int64)
    if port.node.is_switch:
        lids = ways_out(port.node, lids).get(port.number, lids[:0])
    switch = port.peer.node
    return [switch.own_port(number) for number in ways_out(switch, lids) if number != port.peer.number]


def spread_paths(fabric: Fabric, ends: list[Port]) -> dict[Port, int]:
    """For each port on a shortest path among these, its share if each switch spreads the paths evenly, rounded up."""
    rows = {switch: row for row, switch in enumerate(fabric.switches)}
    entries = {port: port.peer for port in ends if port.peer and port.peer.node in rows}
    senders, lids = np.zeros(len(rows)), np.zeros(len(rows))
    in_plane: Counter[int] = Counter()
    for port, entry in entries.items():
        senders[rows[entry.node]] += 1
        lids[rows[entry.node]] += _lid_count(port)
        in_plane[entry.node.plane] += _lid_count(port)
    counts = {port: in_plane[entry.node.plane] - _lid_count(port) for port, entry in entries.items()}
    hosts_in_plane = Counter(entry.node.plane for entry in entries.values())
    counts |= {entry: (hosts_in_plane[entry.node.plane] - 1) * _lid_count(port) for port, entry in entries.items()}

    channels = [(port, port.peer) for port in fabric.ports() if port.peer and _joins_switches(port, port.peer)]
    if not channels or not entries:
        return counts
    near = np.array([rows[port.node] for port, _ in channels])
    far = np.array([rows[peer.node] for _, peer in channels])
    leaves = np.flatnonzero(senders)
    hops = hops_to(leaves, near, far, len(rows))
    loads = np.zeros(len(channels))
    width = max(1, _CELLS // len(channels))
    for first in range(0, len(leaves), width):
        goals = slice(first, first + width)
        loads += _even_loads(np.outer(senders, lids[leaves[goals]]), hops[:, goals], near, far)
    shares = np.ceil(loads * (1 - 1e-9))  # a whole number may have come out a little too great
    return counts | {channels[index][0]: int(shares[index]) for index in np.flatnonzero(loads).tolist()}


def _even_loads(waiting: Array, hops: Array, near: Array, far: Array) -> Array:
    """By channel, the paths that take it. `waiting` has, by switch and goal, those that start there."""
    left, width = hops[near], hops.shape[1]
    steps = np.flatnonzero((left > 0) & (hops[far] == left - 1))
    distance = left.ravel()[steps]
    farthest_first = steps[np.argsort(-distance, kind="stable")]
    waiting, loads = waiting.ravel(), np.zeros(len(near))
    ways = np.zeros(len(waiting))
    for now in np.split(farthest_first, np.bincount(distance)[:1:-1].cumsum()):
        channel, goal = np.divmod(now, width)
        cell = near[channel] * width + goal
        np.add.at(ways, cell, 1.0)
        shares = waiting[cell] / ways[cell]
        np.add.at(loads, channel, shares)
        np.add.at(waiting, far[channel] * width + goal, shares)
    return loads


def _joins_switches(port: Port, peer: Port) -> bool:
    return port.node.is_switch and peer.node.is_switch and not port.is_inside_box


def _lid_count(port: Port) -> int:
    """The port's LIDs, or 1 where a file gives none."""
    return len(port.lids) or 1
