"""Where a tree departs from its own pattern.

A switch's uplinks are held against those of the other switches of its group, and a group against the other groups.
Host ports are never judged: a part-filled leaf is by design.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ibmad.fabric.model import Link, Node, Port
from ibmad.fabric.shape import Group, Shape, sort_of
from ibmad.fabric.unread import Unread

Pattern = tuple[int, ...]
"""A switch's number of cables to each of the upper switches of its group."""

_Sides = tuple[list[Node], list[Node]]
"""A group's switches of the tier that is counted, and of its other tier."""
_MOST_EXAMPLES = 32
"""So many switches are enough to tell at which ports the cables belong."""


class Gap(NamedTuple):
    """An uplink that a switch lacks."""

    switch: Node
    upper: Node | None
    """Where it would lead, if the others agree on that."""
    port: Port | None
    """The empty port at which the others have it."""
    usual: int
    """How many uplinks the others have."""


@dataclass
class Stray:
    link: Link
    """From its lower end."""
    reason: str
    gap: Gap | None = None
    """The uplink that it was probably meant to be."""
    needs_gap: bool = False
    """An extra cable between neighbours is a fault only if it is missed elsewhere."""


class ShortGroup(NamedTuple):
    """A group with fewer switches of one tier than the others."""

    group: Group
    tier: int
    neighbours: list[Node]
    """Those that the absent switches would be cabled to."""
    present: int
    usual: int


class Different(NamedTuple):
    """A switch that is cabled to a design of its own."""

    switch: Node
    uplinks: int
    usual: int


@dataclass
class Irregularities:
    gaps: list[Gap] = field(default_factory=list)
    """Those that no stray cable and no unread port accounts for."""
    strays: list[Stray] = field(default_factory=list)
    short_groups: list[ShortGroup] = field(default_factory=list)
    different: list[Different] = field(default_factory=list)


def irregularities(shape: Shape, unread: Unread) -> Irregularities:
    found = Irregularities()
    found.strays += [Stray(link, "the cable joins two ports of one switch") for link in shape.graph.loopbacks]
    for tier, groups in enumerate(shape.groups):
        judges = [_Judge(shape, group) for group in groups if group.lower]
        for judge in judges:
            judge.add_to(found)
        found.gaps += _without_uplinks(shape, tier, judges)
        found.short_groups += _short_groups(tier, judges)
    found.strays += _across_tiers(shape)
    found.gaps = _unexplained(found.gaps, found.strays)
    found.strays = [stray for stray in found.strays if stray.gap or not stray.needs_gap]

    failed = {port for failure in shape.fabric.failures for port in failure.ports}
    hidden = Counter(port.node.box for port in failed if unread.hides(port))
    found.gaps = _certain(found.gaps, hidden)
    found.short_groups = [short for short in found.short_groups if hidden.keys().isdisjoint(short.neighbours)]
    if unread.anywhere:
        found.gaps, found.short_groups = [], []
    return found


def _commonest(values: Iterable[int]) -> int:
    """The greater on a tie, since cables go missing more often than they are added."""
    tally = Counter(values)
    return max(tally, key=lambda value: (tally[value], value), default=0)


def _end_at(switch: Node, link: Link) -> Port:
    return link.a if link.a.node.box is switch else link.b


def _from(switch: Node, link: Link) -> Link:
    return link if link.a.node.box is switch else Link(link.b, link.a)


