"""Sends a change once, and waits for it to show.

A device may go on answering with its old state for a while, lose the reply, or carry out a Set that it refuses for
the sake of another field. So only reading tells what became of a change.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypeVar

from ibmad.engine.tasks import gather, sleep
from ibmad.errors import MadError, NoAnswerError, NotSentError

T = TypeVar("T")

PATIENCE = 5.0
PAUSE = 0.1
SILENCE = 0.5
"""What a read without an answer counts for, in seconds: one try at the default timeout."""


async def send_once(change: Awaitable[object]) -> MadError | None:
    """What went wrong, if the agent did not acknowledge it. Raises only if it never left this host."""
    (result,) = await gather([change])
    if isinstance(result, NotSentError):
        raise result
    return result if isinstance(result, MadError) else None


async def read_until(read: Callable[[], Awaitable[T]], settled: Callable[[T], bool], seconds: float = PATIENCE) -> T:
    """The first value that is settled or, when the time is up, the last read's value or error."""
    while True:
        (result,) = await gather([read()])
        if isinstance(result, MadError):
            if seconds <= 0:
                raise result
        elif seconds <= 0 or settled(result):
            return result
        seconds -= SILENCE if isinstance(result, NoAnswerError) else PAUSE
        await sleep(PAUSE)
