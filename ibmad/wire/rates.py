"""A link's width and speed, which PortInfo spreads over several generations of fields."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.wire.port_codes import EXTENDED_SPEEDS_OFF, LinkWidth, PortCapability, PortCapability2, PortState
from ibmad.wire.smp import MlnxExtPortInfo, PortInfo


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
    width: int | None
    """In lanes."""
    speed: Speed | None

    def __str__(self) -> str:
        return f"{self.width or '?'}x{self.speed or '?'}" if self.width or self.speed else "-"

    @property
    def data_gbps(self) -> float | None:
        return (self.width or 0) * self.speed.data_gbps or None if self.speed else None

    @property
    def signal_gbps(self) -> float | None:
        return (self.width or 0) * self.speed.signal_gbps or None if self.speed else None

    @classmethod
    def parse(cls, text: str) -> Rate:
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


_LINK_BITS = PortInfo.mask_of("port_state", *(name for name in PortInfo.FIELDS if name.startswith("link_")))
_LINK_BITS &= ~PortInfo.mask_of("link_round_trip_latency")
_CAPABILITY_BITS = PortInfo.mask_of("capability_mask", "capability_mask2")
EVERY_SPEED = PortInfo(
    capability_mask=PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED | PortCapability.IS_CAPABILITY_MASK2_SUPPORTED,
    capability_mask2=PortCapability2.IS_EXTENDED_SPEEDS2_SUPPORTED,
)


def link_status(info: PortInfo, capable: PortInfo | None, vendor: MlnxExtPortInfo | None = None) -> LinkStatus:
    """`capable` holds the capability masks: port 0 of a switch, else `info` itself.

    Without it nobody can tell which speed fields count, and the speed is unknown.
    """
    capabilities = None if capable is None else capable.bits & _CAPABILITY_BITS
    return _link(info.bits & _LINK_BITS, capabilities, vendor)


@lru_cache(1024)  # a fabric has thousands of ports, but few kinds
def _link(bits: int, capabilities: int | None, vendor: MlnxExtPortInfo | None) -> LinkStatus:
    info = PortInfo.from_bits(bits | (capabilities or 0))
    widths = frozenset(lanes for bit, lanes in LANES.items() if bit & info.link_width_enabled)
    speed, speeds = (None, frozenset[Speed]()) if capabilities is None else _speeds(info, vendor)
    # A port that is down still shows the rate of its last link.
    rate = Rate(LANES.get(info.link_width_active), speed) if info.port_state > PortState.DOWN else NO_RATE
    return LinkStatus(info.port_state, rate, widths, speeds)


def _speeds(info: PortInfo, vendor: MlnxExtPortInfo | None) -> tuple[Speed, frozenset[Speed]]:
    """The newest generation that reports an active speed wins."""
    generations: list[tuple[str, dict[int, Speed], int, int]] = []
    if PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED in info.capability_mask:
        if (
            PortCapability.IS_CAPABILITY_MASK2_SUPPORTED in info.capability_mask
            and PortCapability2.IS_EXTENDED_SPEEDS2_SUPPORTED in info.capability_mask2
        ):
            generations.append(("ext2", EXTENDED_SPEEDS2, info.link_speed_ext_active2, info.link_speed_ext_enabled2))
        extended = 0 if info.link_speed_ext_enabled == EXTENDED_SPEEDS_OFF else info.link_speed_ext_enabled
        generations.append(("ext", EXTENDED_SPEEDS, info.link_speed_ext_active, extended))
    if vendor is not None:
        generations.append(("mlnx", {1: FDR10}, vendor.link_speed_active & 1, vendor.link_speed_enabled))
    generations.append(("base", BASE_SPEEDS, info.link_speed_active, info.link_speed_enabled))
    enabled = frozenset(speed for _, table, _, mask in generations for bit, speed in table.items() if bit & mask)
    name, table, active, _ = next((row for row in generations if row[2]), generations[-1])
    return table.get(active) or Speed(0, 0, f"{name}-{int(active):#x}"), enabled
