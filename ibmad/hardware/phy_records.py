"""From the physical layer's registers to the records of link quality: units, and what each chip leaves out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from ibmad.fabric.hardware import given
from ibmad.fabric.quality import records as records
from ibmad.fabric.quality.limits import NO_LIGHT
from ibmad.fabric.quality.records import AlarmLimits, ModuleReading
from ibmad.wire import eeprom, phy
from ibmad.wire.phy_codes import Blame, CableType, DownReason, Intent, Monitors, PowerUnit

_EDR_CHIPS = frozenset({0xCB20, 0xCF08, *range(0x1011, 0x101B), 0xA2D2})
"""Switch-IB and Switch-IB 2, Connect-IB to ConnectX-5, and the first BlueField."""
_REMOTE_REASONS = 100
_BLAME: dict[Blame, Literal["local", "remote"]] = {Blame.LOCAL: "local", Blame.REMOTE: "remote"}
_INTENDED = {Intent.INTENDED: True, Intent.UNINTENDED: False}
_CO_PACKAGED = (6, 7, 8)
_FIRST_COPPER = 0x0A
"""The technologies from here on are copper, and those before are lasers."""
_CMIS_LENGTH_UNITS = (0.1, 1, 10, 100)
_MOST_DBM = 40
"""10 W: a higher number counts microwatts."""
_NEGATIVE = 0x8000
"""In microwatts it would be five times the most that a module can report."""


def ber_of(counts: phy.Statistics, device_id: int, lanes: int) -> records.BitErrorRates:
    bits, by_lane = counts.received_bits, counts.raw_errors
    raw = sum(by_lane) or counts.corrected_bits
    effective, symbol = counts.effective_errors, counts.symbol_errors
    stated = counts.symbol_ber
    # Firmware that has the later fields says "no error seen" in them, and never leaves them all zero.
    is_edr = device_id in _EDR_CHIPS or not (stated.bits or effective)
    if is_edr:
        effective = symbol
    return records.BitErrorRates(
        _rate(raw, bits, counts.raw_ber),
        _rate(effective, bits, counts.effective_ber),
        None if is_edr else _rate(symbol, bits, stated),
        bits,
        counts.milliseconds / 1000,
        raw,
        effective,
        None if is_edr else symbol,
        by_lane[:lanes],
    )


def _rate(errors: int, bits: int, stated: phy.Ber) -> float | None:
    """Return the rate that the counts give, which has more digits, or the device's own where the two disagree."""
    counted, own = errors / bits if bits else None, stated.value
    if own and not (counted and own / 2 <= counted <= own * 2):
        return own
    return counted


def histogram_of(ranges: phy.PPHCR, counts: phy.Histogram) -> records.FecHistogram:
    pairs = zip(ranges.ranges[: ranges.bin_count], counts.bins, strict=False)
    return records.FecHistogram(tuple(records.Bin(span.low, span.high, n) for span, n in pairs), ranges.code.corrects)


def retransmission_of(counts: phy.Retransmission) -> records.PlrCounts:
    return records.PlrCounts(
        counts.received_codewords,
        counts.rejected,
        counts.uncorrectable,
        counts.sent,
        counts.resent,
        counts.retry_events,
    )


def diagnosis_of(page: phy.Troubleshooting) -> records.FirmwareDiagnosis:
    return records.FirmwareDiagnosis(int(page.diagnosis), page.diagnosis.label, page.message.strip())


def last_down_of(page: phy.LinkDown) -> records.LastDown:
    overall = page.overall_reason
    if overall >= _REMOTE_REASONS:
        overall -= _REMOTE_REASONS
    code = overall or int(page.local_reason) or int(page.remote_reason)
    return records.LastDown(
        _BLAME.get(page.blame, "unknown"),
        code,
        _reason(code),
        _reason(page.local_reason),
        _reason(page.remote_reason),
        _INTENDED.get(page.intent),
    )


def _reason(code: int) -> str:
    return DownReason(code).label if code else ""


def powers_of(page: phy.ModuleInfo) -> tuple[int, ...]:
    limits = (page.rx_power_high, page.rx_power_low, page.tx_power_high, page.tx_power_low)
    return (*limits, *page.rx_power, *page.tx_power)


def power_unit_of(page: phy.ModuleInfo) -> PowerUnit | None:
    """Tell the powers' unit, as old firmware gives dBm whatever was asked for. None if either would make sense."""
    if not _has_light(page):
        return PowerUnit.MICROWATTS
    highest = max(powers_of(page))
    if highest >= _NEGATIVE:
        return PowerUnit.DBM
    if highest > _MOST_DBM or highest == 0:
        return PowerUnit.MICROWATTS
    return None


def _has_light(page: phy.ModuleInfo) -> bool:
    return _kind(page) in ("optical", "co-packaged", "unknown")


def _kind(page: phy.ModuleInfo) -> str:
    cable_type = page.cable_type
    if cable_type == CableType.UNPLUGGED:
        return "unplugged"
    if cable_type == CableType.PASSIVE_COPPER:
        return "copper"
    if cable_type == CableType.OPTICAL_MODULE:
        return "optical"
    if cable_type == CableType.ACTIVE_CABLE:
        # CMIS gives the technology the whole byte, and SFF-8636 its upper half.
        technology = page.technology if page.form.is_cmis else page.technology >> 4
        return "active" if _FIRST_COPPER <= technology <= 0x0F else "optical"
    return "co-packaged" if cable_type in _CO_PACKAGED else "unknown"


