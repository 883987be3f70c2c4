"""From a fabric to a snapshot."""

from __future__ import annotations

import gzip
import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from ibmad.errors import FileError, InputError
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Fabric, Failure, Node, Port
from ibmad.formats.fabric_file import read_fabric
from ibmad.formats.files import MOST_BYTES, FilePath, is_stream, size_text, write_atomically
from ibmad.formats.snapshot import schema
from ibmad.formats.snapshot.records import BASIS_WORDS, saved_records, to_hex
from ibmad.text import guid_text
from ibmad.wire.perf import COUNTERS

_Index = Mapping[Node, int]


def write_snapshot(path: FilePath, fabric: Fabric) -> str:
    """Save a fabric, whole or not at all, and return the path that was written. A name in .gz is compressed.

    An incomplete fabric is saved with its failures, unless it has no node. It never replaces a complete snapshot or a
    file of another kind: it goes beside that, to `a.incomplete.json.gz` instead of `a.json.gz`.

    A snapshot is one JSON object with these keys, whose types are in `ibmad/formats/snapshot/schema.py`:

    - `format` and `version` are `ibmad-snapshot` and 1.
    - `taken` is the time, `source` is `fabric`, `simulated` or `file`, and `origin` is the local port.
    - `read` lists the facets that were asked for. `sa`, `port-list` and `listing` say where the topology came from.
    - `counter_names` names each port's `counters`, in order.
    - `failures` tells what was not read. Each names in `unknown` the data that is missing because of it.
    - `service_levels` are the SLs of sampled paths.
    - `nodes` has each node's identity and `ports`, and where known its `labels`, `modules`, `hardware`, `forwarding`
      (in base64) and `lanes`. A partial table has `table_covers`, the half-open range of LIDs that it covers.
    - `records`, on the snapshot, a node or a port, holds other facets by name. A switch's `routes` is its ARInfo, and a
      port's `phy` a `LinkQuality`. `multicast` has `groups` (`settings`, and `members` as JoinState by port GUID),
      `tables` (ports by switch GUID and MLID), `unsettled` and `asked_by_port`.

    A port is referred to as `[index in nodes, port number]`, because a GUID may repeat. Attributes such as `port_info`
    are stored as their bytes in hex, with keys zeroed. `unstated` names the fields of it that another tool's file did
    not give.

    The schema grows without a new version. Readers ignore counters, fields and facets that they do not know, and a
    counter that the file lacks is None. A failure without `unknown` gets it from its `attribute`, and one with an
    unfamiliar `unknown` is assumed to hide links.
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
    if path.lower().endswith(".gz"):
        data = gzip.compress(data, compresslevel=3)
    write_atomically(path, data)
    return path


def _may_hold_a_complete_fabric(path: str) -> bool:
    if is_stream(path) or not os.path.exists(path) or os.path.getsize(path) == 0:
        return False
    try:
        return read_fabric(path).complete
    except InputError:
        return True  # a later release may have written it


def format_snapshot(fabric: Fabric) -> bytes:
    fabric.require_whole("saved")
    index = {node: at for at, node in enumerate(fabric.nodes)}
    snapshot = saved_header(fabric, index)
    snapshot.nodes = [
        saved_node(node, [saved_port(port, index) for port in node.ordered_ports]) for node in fabric.nodes
    ]
    return msgspec.json.encode(snapshot) + b"\n"


def saved_header(fabric: Fabric, index: _Index) -> schema.Snapshot[schema.SavedNode]:
    """A snapshot that lacks only its nodes."""
    return schema.Snapshot(
        format=schema.FORMAT,
        version=schema.VERSION,
        taken=None if fabric.time is None else datetime.fromtimestamp(fabric.time, UTC),
        source=fabric.taken_from,
        read=_names_read(fabric),
        origin=_place(fabric.origin, index) if fabric.origin else None,
        counter_names=COUNTERS,
        service_levels=fabric.service_levels,
        failures=[_failure(failure, index) for failure in fabric.failures],
        nodes=[],
        records=saved_records(fabric),
    )


def _names_read(fabric: Fabric) -> list[str]:
    names = [facet.name for facet in fabric.read]
    names += BASIS_WORDS.get(fabric.basis, ())
    return sorted(names)


def _place(port: Port, index: _Index) -> schema.Place:
    return index[port.node], port.number


def _failure(failure: Failure, index: _Index) -> schema.SavedFailure:
    return schema.SavedFailure(
        kind=str(failure.kind),
        attribute=failure.attribute,
        target=failure.target,
        reason=failure.reason,
        ports=[_place(port, index) for port in failure.ports],
        beyond=failure.beyond,
        unknown=failure.unknown.value if isinstance(failure.unknown, Part) else failure.unknown.name,
    )


def saved_node(node: Node, ports: list[schema.SavedPort]) -> schema.SavedNode:
    return schema.SavedNode(
        guid=guid_text(node.guid),
        description=node.description,
        node_type=int(node.type),
        num_ports=node.num_ports,
        vendor_id=node.vendor_id,
        device_id=node.device_id,
        system_image_guid=guid_text(node.system_guid),
        ports=ports,
        alias=node.alias,
        labels=dict(node.labels),
        modules=dict(node.modules),
        switch_info=to_hex(node.switch_info),
        hardware=_hardware(node),
        forwarding=node.forwarding,
        table_covers=_covers(node),
        lanes=[(entry, out, lanes) for (entry, out), lanes in node.lanes.items()],
        records=saved_records(node),
    )


def _hardware(node: Node) -> schema.SavedHardware | None:
    if node.hardware is None:
        return None
    return msgspec.convert(node.hardware, schema.SavedHardware, from_attributes=True)


def saved_port(port: Port, index: _Index) -> schema.SavedPort:
    saved = schema.SavedPort(
        port.number,
        peer=_place(port.peer, index) if port.peer else None,
        state=None if port.state is None else int(port.state),
        physical_state=None if port.listed_physical_state is None else int(port.listed_physical_state),
        width=port.rate.width,  # type: ignore[arg-type]
        speed=port.rate.speed.name if port.rate.speed else None,
        unstated=port.unstated if port.lid_is_stated else (*port.unstated, "lid"),
        port_info=to_hex(port.info),
        mlnx_ext_port_info=to_hex(port.vendor_info),
        sm_info=to_hex(port.sm_info),
        p_keys=port.p_keys,
        perf_capabilities=port.perf_capabilities,
        records=saved_records(port),
    )
    if port.endpoint is port:
        saved.guid, saved.lid, saved.lmc = guid_text(port.guid), port.base_lid, port.lmc
        saved.route = tuple(port.address.route)
    if port.could_be:
        width, speed = port.could_be
        saved.could_be = width, speed.name if speed else None  # type: ignore[assignment]
    if port.counters:
        saved.counters, saved.saturated = port.counters.counts, port.counters.saturated
    return saved


def _covers(node: Node) -> tuple[int, int] | None:
    covers = node.table_covers
    return None if covers == Node.table_covers else (covers.start, covers.stop)
