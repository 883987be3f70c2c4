"""One switch's forwarding table, and one route through the tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from ibmad.errors import BrokenRouteError, FailureKind, InputError, MadError, NotFoundError, WrongNodeError
from ibmad.fabric import facets
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port, Unread
from ibmad.fabric.names.hosts import device_name, host_name
from ibmad.fabric.names.targets import Directory, Target, TargetLike, require_one_node
from ibmad.fabric.partitions import Sharing, sharing_of
from ibmad.fabric.traffic import Rates
from ibmad.fabric.views import find_nodes
from ibmad.text import guid_text
from ibmad.wire.port_codes import PortState
from ibmad.wire.smp_tables import NO_ROUTE, leads_on


class Route(NamedTuple):
    """One entry of a switch's forwarding table."""

    lid: int
    """The destination LID."""
    port: int
    """The switch's port that packets leave by; 0 for the switch itself."""
    destination: Port | None
    """None where no port was found with the LID."""
    next_hop: Port | None
    """The far end of `port`."""

    @property
    def name(self) -> str | None:
        """The name of the node that has the LID, if one does."""
        return self.destination.node.name if self.destination else None

    def to_json(self) -> dict[str, Any]:
        """The route as `ibmad routes --json` prints it."""
        end = self.destination
        return {
            "lid": self.lid,
            "port": self.port,
            "name": self.name,
            "port_guid": guid_text(end.guid) if end and end.guid else None,
            "next_hop": self.next_hop.to_json() if self.next_hop else None,
        }


class RouteTable(NamedTuple):
    """A switch's unicast forwarding table, as `Connection.routes` and `routes_of` return it."""

    switch: Node
    """The switch."""
    routes: list[Route]
    """By LID."""
    unrouted: list[int]
    """The LIDs that ports have, and for which the table has no entry."""
    adaptive: bool | None
    """Whether adaptive routing is on, so that packets may leave by other ports too. None: unknown."""
    failures: list[Failure]
    """What could not be read."""

    @property
    def complete(self) -> bool:
        """Whether everything was read."""
        return not self.failures


def routes_of(fabric: Fabric, switch: TargetLike) -> RouteTable:
    """A switch's routes, from a fabric that was read with its forwarding tables."""
    node = Directory(fabric).find(_as_target(switch))[0].node
    require_switch(node)
    gap = table_gap(fabric, node)
    if node.forwarding is None:
        advice = "take a snapshot with --routes, or add a listing of tables with another --from"
        raise InputError(gap.reason if gap else f"there is no forwarding table of {node.label} here: {advice}")
    found = named_routes(fabric, node, node.forwarding)
    if gap:
        found.failures.append(gap)
    return found


def table_gap(fabric: Fabric, switch: Node) -> Failure | None:
    """Why the listings give none of a switch's table, or only a part."""
    gaps = (each for each in fabric.failures if each.unknown is facets.ROUTES and switch.ports[0] in each.ports)
    return next((gap for gap in gaps if gap.kind == FailureKind.INCOMPLETE_FILE), None)


def _as_target(switch: TargetLike) -> Target:
    if isinstance(switch, Port):
        switch = switch.node
    if isinstance(switch, Node):
        return Target("guid", switch.guid)
    target = switch if isinstance(switch, Target) else Target.parse(switch)
    if target.form == "route":
        raise InputError("a directed route needs a live fabric: give the switch's name, LID or GUID")
    return target


def require_switch(node: Node) -> None:
    if not node.is_switch:
        raise InputError(f"{node.label} is no switch, and so has no forwarding table")


def named_routes(fabric: Fabric, switch: Node, table: bytes) -> RouteTable:
    """A table's routes, named. The fabric's failures count only where they may have cost a route its name."""
    holders = {lid: port for port in fabric.endpoints() for lid in port.lids}
    peers = {number: port.peer for number, port in switch.ports.items()}
    routes = [Route(lid, out, holders.get(lid), peers.get(out)) for lid, out in enumerate(table) if out != NO_ROUTE]
    unrouted = sorted(lid for lid in holders.keys() - {route.lid for route in routes} if lid in switch.table_covers)
    lacks_holders = any(route.destination is None for route in routes)
    failures = [each for each in fabric.failures if each.unknown is Part.NAME or (lacks_holders and each.hides_links)]
    info = facets.ROUTES.of(switch)
    return RouteTable(switch, routes, unrouted, info.enabled if info else None, failures)


