"""Finds a tree's roots, and ranks the switches down from them.

Hosts do not tell a leaf: leaves stand empty, and spines carry management hosts. What tells a root is that it reaches
most adapters in fewer hops than any other switch. A ranking counts only if the result looks like a tree.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from itertools import islice
from operator import or_

from ibmad.fabric.model import Fabric, Link, Node, spread
from ibmad.fabric.peers import LARGE, mean

MOST = 0.75
"""The share of the adapters that a root reaches, and that a tree has on its leaves."""
_MOST_HOPS = 4
_LINKS_PER_HOST = 4
"""A switch with so many links to switches for each of its hosts may be a root."""

_FEWEST_BELOW, _SHARE_BELOW = 8, 0.2
"""So many switches without hosts below the leaves are a design, and not spines that have lost their way up."""

Ranks = dict[Node, int]
"""Each switch's tier. Leaves are 0."""


class Graph:
    """The switches, with the links between them and the number of adapters on each.

    With `director_of`, one chip stands for all of a director's, and the links between them are left out.
    """

    def __init__(self, fabric: Fabric, director_of: Mapping[Node, Node] | None = None) -> None:
        stands_for = {switch: switch.box for switch in fabric.nodes} | dict(director_of or {})
        self.directors = set(director_of.values()) if director_of else set()
        self.peers: dict[Node, dict[Node, list[Link]]] = {stands_for[switch]: {} for switch in fabric.boxes}
        self.host_links: dict[Node, list[Link]] = {switch: [] for switch in self.peers}
        self.loopbacks: list[Link] = []
        peers = self.peers
        for link in fabric.links():
            near, far = stands_for[link.a.node], stands_for[link.b.node]
            if not far.is_switch:
                if near.is_switch and far.is_host:
                    self.host_links[near].append(link)
            elif near is far:
                if near not in self.directors:
                    self.loopbacks.append(link)
            elif far in peers[near]:
                peers[near][far].append(link)
            elif far in peers:
                peers[near][far] = peers[far][near] = [link]
        self.hosts = {switch: len(links) for switch, links in self.host_links.items() if links}
        if not self.directors.issuperset(self.hosts):
            # A director is cabled as a spine, however many hosts its line cards hold.
            self.hosts = {switch: count for switch, count in self.hosts.items() if switch not in self.directors}
        self.host_count = sum(self.hosts.values())

    def filled(self, switches: Collection[Node]) -> set[Node]:
        """Those with a large part of the hosts that the fullest has. Spines and cores may hold a few."""
        few = LARGE * max((self.hosts.get(switch, 0) for switch in switches), default=0)
        return {switch for switch in switches if self.hosts.get(switch, 0) > few}


def components(graph: Graph, own: list[Node], others: set[Node]) -> dict[Node, Node]:
    """For each of `own`, the first of those that it is joined to through `others`."""
    own_set = set(own)
    links = {switch: others.intersection(graph.peers[switch]) for switch in own}
    links |= {switch: own_set.intersection(graph.peers[switch]) for switch in others}
    first: dict[Node, Node] = {}
    for switch in own:
        if switch not in first:
            first |= dict.fromkeys(spread([switch], links), switch)
    return first


def leaves_of_any_shape(graph: Graph) -> list[Node]:
    """The leaves of a fabric that is no tree but has them, as a Dragonfly+ or two trees that are joined."""
    filled = graph.filled(graph.peers)
    leaves = [switch for switch in graph.peers if switch in filled]
    leaves = [leaf for leaf in leaves if 2 * len(filled.intersection(graph.peers[leaf])) < len(graph.peers[leaf])]
    return leaves if sum(graph.hosts[leaf] for leaf in leaves) >= MOST * graph.host_count else []


def ranks_unaided(graph: Graph) -> Ranks | None:
    """None for a fabric that is no tree."""
    if len(graph.peers) == 1:
        return dict.fromkeys(graph.peers, 0)
    best, most_level = None, 0
    for roots in _likely_roots(graph):
        depths = _depths(graph, roots)
        leaf_depth, level = _leaf_depth(graph, depths)
        if leaf_depth and _has_a_tier_below(graph, depths, leaf_depth):
            return None
        if level > most_level:
            ranks = _ranks(graph, depths, leaf_depth)
            if _is_tree(graph, ranks):
                best, most_level = ranks, level
        if most_level == graph.host_count:
            break
    if best is None:
        # In a small tree, a few cuts leave no spine that reaches most adapters.
        spines = {peer for leaf in graph.hosts for peer in graph.peers[leaf] if peer not in graph.hosts}
        return ranks_below(graph, spines) or ranks_below(graph, _side_with_fewer_hosts(graph))
    return best


def _side_with_fewer_hosts(graph: Graph) -> list[Node]:
    """The spines of a tree of two tiers, even if they hold storage and each reaches only some leaves."""
    steps = spread(list(graph.hosts)[:1], graph.peers)
    if any(steps[switch] == steps[peer] for switch in steps for peer in graph.peers[switch]):
        return []
    sides = [[switch for switch in steps if steps[switch] % 2 == side] for side in (0, 1)]
    return min(sides, key=lambda side: sum(graph.hosts.get(switch, 0) for switch in side))


def ranks_below(graph: Graph, roots: Collection[Node]) -> Ranks | None:
    """None if these are not the roots of a tree."""
    if len(graph.peers) == 1:
        return dict.fromkeys(graph.peers, 0)
    depths = _depths(graph, roots)
    leaf_depth, _ = _leaf_depth(graph, depths)
    ranks = _ranks(graph, depths, leaf_depth)
    return ranks if _is_tree(graph, ranks) else None


