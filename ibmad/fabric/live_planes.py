"""An XDR cable from one reading to the next: what identifies it, and which planes it has."""

from __future__ import annotations

from ibmad.fabric.model import Link, Port
from ibmad.fabric.planes import MOST_PLANES, plane_of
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
    return plane_of(link.b) or plane_of(link.a)


def planes_up(cable: Link) -> set[int]:
    """Empty for an ordinary cable."""
    return set(map(plane_number, cable.planes)) if cable.a.planes else set()


def lost_planes(cable: Link) -> list[int]:
    """Those that it lacks. A plane that is up, and whose far end was not read, is not among them."""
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
