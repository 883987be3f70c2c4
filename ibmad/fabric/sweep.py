"""Whole-fabric reads, with each node asked for more as soon as discovery has found it."""

from __future__ import annotations

from ibmad.fabric import perf
from ibmad.fabric.discovery import Depth, discover
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.survey import Survey


async def with_counters(survey: Survey) -> Fabric:
    fabric = await discover(survey, Depth(visit=perf.read_endpoint))
    fabric.failures += perf.disown_shared(fabric)
    fabric.read |= {"counters"}
    return fabric


async def in_full(survey: Survey, *, traffic: bool) -> Fabric:
    """All that the checks need."""

    async def visit(survey: Survey, endpoint: Port) -> None:
        await perf.read_endpoint(survey, endpoint, traffic=traffic)

    fabric = await discover(survey, Depth(both_ends=True, switch_info=traffic, visit=visit))
    fabric.failures += perf.disown_shared(fabric)
    fabric.read |= {"ports", "counters"}
    return fabric
