"""A known finding that a user has accepted: files state it, and the audit applies it."""

from datetime import date
from typing import NamedTuple

WIDTH, SPEED = "width", "speed"
"""The measures that a rate stands for: lanes, and one lane's Gb/s."""


class Acceptance(NamedTuple):
    where: str
    """The file and line."""
    severity: str | None
    check: str
    places: tuple[tuple[str, int | None], ...]
    """Each a name, GUID, list or pattern, in lower case, and perhaps a port. A finding must be about them all."""
    until: date | None = None
    """The last day on which it holds."""
    limits: tuple[tuple[str, float], ...] = ()
    """The worst value of each measure, by its loose name. If there are any, a finding may have no other measure."""
    finding_id: str = ""
    line: str = ""
    """As the file has it, with its comment."""

    @property
    def meaning(self) -> "Acceptance":
        """Equal for lines that differ only in spelling."""
        return self._replace(where="", line="")
