"""Decides which request goes out when, and what becomes of each reply.

Invariants:
- Each node has one queue. Nodes take turns, and none has more than `per_node` requests out.
- A request counts against its window until it is answered or given up. A bounded number of overdue ones do not
  count, so that the waits for dead nodes overlap. Timeouts raise that allowance, and late answers cut it.
- Every attempt has a fresh transaction id, and a deadline that does not depend on the kernel's.
- Every request ends in `done` exactly once, unless it is withdrawn.
"""

from __future__ import annotations

import heapq
import os
import struct
from collections import deque
from itertools import count
from typing import Any

from ibmad.engine.policy import Keys, Limits
from ibmad.engine.request import Request
from ibmad.engine.stats import InFlight, Stats
from ibmad.errors import BusyError, DecodeError, MadError, MalformedError, NoAnswerError, RefusedError
from ibmad.transport import Transport, Undelivered
from ibmad.wire.mad import (
    DIRECTION_BIT,
    RESPONSE_BIT,
    ClassPortInfo,
    MadHeader,
    Method,
    MgmtClass,
    Status,
    data_offset,
    status_words,
)

OVERDUE = 0.05
MOST_OVERDUE = {"smp": 56, "gmp": 192}
OVERDUE_PER_TIMEOUT = 6
FIRST_BACKOFF = 0.01
MOST_DEFERRALS = 7
"""Busy replies and redirects that one request may meet."""
REDIRECT_COST = 2
SILENT_AFTER = 2
"""Requests in a row that a node's agent may leave wholly unanswered before it is asked no more."""

_HEADER = MadHeader.packer("mgmt_class", "method", "status", "transaction_id", "attribute_id", "attribute_modifier")
_SEND = int(Method.SEND)
_REPORT = int(Method.REPORT)
_SILENCE_CAUSES: dict[int, str] = {
    MgmtClass.SUBN: "the node may be down or hung, or want another M_Key",
    MgmtClass.SUBN_ADM: "the subnet manager may be down or overloaded, or the SA key or the partition be wrong",
    MgmtClass.BM: "the node may have no baseboard agent, and a wrong B_Key or partition looks the same",
}
_OTHER_CAUSES = "the node may be down, unrouted or in another partition, or want another key"


