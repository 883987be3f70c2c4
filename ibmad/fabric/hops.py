"""Distances between switches, to many goals at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

NO_WAY = -1
_WORD = 64


def hops_to(goals: NDArray[Any], near: NDArray[Any], far: NDArray[Any], switch_count: int) -> NDArray[np.int16]:
    """By switch and goal, the fewest steps over the links from `near` to `far`, or NO_WAY. Switches are numbers.

    It is a breadth-first search in which each goal has one bit, so that a word takes 64 searches a step further.
    """
    order = np.argsort(near)
    linked, first_links = np.unique(near[order], return_index=True)
    far = far[order]
    hops = np.full((switch_count, len(goals)), NO_WAY, np.int16)
    for first in range(0, len(goals), _WORD):
        some = goals[first : first + _WORD]
        columns = hops[:, first : first + _WORD]
        bits = np.uint64(1) << np.arange(len(some), dtype=np.uint64)
        frontier = np.zeros(switch_count, np.uint64)
        frontier[some] = bits
        reached = frontier.copy()
        distance = 0
        while len(rows := np.flatnonzero(frontier)):
            is_new = (frontier[rows, np.newaxis] & bits) != 0
            columns[rows] = np.where(is_new, distance, columns[rows])
            beside = np.zeros_like(frontier)
            beside[linked] = np.bitwise_or.reduceat(frontier[far], first_links)
            frontier = beside & ~reached
            reached |= frontier
            distance += 1
    return hops
