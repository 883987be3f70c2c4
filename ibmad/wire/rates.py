"""A link's width and speed, which PortInfo spreads over several generations of fields."""

import re
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.wire.port_codes import LinkWidth, PortState


class Speed(NamedTuple):
    """One lane's rates in Gb/s. Speeds sort by data rate; an unknown code has 0 and keeps its number."""

    data_gbps: float
    signal_gbps: float
    name: str

    def __str__(self) -> str:
        return self.name


SDR = Speed(2, 2.5, "SDR")
DDR = Speed(4, 5, "DDR")
QDR = Speed(8, 10, "QDR")
FDR10 = Speed(10, 10.3125, "FDR10")
FDR = Speed(14.0625 * 64 / 66, 14.0625, "FDR")
EDR = Speed(25, 25.78125, "EDR")
HDR = Speed(50, 53.125, "HDR")
NDR = Speed(100, 106.25, "NDR")
XDR = Speed(200, 212.5, "XDR")
SPEEDS = {speed.name: speed for speed in (SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR, XDR)}

LANES: dict[int, int] = {
    LinkWidth.X1: 1,
    LinkWidth.X2: 2,
    LinkWidth.X4: 4,
    LinkWidth.X8: 8,
    LinkWidth.X12: 12,
}
BASE_SPEEDS = {1: SDR, 2: DDR, 4: QDR}
EXTENDED_SPEEDS = {1: FDR, 2: EDR, 4: HDR, 8: NDR}
EXTENDED_SPEEDS2 = {1: XDR}


def speed_named(name: str) -> Speed:
    return SPEEDS.get(name.upper()) or Speed(0, 0, name)


class Rate(NamedTuple):
    """A link's width and speed, such as 4xHDR."""

    width: int | None
    """In lanes."""
    speed: Speed | None
    """The speed of one lane, or None if it is not known."""

    def __str__(self) -> str:
        speed = self.speed.name if self.speed else "?"
        return f"{self.width or '?'}x{speed}" if self.width or self.speed else "-"

    @property
    def data_gbps(self) -> float | None:
        """What the link can carry in one direction, in Gb/s."""
        return (self.width or 0) * self.speed.data_gbps or None if self.speed else None

    @property
    def signal_gbps(self) -> float | None:
        """Its signalling rate in Gb/s, which includes the encoding."""
        return (self.width or 0) * self.speed.signal_gbps or None if self.speed else None

    @classmethod
    def parse(cls, text: str) -> "Rate":
        """`4xHDR`, or either half of it."""
        match = re.fullmatch(r"(?:(1|2|4|8|12) ?X)?[ -]?([A-Z]DR(?:10)?)?", text.strip().upper())
        if not match or not any(match.groups()) or (match[2] and match[2] not in SPEEDS):
            raise InputError(f"{text!r} is not a rate: write 4xHDR, 4x or HDR (speeds: {', '.join(SPEEDS)})")
        return cls(int(match[1]) if match[1] else None, SPEEDS.get(match[2]))


NO_RATE = Rate(None, None)


class LinkStatus(NamedTuple):
    """What one PortInfo says of its link."""

    state: PortState
    rate: Rate
    widths_enabled: frozenset[int]
    speeds_enabled: frozenset[Speed]
