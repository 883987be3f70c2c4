"""What a NodeDescription tells by its form: a switch's box, model and chip, or that nobody has named the node."""

from __future__ import annotations

import re
from typing import NamedTuple

_PREFIX = "MF0;"
_XDR_MODELS = "Q3"
_DIRECTOR_CHIP = r"[LS]\d+/U\d+"
_PLANES_MODEL = "Q34"
_PLANE_OF_PLACE = {"U1": 1, "U2": 2, "U3": 3, "U4": 4}
_FACTORY_NAME = r"(?i)|.*Mellanox Technologies|(localhost|\(none\)|MT\d{4,5})\b.*|.*Infiniband HCA|HCA-\d+|mlx\d_\d+"


class SwitchName(NamedTuple):
    box: str
    """The name that the administrator gave the whole switch: `core1`."""
    model: str = ""
    """`MCS8500`."""
    place: str = ""
    """Where the chip is in the box: `L16/U2` on a director's leaf 16, or `U1` in a switch of one chip."""

    @property
    def chip(self) -> str:
        """The place, if it is on a leaf or spine of a director switch; otherwise empty."""
        return self.place if re.fullmatch(_DIRECTOR_CHIP, self.place) else ""

    @property
    def plane(self) -> int:
        """The plane, if the name may be that of an XDR switch's chip; otherwise 0."""
        may_have_planes = not self.model or self.model.startswith(_PLANES_MODEL)
        return _PLANE_OF_PLACE.get(self.place, 0) if may_have_planes else 0


def parse_switch_name(description: str) -> SwitchName | None:
    """Split a name such as `MF0;core1:MCS8500/L16/U2`. A name of any other form gives None."""
    description = description.strip()
    if not description.startswith(_PREFIX):
        return None
    text = description.removeprefix(_PREFIX)
    box, _, hardware = text.rpartition(":")
    model, _, place = hardware.partition("/")
    if ":" not in text:
        return SwitchName(text)
    return SwitchName(box or text, model, place)


def short_form(description: str) -> str:
    """Shorten a switch's `MF0;` name to `leaf01`, or to `core1/L16/U2` where the box has several chips."""
    name = parse_switch_name(description)
    if name is None:
        return description
    is_only_chip = name.place in ("", "U1") and not name.model.startswith(_XDR_MODELS)
    return name.box if is_only_chip else f"{name.box}/{name.place}".removesuffix("/")


def is_factory_name(name: str) -> bool:
    return re.fullmatch(_FACTORY_NAME, name.strip()) is not None
