"""Snapshots: all that a sweep read, as versioned JSON. The structs here are the format."""

from __future__ import annotations

import gzip
import os
import re
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from ibmad.errors import DecodeError, InputError
from ibmad.fabric.counters import Counters
from ibmad.fabric.facets import FACETS
from ibmad.fabric.hardware import Hardware
from ibmad.fabric.model import Fabric, Failure, Node, Port, Source
from ibmad.formats.fabric_file import read_fabric
from ibmad.formats.files import MOST_BYTES, FileError, FilePath, is_stream, size_text, write_atomically
from ibmad.text import guid_text
from ibmad.transport import Address
from ibmad.wire.perf import COUNTERS
from ibmad.wire.port_codes import NodeType, PortState
from ibmad.wire.rates import Rate, speed_named
from ibmad.wire.record import Record
from ibmad.wire.smp import MAX_PORT, MlnxExtPortInfo, PortInfo, SwitchInfo
from ibmad.wire.smp_tables import SMInfo

FORMAT, VERSION = "ibmad-snapshot", 1

R = TypeVar("R", bound=Record)
_Guid = Annotated[str, Meta(pattern="^0x[0-9a-fA-F]{1,16}$")]
_Nibble = Annotated[int, Meta(ge=0, le=15)]
_Byte = Annotated[int, Meta(ge=0, le=255)]
_Word = Annotated[int, Meta(ge=0, le=0xFFFF)]
_Count = Annotated[int, Meta(ge=0)]
_Place = tuple[_Count, _Byte]
"""A node's index in `nodes`, since a GUID may repeat, and a port number."""

_NO_KEY = ~PortInfo.mask_of("m_key")


class _Port(Struct, omit_defaults=True, gc=False):
    port: _Byte
    guid: _Guid = "0x0"
    lid: _Word = 0
    lmc: Annotated[int, Meta(ge=0, le=7)] = 0
    route: Annotated[tuple[_Byte, ...], Meta(max_length=65)] = ()
    peer: _Place | None = None
    state: _Nibble | None = None
    width: Literal[1, 2, 4, 8, 12] | None = None
    speed: str | None = None
    port_info: str | None = None
    mlnx_ext_port_info: str | None = None
    sm_info: str | None = None
    p_keys: tuple[_Word, ...] | None = None
    perf_capabilities: tuple[_Word, _Count] | None = None
    counters: tuple[_Count | None, ...] | None = None
    saturated: tuple[str, ...] = ()


class _Node(Struct, omit_defaults=True, gc=False):
    guid: _Guid
    description: str
    node_type: _Byte
    num_ports: Annotated[int, Meta(ge=0, le=MAX_PORT)]
    vendor_id: Annotated[int, Meta(ge=0, le=0xFFFFFF)]
    device_id: _Word
    system_image_guid: _Guid
    ports: list[_Port]
    alias: str = ""
    switch_info: str | None = None
    hardware: Hardware | None = None
    forwarding: Annotated[bytes, Meta(max_length=1 << 16)] | None = None
    lanes: list[tuple[_Byte, _Byte, Annotated[tuple[_Nibble, ...], Meta(min_length=16, max_length=16)]]] = []


class _Failure(Struct):
    kind: str
    attribute: str
    target: str
    reason: str
    ports: list[_Place]
    beyond: bool


class _Label(Struct):
    format: str = ""
    version: int = 0


class _Snapshot(_Label, kw_only=True):
    taken: Annotated[datetime, Meta(tz=True)] | None
    source: Source
    read: list[str]
    origin: _Place | None
    counter_names: tuple[str, ...]
    service_levels: list[_Nibble]
    failures: list[_Failure]
    nodes: list[_Node]