Outcome = Literal["arrived", "blocked", "broken", "unknown"]
"""`blocked`: the route is whole, but the ends have no partition to talk in. `unknown`: a part of it was not read."""


class Trace(NamedTuple):
    """The way from one port to another, as `Connection.trace` and `trace_in` return it."""

    source: Port
    """The port that it starts from."""
    destination: Port
    """The port that it should reach."""
    lid: int
    """The LID whose route was followed."""
    hops: list[Link]
    """Each from `a` to `b`, with its counters."""
    outcome: Outcome
    """ "arrived", "broken", "blocked" (the ends share no partition) or "unknown" (a part was not read)."""
    failures: list[Failure]
    """What could not be read, and why a route is broken or blocked."""
    sharing: Sharing = Sharing()
    """Judged only where the route is whole."""
    rates: Mapping[Port, Rates | None] = MappingProxyType({})
    """Of both ends of each hop, over the interval that was asked for. None: not read twice, or reset."""

    @property
    def arrived(self) -> bool:
        """Whether a packet would arrive."""
        return self.outcome == "arrived"

    @property
    def p_keys(self) -> list[int] | None:
        """The partitions in which the ends can talk over this route. None where that is not known."""
        return self.sharing.p_keys

    @property
    def ports(self) -> list[Port]:
        """Both ends of every hop, in order."""
        return [end for hop in self.hops for end in hop]

    @property
    def plane(self) -> int:
        """On XDR, the plane whose tables were followed; else 0."""
        return next((end.node.plane for end in self.ports if end.node.plane), 0)

    def stopped_by(self, failure: Failure) -> Trace:
        """@private This trace, ended by a failure."""
        is_broken = failure.kind in (FailureKind.BROKEN_ROUTE, FailureKind.WRONG_NODE)
        return self._replace(outcome="broken" if is_broken else "unknown", failures=[*self.failures, failure])

    def completed(self) -> Trace:
        """This trace of a whole route, with the verdict of the P_Keys that its ports hold."""
        sharing = sharing_of(self.source, self.destination, self.ports)
        if sharing.failure:
            return self._replace(outcome="blocked", failures=[*self.failures, sharing.failure], sharing=sharing)
        return self._replace(outcome="arrived", sharing=sharing)


def begin(starts: list[Port], goals: list[Port], source: TargetLike, destination: TargetLike) -> Trace:
    """A trace with its ends chosen: the first two adapters with one device name, since jobs keep to a rail."""
    starts, goals = _candidates(starts, source), _candidates(goals, destination)
    asked = Target.parse(destination) if isinstance(destination, int | str) else destination
    lid = asked.number if isinstance(asked, Target) and asked.form == "lid" else 0  # LMC gives each its own route
    goals = [port for port in goals if lid in port.lids] or goals
    on_one_rail = ((a, b) for a in starts for b in goals if device_name(a.node) == device_name(b.node))
    start, goal = next(on_one_rail, (starts[0], goals[0]))
    if start.planes and goal.planes:
        pairs = ((a, b) for a in starts for b in goals if a in start.planes and b in goal.planes)
        start, goal = next(((a, b) for a, b in pairs if _plane_behind(a) == _plane_behind(b)), (start, goal))
    if not goal.lids:
        raise NotFoundError("it has no LID, so no route leads to it", target=str(goal.node))
    return Trace(start, goal, lid or goal.lid, [], "unknown", [])


def _plane_behind(port: Port) -> int:
    return port.peer.node.plane if port.peer else 0


def _candidates(ports: list[Port], target: TargetLike) -> list[Port]:
    hosts = {host_name(port.node) for port in ports}
    if len(hosts) > 1 or None in hosts:
        require_one_node(ports, target)
    return [port for port in ports if port.state == PortState.ACTIVE] or ports


