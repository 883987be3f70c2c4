"""The verdict on a link's signal and optics, for one end and for a cable.

Errors condemn a link at once, but only time clears it. So a rate over its limit counts as soon as it rests on more
than a few errors, and a link is `ok` only once it has carried enough bits to show that it is under its limit.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.quality import CONFIDENCE_ERRORS, BerKind
from ibmad.fabric.severity import GRADES, Measure, Severity
from ibmad.text import counted, duration, suggestion

if TYPE_CHECKING:
    from ibmad.fabric.quality.records import AlarmLimits, BitErrorRates, LinkQuality, ModuleReading

KINDS: tuple[BerKind, ...] = ("raw", "effective", "symbol")


class Limit(NamedTuple):
    warning: float
    error: float


_RAW = Limit(1e-5, math.inf)
"""Our own choice. What the code still corrects harms no packet, so it is never an error."""
_SYMBOL = Limit(5e-15, 1e-14)
_OLDER = Limit(1e-12, 1e-11)
"""Our own choice, from the 1e-12 that FDR links were held to."""

_DEFAULTS: dict[str, dict[BerKind, Limit]] = {
    "plr": {"raw": _RAW, "effective": Limit(5e-12, 1e-11), "symbol": _SYMBOL},
    "rs": {"raw": _RAW, "effective": Limit(5e-15, 1e-14), "symbol": _SYMBOL},
    "other": {"raw": _RAW, "effective": _OLDER, "symbol": _OLDER},
}
"""The effective and symbol limits of `plr` and `rs` are those that NVIDIA publishes for NDR."""

_RS_CODES = (4, 6, 7, 9, 10)
_OTHER_CODES = (0, 1, 2, 3)

_RULE = re.compile(r"(?:(\w+) *: *)?(\w+) *= *([^,]+)(?:,([^,]+))?")
_FORM = "write [FEC:]KIND=WARNING[,ERROR], as in raw=1e-6 or plr:effective=1e-12,5e-12"


def fec_family(fec_code: int | None) -> str:
    """Return the family of PDDR's code. An unknown FEC may well retransmit, so it gets the limits for that."""
    if fec_code in _RS_CODES:
        return "rs"
    if fec_code in _OTHER_CODES:
        return "other"
    return "plr"


class BerRule(NamedTuple):
    family: str | None
    kind: BerKind
    warning: float
    error: float | None

    @classmethod
    def parse(cls, text: str) -> BerRule:
        match = _RULE.fullmatch(text.strip().lower()) if isinstance(text, str) else None
        if not match:
            raise InputError(f"{str(text)[:40]!r} is no BER limit: {_FORM}")
        family, kind, warning, error = match.groups()
        if family and family not in _DEFAULTS:
            raise InputError(f"there is no family of FEC {family[:40]!r}. {suggestion(family, list(_DEFAULTS))}")
        if kind not in KINDS:
            raise InputError(f"there is no kind of BER {kind[:40]!r}. {suggestion(kind, list(KINDS))}")
        rule = cls(family, kind, _rate(warning), _rate(error) if error else None)
        if rule.error is not None and rule.error < rule.warning:
            raise InputError(f"{text[:40]!r} has an error limit below its warning limit: {_FORM}")
        return rule


def _rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 1e-30 <= rate < 1:
        raise InputError(f"{text.strip()[:40]!r} is no bit error rate: write one between 0 and 1, as 5e-12 or 2.5e-12")
    return rate


class BerLimits:
    """The defaults, changed by rules as --ber-limit takes them. A rule for one FEC wins over one for all."""

    def __init__(self, rules: str | Iterable[str] = ()) -> None:
        parsed = [BerRule.parse(text) for text in ([rules] if isinstance(rules, str) else rules)]
        self._limits = {family: dict(limits) for family, limits in _DEFAULTS.items()}
        for rule in sorted(parsed, key=lambda rule: rule.family is not None):
            for family in [rule.family] if rule.family else self._limits:
                limits = self._limits[family]
                error = rule.error or max(limits[rule.kind].error, rule.warning)
                limits[rule.kind] = Limit(rule.warning, error)

    def of(self, fec_code: int | None, kind: BerKind) -> Limit:
        return self._limits[fec_family(fec_code)][kind]


