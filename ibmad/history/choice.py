"""The nodes and cables that a history has seen, and those of them that a question is about."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from ibmad.errors import InputError, NoSuchNodeError, NotFoundError
from ibmad.fabric.labels import saved_number
from ibmad.fabric.model import Link, Node, Port
from ibmad.fabric.names.lookup import members
from ibmad.fabric.names.targets import Directory, Target, TargetLike, check_port, name_key, require_one_node
from ibmad.formats.snapshot import schema
from ibmad.history.file import History
from ibmad.history.outages import StoredCable
from ibmad.history.states import HEADER, WHOLE_NODE, Key, Record, decoded, fabric_of, socket_number
from ibmad.text import guid_text, listed
from ibmad.wire.port_codes import NodeType

AMONG = "IN (SELECT value FROM json_each({}))"
"""For a parameter that `as_list` made, which may be longer than SQLite's limit on parameters."""
_LAST = "SELECT record FROM states WHERE node = {} AND port = {} AND record IS NOT NULL ORDER BY since DESC LIMIT 1"
_LAST_OF_EACH = f"SELECT node, port, ({_LAST.format('latest.node', 'latest.port')}) AS last FROM latest"
_ENDPOINTS = "port <= (SELECT iif(is_switch, 0, 255) FROM nodes WHERE id = latest.node)"


class Selection(NamedTuple):
    """Nodes and cables, by their ids in the history. `sockets` are ports that count with or without a cable."""

    nodes: frozenset[int] = frozenset()
    cables: frozenset[int] = frozenset()
    sockets: frozenset[Key] = frozenset()


def as_list(ids: Iterable[int]) -> str:
    return json.dumps(list(ids))


class Seen:
    """Each node as it was last seen, even if it is gone today. Only those that are asked for are read."""

    def __init__(self, history: History) -> None:
        self._db = history.db
        self._nodes: dict[int, Node] = {}
        self._cables: dict[int, StoredCable] = {}

    def node(self, id: int) -> Node:
        if id not in self._nodes:
            self._nodes[id] = self._read(id)
        return self._nodes[id]

    def _read(self, id: int) -> Node:
        guid, name, is_switch = self._db.execute(
            "SELECT guid, name, is_switch FROM nodes WHERE id = ?", (id,)
        ).fetchone()
        node = Node(int(guid, 16), NodeType.SWITCH if is_switch else NodeType.CA, 0, name)
        for (text,) in self._db.execute(_LAST.format("?", "?"), (id, WHOLE_NODE)):
            record = decoded(id, WHOLE_NODE, text)
            assert isinstance(record, schema.SavedNode)
            node.num_ports, node.labels = record.num_ports, record.labels
        node.shares_name = node.has_factory_name
        if is_switch:
            node.ports[0] = Port(node, 0)
        return node

    def port(self, socket: Key) -> Port:
        """It has a name and a number, but no state."""
        node, number = self.node(socket[0]), socket[1]
        if number not in node.ports:
            node.ports[number] = Port(node, number)
        return node.ports[number]

    def cable(self, id: int) -> StoredCable:
        if id not in self._cables:
            row = self._db.execute("SELECT a_node, a_port, b_node, b_port FROM cables WHERE id = ?", (id,)).fetchone()
            self._cables[id] = StoredCable(id, row[:2], row[2:])
        return self._cables[id]

    def link(self, cable: int) -> Link:
        _, a, b = self.cable(cable)
        return Link(self.port(a), self.port(b))


def choose(history: History, target: TargetLike, port: int | str | None = None) -> Selection:
    """A switch, a host, a list of them, a port, or what has a serial number. It need not be there today."""
    if isinstance(target, Port):
        port, target = socket_number(target), target.node
    if isinstance(target, Node):
        target = Target("guid", target.box.guid)
    parsed = target if isinstance(target, Target) else Target.parse(target)
    with history.transaction():
        if port is None and parsed.form == "name" and (cable := _by_serial_number(history, parsed.name)):
            return cable
        try:
            nodes = _find(history, parsed)
        except NoSuchNodeError:
            if port is None and (sockets := _by_other_serial_number(history, parsed.name)):
                return of_sockets(history, sockets)
            raise
        if port is None:
            return of_nodes(history, {*nodes, *(_box(history, id) for id in nodes)})
        return of_sockets(history, _sockets(history, nodes, port, parsed))


