"""The inventory that a snapshot holds, for nodes that may no longer answer."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Node
from ibmad.fabric.targets import Target
from ibmad.fabric.views import find_nodes


class SavedInventory(NamedTuple):
    nodes: list[Node]
    failures: list[Failure]


def saved_inventory(
    fabric: Fabric, target: int | str | Target | None = None, *, cables: bool = False
) -> SavedInventory:
    """The target's nodes, or all, with the failures that bear on their inventory and no others."""
    if facets.INVENTORY not in fabric.read:
        raise InputError("the file holds no inventory: `ibmad snapshot FILE --inventory` saves one")
    if cables and not any(node.hardware and node.hardware.cables for node in fabric.nodes):
        raise InputError("the file's inventory holds no cables: leave out --cables")
    if target is None:
        failures = [
            failure for failure in fabric.failures if failure.hides_links or failure.unknown is facets.INVENTORY
        ]
        return SavedInventory(fabric.nodes, failures)
    nodes, errors = find_nodes(fabric, target)
    if not nodes:
        raise errors[0]
    chosen = set(nodes)
    failures = [
        failure
        for failure in fabric.failures
        if failure.unknown is facets.INVENTORY and any(port.node in chosen for port in failure.ports)
    ]
    return SavedInventory(nodes, [*failures, *map(Failure.of, errors)])