DEFAULT_LIMITS = BerLimits()


FEW_ERRORS = 30
"""One codeword that cannot be corrected counts many errors, so fewer than these may be a single mishap."""
SETTLED = 12 * 60
"""After so many seconds three errors are enough, as in UFM's own test of the symbol BER."""

SIGNAL_ADVICE = "Reseat the cable at both ends, clean it if it is optical, and replace it if the rate stays."
EARLIER_ADVICE = "If the cable was repaired, clear its counters."


class Breach(NamedTuple):
    """A rate or a module's reading that is outside its limit."""

    severity: Severity
    what: str
    advice: str
    reading: Measure
    summary: str
    """The same for all faults of its kind."""


@dataclass(frozen=True)
class Verdict:
    severity: Severity
    what: str
    advice: str = ""
    faults: tuple[Breach, ...] = ()
    """Worst first."""
    share: float = 0
    """The highest BER that counts, as a multiple of its warning limit."""

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return GRADES.index(self.severity), -self.share

    def to_json(self) -> dict[str, Any]:
        return {"severity": self.severity, "what": self.what, "advice": self.advice}


def ber_text(rate: float) -> str:
    """Write a rate in two digits at most: 5e-4, 1.5e-12."""
    coefficient, _, exponent = f"{rate:.1e}".partition("e")
    return f"{coefficient.removesuffix('.0')}e{int(exponent)}"


def judge_end(
    quality: LinkQuality | None, limits: BerLimits = DEFAULT_LIMITS, *, end: object = "this end", is_up: bool = True
) -> Verdict:
    """Judge one end's signal and module. For the present rate, give `quality.since(earlier)`."""
    signal = judge_signal(quality, limits, end=end)
    if not is_up and not signal.faults and signal.severity != "unknown":
        signal = Verdict("info", "the link is down, so its signal cannot be judged")
    faults = module_faults(quality.module if quality else None, end=end, is_up=is_up)
    return worst_of([signal, verdict_of(faults)]) if faults else signal


def has_fault(ber: BitErrorRates | None, fec_code: int | None, module: ModuleReading | None) -> bool:
    """Whether `judge_end` would find a fault in these parts of a link that is up, by the default limits."""
    return bool((ber and _weigh(ber, fec_code, DEFAULT_LIMITS)[0]) or module_faults(module))


def worst_of(verdicts: Iterable[Verdict]) -> Verdict:
    """Join verdicts into one that tells of every fault and unread end, or else of why the cable is not cleared."""
    ranked = sorted(verdicts, key=lambda verdict: verdict.rank)
    return summed(ranked, [each for each in ranked if each.faults or each.severity in ("unknown", ranked[0].severity)])


def summed(ranked: list[Verdict], told: list[Verdict]) -> Verdict:
    """Join verdicts that are sorted worst first, in the words of those that are `told`."""
    return Verdict(
        ranked[0].severity,
        "; ".join(dict.fromkeys(each.what for each in told)),
        " ".join(dict.fromkeys(each.advice for each in told if each.advice)),
        tuple(fault for each in ranked for fault in each.faults),
        max(each.share for each in ranked),
    )


def verdict_of(faults: Iterable[Breach]) -> Verdict:
    return worst_of(Verdict(fault.severity, fault.what, fault.advice, (fault,)) for fault in faults)


def judge_signal(
    quality: LinkQuality | None,
    limits: BerLimits = DEFAULT_LIMITS,
    *,
    end: object = "this end",
    present: Iterable[LinkQuality] = (),
) -> Verdict:
    """Judge one end's BER. `present` are its records over later stretches of time, the shortest first.

    A fault in one of them counts, however clean the time before it was. One that is long enough to clear the link
    makes the errors before it a thing of the past.
    """
    whole = _judge_period(quality, limits, end)
    recent = [_judge_period(each, limits, end) for each in present if each.ber]
    if not recent:
        return whole
    periods = [*recent, whole]
    faulty = next((index for index, each in enumerate(periods) if each.faults), None)
    if faulty is None:
        return min(periods, key=lambda each: each.severity != "ok")
    if cleared := next((each for each in periods[:faulty] if each.severity == "ok"), None):
        past = [fault._replace(severity="info") for fault in periods[faulty].faults]
        what = f"{periods[faulty].what}, but since then {cleared.what}"
        return Verdict("info", what, EARLIER_ADVICE, tuple(past), cleared.share)
    return min(periods[faulty:], key=lambda each: GRADES.index(each.severity))


