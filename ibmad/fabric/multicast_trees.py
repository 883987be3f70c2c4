"""Holds each MLID's forwarding entries to the rule: one tree, marked at both ends of each link, with every member."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.multicast import Multicast
from ibmad.fabric.multicast_groups import ports_by_guid
from ibmad.text import guid_text
from ibmad.wire.sa import JoinState

_RECEIVES = int(JoinState.FULL_MEMBER | JoinState.NON_MEMBER)


class TreeFault(NamedTuple):
    kind: Literal["loop", "one-way", "split", "missed"]
    ports: tuple[Port, ...]
    """The ports around the loop; the end that lacks its mark; a switch of each piece; or the member."""


def tree_faults(fabric: Fabric, multicast: Multicast) -> dict[int, list[TreeFault]]:
    """By MLID, for those that have any. Of an MLID that the SA does not list, only a loop does harm."""
    tables = tables_by_switch(fabric, multicast)
    marks: dict[int, list[Port]] = {}
    for switch, table in tables.items():
        for mlid, numbers in table.items():
            marks.setdefault(mlid, []).extend(switch.ports[number] for number in numbers if number in switch.ports)
    members = _members_by_mlid(fabric, multicast)
    found = {}
    for mlid in sorted(marks.keys() | members.keys()):
        tree = _Tree(marks.get(mlid, []), tables)
        faults = list(tree.loops())
        if mlid in members:
            faults += [*tree.breaks(), *tree.missed(members[mlid])]
        if faults:
            found[mlid] = faults
    return found


def tables_by_switch(fabric: Fabric, multicast: Multicast) -> dict[Node, dict[int, tuple[int, ...]]]:
    """Of two switches with one GUID, neither counts as read."""
    switches = fabric.switches
    holders = Counter(switch.guid for switch in switches)
    tables = {switch: multicast.tables.get(guid_text(switch.guid)) for switch in switches if holders[switch.guid] == 1}
    return {switch: table for switch, table in tables.items() if table is not None}


def _members_by_mlid(fabric: Fabric, multicast: Multicast) -> dict[int, dict[Port, int]]:
    """With their JoinStates. Several groups may share an MLID, and so a tree."""
    ports = ports_by_guid(fabric)
    members: dict[int, dict[Port, int]] = {}
    for group in multicast.groups:
        states = members.setdefault(group.settings.mlid, {})
        for guid, state in (group.members or {}).items():
            if port := ports.get(guid):
                states[port] = states.get(port, 0) | state
    return members


class _Tree:
    """One MLID. A piece is the switches that links with both ends marked hold together."""

    def __init__(self, marks: list[Port], read: Mapping[Node, object]) -> None:
        self._marked, self._read = set(marks), read
        self._onward: dict[Node, list[tuple[Port, Port]]] = {port.node: [] for port in marks}
        self._one_way: list[tuple[Port, Port]] = []
        delivering, at_unread = [], []
        for port in marks:
            peer = port.peer
            if port.number == 0 or (peer and not peer.node.is_switch):
                delivering.append(port.node)
            elif peer is None:
                if port.is_linked or port.state is None:
                    at_unread.append(port.node)
            elif peer.node not in read:
                at_unread.append(port.node)
            elif peer in self._marked:
                self._onward[port.node].append((port, peer))
            else:
                self._one_way.append((port, peer))
        self._piece: dict[Node, Node] = {}
        """Each switch's piece, by the first switch of that."""
        self._toward_first: dict[Node, Port] = {}
        self._closing: list[tuple[Port, Port]] = []
        for switch in self._onward:
            if switch not in self._piece:
                self._walk(switch)
        self._delivering = {self._piece[switch]: switch for switch in delivering}
        self._at_unread = {self._piece[switch] for switch in at_unread}

    def _walk(self, first: Node) -> None:
        self._piece[first] = first
        for switch in (found := [first]):
            for port, peer in self._onward[switch]:
                if peer.node not in self._piece:
                    self._piece[peer.node], self._toward_first[peer.node] = first, peer
                    found.append(peer.node)
                elif port is not self._toward_first.get(switch):
                    self._closing.append((port, peer))

    def _is_within_a_piece(self, port: Port, peer: Port) -> bool:
        return self._piece[port.node] is self._piece.get(peer.node)

    def loops(self) -> Iterator[TreeFault]:
        """One loop stands for all, since the cure is the same."""
        closing = self._closing + [ends for ends in self._one_way if self._is_within_a_piece(*ends)]
        if closing:
            port, peer = closing[0]
            near, far = self._way_to_first(port.node), self._way_to_first(peer.node)
            while near and far and near[-1] is far[-1]:
                del near[-1], far[-1]
            back = [step.peer for step in reversed(near) if step.peer]
            yield TreeFault("loop", (port, *far, *back))

    def _way_to_first(self, switch: Node) -> list[Port]:
        way = []
        while (port := self._toward_first.get(switch)) and port.peer:
            way.append(port)
            switch = port.peer.node
        return way

    def breaks(self) -> Iterator[TreeFault]:
        """A branch that delivers to nobody may lead one way only: it serves members that only send."""
        unmarked = [
            peer
            for port, peer in self._one_way
            if self._piece[port.node] in self._delivering and not self._is_within_a_piece(port, peer)
        ]
        for port in unmarked:
            yield TreeFault("one-way", (port,))
        # Pieces that all touch what was not read may be joined there.
        is_apart = len(self._delivering) > 1 and not self._at_unread.issuperset(self._delivering)
        if is_apart and not unmarked:
            yield TreeFault("split", tuple(switch.ports[0] for switch in self._delivering.values()))

    def missed(self, members: Mapping[Port, int]) -> Iterator[TreeFault]:
        if sum(bool(state & _RECEIVES) for state in members.values()) < 2:
            return  # such a group needs no tree
        for member, state in members.items():
            last = member if member.node.is_switch else member.peer
            if last is None or last.node not in self._read:
                continue
            is_served = last in self._marked if state & _RECEIVES else last.node in self._piece
            if not is_served:
                yield TreeFault("missed", (member,))
