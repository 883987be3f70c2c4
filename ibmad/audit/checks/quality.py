"""link-quality and optics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_UP, Context
from typing import TYPE_CHECKING

from ibmad.audit.checks.hardware import cage_of, port_in
from ibmad.audit.declaration import check
from ibmad.audit.findings import Finding, NotChecked, Results, cable_of, module_serial_number, on_cable
from ibmad.audit.options import AuditOptions, second_reading
from ibmad.audit.shared_work import indexes, shared
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.quality.limits import (
    OF_WHOLE_MODULE,
    TOO_HOT,
    BerLimits,
    Breach,
    Verdict,
    judge_signal,
    module_faults,
    verdict_of,
    worst_of,
)
from ibmad.fabric.severity import Measure
from ibmad.text import counted

if TYPE_CHECKING:
    from ibmad.fabric.quality.records import LinkQuality

_ONE_DIGIT_UP = Context(prec=1, rounding=ROUND_UP)


@shared
def _cables(fabric: Fabric) -> list[tuple[Port, ...]]:
    """Every link that has a signal, which one to SHARP's node inside a switch has not, and any other port read."""
    ports = (port for node in fabric.nodes for port in node.ports.values() if port.number)
    cables = dict.fromkeys(cable_of(port) for port in ports if port.is_linked or facets.PHY.of(port))
    return [ends for ends in cables if not ends[0].serves_sharp]


@check("link-quality", needs=[facets.PHY], order=72, omission="bit error rates were not checked")
def link_quality(fabric: Fabric, options: AuditOptions) -> Results:
    """Find links whose raw, effective or symbol bit error rate (BER) is over its limit.

    A rate above the first figure is a warning, and above the second an error. The limits depend on the FEC:

    - `plr` is any code with retransmission, and unknown codes. Its effective limits are 5e-12 and 1e-11, and its symbol
      limits 5e-15 and 1e-14.
    - `rs` is RS(544,514) and RS(272,258) without retransmission. Its limits are 5e-15 and 1e-14 for both rates.
    - `other` is no FEC, Fire code, RS(528,514) and RS(271,257) without retransmission. Its limits are 1e-12 and 1e-11
      for both rates.
    - A raw BER above 1e-5 is a warning with any FEC, and never an error.

    `--ber-limit [FEC:]KIND=WARNING[,ERROR]` changes a limit. A rule for one FEC wins over a general one. Without ERROR
    the error limit stays, but never falls below the warning limit.

    A rate counts once it rests on 30 errors, or on 3 after 12 minutes, because one uncorrectable codeword counts as
    many errors. A link is cleared once its symbol BER, or else its effective BER, is under the warning limit with 95 %
    confidence. Until then it is listed as not checked. An end that could not be read is `unknown`.

    `--interval`, or a `--baseline` taken with `--phy`, judges the recent rates too. If those clear the link, older
    errors are only `info`. The FEC histogram and the firmware's diagnosis are not judged.

    An acceptance can limit `raw-ber`, `effective-ber` and `symbol-ber`, of the worse end and rounded up to one digit.
    """
    limits = BerLimits(options.ber_limits)
    failed = _nodes_told_unreachable(fabric, options)
    gaps = Counter[str]()
    for ends in _cables(fabric):
        verdicts = {}
        for end in ends:
            if not end.is_linked:
                continue
            quality = facets.PHY.of(end)
            present = list(_present(end, fabric, options))
            verdict = judge_signal(quality, limits, end=end, present=present)
            if not verdict.faults and verdict.severity != "unknown" and _first_read_failed(end, fabric, options):
                what = f"the first read of {end} failed, so its present BER is unknown"
                verdict = Verdict("unknown", what, "Audit again.")
            if verdict.faults or (verdict.severity == "unknown" and end.node not in failed):
                verdicts[end] = verdict
            elif verdict.severity != "ok":
                gaps[_gap(verdict, quality, second_reading(fabric, options))] += 1
            if quality and quality.ber and any(each.ber is None for each in present):
                gaps["the present rate of {}, whose counters were cleared, had stopped or were read only once"] += 1
        if verdicts:
            verdict = worst_of(verdicts.values())
            worst_end = min(verdicts, key=lambda end: verdicts[end].rank)
            finding = _finding("link-quality", worst_end, verdict, _signal_kind(verdict))
            yield finding.measuring(*map(_rounded_up, finding.measures))
    if options.baseline and facets.PHY not in options.baseline.read:
        yield NotChecked("link-quality", "the rates since the baseline, which was taken without --phy")
    for reason, count in gaps.items():
        yield NotChecked("link-quality", reason.format(counted(count, "port")))


def _nodes_told_unreachable(fabric: Fabric, options: AuditOptions) -> set[Node]:
    if "unreachable" in options.skip:
        return set()
    return {port.node for failure in fabric.failures if not failure.beyond for port in failure.ports}