def _judge_period(quality: LinkQuality | None, limits: BerLimits, end: object) -> Verdict:
    if quality is None or (quality.ber is None and quality.unread):
        why = f": {quality.absent['ber']}" if quality and "ber" in quality.absent else ""
        return Verdict("unknown", f"the BER at {end} was not read{why}", "Read it again.")
    ber = quality.ber
    if ber is None:
        return Verdict("info", f"{end} gives no BER: {quality.absent.get('ber', 'it was not asked for')}")

    faults, share, doubtful = _weigh(ber, quality.fec_code, limits)
    if faults:
        faults.sort(key=lambda fault: GRADES.index(fault.severity))
        period = f" over {duration(ber.seconds)}" if ber.seconds else ""
        what = f"{' and '.join(fault.what for fault in faults)} at {end}{period}"
        return Verdict(faults[0].severity, what, SIGNAL_ADVICE, tuple(faults), share)
    if quality.unread:
        why = "; ".join(dict.fromkeys(quality.absent.values()))
        return Verdict("unknown", f"{end} was read only in part: {why}", "Read it again.", share=share)
    return Verdict(*_without_fault(ber, quality.fec_code, limits, end, doubtful), share=share)


def _weigh(ber: BitErrorRates, fec_code: int | None, limits: BerLimits) -> tuple[list[Breach], float, bool]:
    """Return the faults, a verdict's `share`, and whether a rate is over its limit on too few errors to count."""
    faults, share, doubtful = [], 0.0, False
    for kind in reversed(KINDS):
        rate = ber.rate(kind)
        if not rate:
            continue
        limit = limits.of(fec_code, kind)
        is_over = _is_over(rate, limit.warning)
        if not _is_measured(ber, kind):
            doubtful = doubtful or is_over
            continue
        share = max(share, rate / limit.warning)
        if is_over:
            faults.append(_ber_fault(ber, kind, rate, limit))
    return faults, share, doubtful


def _is_over(rate: float, limit: float) -> bool:
    """What is shown as equal to its limit is not over it. Rounding to two digits never doubles a rate."""
    return 2 * rate > limit and float(ber_text(rate)) > limit


def _is_measured(ber: BitErrorRates, kind: BerKind) -> bool:
    """Whether the rate rests on enough errors to be more than chance."""
    is_settled = (ber.seconds or 0) >= SETTLED
    errors = ber.errors(kind) or (ber.rate(kind) or 0) * (ber.bits or 0)
    return errors >= (CONFIDENCE_ERRORS if is_settled else FEW_ERRORS)


def _ber_fault(ber: BitErrorRates, kind: BerKind, rate: float, limit: Limit) -> Breach:
    severity: Severity = "error" if _is_over(rate, limit.error) else "warning"
    verb = "is at least" if ber.lower_bound else "is"
    passed = limit.error if severity == "error" else limit.warning
    what = f"the {kind} BER {verb} {ber_text(rate)} (limit {ber_text(passed)})"
    reading = Measure(f"{kind}-ber", float(ber_text(rate)))
    return Breach(severity, what, SIGNAL_ADVICE, reading, f"the {kind} BER is high")


def _without_fault(
    ber: BitErrorRates, fec_code: int | None, limits: BerLimits, end: object, doubtful: bool
) -> tuple[Severity, str, str]:
    """Return a verdict's severity, words and advice."""
    if ber.lower_bound:
        return "info", f"{end} has only the standard counters, which can show a fault but not rule one out", ""
    if not ber.bits:
        return "info", f"{end} has received no bits since its counters were cleared", ""
    period = duration(ber.seconds) if ber.seconds else counted(ber.bits, "bit")
    if doubtful:
        return "info", f"{end} has counted a few errors in {period}, which is too early to judge", "Look again later."
    needed = CONFIDENCE_ERRORS / limits.of(fec_code, ber.last_kind).warning
    if ber.bits >= needed:
        return "ok", f"the BER at {end} has been within its limits for {period}", ""
    advice = f"It takes {duration(ber.seconds * needed / ber.bits)} in all." if ber.seconds else "Look again later."
    return "info", f"{end} shows no fault in {period}, which is too short to clear it", advice


