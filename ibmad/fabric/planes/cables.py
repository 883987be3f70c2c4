"""An XDR cable's planes: those that are up, lost or at fault."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from ibmad.fabric.model import Fabric, Link, Node, Port, Unread
from ibmad.fabric.planes.marking import MOST_PLANES, PLANE_RATE, plane_of, socket_of
from ibmad.text import listed


def socket_key(port: Port) -> tuple[int, int]:
    """A GUID and a port number. All planes of a cable's end have the same, whichever of them and their chips are up."""
    node = port.node
    if node.has_planes:
        return node.guid, 1
    if node.plane:
        return node.system_guid or node.box.guid, port.number
    return node.guid, port.number


def plane_number(link: Link) -> int:
    """Return a link's plane. An adapter's port says it best, since the planes are counted by the adapter's cable."""
    first, second = sorted(link, key=lambda end: end.node.is_switch)
    return plane_of(first) or plane_of(second)


def planes_up(cable: Link) -> set[int]:
    """Return the numbers of a cable's planes that are up. An ordinary cable has none."""
    return set(map(plane_number, cable.planes)) if cable.a.planes else set()


def lost_planes(cable: Link) -> list[int]:
    """Return the planes that a cable lacks. One that is up, and whose far end was not read, is not among them."""
    if not cable.a.planes:
        return []
    wanted = min((end.node.num_ports for end in cable if end.node.has_planes), default=MOST_PLANES)
    present = planes_up(cable)
    present.update(plane_of(port) for end in cable for port in ports_beside(end) if port.is_linked and not port.peer)
    absent = [plane for plane in range(1, wanted + 1) if plane not in present]
    return absent if len(cable.planes) < wanted else []


def ports_beside(port: Port) -> list[Port]:
    """The known ports that one cable is plugged into together with this one, whether or not they are up."""
    node = port.node
    if node.has_planes:
        return node.ordered_ports
    return [chip.ports[port.number] for chip in node.chips if port.number in chip.ports] or [port]


def planes_text(numbers: list[int]) -> str:
    noun = "plane" if len(numbers) == 1 else "planes"
    return f"{noun} {listed(list(map(str, numbers)))}"


_ALL_PLANES = frozenset(range(1, MOST_PLANES + 1))
_RING_PORTS = 2


class PlaneFaults(NamedTuple):
    cable: Link
    wanted: int
    """How many planes it should have."""
    missing: list[int]
    """The planes that are known to be down. Those of an absent chip are not among them."""
    is_in_doubt: bool
    """What seems to be wrong with it may lie in what was not read."""
    crossed: list[Link]
    unlike: dict[str, list[tuple[int, str]]]
    """For each property in which the planes differ, each plane's value."""


class ShortBox(NamedTuple):
    """A switch with fewer chips than planes."""

    box: Node
    missing: list[int]
    certainty: Literal["absent", "unread"]


def faulty_cables(fabric: Fabric, unread: Unread) -> Iterator[PlaneFaults]:
    """Each cable that is short of a plane for whatever reason, or has one that is crossed or unlike the others."""
    for cable in fabric.links():
        if not cable.a.planes:
            continue
        wanted, planes = _wanted(cable), cable.planes
        crossed = [plane for plane in planes if _is_crossed(plane, cable, fabric.basis.lacks_node_guids)]
        unlike = _unlike(planes)
        if len(planes) < wanted or crossed or unlike:
            if unread.anywhere:
                # The cut may have taken a name or half of a LID, and with them what tells the planes' ends.
                unlike.pop("LID", None)
                yield PlaneFaults(cable, wanted, [], True, [], unlike)
                continue
            lacking = _lacking(cable, wanted)
            hidden = [plane for plane in lacking if _is_hidden(cable, plane, unread)]
            missing = [plane for plane in lacking if plane not in hidden]
            yield PlaneFaults(cable, wanted, missing, bool(hidden), crossed, unlike)


def short_boxes(fabric: Fabric, unread: Unread) -> list[ShortBox]:
    boxes = [box for box in fabric.boxes if 0 < len(box.chips) < MOST_PLANES]
    if not boxes:
        return []
    beside_unread = {port.node.box for failure in fabric.failures for port in failure.ports if unread.hides(port)}
    # Without the ring, a walk that starts in one plane stays in it.
    seen = {switch.plane for switch in fabric.switches if switch.plane}
    is_one_plane = len(seen) == 1
    short = []
    for box in boxes:
        around = {port.peer.node.box for chip in box.chips for port in chip.linked_ports if port.peer}
        is_unread = unread.anywhere or is_one_plane or not beside_unread.isdisjoint({box, *around})
        if beside_unread and seen.isdisjoint(_absent_planes(box)):
            is_unread = True  # the one way into a whole plane may be what was not read
        short.append(ShortBox(box, sorted(_absent_planes(box)), "unread" if is_unread else "absent"))
    return short


