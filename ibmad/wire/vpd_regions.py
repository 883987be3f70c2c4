"""The fixed regions of VPD that IBIS knows. No source gives their units or their checksums' rule."""

from __future__ import annotations

from typing import ClassVar

from ibmad.wire.bm import CHASSIS_VPD, MODULE_VPD
from ibmad.wire.fields import array, hexed, raw, reserved, text, uint
from ibmad.wire.record import Record


class Region(Record):
    DEVICE: ClassVar[int] = MODULE_VPD
    OFFSET: ClassVar[int]

    def readings(self) -> dict[str, tuple[int, ...]]:
        """Each list of raw values, cut to its own count."""
        lists = (name for name, field in self.FIELDS.items() if field.items > 1)
        return {name: getattr(self, name)[: getattr(self, f"{name}_count")] for name in lists}


class Firmware(Region, size=3):
    OFFSET = 0x20
    major: int = uint(8)
    minor: int = uint(8)
    sub_minor: int = uint(8)

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}.{self.sub_minor}"


class Serial(Region, size=32):
    OFFSET = 0x3E
    serial_number: str = text(32)


class VendorData(Region, size=4):
    """Where IBIS declares it, which is on top of the serial number."""

    OFFSET = 0x3E
    vsd: bytes = raw(4, "VSD")


class Module(Region, size=68):
    OFFSET = 0x177
    temperature_count: int = uint(8)
    _1 = reserved(8)
    temperature: tuple[int, ...] = array(5, uint(16))
    power_count: int = uint(8)
    _2 = reserved(24)
    power: tuple[int, ...] = array(12, uint(32))
    checksum: int = hexed(32)


class Chassis(Region, size=96):
    DEVICE = CHASSIS_VPD
    OFFSET = 0x9E
    temperature_count: int = uint(8)
    _1 = reserved(8)
    temperature: tuple[int, ...] = array(11, uint(16))
    power_count: int = uint(8)
    _2 = reserved(24)
    power: tuple[int, ...] = array(12, uint(32))
    fan_count: int = uint(8)
    _3 = reserved(8)
    fan: tuple[int, ...] = array(7, uint(16))
    checksum: int = hexed(32)
    """Or its low half: IBIS's structure leaves that open."""
