"""A VPD write, before and after it is made."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.fabric.model import Port
from ibmad.wire.bm import Dialect


class VpdChange(NamedTuple):
    endpoint: Port
    device: int
    offset: int
    old: bytes
    new: bytes
    dialect: Dialect
    backup: str | None = None
    """The file that holds the old bytes. None: nothing was written."""

    @property
    def written(self) -> bool:
        return self.backup is not None
