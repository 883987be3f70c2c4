"""A fabric's shape, from its cables alone: tiers, pods, directors and oversubscription."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.elements import by_chassis
from ibmad.fabric.model import Fabric, Link, Node, spread
from ibmad.fabric.names.lookup import Roots, find_roots
from ibmad.fabric.peers import mean
from ibmad.fabric.shape.meshes import grid_of, is_grid, ring_of
from ibmad.fabric.shape.ranking import Graph, components, ranks_below, ranks_unaided
from ibmad.text import natural

_CORE = 2


class CabledGroup(NamedTuple):
    """Switches of two neighbouring tiers that are cabled to each other: a pod, or spines with their cores."""

    lower: list[Node]
    upper: list[Node]


class Director(NamedTuple):
    """A chassis of several switch chips."""

    name: str
    chips: list[Node]
    spine_chips: list[Node]
    """Those that only join the others."""

    @property
    def line_chips(self) -> list[Node]:
        return [chip for chip in self.chips if chip not in self.spine_chips]


class Capacity(NamedTuple):
    """The data rates of one tier's links, summed. A sum is None where the rate of one of its links is unknown."""

    down_gbps: float | None
    up_gbps: float | None

    @property
    def oversubscription(self) -> float | None:
        if self.down_gbps is None or not self.up_gbps:
            return None
        return self.down_gbps / self.up_gbps


class Shape:
    """How a fabric's switches are arranged. A fabric that is no tree has no tiers and no pods."""

    def __init__(self, fabric: Fabric, graph: Graph, ranks: Mapping[Node, int] | None) -> None:
        self.fabric = fabric
        """The fabric that has this shape."""
        self.graph = graph
        """@private The switches and the links between them."""
        self.directors: list[Director] = []
        """The large switches that are built of several chips."""
        self.outside = self
        """The same fabric with each director as one switch, which its first chip stands for."""
        self._is_tree = ranks is not None
        self.tier_of = dict(ranks or {})
        """Each switch's index in `tiers`."""
        self.tiers = _rows(self.tier_of)
        """Leaves first, each tier by name."""

    @property
    def kind(self) -> Literal["tree", "ring", "grid", "other"]:
        """ "tree", "ring" (even if cut once), "grid" (a mesh or torus in two dimensions) or "other"."""
        if self._is_tree:
            return "tree"
        if ring_of(self.graph.peers):
            return "ring"
        return "grid" if is_grid(self.layout, self.graph.peers) else "other"

    @cached_property
    def layout(self) -> list[list[Node]]:
        """The switches in rows: a tree's tiers from the top down, a ring in one row, and any other as a grid."""
        if self._is_tree:
            return self.tiers[::-1]
        if ring := ring_of(self.graph.peers):
            return [ring]
        return grid_of(self.graph.peers)

    @property
    def roots(self) -> list[Node]:
        """The switches of the top tier."""
        return self.tiers[-1] if self.tiers else []

    def tier_name(self, tier: int) -> str:
        """What a switch of this tier is called. Tier 0 is "leaf"."""
        return ("leaf", "spine", "core")[tier] if tier <= _CORE else f"tier-{tier + 1} switch"

    @cached_property
    def above(self) -> dict[Node, frozenset[Node]]:
        """The switches of the next tier that each switch is cabled to."""
        tiers = [*map(frozenset, self.tiers), frozenset[Node]()]
        return {switch: tiers[tier + 1].intersection(self.graph.peers[switch]) for switch, tier in self.tier_of.items()}

    @cached_property
    def groups(self) -> list[list[CabledGroup]]:
        """For each tier but the top one, its groups with the tier above."""
        if len(self.tiers) == 2:
            leaves, spines = self.tiers
            return [[CabledGroup([leaf for leaf in leaves if self.above[leaf]], spines)]]
        return [_groups(lower, upper, self.above) for lower, upper in pairwise(self.tiers)]

    @property
    def pods(self) -> list[CabledGroup]:
        """Leaves with their spines. A tree of two tiers is one pod."""
        return self.groups[0] if self.groups else []

    def name_of(self, switch: Node) -> str:
        """The name of a switch of `outside`, which may stand for a director."""
        return next((director.name for director in self.directors if director.chips[0] is switch), switch.label)

    def capacity(self, tier: int) -> Capacity:
        """Sums the rates of a tier's links, down and up. Hosts count as below their switch, in any tier."""
        down: list[Link] = []
        up: list[Link] = []
        for switch in self.tiers[tier]:
            down += self.graph.host_links[switch]
            for peer, links in self.graph.peers[switch].items():
                if self.tier_of[peer] < tier:
                    down += links
                elif self.tier_of[peer] > tier:
                    up += links
        return Capacity(_gbps(down), _gbps(up))

    def rows(self) -> list[list[Node]]:
        """For drawing: the tiers, each ordered by what is below it. With no tree, rows by distance from the hosts."""
        peers = self.graph.peers
        rows = [list(tier) for tier in self.tiers]
        if not rows:
            rows = _rows(dict.fromkeys(peers, 0) | spread(self.graph.hosts, peers))
        for below, row in pairwise(rows):
            place = {switch: index for index, switch in enumerate(below)}
            row.sort(key=lambda switch: mean([place[peer] for peer in peers[switch] if peer in place]))
        return rows


