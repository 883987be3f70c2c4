"""From a row of PM_INFO to a port's counters."""

from __future__ import annotations

from collections.abc import Sequence

from ibmad.fabric.counters import Counters
from ibmad.formats.db_csv.sections import Section, number
from ibmad.wire.perf import COUNTER_LABELS, COUNTERS, PortCounters

_FULL = (1 << 64) - 1
_NO_COUNT = {"-1", "0xfffffffffffffffe"}
"""No counter has these values: they can only mark one that was not read."""


class CounterColumns:
    """Each counter is taken from its 64-bit column where that has a value, and else from the narrow one."""

    def __init__(self, section: Section) -> None:
        self.names: list[str] = []
        self._sources: list[list[tuple[int, int]]] = []
        """For each of COUNTERS, widest first: the place in `names`, and the value at which it stops."""
        for counter in COUNTERS:
            label = COUNTER_LABELS[counter]
            stops = {f"{label}Extended": _FULL, f"{label}Ext": _FULL, label: _narrow_stop(counter)}
            self._sources.append([])
            for column in filter(section.has, stops):
                self._sources[-1].append((len(self.names), stops[column]))
                self.names.append(column)

    def counters_of(self, cells: Sequence[str]) -> Counters:
        """From one cell for each of `names`."""
        counts, saturated = [], []
        for counter, sources in zip(COUNTERS, self._sources, strict=True):
            count = None
            for place, stop in sources:
                count = _count(cells[place])
                if count == stop:
                    saturated.append(counter)
                if count is not None:
                    break
            counts.append(count)
        return Counters.from_counts(counts, tuple(saturated))


def _count(cell: str) -> int | None:
    if cell == "0":  # most are
        return 0
    return None if cell.strip().lower() in _NO_COUNT else number(cell, 64)


def _narrow_stop(counter: str) -> int:
    return (1 << PortCounters.mask_of(counter).bit_count()) - 1 if counter in PortCounters.FIELDS else _FULL
