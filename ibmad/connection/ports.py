"""Calls about chosen ports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NoReturn

from ibmad.connection.base import Base
from ibmad.engine.tasks import together
from ibmad.errors import InputError, MadError, NotFoundError
from ibmad.fabric.counters import Counters
from ibmad.fabric.model import Failure, Port, Reading
from ibmad.fabric.names.targets import Target, TargetLike, check_port, require_one_node
from ibmad.procedures.counters import perf
from ibmad.procedures.locating.identity import at_own_lids, by_endpoint, check_name, walk_once
from ibmad.procedures.locating.targets import select_ports
from ibmad.procedures.survey import Survey
from ibmad.wire.smp import PortInfo

if TYPE_CHECKING:
    from ibmad.history.file import History
    from ibmad.procedures.changes.ports import Action, PortChange

Wanted = TargetLike | tuple[TargetLike, int | str | None]


def read_ports(ib: Base, targets: Iterable[Wanted], *, counters: bool = False) -> Reading:
    wanted = [with_number(item) for item in targets]

    async def read(survey: Survey) -> Reading:
        ports, unlinked = await select_ports(survey, wanted, port_by_label)
        if counters:
            await perf.read_each(survey, await at_own_lids(survey, ports, just_located=True), down=unlinked)
            ports = [port for port in ports if port.counters or port not in unlinked]
        return Reading(ports, survey.failures)

    return ib.run(read)


def read_counters_of_down(ib: Base, ports: Iterable[Port]) -> None:
    """Fills in those that a switch answers for. They are only a hint, so a port that fails just goes without."""
    down = [port for port in ports if port.node.is_switch and port.lid and not port.is_linked]

    async def read(survey: Survey) -> None:
        await perf.read_each(survey, await at_own_lids(survey, down))

    if down:
        ib.run(read)


async def port_by_label(survey: Survey, endpoint: Port, label: str) -> int:
    from ibmad.hardware.port_map import number_of  # off the start-up path

    return await number_of(survey, endpoint, label)


def port_info(ib: Base, target: TargetLike, port: int | str | None = None) -> PortInfo:
    found, failures = _one_port(ib, target, port, counters=False)
    return found.info or _raise(failures)


def port_counters(ib: Base, target: TargetLike, port: int | str | None = None) -> Counters:
    found, failures = _one_port(ib, target, port, counters=True)
    return found.counters or _raise(failures)


def _one_port(ib: Base, target: TargetLike, number: int | str | None, *, counters: bool) -> tuple[Port, list[Failure]]:
    ports, failures = read_ports(ib, [(target, number)], counters=counters)
    if not ports:
        _raise(failures)
    require_one_node(ports, target)
    node = ports[0].node
    if number is None and not isinstance(target, Port) and (len(ports) > 1 or node.is_switch):
        raise InputError(f"{node} has several ports: give a port number, or call read_ports")
    return ports[0], failures


def reset_counters(
    ib: Base, ports: Iterable[Port], names: Iterable[str], confirm: Callable[[list[Port]], bool] | None
) -> Reading:
    from ibmad.procedures.changes.counters import counters_named, reset_counters
    from ibmad.procedures.locating.names import settle_names

    chosen = counters_named(names)
    read = [port for port in ports if port.counters]
    ib.run(lambda survey: settle_names(survey, read))
    for port in read:
        check_name(port.node)
    if not read or (confirm and not confirm(read)):
        return Reading(read, [])

    async def reset_endpoint(survey: Survey, group: list[Port]) -> None:
        await together(reset_counters(survey, port, chosen) for port in await at_own_lids(survey, group))

    async def reset(survey: Survey) -> Reading:
        await together(reset_endpoint(survey, group) for group in by_endpoint(read))
        return Reading(read, survey.failures)

    return ib.run(reset)


async def discover_for_name(survey: Survey, target: TargetLike) -> None:
    """The SA's word on a name is not enough for a change."""
    parsed = Target.parse(target) if isinstance(target, str) else target
    if isinstance(parsed, Target) and parsed.form == "name":
        await walk_once(survey)


async def port_to_change(survey: Survey, target: TargetLike, port: int | str) -> Port:
    from ibmad.procedures.locating.names import settle_names

    wanted = check_port(port)
    await discover_for_name(survey, target)
    found, _ = await select_ports(survey, [(target, wanted)], port_by_label)
    if not found:
        _raise(survey.failures)
    await settle_names(survey, found)
    return found[0]


def change_port(
    ib: Base,
    target: TargetLike,
    port: int | str,
    action: Action,
    *,
    force: bool,
    confirm: Callable[[PortChange], bool] | None,
    history: History | None = None,
    reason: str | None = None,
) -> PortChange:
    from ibmad.procedures.changes.ports import make_change, plan_change

    check_reason(history, reason)

    async def plan(survey: Survey) -> PortChange:
        return await plan_change(survey, await port_to_change(survey, target, port), action, force=force)

    change = ib.run(plan)
    if (confirm and not confirm(change)) or not change.needed:
        return change
    if confirm and action == "disable" and not force:
        # The other way to a switch may have gone while a person thought it over.
        change = ib.run(lambda survey: plan_change(survey, change.port, action, force=False))
    with noted(ib, history, change.port, action, reason or ""):
        return ib.run(lambda survey: make_change(survey, change))


def check_reason(history: History | None, reason: str | None) -> None:
    if reason is not None and history is None:
        raise InputError("a reason is kept in a history: give one with --history FILE, or set IBMAD_HISTORY")


def noted(ib: Base, history: History | None, port: Port, action: str, text: str) -> AbstractContextManager[None]:
    """Put this around the sending of any change to a port."""
    if history is None:
        return nullcontext()
    from ibmad.history import file, own_changes  # off the start-up path

    return own_changes.own_change(history, ib.source, port, file.Action(action), text)


def with_number(item: Wanted) -> tuple[TargetLike, int | str | None]:
    if isinstance(item, tuple) and not isinstance(item, Target):
        return item[0], None if item[1] is None else check_port(item[1])
    return item, None


def _raise(failures: list[Failure]) -> NoReturn:
    if not failures:
        raise NotFoundError("it has no link")
    raise failures[-1].error or MadError(failures[-1].message)
