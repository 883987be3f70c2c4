"""Ports as they are printed on the box: their labels, and the formulas of the models that have one.

A Switch-IB's port is its cage, and so is a Quantum's, which in split-ready mode has the ports 2 * cage - 1 and 2 *
cage. A Quantum-2's 1/cage/port is p = 2 * (cage - 1) + port, or in that mode 2p - 1 and 2p. Quantum-3 has no formula.

A dump gets its labels from these, except for a director's chips and for the ports of a split-ready Quantum-2 whose
second half has no link.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ibmad.errors import InputError, NotFoundError
from ibmad.fabric.elements import QUANTUM_3, by_chassis
from ibmad.fabric.hardware import CableModule
from ibmad.fabric.model import Fabric, Node
from ibmad.fabric.places import ASIC, Label
from ibmad.text import listed

SWITCH_IB, SWITCH_IB_2 = 0xCB20, 0xCF08
QUANTUM, QUANTUM_2 = 0xD2F0, 0xD2F2


def label_on(node: Node, cage: int, port: int = 0, split: int = 0) -> Label:
    has_asic = port > 0 and node.device_id != QUANTUM_3
    return Label(cage, port, split, ASIC if has_asic else 0)


def parse_label(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*0*[1-9][0-9]{0,3}(\s*/\s*0*[1-9][0-9]{0,3}){1,3}\s*", text[:100]) or len(text) > 100:
        raise InputError(f"{text[:40]!r} is not a port's label: write two to four numbers from 1, as in 1/17/2")
    return tuple(map(int, text.split("/")))


def only_port(node: Node, text: str, labels: Mapping[int, Label]) -> int:
    """The one of these IB ports that a typed label fits."""
    typed = parse_label(text)
    fitting = [number for number, label in labels.items() if label.fits(typed)]
    if fitting:
        # Whoever types 1/2/1 may mean cage 2, and not know that its first port is split.
        halves = [number for number, label in labels.items() if label.asic and label.parts == (*typed, 1)]
        fitting = sorted({*fitting, *halves})
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        meanings = [f"port {node.port(number).title}" for number in fitting]
        reason = f"{text} may be {' or '.join(meanings)}: give the port's number"
    elif node.labels:
        reason = f"no port has the label {text}: it has {listed([node.labels[n] for n in sorted(node.labels)], 4)}"
    else:
        reason = f"no port is known to have the label {text}: give the port's number"
    raise NotFoundError(reason, target=str(node))


def saved_number(node: Node, port: int | str) -> int:
    """The IB port that a number or a label names, by the labels that a file holds."""
    if isinstance(port, int):
        return port
    return only_port(node, port, {number: label_from_text(text, node) for number, text in node.labels.items()})


def label_from_text(text: str, node: Node) -> Label:
    parts = parse_label(text)
    if node.device_id == QUANTUM_3:
        return label_on(node, *parts[:3])
    if len(parts) > 2:
        return label_on(node, *parts[1:])
    return Label(parts[0], 0, parts[1])


class Panel(NamedTuple):
    """The front of a one-chip switch whose IB ports follow from its labels."""

    cages: int
    ports_per_cage: int = 1
    split_ready: bool = False
    """Each port has two IB ports' numbers, whether or not it is split."""

    @property
    def port_count(self) -> int:
        return self.cages * self.ports_per_cage * (2 if self.split_ready else 1)

    def label(self, number: int) -> Label | None:
        """On a split-ready switch, as if every port were split. None for a port that has no cage."""
        if not 1 <= number <= self.port_count:
            return None
        index, split = number - 1, 0
        if self.split_ready:
            index, split = index // 2, index % 2 + 1
        if self.ports_per_cage == 1:
            return Label(index + 1, 0, split)
        cage, port = divmod(index, self.ports_per_cage)
        return Label(cage + 1, port + 1, split, ASIC)

    def numbers(self, text: str) -> list[int]:
        """The IB ports that a label may mean: none, one, or two where a leading 1 may be the ASIC or the cage."""
        typed, found = parse_label(text), []
        for number in range(1, self.port_count + 1):
            label = self.label(number)
            assert label
            if label.fits(typed) or (label.split == 1 and label._replace(split=0).fits(typed)):
                found.append(number)
        return found


