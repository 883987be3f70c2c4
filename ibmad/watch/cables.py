"""A sample, cable by cable, as `top` ranks it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ibmad.fabric.model import Link
from ibmad.watch.history import CableHistory
from ibmad.watch.monitor import Sample
from ibmad.watch.rates import Rates


class CableRates(NamedTuple):
    """By the second. None: there is no rate in this sample."""

    history: CableHistory
    state: str
    rate: str | None = None
    a_to_b: float | None = None
    b_to_a: float | None = None
    share: float | None = None
    """The busier direction's, of the link's data rate."""
    xmit_wait: float | None = None
    errors: float | None = None
    new_errors: dict[str, int] | None = None
    saturated: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        a, b = (end.to_json() | {"guid": f"0x{end.guid:016x}"} for end in self.history.ends)
        return {
            "a": a,
            "b": b,
            "state": self.state,
            "rate": self.rate,
            "a_to_b_bytes_per_second": self.a_to_b,
            "b_to_a_bytes_per_second": self.b_to_a,
            "share": self.share,
            "xmit_wait_per_second": self.xmit_wait,
            "errors_per_second": self.errors,
            "new_errors": self.new_errors,
            "saturated": self.saturated,
            "downs": self.history.downs,
            "down_seconds": self.history.down_seconds,
        }


ORDERS: dict[str, Callable[[CableRates], tuple[float, ...]]] = {
    "traffic": lambda cable: (cable.share or 0, max(cable.a_to_b or 0, cable.b_to_a or 0)),
    "wait": lambda cable: (cable.xmit_wait or 0, cable.share or 0),
    "errors": lambda c: (sum((c.new_errors or {}).values()), len(c.saturated), c.state != "Active", c.share or 0),
    "downs": lambda cable: (cable.history.is_down, cable.history.downs, cable.history.down_seconds, cable.share or 0),
}


def cable_rates(sample: Sample) -> list[CableRates]:
    """SHARP's links, which are no cables, are left out."""
    history = sample.history
    up = [_cable(sample, link, cable) for link, cable in history.up.items() if not link.b.node.is_aggregation_node]
    return up + [CableRates(cable, "Down" if cable.is_down else "unread") for cable in history.gone]


def ranked(cables: Iterable[CableRates], order: str, words: str = "") -> list[CableRates]:
    """Those whose ends' names hold all the words, the most notable first."""
    if wanted := words.casefold().split():
        cables = (c for c in cables if all(w in " ".join(map(str, c.history.ends)).casefold() for w in wanted))
    return sorted(cables, key=ORDERS[order], reverse=True)


def _first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)


def _cable(sample: Sample, link: Link, history: CableHistory) -> CableRates:
    """What one end sends the other receives, so either gives the traffic. Errors need both."""
    a, b = (sample.rates(end) or _NONE for end in link)
    shares = [s for s in (_first(a.xmit_share, b.rcv_share), _first(a.rcv_share, b.xmit_share)) if s is not None]
    waits = [wait for wait in (a.xmit_wait, b.xmit_wait) if wait is not None]
    new_errors = {name: a.new_errors.get(name, 0) + b.new_errors.get(name, 0) for name in a.new_errors | b.new_errors}
    state = link.state.label if link.state else "unread"
    return CableRates(
        history,
        state if state != "Active" or all(end.counters for end in link) else "unread",
        str(link.rate),
        _first(a.xmit_bytes, b.rcv_bytes),
        _first(a.rcv_bytes, b.xmit_bytes),
        max(shares, default=None),
        max(waits, default=None),
        None if a.errors is None or b.errors is None else a.errors + b.errors,
        new_errors,
        tuple(name for end in link if end.counters for name in end.counters.saturated),
    )


_NONE = Rates(0, None, None, None, None, None, None, {})
