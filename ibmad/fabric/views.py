"""Parts of a fabric that people ask for: a target's nodes and cables, the ports that are down, and summed counters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ibmad.errors import InputError, NotFoundError
from ibmad.fabric import facets
from ibmad.fabric.counters import Counters
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port
from ibmad.fabric.names.lookup import Named, Names, cables_by_serial_number
from ibmad.fabric.names.targets import Directory, Form, Target, name_key
from ibmad.wire.perf import COUNTERS
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp import MAX_PORT


def find_cable(fabric: Fabric, target: int | str | Target) -> list[Port]:
    """The ports of the cable that has this serial number. A node's name is meant before it."""
    ports = cables_by_serial_number(fabric, guessing=True).get(name_key(str(target)), [])
    if not ports or Directory(fabric).named(str(target)):
        return []
    return list(dict.fromkeys(end for port in ports for end in (port, port.peer) if end))


def find_nodes(fabric: Fabric, target: int | str | Target) -> Named:
    """The nodes of a LID, GUID, route, name, host, list or serial number, and errors for what is absent or ambiguous.

    A cable's serial number gives the nodes at its ends.
    """
    if ends := find_cable(fabric, target):
        return Named(list(dict.fromkeys(port.node for port in ends)), [])
    is_serial_number = any(node.hardware and node.hardware.serial_number == target for node in fabric.nodes)
    form: Form | None = "name" if is_serial_number else None  # it may be all digits
    parsed = target if isinstance(target, Target) else Target.parse(target, form)
    if parsed.form == "name":
        return Names(fabric).find(parsed.name)
    try:
        if parsed.form == "route":
            return Named([_at_route(fabric, parsed)], [])
        return Named([Directory(fabric).find(parsed)[0].node], [])
    except NotFoundError as error:
        return Named([], [error])


class Neighborhood(NamedTuple):
    """A target's nodes and the far ends of their links, as `Connection.neighborhood` returns them."""

    nodes: list[Node]
    """Those of a target."""
    fabric: Fabric
    """It holds at least these nodes, and the far ends of their links."""
    failures: list[Failure]
    """The fabric's, and those of finding the nodes."""


def neighborhood_in(fabric: Fabric, target: int | str | Target) -> Neighborhood:
    nodes, errors = find_nodes(fabric, target)
    return Neighborhood(nodes, fabric, [*fabric.failures, *map(Failure.of, errors)])


def _at_route(fabric: Fabric, target: Target) -> Node:
    if fabric.origin is None:
        raise InputError("the file does not say where a directed route starts: give a name, a LID or a GUID")
    node = fabric.origin.node
    for hop, number in enumerate(target.route[1:]):
        port = node.ports.get(number)
        if not port or not port.peer or (hop and not node.is_switch):
            raise NotFoundError(f"no known link leads on from {node.label} port {number}", target=str(target))
        node = port.peer.node
    return node


def links_of(nodes: Iterable[Node]) -> list[Link]:
    """Each cable of these nodes once, with its `a` on one of them."""
    links: dict[Port, Link] = {}
    for node in nodes:
        for port in node.linked_ports:
            if port.peer and not port.is_inside_box:
                cable = Link(port, port.peer).cable
                if cable.b not in links:
                    links[cable.a] = cable
    return list(links.values())


def down_ports(fabric: Fabric, nodes: Iterable[Node] | None = None) -> list[Port]:
    """The switches' ports that have no link, and any port whose link is up but not active.

    A dump gives no states, so there they are the ports without a cable. A port that was not read is left out.
    """
    unread = {port for failure in fabric.failures if failure.hides_links for port in failure.ports}
    found = []
    for node in fabric.nodes if nodes is None else nodes:
        numbers = range(1, min(node.num_ports, MAX_PORT) + 1) if node.is_switch else sorted(node.ports)
        ports = (node.own_port(number) for number in numbers)
        found += [port for port in ports if _is_down(port, unread)]
    return _each_socket_once(found) if fabric.has_planes else found


def shows_a_link(port: Port) -> bool:
    """Whether the port has a link, or has had one by its counters, or has a module for one."""
    counters, quality, hardware = port.counters, facets.PHY.of(port), port.node.hardware
    if port.is_linked or (counters and (counters.link_downed_counter or counters.port_rcv_data)):
        return True
    if quality and quality.module:
        return bool(quality.module.plugged)
    return hardware is not None and any(port.number in cable.ports for cable in hardware.cables)


def _each_socket_once(ports: list[Port]) -> list[Port]:
    """A socket that is down on all chips is one port. A chip's port beside an older device's link is unused."""
    sockets: dict[tuple[Node, int], list[Port]] = {}
    for port in ports:
        sockets.setdefault((port.node.box, port.number), []).append(port)
    once = []
    for (box, number), down in sockets.items():
        cable = box.cable_port(number)
        if len(down) == len(box.chips):
            once.append(min(down, key=lambda port: port.node.plane))
        elif box.chips and cable and cable.peer and not cable.planes:
            once += [port for port in down if port.is_linked]
        else:
            once += down
    return once


def _is_down(port: Port, unread: set[Port]) -> bool:
    if port.state is None:
        return port.peer is None and port not in unread
    return port.state != PortState.ACTIVE


class Total(NamedTuple):
    """One node's counters, added up over its ports by `sum_counters`."""

    node: Node
    """The node."""
    counters: Counters | None
    """None if no port was read. A counter is saturated if it is on any port, so that its sum is too low."""
    ports: list[Port]
    """Those in the sum."""
    unread: list[Port]
    """Its ports whose counters could not be read, and are not in the sum."""

    @property
    def status(self) -> str:
        """ "ok", "partial" or "unread"."""
        if not self.ports:
            return "unread"
        return "partial" if self.unread else "ok"


def sum_counters(ports: Iterable[Port]) -> list[Total]:
    """One total for each node. A switch's own all-ports sum would stop at one counter's greatest value."""
    by_node: dict[int, list[Port]] = {}
    for port in ports:
        by_node.setdefault(port.node.guid, []).append(port)
    return list(map(_total, by_node.values()))


def _total(ports: list[Port]) -> Total:
    read = [port.counters for port in ports if port.counters]
    counters = None
    if read:
        columns = zip(*(each.counts for each in read), strict=True)
        stopped = {name for each in read for name in each.saturated}
        counters = Counters.from_counts(map(_sum, columns), tuple(name for name in COUNTERS if name in stopped))
    summed = [port for port in ports if port.counters]
    return Total(ports[0].node, counters, summed, [port for port in ports if not port.counters])


def _sum(values: Iterable[int | None]) -> int | None:
    counts = [value for value in values if value is not None]
    return sum(counts) if counts else None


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