def shape_of(fabric: Fabric, roots: Roots = ()) -> Shape:
    """Works out the fabric's shape from its cables.

    `roots` overrules the search for the top tier: switches, their GUIDs or names, patterns or lists of names.
    """
    graph = Graph(fabric)
    top = find_roots(fabric, roots) if roots else None
    directors = _directors(graph)
    if not directors:
        shape = _ranked(fabric, graph, top)
    else:
        director_of = {chip: director.chips[0] for director in directors for chip in director.chips}
        outside = _ranked(fabric, Graph(fabric, director_of), top and {director_of.get(root, root) for root in top})
        shape = _with_chips(outside, graph, directors) if outside.tiers else _ranked(fabric, graph, top)
        shape.directors, shape.outside = directors, outside
    if top and not shape.tiers:
        raise InputError("the fabric is no tree below these roots: name the switches of the top tier, or none")
    return shape


def _ranked(fabric: Fabric, graph: Graph, roots: set[Node] | None) -> Shape:
    if roots:
        return Shape(fabric, graph, ranks_below(graph, roots))
    shape = Shape(fabric, graph, ranks_unaided(graph))
    if len(shape.tiers) > 1 and (moved := _leaves_and_cores_told_apart(shape)):
        return Shape(fabric, graph, shape.tier_of | moved)
    return shape


def _with_chips(outside: Shape, graph: Graph, directors: list[Director]) -> Shape:
    """A director's line chips take its tier, and its spine chips the next."""
    ranks = dict(outside.tier_of)
    for director in directors:
        tier = ranks[director.chips[0]]
        ranks |= dict.fromkeys(director.chips, tier) | dict.fromkeys(director.spine_chips, tier + 1)
    return Shape(outside.fabric, graph, ranks)


def _directors(graph: Graph) -> list[Director]:
    found = (_director(graph, _named_first(chips)) for chips in by_chassis(graph.peers) if len(chips) > 1)
    return sorted(filter(None, found), key=lambda director: natural(director.chips[0].name))


def _named_first(chips: list[Node]) -> list[Node]:
    """The first chip gives the director its name, so it is not one that has lost its own."""
    return sorted(_by_name(chips), key=lambda chip: not chip.chip)


def _director(graph: Graph, chips: list[Node]) -> Director | None:
    """Its chips are on two sides, and the line chips' side has the cables to other boxes."""
    own = set(chips)
    inside = {chip: own.intersection(graph.peers[chip]) for chip in chips}
    steps = spread([max(chips, key=lambda chip: len(inside[chip]))], inside)
    if len(steps) == 1:
        return None

    def cables_out(side: list[Node]) -> int:
        return sum(len(graph.host_links[chip]) + len(graph.peers[chip]) - len(inside[chip]) for chip in side)

    sides = [[chip for chip in chips if chip in steps and steps[chip] % 2 == side] for side in (0, 1)]
    return Director(chips[0].short_name, chips, min(sides, key=cables_out))


