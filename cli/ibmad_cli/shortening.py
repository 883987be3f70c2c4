"""Shortens names so that what tells them apart stays."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

from ibmad_cli.terminal import cells

GAP = "…"
_PART = re.compile(r"[\W_]*(?:mlx\d_\d+|HCA-\d+|[^\W_]+)|[\W_]+")
"""A word, with the punctuation before it."""


def shortened(names: Collection[str], width: int) -> dict[str, str]:
    """Each of these different names within the width, or whole if it would then read like another."""
    if all(cells(name) <= width for name in names):
        return {name: name for name in names}
    parts = {name: _PART.findall(name) for name in names}
    uses = Counter(part for own in parts.values() for part in set(own))
    short = {name: _without_common_parts(own, uses, width) for name, own in parts.items()}
    short |= {name: without_middle(name, width) for name in _confused(short)}
    return short | {name: name for name in _confused(short)}


def _confused(short: dict[str, str]) -> list[str]:
    uses = Counter(short.values())
    return [name for name, text in short.items() if uses[text] > 1]


def _without_common_parts(parts: list[str], uses: Counter[str], width: int) -> str:
    """Words go before parts that hold a number, and of each kind the commonest first. The last to go stays."""
    text = "".join(parts)
    if cells(text) <= width:
        return text
    kept = list(parts)
    order = sorted(range(len(parts)), key=lambda at: (not parts[at][-1].isalpha(), -uses[parts[at]], -at))
    for at in order[:-1]:
        kept[at] = GAP
        text = re.sub(f"{GAP}[{GAP}._-]*", GAP, "".join(kept))
        if cells(text) <= width:
            return text
    return without_middle(text, width)


def without_middle(name: str, width: int) -> str:
    """Most of the room goes to the end, where names are numbered."""
    text = name
    kept = width - len(GAP)
    while cells(text) > width and kept >= 0:
        head = kept // 3
        text = name[:head] + GAP + name[len(name) - (kept - head) :]
        kept -= 1
    return text
