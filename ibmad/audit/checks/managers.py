"""subnet-manager."""

from __future__ import annotations

from collections.abc import Iterator

from ibmad.audit.declaration import InJob, check
from ibmad.audit.findings import Finding, NotChecked, Results
from ibmad.audit.options import AuditOptions
from ibmad.audit.report import nodes_of
from ibmad.audit.shared_work import indexes, unread_parts
from ibmad.fabric import facets
from ibmad.fabric.diff import Change, manager_changes
from ibmad.fabric.facets import Part
from ibmad.fabric.managers import AllowedHosts, Managers, managers_of, masters
from ibmad.fabric.model import Basis, Fabric, Port
from ibmad.text import counted, without_keys
from ibmad.wire.mad import is_unicast
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp_tables import SMInfo, SMState

_NAME = "subnet-manager"


def _warning(port: Port, what: str, advice: str) -> Finding:
    return Finding(_NAME, "warning", what, port.node.label, advice, (port,), about=port.node)


@check(
    _NAME,
    needs=[facets.MANAGERS],
    order=10,
    in_a_job=InJob.NOTHING,
    needs_crew=False,
    omission="the subnet managers were not checked",
)
def stuck_master(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a master that seems stuck between two readings at least 30 s apart.

    Either its activity count did not move, or a switch flagged a port's change in both readings while the master sent
    fewer SMPs than there are links. A master that computes routes for that long looks the same.
    """
    for earlier in (options.pulse, options.first_sample, options.baseline):
        if earlier is None:
            continue
        for master in managers_of(fabric, earlier).in_state("master"):
            if master.stuck:
                advice = "Read its log, and restart it unless it is still computing routes."
                yield _warning(master.port, f"the master subnet manager seems stuck: {master.stuck}", advice)
                return


@check(_NAME, needs=[facets.MANAGERS], order=10, in_a_job=InJob.NOTHING, needs_crew=False)
def misplaced_master(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a master on another host than `--expect-sm` allows."""
    if not (allowed := AllowedHosts(options.expect_sm)):
        return
    for master in managers_of(fabric).in_state("master"):
        if allowed.allow(master.port):
            continue
        if master.port.node in unread_parts(fabric).unnamed:
            yield NotChecked(_NAME, "where the master runs: its name was not read")
        else:
            guids = {guid for port in fabric.endpoints() for guid in (port.guid, port.node.guid)}
            what = f"the master subnet manager runs here, and is expected on {without_keys(str(allowed), guids)}"
            yield _warning(master.port, what, "Stop it if it is a stray, or give the intended one a higher priority.")


@check(_NAME, needs=[facets.MANAGERS], order=10, in_a_job=InJob.NOTHING, needs_crew=False)
def changed_managers(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a failover or a lost standby during `--interval` or since `--baseline`.

    A standby that became master is no loss, nor is one that another has replaced.
    """
    told: set[int] = set()
    for old, when in ((options.first_sample, "during the audit"), (options.baseline, "since the baseline")):
        if old is None:
            continue
        if facets.MANAGERS not in old.read:
            if old is options.baseline:
                yield NotChecked(_NAME, "a failover or a lost standby: the baseline holds no subnet managers")
            continue
        was, now = managers_of(old), managers_of(fabric)
        changes = list(manager_changes(*indexes(old, fabric)))
        found = _failover(was, now, when) if _held_by(changes, SMState.MASTER) else []
        if len(now.in_state("standby")) < len(was.in_state("standby")):
            found += _lost_standbys(old, fabric, _held_by(changes, SMState.STANDBY), now, when)
        for finding in found:
            guids = {node.guid for node in nodes_of(finding)}  # a lost one's node is of an earlier reading
            if told.isdisjoint(guids):
                told |= guids
                yield finding


def _held_by(changes: list[Change], state: SMState) -> list[Port]:
    """The ports of the changed managers that were in this state."""
    return [change.ports[0] for change in changes if isinstance(change.old, SMInfo) and change.old.sm_state == state]


def _standbys_left(now: Managers) -> str:
    if standbys := now.in_state("standby"):
        return f"that leaves {counted(len(standbys), 'standby')}"
    return "no standby was found" if now.failures else "no standby is left"


def _failover(was: Managers, now: Managers, when: str) -> list[Finding]:
    old, new = was.in_state("master"), now.in_state("master")
    if len(old) != 1 or len(new) != 1 or old[0].port.guid == new[0].port.guid:
        return []  # none or several is an error of its own
    what = f"the master subnet manager has moved here from {old[0].port.node.label} {when}; {_standbys_left(now)}"
    return [_warning(new[0].port, what, "See in the old master's log why. If it was meant, take a new baseline.")]


def _lost_standbys(old: Fabric, fabric: Fabric, standbys: list[Port], now: Managers, when: str) -> Iterator[Finding]:
    before, after = indexes(old, fabric)
    hidden = after.hidden(before)
    unread = {port.guid for failure in fabric.failures for port in failure.ports if port.info is None}
    states = {manager.port.guid: manager.state for manager in now.managers}
    for standby in standbys:
        state = states.get(standby.guid, "gone")
        if state in ("master", "standby", "unknown"):
            continue  # one that does not answer has its finding
        if before.ids.get(standby) in hidden or standby.guid in unread:
            continue
        what = f"the standby subnet manager has been lost {when}, and is {state}; {_standbys_left(now)}"
        port = before.same(standby) if standby in before.ids else None
        yield _warning(port or standby, what, "Start it again, so that it can take over if the master fails.")


def never_managed(fabric: Fabric) -> bool:
    """Whether there is no master and no Active link, so that the links' states and missing LIDs have one cause."""
    return (
        facets.MANAGERS in fabric.read
        and all(port.state != PortState.ACTIVE for port in fabric.ports())
        and not masters(fabric)
    )


@check("subnet-manager", needs=[facets.MANAGERS], order=10, in_a_job=InJob.NOTHING, needs_crew=False)
def subnet_manager(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a fabric with no master subnet manager, or with several.

    It is `unknown` if none was found, but the place where the master last ran could not be read.
    """
    if not fabric.links():
        yield NotChecked(_NAME, "no link was read")
    elif len(found := masters(fabric)) > 1:
        where = " and ".join(f"{port.node} (LID {port.lid})" for port in found)
        advice = "Stop all but one, and check that their SM_Keys agree."
        yield Finding(_NAME, "error", f"{len(found)} subnet managers are master", where, advice, tuple(found))
    elif not found:
        yield _no_master(fabric)


def _no_master(fabric: Fabric) -> Finding:
    lid = fabric.origin.info.master_sm_lid if fabric.origin and fabric.origin.info else 0
    last = [port for port in fabric.endpoints() if lid in port.lids]
    has_holes = any(failure.beyond or failure.unknown is Part.PORT_STATE for failure in fabric.failures)
    if fabric.basis is Basis.SA or (is_unicast(lid) and not last and has_holes):
        what = f"no master was found, but LID {lid}, where it last was, could not be read"
        return Finding(_NAME, "unknown", what, "", "Look at the nodes that did not answer.")
    silent = [f.ports[0] for f in fabric.failures if f.unknown is facets.MANAGERS and f.ports]
    others = [port for port in fabric.endpoints() if port.sm_info]
    facts = [f"the last was on {port.node}" for port in last if port not in silent]
    facts += [f"the one on {port.node} does not answer" for port in silent]
    facts += [f"the one on {port.node} is {port.sm_info.sm_state.label}" for port in others if port.sm_info]
    if never_managed(fabric):
        facts.append(f"none of the {counted(len(fabric.links()), 'link')} is Active, so no counters can be read")
    what = "; ".join(["there is no master subnet manager", *facts])
    ports = tuple(dict.fromkeys([*last, *silent, *others]))
    return Finding(_NAME, "error", what, "", "Start OpenSM, or a switch's own manager.", ports)
