"""Asks switches whether they route adaptively.

Many never answer. Silence leaves a switch's setting unknown and is no failure, so as little as possible is waited for.
"""

from __future__ import annotations

from collections.abc import Iterable

from ibmad.engine.request import Operation, Request, parser
from ibmad.engine.tasks import gather_all, together
from ibmad.errors import MadError, NoAnswerError
from ibmad.fabric import facets
from ibmad.fabric.model import Node
from ibmad.wire.adaptive import ARInfo
from ibmad.wire.mad import Method
from ibmad.wire.mellanox import may_be_mellanox

FIRST_BATCH = 3
LATER_BATCH = 32

_GET_ONCE = Operation.on(ARInfo, Method.GET, parser(ARInfo), optional=True, repeatable=False)


async def read_ar_info(switches: Iterable[Node]) -> None:
    by_model: dict[int, list[Node]] = {}
    for switch in switches:
        switch.records = {facet: record for facet, record in switch.records.items() if facet is not facets.ROUTES}
        if may_be_mellanox(switch.vendor_id, switch.device_id):
            by_model.setdefault(switch.device_id, []).append(switch)
    await together(_read_model(alike) for alike in by_model.values())


async def _read_model(switches: list[Node]) -> None:
    """A batch at a time, until one is wholly silent. Where others answer, silence may be loss and gets a second try."""
    silent: list[Node] = []
    start, size = 0, FIRST_BATCH
    while batch := switches[start : start + size]:
        missed = await _silent_among(batch)
        if len(missed) == size or len(missed) == len(switches):
            break
        silent += missed
        start, size = start + size, LATER_BATCH
        if len(silent) > LATER_BATCH:
            return
    await _silent_among(silent)


async def _silent_among(switches: list[Node]) -> list[Node]:
    replies = await gather_all(_replies(switch) for switch in switches)
    return [switch for switch, replied in zip(switches, replies, strict=True) if not replied]


async def _replies(switch: Node) -> bool:
    try:
        facets.ROUTES.put(switch, await Request(_GET_ONCE, switch.ports[0].address))
    except MadError as error:
        return not isinstance(error, NoAnswerError)
    return True