def _leaves_and_cores_told_apart(shape: Shape) -> dict[Node, int]:
    """The right tiers of switches that distances rank wrongly, since empty leaves and cores both hang on spines.

    A core joins pods that no filled leaf joins. Where that cannot tell, a leaf uses the ports that filled leaves do.
    """
    graph, (leaves, spines), cores = shape.graph, shape.tiers[:2], shape.tiers[_CORE : _CORE + 1]
    filled = graph.filled(leaves)
    if len(filled) == len(leaves) and not cores:
        return {}
    pod_of = components(graph, spines, filled)
    pods_in_use = {pod_of[spine] for leaf in filled for spine in shape.above[leaf]}

    def ports_to_spines(switch: Node) -> frozenset[int]:
        links = (link for peer, links in graph.peers[switch].items() if peer in pod_of for link in links)
        return frozenset(link.a.number if link.a.node.box is switch else link.b.number for link in links)

    leaves_ports = {ports_to_spines(leaf) for leaf in leaves if leaf in graph.hosts}

    def is_like_a_leaf(switch: Node) -> bool:
        own = ports_to_spines(switch)
        return any(own <= ports and 2 * len(own) > len(ports) for ports in leaves_ports)

    def is_core(switch: Node) -> bool:
        pods = Counter(pod_of[spine] for spine in shape.above[switch] if pod_of[spine] in pods_in_use)
        if len(pods) > 1:
            return 2 * max(pods.values()) <= pods.total()
        has_one_link = len(shape.above[switch]) == 1 and switch not in graph.hosts
        return has_one_link and bool(cores) and not is_like_a_leaf(switch)

    if len(pods_in_use) > 1:
        return {leaf: _CORE for leaf in leaves if leaf not in filled and is_core(leaf)}
    if len(shape.tiers) == _CORE + 1 and all(map(is_like_a_leaf, cores[0])):
        return dict.fromkeys(cores[0], 0)
    return {}


def _groups(lower: list[Node], upper: list[Node], above: Mapping[Node, frozenset[Node]]) -> list[CabledGroup]:
    """Each switch goes where most of its neighbours are, so that one stray cable does not merge two groups."""
    patterns = Counter(above[switch] for switch in lower if above[switch])
    group_of: dict[Node, int] = {}
    votes: dict[Node, Counter[int]] = {switch: Counter() for switch in upper}
    commonest_first = sorted(patterns, key=lambda pattern: -patterns[pattern] * len(pattern))
    for group, pattern in enumerate(commonest_first):
        new = pattern.difference(group_of)
        known = Counter(group_of[switch] for switch in pattern - new)
        if known and max(known.values()) >= len(new):
            group = _winner(known)
        group_of |= dict.fromkeys(new, group)
        for switch in pattern:
            votes[switch][group] += patterns[pattern]
    group_of = {switch: _winner(tally) for switch, tally in votes.items() if tally}

    def home_of(pattern: frozenset[Node]) -> int:
        """On a tie, where the fewest others are: there it would be missed."""
        tally = Counter(map(group_of.__getitem__, pattern))
        if len(tally) == 1:
            return _winner(tally)
        return min((-tally[group_of[switch]], votes[switch].total(), group_of[switch]) for switch in pattern)[-1]

    home = {pattern: home_of(pattern) for pattern in patterns}

    groups: dict[int, CabledGroup] = {}
    for switch in lower:
        if above[switch]:
            groups.setdefault(home[above[switch]], CabledGroup([], [])).lower.append(switch)
    for switch, group in group_of.items():
        if group in groups:
            groups[group].upper.append(switch)
    return list(groups.values())


def _winner(votes: Counter[int]) -> int:
    return max(sorted(votes), key=votes.__getitem__)


def _by_name(switches: Iterable[Node]) -> list[Node]:
    return sorted(switches, key=lambda switch: natural(switch.name))


def _rows(ranks: Mapping[Node, int]) -> list[list[Node]]:
    rows: list[list[Node]] = [[] for _ in range(max(ranks.values(), default=-1) + 1)]
    for switch in _by_name(ranks):
        rows[ranks[switch]].append(switch)
    return rows


def _gbps(links: list[Link]) -> float | None:
    rates = Counter(link.rate for link in links)
    if not all(rate.data_gbps for rate in rates):
        return None
    return sum((rate.data_gbps or 0) * count for rate, count in rates.items())
