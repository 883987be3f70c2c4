"""route-dead-end, route-loop, route-imbalance, credit-loop and adaptive-routing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ibmad.audit.declaration import InJob, check
from ibmad.audit.findings import Finding, NotChecked, Results, cable_of, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import paths_of
from ibmad.audit.sharp import cycles_are_on_a_tree, loop_in, paths_with_sharp
from ibmad.audit.standing import among_peers, named_like, standing_in
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.severity import Measure, Severity
from ibmad.text import counted, listed
from ibmad.wire.adaptive import ARInfo
from ibmad.wire.smp_tables import NO_ROUTE

if TYPE_CHECKING:
    from ibmad.fabric.routing.paths import Paths

OVERLOAD = 1.75
LEAST_EXCESS = 4
"""A link is overloaded with OVERLOAD times its share of destinations, and this many more than its share."""

_CHECKS = ("route-dead-end", "route-loop", "route-imbalance", "credit-loop")
_MOST_SHOWN = 12
_REROUTE = "Have the subnet manager route the fabric again, and read its log."


@check(
    "route-dead-end",
    needs=[facets.ROUTES],
    order=180,
    needs_crew=False,
    omission="routes between hosts were not followed",
)
def route_dead_end(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a path between hosts that leads nowhere.

    The static unicast tables are followed from the hosts' switches to each host's LIDs. A path ends where a table has
    no entry, or gives an inactive port, another host or the switch itself. Switches that lose the same destinations are
    one finding. Faults that show while the topology is changing make the audit incomplete. An acceptance can limit the
    number of `destinations`.
    """
    paths = paths_of(fabric)
    if paths.goals:
        yield from _dead_ends(paths)


