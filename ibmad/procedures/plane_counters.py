"""Keeps the traffic of an XDR adapter whose planes share a LID from being counted once for each plane.

Each plane is asked for by its number. No source says whether the agent then counts that plane or the whole cable, so
the counters themselves must tell: if they are one set, they never fall from one reading to the next, whichever
plane is asked for.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from itertools import pairwise
from typing import Any

from ibmad.engine.tasks import together
from ibmad.fabric.counters import Counters
from ibmad.fabric.model import Node, Port
from ibmad.wire.perf import TRAFFIC_COUNTERS

ReadAgain = Callable[[Port], Awaitable[Counters | None]]
_NO_TRAFFIC: dict[str, Any] = dict.fromkeys(TRAFFIC_COUNTERS)


async def count_traffic_once(ports: Iterable[Port], read: ReadAgain) -> None:
    """Where an adapter gives one set of counters for all planes, only the first plane keeps the traffic."""
    by_lid: dict[tuple[Node, int], list[Port]] = {}
    for port in ports:
        if port.counters and not port.node.is_switch and (port.counters.port_xmit_data or port.counters.port_rcv_data):
            by_lid.setdefault((port.node, port.lid), []).append(port)
    await together(_settle(planes, read) for planes in by_lid.values() if len(planes) > 1)


async def _settle(planes: list[Port], read: ReadAgain) -> None:
    readings = [port.counters for port in planes if port.counters]
    if not _never_fall(sorted(readings, key=lambda counters: counters.time)):
        return
    first, *others = sorted(planes, key=lambda port: port.number)
    # In quick succession, lest busy planes outgrow their differences in between.
    again = [await read(port) for port in (first, others[-1], first)]
    if _never_fall([counters for counters in again if counters]):
        for port in others:
            if port.counters:
                port.counters = port.counters._replace(**_NO_TRAFFIC)


def _never_fall(readings: list[Counters]) -> bool:
    return not any(later.fell_since(earlier) for earlier, later in pairwise(readings))
