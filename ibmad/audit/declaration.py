"""How a check is declared, and how the declared ones are found."""

from __future__ import annotations

import math
import pkgutil
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import Any

from ibmad.audit.findings import Finding, NotChecked
from ibmad.errors import InputError
from ibmad.fabric.facets import Facet
from ibmad.fabric.model import Fabric

CheckFunction = Callable[[Fabric, Any], Iterable[Finding | NotChecked]]
"""It takes the fabric and the AuditOptions, which hold checks themselves and so cannot be named here."""


class InJob(Enum):
    """What a check judges in an audit of one job."""

    PART = auto()
    """The job's own nodes and links."""
    WHOLE = auto()
    """The whole fabric. The job gets the findings that concern it."""
    WHOLE_IF_WALKED = auto()
    """The same where a discovery has read the rates of all links, and otherwise the part."""
    NOTHING = auto()
    """It would take the rest of the fabric for absent."""


class Symptom(Enum):
    """What one check reports only where no other explains it."""

    LOST_LINK = auto()
    """A link went down during the audit."""
    GAP = auto()
    """A switch or host lacks a link that its peers have."""
    STRAY_UPLINK = auto()
    WRONG_RAIL = auto()
    UNPLANNED_CABLE = auto()
    DISABLED_PORT = auto()
    ANY_FAULT = auto()
    """Whatever is wrong with a cable, or that it is missing: it is known, and out of use."""


@dataclass(frozen=True)
class Check:
    function: CheckFunction
    names: tuple[str, ...]
    needs: tuple[Facet[Any], ...] = ()
    order: float = math.inf
    runs_last: bool = False
    in_a_job: InJob = InJob.PART
    needs_crew: bool = True
    about_cable: bool = False
    explains: tuple[Symptom, ...] = ()
    omission: str = ""
    planes_as_one: bool = False

    def __call__(self, fabric: Fabric, options: Any) -> Iterable[Finding | NotChecked]:
        return self.function(fabric, options)


def check(
    *names: str,
    needs: Iterable[Facet[Any]] = (),
    order: float = math.inf,
    runs_last: bool = False,
    in_a_job: InJob = InJob.PART,
    needs_crew: bool = True,
    about_cable: bool = False,
    explains: Iterable[Symptom] = (),
    omission: str = "",
    planes_as_one: bool = False,
) -> Callable[[CheckFunction], Check]:
    """Declares a check. It runs unless all its `names` are skipped or the fabric lacks a facet that it `needs`.

    Findings of one severity are listed by `order`, and those without one come last. A check that `runs_last` waits
    until the audit has read all that it will, which includes the cables that other findings are about.
    `in_a_job` is what it judges in an audit of one job.
    Without `needs_crew`, only its findings that have a task are on the work list. With `about_cable`, it is part of
    the verdict on a single cable. Other checks leave out the symptoms that it `explains`, at its findings' cables.
    Its `omission` tells a layman what it means that it did not run, as in "congestion was not measured".
    One function of a name declares it, and several names may share one.
    With `planes_as_one` it judges an XDR cable as a whole, so its findings are shown by switch and not by chip.
    """
    facets = tuple(needs)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError('a check needs a name, as in @check("loopback")')
    for name in names:
        # --skip and --accept fold the case, and split at commas and spaces.
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
            raise InputError(f"{name!r} cannot name a check: use small letters, digits and hyphens")
    if not all(isinstance(facet, Facet) for facet in facets):
        raise InputError(f"the check {names[0]} must give its needs as facets, such as ibmad.fabric.facets.COUNTERS")
    return lambda function: Check(
        function,
        names,
        facets,
        order,
        runs_last,
        in_a_job,
        needs_crew,
        about_cable,
        tuple(explains),
        omission,
        planes_as_one,
    )


@cache
def built_in() -> tuple[Check, ...]:
    """All that the files of `ibmad.audit.checks` declare."""
    checks = import_module("ibmad.audit.checks")
    modules = [import_module(f"{checks.__name__}.{file.name}") for file in pkgutil.iter_modules(checks.__path__)]
    return _in_order(value for module in modules for value in vars(module).values() if isinstance(value, Check))


def with_built_in(own: Iterable[CheckFunction]) -> tuple[Check, ...]:
    """A script's checks among ibmad's."""
    declared = [_declared(function) for function in own]
    taken = names_of(built_in())
    for name in names_of(declared):
        if name in taken:
            raise InputError(f"ibmad has a check {name} already: give yours another name")
    return _in_order([*built_in(), *declared])


def names_of(declared: Iterable[Check]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in declared for name in each.names))


def omissions_of(declared: Iterable[Check]) -> dict[str, str]:
    return {name: each.omission for each in declared if each.omission for name in each.names}


def _declared(function: CheckFunction) -> Check:
    """A plain function needs no facet, and gives the check its name: `long_cable` is `long-cable`."""
    if isinstance(function, Check):
        return function
    name = getattr(function, "__name__", "")
    if not callable(function) or not name.isidentifier():
        raise InputError(f'a check is a function with a name, or one that @check("name") declares, not {function!r}')
    return check(name.strip("_").replace("_", "-").lower())(function)


def _in_order(declared: Iterable[Check]) -> tuple[Check, ...]:
    return tuple(sorted(dict.fromkeys(declared), key=attrgetter("order")))
