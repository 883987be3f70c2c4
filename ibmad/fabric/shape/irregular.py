"""Where a tree departs from its own pattern: missing uplinks, stray cables and absent switches.

`uplinks` finds the switches that lack some. Here, where a cable belongs is said only if nearly all peers agree and the
switch's own cabling does too, and a working cable is stray only if it sits in a port of a cable that is missing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ibmad.fabric.model import Link, Node, Port, Unread
from ibmad.fabric.peers import FEW, LARGE, agreed, grouped, usual
from ibmad.fabric.shape.ranking import leaves_of_any_shape
from ibmad.fabric.shape.tree import CabledGroup, Shape
from ibmad.fabric.shape.uplinks import (
    Level,
    Norm,
    Shortfall,
    Uplinks,
    empty_ports,
    has_fallen,
    has_hole,
    usual_places,
)

_ONE_SWAP = 2


class MissingUplink(NamedTuple):
    """An uplink that a switch lacks. What is not known of it is None."""

    switch: Node
    usual: int
    """How many uplinks its peers have."""
    port: Port | None = None
    upper: Node | None = None
    """For a director, the chip that stands for it."""
    far_port: Port | None = None


class Stray(NamedTuple):
    """A cable with one plug in a port of a missing uplink."""

    stays: Port
    moves: Port
    gap: MissingUplink


class AbsentSwitch(NamedTuple):
    """One that the switches of a group all lack."""

    tier: int
    gaps: list[Port]
    """The empty ports that would lead to it."""
    present: int
    """How many others the group has in that tier."""


@dataclass
class Irregularities:
    gaps: list[MissingUplink] = field(default_factory=list)
    """Those that no stray cable and no unread port accounts for."""
    strays: list[Stray] = field(default_factory=list)
    absent_switches: list[AbsentSwitch] = field(default_factory=list)
    by_design: list[Node] = field(default_factory=list)
    """Switches that have fewer uplinks than their peers, and seem to be built so."""
    without_peers: list[Node] = field(default_factory=list)
    unexplained: list[Link] = field(default_factory=list)
    """Working cables that do not fit the pattern, and mend no gap."""


def irregularities(shape: Shape, unread: Unread) -> Irregularities:
    found = Irregularities()
    outside = shape.outside
    for tier, groups in enumerate(outside.groups):
        below = outside.tiers[tier - 1] if tier else ()
        level = Level(outside.graph, outside.tiers[tier], outside.tiers[tier + 1], below)
        _add_level(found, level, tier)
        _add_misled(found, level, groups)
    if not outside.tiers and (leaves := leaves_of_any_shape(outside.graph)):
        _add_level(found, Level(outside.graph, leaves, outside.graph.peers.keys() - leaves), 0)
    if shape.directors:
        line_chips = [chip for director in shape.directors for chip in director.line_chips]
        spine_chips = [chip for director in shape.directors for chip in director.spine_chips]
        _add_level(found, Level(shape.graph, line_chips, spine_chips), shape.tier_of.get(line_chips[0], 0))
    strays = {port for stray in found.strays for port in stray[:2]}
    found.unexplained += [link for link in _across_tiers(outside) if link.a not in strays]
    found.gaps = _certain(found.gaps, unread)
    found.absent_switches = [each for each in found.absent_switches if not any(map(unread.hides, each.gaps))]
    return found


def _add_level(found: Irregularities, level: Level, tier: int) -> None:
    absent = list(_absent_switches(level, tier))
    found.absent_switches += absent
    beside_absent = {port.node.box for each in absent for port in each.gaps}
    found.by_design += [each.switch for each in level.by_design if each.switch not in beside_absent]
    found.without_peers += [each.switch for each in level.without_peers]
    wirings: dict[tuple[Node, int], _Wiring] = {}
    for short in level.shortfalls:
        group = level.group_of[short.uplinks.switch]
        if (group, short.norm.count) not in wirings:
            examples = [each for each in level.groups[group] if each.count == short.norm.count]
            wirings[group, short.norm.count] = _Wiring(examples, short.norm.count, level)
        for gap in wirings[group, short.norm.count].gaps(short):
            if stray := _stray_in(gap, level):
                found.strays.append(stray)
            else:
                found.gaps.append(_with_empty_ports(gap))


class _Wiring:
    """What the switches that share upper switches, and have one number of uplinks, agree on."""

    def __init__(self, examples: list[Uplinks], count: int, level: Level) -> None:
        self._examples, self._count, self._level = examples, count, level
        self.pattern = agreed(each.pattern for each in examples)
        is_many = len(examples) * FEW >= 1
        if not is_many and not all(each.is_even for each in examples):
            self.pattern = None  # a few uneven ones may agree by chance

    @cached_property
    def upper_at(self) -> dict[int, Node | None]:
        """By port."""
        numbers = agreed(each.ports for each in self._examples) or ()
        holders = [each for each in self._examples if each.ports == numbers]
        return {number: agreed(each.links[number][1] for each in holders) for number in numbers}

    @cached_property
    def far_ports_repeat(self) -> bool:
        """Whether a switch enters each upper switch at the same ports, as when leaf n is on port n of every spine."""

        def repeats(each: Uplinks) -> bool:
            by_upper = grouped(each.links.values(), lambda entry: entry[1])
            far_ports = {frozenset(link.b.number for link, _ in entries) for entries in by_upper.values()}
            return len(by_upper) > 1 and len(far_ports) == 1

        return bool(agreed(map(repeats, self._examples)))

    def gaps(self, short: Shortfall) -> list[MissingUplink]:
        each = short.uplinks
        ports: list[Port | None] = [*usual_places(short)] or [None] * short.missing
        lacking = each.lacks(self.pattern) if self.pattern else None
        uppers: list[Node | None] = [None] * short.missing
        if lacking and (len(set(lacking)) == 1 or ports[0] is None):
            uppers = list(lacking)
        elif lacking and not self.misled(each):
            at_ports = [self.upper_at.get(port.number) if port else None for port in ports]
            uppers = at_ports if Counter(at_ports) == Counter(lacking) else uppers
        return [self.gap(each, port, upper) for port, upper in zip(ports, uppers, strict=True)]

    def misled(self, each: Uplinks) -> list[int]:
        """The ports that lead elsewhere than the examples' do."""
        return [number for number, (_, upper) in each.links.items() if self.upper_at.get(number) not in (upper, None)]

    def gap(self, each: Uplinks, port: Port | None, upper: Node | None) -> MissingUplink:
        return MissingUplink(each.switch, self._count, port, upper, self._far_port(each, upper) if upper else None)

    def _far_port(self, each: Uplinks, upper: Node) -> Port | None:
        """Only where one alone can be meant."""
        if upper in self._level.graph.directors:
            return None
        numbers = {port.number for port in empty_ports(upper)}
        if self.far_ports_repeat and self.pattern:
            wrong = self.misled(each)
            right = [entry for number, entry in each.links.items() if number not in wrong]
            own = {link.b.number for link, _ in right}
            if len(own) == dict(self.pattern).get(upper):
                numbers = own - {link.b.number for link, other in right if other is upper}
        return upper.port_at(*numbers) if len(numbers) == 1 else None


