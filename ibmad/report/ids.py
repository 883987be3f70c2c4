"""The numbers by which the parts of the page's document refer to nodes, cables and shared texts."""

from __future__ import annotations

from typing import Any

from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.short_names import ShortNames

Json = dict[str, Any]


class Ids:
    def __init__(self, fabric: Fabric) -> None:
        self.links = fabric.links()
        self.short = ShortNames(fabric.nodes)
        self.node = {node: number for number, node in enumerate(fabric.nodes)}
        self.cable: dict[Port, int] = {}
        """By either end, on any plane."""
        for number, link in enumerate(self.links):
            for port in (*link, *link.a.planes, *link.b.planes):
                self.cable[port] = number
        self._words: dict[str, int] = {}

    def word(self, text: str) -> int:
        return self._words.setdefault(text, len(self._words))

    @property
    def words(self) -> list[str]:
        return list(self._words)
