"""The fabric at any moment: a record of each node and port, written again only when it has changed.

The records are those of a snapshot, with a node's id in place of its index. A digest of each tells cheaply which have
changed, so that a quiet sweep writes none. What a reading did not read stays as it was last read.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from math import floor, log10
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.planes.marking import socket_of
from ibmad.fabric.quality.records import ModuleReading
from ibmad.formats.snapshot import reader, schema, writer
from ibmad.text import guid_text
from ibmad.wire.perf import COUNTERS, ERROR_COUNTERS
from ibmad.wire.smp import PortInfo

Key = tuple[int, int]
"""A node's id and a port's number."""
WHOLE_NODE = -1
"""The port number of a node's own record."""
HEADER: Key = (0, WHOLE_NODE)
"""The record of what was read, from where, and what failed."""
Digest = bytes
"""A packed list, in which None stands for a part that was not read."""
Record = schema.SavedPort | schema.SavedNode | schema.Snapshot[schema.SavedNode]

_NOT_KEPT = (facets.ROUTES, facets.MULTICAST)
_STEADY_BITS = ((1 << 8 * PortInfo.SIZE) - 1) ^ PortInfo.mask_of("local_port_num", "m_key", "link_round_trip_latency")
_IS_ERROR = tuple(name in ERROR_COUNTERS for name in COUNTERS)
_ENCODE, _PACK = msgspec.json.Encoder().encode, msgspec.msgpack.Encoder().encode
_UNPACK = msgspec.msgpack.Decoder(tuple[object, ...]).decode
_PORT, _NODE = msgspec.json.Decoder(schema.SavedPort).decode, msgspec.json.Decoder(schema.SavedNode).decode
_HEADER = msgspec.json.Decoder(schema.Snapshot[schema.SavedNode]).decode
_AS_OF = "SELECT record FROM states WHERE node = {} AND port = {} AND since <= ? ORDER BY since DESC LIMIT 1"


class StoredChanges(NamedTuple):
    """What has changed from one reading to the next."""

    ids: Mapping[Node, int]
    changed: set[Key]
    records: dict[Key, Record | None]
    """The new ones. None for what is no longer seen."""


