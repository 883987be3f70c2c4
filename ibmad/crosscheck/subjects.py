"""Each thing that is compared: how we read it, and the whole command line that makes a tool read it.

No command here may take an option that clears, sets or bears a key. sminfo sets when it is given a second number.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from ibmad.connection import Connection
from ibmad.crosscheck import tools
from ibmad.crosscheck.results import NAME, SERIAL_NUMBER, Fields, Question, Reply, plain_name
from ibmad.errors import MadError, NotFoundError, UnsupportedError
from ibmad.fabric import facets
from ibmad.fabric.model import Port
from ibmad.fabric.names.targets import Target
from ibmad.fabric.quality.records import LinkQuality
from ibmad.hardware import phy
from ibmad.hardware.pcie import generation_of
from ibmad.procedures.survey import Survey
from ibmad.transport import LocalPort
from ibmad.wire.mad import Attribute, MgmtClass
from ibmad.wire.perf import COUNTER_LABELS, PortCounters
from ibmad.wire.rates import XDR
from ibmad.wire.record import Record
from ibmad.wire.registers import MPEIN
from ibmad.wire.sa import NodeRecord
from ibmad.wire.smp import NodeDescription, NodeInfo, PortInfo, SwitchInfo
from ibmad.wire.smp_tables import LFT_BLOCK, LinearForwardingTable, SMInfo

_NO_NAME_MAP = ["--node-name-map", os.devnull]
_CAGE = "Cage"
"""Not compared: it tells mstlink which port we mean."""
_SAQUERY_LABELS = {
    "lid": "Lid",
    "node_type": "NodeType",
    "num_ports": "NumPorts",
    "sys_guid": "SystemGuid",
    "node_guid": "Guid",
    "port_guid": "PortGuid",
    "partition_cap": "PartCap",
    "device_id": "DevId",
    "revision": "Revision",
    "port_num": "LocalPort",
    "vendor_id": "VendorId",
    "NodeDescription": NAME,
}


class Subject(NamedTuple):
    tool: str
    read: Callable[[Connection, Question], Fields]
    arguments: Callable[[Question], list[object]]
    parse: Callable[[str, Question], Fields]
    needed: tuple[str, ...] = ()
    """What every version of the tool prints. The last of them shows that its output is whole."""

    def ask_ours(self, ib: Connection, probe: Question) -> Reply:
        try:
            return Reply(self.read(ib, probe))
        except MadError as error:
            return Reply({}, error.reason)

    def command(self, local: LocalPort, probe: Question, ours: Fields) -> list[str]:
        if self.tool == "mstlink":
            cage = ["-p", ours[_CAGE]] if _CAGE in ours else []
            place = ["-d", f"lid-{probe.lid},{local.device},{local.number}", *cage]
        else:
            place = ["-C", local.device, "-P", local.number]
        return [self.tool, *map(str, place), *map(str, self.arguments(probe))]


def _comparable(kind: type[Record]) -> dict[str, str]:
    """Names by label. Of the fields that the tools print in words, only those whose words we know."""
    return {
        field.label: field.name
        for field in kind.named_fields()
        if field.style != "secret"
        and (field.style != "code" or field.label in tools.CODES or field.name.startswith("capability_mask"))
    }


def _fields(record: Record, left_out: Collection[str] = ()) -> Fields:
    names = _comparable(type(record))
    return {label: int(getattr(record, name)) for label, name in names.items() if name not in left_out}


def _lines_of(labels: Collection[str]) -> Callable[[str, Question], Fields]:
    return lambda text, _: tools.dotted(text, {label: label for label in labels})


def _smpquery(kind: type[Attribute], *needed: str) -> Subject:
    def numbers(probe: Question) -> list[int]:
        return [probe.lid, probe.port] if kind is PortInfo else [probe.lid]

    return Subject(
        "smpquery",
        lambda ib, probe: _fields(ib.get(kind, *numbers(probe))),
        lambda probe: [kind.__name__.lower(), *numbers(probe)],
        _lines_of(_comparable(kind)),
        needed,
    )


def _description(ib: Connection, probe: Question) -> Fields:
    return {NAME: plain_name(ib.get(NodeDescription, probe.lid).node_string)}


def _plain_counters(ib: Connection, probe: Question) -> Fields:
    answer = ib.read_attribute(MgmtClass.PERF, PortCounters, probe.lid, probe.port)
    # libibmad reads QP1Dropped from VL15Dropped's bytes.
    return _fields(answer.record, {*answer.absent, "qp1_dropped", "counter_select", "counter_select2"})


def _counters(ib: Connection, probe: Question) -> Fields:
    counts = ib.port_counters(probe.lid, probe.port).values()
    return {COUNTER_LABELS[name]: count for name, count in counts.items() if count is not None}


def _manager(ib: Connection, probe: Question) -> Fields:
    info = ib.get(SMInfo, probe.lid)
    return _fields(info) | {"SmState": int(info.sm_state)}


def _node_record(ib: Connection, probe: Question) -> Fields:
    for record in ib.sa(NodeRecord, lid=probe.lid).whole():
        return _fields(record.node_info) | {"Lid": record.lid, NAME: plain_name(record.node_description)}
    raise NotFoundError("the SA has no record of it")


def _lids_near(probe: Question) -> range:
    """Those in the block of the switch's own LID."""
    start = probe.lid - probe.lid % LFT_BLOCK
    return range(max(start, 1), start + LFT_BLOCK)


