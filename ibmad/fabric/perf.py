"""Reads counters with as few MADs as each agent's capabilities allow."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from ibmad.engine.request import Operation, Request, class_port_info, getter
from ibmad.engine.tasks import together
from ibmad.errors import MadError, NotSentError, RefusedError
from ibmad.fabric.counters import Counters
from ibmad.fabric.model import Fabric, Failure, Port
from ibmad.fabric.survey import Survey
from ibmad.transport import Address
from ibmad.wire.mad import Method, data_offset, is_unicast, is_unsupported
from ibmad.wire.perf import (
    ALL_PORTS,
    COUNTERS,
    EVENT_COUNTERS,
    TRAFFIC_COUNTERS,
    CounterSet,
    PerfAttribute,
    PerfCapability,
    PerfCapability2,
    PortCounters,
    PortCountersExtended,
)
from ibmad.wire.port_codes import PortState

NO_LID = "no-lid"
SHARED_LID = "shared-lid"
_FULL = (1 << 64) - 1
_NO_TRAFFIC = (None,) * len(TRAFFIC_COUNTERS)
_SELECT = list(map(CounterSet.packer("port_select").pack, range(256)))

_GET_CAPABILITIES = class_port_info(PerfAttribute)
_GET_BASIC = getter(PortCounters)


class UnaddressedError(NotSentError):
    kind = NO_LID


def _extended_reader(names: tuple[str, ...]) -> Operation[tuple[Any, ...]]:
    unpack, offset = PortCountersExtended.packer(*names).unpack_from, data_offset(PortCountersExtended.FRAME)
    return Operation.on(PortCountersExtended, Method.GET, lambda mad: unpack(mad, offset))


class Agent(NamedTuple):
    """What a performance agent's capability masks come to."""

    sums: bool
    extended: Operation[tuple[Any, ...]] | None
    """Reads those of the 64-bit counters that exist."""
    ietf: bool
    wide_events: bool
    events: tuple[str | None, ...]
    """EVENT_COUNTERS, with None for those that PortCounters lacks here."""
    event_bits: int
    quiet: tuple[int | None, ...]


@cache
def agent_with(mask: int, mask2: int) -> Agent:
    extended = bool(mask & (PerfCapability.EXTENDED_WIDTH | PerfCapability.EXTENDED_WIDTH_NO_IETF))
    wide = extended and bool(mask2 & PerfCapability2.ADDITIONAL_PORT_COUNTERS_EXTENDED)
    needs = {"port_xmit_wait": PerfCapability.PORT_XMIT_WAIT, "qp1_dropped": PerfCapability.QP1_DROPPED}
    events = tuple(name if name not in needs or mask & needs[name] else None for name in EVENT_COUNTERS)
    return Agent(
        sums=bool(mask & PerfCapability.ALL_PORT_SELECT),
        extended=_extended_reader(COUNTERS if wide else TRAFFIC_COUNTERS) if extended else None,
        ietf=bool(mask & PerfCapability.EXTENDED_WIDTH),
        wide_events=wide,
        events=events,
        event_bits=PortCounters.mask_of(*filter(None, events)),
        quiet=tuple(0 if name else None for name in events),
    )


def routed_address(survey: Survey, port: Port) -> Address:
    """Where this port's general services are, if a packet can get there."""
    endpoint = port.endpoint
    if not is_unicast(endpoint.base_lid) and not endpoint.gid:
        raise UnaddressedError("it has no LID: is a subnet manager running?")
    if endpoint.guid != survey.local.guid:
        if survey.local.state < PortState.ARMED:
            raise UnaddressedError(f"the local port is in {survey.local.state.label}: is a subnet manager running?")
        if endpoint.number and endpoint.state and endpoint.state < PortState.ARMED:
            raise UnaddressedError(f"a port in {endpoint.state.label} answers only SMPs")
    return endpoint.gmp_address


async def agent_of(endpoint: Port, address: Address) -> Agent:
    if endpoint.perf_capabilities is None:
        try:
            info = await Request(_GET_CAPABILITIES, address)
            endpoint.perf_capabilities = info.capability_mask, info.capability_mask2
        except RefusedError as error:
            if not is_unsupported(error.status):
                raise
            endpoint.perf_capabilities = 0, 0
    return agent_with(*endpoint.perf_capabilities)


