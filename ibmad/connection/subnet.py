"""Calls about the whole fabric."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ibmad.connection.base import Base
from ibmad.engine.tasks import Procedure, together
from ibmad.errors import FailureKind
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.fabric.targets import TargetLike
from ibmad.procedures.identity import at_own_lids
from ibmad.procedures.locate import locate_routed
from ibmad.procedures.survey import Survey

if TYPE_CHECKING:
    from ibmad.audit import AuditOptions, Report
    from ibmad.procedures.trace import Trace


class SubnetCalls(Base):
    def discover(self, *, counters: bool = False) -> Fabric:
        """Every node and link; with `counters`, every linked port's counters too."""
        from ibmad.procedures import discovery, sweep

        if counters:
            return self._whole(sweep.with_counters)
        return self._whole(lambda survey: discovery.discover(survey, discovery.Depth(switch_info=True)))

    def sweep(self, *, counters: bool = True, traffic: bool = True) -> Fabric:
        """All that an audit needs: both ends of every link, and the counters."""
        from ibmad.procedures import sweep

        return self._whole(lambda survey: sweep.in_full(survey, counters=counters, traffic=traffic))

    def sweep_like(self, old: Fabric) -> Fabric:
        """A sweep to compare with `old`: with routes, inventory and cables if that holds them."""
        fabric = self.sweep(traffic=False)
        if facets.ROUTES in old.read:
            self.add_routes(fabric)
        if facets.INVENTORY in old.read:
            self.add_inventory(fabric, cables=any(node.hardware and node.hardware.cables for node in old.nodes))
        return fabric

    def _whole(self, procedure: Callable[[Survey], Procedure[Fabric]]) -> Fabric:
        fabric = self.run(procedure)
        fabric.source = fabric.taken_from = self.source
        return fabric

    def inventory(self, target: TargetLike | None = None, *, cables: bool = False) -> Fabric:
        """The whole fabric, or one node alone, with `hardware` filled in on each node."""
        if target is None:
            fabric = self.discover()
        else:
            port, failures = self.run(lambda survey: _alone(survey, target))
            fabric = Fabric([port.node], failures, source=self.source)
        self.add_inventory(fabric, cables=cables)
        return fabric

    def add_inventory(self, fabric: Fabric, *, cables: bool = False) -> None:
        from ibmad.hardware.inventory import take_inventory

        shared = {port.node for _, ports in fabric.shared_lids() for port in ports}
        nodes = [node for node in fabric.nodes if not node.is_aggregation_node or len(fabric.nodes) == 1]
        reason = "another port has the same LID, so either might answer"
        fabric.failures += [
            Failure(FailureKind.SHARED_LID, "inventory", "", reason, (node.endpoints[0],), unknown=facets.INVENTORY)
            for node in shared
        ]

        async def take(survey: Survey, node: Node) -> None:
            # LIDs may have moved since the fabric was discovered.
            if await at_own_lids(
                survey.about(facets.INVENTORY), [max(node.endpoints, key=lambda port: port.state or 0)]
            ):
                await take_inventory(survey, node, cables=cables)

        self._add(fabric, lambda survey: (take(survey, node) for node in nodes if node not in shared))
        fabric.read.add(facets.INVENTORY)

    def _add(self, fabric: Fabric, procedures: Callable[[Survey], Iterable[Procedure[None]]]) -> None:
        async def run(survey: Survey) -> None:
            await together(procedures(survey))
            fabric.failures += survey.failures

        self.run(run)

    def audit(
        self,
        options: AuditOptions | None = None,
        *,
        interval: float | None = None,
        routes: bool = False,
        inventory: bool = False,
    ) -> Report:
        """With `interval`, counters are read twice, so many seconds apart.

        Without `inventory` no baseboard or vendor-class MAD is sent.
        """
        from dataclasses import replace

        from ibmad.audit import AuditOptions, run_checks
        from ibmad.procedures import sweep

        options = options or AuditOptions()
        if interval is not None:
            # A whole sweep each time, so that a LID that moves in between cannot mix up two ports.
            options = replace(options, first_sample=self._whole(lambda s: sweep.with_counters(s, traffic=False)))
            self.pause(interval)
        partitions = "partition" not in options.skip
        fabric = self._whole(lambda survey: sweep.in_full(survey, traffic=False, partitions=partitions))
        if routes:
            self.add_routes(fabric)
        if inventory:
            self.add_inventory(fabric)
            self._add_cables(fabric, run_checks(fabric, options))
        return run_checks(fabric, options)

    def add_routes(self, fabric: Fabric) -> None:
        """Read the forwarding tables of a fabric from `sweep`."""
        from ibmad.audit import Audit
        from ibmad.fabric.diff import first_routing_change
        from ibmad.fabric.paths import Paths
        from ibmad.procedures import forwarding

        self._add(fabric, lambda survey: [forwarding.read_tables(survey, fabric)])
        fabric.paths = Paths(fabric)
        if turns := fabric.paths.turns_in_doubt():
            self._add(fabric, lambda survey: [forwarding.read_lanes(survey, fabric, turns)])
        fabric.read.add(facets.ROUTES)
        if Audit(fabric).finds_fault(facets.ROUTES) and (change := first_routing_change(fabric, self.discover())):
            # Tables of a later topology than the sweep's show faults that were never there.
            reason = f"the fabric changed while the tables were read: {change.message}"
            fabric.failures.append(
                Failure(FailureKind.CHANGED, "LinearForwardingTable", "", reason, unknown=facets.ROUTES)
            )
            fabric.paths = None
            for switch in fabric.switches:
                switch.forwarding = None

    def trace(self, source: TargetLike, destination: TargetLike) -> Trace:
        """The links that the forwarding tables send a packet over, as far as it gets."""
        from ibmad.procedures.trace import trace

        return self.run(lambda survey: trace(survey, source, destination))

    def _add_cables(self, fabric: Fabric, report: Report) -> None:
        """Only the cables that findings are about are worth reading."""
        from ibmad.hardware.inventory import Stocktaking

        wanted: dict[Node, set[int]] = {}
        for port in (port for finding in report.findings for port in finding.ports):
            if isinstance(port, Port) and port.number and port.node.is_switch and port.node.hardware:
                wanted.setdefault(port.node, set()).add(port.number)
        self._add(fabric, lambda s: (Stocktaking(s, node).take_cables(ports) for node, ports in wanted.items()))


async def _alone(survey: Survey, target: TargetLike) -> tuple[Port, list[Failure]]:
    return await locate_routed(survey, target), survey.failures
