"""Keeps a subscription to the SA's notices alive. Nothing tells a subscriber that it has been forgotten."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING

from ibmad.engine.tasks import sleep
from ibmad.errors import LocalPortError, MadError, NotSentError
from ibmad.procedures.sa.notices import activity_count, inform, read_local_port, traps_allowed
from ibmad.procedures.sa.query import sa_address
from ibmad.transport import Address, LocalPort
from ibmad.wire.mad import MadHeader
from ibmad.wire.notice import Notice
from ibmad.wire.port_codes import PortState
from ibmad.wire.sa_frame import SaHeader

if TYPE_CHECKING:
    from ibmad.connection import Connection

CHECK_PORT = 0.5
"""Seconds between looks at the local port, which learns of a failover first, and of its own link's fall alone."""
RENEW = 10.0
RETRY = 1.0
"""After a failure. It doubles, up to RENEW."""
FIRST_CLAIM_PAUSE, LONGEST_CLAIM_PAUSE = 60.0, 3600.0
"""Between tries to get the port's Reports from another program. It doubles, because the kernel logs every refusal."""
_REPEATS_KNOWN = 256


class Subscription:
    def __init__(self, ib: Connection, trap: int) -> None:
        self._ib, self._engine, self._trap = ib, ib.engine, trap
        self.master: Address | None = None
        self.problem: str | None = "it has not yet subscribed"
        """Why no notices come. None while it is subscribed."""
        self.gap = False
        """Notices may have been missed. Whoever sweeps clears this."""
        self.lids_moved = False
        """The master's LID or ours is new, so any other may be. Whoever sweeps clears this too."""
        self.local: LocalPort | None = None
        """The local port at the last look."""
        self.traps: list[int] = []
        """What this master has been asked for."""
        self._listening = self._chosen = False
        self._check_at = self._renew_at = self._claim_at = -inf
        self._claim_pause = FIRST_CLAIM_PAUSE
        self._retry = RETRY
        self._activity: int | None = None
        self._count_at = inf
        self._recent: deque[bytes] = deque(maxlen=_REPEATS_KNOWN)
        ib.cleanup.callback(self.close)

    def keep(self) -> None:
        """Subscribe, or subscribe again, if that is due."""
        now = self._engine.transport.now()
        if now < self._check_at:
            return
        self._check_at = now + CHECK_PORT
        before = self.problem
        local = self._look_at_port()
        if self._claim_reports():
            self._renew(local)
        self.gap |= (before is None) != (self.problem is None)
        # Only after a sweep is it known who has the master's LID, and so which M_Key it wants.
        if self.master and not self.problem and not self.gap and now >= self._count_at:
            self._count_activity(self.master)

    def _look_at_port(self) -> LocalPort:
        old, new = self.local, self._engine.run(read_local_port(self._ib.local_port))
        self.local = new
        lids_moved = old is not None and (old.lid, old.sm_lid) != (new.lid, new.sm_lid)
        if old is None or lids_moved or (old.state, old.sm_sl) != (new.state, new.sm_sl):
            self.gap = True
            self.lids_moved |= lids_moved
            self._renew_at, self._retry = -inf, RETRY
            self._count_at, self._activity = -inf, None
            self._chosen = False
        return new

    def _claim_reports(self) -> bool:
        transport = self._engine.transport
        if not self._listening and transport.now() >= self._claim_at:
            try:
                transport.listen()
                self._listening = True
            except MadError as error:
                self.problem = str(error)
                self._claim_at = transport.now() + self._claim_pause
                self._claim_pause = min(2 * self._claim_pause, LONGEST_CLAIM_PAUSE)
        return self._listening

    def _renew(self, local: LocalPort) -> None:
        clock = self._engine.transport.now
        if clock() < self._renew_at:
            return
        try:
            self.master = sa_address(local)
            if local.state != PortState.ACTIVE:  # to wait for the SA would only make us miss the link's return
                raise NotSentError(f"{local} is not active")
            if not self._chosen:
                self.traps, self._chosen = self._engine.run(traps_allowed(self.master, self._trap)), True
            for trap in self.traps:
                self._engine.run(inform(self.master, trap, subscribe=True))
        except MadError as error:
            self.problem, self._count_at, self._chosen = str(error), -inf, False
            self._renew_at, self._retry = clock() + self._retry, min(2 * self._retry, RENEW)
        else:
            self.problem = None
            self._renew_at, self._retry = clock() + RENEW, RETRY

    def _count_activity(self, master: Address) -> None:
        """A manager that was restarted has the same LID, but counts from 0 again."""
        activity = self._engine.run(activity_count(master))
        if activity is None:
            self._count_at = inf  # its SA answers, so it may want another M_Key, and count each try as a violation
            return
        self.gap |= self._activity is not None and activity < self._activity
        self._activity, self._count_at = activity, self._engine.transport.now() + RENEW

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
            if self.master:
                for trap in self.traps:
                    self._engine.run(inform(self.master, trap, subscribe=False))
        with suppress(MadError, LocalPortError):
            self._engine.transport.listen(on=False)
        self._engine.reports.clear()
