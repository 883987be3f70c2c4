"""Finds the links of one job without a discovery: from its hosts' switches, along the forwarding tables.

A switch forwards by destination alone, so each switch is passed once for each of the job's LIDs, whoever sends to it.
Only the table blocks that hold such a LID are read, and only the links that they name are crossed.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from ibmad.engine.request import get
from ibmad.engine.tasks import together
from ibmad.errors import MadError, WrongNodeError
from ibmad.fabric import facets
from ibmad.fabric.job import JobPart, adapters_of, hosts_among, leaves_of, leaves_the_job, routes_adaptively, worst
from ibmad.fabric.managers import changed_switches
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port, may_have_planes
from ibmad.fabric.names.lookup import Names
from ibmad.fabric.routing.balance import Array
from ibmad.fabric.routing.job import ways_out
from ibmad.fabric.traffic import Load
from ibmad.procedures.counters import perf
from ibmad.procedures.discovery import moved_lids
from ibmad.procedures.locating.identity import at_own_lids, check_lid, discover_once, identify, walk_once
from ibmad.procedures.locating.names import sa_shows_all
from ibmad.procedures.routing.forwarding import read_ar_info
from ibmad.procedures.routing.walk import LiveTable
from ibmad.procedures.sa.view import topology_by_sa
from ibmad.procedures.survey import Survey, Visit, cross, place
from ibmad.transport import LOCAL
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import NodeInfo, SwitchInfo
from ibmad.wire.smp_tables import LFT_BLOCK


class Explored(NamedTuple):
    fabric: Fabric
    """Enough of the fabric and of its tables for `job_part`."""
    by_sa: Fabric | None = None
    """Where no discovery was made: all nodes and links as the SA has them, without states or rates."""


async def explore(
    survey: Survey, names: list[str], by_sa: Fabric | None = None, *, for_audit: bool = False
) -> Explored:
    """Find the hosts' links: by the SA if the hosts are surely whole, and else by a discovery. An audit's walks.

    With `by_sa` from an earlier time, the SA is not asked again.
    """
    if by_sa is None and survey.topology is None and not survey.always_walks:
        by_sa = await _topology_by_sa(survey)
    explorer = await _towards_hosts(survey, Names(by_sa), names) if by_sa else None
    if explorer is None:
        by_sa, fabric = None, await (walk_once if for_audit else discover_once)(survey)
        if fabric.basis is Basis.SA:
            return Explored(fabric)
        explorer = Explorer(survey.anew(), fabric.nodes, fabric.origin)
        explorer.survey.add(*fabric.failures)
        await read_ar_info(leaves_of(_ends(Names(fabric), names)))
    ends = _ends(Names(explorer.fabric()), names)
    await explorer.follow(ends, [lid for port in ends for lid in port.lids])
    fabric = explorer.fabric()
    for chip in (switch for switch in fabric.switches if switch.plane and not explorer.has_passed(switch)):
        chip.forwarding = b""  # it comes with its cables' other planes, and no path needs its table
    fabric.read.add(facets.ROUTES)
    return Explored(fabric, by_sa)


def _ends(known: Names, names: list[str]) -> list[Port]:
    return [port for found in adapters_of(known, names).values() for node in found for port in node.endpoints]


async def _topology_by_sa(survey: Survey) -> Fabric | None:
    """The SA's nodes and links. None unless the SA shows every port."""
    try:
        return await topology_by_sa(survey) if await sa_shows_all(survey) else None
    except MadError:
        return None


def _are_whole(known: Names, names: list[str]) -> bool:
    """Whether each host is there, with as many adapters as similar hosts on other leaves."""
    hosts = hosts_among(known, names)
    lacking = known.lacking
    if lacking.may_be_short(hosts) or lacking.errors(hosts) or lacking.without_witness(hosts):
        return False
    return all(adapters_of(known, names).values())


