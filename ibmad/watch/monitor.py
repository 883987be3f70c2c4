"""Keeps a fabric's topology, sweeps its counters, and reads again only what has changed."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ibmad.connection import sweeping
from ibmad.connection.readers import Detail
from ibmad.engine.tasks import Procedure
from ibmad.fabric import facets
from ibmad.fabric.counters import Counters
from ibmad.fabric.job import HostList, host_names
from ibmad.fabric.model import Basis, Fabric, Failure, Port
from ibmad.fabric.traffic import RateMeter, Rates, rates_of
from ibmad.procedures.counters import perf
from ibmad.procedures.discovery import quick
from ibmad.procedures.discovery.mending import Doubt, Mend, doubt_of
from ibmad.procedures.survey import Survey
from ibmad.watch.downtime import Downtimes
from ibmad.watch.events.changes import Event, detached
from ibmad.watch.events.feed import Listener
from ibmad.watch.recheck import Recheck
from ibmad.wire.notice import ANY_TRAP, Trap
from ibmad.wire.perf_details import PortRcvErrorDetails
from ibmad.wire.port_codes import PortState

if TYPE_CHECKING:
    from ibmad.connection import Connection
    from ibmad.connection.job import JobSweeps
    from ibmad.watch.quality import QualityReading, QualityWatch

REFRESH = 300.0
RETRY_HOLES = 30.0
"""Seconds after which what a discovery could not read is tried again."""
PROBED = 256
"""Switch ports whose state each sweep looks at in turn, and at least one of each switch. A link can go down and leave
no trace in the counters."""
ASKED_OF_SA = 32
"""The same for a port that cannot send SMPs, where each look is a query to the SA."""
_SETTLED = (PortState.ACTIVE, PortState.DOWN, None)


class Sample(NamedTuple):
    """One sweep of the counters. They are on the fabric's ports, until the next sample."""

    fabric: Fabric
    """The fabric, with this sweep's counters on its ports."""
    pairs: dict[Port, tuple[Counters, Counters]]
    """Each port's earlier and present counters."""
    downtimes: Downtimes
    """@private How often and how long each link was down."""
    time: float
    """When it ended, in seconds since 1970."""
    seconds: float
    """How long the sweep took."""
    discovery_seconds: float | None
    """None: nothing of the topology was read anew."""
    node_seconds: dict[Port, float]
    """@private How long each node took to answer."""
    error_details: dict[Port, PortRcvErrorDetails]
    """Each port's PortRcvErrorDetails, if the monitor reads them."""
    quality: dict[Port, QualityReading] | None = None
    """The last readings, which are older than the sample. None: link quality is not watched."""
    notices: Sequence[Event] = ()
    """With `keep_notices`, what the SA has told since the last sample's, as far as this fabric shows the outcome."""

    def rates(self, port: Port) -> Rates | None:
        """A port's rates between its last two readings, or None if it has had only one."""
        return rates_of(port, *self.pairs[port]) if port in self.pairs else None


