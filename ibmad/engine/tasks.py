"""How procedures run side by side.

A procedure is a coroutine for ibmad's own engine, not for asyncio. It awaits requests and the things here.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from types import coroutine
from typing import Any, NamedTuple, TypeVar

from ibmad.errors import MadError

T = TypeVar("T")
Procedure = Coroutine[Any, Any, T]
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05


class Task:
    __slots__ = ("cancelled", "group", "procedure", "request")

    def __init__(self, procedure: Procedure[Any], group: Group) -> None:
        self.procedure = procedure
        self.group = group
        self.cancelled = False
        self.request: Any = None
        """The request or the group that it last waited for."""


class Group:
    """Procedures started together. Each must catch its own MadErrors."""

    __slots__ = ("finished", "running", "waiter")

    def __init__(self) -> None:
        self.running: set[Task] = set()
        self.waiter: Task | None = None
        self.finished = False

    @coroutine
    def start(self, procedure: Procedure[None]) -> Generator[Any, Any, None]:
        task = Task(procedure, self)
        self.running.add(task)
        yield task

    @coroutine
    def join(self) -> Generator[Any, Any, None]:
        """Wait until all have ended, or one has set `finished`, which cancels the others."""
        if self.running:
            yield self


class Sleep(NamedTuple):
    seconds: float


@coroutine
def sleep(seconds: float) -> Generator[Any, Any, None]:
    yield Sleep(seconds)


async def together(procedures: Iterable[Procedure[None]]) -> None:
    group = Group()
    for procedure in procedures:
        await group.start(procedure)
    await group.join()


async def gather(jobs: Iterable[Awaitable[T]]) -> list[T | MadError]:
    """Each job's result or error, in the jobs' order."""
    results: dict[int, T | MadError] = {}

    async def run(index: int, job: Awaitable[T]) -> None:
        try:
            results[index] = await job
        except MadError as error:
            results[index] = error

    await together(run(index, job) for index, job in enumerate(jobs))
    return [results[index] for index in range(len(results))]


async def gather_all(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but raises the first job's error if any failed."""
    values = []
    for result in await gather(jobs):
        if isinstance(result, MadError):
            raise result
        values.append(result)
    return values


async def race(*jobs: Awaitable[T]) -> T:
    """The first result to arrive, without waiting for the rest. If all fail, the last error."""
    group = Group()
    results: list[T] = []
    errors: list[MadError] = []

    async def run(job: Awaitable[T]) -> None:
        try:
            results.append(await job)
            group.finished = True
        except MadError as error:
            errors.append(error)

    for job in jobs:
        await group.start(run(job))
    await group.join()
    if results:
        return results[0]
    raise errors[-1]


async def within(seconds: float, job: Awaitable[T]) -> T | None:
    """The job's result or error, or None if it takes longer."""

    async def outcome() -> T | MadError:
        try:
            return await job
        except MadError as error:
            return error

    result = await race(outcome(), sleep(seconds))
    if isinstance(result, MadError):
        raise result
    return result


class Once:
    """Jobs that many tasks need. The first does the job, and all get its result or error."""

    def __init__(self) -> None:
        self._outcomes: dict[object, list[Any]] = {}

    @property
    def was_used(self) -> bool:
        return bool(self._outcomes)

    async def result(self, key: object, job: Callable[[], Awaitable[T]]) -> T:
        pause = _FIRST_PAUSE
        while self._outcomes.get(key) == []:
            await sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        if key not in self._outcomes:
            outcome = self._outcomes.setdefault(key, [])
            try:
                outcome.append(await job())
            except MadError as error:
                outcome.append(error)
            finally:
                if not outcome:  # cancelled, so the next task does it
                    del self._outcomes[key]
        result: T | MadError = self._outcomes[key][0]
        if isinstance(result, MadError):
            raise result
        return result