def _routes(ib: Connection, probe: Question) -> Fields:
    top = ib.get(SwitchInfo, probe.lid).linear_fdb_top
    block = bytes(ib.get(LinearForwardingTable, probe.lid, probe.lid // LFT_BLOCK))
    return {f"PortOfLid[{lid}]": block[lid % LFT_BLOCK] for lid in _lids_near(probe) if lid <= top}


def _port(ib: Connection, probe: Question) -> Port:
    ports, failures = ib.read_ports([(probe.lid, probe.port)])
    if failures:
        raise MadError(failures[0].reason)
    return ports[0]


def _neighbor(ib: Connection, probe: Question) -> Fields:
    rate, peer = _port(ib, probe).rate, ib.get(NodeInfo, Target.parse(probe.route, "route"))
    fields: Fields = {"PeerGuid": peer.port_guid, "PeerPort": peer.local_port_num}
    if rate.width and rate.speed and rate.speed != XDR:  # older versions of ibnetdiscover take XDR for a slower speed
        fields |= {"Lanes": rate.width, "Speed": rate.speed.name}
    return fields


def _link_quality(ib: Connection, probe: Question) -> Fields:
    port = _port(ib, probe)

    async def read(survey: Survey) -> None:
        await phy.read_ports(survey.about(facets.PHY), [port], phy.Extent.BRIEF, just_located=True)

    ib.run(read)
    quality = facets.PHY.of(port)
    assert quality
    if quality.unread or not quality.ber or quality.ber.lower_bound:
        raise UnsupportedError(next(iter(quality.absent.values()), "it gave no link quality registers"))
    fields = _quality_fields(quality)
    if port.node.is_switch:
        fields[_CAGE] = _cage(port)
    return fields


def _cage(port: Port) -> str:
    place = port.node.port_map.places.get(port.number) if port.node.port_map else None
    if not place or not place.label:
        return str(port.number)
    label = place.label._replace(asic=0)
    if label.split == 1 and not label.port:
        return str(label.cage)  # mstlink takes no first split on Quantum
    return "/".join(map(str, label.parts))


def _quality_fields(quality: LinkQuality) -> Fields:
    ber, module = quality.ber, quality.module
    assert ber
    fields: dict[str, float | str | None] = {"RawBER": ber.raw, "EffectiveBER": ber.effective, "SymbolBER": ber.symbol}
    fields |= {f"LaneErrors[{lane}]": errors for lane, errors in enumerate(ber.lane_errors)}
    if quality.fec:
        fields["FEC"] = tools.fec_code(quality.fec)
    if module:
        fields |= {SERIAL_NUMBER: module.serial_number, "PartNumber": module.part_number, "Vendor": module.vendor}
        fields |= {"Celsius[0]": module.celsius, "Millivolts[0]": module.volts and module.volts * 1000}
        fields |= {f"RxPower[{lane}]": dbm for lane, dbm in enumerate(module.rx_power_dbm or ())}
    return {field: value for field, value in fields.items() if value is not None}


def _pcie(ib: Connection, probe: Question) -> Fields:
    link = ib.read_register(probe.lid, MPEIN())
    fields = {
        "PcieLanes": link.width_active,
        "PcieLanesEnabled": link.width_enabled,
        "PcieGeneration": generation_of(link.speed_active),
        "PcieGenerationEnabled": generation_of(link.speed_enabled),
    }
    return {field: value for field, value in fields.items() if value is not None}


SUBJECTS = {
    "node-info": _smpquery(NodeInfo, "Guid", "VendorId"),
    "switch-info": _smpquery(SwitchInfo, "LinearFdbTop", "EnhancedPort0"),
    "port-info": _smpquery(PortInfo, "LinkState", "RoundTrip"),
    "description": Subject(
        "smpquery",
        _description,
        lambda probe: [*_NO_NAME_MAP, "nodedesc", probe.lid],
        lambda text, _: tools.dotted(text, {"Node Description": NAME}),
        (NAME,),
    ),
    "plain-counters": Subject(
        "perfquery",
        _plain_counters,
        lambda probe: [probe.lid, probe.port],
        _lines_of(_comparable(PortCounters)),
        ("SymbolErrorCounter", "PortRcvPkts"),
    ),
    "extended-counters": Subject(
        "perfquery",
        _counters,
        lambda probe: ["-x", probe.lid, probe.port],
        _lines_of(COUNTER_LABELS.values()),
        ("PortXmitData", "PortRcvPkts"),
    ),
    "manager": Subject(
        "sminfo", _manager, lambda probe: [probe.lid], lambda text, _: tools.manager(text), ("SmState",)
    ),
    "node-record": Subject(
        "saquery",
        _node_record,
        lambda probe: [*_NO_NAME_MAP, "NodeRecord", probe.lid],
        lambda text, _: tools.dotted(text, _SAQUERY_LABELS),
        ("Guid", NAME),
    ),
    "routes": Subject(
        "ibroute",
        _routes,
        lambda probe: ["-n", probe.lid, _lids_near(probe)[0], _lids_near(probe)[-1]],
        lambda text, probe: tools.routes(text, _lids_near(probe)),
    ),
    "neighbor": Subject(
        "ibnetdiscover",
        _neighbor,
        lambda _: ["-p"],
        lambda text, probe: tools.neighbor(text, probe.lid, probe.port),
        ("PeerGuid",),
    ),
    "link-quality": Subject(
        "mstlink",
        _link_quality,
        lambda _: ["--show_counters", "--show_module", "--json"],
        lambda text, _: tools.link_quality(text),
        ("RawBER",),
    ),
    "pcie": Subject(
        "mstlink",
        _pcie,
        lambda _: ["--port_type", "PCIE", "--depth", 0, "--pcie_index", 0, "--node", 0, "--json"],
        lambda text, _: tools.pcie(text),
        ("PcieGeneration", "PcieLanes"),
    ),
}
