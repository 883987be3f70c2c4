"""The widths and speeds that a port supports and enables, and the fields that change them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from ibmad.errors import InputError
from ibmad.wire.port_codes import EXTENDED_SPEEDS_OFF
from ibmad.wire.rates import BASE_SPEEDS, EXTENDED_SPEEDS, EXTENDED_SPEEDS2, LANES, SDR, SPEEDS, Rate, Speed
from ibmad.wire.smp import MlnxExtPortInfo, PortInfo, link_status

EXTENDED_SPEEDS2_OFF = 6
"""No open source gives it. It follows the older field, where all ones but the last mean off; reading back tells."""

T = TypeVar("T")
Choice = str | Iterable[int | str | Speed] | int
"""Such as "1x,4x", [1, 4], "EDR,HDR" or "all"."""


class LinkModes(NamedTuple):
    """A set of widths and speeds, which a port supports or has enabled."""

    widths: frozenset[int]
    """In lanes."""
    speeds: frozenset[Speed]
    """The speeds of a lane, such as EDR."""

    def __str__(self) -> str:
        widths = ",".join(f"{lanes}x" for lanes in sorted(self.widths))
        speeds = ",".join(map(str, sorted(self.speeds)))
        return f"{widths or 'no width'} at {speeds or 'no speed'}"

    def to_json(self) -> dict[str, object]:
        """Its `widths` and `speeds`, as `ibmad port set --json` prints them."""
        return {"widths": sorted(self.widths), "speeds": [speed.name for speed in sorted(self.speeds)]}

    def best_with(self, other: LinkModes) -> Rate | None:
        """What a link between the two can train to. None: it cannot come up."""
        widths, speeds = self.widths & other.widths, self.speeds & other.speeds
        return Rate(max(widths), max(speeds)) if widths and speeds else None


def enabled_modes(info: PortInfo, capable: PortInfo, vendor: MlnxExtPortInfo | None) -> LinkModes:
    status = link_status(info, capable, vendor)
    return LinkModes(status.widths_enabled, status.speeds_enabled)


def supported_modes(info: PortInfo, capable: PortInfo, vendor: MlnxExtPortInfo | None) -> LinkModes:
    all_enabled = info.replace(
        link_width_enabled=info.link_width_supported,
        link_speed_enabled=info.link_speed_supported,
        link_speed_ext_enabled=info.link_speed_ext_supported,
        link_speed_ext_enabled2=info.link_speed_ext_supported2,
    )
    if vendor is not None:
        vendor = vendor.replace(link_speed_enabled=vendor.link_speed_supported)
    return enabled_modes(all_enabled, capable, vendor)


def parse_widths(choice: Choice) -> frozenset[int] | None:
    """None stands for all that the port supports."""
    names = {f"{lanes}X": lanes for lanes in sorted(LANES.values())}
    words = _words(choice)
    if words == ["ALL"]:
        return None
    words = [word.removesuffix("X") + "X" for word in words]
    if not words or not names.keys() >= set(words):
        raise InputError("a width is 1x, 2x, 4x, 8x or 12x: give one, several with commas, or all")
    return frozenset(names[word] for word in words)


def parse_speeds(choice: Choice) -> frozenset[Speed] | None:
    """None stands for all that the port supports."""
    words = _words(choice)
    if words == ["ALL"]:
        return None
    if not words or not SPEEDS.keys() >= set(words):
        raise InputError(f"a speed is one of {', '.join(SPEEDS)}: give one, several with commas, or all")
    return frozenset(SPEEDS[word] for word in words)


def _words(choice: Choice) -> list[str]:
    text = str(choice) if isinstance(choice, str | int | Speed) else ",".join(map(str, choice))
    return re.findall(r"[^\s,;]+", text.upper())


def with_base_speeds(named: frozenset[Speed], enabled: LinkModes, supported: LinkModes) -> frozenset[Speed]:
    """LinkSpeedEnabled cannot be empty, and its values without SDR are reserved."""
    base = frozenset(BASE_SPEEDS.values())
    if named & base:
        return named | (supported.speeds & {SDR})
    return named | (enabled.speeds & base)


def mask_of(table: Mapping[int, T], chosen: frozenset[T]) -> int:
    return sum(bit for bit, value in table.items() if value in chosen)


def changed_fields(old: LinkModes, new: LinkModes) -> dict[str, int]:
    """The fields of PortInfo that a Set must hold. FDR10 is not among them."""
    before, after = _fields(old), _fields(new)
    return {name: value for name, value in after.items() if value != before[name]}


def _fields(modes: LinkModes) -> dict[str, int]:
    return {
        "link_width_enabled": mask_of(LANES, modes.widths),
        "link_speed_enabled": mask_of(BASE_SPEEDS, modes.speeds),
        "link_speed_ext_enabled": mask_of(EXTENDED_SPEEDS, modes.speeds) or EXTENDED_SPEEDS_OFF,
        "link_speed_ext_enabled2": mask_of(EXTENDED_SPEEDS2, modes.speeds) or EXTENDED_SPEEDS2_OFF,
    }
