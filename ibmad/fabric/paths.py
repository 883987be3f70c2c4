"""Follows every host-to-host path through the forwarding tables, for all sources of a destination at once.

A channel is one direction of a link, numbered by the switch and port that it leaves: 256 * switch + port.
A turn is a path's step from one channel to the next. A cycle of turns is a credit loop.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.unread import Unread
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp_tables import NO_ROUTE

Array = NDArray[Any]

_CELLS = 1_000_000
"""Table entries worked on at once."""
_DEAD, _UNKNOWN, _ARRIVES = -1, -2, -3
_DROPPED = 15


class _Slice(NamedTuple):
    """Flat arrays over (switch, destination), for some of the destinations."""

    first: int
    width: int
    channel: Array
    onward: Array
    """The cell that a packet goes to next, or how its path ends."""
    used: Array
    """The cells that some host's packets pass."""


class Paths:
    def __init__(self, fabric: Fabric) -> None:
        self.switches = switches = fabric.switches
        index, unread_parts = {switch: at for at, switch in enumerate(switches)}, Unread(fabric)
        self._leads_to = np.full(256 * len(switches), _DEAD, np.int32)
        for switch, at in index.items():
            for number, port in switch.ports.items():
                if number and unread_parts.hides(port):
                    self._leads_to[256 * at + number] = _UNKNOWN
                elif port.peer and port.peer.node in index and _carries(port):
                    read = port.peer.node.forwarding is not None
                    self._leads_to[256 * at + number] = index[port.peer.node] if read else _UNKNOWN

        shared = {port for _, ports in fabric.shared_lids() for port in ports}
        hosts = [port for port in fabric.endpoints() if port.node.is_host and port.lids and _carries(port)]
        last = {port: port.peer for port in hosts if port.peer and port.peer.node in index and port not in shared}
        self.goals = [(lid, port) for port in last for lid in port.lids]
        self._last = np.array([256 * index[last[p].node] + last[p].number for _, p in self.goals], np.int32)
        self._host_port = {index[port.node]: port for port in last.values() if port.node.forwarding is not None}
        self._sources = np.bincount([index[port.node] for port in last.values()], minlength=len(switches))
        self._sources[[switch.forwarding is None for switch in switches]] = 0

        self.dead_ends: dict[int, list[int]] = {}
        """By channel, the goals that are lost there."""
        self.loops: dict[tuple[int, ...], list[int]] = {}
        """By a circle of channels, the goals that go round it."""
        turns = [np.zeros(0, np.int64)]
        for part in self._slices():
            self._find_dead_ends(part)
            turns.append(np.unique(_pairs(*self._steps(part, self._find_loops(part), 2))))
        self.cyclic_turns = _cyclic(np.unique(np.concatenate(turns)))
        """The turns that are in or between cycles, if all paths shared one virtual lane."""

    def port(self, channel: int) -> Port:
        switch, number = self.switches[channel >> 8], channel & 255
        return switch.ports.get(number) or Port(switch, number)

    def _entries(self, goals: slice | Array) -> Array:
        """Each switch's port for these goals."""
        lids = self._lids[goals]
        out = np.full((len(self.switches), len(lids)), NO_ROUTE, np.uint8)
        for row, switch in zip(out, self.switches, strict=True):
            if switch.forwarding:
                table = np.frombuffer(switch.forwarding, np.uint8)
                row[:] = np.where(lids < len(table), table.take(lids, mode="clip"), NO_ROUTE)
        return out

    @cached_property
    def _lids(self) -> Array:
        return np.array([lid for lid, _ in self.goals], np.int32)

    def _slices(self) -> Iterator[_Slice]:
        count = len(self.switches)
        for first in range(0, len(self.goals), step := max(1, _CELLS // max(count, 1))):
            last = self._last[first : first + step]
            width, columns = len(last), np.arange(len(last), dtype=np.int32)
            channel = self._entries(slice(first, first + step)) + 256 * np.arange(count, dtype=np.int32)[:, None]
            switch = self._leads_to[channel]
            onward = np.where(channel == last, _ARRIVES, np.where(switch < 0, switch, switch * width + columns)).ravel()
            sources = np.repeat(self._sources[:, None], width, axis=1)
            sources[last >> 8, columns] -= 1  # a host sends nothing to itself
            used = sources.ravel() > 0
            frontier = np.flatnonzero(used)
            while len(frontier):
                frontier = onward[frontier]
                frontier = frontier[frontier >= 0]
                frontier = np.unique(frontier[~used[frontier]])
                used[frontier] = True
            yield _Slice(first, width, channel.ravel(), onward, np.flatnonzero(used))

    def _find_dead_ends(self, part: _Slice) -> None:
        cells = part.used[part.onward[part.used] == _DEAD]
        for channel, goal in zip(part.channel[cells].tolist(), (cells % part.width).tolist(), strict=True):
            self.dead_ends.setdefault(channel, []).append(part.first + goal)

    def _circling(self, part: _Slice) -> tuple[Array, Array]:
        """The cells whose paths never end, and for each a cell on the circle that it runs into."""
        ahead, cells = part.onward.copy(), part.used
        for _ in range(len(self.switches).bit_length() + 1):  # each round doubles the distance looked ahead
            cells = cells[ahead[cells] >= 0]
            ahead[cells] = ahead[ahead[cells]]
        cells = cells[ahead[cells] >= 0]
        return cells, ahead[cells]

    def _find_loops(self, part: _Slice) -> Array:
        """Returns the other cells: a forwarding loop is not to be told again as a credit loop."""
        cells, on_circle = self._circling(part)
        seen: set[int] = set()
        for cell in np.unique(on_circle).tolist():
            circle = []
            while cell not in seen:
                seen.add(cell)
                circle.append(int(part.channel[cell]))
                cell = int(part.onward[cell])
            if circle:
                start = circle.index(min(circle))
                self.loops.setdefault((*circle[start:], *circle[:start]), []).append(part.first + cell % part.width)
        return np.setdiff1d(part.used, cells, assume_unique=True) if len(cells) else part.used

    @staticmethod
    def _steps(part: _Slice, cells: Array, count: int) -> list[Array]:
        """From each cell, so many channels in a row between switches; cells with shorter paths are left out."""
        trail = [cells]
        for _ in range(count):
            ahead = part.onward[trail[-1]]
            trail = [step[ahead >= 0] for step in (*trail, ahead)]
        return [part.channel[step] for step in trail[:count]]

    def turns_in_doubt(self) -> set[tuple[Port, Port]]:
        """The input and output ports whose SL-to-VL tables decide whether the tangle is a credit loop."""
        pairs = [divmod(turn, 1 << 32) for turn in self.cyclic_turns.tolist()]
        ports = {(entry, self.port(b)) for a, b in pairs if (entry := self.port(a).peer)}
        return ports | {(self._host_port[a >> 8], self.port(a)) for a, _ in pairs if a >> 8 in self._host_port}

    def credit_loop(self, service_level: int) -> list[Port]:
        """One cycle, as the ports that its channels leave by. A table that was not read counts as VL 0."""
        lanes = {table[service_level] for switch in self.switches for table in switch.lanes.values()}
        edges, shift = (self.cyclic_turns, 0) if len(lanes) < 2 else (_cyclic(self._laned_turns(service_level)), 4)
        graph: dict[int, list[int]] = {}
        for edge in edges.tolist():
            graph.setdefault(edge & 0xFFFFFFFF, []).append(edge >> 32)
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            return [self.port(node >> shift) for node in error.args[1][:-1]]
        return []

    def _laned_turns(self, service_level: int) -> Array:
        """The tangle's turns between (channel, lane) pairs. A channel's lane hangs on the port before it."""

        def laned(entry: Port | None, channel: int) -> int:
            table = self.switches[channel >> 8].lanes.get((entry.number if entry else 0, channel & 255))
            return channel << 4 | (table[service_level] if table else 0)

        steps: set[tuple[Port | None, int, int]] = set()
        for part in self._slices():
            cells = np.setdiff1d(part.used, self._circling(part)[0], assume_unique=True)
            first = np.stack(self._steps(part, cells[self._sources[cells // part.width] > 0], 2), axis=1)
            later = np.stack(self._steps(part, cells, 3), axis=1)
            first, later = (
                np.unique(s[np.isin(_pairs(s[:, -2], s[:, -1]), self.cyclic_turns)], axis=0) for s in (first, later)
            )
            steps |= {(self._host_port[a >> 8], a, b) for a, b in first.tolist()}
            steps |= {(self.port(before).peer, a, b) for before, a, b in later.tolist()}
        edges = {(laned(entry, a), laned(self.port(a).peer, b)) for entry, a, b in steps}
        return np.array([a << 32 | b for a, b in edges if _DROPPED not in (a & 15, b & 15)], np.int64)

    def loads(self) -> tuple[Array, Array]:
        """By channel, among goals that it is one of several shortest ways to: how many it has, and its share."""
        channels = np.flatnonzero(self._leads_to >= 0)
        near, far, count = channels >> 8, self._leads_to[channels], len(self.switches)
        actual, fair = np.zeros(256 * count), np.zeros(256 * count)
        entries = self._entries(slice(None))
        for leaf in np.unique(self._last >> 8).tolist():
            hops = np.full(count, -1)
            hops[leaf], distance = 0, 0
            while len(reached := near[(hops[far] == distance) & (hops[near] < 0)]):
                distance += 1
                hops[reached] = distance
            ways = channels[(hops[far] == hops[near] - 1) & (hops[near] > 0)]
            choices = np.bincount(ways >> 8, minlength=count)
            ways = ways[choices[ways >> 8] > 1]
            chosen = entries[:, self._last >> 8 == leaf] + 256 * np.arange(count)[:, None]
            taken = np.bincount(chosen.ravel(), minlength=256 * count)[ways]
            actual[ways] += taken
            fair[ways] += np.bincount(ways >> 8, taken, count)[ways >> 8] / choices[ways >> 8]
        return actual, fair


def _carries(port: Port) -> bool:
    return all(end is None or end.state in (None, PortState.ACTIVE) for end in (port, port.peer))


def _pairs(first: Array, second: Array) -> Array:
    return np.asarray(first.astype(np.int64) << 32 | second)


def _cyclic(edges: Array) -> Array:
    """What is left after dropping, again and again, each edge that nothing leads to or on from."""
    while True:
        starts, ends = edges >> 32, edges & 0xFFFFFFFF
        kept = np.isin(starts, ends) & np.isin(ends, starts)
        if kept.all():
            return edges
        edges = edges[kept]
