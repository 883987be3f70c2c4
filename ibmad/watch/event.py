"""Something that happened on the fabric."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from ibmad.fabric.model import Port

SeenBy = Literal["notice", "poll"]
PortKey = tuple[int, int]


def key_of(port: Port) -> PortKey:
    return port.node.guid, port.number


class Moment(NamedTuple):
    clock: float
    """On the connection's clock."""
    seen_by: SeenBy


class Event(NamedTuple):
    time: float
    """In seconds since 1970: when its notice arrived, or else when a poll found it."""
    kind: str
    message: str
    """It holds names of the nodes' own choosing: pass it through `printable` for a terminal."""
    ports: tuple[Port, ...]
    """For a link, both ends."""
    seen_by: SeenBy
    clock: float
    """The same moment on the connection's clock, which never jumps."""

    def to_json(self) -> dict[str, Any]:
        return {
            "time": self.time,
            "kind": self.kind,
            "message": self.message,
            "ports": [port.to_json() for port in self.ports],
            "seen_by": self.seen_by,
        }
