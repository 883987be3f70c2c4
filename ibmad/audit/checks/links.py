"""link-state and mtu."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ibmad.audit.causes import explained
from ibmad.audit.checks.hosts import ports_of_down_hosts
from ibmad.audit.checks.managers import never_managed
from ibmad.audit.checks.planes import left_to_plane
from ibmad.audit.declaration import Symptom, check
from ibmad.audit.findings import RESEAT, CableMention, Finding, NotChecked, NotRun, Results, cable_of, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import indexes
from ibmad.audit.standing import adapter_named_like, among_peers, ends_named_like, standing_in
from ibmad.fabric import facets
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Link, Node, Port
from ibmad.fabric.peers import Departure, usual
from ibmad.fabric.severity import Measure, Severity
from ibmad.text import counted, listed
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.smp import PortInfo

TRAINING = (PhysicalState.PORT_CONFIGURATION_TRAINING, PhysicalState.LINK_ERROR_RECOVERY)
_MTU_BITS = PortInfo.mask_of("neighbor_mtu")
_PHYSICAL_BITS = PortInfo.mask_of("port_physical_state")
_LINK_UP = PortInfo(port_physical_state=PhysicalState.LINK_UP).bits
_ACTIVE = PortState.ACTIVE


@check(
    "link-state",
    needs=[facets.PORTS],
    order=30,
    about_cable=True,
    explains=[Symptom.GAP],
    omission="the states of links were not checked",
)
def link_state(fabric: Fabric, options: AuditOptions) -> Results:
    """Find links that are up but not Active, or that are stuck in training.

    A link in Init or Armed is an error. A host that is booting passes through these states, so it is a warning while
    the host has no LID. Once it has one, a live audit gives the manager 5 s to make the link Active. A job's hosts must
    be up already.

    A port that is stuck in training or error recovery is a warning. Unused ports are no fault. If no manager has ever
    made a link Active, `subnet-manager` alone says so.
    """
    unmanaged = "subnet-manager" not in options.skip and never_managed(fabric)
    seen: set[Port] = set(left_to_plane(fabric, options)["link-state"])
    if fabric.basis.gives_states_only and not any(port.physical_state for port in fabric.ports()):
        yield NotChecked("link-state", "ports that are down: the file lists only links")
    for node in fabric.nodes:
        for port in node.ports.values():
            if port.state == _ACTIVE and port.info and port.info.bits & _PHYSICAL_BITS == _LINK_UP:
                continue
            if not port.number or port in seen or not _was_read(fabric, port):
                continue
            physical = port.physical_state
            if port.state == PortState.DOWN:
                if physical and physical in TRAINING:
                    seen.update(_down_planes(port))
                    yield on_cable("link-state", "warning", port, f"the link is stuck in {physical.label}", RESEAT)
            elif unmanaged:
                continue
            elif port.state and port.state != PortState.ACTIVE:
                seen.update(_whole_cable(port))
                what = f"the link is in {port.state.label} and carries no traffic"
                advice = "See in the subnet manager's log why it has not made the link Active."
                if _is_starting(port, fabric):
                    advice = f"A host that is starting passes through this state. If it stays: {advice}"
                    yield on_cable("link-state", "warning", port, what, advice)
                else:
                    yield on_cable("link-state", "error", port, what, advice)
            elif physical == PhysicalState.DISABLED:
                seen.update(_whole_cable(port))
                yield on_cable("link-state", "error", port, f"{port} is disabled", "Enable it, or pull the cable.")


@check("link-state", needs=[facets.PORTS], order=31)
def disabled_ports(fabric: Fabric, options: AuditOptions) -> Results:
    """List the disabled ports as one `info`. With a plan, `plan-missing` names those that should have a link."""
    if options.plan:
        return  # it says which of them should have a link, and plan-missing names those
    seen = set(left_to_plane(fabric, options)["link-state"])
    ports = []
    for port in (port for node in fabric.nodes for port in node.ports.values() if port.state == PortState.DOWN):
        if port.physical_state == PhysicalState.DISABLED and port not in seen and _was_read(fabric, port):
            seen.update(_down_planes(port))
            ports.append(port)
    if ports := [port for port in ports if not explained(Symptom.DISABLED_PORT, fabric, options).covers(port)]:
        what = f"{counted(len(ports), 'port is', 'ports are')} disabled"
        advice = "If that is not meant, use `ibmad port enable`."
        yield Finding("link-state", "info", what, listed(list(map(str, ports)), 3), advice, tuple(ports))


def _is_starting(port: Port, fabric: Fabric) -> bool:
    """Whether it is a host's link that the subnet manager has yet to reach. A job's hosts must be up already."""
    adapter = Link.at(port).b if port.peer else None
    return adapter is not None and adapter.node.is_host and not adapter.lids and not isinstance(fabric, JobPart)


def _whole_cable(port: Port) -> tuple[Port, ...]:
    return (port.peer, *port.planes, *port.peer.planes) if port.peer else ()


def _down_planes(port: Port) -> list[Port]:
    """The same port on each chip of an XDR switch, where it is down."""
    ports = [chip.ports.get(port.number) for chip in port.node.chips]
    return [other for other in ports if other and other.state == PortState.DOWN]


def _was_read(fabric: Fabric, port: Port) -> bool:
    """A sweep copies the state of a link to an end that it has not asked."""
    return port.info is not None or (fabric.basis.gives_states_only and port.state is not None)


@check(
    "mtu",
    needs=[facets.PORTS],
    order=60,
    needs_crew=False,
    about_cable=True,
    omission="the MTUs of links were not compared",
)
def mtu(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a link whose ends differ in MTU, and warn of one below its peers' MTU.

    A smaller MTU that a quarter of the peers share is `info`. A link between switches that has no peers is a warning if
    both have links with a larger one. An acceptance can limit `mtu`, in bytes.
    """
    if fabric.basis.gives_states_only:
        yield NotRun.not_in_file("mtu", "MTUs")
    sizes: dict[Link, int] = {}
    unlike_planes = left_to_plane(fabric, options)["mtu"]
    for link in fabric.links():
        a, b = link
        if a in unlike_planes:
            continue
        if a.info and b.info and a.state == b.state == _ACTIVE and not a.serves_sharp:
            near, far = a.info.bits & _MTU_BITS, b.info.bits & _MTU_BITS
            if near == far:
                sizes[link] = near
                continue
            what = f"the MTU is {_label(near)} at {a} and {_label(far)} at {b}"
            advice = "Reset the port, so that the subnet manager sets both ends again."
            finding = on_cable("mtu", "error", a, what, advice, "the ends of a link differ in MTU")
            yield finding.measuring(_measure(min(near, far)))
    found, alone = among_peers(sizes, standing_in(fabric, options).of_link, adapter_named_like, ends_named_like)
    for trunk in [link for link in alone if _is_below_both_switches(link, sizes)]:
        alone.remove(trunk)
        larger = usual(size for size in sizes.values() if size > sizes[trunk])
        found[trunk] = Departure(larger, list(sizes.values()).count(larger), is_design=False)
    for link, departure in found.items():
        if sizes[link] < departure.usual:
            others = counted(departure.agreeing, "other link")
            what = f"the MTU is {_label(sizes[link])}, but {_label(departure.usual)} on {others}"
            advice = "Check MtuCap at both ends: it limits every path through here."
            severity: Severity = "info" if departure.is_design else "warning"
            yield on_cable("mtu", severity, link.a, what, advice).measuring(_measure(sizes[link]))
    largest = max(sizes.values(), default=0)
    if smaller := sum(sizes[link] < largest for link in alone):
        yield NotChecked("mtu", f"{counted(smaller, 'link has', 'links have')} a smaller one than others, and no peers")


