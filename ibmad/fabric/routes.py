"""One switch's unicast forwarding table, with the ports that its LIDs stand for."""

from __future__ import annotations

from typing import Any, NamedTuple

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.fabric.targets import Directory, Target, TargetLike
from ibmad.text import guid_text
from ibmad.wire.smp_tables import NO_ROUTE


class Route(NamedTuple):
    lid: int
    port: int
    """The switch's port that packets leave by; 0 for the switch itself."""
    destination: Port | None
    """None where no port was found with the LID."""
    next_hop: Port | None
    """The far end of `port`."""

    @property
    def name(self) -> str | None:
        return self.destination.node.name if self.destination else None

    def to_json(self) -> dict[str, Any]:
        end = self.destination
        return {
            "lid": self.lid,
            "port": self.port,
            "name": self.name,
            "port_guid": guid_text(end.guid) if end and end.guid else None,
            "next_hop": self.next_hop.to_json() if self.next_hop else None,
        }


class RouteTable(NamedTuple):
    switch: Node
    routes: list[Route]
    """By LID."""
    unrouted: list[int]
    """The LIDs that ports have, and for which the table has no entry."""
    adaptive: bool | None
    """Whether adaptive routing is on, so that packets may leave by other ports too. None: unknown."""
    failures: list[Failure]

    @property
    def complete(self) -> bool:
        return not self.failures


def routes_of(fabric: Fabric, switch: TargetLike) -> RouteTable:
    """From a fabric that was read with its forwarding tables."""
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
    """The fabric's failures count only where they may have cost a route its name."""
    holders = {lid: port for port in fabric.endpoints() for lid in port.lids}
    peers = {number: port.peer for number, port in switch.ports.items()}
    routes = [Route(lid, out, holders.get(lid), peers.get(out)) for lid, out in enumerate(table) if out != NO_ROUTE]
    unrouted = sorted(lid for lid in holders.keys() - {route.lid for route in routes} if lid in switch.table_covers)
    lacks_holders = any(route.destination is None for route in routes)
    failures = [each for each in fabric.failures if each.unknown is Part.NAME or (lacks_holders and each.hides_links)]
    info = facets.ROUTES.of(switch)
    return RouteTable(switch, routes, unrouted, info.enabled if info else None, failures)