class _Judge:
    """Judges the uplinks of one group's lower switches."""

    def __init__(self, shape: Shape, group: Group) -> None:
        self.shape, self.group, self.peers = shape, group, shape.graph.peers
        none = [()] * len(group.upper)
        self.patterns: dict[Node, Pattern] = {
            switch: tuple(map(len, map(self.peers[switch].get, group.upper, none))) for switch in group.lower
        }
        self.tally = Counter(self.patterns.values())
        self.total = _commonest(map(sum, self.patterns.values()))
        self.pattern = self._usual_pattern()
        if self.pattern:
            self.total = sum(self.pattern)

    def _usual_pattern(self) -> Pattern | None:
        """As many cables to each upper switch, if that fits; or else what most have. Some designs have neither."""
        cables: Counter[int] = Counter()
        for pattern, switches in self.tally.items():
            for count in set(pattern) - {0}:
                cables[count] += switches * pattern.count(count)
        even = (max(cables, key=lambda count: (cables[count], count)),) * len(self.group.upper)
        present = sum(count * pairs for count, pairs in cables.items())
        is_nearly_full = present > 0.8 * sum(even) * len(self.patterns)
        if even in self.tally and (sum(even) == self.total or is_nearly_full):
            return even
        ((pattern, count),) = self.tally.most_common(1)
        return pattern if 2 * count > len(self.patterns) else None

    def add_to(self, found: Irregularities) -> None:
        uppers = frozenset(self.group.upper)
        for switch, pattern in self.patterns.items():
            foreign = self.shape.above[switch] - uppers
            lacking = [] if self._is_usual(pattern) else self._lacking(pattern)
            if lacking and self._is_own_design(switch, len(lacking)):
                found.different.append(Different(switch, sum(pattern), self.total))
                continue
            if lacking:
                found.gaps += self._gaps(switch, lacking)
                found.strays += self._surplus(switch)[: len(lacking)]
            elif sum(pattern) == self.total + 1:
                found.strays += [replace(stray, needs_gap=True) for stray in self._surplus(switch)]
            for upper in sorted(foreign, key=lambda upper: upper.guid):
                group = "pod" if self.shape.tier_of[switch] == 0 else "group"
                reason = f"the cable leads into another {group}"
                found.strays += [Stray(_from(switch, link), reason) for link in self.peers[switch][upper]]

    def _is_usual(self, pattern: Pattern) -> bool:
        return pattern == self.pattern if self.pattern else sum(pattern) >= self.total

    def _lacking(self, pattern: Pattern) -> list[Node | None]:
        if self.pattern is None:
            return [None] * (self.total - sum(pattern))
        counts = zip(self.group.upper, self.pattern, pattern, strict=True)
        return [upper for upper, usual, count in counts for _ in range(usual - count)]

    def _surplus(self, switch: Node) -> list[Stray]:
        """Cables to one upper switch beyond the usual. Those in other ports than usual are the likely ones."""
        if self.pattern is None:
            return []
        strays = []
        for upper, usual, count in zip(self.group.upper, self.pattern, self.patterns[switch], strict=True):
            if count > usual:
                ports = self._usual_ports[upper]
                links = [_from(switch, link) for link in self.peers[switch][upper]]
                links.sort(key=lambda link: -ports[link.a.number])
                reason = f"the two switches are joined by {count} cables, and similar pairs by {usual}"
                strays += [Stray(link, reason) for link in links[usual:]]
        return strays

    @cached_property
    def _examples(self) -> list[Node]:
        whole = [switch for switch, pattern in self.patterns.items() if pattern == self.pattern]
        whole = whole or [switch for switch, pattern in self.patterns.items() if sum(pattern) == self.total]
        return whole[:_MOST_EXAMPLES]

    @cached_property
    def _usual_ports(self) -> dict[Node | None, Counter[int]]:
        """How many of the examples have an uplink at each port: by upper switch, and under None to any."""
        ports: dict[Node | None, Counter[int]] = defaultdict(Counter)
        for switch in self._examples:
            for upper in self.shape.above[switch]:
                for link in self.peers[switch][upper]:
                    number = _end_at(switch, link).number
                    ports[upper][number] += 1
                    ports[None][number] += 1
        return ports

    def _agreed_ports(self, upper: Node | None) -> list[int]:
        return sorted(number for number, count in self._usual_ports[upper].items() if 2 * count >= len(self._examples))

    def _gaps(self, switch: Node, lacking: list[Node | None]) -> list[Gap]:
        empty = {number: port for number in self._agreed_ports(None) if (port := _empty_port(switch, number))}
        ports: list[Port | None] = []
        for upper in lacking:
            numbers = [number for number in self._agreed_ports(upper) if number in empty]
            ports.append(empty.pop(numbers[0]) if numbers else None)
        if len(empty) == ports.count(None):
            # The others agree on their uplinks' ports, though not on which leads where.
            ports = [port or empty.pop(min(empty)) for port in ports]
        return [Gap(switch, upper, port, self.total) for upper, port in zip(lacking, ports, strict=True)]

    @cached_property
    def _patterns_by_sort(self) -> dict[tuple[str, int], Counter[Pattern]]:
        patterns: dict[tuple[str, int], Counter[Pattern]] = defaultdict(Counter)
        for switch, pattern in self.patterns.items():
            patterns[sort_of(switch)][pattern] += 1
        return patterns

    def _is_own_design(self, switch: Node, lacking: int) -> bool:
        pattern = self.patterns[switch]
        namesakes = self._patterns_by_sort[sort_of(switch)]
        if len(namesakes) == 1 and namesakes.total() > 1:
            return True  # all of its sort are cabled so
        if 2 * lacking < self.total:
            return False
        usual_sorts = {sort_of(example) for example in self._examples}
        names_tell = 2 * len(usual_sorts) <= len(self._examples) + 1
        if names_tell and not any(map(self._is_usual, namesakes)):
            return True
        if self.tally[pattern] > 1 and len(pattern) > 2 and len(set(pattern)) == 1:
            return True  # chance does not thin several switches' uplinks evenly
        host_ports = {link.a.number for link in self.shape.graph.host_links[switch]}
        return 2 * len(host_ports.intersection(self._agreed_ports(None))) >= lacking


