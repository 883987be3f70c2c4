"""The numbers by which the parts of the page's document refer to nodes, cables and shared texts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ibmad.audit.shared_work import unread_parts
from ibmad.fabric.elements import by_chassis
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.hosts import device_name, hosts_of, in_name_order
from ibmad.fabric.planes.cables import PlaneFaults, faulty_cables, plane_number
from ibmad.fabric.short_names import ShortNames
from ibmad.text import guid_text

Json = dict[str, Any]


class Ids:
    def __init__(self, fabric: Fabric) -> None:
        self.links = fabric.links()
        self.short = ShortNames(fabric.nodes)
        self.node = {node: number for number, node in enumerate(fabric.nodes)}
        self.cable: dict[Port, int] = {}
        """By either end, on any plane."""
        for number, link in enumerate(self.links):
            for port in link.ports:
                self.cable[port] = number
        self.planes_at_fault = {self.cable[fault.cable.a]: _odd_planes(fault) for fault in _plane_faults(fabric)}
        """By XDR cable."""
        self._words: dict[str, int] = {}

    def word(self, text: str) -> int:
        return self._words.setdefault(text, len(self._words))

    @property
    def words(self) -> list[str]:
        return list(self._words)


def _plane_faults(fabric: Fabric) -> list[PlaneFaults]:
    return list(faulty_cables(fabric, unread_parts(fabric))) if fabric.has_planes else []


def _odd_planes(fault: PlaneFaults) -> set[int]:
    """Those that are down, crossed, or unlike the most."""
    odd = {*fault.missing, *map(plane_number, fault.crossed)}
    for values in fault.unlike.values():
        counts = Counter(value for _, value in values)
        odd.update(plane for plane, value in values if 2 * counts[value] <= len(values))
    return odd


class Enclosure(NamedTuple):
    """A host or a switch that is several nodes. The page calls it a unit."""

    kind: str
    """`host`, `chips` or `planes`."""
    key: str
    title: str
    parts: dict[Node, str]
    """Each node's name within it."""


def units_of(fabric: Fabric) -> list[Enclosure]:
    return [unit for unit in (*_hosts(fabric), *_boxes(fabric)) if len(unit.parts) > 1]


def _hosts(fabric: Fabric) -> Iterator[Enclosure]:
    for name, adapters in hosts_of(fabric).values():
        if len(adapters) > 1:
            yield Enclosure("host", f"host:{name}", name, {node: device_name(node) or node.label for node in adapters})


def _boxes(fabric: Fabric) -> Iterator[Enclosure]:
    for switch in fabric.boxes:
        if switch.chips:
            parts = {chip: f"plane {chip.plane}" for chip in switch.chips}
            yield Enclosure("planes", f"box:{guid_text(switch.guid)}", switch.short_name or switch.label, parts)
    for chips in map(in_name_order, by_chassis(fabric.boxes)):
        if name := next((chip.short_name for chip in chips if chip.chip), ""):
            yield Enclosure("chips", f"box:{name}", name, {chip: chip.chip or chip.label for chip in chips})
