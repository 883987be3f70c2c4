"""Ranks cables by their own faults."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ibmad.fabric.model import Port
from ibmad.history.choice import AMONG, Seen, Selection, as_list, last_places
from ibmad.history.entries import Note, notes
from ibmad.history.file import History
from ibmad.history.telling import OUTAGE_OF_ERRORS

SIGNAL_ERRORS = (
    "symbol_error_counter",
    "link_error_recovery_counter",
    "port_rcv_errors",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
)
"""Those that speak of the cable. Discards, wrong keys and packets that another link spoilt do not."""


class CableRecord(NamedTuple):
    """One cable's own faults, wherever it was plugged in. `a` and `b` are where it was last."""

    a: Port
    """One end."""
    b: Port
    """The other end."""
    downs: int
    """How often it went down."""
    down_seconds: float | None
    """Of the falls whose length is known. None if it fell, and only counters saw that."""
    errors: int
    """How many errors it counted."""
    serial_number: str | None
    """Its serial number, if that was ever read."""
    still_down: bool
    """Whether it has not come back from its last fall."""
    notes: list[Note]
    """All of them, however old."""

    def to_json(self) -> dict[str, Any]:
        """The cable as `ibmad history --worst --json` prints it."""
        kept = [{"time": note.time, "who": note.who, "action": note.action, "text": note.text} for note in self.notes]
        return self._asdict() | {"a": self.a.to_json(), "b": self.b.to_json(), "notes": kept}


@dataclass(slots=True)
class _Tally:
    downs: int = 0
    errors: int = 0
    lengths: list[float] = field(default_factory=list)
    still_down: bool = False


def worst(
    history: History, since: float, until: float, choice: Selection | None = None, most: int | None = None
) -> tuple[list[CableRecord], int]:
    """The `most` worst cables, by falls and then by errors, and how many had any fault.

    A fall with a cause is not the cable's, nor are the errors that came with it, nor those of a cable that it replaced.
    """
    with history.transaction() as db:
        last = last_places(history)
        tallies: dict[int, _Tally] = defaultdict(_Tally)
        only = f"AND cable {AMONG.format(':cables')}" if choice else ""
        replaced = replacements(history, since, until)
        values = {"since": since, "until": until, "cables": as_list(choice.cables if choice else ())}
        rounds = [(f"{only} AND cable NOT {AMONG.format(':new')}", values | {"new": as_list(replaced)})]
        for cable, time in replaced.items():
            if choice is None or cable in choice.cables:
                rounds.append(("AND cable = :cable", values | {"cable": cable, "since": time + 1}))
        for which, given in rounds:
            for cable, downs, seconds, is_down in db.execute(_FALLS.format(which), given):
                tally = tallies[last.get(cable, cable)]
                tally.downs += downs
                tally.lengths += [] if seconds is None else [seconds]
                tally.still_down |= bool(is_down)
            for cable, errors in db.execute(_ERRORS.format(which), given):
                tallies[last.get(cable, cable)].errors += errors
        ranks = {cable: (each.downs, each.errors, sum(each.lengths)) for cable, each in tallies.items()}
        noted: dict[int, list[Note]] = defaultdict(list)
        for note in notes(history, 0, float("inf")):
            if note.cable:
                noted[last.get(note.cable, note.cable)].append(note)
        seen, records = Seen(history), []
        for cable in sorted(ranks, key=ranks.__getitem__, reverse=True)[:most]:
            tally = tallies[cable]
            (serial_number,) = db.execute("SELECT serial_number FROM cables WHERE id = ?", (cable,)).fetchone()
            seconds = sum(tally.lengths) if tally.lengths or not tally.downs else None
            figures = tally.downs, seconds, tally.errors, serial_number, tally.still_down
            a, b = seen.link(cable)
            records.append(CableRecord(a, b, *figures, noted[cable]))
    return records, len(tallies)


_FALLS = """
    SELECT cable, sum(falls), sum(iif(seen_by = 'counter', NULL, min(coalesce(up, :until), :until) - down)),
        max(up IS NULL)
    FROM outages WHERE down BETWEEN :since AND :until AND cause IS NULL {} GROUP BY +cable
"""
_ERRORS = f"""
    SELECT cable, sum(growth) FROM errors
    WHERE time BETWEEN :since AND :until AND counter IN {SIGNAL_ERRORS} AND cable IS NOT NULL {{}}
        AND {OUTAGE_OF_ERRORS.format("cause")} IS NULL
    GROUP BY cable
"""


def replacements(history: History, since: float, until: float) -> dict[int, float]:
    """When each pair of ports last got another cable, which their row then stands for."""
    query = """
        SELECT cables.id, max(time) FROM changes JOIN cables
            ON (a_node = node AND a_port = port OR b_node = node AND b_port = port)
            AND time > first_seen AND time < coalesce(retired, time + 1)
        WHERE time BETWEEN ? AND ? AND kind = 'cable-replaced' GROUP BY cables.id
    """
    return dict(history.db.execute(query, (since, until)))