def broken_rings(fabric: Fabric, unread: Unread) -> list[tuple[Node, list[Node]]]:
    """The switches whose management ring is open, each with the chips that have fewer than their two links in it.

    No real ring has been seen, so an open one counts only beside a whole one.
    """
    if unread.anywhere:
        return []
    boxes = [box for box in fabric.boxes if len(box.chips) == MOST_PLANES and box not in unread.switches]
    short = {box: list(filter(_lacks_ring_link, box.chips)) for box in boxes}
    return [] if all(short.values()) else [(box, chips) for box, chips in short.items() if chips]


def _lacks_ring_link(chip: Node) -> bool:
    others = set(chip.chips) - {chip}
    return sum(port.peer.node in others for port in chip.ports.values() if port.peer) < _RING_PORTS


def ungrouped_planes(fabric: Fabric) -> list[Link]:
    """The planes between two switches of one chip each, where nothing tells which share a cable."""
    trunks = (link for link in fabric.links() if link.b.node.is_switch and not link.a.planes)
    return [link for link in trunks if link.plane_rate == PLANE_RATE]


def ports_of_plane(cable: Link, plane: int) -> list[Port]:
    """Where the plane is, or would be. A port that the fabric knows nothing of is made up, and not added to it."""
    places = [(end.node, plane) for end in cable if end.node.has_planes]
    places += [(chip, end.number) for end in cable for chip in end.node.chips if chip.plane == plane]
    return [node.own_port(number) for node, number in places]


def _wanted(cable: Link) -> int:
    """A listing without device ids does not tell how many ports an adapter has."""
    counts = [end.node.num_ports for end in cable if end.node.has_planes and end.node.device_id]
    return min(counts, default=MOST_PLANES)


def _absent_planes(node: Node) -> frozenset[int]:
    return _ALL_PLANES - {chip.plane for chip in node.chips} if node.chips else frozenset()


def _lacking(cable: Link, wanted: int) -> list[int]:
    lacking = set(range(1, wanted + 1)) - set(map(plane_number, cable.planes))
    return sorted(lacking - _absent_planes(cable.a.node) - _absent_planes(cable.b.node))


def _is_hidden(cable: Link, plane: int, unread: Unread) -> bool:
    return any(map(unread.hides, ports_of_plane(cable, plane)))


def _is_crossed(plane: Link, cable: Link, lacks_node_guids: bool) -> bool:
    if any(
        _place(end, lacks_node_guids) != _place(usual, lacks_node_guids)
        for end, usual in zip(plane, cable, strict=True)
    ):
        return True
    # Which of a switch's planes a smaller adapter takes is not known.
    if not all(end.node.chips or (end.node.has_planes and end.node.num_ports == MOST_PLANES) for end in plane):
        return False
    return plane_of(plane.a) != plane_of(plane.b)


def _place(end: Port, lacks_node_guids: bool) -> object:
    """What the planes' ends have in common."""
    node = end.node
    if lacks_node_guids and not node.is_switch:
        return node.description  # each port that has a GUID of its own stands as a node
    return socket_of(end) if plane_of(end) else node


def _state(plane: Link) -> str | None:
    state = min((end.state for end in plane if end.state is not None), default=None)
    return state.label if state else None


def _mtu(plane: Link) -> str | None:
    sizes = [end.info.neighbor_mtu for end in plane if end.info]
    return min(sizes).label if sizes else None


def _adapter_port(plane: Link) -> Port | None:
    return next((end for end in plane if end.node.has_planes), None)


def _lid(plane: Link) -> int | None:
    """Return the adapter's LID on this plane, if its planes share a GUID and so must share a LID."""
    port = _adapter_port(plane)
    if port is None or not port.base_lid or any(other.guid != port.guid for other in port.planes):
        return None
    return port.base_lid


def _p_keys(plane: Link) -> str | None:
    port = _adapter_port(plane)
    if port is None or port.p_keys is None:
        return None
    return " ".join(f"{key:#06x}" for key in sorted(set(port.p_keys)) if key & 0x7FFF) or "none"


_PROPERTIES: dict[str, Callable[[Link], object]] = {
    "state": _state,
    "speed": lambda plane: plane.plane_rate.speed,
    "width": lambda plane: plane.plane_rate.width,
    "MTU": _mtu,
    "LID": _lid,
    "P_Keys": _p_keys,
}
_SET_WHEN_ACTIVE = ("MTU", "LID", "P_Keys")


def _unlike(planes: list[Link]) -> dict[str, list[tuple[int, str]]]:
    unlike: dict[str, list[tuple[int, str]]] = {}
    for name, read in _PROPERTIES.items():
        if name in _SET_WHEN_ACTIVE and "state" in unlike:
            continue
        values = list(map(read, planes))
        if len(set(values) - {None}) > 1:
            known = [(plane, value) for plane, value in zip(planes, values, strict=True) if value is not None]
            unlike[name] = sorted((plane_number(plane), str(value)) for plane, value in known)
    return unlike
