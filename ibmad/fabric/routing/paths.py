"""Follows every host-to-host path through the forwarding tables, to find dead ends, loops and credit loops.

The method. A switch forwards by destination alone, so all packets for one LID that reach one switch go on alike.
There is thus no need to follow each pair of hosts: it is enough to know, for each switch and destination, which switch
comes next. That makes a grid with a row for each switch and a column for each destination, in which each cell points
to another cell of its column or says how the path ends. numpy works on the grid a batch of columns at a time:

1. Start from the cells of the switches that have hosts, and follow the pointers to mark every cell that is used.
2. A used cell whose port leads to neither a switch nor the destination is a dead end.
3. Let each cell that another leads to point twice as far ahead, again and again. One that still points to a cell
   after more steps than there are switches runs into a forwarding loop.
4. Of the other cells, collect each pair of links that a path takes in a row. A packet holds a buffer of the first while
   it waits for one of the second, so a cycle of such pairs is a credit loop, which can deadlock. Pairs that nothing
   leads to or on from are dropped until none is left to drop; a sound fabric then has none at all.
5. Only if some are left do virtual lanes matter: step 4 is repeated among them, with each link split into lanes.

On XDR each plane is a network of its own: a host's port is a goal in its chip's plane, for that plane's hosts alone.

The words, and how each is kept as one integer:

- A goal is a destination: one LID of a host's port. It is numbered by its place in `Paths.goals`.
- A channel is one direction of a link, named by the switch and port that it leaves: 256 * switch + port.
- A cell is a switch and a goal of a batch: switch * the batch's width + the goal's column.
- A turn is a path's step from one channel to the next: first << 32 | second.
- A lane is one virtual lane of a channel: 16 * channel + VL.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from ibmad.fabric.model import Fabric, Node, Port, Unread
from ibmad.fabric.routing.balance import Array, hops_to, shares
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp_tables import NO_ROUTE

TURN_SHIFT = 32
_SECOND_MASK = (1 << TURN_SHIFT) - 1


def as_turns(first: Array, second: Array) -> Array:
    return np.asarray(first.astype(np.int64) << TURN_SHIFT | second)


def split_turn(turn: int) -> tuple[int, int]:
    return turn >> TURN_SHIFT, turn & _SECOND_MASK


def in_cycles(turns: Array) -> Array:
    """What is left after dropping, again and again, each turn that nothing leads to or on from."""
    while True:
        firsts = turns >> TURN_SHIFT
        seconds = turns & _SECOND_MASK
        kept = np.isin(firsts, seconds) & np.isin(seconds, firsts)
        if kept.all():
            return turns
        turns = turns[kept]


def one_cycle(turns: Array) -> list[int]:
    """The channels or lanes of a cycle in their order; empty if there is none."""
    predecessors: dict[int, list[int]] = {}
    for turn in turns.tolist():
        first, second = split_turn(turn)
        predecessors.setdefault(second, []).append(first)
    try:
        TopologicalSorter(predecessors).prepare()
    except CycleError as error:
        _message, cycle = error.args
        return list(cycle[:-1])  # graphlib repeats the first at the end
    return []


_CELLS = 1_000_000
"""The size of a batch, which bounds the memory that is used."""
_PORTS = 256
"""Channels to a switch: one for each value that a forwarding table can hold."""
_VLS = 16
_DROPPING_VL = 15
"""A switch discards a packet whose service level maps to it."""

# How a path ends. These stand in place of the next switch, whose number is never negative, and so make negative cells.
_DEAD = -1
"""The packet is lost: there is no route, the link is not active, or it leads to the wrong host."""
_UNKNOWN = -2
"""The next node, its table or this entry was not read, so nothing can be said."""
_ARRIVES = -3
"""The link leads to the goal."""


class _Batch(NamedTuple):
    """Some columns of the grid, flattened row by row."""

    first_goal: int
    width: int
    """The number of goals."""
    out_port: Array
    channel: Array
    """By cell, the port and the channel that a packet leaves by."""
    onward: Array
    """By cell, the cell that a packet goes to next, or how its path ends."""
    used: Array
    """The cells that some host's packets pass."""
    entered: Array
    """Those of them that packets reach from another switch. On a tree they are few."""


