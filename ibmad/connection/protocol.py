"""Calls about one attribute or setting of a chosen node."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from ibmad.connection.base import Base
from ibmad.connection.ports import check_reason, noted, port_by_label, port_to_change
from ibmad.engine.request import Request, class_port_info
from ibmad.errors import InputError, NotChangedError
from ibmad.fabric.model import Port
from ibmad.fabric.names.targets import TargetLike, check_port
from ibmad.hardware.carriers import read_one
from ibmad.procedures import attributes
from ibmad.procedures.attributes import resolve_filters
from ibmad.procedures.changes.ports import ModeChange, check_choices, plan_modes, set_modes
from ibmad.procedures.locating.targets import locate_routed
from ibmad.procedures.sa.query import SaTable, ask_table
from ibmad.procedures.survey import Survey
from ibmad.wire.link_modes import Choice
from ibmad.wire.mad import Attribute, ClassPortInfo, MgmtClass
from ibmad.wire.registers import Register
from ibmad.wire.registry import by_name, name_of
from ibmad.wire.sa import SaRecord

if TYPE_CHECKING:
    from ibmad.history.file import History

R = TypeVar("R", bound=Register)
A = TypeVar("A", bound=Attribute)


def get(ib: Base, kind: type[A], target: TargetLike, selector: int | str | None) -> A:
    if not hasattr(kind, "MGMT_CLASS"):
        raise InputError(f"{kind.__name__} belongs to several classes: call read_attribute")
    return read_attribute(ib, kind.MGMT_CLASS, kind, target, selector).record  # type: ignore[return-value]


def read_attribute(
    ib: Base, mgmt_class: MgmtClass, kind: type[Attribute] | str, target: TargetLike, selector: int | str | None
) -> attributes.Answer:
    layout = by_name(mgmt_class, kind) if isinstance(kind, str) else kind
    if isinstance(selector, str) and "port_select" not in layout.FIELDS:
        raise InputError(f"{name_of(layout)} takes a number, and no port's label")
    if selector is None and layout.DEFAULT_MODIFIER:
        selector = layout.DEFAULT_MODIFIER
    endpoint = ib.find(target) if mgmt_class.is_subnet_management else _find_routed(ib, target)
    number = _port_number(ib, endpoint, selector) if isinstance(selector, str) else selector
    return ib.run(lambda survey: attributes.read_attribute(survey, endpoint, mgmt_class, layout, number))


def _port_number(ib: Base, endpoint: Port, text: str) -> int:
    port = check_port(text)
    return port if isinstance(port, int) else ib.run(lambda survey: port_by_label(survey, endpoint, port))


def read_register(ib: Base, target: TargetLike, register: R) -> R:
    endpoint = _find_routed(ib, target)
    return ib.run(lambda survey: read_one(survey, endpoint, register))


def ask_sa(ib: Base, kind: type[SaRecord] | str, filters: Mapping[str, object]) -> SaTable[Any]:
    layout = by_name(MgmtClass.SUBN_ADM, kind) if isinstance(kind, str) else kind

    async def ask(survey: Survey) -> SaTable[Any]:
        if issubclass(layout, SaRecord):
            return await ask_table(survey.sa, layout, await resolve_filters(survey, layout, filters))
        if layout is not ClassPortInfo or filters:
            raise InputError(f"the SA keeps no table of {name_of(layout)}")
        records: list[Any] = [await Request(class_port_info(SaRecord), survey.sa.address)]
        return SaTable(records, [])

    return ib.run(ask)


def _find_routed(ib: Base, target: TargetLike) -> Port:
    return ib.run(lambda survey: locate_routed(survey, target))


def set_port(
    ib: Base,
    target: TargetLike,
    port: int | str,
    widths: Choice | None,
    speeds: Choice | None,
    *,
    force: bool,
    confirm: Callable[[ModeChange], bool] | None,
    history: History | None = None,
    reason: str | None = None,
) -> ModeChange:
    check_reason(history, reason)
    widths = list(widths) if isinstance(widths, Iterator) else widths
    speeds = list(speeds) if isinstance(speeds, Iterator) else speeds
    check_choices(widths, speeds)

    async def plan(survey: Survey) -> ModeChange:
        return await plan_modes(survey, await port_to_change(survey, target, port), widths, speeds, force=force)

    change = ib.run(plan)
    if not change.needed or (confirm and not confirm(change)):
        return change
    if confirm and not force:
        # The far end may have been changed while a person thought it over.
        again = ib.run(lambda survey: plan_modes(survey, change.port, widths, speeds, force=False))
        if again.wanted != change.wanted:
            raise NotChangedError("its settings have changed meanwhile, so nothing was sent", target=str(change.port))
    text = "; ".join(filter(None, (reason, f"enables {change.wanted}")))
    with noted(ib, history, change.port, "change", text):
        return ib.run(lambda survey: set_modes(survey, change))
