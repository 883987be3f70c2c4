"""How evenly one switch's table spreads goals over its shortest ways. A goal's leaf is the switch at its cable."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_PORTS = 256


def shares(ports: Array, is_way: Array, port_of_goal: Array, leaf_of_goal: Array) -> tuple[Array, Array]:
    """For each of these ports, the goals that it carries and its fair share of them.

    `is_way` tells, by port and leaf, whether the port is on a shortest way. A leaf with only one such does not count.
    """
    actual, fair = np.zeros((2, len(ports)))
    ways = is_way.sum(axis=0, dtype=np.uint8)
    is_way = is_way & (ways > 1)
    is_choice = is_way.any(axis=1)
    if is_choice.any():
        is_way = is_way[is_choice]
        carried = _goals_by_leaf(port_of_goal, leaf_of_goal, ports[is_choice], len(ways))
        carried *= is_way
        actual[is_choice] = carried.sum(axis=1)
        share_by_leaf = carried.sum(axis=0) / np.maximum(ways, 1)
        fair[is_choice] = (share_by_leaf * is_way).cumsum(axis=1)[:, -1]  # unlike `sum`, it adds in a fixed order
    return actual, fair


def _goals_by_leaf(port_of_goal: Array, leaf_of_goal: Array, ports: Array, leaf_count: int) -> Array:
    """By each of these ports and by leaf, how many of the leaf's goals a table sends that way."""
    row_of_port = np.full(_PORTS, len(ports))  # one more row takes the other ports
    row_of_port[ports] = np.arange(len(ports))
    places = (row_of_port * leaf_count).take(port_of_goal) + leaf_of_goal
    return np.bincount(places, minlength=(len(ports) + 1) * leaf_count).reshape(-1, leaf_count)[:-1]
