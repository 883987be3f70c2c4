"""Times the samples of commands that repeat. A beat is the moment at which one sample starts."""

from __future__ import annotations

import gc
import signal
import time
from collections.abc import Callable, Iterator
from itertools import count

from ibmad_cli.session import Session


def beats(
    session: Session, interval: float, most: int | None, wait: Callable[[float], object] = time.sleep
) -> Iterator[int]:
    """Yields every `interval` seconds. After a sweep that takes longer, the fabric gets a rest all the same."""
    # The entry point tunes the collector for one sweep, and would let old topologies pile up.
    gc.set_threshold(100_000, 2, 2)
    numbers = count() if most is None else range(most)
    for beat in numbers:
        started = time.monotonic()
        yield beat
        if beat + 1 != most:
            wait(max(started + interval - time.monotonic(), interval / 10))
            if session.source == "simulated" and session.connection:
                session.connection.pause(time.monotonic() - started)  # its clock stands still unless told


def stop_on_sigterm() -> None:
    """As on Ctrl-C, so that the port is closed and the terminal restored."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