def of_nodes(history: History, nodes: Iterable[int]) -> Selection:
    """These nodes, with each cable that they have had."""
    ids, among = frozenset(nodes), AMONG.format("?1")
    with history.transaction() as db:
        rows = db.execute(f"SELECT id FROM cables WHERE a_node {among} OR b_node {among}", (as_list(ids),))
        return Selection(ids, frozenset(id for (id,) in rows))


def of_sockets(history: History, sockets: Iterable[Key]) -> Selection:
    """These ports, with each cable that they have had, wherever else it has been."""
    keys = frozenset(sockets)
    query = "SELECT id FROM cables WHERE a_node = ?1 AND a_port = ?2 OR b_node = ?1 AND b_port = ?2"
    with history.transaction() as db:
        cables = [id for key in keys for (id,) in db.execute(query, key)]
        return Selection(cables=_with_moves(history, cables), sockets=keys)


def last_places(history: History) -> dict[int, int]:
    """For each cable that was moved, the row of its last place."""
    moves = dict(history.db.execute("SELECT id, moved_to FROM cables WHERE moved_to IS NOT NULL ORDER BY id DESC"))
    last: dict[int, int] = {}
    for cable, moved_to in moves.items():  # a cable moves only to a later row
        last[cable] = last.get(moved_to, moved_to)
    return last


def _with_moves(history: History, cables: Iterable[int]) -> frozenset[int]:
    last = last_places(history)
    ends = {last.get(cable, cable) for cable in cables}
    return frozenset(ends | {cable for cable, end in last.items() if end in ends})


def _by_serial_number(history: History, text: str) -> Selection | None:
    db, key = history.db, name_key(text)
    cables = [id for (id,) in db.execute("SELECT id FROM cables WHERE lower(serial_number) = ?", (key,))]
    return Selection(cables=_with_moves(history, cables)) if cables else None


def _by_other_serial_number(history: History, text: str) -> list[Key]:
    """The ports of a cable that has been replaced, or that only its far end or an inventory has named."""
    query = (
        "SELECT node, port FROM changes WHERE kind = 'cable-replaced' AND node IS NOT NULL "
        "AND ? IN (lower(json_extract(old, '$')), lower(json_extract(new, '$')))"
    )
    key = name_key(text)
    sockets: list[Key] = history.db.execute(query, (key,)).fetchall()
    query = f"SELECT * FROM ({_LAST_OF_EACH} WHERE node > 0) WHERE instr(lower(last), ?)"
    for node, port, last in history.db.execute(query, (f'"serial_number":{json.dumps(key)}',)).fetchall():
        record, numbers = decoded(node, port, last), [port]
        if isinstance(record, schema.SavedNode):  # its inventory lists the cable
            cables = record.hardware.cables if record.hardware else ()
            numbers = [number for each in cables if name_key(each.serial_number or "") == key for number in each.ports]
        sockets += [(_box(history, node), number) for number in numbers]
    return sockets


def _find(history: History, target: Target) -> dict[int, Node]:
    """The file narrows the nodes down to a few, among which the usual matcher decides."""
    if target.form == "route":
        raise InputError("a history knows no routes: give a name, a GUID, a LID or a serial number")
    if target.form == "name":
        return _named(history, target.name)
    holders: list[Port] = []
    if candidates := _numbered_like(history, target):
        fabric, ids = fabric_of(_last_records(history, candidates), 0)
        holders = Directory(fabric).holders(target)
    if not holders:
        raise _absence(history, target)
    present = [port for port in holders if _is_there(history, ids[port.node])]
    require_one_node(present, target)
    return {ids[port.node]: port.node for port in present or holders}


