"""Ties each facet to what reads it: one row of `READERS`.

The checks and the vendor registers are loaded where they are used, since they would add a tenth to a plain discovery.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from ibmad.connection.base import Base
from ibmad.engine.tasks import Procedure, together
from ibmad.errors import InputError
from ibmad.fabric import facets
from ibmad.fabric.facets import Facet
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.procedures import managers, multicast, partitions
from ibmad.procedures.counters import perf
from ibmad.procedures.routing.forwarding import changed_since, read_lanes, read_tables
from ibmad.procedures.survey import Survey, Visit
from ibmad.wire.smp_tables import LinearForwardingTable

if TYPE_CHECKING:
    from ibmad.audit import Audit


class Detail(NamedTuple):
    """How much of its facets a sweep reads."""

    traffic: bool = True
    """The data and packet counts, besides the error counters."""
    cables: bool = False
    """Each cable's module, with the inventory."""
    whole_p_keys: bool = False
    """Every block of each P_Key table. Without it, a table is read past its first gap only where it seems at fault."""


class Filling(NamedTuple):
    """A fabric that has been discovered, and is now being filled."""

    ib: Base
    fabric: Fabric
    audit: Audit | None = None
    """The audit that will judge it, whose work a reader may share."""

    def judge(self) -> Audit:
        from ibmad.audit import Audit

        return self.audit or Audit(self.fabric)

    def run(self, facet: Facet[Any], procedure: Callable[[Survey], Procedure[None]]) -> None:
        """Run a procedure. What fails is added to the fabric, as leaving the facet unknown."""

        async def read(survey: Survey) -> None:
            await procedure(survey.about(facet))
            self.fabric.failures += survey.failures

        self.ib.run(read)

    def read(self, facet: Facet[Any], procedure: Callable[[Survey, Fabric], Procedure[None]]) -> None:
        self.run(facet, lambda survey: procedure(survey, self.fabric))


class FacetReader(NamedTuple):
    """The steps that read a facet, in their order."""

    read_endpoint: Visit | None = None
    """For each endpoint, as soon as discovery has found it."""
    read_fabric: Callable[[Survey, Fabric], Procedure[None]] | None = None
    """Once, after discovery."""
    afterwards: Callable[[Filling], None] | None = None
    """For what takes several runs, or the audit's judgement."""


def reader_of(facet: Facet[Any], detail: Detail) -> FacetReader:
    if facet in READERS:
        return READERS[facet](detail)
    # Without a row, a module of the facet's name may read it.
    names = [f"ibmad.{package}.{facet.identifier}" for package in ("procedures", "hardware")]
    for name in filter(find_spec, names):
        module = import_module(name)
        reader = FacetReader(getattr(module, "read_endpoint", None), getattr(module, "read_fabric", None))
        if any(reader):
            return reader
    raise InputError(f"nothing reads the facet {facet.name}: give it a row in ibmad.connection.readers.READERS")


def _disown_shared_counters(filling: Filling) -> None:
    filling.fabric.failures += perf.disown_shared(filling.fabric)
    if filling.fabric.has_planes:
        filling.run(facets.COUNTERS, lambda survey: perf.settle_planes(survey, filling.fabric.endpoints()))


def _confirm_partition_faults(filling: Filling) -> None:
    """Read past the gaps where a missing key may lie: in the host's table, its switch port's, or a partner's.

    A fault that lies wholly behind a gap shows only in the packets that it costs, so those make a link suspect too.
    """
    audit = filling.judge()
    faults = partial(audit.faults, facets.PARTITIONS)

    def at_fault() -> list[Port]:
        return list(dict.fromkeys(end for fault in faults() for end in fault.ports if isinstance(end, Port)))

    def read(ports: list[Port]) -> None:
        tables = [port for port in ports if port.p_keys is not None]
        filling.run(facets.PARTITIONS, lambda survey: partitions.read_again_whole(survey, tables))
        audit.forget(facets.PARTITIONS)

    suspects = dict.fromkeys([*at_fault(), *partitions.ends_that_drop(filling.fabric)])
    if not suspects:
        return
    read(list(suspects))
    lacks_partner = any(fault.severity == "warning" for fault in faults())
    if lacks_partner:
        read([port for port in filling.fabric.endpoints() if port not in suspects])
        # Keys that have only now been found may be ones that a switch port seems to drop.
        read([port for port in at_fault() if port not in suspects])


def _read_routes(filling: Filling) -> None:
    fabric = filling.fabric
    audit = filling.judge()
    filling.read(facets.ROUTES, read_tables)
    if turns := audit.paths.turns_in_doubt():
        filling.read(facets.ROUTES, partial(read_lanes, turns=turns))
    if more := audit.sharp_turns_in_doubt() - turns:
        filling.read(facets.ROUTES, partial(read_lanes, turns=more, levels=not turns))
    if not audit.faults(facets.ROUTES):
        return
    if change := filling.ib.run(lambda survey: changed_since(survey, fabric, LinearForwardingTable, facets.ROUTES)):
        fabric.failures.append(change)
        for switch in fabric.switches:
            switch.forwarding = None
        audit.forget(facets.ROUTES)


def read_cables(filling: Filling, ports: Iterable[Port]) -> None:
    """Read the modules in these ports of switches, after an inventory without cables."""
    from ibmad.hardware.inventory import Stocktaking

    wanted: dict[Node, set[int]] = {}
    for port in ports:
        if port.number and port.node.is_switch and port.node.hardware:
            wanted.setdefault(port.node, set()).add(port.number)

    async def read(survey: Survey) -> None:
        await together(Stocktaking(survey, node).take_cables(numbers) for node, numbers in wanted.items())

    filling.run(facets.INVENTORY, read)


def read_error_counts(filling: Filling) -> None:
    """Read as much of the link quality as the first of two samples needs."""
    from ibmad.hardware import phy

    filling.read(facets.PHY, partial(phy.read_fabric, extent=phy.Extent.STATISTICS))
    filling.fabric.read.add(facets.PHY)


def _inventory_reader(detail: Detail) -> FacetReader:
    from ibmad.baseboard.inventory import read_inventory

    return FacetReader(read_fabric=partial(read_inventory, cables=detail.cables))


def _phy_reader(_: Detail) -> FacetReader:
    from ibmad.hardware import phy

    return FacetReader(read_fabric=phy.read_fabric)


READERS: dict[Facet[Any], Callable[[Detail], FacetReader]] = {
    facets.PORTS: lambda _: FacetReader(),  # discovery reads them, when it follows each link from both ends
    facets.MANAGERS: lambda _: FacetReader(managers.read_endpoint, managers.read_fabric),
    facets.PARTITIONS: lambda detail: FacetReader(
        partial(partitions.read_endpoint, whole=detail.whole_p_keys),
        partitions.read_fabric,
        None if detail.whole_p_keys else _confirm_partition_faults,
    ),
    facets.COUNTERS: lambda detail: FacetReader(
        partial(perf.read_endpoint, traffic=detail.traffic), afterwards=_disown_shared_counters
    ),
    facets.ROUTES: lambda _: FacetReader(afterwards=_read_routes),
    facets.INVENTORY: _inventory_reader,
    facets.PHY: _phy_reader,
    facets.MULTICAST: lambda _: FacetReader(read_fabric=multicast.read_fabric),
}
