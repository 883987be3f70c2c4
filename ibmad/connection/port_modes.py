"""The call that sets a port's enabled widths and speeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ibmad.connection.base import Base
from ibmad.connection.ports import port_to_change
from ibmad.errors import NotChangedError
from ibmad.fabric.targets import TargetLike
from ibmad.procedures.port_modes import ModeChange, check_choices, plan_modes, set_modes
from ibmad.procedures.survey import Survey
from ibmad.wire.link_modes import Choice


def set_port(
    ib: Base,
    target: TargetLike,
    port: int | str,
    widths: Choice | None,
    speeds: Choice | None,
    *,
    force: bool,
    confirm: Callable[[ModeChange], bool] | None,
) -> ModeChange:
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
    return ib.run(lambda survey: set_modes(survey, change))