@check(
    "route-loop", needs=[facets.ROUTES], order=190, needs_crew=False, omission="routes between hosts were not followed"
)
def route_loop(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a path between hosts that runs in a circle, by the static unicast tables."""
    paths = paths_of(fabric)
    if paths.goals:
        for circle, goals in paths.loops.items():
            outs = [paths.port(channel) for channel in circle]
            yield _around("route-loop", outs, f"packets for {_named(paths, goals)} circle here")


@check(
    "route-imbalance",
    needs=[facets.ROUTES],
    order=200,
    in_a_job=InJob.NOTHING,
    needs_crew=False,
    omission="the balance of routes was not checked",
)
def route_imbalance(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a link that carries at least 1.75 times its share of destinations, and at least 4 more than its share.

    An acceptance can limit the number of `destinations`.
    """
    paths = paths_of(fabric)
    if paths.goals:
        yield from _imbalance(paths)


@check(
    "credit-loop",
    needs=[facets.ROUTES],
    order=210,
    in_a_job=InJob.NOTHING,
    needs_crew=False,
    omission="routes were not checked for deadlock",
)
def credit_loop(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error links that wait for each other's buffers in a circle, which can stop all traffic on them.

    Service levels are sampled from the SA among 16 hosts. If paths use several, as with lash and dfsssp, a loop is only
    `info` and the check is listed as not checked. In other tools' files, which give no virtual lanes, it is a warning.

    A loop that only the paths of SHARP's nodes close is a warning, or `info` if it runs between the tiers of a tree.
    """
    paths = paths_of(fabric)
    if cycle := loop_in(fabric, paths):
        yield from _credit_loop(fabric, cycle)
    elif (with_sharp := paths_with_sharp(fabric)) and (cycle := loop_in(fabric, with_sharp)):
        yield from _sharp_loop(fabric, cycle, on_a_tree=cycles_are_on_a_tree(fabric, options, with_sharp))


@check(*_CHECKS, needs=[facets.ROUTES], needs_crew=False)
def paths_not_followed(fabric: Fabric, options: AuditOptions) -> Results:
    """List as not checked the paths that the static tables do not show.

    Those are paths through a switch whose table was not read, paths that leave an XDR plane, and the choices of
    adaptive routing where that is on or unknown.
    """
    if fabric.has_planes:
        reason = "paths that leave an XDR plane, or start at a switch with all planes on one chip"
        yield from (NotChecked(name, reason) for name in _CHECKS)
    if not paths_of(fabric).goals:
        yield from (NotChecked(name, "no host on a switch has a LID and an active link") for name in _CHECKS)
        return
    if unread := sum(switch.forwarding is None for switch in fabric.switches):
        reason = f"paths through {counted(unread, 'switch', 'switches')} whose table was not read"
        yield from (NotChecked(name, reason) for name in _CHECKS)
    if reason := _why_partial(fabric):
        yield from (NotChecked(name, reason) for name in _CHECKS)


def _why_partial(fabric: Fabric) -> str:
    infos = [facets.ROUTES.of(switch) for switch in fabric.switches]
    states = []
    if on := sum(info.enabled for info in infos if info):
        states.append(f"on at {counted(on, 'switch', 'switches')}")
    if unknown := infos.count(None):
        states.append(f"unknown at {counted(unknown, 'switch', 'switches')}")
    if not states:
        return ""
    return f"adaptive routing, which is {' and '.join(states)}: only the static tables are read"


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
        finding = Finding("route-dead-end", "error", what, where, _REROUTE, ports, "packets are lost here")
        yield finding.measuring(Measure("destinations", len(lost)))


def _why_lost(out: Port) -> str:
    if out.number == NO_ROUTE:
        return "the table has no entry"
    if out.number == 0:
        return "the switch takes them for its own"
    if out.peer and not out.peer.node.is_switch:
        return f"the port leads to {out.peer.node.label}"
    return "the port is not active"


def _around(check: str, outs: list[Port], what: str) -> Finding:
    ports = tuple(dict.fromkeys(port for out in outs for port in cable_of(out)))
    steps = [str(out) for out in outs[:_MOST_SHOWN]]
    if len(outs) > _MOST_SHOWN:
        steps.append("...")
    where = " -> ".join([*steps, outs[0].node.label])
    return Finding(check, "error", what, where, _REROUTE, ports, "packets circle here")


def _imbalance(paths: Paths) -> Results:
    actual, fair = paths.loads()
    is_overloaded = (actual >= OVERLOAD * fair) & (actual >= fair + LEAST_EXCESS)
    (overloaded,) = is_overloaded.nonzero()
    for channel in overloaded.tolist():
        out = paths.port(channel)
        what = f"{out} carries {actual[channel]:,.0f} destinations, where its share is {fair[channel]:,.0f}"
        advice = "Check that the routing engine suits the topology, and have the fabric routed again."
        finding = on_cable("route-imbalance", "warning", out, what, advice, "a link carries far more than its share")
        yield finding.measuring(Measure("destinations", round(actual[channel])))


def _sharp_loop(fabric: Fabric, cycle: list[Port], *, on_a_tree: bool) -> Results:
    if on_a_tree:
        what = (
            "on one virtual lane these links would form a credit loop, but only through paths of SHARP's nodes. "
            "On a tree such paths turn down and up again, which SHARP's own trees need not do"
        )
        yield replace(_around("credit-loop", cycle, what), severity="info", advice="")
        return
    for result in _credit_loop(fabric, cycle):
        if isinstance(result, Finding):
            what = f"{result.what}; the loop closes only through paths of SHARP's nodes"
            severity: Severity = "warning" if result.severity == "error" else result.severity
            yield replace(result, what=what, severity=severity)
        else:
            yield result


def _credit_loop(fabric: Fabric, cycle: list[Port]) -> Results:
    levels = fabric.service_levels
    if len(levels) > 1:
        reason = f"paths use SLs {listed(list(map(str, levels)))}, as lash and dfsssp do to break cycles; "
        what = reason + "these links would form a credit loop on one SL, and each path's SL was not read"
        yield replace(_around("credit-loop", cycle, what), severity="info", advice="")
        yield NotChecked("credit-loop", "paths use several SLs")
        return
    level = f"SL {levels[0]}" if levels else "SL 0, which is assumed,"
    what = f"on {level} these links wait for each other's credits, which can stop all traffic on them"
    advice = "Use a routing engine that avoids credit loops, such as updn or ftree, or lash for a ring or torus."
    severity: Severity = "error"
    if fabric.taken_from == "file":
        what += "; the files give no virtual lanes, by which lash, dfsssp and torus-2QoS break such cycles"
        severity, advice = "warning", "Audit the fabric itself with --routes, which reads its service levels."
    yield replace(_around("credit-loop", cycle, what), severity=severity, advice=advice)


_ADVICE = "Read the subnet manager's log about this switch, and compare its firmware with the others'."
_ON_OR_OFF = {True: "on", False: "off"}


@check(
    "adaptive-routing",
    needs=[facets.ROUTES],
    order=215,
    in_a_job=InJob.NOTHING,
    needs_crew=False,
    omission="adaptive routing was not checked",
)
def adaptive_routing(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a switch whose adaptive routing is set differently from its peers'.

    It compares whether adaptive routing is on and, if so, its service levels, excluded transports, fast link recovery
    and hash-based forwarding, as far as the switch has them. A setting that a quarter of the peers share is `info`.
    """
    by_setting: dict[str, dict[Node, str]] = {}
    unknown = 0
    for switch in fabric.switches:
        if info := facets.ROUTES.of(switch):
            for setting, value in _settings(info):
                by_setting.setdefault(setting, {})[switch] = value
        else:
            unknown += 1
    unjudged: set[Node] = set()
    for setting, values in by_setting.items():
        odd, alone = among_peers(values, standing_in(fabric, options).of_node, named_like)
        unjudged.update(alone)
        for switch, (usual, agreeing, is_design) in odd.items():
            others = counted(agreeing, "other switch", "other switches")
            what = f"{setting} is {values[switch]} here, but {usual} on {others}"
            severity: Severity = "info" if is_design else "warning"
            yield on_node("adaptive-routing", severity, switch, what, _ADVICE)
    if unjudged:
        switches = counted(len(unjudged), "switch differs", "switches differ")
        yield NotChecked("adaptive-routing", f"{switches} from the rest, with no peers")
    if unknown:
        yield NotChecked("adaptive-routing", f"{counted(unknown, 'switch', 'switches')} gave no ARInfo")


def _settings(info: ARInfo) -> Iterator[tuple[str, str]]:
    """Only those that the switch has and that take effect, so that models may differ in what they can do."""
    yield "adaptive routing", _ON_OR_OFF[info.enabled]
    if not info.enabled:
        return
    if info.by_sl_supported:
        sl_mask = info.sl_mask if info.by_sl_enabled else 0xFFFF
        yield "adaptive routing's SL mask", f"{sl_mask:#06x}"
    if info.by_transport_supported:
        yield "adaptive routing's mask of excluded transports", info.excluded_transports.label
    if info.fast_recovery_supported:
        yield "fast link recovery", _ON_OR_OFF[info.fast_recovery_enabled]
    if info.hashing_supported:
        yield "hash-based forwarding", _ON_OR_OFF[info.hashing_enabled]
