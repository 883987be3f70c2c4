"""Which cables a target stands for, and what would be lost with one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ibmad.errors import FailureKind, InputError, NotFoundError
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.labels import saved_number
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port
from ibmad.fabric.names.targets import Target, TargetLike, check_port
from ibmad.fabric.planes.cables import ports_beside, socket_key
from ibmad.fabric.views import find_cable, find_nodes

Ends = tuple[Port, ...]
"""The known ends of a cable, or of one of its planes. A link that is down has only one."""


class ChosenCables(NamedTuple):
    fabric: Fabric
    """It holds at least these cables. Their rates are judged beside whatever other links it has."""
    cables: list[Ends]
    failures: list[Failure]
    warnings: tuple[str, ...] = ()
    """Of cables that may be missing from it."""
    spare: frozenset[Port] = frozenset()
    """The ports that merely came with their switch, and so need not be up."""

    @property
    def ports(self) -> list[Port]:
        return [port for ends in self.cables for port in ends]

    def failing(self, failures: Iterable[Failure]) -> ChosenCables:
        """Return a copy with these failures. A missing adapter is a verdict on a host's cables, so it is a warning."""
        unread, warnings = [], []
        for failure in failures:
            if failure.kind == FailureKind.MISSING_ADAPTER:
                warnings.append(failure.message)
            else:
                unread.append(failure)
        return self._replace(failures=unread, warnings=tuple(warnings))


def cables_at(fabric: Fabric, ports: Iterable[Port], spare: Iterable[Port] = ()) -> ChosenCables:
    """Choose each cable once, starting at the given port. An XDR cable has an entry for each plane that is up."""
    spares = set(spare)
    seen: set[Port] = set()
    cables: list[Ends] = []
    for port in ports:
        if port.number == 0:
            raise InputError("port 0 is the switch itself, and has no cable")
        planes = port.planes or _planes_beside(port)
        spares.difference_update(planes)
        for near in planes or (port,):
            if near not in seen:
                cables.append((near, near.peer) if near.peer else (near,))
                seen.update(cables[-1])
    return ChosenCables(fabric, cables, [], spare=frozenset(spares))


def _planes_beside(port: Port) -> tuple[Port, ...]:
    """For a plane that is down, the rest of its cable."""
    if port.is_linked:
        return ()
    return next((other.planes for other in ports_beside(port) if other.planes), ())


def by_cable(chosen: Iterable[Ends]) -> list[list[Ends]]:
    """Put each cable's planes together. Those of a cable that is down have no `Link`, and go by their socket."""
    cables: dict[Hashable, list[Ends]] = {}
    for ends in chosen:
        port = ends[0]
        is_down_plane = port.node.plane and not port.is_linked
        cables.setdefault(port.planes or (socket_key(port) if is_down_plane else port), []).append(ends)
    return list(cables.values())


def may_hold_cable(port: Port) -> bool:
    return port.peer is None or Link(port, port.peer).is_cable


def could_run_faster(port: Port) -> bool:
    """Whether one end enables more. Only the link's peers can tell if that is a fault, or how it was built."""
    width, speed = port.rate
    if not (port.peer and width and speed) or not may_hold_cable(port):
        return False
    statuses = [end.status for end in (port, port.peer) if end.status]
    wider = any(lanes > width for status in statuses for lanes in status.widths_enabled)
    return wider or any(other > speed for status in statuses for other in status.speeds_enabled)


def every_cable(fabric: Fabric) -> ChosenCables:
    ports = [port for node in fabric.nodes for port in _ports_of(node)]
    return cables_at(fabric, ports, (port for port in ports if not port.is_linked)).failing(fabric.failures)


def _ports_of(node: Node) -> list[Port]:
    return [port for port in node.ordered_ports if port.number and may_hold_cable(port)]


def saved_cables(fabric: Fabric, target: TargetLike, port: int | str | None) -> ChosenCables:
    """Choose a target's cables in a fabric. It raises if the target names nothing; what a list lacks is a failure."""
    if isinstance(target, Port):
        port = target.number if port is None else port
        target = target.node
    if isinstance(target, Node):
        target = Target("guid", target.guid)
    nodes, errors = find_nodes(fabric, target)
    if not nodes:
        raise errors[0]
    if ends := find_cable(fabric, target):
        if port is not None:
            raise InputError("a cable's serial number takes no port")
        choice = cables_at(fabric, ends)
    elif port is None:
        ports = [each for node in nodes for each in _ports_of(node)]
        choice = cables_at(fabric, ports, (each for each in ports if each.node.is_switch and not each.is_linked))
    else:
        choice = cables_at(fabric, [_port_of(node, port) for node in nodes])
    return choice.failing([*map(Failure.of, errors), *failures_at(fabric, choice.ports)])


def _port_of(node: Node, port: int | str) -> Port:
    number = saved_number(node, check_port(port))
    if number > node.num_ports:
        raise NotFoundError(f"there is no port {number}: its last is {node.num_ports}", target=str(node))
    return node.own_port(number)


def failures_at(fabric: Fabric, ports: Iterable[Port]) -> list[Failure]:
    own = set(ports)
    return [
        failure._replace(ports=tuple(port for port in failure.ports if port in own))
        for failure in fabric.failures
        if not own.isdisjoint(failure.ports)
    ]


def with_lost_cables(choice: ChosenCables, earlier: Iterable[Ends]) -> ChosenCables:
    """Adds the earlier cables that are down now, by those of their ends that still answer.

    A port that is down cannot tell where it led, and an adapter whose link is down cannot be found at all.
    """
    now = FabricIndex(choice.fabric)
    lost: list[Ends] = []
    failures = list(choice.failures)
    for cable in earlier:
        if len(cable) < 2:
            continue
        present = [port for port in map(now.find, cable) if port]
        if any(map(_planes_beside, present)):
            continue  # the cable is there, and tells of its lost plane
        if down := tuple(port for port in present if not port.is_linked):
            lost.append(down)
        elif not present:
            where = " <-> ".join(map(str, cable))
            failures.append(Failure.of(NotFoundError("neither end of this cable answers", target=where)))
    covered = {port for cable in lost for port in cable}
    others = [cable for cable in choice.cables if covered.isdisjoint(cable)]
    return ChosenCables(choice.fabric, lost + others, failures, () if lost else choice.warnings, choice.spare - covered)
