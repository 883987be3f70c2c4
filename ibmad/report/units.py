"""Nodes that people know as one thing: a host's adapters, a director's chips, or an XDR switch's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ibmad.fabric.hosts import device_name, hosts_of, in_name_order
from ibmad.fabric.model import Fabric, Node
from ibmad.text import guid_text


class Unit(NamedTuple):
    kind: str
    """`host`, `chips` or `planes`."""
    key: str
    title: str
    parts: dict[Node, str]
    """Each node's name within it."""


def units_of(fabric: Fabric) -> list[Unit]:
    return [unit for unit in (*_hosts(fabric), *_boxes(fabric)) if len(unit.parts) > 1]


def _hosts(fabric: Fabric) -> Iterator[Unit]:
    for name, adapters in hosts_of(fabric).values():
        if len(adapters) > 1:
            yield Unit("host", f"host:{name}", name, {node: device_name(node) or node.label for node in adapters})


def _boxes(fabric: Fabric) -> Iterator[Unit]:
    directors: dict[str, list[Node]] = {}
    for switch in fabric.boxes:
        if switch.chips:
            parts = {chip: f"plane {chip.plane}" for chip in switch.chips}
            yield Unit("planes", f"box:{guid_text(switch.guid)}", switch.short_name or switch.label, parts)
        elif switch.chip:
            directors.setdefault(switch.short_name, []).append(switch)
    for name, chips in directors.items():
        yield Unit("chips", f"box:{name}", name, {chip: chip.chip for chip in in_name_order(chips)})