class _Window:
    __slots__ = ("allowance", "ceiling", "credit", "flying", "limit", "name", "overdue", "peak", "turns")

    def __init__(self, name: str, ceiling: int) -> None:
        self.name, self.ceiling, self.limit = name, ceiling, ceiling
        self.flying = self.overdue = self.credit = self.peak = 0
        self.allowance = min(ceiling, MOST_OVERDUE[name])
        """How many overdue requests may wait outside the window."""
        self.turns: deque[_Node] = deque()

    def shrink(self) -> None:
        self.limit, self.credit = max(self.limit // 2, min(2, self.ceiling)), 0

    def note_timeout(self) -> None:
        self.allowance = min(self.allowance + OVERDUE_PER_TIMEOUT, MOST_OVERDUE[self.name])

    def note_late_answer(self) -> None:
        """The agent is slow and not dead, so its request was load all along."""
        self.allowance //= 2

    def grow(self) -> None:
        self.credit += 1
        if self.credit >= self.limit:
            self.limit, self.credit = self.limit + 1, 0


class _Node:
    __slots__ = ("flying", "queue", "unanswered", "waiting")

    def __init__(self) -> None:
        self.queue: list[Request[Any]] = []
        self.flying = 0
        self.waiting = False
        """Whether it stands in a window's `turns`."""
        self.unanswered: dict[tuple[int, bytes], int] | None = None
        """By class and directed route, since silence may be the route's fault."""


class Dispatcher:
    """Serves one run of the engine."""

    def __init__(self, transport: Transport, limits: Limits, keys: Keys, stats: Stats, tids: count[int]) -> None:
        self.done: deque[tuple[Request[Any], Any, MadError | None]] = deque()
        self.reports: deque[tuple[float, bytes]] = deque(maxlen=0)
        """Where the SA's Reports go, with the time of their arrival."""
        self._send, self._limits, self._stats, self._tids = transport.send, limits, stats, tids
        self._keys = keys or None
        self._local_guid = transport.local_port.guid if keys.vary_by_port else 0
        self._per_node, self._timeout_ms = limits.per_node, limits.timeout_ms
        self._gmps, self._smps = _Window("gmp", limits.gmp_window), _Window("smp", limits.smp_window)
        self._nodes: dict[object, _Node] = {}
        self._flights: dict[int, Request[Any]] = {}
        self._deferred: list[tuple[float, int, Request[Any]]] = []
        self._withdrawn: set[int] = set()
        self._lossy = False
        self._slow = 0.0

    @staticmethod
    def transaction_ids() -> count[int]:
        # After an RMPP reply the kernel drops any other with its id for 10 s, so start somewhere new.
        return count(int.from_bytes(os.urandom(4)))

    @property
    def idle(self) -> bool:
        return not self._flights and not self._deferred

    def submit(self, request: Request[Any]) -> None:
        address = request.address
        key = address.guid or address.route or address.gid or address.lid
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = _Node()
        request.node = node
        request.window = self._smps if request.operation.is_smp else self._gmps
        node.queue.append(request)
        self._enlist(node)

    def _enlist(self, node: _Node) -> None:
        """For a node with a request in its queue."""
        if not node.waiting and node.flying < self._per_node:
            node.waiting = True
            node.queue[0].window.turns.append(node)

    def pump(self, now: float) -> None:
        """Send all that the windows allow."""
        gmps, smps = self._gmps, self._smps
        while True:
            if smps.turns and smps.flying < smps.limit:
                window = smps
            elif gmps.turns and gmps.flying < gmps.limit:
                window = gmps
            else:
                return
            node = window.turns.popleft()
            node.waiting = False
            # A retry may have put a request for the other window first.
            if node.queue[0].window is window:
                request = node.queue.pop(0)
                if not request.task.cancelled:
                    self._launch(request, node, window, now)
            if node.queue:
                self._enlist(node)

    def _launch(self, request: Request[Any], node: _Node, window: _Window, now: float) -> None:
        operation, address = request.operation, request.address
        mgmt_class = operation.mgmt_class
        if node.unanswered and node.unanswered.get((mgmt_class, address.route), 0) >= SILENT_AFTER:
            self._fail(request, NoAnswerError("no answer: the node has gone silent"))
            return
        tid = next(self._tids) & 0xFFFFFFFF
        key = 0 if self._keys is None else self._keys.for_request(mgmt_class, address, self._local_guid)
        mad = request.encode(tid, key)
        try:
            self._send(address, mad, self._timeout_ms * operation.patience)
        except MadError as error:
            self._fail(request, error)
            return
        request.sent_at = now
        request.overdue = False
        self._flights[tid] = request
        node.flying += 1
        window.flying += 1
        if window.flying > window.peak:
            window.peak = window.flying
            self._stats.peak[window.name] = max(self._stats.peak[window.name], window.peak)
        (self._stats.by_number.get(mgmt_class) or self._stats.of(mgmt_class)).sent += 1

    def _land(self, request: Request[Any]) -> None:
        node = request.node
        node.flying -= 1
        if request.overdue:
            request.window.overdue -= 1
        else:
            request.window.flying -= 1
        if node.queue:
            self._enlist(node)

    def accept(self, mad: bytes, now: float) -> None:
        """Take one message from the transport."""
        if len(mad) < _HEADER.size:
            self._stats.of(mad[1] if len(mad) > 1 else 0).stray += 1
            return
        mgmt_class, method, status, tid, attribute_id, modifier = _HEADER.unpack_from(mad)
        if method == _REPORT:  # its transaction id is the SA's, and may equal one of ours
            self.reports.append((now, mad))
            return
        tid &= 0xFFFFFFFF  # the kernel owns the upper half
        request = self._flights.pop(tid, None)
        if request is None:
            if type(mad) is not Undelivered and tid not in self._withdrawn:
                self._stats.of(mgmt_class).stray += 1
            return
        self._land(request)
        if type(mad) is Undelivered:
            self._lost(request)
            return
        operation = request.operation
        stats = self._stats.by_number[operation.mgmt_class]
        if (
            attribute_id != operation.attribute_id
            or mgmt_class & 0x7F != operation.mgmt_class
            or not (method & RESPONSE_BIT or (method == _SEND and modifier & 1))
            or (operation.is_smp and modifier != request.modifier and not status & ~DIRECTION_BIT)
        ):
            stats.stray += 1
            self._retry(request, MalformedError("the reply is not to the question that was asked"))
            return

        elapsed = now - request.sent_at
        stats.answered += 1
        stats.total += elapsed
        if elapsed < stats.least:
            stats.least = elapsed
        if elapsed > stats.greatest:
            stats.greatest = elapsed
        if elapsed > self._slow:
            self._slow = self._stats.note_slow(elapsed, request.address)
        if request.node.unanswered:
            request.node.unanswered.pop((operation.mgmt_class, request.address.route), None)
        window = request.window
        if elapsed >= OVERDUE:
            window.note_late_answer()
        if request.attempt > 1:
            # Only an answered retry tells loss from a dead node, which is no reason to slow down.
            self._lossy = True
            window.shrink()
        elif window.limit < window.ceiling:
            window.grow()

        try:
            if status and (status != DIRECTION_BIT or not operation.is_smp):
                self._refused(request, status & ~DIRECTION_BIT if operation.is_smp else status, mad)
            else:
                self.done.append((request, operation.decode(mad), None))
        except BusyError as error:
            stats.busy += 1
            self._defer(request, error, now)
        except MadError as error:
            self._fail(request, error)
        except (DecodeError, struct.error) as error:
            detail = error if isinstance(error, DecodeError) else f"it has only {len(mad)} bytes"
            self._retry(request, MalformedError(f"the reply is malformed: {detail}"))

    def _refused(self, request: Request[Any], status: int, mad: bytes) -> None:
        operation = request.operation
        if status & Status.BUSY:
            raise BusyError("the agent stayed busy", status=status)
        if status != Status.REDIRECT or operation.is_smp:
            raise RefusedError(status_words(operation.mgmt_class, status), status=status)
        request.deferrals += REDIRECT_COST
        if request.deferrals > MOST_DEFERRALS:
            raise RefusedError("the agent kept redirecting the request", status=status)
        to, old = ClassPortInfo.parse(mad, data_offset(operation.frame)), request.address
        request.address = old._replace(
            lid=to.redirect_lid or old.lid,
            sl=to.redirect_sl,
            qp=to.redirect_qp or old.qp,
            q_key=to.redirect_q_key or old.q_key,
            p_key=to.redirect_p_key,
            gid=int(to.redirect_gid) or old.gid,
        )
        self.submit(request)

    def _defer(self, request: Request[Any], error: BusyError, now: float) -> None:
        if request.deferrals >= MOST_DEFERRALS:
            self._note_unanswered(request)
            self._fail(request, error)
            return
        heapq.heappush(self._deferred, (now + FIRST_BACKOFF * 2**request.deferrals, id(request), request))
        request.deferrals += 1

    def _lost(self, request: Request[Any]) -> None:
        mgmt_class = request.operation.mgmt_class
        self._stats.of(mgmt_class).timed_out += 1
        request.window.note_timeout()
        tries = "1 try" if request.attempt == 1 else f"{request.attempt} tries"
        causes = _SILENCE_CAUSES.get(mgmt_class, _OTHER_CAUSES)
        if not self._retry(request, NoAnswerError(f"no answer after {tries}: {causes}")):
            self._note_unanswered(request)

    def _note_unanswered(self, request: Request[Any]) -> None:
        if not request.operation.optional:
            node, way = request.node, (request.operation.mgmt_class, request.address.route)
            node.unanswered = node.unanswered or {}
            node.unanswered[way] = node.unanswered.get(way, 0) + 1

    def _retry(self, request: Request[Any], error: MadError) -> bool:
        # Among tens of thousands of requests, a fabric that loses a few in a hundred would lose one four times.
        retries = self._limits.retries * (2 if self._lossy else 1)
        if request.attempt > retries or not request.operation.repeatable:
            self._fail(request, error)
            return False
        request.attempt += 1
        self._stats.of(request.operation.mgmt_class).retried += 1
        # Ahead of the node's other requests, so that its silence shows before they have all been tried.
        request.node.queue.insert(0, request)
        self._enlist(request.node)
        return True

    def _fail(self, request: Request[Any], error: MadError) -> None:
        error.attribute, error.target = request.operation.name, str(request.address)
        self.done.append((request, None, error))

    def tick(self, now: float) -> None:
        """Act on the passing of time."""
        timeout = self._timeout_ms / 1000
        for tid, request in list(self._flights.items()):
            age = now - request.sent_at
            if age >= timeout * request.operation.patience:
                del self._flights[tid]
                self._land(request)
                self._lost(request)
            elif age >= OVERDUE and not request.overdue:
                window = request.window
                if window.overdue < window.allowance:
                    request.overdue = True
                    window.overdue += 1
                    window.flying -= 1
        while self._deferred and self._deferred[0][0] <= now:
            self.submit(heapq.heappop(self._deferred)[2])

    def withdraw(self, request: Request[Any]) -> None:
        """Forget a request whose task was cancelled. One that is still queued is dropped at its turn."""
        for tid in [tid for tid, flying in self._flights.items() if flying is request]:
            self._withdrawn.add(tid)
            self._land(self._flights.pop(tid))

    def in_flight(self, now: float) -> list[InFlight]:
        flying = list(self._flights.values())
        return [InFlight(r.address, r.operation.name, now - r.sent_at, r.attempt) for r in flying]
