"""The loop of a service: it sweeps, audits and keeps the history, whatever befalls the port and the files."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from ibmad.audit import AuditOptions, Report, run_checks
from ibmad.audit.findings import UnmatchedRule
from ibmad.audit.past import Past
from ibmad.connection import Connection
from ibmad.connection.site import with_site_thresholds, with_today
from ibmad.engine.stats import Stats
from ibmad.errors import FileError, InputError, LocalPortError
from ibmad.fabric import facets
from ibmad.fabric.hardware import Hardware
from ibmad.fabric.managers import STUCK_AFTER, Pulse, pulse_of
from ibmad.fabric.model import Fabric, Failure
from ibmad.fabric.quality.limits import BerLimits
from ibmad.fabric.severity import Severity
from ibmad.formats.files import FilePath
from ibmad.hardware.port_map import PortMaps
from ibmad.history.adding import Noticed
from ibmad.history.file import History
from ibmad.history.past import recall
from ibmad.watch.monitor import REFRESH, Monitor, Sample
from ibmad.watch.pace import ONLY_SAMPLES, SHARE_OF_INTERVAL, beats, listening
from ibmad.watch.quality import QualityWatch
from ibmad.watch.standards import Standards

RECENT = 3_600.0
"""Seconds over which the audit judges growth. From one sweep to the next, a finding would last no longer than that."""
MOST_WAITING = 100_000
"""Notices that wait for a history which cannot be written. Of older ones, the counters still tell the number."""


class Stock(NamedTuple):
    """The switches' inventory, which is read only as often as the topology is due."""

    hardware: dict[int, Hardware]
    failures: list[Failure]
    seconds: float
    time: float
    due: float


class Pulses:
    def __init__(self) -> None:
        self._kept: deque[Pulse] = deque()

    def take(self, fabric: Fabric) -> Pulse | None:
        """Note this sweep's, and return the latest that is old enough to judge by."""
        if (now := pulse_of(fabric)) is None:
            return None
        self._kept.append(now)
        while len(self._kept) > 1 and now.time - self._kept[1].time >= STUCK_AFTER:
            self._kept.popleft()
        return self._kept[0] if now.time - self._kept[0].time >= STUCK_AFTER else None