class States:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._digests: dict[Key, Digest] | None = None
        self._ids: dict[tuple[int, int], int] = {}
        self._known: dict[Node, int] = {}

    def forget(self) -> None:
        """Another writer has been at the file, or a write has failed."""
        self._digests = None

    def ids_of(self, fabric: Fabric) -> dict[Node, int | None]:
        """None for a node that the history has never seen."""
        self._load()
        return {node: self._ids.get(key) for node, key in _identities(fabric).items()}

    def socket_of(self, port: Port) -> Key | None:
        # An XDR switch's chip that was read alone does not know its box.
        box = "SELECT box FROM nodes WHERE guid = ?1 AND holder = 0 AND is_switch"
        query = f"SELECT id FROM nodes WHERE guid = coalesce(({box}), ?1) AND holder = 0"
        row = self._db.execute(query, (guid_text(port.node.box.guid),)).fetchone()
        return (row[0], socket_number(port)) if row else None

    def _load(self) -> dict[Key, Digest]:
        if self._digests is None:
            rows = self._db.execute("SELECT node, port, digest FROM latest WHERE digest IS NOT NULL")
            self._digests = {(node, port): digest for node, port, digest in rows}
            rows = self._db.execute("SELECT id, guid, holder FROM nodes")
            self._ids = {(int(guid, 16), holder): id for id, guid, holder in rows}
        return self._digests

    def store(self, fabric: Fabric, time: float) -> StoredChanges:
        """Writes the records that differ from the last ones."""
        digests, ids = self._load(), self._register(fabric)
        records: dict[Key, Record | None] = {}
        header = _header(fabric, ids)
        seen = 0
        for key, digest, subject in _digests(fabric, ids, header):
            seen += 1
            last = digests.get(key)
            if digest == last:
                continue
            if last:
                parts = zip(_UNPACK(last), _UNPACK(digest), strict=True)
                digest = _PACK([old if new is None else new for old, new in parts])
            if digest != last:
                digests[key] = digest
                records[key] = header if subject is None else self._record(key, subject, ids, time, is_new=not last)
        if seen < len(digests):
            for key in digests.keys() - {key for key, _, _ in _digests(fabric, ids, header)}:
                del digests[key]
                records[key] = None
        self._write(records, time)
        self._db.execute("INSERT INTO sm_activity VALUES (?, ?)", (time, _activity(fabric, ids)))
        self._rename(node for node, id in ids.items() if (id, WHOLE_NODE) in records)
        return StoredChanges(ids, set(records) - {HEADER}, records)

    def _register(self, fabric: Fabric) -> dict[Node, int]:
        self._known = {}
        for node, key in _identities(fabric).items():
            if key not in self._ids:
                values = guid_text(node.guid), key[1], node.is_switch
                row = self._db.execute("INSERT INTO nodes VALUES (NULL, ?, ?, '', '', ?, NULL)", values)
                self._ids[key] = row.lastrowid or 0
            self._known[node] = self._ids[key]
        return self._known

    def _rename(self, nodes: Iterable[Node]) -> None:
        """A name or serial number that was not read stays as it was."""
        rows = [
            (node.name.strip(), box_of(node), node.hardware.serial_number if node.hardware else None, self._known[node])
            for node in nodes
        ]
        self._db.executemany(
            "UPDATE nodes SET name = iif(?1 = '', name, ?1), box = iif(?1 = '' AND box != '', box, ?2), "
            "serial_number = coalesce(?3, serial_number) WHERE id = ?4",
            rows,
        )

    def _record(self, key: Key, subject: Node | Port, ids: dict[Node, int], time: float, *, is_new: bool) -> Record:
        last = None if is_new else self.records_at([key], time).get(key)
        if isinstance(subject, Node):
            node = replace(writer.saved_node(subject, []), forwarding=None, table_covers=None, lanes=[], records=None)
            if node.hardware:
                node.hardware.uptime_seconds = None  # an old one would pass for a restart
            if isinstance(last, schema.SavedNode):
                node.hardware, node.labels = node.hardware or last.hardware, node.labels or last.labels
            return node
        port = replace(writer.saved_port(subject, ids), route=(), perf_capabilities=None)
        if port.counters:  # traffic is Prometheus's job
            port.counters = tuple(count if keep else None for count, keep in zip(port.counters, _IS_ERROR, strict=True))
        if isinstance(last, schema.SavedPort):
            if port.counters is None:
                port.counters, port.saturated = last.counters, last.saturated
            port.p_keys = last.p_keys if port.p_keys is None else port.p_keys
            port.records = port.records or last.records
        return port

    def _write(self, records: Mapping[Key, Record | None], time: float) -> None:
        digests = self._load()
        texts = [(*key, time, record and _ENCODE(record).decode()) for key, record in records.items()]
        self._db.executemany("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?)", texts)
        packed = [(*key, digests.get(key)) for key in records]
        self._db.executemany("INSERT OR REPLACE INTO latest VALUES (?, ?, ?)", packed)

    def records_at(self, keys: Iterable[Key] | None, time: float) -> dict[Key, Record]:
        """Those of these keys, or of all, that were there at that time."""
        if keys is None:
            query = f"SELECT node, port, ({_AS_OF.format('latest.node', 'latest.port')}) FROM latest"
            rows = self._db.execute(query, (time,)).fetchall()
        else:
            query = _AS_OF.format("?", "?")
            rows = [(*key, *row) for key in keys for row in self._db.execute(query, (*key, time))]
        return {(node, port): decoded(node, port, text) for node, port, text in rows if text}

    def last_counters(self, key: Key, before: float) -> tuple[float, schema.SavedPort] | None:
        """The port's last record with counters, however long it has been unseen since, and when that ended."""
        return next(((ended, record) for _, ended, record in self._earlier(key, before) if record.counters), None)

    def last_linked(self, key: Key, before: float) -> float | None:
        """When the port's last record with a link was written."""
        return next((since for since, _, record in self._earlier(key, before) if record.peer), None)

    def _earlier(self, key: Key, before: float) -> Iterator[tuple[float, float, schema.SavedPort]]:
        """The port's records, newest first, each after the times from and until which it held."""
        query = "SELECT since, record FROM states WHERE node = ? AND port = ? AND since < ? ORDER BY since DESC"
        ended = before
        for since, text in self._db.execute(query, (*key, before)):
            if text:
                yield since, ended, _PORT(text)
            ended = since

    def fabric_at(self, time: float) -> Fabric | None:
        records = self.records_at(None, time)
        if HEADER not in records:
            return None
        fabric, ids = fabric_of(records, time)
        nodes = {id: node for node, id in ids.items()}
        for (activity,) in self._db.execute("SELECT counts FROM sm_activity WHERE time = ?", (time,)):
            for id, number, count in msgspec.json.decode(activity):
                if id in nodes and (info := (port := nodes[id].ports[number]).sm_info):
                    port.sm_info = info.replace(act_count=count)
        return fabric


def socket_number(port: Port) -> int:
    return socket_of(port)[1]


def box_of(node: Node) -> str:
    """What is switched on and off as one: a host by its name, and a switch or a nameless adapter by its GUID."""
    return host_name(node) or guid_text(node.box.guid)


