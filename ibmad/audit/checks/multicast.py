"""multicast: ports that cannot join their IPoIB group, and trees that loop, break or miss a member."""

from __future__ import annotations

from ibmad.audit.declaration import InJob, check
from ibmad.audit.findings import Finding, NotChecked, Results, cable_of, on_cable
from ibmad.audit.options import AuditOptions
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.multicast import Multicast
from ibmad.fabric.multicast_groups import MulticastGroup, TreeFault, multicast_of, tables_by_switch, tree_faults
from ibmad.fabric.severity import Measure
from ibmad.text import counted, listed
from ibmad.wire.addressing import PathRate, PKey
from ibmad.wire.port_codes import PortState

_NAME = "multicast"
_REROUTE = "Have the subnet manager route the fabric again, and read its log."
_LOWER = "the group's mtu= or rate= in the subnet manager's partitions.conf."


@check(
    _NAME,
    needs=[facets.MULTICAST],
    order=220,
    in_a_job=InJob.NOTHING,
    needs_crew=False,
    omission="multicast groups were not checked",
)
def multicast(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as errors hosts that cannot join their IPoIB group, and faulty multicast trees.

    A host cannot join if its MTU or rate is below that of its partition's IPoIB broadcast group. A tree is faulty if it
    loops, is in pieces, has a link that only one end forwards on, or misses a member. The SA names members only if it
    is given its key, `--sa-key`. Trees that keep changing, partitions that the SA hides and members on no known port
    are not checked. An acceptance can limit the number of `trees` with a fault.
    """
    record = facets.MULTICAST.of(fabric)
    if record is None:
        yield NotChecked(_NAME, "the groups were not read")
        return
    groups = multicast_of(fabric).groups
    yield from _joins(fabric, groups)
    yield from _trees(fabric, record, groups)
    yield from _gaps(fabric, record, groups)


def _joins(fabric: Fabric, groups: list[MulticastGroup]) -> Results:
    hosts = [port for node in fabric.hosts for port in node.endpoints if port.state == PortState.ACTIVE]
    partitions: dict[int, list[Port]] = {}
    for port in hosts:
        for p_key in _partitions_of(port):
            partitions.setdefault(p_key, []).append(port)
    for group in groups:
        if group.kind == "ipoib-broadcast":
            yield from _kept_out(group, partitions.get(group.p_key, []))
    if unread := sum(port.p_keys is None for port in hosts):
        yield NotChecked(_NAME, f"the joins of {counted(unread, 'port')} whose P_Keys were not read")
    visible = {group.p_key for group in groups}
    if fabric.origin:
        visible |= _partitions_of(fabric.origin)
    if hidden := [f"{p_key:#06x}" for p_key in sorted(partitions.keys() - visible)]:
        yield NotChecked(_NAME, f"the groups of partition {listed(hidden)}, which the SA shows only to its members")


def _partitions_of(port: Port) -> set[int]:
    return {PKey(p_key).base for p_key in port.p_keys or ()}


def _kept_out(group: MulticastGroup, ports: list[Port]) -> Results:
    name = f"the IPoIB group of partition {group.p_key:#06x}"
    refused = {port: reason for port in ports if (reason := _why_refused(group, port))}
    if len(refused) == len(ports) > 1:
        what = f"no host can join {name}: {listed(sorted(set(refused.values())), 3)}"
        yield Finding(_NAME, "error", what, str(group.mgid), f"Lower {_LOWER}")
        return
    for port, reason in refused.items():
        what = f"the host cannot join {name}: {reason}"
        yield on_cable(_NAME, "error", port, what, f"Mend the link, or lower {_LOWER}")


def _why_refused(group: MulticastGroup, port: Port) -> str:
    reasons = []
    mtu = port.info.neighbor_mtu.size if port.info else None
    if mtu and group.mtu and mtu < group.mtu:
        reasons.append(f"an MTU of {mtu} is below the group's {group.mtu}")
    rate = PathRate.of(port.rate)
    if rate and rate.gbps and group.rate_gbps and rate.gbps < group.rate_gbps:
        reasons.append(f"{port.rate} ({rate.gbps:g} Gb/s) is below the group's {group.rate_gbps:g} Gb/s")
    return ", and ".join(reasons)


def _trees(fabric: Fabric, record: Multicast, groups: list[MulticastGroup]) -> Results:
    """Trees share their links, so a fault that many have is one finding."""
    names = {group.mlid: f"{group.mlid:#06x} ({group.mgid})" for group in reversed(groups)}
    unsettled = set(record.unsettled)
    trees: dict[TreeFault, list[str]] = {}
    for mlid, faults in tree_faults(fabric, record).items():
        if mlid not in unsettled:
            for fault in faults:
                trees.setdefault(fault, []).append(names.get(mlid, f"{mlid:#06x}"))
    for fault, mlids in trees.items():
        yield _finding(fault, f"MLID {listed(mlids, 3)}").measuring(Measure("trees", len(mlids)))


def _finding(fault: TreeFault, mlids: str) -> Finding:
    first = fault.ports[0]
    if fault.kind == "loop":
        where = " -> ".join([*map(str, fault.ports), first.node.label])
        ports = tuple(dict.fromkeys(end for port in fault.ports for end in cable_of(port)))
        return Finding(_NAME, "error", f"packets for {mlids} circle here", where, _REROUTE, ports, "a tree loops")
    if fault.kind == "split":
        where = listed([port.node.label for port in fault.ports], 3)
        what = f"the tree of {mlids} is in {len(fault.ports)} pieces, with one of these switches in each"
        return Finding(_NAME, "error", what, where, _REROUTE, fault.ports, "a tree is in pieces")
    if fault.kind == "one-way":
        what = f"the tree of {mlids} is broken: {first} does not send what the other end does"
        return on_cable(_NAME, "error", first, what, _REROUTE, "a tree is broken here")
    what = f"the tree of {mlids} misses its member {first.node.label}"
    return on_cable(_NAME, "error", first, what, _REROUTE, "a tree misses a member")


def _gaps(fabric: Fabric, record: Multicast, groups: list[MulticastGroup]) -> Results:
    if any(failure.unknown is facets.MULTICAST and not failure.ports for failure in fabric.failures):
        yield NotChecked(_NAME, "the groups, members or tables that could not be read")
    if unread := len(fabric.switches) - len(tables_by_switch(fabric, record)):
        yield NotChecked(_NAME, f"trees through {counted(unread, 'switch', 'switches')} whose table was not read")
    if record.unsettled:
        mlids = listed([f"{mlid:#06x}" for mlid in record.unsettled], 3)
        yield NotChecked(_NAME, f"the tree of MLID {mlids}, which kept changing")
    if any(group.members is None for group in groups):
        yield NotChecked(_NAME, "whether trees reach every member: the SA names members only with its key (--sa-key)")
    if others := {guid for group in groups for guid in group.other_members or ()}:
        yield NotChecked(_NAME, f"{counted(len(others), 'member')} on no known port, such as virtual functions")
    if record.asked_by_port:
        yield NotChecked(_NAME, "virtual ports: the SA's table was cut, so members were asked for port by port")
