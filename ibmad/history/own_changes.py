"""Keeps who changed a port, when and why, so that the fall of its link is not taken for a fault."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ibmad.audit.past import TakenOut
from ibmad.errors import FileError, InputError, NotChangedError, NotSentError, RefusedError
from ibmad.fabric.model import Fabric, Port, Source
from ibmad.fabric.plan.model import End
from ibmad.formats.snapshot import schema
from ibmad.formats.snapshot.records import from_hex
from ibmad.history.file import Action, History
from ibmad.history.outages import TOGETHER, cable_at
from ibmad.history.states import Key, decoded
from ibmad.wire.port_codes import PhysicalState
from ibmad.wire.smp import PortInfo

__all__ = ["TakenOut", "own_change", "taken_out"]


@contextmanager
def own_change(history: History, source: Source, port: Port, action: Action, text: str) -> Iterator[None]:
    """Notes the change that the block sends. It does so first, since a recorder may see the link fall at once.

    If the note cannot be kept, the block does not run. A change that failed becomes a plain note, which excuses no
    fall. One whose outcome is unknown still does.
    """
    history.refuse_other(Fabric([], [], source=source))
    note = history.note(port, text, action)
    failures: tuple[type[Exception], ...] = (InputError, NotSentError, RefusedError)
    if action is not Action.QUARANTINE:  # a switch may obey late, and nobody is there to see it
        failures += (NotChangedError,)
    try:
        yield
    except failures:
        _mark(history, note, Action.NOTE, f"{action} failed", text)
        raise
    except BaseException:
        _mark(history, note, action, "not verified", text)
        raise


def _mark(history: History, note: int, action: Action, outcome: str, text: str) -> None:
    marked = f"{text} ({outcome})" if text else outcome
    # What became of the port matters more to the user than this error would.
    with suppress(FileError), history.transaction(write=True) as db:
        db.execute("UPDATE notes SET action = ?, text = ? WHERE id = ?", (action, marked, note))


def taken_out(history: History) -> list[TakenOut]:
    """The ports whose last action is a disable, oldest first, but for those that a reading has since found enabled."""
    query = """
        SELECT node, port, who, time, text, action FROM notes
        WHERE id IN (SELECT max(id) FROM notes WHERE action NOT IN ('note', 'change') GROUP BY node, port)
            AND action IN ('disable', 'quarantine') ORDER BY id
    """
    found = []
    with history.transaction() as db:
        for node, number, who, time, text, action in db.execute(query).fetchall():
            socket = node, number
            if all(_has_come_back(history, (chip, number), time) for chip in _chips(history, node)):
                continue
            cable = cable_at(db, socket)
            peer = end_at(history, cable.b if cable.a == socket else cable.a) if cable else None
            found.append(TakenOut(end_at(history, socket), peer, who, time, text, action == Action.QUARANTINE))
    return found


def end_at(history: History, socket: Key) -> End:
    name, guid = history.db.execute("SELECT name, guid FROM nodes WHERE id = ?", socket[:1]).fetchone()
    return End(name, socket[1], int(guid, 16))


def _chips(history: History, node: int) -> set[int]:
    """A note names an XDR switch, whichever of its chips it was about."""
    query = "SELECT id FROM nodes WHERE is_switch AND holder = 0 AND box = (SELECT box FROM nodes WHERE id = ?)"
    return {node, *(id for (id,) in history.db.execute(query, (node,)))}


def _has_come_back(history: History, socket: Key, disabled: float) -> bool:
    """A reading that was under way as the port was disabled may still show it enabled, and proves nothing."""
    query = "SELECT min(time) FROM readings WHERE time > ?"
    (settled,) = history.db.execute(query, (disabled + TOGETHER,)).fetchone()
    if settled and _is_enabled(history.states.records_at([socket], settled).get(socket)):
        return True
    query = "SELECT record FROM states WHERE node = ? AND port = ? AND since > ? ORDER BY since"
    was_out = False
    for (text,) in history.db.execute(query, (*socket, disabled)).fetchall():
        is_enabled = _is_enabled(text and decoded(*socket, text))
        if is_enabled and was_out:
            return True
        was_out = was_out or not is_enabled
    return False


def _is_enabled(record: object) -> bool:
    """False also where that is not known."""
    if not isinstance(record, schema.SavedPort):
        return False
    info = from_hex(PortInfo, record.port_info)
    state = info.port_physical_state if info else record.physical_state
    return state != PhysicalState.DISABLED if state else record.peer is not None
