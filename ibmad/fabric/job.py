"""The part of a fabric that one job uses: its hosts, and the links that their traffic crosses.

A port waits when the buffer at the far end of its link is full. That buffer empties only as fast as the ports that its
packets leave by, so a wait spreads upstream from one port: one whose link is full, or whose host takes data slowly.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ibmad.errors import FailureKind, InputError, NotFoundError, UnreadHostError
from ibmad.fabric import facets
from ibmad.fabric.elements import copy_ports
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port, ScopedFabric, Unread, port_key
from ibmad.fabric.names.lists import expand, fold
from ibmad.fabric.names.lookup import Names
from ibmad.fabric.names.targets import ANSWERING_PART, Target
from ibmad.fabric.planes.cables import ports_beside
from ibmad.fabric.shape.rails import ShortHost
from ibmad.fabric.shape.tree import Shape, shape_of
from ibmad.fabric.traffic import Load, rates_of
from ibmad.text import counted

if TYPE_CHECKING:
    from ibmad.fabric.routing.job import JobPaths

HostList = str | Iterable[str]
"""`gpu[001-016]`, or the names one by one."""


class Run(NamedTuple):
    """Where and when a job ran. Times are seconds since 1970."""

    hosts: HostList
    """Its hosts, as names or as a list in Slurm's form."""
    start: float
    """When it began."""
    end: float | None = None
    """None while it runs."""
    job: str = ""
    """Slurm's id for it, if it has one."""
    state: str = ""
    """Slurm's word, such as NODE_FAIL."""


class JobPart(ScopedFabric):
    """The part of a fabric that a job uses. It holds copies, and a switch has only the job's ports.

    It can be audited, but not saved or compared. Its hosts, cables and rates are then held against the rest of the
    fabric, and its MTUs and firmware against each other. In the audit's JSON, `job` has `hosts`, `absent`, `paths`,
    `left_out` and `loads`, each with `from`, `to`, `xmit_wait_per_second`, `xmit_share` and `paths`. A finding on a
    link has `job_paths`.
    """

    def __init__(self, whole: Fabric, adapters: dict[str, list[Node]], ports: Iterable[Port]) -> None:
        self._copies = _copied(ports)
        nodes = {port.node: twin.node for port, twin in self._copies.items()}
        origin = self._copies.get(whole.origin) if whole.origin else None
        super().__init__(list(nodes.values()), self._own(whole.failures), origin, whole.source)
        for node, twin in nodes.items():
            twin.shares_name = node.shares_name
        self.whole = whole
        """The fabric around it, which holds what its hosts and links are compared with."""
        self.read = whole.read - {facets.MANAGERS}  # they run elsewhere
        self.records, self.basis = whole.records, whole.basis
        self.time, self.taken_from = whole.time, whole.taken_from
        self.adapters = {name: [nodes[node] for node in found] for name, found in adapters.items()}
        """By each name that was listed. Empty for a host that was not found."""
        self.paths: dict[Port, int] = {}
        """How many of the job's paths leave by each port. A path leads from an adapter port to a LID of another."""
        self.path_count = 0
        """The job's paths, counted on the links that `take_paths` was given."""
        self.left_out = ""
        """Why the forwarding tables were not followed, if they were not."""
        self.is_spread = False
        """Its traffic may take any shortest path, so it holds them all. `paths` then has each port's even share."""
        self.absent: list[str] = []
        """The listed hosts that the fabric is known to lack."""
        self.short: list[ShortHost] = []
        """Those that lack an adapter."""
        self.waits_beyond: dict[Port, list[Load]] = {}
        """For a port that waits on something outside the job, the ports further on that hold it up."""

    def _own(self, failures: list[Failure]) -> list[Failure]:
        """Keep the failures at its ports, and those that have no place and so may be anywhere."""
        own = []
        for failure in failures:
            ports = tuple(self._copies[port] for port in failure.ports if port in self._copies)
            if ports or not failure.ports:
                own.append(failure._replace(ports=ports))
        return own

    def take_paths(self, counts: dict[Port, int]) -> None:
        """@private Keep how many of the job's paths cross each port."""
        self.paths = {self._copies[port]: count for port, count in counts.items() if port in self._copies}
        cables = {port.planes or (port,) for port in self.host_ports}
        self.path_count = sum(max(self.paths.get(port, 0) for port in planes) for planes in cables)

    @property
    def host_ports(self) -> list[Port]:
        """The ports of the job's adapters."""
        return _endpoints(self.adapters)

    @cached_property
    def shape(self) -> Shape:
        """The shape of the whole fabric."""
        return shape_of(self.whole)

    @cached_property
    def rising(self) -> set[int]:
        """The GUIDs of the switches whose uplinks the job uses."""
        tiers = {switch.guid: tier for switch, tier in self.shape.tier_of.items()}
        return _rising(self.paths, tiers)

    def give_back_states(self) -> None:
        """Let the whole fabric have what was read of the links that are up."""
        for port, twin in self._copies.items():
            if twin.peer and twin.info:
                port.learn(twin.info, twin.vendor_info)

    def paths_over(self, link: Link) -> int:
        """Count the job's paths over a link, in both directions."""
        return max(sum(self.paths.get(end, 0) for end in plane) for plane in link.planes)

    def to_json(self) -> dict[str, Any]:
        """The `job` of `ibmad audit --json`."""
        return {
            "hosts": list(self.adapters),
            "absent": self.absent,
            "paths": self.path_count,
            "left_out": self.left_out or None,
        }


