"""Response times of the agents that every port has, so that the target needs no server."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from ibmad.connection.base import Base
from ibmad.engine.dispatch import MOST_DEFERRALS
from ibmad.engine.request import Operation, Request, parser
from ibmad.engine.tasks import gather_all
from ibmad.errors import FailureKind, InputError, MadError, NoAnswerError, NotSentError, RefusedError, UnaddressedError
from ibmad.fabric.model import Failure, Port
from ibmad.fabric.names.targets import Target, TargetLike
from ibmad.procedures.counters.perf import general_address
from ibmad.procedures.locating.identity import check_lid, compare
from ibmad.procedures.locating.targets import locate_nodes
from ibmad.procedures.survey import Survey
from ibmad.transport import Address
from ibmad.wire.mad import ClassPortInfo, Method, MgmtClass
from ibmad.wire.smp import NodeInfo

MOST_PROBES = 1_000_000
_OF_THE_TARGET = (FailureKind.NOT_FOUND, FailureKind.MISSING_ADAPTER, FailureKind.UNREAD_HOST)
_ONCE: dict[str, Any] = {"repeatable": False, "optional": True}
_SMP: Operation[Any] = Operation.on(NodeInfo, Method.GET, parser(NodeInfo), **_ONCE)
_GENERAL: Operation[Any] = Operation(
    MgmtClass.PERF, Method.GET, ClassPortInfo.ATTRIBUTE_ID, "ClassPortInfo", parser(ClassPortInfo), **_ONCE
)


class Probe(NamedTuple):
    """One request of a ping."""

    seconds: float | None
    """None: it was lost."""
    note: str = ""
    """Why it was lost, or how the agent refused it. A refusal is an answer."""


@dataclass
class Ping:
    """The probes to one port."""

    port: Port | None
    """None: a LID at which nothing answered beforehand."""
    address: Address
    """Where the probes are sent."""
    smp: bool
    """Whether the probes are SMPs."""
    probes: list[Probe] = field(default_factory=list)
    """Each probe, in the order that they were sent."""

    @property
    def name(self) -> str:
        """The node's name and address, for people."""
        return f"{self.port.node} ({self.address})" if self.port else str(self.address)

    @property
    def attribute(self) -> str:
        """The name of the attribute that the probes ask for."""
        return (_SMP if self.smp else _GENERAL).name

    @property
    def times(self) -> list[float]:
        """The seconds that each answered probe took."""
        return [probe.seconds for probe in self.probes if probe.seconds is not None]

    @property
    def lost(self) -> int:
        """The number of probes that got no answer."""
        return len(self.probes) - len(self.times)

    @property
    def spread(self) -> tuple[float, float, float] | None:
        """The least, mean and greatest time."""
        times = self.times
        return (min(times), fmean(times), max(times)) if times else None


class Pings(NamedTuple):
    """The result of `Connection.ping`."""

    pings: list[Ping]
    """One for each port that was probed."""
    unreached: list[Failure]
    """Nodes of the target to which no probe could be sent."""

    @property
    def failures(self) -> list[Failure]:
        """Loss is a failure too."""
        losses = [
            Failure(FailureKind.NO_ANSWER, ping.attribute, ping.name, f"{ping.lost} of {len(ping.probes)} lost")
            for ping in self.pings
            if ping.lost
        ]
        return [*self.unreached, *losses]


def ping(
    ib: Base, target: TargetLike, count: int, interval: float, *, smp: bool, progress: Callable[[Pings], None] | None
) -> Pings:
    if not 1 <= count <= MOST_PROBES:
        raise InputError(f"the count must be from 1 to {MOST_PROBES}")
    if not 0 <= interval <= 86400:
        raise InputError("the interval must be from 0 to 86400 seconds")
    parsed = Target.parse(target) if isinstance(target, int | str) else target
    result = ib.run(lambda survey: _aim(survey, parsed, smp=smp))
    clock = ib.engine.transport.now
    due = clock()
    for _ in range(count if result.pings else 0):
        if (wait := due - clock()) > 0:
            ib.pause(wait)
        due = clock() + interval
        probes = ib.run(partial(_probe_all, result.pings, clock))
        for each, probe in zip(result.pings, probes, strict=True):
            each.probes.append(probe)
        if progress:
            progress(result)
    return result


async def _aim(survey: Survey, target: TargetLike, *, smp: bool) -> Pings:
    lid = target.number if isinstance(target, Target) and target.form == "lid" else None
    by_route = isinstance(target, Target) and target.form == "route"
    try:
        ports = await locate_nodes(survey, target)
    except NoAnswerError:
        if lid is None:
            raise
        # It may be starting up, or want an M_Key that the probes do not need.
        return Pings([Ping(None, Address(lid), smp)], [])

    async def aim(port: Port) -> Ping | Failure:
        if smp or by_route:
            return Ping(port, port.address, smp=True)
        try:
            address = await general_address(survey, port)
            await check_lid(survey, port, just_located=True)
        except UnaddressedError as error:
            return Failure.of(error, port)._replace(reason=f"{error.reason}; --smp reaches it without one")
        except NoAnswerError:
            return Ping(port, Address(port.lid, guid=port.guid), smp=False)  # the probes will show the loss
        except MadError as error:
            return Failure.of(error, port)
        return Ping(port, address, smp=False)

    absent = [failure for failure in survey.failures if failure.kind in _OF_THE_TARGET]
    aimed = await gather_all(map(aim, ports))
    unreached = [each for each in aimed if isinstance(each, Failure)]
    return Pings([each for each in aimed if isinstance(each, Ping)], absent + unreached)


async def _probe_all(pings: list[Ping], clock: Callable[[], float], _: Survey) -> list[Probe]:
    return await gather_all(_probe(each, clock) for each in pings)


async def _probe(ping: Ping, clock: Callable[[], float]) -> Probe:
    request = Request(_SMP if ping.smp else _GENERAL, ping.address)
    request.deferrals = MOST_DEFERRALS  # so that neither Busy nor a redirect has it sent again
    try:
        answer = await request
        if ping.smp and ping.port:
            compare(answer, ping.port.node, ping.address)
    except NotSentError:
        raise
    except RefusedError as error:
        return Probe(clock() - request.sent_at, f"status {error.status:#06x}")
    except NoAnswerError:
        return Probe(None, "no answer")
    except MadError as error:
        return Probe(None, error.reason)
    return Probe(clock() - request.sent_at)
