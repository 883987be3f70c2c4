"""An audit of a live fabric: what it reads, and in which order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ibmad.audit import Audit, AuditOptions, Report, needed_facets
from ibmad.audit.checks.job import wait_limit
from ibmad.audit.declaration import Check
from ibmad.audit.options import refuse_unfit_baseline
from ibmad.audit.run import is_in_doubt
from ibmad.connection import sweeping
from ibmad.connection.base import Base
from ibmad.connection.readers import Detail, Filling, read_cables, read_error_counts
from ibmad.connection.site import with_site_thresholds, with_today
from ibmad.fabric import facets
from ibmad.fabric.facets import Facet
from ibmad.fabric.job import HostList
from ibmad.fabric.managers import STUCK_AFTER
from ibmad.fabric.model import Fabric
from ibmad.procedures.activation import await_activation

if TYPE_CHECKING:
    from ibmad.formats.files import FilePath
    from ibmad.history.auditing import Remembering
    from ibmad.history.file import History

ALWAYS_READ = (facets.PORTS, facets.MANAGERS)
"""Checks that can do without them still use them to tell a cause from its effects."""


def audit(
    ib: Base,
    options: AuditOptions | None,
    *,
    interval: float | None,
    routes: bool = False,
    inventory: bool = False,
    asked: Iterable[Facet[Any]],
    own: Iterable[Check] = (),
    hosts: HostList | None = None,
    history: History | FilePath | None = None,
    is_mail: bool = False,
) -> Report:
    """Read and judge what the checks that are not skipped need, but an optional facet only if it is `asked` for.

    `own` are the caller's checks. Without the inventory no baseboard or vendor-class MAD is sent. `is_mail` is as for
    `audit_with`.
    """
    options = with_today(with_site_thresholds(options, ib.source))
    options = replace(options, checks=(*options.checks, *own))
    asked = list(asked)
    if routes:
        asked.append(facets.ROUTES)
    if inventory:
        asked.append(facets.INVENTORY)
    if options.baseline:
        refuse_unfit_baseline(sweeping.stamped(ib, Fabric([], [])), options.baseline)
    wanted = [*(facet for facet in needed_facets(options) if not facet.option), *asked]

    def read(memory: Remembering | None) -> Audit:
        if hosts is None:
            return _audit_whole(ib, options, wanted, interval, memory)
        return _audit_job(ib, options, hosts, wanted, interval, memory)

    if history is None:
        return read(None).report()
    from ibmad.history import auditing  # sqlite3 stays off the start-up path

    with auditing.Remembering(history, create=hosts is None, is_mail=is_mail) as memory:
        return memory.finish(read(memory).report(), options)


def _audit_whole(
    ib: Base, options: AuditOptions, wanted: list[Facet[Any]], interval: float | None, memory: Remembering | None
) -> Audit:
    readers = sweeping.readers_of([*ALWAYS_READ, *wanted], Detail(traffic=False))
    if interval is not None:
        # A whole sweep each time, so that a LID that moves in between cannot mix up two ports.
        sampled = [facets.COUNTERS, facets.MANAGERS]
        first = sweeping.sweep(ib, sampled, traffic=False, switch_info=interval >= STUCK_AFTER)
        options = replace(options, first_sample=_wait_after(ib, first, wanted, interval))
    if memory:
        memory.begin_reading()
    fabric = sweeping.find(ib, readers)
    ib.run(lambda survey: await_activation(survey, fabric, sweeping.visit_of(readers)))
    checks = Audit(fabric, options)
    filling = Filling(ib, fabric, checks)
    sweeping.finish(filling, readers)
    if memory:
        checks.recall(memory.past_of(fabric, options))
    if facets.INVENTORY in readers:
        read_cables(filling, checks.ports_in_question())  # no other cable is worth its MADs
    return checks


def _wait_after(ib: Base, first: Fabric, wanted: list[Facet[Any]], interval: float) -> Fabric:
    """Finish the first of two samples, and wait."""
    if facets.PHY in wanted:
        read_error_counts(Filling(ib, first))
    ib.pause(interval)
    return first


def _audit_job(
    ib: Base,
    options: AuditOptions,
    hosts: HostList,
    wanted: list[Facet[Any]],
    interval: float | None,
    memory: Remembering | None,
) -> Audit:
    from ibmad.connection.job import JobSweeps, chase_waits  # numpy stays off the start-up path

    sweeps = JobSweeps(ib, hosts)
    if sweeps.by_sa and is_in_doubt(sweeps.sweep([], Detail()), options):
        sweeps = JobSweeps(ib, hosts, walk=True)
    if interval is None:
        part = sweeps.sweep(wanted, Detail(traffic=False))
    else:
        first = sweeps.sweep([facets.COUNTERS], Detail())
        options = replace(options, first_sample=_wait_after(ib, first, wanted, interval))
        part = sweeps.sweep(wanted, Detail(), again=True)
        if "congestion" not in options.skip:
            chase_waits(ib, part, first, interval, wait_limit(options))
    if memory:
        options = replace(options, past=memory.past_of(part, options))
    checks = Audit(part, options)
    if facets.INVENTORY in wanted:
        read_cables(Filling(ib, checks.fabric, checks), checks.ports_in_question())
    return checks
