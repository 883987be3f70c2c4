"""The simulated switches' forwarding tables: shortest paths, worked out when a table is first read.

Each plane of an XDR fabric is routed alone. The ring between a switch's chips carries only those chips' LIDs.
"""

from __future__ import annotations

from collections.abc import Mapping

from ibmad.fabric.unread import spread
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp_tables import NO_ROUTE


class Routing:
    def __init__(self, holders: Mapping[int, SimPort]) -> None:
        self._size = max(holders, default=0) + 1
        self._lids: dict[SimNode, list[tuple[int, int]]] = {}
        """For each switch, the LIDs that end at it, and by which port."""
        self._strides: dict[int, int] = {}
        """For each LID, how many the planes of its adapter have among them."""
        for lid, holder in sorted(holders.items()):
            self._strides[lid] = len({plane.lid for plane in holder.planes})
            for port in (plane for plane in holder.planes if plane.lid == holder.lid):
                last = port if port.node.is_switch else port.peer
                if last and last.node.is_switch:
                    self._lids.setdefault(last.node, []).append((lid, last.number))
        self._links = {
            switch: [
                (port.number, port.peer.node)
                for port in switch.ports
                if port.peer and port.peer.node in self._lids and port.state == PortState.ACTIVE
            ]
            for switch in self._lids
        }
        self._neighbours = {
            switch: [peer for _, peer in links if not _in_one_box(switch, peer)]
            for switch, links in self._links.items()
        }
        leaves = [switch for switch, lids in self._lids.items() if len(lids) > 2]  # its own LID, and two hosts'
        self._tier = spread(leaves, self._neighbours)
        self._boxes: dict[int, list[SimNode]] = {}
        for switch in self._lids:
            self._boxes.setdefault(switch.box, []).append(switch)
        self._distances: dict[SimNode, dict[SimNode, int]] = {}
        self._tables: dict[SimNode, bytearray] = {}

    def table(self, switch: SimNode) -> bytearray:
        """Change it to plant a fault."""
        if switch not in self._tables:
            self._tables[switch] = self._new_table(switch)
        return self._tables[switch]

    def _new_table(self, switch: SimNode) -> bytearray:
        table = bytearray([NO_ROUTE]) * self._size
        if switch not in self._lids:
            return table  # the subnet manager does not reach it
        for goal, lids in self._lids.items():
            if goal is switch:
                for lid, last_port in lids:
                    table[lid] = last_port
            elif ways := self._shortest_ways(switch, goal):
                # Each tier picks by another digit of the LID, so that all of its links are used.
                step = len(ways) ** self._tier.get(switch, 0)
                for lid, _ in lids:
                    table[lid] = ways[lid // self._strides[lid] // step % len(ways)]
            elif goal.box and (way := self._way_to_chip(switch, goal)):
                for lid, last_port in lids:
                    if last_port == 0:
                        table[lid] = way
        return table

    def _shortest_ways(self, switch: SimNode, goal: SimNode) -> list[int]:
        """The ports that lead one hop nearer."""
        if goal not in self._distances:
            self._distances[goal] = spread([goal], self._neighbours)
        distances = self._distances[goal]
        nearer = distances.get(switch, 0) - 1
        links = self._links[switch]
        return [number for number, peer in links if distances.get(peer) == nearer and not _in_one_box(switch, peer)]

    def _way_to_chip(self, switch: SimNode, goal: SimNode) -> int | None:
        """To a chip of another plane: along this plane to its box, and then round the ring."""
        ring = {chip: [peer for _, peer in self._links[chip] if peer.box == goal.box] for chip in self._boxes[goal.box]}
        distances = spread([goal], ring)
        if switch in distances:
            nearer = distances[switch] - 1
            return next(number for number, peer in self._links[switch] if distances.get(peer) == nearer)
        return next((way for chip in distances for way in self._shortest_ways(switch, chip)), None)


def _in_one_box(a: SimNode, b: SimNode) -> bool:
    return a.box == b.box != 0
