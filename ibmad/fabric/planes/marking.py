"""Finds the planes of XDR cables and the chips of XDR switches, and marks them on the nodes and ports.

A `Fabric` does this when it is made. Only names, device ids, rates and links are used, so a dump, a snapshot and a
sweep give the same result. docs/xdr.md says which of the rules are inferred.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from ibmad.fabric.elements import CONNECTX_8, QUANTUM_3, Node, Port, by_chassis
from ibmad.fabric.names.descriptions import parse_switch_name
from ibmad.wire.port_codes import NodeType
from ibmad.wire.rates import XDR, Rate

MOST_PLANES = 4
PLANE_RATE = Rate(1, XDR)
_ROUTER = re.compile(r"U\d/RT\d*")


def mark_planes(nodes: list[Node]) -> bool:
    """Mark the chips and planes on the nodes and ports, and return whether there are any."""
    boxes = [chips for chips in by_chassis(filter(_may_be_plane, nodes)) if _is_box(chips)]
    for chips in boxes:
        _mark_box(chips)
    adapters = [node for node in nodes if _is_adapter_of_planes(node)]
    taken: set[Port] = set()
    for adapter in adapters:
        adapter.has_planes = True
        _mark_cable([port for port in adapter.linked_ports if port.peer and port not in taken], taken)
    for chips in boxes:
        for ports in _ports_by_number(chips).values():
            ports = [port for port in ports if port not in taken]
            if _are_planes(ports):
                _mark_cable(ports, taken)
    return bool(boxes or adapters)


def plane_of(port: Port) -> int:
    """Return a port's plane, from 1. It is 0 where the port does not tell, as on a switch of one chip."""
    return port.number if port.node.has_planes else port.node.plane


def socket_of(port: Port) -> tuple[Node, int]:
    """The device and port that a cable is plugged into. It is the same for all planes, whichever of them are up."""
    node = port.node
    return node.box, 1 if node.has_planes else port.number


def _may_be_plane(node: Node) -> bool:
    if not node.is_switch:
        return False
    name = parse_switch_name(node.description)
    if name and name.model:
        return bool(name.plane)
    return node.device_id == QUANTUM_3 and bool(node.system_guid)


def _is_box(chips: list[Node]) -> bool:
    """Whether one box's chips are its planes. Twins are not, nor two nameless chips: each may be a switch."""
    if len(chips) > MOST_PLANES or len({chip.guid for chip in chips}) < len(chips):
        return False
    return len(chips) > 2 or any(chip.named_plane for chip in chips)


def _cabled_plane(chip: Node) -> int:
    """The port that most of its adapters reach it by."""
    peers = [port.peer for port in chip.linked_ports if port.peer and port.peer.node.is_host]
    numbers = Counter(peer.number for peer in peers if peer.node.num_ports == MOST_PLANES)
    return numbers.most_common(1)[0][0] if numbers else 0


def _mark_box(chips: list[Node]) -> None:
    planes = [chip.named_plane or _cabled_plane(chip) for chip in chips]
    if not all(planes) or len(set(planes)) < len(planes):
        planes = list(range(1, len(chips) + 1))
    for chip, plane in zip(chips, planes, strict=True):
        chip.plane = plane
    ordered = tuple(sorted(chips, key=lambda chip: chip.plane))
    for chip in chips:
        chip.chips = ordered
        for port in chip.linked_ports:
            if port.peer and _is_built_in(port.peer.node, chip):
                port.peer.node.is_built_in = True


def _is_built_in(node: Node, chip: Node) -> bool:
    if node.is_switch:
        return False
    name = parse_switch_name(node.description)
    if node.is_aggregation_node or (name and _ROUTER.fullmatch(name.place)):
        return True
    return node.type == NodeType.ROUTER and node.system_guid == chip.system_guid != 0


def _is_adapter_of_planes(node: Node) -> bool:
    if not node.is_host or not 1 < node.num_ports <= MOST_PLANES:
        return False
    ports = node.ports.values()
    if len(ports) == 1 and not node.device_id:
        return False  # a port list has a node for each port GUID, and the switch's end tells its planes
    if any(port.rate == PLANE_RATE for port in ports):
        return True
    if node.num_ports == MOST_PLANES and any(port.peer and port.peer.node.chips and _is_narrow(port) for port in ports):
        return True
    guids = [port.guid for port in ports if port.guid]
    return node.device_id == CONNECTX_8 and len(guids) > 1 and len(set(guids)) == 1


def _is_narrow(port: Port) -> bool:
    return port.rate.width in (1, None)


def _ports_by_number(chips: Iterable[Node]) -> dict[int, list[Port]]:
    by_number: dict[int, list[Port]] = {}
    for chip in sorted(chips, key=lambda chip: chip.plane):
        for port in chip.linked_ports:
            if port.peer and not port.is_inside_box:
                by_number.setdefault(port.number, []).append(port)
    return by_number


def _are_planes(ports: list[Port]) -> bool:
    """An older device has one ordinary link to one of the chips."""
    if any(port.rate == PLANE_RATE for port in ports):
        return True
    return len(ports) > 1 and len({port.peer.node.box for port in ports if port.peer}) == 1


def _mark_cable(ports: list[Port], taken: set[Port]) -> None:
    """The first plane stands for the cable, so it is one that leads where most of them do."""
    pairs = [(port, port.peer) for port in ports if port.peer]
    sockets = Counter(socket_of(far) for _, far in pairs)
    pairs.sort(key=lambda pair: -sockets[socket_of(pair[1])])
    for ends in zip(*pairs, strict=True):
        taken.update(ends)
        for port in ends:
            port.planes = ends
