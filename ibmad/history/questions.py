"""What a program or the command asks of a history, and the answers."""

from __future__ import annotations

from typing import Any, NamedTuple

from ibmad.errors import InputError
from ibmad.fabric.model import Port
from ibmad.fabric.names.targets import TargetLike
from ibmad.history.choice import Seen, Selection, choose
from ibmad.history.entries import Entry
from ibmad.history.file import History
from ibmad.history.moments import When, seconds_of
from ibmad.history.period import Period, period_of
from ibmad.history.telling import down_throughout, entries
from ibmad.history.worst import CableRecord, worst
from ibmad.text import counted, moment

MONTH = 30
Subject = TargetLike | Selection | None


class Happenings(NamedTuple):
    """What happened in some time, as `what_happened` returns it."""

    entries: list[Entry]
    """Each thing that happened, the oldest first."""
    period: Period
    """The time that they cover, and its gaps."""
    down_throughout: int = 0
    """The links that were down before it began and stayed so, where the entries leave them out."""

    @property
    def status(self) -> int:
        """The exit status: 3 if the period has gaps, else 1 if anything happened, else 0."""
        return 3 if self.period.gaps else int(bool(self.entries))

    @property
    def summary(self) -> str:
        """The answer in one line."""
        down = f" {counted(self.down_throughout, 'link')} stayed down throughout." if self.down_throughout else ""
        if self.entries:
            return f"{counted(len(self.entries), 'entry', 'entries')} {self.period}.{down}"
        return _none("Nothing", "happened", self.period) + down

    def to_json(self) -> dict[str, Any]:
        """The answer as `ibmad history --json` prints it."""
        listed = [entry.to_json() for entry in self.entries]
        return {"entries": listed, "down_throughout": self.down_throughout, **self.period.to_json()}


class Ranking(NamedTuple):
    """The cables that had the most faults, as `worst_cables` returns them."""

    cables: list[CableRecord]
    """The worst comes first."""
    total: int
    """How many cables had a fault, which may be more than are listed."""
    period: Period
    """The time that they cover, and its gaps."""

    @property
    def summary(self) -> str:
        """The answer in one line."""
        if not self.total:
            return _none("No fault of a cable", "occurred", self.period)
        listed = f" These are the worst {len(self.cables):,}." if len(self.cables) < self.total else ""
        return f"{counted(self.total, 'cable')} had falls or errors with no other cause {self.period}.{listed}"

    def to_json(self) -> dict[str, Any]:
        """The answer as `ibmad history --worst --json` prints it."""
        return {"cables": [cable.to_json() for cable in self.cables], **self.period.to_json()}


def _none(subject: str, verb: str, period: Period) -> str:
    if period.gaps:
        return f"{subject} was seen {period}, but not all of that time is covered."
    return f"{subject} {verb} from {moment(period.since)} to {moment(min(period.until, period.last_reading))}."


def what_happened(
    history: History,
    target: Subject = None,
    port: int | str | None = None,
    *,
    since: When | None = None,
    until: When | None = None,
) -> Happenings:
    """The last day of the whole fabric, or all that is kept of a target."""
    with history.transaction():
        choice = _choice(history, target, port)
        period = period_of(history, seconds_of(since), seconds_of(until), days=None if choice else 1)
        # Notes outlive all else.
        start = 0 if choice and since is None else period.since
        down = 0 if choice else down_throughout(history, start, period.until)
        return Happenings(entries(history, start, period.until, choice), period, down)


def worst_cables(
    history: History,
    target: Subject = None,
    port: int | str | None = None,
    *,
    since: When | None = None,
    until: When | None = None,
    most: int | None = None,
) -> Ranking:
    """The cables with faults of their own in the last 30 days, worst first."""
    with history.transaction():
        choice = _choice(history, target, port)
        period = period_of(history, seconds_of(since), seconds_of(until), days=MONTH)
        return Ranking(*worst(history, period.since, period.until, choice, most), period)


def _choice(history: History, target: Subject, port: int | str | None) -> Selection | None:
    if target is None and port is not None:
        raise InputError("a port needs a target")
    return target if target is None or isinstance(target, Selection) else choose(history, target, port)


def add_note(history: History, target: TargetLike, port: int | str | None = None, *, text: str) -> Port:
    """Keeps a note on a port and its cable, and returns the port. One on a whole switch or host goes to port 0."""
    if not text.strip():
        raise InputError("the note is empty")
    with history.transaction(write=True) as db:
        choice, seen = choose(history, target, port), Seen(history)
        query = "SELECT 1 FROM cables WHERE id = ? AND retired IS NULL"
        cables = [seen.cable(id) for id in choice.cables if db.execute(query, (id,)).fetchone()]
        boxes = {db.execute("SELECT box FROM nodes WHERE id = ?", (id,)).fetchone() for id in choice.nodes}
        if choice.sockets:
            socket = max(choice.sockets)  # of two devices that had one name, the later
        elif len(boxes) > 1:
            raise InputError("a note is on one switch, host or cable: give only one, by its GUID if need be")
        elif len(cables) == 1:
            socket = cables[0].a if cables[0].a[0] in choice.nodes else cables[0].b
        elif choice.nodes:
            socket = max(choice.nodes), 0
        else:
            raise InputError("that cable is in no port now: put the note on the port that it was in")
        history.note(seen.port(socket), text.strip().encode(errors="backslashreplace").decode())
    return seen.port(socket)