def _is_below_both_switches(link: Link, sizes: dict[Link, int]) -> bool:
    """Whether it joins two switches that each have a link with a larger MTU, and so need no peers to tell."""
    able = {end.node for other, size in sizes.items() if size > sizes[link] for end in other}
    return link.b.node.is_switch and able.issuperset(end.node for end in link)


def _label(bits: int) -> str:
    return PortInfo.from_bits(bits).neighbor_mtu.label


def _measure(bits: int) -> Measure:
    return Measure("mtu", 128 << PortInfo.from_bits(bits).neighbor_mtu, less_is_worse=True)


@check("plan-missing", "port-errors")
def incomplete_baseline(fabric: Fabric, options: AuditOptions) -> Results:
    """Report an incomplete baseline as `unknown`, because what it lacks could not be compared."""
    if options.baseline is None or options.baseline.complete:
        return
    serves_as_plan = options.plan is None and "plan-missing" not in options.skip
    name = "plan-missing" if serves_as_plan else "port-errors"
    reasons = listed([failure.message for failure in options.baseline.failures], 2)
    what = f"the baseline is incomplete, so what it lacks was not compared: {reasons}"
    yield Finding(name, "unknown", what, "", "Take a new snapshot when the whole fabric answers.", facts=("baseline",))


@check("link-state", about_cable=True, explains=[Symptom.GAP])
def losses(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a switch or link that was lost during `--interval`. A host's link is a warning."""
    if options.first_sample is None:
        return
    down, planned = ports_of_down_hosts(fabric, options), explained(Symptom.LOST_LINK, fabric, options)
    yield from _losses(options.first_sample, fabric, lambda port: port in down or planned.covers(port))


def _losses(first: Fabric, fabric: Fabric, is_explained: Callable[[Port], bool]) -> Iterator[Finding]:
    """Switches and links that the first sweep held. What is only unread, or is explained, has its finding."""
    before, after = indexes(first, fabric)
    unread = after.hidden(before)

    def is_gone(node: Node) -> bool:
        return before.same(node.endpoints[0]) is None and before.key(node.endpoints[0])[0] not in unread

    def is_told(ports: list[Port]) -> bool:
        remaining = [port for port in map(before.same, ports) if port]
        return bool(remaining) and all(map(is_explained, remaining))

    dead = [switch for switch in first.switches if is_gone(switch)]
    for switch in dead:
        cables = [cable_of(port) for port in switch.linked_ports]
        ports = [end for cable in cables for end in cable]
        if not is_told(ports):
            what = f"the switch vanished during the audit, with its {counted(len(cables), 'link')}"
            advice = "Check its power, and the switches that lead to it."
            alike = "a switch vanished during the audit"
            task = "Check that this switch has power. If it has, check its cables to the other switches."
            yield replace(on_node("link-state", "error", switch, what, advice, alike, ports), task=task)

    explained = set(dead)
    lost: dict[tuple[Port, ...], None] = {}
    for port in first.ports():
        here = before.same(port)
        if here and not here.is_linked and not after.unread_parts.hides(here):
            lost[cable_of(port)] = None
    for ends in lost:
        if explained.isdisjoint(end.node for end in ends) and not is_told(list(ends)):
            yield _lost_link(ends, tuple(before.same(end) or end for end in ends))


def _lost_link(was: tuple[Port, ...], ends: tuple[Port, ...]) -> Finding:
    severity: Severity = "error"
    what, advice = "the link went down during the audit", "Reseat the cable at both ends, or replace it."
    if not all(end.node.is_switch for end in was):
        severity, advice = "warning", "Check the cable, and that the host sees the adapter."
    where, cable = " <-> ".join(map(str, was)), CableMention(ends[0], ends[1] if len(ends) > 1 else None)
    return Finding("link-state", severity, what, where, advice, ends, what, cables=(cable,), task=RESEAT)
