"""Who is in which partition, and which partitions two ports can talk in (IBA 10.9)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Port
from ibmad.fabric.names.targets import Target
from ibmad.fabric.views import find_nodes
from ibmad.text import listed
from ibmad.wire.addressing import PKey

DEFAULT_PARTITION = 0x7FFF


class Partition(NamedTuple):
    """One partition and its members."""

    p_key: int
    """Without the membership bit."""
    full: list[Port]
    """The full members, which can talk to every member."""
    limited: list[Port]
    """A port whose table holds the key both ways is in both lists."""

    def to_json(self) -> dict[str, Any]:
        """The partition as `ibmad partitions --json` prints it."""
        return {
            "p_key": self.p_key,
            "full": [port.to_json() for port in self.full],
            "limited": [port.to_json() for port in self.limited],
        }


class Partitions(NamedTuple):
    """The result of `Connection.partitions` or `partitions_of`."""

    partitions: list[Partition]
    """The default partition first, and the others by P_Key."""
    ports: list[Port]
    """All that were looked at: adapters' ports, and port 0 of switches."""
    failures: list[Failure]
    """What could not be read."""

    @property
    def unread(self) -> list[Port]:
        """These may be in any partition."""
        return [port for port in self.ports if port.p_keys is None]

    @property
    def outside(self) -> list[Port]:
        """These are in no partition at all."""
        return [port for port in self.ports if port.p_keys == ()]

    def to_json(self) -> dict[str, Any]:
        """The partitions as `ibmad partitions --json` prints them."""
        return {
            "partitions": [partition.to_json() for partition in self.partitions],
            "outside": [port.to_json() for port in self.outside],
            "unread": [port.to_json() for port in self.unread],
        }


def partitions_of(fabric: Fabric, target: int | str | Target | None = None) -> Partitions:
    """The members of each partition; with a target, only that node's, host's or list's ports."""
    if facets.PARTITIONS not in fabric.read:
        raise InputError("this fabric holds no P_Keys: a snapshot does, unless it was taken on a virtual function")
    nodes = fabric.nodes
    failures = [failure for failure in fabric.failures if _may_hide_members(failure)]
    if target is not None:
        nodes, errors = find_nodes(fabric, target)
        if errors and not nodes:
            raise errors[0]
        chosen = set(nodes)
        failures = [f for f in failures if f.unknown is not facets.PARTITIONS or chosen & {p.node for p in f.ports}]
        failures += map(Failure.of, errors)
    ports = [port for node in nodes for port in node.endpoints]
    return Partitions(_by_partition(ports), ports, failures)


def _may_hide_members(failure: Failure) -> bool:
    return failure.hides_links or failure.unknown in (facets.PARTITIONS, facets.Part.NAME)


def _by_partition(ports: list[Port]) -> list[Partition]:
    holders: dict[int, list[Port]] = {}
    for port in ports:
        for key in set(port.p_keys or ()):
            holders.setdefault(key, []).append(port)
    return [
        Partition(base, holders.get(base | 0x8000, []), holders.get(base, [])) for base in _in_order(_bases(holders))
    ]


def _bases(keys: Iterable[int]) -> set[int]:
    return {key.base for key in map(PKey, keys) if key.is_valid}


def _in_order(bases: Iterable[int]) -> list[int]:
    return sorted(bases, key=lambda base: (base != DEFAULT_PARTITION, base))


def p_keys_text(keys: Iterable[int]) -> str:
    return listed([f"{key:#06x}" for key in keys], 8) or "none"


def enforces(port: Port) -> bool:
    """Whether it is a switch's port that drops packets of partitions that are not in its table."""
    if not (port.node.is_switch and port.number and port.info):
        return False
    return port.info.partition_enforcement_inbound or port.info.partition_enforcement_outbound


class Sharing(NamedTuple):
    """The partitions in which the ends of a path can talk."""

    p_keys: list[int] | None = None
    """Without the membership bit. None where the tables that were read do not settle it."""
    unread: tuple[Port, ...] = ()
    failure: Failure | None = None
    """Why there is none."""


def sharing_of(source: Port, destination: Port, between: Iterable[Port]) -> Sharing:
    """`between` are the ports on the path. One whose PortInfo was not read may enforce partitions."""
    switch_ports = [port for port in between if port.node.is_switch]
    filters = [port for port in switch_ports if enforces(port) or port.info is None]
    unread = tuple(port for port in dict.fromkeys([source, destination, *filters]) if port.p_keys is None)
    if source.p_keys is None or destination.p_keys is None:
        return Sharing(None, unread)

    def parted(reason: str, *ports: Port) -> Sharing:
        return Sharing([], unread, Failure(FailureKind.NO_PARTITION, "", "", reason, ports, unknown=facets.PARTITIONS))

    common = _bases(source.p_keys) & _bases(destination.p_keys)
    if not common:
        own, other = (p_keys_text(_in_order(_bases(keys))) for keys in (source.p_keys, destination.p_keys))
        return parted(f"it shares no P_Key with {destination}: it has {own}, and that port has {other}", source)
    usable = common & _bases(key for key in source.p_keys + destination.p_keys if PKey(key).is_full_member)
    if not usable:
        keys = p_keys_text(_in_order(common))
        return parted(f"it and {destination} share only P_Key {keys}, as limited members, which cannot talk", source)
    for port in filters:
        if port.p_keys is None:
            continue
        passed = usable & _bases(port.p_keys)
        if not passed:
            return parted(f"it enforces partitions, and drops P_Key {p_keys_text(_in_order(usable))}", port)
        usable = passed
    return Sharing(None if unread else _in_order(usable), unread)
