"""Calls about the whole fabric."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ibmad.connection.base import Base
from ibmad.fabric.facets import COUNTERS, INVENTORY, ROUTES, Facet, usual
from ibmad.fabric.model import Fabric
from ibmad.fabric.targets import TargetLike

if TYPE_CHECKING:
    from ibmad.audit import AuditOptions, Report
    from ibmad.audit.declaration import Check
    from ibmad.procedures.scope import Scope
    from ibmad.procedures.trace import Trace


class SubnetCalls(Base):
    def discover(self, *, counters: bool = False) -> Fabric:
        """Every node and link; with `counters`, every linked port's counters too."""
        from ibmad.connection.sweeping import sweep

        return sweep(self, [COUNTERS] if counters else [], switch_info=not counters)

    def sweep(
        self,
        *facets: Facet[Any],
        scope: Scope | TargetLike | None = None,
        counters: bool = True,
        traffic: bool = True,
        cables: bool = False,
    ) -> Fabric:
        """These facets; with none, all that an audit needs. A `scope` is some targets, nodes, ports or links."""
        from ibmad.connection.sweeping import sweep

        wanted = [facet for facet in facets or usual() if counters or facet is not COUNTERS]
        return sweep(self, wanted, scope, traffic=traffic, cables=cables)

    def sweep_like(self, old: Fabric) -> Fabric:
        """A sweep to compare with `old`: with routes, inventory and cables if that holds them."""
        from ibmad.connection.sweeping import sweep_like

        return sweep_like(self, old)

    def inventory(self, target: TargetLike | None = None, *, cables: bool = False) -> Fabric:
        """The whole fabric, or one node alone, with `hardware` filled in on each node."""
        from ibmad.connection.sweeping import inventory

        return inventory(self, target, cables=cables)

    def add_inventory(self, fabric: Fabric, *, cables: bool = False) -> None:
        from ibmad.connection.sweeping import add

        add(self, fabric, INVENTORY, cables=cables)

    def add_routes(self, fabric: Fabric) -> None:
        """Read the forwarding tables of a fabric from `sweep`."""
        from ibmad.connection.sweeping import add

        add(self, fabric, ROUTES)

    def audit(
        self,
        options: AuditOptions | None = None,
        *,
        interval: float | None = None,
        routes: bool = False,
        inventory: bool = False,
        facets: Iterable[Facet[Any]] = (),
        checks: Iterable[Check] = (),
    ) -> Report:
        """With `interval`, counters are read twice, so many seconds apart.

        `facets` are optional ones to read, and `checks` your own. Without the inventory no baseboard or vendor-class
        MAD is sent.
        """
        from dataclasses import replace

        from ibmad.audit import AuditOptions
        from ibmad.connection.auditing import audit

        options = options or AuditOptions()
        flagged = [facet for facet, asked in ((ROUTES, routes), (INVENTORY, inventory)) if asked]
        return audit(self, replace(options, checks=(*options.checks, *checks)), [*facets, *flagged], interval)

    def trace(self, source: TargetLike, destination: TargetLike) -> Trace:
        """The links that the forwarding tables send a packet over, as far as it gets."""
        from ibmad.procedures.trace import trace

        return self.run(lambda survey: trace(survey, source, destination))
