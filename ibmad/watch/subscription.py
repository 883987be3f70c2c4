"""Keeps a subscription to the SA's notices alive. Nothing tells a subscriber that it has been forgotten."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING

from ibmad.engine.tasks import sleep
from ibmad.errors import LocalPortError, MadError
from ibmad.procedures.notices import activity_count, find_master, inform
from ibmad.transport import Address
from ibmad.wire.mad import MadHeader
from ibmad.wire.notice import Notice
from ibmad.wire.sa_frame import SaHeader

if TYPE_CHECKING:
    from ibmad.connection import Connection

CHECK_MASTER = 0.5
"""Seconds between looks at the local port, which learns of a failover first."""
RENEW = 10.0
RETRY = 1.0
"""After a failure. It doubles, up to RENEW."""
_REPEATS_KNOWN = 256


class Subscription:
    def __init__(self, ib: Connection, trap: int) -> None:
        self._ib, self._engine, self._trap = ib, ib.engine, trap
        self.master: Address | None = None
        self.problem: str | None = "it has not yet subscribed"
        """Why no notices come. None while it is subscribed."""
        self.gap = False
        """Notices may have been missed. Whoever sweeps clears this."""
        self._listening = self._asked = False
        self._check_at = self._renew_at = -inf
        self._retry = RETRY
        self._activity: int | None = None
        self._recent: deque[bytes] = deque(maxlen=_REPEATS_KNOWN)
        ib.cleanup.callback(self.close)

    def keep(self) -> None:
        """Subscribe, or subscribe again, if that is due."""
        now = self._engine.transport.now()
        if now < self._check_at:
            return
        self._check_at = now + CHECK_MASTER
        before = self.problem
        try:
            master = self._engine.run(find_master(self._ib.local_port))
            if master != self.master:
                self.master, self.gap = master, True
                self._renew_at, self._retry, self._activity = now, RETRY, None
            if now >= self._renew_at:
                self._renew(master)
        except MadError as error:
            self.problem = str(error)
            if now >= self._renew_at:
                self._renew_at = self._engine.transport.now() + self._retry
                self._retry = min(2 * self._retry, RENEW)
        self.gap |= (before is None) != (self.problem is None)

    def _renew(self, master: Address) -> None:
        if not self._listening:
            self._engine.transport.listen()
            self._listening = True
        self._asked = True
        self._engine.run(inform(master, self._trap, subscribe=True))
        self.problem, self._retry = None, RETRY
        self._renew_at = self._engine.transport.now() + RENEW
        activity = self._engine.run(activity_count(master))
        if activity is not None:
            # A manager that was restarted has the same LID, but counts from 0 again.
            self.gap |= self._activity is not None and activity < self._activity
            self._activity = activity

    def receive(self, seconds: float) -> list[tuple[float, Notice]]:
        """Wait so long, unless notices are waiting. Each comes with its time on the connection's clock."""
        reports = self._engine.reports

        async def wait() -> None:
            await sleep(0 if reports else seconds)

        self._engine.run(wait())
        self.gap |= len(reports) == reports.maxlen
        notices = []
        while reports:
            at, mad = reports.popleft()
            if len(mad) < SaHeader.SIZE + Notice.SIZE or MadHeader.parse(mad).attribute_id != Notice.ATTRIBUTE_ID:
                continue
            if mad not in self._recent:  # the SA repeats a Report whose answer was lost
                self._recent.append(mad)
                notices.append((at, Notice.parse(mad, SaHeader.SIZE)))
        return notices

    def close(self) -> None:
        """A subscription that is left behind makes the subnet manager log an error for every notice."""
        if not self._listening:
            return
        self._listening = False
        with suppress(MadError, LocalPortError):
            if self._asked and self.master:
                self._engine.run(inform(self.master, self._trap, subscribe=False))
        with suppress(MadError, LocalPortError):
            self._engine.transport.listen(on=False)
        self._engine.reports.clear()
