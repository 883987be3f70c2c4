"""What an audit is told of a fabric's past. A history fills it in, so that the checks need no file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.plan.model import End, PlannedCable
from ibmad.fabric.planes.marking import socket_of

DAY = 86_400.0
STALE_AFTER = 7 * DAY
"""A total that has stood still for so long is no fault."""

Socket = tuple[int, int]
"""A box's GUID and a port's number."""


def socket_at(port: Port) -> Socket:
    box, number = socket_of(port)
    return box.guid, number


class Falls(NamedTuple):
    """A cable went down so many times between two moments."""

    earliest: float
    latest: float
    times: int


class TakenOut(NamedTuple):
    """A port that was disabled on purpose."""

    port: End
    """With its box's GUID, as is `peer`."""
    peer: End | None
    """Its cable's other end. None if it had no cable."""
    who: str
    time: float
    reason: str
    is_quarantined: bool

    @property
    def ends(self) -> tuple[End, ...]:
        return (self.port, self.peer) if self.peer else (self.port,)


@dataclass(frozen=True)
class Past:
    time: float
    """The present, by the history's clock."""
    earlier: Fabric | None = None
    """The ports whose error counters have moved since the last audit, as they were then, with their hosts' rails."""
    lost: Sequence[PlannedCable] = ()
    """The cables that used to be there, and were neither moved nor retired."""
    adapters: Collection[int] = ()
    """The GUIDs among their ends that are no switch's."""
    falls: Mapping[PlannedCable, Sequence[Falls]] = field(default_factory=dict)
    """Each cable's recent falls, but for those that a restart or an administrator caused."""
    excused: Collection[Socket] = ()
    """The ends of the cables that have fallen since `earlier`, and only for such a cause."""
    has_present: bool = False
    """The history holds this very reading, so `falls` and `excused` are up to date."""
    stale: Collection[tuple[Socket, str]] = ()
    """The counters that have not moved for STALE_AFTER."""
    out: Sequence[TakenOut] = ()
    """The ports that are disabled on purpose, as far as the history knows."""
    caused: Mapping[Socket, Sequence[Falls]] = field(default_factory=dict)
    """At both ends of a cable, the falls that a restart or an administrator caused, back to the earliest sample."""


class Cleared(NamedTuple):
    """A finding of earlier audits that is gone."""

    check: str
    severity: str
    where: str
    what: str
    since: float
