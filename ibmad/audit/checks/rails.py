"""rail-miswired and rail-missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ibmad.audit.causes import Explained, explained
from ibmad.audit.declaration import InJob, Symptom, check
from ibmad.audit.findings import CableMention, Finding, Results, cable_of
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import rails_in, unread_parts
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.targets import host_key
from ibmad.fabric.plan.model import End
from ibmad.fabric.severity import Measure
from ibmad.fabric.shape.rails import Device, Misplaced, ShortHost, is_empty, usual_port
from ibmad.text import counted, listed

_MEND = (
    "Plug the cable in or reseat it at both ends, and replace it if the link stays down. "
    "If `ibstat` on the host does not list the adapter, have the adapter repaired."
)


@check(
    "rail-miswired",
    order=176,
    in_a_job=InJob.WHOLE,
    explains=[Symptom.UNPLANNED_CABLE],
    omission="hosts were not checked for cables on the wrong rail",
    planes_as_one=True,
)
def rail_miswired(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a host's cable that leads to another leaf than the same cable of similar hosts.

    A unit is the hosts that share one leaf on each rail. ibmad learns from them which leaf each adapter belongs on.
    Adapters must be named `HOST DEVICE`, and three hosts must have the same devices. A host that lacks an adapter is
    not judged, because its driver may have renumbered the rest. Two cables that are on each other's leaves are one
    finding.
    """
    misplaced = rails_in(fabric).misplaced
    if misplaced:
        planned = explained(Symptom.WRONG_RAIL, fabric, options)
        misplaced = [cable for cable in misplaced if not any(map(planned.covers, cable_of(cable.port)))]
    # Two cables of one host are the likelier swap, so they are paired first.
    within_hosts, rest = _pairs(misplaced, within_host=True)
    between_hosts, rest = _pairs(rest, within_host=False)
    for first, second in within_hosts + between_hosts:
        yield _swap(first, second)
    by_host: dict[str, list[Misplaced]] = defaultdict(list)
    for cable in rest:
        by_host[cable.host.host.name].append(cable)
    yield from map(_moves, by_host.values())


