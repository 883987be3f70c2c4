"""Finds the topology with the SA's help. The subnet manager has walked already, so only what it cannot know is asked.

Each node is asked for its PortInfo and its name, by the route that the SA's links give. A node's GUID changes only
while its links are down, so one that is still there under its LID is the one that the SA means.

A link is taken on trust if the SA has it Active from both ends, and its switch does not show PortStateChange. OpenSM
clears that flag only after it has found what changed, so tables that were right when they were read, and are the same
after the flags have been read, are right now. Every other port is read, and its link crossed, as in any walk.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from ibmad.engine.request import Request, getter
from ibmad.engine.tasks import within
from ibmad.errors import MadError, NoAnswerError
from ibmad.fabric.model import Fabric, Node, Port, may_have_planes
from ibmad.procedures import discovery
from ibmad.procedures.discovery import Depth, Walk, attempt
from ibmad.procedures.sa.client import SaClient
from ibmad.procedures.sa.query import ask_table
from ibmad.procedures.survey import HOPS, Survey, check_hops
from ibmad.transport import Address
from ibmad.wire.mad import PERMISSIVE_LID, is_unicast
from ibmad.wire.port_codes import NodeType, PortState
from ibmad.wire.rates import QDR, Rate
from ibmad.wire.sa import LinkRecord, NodeRecord, PortInfoRecord, SMInfoRecord
from ibmad.wire.smp import NodeInfo, PortInfo, SwitchInfo, link_status

HEAD_START = 0.1
"""Seconds that the SA has for a small answer. One that is dead, busy with routes or wants its key delays no walk."""
TABLE_SECONDS = 10.0

_GET_PORT_INFO = getter(PortInfo)
_GET_SWITCH_INFO = getter(SwitchInfo)
_ACTIVE = PortState.ACTIVE


async def discover(survey: Survey, depth: Depth) -> Fabric:
    """Find what a walk would, with fewer SMPs. Where there is no SA, or any doubt about it, walk."""
    return await by_sa(survey, depth) or await discovery.discover(survey, depth)


async def by_sa(survey: Survey, depth: Depth) -> Fabric | None:
    """The quick way alone. None: it takes a walk."""
    if survey.local.has_smi and not survey.always_walks:
        with suppress(MadError):
            return await _confirm_tables(survey, depth)
    return None


async def _confirm_tables(survey: Survey, depth: Depth) -> Fabric | None:
    sa = survey.sa
    activity = await _activity(sa)
    if activity is None:
        return None
    links = await within(TABLE_SECONDS, _read_links(sa))
    if not links:
        return None
    fabric = await attempt(_Confirming(survey.anew(), depth, links))
    if fabric is None:
        return None
    later = await _activity(sa)
    if later == activity:
        return fabric  # a manager that has sent no SMP has cleared no flag
    if later is None or links != await within(TABLE_SECONDS, _read_links(sa)):
        return None
    return fabric


async def _activity(sa: SaClient) -> int | None:
    """The master's ActCount, if the SA tells it at once. Asking the SA does not move it, as an SMP would."""

    async def ask() -> list[SMInfoRecord]:
        await sa.greet()
        return (await ask_table(sa, SMInfoRecord, {"lid": sa.address.lid}, patient=False)).records

    managers = await within(HEAD_START, ask())
    return managers[0].sm_info.act_count if managers else None


class _Endpoint(NamedTuple):
    lid: int
    node_info: NodeInfo
    guid: int
    is_switch: bool


class _Link(NamedTuple):
    """A link, as seen from a switch's port."""

    far: _Endpoint
    far_number: int
    rate: Rate


Links = dict[int, dict[int, _Link]]
"""By the switch's LID, and its port."""


async def _read_links(sa: SaClient) -> Links:
    """The links that may be taken on trust. There are none where LIDs are shared, as they are by XDR's planes."""
    endpoints = _endpoints((await ask_table(sa, NodeRecord, {})).whole())
    if not endpoints:
        return {}
    ports, links = await ask_table(sa, PortInfoRecord, {}), await ask_table(sa, LinkRecord, {})
    rates = _active_rates(ports.whole())
    peers = {(link.from_lid, link.from_port): (link.to_lid, link.to_port) for link in links.whole()}
    found: Links = defaultdict(dict)
    for near, far in peers.items():
        rate = rates.get(near)
        if rate and rate == rates.get(far) and peers.get(far) == near and far[0] in endpoints:
            found[near[0]][near[1]] = _Link(endpoints[far[0]], far[1], rate)
    return found


