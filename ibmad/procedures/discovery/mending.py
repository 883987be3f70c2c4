"""Brings a known topology up to date, by reading only the ports that are in doubt, and what is new behind them."""

from __future__ import annotations

from collections.abc import Collection

from ibmad.fabric.elements import copy_ports
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port
from ibmad.procedures.discovery import Depth, Walk, attempt, discover
from ibmad.procedures.survey import HOPS, Survey
from ibmad.transport import Address
from ibmad.wire.mad import MAX_HOPS, PERMISSIVE_LID
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import NodeInfo

Doubt = tuple[int, int]
"""A node's GUID, and a port's number. Port 0 stands for the whole switch."""


def doubt_of(port: Port) -> Doubt:
    return port.node.guid, port.number


class Mend:
    """A discovery that starts from `old`, and leaves that as it is. `holes` are what its own could not read."""

    def __init__(self, old: Fabric, holes: list[Failure], doubted: Collection[Doubt]) -> None:
        self._old, self._holes, self._doubted = old, holes, doubted
        self.kept: dict[Port, Port] = {}
        """Afterwards, each old port that was not read again, with its copy in the new fabric."""

    async def discover(self, survey: Survey, depth: Depth) -> Fabric:
        old = self._old
        failures = [failure for failure in self._holes if failure not in survey.gaps]
        if old.origin and old.basis is Basis.SMPS and all(failure.ports for failure in failures):
            ports = [port for node in old.nodes for port in node.ports.values()]
            cut = _cut(old.origin, [port for port in ports if doubt_of(port) in self._doubted])
            copies = copy_ports(port for port in ports if port not in cut)
            walk = _Mending(survey.anew(), depth, copies, failures)
            if fabric := await attempt(walk):
                self.kept = walk.kept
                return fabric
        return await discover(survey, depth)


def moved(failures: list[Failure], kept: dict[Port, Port]) -> list[Failure]:
    """These failures on the new fabric's ports. What was read again has its own."""
    on_copies = [each._replace(ports=tuple(kept[port] for port in each.ports if port in kept)) for each in failures]
    return [failure for failure in on_copies if failure.ports]


def _cut(origin: Port, doubted: Collection[Port]) -> set[Port]:
    """The ports to forget: both ends of each doubted link, in every plane, and of the local adapter's."""
    ports = {plane for port in doubted for plane in port.planes or [port]}
    whole = [port.node for port in ports if port.number == 0]
    if not origin.node.is_switch:
        whole.append(origin.node)
    ports.update(port for node in whole for port in node.ports.values())
    return ports | {port.peer for port in ports if port.peer}


class _Mending(Walk):
    """Takes over each remembered switch that it comes to, with all that trusted links lead to from there."""

    def __init__(self, survey: Survey, depth: Depth, copies: dict[Port, Port], failures: list[Failure]) -> None:
        super().__init__(survey, depth)
        self._copies, self._old_failures = copies, failures
        self._remembered = {port.node.guid: port.node for port in copies.values()}
        self._unplaced = {port for port in copies.values() if port.endpoint is port}
        """The remembered endpoints to which no route is known yet."""
        self._were_down = {port for port in copies.values() if port.state == PortState.DOWN}
        self.kept: dict[Port, Port] = {}

    async def run(self) -> None:
        await super().run()
        remembered = set(self._remembered.values())
        for failure in self.survey.failures:
            port = failure.ports[0] if failure.ports else None
            if port and port.node.is_switch and port.node in remembered and not failure.beyond:
                self.contradictions.append((port.node.guid, port))  # its route, which was taken on trust, may be broken
        # An adapter forwards nothing, so one of its ports may have been cut off without the others.
        for endpoint in self._unplaced:
            if not endpoint.node.is_switch:
                del endpoint.node.ports[endpoint.number]
        reached = {port for twins in self.nodes.values() for node in twins for port in node.ports.values()}
        self.kept = {old: port for old, port in self._copies.items() if port in reached}
        self.survey.add(*moved(self._old_failures, self.kept))

    def _add(self, info: NodeInfo) -> Node:
        node = self._remembered.get(info.node_guid)
        if node is None or (node.type, node.num_ports) != (info.node_type, info.num_ports):
            return super()._add(info)
        self.nodes[node.guid] = [node]
        return node

    def _join(self, near: Port, known: Node | None, info: NodeInfo, number: int, route: bytes) -> Port | None:
        node = known or self._remembered.get(info.node_guid)
        far = node.ports.get(number) if node else None
        if node and far in self._were_down:
            del node.ports[number]  # a new cable, which only this end has shown
        elif far and far.peer not in (None, near):
            self.contradictions.append((info.node_guid, near))
            return None
        return super()._join(near, known, info, number, route)

    async def _cross(self, near: Port) -> None:
        await super()._cross(near)
        far = near.peer
        if far and far.info is None and far.node.is_switch and self.depth.both_ends:
            await self.survey.read_port_info(far)
            self._is_to_cross(far)

    async def _read_switch(self, node: Node) -> None:
        if node.ports[0] not in self._unplaced:
            await super()._read_switch(node)
            return
        for switch in self._spread(node.ports[0]):
            if len(switch.ports) <= switch.num_ports or switch is node:
                await self._tasks.start(self._read_gaps(switch))

    async def _read_gaps(self, switch: Node) -> None:
        for number in range(1, switch.num_ports + 1):
            if number not in switch.ports:
                await self._tasks.start(self._read_and_cross(switch.port(number)))
        if self.depth.switch_info:
            await self._read_switch_info(switch)  # a change that stays flagged shows a manager that is stuck

    def _spread(self, start: Port) -> list[Node]:
        """Give routes to all that trusted links lead to, breadth first, and return the switches among it."""
        self._unplaced.remove(start)
        switches = [start.node]
        for switch in switches:
            route = switch.ports[0].address.route
            for port in switch.ordered_ports:
                endpoint = port.peer.endpoint if port.peer else None
                if endpoint is None or endpoint not in self._unplaced:
                    continue
                if len(route) > MAX_HOPS:
                    self.contradictions.append((switch.guid, port))  # the walk will say what is out of reach
                self._unplaced.remove(endpoint)
                endpoint.address = Address(PERMISSIVE_LID, route + HOPS[port.number], endpoint.guid)
                twins = self.nodes.setdefault(endpoint.node.guid, [])
                if endpoint.node not in twins:
                    twins.append(endpoint.node)
                    if endpoint.node.is_switch:
                        switches.append(endpoint.node)
        return switches
