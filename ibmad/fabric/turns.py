"""Finds cycles among turns. A turn is a path's step from one channel or lane to the next: first << 32 | second."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TURN_SHIFT = 32
_SECOND_MASK = (1 << TURN_SHIFT) - 1


def as_turns(first: Array, second: Array) -> Array:
    return np.asarray(first.astype(np.int64) << TURN_SHIFT | second)


def split_turn(turn: int) -> tuple[int, int]:
    return turn >> TURN_SHIFT, turn & _SECOND_MASK


def in_cycles(turns: Array) -> Array:
    """What is left after dropping, again and again, each turn that nothing leads to or on from."""
    while True:
        firsts = turns >> TURN_SHIFT
        seconds = turns & _SECOND_MASK
        kept = np.isin(firsts, seconds) & np.isin(seconds, firsts)
        if kept.all():
            return turns
        turns = turns[kept]


def one_cycle(turns: Array) -> list[int]:
    """The channels or lanes of a cycle in their order; empty if there is none."""
    predecessors: dict[int, list[int]] = {}
    for turn in turns.tolist():
        first, second = split_turn(turn)
        predecessors.setdefault(second, []).append(first)
    try:
        TopologicalSorter(predecessors).prepare()
    except CycleError as error:
        _message, cycle = error.args
        return list(cycle[:-1])  # graphlib repeats the first at the end
    return []