def write_snapshot(path: FilePath, fabric: Fabric) -> str:
    """Whole or not at all; with gzip if the name ends in .gz. Returns the path that was written.

    An incomplete fabric never replaces a complete one: it goes beside it, as NAME.incomplete.json.
    """
    if not fabric.nodes:
        cause = f": {fabric.failures[0].message}" if fabric.failures else ""
        raise FileError(f"{path} was not written, since no node was read{cause}")
    data = format_snapshot(fabric)
    if len(data) > MOST_BYTES:
        raise FileError(f"{path} was not written: it would pass the {size_text(MOST_BYTES)} that can be read back")
    path = os.fspath(path)
    while not fabric.complete and _may_hold_a_complete_fabric(path):
        path = re.sub(r"(?i)(\.json)?(\.gz)?\Z", r".incomplete\g<0>", path, count=1)
    write_atomically(path, gzip.compress(data, 3) if path.lower().endswith(".gz") else data)
    return path


def _may_hold_a_complete_fabric(path: str) -> bool:
    if is_stream(path) or not os.path.exists(path) or os.path.getsize(path) == 0:
        return False
    try:
        return read_fabric(path).complete
    except InputError:
        return True  # a later release may have written it


def format_snapshot(fabric: Fabric) -> bytes:
    index = {node: at for at, node in enumerate(fabric.nodes)}
    snapshot = _Snapshot(
        FORMAT,
        VERSION,
        taken=None if fabric.time is None else datetime.fromtimestamp(fabric.time, UTC),
        source=fabric.taken_from,
        read=sorted(_read(fabric)),
        origin=(index[fabric.origin.node], fabric.origin.number) if fabric.origin else None,
        counter_names=COUNTERS,
        service_levels=fabric.service_levels,
        failures=[
            _Failure(f.kind, f.attribute, f.target, f.reason, [(index[p.node], p.number) for p in f.ports], f.beyond)
            for f in fabric.failures
        ],
        nodes=[_saved_node(node, index) for node in fabric.nodes],
    )
    return msgspec.json.encode(snapshot) + b"\n"


def _read(fabric: Fabric) -> list[str]:
    names = [facet.name for facet in fabric.read]
    if fabric.from_sa:
        names.append("sa")
    if fabric.is_port_list:
        names.append("port-list")
    return names


def _hex(record: Record | None) -> str | None:
    return None if record is None else bytes(record).hex()


def _saved_node(node: Node, index: dict[Node, int]) -> _Node:
    return _Node(
        guid_text(node.guid),
        node.description,
        int(node.type),
        node.num_ports,
        node.vendor_id,
        node.device_id,
        guid_text(node.system_guid),
        [_saved_port(port, index) for port in node.ordered_ports],
        node.alias,
        _hex(node.switch_info),
        node.hardware,
        node.forwarding,
        [(entry, out, lanes) for (entry, out), lanes in node.lanes.items()],
    )


def _saved_port(port: Port, index: dict[Node, int]) -> _Port:
    saved = _Port(
        port.number,
        peer=(index[port.peer.node], port.peer.number) if port.peer else None,
        state=None if port.state is None else int(port.state),
        width=port.rate.width,  # type: ignore[arg-type]
        speed=port.rate.speed.name if port.rate.speed else None,
        port_info=_hex(port.info and PortInfo.from_bits(port.info.bits & _NO_KEY)),
        mlnx_ext_port_info=_hex(port.vendor_info),
        sm_info=_hex(port.sm_info and port.sm_info.replace(sm_key=0)),
        p_keys=port.p_keys,
        perf_capabilities=port.perf_capabilities,
    )
    if port.endpoint is port:
        saved.guid, saved.lid, saved.lmc = guid_text(port.guid), port.base_lid, port.lmc
        saved.route = tuple(port.address.route)
    if port.counters:
        saved.counters, saved.saturated = port.counters[: len(COUNTERS)], port.counters.saturated  # type: ignore[assignment]
    return saved


