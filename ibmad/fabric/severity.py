"""How bad a fault is, and the exit status that follows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal, NamedTuple

Severity = Literal["error", "unknown", "warning", "info", "ok"]
"""How grave a finding is. "unknown" means that it could not be read, and only a cable's verdict can be "ok"."""
SEVERITIES: tuple[Severity, ...] = ("error", "unknown", "warning", "info")
"""Those of a finding, worst first."""
GRADES: tuple[Severity, ...] = (*SEVERITIES, "ok")
"""Those of a cable, which can also be cleared. `info` is no fault and no clearance, as when it is too early to say."""
STATUS_NAMES = ("OK", "WARNING", "CRITICAL", "UNKNOWN")


class Measure(NamedTuple):
    """The value that is at fault. Once a user has accepted one, a worse one brings the finding back."""

    name: str
    """A word, such as `SymbolErrorCounter` or `missing`. Users' files hold it, so it never changes."""
    value: float
    """How bad the finding is, by the measure's `name`."""
    less_is_worse: bool = False
    """Whether a lower value is the worse one, as with a link's width."""


def exit_status(counts: Mapping[Severity, int], *, complete: bool) -> int:
    """Return the status as monitoring plugins have it, which is an index of `STATUS_NAMES`."""
    if counts["error"]:
        return 2
    if counts["unknown"] or not complete:
        return 3
    return 1 if counts["warning"] else 0


class Judged(ABC):
    """A report whose counts of severities make a verdict."""

    @property
    @abstractmethod
    def counts(self) -> dict[Severity, int]:
        """The number of results by severity."""

    @property
    @abstractmethod
    def complete(self) -> bool:
        """Whether everything was read."""

    @property
    def status(self) -> int:
        """The exit status, as monitoring plugins have it."""
        return exit_status(self.counts, complete=self.complete)

    @property
    def verdict(self) -> str:
        """The word for `status`: OK, WARNING, CRITICAL or UNKNOWN."""
        return STATUS_NAMES[self.status]
