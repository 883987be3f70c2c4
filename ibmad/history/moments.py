"""Any moment of a history is a saved fabric: the one loader of dumps, snapshots and histories."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric
from ibmad.formats import fabric_file
from ibmad.formats.files import FilePath, is_history
from ibmad.history.times import parse_time
from ibmad.text import duration, moment

if TYPE_CHECKING:
    from ibmad.history.file import History

When = float | str | datetime
"""Seconds since 1970, a text such as "2027-01-02 03:12" or "3d", or a datetime."""


class Moment(NamedTuple):
    """The reading that stands for a time. A command's JSON lists these fields under `readings`."""

    time: float
    asked: float | None
    """None: the last reading was asked for."""
    in_gap: bool
    """Nobody was looking at the time that was asked for, so the fabric may have been otherwise."""

    def __str__(self) -> str:
        text = f"as read at {moment(self.time)}"
        if self.in_gap and self.asked is not None:
            text += f"; GAP: nobody was looking at {moment(self.asked)}, {duration(self.asked - self.time)} later"
        return text


def read_fabric(path: FilePath, *more: FilePath, at: When | None = None) -> Fabric:
    """One topology, and any files that add to it, such as forwarding tables, in any order. A path may be a folder.

    Of a history, it gives the last reading, or the last by the time `at`. The fabric's `time` is that reading's.
    """
    if not any(map(is_history, (path, *more))):
        fabric = fabric_file.read_fabric(path, *more)
        if at is not None:
            raise InputError(f"{path} is no history, and so has no other time to choose")
        return fabric
    if more:
        raise InputError("a history goes with no other file: it keeps no tables, and others would be of another time")
    with _opened(path) as history:
        return history.fabric_at(seconds_of(at))


def moment_in(path: FilePath, at: float | None) -> Moment:
    with _opened(path) as history, history.transaction():
        time = history.reading_at(at)
        in_gap = at is not None and any(gap.ended == at and not gap.is_partial for gap in history.gaps(time, at))
    return Moment(time, at, in_gap)


def _opened(path: FilePath) -> History:
    from ibmad.history.file import History  # a dump needs no database

    return History(path)


def seconds_of(at: When | None) -> float | None:
    if isinstance(at, str):
        return parse_time(at)
    return at.timestamp() if isinstance(at, datetime) else at
