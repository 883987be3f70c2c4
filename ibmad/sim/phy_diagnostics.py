"""The simulated PDDR."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from math import log10
from typing import Any, NamedTuple

from ibmad.fabric.quality.records import AlarmLimits, ModuleReading
from ibmad.sim.modules import CMIS, cable_in, cmis_length, fitted
from ibmad.sim.nodes import SimChassis, SimPort
from ibmad.wire import eeprom, phy
from ibmad.wire import phy_codes as codes
from ibmad.wire.port_codes import PhysicalState
from ibmad.wire.rates import HDR, Rate, Speed
from ibmad.wire.registers import Register

_NO_LIGHT_DBM = -40
_BIAS_MILLIAMPERE = 500
_REMOTE_REASONS = 100
_COPPER_TECHNOLOGY = 0xA
_MESSAGE_BYTES = 235
_CABLE_TYPES = {
    "active": codes.CableType.ACTIVE_CABLE,
    "optical": codes.CableType.OPTICAL_MODULE,
    "copper": codes.CableType.PASSIVE_COPPER,
    "unplugged": codes.CableType.UNPLUGGED,
    "co-packaged": codes.CableType(6),
}
_OPTICS: dict[str, Any] = {
    "firmware": "38.100.121",
    "wavelength_nm": 850,
    "celsius_limits": AlarmLimits(-10, 80),
    "volts_limits": AlarmLimits(3.1, 3.5),
    "rx_power_limits": AlarmLimits(-10, 5),
    "tx_power_limits": AlarmLimits(-8, 5),
    "bias_limits": AlarmLimits(3, 12),
}


def read(chassis: SimChassis, port: SimPort, asked: phy.PDDR) -> Register | None:
    match asked:
        case phy.OperationInfo():
            return operation(port, asked, port.phy.fec_in_use)
        case phy.Troubleshooting():
            status = _diagnosis(chassis, port)
            return troubleshooting(asked, status, port.phy.message or f"{status.label.capitalize()}.")
        case phy.ModuleInfo():
            return _module_page(chassis, port, asked)
        case phy.LinkDown():
            blame, local, remote = port.phy.down
            overall = local or (remote and remote + _REMOTE_REASONS)
            return asked.replace(blame=blame, local_reason=local, remote_reason=remote, overall_reason=overall)
    return None


def speed_bit(speed: Speed | None) -> int:
    return int(codes.Speeds.__members__.get(str(speed), 0))


def operation(port: SimPort, asked: phy.OperationInfo, fec: int) -> phy.OperationInfo:
    return _operation(asked, port.physical_state, port.rate, port.best or port.rate, fec)


@lru_cache(1024)
def _operation(asked: phy.OperationInfo, state: PhysicalState, rate: Rate, best: Rate, fec: int) -> phy.OperationInfo:
    answer = asked.replace(protocol=codes.Protocol.INFINIBAND)
    if state == PhysicalState.DISABLED:
        return answer
    if state != PhysicalState.LINK_UP:
        return answer.replace(manager_state=codes.ManagerState.POLLING, training_state=codes.TrainingState.POLLING)
    return answer.replace(
        manager_state=codes.ManagerState.ACTIVE,
        training_state=codes.TrainingState.UP,
        cable_speeds=2 * speed_bit(best.speed or HDR) - 1,
        width=rate.width or 4,
        speed=speed_bit(rate.speed),
        fec=fec,
    )


def troubleshooting(asked: phy.Troubleshooting, status: int, message: str) -> phy.Troubleshooting:
    return asked.replace(diagnosis=status, message=fitted(message, _MESSAGE_BYTES))


def _diagnosis(chassis: SimChassis, port: SimPort) -> codes.Diagnosis:
    if port.phy.status is not None:
        return codes.Diagnosis(port.phy.status)
    if port.physical_state == PhysicalState.DISABLED:
        return codes.Diagnosis.SHUT_BY_COMMAND
    if port.is_up:
        return codes.Diagnosis.NO_ISSUE
    if chassis.plugged(chassis.module_of(port.number)):
        return codes.Diagnosis.NO_SIGNAL
    return codes.Diagnosis.UNPLUGGED


def _module_page(chassis: SimChassis, port: SimPort, asked: phy.ModuleInfo) -> phy.ModuleInfo:
    cable = cable_in(chassis, chassis.module_of(port.number))
    if cable is None or cable.status != "ok":
        return module_info(asked, ModuleReading("unplugged"), codes.ModuleForm.QSFP28)
    form = codes.ModuleForm.QSFP28
    if cable.standard == CMIS:
        form = codes.ModuleForm.OSFP if chassis.chip.ports_per_cage > 1 else codes.ModuleForm.QSFP_CMIS
    make = _Make(
        cable.vendor,
        cable.part_number,
        cable.revision,
        cable.length_m,
        cable.volts,
        cable.rx_power_mw,
        cable.tx_power_mw,
    )
    model = _page_of(make, form, in_microwatts=chassis.gives_microwatts and _wants_microwatts(asked))
    return _with_own(asked, model, cable.serial_number, cable.celsius)


class _Make(NamedTuple):
    """Modules differ in little but their serial number and temperature, so the rest is packed once."""

    vendor: str | None
    part_number: str | None
    revision: str | None
    length_m: float | None
    volts: float | None
    rx_mw: tuple[float, ...] | None
    tx_mw: tuple[float, ...] | None


@lru_cache(256)
def _page_of(make: _Make, form: codes.ModuleForm, *, in_microwatts: bool) -> phy.ModuleInfo:
    module = ModuleReading("copper", make.vendor, make.part_number, revision=make.revision, length_m=make.length_m)
    if make.rx_mw and make.tx_mw:
        # Every port of a module gives all of its lanes, and PMLP says which are whose.
        module = replace(
            module,
            kind="optical",
            volts=make.volts,
            rx_power_dbm=tuple(map(_dbm, make.rx_mw)),
            tx_power_dbm=tuple(map(_dbm, make.tx_mw)),
            bias_ma=(7.5,) * len(make.tx_mw),
            **_OPTICS,
        )
    return _model_info(module, form, in_microwatts=in_microwatts)


def _dbm(milliwatts: float) -> float:
    return 10 * log10(milliwatts) if milliwatts else _NO_LIGHT_DBM


def module_info(asked: phy.ModuleInfo, module: ModuleReading, form: codes.ModuleForm) -> phy.ModuleInfo:
    model = replace(module, serial_number=None, celsius=None)
    page = _model_info(model, form, in_microwatts=_wants_microwatts(asked) and not module.whole_dbm)
    if not module.plugged:
        return phy.ModuleInfo.from_bits(asked.bits | page.bits)
    return _with_own(asked, page, module.serial_number, module.celsius)


def _wants_microwatts(asked: phy.ModuleInfo) -> bool:
    return asked.power_unit == codes.PowerUnit.MICROWATTS


def _with_own(
    asked: phy.ModuleInfo, model: phy.ModuleInfo, serial_number: str | None, celsius: float | None
) -> phy.ModuleInfo:
    answer = phy.ModuleInfo.from_bits(asked.bits | model.bits).replace(
        serial_number=fitted(serial_number, 16).ljust(16)
    )
    if celsius is None:
        return answer
    return answer.replace(
        temperature=round(celsius * eeprom.DEGREE), monitors=answer.monitors | codes.Monitors.TEMPERATURE
    )


@lru_cache(256)
def _model_info(module: ModuleReading, form: codes.ModuleForm, *, in_microwatts: bool) -> phy.ModuleInfo:
    info = phy.ModuleInfo(cable_type=_CABLE_TYPES.get(module.kind, codes.CableType.UNIDENTIFIED), form=form)
    if not module.plugged:
        return info

    def power(dbm: float) -> int:
        return round(1000 * 10 ** (dbm / 10)) if in_microwatts else round(dbm) & 0xFFFF

    length = round(module.length_m or 0)
    if form.is_cmis:
        exponent, digits = cmis_length(module.length_m or 0)
        length, info = exponent << 6 | digits, info.replace(state=codes.ModuleState.READY)
    readings = {
        codes.Monitors.VOLTAGE: module.volts,
        codes.Monitors.RX_POWER: module.rx_power_dbm,
        codes.Monitors.TX_POWER: module.tx_power_dbm,
        codes.Monitors.TX_BIAS: module.bias_ma,
    }
    highest_bias = max(*module.bias_ma or (0,), module.bias_limits.high if module.bias_limits else 0)
    bias_scale = (round(highest_bias * _BIAS_MILLIAMPERE) >> 16).bit_length()

    def bias(milliamperes: float) -> int:
        return round(milliamperes * _BIAS_MILLIAMPERE) >> bias_scale

    for name, limits, coded in (
        ("temperature", module.celsius_limits, lambda celsius: round(celsius * eeprom.DEGREE)),
        ("voltage", module.volts_limits, lambda volts: round(volts * eeprom.VOLT)),
        ("rx_power", module.rx_power_limits, power),
        ("tx_power", module.tx_power_limits, power),
        ("tx_bias", module.bias_limits, bias),
    ):
        if limits:
            info = info.replace(**{f"{name}_low": coded(limits.low), f"{name}_high": coded(limits.high)})
    technology = _COPPER_TECHNOLOGY if module.kind in ("copper", "active") else 0
    major, minor, build = map(int, (module.firmware or "0.0.0").split("."))
    return info.replace(
        technology=technology if form.is_cmis else technology << 4,
        length=length,
        vendor=fitted(module.vendor, 16).ljust(16),
        part_number=fitted(module.part_number, 16).ljust(16),
        revision=fitted(module.revision, 4).encode().rjust(4, b"\0"),
        firmware=major << 24 | minor << 16 | build,
        wavelength=module.wavelength_nm or 0,
        voltage=round((module.volts or 0) * eeprom.VOLT),
        rx_power=tuple(map(power, module.rx_power_dbm or ())),
        tx_power=tuple(map(power, module.tx_power_dbm or ())),
        tx_bias=tuple(map(bias, module.bias_ma or ())),
        bias_scale=bias_scale,
        monitors=sum(monitor for monitor, reading in readings.items() if reading is not None),
    )
