"""shape-missing and shape-stray: a tree is held against its own pattern."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ibmad.audit.causes import explained
from ibmad.audit.declaration import InJob, Symptom, check
from ibmad.audit.findings import CableMention, Finding, NotChecked, Results, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import rails_in, unread_parts
from ibmad.audit.standing import audited_irregularities, audited_shape
from ibmad.fabric.model import Fabric, Link, Node, Port
from ibmad.fabric.peers import LARGE, grouped, is_design
from ibmad.fabric.severity import Measure, Severity
from ibmad.fabric.shape.irregular import AbsentSwitch, MissingUplink, Stray
from ibmad.fabric.shape.rails import Unit
from ibmad.fabric.shape.tree import Shape
from ibmad.text import counted, listed
from ibmad.wire.port_codes import PhysicalState

_NO_TREE = "the fabric is no tree"
_PLUG_IN = "Plug in, reseat or replace the cable, or accept this if it is meant."
_POWER = "Check the absent switch's power and cables, or accept this if it is meant."
_POWER_TASK = "Check that it is switched on, and that its cables are plugged in."


@check(
    "shape-missing",
    order=172,
    in_a_job=InJob.WHOLE,
    explains=[Symptom.DISABLED_PORT],
    omission="the uplinks of switches were not compared",
    planes_as_one=True,
)
def shape_missing(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of uplinks and switches that a tree lacks by its own pattern.

    A switch's peers are those of its tier, pod and model. The loss of half its uplinks or more is an error.

    - A switch lacks uplinks if it has fewer than its peers, and room for them. The port and the far end are given only
      if nine tenths of the peers agree on them, and its own cabling does too.
    - A switch lacks links downward if a large minority of the switches below it, and at least three, have lost their
      link to it.
    - A pod or core group lacks a switch if its switches all have the same hole among their uplinks' ports, or have
      counted those links' fall. One of two is an error.

    Fewer uplinks are a design, and at most `info`, if a large minority lacks the very same ones, or all switches of one
    name pattern or kind of hosts do. So is a switch that lacks over a quarter of them too tidily for chance, or that
    also differs in name or hosts. A port that has counted a link's fall shows a loss all the same.

    In a fabric that is no tree, only the leaves' uplinks are counted. A switch without peers is not checked. An
    acceptance can limit the number of `missing` links.
    """
    shape = audited_shape(fabric, options)
    if unread_parts(fabric).anywhere and shape.tiers:
        yield NotChecked("shape-missing", "what was not read may be anywhere")
        return
    if not shape.outside.tiers:
        yield NotChecked("shape-missing", f"{_NO_TREE}, so at most its leaves' uplinks were counted")
    found = audited_irregularities(fabric, options)
    for absent in found.absent_switches:
        if _beside_explained_switches(fabric, options).isdisjoint(port.node.box for port in absent.gaps):
            yield _absent_switch(shape, absent)
    yield from _missing_links(shape, _unexplained(found.gaps, fabric, options))
    if found.by_design and not options.plan:
        yield _by_design(shape, found.by_design)
    if len(shape.outside.tiers) > 1 and found.without_peers:
        names = listed([shape.name_of(switch) for switch in found.without_peers], 3)
        yield NotChecked("shape-missing", f"no other switch is in the same place as {names}")


