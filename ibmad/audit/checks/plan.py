"""plan-missing, plan-miswired and plan-extra."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ibmad.audit.causes import explained
from ibmad.audit.checks.hosts import absent_adapters, missing_cables, ports_of_down_hosts
from ibmad.audit.declaration import InJob, Symptom, check
from ibmad.audit.findings import CableMention, Finding, NotChecked, NotRun, Place, Results, as_one, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.plan import PlanComparison, UnmetCable, comparison, is_from_memory
from ibmad.audit.shared_work import unread_parts
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.peers import grouped
from ibmad.fabric.plan.model import End, StandIn
from ibmad.fabric.plan.panels import PanelEnd
from ibmad.fabric.severity import Severity
from ibmad.text import counted, guid_text, listed, natural
from ibmad.wire.port_codes import PhysicalState

_NOT_COMPARED = "the cabling was not compared with a plan"
_OF_CABLING = (Symptom.GAP, Symptom.STRAY_UPLINK, Symptom.WRONG_RAIL)
_ENABLE = "Ask the fabric's administrator to enable {}. The cabling needs no work until then."


@check(
    "plan-missing",
    order=150,
    in_a_job=InJob.WHOLE,
    explains=(*_OF_CABLING, Symptom.LOST_LINK),
    omission=_NOT_COMPARED,
    planes_as_one=True,
)
def plan_missing(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a planned cable or switch that is absent.

    Without `--plan`, the cables of `--baseline` or those that the history remembers serve as the plan. An absent switch
    is one finding with all its cables, and a host that has lost all its links is left to `host-down`. Planned cables
    where the fabric was not read are `unknown`, and so is a plan that may itself lack cables.
    """
    compared = comparison(fabric, options)
    if compared is None:
        if not is_from_memory(options):
            yield NotRun.without("plan-missing", "--plan")
        return
    down = ports_of_down_hosts(fabric, options)
    missing = [fault for fault in missing_cables(compared, fabric, options) if down.isdisjoint(fault.present)]
    findings = _missing(missing, absent_adapters(compared, fabric, options))
    if is_from_memory(options):
        yield from map(_as_remembered, findings)
        return  # what lies behind an unread port is told by `unreachable`
    yield from findings
    if hidden := compared.hidden:
        what = f"{counted(len(hidden), 'planned cable')} cannot be checked: the fabric was not read there"
        ports = tuple(dict.fromkeys(end for fault in hidden for end in fault))
        where = listed(list(map(str, hidden)), 3)
        advice = "Audit again when all of it answers."
        yield Finding("plan-missing", "unknown", what, where, advice, ports, planned=tuple(hidden))
    for gap in compared.plan.gaps:
        yield Finding("plan-missing", "unknown", f"the plan may lack cables: {gap}", "", "Complete the plan.")


def _as_remembered(finding: Finding) -> Finding:
    """Nobody planned these cables: they are known from the history."""
    if finding.cables:
        what = f"it used to be in the fabric, with {counted(len(finding.planned), 'cable')}, and is gone"
        return replace(finding, what=what, advice="Check its power. If it is gone for good, use --retire.")
    advice = f"{finding.advice} If it is gone for good, use --retire."
    return replace(finding, what="this cable used to be there, and is missing", advice=advice, alike="a cable is gone")