async def _towards_hosts(survey: Survey, by_sa: Names, names: list[str]) -> Explorer | None:
    """The ways from the local port to the hosts. None where it takes a discovery to find them all.

    The SA's word is a hint: each port must be reached by directed route, and give its LID and its host's name.
    """
    if not _are_whole(by_sa, names):
        return None
    wanted = {port.guid: port.lid for port in _ends(by_sa, names)}
    explorer = Explorer(survey.anew(), [], None)
    try:
        explorer.origin = origin = await identify(explorer.survey, LOCAL)
    except MadError:
        return None
    if may_have_planes(origin.node):
        return None
    explorer.nodes[origin.node.guid] = origin.node
    if not origin.node.is_switch:
        await explorer.extend(origin)
    # The ways from one host to the others are the job's own, and have to be read anyway.
    guid, lid = next(iter(wanted.items()))
    await explorer.follow([origin], [lid])
    first = [port for port in explorer.fabric().endpoints() if port.guid == guid]
    await read_ar_info(leaves_of(first))
    if routes_adaptively(leaves_of(first)):
        return None  # only a discovery shows every shortest path
    await explorer.follow(first, wanted.values())
    if any(map(may_have_planes, explorer.nodes.values())):
        return None  # the tables of one plane do not lead to the others
    fabric = explorer.fabric()
    if changed_switches(fabric):
        return None  # the manager has yet to learn what changed there
    known = Names(fabric)
    reached = {port.guid: port.lid for port in _ends(known, names) if port.peer and port.info}
    return explorer if all(adapters_of(known, names).values()) and reached.items() >= wanted.items() else None