@check(
    "shape-stray", order=174, in_a_job=InJob.NOTHING, omission="stray cables were not looked for", planes_as_one=True
)
def shape_stray(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a misplugged uplink, of a cable between two ports of one switch, and of a loopback plug.

    A cable is stray only if it sits in a port of a missing uplink, and the rest of its tier is regular. Other working
    cables that fit no pattern are one `info`.
    """
    shape = audited_shape(fabric, options)
    if not shape.outside.tiers:
        yield NotChecked("shape-stray", _NO_TREE)
    found = audited_irregularities(fabric, options)
    if (local := fabric.origin) and local.peer is local:  # no walk reaches another adapter's plug
        yield _loopback(Link(local, local))
    if not (found.strays or found.unexplained or shape.graph.loopbacks):
        return
    planned = explained(Symptom.STRAY_UPLINK, fabric, options)

    def is_unexplained(link: Link) -> bool:
        return not any(map(planned.covers, link))

    yield from _strays(shape, [stray for stray in found.strays if is_unexplained(Link(stray.stays, stray.moves))])
    moved = {stray.moves for stray in found.strays}
    yield from (_loopback(link) for link in shape.graph.loopbacks if moved.isdisjoint(link) and is_unexplained(link))
    if unfitting := list(filter(is_unexplained, found.unexplained)):
        yield _unfitting(unfitting)


def _unexplained(gaps: list[MissingUplink], fabric: Fabric, options: AuditOptions) -> list[MissingUplink]:
    """Each cable that another check reports accounts for one gap: at its port, or else between its switches."""
    if not gaps:
        return gaps
    cables = explained(Symptom.GAP, fabric, options)
    pairs = cables.pairs()
    loose = Counter(port.node.box.guid for port in cables.ports if not port.is_linked)
    left = []
    for gap in sorted(gaps, key=lambda gap: not (gap.port and cables.covers(gap.port))):
        pair = frozenset(filter(None, (gap.switch, gap.upper)))
        if gap.upper and pairs[pair]:
            pairs[pair] -= 1
        elif any(cables.covers(port) for port in (gap.port, gap.far_port) if port):
            continue
        elif gap.upper and not gap.far_port and pairs[frozenset([gap.upper])] and loose[gap.upper.guid]:
            pairs[frozenset([gap.upper])] -= 1  # a port that cannot train, whose far end is unknown
        elif not gap.port and loose[gap.switch.guid]:
            loose[gap.switch.guid] -= 1
        else:
            left.append(gap)
    return left


def _missing_links(shape: Shape, gaps: list[MissingUplink]) -> Iterator[Finding]:
    """An upper switch that a large part of the lower ones lack is itself the cause."""
    lost = Counter(gap.switch for gap in gaps)
    slight = [gap for gap in gaps if 2 * lost[gap.switch] < gap.usual]
    told: set[MissingUplink] = set()
    for upper, its_gaps in grouped(slight, lambda gap: gap.upper).items():
        if upper is None or upper in shape.outside.graph.directors:
            continue
        lacking = {gap.switch for gap in its_gaps}
        if len(lacking) > 2 and is_design(len(lacking), len(lacking | shape.graph.peers[upper].keys())):
            told.update(its_gaps)
            yield _lacks_downlinks(shape, upper, its_gaps)
    for switch, its_gaps in grouped((gap for gap in gaps if gap not in told), lambda gap: gap.switch).items():
        yield _lacks_uplinks(shape, switch, its_gaps)


def _lacks_uplinks(shape: Shape, switch: Node, gaps: list[MissingUplink]) -> Finding:
    count, usual = len(gaps), gaps[0].usual
    role = shape.tier_name(shape.tier_of.get(switch, 0))
    what = f"it lacks {count} of the {usual} uplinks that similar switches have"
    if places := [text for text in (_place(shape, gap) for gap in gaps) if text]:
        what = f"{what}: {listed(places, 12)}"
    advice, share = _PLUG_IN, "up to a quarter" if count <= LARGE * usual else "over a quarter"
    alike = f"a {role} lacks {share} of the uplinks that similar switches have; `ibmad shape` lists the ports"
    if any(gap.port and _is_disabled(gap.port) for gap in gaps):
        advice = "Use `ibmad port enable`; if the port is disabled on purpose, accept this."
        alike = f"a {role} has uplinks that are disabled"
    ports = tuple(gap.port for gap in gaps if gap.port)
    if len(ports) < count:
        ports += (switch.ports[0],)
    severity, cables = _severity(count, usual), _cables(shape, gaps)
    finding = on_node("shape-missing", severity, switch, what, advice, alike, ports)
    return replace(finding, cables=cables).measuring(Measure("missing", count))


def _lacks_downlinks(shape: Shape, upper: Node, gaps: list[MissingUplink]) -> Finding:
    places = [str(gap.port or gap.switch.label) for gap in gaps]
    what = f"it lacks {counted(len(gaps), 'link')} that similar switches have, to {listed(places)}"
    finding = on_node("shape-missing", "warning", upper, what, "Check the switch, and these cables.")
    return replace(finding, cables=_cables(shape, gaps)).measuring(Measure("missing", len(gaps)))


def _cables(shape: Shape, gaps: list[MissingUplink]) -> tuple[CableMention, ...]:
    """No one chip of a director is known to be meant."""
    cables = []
    for gap in gaps:
        upper = None if gap.upper in shape.outside.graph.directors else gap.upper
        task = _connect(shape, gap)
        cables.append(CableMention(gap.port or gap.switch, gap.far_port or upper, "this uplink is missing", task))
    return tuple(cables)


def _connect(shape: Shape, gap: MissingUplink) -> str:
    if gap.port and _is_disabled(gap.port):
        return f"Leave the cable in {gap.port} as it is: ask the fabric's administrator to enable the port."
    where = f"at {gap.port}" if gap.port else f"from {gap.switch.label} to another switch that has no link light"
    return (
        f"If there is a cable {where}, reseat it at both ends, and replace it if the link light stays off. "
        f"If there is none, run one to {_far_end(shape, gap)}."
    )


def _far_end(shape: Shape, gap: MissingUplink) -> str:
    if gap.far_port:
        return str(gap.far_port)
    if gap.upper:
        return f"a free port of {shape.name_of(gap.upper)}"
    return "a switch of the tier above"


def _severity(lost: int, usual: int) -> Severity:
    return "error" if 2 * lost >= usual else "warning"


def _place(shape: Shape, gap: MissingUplink) -> str:
    words = []
    if gap.port:
        words.append(f"port {gap.port.number}")
        if gap.port.physical_state:
            words.append(f"({gap.port.physical_state.label})")
    if gap.upper:
        words.append(f"to {shape.name_of(gap.upper)}")
    return " ".join(words)


def _is_disabled(port: Port) -> bool:
    return port.physical_state == PhysicalState.DISABLED


@check("shape-missing", order=172, in_a_job=InJob.NOTHING)
def absent_leaves(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of a unit that lacks a leaf, which shows in that all its hosts lack the same rail."""
    shape = audited_shape(fabric, options)
    units = [unit for unit in rails_in(fabric).units if unit.absent_leaves]
    if not units or shape.kind != "tree" or unread_parts(fabric).anywhere:
        return
    if all(shape.tier_of.get(node) != 1 for node in _beside_explained_switches(fabric, options)):
        yield from map(_short_unit, units)


def _beside_explained_switches(fabric: Fabric, options: AuditOptions) -> set[Node]:
    """A switch that is only silent, or that another check reports, hangs on one of these."""
    return unread_parts(fabric).switches | explained(Symptom.GAP, fabric, options).beside_absent_nodes()


def _short_unit(unit: Unit) -> Finding:
    count, usual = len(unit.leaves), len(unit.leaves) + unit.absent_leaves
    lacking = listed(unit.absent_adapters) or counted(unit.absent_leaves, "rail")
    hosts = listed([host.name for host in unit.hosts if len(host.adapters) > 1 or count == 1], 3)
    what = f"it has {count} of the {usual} leaves that similar units have, so all its hosts lack {lacking} ({hosts})"
    where = f"the unit of {listed([leaf.label for leaf in unit.leaves], 3)}"
    ports = tuple(leaf.ports[0] for leaf in unit.leaves)
    task = f"Find the switch that the cables from {lacking} of {hosts} lead to. {_POWER_TASK}"
    finding = Finding("shape-missing", "warning", what, where, _POWER, ports, "a unit lacks a leaf", task=task)
    return finding.measuring(Measure("missing", unit.absent_leaves))


def _absent_switch(shape: Shape, absent: AbsentSwitch) -> Finding:
    neighbours = list(dict.fromkeys(port.node.box for port in absent.gaps))
    name, role = "pod" if absent.tier == 1 else "group", shape.tier_name(absent.tier)
    what = f"it has {absent.present} of the {absent.present + 1} {role} switches that similar groups have"
    where = f"the {name} of {listed([switch.label for switch in neighbours], 3)}"
    task = f"Find the switch that the cables in {listed(list(map(str, absent.gaps)), 3)} lead to. {_POWER_TASK}"
    ports, alike = tuple(switch.ports[0] for switch in neighbours), f"a {name} lacks a {role}"
    finding = Finding("shape-missing", _severity(1, absent.present + 1), what, where, _POWER, ports, alike, task=task)
    return finding.measuring(Measure("missing", 1))


def _by_design(shape: Shape, switches: list[Node]) -> Finding:
    where = listed([shape.name_of(switch) for switch in switches])
    what = "the uplinks follow another design than those of the switches nearby, and were not judged"
    advice = "A plan can check them."
    return Finding("shape-missing", "info", what, where, advice, tuple(switch.ports[0] for switch in switches))


def _strays(shape: Shape, strays: list[Stray]) -> Iterator[Finding]:
    """Two cables that each lead where the other should are one swap."""
    waiting: dict[tuple[Node, Node | None], list[Stray]] = defaultdict(list)
    for stray in strays:
        reached, wanted = stray.moves.node.box, stray.gap.upper
        if wanted and (others := waiting[wanted, reached]):
            yield _swap(others.pop(), stray)
        else:
            waiting[reached, wanted].append(stray)
    for unpaired in waiting.values():
        yield from (_stray(shape, stray) for stray in unpaired)


def _swap(first: Stray, second: Stray) -> Finding:
    what = "two cables seem to be swapped: each leads to the switch that the other should"
    advice = f"Swap the plugs in {first.moves} and {second.moves}."
    where = f"{first.stays} <-> {first.moves} and {second.stays} <-> {second.moves}"
    ports = (first.stays, first.moves, second.stays, second.moves)
    return Finding("shape-stray", "warning", what, where, advice, ports, "two cables are swapped")


def _stray(shape: Shape, stray: Stray) -> Finding:
    stays, moves, gap = stray
    goal = _far_end(shape, gap) if stays is gap.port else str(gap.port)
    upper = shape.name_of(gap.upper) if gap.upper else "the tier above"
    what = f"{gap.switch.label} lacks the uplink to {upper} that similar switches have, and this seems to be its cable"
    advice = f"Move the plug from {moves} to {goal}."
    alike = "an uplink seems to be plugged in elsewhere"
    return Finding("shape-stray", "warning", what, f"{stays} <-> {moves}", advice, (stays, moves), alike)


def _loopback(link: Link) -> Finding:
    if link.a is link.b:
        what = "the link leads back into the same port"
        advice = "Pull the loopback plug, or accept this. Other tools' dumps also show two switches with one GUID so."
        finding = Finding("shape-stray", "warning", what, str(link.a), advice, (link.a,))
        return replace(finding, task="Pull the loopback plug out of this port.")
    what = "the cable joins two ports of one switch"
    advice = "Pull the cable; if it is there on purpose, accept this."
    return replace(on_cable("shape-stray", "warning", link.a, what, advice), task="Pull the cable out at both ends.")


def _unfitting(links: list[Link]) -> Finding:
    what = f"{counted(len(links), 'working cable does', 'working cables do')} not fit the tree as it was understood"
    advice = "They are taken to be meant, and were not judged. A plan can check them."
    ports = tuple(end for link in links for end in link)
    return Finding("shape-stray", "info", what, listed(list(map(str, links)), 3), advice, ports)
