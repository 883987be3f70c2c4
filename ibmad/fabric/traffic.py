"""Two readings of a port's counters: their growth, the rates, and how busy the link is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ibmad.fabric.counters import BYTES_PER_WORD, Counters
from ibmad.fabric.model import Port, PortKey, port_key
from ibmad.wire.perf import ERROR_COUNTERS

JITTER = 1.05
"""A full link may seem this much over its rate, since a time stamp is the request's and not the reading's."""


class Rates(NamedTuple):
    """A port's traffic, waits and errors by the second, over `seconds`."""

    seconds: float
    """The time between the two readings."""
    xmit_bytes: float | None
    """Bytes sent a second."""
    rcv_bytes: float | None
    """Bytes received a second."""
    xmit_share: float | None
    """What it sent, as a share of the link's rate from 0 to 1."""
    rcv_share: float | None
    """Of the link's data rate, from 0 to 1."""
    xmit_wait: float | None
    """The growth of PortXmitWait, in ticks a second."""
    errors: float | None
    """All twelve error counters together; None if one of them has stopped."""
    new_errors: dict[str, int]
    """By how much each has grown, of those that have."""

    def to_json(self) -> dict[str, Any]:
        """The `rates` of `ibmad portcounters --interval --json`."""
        return {
            "seconds": self.seconds,
            "xmit_bytes_per_second": self.xmit_bytes,
            "rcv_bytes_per_second": self.rcv_bytes,
            "xmit_share": self.xmit_share,
            "rcv_share": self.rcv_share,
            "xmit_wait_per_second": self.xmit_wait,
            "errors_per_second": self.errors,
            "new_errors": self.new_errors,
        }


def rates_of(port: Port, then: Counters, now: Counters) -> Rates | None:
    """The rates between two readings. None after any reset: other counters may have passed their old values since."""
    seconds = now.time - then.time
    if seconds <= 0 or now.fell_since(then):
        return None
    capacity = (port.rate.data_gbps or 0) * 1e9 / 8

    def flow(name: str) -> float | None:
        if (words := now.growth(then, name)) is None:
            return None
        rate = words * BYTES_PER_WORD / seconds
        if not capacity:
            return rate
        if rate > capacity * JITTER:
            return None  # no link is so fast: the counter is wrong
        return min(rate, capacity)

    def share(rate: float | None) -> float | None:
        return rate / capacity if capacity and rate is not None else None

    sent = flow("port_xmit_data")
    received = flow("port_rcv_data")
    waited = now.growth(then, "port_xmit_wait")
    errors = now.new_errors(then)
    stopped = any(name in ERROR_COUNTERS for name in now.saturated)
    return Rates(
        seconds,
        sent,
        received,
        share(sent),
        share(received),
        None if waited is None else waited / seconds,
        None if stopped else sum(errors.values()) / seconds,
        errors,
    )


class RateMeter:
    """Remembers one sample, by GUID and never by LID. A port that misses a sample has no rate in the next."""

    def __init__(self) -> None:
        self._last: dict[PortKey, Counters] = {}

    def take(self, ports: Iterable[Port]) -> dict[Port, tuple[Counters, Counters]]:
        """The ports that were read both times, with both readings."""
        pairs = {}
        last = self._last
        self._last = {}
        for port in ports:
            if now := port.counters:
                key = port_key(port)
                if key in self._last:
                    # Two nodes with one GUID cannot be told apart next time.
                    self._last[key] = Counters()
                    continue
                self._last[key] = now
                then = last.get(key)
                if then and then.time:
                    pairs[port] = then, now
        return pairs


FULL = 0.85
"""The share of its data rate from which a link counts as full."""


class Load(NamedTuple):
    """One direction of a link."""

    port: Port
    """The one that sends."""
    wait: float | None
    """PortXmitWait ticks a second."""
    share: float | None
    """Of the link's data rate, from 0 to 1."""
    paths: int = 0
    """How many of a job's paths cross it."""

    @property
    def is_full(self) -> bool:
        """Whether it carries nearly all that the link can."""
        return (self.share or 0) >= FULL

    @property
    def rank(self) -> tuple[float, float, int]:
        """What loads are sorted by: the wait, then the share, then the paths."""
        return self.wait or 0, self.share or 0, self.paths

    def to_json(self) -> dict[str, Any]:
        """The load as `ibmad audit --json` prints it for a job."""
        return {
            "from": self.port.to_json(),
            "to": self.port.peer.to_json() if self.port.peer else None,
            "xmit_wait_per_second": self.wait,
            "xmit_share": self.share,
            "paths": self.paths,
        }
