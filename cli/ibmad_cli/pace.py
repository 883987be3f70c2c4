"""Times the samples of commands that repeat. A beat is the moment at which one sample starts."""

from __future__ import annotations

import gc
import signal
import time
from collections.abc import Callable, Iterator
from itertools import count

from ibmad_cli.session import Session

LISTEN_EVERY = 0.05
ONLY_SAMPLES = "cannot subscribe to the SA's notices, so down times are only as exact as the sweeps"


def beats(
    session: Session, interval: float, most: int | None, wait: Callable[[float], object] = time.sleep
) -> Iterator[int]:
    """Yields every `interval` seconds. After a sweep that takes longer, the fabric gets a rest all the same."""
    collect_as_usual()
    numbers = count() if most is None else range(most)
    for beat in numbers:
        started = time.monotonic()
        yield beat
        if beat + 1 != most:
            wait(max(started + interval - time.monotonic(), interval / 10))
            if session.source == "simulated" and session.connection:
                session.connection.pause(time.monotonic() - started)  # its clock stands still unless told


def collect_as_usual() -> None:
    """The entry point tunes the collector for one sweep, and would let old topologies pile up."""
    gc.set_threshold(100_000, 2, 2)


def listening(listen: Callable[[], None], wait: Callable[[float], object] = time.sleep) -> Callable[[float], None]:
    """A wait for `beats` that keeps taking the SA's notices, which must be answered and timed as they come."""

    def wait_and_listen(seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            wait(min(left, LISTEN_EVERY))
            listen()

    return wait_and_listen


def stop_on_sigterm() -> None:
    """As on Ctrl-C, so that the port is closed, a subscription ended and the terminal restored."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
