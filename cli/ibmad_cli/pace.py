"""What commands that repeat need of the process: its signals and its garbage collector."""

from __future__ import annotations

import gc
import signal
import time
from collections.abc import Callable, Iterator

from ibmad.watch import pace
from ibmad_cli.session import Session


def beats(
    session: Session, interval: pace.Interval, most: int | None, wait: Callable[[float], object] = time.sleep
) -> Iterator[int]:
    collect_as_usual()
    return pace.beats(lambda: session.connection, interval, most, wait)


def collect_as_usual() -> None:
    """The entry point tunes the collector for one sweep, and would let old topologies pile up."""
    gc.set_threshold(100_000, 2, 2)


def stop_on_sigterm() -> None:
    """As on Ctrl-C, so that the port is closed, a subscription ended and the terminal restored."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
