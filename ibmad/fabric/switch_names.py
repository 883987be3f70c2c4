"""The names that managed Mellanox switches give themselves, such as `MF0;core1:MCS8500/L16/U2`."""

import re
from typing import NamedTuple

_PREFIX = "MF0;"
_XDR_MODELS = "Q3"
_DIRECTOR_CHIP = r"[LS]\d+/U\d+"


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


def parse_switch_name(description: str) -> SwitchName | None:
    """None for a name of any other form."""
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
    """`leaf01`, or `core1/L16/U2` where the box has several chips. A name of any other form stays as it is."""
    name = parse_switch_name(description)
    if name is None:
        return description
    is_only_chip = name.place in ("", "U1") and not name.model.startswith(_XDR_MODELS)
    return name.box if is_only_chip else f"{name.box}/{name.place}".removesuffix("/")