def parse_snapshot(text: str, name: object = "the snapshot") -> Fabric:
    try:
        label = msgspec.json.decode(text, type=_Label)
        if label.format != FORMAT:
            raise InputError(f"{name} is JSON, but no snapshot: `ibmad snapshot FILE` writes one")
        if label.version != VERSION:
            raise InputError(f"{name} is a snapshot of version {label.version}, and this ibmad reads {VERSION}")
        return _fabric(msgspec.json.decode(text, type=_Snapshot))
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{name} is nested far deeper than any snapshot") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{name} is damaged or cut short: {error}") from None


def _record(kind: type[R], text: str | None) -> R | None:
    return None if text is None else kind.parse(bytes.fromhex(text))


def _fabric(saved: _Snapshot) -> Fabric:
    if saved.counter_names != COUNTERS:
        raise DecodeError("its counter_names are not those of its version")
    nodes = list(map(_node, saved.nodes))

    def port_at(place: _Place) -> Port:
        if place[0] >= len(nodes) or place[1] not in nodes[place[0]].ports:
            raise DecodeError(f"it speaks of port {place[1]} of node {place[0]}, and does not hold it")
        return nodes[place[0]].ports[place[1]]

    ends = [(n.ports[p.port], p.peer) for n, s in zip(nodes, saved.nodes, strict=True) for p in s.ports if p.peer]
    for port, place in ends:
        port.peer = port_at(place)
    for port, _ in ends:
        if not port.number or port.peer is port or not port.peer or port.peer.peer is not port:
            raise DecodeError(f"the two ends of the link on {port} disagree")
    failures = [
        Failure(f.kind, f.attribute, f.target, f.reason, tuple(map(port_at, f.ports)), f.beyond and bool(f.ports))
        for f in saved.failures
    ]
    if not nodes:
        raise DecodeError("it holds no node")
    fabric = Fabric(nodes, failures, port_at(saved.origin).endpoint if saved.origin else None, "file")
    fabric.read = {FACETS[name] for name in saved.read if name in FACETS}
    fabric.from_sa, fabric.is_port_list = "sa" in saved.read, "port-list" in saved.read
    fabric.taken_from, fabric.service_levels = saved.source, saved.service_levels
    fabric.time = saved.taken.timestamp() if saved.taken else None
    return fabric


def _node(saved: _Node) -> Node:
    node = Node(
        int(saved.guid, 16),
        NodeType(saved.node_type),
        saved.num_ports,
        saved.description,
        vendor_id=saved.vendor_id,
        device_id=saved.device_id,
        system_guid=int(saved.system_image_guid, 16),
    )
    node.alias, node.switch_info = saved.alias, _record(SwitchInfo, saved.switch_info)
    node.hardware, node.forwarding = saved.hardware, saved.forwarding
    node.lanes = {(entry, out): lanes for entry, out, lanes in saved.lanes}
    for port in sorted(saved.ports, key=lambda port: port.port):
        if port.port > node.num_ports:
            raise DecodeError(f"{node} has no port {port.port}")
        _fill(node.port(port.port), port)
    if not node.ports:
        raise DecodeError(f"{node} has no ports")
    return node


def _fill(port: Port, saved: _Port) -> None:
    if info := _record(PortInfo, saved.port_info):
        port.learn(info, _record(MlnxExtPortInfo, saved.mlnx_ext_port_info))
    port.state = None if saved.state is None else PortState(saved.state)
    port.rate = Rate(saved.width, speed_named(saved.speed) if saved.speed else None)
    if port.endpoint is port:
        port.guid, port.base_lid, port.lmc = int(saved.guid, 16), saved.lid, saved.lmc
        port.address = Address(route=bytes(saved.route), guid=port.guid)
        port.sm_info, port.perf_capabilities = _record(SMInfo, saved.sm_info), saved.perf_capabilities
    port.p_keys = saved.p_keys
    if saved.counters is not None:
        if len(saved.counters) != len(COUNTERS) or not all(name in COUNTERS for name in saved.saturated):
            raise DecodeError(f"the counters of {port} do not fit counter_names")
        port.counters = Counters._make((*saved.counters, saved.saturated, 0.0))