def _likely_roots(graph: Graph) -> Iterator[list[Node]]:
    """The first switches to reach most adapters; then, as one pod may hold most, the first to reach all."""
    shares = [MOST, 1.0]
    for reached in islice(_adapters_reached(graph), _MOST_HOPS):
        while shares:
            roots = [switch for switch, count in reached.items() if count >= shares[0] * graph.host_count]
            if not roots:
                break
            shares.pop(0)
            bare = [root for root in roots if graph.hosts.get(root, 0) * _LINKS_PER_HOST <= len(graph.peers[root])]
            yield bare or roots
        if not shares:
            return


def _adapters_reached(graph: Graph) -> Iterator[dict[Node, int]]:
    """For 1, 2, ... hops, the adapters at the end of a walk of just that length. A stray link then makes no root."""
    reach = dict.fromkeys(graph.peers, 0)
    with_hosts: dict[int, int] = {}
    for bit, (switch, count) in enumerate(graph.hosts.items()):
        reach[switch] = 1 << bit
        with_hosts[count] = with_hosts.get(count, 0) | 1 << bit
    while True:
        reach = {switch: reduce(or_, map(reach.__getitem__, peers), 0) for switch, peers in graph.peers.items()}
        adapters = {
            bits: sum(count * (bits & mask).bit_count() for count, mask in with_hosts.items())
            for bits in set(reach.values())
        }
        yield {switch: adapters[bits] for switch, bits in reach.items()}


def _depths(graph: Graph, roots: Collection[Node]) -> dict[Node, int]:
    depths = spread(roots, graph.peers)
    for switch in graph.hosts.keys() & depths.keys():
        # One cable to a root lifts a leaf to the depth of its own spines.
        depth, peers = depths[switch], graph.peers[switch]
        beside = [peer for peer in peers if depths[peer] == depth and peer not in graph.hosts]
        if depth and 2 * len(beside) >= len(peers):
            depths[switch] += 1
    return depths


def _leaf_depth(graph: Graph, depths: dict[Node, int]) -> tuple[int, int]:
    """The depth that has most adapters, and their number."""
    adapters: Counter[int] = Counter()
    for switch, count in graph.hosts.items():
        adapters[depths.get(switch, 0)] += count
    return max(adapters.items(), key=lambda entry: entry[::-1], default=(0, 0))


def _has_a_tier_below(graph: Graph, depths: dict[Node, int], leaf_depth: int) -> bool:
    """As where directors are the leaves: their own spines hang below the chips that hold both hosts and uplinks."""
    below = [switch for switch, depth in depths.items() if depth > leaf_depth and switch not in graph.hosts]
    return len(below) >= max(_FEWEST_BELOW, _SHARE_BELOW * len(graph.peers))


def _ranks(graph: Graph, depths: dict[Node, int], leaf_depth: int) -> Ranks:
    ranks = dict.fromkeys(graph.peers, 0)
    leaf_count = sum(depth == leaf_depth for depth in depths.values())
    for switch, depth in depths.items():
        peers, has_hosts = graph.peers[switch], switch in graph.hosts
        if depth > leaf_depth:
            # What seems to hang below the leaves has lost its way up, unless it is an edge switch with hosts.
            leaves = sum(depths[peer] == leaf_depth for peer in peers)
            if not has_hosts or leaves > max(1, leaf_count / 2):
                ranks[switch] = min(depth - leaf_depth, leaf_depth)
        elif depth < leaf_depth:
            is_leaf_on_a_core = has_hosts and depth > 0 and all(depths[peer] < depth for peer in peers)
            if not is_leaf_on_a_core:
                ranks[switch] = leaf_depth - depth
    return ranks


def _is_tree(graph: Graph, ranks: Ranks) -> bool:
    """Most adapters are on leaves, most links join two tiers, and those links alone hold the fabric together."""
    on_leaves = {switch: count for switch, count in graph.hosts.items() if ranks[switch] == 0}
    if not on_leaves or not any(ranks.values()):
        return False
    tiers: dict[int, set[Node]] = {}
    for switch, rank in ranks.items():
        tiers.setdefault(rank, set()).add(switch)
    upright = {switch: peers.keys() - tiers[ranks[switch]] for switch, peers in graph.peers.items()}
    upright_pairs, pairs = sum(map(len, upright.values())), sum(map(len, graph.peers.values()))
    if upright_pairs == pairs:
        above = [count for switch, count in graph.hosts.items() if ranks[switch]]
        are_fuller = sum(on_leaves.values()) > sum(above) and mean(on_leaves.values()) >= 2 * mean(above)
        return are_fuller or sum(on_leaves.values()) >= MOST * graph.host_count
    if 3 * upright_pairs < 2 * pairs:
        return False
    if all(len(peers) == 2 for peers in graph.peers.values()):
        return False  # a ring, which would pass for a tree with one stray cable
    joined = spread([max(upright, key=lambda switch: len(upright[switch]))], upright)
    edges = {leaf for leaf in on_leaves if not upright[leaf]}
    joined = spread(joined, {switch: edges.intersection(peers) for switch, peers in graph.peers.items()})
    return sum(count for leaf, count in on_leaves.items() if leaf in joined) >= MOST * graph.host_count
