"""A known finding that a user has accepted: files state it, and the audit applies it."""

from typing import NamedTuple


class Acceptance(NamedTuple):
    where: str
    """The file and line."""
    severity: str | None
    check: str
    places: tuple[tuple[str, int | None], ...]
    """Each a node's name or GUID, in lower case, and perhaps a port. A finding must be about them all."""