class Explorer:
    """A fabric that grows as its links are crossed."""

    def __init__(self, survey: Survey, nodes: list[Node], origin: Port | None) -> None:
        self.survey, self.origin = survey, origin
        self.nodes = {node.guid: node for node in nodes}
        self._twins = [node for node in nodes if self.nodes[node.guid] is not node]
        self._tables: dict[Node, LiveTable] = {}
        self._unreadable: set[Node] = set()
        self._crossed: set[Port] = set()

    def fabric(self) -> Fabric:
        return Fabric([*self.nodes.values(), *self._twins], self.survey.failures, self.origin)

    def has_passed(self, switch: Node) -> bool:
        return switch in self._tables or switch in self._unreadable

    async def follow(self, sources: list[Port], destinations: Iterable[int]) -> None:
        """Follow the tables from each source to each LID, a hop at a time."""
        lids = np.array(sorted(set(destinations)), np.int64)
        firsts = [port if port.node.is_switch else port.peer for port in sources]
        arriving = {port.node: np.ones(len(lids), bool) for port in firsts if port and port.node.is_switch}
        passed: dict[Node, Array] = {}
        while arriving:
            new = {}
            for switch, goals in arriving.items():
                before = passed.setdefault(switch, np.zeros(len(lids), bool))
                new[switch] = np.flatnonzero(goals & ~before)
                before |= goals
            arriving = {}
            await together(self._pass(switch, lids, goals, arriving) for switch, goals in new.items() if len(goals))

    async def _pass(self, switch: Node, lids: Array, goals: Array, arriving: dict[Node, Array]) -> None:
        """Marks in `arriving` where each goal, an index of `lids`, gets to from this switch."""
        if switch in self._unreadable:
            return
        try:
            await self._read_entries(switch, lids[goals])
        except MadError as error:
            self.survey.fail(error, switch.ports[0], unknown=facets.ROUTES)
            self._unreadable.add(switch)
            switch.forwarding = None
            return
        for number, sent in ways_out(switch, lids[goals]).items():
            await self.extend(port := switch.port(number))
            if port.peer and port.peer.node.is_switch:
                marks = arriving.setdefault(port.peer.node, np.zeros(len(lids), bool))
                marks[lids.searchsorted(sent)] = True

    async def _read_entries(self, switch: Node, lids: Array) -> None:
        if switch not in self._tables:
            address = switch.ports[0].address
            switch.switch_info = info = switch.switch_info or await get(SwitchInfo, address)
            self._tables[switch] = LiveTable(address, info.linear_fdb_top)
        table = self._tables[switch]
        await table.read(np.unique(lids[lids <= table.top] // LFT_BLOCK).tolist())
        switch.forwarding = bytes(table)

    async def extend(self, near: Port) -> None:
        """Find what is at the other end of a link, unless that is known or was tried."""
        if near.peer or near in self._crossed:
            return
        self._crossed.add(near)
        if near.info is None:
            await self.survey.read_port_info(near)
        if not near.is_linked or near.peer:
            return
        address = self.survey.address_beyond(near)
        try:
            info = await cross(address)
            far = self._entered(info, near)
        except MadError as error:
            self.survey.add(Failure.of(error, near, beyond=True))
            return
        near.connect(far)
        if far.info is None:
            far.state, far.rate = near.state, near.rate
        if not far.endpoint.address.route:
            place(far.endpoint, info, address.route)
            await self.survey.read_port_info(far.endpoint)
            await self.survey.read_description(far.endpoint)

    def _entered(self, info: NodeInfo, near: Port) -> Port:
        node = self.nodes.setdefault(info.node_guid, Node.from_info(info))
        far = node.port(info.local_port_num)
        if node.type != info.node_type or far.peer not in (None, near) or near.peer not in (None, far):
            raise WrongNodeError("two nodes have its GUID, or a cable has moved", attribute="NodeInfo")
        return far


async def fill(survey: Survey, part: JobPart, visit: Visit | None, *, again: bool = False) -> None:
    """Read the states that exploring has left unread, or `again` all of them, and visit each endpoint."""

    async def read_states(node: Node) -> None:
        for port in node.ordered_ports:
            if again or port.info is None:
                await survey.read_port_info(port)

    if part.basis is not Basis.SA:
        await together(map(read_states, part.nodes))
    for port in [port for port in part.ports() if port.state == PortState.DOWN]:
        if far := port.peer:
            port.peer = far.peer = None
            far.state = PortState.DOWN
    part.give_back_states()
    if visit:
        # A discovery sees every LID, and so those that two ports share. Here each must be shown to lead to its port.
        endpoints = await at_own_lids(survey, part.endpoints())
        await together(visit(survey, endpoint) for endpoint in endpoints)
    part.failures += [*survey.failures, *await moved_lids(part)]


MOST_HOPS = 5
"""As many switches as a path through three tiers has."""


async def chase(survey: Survey, entry: Port, seconds: float, limit: float) -> list[Load]:
    """Follow the worst port of each switch in turn, from the port that a waiting link leads into.

    Nobody knows where other jobs send, so it is a likely trail. What cannot be read ends it.
    """
    trail: list[Load] = []
    try:
        switch = (await identify(survey, entry.endpoint.address)).node
        explorer = Explorer(survey, [switch], None)
        entry = switch.port(entry.number)
        while len(trail) < MOST_HOPS and (load := worst(await _loads(survey, entry, seconds), limit)):
            await explorer.extend(load.port)
            trail.append(load)
            if load.port.peer is None or not leaves_the_job(load):
                break
            entry = load.port.peer
    except MadError:
        pass
    return trail


async def _loads(survey: Survey, entry: Port, seconds: float) -> list[Load]:
    """Measure the loads of the switch's other ports."""
    switch = entry.node
    await check_lid(survey, entry)
    others = [switch.port(number) for number in range(1, switch.num_ports + 1) if number != entry.number]
    await together(map(survey.read_port_info, others))
    ports = [port for port in others if port.is_linked]
    await perf.read_each(survey, ports)
    rates = await perf.rates_over(seconds, ports, partial(perf.read_each, survey))
    return [Load(port, found.xmit_wait, found.xmit_share) for port, found in rates.items() if found]
