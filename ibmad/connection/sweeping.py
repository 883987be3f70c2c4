"""The one sweep. It finds the nodes of its scope, asks each for its facets meanwhile, and reads the rest afterwards."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from ibmad.connection.base import Base
from ibmad.connection.readers import Detail, FacetReader, Filling, reader_of
from ibmad.engine.tasks import Procedure, together
from ibmad.errors import InputError, NotSentError
from ibmad.fabric import facets
from ibmad.fabric.facets import Facet
from ibmad.fabric.managers import Managers, managers_of, pulse_of
from ibmad.fabric.model import Basis, Fabric, Link, Node, Port, ScopedFabric
from ibmad.fabric.names.targets import Target, TargetLike
from ibmad.fabric.partitions import Partitions, partitions_of
from ibmad.procedures.discovery import Depth, discover, quick
from ibmad.procedures.locating.identity import at_own_lids, check_lid
from ibmad.procedures.locating.targets import locate_nodes
from ibmad.procedures.managers import read_again
from ibmad.procedures.partitions import read_remaining, read_whole_table
from ibmad.procedures.scope import Scope, find_scope
from ibmad.procedures.survey import Survey, Visit

Readers = Mapping[Facet[Any], FacetReader]
Discovery = Callable[[Survey, Depth], Procedure[Fabric]]


def sweep(
    ib: Base,
    wanted: Iterable[Facet[Any]],
    scope: Scope | TargetLike | None = None,
    *,
    traffic: bool = True,
    cables: bool = False,
    switch_info: bool = True,
    discovery: Discovery = discover,
) -> Fabric:
    readers = readers_of(wanted, Detail(traffic, cables, whole_p_keys=True))
    fabric = find(ib, readers, scope, switch_info=switch_info, discovery=discovery)
    finish(Filling(ib, fabric), readers)
    if scope is None and facets.PARTITIONS in fabric.read:
        add_remaining_p_keys(ib, fabric)
    return fabric


def topology(ib: Base, *, counters: bool) -> Fabric:
    wanted = [facets.COUNTERS] if counters else []
    return sweep(ib, wanted, switch_info=not counters, discovery=quick.discover)


def add_remaining_p_keys(ib: Base, fabric: Fabric) -> None:
    """Read the P_Keys that an audit leaves out, such as the switches' own."""
    Filling(ib, fabric).read(facets.PARTITIONS, read_remaining)


def sweep_like(ib: Base, old: Fabric) -> Fabric:
    cables = any(node.hardware and node.hardware.cables for node in old.nodes)
    return sweep(ib, [*facets.usual(), *old.read], traffic=False, cables=cables)


def add(ib: Base, fabric: Fabric, facet: Facet[Any], *, cables: bool = False) -> None:
    """Read one more facet of a fabric that has been swept."""
    if isinstance(fabric, ScopedFabric):
        refuse_in_scope([facet])
    readers = {facet: reader_of(facet, Detail(cables=cables, whole_p_keys=True))}
    filling = Filling(ib, fabric)
    if visit := visit_of(readers):
        filling.run(facet, lambda survey: together(visit(survey, endpoint) for endpoint in fabric.endpoints()))
    finish(filling, readers)


def inventory(ib: Base, target: TargetLike | None, *, cables: bool) -> Fabric:
    if target is None:
        return sweep(ib, [facets.INVENTORY], cables=cables)

    async def alone(survey: Survey) -> Fabric:
        """Find the target's nodes. Unlike in a scope, one target that cannot be found is an error."""
        ports = await locate_nodes(survey, target)
        if len(ports) == 1:
            await check_lid(survey, ports[0], just_located=True)
        else:
            ports = await at_own_lids(survey, ports, just_located=True)
        return stamped(ib, Fabric([port.node for port in ports], survey.failures))

    fabric = ib.run(alone)
    add(ib, fabric, facets.INVENTORY, cables=cables)
    return fabric


def readers_of(wanted: Iterable[Facet[Any]], detail: Detail) -> Readers:
    return {facet: reader_of(facet, detail) for facet in facets.in_order(wanted)}


def find(
    ib: Base,
    readers: Readers,
    scope: Scope | TargetLike | None = None,
    *,
    switch_info: bool = True,
    discovery: Discovery = discover,
) -> Fabric:
    """Find nodes and links, and read what overlaps with finding them."""
    depth = Depth(both_ends=facets.PORTS in readers, switch_info=switch_info, visit=visit_of(readers))
    if scope is None:
        fabric = ib.run(lambda survey: discovery(survey, depth))
    else:
        refuse_in_scope(readers)
        targets = [scope] if isinstance(scope, str | int | Target | Node | Port | Link) else scope
        fabric = ib.run(lambda survey: find_scope(survey, targets, depth))
    return stamped(ib, fabric)


def stamped(ib: Base, fabric: Fabric) -> Fabric:
    """The fabric, marked as read through this connection just now."""
    fabric.source = fabric.taken_from = ib.source
    fabric.time = time.time()
    return fabric


def finish(filling: Filling, readers: Readers) -> None:
    """Read what needs every node to be known."""
    for facet, reader in readers.items():
        if facet is facets.PARTITIONS and filling.fabric.basis is Basis.SA:
            continue  # only SMPs read them
        filling.fabric.read.add(facet)
        if reader.read_fabric:
            filling.read(facet, reader.read_fabric)
        if reader.afterwards:
            reader.afterwards(filling)


def visit_of(readers: Readers) -> Visit | None:
    steps = [(facet, reader.read_endpoint) for facet, reader in readers.items() if reader.read_endpoint]

    @cache
    def steps_of(survey: Survey) -> list[tuple[Survey, Visit]]:
        return [(survey.about(facet), read) for facet, read in steps]

    async def visit(survey: Survey, endpoint: Port) -> None:
        for view, read in steps_of(survey):
            await read(view, endpoint)

    def visit_alone(survey: Survey, endpoint: Port) -> Procedure[None]:
        """Visit for one facet, with no coroutine in between, since each reply passes through all that await it."""
        ((view, read),) = steps_of(survey)
        return read(view, endpoint)

    if len(steps) == 1:
        return visit_alone
    return visit if steps else None


def refuse_in_scope(wanted: Iterable[Facet[Any]]) -> None:
    for facet in wanted:
        if facet.whole_fabric:
            raise InputError(f"{facet.words} are read for the whole fabric: leave out the scope")


def read_managers(ib: Base, interval: float | None) -> Managers:
    fabric = sweep(ib, [facets.MANAGERS])
    first = pulse_of(fabric)
    if interval is None or first is None or not first.counts:
        return managers_of(fabric)
    ib.pause(interval)
    Filling(ib, fabric).read(facets.MANAGERS, read_again)
    return managers_of(stamped(ib, fabric), first)


def read_partitions(ib: Base, target: TargetLike | None) -> Partitions:
    fabric = sweep(ib, [], target, switch_info=False)
    if fabric.basis is Basis.SA:
        raise NotSentError("P_Key tables are read by SMPs, which this port cannot send")
    if not fabric.nodes and fabric.failures and (error := fabric.failures[0].error):
        raise error
    filling = Filling(ib, fabric)
    filling.run(facets.PARTITIONS, lambda survey: together(read_whole_table(survey, end) for end in fabric.endpoints()))
    fabric.read.add(facets.PARTITIONS)
    return partitions_of(fabric)