def fabric_of(records: Mapping[Key, Record], time: float) -> tuple[Fabric, dict[Node, int]]:
    """The fabric that the records make up, and its nodes' ids. Links and failures that lead beyond are left out."""
    header = records[HEADER]
    assert isinstance(header, schema.Snapshot)
    nodes = {id: replace(each, ports=[]) for (id, _), each in records.items() if isinstance(each, schema.SavedNode)}
    for (id, _), record in records.items():
        if isinstance(record, schema.SavedPort):
            nodes[id].ports.append(replace(record, peer=None) if record.peer and record.peer not in records else record)
    failures = [
        replace(failure, ports=ports)
        for failure in header.failures
        if (ports := [place for place in failure.ports if place in records]) or not failure.ports
    ]
    origin = header.origin if header.origin in records else None
    header = replace(header, failures=failures, origin=origin, taken=datetime.fromtimestamp(time, UTC))
    fabric, by_id = reader.restored_fabric(header, nodes.items())
    return fabric, {node: id for id, node in by_id.items()}


def decoded(node: int, port: int, text: str) -> Record:
    if port != WHOLE_NODE:
        return _PORT(text)
    return _NODE(text) if node else _HEADER(text)


def _identities(fabric: Fabric) -> dict[Node, tuple[int, int]]:
    """Each node's GUID, and which of that GUID's holders it is."""
    holders: dict[int, int] = {}
    identities = {}
    for node in fabric.nodes:
        holders[node.guid] = holder = holders.get(node.guid, -1) + 1
        identities[node] = node.guid, holder
    return identities


def _header(fabric: Fabric, ids: Mapping[Node, int]) -> schema.Snapshot[schema.SavedNode]:
    header = writer.saved_header(fabric, ids)
    unkept = {facet.name for facet in _NOT_KEPT}
    failures = [failure for failure in header.failures if failure.unknown not in unkept]
    read = [name for name in header.read if name not in unkept]
    return replace(header, taken=None, read=read, failures=failures, service_levels=[], records=None)


def _digests(
    fabric: Fabric, ids: Mapping[Node, int], header: Record
) -> Iterable[tuple[Key, Digest, Node | Port | None]]:
    yield HEADER, _PACK([_ENCODE(header)]), None
    has_managers, has_quality = facets.MANAGERS in fabric.read, facets.PHY in fabric.read
    for node in fabric.nodes:
        id = ids[node]
        yield (id, WHOLE_NODE), _PACK((node.description, node.alias, _hardware(node), _switch_settings(node))), node
        for number, port in node.ports.items():
            peer, info, counters, (width, speed) = port.peer, port.info, port.counters, port.rate
            digest = (
                ids[peer.node] << 8 | peer.number if peer else 0,
                port.state or 0,
                width or 0,
                speed.name if speed else "",
                port.base_lid << 3 | port.lmc,
                hash(info.bits & _STEADY_BITS) if info else None,
                counters.errors if counters else None,
                None if port.p_keys is None else hash(port.p_keys),
                (_role(port) if port.sm_info else 0) if has_managers else None,
                _quality(port) if has_quality else None,
            )
            yield (id, number), _PACK(digest), port


def _activity(fabric: Fabric, ids: Mapping[Node, int]) -> str:
    """The managers' ActCounts, which move at every reading. With an old one, a master would seem to be stuck."""
    counts = [(ids[port.node], port.number, port.sm_info.act_count) for port in fabric.endpoints() if port.sm_info]
    return _ENCODE(counts).decode()


def _role(port: Port) -> int:
    return 1 + (port.sm_info.sm_state << 8 | port.sm_info.priority) if port.sm_info else 0


def _switch_settings(node: Node) -> int | None:
    return hash(node.switch_info.bits) if node.switch_info else None


def _hardware(node: Node) -> str | None:
    """What does not drift, as temperatures and speeds do."""
    if (found := node.hardware) is None:
        return None
    faults = [each.too_hot for each in found.temperatures], [fan.fault for fan in found.fans]
    parts = [supply.failed for supply in found.power_supplies], [cable.serial_number for cable in found.cables]
    return repr((found.serial_number, found.firmware, faults, parts, found.pcie_text, found.lacks_power))


def _quality(port: Port) -> str | None:
    """The module, which of its readings are out of bounds, and each bit error rate's order of magnitude."""
    if (quality := facets.PHY.of(port)) is None:
        return None
    ber = quality.ber
    rates = (ber.raw, ber.effective, ber.symbol) if ber else ()
    serial_number = quality.module.serial_number if quality.module else None
    magnitudes = [floor(log10(rate)) if rate else None for rate in rates]
    status = quality.diagnosis.status if quality.diagnosis else None
    return repr((serial_number, magnitudes, quality.fec, status, quality.module and _alarms(quality.module)))


def _alarms(module: ModuleReading) -> list[bool]:
    readings = (
        ([module.celsius], module.celsius_limits),
        ([module.volts], module.volts_limits),
        (module.rx_power_dbm, module.rx_power_limits),
        (module.tx_power_dbm, module.tx_power_limits),
        (module.bias_ma, module.bias_limits),
    )
    return [
        not limits.low <= value <= limits.high
        for values, limits in readings
        for value in values or ()
        if limits and value is not None
    ]
