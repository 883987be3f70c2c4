"""Takes faulty links out, and gives them back."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, NamedTuple

from ibmad.audit import AuditOptions
from ibmad.audit.cables import CableReport
from ibmad.audit.past import socket_at
from ibmad.audit.quarantine import WATCH, Evidence, Isolation, Proposal, Sockets, choose, sockets_of
from ibmad.connection import sweeping
from ibmad.connection.base import Base
from ibmad.connection.cables import read_cables
from ibmad.connection.ports import noted, port_to_change
from ibmad.connection.site import with_site_thresholds
from ibmad.engine.request import get
from ibmad.errors import FileError, IbmadError, InputError, MadError, NotFoundError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Port
from ibmad.fabric.names.targets import TargetLike
from ibmad.history.file import Action, History
from ibmad.history.own_changes import taken_out
from ibmad.history.suspects import end_trial, evidence_in, links_out
from ibmad.procedures.changes.ports import PATIENCE as LAG
from ibmad.procedures.changes.ports import TRAINING, PortChange, make_change, plan_change, read_until
from ibmad.procedures.locating.identity import walk_once
from ibmad.procedures.survey import Survey
from ibmad.text import duration
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.smp import PortInfo

PATIENCE = 60.0
"""Seconds to wait for another run."""
_POLL = 0.1
_FACETS = (facets.PORTS, facets.COUNTERS, facets.MANAGERS)


@dataclass
class Quarantine:
    """What `Connection.quarantine` proposed and did."""

    proposed: list[Isolation]
    """The faulty links that the fabric can spare."""
    held_back: list[Isolation]
    """The faulty links that stay in, each with the reason."""
    out: list[Isolation]
    """All that is out afterwards, whoever took it."""
    failures: list[Failure]
    """What could not be read or done."""
    taken: list[Isolation] = field(default_factory=list)
    """Those of the proposed that this run took out."""

    def to_json(self) -> dict[str, Any]:
        """The result as `ibmad quarantine --json` prints it."""
        names = ("proposed", "held_back", "taken", "out")
        return {name: [link.to_json() for link in getattr(self, name)] for name in names}


class Release(NamedTuple):
    """The result of giving back a link that was out."""

    link: Isolation
    """The link, and why it was out."""
    is_released: bool = False
    """Whether it is in use again."""
    fault: str | None = None
    """Why it was taken out again."""
    report: CableReport | None = None
    """What the watch showed."""

    def to_json(self) -> dict[str, Any]:
        """The result as `ibmad quarantine --json` prints it for a release."""
        cables = self.report.to_json()["cables"] if self.report else []
        return {"link": self.link.to_json(), "released": self.is_released, "fault": self.fault, "cables": cables}


@contextmanager
def _alone(history: History) -> Iterator[None]:
    """The kernel drops the lock with its process. It has a file of its own, since closing one drops SQLite's locks."""
    path = f"{os.path.realpath(history.path)}.lock"
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o660)
    except OSError as error:
        raise FileError(f"cannot use {path}: {error.strerror}") from None
    try:
        deadline = time.monotonic() + PATIENCE
        while not _has_locked(descriptor, path):
            if time.monotonic() >= deadline:
                raise FileError(f"another quarantine or release is at work with {history.path}: nothing was changed")
            time.sleep(_POLL)
        yield
    finally:
        os.close(descriptor)