def _named(history: History, text: str) -> dict[int, Node]:
    """A name that no node had last is looked for among their earlier ones: a host that boots loses its name."""
    found: dict[int, Node] = {}
    absent = members(text)
    for is_former in (False, True):
        if candidates := _named_like(history, text, is_former=is_former):
            records = _last_records(history, candidates)
            records |= {(id, WHOLE_NODE): decoded(id, WHOLE_NODE, record) for id, record in candidates.items()}
            fabric, ids = fabric_of(records, 0)
            directory = Directory(fabric)
            absent = [text] if directory.named(text) else absent
            found |= {ids[node]: node for name in absent for node in directory.named(name)}
            absent = [name for name in absent if not directory.named(name)]
            if not absent:
                return found
    raise _absence(history, listed(absent))


def _absence(history: History, target: object) -> NoSuchNodeError:
    return NoSuchNodeError(f"the history {history.path} has never seen this", target=str(target))


def _is_there(history: History, node: int) -> bool:
    query = "SELECT 1 FROM latest WHERE node = ? AND port = ? AND digest IS NOT NULL"
    return history.db.execute(query, (node, WHOLE_NODE)).fetchone() is not None


def _named_like(history: History, text: str, *, is_former: bool) -> dict[int, str]:
    """The last record, or the last of any age, of each node that has the text's words in it."""
    query = f"SELECT id, ({_LAST.format('nodes.id', WHOLE_NODE)}) FROM nodes"
    if is_former:
        query = (
            f"SELECT id, record FROM nodes CROSS JOIN states ON node = id AND port = {WHOLE_NODE} ORDER BY id, since"
        )
    names = members(text)
    if len(names) > 1:  # what its names begin with, so that a long list costs one pass
        words = {tuple(re.findall("[a-z]+", name.lower())[:1]) for name in (text, *names)}
    else:
        words = {tuple(re.findall("[a-z0-9]+", names[0].lower()))}
    rows = ((id, record, record.lower()) for id, record in history.db.execute(query) if record)
    return {id: record for id, record, lower in rows if any(all(word in lower for word in each) for each in words)}


def _numbered_like(history: History, target: Target) -> set[int]:
    db, guid = history.db, guid_text(target.number & (1 << 64) - 1)
    if nodes := {id for (id,) in db.execute("SELECT id FROM nodes WHERE guid = ?", (guid,))}:
        return nodes
    query = f"SELECT node FROM ({_LAST_OF_EACH} WHERE port >= 0 AND {_ENDPOINTS}) WHERE "
    if target.form == "lid":  # a port has up to 128 LIDs
        query += "? - json_extract(last, '$.lid') BETWEEN 0 AND 127"
        return {id for (id,) in db.execute(query, (target.number,))}
    return {id for (id,) in db.execute(query + "instr(last, ?)", (guid,))}


def _last_records(history: History, nodes: Iterable[int]) -> dict[Key, Record]:
    """Those of the nodes and their endpoints, without links: they may have been last seen at different times."""
    query = f"{_LAST_OF_EACH} WHERE node {AMONG.format('?')} AND (node = 0 OR {_ENDPOINTS})"
    rows = history.db.execute(query, (as_list({HEADER[0], *nodes}),))
    records = {(node, port): decoded(node, port, text) for node, port, text in rows if text}
    for record in records.values():
        if isinstance(record, schema.SavedPort):
            record.peer = None
    return records


def _sockets(history: History, nodes: dict[int, Node], port: int | str, target: Target) -> list[Key]:
    """A name that has passed from one device to the next means the port of each."""
    present = [node for id, node in nodes.items() if _is_there(history, id)]
    boxes = {_box(history, id): node for id, node in nodes.items() if node in present or not present}
    if len(boxes) > 1 and target.form == "name":
        require_one_node([node.endpoints[0] for node in boxes.values()], target)
    sockets = []
    for id, node in nodes.items():
        number = saved_number(node, check_port(port))
        if number > node.num_ports:
            raise NotFoundError(f"{node} has no port {number}", target=str(target))
        sockets.append((_box(history, id), number))
    return sockets


def _box(history: History, node: int) -> int:
    """The node under which an XDR switch's cables are kept. Any other node is its own."""
    query = (
        "SELECT box.id FROM nodes JOIN nodes AS box ON box.guid = nodes.box AND box.holder = nodes.holder "
        "WHERE nodes.id = ?"
    )
    row = history.db.execute(query, (node,)).fetchone()
    return int(row[0]) if row else node
