"""Rates by port and by cable, from two readings of the counters. Nothing is cleared."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ibmad.connection import Connection
from ibmad.connection.ports import Wanted, with_number
from ibmad.errors import FailureKind, InputError, MadError
from ibmad.fabric import facets
from ibmad.fabric.job import HostList
from ibmad.fabric.model import Failure, Link, Port, Reading
from ibmad.fabric.names.targets import Target
from ibmad.fabric.planes.cables import lost_planes
from ibmad.fabric.quality.limits import Verdict, worst_of
from ibmad.fabric.severity import GRADES
from ibmad.fabric.traffic import RateMeter, Rates, rates_of
from ibmad.procedures.locating.names import locate_names
from ibmad.procedures.survey import Survey
from ibmad.text import guid_text
from ibmad.watch.downtime import Downtime
from ibmad.watch.monitor import Monitor, Sample
from ibmad.watch.quality import QualityReading
from ibmad.wire.port_codes import PortState


class RateReading(NamedTuple):
    """The result of `read_rates`."""

    rates: dict[Port, Rates | None]
    """The ports hold their second reading. None: the port was not read both times, or is in `reset`."""
    failures: list[Failure]
    """What could not be read."""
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
    lacking = Failure(FailureKind.MISSED_SAMPLE, "", "", "the first sample is missing", unknown=facets.COUNTERS)
    failures = failures + [lacking._replace(ports=(port,)) for port in missed]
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
    """A function that reads the targets. Their names are looked up once, since that may take a discovery."""
    numbered = map(with_number, targets)
    asked = [(Target.parse(target) if isinstance(target, str) else target, number) for target, number in numbered]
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


_NO_RATES = Rates(0, None, None, None, None, None, None, {})


class CableQuality(NamedTuple):
    """The worse end's rates, between its last two readings or else since its counters were cleared."""

    verdict: Verdict
    raw_ber: float | None
    effective_ber: float | None
    """None also where no error was seen, which is no measurement."""
    lower_bound: bool

    def to_json(self) -> dict[str, Any]:
        rates = {"raw_ber": self.raw_ber, "effective_ber": self.effective_ber, "lower_bound": self.lower_bound}
        return self.verdict.to_json() | rates


class LinkRates(NamedTuple):
    """A `Link`'s traffic, waits and errors by the second, over all its planes. None: not in this sample."""

    downtime: Downtime
    port_state: PortState | None
    rate: str | None = None
    a_to_b: float | None = None
    b_to_a: float | None = None
    share: float | None = None
    """The busier direction's, of the link's data rate."""
    xmit_wait: float | None = None
    errors: float | None = None
    new_errors: dict[str, int] | None = None
    saturated: tuple[str, ...] = ()
    quality: CableQuality | None = None
    """None where it is not watched, or until both ends have had their turn."""
    lost_planes: tuple[int, ...] = ()

    @property
    def is_active(self) -> bool:
        return self.port_state == PortState.ACTIVE

    @property
    def state(self) -> str:
        return self.port_state.label if self.port_state else "unread"

    def to_json(self) -> dict[str, Any]:
        a, b = (end.to_json() | {"guid": guid_text(end.guid or 0)} for end in self.downtime.ends)
        return {
            "a": a,
            "b": b,
            "state": self.state,
            "rate": self.rate,
            "lost_planes": self.lost_planes,
            "a_to_b_bytes_per_second": self.a_to_b,
            "b_to_a_bytes_per_second": self.b_to_a,
            "share": self.share,
            "xmit_wait_per_second": self.xmit_wait,
            "errors_per_second": self.errors,
            "new_errors": self.new_errors,
            "saturated": self.saturated,
            "downs": self.downtime.downs,
            "down_seconds": self.downtime.down_seconds,
            "quality": self.quality.to_json() if self.quality else None,
        }


def _by_errors(cable: LinkRates) -> tuple[float, ...]:
    new_errors = sum(cable.new_errors.values()) if cable.new_errors else 0
    return new_errors, len(cable.saturated), not cable.is_active, len(cable.lost_planes), cable.share or 0


