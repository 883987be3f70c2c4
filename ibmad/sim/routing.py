"""The simulated switches' forwarding tables: shortest paths, worked out when a table is first read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ibmad.sim.nodes import SimNode, SimPort
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp_tables import NO_ROUTE


class Routing:
    def __init__(self, holders: Mapping[int, SimPort]) -> None:
        self._size = max(holders, default=0) + 1
        self._lids: dict[SimNode, list[tuple[int, int]]] = {}
        """For each switch, the LIDs that end at it, and by which port."""
        for lid, port in sorted(holders.items()):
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
        self._tier = self._distances(s for s, lids in self._lids.items() if len(lids) > 2)
        self._from: dict[SimNode, dict[SimNode, int]] = {}
        self._tables: dict[SimNode, bytearray] = {}

    def _distances(self, sources: Iterable[SimNode]) -> dict[SimNode, int]:
        distances = dict.fromkeys(sources, 0)
        for switch in (frontier := list(distances)):
            for _, peer in self._links[switch]:
                if peer not in distances:
                    distances[peer] = distances[switch] + 1
                    frontier.append(peer)
        return distances

    def table(self, switch: SimNode) -> bytearray:
        """Change it to plant a fault."""
        if switch not in self._tables:
            self._tables[switch] = table = bytearray([NO_ROUTE]) * self._size
            for goal, lids in self._lids.items() if switch in self._lids else ():
                if goal not in self._from:
                    self._from[goal] = self._distances([goal])
                distances = self._from[goal]
                nearer = distances.get(switch, 0) - 1
                ways = [number for number, peer in self._links[switch] if distances.get(peer) == nearer]
                # Each tier picks by another digit of the LID, so that all of its links are used.
                step = len(ways) ** self._tier.get(switch, 0)
                for lid, last in lids if ways or goal is switch else ():
                    table[lid] = ways[lid // step % len(ways)] if ways else last
        return self._tables[switch]
