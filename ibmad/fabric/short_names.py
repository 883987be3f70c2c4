"""Switches' names as people read them: `leaf01` for `MF0;leaf01:MQM8700/U1`.

Findings, changes and errors hold whole names, since programs and users' files depend on them. Text is shortened as it
is shown.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ibmad.fabric.elements import Node
from ibmad.fabric.names.descriptions import short_form
from ibmad.text import guid_text

_WHOLE_NAME = re.compile(r"MF0;[^\s:;]+:[\w-]+(?:/\w+)+")


def shorten(text: str) -> str:
    """Shortens the names in text that stands beside a GUID or LID, or whose fabric is not at hand."""
    return _WHOLE_NAME.sub(lambda match: short_form(match[0]), text)


class ShortNames:
    """Shortens the names in a text. Where two of the nodes would then read alike, each comes with its GUID."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        alike: dict[str, dict[str, Node]] = {}
        self._boxes: dict[str, str] = {}
        for node in nodes:
            if node.chips and not node.shares_name:
                self._boxes[str(node)] = node.short_name
            alike.setdefault(shorten(str(node)), {})[str(node)] = node
        self._guids = {
            name: guid_text(node.guid)
            for by_name in alike.values()
            if len(by_name) > 1
            for name, node in by_name.items()
            if not node.shares_name  # such a node's label has the GUID already
        }

    def __call__(self, text: str) -> str:
        return _WHOLE_NAME.sub(self._short, text)

    def by_box(self, text: str) -> str:
        """Shortens text on whole cables, which plug into an XDR switch and not into one of its chips."""
        return _WHOLE_NAME.sub(lambda match: self._boxes.get(match[0]) or self._short(match), text)

    def _short(self, match: re.Match[str]) -> str:
        short, guid = short_form(match[0]), self._guids.get(match[0])
        if guid is None or match.string.startswith(f" ({guid}", match.end()):
            return short
        return f"{short} ({guid})"
