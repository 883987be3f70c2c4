"""Finds the topology with the SA's help. The subnet manager has walked already, so only what it cannot know is asked.

Each node is asked for its PortInfo and its name, by the route that the SA's links give. A node's GUID changes only
while its links are down, so one that is still there under its LID is the one that the SA means.

A link is taken on trust if the SA has it from both ends, and its switch does not show PortStateChange. OpenSM clears
that flag only after it has found what changed, so tables that are the same before and after the flags are read are
right. Every other port is read, and its link crossed, as in any walk. So is a link that is not plainly Active.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple, TypeVar

from ibmad.engine.request import Request, getter
from ibmad.engine.tasks import gather_all, within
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
from ibmad.wire.sa import LinkRecord, NodeRecord, PortInfoRecord, SaRecord, SMInfoRecord
from ibmad.wire.smp import NodeInfo, PortInfo, SwitchInfo, link_status

S = TypeVar("S", bound=SaRecord)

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
    links = await _read_links(sa)
    if not links:
        return None
    walk = _Confirming(survey.anew(), depth, links)
    fabric = await attempt(walk)
    if fabric is None:
        return None
    later = await _activity(sa)
    if later == activity:
        return fabric  # a manager that has sent no SMP has cleared no flag
    if later is None or links != await _read_links(sa):
        return None
    return fabric if walk.rates is None or walk.rates == await _read_rates(sa) else None


async def _activity(sa: SaClient) -> int | None:
    """The master's ActCount, if the SA tells it at once. Asking the SA does not move it, as an SMP would."""

    async def ask() -> list[SMInfoRecord]:
        await sa.greet()
        return (await ask_table(sa, SMInfoRecord, {"lid": sa.address.lid}, patient=False)).records

    managers = await within(HEAD_START, ask())
    return managers[0].sm_info.act_count if managers else None


async def _table(sa: SaClient, kind: type[S]) -> list[S]:
    table = await within(TABLE_SECONDS, ask_table(sa, kind, {}))
    if table is None:
        raise NoAnswerError("the SA has become busy")
    return table.whole()


class _Endpoint(NamedTuple):
    lid: int
    node_info: NodeInfo
    guid: int
    is_switch: bool


class _FarEnd(NamedTuple):
    endpoint: _Endpoint
    number: int


Links = dict[int, dict[int, _FarEnd]]
"""By a switch's LID, and its port."""
Rates = dict[tuple[int, int], Rate]
"""Of the Active ports, by LID and number."""


async def _read_links(sa: SaClient) -> Links:
    """The links that may be taken on trust. There are none where LIDs are shared, as they are by XDR's planes."""
    endpoints = {}
    for record in await _table(sa, NodeRecord):
        lid, info = record.lid, record.node_info
        if lid in endpoints or may_have_planes(info):
            return {}
        if is_unicast(lid):
            endpoints[lid] = _Endpoint(lid, info, info.node_guid, info.node_type == NodeType.SWITCH)
    peers = {(link.from_lid, link.from_port): (link.to_lid, link.to_port) for link in await _table(sa, LinkRecord)}
    found: Links = defaultdict(dict)
    for near, far in peers.items():
        if peers.get(far) == near != far and far[0] in endpoints:  # only a walk tells a loopback plug from a twin
            found[near[0]][near[1]] = _FarEnd(endpoints[far[0]], far[1])
    return found


async def _read_rates(sa: SaClient) -> Rates:
    infos = {(record.lid, record.port_num): record.port_info for record in await _table(sa, PortInfoRecord)}
    statuses = {port: link_status(info, infos.get((port[0], 0))) for port, info in infos.items()}
    return {port: status.rate for port, status in statuses.items() if status.state == _ACTIVE and status.rate.speed}