@check(
    "plan-miswired", order=160, in_a_job=InJob.WHOLE, explains=_OF_CABLING, omission=_NOT_COMPARED, planes_as_one=True
)
def plan_miswired(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a planned cable that leads elsewhere. Two that are swapped are one finding.

    It needs `--plan` or `--baseline`. A cable is `unknown` if two rows claim one of its ports, its label fits no one
    port, its switch cannot be told from others, or the plan gives no GUID and the adapter there has no host's name yet.
    Cables that a `.topo` file lets be checked only as far as the box are counted in one `info`.
    """
    compared = None if is_from_memory(options) else comparison(fabric, options)
    if compared is None:
        yield NotRun.without("plan-miswired", "--plan")
        return
    adapters = absent_adapters(compared, fabric, options)
    unnamed = {fault: None for fault in compared.miswired if _may_be_booting(fault, adapters)}
    yield from _miswired([fault for fault in compared.miswired if fault not in unnamed])
    if unnamed:
        what = f"{counted(len(unnamed), 'planned cable')} cannot be checked: the adapter there has no host's name"
        advice = "If the host is booting, audit again. If not, name its adapters, or give their GUIDs in the plan."
        ports = tuple(end for fault in unnamed for end in fault)
        where = listed(list(map(str, unnamed)), 3)
        yield Finding("plan-miswired", "unknown", what, where, advice, ports, planned=tuple(unnamed))
    if compared.unclear:
        what = "several switches have this name, so the plan's cables to it cannot be checked"
        names = sorted({end.label for end in compared.unclear})
        yield _on_names("unknown", "unclear", names, what, "Give GUIDs in the plan, or use a node-name map.")
    yield from _on_panels(compared)
    if unplaced := compared.plan.unplaced:
        what = f"{counted(len(unplaced), 'planned cable')} cannot be checked: no one port is known to have the label"
        names = [f"{a} <-> {b}" for a, b in unplaced]
        yield _on_names("unknown", "unplaced", names, what, "Correct the label, or give the port's number.")
    for reason, entries in grouped(compared.plan.disputed, lambda entry: entry[1]).items():
        advice, alike = "Neither cable was checked: correct the plan.", "the plan puts two cables in one port"
        facts = ("disputed", *(str(end) for cable, _ in entries for end in cable))
        yield Finding("plan-miswired", "unknown", reason, "", advice, alike=alike, facts=facts)


def _on_names(severity: Severity, kind: str, names: list[str], what: str, advice: str) -> Finding:
    """Makes a finding about what the plan names and no port is known for. Ids hold `kind`, so it never changes."""
    return Finding("plan-miswired", severity, what, listed(names, 3), advice, facts=(kind, *names))


@check(
    "plan-extra",
    order=170,
    in_a_job=InJob.NOTHING,
    explains=[Symptom.STRAY_UPLINK],
    omission=_NOT_COMPARED,
    planes_as_one=True,
)
def plan_extra(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a cable that the plan lacks, or that is in a port which the plan leaves empty.

    It needs `--plan`, since a cable that a baseline lacks is only new. Links inside a director do not count.
    """
    # A cable that a baseline lacks is only new.
    compared = comparison(fabric, options) if options.plan else None
    if compared is None:
        yield NotRun.without("plan-extra", "--plan")
        return
    unnamed = unread_parts(fabric).unnamed
    off_rail = explained(Symptom.UNPLANNED_CABLE, fabric, options)
    for link in fabric.links():
        if not compared.planned.isdisjoint(link) or off_rail.covers(link.a) or link.is_internal:
            continue
        may_be_planned = any(end.node in unnamed for end in link)
        if empty := [str(end) for end in link if end in compared.empty]:
            what, alike = f"the plan leaves {' and '.join(empty)} empty", "the plan leaves this port empty"
            finding = on_cable("plan-extra", "warning", link.a, what, "Pull the cable, or correct the plan.", alike)
            yield replace(finding, task="Remove this cable, once the fabric's administrator agrees: it is in use.")
        elif not may_be_planned:
            finding = on_cable("plan-extra", "warning", link.a, "the plan lacks this cable", "Add it, or pull it.")
            yield replace(
                finding, task="Ask the fabric's administrator whether this cable is wanted. If not, remove it."
            )


def _on_panels(compared: PlanComparison) -> Iterator[Finding]:
    if compared.nameless:
        what = "no switch has this name and some have none, so the plan's cables to it cannot be checked"
        names = sorted({end.name for end in compared.nameless})
        yield _on_names("unknown", "nameless", names, what, "Name it, or its chips, in a node-name map.")
    if compared.by_box:
        what = (
            f"for {counted(len(compared.by_box), 'cable')} the box and the peer are right, but the port was not "
            "checked: only ibdiagnet's system files say which chip's port has a label such as L1/P1"
        )
        boxes = {end.name for cable in compared.by_box for end in cable if isinstance(end, PanelEnd)}
        advice = "To check the ports too, plan by chip and port, as `ibmad plan` and NDT files do."
        yield _on_names("info", "by-box", sorted(boxes), what, advice)


def _may_be_booting(fault: UnmetCable, adapters: set[End]) -> bool:
    """The plan knows the adapter only by its name, which it gets late in its host's boot."""
    if not any(end in adapters and end.guid is None for end in fault.absent):
        return False
    return all(port.peer and port.peer.node.is_host and not host_name(port.peer.node) for port in fault.present)


def _miswired(faults: list[UnmetCable]) -> Iterator[Finding]:
    partners: dict[Place, tuple[Place, UnmetCable]] = {}
    for fault in faults:
        partners |= {fault.a: (fault.b, fault), fault.b: (fault.a, fault)}
    told = set()
    for fault in faults:
        if fault in told:
            continue
        a, b = fault
        if isinstance(a, Port) and isinstance(b, Port) and a.peer and b.peer and a.peer in partners:
            planned_peer, other = partners[a.peer]
            if b.peer is planned_peer:
                told.add(other)
                yield _swap(a, b, b.peer, a.peer)
                continue
        yield _misplaced(fault)


def _swap(a: Port, b: Port, c: Port, d: Port) -> Finding:
    """Planned are a-b and c-d; found are a-d and c-b."""
    plugs = (b, d) if b.node is d.node and a.node is not c.node else (a, c)
    what = f"two cables are swapped: {a} leads to {d}, not {b}, and {c} to {b}, not {d}"
    advice = f"Swap the plugs in {plugs[0]} and {plugs[1]}."
    where = f"{a} <-> {d} and {c} <-> {b}"
    task = f"{advice} Do it once: it mends both cables."
    return Finding("plan-miswired", "error", what, where, advice, (a, d, c, b), "two cables are swapped", task=task)


def _misplaced(fault: UnmetCable) -> Finding:
    a, b = fault
    linked = [(port, port.peer) for port in fault.present if port.peer]
    found = " and ".join(f"{port} leads to {peer}" for port, peer in linked)
    absent = "".join(f"; {end.label} is not in the fabric" for end in fault.absent)
    advice = "Cable it as planned, or correct the plan."
    unplug = " and ".join(str(port) for port, _ in linked)
    task = f"Connect {a} to {b}."
    if linked:
        task = f"Take the wrong cable out of {unplug}, and connect {a} to {b}."
    alike = "a planned cable leads elsewhere"
    if absent:
        alike = "another device is in the place of a planned one"
        task = (
            f"Follow the cable in {unplug}. If it does not join {a} and {b}, connect those two. "
            "If it does, tell the fabric's administrator that the device has another name."
        )
    elif len(linked) == 1:
        ((right, wrong),) = linked
        empty = b if right is a else a
        advice = task = f"Move the plug from {wrong} to {empty}."
    ports = tuple(dict.fromkeys((a, b, *(peer for _, peer in linked))))
    what = f"this cable is planned, but {found}{absent}"
    return Finding("plan-miswired", "error", what, str(fault), advice, ports, alike, planned=(fault,), task=task)


def _missing(faults: list[UnmetCable], adapters: set[End]) -> Iterator[Finding]:
    """An absent switch is one finding, which takes the cables of the hosts that it cuts off."""
    by_switch: dict[object, list[tuple[End, UnmetCable]]] = {}
    for fault in faults:
        for end in fault.absent:
            if end not in adapters:
                by_switch.setdefault(end.device, []).append((end, fault))
    told: set[UnmetCable] = set()
    for entries in sorted(by_switch.values(), key=len, reverse=True):
        if cables := [fault for _, fault in entries if fault not in told]:
            told.update(cables)
            yield _absent_switch(entries[0][0], cables)
    yield from (_missing_cable(fault) for fault in faults if fault not in told)


def _absent_switch(switch: End, cables: list[UnmetCable]) -> Finding:
    examples = listed(list(map(str, cables)), 2)
    own = f"are its {len(cables)} planned cables" if len(cables) > 1 else "is its planned cable"
    what = f"it is not in the fabric, nor {own} ({examples})"
    ports = tuple(dict.fromkeys(end for fault in cables for end in fault))
    advice, alike = "Check its power and its name.", "a device is absent"
    task = "Check that this switch is installed and has power. If it has, check its cables to the other switches."
    if disabled := [str(port) for port in ports if isinstance(port, Port) and _is_disabled(port)]:
        what = f"{what}; {listed(disabled, 3)} {'is' if len(disabled) == 1 else 'are'} disabled"
        alike = "a device is absent behind disabled ports"
        advice = "Use `ibmad port enable`, or take the device out of the plan."
        task = _ENABLE.format(listed(disabled, 3))
    row = CableMention(switch._replace(number=None, cage=""))
    return Finding(
        "plan-missing",
        "error",
        what,
        switch.label,
        advice,
        ports,
        alike,
        planned=tuple(cables),
        cables=(row,),
        about=row.a,
        task=task,
    )


def _missing_cable(fault: UnmetCable) -> Finding:
    what, alike = "this planned cable is missing", "a planned cable is missing"
    advice = "Plug it in, or reseat it at both ends."
    task = f"Connect {fault.a} to {fault.b}. If the cable is there, reseat it at both ends."
    if disabled := " and ".join(str(port) for port in fault.present if _is_disabled(port)):
        what, alike = f"{what}: it is disabled at {disabled}", "a planned cable is disabled"
        advice = "Enable it with `ibmad port enable`, or take the cable out of the plan."
        task = _ENABLE.format(disabled)
    elif absent := " and ".join(end.label for end in fault.absent):
        what, alike = f"{what}; the fabric lacks {absent}", "a planned cable is missing, and so is its adapter"
        advice = "Check the cable, and that the host sees the adapter."
    return Finding("plan-missing", "error", what, str(fault), advice, tuple(fault), alike, planned=(fault,), task=task)


def _is_disabled(port: Port) -> bool:
    return port.physical_state == PhysicalState.DISABLED


@check("plan-missing", order=151, in_a_job=InJob.NOTHING)
def rows_without_cables(fabric: Fabric, options: AuditOptions) -> Results:
    """List as not checked the plan's rows and sheets that plan no cable, since they may have been meant to."""
    compared = comparison(fabric, options)
    if compared is None:
        return
    remarks = list(compared.plan.passed_over)
    if empty := [str(end) for end, ports in compared.lone_ends.items() if len(ports) == 1]:
        remarks.append(f"{counted(len(empty), 'row')} with one end, taken to plan an empty port: {listed(empty)}")
    if unfit := [str(end) for end, ports in compared.lone_ends.items() if len(ports) != 1]:
        remarks.append(f"passed over {counted(len(unfit), 'row')} with one end that fits no one port: {listed(unfit)}")
    for remark in remarks:
        yield NotChecked("plan-missing", remark)


_KEEP_NAMES = "To keep the names, write a map with `ibmad discover --format name-map --plan FILE`."


@check("plan-miswired", order=161, in_a_job=InJob.NOTHING)
def stand_ins(fabric: Fabric, options: AuditOptions) -> Results:
    """Tell of the devices that stand in for planned ones.

    A device that neither its GUID nor its name finds is looked for by its neighbours. Each cable to a known device
    speaks for the node at its other end. The best supported node is settled first and then counts as known, so the
    search spreads outward from the hosts that are up. A node is taken only if no other fits as well, and more of its
    cables agree than lead elsewhere.

    A switch with a factory name is `info`, and findings use the plan's name for it. One with another name is a warning.
    A device with another GUID than the plan or baseline gives is `info`: it was replaced, and its counters are not
    compared with the old one's. If none of several nameless switches fits best, that switch's cables are not checked.

    An adapter is inferred only where the plan gives its GUID, and never if it bears another host's name. A row that
    gives a host but not its adapter cannot tell that host's leaves apart. A box whose ports a `.topo` file gives as
    `L1/P1` is not inferred.
    """
    compared = None if is_from_memory(options) else comparison(fabric, options)
    if compared is None:
        return
    named = []
    for each in sorted(compared.plan.stand_ins, key=lambda each: natural(each.end.label)):
        node = each.node
        if each.is_replaced:
            yield _replaced(each, "Put its GUID in the plan." if options.plan else "Take a new baseline.")
        elif not node.is_switch:
            continue
        elif node.inferred_name or node.has_factory_name or node.shares_name:
            what = f"this name is inferred from its neighbours: the switch {guid_text(node.guid)} has none of its own"
            named.append(
                Finding("plan-miswired", "info", what, each.end.label, _KEEP_NAMES, (node.ports[0],), about=node)
            )
        else:
            what = f"by its neighbours it is inferred to be the plan's {each.end.label}, and was checked as that"
            advice, alike = "Rename it, or correct the plan.", "a switch has another name than the plan gives it"
            yield on_node("plan-miswired", "warning", node, what, advice, alike)
    if named[1:]:
        yield as_one(
            named, "these switches have no names of their own, so the plan's are inferred from their neighbours"
        )
    else:
        yield from named
    for end, nodes in compared.plan.undecided:
        if nodes:
            guids = listed([guid_text(node.guid) for node in nodes], 3)
            what = f"its cables lead to {counted(len(nodes), 'nameless node')} ({guids}), and none clearly fits best"
            advice, alike = "Find its GUID on its label, and name it in a node-name map.", "no one switch fits best"
            yield replace(_on_names("info", "undecided", [end.label], what, advice), alike=alike)


def _replaced(stand_in: StandIn, advice: str) -> Finding:
    end, node = stand_in.end, stand_in.node
    kind = "switch" if node.is_switch else "adapter"
    how = "as inferred from its neighbours" if stand_in.is_inferred else "under the same name"
    what = f"the {kind} was replaced, {how}: {guid_text(end.guid or 0)} is now {guid_text(node.guid)}"
    where = node.label if end.name.strip() == node.name.strip() else end.label
    return replace(on_node("plan-miswired", "info", node, what, advice, f"the {kind} was replaced"), where=where)