def _stray_in(gap: MissingUplink, level: Level) -> Stray | None:
    """The cable that sits in one of the gap's ports, and is no uplink or one too many."""
    if gap.port and gap.port.peer and gap.port.peer.node.is_switch:
        is_misread = gap.far_port is not None and gap.far_port.peer is not None
        return Stray(gap.port, gap.port.peer, gap) if gap.upper and not is_misread else None
    if gap.port and gap.far_port and (other := gap.far_port.peer):
        group = level.groups[level.group_of[gap.switch]]
        if any(each.switch is other.node.box and each.count == gap.usual + 1 for each in group):
            return Stray(gap.far_port, other, gap)
    return None


def _with_empty_ports(gap: MissingUplink) -> MissingUplink:
    port, far_port = (end if end and end.peer is None else None for end in (gap.port, gap.far_port))
    return gap._replace(port=port, far_port=far_port)


def _add_misled(found: Irregularities, level: Level, groups: list[CabledGroup]) -> None:
    """Switches that have all their uplinks, but not evenly to the upper switches of their group."""
    by_switch = {each.switch: each for each in level.uplinks}
    by_uplinks: dict[Uplinks, list[Stray]] = {}
    for group in groups:
        members, uppers = [by_switch[switch] for switch in group.lower], set(group.upper)
        count = usual(each.count for each in members) if members else 0
        members = [each for each in members if each.count == count]
        regular = [each for each in members if each.is_even and each.cables.keys() == uppers]
        if len(regular) < len(members) <= 2 * len(regular):
            wiring = _Wiring(regular, count, level)
            is_many = len(members) - len(regular) <= FEW * len(members)
            for each in (each for each in members if each not in regular):
                by_uplinks[each] = _misled_cables(each, wiring, is_sure=is_many)
    strays = [stray for strays in by_uplinks.values() for stray in strays]
    taken = {stray.moves for stray in strays}
    vacated = {stray.moves.node.box for stray in strays}

    def can_move(gap: MissingUplink) -> bool:
        if gap.far_port:
            return gap.far_port.peer is None or gap.far_port in taken
        return gap.upper is not None and (gap.upper in vacated or level.has_room(gap.upper))

    is_regular = len(by_uplinks) <= max(_ONE_SWAP, FEW * len(level.uplinks))
    if is_regular and all(by_uplinks.values()) and all(can_move(stray.gap) for stray in strays):
        found.strays += strays
    else:
        found.unexplained += [Link(stray.stays, stray.moves) for stray in strays]