class _Confirming(Walk):
    def __init__(self, survey: Survey, depth: Depth, links: Links) -> None:
        super().__init__(survey, depth)
        self._links = links
        self._guids = {far.endpoint.lid: far.endpoint.guid for ports in links.values() for far in ports.values()}
        self._waiting: dict[int, list[tuple[Port, _FarEnd]]] = {}
        """By a switch that is being asked, the other links to it."""
        self._unconfirmed: set[int] = set()
        self._assumed: list[Port] = []
        """An end of each link between switches that has been taken for Active, and has no rate yet."""
        self.rates: Rates | None = None

    async def run(self) -> None:
        """Walk while the table of ports, which is by far the largest, is on its way."""
        if self.depth.both_ends:
            await super().run()
            return

        async def read_rates() -> None:
            self.rates = await _read_rates(self.survey.sa)

        await gather_all([read_rates(), super().run()])
        for near in self._assumed:
            if near.peer is None or near.info:
                continue
            rate = self._rate_between(near, near.peer)
            if rate and rate.speed is not QDR:
                _give_rate(rate, near, near.peer)
            else:
                await self._tasks.start(self._read_link(near, near.peer, is_active=rate is not None))
        await self._tasks.join()

    def _rate_between(self, near: Port, far: Port) -> Rate | None:
        """The SA's, if it has both ends Active at one rate."""
        rates = self.rates or {}
        rate = rates.get((near.endpoint.base_lid, near.number))
        return rate if rate == rates.get((far.endpoint.base_lid, far.number)) else None

    async def _read_link(self, near: Port, far: Port, *, is_active: bool) -> None:
        """Read a link after all. Of an Active one, it takes only one end to tell QDR from FDR10."""
        for end in [near] if is_active else [near, far]:
            await self.survey.read_port_info(end)
            self._is_to_cross(end)
        if is_active:
            _give_rate(near.rate, far)
        else:
            await self._cross(near)

    async def _read_ports(self, switch: Node) -> None:
        links = await self._trusted_links(switch)
        both_ends = self.depth.both_ends
        for number in range(1, switch.num_ports + 1):
            port, far = switch.port(number), links.get(number)
            if port.peer and not both_ends:
                continue
            if far and not both_ends:
                port.state = _ACTIVE
                if far.endpoint.is_switch:
                    self._assumed.append(port)
            else:
                await self.survey.read_port_info(port)
                if not self._is_to_cross(port):
                    continue
            if far and port.state == _ACTIVE:
                await self._follow(port, far)
            else:
                await self._tasks.start(self._cross(port))

    async def _trusted_links(self, switch: Node) -> dict[int, _FarEnd]:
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

    async def _follow(self, near: Port, far: _FarEnd) -> None:
        """Go over a trusted link. Only the first to lead to an endpoint costs an SMP."""
        _, node_info, guid, is_switch = far.endpoint
        if guid in self._unconfirmed:
            await self._tasks.start(self._read_and_cross(near))
        elif near.peer or (is_switch and guid in self.nodes):
            route = near.endpoint.address.route + HOPS[near.number]
            self._join(near, self._met(guid), node_info, far.number, route)
        elif guid in self._waiting:
            self._waiting[guid].append((near, far))
        else:
            if is_switch:
                self._waiting[guid] = []
            await self._tasks.start(self._confirm(near, far))

    async def _confirm(self, near: Port, far: _FarEnd) -> None:
        """Ask the far end for its PortInfo, and read on there if it is as the SA has it."""
        lid, node_info, guid, is_switch = far.endpoint
        address = Address(PERMISSIVE_LID, near.endpoint.address.route + HOPS[near.number], node_info.port_guid)
        entered, known = None, None
        try:
            check_hops(address.route)
            info = await Request(_GET_PORT_INFO, address, 0 if is_switch else far.number)
            if (info.lid, info.local_port_num) != (lid, far.number):
                self.contradictions.append((guid, near))
            elif is_switch or info.port_state == _ACTIVE:
                known = self._met(guid)
                entered = self._join(near, known, node_info, far.number, address.route)
            else:
                await self._tasks.start(self._read_and_cross(near))
        except NoAnswerError as error:
            self._unconfirmed.add(guid)
            await self.survey.read_port_info(near)
            if self._is_to_cross(near):
                self._fail_beyond(near, error, address)  # asking for its NodeInfo would double the wait
        except MadError:
            self._unconfirmed.add(guid)
            await self._tasks.start(self._read_and_cross(near))
        if entered:
            entered.endpoint.learn(info)
        for port, other in self._waiting.pop(guid, ()):
            await self._follow(port, other)
        if entered is None:
            return
        if not is_switch:
            if entered.rate.speed is QDR:
                await self.survey.read_fdr10(entered)
            _give_rate(entered.rate, near)
        await self._read(entered, first=not known)


def _give_rate(rate: Rate, *ends: Port) -> None:
    for end in ends:
        if end.info is None:
            end.rate = rate
