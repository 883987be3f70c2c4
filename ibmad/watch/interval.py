"""Rates over one interval: two readings of the counters, and nothing cleared."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ibmad.connection import Connection
from ibmad.connection.ports import Wanted, with_number
from ibmad.errors import FailureKind, InputError, MadError
from ibmad.fabric import facets
from ibmad.fabric.job import HostList
from ibmad.fabric.model import Failure, Port, Reading
from ibmad.fabric.targets import Target, TargetLike
from ibmad.fabric.traffic import RateMeter, Rates, rates_of
from ibmad.procedures.by_name import locate_names
from ibmad.procedures.survey import Survey
from ibmad.watch.monitor import Monitor


class RateReading(NamedTuple):
    rates: dict[Port, Rates | None]
    """The ports hold their second reading. None: the port was not read both times, or is in `reset`."""
    failures: list[Failure]
    reset: set[Port]
    """Ports on which a counter was cleared in between."""


def read_rates(
    ib: Connection, seconds: float, targets: Iterable[Wanted] | None = None, *, hosts: HostList | None = None
) -> RateReading:
    """The rates of the targets, given as to `read_ports`, or of the links that `hosts` use; or else of all."""
    if targets is not None and hosts is not None:
        raise InputError("give targets or hosts, not both")
    read = _reader(ib, targets, hosts)
    meter = RateMeter()
    ports, failures = read()
    pairs = meter.take(ports)
    if ports:
        ib.pause(seconds)
        ports, failures = read()
        pairs = meter.take(ports)
    missed = [port for port in ports if port.counters and port not in pairs]
    reason = "the first sample is missing"
    failures = failures + [
        Failure(FailureKind.MISSED_SAMPLE, "", "", reason, (port,), unknown=facets.COUNTERS) for port in missed
    ]
    rates = {port: rates_of(port, *pairs[port]) if port in pairs else None for port in ports}
    return RateReading(rates, failures, {port for port in pairs if rates[port] is None})


def _reader(ib: Connection, targets: Iterable[Wanted] | None, hosts: HostList | None) -> Callable[[], Reading]:
    if targets is not None:
        return _reader_of_targets(ib, targets)
    monitor = Monitor(ib, hosts=hosts)

    def read_all() -> Reading:
        fabric = monitor.sample().fabric
        return Reading(list(fabric.counted_ports()), fabric.failures)

    return read_all


def _reader_of_targets(ib: Connection, targets: Iterable[Wanted]) -> Callable[[], Reading]:
    """Names are looked up once for both readings, since that may take a discovery."""
    asked = [(_parsed(target), number) for target, number in map(with_number, targets)]
    names = [target.name for target, _ in asked if isinstance(target, Target) and target.form == "name"]
    wanted: list[Wanted] = []

    async def look_up(survey: Survey) -> list[Failure]:
        located = dict(zip(names, await locate_names(survey, names), strict=True)) if names else {}
        for target, number in asked:
            found = located.get(target.name) if isinstance(target, Target) and target.form == "name" else None
            if found is None:
                wanted.append((target, number))
            elif isinstance(found, MadError):
                survey.add(Failure.of(found))
            else:
                wanted.extend((node, number) for node in dict.fromkeys(port.node for port in found))
        return survey.failures

    not_found = ib.run(look_up)

    def read() -> Reading:
        ports, failures = ib.read_ports(wanted, counters=True)
        return Reading(ports, not_found + failures)

    return read


def _parsed(target: TargetLike) -> TargetLike:
    return Target.parse(target) if isinstance(target, str) else target