def _misled_cables(each: Uplinks, wiring: _Wiring, *, is_sure: bool) -> list[Stray]:
    """None, unless the switch is wired like its peers but for a few cables."""
    wrong = wiring.misled(each)
    if each.ports != wiring.upper_at.keys() or None in wiring.upper_at.values():
        return []
    if len(wrong) > max(1, LARGE * each.count):
        return []
    links = [each.links[number][0] for number in wrong]
    strays = [Stray(a, b, wiring.gap(each, a, wiring.upper_at[a.number])) for a, b in links]
    return strays if is_sure or (wiring.far_ports_repeat and all(stray.gap.far_port for stray in strays)) else []


def _absent_switches(level: Level, tier: int) -> Iterator[AbsentSwitch]:
    """A small group is no fault, unless its switches' ports show where the cables to one more were."""
    if len(level.groups) < 2:
        return
    norms = [_norm_of(members) for members in level.groups.values()]
    for alike in grouped(norms, lambda norm: norm.members[0].model).values():
        count = usual(norm.count for norm in alike)
        fewer = [norm for norm in alike if norm.count < count]
        if not fewer or not (ports := agreed(norm.ports for norm in alike if norm.count == count)):
            continue
        for norm in fewer:
            if not (norm.pattern and norm.ports and norm.ports < ports and norm.members[0].is_even):
                continue
            if (count - norm.count) * len(norm.pattern) != norm.count:
                continue  # it lacks other than one switch's share
            gaps = [each.switch.port_at(number) for each in norm.members for number in sorted(ports - norm.ports)]
            is_alone = sum(other.ports == norm.ports for other in fewer) == 1 and len(norm.members) > 1
            is_shown = all(map(has_fallen, gaps)) or (is_alone and has_hole(norm.ports, ports))
            if is_shown and not any(port.peer for port in gaps):
                yield AbsentSwitch(tier + 1, gaps, len(norm.pattern))


def _norm_of(members: list[Uplinks]) -> Norm:
    count = usual(each.count for each in members)
    return Norm([each for each in members if each.count == count])


def _across_tiers(shape: Shape) -> list[Link]:
    """Cables within a tier, or past one. A leaf that has no other way up was put there on purpose."""
    tiers = [frozenset(tier) for tier in shape.tiers]
    graph = shape.graph
    links = []
    for tier, switches in enumerate(shape.tiers):
        wrong = tiers[tier].union(*tiers[tier + 2 :])
        for switch in switches:
            for peer in wrong.intersection(graph.peers[switch]):
                is_edge = any(shape.tier_of[end] == 0 and not shape.above[end] for end in (switch, peer))
                is_told = shape.tier_of[peer] == tier and peer.guid < switch.guid
                if not (is_edge or is_told):
                    links += graph.peers[switch][peer]
    return sorted(links, key=lambda link: (link.a.node.guid, link.a.number))


def _certain(gaps: list[MissingUplink], unread: Unread) -> list[MissingUplink]:
    """Each of a switch's ports that was not read may hold an uplink whose port is unknown."""
    hidden = Counter(switch for switch in unread.switches for port in switch.ports.values() if unread.hides(port))
    certain = []
    for gap in gaps:
        if gap.port:
            if not unread.hides(gap.port):
                certain.append(gap)
        elif hidden[gap.switch]:
            hidden[gap.switch] -= 1
        else:
            certain.append(gap)
    return certain
