"""Times work in this process."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """The command all but turns the garbage collector off, and its pauses would hide the growth of the work itself."""
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def cpu_seconds(work: Callable[[], object]) -> float:
    with without_collection():
        start = time.process_time()
        work()
        return time.process_time() - start
