"""Follows a transmit wait off a job's links, to where another job's traffic causes it."""

from __future__ import annotations

from ibmad.engine.tasks import sleep, together
from ibmad.errors import MadError
from ibmad.fabric.backpressure import leaves_the_job, worst
from ibmad.fabric.load import Load
from ibmad.fabric.model import Port
from ibmad.fabric.traffic import rates_of
from ibmad.procedures import perf
from ibmad.procedures.identity import check_lid, identify
from ibmad.procedures.job import Explorer
from ibmad.procedures.survey import Survey

MOST_HOPS = 5
"""As many switches as a path through three tiers has."""


async def chase(survey: Survey, entry: Port, seconds: float, limit: float) -> list[Load]:
    """From the switch port that a waiting link leads into, the worst port of each switch in turn.

    Nobody knows where other jobs send, so it is a likely trail. What cannot be read ends it.
    """
    trail: list[Load] = []
    try:
        switch = (await identify(survey, entry.endpoint.address)).node
        explorer = Explorer(survey, [switch], None)
        entry = switch.port(entry.number)
        while len(trail) < MOST_HOPS and (load := worst(await _loads(survey, entry, seconds), limit)):
            await explorer.cross(load.port)
            trail.append(load)
            if load.port.peer is None or not leaves_the_job(load):
                break
            entry = load.port.peer
    except MadError:
        pass
    return trail


async def _loads(survey: Survey, entry: Port, seconds: float) -> list[Load]:
    """Of the switch's other ports."""
    switch = entry.node
    await check_lid(survey, entry)
    others = [switch.port(number) for number in range(1, switch.num_ports + 1) if number != entry.number]
    await together(map(survey.read_port_info, others))
    ports = [port for port in others if port.is_linked]
    await perf.read_each(survey, ports)
    before = {port: port.counters for port in ports}
    await sleep(seconds)
    await perf.read_each(survey, ports)
    rates = {port: rates_of(port, then, port.counters) for port, then in before.items() if then and port.counters}
    return [Load(port, found.xmit_wait, found.xmit_share) for port, found in rates.items() if found]
