"""Lists of names such as `gpu[001-016],login1`.

ClusterShell reads and writes the ranges. It is given digits alone, since in a name it would take `@`, `!`, `&`, `^`
and `*` for its own operators, and run the site's commands to look up groups.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from itertools import product
from math import prod

from ibmad.errors import InputError
from ibmad.fabric.hosts import host_name
from ibmad.fabric.model import Node
from ibmad.fabric.switch_names import short_form
from ibmad.text import natural

MOST_NAMES = 100_000
"""Twice as many as a subnet has LIDs."""
MOST_CHARACTERS = 255
"""Of one name."""

_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_FINAL_NUMBER = re.compile(r"(.*?)([0-9]{1,18})")
_PLAIN_NAME = re.compile(r"[^\s,\[\]'\"]+")


class TooManyNamesError(InputError):
    """A list that is well formed, and far past a subnet's size."""


def expand(text: str, *, blanks: bool = True) -> list[str]:
    """Each name once, in the order given. Commas part names, and so do blanks unless `blanks` is false."""
    terms = [_BRACKETS.split(term) for term in _terms(text, blanks=blanks)]
    if not terms:
        raise InputError("the list is empty: give names such as gpu[001-016],login1")
    if sum(prod(map(_size, parts[1::2])) for parts in terms) > MOST_NAMES:
        raise TooManyNamesError(f"{text[:60]!r} stands for over {MOST_NAMES:,} names, more than a subnet can hold")
    return list(dict.fromkeys(name for parts in terms for name in _names(parts)))


def _terms(text: str, *, blanks: bool) -> list[str]:
    if re.search(r"[\[\]]", _BRACKETS.sub("", text)):
        raise InputError(f"the brackets in {text[:60]!r} do not pair: write a list as gpu[001-016],login1")
    separators = r",\s" if blanks else ","
    terms = re.findall(rf"(?:\[[^\]]*\]|[^\[{separators}])+", text)
    return [term.strip() for term in terms if term.strip()]


def _size(ranges: str) -> int:
    """Counted here, because ClusterShell makes every number as it reads a range."""
    size = 0
    for part in ranges.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(f"{part[:40]!r} is not a range: in brackets, write numbers and rising ranges, as [1-4,7]")
        size += int(match[2] or match[1]) - int(match[1]) + 1
    return size


def _names(parts: list[str]) -> Iterable[str]:
    """`parts` are text and ranges by turns."""
    choices = [_numbers(part) if index % 2 else [part] for index, part in enumerate(parts)]
    if sum(len(choice[-1]) for choice in choices) > MOST_CHARACTERS:
        raise InputError(f"the name that starts {parts[0][:40]!r} has over {MOST_CHARACTERS} characters")
    return map("".join, product(*choices))


def _numbers(ranges: str) -> list[str]:
    from ClusterShell.RangeSet import RangeSet, RangeSetParseError  # off the start-up path

    try:
        return list(RangeSet("".join(ranges.split())).striter())
    except RangeSetParseError:
        raise InputError(f"the ends of a range in [{ranges[:40]}] differ in their padding: write [01-16]") from None


def fold(names: Iterable[str]) -> str:
    """`gpu[001-003],login1`. Only a final number is folded, since Slurm before 23.11 reads nothing after a bracket.

    A name that would read as several, or that cannot be printed, is put in quotes and never folded.
    """
    from ClusterShell.RangeSet import RangeSet  # off the start-up path

    terms = []
    numbers: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        if not (_PLAIN_NAME.fullmatch(name) and name.isprintable()):
            terms.append(repr(name))
        elif match := _FINAL_NUMBER.fullmatch(name):
            numbers.setdefault(match[1], []).append(match[2])
        else:
            terms.append(name)
    for stem, found in numbers.items():
        terms.append(stem + found[0] if len(found) == 1 else f"{stem}[{RangeSet.fromlist(found)}]")
    return ",".join(sorted(terms, key=natural))


class NameFilter:
    """Names, lists and patterns with `*` and `?`, parted by commas, in any letter case: `gpu[01-16],ai400x-*`."""

    def __init__(self, text: str) -> None:
        self.text = text
        terms = [term.casefold() for term in expand(text, blanks=False)]
        self._names = {text.strip().casefold(), *terms}
        patterns = [translate(term) for term in terms if "*" in term or "?" in term]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def matches(self, node: Node) -> bool:
        """By its whole name, its own description, its host's name with or without the domain, or its switch's."""
        names = {node.name, node.description, node.short_name, (host_name(node) or "").partition(".")[0]}
        names.add(short_form(node.name))
        return any(self.matches_name(name) for name in names if name)

    def matches_name(self, name: str) -> bool:
        name = name.strip().casefold()
        return name in self._names or bool(self._pattern and self._pattern.match(name))

    def __str__(self) -> str:
        return self.text
