"""What would be lost with one link."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.unread import spread
from ibmad.text import counted, listed
from ibmad.wire.port_codes import PortState


class Cut(NamedTuple):
    lost: tuple[Port, ...] = ()
    """The endpoints that the local port would no longer reach."""
    local: bool = False
    """True: it is the local port's own link."""
    manager: Port | None = None
    """The master subnet manager's port, if it is among the lost."""
    unread: bool = False
    """True: the link is up, and what lies behind it could not be read."""

    @property
    def is_grave(self) -> bool:
        """Whether more may be lost than one host's port."""
        return self.local or self.unread or self.manager is not None or any(end.node.is_switch for end in self.lost)

    def __str__(self) -> str:
        """What is cut off; empty if nothing is."""
        if self.unread:
            return "whatever is behind it, which could not be read and may be a switch"
        if self.local:
            return "this host from the fabric"
        switches = sorted(end.node.label for end in self.lost if end.node.is_switch)
        adapters = sorted(end.node.label for end in self.lost if not end.node.is_switch)
        parts = []
        if self.manager:
            parts.append(f"the master subnet manager on {self.manager.node.label}")
        if switches:
            parts.append(f"{counted(len(switches), 'switch', 'switches')} ({listed(switches)})")
        if adapters:
            parts.append(f"{counted(len(adapters), 'adapter port')} ({listed(adapters)})")
        return ", ".join(parts)


def cut_at(fabric: Fabric, port: Port) -> Cut:
    """The loss of the link on one of the fabric's ports, as seen from the fabric's origin.

    An XDR cable counts as lost with any of its planes: no source says that the others stay up.
    """
    origin = fabric.origin
    if origin is None or port.peer is None:
        if port is origin:
            return Cut(local=True)
        return Cut(unread=port.is_linked)
    links = fabric.plane_links()
    cable, starts = port.planes or (port,), origin.planes or (origin,)
    if port.state == PortState.ACTIVE:
        # A link that carries only SMPs is no stand-in for an active one.
        links = [link for link in links if link.state == PortState.ACTIVE]

    def reached(without: tuple[Port, ...]) -> dict[Port, int]:
        neighbours: dict[Port, list[Port]] = {}
        for a, b in links:
            if a not in without and b not in without:
                neighbours.setdefault(a.endpoint, []).append(b.endpoint)
                neighbours.setdefault(b.endpoint, []).append(a.endpoint)
        return spread(starts, neighbours)

    kept = reached(cable)
    lost = [end for end in reached(()) if end not in kept]
    manager_lid = origin.info.master_sm_lid if origin.info else 0
    manager = next((end for end in lost if manager_lid in end.lids), None)
    devices = {_device(end): end for end in reversed(lost)}
    return Cut(tuple(reversed(devices.values())), local=port in starts or port.peer in starts, manager=manager)


def _device(end: Port) -> Node | Port:
    """An XDR adapter counts once for its planes, and a switch for its chips."""
    return end.node.box if end.node.chips or end.node.has_planes else end
