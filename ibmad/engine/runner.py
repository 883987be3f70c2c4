"""The one loop that resumes procedures and waits on the transport."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Callable
from math import ceil
from typing import Any, TypeVar

from ibmad.engine.dispatch import Dispatcher
from ibmad.engine.policy import Keys, Limits
from ibmad.engine.request import Request
from ibmad.engine.stats import InFlight, Stats
from ibmad.engine.tasks import Group, Procedure, Task
from ibmad.errors import MadError
from ibmad.transport import Transport

T = TypeVar("T")

TICK_MS = 10
MOST_REPORTS = 100_000
LONGEST_WAIT_MS = 100
"""Signals are handled only between waits under ibsim."""


class Engine:
    def __init__(self, transport: Transport, limits: Limits | None = None, keys: Keys | None = None) -> None:
        self.transport = transport
        self.limits = (limits or Limits()).checked()
        self.keys = Keys() if keys is None else keys
        self.stats = Stats()
        self.on_tick: Callable[[], None] | None = None
        """Called every few milliseconds during a run, for progress displays."""
        self.reports: deque[tuple[float, bytes]] = deque(maxlen=MOST_REPORTS)
        """The SA's Reports that arrived during runs, each with its time, until someone takes them."""
        self._tids = Dispatcher.transaction_ids()
        self._dispatcher: Dispatcher | None = None

    def run(self, procedure: Procedure[T]) -> T:
        """Drive a procedure, and all that it starts, to its end."""
        self._dispatcher = Dispatcher(self.transport, self.limits, self.keys, self.stats, self._tids)
        self._dispatcher.reports = self.reports
        run = _Run(self.transport, self._dispatcher, self.on_tick)
        try:
            return run.drive(procedure)
        finally:
            self._dispatcher = None
            run.abandon()

    def in_flight(self) -> list[InFlight]:
        """Safe to call from a signal handler."""
        return self._dispatcher.in_flight(self.transport.now()) if self._dispatcher else []


class _Run:
    def __init__(self, transport: Transport, dispatcher: Dispatcher, on_tick: Callable[[], None] | None) -> None:
        self._transport, self._dispatcher, self._on_tick = transport, dispatcher, on_tick
        self._runnable: deque[Task] = deque()
        self._sleepers: list[tuple[float, int, Task]] = []
        self._root = Group()
        self._result: Any = None

    def drive(self, procedure: Procedure[T]) -> T:
        dispatcher, runnable, root, step = self._dispatcher, self._runnable, self._root, self._step
        done, pump, accept = dispatcher.done, dispatcher.pump, dispatcher.accept
        receive, clock = self._transport.receive, self._transport.now
        task = Task(procedure, root)
        root.running.add(task)
        runnable.append(task)
        next_tick = clock() + TICK_MS / 1000
        while True:
            while done:
                request, value, error = done.popleft()
                step(request.task, value, error)
            while runnable:
                step(runnable.popleft(), None, None)
            if not root.running:
                return self._result  # type: ignore[no-any-return]
            pump(clock())
            if done:
                continue
            mad = receive(self._nap() if self._sleepers and dispatcher.idle else TICK_MS)
            now = clock()
            if mad is None:
                next_tick = now
            # All waiting replies are taken before any is worked on, so that the windows stay full.
            # That also keeps them from seeming late to the tick, if this process was held up.
            while mad is not None:
                accept(mad, now)
                if now < next_tick:
                    pump(now)
                now = clock()
                mad = receive(0)
            if now >= next_tick:
                next_tick = now + TICK_MS / 1000
                self._tick(now)

    def _nap(self) -> int:
        return max(0, min(ceil((self._sleepers[0][0] - self._transport.now()) * 1000), LONGEST_WAIT_MS))

    def _tick(self, now: float) -> None:
        self._dispatcher.tick(now)
        while self._sleepers and self._sleepers[0][0] <= now:
            self._runnable.append(heapq.heappop(self._sleepers)[2])
        if self._on_tick:
            self._on_tick()

    def _step(self, task: Task, value: Any, error: MadError | None) -> None:
        """Resume a task until it has to wait."""
        if task.cancelled:
            return
        procedure = task.procedure
        try:
            item = procedure.send(value) if error is None else procedure.throw(error)
            while type(item) is Task:
                self._runnable.append(item)
                item = procedure.send(None)
        except StopIteration as stop:
            if task.group is self._root:
                self._result = stop.value
            self._end(task)
            return
        if type(item) is Request:
            item.task = task
            task.request = item
            self._dispatcher.submit(item)
        elif type(item) is Group:
            item.waiter, task.request = task, item
        else:
            heapq.heappush(self._sleepers, (self._transport.now() + item.seconds, id(task), task))

    def _end(self, task: Task) -> None:
        group, task.request = task.group, None
        group.running.discard(task)
        if group.finished:
            self._cancel(group)
        if not group.running and group.waiter:
            self._runnable.append(group.waiter)
            group.waiter = None

    def _cancel(self, group: Group) -> None:
        """End its tasks, and those that they wait for."""
        for task in group.running:
            task.cancelled = True
            task.procedure.close()
            if type(task.request) is Group:
                self._cancel(task.request)
            else:
                self._dispatcher.withdraw(task.request)
        group.running.clear()

    def abandon(self) -> None:
        """After an error or Ctrl-C, close what never started, lest Python warn of each."""
        for task in self._runnable:
            task.procedure.close()