_PANELS = {
    SWITCH_IB: [Panel(36)],
    SWITCH_IB_2: [Panel(36)],
    QUANTUM: [Panel(40), Panel(40, split_ready=True)],
    QUANTUM_2: [Panel(32, 2), Panel(32, 2, split_ready=True)],
}


def panel_of(device_id: int, num_ports: int) -> Panel | None:
    """None for a model without a formula, such as Quantum-3. SHARP may add one port, inside the switch."""
    return next((panel for panel in _PANELS.get(device_id, ()) if num_ports - panel.port_count in (0, 1)), None)


def infer_labels(fabric: Fabric) -> None:
    """For a dump, which holds no registers. A director's chips are left alone: their cages are on other boards."""
    among_others = {chip for chips in by_chassis(fabric.switches) if len(chips) > 1 for chip in chips}
    for switch in fabric.switches:
        panel = panel_of(switch.device_id, switch.num_ports)
        if panel and not switch.chip and switch not in among_others:
            switch.labels = _sure_labels(switch, panel)


def _sure_labels(switch: Node, panel: Panel) -> dict[int, str]:
    labels = {}
    for number in range(1, panel.port_count + 1):
        label = panel.label(number)
        assert label
        if label.port and label.split:
            # Only a link on its second half shows that a port is split.
            second = switch.ports.get(number + 2 - label.split)
            if not (second and second.is_linked):
                continue
        if (text := label.text(number)) != str(number):
            labels[number] = text
    return labels


def cages(node: Node, module_count: int | None) -> list[CableModule]:
    """Each module with its ports, still unread: as the device has told, or else inferred and marked as not sure."""
    if not node.modules:
        return _inferred(node, module_count)
    if not node.is_switch:
        return _of_adapter(node)
    ports: dict[int, list[int]] = {module: [] for module in range(module_count or 0)}
    for number, module in sorted(node.modules.items()):
        ports.setdefault(module, []).append(number)
    return [_told(node, module, tuple(numbers)) for module, numbers in sorted(ports.items())]


def _told(switch: Node, module: int, ports: tuple[int, ...]) -> CableModule:
    places = switch.port_map.places if switch.port_map else {}
    labels = [places[number].label for number in ports if number in places]
    if panel := panel_of(switch.device_id, switch.num_ports):
        labels += map(panel.label, ports)  # old firmware has no PLLP
    cage = next((label.cage for label in labels if label), None)
    return CableModule(module, ports, bool(ports), "unread", cage=cage)


def _of_adapter(node: Node) -> list[CableModule]:
    """Each port tells of its own module. That its LID picks the port shows only where all give different ones."""
    told = set(node.modules.values())
    if len(told) < len(node.modules):
        return _inferred(node, None)
    sure = len(told) == node.num_ports
    others = (module for module in range(node.num_ports) if module not in told)
    return [
        CableModule(node.modules[number] if number in node.modules else next(others), (number,), sure, "unread")
        for number in range(1, node.num_ports + 1)
    ]


def _inferred(node: Node, module_count: int | None) -> list[CableModule]:
    """The ports are dealt out to the modules in order."""
    ports = node.num_ports
    if node.is_switch and module_count != ports:
        ports -= ports % 2  # an odd port at the end is SHARP's, inside the switch
    panel = panel_of(node.device_id, node.num_ports)
    count = module_count or (panel.cages if panel else ports)
    share = ports // count if count and ports % count == 0 else 1
    return [
        CableModule(module, tuple(range(module * share + 1, min((module + 1) * share, ports) + 1)), False, "unread")
        for module in range(count)
    ]
