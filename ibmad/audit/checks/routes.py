"""route-dead-end, route-loop, route-imbalance and credit-loop, among host-to-host paths."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ibmad.audit.findings import Finding, NotChecked, Results, cable_of, on_cable
from ibmad.audit.options import AuditOptions
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Port
from ibmad.text import counted, listed
from ibmad.wire.smp import MELLANOX
from ibmad.wire.smp_tables import NO_ROUTE

if TYPE_CHECKING:
    from ibmad.fabric.paths import Paths

OVERLOAD = 1.75
LEAST_EXCESS = 4
"""A link is overloaded with OVERLOAD times its share of destinations, and this many more than its share."""

_CHECKS = ("route-dead-end", "route-loop", "route-imbalance", "credit-loop")
_REROUTE = "Have the subnet manager route the fabric again, and read its log."


def routes(fabric: Fabric, options: AuditOptions) -> Results:
    if facets.ROUTES not in fabric.read:
        reason = "the file holds no forwarding tables" if fabric.source == "file" else "it needs --routes"
        yield from (NotChecked(check, reason) for check in _CHECKS)
        return
    from ibmad.fabric.paths import Paths  # numpy stays off the start-up path

    paths = fabric.paths or Paths(fabric)
    if not paths.goals:
        yield from (NotChecked(check, "no host on a switch has a LID and an active link") for check in _CHECKS)
        return
    yield from _dead_ends(paths)
    for circle, goals in paths.loops.items():
        yield _around("route-loop", [paths.port(c) for c in circle], f"packets for {_named(paths, goals)} circle here")
    yield from _imbalance(paths)
    yield from _credit_loop(fabric, paths)
    if unread := sum(switch.forwarding is None for switch in fabric.switches):
        reason = f"paths through {counted(unread, 'switch', 'switches')} whose table was not read"
        yield from (NotChecked(check, reason) for check in _CHECKS)
    if any(switch.vendor_id == MELLANOX for switch in fabric.switches):
        reason = "adaptive routing, if it is on, and multicast: only the static unicast tables are read"
        yield from (NotChecked(check, reason) for check in _CHECKS)


def has_route_faults(fabric: Fabric) -> bool:
    return any(isinstance(result, Finding) for result in routes(fabric, AuditOptions()))


def _named(paths: Paths, goals: list[int]) -> str:
    return listed([f"{paths.goals[goal][1].node} (LID {paths.goals[goal][0]})" for goal in goals], 3)


def _dead_ends(paths: Paths) -> Results:
    """Switches that lose the same destinations have one cause."""
    by_goals: dict[tuple[int, ...], list[Port]] = {}
    for channel, goals in paths.dead_ends.items():
        by_goals.setdefault(tuple(sorted(goals)), []).append(paths.port(channel))
    for lost, outs in by_goals.items():
        places = [(out.endpoint,) if out.number == NO_ROUTE else cable_of(out) for out in outs]
        where = listed([out.node.label if out.number == NO_ROUTE else str(out) for out in outs], 3)
        what = f"packets for {_named(paths, list(lost))} are lost here: {_why_lost(outs[0])}"
        ports = tuple(dict.fromkeys(port for place in places for port in place))
        yield Finding("route-dead-end", "error", what, where, _REROUTE, ports, "packets are lost here")


def _why_lost(out: Port) -> str:
    if out.number == NO_ROUTE:
        return "the table has no entry"
    if out.number == 0:
        return "the switch takes them for its own"
    return (
        f"the port leads to {out.peer.node.label}"
        if out.peer and not out.peer.node.is_switch
        else "the port is not active"
    )


def _around(check: str, outs: list[Port], what: str) -> Finding:
    ports = tuple(dict.fromkeys(port for out in outs for port in cable_of(out)))
    where = " -> ".join([*map(str, outs[:12]), *["..."] * (len(outs) > 12), outs[0].node.label])
    return Finding(check, "error", what, where, _REROUTE, ports, "packets circle here")


def _imbalance(paths: Paths) -> Results:
    actual, fair = paths.loads()
    for channel in ((actual >= OVERLOAD * fair) & (actual >= fair + LEAST_EXCESS)).nonzero()[0].tolist():
        out = paths.port(channel)
        what = f"{out} carries {actual[channel]:,.0f} destinations, where its share is {fair[channel]:,.0f}"
        advice = "Check that the routing engine suits the topology, and have the fabric routed again."
        yield on_cable("route-imbalance", "warning", out, what, advice, "a link carries far more than its share")


def _credit_loop(fabric: Fabric, paths: Paths) -> Results:
    levels = fabric.service_levels
    cycle = paths.credit_loop(levels[0] if levels else 0) if len(paths.cyclic_turns) else []
    if not cycle:
        return
    if len(levels) > 1:
        reason = f"paths use SLs {listed(list(map(str, levels)))}, as lash and dfsssp do to break cycles; "
        what = reason + "these links would form a credit loop on one SL, and each path's SL was not read"
        yield replace(_around("credit-loop", cycle, what), severity="info", advice="")
        yield NotChecked("credit-loop", "paths use several SLs")
        return
    level = f"SL {levels[0]}" if levels else "SL 0, which is assumed,"
    what = f"on {level} these links wait for each other's credits, which can stop all traffic on them"
    advice = "Use a routing engine that avoids credit loops, such as updn or ftree, or lash for a ring or torus."
    yield replace(_around("credit-loop", cycle, what), advice=advice)
