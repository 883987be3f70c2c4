"""Which of a node's ports are on which cable module."""

from ibmad.fabric.hardware import CableModule
from ibmad.fabric.labels import panel_of
from ibmad.fabric.model import Node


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