def _endpoints(records: list[NodeRecord]) -> dict[int, _Endpoint]:
    endpoints = {}
    for record in records:
        lid, info = record.lid, record.node_info
        if lid in endpoints or may_have_planes(info):
            return {}
        if is_unicast(lid):
            endpoints[lid] = _Endpoint(lid, info, info.node_guid, info.node_type == NodeType.SWITCH)
    return endpoints


def _active_rates(records: list[PortInfoRecord]) -> dict[tuple[int, int], Rate]:
    """The rate of each Active port, by LID and number. QDR is left out, since only the port tells it from FDR10."""
    infos = {(record.lid, record.port_num): record.port_info for record in records}
    rates = {}
    for port, info in infos.items():
        status = link_status(info, infos.get((port[0], 0), info))
        if status.state == _ACTIVE and status.rate.speed is not QDR:
            rates[port] = status.rate
    return rates


class _Confirming(Walk):
    def __init__(self, survey: Survey, depth: Depth, links: Links) -> None:
        super().__init__(survey, depth)
        self._links = links
        self._guids = {link.far.lid: link.far.guid for ports in links.values() for link in ports.values()}
        self._waiting: dict[int, list[tuple[Port, _Link]]] = {}
        """By a switch that is being asked, the other links to it."""
        self._unconfirmed: set[int] = set()

    async def _read_ports(self, switch: Node) -> None:
        links = await self._trusted_links(switch)
        both_ends = self.depth.both_ends
        for number in range(1, switch.num_ports + 1):
            port, link = switch.port(number), links.get(number)
            if port.peer and not both_ends:
                continue
            if link and not both_ends:
                port.state, port.rate = _ACTIVE, link.rate
            else:
                await self.survey.read_port_info(port)
                if not self._is_to_cross(port):
                    continue
            if link and port.state == _ACTIVE:
                await self._follow(port, link)
            else:
                await self._tasks.start(self._cross(port))

    async def _trusted_links(self, switch: Node) -> dict[int, _Link]:
        endpoint = switch.ports[0]
        if self._guids.get(endpoint.base_lid) != switch.guid:
            return {}
        try:
            info = await Request(_GET_SWITCH_INFO, endpoint.address)
        except MadError:
            return {}
        if self.depth.switch_info:
            switch.switch_info = info
        return {} if info.port_state_change else self._links.get(endpoint.base_lid, {})

    async def _follow(self, near: Port, link: _Link) -> None:
        """Go over a trusted link. Only the first to lead to an endpoint costs an SMP."""
        far = link.far
        if far.guid in self._unconfirmed:
            await self._tasks.start(self._read_and_cross(near))
        elif near.peer or (far.is_switch and far.guid in self.nodes):
            route = near.endpoint.address.route + HOPS[near.number]
            self._join(near, self._met(far.node_info), far.node_info, link.far_number, route)
        elif far.guid in self._waiting:
            self._waiting[far.guid].append((near, link))
        else:
            if far.is_switch:
                self._waiting[far.guid] = []
            await self._tasks.start(self._confirm(near, link))

    async def _confirm(self, near: Port, link: _Link) -> None:
        """Ask the far end for its PortInfo, and read on there if it is as the SA has it."""
        far, node_info = link.far, link.far.node_info
        address = Address(PERMISSIVE_LID, near.endpoint.address.route + HOPS[near.number], node_info.port_guid)
        entered, known = None, None
        try:
            check_hops(address.route)
            info = await Request(_GET_PORT_INFO, address, 0 if far.is_switch else link.far_number)
            if _is_as_told(info, link):
                known = self._met(node_info)
                entered = self._join(near, known, node_info, link.far_number, address.route)
            else:
                self.contradictions.append((far.guid, near))
        except NoAnswerError as error:
            self._unconfirmed.add(far.guid)
            await self.survey.read_port_info(near)
            if self._is_to_cross(near):
                self._fail_beyond(near, error, address)  # asking for its NodeInfo would double the wait
        except MadError:
            self._unconfirmed.add(far.guid)
            await self._tasks.start(self._read_and_cross(near))
        if entered:
            entered.endpoint.learn(info)
        for port, other in self._waiting.pop(far.guid, ()):
            await self._follow(port, other)
        if entered:
            await self._read(entered, first=not known)


def _is_as_told(info: PortInfo, link: _Link) -> bool:
    if (info.lid, info.local_port_num) != (link.far.lid, link.far_number):
        return False
    return link.far.is_switch or link_status(info, info)[:2] == (_ACTIVE, link.rate)
