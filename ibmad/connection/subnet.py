"""Calls about the whole fabric."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ibmad.connection.base import Base
from ibmad.engine.tasks import Procedure
from ibmad.fabric.model import Fabric
from ibmad.fabric.survey import Survey

if TYPE_CHECKING:
    from ibmad.audit import AuditOptions, Report


class SubnetCalls(Base):
    def discover(self, *, counters: bool = False) -> Fabric:
        """Every node and link; with `counters`, every linked port's counters too."""
        from ibmad.fabric import discovery, sweep

        if counters:
            return self._whole(sweep.with_counters)
        return self._whole(lambda survey: discovery.discover(survey, discovery.Depth(switch_info=True)))

    def sweep(self, *, traffic: bool = True) -> Fabric:
        """All that an audit needs: both ends of every link, and the counters."""
        from ibmad.fabric import sweep

        return self._whole(lambda survey: sweep.in_full(survey, traffic=traffic))

    def _whole(self, procedure: Callable[[Survey], Procedure[Fabric]]) -> Fabric:
        fabric = self.run(procedure)
        fabric.source = self.source
        return fabric

    def audit(self, options: AuditOptions | None = None) -> Report:
        from ibmad.audit import run_checks

        return run_checks(self.sweep(traffic=False), options)
