"""Finds names by many lists and patterns, without holding each pattern against each name."""

from __future__ import annotations

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cached_property

from ibmad.fabric.hostlist import expand

_RUN = 3


def is_pattern(text: str) -> bool:
    """Whether it may stand for other names than itself."""
    return re.search(r"[*?\[,]", text) is not None


def _runs(text: str) -> set[str]:
    return {text[start : start + _RUN] for start in range(len(text) - _RUN + 1)}


class NameIndex:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    @cached_property
    def _by_run(self) -> dict[str, list[str]]:
        """The names that hold each run of characters."""
        by_run: dict[str, list[str]] = {}
        for name in self._names:
            for run in _runs(name):
                by_run.setdefault(run, []).append(name)
        return by_run

    def matching(self, text: str) -> list[str]:
        """`text` is as NameFilter takes it."""
        return [name for term in expand(text, blanks=False) for name in self._matching_term(term)]

    def _matching_term(self, term: str) -> list[str]:
        pieces = re.split(r"[*?]", term)
        if len(pieces) == 1:
            return [term] if term in self._names else []
        holders = [self._by_run.get(run, []) for piece in pieces for run in _runs(piece)]
        return [name for name in min(holders, key=len, default=self._names) if fnmatchcase(name, term)]
