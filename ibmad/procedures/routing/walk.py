"""Reads live forwarding tables, and follows them: for a directed route to a LID, or where LID-routed SMPs are lost."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from ibmad.engine.request import Operation, Request, get
from ibmad.engine.tasks import Once
from ibmad.errors import DecodeError, MadError, NoAnswerError
from ibmad.fabric.model import Node, may_have_planes
from ibmad.transport import LOCAL, Address
from ibmad.wire.mad import MAX_HOPS, MAX_UNICAST_LID, Attribute, Method, data_offset
from ibmad.wire.port_codes import NodeType
from ibmad.wire.smp import NodeInfo, PortInfo, SwitchInfo
from ibmad.wire.smp_tables import LFT_BLOCK, NO_ROUTE, LinearForwardingTable, leads_on

A = TypeVar("A", bound=Attribute)
_BLOCK_START = data_offset(LinearForwardingTable.FRAME)


def _entries_in(mad: bytes) -> bytes:
    """A block's entries as plain bytes. A large fabric has a million blocks, so no record is made of them."""
    entries = mad[_BLOCK_START : _BLOCK_START + LFT_BLOCK]
    if len(entries) < LFT_BLOCK:
        raise DecodeError(f"LinearForwardingTable needs {LFT_BLOCK} bytes, got {len(entries)}")
    return entries


_GET_BLOCK = Operation.on(LinearForwardingTable, Method.GET, _entries_in)


class LiveTable:
    """One switch's forwarding table up to the LID `top`. Each block is read once, and until then has no routes."""

    def __init__(self, switch: Address, top: int) -> None:
        self._switch, self.top = switch, top
        self._entries = bytearray([NO_ROUTE]) * (top + LFT_BLOCK)
        self.unread_blocks = set(range(top // LFT_BLOCK + 1))

    @classmethod
    async def at(cls, switch: Address) -> LiveTable:
        return cls(switch, min((await get(SwitchInfo, switch)).linear_fdb_top, MAX_UNICAST_LID))

    def __bytes__(self) -> bytes:
        return bytes(self._entries[: self.top + 1])

    async def read(self, blocks: Iterable[int]) -> None:
        for block in blocks:
            if block in self.unread_blocks:
                start = block * LFT_BLOCK
                entries = await Request(_GET_BLOCK, self._switch, block)
                self._entries[start : start + LFT_BLOCK] = entries
                self.unread_blocks.discard(block)

    async def next_port(self, lid: int) -> int:
        if lid > self.top:
            return NO_ROUTE
        await self.read([lid // LFT_BLOCK])
        return self._entries[lid]


class TableWalk:
    """Follows the tables to LIDs. Walks that are made at one time share answers, since their ways are mostly one."""

    def __init__(self) -> None:
        self._once = Once()
        self.goes_first = False
        """LID-routed SMPs seem to be dropped, so the tables are asked before them."""

    @property
    def was_used(self) -> bool:
        return self._once.was_used

    async def holder_of(self, lid: int) -> NodeInfo:
        """The node that the tables lead to. Each plane has its own, and the LID's port may be missing from ours."""
        try:
            return await self._follow(lid, LOCAL.route)
        except NoAnswerError:
            local = await self._get(NodeInfo, LOCAL)
            node = Node.from_info(local)
            if may_have_planes(node) and not node.is_switch:
                for plane in range(1, node.num_ports + 1):
                    if plane != local.local_port_num:
                        with suppress(MadError):
                            return await self._follow(lid, LOCAL.route + bytes([plane]))
            raise

    async def _follow(self, lid: int, start: bytes) -> NodeInfo:
        return await self._get(NodeInfo, Address(route=await self.route_to(lid, start)))

    async def route_to(self, lid: int, route: bytes = LOCAL.route) -> bytes:
        """This directed route, extended to where the tables deliver the LID."""
        while len(route) <= MAX_HOPS + 1:
            address = Address(route=route)
            info = await self._get(NodeInfo, address)
            if info.node_type == NodeType.SWITCH:
                out = await self._next_port(address._replace(guid=info.port_guid), lid)
            elif route == LOCAL.route and not await self._holds(address, lid):
                out = info.local_port_num
            else:
                out = 0
            if out == 0:
                return route
            if not leads_on(out, info.num_ports):
                break
            route += bytes([out])
        reason = "no answer, and the forwarding tables lead nowhere"
        raise NoAnswerError(reason, attribute="NodeInfo", target=f"LID {lid}")

    async def _next_port(self, switch: Address, lid: int) -> int:
        table = await self._once.result((LiveTable, switch), lambda: LiveTable.at(switch))
        await self._once.result((table, lid // LFT_BLOCK), lambda: table.next_port(lid))
        return await table.next_port(lid)

    async def _holds(self, adapter: Address, lid: int) -> bool:
        info = await self._get(PortInfo, adapter)
        return info.lid <= lid < info.lid + (1 << info.lmc)

    async def _get(self, kind: type[A], address: Address) -> A:
        return await self._once.result((kind, address), lambda: get(kind, address))
