"""Reads cables from both ends: once, twice, or for as long as a repair is watched."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from math import ceil, inf
from typing import TYPE_CHECKING

from ibmad.audit import AuditOptions
from ibmad.audit.cables import CableReport, check_choice, judge_cables, with_earlier
from ibmad.audit.options import refuse_unfit_baseline
from ibmad.connection import sweeping
from ibmad.connection.base import Base
from ibmad.connection.ports import port_by_label
from ibmad.connection.site import with_site_thresholds
from ibmad.engine.tasks import together
from ibmad.errors import FileError, InputError, MadError, NoSuchNodeError
from ibmad.fabric import facets
from ibmad.fabric.cables import ChosenCables, every_cable
from ibmad.fabric.elements import copy_ports
from ibmad.fabric.job import HostList
from ibmad.fabric.model import Fabric, Failure, Port, ScopedFabric
from ibmad.fabric.names.targets import TargetLike, check_port
from ibmad.hardware import phy
from ibmad.procedures.counters import perf
from ibmad.procedures.locating.cables import find_cables
from ibmad.procedures.locating.identity import at_own_lids
from ibmad.procedures.survey import Survey

if TYPE_CHECKING:
    from ibmad.history.file import History

LOOK_EVERY = 10.0
"""Seconds between two reads of a link that is being verified."""
_FACETS = (facets.PORTS, facets.COUNTERS, facets.PHY)


def read_cables(
    ib: Base,
    target: TargetLike | None,
    port: int | str | None,
    *,
    hosts: HostList | None,
    interval: float | None,
    verify: float | None,
    options: AuditOptions | None,
    progress: Callable[[CableReport], None] | None,
    history: History | None = None,
) -> CableReport:
    check_choice(target, port, hosts)
    _check_times(interval, verify, target)
    options = with_site_thresholds(options, ib.source)
    if options.baseline:
        refuse_unfit_baseline(sweeping.stamped(ib, Fabric([], [])), options.baseline)
    began = time.time()
    if target is None:
        choice = _sweep(ib, hosts, options)
    else:
        choice = _read(ib, _find(ib, target, port, options.baseline), phy.Extent.FULL)
    if history:
        choice, options = _with_history(history, choice, options, began if target is None and hosts is None else None)
    report = judge_cables(choice, options, ranked=target is None)
    seconds = interval or verify
    if seconds is None:
        return report

    shown = set(report.ports)
    choice = choice._replace(cables=[ends for ends in choice.cables if ends[0] in shown])
    options = replace(options, first_sample=_as_read(choice))
    extent = phy.Extent.STATISTICS if target is None else phy.Extent.FULL
    looks = ceil(seconds / LOOK_EVERY) if verify else 1
    for _ in range(looks):
        ib.pause(seconds / looks)
        latest = _read(ib, choice, extent, again=True)
        report = judge_cables(latest, options, ranked=target is None, verifying=bool(verify))
        if progress:
            progress(report)
        if all(cable.verdict.severity == "error" for cable in report.cables):
            break  # no more time can clear them
    return report


def _with_history(
    history: History, choice: ChosenCables, options: AuditOptions, began: float | None
) -> tuple[ChosenCables, AuditOptions]:
    """Adds the reading if it is whole, and so has `began`. A history that cannot be used must not cost the present."""
    from ibmad.history.past import with_own_changes  # off the start-up path

    try:
        history.refuse_other(Fabric([], [], source=choice.fabric.source))
        options = with_own_changes(history, options)
        if began is not None:
            history.add(choice.fabric, began=began)
    except (FileError, InputError) as error:
        choice = choice._replace(failures=[*choice.failures, Failure(error.kind, "", "", str(error))])
    return choice, options


def _as_read(choice: ChosenCables) -> Fabric:
    """Copy the chosen ports, whose next read overwrites them."""
    nodes = dict.fromkeys(port.node for port in copy_ports(choice.ports).values())
    sample = ScopedFabric(list(nodes), [], source=choice.fabric.source)
    sample.read, sample.time = set(choice.fabric.read), choice.fabric.time
    return sample


def _check_times(interval: float | None, verify: float | None, target: TargetLike | None) -> None:
    if interval is not None and verify is not None:
        raise InputError("give an interval or a time to verify for, but not both")
    if verify is not None and target is None:
        raise InputError("verifying needs a target: for all cables, give an interval")
    if not all(0 < seconds < inf for seconds in (interval, verify) if seconds is not None):
        raise InputError("give a number of seconds above 0")


def _sweep(ib: Base, hosts: HostList | None, options: AuditOptions) -> ChosenCables:
    if hosts is None:
        choice = every_cable(sweeping.sweep(ib, _FACETS))
    else:
        from ibmad.connection.job import sweep_job  # numpy stays off the start-up path

        choice = every_cable(sweep_job(ib, hosts, _FACETS))
    if options.baseline:
        choice = with_earlier(choice, options.baseline, None, None, hosts)
    down = [ends for ends in choice.cables if ends[0] not in choice.spare and not ends[0].is_linked]

    async def diagnose(survey: Survey) -> ChosenCables:
        await phy.read_ports(survey.about(facets.PHY), [port for ends in down for port in ends], phy.Extent.FULL)
        return choice._replace(failures=choice.failures + survey.failures)

    return ib.run(diagnose)


def _find(ib: Base, target: TargetLike, port: int | str | None, baseline: Fabric | None) -> ChosenCables:
    if port is not None:
        check_port(port)
    choice = ib.run(lambda survey: find_cables(survey, target, port, port_by_label, discover=baseline is not None))
    if baseline:
        choice = with_earlier(choice, baseline, target, port, None)
    else:
        choice = choice._replace(warnings=tuple(f"{text}. --baseline shows which" for text in choice.warnings))
    if not choice.cables and choice.failures:
        error = choice.failures[-1].error or MadError(choice.failures[-1].message)
        if isinstance(error, NoSuchNodeError) and baseline is None:
            error.reason += ". If its link is down, give the switch's port, or an earlier snapshot as --baseline"
        raise error
    sweeping.stamped(ib, choice.fabric).read.update(_FACETS)
    return choice


def _read(ib: Base, choice: ChosenCables, extent: phy.Extent, *, again: bool = False) -> ChosenCables:
    """Fills in the ports. What fails is added to the failures."""
    ports = choice.ports

    async def read_counters(survey: Survey) -> None:
        for port in ports:
            port.counters = None
        await perf.read_each(survey, await at_own_lids(survey, filter(_can_answer, ports)))

    async def read(survey: Survey) -> ChosenCables:
        if again:
            await together(survey.read_port_info(port) for port in ports)
        answering = list(filter(_can_answer, ports))
        await together(
            [read_counters(survey.about(facets.COUNTERS)), phy.read_ports(survey.about(facets.PHY), answering, extent)]
        )
        distinct = {failure.message: failure for failure in choice.failures + survey.failures}
        return choice._replace(failures=list(distinct.values()))

    return ib.run(read)


def _can_answer(port: Port) -> bool:
    """Whether the port can be asked by LID, which an adapter's port lacks while it is down."""
    return port.node.is_switch or port.is_linked
