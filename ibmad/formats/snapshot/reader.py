"""From a snapshot to a fabric."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

import msgspec

from ibmad.errors import DecodeError, InputError
from ibmad.fabric.counters import Counters
from ibmad.fabric.facets import FACETS
from ibmad.fabric.hardware import Hardware
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port
from ibmad.formats.snapshot import schema
from ibmad.formats.snapshot.failures import kind_of, unknown_of
from ibmad.formats.snapshot.records import BASIS_WORDS, from_hex, restore_records
from ibmad.transport import Address
from ibmad.wire.perf import COUNTERS
from ibmad.wire.port_codes import NodeType, PhysicalState, PortState
from ibmad.wire.rates import Rate, speed_named
from ibmad.wire.smp import MlnxExtPortInfo, PortInfo, SwitchInfo
from ibmad.wire.smp_tables import SMInfo


def parse_snapshot(text: str, name: object = "the snapshot") -> Fabric:
    try:
        label = msgspec.json.decode(text, type=schema.SavedLabel)
        if label.format != schema.FORMAT:
            raise InputError(f"{name} is JSON, but no snapshot: `ibmad snapshot FILE` writes one")
        if label.version != schema.VERSION:
            raise InputError(f"{name} is a snapshot of version {label.version}, and this ibmad reads {schema.VERSION}")
        saved = msgspec.json.decode(text, type=schema.Snapshot[msgspec.Raw])
        return restored_fabric(saved, _decoded(saved.nodes))[0]
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{name} is nested far deeper than any snapshot") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{name} is damaged or cut short: {error}") from None


class _CounterColumns:
    """Finds our counters by name among a file's, which may be fewer, more or in another order."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._columns = {name: column for column, name in enumerate(names)}
        if len(self._columns) != len(names):
            raise DecodeError("its counter_names hold a name twice")
        absent = len(names)  # the column of the None that `counters_of` appends
        self._ours = itemgetter(*(self._columns.get(name, absent) for name in COUNTERS))

    def counters_of(self, port: Port, counts: tuple[int | None, ...], saturated: tuple[str, ...]) -> Counters:
        if len(counts) != len(self._columns):
            raise DecodeError(f"the counters of {port} do not fit counter_names")
        if saturated:
            if not all(name in self._columns for name in saturated):
                raise DecodeError(f"a saturated counter of {port} is not among counter_names")
            saturated = tuple(name for name in saturated if name in COUNTERS)
        return Counters.from_counts(self._ours((*counts, None)), saturated)


def restored_fabric(
    saved: schema.Snapshot[Any], saved_nodes: Iterable[tuple[int, schema.SavedNode]]
) -> tuple[Fabric, dict[int, Node]]:
    """The fabric of a snapshot's header and numbered nodes, and its nodes by those numbers."""
    nodes = _nodes(saved_nodes, _CounterColumns(saved.counter_names))
    if not nodes:
        raise DecodeError("it holds no node")
    failures = [_failure(failure, nodes) for failure in saved.failures]
    origin = _port_at(saved.origin, nodes).endpoint if saved.origin else None

    fabric = Fabric(list(nodes.values()), failures, origin, "file")
    fabric.read = {FACETS[name] for name in saved.read if name in FACETS}
    named = (basis for basis, words in BASIS_WORDS.items() if words.issubset(saved.read))
    fabric.basis = next(named, Basis.SMPS)
    fabric.taken_from = saved.source
    fabric.service_levels = saved.service_levels
    fabric.time = saved.taken.timestamp() if saved.taken else None
    if saved.records:
        restore_records(fabric, saved.records)
    return fabric, nodes


def _port_at(place: schema.Place, nodes: dict[int, Node]) -> Port:
    index, number = place
    if index not in nodes or number not in nodes[index].ports:
        raise DecodeError(f"it speaks of port {number} of node {index}, and does not hold it")
    return nodes[index].ports[number]