def host_names(hosts: HostList) -> list[str]:
    names = expand(hosts) if isinstance(hosts, str) else list(dict.fromkeys(hosts))
    if not names:
        raise InputError("the list of hosts is empty")
    return names


def adapters_of(known: Names, names: list[str]) -> dict[str, list[Node]]:
    def named(name: str) -> list[Node]:
        # Two machines with one name are both taken, since the job may run on either.
        holders = (port.node for port in known.directory.holders(Target("name", name=name)))
        host = known.host(name)
        nodes = host.adapters if host else dict.fromkeys(holders)
        return [node for node in nodes if node.is_host and node.ports]

    return {name: named(name) for name in names}


def hosts_among(known: Names, names: list[str]) -> list[str]:
    """The whole hosts that are listed, by the fabric's names for them."""
    return list(dict.fromkeys(host.name for host in map(known.host, names) if host))


def job_part(fabric: Fabric, hosts: HostList, whole: Fabric | None = None) -> JobPart:
    """The hosts and the links between them. A host that is not whole, or a broken route, is a failure.

    Where adaptive routing is on, or no forwarding tables were read, it holds every shortest path.
    `whole` gives the other hosts and links, if `fabric` holds only the ways to these hosts.
    """
    from ibmad.fabric.routing.job import JobPaths, spread_paths  # numpy stays off the start-up path

    fabric.require_whole("narrowed to some hosts")
    known = Names(fabric)
    adapters = adapters_of(known, host_names(hosts))
    ends = _endpoints(adapters)
    paths = JobPaths(fabric, ends) if facets.ROUTES in fabric.read else None
    counts = paths.counts() if paths else {}
    is_spread = paths is None or routes_adaptively(leaves_of(ends))
    unread: list[Port] = []
    if is_spread:
        counts |= spread_paths(fabric, ends)
        unread = _unread_uplinks(fabric, counts)
    part = JobPart(fabric, adapters, [*ends, *unread, *(port for port in counts if port.number in port.node.ports)])
    part.is_spread = is_spread
    part.take_paths(counts)
    if paths:
        part.failures += _broken_routes(paths)
    else:
        part.left_out = "the file holds no forwarding tables" if fabric.source == "file" else "no tables were read"
    part.whole = whole or fabric
    _note_lacks(part, Names(whole) if whole else known)
    return part


def leaves_of(ends: Iterable[Port]) -> list[Node]:
    return list(dict.fromkeys(port.peer.node for port in ends if port.peer and port.peer.node.is_switch))


def routes_adaptively(switches: Iterable[Node]) -> bool:
    return any(info.enabled for info in map(facets.ROUTES.of, switches) if info)


def _rising(ports: Iterable[Port], tiers: Mapping[int, int]) -> set[int]:
    """The GUIDs of the switches that these ports lead up from. Without tiers, any link to a switch leads up."""
    steps = {(port.node.box.guid, port.peer.node.box.guid) for port in ports if port.peer and port.peer.node.is_switch}
    if not tiers:
        return {near for near, _ in steps}
    return {near for near, far in steps if near in tiers and tiers.get(far, 0) > tiers[near]}