@check(
    "rail-missing",
    order=178,
    in_a_job=InJob.NOTHING,
    omission="hosts were not checked for missing links",
    planes_as_one=True,
)
def rail_missing(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a host that has more than half of its peers' links, but not all.

    A host's peers are the hosts of units with as many rails, and hosts outside units are each other's. The adapters'
    model splits peers, and so does a pattern that three names share, such as `gpu007` or `gpu-3fa2c1`. A lack that a
    quarter of the peers share is `info`, and one where the fabric was not read is `unknown`. A host that is wholly
    absent is not seen.

    Login and storage hosts have half or fewer, so such a host is a fault only if its name has its peers' pattern and,
    where it lacks several, nearly all of them are whole. Where names have no pattern, one link of two is a fault if
    it is not the first adapter's, if it is in a port that racks use for such hosts, or if the empty port has counted a
    fall. Otherwise one reading cannot tell, and it is `info`.

    The work list names the adapter unless the host renumbered. It gives the leaf's port if nearly all hosts of the unit
    use one number on all their leaves, or if the leaf has only one empty port. An acceptance can limit the number of
    `missing` links.
    """
    # A unit that lacks a leaf is shape-missing's one finding.
    hosts = [short for short in rails_in(fabric).short if not _only_lacks_absent_leaves(short)]
    if not hosts:
        return
    unread, planned = unread_parts(fabric), _ExplainedGaps(explained(Symptom.GAP, fabric, options))
    hosts = [short for short in hosts if not planned.covers(short) and not short.has_unnamed_adapters(unread)]
    hidden = [short for short in hosts if short.may_be_hidden(unread)]
    yield from _lacks("rail-missing", [short for short in hosts if not short.may_be_hidden(unread)])
    if hidden:
        what = "fewer adapters were found than similar hosts have, but the fabric was not read where the rest would be"
        advice = "Audit again when all of it answers."
        yield Finding("rail-missing", "unknown", what, _names(hidden), advice, _own_ports(hidden))


def lacks_of_rails(name: str, fabric: Fabric, options: AuditOptions, hosts: list[ShortHost]) -> Results:
    """The findings of the check `name` for these hosts, but for those whose cables a plan reports."""
    if hosts:
        planned = _ExplainedGaps(explained(Symptom.GAP, fabric, options))
        yield from _lacks(name, [short for short in hosts if not planned.covers(short)])


def _lacks(name: str, hosts: list[ShortHost]) -> Results:
    by_cause: dict[object, list[ShortHost]] = defaultdict(list)
    for short in hosts:
        by_cause[_cause(short)].append(short)
    return (_lack(name, alike) for alike in by_cause.values())


def _pairs(cables: list[Misplaced], within_host: bool) -> tuple[list[tuple[Misplaced, Misplaced]], list[Misplaced]]:
    """The cables that are each on the other's leaf, and the rest."""
    pairs = []
    waiting: dict[tuple[str, Node, Node], list[Misplaced]] = defaultdict(list)
    for cable in cables:
        host = cable.host.host.name if within_host else ""
        if partners := waiting.get((host, cable.leaf, cable.port.node.box)):
            pairs.append((partners.pop(), cable))
        else:
            waiting[host, cable.port.node.box, cable.leaf].append(cable)
    return pairs, [cable for unpaired in waiting.values() for cable in unpaired]


def _swap(first: Misplaced, second: Misplaced) -> Finding:
    a, b = first.port, second.port
    what = "two cables are swapped: each is on the leaf where similar hosts have the other"
    where = f"{a} <-> {a.peer} and {b} <-> {b.peer}"
    advice = f"Swap the plugs in {a} and {b}."
    ports = (*cable_of(a), *cable_of(b))
    alike = "two cables are on each other's rails"
    task = f"At the switches, swap the plugs in {a} and {b}. Leave the hosts' ends where they are."
    return Finding("rail-miswired", "warning", what, where, advice, ports, alike, task=task)


def _moves(cables: list[Misplaced]) -> Finding:
    """One host's cables that no single swap mends."""
    vacated = {cable.port.node.box: cable.port for cable in cables}
    moves = [f"from {cable.port} to {vacated.get(cable.leaf) or _free_place(cable)}" for cable in cables]
    leaves = ", ".join(cable.leaf.label for cable in cables)
    if len(cables) == 1:
        what = f"this cable is on the wrong leaf: similar hosts have it on {leaves}"
    else:
        what = f"these cables are on the wrong leaves: similar hosts have them on {leaves}"
    where = " and ".join(f"{cable.port} <-> {cable.port.peer}" for cable in cables)
    advice = f"Move the plug {', and that '.join(moves)}."
    ports = tuple(end for cable in cables for end in cable_of(cable.port))
    alike = "a host's cable is on the wrong leaf"
    task = f"At the switches, move the plug {', and that '.join(moves)}. Leave the host's end where it is."
    return Finding("rail-miswired", "warning", what, where, advice, ports, alike, task=task)


def _free_place(cable: Misplaced) -> str:
    placed = tuple(port for port in cable.host.ports if port is not cable.port)
    number = usual_port(placed, cable.leaf)
    if number and is_empty(cable.leaf, number):
        return f"{cable.leaf.label} port {number}"
    return f"a free port of {cable.leaf.label}"


def _only_lacks_absent_leaves(short: ShortHost) -> bool:
    return short.unit is not None and short.missing <= short.unit.absent_leaves


class _ExplainedGaps:
    """Tells the hosts whose missing cables other checks report."""

    def __init__(self, cables: Explained) -> None:
        self._cables = cables
        self._adapters = {port.node for port in cables.ports}
        self._hosts = {host_key(end.name) for end in cables.absent}
        nameless = (cable for cable in cables.cables if any(isinstance(end, End) and not end.name for end in cable))
        self._leaves_of_nameless = {end.node.box for cable in nameless for end in cable if isinstance(end, Port)}

    def covers(self, short: ShortHost) -> bool:
        host = short.host.host
        if host_key(host.name) in self._hosts or not self._adapters.isdisjoint(host.adapters):
            return True
        if places := short.empty_places:
            return any(map(self._cables.covers, places))
        return not self._leaves_of_nameless.isdisjoint(short.leaves or short.host.leaves)


def _cause(short: ShortHost) -> object:
    """Hosts that agree in this are one finding."""
    if not short.is_fault:
        return short.usual, short.missing
    if short.leaves:
        return tuple(short.leaves), short.missing
    if short.devices:
        return frozenset(short.host.leaves), tuple(short.devices)
    return short.host.host.name


def _lack(name: str, hosts: list[ShortHost]) -> Finding:
    first = hosts[0]
    subject = "it has" if len(hosts) == 1 else f"these {len(hosts):,} hosts each have"
    what = f"{subject} {counted(len(first.host.ports), 'link')} where similar hosts have {first.usual}"
    if not first.is_fault:
        advice = "So many agree that they are taken to be built that way; a plan would tell."
        if len(hosts) == 1:
            advice = "It may be built that way or have lost a link; a plan or a history would tell."
        return Finding(name, "info", what, _names(hosts), advice, _own_ports(hosts))
    if first.devices and all(short.devices == first.devices for short in hosts):
        what += f", and none from {listed([*_device_names(first.devices, first.host.devices)])}"
    places = [port for short in hosts for port in short.empty_places]
    if places:
        what += f"; no link is up at {listed([_with_state(port) for port in places], 4)}"
    elif first.leaves:
        what += f"; none leads to {listed([leaf.label for leaf in first.leaves])}"
    advice = "Check the cable, and that the host sees the adapter."
    ports = (*_own_ports(hosts), *places)
    alike = "a host has fewer links than similar hosts"
    cables = tuple(cable for short in hosts for cable in _missing_cables(short))
    task = f"Find the InfiniBand port without a link on {_names(hosts)}. {_MEND}"
    finding = Finding(name, "warning", what, _names(hosts), advice, ports, alike, cables=cables, task=task)
    return finding.measuring(Measure("missing", sum(short.missing for short in hosts)))


def _missing_cables(short: ShortHost) -> list[CableMention]:
    """One for each link that the host lacks, with as much of its ends as is certain."""
    host = short.host.host.name
    what = f"{host} has {counted(len(short.host.ports), 'link')} where similar hosts have {short.usual}"
    cables = []
    for device, leaf in short.gaps:
        near = End(f"{host} {device[0]}", device[1]) if device and device[0] else End(host, None)
        far = (short.place_on(leaf) or leaf) if leaf else None
        cables.append(CableMention(near, far, what, _cable_task(near, far)))
    return cables


def _cable_task(near: End, far: Port | Node | None) -> str:
    start = f"{near.name} port {near.number}" if near.number else f"an InfiniBand port of {near.name}"
    if isinstance(far, Port):
        return f"The cable from {start} to {far} has no link. {_MEND}"
    if far:
        return f"The cable from {start} to {far.label} has no link; the switch's port is unknown. {_MEND}"
    return f"The cable from {start} has no link; its far end is unknown, so follow it from the host. {_MEND}"


def _device_names(lacking: list[Device], present: tuple[Device, ...]) -> Iterator[str]:
    """The port is named only on an adapter that has another in use."""
    linked = {name for name, _ in present}
    for name, number in lacking:
        adapter = name or "an adapter"
        yield f"{adapter} port {number}" if name and name in linked else adapter


def _with_state(port: Port) -> str:
    return f"{port} ({port.physical_state.label})" if port.physical_state else str(port)


def _names(hosts: list[ShortHost]) -> str:
    return listed([short.host.host.name for short in hosts])


def _own_ports(hosts: list[ShortHost]) -> tuple[Port, ...]:
    """One of each host's, by which the finding can be accepted or looked up."""
    return tuple(peer for short in hosts if (peer := short.host.ports[0].peer))