class _TurnsTaken:
    """A flag for each channel between switches and each port of the switch that it leads to."""

    def __init__(self, leads_to: Array) -> None:
        self._leads_to = leads_to
        self._channels = np.flatnonzero(leads_to >= 0)
        self._width = int((self._channels % _PORTS).max(initial=0)) + 2
        """The last column stands for every higher port, none of which leads to a switch."""
        self._first_flag = np.zeros(len(leads_to), np.intp)
        self._first_flag[self._channels] = self._width * np.arange(len(self._channels))
        self._flags = np.zeros(self._width * len(self._channels), bool)

    def add(self, batch: _Batch, cells: Array) -> None:
        """The turn that the path from each cell takes at the next switch."""
        ahead = batch.onward.take(cells)
        goes_on = ahead >= 0
        flags = self._first_flag.take(batch.channel.take(cells[goes_on]))
        flags += np.minimum(batch.out_port.take(ahead[goes_on]), min(self._width - 1, NO_ROUTE))
        self._flags[flags] = True

    def between_switches(self) -> Array:
        """In ascending order."""
        taken = self._flags.reshape(-1, self._width)
        taken &= (self._leads_to >= 0).reshape(-1, _PORTS)[self._leads_to[self._channels], : self._width]
        to_port_0 = as_turns(self._channels, _PORTS * self._leads_to[self._channels])
        turns = np.flatnonzero(taken)
        turns += np.repeat(to_port_0 - self._first_flag[self._channels], taken.sum(axis=1))
        return turns


def _sharing_a_lid(fabric: Fabric) -> set[Port]:
    return {port for _, ports in fabric.shared_lids() for port in ports}


