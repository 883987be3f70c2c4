"""The one rule by which anything is judged without a plan.

Peers are what stands in the same place in the fabric. Among them, what a small minority does is a fault, what a large
one does is a design, and what has no peers is not checked. Models and names may split peers into kinds, so that a
small minority is a design too, but nothing is ever compared only because of its name.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

LARGE = 0.25
"""A member follows a design if the others that do the same make up this share of the peers."""
FEW = 0.1
"""Nobody is told where a cable belongs if a greater share of the peers disagrees. It also bounds what chance does."""
NEARLY_ALL = 1 - FEW

M = TypeVar("M")
V = TypeVar("V", bound=Hashable)
Kind = Callable[[M], Hashable]
"""Splits peers, as by their names' pattern. None stands for no kind."""


def usual(values: Iterable[V], order: Callable[[V], Any] | None = None) -> V:
    """The commonest value. A tie goes to the greater, since things break more often than they improve."""
    return _commonest(Counter(values), order)


def agreed(values: Iterable[V]) -> V | None:
    """The value that nearly all have, if there is one."""
    tally = Counter(values)
    for value, count in tally.most_common(1):
        if tally.total() - count <= FEW * tally.total():
            return value
    return None


def is_design(alike: int, peers: int) -> bool:
    """Whether so many of the peers, all doing the same, are a large minority or more. One alone never is."""
    return alike - 1 >= LARGE * peers


def grouped(members: Iterable[M], key: Callable[[M], V]) -> dict[V, list[M]]:
    groups: dict[V, list[M]] = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return dict(groups)


class Departure(NamedTuple, Generic[V]):
    """How one member differs from its peers."""

    usual: V
    agreeing: int
    """How many of the peers have the usual value."""
    is_design: bool


def departures(
    values: Mapping[M, V], *kinds: Kind[M], order: Callable[[V], Any] | None = None
) -> dict[M, Departure[V]]:
    """Judges the members of one place by their values, and gives those that differ from their peers.

    Each is held against the first of the `kinds` in which it has company, or else against all.
    """
    if len(set(values.values())) < 2:
        return {}
    everyone = Counter(values.values())
    common = _commonest(everyone, order)

    def commonest_of(tally: Counter[V]) -> V:
        return common if tally[common] == max(tally.values()) else _commonest(tally, order)

    by_kind = [_by_kind(Counter((kind(member), value) for member, value in values.items())) for kind in kinds]
    found = {}
    for member, value in values.items():
        kin = (each.get(kind(member)) for kind, each in zip(kinds, by_kind, strict=True))
        peers = next((tally for tally in kin if tally and tally.total() > 1), everyone)
        if value != (own := commonest_of(peers)):
            found[member] = Departure(own, peers[own], is_design(peers[value], peers.total()))
        elif value != common:
            is_meant = peers[value] > 1 or is_design(everyone[value], everyone.total())
            found[member] = Departure(common, everyone[common], is_meant)
    return found


def _by_kind(tally: Counter[tuple[Hashable, V]]) -> dict[Hashable, Counter[V]]:
    by_kind: dict[Hashable, Counter[V]] = defaultdict(Counter)
    for (kind, value), count in tally.items():
        if kind is not None:
            by_kind[kind][value] = count
    return by_kind


def _commonest(tally: Counter[V], order: Callable[[V], Any] | None) -> V:
    return max(tally, key=lambda value: (tally[value], order(value) if order else value))


def mean(values: Collection[int]) -> float:
    """0 of nothing. The module `statistics` would add 2 ms to every audit."""
    return sum(values) / len(values) if values else 0
