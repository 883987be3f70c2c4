"""The feed of events: the SA's notices, looked into and named, with a poll behind them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from math import inf
from typing import TYPE_CHECKING, Self

from ibmad.connection.sweeping import sweep
from ibmad.engine.tasks import gather_all
from ibmad.errors import InputError
from ibmad.fabric.diff import Change, Kind
from ibmad.fabric.model import Basis, Fabric, Failure
from ibmad.procedures.discovery.mending import Doubt, doubt_of
from ibmad.procedures.sa.notices import NoticedPort, changed_ports
from ibmad.watch.events.changes import Event, Sighting, Tracker, describe
from ibmad.watch.events.subscription import Subscription
from ibmad.wire.mad import MgmtClass
from ibmad.wire.notice import ANY_TRAP, GidChanged, LinkStateChanged, LocalChange, LocalChanges, Notice, Trap
from ibmad.wire.port_codes import PortState

if TYPE_CHECKING:
    from ibmad.connection import Connection

POLL, SLOW_POLL = 5.0, 60.0
"""Seconds between sweeps without a subscription, and with one: it can be accepted and yet deliver nothing."""
POLL_REST, SLOW_POLL_REST = 4, 20
"""A large fabric rests for at least so many times as long as its sweep took."""
SLICE = 0.05
SAME_CHANGE = 10.0
"""Both switches of a link tell of it, and a switch repeats its trap until the manager has heard it."""
SA_LAG = 2.0
"""The SA forwards a trap before it has swept, so a port without SMPs waits so long before it asks."""


class Listener:
    """Turns notices into events. Its owner does the sweeping: when `stale` is set, and now and then."""

    def __init__(self, ib: Connection, trap: int = ANY_TRAP, *, partial: bool = False) -> None:
        self._ib, self._partial, self._now = ib, partial, ib.engine.transport.now
        self.subscription = Subscription(ib, trap)
        self.events: list[Event] = []
        """For its owner to take."""
        self.stale = False
        self.doubted: set[Doubt] = set()
        """What the notices have shown to be changed since the last sweep."""
        self.unread: set[int] = set()
        """The GUIDs of switches that told of a change, and could not be asked about it."""
        self._tracker = Tracker(self._tell, partial=partial)
        self._unexplained: dict[int, Sighting] = {}
        self._left: dict[int, Sighting] = {}
        self._waiting: list[tuple[float, Notice]] = []
        self._epoch = time.time() - self._now()

    def _tell(self, moment: Sighting, change: Change) -> None:
        if self._ib.source != "simulated":
            self._epoch = time.time() - self._now()  # the host's clock may have been set
        self.events.append(Event(**vars(change), time=self._epoch + moment.clock, **moment._asdict()))

    @property
    def cut_off(self) -> Failure | None:
        return self._tracker.cut_off

    def take(self, fabric: Fabric) -> None:
        """Take in a sweep that has just ended."""
        polled, subscription = Sighting(self._now(), "poll"), self.subscription
        self._tracker.take(fabric, polled, self._unexplained, self._left)
        if fabric.origin and fabric.origin.info:
            self._tracker.take_master(fabric.origin.info.master_sm_lid, polled)
        elif subscription.local:
            self._tracker.take_master(subscription.local.sm_lid, polled)
        self._unexplained, self._left, self.doubted = {}, {}, set()
        self.stale = subscription.gap = subscription.lids_moved = False

    def listen(self, seconds: float) -> None:
        self._keep()
        self._waiting += self.subscription.receive(seconds)
        self.stale |= self.subscription.gap
        if self.subscription.lids_moved:
            return  # notices name ports by LID, so they wait for the sweep
        notices, self._waiting = self._waiting, []
        switches: dict[int, Sighting] = {}
        others = []
        for at, notice in notices:
            details = notice.details(MgmtClass.SUBN_ADM)
            if isinstance(details, LinkStateChanged):
                switches.setdefault(details.lid, Sighting(at, "notice"))
            else:
                others.append((notice, Sighting(at, "notice")))
        self._look_at(switches)
        for notice, moment in others:
            self._note(notice, moment)

    def _keep(self) -> None:
        """Keep the subscription, and look at the local port: no notice can tell of the fall of our own link."""
        old, origin = self.subscription.local, self._tracker.origin
        self.subscription.keep()
        new = self.subscription.local
        if old is None or new is None or origin is None or old.state == new.state:
            return
        moment = Sighting(self._now(), "poll")
        if new.state == PortState.DOWN:
            self._tracker.port_changed(origin.node, NoticedPort(origin.number, is_up=False), moment)
        elif old.state == PortState.DOWN:
            for change in self._ib.engine.run(changed_ports(origin, {origin.number: False})) or ():
                self._tracker.port_changed(origin.node, change, moment)

    def _look_at(self, noticed: dict[int, Sighting]) -> None:
        """Ask these switches which ports changed, since trap 128 names none."""
        tracker, switches = self._tracker, {}
        for lid, moment in noticed.items():
            if lid in tracker.by_lid and tracker.by_lid[lid].node.is_switch:
                switches[lid] = tracker.by_lid[lid].node
            elif not self._partial:
                self._leave_to_sweep(lid, moment)
        if not switches:
            return
        looks = [changed_ports(switch.ports[0], tracker.states(switch)) for switch in switches.values()]
        found = self._ib.engine.run(gather_all(looks))
        for (lid, switch), ports in zip(switches.items(), found, strict=True):
            moment = noticed[lid]
            if ports is None:
                self.unread.add(switch.guid)
                self._leave_to_sweep(lid, moment)
                continue
            for change in ports:
                self.doubted.add((switch.guid, change.number))
                if tracker.port_changed(switch, change, moment):
                    self._leave_to_sweep(lid, moment)
            if not ports and not tracker.changed_lately(switch, moment.clock - SAME_CHANGE):
                message = f"{switch.label} told of a change, but its links are as before: one may have gone and come"
                self._tell(moment, Change(Kind.LINK_CHANGED, None, None, message, (switch.ports[0],)))

    def _leave_to_sweep(self, lid: int, moment: Sighting) -> None:
        self._unexplained.setdefault(lid, moment)
        self.stale = True

    def _note(self, notice: Notice, moment: Sighting) -> None:
        details, trap = notice.details(MgmtClass.SUBN_ADM), notice.trap_number
        if isinstance(details, GidChanged) and trap in (Trap.GID_IN_SERVICE, Trap.GID_OUT_OF_SERVICE):
            if self._tracker.gid_changed(details.gid.guid, moment, is_in=trap == Trap.GID_IN_SERVICE):
                self._left.setdefault(details.gid.guid, moment)
                self.stale = True
        elif isinstance(details, LocalChange):
            endpoint = self._tracker.by_lid.get(details.lid)
            if endpoint and not details.other_local_changes:
                self._tracker.capabilities(endpoint, details.capability_mask, moment)
            elif endpoint is None or LocalChanges.NODE_DESCRIPTION in details.change_flags:
                self.stale = True
                if endpoint:
                    self.doubted.add(doubt_of(endpoint))
        else:
            self._tell(moment, describe(notice, self._tracker.by_lid))


class EventFeed:
    """What happens on the fabric, as an iterator that ends after `seconds`, or never. Closing it unsubscribes.

    `poll` is the time between sweeps. `tell` is told in words whenever it begins to get notices, or to poll instead.
    """

    def __init__(
        self,
        ib: Connection,
        *,
        seconds: float | None = None,
        poll: float | None = None,
        tell: Callable[[str], None] | None = None,
    ) -> None:
        if poll is not None and not poll > 0:
            raise InputError("poll must be more than 0 seconds")
        self._ib, self._poll, self._tell, self._now = ib, poll, tell, ib.engine.transport.now
        self.failures: list[Failure] = []
        """What the last sweep could not read. No event there would be seen by a poll."""
        self._listener = Listener(ib)
        self._told = ""
        self._closed = False
        self._swept_at = self._sweep_seconds = 0.0
        self._stale_since: float | None = None
        self._from_sa = False
        self._listener.subscription.keep()  # first, so that nothing falls between the sweep and the notices
        self._sweep()
        self._ends_at = inf if seconds is None else self._now() + seconds
        self._tell_state()

    @property
    def why_polling(self) -> str | None:
        """None while it is subscribed."""
        return self._listener.subscription.problem

    @property
    def ended(self) -> bool:
        """Whether it is closed, or its time is over."""
        return self._closed or self._now() >= self._ends_at

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the feed, and its subscription to the SA's notices."""
        self._closed = True
        self._listener.subscription.close()

    def __iter__(self) -> Iterator[Event]:
        events = self._listener.events
        while events or not self.ended:
            if events:
                yield events.pop(0)
            else:
                self._step(SLICE)

    def wait(self, seconds: float) -> list[Event]:
        """The next events, or none if so long passes without any. For a program with a loop of its own."""
        events, until = self._listener.events, self._now() + seconds
        while not events and not self.ended:
            self._step(max(min(SLICE, until - self._now()), 0))
            if self._now() >= until:
                break
        taken = events.copy()
        events.clear()
        return taken

    def _step(self, seconds: float) -> None:
        """Sweep if that is due, and listen. A sweep waits until the events before it have been handed out."""
        if self._now() >= self._sweep_due():
            self._sweep()
            seconds = 0
        self._listener.listen(seconds)
        if self._listener.stale and self._stale_since is None:
            self._stale_since = self._now()
        # As at the start, "subscribed" is said only once a sweep has caught up with what was missed.
        if self.why_polling or not self._listener.subscription.gap:
            self._tell_state()

    @property
    def _poll_seconds(self) -> float:
        if self._poll is not None:
            return self._poll
        if self.why_polling:
            return max(POLL, POLL_REST * self._sweep_seconds)
        return max(SLOW_POLL, SLOW_POLL_REST * self._sweep_seconds)

    def _sweep_due(self) -> float:
        due = self._swept_at + self._poll_seconds
        if self._stale_since is None:
            return due
        wanted = self._stale_since + (SA_LAG if self._from_sa else 0)
        rested = self._swept_at + POLL_REST * self._sweep_seconds
        return min(due, max(wanted, rested))

    def _sweep(self) -> None:
        started = self._now()
        fabric = sweep(self._ib, [])  # a walk: asking so often for whole tables would load the SA
        self._listener.take(fabric)
        cut_off = self._listener.cut_off
        self.failures = [*fabric.failures, cut_off] if cut_off else fabric.failures
        self._from_sa, self._stale_since = fabric.basis is Basis.SA, None
        self._swept_at = self._now()
        self._sweep_seconds = self._swept_at - started

    def _tell_state(self) -> None:
        master = self._listener.subscription.master
        if self.why_polling or master is None:
            state = f"cannot subscribe to the SA's notices, so it polls instead: {self.why_polling}"
        else:
            state = f"subscribed to the notices of the SA at LID {master.lid}"
            if len(self._listener.subscription.traps) > 1:
                state += ", but for those of bad keys, which need its key (--sa-key)"
        if state != self._told and self._tell:
            self._tell(state)
        self._told = state