class _Model(NamedTuple):
    """What all modules of one make have in common."""

    fields: dict[str, Any]
    """Of their records."""
    monitors: frozenset[Monitors]
    """Those by lane that they may have."""


_OWN_BITS = phy.ModuleInfo.mask_of(
    *(field.name for field in phy.PDDR.named_fields()),
    *("serial_number", "date_code", "temperature", "voltage", "rx_power", "tx_power", "tx_bias"),
)
_MODEL_BITS = phy.ModuleInfo.mask_of(*(field.name for field in phy.ModuleInfo.named_fields())) & ~_OWN_BITS


def module_of(
    page: phy.ModuleInfo, lanes: Sequence[int], unit: PowerUnit, rx_lanes: Sequence[int] = ()
) -> ModuleReading:
    """Make a module's record from its page, in which zero stands for whatever it does not measure."""
    model = _model(page.bits & _MODEL_BITS, unit)
    if model is None:
        return ModuleReading("unplugged")
    fields, monitors = model
    celsius, volts, dbm = page.temperature, page.voltage, _TO_DBM[unit]
    rx = tx = bias = None
    if Monitors.RX_POWER in monitors:
        rx = _by_lane(page.rx_power, rx_lanes or lanes, fields["rx_power_limits"], dbm)
    if Monitors.TX_POWER in monitors:
        tx = _by_lane(page.tx_power, lanes, fields["tx_power_limits"], dbm)
    if Monitors.TX_BIAS in monitors:
        bias = _by_lane(page.tx_bias, lanes, fields["bias_limits"], partial(_milliamperes, page.bias_scale))
    return ModuleReading(
        serial_number=given(page.serial_number),
        celsius=_celsius(celsius) if celsius else None,
        volts=_volts(volts) if volts else None,
        rx_power_dbm=rx,
        tx_power_dbm=tx,
        bias_ma=bias,
        **fields,
    )


@lru_cache(maxsize=1024)
def _model(bits: int, unit: PowerUnit) -> _Model | None:
    """Read a make once, as a fabric has few. None: the cage is empty."""
    page = phy.ModuleInfo.from_bits(bits)
    kind, has_light, dbm = _kind(page), _has_light(page), _TO_DBM[unit]
    if kind == "unplugged":
        return None
    # Old firmware lists no monitors.
    monitors = frozenset((page.monitors or Monitors(0xFF)) if has_light else ())
    fields: dict[str, Any] = {
        "kind": kind,
        "vendor": given(page.vendor),
        "part_number": given(page.part_number),
        "revision": given(page.revision.strip(b"\0").decode("ascii", "backslashreplace")),
        "firmware": _firmware(page.firmware),
        "length_m": _metres(page) or None,
        "wavelength_nm": (page.wavelength or None) if has_light else None,
        "celsius_limits": _limits(page.temperature_low, page.temperature_high, _celsius),
        "volts_limits": _limits(page.voltage_low, page.voltage_high, _volts),
        "whole_dbm": unit == PowerUnit.DBM,
    }
    if Monitors.RX_POWER in monitors:
        fields["rx_power_limits"] = _limits(page.rx_power_low, page.rx_power_high, dbm)
    if Monitors.TX_POWER in monitors:
        fields["tx_power_limits"] = _limits(page.tx_power_low, page.tx_power_high, dbm)
    if Monitors.TX_BIAS in monitors:
        fields["bias_limits"] = _limits(page.tx_bias_low, page.tx_bias_high, partial(_milliamperes, page.bias_scale))
    return _Model(fields, monitors)


def _by_lane(
    of_module: Sequence[int], lanes: Sequence[int], limits: AlarmLimits | None, convert: Callable[[int], float]
) -> tuple[float, ...] | None:
    readings = [of_module[lane] for lane in lanes if lane < phy.LANES]
    return tuple(map(convert, readings)) if limits or any(readings) else None


def _limits(low: int, high: int, convert: Callable[[int], float]) -> AlarmLimits | None:
    return AlarmLimits(convert(low), convert(high)) if low or high else None


def _celsius(count: int) -> float:
    return round(count / eeprom.DEGREE, 2)


def _volts(count: int) -> float:
    return count / eeprom.VOLT


def _milliamperes(scale: int, count: int) -> float:
    return (count << scale) / 500


@lru_cache(maxsize=4096)
def _dbm(microwatts: int) -> float:
    return round(10 * math.log10(microwatts / 1000), 2) if microwatts else float(NO_LIGHT)


def _whole_dbm(count: int) -> float:
    return float(count - 2 * _NEGATIVE if count >= _NEGATIVE else count)


_TO_DBM: dict[PowerUnit, Callable[[int], float]] = {PowerUnit.DBM: _whole_dbm, PowerUnit.MICROWATTS: _dbm}


def _firmware(version: int) -> str | None:
    return f"{version >> 24}.{version >> 16 & 0xFF}.{version & 0xFFFF}" if version else None


def _metres(page: phy.ModuleInfo) -> float:
    if page.form.is_cmis:
        unit, count = divmod(page.length, 64)
        return round(float(count * _CMIS_LENGTH_UNITS[unit]), 1)
    return float(page.length)