def _unread_uplinks(fabric: Fabric, used: Iterable[Port]) -> list[Port]:
    """The ports that lead to something unread, which may be one more way up for the job."""
    unread = Unread(fabric)
    if not unread.switches:
        return []
    tier_of = shape_of(fabric).tier_of
    rising = _rising(used, {switch.guid: tier for switch, tier in tier_of.items()})

    def place(port: Port) -> tuple[int, int]:
        return tier_of.get(port.node.box, 0), port.number

    def leads_down(port: Port) -> bool:
        return port.peer is not None and (port.peer.node.is_host or place(port.peer)[0] < place(port)[0])

    ports = [port for switch in fabric.switches for port in switch.ports.values() if port.number]
    downward = {place(port) for port in ports if leads_down(port)}
    hiding = [port for port in ports if port.node.box.guid in rising and unread.hides(port)]
    return [port for port in hiding if place(port) not in downward]


def _note_lacks(part: JobPart, known: Names) -> None:
    """Note the hosts and adapters that are lacking. A host is absent only if all of the fabric answered."""
    hosts = hosts_among(known, list(part.adapters))
    part.short = known.lacking.missing(hosts)
    errors = known.lacking.errors(hosts)
    if lost := [name for name, found in part.adapters.items() if not found]:
        if hiding := [failure for failure in part.whole.failures if failure.hides_names]:
            reason = f"not found in {ANSWERING_PART} ({hiding[0].message})"
            errors.append(UnreadHostError(reason, target=fold(lost)))
        else:
            part.absent = lost
            errors.append(NotFoundError("no adapter in the fabric has this host's name", target=fold(lost)))
    part.failures += [Failure.of(error, unknown=Part.NAME) for error in errors]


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
    return copy_ports(ends)


def ranked_loads(part: JobPart, first: Fabric) -> list[Load]:
    """The ports that the job sends by and that were read both times: the longest wait first, then the highest load."""
    before = {port_key(port): port.counters for port in first.ports()}
    loads = []
    for port in part.ports():
        then = before.get(port_key(port))
        if port in part.paths and then and port.counters and (rates := rates_of(port, then, port.counters)):
            loads.append(Load(port, rates.xmit_wait, rates.xmit_share, part.paths.get(port, 0)))
    return sorted(loads, key=lambda load: load.rank, reverse=True)


def worst(loads: Iterable[Load], limit: float) -> Load | None:
    """The likeliest to hold up others. A full link need not wait itself."""
    held = [load for load in loads if load.is_full or (load.wait or 0) > limit]
    return max(held, key=lambda load: load.rank, default=None)


def trails(part: JobPart, loads: list[Load], limit: float) -> list[list[Load]]:
    """For each port that waits more than `limit`, itself and the job's ports downstream that hold it up, in turn."""
    from ibmad.fabric.routing.job import ports_onward  # numpy stays off the start-up path

    by_port = {load.port: load for load in loads}
    lids = [lid for port in part.host_ports for lid in port.lids]
    steps: dict[Load, Load | None] = {}

    def ways_on(port: Port) -> list[Port]:
        return _any_onward(port) if part.is_spread else ports_onward(port, lids)

    def step(load: Load) -> Load | None:
        if load not in steps:
            onward = () if load.is_full else ways_on(load.port)
            steps[load] = worst((by_port[port] for port in onward if port in by_port), limit)
        return steps[load]

    found = []
    for load in loads:
        if (load.wait or 0) > limit:
            trail = [load]
            while (following := step(trail[-1])) and following not in trail:
                trail.append(following)
            found.append(trail)
    return found


def _any_onward(port: Port) -> list[Port]:
    """The next switch's ports, but for those that lead back."""
    if not port.peer or not port.peer.node.is_switch:
        return []
    return [other for other in port.peer.node.linked_ports if other.peer and other.peer.node is not port.node]


def leaves_the_job(last: Load) -> bool:
    """Whether a trail that ends here has its cause further on, behind a port that the job's tables do not lead to."""
    return not last.is_full and last.port.peer is not None and last.port.peer.node.is_switch