class Paths:
    follows_shared_lids = False
    """The routes to ports that share a LID would only tell that one fault again."""

    def __init__(self, fabric: Fabric, hosts: Iterable[Port] | None = None, *, sharp: bool = False) -> None:
        """Among these ports of hosts, or else among all. With `sharp`, SHARP's nodes count as hosts."""
        self.switches = fabric.switches
        rows = {switch: row for row, switch in enumerate(self.switches)}
        self._leads_to = _next_switches(fabric, rows)
        """By channel, the switch at its far end, or _DEAD or _UNKNOWN."""

        ends = fabric.endpoints() if hosts is None else hosts
        senders = (port for port in ends if port.node.is_host or (sharp and port.node.is_aggregation_node))
        left_out = set() if self.follows_shared_lids else _sharing_a_lid(fabric)
        attached = _attached_hosts(rows, (port for port in senders if port not in left_out))
        self.goals = [(lid, host) for host in attached for lid in host.lids]
        self._lids = np.array([lid for lid, _ in self.goals], np.intp)
        self._tables = _padded_tables(self.switches, self._lids.max(initial=0) + 1)
        self._partly_read = [
            row for row, switch in enumerate(self.switches) if switch.table_covers != Node.table_covers
        ]
        last_ports = (attached[host] for _, host in self.goals)
        self._last_channel = np.array([_PORTS * rows[port.node] + port.number for port in last_ports], np.int32)
        """By goal, the channel that delivers to it."""
        self._plane = np.array([switch.plane for switch in self.switches], np.int8)
        """By switch; 0 for one that is no chip of an XDR switch."""
        self._goal_plane = self._plane[self._last_channel // _PORTS]

        entries = [port for port in attached.values() if port.node.forwarding is not None]
        self._host_port = {rows[port.node]: port for port in entries}
        """By switch, one of the ports by which hosts' packets enter."""
        self._host_count = np.bincount([rows[port.node] for port in entries], minlength=len(rows))
        """By switch, the hosts whose paths start there; none if its table was not read."""

        self.dead_ends: dict[int, list[int]] = {}
        """By channel, the goals that are lost there."""
        self.loops: dict[tuple[int, ...], list[int]] = {}
        """By a circle of channels, the goals that go round it."""
        turns = _TurnsTaken(self._leads_to)
        for batch in self._batches():
            self._note_dead_ends(batch)
            ending, on_circles = self._split_off_loops(batch)
            self._note_loops(batch, on_circles)
            turns.add(batch, ending)  # a forwarding loop is not to be told again as a credit loop
        self.cyclic_turns = in_cycles(turns.between_switches())
        """The turns that are in or between cycles, if all paths shared one virtual lane."""

    def port(self, channel: int) -> Port:
        """The port that a channel leaves by."""
        row, number = divmod(channel, _PORTS)
        switch = self.switches[row]
        return switch.own_port(number)

    def _out_ports(self, lids: Array) -> Array:
        """A row for each switch, with its table's port for each of these LIDs."""
        ports = np.empty((len(self.switches), len(lids)), np.uint8)
        for row, table in zip(ports, self._tables, strict=True):
            table.take(lids, out=row, mode="clip")  # the default mode would copy the row
        return ports

    def _is_unread(self, row: int, lids: Array) -> Array:
        """For each LID, whether a switch has no port for it only because a listing holds part of the table."""
        covers = self.switches[row].table_covers
        return np.asarray((self._tables[row][lids] == NO_ROUTE) & ((lids < covers.start) | (lids >= covers.stop)))

    def _batches(self) -> Iterator[_Batch]:
        width = max(1, _CELLS // max(len(self.switches), 1))
        for first_goal in range(0, len(self.goals), width):
            yield self._batch(slice(first_goal, first_goal + width))

    def _batch(self, goals: slice) -> _Batch:
        last_channel = self._last_channel[goals]
        width = len(last_channel)
        columns = np.arange(width)
        last_switch = last_channel // _PORTS

        lids = self._lids[goals]
        out_ports = self._out_ports(lids)
        channel = out_ports + _PORTS * np.arange(len(self.switches))[:, np.newaxis]
        onward = (self._leads_to * width).take(channel)
        onward += columns.astype(np.int32)
        for row in self._partly_read:
            onward[row, self._is_unread(row, lids)] = _UNKNOWN * width
        arrives = channel[last_switch, columns] == last_channel
        onward[last_switch[arrives], columns[arrives]] = _ARRIVES * width
        onward = onward.ravel()

        used, entered = _reached(self._senders(goals).ravel() > 0, onward)
        return _Batch(goals.start, width, out_ports.ravel(), channel.ravel(), onward, used, entered)

    def _senders(self, goals: slice) -> Array:
        """By switch and goal, the hosts whose paths start there."""
        last_switch = self._last_channel[goals] // _PORTS
        senders = np.repeat(self._host_count.astype(np.int16)[:, np.newaxis], len(last_switch), axis=1)
        if self._plane.any():
            senders[self._plane[:, np.newaxis] != self._goal_plane[goals]] = 0
        senders[last_switch, np.arange(len(last_switch))] -= 1  # a host sends nothing to itself
        return senders

    def _note_dead_ends(self, batch: _Batch) -> None:
        ends = batch.used[batch.onward.take(batch.used) < 0]
        cells = ends[batch.onward[ends] // batch.width == _DEAD]
        goals = batch.first_goal + cells % batch.width
        for channel, goal in zip(batch.channel[cells].tolist(), goals.tolist(), strict=True):
            self.dead_ends.setdefault(channel, []).append(goal)

    def _split_off_loops(self, batch: _Batch) -> tuple[Array, Array]:
        """The used cells whose paths end, and cells on the circles that the others run into."""
        ahead = batch.onward.copy()
        endless = batch.entered
        for _ in range(len(self.switches).bit_length() + 1):  # each round doubles the distance looked ahead
            endless = endless[ahead[endless] >= 0]
            ahead[endless] = ahead[ahead[endless]]
        endless = endless[ahead[endless] >= 0]
        if not len(endless):
            return batch.used, endless
        runs_into_loop = np.isin(batch.onward[batch.used], endless)
        return batch.used[~runs_into_loop], np.unique(ahead[endless])

    def _note_loops(self, batch: _Batch, on_circles: Array) -> None:
        seen: set[int] = set()
        for cell in on_circles.tolist():
            if cell in seen:
                continue
            goal = batch.first_goal + cell % batch.width
            circle = []
            while cell not in seen:
                seen.add(cell)
                circle.append(int(batch.channel[cell]))
                cell = int(batch.onward[cell])
            # Begun at its lowest channel, a circle is the same wherever it was entered.
            start = circle.index(min(circle))
            self.loops.setdefault((*circle[start:], *circle[:start]), []).append(goal)

    def ports_in_cycles(self) -> list[Port]:
        """Those that the cyclic turns leave by."""
        return [self.port(channel) for channel in np.unique(self.cyclic_turns >> TURN_SHIFT).tolist()]

    def turns_in_doubt(self) -> set[tuple[Port, Port]]:
        """The input and output ports whose SL-to-VL tables decide whether the cyclic turns make a credit loop."""
        ports = set()
        for turn in self.cyclic_turns.tolist():
            first, second = split_turn(turn)
            if entry := self.port(first).peer:
                ports.add((entry, self.port(second)))
            if host_port := self._host_port.get(first // _PORTS):
                ports.add((host_port, self.port(first)))
        return ports

    def credit_loop(self, service_level: int) -> list[Port]:
        """One cycle, as the ports that its channels leave by. A table that was not read counts as VL 0."""
        vls = {table[service_level] for switch in self.switches for table in switch.lanes.values()}
        if len(vls) < 2:
            channels = one_cycle(self.cyclic_turns)
        else:
            lanes = one_cycle(in_cycles(self._turns_between_lanes(service_level)))
            channels = [lane // _VLS for lane in lanes]
        return [self.port(channel) for channel in channels]

    def _turns_between_lanes(self, service_level: int) -> Array:
        """The cyclic turns, from lane to lane in place of from channel to channel."""
        turns = set()
        for entry, first, second in self._entered_turns():
            first_vl = self._vl(entry, first, service_level)
            second_vl = self._vl(self.port(first).peer, second, service_level)
            if _DROPPING_VL not in (first_vl, second_vl):
                first_lane = _VLS * first + first_vl
                second_lane = _VLS * second + second_vl
                turns.add(first_lane << TURN_SHIFT | second_lane)
        return np.array(sorted(turns), np.int64)

    def _vl(self, entry: Port | None, channel: int, service_level: int) -> int:
        """A packet's VL on a channel depends on the port by which it entered the switch."""
        row, out_port = divmod(channel, _PORTS)
        in_port = entry.number if entry else 0
        table = self.switches[row].lanes.get((in_port, out_port))
        return table[service_level] if table else 0

    def _entered_turns(self) -> set[tuple[Port | None, int, int]]:
        """Each cyclic turn's two channels, after each port by which paths enter the switch of the first."""
        entered: set[tuple[Port | None, int, int]] = set()
        for batch in self._batches():
            cells, _ = self._split_off_loops(batch)
            beside_hosts = cells[self._host_count[cells // batch.width] > 0]
            for first, second in self._ending_in_cyclic_turns(_channels_in_a_row(batch, beside_hosts, 2)):
                entered.add((self._host_port[first // _PORTS], first, second))
            for before, first, second in self._ending_in_cyclic_turns(_channels_in_a_row(batch, cells, 3)):
                entered.add((self.port(before).peer, first, second))
        return entered

    def _ending_in_cyclic_turns(self, channels: list[Array]) -> list[list[int]]:
        """Of these rows of channels, once each, those whose last two make a cyclic turn."""
        *_, first, second = channels
        is_cyclic = np.isin(as_turns(first, second), self.cyclic_turns)
        return list(np.unique(np.stack(channels, axis=1)[is_cyclic], axis=0).tolist())

    def loads(self) -> tuple[Array, Array]:
        """By channel, the goals that it carries, and those that it would carry if they were spread evenly.

        A goal counts only where the channel is one of several shortest ways to it.
        """
        channels = np.flatnonzero(self._leads_to >= 0)
        channels = channels[self._plane[channels // _PORTS] == self._plane[self._leads_to[channels]]]  # not the ring
        near = channels // _PORTS
        leaves, leaf_of_goal = np.unique(self._last_channel // _PORTS, return_inverse=True)
        hops = hops_to(leaves, near, self._leads_to[channels], len(self.switches))
        # A part of a table may well be lopsided.
        in_part = {row for row in self._partly_read if self._is_unread(row, self._lids).any()}

        actual = np.zeros(len(self._leads_to))
        fair = np.zeros(len(self._leads_to))
        for row, outs in enumerate(np.split(channels, np.searchsorted(near, np.arange(1, len(self.switches))))):
            if len(outs) < 2 or row in in_part:
                continue
            is_way = (hops[self._leads_to[outs]] == hops[row] - 1) & (hops[row] > 0)
            actual[outs], fair[outs] = shares(outs % _PORTS, is_way, self._tables[row].take(self._lids), leaf_of_goal)
        return actual, fair


def _padded_tables(switches: list[Node], size: int) -> list[Array]:
    """Each has at least so many entries. Only a shorter one is copied."""
    no_route = bytes([NO_ROUTE])
    empty = no_route * size
    return [np.frombuffer((switch.forwarding or empty).ljust(size, no_route), np.uint8) for switch in switches]


def _carries_data(port: Port) -> bool:
    """A state that a file does not give counts as active."""
    return all(end is None or end.state in (None, PortState.ACTIVE) for end in (port, port.peer))


def _next_switches(fabric: Fabric, rows: dict[Node, int]) -> Array:
    unread = Unread(fabric)
    leads_to = np.full(_PORTS * len(rows), _DEAD, np.int32)
    for switch, row in rows.items():
        for number, port in switch.ports.items():
            channel = _PORTS * row + number
            if number and unread.hides(port):
                leads_to[channel] = _UNKNOWN
            elif port.peer and port.peer.node in rows and _carries_data(port):
                far = port.peer.node
                leads_to[channel] = _UNKNOWN if far.forwarding is None else rows[far]
    return leads_to


def _attached_hosts(rows: dict[Node, int], hosts: Iterable[Port]) -> dict[Port, Port]:
    """The hosts' active ports that have LIDs, each with the switch port that it is cabled to."""
    attached = {}
    for port in hosts:
        if not port.lids:
            continue
        if port.node.has_planes and port.peer and not port.peer.node.plane:
            continue  # one table has one port for the LID, and how it serves four planes is unknown
        if port.peer and port.peer.node in rows and _carries_data(port):
            attached[port] = port.peer
    return attached


def _reached(is_start: Array, onward: Array) -> tuple[Array, Array]:
    """The cells on the paths from those that are marked as starts, and those of them that a path leads into."""
    is_entered = np.zeros_like(is_start)
    ahead = onward[is_start]
    is_entered[ahead[ahead >= 0]] = True
    frontier = np.flatnonzero(is_entered)  # the first step is by far the widest, and so is not sorted
    while len(frontier):
        ahead = onward[frontier]
        ahead = ahead[ahead >= 0]
        frontier = np.unique(ahead[~is_entered[ahead]])
        is_entered[frontier] = True
    return np.flatnonzero(is_start | is_entered), np.flatnonzero(is_entered)


def _channels_in_a_row(batch: _Batch, cells: Array, count: int) -> list[Array]:
    """The first, second, ... channel of the path from each cell, if it takes so many between switches."""
    steps: list[Array] = []
    for _ in range(count):
        ahead = batch.onward[cells]
        goes_on = ahead >= 0
        steps = [step[goes_on] for step in (*steps, cells)]
        cells = ahead[goes_on]
    return [batch.channel[step] for step in steps]
