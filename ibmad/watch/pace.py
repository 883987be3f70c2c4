"""Times the samples of whatever repeats. A beat is the moment at which one sample starts."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ibmad.connection import Connection
    from ibmad.fabric.model import Fabric

LISTEN_EVERY = 0.05
SHARE_OF_INTERVAL = 0.5
"""How much of the time between two sweeps link quality may take."""
ONLY_SAMPLES = "cannot subscribe to the SA's notices, so down times are only as exact as the sweeps"
SHORTEST_USUAL_INTERVAL = 2.0
PORTS_A_SECOND = 5_000

Interval = float | Callable[[], float]
"""Seconds, or what tells them after each sample."""


def usual_interval(fabric: Fabric) -> float:
    """The seconds between samples that leave a fabric of this size at rest for most of the time."""
    return max(SHORTEST_USUAL_INTERVAL, 2 * len(fabric.plane_links()) / PORTS_A_SECOND)


def beats(
    connection: Callable[[], Connection | None], interval: Interval, most: int | None, wait: Callable[[float], object]
) -> Iterator[int]:
    """Yields every `interval` seconds. After a sweep that takes longer, the fabric gets a rest all the same."""
    numbers = count() if most is None else range(most)
    for beat in numbers:
        started = time.monotonic()
        yield beat
        if beat + 1 != most:
            seconds = interval() if callable(interval) else interval
            wait(max(started + seconds - time.monotonic(), seconds / 10))
            if (ib := connection()) and ib.source == "simulated":
                ib.pause(time.monotonic() - started)  # its clock stands still unless told


def listening(listen: Callable[[], None], wait: Callable[[float], object] = time.sleep) -> Callable[[float], None]:
    """A wait for `beats` that keeps taking the SA's notices, which must be answered and timed as they come."""

    def wait_and_listen(seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            wait(min(left, LISTEN_EVERY))
            listen()

    return wait_and_listen