def _present(port: Port, fabric: Fabric, options: AuditOptions) -> Iterator[LinkQuality]:
    """Its record over the interval, and since the baseline."""
    now = facets.PHY.of(port)
    if now is None:
        return
    if options.first_sample and (first := _earlier(port, fabric, options.first_sample)):
        yield now.since(first)
    if options.baseline and (old := _earlier(port, fabric, options.baseline)):
        # Each connection has a clock of its own, so the two fabrics' dates stand in.
        yield replace(now, time=fabric.time or None).since(replace(old, time=options.baseline.time or None))


def _first_read_failed(port: Port, fabric: Fabric, options: AuditOptions) -> bool:
    first = _earlier(port, fabric, options.first_sample) if options.first_sample else None
    return first is not None and first.ber is None and first.unread


def _earlier(port: Port, fabric: Fabric, old: Fabric) -> LinkQuality | None:
    if facets.PHY not in old.read:
        return None
    _, after = indexes(old, fabric)
    was = after.same(port)
    return facets.PHY.of(was) if was else None


def _gap(verdict: Verdict, quality: LinkQuality | None, option: str) -> str:
    if quality is None or verdict.severity == "unknown":
        return "{} that could not be read"
    if quality.ber is None:
        return "{} without a count of bit errors"
    if quality.ber.lower_bound:
        means = f" with {option}" if option else ""
        return f"{{}} with only the standard counters, which can show a fault{means} but not rule one out"
    return "{} without a fault so far, but counted too briefly to be cleared"


def _signal_kind(verdict: Verdict) -> str:
    if verdict.severity == "unknown":
        return "the bit error rate was not read"
    if verdict.severity == "info":
        return "the bit error rate was high, and no longer is"
    return "the bit error rate is high"


def _rounded_up(measure: Measure) -> Measure:
    """A steady rate differs a little from read to read, which must not end its acceptance."""
    return measure._replace(value=float(_ONE_DIGIT_UP.create_decimal(f"{measure.value:.2e}")))


def _finding(name: str, worst_end: Port, verdict: Verdict, alike: str) -> Finding:
    assert verdict.severity != "ok"
    worst: dict[str, Measure] = {}
    for fault in verdict.faults:
        measure = fault.reading
        pick = min if measure.less_is_worse else max
        worst[measure.name] = pick(measure, worst.get(measure.name, measure))
    finding = on_cable(name, verdict.severity, worst_end, verdict.what, verdict.advice, alike)
    return replace(finding, measures=tuple(worst.values()), cable_serial_number=module_serial_number(worst_end))


@check("optics", needs=[facets.PHY], order=74, omission="the light and temperature of modules were not checked")
def optics(fabric: Fabric, options: AuditOptions) -> Results:
    """Hold each module to its own alarm limits. Overheating is an error, and any other breach a warning.

    The limits are those for temperature, voltage, received and transmitted power, and laser current. Light and current
    are judged only while the link is up, and only if the module measures them. Lanes count from 1 within the port. With
    `--inventory`, `environment` may report a hot module instead.

    An acceptance can limit `celsius`, `volts`, `rx-power`, `tx-power` and `bias`, each with `.high` or `.low`. They are
    rounded outward to whole °C, dBm and mA, and to 0.25 V.
    """
    told = {(_module_key(port), TOO_HOT) for port in _hot_in_environment(fabric, options)}
    unread = without_limits = 0
    for ends in _cables(fabric):
        faults: list[tuple[Port, Breach]] = []
        for end in ends:
            quality = facets.PHY.of(end)
            module = quality.module if quality else None
            if module is None:
                unread += 1
                continue
            if module.kind == "optical" and end.is_linked and module.rx_power_limits is None:
                without_limits += 1
            for fault in module_faults(module, end=end, is_up=end.is_linked):
                key = _module_key(end), fault.reading.name
                if key not in told:
                    faults.append((end, fault))
                if fault.reading.name in OF_WHOLE_MODULE:
                    told.add(key)  # several ports may share it
        if faults:
            verdict = verdict_of(fault for _, fault in faults)
            worst_end = next(end for end, fault in faults if fault is verdict.faults[0])
            yield _finding("optics", worst_end, verdict, verdict.faults[0].summary)
    if unread:
        yield NotChecked("optics", f"no module data from {counted(unread, 'port')}")
    if without_limits:
        yield NotChecked("optics", f"the light at {counted(without_limits, 'port')} without alarm limits")


def _module_key(port: Port) -> tuple[Node, str | int]:
    return port.node, module_serial_number(port) or port.number


def _hot_in_environment(fabric: Fabric, options: AuditOptions) -> Iterator[Port]:
    """The ports whose hot module `environment` reports."""
    if facets.INVENTORY not in fabric.read or "environment" in options.skip:
        return
    for node in fabric.nodes:
        for reading in node.hardware.temperatures if node.hardware else ():
            if reading.too_hot and reading.celsius is not None and (cage := cage_of(node, reading)):
                yield port_in(node, cage)
