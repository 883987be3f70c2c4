"""Multicast groups as scripts and commands get them, with their members as ports."""

from __future__ import annotations

from typing import Any, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Port
from ibmad.text import guid_text, natural
from ibmad.wire.addressing import Gid, PKey

_IPV4, _IPV6 = 0x401B, 0x601B
_BROADCAST = bytes(6) + b"\xff" * 4
"""What follows the P_Key in the MGID (RFC 4391)."""


class MulticastGroup(NamedTuple):
    mgid: Gid
    mlid: int
    p_key: int
    """Without the membership bit."""
    mtu: int | None
    rate_gbps: float | None
    sl: int
    members: list[Port] | None
    """None without the SA's key."""
    other_members: list[str] | None
    """The GUIDs of members that are no port of the fabric, such as virtual functions."""

    @property
    def kind(self) -> str:
        signature = int.from_bytes(self.mgid.packed[2:4])
        if signature == _IPV4 and self.mgid.packed[6:] == _BROADCAST:
            return "ipoib-broadcast"
        return {_IPV4: "ipv4", _IPV6: "ipv6"}.get(signature, "other")

    def to_json(self) -> dict[str, Any]:
        members = None if self.members is None else [port.to_json() for port in self.members]
        return self._asdict() | {"mgid": str(self.mgid), "kind": self.kind, "members": members}


class MulticastGroups(NamedTuple):
    groups: list[MulticastGroup]
    failures: list[Failure]
    asked_by_port: bool = False

    @property
    def complete(self) -> bool:
        return not self.failures

    def to_json(self) -> dict[str, Any]:
        return {"groups": [group.to_json() for group in self.groups], "asked_by_port": self.asked_by_port}


def ports_by_guid(fabric: Fabric) -> dict[str, Port]:
    """Two ports with one GUID are left out, since either may be meant."""
    holders: dict[int, list[Port]] = {}
    for port in fabric.endpoints():
        holders.setdefault(port.guid, []).append(port)
    return {guid_text(guid): ports[0] for guid, ports in holders.items() if len(ports) == 1}


def multicast_of(fabric: Fabric) -> MulticastGroups:
    """The groups of a fabric that was swept with the facet, by MLID."""
    multicast = facets.MULTICAST.of(fabric)
    if multicast is None:
        raise InputError("no multicast groups were read: take a snapshot with --multicast")
    ports = ports_by_guid(fabric)
    places = {guid: place for place, guid in enumerate(sorted(ports, key=lambda guid: natural(ports[guid].node.name)))}
    groups = []
    for record in multicast.groups:
        members = others = None
        if record.members is not None:
            known = sorted((guid for guid in record.members if guid in ports), key=places.__getitem__)
            members = [ports[guid] for guid in known]
            others = sorted(guid for guid in record.members if guid not in ports)
        given = record.settings
        p_key = PKey(given.p_key).base
        groups.append(
            MulticastGroup(given.mgid, given.mlid, p_key, given.mtu.size, given.rate.gbps, given.sl, members, others)
        )
    groups.sort(key=lambda group: (group.mlid, group.mgid))
    failures = [failure for failure in fabric.failures if failure.hides_links or failure.unknown is facets.MULTICAST]
    return MulticastGroups(groups, failures, multicast.asked_by_port)
