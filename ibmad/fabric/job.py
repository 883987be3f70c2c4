"""The part of a fabric that one job uses: its hosts, and the links that the forwarding tables give their traffic."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING, Any

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.facets import Part
from ibmad.fabric.hostlist import expand, fold
from ibmad.fabric.live_planes import ports_beside
from ibmad.fabric.load import Load
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port
from ibmad.fabric.names import Names
from ibmad.fabric.targets import Target
from ibmad.text import counted

if TYPE_CHECKING:
    from ibmad.fabric.job_paths import JobPaths

HostList = str | Iterable[str]
"""`gpu[001-016]`, or the names one by one."""


class JobPart(Fabric):
    """Its nodes and ports are copies, and a switch has only the ports that the job uses."""

    def __init__(self, whole: Fabric, adapters: dict[str, list[Node]], ports: Iterable[Port]) -> None:
        self._copies = _copied(ports)
        nodes = {port.node: twin.node for port, twin in self._copies.items()}
        origin = self._copies.get(whole.origin) if whole.origin else None
        super().__init__(list(nodes.values()), self._own(whole.failures), origin, whole.source)
        for node, twin in nodes.items():
            twin.shares_name = node.shares_name
        self.is_scoped = True
        self.read = whole.read - {facets.MANAGERS}  # they run elsewhere
        self.records, self.from_sa, self.is_port_list = whole.records, whole.from_sa, whole.is_port_list
        self.is_listing = whole.is_listing
        self.time, self.taken_from = whole.time, whole.taken_from
        self.adapters = {name: [nodes[node] for node in found] for name, found in adapters.items()}
        """By each name that was listed. Empty for a host that is absent."""
        self.paths: dict[Port, int] = {}
        """How many of the job's paths leave by each port. A path leads from an adapter port to a LID of another."""
        self.path_count = 0
        self.left_out = ""
        """Why it lacks the links between switches, if it does."""
        self.waits_beyond: dict[Port, list[Load]] = {}
        """For a port that waits on something outside the job, the ports further on that hold it up."""

    def _own(self, failures: list[Failure]) -> list[Failure]:
        """Those at its ports, and those that have no place and so may be anywhere."""
        own = []
        for failure in failures:
            ports = tuple(self._copies[port] for port in failure.ports if port in self._copies)
            if ports or not failure.ports:
                own.append(failure._replace(ports=ports))
        return own

    def take_paths(self, counts: dict[Port, int]) -> None:
        self.paths = {self._copies[port]: count for port, count in counts.items() if port in self._copies}
        cables = {port.planes or (port,) for port in self.host_ports}
        self.path_count = sum(max(self.paths.get(port, 0) for port in planes) for planes in cables)

    @property
    def host_ports(self) -> list[Port]:
        return _endpoints(self.adapters)

    @property
    def absent(self) -> list[str]:
        return [name for name, found in self.adapters.items() if not found]

    def paths_over(self, link: Link) -> int:
        """In both directions."""
        return max(sum(self.paths.get(end, 0) for end in plane) for plane in link.planes)

    def to_json(self) -> dict[str, Any]:
        return {
            "hosts": list(self.adapters),
            "absent": self.absent,
            "paths": None if self.left_out else self.path_count,
            "left_out": self.left_out or None,
        }


def host_names(hosts: HostList) -> list[str]:
    names = expand(hosts) if isinstance(hosts, str) else list(dict.fromkeys(hosts))
    if not names:
        raise InputError("the list of hosts is empty")
    return names


def adapters_of(fabric: Fabric, names: list[str]) -> dict[str, list[Node]]:
    known = Names(fabric)

    def named(name: str) -> list[Node]:
        # Two machines with one name are both taken, since the job may run on either.
        holders = (port.node for port in known.directory.holders(Target("name", name=name)))
        nodes = known.find_each([name]).nodes or dict.fromkeys(holders)
        return [node for node in nodes if node.is_host and node.ports]

    return {name: named(name) for name in names}


def job_part(fabric: Fabric, hosts: HostList) -> JobPart:
    """Without forwarding tables it holds only the hosts' own links. An absent host or a broken route is a failure."""
    fabric.require_whole("narrowed to some hosts")
    adapters = adapters_of(fabric, host_names(hosts))
    ends = _endpoints(adapters)
    if facets.ROUTES in fabric.read:
        from ibmad.fabric.job_paths import JobPaths  # numpy stays off the start-up path

        paths = JobPaths(fabric, ends)
        counts = paths.counts()
        part = JobPart(fabric, adapters, [*ends, *(port for port in counts if port.number in port.node.ports)])
        part.take_paths(counts)
        part.failures += _broken_routes(paths)
    else:
        part = JobPart(fabric, adapters, ends)
        part.left_out = "the file holds no forwarding tables" if fabric.source == "file" else "no tables were read"
    if part.absent:
        where = "the fabric" if fabric.complete else "the part of the fabric that answered"
        reason = f"no adapter in {where} has this host's name"
        part.failures.append(Failure(FailureKind.NOT_FOUND, "", fold(part.absent), reason, unknown=Part.NAME))
    return part


def _broken_routes(paths: JobPaths) -> list[Failure]:
    lost = {goal for goals in (*paths.dead_ends.values(), *paths.loops.values()) for goal in goals}
    if not lost:
        return []
    names = fold(paths.goals[goal][1].node.short_name for goal in sorted(lost))
    reason = f"routes to {counted(len(lost), 'LID')} do not arrive: an audit of these hosts shows where they end"
    return [Failure(FailureKind.BROKEN_ROUTE, "", names, reason, unknown=facets.ROUTES)]


def _endpoints(adapters: dict[str, list[Node]]) -> list[Port]:
    return list(dict.fromkeys(port for found in adapters.values() for node in found for port in node.endpoints))


def _copied(ports: Iterable[Port]) -> dict[Port, Port]:
    """The ports with their peers and the endpoints of both, each with its copy."""
    ends = [end for port in ports for end in (port, port.peer) if end]
    planes = [plane for end in ends if end.planes for plane in ports_beside(end)]  # those that are down too
    ends += [end for plane in planes for end in (plane, plane.peer) if end]
    copies = {port: copy(port) for end in ends for port in (end.endpoint, end)}
    nodes = {node: copy(node) for node in dict.fromkeys(port.node for port in copies)}
    for node in nodes.values():
        node.ports, node.chips = {}, ()
    for port, twin in copies.items():
        twin.node, twin.endpoint = nodes[port.node], copies[port.endpoint]
        twin.peer = copies[port.peer] if port.peer else None
        twin.planes = ()  # the part finds its own
        twin.node.ports[twin.number] = twin
    return copies