class _Unlisted(Port):
    """A dump lists no empty ports, and a check must not add one to the fabric. So these are equal by their place."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Port) and (other.node, other.number) == (self.node, self.number)

    def __hash__(self) -> int:
        return hash((self.node, self.number))


def _empty_port(switch: Node, number: int) -> Port | None:
    port = switch.cable_port(number) or _Unlisted(switch, number)
    return port if port.peer is None and number <= switch.num_ports else None


def _without_uplinks(shape: Shape, tier: int, judges: list[_Judge]) -> list[Gap]:
    """Spines that have lost every uplink, and so are in no group. A leaf without any is only an edge switch."""
    alone = [switch for switch in shape.tiers[tier] if not shape.above[switch]]
    if tier == 0 or not alone:
        return []
    usual = _commonest(judge.total for judge in judges)
    sorts = {sort_of(switch) for judge in judges for switch in judge.group.lower}
    return [Gap(switch, None, None, usual) for switch in alone if sort_of(switch) in sorts for _ in range(usual)]


def _short_groups(tier: int, judges: list[_Judge]) -> list[ShortGroup]:
    """Groups are alike if their switches are of one sort, with as many cables between each two."""
    alike: dict[object, list[Group]] = defaultdict(list)
    for judge in judges:
        if judge.pattern:
            alike[sort_of(judge.group.lower[0]), max(judge.pattern)].append(judge.group)
    short = []
    for groups in alike.values():
        short += _fewer(groups, tier + 1, [(group.upper, group.lower) for group in groups], share=0.5)
        # A spine that its cores lack is one that its pod lacks, and a small pod is by design.
        if tier == 0:
            short += _fewer(groups, tier, [(group.lower, group.upper) for group in groups], share=0.25)
    return short


def _fewer(groups: list[Group], tier: int, sides: list[_Sides], share: float) -> list[ShortGroup]:
    """Those that lack one switch, or up to that share. A size that many have is a design."""
    counts = [len(counted) for counted, _ in sides]
    usual, tally = _commonest(counts), Counter(counts)
    if 2 * tally[usual] < len(groups):
        return []
    return [
        ShortGroup(group, tier, neighbours, count, usual)
        for group, count, (_, neighbours) in zip(groups, counts, sides, strict=True)
        if 0 < usual - count <= max(1, share * usual) and tally[count] <= max(1, len(groups) / 5)
    ]


def _across_tiers(shape: Shape) -> list[Stray]:
    """Cables within a tier, or past one. A leaf that has no other way up was put there on purpose."""
    tiers = [frozenset(tier) for tier in shape.tiers]
    strays = []
    for tier, switches in enumerate(shape.tiers):
        wrong = tiers[tier].union(*tiers[tier + 2 :])
        for switch in switches:
            peers = shape.graph.peers[switch]
            if wrong.isdisjoint(peers):
                continue
            for peer in filter(wrong.__contains__, peers):
                other = shape.tier_of[peer]
                is_edge = any(shape.tier_of[end] == 0 and not shape.above[end] for end in (switch, peer))
                if is_edge or (other == tier and peer.guid < switch.guid):
                    continue
                second = "another" if other == tier else "a"
                reason = f"the cable joins a {shape.tier_name(tier)} to {second} {shape.tier_name(other)}"
                strays += [Stray(_from(switch, link), reason) for link in peers[peer] if not link.is_internal]
    return strays


def _unexplained(gaps: list[Gap], strays: list[Stray]) -> list[Gap]:
    """A cable that was moved leaves a gap at the end that stayed. Each stray takes one such gap as its own."""
    left = dict(enumerate(gaps))
    by_switch: dict[Node | None, list[int]] = defaultdict(list)
    by_upper: dict[Node | None, list[int]] = defaultdict(list)
    for index, gap in left.items():
        by_switch[gap.switch].append(index)
        by_upper[gap.upper].append(index)
    for near in (by_switch, by_upper):
        for stray in sorted(strays, key=lambda stray: stray.needs_gap):
            fitting = [index for end in stray.link for index in near[end.node.box] if index in left]
            if fitting and stray.gap is None:
                stray.gap = left.pop(fitting[0])
    return list(left.values())


def _certain(gaps: list[Gap], hidden: Counter[Node]) -> list[Gap]:
    """Each of a switch's ports that was not read may hold one of the uplinks that it seems to lack."""
    unread = hidden.copy()
    certain = []
    for gap in sorted(gaps, key=_is_known_down):
        if unread[gap.switch]:
            unread[gap.switch] -= 1
        else:
            certain.append(gap)
    return certain


def _is_known_down(gap: Gap) -> bool:
    return gap.port is not None and gap.port.state is not None and not gap.port.is_linked
