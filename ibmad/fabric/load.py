"""How busy one direction of a link is."""

from __future__ import annotations

from typing import Any, NamedTuple

from ibmad.fabric.model import Port

FULL = 0.85
"""The share of its data rate from which a link counts as full."""


class Load(NamedTuple):
    """One direction of a link."""

    port: Port
    """The one that sends."""
    wait: float | None
    """PortXmitWait ticks a second."""
    share: float | None
    """Of the link's data rate, from 0 to 1."""
    paths: int = 0

    @property
    def is_full(self) -> bool:
        return (self.share or 0) >= FULL

    @property
    def rank(self) -> tuple[float, float, int]:
        return self.wait or 0, self.share or 0, self.paths

    def to_json(self) -> dict[str, Any]:
        return {
            "from": self.port.to_json(),
            "to": self.port.peer.to_json() if self.port.peer else None,
            "xmit_wait_per_second": self.wait,
            "xmit_share": self.share,
            "paths": self.paths,
        }