class Monitor:
    """Samples a fabric's counters again and again, and never clears them.

    The topology is discovered every `refresh` seconds. In between, only the links that have changed are read again.
    With `audited`, each discovery reads all that the checks need.
    With `hosts` it keeps to the links that their traffic crosses, as the tables have them at each discovery.
    With `quality` the samples also hold what `read_quality` has read between them.
    With `notices` it subscribes to the SA's until the connection closes; call `listen` often between samples.
    With `keep_notices` too it subscribes to all kinds, and the samples hold them.
    """

    def __init__(
        self,
        ib: Connection,
        *,
        refresh: float = REFRESH,
        audited: bool = False,
        error_details: bool = False,
        hosts: HostList | None = None,
        quality: QualityWatch | None = None,
        notices: bool = False,
        keep_notices: bool = False,
    ) -> None:
        self.ib = ib
        """The connection that it reads through."""
        self.refresh = refresh
        """The seconds between discoveries."""
        self.audited = audited
        """Whether each discovery reads all that an audit needs."""
        self.error_details = error_details
        """Whether it reads PortRcvErrorDetails too."""
        self.quality = quality
        """What reads link quality beside the counters, if anything does."""
        self._hosts = None if hosts is None else host_names(hosts)
        self._downtimes, self._meter = Downtimes(), RateMeter()
        self.fabric = Fabric([], [])
        """The last sample's."""
        self._holes: list[Failure] = []
        self._job: JobSweeps | None = None
        self._doubted: set[Doubt] = set()
        self._turn = 0
        self._due = self._holes_due = -inf
        self._knows_levels = False
        """Each path's SL has been asked for since the last discovery."""
        self._keeps_notices = keep_notices
        self._kept: list[Event] = []
        self._shown = 0
        """How many of those the topology has caught up with."""
        self._listener = self._subscribe() if notices else None

    def _subscribe(self) -> Listener:
        trap = ANY_TRAP if self._keeps_notices else Trap.LINK_STATE_CHANGED
        listener = Listener(self.ib, trap, partial=self._hosts is not None)
        listener.subscription.keep()
        return listener

    @property
    def why_polling(self) -> str | None:
        """Why only the samples time the links' falls. None while it gets the SA's notices."""
        return self._listener.subscription.problem if self._listener else "notices were not asked for"

    @property
    def has_notices(self) -> bool:
        """Whether any wait for the next sample."""
        return bool(self._kept)

    def listen(self) -> None:
        """Take the notices that have come, without waiting."""
        if self._listener:
            self._listener.listen(0)
            for event in self._listener.events:
                if self._downtimes.note(event):
                    self._doubted.update(map(doubt_of, event.ports))
            self._keep_notices(self._listener)
            self._doubted |= self._listener.doubted
            if self._listener.subscription.gap:
                self._due = -inf

    @property
    def _is_behind(self) -> bool:
        """Whether something is known to have changed since the topology was read."""
        return bool(self._due == -inf or self._doubted or (self._listener and self._listener.stale))

    def _keep_notices(self, listener: Listener) -> None:
        if self._keeps_notices:
            self._kept += [detached(event) for event in listener.events if event.seen_by == "notice"]
        listener.events.clear()

    def _take_notices(self) -> list[Event]:
        """A link that changed after the discovery waits for the next one, or its notice would contradict the fabric."""
        count = self._shown if self._is_behind else len(self._kept)
        taken, self._kept, self._shown = self._kept[:count], self._kept[count:], 0
        return taken

    def reconnect(self, ib: Connection) -> None:
        """Go on with another connection, keeping the cables' downtimes."""
        is_new = ib is not self.ib
        self.ib, self._meter, self._due = ib, RateMeter(), -inf
        if self._listener and is_new:
            self._listener.subscription.close()
            self._listener = self._subscribe()

    def sample(self) -> Sample:
        """Read every linked port's counters once, after a discovery if one is due."""
        clock = self.ib.engine.transport.now
        started = clock()
        self.listen()
        self._downtimes.pass_time(started)
        check, discovery = self._read(started)
        fabric = self.fabric
        fabric.failures = [*self._holes, *check.survey.failures, *(perf.disown_shared(fabric) if self._shared else ())]
        fabric.time = now = time.time()
        self.listen()  # before the counters tell of the same falls
        self._downtimes.read()
        pairs = self._meter.take(fabric.counted_ports())
        details = {port: record for port, record in check.error_details.items() if port.counters}
        if self.quality:
            self.quality.lay_over(fabric)
        readings = self.quality.readings if self.quality else None
        seconds = clock() - started
        notices = self._take_notices()
        return Sample(
            fabric, pairs, self._downtimes, now, seconds, discovery, check.seconds, details, readings, notices
        )

    def read_quality(self, seconds: float = inf) -> None:
        """Read the last sample's ports that are due, for about so long. The rest wait for the next call."""
        if self.quality:
            self.quality.read(self.ib, self.fabric, seconds)

    def _read(self, now: float) -> tuple[Recheck, float | None]:
        """Sweep, with the topology mended before and after as needed. Also returns the seconds that this took."""
        updates = []
        if now >= self._holes_due:
            self._doubted.update(doubt_of(port) for hole in self._holes for port in hole.ports)
        if now >= self._due or now >= self._holes_due or self._is_behind:
            updates.append(self._update(anew=now >= self._due))
        is_fresh = any(not update.kept for update in updates)
        check = self._sweep(may_skip=not is_fresh)
        if check.doubted and not is_fresh:
            self.listen()
            updates.append(update := self._update(anew=self._due == -inf))
            check = self._resume(check, update.kept) if update.kept else self._sweep(may_skip=False)
        return check, sum(update.seconds for update in updates) if updates else None

    def _update(self, *, anew: bool) -> _Update:
        """Discover the topology anew, or mend it where it is in doubt."""
        clock = self.ib.engine.transport.now
        started, old = clock(), self.fabric
        kept: dict[Port, Port] = {}
        if self._hosts is not None:
            fabric = self._find_job(self._hosts, anew=anew)
        elif anew:
            fabric = self._find(quick.discover)
        else:
            fabric = self._find((mend := Mend(old, self._holes, self._doubted)).discover)
            kept = mend.kept
        self._knows_levels = not anew and _keep_service_levels(old, fabric)
        self._take(fabric)
        if anew:
            self._due = clock() + self.refresh
        if not fabric.links():
            self._due = started
        if fabric.complete:
            self._holes_due = inf
        elif not kept or self._holes_due == inf or started >= self._holes_due:
            self._holes_due = clock() + RETRY_HOLES
        return _Update(kept, clock() - started)

    def _find(self, discovery: sweeping.Discovery) -> Fabric:
        wanted = [facet for facet in facets.usual() if facet is not facets.COUNTERS] if self.audited else []
        return sweeping.sweep(self.ib, wanted, discovery=discovery)

    def _find_job(self, hosts: list[str], *, anew: bool) -> Fabric:
        from ibmad.connection.job import JobSweeps  # numpy stays off the start-up path

        if anew or self._job is None:
            self._job = JobSweeps(self.ib, hosts, for_audit=self.audited)
        else:
            self._job.renew(self._doubted)
        return self._job.sweep([facets.PARTITIONS] if self.audited else [], Detail())

    def _take(self, fabric: Fabric) -> None:
        self.fabric, self._doubted = fabric, set()
        fabric.read.add(facets.COUNTERS)
        self._holes, self._shared = fabric.failures, bool(fabric.shared_lids())
        by_switch = ([port for port in node.ordered_ports if port.number and port.state] for node in fabric.switches)
        self._probes = list(filter(None, by_switch))
        self._unsettled = [port for ports in self._probes for port in ports if port.state not in _SETTLED]
        if self._listener:
            self._listener.take(fabric)
            for event in self._listener.events:
                if event.seen_by == "notice":  # what only a sweep has found, `lay_over` sees for itself
                    self._downtimes.note(event)
            self._keep_notices(self._listener)
            self._shown = len(self._kept)
        self._downtimes.lay_over(fabric)

    def _probed(self) -> list[Port]:
        """The ports whose turn it is, and those that are likely to change."""
        self._turn += 1
        if self.fabric.basis is Basis.SA:
            due = _in_turn([port for ports in self._probes for port in ports], ASKED_OF_SA, self._turn)
        else:
            share = max(1, PROBED // max(1, len(self._probes)))
            due = [port for ports in self._probes for port in _in_turn(ports, share, self._turn)]
        due += self._unsettled
        due += [port for ports in self._downtimes.gone.values() for port in ports if port.state]
        if self._listener:
            unread, self._listener.unread = self._listener.unread, set()
            due += [port for ports in self._probes if ports[0].node.guid in unread for port in ports]
        return list(dict.fromkeys(due))

    def _sweep(self, *, may_skip: bool) -> Recheck:
        probed = self._probed()
        return self._checked(lambda check: check.run(probed, may_skip=may_skip))

    def _resume(self, earlier: Recheck, kept: dict[Port, Port]) -> Recheck:
        return self._checked(lambda check: check.resume(earlier, kept))

    def _checked(self, read: Callable[[Recheck], Procedure[None]]) -> Recheck:
        async def sweep(survey: Survey) -> Recheck:
            survey.service_levels.may_ask_table = not self._knows_levels
            check = Recheck(survey, self.fabric, error_details=self.error_details)
            await read(check)
            return check

        check = self.ib.run(sweep)
        self._doubted.update(map(doubt_of, check.doubted))
        return check


class _Update(NamedTuple):
    kept: dict[Port, Port]
    """Each port that was not read again, with its copy."""
    seconds: float


def _in_turn(ports: list[Port], count: int, turn: int) -> list[Port]:
    return [ports[(turn * count + step) % len(ports)] for step in range(min(count, len(ports)))]


def _keep_service_levels(old: Fabric, new: Fabric) -> bool:
    """Carry the paths' SLs over, unless they differ: routings that use several may choose others after a change."""
    levels = {(port.guid, port.lid): port.service_level for port in old.endpoints() if port is not old.origin}
    are_alike = len(set(levels.values()) - {None}) <= 1
    for port in new.endpoints():
        port.service_level = levels.get((port.guid, port.lid)) if are_alike else None
    return are_alike