class _Monitor(NamedTuple):
    """One of the things that a module measures."""

    name: str
    words: str
    unit: str
    low_advice: str
    high_advice: str
    step: float = 1
    """Readings are rounded outward to this, so that their jitter does not end an acceptance."""


_REPLACE = "Replace the module, or the cable if they are one."
_CELSIUS = _Monitor("celsius", "temperature", "°C", "Check the room's temperature.", "Check the airflow.")
_VOLTS = _Monitor("volts", "supply", "V", "Try the module in another port.", "Try the module in another port.", 0.25)
_RX = _Monitor(
    "rx-power",
    "received power",
    "dBm",
    "Clean and reseat the fibre at both ends. If it stays dim, replace the fibre or the far module.",
    "Check that the far module is of the right kind for this length.",
)
_TX = _Monitor("tx-power", "transmitted power", "dBm", _REPLACE, _REPLACE)
_BIAS = _Monitor("bias", "laser current", "mA", _REPLACE, _REPLACE)

TOO_HOT = "celsius.high"
"""The name of a hot module's reading."""
OF_WHOLE_MODULE = (TOO_HOT, "celsius.low", "volts.high", "volts.low")
NO_LIGHT = -40


def module_faults(module: ModuleReading | None, *, end: object = "this end", is_up: bool = True) -> list[Breach]:
    """Find the readings outside the module's own alarm limits. A link that is down may be dark by design."""
    if module is None or not module.plugged:
        return []
    faults: list[Breach] = []
    if module.celsius:  # modules without a sensor give 0, and so for the supply
        faults += _outside(_CELSIUS, [module.celsius], module.celsius_limits, end)
    if module.volts:
        faults += _outside(_VOLTS, [module.volts], module.volts_limits, end)
    if not is_up:
        return faults
    # A link that is up has light, so lanes that are all dark are not measured.
    if module.rx_power_dbm and max(module.rx_power_dbm) > NO_LIGHT:
        faults += _outside(_RX, module.rx_power_dbm, module.rx_power_limits, end)
    if module.tx_power_dbm and max(module.tx_power_dbm) > NO_LIGHT:
        faults += _outside(_TX, module.tx_power_dbm, module.tx_power_limits, end)
    if module.bias_ma and max(module.bias_ma) > 0:
        faults += _outside(_BIAS, module.bias_ma, module.bias_limits, end)
    return faults


def _outside(monitor: _Monitor, values: Sequence[float], limits: AlarmLimits | None, end: object) -> Iterable[Breach]:
    if limits is None:
        return ()
    for value in values:
        if not limits.low <= value <= limits.high:
            return _breaches(monitor, values, limits, end) if limits.are_usable else ()
    return ()


def _breaches(monitor: _Monitor, values: Sequence[float], limits: AlarmLimits, end: object) -> Iterator[Breach]:
    if low := [lane for lane, value in enumerate(values) if value < limits.low]:
        what = f"{_values_text(monitor, values, low, end)}, under the module's limit of {round(limits.low, 2):g}"
        reading = Measure(f"{monitor.name}.low", math.floor(min(values) / monitor.step) * monitor.step, True)
        yield Breach("warning", what, monitor.low_advice, reading, f"a module's {monitor.words} is too low")
    if high := [lane for lane, value in enumerate(values) if value > limits.high]:
        what = f"{_values_text(monitor, values, high, end)}, over the module's limit of {round(limits.high, 2):g}"
        reading = Measure(f"{monitor.name}.high", math.ceil(max(values) / monitor.step) * monitor.step)
        severity: Severity = "error" if reading.name == TOO_HOT else "warning"
        yield Breach(severity, what, monitor.high_advice, reading, f"a module's {monitor.words} is too high")


def _values_text(monitor: _Monitor, values: Sequence[float], lanes: list[int], end: object) -> str:
    shown = [f"{round(values[lane], 2):g} {monitor.unit}" for lane in lanes]
    if len(values) > 1:
        shown = [f"{text} on lane {lane + 1}" for lane, text in zip(lanes, shown, strict=True)]
    return f"the {monitor.words} at {end} is {' and '.join(shown)}"
