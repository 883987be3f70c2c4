"""Planned cables that end at a label on a box of several chips, such as `L1/P1`.

Only ibdiagnet's system files say which chip and port is behind such a label. So a cable is taken to be there if it
reaches the right box, and the right leaf where the chips' names say which that is.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from ibmad.fabric.elements import by_chassis
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.descriptions import parse_switch_name
from ibmad.fabric.plan.model import End, PlannedCable, Resolver


class PanelEnd(End):
    """`chip` holds the board, as in `L1`, and `number` the port on that board. Some labels have no number."""

    __slots__ = ()

    def __str__(self) -> str:
        return self.label if self.number is None else f"{self.label}/P{self.number}"


def has_panel_end(cable: PlannedCable) -> bool:
    return isinstance(cable.a, PanelEnd) or isinstance(cable.b, PanelEnd)


def _slot(board: str) -> tuple[str, int] | None:
    """A director's leaf or spine, from `L1` or `L01/U2`."""
    match = re.match(r"([LS])(\d{1,5})(?:/|$)", board)
    return (match[1], int(match[2])) if match else None


class Panels:
    def __init__(self, fabric: Fabric, resolver: Resolver) -> None:
        self._resolver = resolver
        self._named: dict[str, list[Node]] = defaultdict(list)
        self._nameless = {node for node in fabric.switches if node.has_factory_name}
        """Their box's name may stand in front of the factory's."""
        self._chassis = {chip: chips for chips in by_chassis(fabric.switches) for chip in chips}
        self._ports: dict[object, dict[Port, None]] = {}
        self._between: dict[tuple[object, object], list[Port]] = {}
        self._boxes: dict[str, list[Node]] = {}
        for node in fabric.switches:
            own = parse_switch_name(node.description)  # a name map may have given it another
            first_word = re.split(r"[\s/:]", node.short_name)[0]
            for name in {first_word, own.box if own else node.short_name}:
                self._named[name.casefold()].append(node)

    def box(self, end: End) -> list[Node]:
        """Its chips: those that bear its name, and nameless ones of the same chassis."""
        name = end.name.casefold()
        if name not in self._boxes:
            chips = self._named.get(name, [])
            beside = dict.fromkeys(other for chip in chips for other in self._chassis.get(chip, []))
            self._boxes[name] = chips + [chip for chip in beside if chip in self._nameless]
        return self._boxes[name]

    def may_be_nameless(self, end: End) -> bool:
        """No chip has the box's name, and some have none."""
        return isinstance(end, PanelEnd) and bool(self._nameless) and not self.box(end)

    def ports(self, end: End) -> dict[Port, None]:
        """Each port that may be behind the label."""
        if end.device not in self._ports:
            slot = _slot(end.chip)
            chips = [chip for chip in self.box(end) if slot is None or _slot(chip.chip) in (slot, None)]
            self._ports[end.device] = {port: None for chip in chips for port in chip.ports.values() if port.number}
        return self._ports[end.device]

    def match(self, cable: PlannedCable, taken: set[Port]) -> Port | None:
        return next((port for port in self.fitting(cable) if port not in taken), None)

    def fitting(self, cable: PlannedCable) -> list[Port]:
        """An end of each link that may be this cable."""
        other, panel = sorted(cable, key=lambda end: isinstance(end, PanelEnd))
        far = self.ports(panel)
        if not isinstance(other, PanelEnd):
            return [port for port in self._resolver.ports(other) if port.peer in far]
        pair = other.device, panel.device
        if pair not in self._between:
            self._between[pair] = [port for port in self.ports(other) if port.peer in far]
        return self._between[pair]

    def nameless_ports(self) -> set[Port]:
        return {port for chip in self._nameless for port in chip.linked_ports}

    def inner_ports(self, ends: Iterable[PanelEnd]) -> set[Port]:
        """Those that join one box's chips, which no plan lists."""
        inner = set()
        for end in {end.name.casefold(): end for end in ends}.values():
            chips = set(self.box(end))
            inner |= {port for chip in chips for port in chip.linked_ports if _joins(port, chips)}
        return inner


def _joins(port: Port, chips: set[Node]) -> bool:
    return port.peer is not None and port.peer.node in chips and port.peer.node is not port.node
