"""The snapshot format. It imports nothing of the model, so that no change there changes what a stored file means.

Within a version a field may be added, with a default, and none may be renamed or removed. Readers skip the fields that
they do not know.
"""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Raw, Struct

FORMAT, VERSION = "ibmad-snapshot", 1

FROM_SA, PORT_LIST, LISTING = "sa", "port-list", "listing"
"""These stand in `read` beside the facets' names, and say where the topology came from."""

Guid = Annotated[str, Meta(pattern="^0x[0-9a-fA-F]{1,16}$")]
PortLabel = Annotated[str, Meta(pattern=r"\A[1-9][0-9]{0,3}(/[1-9][0-9]{0,3}){1,3}\Z")]
Nibble = Annotated[int, Meta(ge=0, le=15)]
Byte = Annotated[int, Meta(ge=0, le=255)]
Word = Annotated[int, Meta(ge=0, le=0xFFFF)]
Count = Annotated[int, Meta(ge=0)]
LaneByLevel = Annotated[tuple[Nibble, ...], Meta(min_length=16, max_length=16)]
Place = tuple[Count, Byte]
"""A node's index in `nodes`, since a GUID may repeat, and a port number."""
Records = dict[str, Raw]
"""By the name of their facet, which says how to read each."""

_LidBound = Annotated[int, Meta(ge=0, le=1 << 17)]


class SavedTemperature(Struct):
    name: str
    celsius: float | None
    peak: float | None = None
    high_threshold: float | None = None
    low_threshold: float | None = None
    module: int | None = None
    raw: int | None = None


class SavedFan(Struct):
    name: str
    rpm: int | None
    fault: str | None = None
    raw: int | None = None


class SavedPowerSupply(Struct):
    name: str
    ok: bool | None = None
    dc_ok: bool | None = None
    fan_ok: bool | None = None
    watts: int | None = None
    serial_number: str | None = None
    part_number: str | None = None
    raw: int | None = None
    confirmed: bool = False
    present: bool = True


class SavedCableModule(Struct):
    module: int
    ports: tuple[int, ...]
    mapping_sure: bool
    status: str
    standard: str | None = None
    vendor: str | None = None
    part_number: str | None = None
    revision: str | None = None
    serial_number: str | None = None
    length_m: float | None = None
    celsius: float | None = None
    volts: float | None = None
    rx_power_mw: tuple[float, ...] | None = None
    tx_power_mw: tuple[float, ...] | None = None
    cage: int | None = None


class SavedPcieLink(Struct):
    address: str
    lanes: int
    generation: int
    lanes_enabled: int | None = None
    generation_enabled: int | None = None
    slot_generation: int | None = None
    enough_power: bool | None = None
    watts: int | None = None


class SavedHardware(Struct):
    status: Literal["ok", "partial", "unsupported", "unread"] = "unread"
    via: Literal["registers", "baseboard"] | None = None
    note: str | None = None
    serial_number: str | None = None
    part_number: str | None = None
    revision: str | None = None
    product_name: str | None = None
    firmware: str | None = None
    psid: str | None = None
    uptime_seconds: int | None = None
    module_count: int | None = None
    temperatures: list[SavedTemperature] = []
    fans: list[SavedFan] = []
    power_supplies: list[SavedPowerSupply] = []
    cables: list[SavedCableModule] = []
    unread: list[str] = []
    pcie: list[SavedPcieLink] = []


class SavedPort(Struct, omit_defaults=True, gc=False):
    port: Byte
    guid: Guid = "0x0"
    lid: Word = 0
    lmc: Annotated[int, Meta(ge=0, le=7)] = 0
    route: Annotated[tuple[Byte, ...], Meta(max_length=65)] = ()
    peer: Place | None = None
    state: Nibble | None = None
    physical_state: Nibble | None = None
    """Only where there is no `port_info` to hold it."""
    width: Literal[1, 2, 4, 8, 12] | None = None
    speed: str | None = None
    could_be: tuple[Literal[1, 2, 4, 8, 12] | None, str | None] | None = None
    """A width and a speed."""
    unstated: tuple[str, ...] = ()
    """Fields of PortInfo that the file which this was made from does not give."""
    port_info: str | None = None
    mlnx_ext_port_info: str | None = None
    sm_info: str | None = None
    p_keys: tuple[Word, ...] | None = None
    perf_capabilities: tuple[Word, Count] | None = None
    counters: tuple[Count | None, ...] | None = None
    """One for each of the snapshot's `counter_names`."""
    saturated: tuple[str, ...] = ()
    records: Records | None = None


class SavedNode(Struct, omit_defaults=True, gc=False):
    guid: Guid
    description: str
    node_type: Byte
    num_ports: Annotated[int, Meta(ge=0, le=254)]
    vendor_id: Annotated[int, Meta(ge=0, le=0xFFFFFF)]
    device_id: Word
    system_image_guid: Guid
    ports: list[SavedPort]
    alias: str = ""
    switch_info: str | None = None
    hardware: SavedHardware | None = None
    forwarding: Annotated[bytes, Meta(max_length=1 << 16)] | None = None
    table_covers: tuple[_LidBound, _LidBound] | None = None
    lanes: list[tuple[Byte, Byte, LaneByLevel]] = []
    """By input port and output port."""
    labels: dict[Byte, PortLabel] = {}
    modules: dict[Byte, Byte] = {}
    """Both are by IB port."""
    records: Records | None = None


class SavedFailure(Struct, omit_defaults=True):
    kind: str
    attribute: str
    target: str
    reason: str
    ports: list[Place]
    beyond: bool
    unknown: str | None = None
    """The facet, or the part of the topology, that it leaves unknown. The first release did not write it."""


class SavedLabel(Struct):
    """What every version begins with."""

    format: str = ""
    version: int = 0


N = TypeVar("N", SavedNode, Raw)


class Snapshot(Struct, Generic[N], omit_defaults=True):
    """A reader takes the nodes as Raw, and decodes one at a time, so as not to hold the fabric twice."""

    format: str
    version: int
    taken: Annotated[datetime, Meta(tz=True)] | None
    source: Literal["fabric", "simulated", "file"]
    read: list[str]
    origin: Place | None
    counter_names: tuple[str, ...]
    service_levels: list[Nibble]
    failures: list[SavedFailure]
    nodes: list[N]
    records: Records | None = None
