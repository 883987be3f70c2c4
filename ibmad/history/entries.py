"""The entries and notes that tell of the past, and how many are made few enough to read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ibmad.fabric.diff import Kind
from ibmad.fabric.model import Port
from ibmad.history.file import Action, History
from ibmad.history.outages import Cause
from ibmad.text import moment
from ibmad.wire.perf import COUNTER_LABELS

MANY = 3
"""So many of one kind at one time are one entry."""
_DEEDS = {
    Action.DISABLE: "disabled",
    Action.QUARANTINE: "quarantined",
    Action.ENABLE: "enabled",
    Action.RESET: "reset",
    Action.CHANGE: "changed",
}


@dataclass(frozen=True)
class Entry:
    """One thing that happened, with all that it caused. Its JSON has these fields, but for `cables`.

    A `switch-out` or `host-out` is a restart with all its links, or three or more that began within five minutes. A
    `link-down` is one cable's falls until six quiet hours, or one fall that an administrator caused. A `counters` is
    one cable's errors until six quiet hours, but those of an outage are in its own entry. A `note` is what somebody
    did. The other kinds are those of a `Change`, and three or more at one time or place are one entry.

    A switch or host is back with its first link. An outage that lasts throughout the time that was asked for is an
    entry only if its target was named, and is otherwise counted in `down_throughout`.
    """

    time: float
    """When it began, or the reading that first saw it."""
    earliest: float
    """It began no sooner than this. Where its time is exact, the two are equal."""
    last: float
    """When the last of it was seen."""
    kind: Kind
    """What kind of thing it was."""
    message: str
    """Only for people. It holds names and notes: pass it through `printable` for a terminal."""
    ports: tuple[Port, ...] = ()
    """The ports that it concerns."""
    count: int = 1
    """The falls, hosts, switches, errors or changes that it stands for."""
    seconds: float | None = None
    """How long it was down. None if that is not known, or it still is."""
    still_down: bool = False
    """Whether what went down has not come back."""
    cause: Cause | None = None
    """Why it happened, where the history can tell."""
    errors: Mapping[str, int] = field(default_factory=dict)
    """The growth of error counters."""
    cables: frozenset[int] = frozenset()
    """Their ids in the history."""

    def to_json(self) -> dict[str, Any]:
        """The entry as `ibmad history --json` prints it."""
        return {
            "time": self.time,
            "kind": self.kind.value,
            "message": self.message,
            "ports": [port.to_json() for port in self.ports],
            "count": self.count,
            "seconds": self.seconds,
            "earliest": self.earliest,
            "last": self.last,
            "still_down": self.still_down,
            "cause": self.cause,
            "errors": dict(self.errors),
        }


class Note(NamedTuple):
    time: float
    who: str
    action: str
    node: int
    port: int | None
    cable: int | None
    text: str

    @property
    def words(self) -> str:
        deed = f"{_DEEDS.get(Action(self.action), 'noted')} by {self.who}"
        return f'"{self.text}", {deed}' if self.text else deed


def notes(history: History, since: float, until: float) -> list[Note]:
    query = f"SELECT {', '.join(Note._fields)} FROM notes WHERE time BETWEEN ? AND ? ORDER BY time"
    return [Note(*row) for row in history.db.execute(query, (since, until))]


def errors_text(errors: Mapping[str, int]) -> str:
    return ", ".join(f"{COUNTER_LABELS[name]} +{count:,}" for name, count in Counter(errors).most_common())


def joined(parts: Sequence[Entry], message: str, count: int) -> Entry:
    """Its outage lasted as long as the longest of theirs."""
    lengths = [part.seconds for part in parts if part.seconds is not None]
    errors: Counter[str] = Counter()
    for part in parts:
        errors.update(part.errors)
    return replace(
        parts[0],
        earliest=min(part.earliest for part in parts),
        last=max(part.last for part in parts),
        message=message,
        ports=tuple(dict.fromkeys(port for part in parts for port in part.ports)),
        count=count,
        seconds=max(lengths) if len(lengths) == len(parts) else None,
        still_down=any(part.still_down for part in parts),
        errors=errors,
        cables=frozenset().union(*(part.cables for part in parts)),
    )


READABLE, KEPT_OF_A_KIND = 60, 8


def condensed(all_entries: Sequence[Entry]) -> list[Entry]:
    """Where they are too many to read, the gravest of each kind, and one entry for its others. Notes all stay."""
    if len(all_entries) <= READABLE:
        return list(all_entries)
    by_kind: dict[Kind, list[Entry]] = defaultdict(list)
    for entry in all_entries:
        by_kind[entry.kind].append(entry)
    kept, sums = [], []
    for kind, own in by_kind.items():
        if kind is Kind.NOTE or len(own) < KEPT_OF_A_KIND + MANY:
            kept += own
            continue
        own.sort(key=lambda entry: (entry.still_down, entry.count, entry.seconds or 0, entry.time), reverse=True)
        kept += own[:KEPT_OF_A_KIND]
        sums.append(_others(sorted(own[KEPT_OF_A_KIND:], key=lambda entry: entry.time)))
    return sorted(kept + sums, key=lambda entry: entry.time)


def _others(rest: Sequence[Entry]) -> Entry:
    words = f"{len(rest):,} lesser entries of this kind, until {moment(rest[-1].time)}"
    if down := sum(entry.still_down for entry in rest):
        words += f"; {down:,} still down"
    return joined(rest, words, sum(entry.count for entry in rest))
