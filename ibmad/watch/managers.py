"""The subnet managers from sweep to sweep, and their metrics."""

from __future__ import annotations

from collections import deque

from ibmad.fabric.managers import STUCK_AFTER, AllowedHosts, Managers, Pulse, pulse_of
from ibmad.fabric.model import Fabric
from ibmad.text import guid_text
from ibmad.watch.exposition import Metrics


class Pulses:
    def __init__(self) -> None:
        self._kept: deque[Pulse] = deque()

    def take(self, fabric: Fabric) -> Pulse | None:
        """Note this sweep's, and return the latest that is old enough to judge by."""
        if (now := pulse_of(fabric)) is None:
            return None
        self._kept.append(now)
        while len(self._kept) > 1 and now.time - self._kept[1].time >= STUCK_AFTER:
            self._kept.popleft()
        return self._kept[0] if now.time - self._kept[0].time >= STUCK_AFTER else None


def add_managers(metrics: Metrics, found: Managers, allowed: AllowedHosts) -> None:
    for state in ("master", "standby"):
        metrics.add("ibmad_sm_managers", "Subnet managers in this state.", len(found.in_state(state)), state=state)
    # Ports that share a GUID would share their series.
    for guid, manager in {manager.port.guid: manager for manager in found.managers}.items():
        labels = {"guid": guid_text(guid), "host": manager.host}
        metrics.add("ibmad_sm_info", "A subnet manager.", 1, **labels, lid=manager.port.lid, state=manager.state)
        metrics.add("ibmad_sm_priority", "Its priority, from 0 to 15.", manager.priority, **labels)
        metrics.add("ibmad_sm_activity_total", "Its ActCount.", manager.act_count, **labels)
        if manager.state != "master":
            continue
        metrics.add("ibmad_sm_master", "The manager that is master.", 1, **labels)
        if manager.activity:
            metrics.add("ibmad_sm_stuck", "Whether the master seems stuck.", int(bool(manager.stuck)), **labels)
        if allowed:
            misplaced = int(not allowed.allow(manager.port))
            metrics.add("ibmad_sm_misplaced", "Whether the master runs outside --expect-sm.", misplaced, **labels)
