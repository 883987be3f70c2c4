"""The simulated multicast groups, and their trees as OpenSM builds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ibmad.fabric.multicast import FIRST_MLID, MLIDS_IN_BLOCK, PORTS_IN_MASK
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.wire.addressing import Gid, PathRate, PKey, Scope, Selector
from ibmad.wire.port_codes import PortState
from ibmad.wire.port_traits import Mtu
from ibmad.wire.sa import JoinState, MCMemberRecord
from ibmad.wire.smp_tables import MulticastForwardingTable

Tables = dict[SimNode, dict[int, set[int]]]
"""For each switch, the ports that each MLID leaves by."""


class SimGroup:
    def __init__(self, settings: MCMemberRecord, members: Iterable[SimPort] = ()) -> None:
        self.settings = settings
        self.members: dict[SimPort, int] = dict.fromkeys(members, JoinState.FULL_MEMBER)
        self.other_members: dict[int, int] = {}
        """JoinState by GUID, of virtual ports."""

    @property
    def present(self) -> dict[SimPort, int]:
        """The subnet manager drops a member whose link goes down."""
        return {port: state for port, state in self.members.items() if port.state == PortState.ACTIVE}


def ipoib_group(members: Iterable[SimPort] = (), p_key: int = 0xFFFF, mlid: int = FIRST_MLID) -> SimGroup:
    """A partition's broadcast group, with OpenSM's defaults."""
    settings = MCMemberRecord(
        mgid=Gid(f"ff12:401b:{p_key:x}::ffff:ffff"),
        q_key=0x0B1B,
        mlid=mlid,
        mtu_selector=Selector.EXACTLY,
        mtu=Mtu.MTU_2048,
        p_key=p_key,
        rate_selector=Selector.EXACTLY,
        rate=PathRate.GBPS_10,
        scope=Scope.LINK_LOCAL,
    )
    return SimGroup(settings, members)


def records(groups: list[SimGroup], asker: SimPort, prefix: int, *, trusted: bool) -> Iterator[MCMemberRecord]:
    """One for each group of the asker's partitions; with the SA's key, one for each member instead."""
    partitions = {PKey(p_key).base for p_key in asker.p_keys}
    for group in groups:
        if PKey(group.settings.p_key).base not in partitions:
            continue
        if not trusted:
            yield group.settings
            continue
        states = {port.guid: state for port, state in group.present.items()} | group.other_members
        for guid, state in states.items():
            yield group.settings.replace(port_gid=Gid.of(prefix, guid), join_state=state)


def build_tables(groups: list[SimGroup]) -> Tables:
    last_hops: dict[int, list[SimPort]] = {}
    for group in groups:
        ends = [port if port.node.is_switch else port.peer for port in group.present]
        last_hops.setdefault(group.settings.mlid, []).extend(end for end in ends if end and end.node.is_switch)
    tables: Tables = {}
    for mlid, ports in last_hops.items():
        if len(set(ports)) > 1:
            for port in _tree(ports):
                tables.setdefault(port.node, {}).setdefault(mlid, set()).add(port.number)
    return tables


def _tree(last_hops: list[SimPort]) -> Iterator[SimPort]:
    """The shortest ways to the first member's switch."""
    root = last_hops[0].node
    toward_root: dict[SimNode, SimPort] = {}
    for switch in (found := [root]):
        for port in switch.ports:
            peer = port.peer
            if not peer or not peer.node.is_switch or port.state != PortState.ACTIVE:
                continue
            if peer.node is not root and peer.node not in toward_root:
                toward_root[peer.node] = peer
                found.append(peer.node)
    reached = set(found)
    for port in last_hops:
        switch = port.node
        if switch in reached:
            yield port
        while (up := toward_root.pop(switch, None)) and up.peer:
            yield from (up, up.peer)
            switch = up.peer.node


def table_block(tables: Tables, switch: SimNode, modifier: int) -> MulticastForwardingTable:
    position, block = divmod(modifier, 1 << 28)
    first, table = FIRST_MLID + block * MLIDS_IN_BLOCK, tables.get(switch, {})
    masks = [
        sum(1 << number % PORTS_IN_MASK for number in table.get(mlid, ()) if number // PORTS_IN_MASK == position)
        for mlid in range(first, first + MLIDS_IN_BLOCK)
    ]
    return MulticastForwardingTable(port_masks=tuple(masks))
