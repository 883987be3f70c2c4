"""What the engine has sent and heard. Always counted."""

from math import inf
from typing import Any, NamedTuple

from ibmad.transport import Address
from ibmad.wire.mad import MgmtClass

SLOWEST_KEPT = 5


class ClassStats:
    """One management class's counts. `sent` includes the retries; times are in seconds."""

    __slots__ = ("answered", "busy", "greatest", "least", "retried", "sent", "stray", "timed_out", "total")
    COUNTS = ("sent", "answered", "retried", "timed_out", "busy", "stray")

    def __init__(self) -> None:
        self.sent = self.answered = self.retried = self.timed_out = self.busy = self.stray = 0
        self.least, self.total, self.greatest = inf, 0.0, 0.0

    def response_times(self) -> dict[str, float | None]:
        if not self.answered:
            return dict.fromkeys(("least", "mean", "greatest"))
        return {"least": self.least, "mean": self.total / self.answered, "greatest": self.greatest}

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.COUNTS} | {"response_seconds": self.response_times()}


class InFlight(NamedTuple):
    target: Address
    attribute: str
    age: float
    attempt: int


class Stats:
    def __init__(self) -> None:
        self.by_number: dict[int, ClassStats] = {}
        self.peak = {"smp": 0, "gmp": 0}
        """The most requests that counted against each window at once."""
        self.slowest: list[tuple[float, Address]] = []
        """The nodes with the greatest single response times, worst first."""

    def of(self, mgmt_class: int) -> ClassStats:
        """Both forms of SMP count as one class."""
        number = MgmtClass.SUBN.value if mgmt_class == MgmtClass.SUBN_DIRECTED else mgmt_class
        return self.by_number.get(number) or self.by_number.setdefault(number, ClassStats())

    @property
    def classes(self) -> dict[str, ClassStats]:
        return {MgmtClass(number).label: stats for number, stats in sorted(self.by_number.items())}

    @property
    def sent(self) -> int:
        return sum(stats.sent for stats in self.by_number.values())

    def note_slow(self, seconds: float, address: Address) -> float:
        """Returns the time that a reply must exceed to be worth noting."""
        worst: dict[object, tuple[float, Address]] = {}
        for entry in sorted([*self.slowest, (seconds, address)], reverse=True):
            worst.setdefault(entry[1].guid or entry[1], entry)
        self.slowest = list(worst.values())[:SLOWEST_KEPT]
        return self.slowest[-1][0] if len(self.slowest) == SLOWEST_KEPT else 0.0

    def to_json(self) -> dict[str, Any]:
        return {
            "classes": {name: stats.to_json() for name, stats in self.classes.items()},
            "window_peak": dict(self.peak),
            "slowest": [
                {
                    "target": str(address),
                    "guid": f"0x{address.guid:016x}" if address.guid else None,
                    "seconds": s,
                }
                for s, address in self.slowest
            ],
        }
