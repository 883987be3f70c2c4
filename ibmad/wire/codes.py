"""Enumerations and bit masks that keep values newer than this library."""

from __future__ import annotations

from enum import KEEP, IntEnum, IntFlag
from typing import Self, cast

_ACRONYMS = (
    " ca cc cm cme dlid dr eec fec gid grh guid hdr ib ibml id io ipd led lid mad mme mtu ndr nvram pm qp qp1 qpn"
    " rc rd rdc rnr rs sl slid sm snmp uc ud vl xdr "
)


def camel(name: str) -> str:
    """The specification's spelling of a snake-case name: master_sm_lid gives MasterSMLID."""
    return "".join(w.upper() if f" {w} " in _ACRONYMS else w.capitalize() for w in name.lower().split("_"))


class Code(IntEnum):
    """A field's code. One that the specification does not name is kept too."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = int.__new__(cls, cast(int, value))
        member._name_, member._value_ = f"UNKNOWN_{value}", cast(int, value)
        return member

    @property
    def known(self) -> bool:
        """Whether the code has a name."""
        return self._name_ in type(self).__members__

    @property
    def label(self) -> str:
        """The code as the specification spells it, such as "LinkUp"."""
        return self._spell() if self.known else f"unknown ({self.value:#x})"

    def _spell(self) -> str:
        return camel(self._name_)


class Mask(IntFlag, boundary=KEEP):
    @property
    def labels(self) -> list[str]:
        """A name for each bit that is set; bits without one are given in hex."""
        named = [member for member in type(self) if member.value & self.value]
        rest = self.value & ~sum(member.value for member in named)
        return [member._spell() for member in named] + ([f"{rest:#x}"] if rest else [])

    @property
    def label(self) -> str:
        return " ".join([f"{self.value:#x}", *self.labels])

    def _spell(self) -> str:
        return camel(self._name_ or "")


class Choices(Mask):
    """A mask of alternatives, such as the widths that a port can train to."""

    @property
    def label(self) -> str:
        return " or ".join(self.labels) or "0"
