"""Which of a node's ports are on which cable module."""

from ibmad.fabric.hardware import CableModule
from ibmad.fabric.model import Node


def cages(node: Node, module_count: int | None) -> list[CableModule]:
    """Each module with its ports, still unread. No register that we know says which port is on which module."""
    # An odd port at the end is SHARP's, inside the switch.
    ports = node.num_ports
    if node.is_switch and module_count != ports:
        ports -= ports % 2
    count = module_count or ports
    share = ports // count if count and ports % count == 0 else 1
    sure = node.is_switch and module_count == ports
    return [
        CableModule(module, tuple(range(module * share + 1, min((module + 1) * share, ports) + 1)), sure, "unread")
        for module in range(count)
    ]
