"""Link quality on a slow clock of its own: read a few nodes at a time, between the sweeps of the counters."""

from __future__ import annotations

import time
from collections import deque
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ibmad.engine.tasks import together
from ibmad.fabric import facets
from ibmad.fabric.diff.outages import link_downed
from ibmad.fabric.model import Fabric, Failure, Node, Port, PortKey, port_key
from ibmad.fabric.quality.limits import (
    DEFAULT_LIMITS,
    BerLimits,
    Verdict,
    judge_signal,
    module_faults,
    verdict_of,
    worst_of,
)
from ibmad.fabric.quality.records import BitErrorRates, LinkQuality
from ibmad.hardware import phy
from ibmad.hardware.port_map import Boards, PortMaps
from ibmad.procedures.survey import Survey

if TYPE_CHECKING:
    from ibmad.connection import Connection

PHY_INTERVAL = 300.0
NODES_AT_ONCE = 64
"""With a request at each, they fill the engine's window."""

_Key = tuple[PortKey, PortKey]


class QualityReading(NamedTuple):
    total: LinkQuality
    """Since the port's counters were cleared."""
    recent: LinkQuality | None
    """Since the reading before, if there was one."""
    time: float
    """In seconds since 1970."""
    signal: Verdict
    """On both stretches of time."""
    verdict: Verdict
    """On the signal and the module."""

    @property
    def ber(self) -> BitErrorRates | None:
        """The most recent that there is."""
        return (self.recent and self.recent.ber) or self.total.ber


class _Held(NamedTuple):
    reading: QualityReading
    failures: list[Failure]
    due: float
    downs: int | None


class QualityWatch:
    """Each port's last reading. It outlasts a discovery, unless the link is gone or leads elsewhere."""

    def __init__(self, interval: float = PHY_INTERVAL, limits: BerLimits = DEFAULT_LIMITS) -> None:
        self.interval = interval
        """The seconds between two readings of a port."""
        self.limits = limits
        """The limits by which it judges bit error rates."""
        self.readings: dict[Port, QualityReading] = {}
        """By the ports of the fabric that it was last laid over."""
        self.pending = 0
        """How many of that fabric's ports have no reading yet."""
        self._held: dict[_Key, _Held] = {}
        self._port_maps = PortMaps()
        self._boards: Boards = {}
        self._has_gone_round = False

    def read(self, ib: Connection, fabric: Fabric, seconds: float = inf) -> None:
        """Read the nodes that are due, the longest overdue first. No node is begun after `seconds`."""
        clock = ib.engine.transport.now
        started = clock()
        by_node: dict[Node, list[Port]] = {}
        due = {port: when for key, port in _watched(fabric).items() if (when := self._due(key, port)) <= started}
        for port in sorted(due, key=due.__getitem__):
            by_node.setdefault(port.node, []).append(port)
        waiting = deque(by_node.values())

        async def work(survey: Survey) -> None:
            while waiting and clock() < started + seconds:
                await self._read_ports(survey.anew(), waiting.popleft(), started)

        if waiting:
            self._port_maps.lay_over(fabric)
            ib.run(lambda survey: together(work(survey.about(facets.PHY)) for _ in range(NODES_AT_ONCE)))
        self._has_gone_round |= not waiting

    def lay_over(self, fabric: Fabric) -> None:
        """Put the readings on the fabric's ports and their failures among its own, and forget all others.

        Until every port has had its first turn the facet counts as not read, and not as unknown port by port.
        """
        ports = _watched(fabric)
        self._held = {key: held for key, held in self._held.items() if key in ports}
        self.readings = {ports[key]: held.reading for key, held in self._held.items()}
        self.pending = len(ports) - len(self._held)
        self._port_maps.lay_over(fabric)
        failed: dict[Failure, list[Port]] = {}
        for key, held in self._held.items():
            facets.PHY.put(ports[key], held.reading.total)
            for failure in held.failures:
                failed.setdefault(failure, []).append(ports[key])
        others = [failure for failure in fabric.failures if failure.unknown is not facets.PHY]
        fabric.failures = others + [failure._replace(ports=tuple(at)) for failure, at in failed.items()]
        if self._has_gone_round:
            fabric.read.add(facets.PHY)

    def _due(self, key: _Key, port: Port) -> float:
        held = self._held.get(key)
        if held is None or held.downs != link_downed(port):  # after a down it may be another cable
            return -inf
        return held.due

    async def _read_ports(self, survey: Survey, ports: list[Port], started: float) -> None:
        await phy.read_ports(survey, ports, phy.Extent.BRIEF, boards=self._boards)
        for port in ports:
            total = facets.PHY.of(port) or LinkQuality(unread=True)
            key = _key(port)
            before = self._held.get(key)
            recent = total.since(before.reading.total) if before else None
            failures = [
                failure._replace(ports=(), error=None)  # both would keep an old topology alive
                for failure in survey.failures
                if port in failure.ports or port.endpoint in failure.ports
            ]
            reading = self._judged(port, total, recent)
            self._held[key] = _Held(reading, failures, started + self.interval, link_downed(port))

    def _judged(self, port: Port, total: LinkQuality, recent: LinkQuality | None) -> QualityReading:
        signal = verdict = judge_signal(total, self.limits, end=port, present=[recent] if recent else [])
        if faults := module_faults(total.module, end=port):
            verdict = worst_of([signal, verdict_of(faults)])
        return QualityReading(total, recent, time.time(), signal, verdict)


def _watched(fabric: Fabric) -> dict[_Key, Port]:
    """The linked ports, but for SHARP's, which have no cable, and those that a shared GUID would mix up."""
    by_key: dict[_Key, list[Port]] = {}
    for port in fabric.ports():
        if not port.serves_sharp:
            by_key.setdefault(_key(port), []).append(port)
    return {key: ports[0] for key, ports in by_key.items() if len(ports) == 1}


def _key(port: Port) -> _Key:
    return port_key(port), port_key(port.peer or port)
