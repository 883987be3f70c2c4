"""The inventory of a simulated device that comes from a snapshot. What the snapshot lacks is refused, or blank."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ibmad.errors import InputError
from ibmad.fabric.hardware import Fan, Hardware, PowerSupply, Temperature
from ibmad.sim.modules import fitted
from ibmad.wire import registers as r
from ibmad.wire import vpd_regions


def _version(saved: Hardware) -> tuple[int, ...]:
    parts = (saved.firmware or "").split(".")
    return tuple(map(int, parts)) if len(parts) == 3 and all(part.isdecimal() for part in parts) else (0, 0, 0)


def facts(saved: Hardware, device_id: int) -> r.DeviceFacts:
    return r.DeviceFacts(
        device_id=device_id, uptime=saved.uptime_seconds or 0, psid=fitted(saved.psid, 16), version=_version(saved)
    )


def read(saved: Hardware, device_id: int, asked: r.Register) -> r.Register | None:
    fans = {_index(fan.name, place): fan for place, fan in enumerate(saved.fans, 1)}
    match asked:
        case r.MSGI():
            return r.MSGI(
                serial_number=fitted(saved.serial_number, 24),
                part_number=fitted(saved.part_number, 20),
                revision=fitted(saved.revision, 4),
                product_name=fitted(saved.product_name, 64),
            )
        case r.MGIR():
            return r.MGIR(facts=facts(saved, device_id))
        case r.MTCAP():
            board = [index for index in _sensors(saved) if index < r.FIRST_MODULE_SENSOR]
            return r.MTCAP(sensor_count=len(board), sensor_map=sum(1 << index for index in board))
        case r.MTMP() if sensor := _sensors(saved).get(asked.sensor_index):
            return _temperature(sensor, asked)
        case r.MGPIR() if saved.module_count:
            return r.MGPIR(modules=saved.module_count)
        case r.MFCR():
            return r.MFCR(tachometers=sum(1 << index for index in fans))
        case r.MFSM() if (fan := fans.get(asked.tachometer)) and fan.rpm is not None:
            return asked.replace(rpm=fan.rpm)
        case r.FORE():
            return r.FORE(
                too_slow=sum(1 << index for index, fan in fans.items() if fan.fault == "too slow"),
                too_fast=sum(1 << index for index, fan in fans.items() if fan.fault == "too fast"),
            )
        case r.MSPS():
            return r.MSPS(supplies=tuple(map(_supply, saved.power_supplies[:2])))
    return None


def _index(name: str, otherwise: int) -> int:
    """The number in `fan 3` or `sensor 3`."""
    last = name.rpartition(" ")[2]
    return int(last) if last.isdecimal() and int(last) < r.FIRST_MODULE_SENSOR else otherwise


def _sensors(saved: Hardware) -> dict[int, Temperature]:
    sensors: dict[int, Temperature] = {}
    following = 0
    for sensor in saved.temperatures:
        if sensor.module is None:
            index = _index(sensor.name, following)
            sensors[index], following = sensor, index + 1
        else:
            sensors[r.FIRST_MODULE_SENSOR + sensor.module] = sensor
    return sensors


def _temperature(sensor: Temperature, asked: r.MTMP) -> r.MTMP:
    def eighths(celsius: float | None) -> int:
        return round((celsius or 0) * r.EIGHTHS)

    is_named = sensor.module is None and sensor.name != f"sensor {asked.sensor_index}"
    return asked.replace(
        temperature=eighths(sensor.celsius),
        peak_valid=sensor.peak is not None,
        peak=eighths(sensor.peak),
        high_threshold=eighths(sensor.high_threshold),
        low_threshold=eighths(sensor.low_threshold),
        sensor_name=fitted(sensor.name, 8) if is_named else "",
    )


def _supply(supply: PowerSupply) -> r.SupplyBlock:
    if not supply.present:
        return r.SupplyBlock()
    return r.SupplyBlock(
        state=r.SUPPLY_GOOD if supply.ok else 1,
        dc_state=r.DC_GOOD if supply.dc_ok else 0,
        fan_state={True: r.SUPPLY_FAN_GOOD, False: 0, None: r.SUPPLY_FAN_UNREPORTED}[supply.fan_ok],
        watts=supply.watts or 0,
        serial_number=fitted(supply.serial_number, 12),
        part_number=fitted(supply.part_number, 16),
    )


def regions(saved: Hardware) -> list[vpd_regions.Region]:
    """A baseboard agent's VPD."""
    found: list[vpd_regions.Region] = [vpd_regions.Serial(serial_number=fitted(saved.serial_number, 32))]
    with suppress(InputError):  # the versions of registers are too long for it
        major, minor, sub_minor = _version(saved)
        found.append(vpd_regions.Firmware(major=major, minor=minor, sub_minor=sub_minor))
    readings: dict[str, Sequence[Temperature | Fan | PowerSupply]] = {
        "temperature": saved.temperatures,
        "fan": saved.fans,
        "power": saved.power_supplies,
    }
    for prefix, kind in (("module ", vpd_regions.Module), ("chassis ", vpd_regions.Chassis)):
        fields: dict[str, Any] = {}
        for name, listed in readings.items():
            values = tuple(each.raw for each in listed if each.raw is not None and each.name.startswith(prefix))
            if values:
                fields |= {name: values, f"{name}_count": len(values)}
        with suppress(InputError):
            found.append(kind().replace(**fields))
    return found
