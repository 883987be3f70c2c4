"""The parts of a cable module's memory that an inventory shows: SFF-8636 and CMIS."""

from __future__ import annotations

from typing import ClassVar

from ibmad.wire.fields import array, flag, hexed, reserved, sint, text, uint
from ibmad.wire.record import Record

I2C_ADDRESS = 0x50
SFF_IDENTIFIERS = (0x0C, 0x0D, 0x11)
CMIS_LANES = {0x18: 8, 0x19: 8, 0x1B: 2, 0x1E: 4}
"""By identifier: QSFP-DD, OSFP, DSFP, QSFP."""
DEGREE = 256
MILLIWATT = 10_000
VOLT = 10_000


class Stretch(Record):
    PAGE: ClassVar[int] = 0
    START: ClassVar[int] = 0


class SffMonitors(Stretch, size=60):
    identifier: int = hexed(8)
    _1 = reserved(21 * 8)
    temperature: int = sint(16)
    _2 = reserved(16)
    supply: int = uint(16)
    _3 = reserved(48)
    rx_power: tuple[int, ...] = array(4, uint(16))
    tx_bias: tuple[int, ...] = array(4, uint(16))
    tx_power: tuple[int, ...] = array(4, uint(16))
    _4 = reserved(16)


class SffIdentity(Stretch, size=80):
    START = 144
    _1 = reserved(16)
    length: int = uint(8)
    transmitter: int = hexed(4)
    _2 = reserved(4)
    vendor: str = text(16)
    _3 = reserved(8)
    oui: int = hexed(24)
    part_number: str = text(16)
    revision: str = text(2)
    _4 = reserved(80)
    serial_number: str = text(16)
    date: str = text(8)
    _5 = reserved(2)
    has_temperature: bool = flag()
    has_supply: bool = flag()
    _6 = reserved(1)
    has_tx_power: bool = flag()
    _7 = reserved(26)

    @property
    def is_copper(self) -> bool:
        return self.transmitter >= 0xA

    @property
    def metres(self) -> float | None:
        return self.length or None


class CmisMonitors(Stretch, size=20):
    identifier: int = hexed(8)
    _1 = reserved(8)
    flat_memory: bool = flag()
    """A passive cable, with no monitors."""
    _2 = reserved(7 + 11 * 8)
    temperature: int = sint(16)
    supply: int = uint(16)
    _3 = reserved(16)


class CmisIdentity(Stretch, size=88):
    START = 128
    _1 = reserved(8)
    vendor: str = text(16)
    oui: int = hexed(24)
    part_number: str = text(16)
    revision: str = text(2)
    serial_number: str = text(16)
    date: str = text(8)
    _2 = reserved(96)
    length_exponent: int = uint(2)
    length: int = uint(6)
    _3 = reserved(72)
    transmitter: int = hexed(8)
    _4 = reserved(24)

    @property
    def is_copper(self) -> bool:
        return 0xA <= self.transmitter <= 0xF

    @property
    def metres(self) -> float | None:
        return float(self.length * 10**self.length_exponent) / 10 or None


class CmisLanes(Stretch, size=48):
    PAGE = 0x11
    START = 154
    tx_power: tuple[int, ...] = array(8, uint(16))
    tx_bias: tuple[int, ...] = array(8, uint(16))
    rx_power: tuple[int, ...] = array(8, uint(16))