async def read_counters(survey: Survey, ports: list[Port], *, traffic: bool = True) -> None:
    """Fill in `counters` on ports of one endpoint. Without `traffic`, the data and packet counts may be left out."""
    for port in ports:
        port.counters = None
    try:
        address = routed_address(survey, ports[0])
        agent = await agent_of(ports[0].endpoint, address)
    except MadError as error:
        survey.fail(error, *ports)
        return
    quiet = None
    if agent.sums and len(ports) > 2 and not (traffic and (agent.wide_events or not agent.extended)):
        quiet = await _quiet_since(agent, address)
    if quiet is not None and not traffic:
        zeros = (0,) * len(EVENT_COUNTERS) if agent.wide_events else agent.quiet
        counters = Counters._make((*_NO_TRAFFIC, *zeros, (), quiet))
        for port in ports:
            port.counters = counters
        return
    for port in ports:
        try:
            port.counters = await _read_port(agent, address, _SELECT[port.number], quiet is not None, traffic)
        except MadError as error:
            survey.fail(error, port)


async def _quiet_since(agent: Agent, address: Address) -> float | None:
    """The time at which all ports' event counters summed to zero, which saves asking each."""
    try:
        if agent.wide_events and agent.extended:
            wide = Request(agent.extended, address, 0, _SELECT[ALL_PORTS])
            return None if any((await wide)[len(TRAFFIC_COUNTERS) :]) else wide.sent_at
        basic = Request(_GET_BASIC, address, 0, _SELECT[ALL_PORTS])
        return None if (await basic).bits & agent.event_bits else basic.sent_at
    except MadError:
        return None  # each port is then asked, and reports its own failure


async def _read_port(agent: Agent, address: Address, select: bytes, quiet: bool, traffic: bool) -> Counters:
    flow: tuple[int | None, ...] = _NO_TRAFFIC
    saturated: tuple[str, ...] = ()
    events = agent.quiet
    if not agent.wide_events and not quiet:
        request = Request(_GET_BASIC, address, 0, select)
        basic = await request
        time = request.sent_at
        if basic.bits & agent.event_bits:
            events = tuple([getattr(basic, name) if name else None for name in agent.events])
            saturated = _stopped(basic, filter(None, agent.events))
        if traffic and not agent.extended:
            flow = tuple([getattr(basic, name, None) for name in TRAFFIC_COUNTERS])
            saturated += _stopped(basic, TRAFFIC_COUNTERS[:4])
    if agent.extended and (traffic or agent.wide_events):
        extended = Request(agent.extended, address, 0, select)
        flow = await extended
        time = extended.sent_at
        if not agent.ietf:
            flow = (*flow[:4], None, None, None, None, *flow[8:])
        if _FULL in flow:
            saturated += tuple(name for name, value in zip(COUNTERS, flow, strict=False) if value == _FULL)
        if agent.wide_events:
            events = ()
    return tuple.__new__(Counters, (*flow, *events, saturated, time))


def _stopped(basic: PortCounters, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if getattr(basic, name) == (1 << PortCounters.FIELDS[name].width) - 1)


def counted_ports(endpoint: Port) -> list[Port]:
    return endpoint.node.linked_ports if endpoint.node.is_switch else [endpoint]


async def read_endpoint(survey: Survey, endpoint: Port, *, traffic: bool = True) -> None:
    if ports := counted_ports(endpoint):
        await read_counters(survey, ports, traffic=traffic)


async def read_each(survey: Survey, ports: Iterable[Port], *, traffic: bool = True) -> None:
    by_endpoint: dict[Port, list[Port]] = {}
    for port in ports:
        by_endpoint.setdefault(port.endpoint, []).append(port)
    await together(read_counters(survey, group, traffic=traffic) for group in by_endpoint.values())


def disown_shared(fabric: Fabric) -> list[Failure]:
    """Where two ports have one LID, nobody can tell whose counters came back."""
    failures = []
    for lid, endpoints in fabric.shared_lids():
        for ports in filter(None, map(counted_ports, endpoints)):
            for port in ports:
                port.counters = None
            reason = "another port has the same LID, so the counters may be either's"
            failures.append(Failure(SHARED_LID, "PortCounters", f"LID {lid}", reason, tuple(ports)))
    return failures