class Recorder:
    """Sweeps and audits a fabric again and again, and adds each sweep to the `history` file.

    Use it in a `with` block, and iterate over `sweeps(interval)`, which yields what each sweep could not read.

    `connect` is called again after the local port has gone away.
    `plans` and `accept` are files, which are read again when they change. `tell` is told in words of what goes wrong.
    With `phy_interval` each port's link quality is read so often.
    With `notices` the SA's time the links' falls; `sweeps` listens for them, or else call `listen` often.
    """

    def __init__(
        self,
        connect: Callable[[], Connection],
        options: AuditOptions | None = None,
        *,
        history: FilePath | None = None,
        plans: Sequence[FilePath] = (),
        accept: FilePath | None = None,
        refresh: float = REFRESH,
        inventory: bool = False,
        error_details: bool = False,
        phy_interval: float | None = None,
        notices: bool = True,
        tell: Callable[[str], object] | None = None,
    ) -> None:
        self._connect, self._refresh, self._notices = connect, refresh, notices
        self._inventory, self._error_details = inventory, error_details
        self._tell = tell or (lambda _: None)
        self._standards = Standards(options or AuditOptions(), plans, accept)
        self._must_reread = False
        self.remarks: list[str] = []
        """On the rules that had no effect in the last audit."""
        self.verdict: dict[Severity, int] = {}
        """How many findings the last audit had."""
        self._ib: Connection | None = None
        self._monitor: Monitor | None = None
        self._stats = Stats()
        self._pulses = Pulses()
        self._stock = Stock({}, [], 0, 0, 0)
        self._port_maps = PortMaps()
        limits = BerLimits(self._standards.options.ber_limits)
        self._quality = None if phy_interval is None else QualityWatch(phy_interval, limits)
        self._history = None if history is None else History(history, create=True)
        self._is_known_to_fit = False
        self._noticed: deque[Noticed] = deque(maxlen=MOST_WAITING)
        self._interval: float | None = None
        self.why_unwritten: str | None = None
        """Why the last sweep is not in the history."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the local port and the history."""
        self._close_port()
        if self._history:
            self._history.close()

    def _close_port(self) -> None:
        if self._ib:
            self._ib.close()
        self._ib = None

    def sweeps(self, interval: float = 30.0, count: int | None = None) -> Iterator[list[Failure]]:
        """Sweeps every `interval` seconds, `count` times or for ever, and yields what each could not read."""
        if not interval > 0:
            raise InputError("interval must be more than 0 seconds")
        self._interval = interval
        told: list[str] = []
        for _ in beats(lambda: self._ib, interval, count, listening(self.listen)):
            failures = self.sweep(spare_seconds=interval * SHARE_OF_INTERVAL)
            remarks = [*self.remarks, f"{ONLY_SAMPLES}: {self.why_polling}"] if self.why_polling else self.remarks
            for remark in remarks:
                if remark not in told:
                    self._tell(remark)
            told = remarks
            yield failures

    def sweep(self, spare_seconds: float | None = None) -> list[Failure]:
        """Sweeps once, and returns what could not be read. Nothing of an earlier sweep's counters stays.

        With `spare_seconds` it does not wait for link quality: that is read afterwards, for about so long, and shows
        in the next sweep. A history of another fabric raises InputError the first time.
        """
        self._renew_standards(changed_only=True)
        failures = self._sweep(with_quality=spare_seconds is None)
        if spare_seconds is not None:
            self._while_open(lambda monitor: monitor.read_quality(spare_seconds))
        return failures

    def flush(self) -> None:
        """Sweeps a last time if notices have come that the history lacks."""
        if self._history and self._monitor and (self._noticed or self._monitor.has_notices):
            self.sweep(spare_seconds=0)

    def listen(self) -> None:
        """Takes the notices that have come, without waiting."""
        if self._must_reread:
            self._must_reread = False
            self._renew_standards(changed_only=False)
        self._while_open(Monitor.listen)

    def reread(self) -> None:
        """Has the next `listen` read the plan and accept files again. A signal's handler may call it."""
        self._must_reread = True

    def _renew_standards(self, *, changed_only: bool) -> None:
        for outcome in self._standards.renew(changed_only=changed_only):
            self._tell(outcome)

    def _while_open(self, act: Callable[[Monitor], object]) -> None:
        if self._ib and self._monitor:
            try:
                act(self._monitor)
            except LocalPortError:
                self._close_port()  # the next sweep opens it again, or tells why it cannot

    @property
    def why_polling(self) -> str | None:
        """Why no notices come, though they were asked for and the port is open."""
        return self._monitor.why_polling if self._notices and self._ib and self._monitor else None

    def _sweep(self, *, with_quality: bool) -> list[Failure]:
        began = time.time()
        try:
            ib, monitor = self._open()
            sample = self._sample(ib, monitor, with_quality=with_quality)
            self._noticed.extend(Noticed(event.time, event) for event in sample.notices)
            if self._inventory:
                self._add_inventory(ib, sample)
        except LocalPortError as error:
            self._close_port()
            return [Failure(error.kind, "", "", str(error))]
        fabric = sample.fabric
        gone = sample.downtimes.down_hosts(fabric)
        options = replace(with_today(self._standards.options), pulse=self._pulses.take(fabric), gone_hosts=gone)
        if self._history:
            options = replace(options, past=self._remember(self._history, fabric, options, began))
        report = run_checks(fabric, options)
        self.verdict = report.counts
        unmatched = dict.fromkeys(gap.reason for gap in report.not_checked if isinstance(gap, UnmatchedRule))
        self.remarks = [*report.remarks, *unmatched]
        self._audited(sample, options, report)
        return fabric.failures

    def _audited(self, sample: Sample, options: AuditOptions, report: Report) -> None:
        """For a subclass that shows the result."""

    def _open(self) -> tuple[Connection, Monitor]:
        if self._ib is None or self._monitor is None:
            self._ib = ib = self._connect()
            self._standards.options = with_site_thresholds(self._standards.options, ib.source)
            ib.engine.stats = self._stats
            self._monitor = self._monitor or Monitor(
                ib,
                refresh=self._refresh,
                audited=True,
                error_details=self._error_details,
                quality=self._quality,
                notices=self._notices,
                keep_notices=self._history is not None,
            )
            self._monitor.reconnect(ib)
        return self._ib, self._monitor

    def _sample(self, ib: Connection, monitor: Monitor, *, with_quality: bool) -> Sample:
        sample = monitor.sample()
        if self._quality and with_quality:
            self._quality.read(ib, sample.fabric)
            self._quality.lay_over(sample.fabric)
        return sample

    def _add_inventory(self, ib: Connection, sample: Sample) -> None:
        fabric = sample.fabric
        if (started := time.monotonic()) >= self._stock.due:
            # The sweep has already failed for these, and a host may be the LID's other holder.
            shared = {port.node for _, ports in fabric.shared_lids() for port in ports}
            switches = Fabric([node for node in fabric.switches if node not in shared], [])
            self._port_maps.lay_over(switches)
            ib.add_inventory(switches)
            hardware = {node.guid: node.hardware for node in switches.nodes if node.hardware}
            failures = [failure._replace(error=None) for failure in switches.failures]
            self._stock = Stock(hardware, failures, time.monotonic() - started, sample.time, started + self._refresh)
        for node in {node.ports[0].guid: node for node in fabric.switches}.values():
            node.hardware = self._stock.hardware.get(node.guid)
        fabric.read.add(facets.INVENTORY)
        fabric.failures += self._stock.failures

    def _remember(self, history: History, fabric: Fabric, options: AuditOptions, began: float) -> Past | None:
        """A history that cannot be written stops nothing. The notices wait for it.

        The findings are not kept: that would use up the news which `audit --new` is to tell.
        """
        every = None if self._interval is None else max(self._interval, time.time() - began)
        try:
            added = history.add(fabric, list(self._noticed), began=began, every=every)
            if added is not None:
                self._noticed.clear()
                self._is_known_to_fit = True
            past = _past(history, fabric, options, added)
        except (FileError, InputError) as error:
            if isinstance(error, InputError) and not self._is_known_to_fit:
                raise
            if self.why_unwritten is None:
                self._tell(f"sweeps are left out of the history for now: {error}")
            self.why_unwritten = str(error)
            return None
        if self.why_unwritten:
            self._tell("the history is written again")
        self.why_unwritten = None
        return past


def _past(history: History, fabric: Fabric, options: AuditOptions, added: float | None) -> Past | None:
    if (span := history.span) is None:
        return None
    now = added or span[1]
    return recall(history, fabric, options, then=max(now - RECENT, span[0]), now=now, has_present=added is not None)
