"""What a reading has in the place of an earlier cable. `diff` asks this of two readings, and a watch of many."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from ibmad.fabric.diff.change import Kind
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.elements import copy_ports
from ibmad.fabric.model import Fabric, Link, Port

Record = TypeVar("Record")


def detached_port(port: Port) -> Port:
    """A copy that does not keep a whole earlier fabric alive."""
    return copy_ports([port])[port]


def cable_fate(a: Port | None, b: Port | None, here: FabricIndex) -> Kind | None:
    """Whether the cable between two ports has moved, is removed or is unreachable. None: it is there.

    An end is None where the reading lacks it.
    """
    if a and b and a.peer is b:
        return None
    ends = [end for end in (a, b) if end]
    if any(end.peer for end in ends):
        return Kind.CABLE_MOVED
    return Kind.CABLE_UNREACHABLE if all(map(here.is_unread, ends)) else Kind.CABLE_REMOVED


class MissingCable(NamedTuple, Generic[Record]):
    record: Record
    link: Link
    """As it was last seen."""
    fate: Kind
    ends: list[Port]
    """Those of its ports that the reading has."""


class KnownCables(Generic[Record]):
    """The cables of all readings so far, each with its owner's record. One is forgotten once a port has another."""

    def __init__(self, make_record: Callable[[Link], Record]) -> None:
        self._make_record = make_record
        self._last = FabricIndex(Fabric([], []))
        self._by_port: dict[Port | None, tuple[Link, Record]] = {}
        self.present: dict[Link, Record] = {}
        """The last reading's, with their ends in the order in which they were first seen."""
        self.missing: list[MissingCable[Record]] = []

    def at(self, port: Port) -> Record | None:
        """The cable in this socket. The port may be of any reading."""
        cable = self._by_port.get(self._last.socket(port))
        return cable[1] if cable else None

    def was_unread(self, link: Link) -> bool:
        """Whether the last reading may have failed to see a link of the next."""
        return cable_fate(self._last.socket(link.a), self._last.socket(link.b), self._last) is Kind.CABLE_UNREACHABLE

    def take(self, fabric: Fabric) -> None:
        index = FabricIndex(fabric)
        remembered = [(cable.link, cable.record) for cable in self.missing if cable.fate is not Kind.CABLE_MOVED]
        self._by_port = by_port = {}
        self.missing = []
        for link, record in chain(self.present.items(), remembered):
            a, b = index.socket(link.a), index.socket(link.b)
            if a and b and a.peer is b:
                by_port[a] = by_port[b] = Link(a, b), record
            elif fate := cable_fate(a, b, index):
                ends = [end for end in (a, b) if end]
                last_seen = Link(*map(detached_port, link)) if link in self.present else link
                self.missing.append(MissingCable(record, last_seen, fate, ends))
                if fate is not Kind.CABLE_MOVED:
                    by_port |= dict.fromkeys(ends, (last_seen, record))
        links = fabric.links()
        for link in (Link.at(found.a) for found in links if found.a not in by_port):
            by_port[link.a] = by_port[link.b] = link, self._make_record(link)
        self._last, self.present = index, dict(by_port[link.a] for link in links)
