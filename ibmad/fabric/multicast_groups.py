"""Multicast groups as people see them, and the trees that carry them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Node, Port, sharing_guid, sole_holders
from ibmad.fabric.multicast import Multicast
from ibmad.text import guid_text, natural
from ibmad.wire.addressing import Gid, PKey
from ibmad.wire.sa import JoinState

_IPV4, _IPV6 = 0x401B, 0x601B
_BROADCAST = bytes(6) + b"\xff" * 4
"""What follows the P_Key in the MGID (RFC 4391)."""


class MulticastGroup(NamedTuple):
    """One multicast group, as the SA knows it."""

    mgid: Gid
    """Its multicast GID."""
    mlid: int
    """The multicast LID by which switches forward it."""
    p_key: int
    """Without the membership bit."""
    mtu: int | None
    """Its MTU in bytes."""
    rate_gbps: float | None
    """The rate that a port needs to join it."""
    sl: int
    """Its service level."""
    members: list[Port] | None
    """None without the SA's key."""
    other_members: list[str] | None
    """The GUIDs of members that are no port of the fabric, such as virtual functions."""

    @property
    def kind(self) -> str:
        """ "ipoib-broadcast", "ipv4", "ipv6" or "other"."""
        signature = int.from_bytes(self.mgid.packed[2:4])
        if signature == _IPV4 and self.mgid.packed[6:] == _BROADCAST:
            return "ipoib-broadcast"
        return {_IPV4: "ipv4", _IPV6: "ipv6"}.get(signature, "other")

    def to_json(self) -> dict[str, Any]:
        """The group as `ibmad multicast --json` prints it."""
        members = None if self.members is None else [port.to_json() for port in self.members]
        return self._asdict() | {"mgid": str(self.mgid), "kind": self.kind, "members": members}


class MulticastGroups(NamedTuple):
    """The result of `Connection.multicast` or `multicast_of`."""

    groups: list[MulticastGroup]
    """Each group."""
    failures: list[Failure]
    """What could not be read."""
    asked_by_port: bool = False
    """Only in older snapshots: the SA's table was cut, so members on virtual ports may be missing."""

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return not self.failures

    def to_json(self) -> dict[str, Any]:
        """The groups as `ibmad multicast --json` prints them."""
        return {"groups": [group.to_json() for group in self.groups], "asked_by_port": self.asked_by_port}


def ports_by_guid(fabric: Fabric) -> dict[str, Port]:
    return {guid_text(guid): port for guid, port in sole_holders(fabric.endpoints()).items()}


def multicast_of(fabric: Fabric) -> MulticastGroups:
    """The groups of a fabric that was swept with the facet, by MLID."""
    multicast = facets.MULTICAST.of(fabric)
    if multicast is None:
        raise InputError("no multicast groups were read: take a snapshot with --multicast")
    ports = ports_by_guid(fabric)
    places = {guid: place for place, guid in enumerate(sorted(ports, key=lambda guid: natural(ports[guid].node.name)))}
    groups = []
    for record in multicast.groups:
        members = others = None
        if record.members is not None:
            known = sorted((guid for guid in record.members if guid in ports), key=places.__getitem__)
            members = [ports[guid] for guid in known]
            others = sorted(guid for guid in record.members if guid not in ports)
        given = record.settings
        p_key = PKey(given.p_key).base
        groups.append(
            MulticastGroup(given.mgid, given.mlid, p_key, given.mtu.size, given.rate.gbps, given.sl, members, others)
        )
    groups.sort(key=lambda group: (group.mlid, group.mgid))
    failures = [failure for failure in fabric.failures if failure.hides_links or failure.unknown is facets.MULTICAST]
    return MulticastGroups(groups, failures, multicast.asked_by_port)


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
            # Nothing tells by which of its planes an XDR adapter joins, so any one will do.
            lasts = [member] if member.node.is_switch else [plane.peer for plane in sharing_guid(member) if plane.peer]
            if lasts and not any(self._may_serve(last, state) for last in lasts):
                yield TreeFault("missed", (member,))

    def _may_serve(self, last: Port, join_state: int) -> bool:
        if last.node not in self._read:
            return True
        return last in self._marked if join_state & _RECEIVES else last.node in self._piece