def follow(here: Port, lid: int, hops: list[Link]) -> Iterator[Node | Port]:
    """Follow the tables until a port has the LID, and add each hop. Raises where the route is broken.

    It yields each switch whose entry is unknown, and each port whose far end is. The caller reads that, or stops.
    """

    def broken(how: str, where: Node | Port) -> BrokenRouteError:
        return BrokenRouteError(f"the route to LID {lid} {how}", target=str(where))

    while lid not in here.lids:
        node, out = here.node, here
        if any(hop.a.node.guid == node.guid for hop in hops):
            raise broken("loops: it comes back to this switch", node)
        if node.is_switch:
            if node.forwarding is None or (_entry(node, lid) == NO_ROUTE and lid not in node.table_covers):
                yield node
            out = _exit_port(node, lid)
        elif hops:
            raise broken(f"ends at this adapter, LID {here.lid}", node)
        if out.state is not None and out.state != PortState.ACTIVE:
            raise broken(f"meets a port in {out.state.label}", out)
        if out.peer is None:
            yield out
        if out.peer is None:
            raise broken("meets a port that has no link", out)
        hops.append(Link(out, out.peer))
        here = out.peer.endpoint


def _entry(switch: Node, lid: int) -> int:
    table = switch.forwarding or b""
    return table[lid] if lid < len(table) else NO_ROUTE


def _exit_port(switch: Node, lid: int) -> Port:
    number = _entry(switch, lid)
    if not leads_on(number, switch.num_ports):
        what = "has no route to" if number == NO_ROUTE else f"has no port {number}, where it sends"
        raise BrokenRouteError(f"this switch {what} LID {lid}", target=str(switch))
    return switch.own_port(number)


def trace_in(fabric: Fabric, source: TargetLike, destination: TargetLike) -> Trace:
    """Trace a route in a fabric that was swept or saved with its routes."""
    fabric.require_whole("traced")
    found = begin(_endpoints(fabric, source), _endpoints(fabric, destination), source, destination)
    try:
        gap = _follow(fabric, found)
    except MadError as error:
        return found.stopped_by(Failure.of(error))
    on_path = {found.source, found.destination, *found.ports}
    shown = (facets.COUNTERS, facets.PARTITIONS, facets.Part.PORT_STATE)
    found.failures.extend(f for f in fabric.failures if f.unknown in shown and on_path.intersection(f.ports))
    return found.stopped_by(gap) if gap else found.completed()


def _endpoints(fabric: Fabric, target: TargetLike) -> list[Port]:
    if isinstance(target, Port):
        return [target.endpoint]
    if isinstance(target, Node):
        return target.endpoints
    parsed = target if isinstance(target, Target) else Target.parse(target)
    if parsed.form not in ("name", "route"):
        return Directory(fabric).find(parsed)
    nodes, errors = find_nodes(fabric, parsed)
    for error in errors:
        if isinstance(error, NotFoundError):
            raise error
    if ports := [port for node in nodes for port in node.endpoints]:
        return ports
    raise NotFoundError("none of its ports is known", target=str(parsed))


def _follow(fabric: Fabric, found: Trace) -> Failure | None:
    """Adds the hops. Raises where the route is broken, and returns what the fabric lacks to follow it further."""
    for unknown in follow(found.source, found.lid, found.hops):
        if isinstance(unknown, Node):
            return _missing_table(fabric, unknown)
        if unknown.is_linked or Unread(fabric).hides(unknown):
            return Failure(FailureKind.INCOMPLETE_FILE, "", str(unknown), "what lies behind this port was not read")
    here = found.hops[-1].b.endpoint if found.hops else found.source
    if here is not found.destination and here not in found.destination.planes:
        reason = f"the route leads to {here} in place of {found.destination.node}: two ports share the LID"
        raise WrongNodeError(reason, target=f"LID {found.lid}")
    return None


def _missing_table(fabric: Fabric, switch: Node) -> Failure:
    if gap := table_gap(fabric, switch):
        return gap
    reason = "its forwarding table was not read"
    if facets.ROUTES not in fabric.read:
        reason += ": take the snapshot with --routes, or add a listing of tables with another --from"
    return Failure(FailureKind.INCOMPLETE_FILE, "", switch.label, reason, unknown=facets.ROUTES)
