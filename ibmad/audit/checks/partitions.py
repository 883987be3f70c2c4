"""partition."""

from __future__ import annotations

from collections import Counter

from ibmad.audit.declaration import check
from ibmad.audit.findings import Finding, Results, on_cable
from ibmad.audit.options import AuditOptions
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Port, ScopedFabric
from ibmad.text import listed
from ibmad.wire.port_codes import NodeType, PortState

_FULL_MEMBER, _DEFAULT = 0x8000, 0x7FFF
_PARTITIONS = "Check the subnet manager's partitions.conf."


@check(
    "partition",
    needs=[facets.PARTITIONS],
    order=140,
    needs_crew=False,
    omission="partition memberships were not checked",
)
def partition(fabric: Fabric, options: AuditOptions) -> Results:
    """Find hosts whose P_Keys cut them off.

    A host outside the default partition is an error, and so is a P_Key that the host's switch port drops. A host that
    can talk to no other is a warning, and so is a partition without a full member.

    A full member is sought among the hosts' physical ports, in an audit of a whole fabric without routers. The default
    partition is exempt, because its full member may be the manager in a switch.

    The audit reads a P_Key table up to a block of 32 entries whose second half is empty, and a switch port's table only
    if it enforces partitions. It reads a link's tables whole before it reports a fault in them, and wherever an end has
    counted a packet with a wrong P_Key. A snapshot holds every table whole.
    """
    hosts = (port for port in fabric.endpoints() if port.node.is_host and port.state == PortState.ACTIVE)
    tables = {port: port.p_keys for port in hosts if port.p_keys is not None}
    kinds = Counter(tables.values())  # most hosts have the same table
    members = Counter[int]()
    for keys, count in kinds.items():
        members.update(dict.fromkeys(keys, count))
    in_default = {keys for keys in kinds if any(key & _DEFAULT == _DEFAULT for key in keys)}
    lonely = set()
    if _all_were_read(fabric) and len(tables) > 1:
        lonely = {keys for keys in kinds if not any(_partners(key, keys, members) for key in keys)}
    for port, keys in tables.items():
        peer = port.peer
        allowed = None if peer is None or peer.p_keys is None else {key & _DEFAULT for key in peer.p_keys}
        if keys not in in_default:
            what = "the host is not in the default partition, so it cannot reach the SA"
            yield on_cable("partition", "error", port, what, _PARTITIONS)
        elif allowed is not None and (dropped := [f"{key:#06x}" for key in keys if key & _DEFAULT not in allowed]):
            what = f"the host has P_Key {listed(dropped)}, which its switch port drops"
            yield on_cable("partition", "error", port, what, _PARTITIONS, "the switch port drops a P_Key of its host")
        elif keys in lonely:
            what = "the host shares no partition with another, or only as a limited member among limited members"
            yield on_cable("partition", "warning", port, what, _PARTITIONS)
    if _shows_every_member(fabric):
        yield from _without_full_member(fabric, {port: keys for port, keys in tables.items() if keys not in lonely})


def _shows_every_member(fabric: Fabric) -> bool:
    """A job's storage may be a partition's full member, and so may a router, whose table an audit does not read."""
    if isinstance(fabric, ScopedFabric) or not _all_were_read(fabric):
        return False
    routers = (port for port in fabric.endpoints() if port.node.type == NodeType.ROUTER and not port.node.is_built_in)
    return all(port.p_keys is not None for port in routers)


def _without_full_member(fabric: Fabric, tables: dict[Port, tuple[int, ...]]) -> Results:
    """The default partition is left out: its one full member may be the manager in a switch."""
    held = {key for keys in {port.p_keys for port in fabric.endpoints()} for key in keys or ()}
    for key in sorted(held - {_DEFAULT}):
        if key | _FULL_MEMBER in held:
            continue
        if ports := [port for port, keys in tables.items() if key in keys]:
            what = f"partition {key:#06x} has no full member, and limited members cannot talk to each other"
            where = listed([port.node.label for port in ports], 3)
            advice = "Make one a full member in the subnet manager's partitions.conf, or bring up the host that is."
            yield Finding("partition", "warning", what, where, advice, tuple(ports), "a partition has no full member")


def _partners(key: int, own: tuple[int, ...], members: Counter[int]) -> int:
    """Two limited members cannot talk."""
    usable = (key, key & _DEFAULT) if key & _FULL_MEMBER else (key | _FULL_MEMBER,)
    return sum(members[other] - (other in own) for other in usable)


def _all_were_read(fabric: Fabric) -> bool:
    """A lack of forwarding tables, or of another optional facet, hides no P_Key."""
    optional = set(facets.optional())
    return all(failure.unknown in optional for failure in fabric.failures)