def _decoded(texts: list[msgspec.Raw]) -> Iterator[tuple[int, schema.SavedNode]]:
    decode = msgspec.json.Decoder(schema.SavedNode).decode
    for index, text in enumerate(texts):
        try:
            yield index, decode(text)
        except msgspec.ValidationError as error:
            raise DecodeError(f"node {index}: {error}") from None


def _nodes(saved_nodes: Iterable[tuple[int, schema.SavedNode]], columns: _CounterColumns) -> dict[int, Node]:
    nodes = {}
    peers: dict[Port, schema.Place] = {}
    for index, saved in saved_nodes:
        nodes[index] = node = _node(saved, columns)
        peers.update((node.ports[port.port], port.peer) for port in saved.ports if port.peer)
    _connect(nodes, peers)
    return nodes


def _connect(nodes: dict[int, Node], peers: dict[Port, schema.Place]) -> None:
    for port, place in peers.items():
        port.peer = _port_at(place, nodes)
    for port in peers:
        if not port.number or not port.peer or port.peer.peer is not port:
            raise DecodeError(f"the two ends of the link on {port} disagree")


def _failure(saved: schema.SavedFailure, nodes: dict[int, Node]) -> Failure:
    ports = tuple(_port_at(place, nodes) for place in saved.ports)
    beyond = saved.beyond and bool(ports)
    kind, unknown = kind_of(saved), unknown_of(saved)
    return Failure(kind, saved.attribute, saved.target, saved.reason, ports, beyond, unknown=unknown)


def _node(saved: schema.SavedNode, columns: _CounterColumns) -> Node:
    node = Node(
        int(saved.guid, 16),
        NodeType(saved.node_type),
        saved.num_ports,
        saved.description,
        vendor_id=saved.vendor_id,
        device_id=saved.device_id,
        system_guid=int(saved.system_image_guid, 16),
    )
    node.alias = saved.alias
    node.labels, node.modules = saved.labels, saved.modules
    for number in node.modules:
        if not 1 <= number <= node.num_ports:
            raise DecodeError(f"{node} has no port {number} for a module")
    node.switch_info = from_hex(SwitchInfo, saved.switch_info)
    node.forwarding = saved.forwarding
    if saved.table_covers:
        node.table_covers = range(*saved.table_covers)
    node.lanes = {(entry, out): lanes for entry, out, lanes in saved.lanes}
    if saved.hardware:
        node.hardware = msgspec.convert(saved.hardware, Hardware, from_attributes=True)
    if saved.records:
        restore_records(node, saved.records)
    for port in sorted(saved.ports, key=lambda port: port.port):
        if port.port > node.num_ports:
            raise DecodeError(f"{node} has no port {port.port}")
        _fill(node.port(port.port), port, columns)
    if not node.ports:
        raise DecodeError(f"{node} has no ports")
    return node


def _rate(width: int | None, speed: str | None) -> Rate:
    return Rate(width, speed_named(speed) if speed else None)


def _fill(port: Port, saved: schema.SavedPort, columns: _CounterColumns) -> None:
    if info := from_hex(PortInfo, saved.port_info):
        port.learn(info, from_hex(MlnxExtPortInfo, saved.mlnx_ext_port_info))
    port.state = None if saved.state is None else PortState(saved.state)
    if saved.physical_state is not None:
        port.listed_physical_state = PhysicalState(saved.physical_state)
    port.rate = _rate(saved.width, saved.speed)
    if saved.could_be:
        port.could_be = _rate(*saved.could_be)
    if saved.unstated:
        port.lid_is_stated = "lid" not in saved.unstated
        port.unstated = tuple(field for field in saved.unstated if field != "lid" and field in PortInfo.FIELDS)
    if port.endpoint is port:
        port.guid, port.base_lid, port.lmc = int(saved.guid, 16), saved.lid, saved.lmc
        port.address = Address(route=bytes(saved.route), guid=port.guid)
        port.sm_info, port.perf_capabilities = from_hex(SMInfo, saved.sm_info), saved.perf_capabilities
    port.p_keys = saved.p_keys
    if saved.counters is not None:
        port.counters = columns.counters_of(port, saved.counters, saved.saturated)
    if saved.records:
        restore_records(port, saved.records)