def _by_quality(cable: LinkRates) -> tuple[float, ...]:
    if cable.quality is None:
        return (-len(GRADES),)
    grade, share = cable.quality.verdict.rank
    grade = min(grade, GRADES.index("info"))  # a link that is too young to clear is no worse than one that is ok
    return -grade, -share, cable.quality.raw_ber or 0


ORDERS: dict[str, Callable[[LinkRates], tuple[float, ...]]] = {
    "traffic": lambda cable: (cable.share or 0, max(cable.a_to_b or 0, cable.b_to_a or 0)),
    "wait": lambda cable: (cable.xmit_wait or 0, cable.share or 0),
    "errors": _by_errors,
    "downs": lambda cable: (
        cable.downtime.is_down,
        cable.downtime.downs,
        cable.downtime.down_seconds,
        cable.share or 0,
    ),
    "ber": _by_quality,
}


def cable_rates(sample: Sample) -> list[LinkRates]:
    """The rates of each cable that is or was there."""
    up = [_link_rates(sample, link, downtime) for link, downtime in sample.downtimes.up.items() if link.is_cable]
    gone = [LinkRates(cable, PortState.DOWN if cable.is_down else None) for cable in sample.downtimes.gone]
    return up + gone


def ranked(cables: Iterable[LinkRates], order: str, words: str = "") -> list[LinkRates]:
    """Those whose ends' names hold all the words, the most notable first."""
    if wanted := words.casefold().split():
        cables = (cable for cable in cables if _holds_all(cable, wanted))
    return sorted(cables, key=ORDERS[order], reverse=True)


def _holds_all(cable: LinkRates, words: list[str]) -> bool:
    names = " ".join(map(str, cable.downtime.ends)).casefold()
    return all(word in names for word in words)


def _state(link: Link) -> PortState | None:
    is_counted = all(end.counters for end in link.ports)
    return link.state if is_counted or link.state != PortState.ACTIVE else None


def _greatest(*values: float | None) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)


def _total(values: list[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values), 0.0)


def _link_rates(sample: Sample, link: Link, downtime: Downtime) -> LinkRates:
    """Join the rates of all ends. What one sends the other receives, so either gives the traffic. Errors need both."""
    planes = link.planes
    pairs = [(sample.rates(a) or _NO_RATES, sample.rates(b) or _NO_RATES) for a, b in planes]
    ends = [rates for pair in pairs for rates in pair]
    a_to_b = _total([_first(a.xmit_bytes, b.rcv_bytes) for a, b in pairs])
    b_to_a = _total([_first(a.rcv_bytes, b.xmit_bytes) for a, b in pairs])
    busier = _greatest(a_to_b, b_to_a)
    capacity = (link.rate.data_gbps or 0) * 1e9 / 8
    new_errors: dict[str, int] = {}
    for name, grown in (item for rates in ends for item in rates.new_errors.items()):
        new_errors[name] = new_errors.get(name, 0) + grown
    saturated = [name for end in link.ports if end.counters for name in end.counters.saturated]
    readings = sample.quality or {}
    qualities = [quality for a, b in planes if (quality := _quality(readings.get(a), readings.get(b)))]
    return LinkRates(
        downtime,
        _state(link),
        rate=str(link.rate),
        a_to_b=a_to_b,
        b_to_a=b_to_a,
        share=min(busier / capacity, 1.0) if busier is not None and capacity else None,
        xmit_wait=_greatest(*(rates.xmit_wait for rates in ends)),
        errors=_total([rates.errors for rates in ends]),
        new_errors=new_errors,
        saturated=tuple(dict.fromkeys(saturated) if link.a.planes else saturated),
        quality=min(qualities, key=lambda quality: quality.verdict.rank) if len(qualities) == len(planes) else None,
        lost_planes=tuple(lost_planes(link)),
    )


def _quality(a: QualityReading | None, b: QualityReading | None) -> CableQuality | None:
    if a is None or b is None:
        return None
    rates = [ber for ber in (a.ber, b.ber) if ber]
    return CableQuality(
        worst_of([a.verdict, b.verdict]),
        raw_ber=_greatest(*(ber.raw for ber in rates)) or None,
        effective_ber=_greatest(*(ber.effective for ber in rates)) or None,
        lower_bound=any(ber.lower_bound for ber in rates),
    )