def _has_locked(descriptor: int, path: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise FileError(f"cannot lock {path}: {error.strerror}") from None
    return True


def _add_reading(ib: Base, history: History) -> Fabric:
    began = time.time()
    fabric = sweeping.sweep(ib, _FACETS, traffic=False)
    history.add(fabric, began=began)
    return fabric


def quarantine(
    ib: Base, history: History, options: AuditOptions | None, confirm: Callable[[Quarantine], bool] | None
) -> Quarantine:
    options = with_site_thresholds(options, ib.source)
    approved = None
    if confirm:
        # No lock is held while a person thinks, so all is read and chosen again afterwards.
        fabric = _add_reading(ib, history)
        proposal = choose(fabric, evidence_in(history, options), taken_out(history))
        shown = Quarantine(*proposal, links_out(history), list(fabric.failures))
        if not shown.proposed or not confirm(shown):
            return shown
        approved = {link.sockets for link in shown.proposed}
    with _alone(history):
        fabric = _add_reading(ib, history)
        evidence = evidence_in(history, options)
        result = Quarantine(*choose(fabric, evidence, taken_out(history)), [], list(fabric.failures))
        for link in list(result.proposed):
            if approved is not None and link.sockets not in approved:
                _hold_back(result, link, f"{link.reason}, but it was not among those that you agreed to")
            elif result.failures:
                _hold_back(result, link, f"{link.reason}, but an earlier change failed")
            else:
                _take(ib, history, evidence, link, result)
        result.out = links_out(history)
    return result


def _hold_back(result: Quarantine, link: Isolation, reason: str) -> None:
    result.proposed.remove(link)
    result.held_back.append(link._replace(reason=reason))


def _take(ib: Base, history: History, evidence: Evidence, link: Isolation, result: Quarantine) -> None:
    """Each change has a discovery of its own: the last one may have broken our way, and another link may have gone."""
    own = evidence._replace(suspects=[each for each in evidence.suspects if sockets_of(each[:2]) == link.sockets])
    out = taken_out(history)

    async def plan(survey: Survey) -> PortChange | Proposal:
        fabric = await walk_once(survey)
        again = choose(fabric, own, out)
        if not again.proposed:
            result.failures += fabric.failures
            return again
        return await plan_change(survey, _nearer_end(fabric, link.sockets), "disable", force=False)

    try:
        change = ib.run(plan)
        if isinstance(change, Proposal):
            _hold_back(result, link, change.held_back[0].reason if change.held_back else "it is out already")
            return
        _send(ib, history, change, Action.QUARANTINE, link.reason)
    except IbmadError as error:
        failure = Failure.of(error) if isinstance(error, MadError) else Failure(error.kind, "", str(link), str(error))
        result.failures.append(failure)
    else:
        result.taken.append(link)


def _send(ib: Base, history: History, change: PortChange, action: Action, text: str) -> None:
    with noted(ib, history, change.port, action, text):
        ib.run(lambda survey: make_change(survey, change))


def _nearer_end(fabric: Fabric, sockets: Sockets) -> Port:
    """Our way to it does not cross the link, so we can still enable it afterwards."""
    boxes = {node.box.guid: node.box for node in fabric.nodes}
    ends = [boxes[guid].port_at(number) for guid, number in sorted(sockets) if guid in boxes]
    if not ends:
        raise NotFoundError("neither end of the link can be reached")
    return min(ends, key=lambda end: (not end.node.is_switch, len(end.endpoint.address.route)))


def release(
    ib: Base,
    history: History,
    target: TargetLike,
    port: int | str,
    verify: float | None,
    options: AuditOptions | None,
    confirm: Callable[[Isolation], bool] | None,
) -> Release:
    verify = WATCH if verify is None else verify
    if not 0 < verify < inf:
        raise InputError("give a number of seconds above 0")
    history.refuse_other(Fabric([], [], source=ib.source))
    named = ib.run(lambda survey: port_to_change(survey, target, port))
    link = _disabled_ends(history, named)[0]
    if confirm and not confirm(link):
        return Release(link)
    with _alone(history):
        ends = _disabled_ends(history, named)
        fabric = _add_reading(ib, history)
        ports = [_nearer_end(fabric, sockets_of([end.a])) for end in ends]
        changes = [ib.run(partial(plan_change, port=each, action="enable", force=False)) for each in ports]
        try:
            fault, report = _try_out(ib, history, changes, verify, options)
        except BaseException:
            for each in ports:  # an enable that is still on its way would undo a disable that seemed needless
                with suppress(MadError):
                    ib.run(partial(_await, port=each, is_settled=_is_enabled, seconds=LAG))
            _take_back(ib, history, link, "its release was cut short")
            raise
        if fault:
            _take_back(ib, history, link, f"its release failed: {fault}")
        else:
            _add_reading(ib, history)  # or the next one would excuse the falls that follow as ours
            end_trial(history, ports, f"released after {duration(verify)} without a fault")
    return Release(link, not fault, fault, report)


def _disabled_ends(history: History, port: Port) -> list[Isolation]:
    ends = [link for link in links_out(history) if socket_at(port) in link.sockets]
    if not ends:
        raise NotFoundError(f"{port} is not on record as taken out: see `quarantine --list`, or use `port enable`")
    return ends


class _FaultError(Exception):
    """Ends a watch."""


def _try_out(
    ib: Base, history: History, changes: Sequence[PortChange], seconds: float, options: AuditOptions | None
) -> tuple[str | None, CableReport | None]:
    """Enables the link and watches it. Returns its first fault, and the last that was seen of it."""
    for change in changes:
        # Not yet as an enable: if we are killed, the link must stay on record as out, and the evidence must stand.
        _send(ib, history, change, Action.CHANGE, "enabled on trial")
    port = changes[0].port
    if not ib.run(partial(_await, port=port, is_settled=_is_active, seconds=2 * TRAINING)):
        return f"the link did not become active in {duration(2 * TRAINING)}", None
    reports: list[CableReport] = []

    def look(report: CableReport) -> None:
        reports[:] = [report]
        if _fault_in(report):
            raise _FaultError

    with suppress(_FaultError):
        read_cables(ib, port, None, hosts=None, interval=None, verify=seconds, options=options, progress=look)
    return _fault_in(reports[0]), reports[0]


async def _await(_: Survey, port: Port, is_settled: Callable[[PortInfo], bool], seconds: float) -> bool:
    return is_settled(await read_until(lambda: get(PortInfo, port.endpoint.address, port.number), is_settled, seconds))


def _is_enabled(info: PortInfo) -> bool:
    return info.port_physical_state != PhysicalState.DISABLED


def _is_active(info: PortInfo) -> bool:
    return info.port_state == PortState.ACTIVE


def _fault_in(report: CableReport) -> str | None:
    """A link that cannot be read is not seen to be well. A watch that is too short to prove a BER is no fault."""
    for cable in report.cables:
        if cable.verdict.severity in ("error", "warning"):
            return cable.verdict.what
    if report.failures:
        return report.failures[0].message
    return None if report.cables else "its cable was not found"


def _take_back(ib: Base, history: History, link: Isolation, reason: str) -> None:
    async def plan(survey: Survey) -> PortChange:
        end = _nearer_end(await walk_once(survey), link.sockets)
        return await plan_change(survey, end, "disable", force=False)

    try:
        _send(ib, history, ib.run(plan), Action.QUARANTINE, reason)
    except IbmadError as error:
        raise IbmadError(f"{link} may still be in use, though {reason}. It was not taken out again: {error}") from error
