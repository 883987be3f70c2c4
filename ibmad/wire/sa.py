"""Subnet administration: its frame, with RMPP, and its records (IBA 13.6, 15.2).

Reserved fields are declared one for one as the specification has them, since each takes a component bit.
"""

from __future__ import annotations

from typing import ClassVar

from ibmad.wire.addressing import Gid, PathRate, Scope, Selector, gid
from ibmad.wire.codes import Code, Mask
from ibmad.wire.fields import array, coded, components, flag, guid, hexed, raw, reserved, secret, text, uint
from ibmad.wire.mad import Attribute, MadHeader, MgmtClass
from ibmad.wire.notice import InformInfo
from ibmad.wire.port_codes import Mtu
from ibmad.wire.record import nested
from ibmad.wire.smp import NodeInfo, PortInfo, SwitchInfo
from ibmad.wire.smp_tables import (
    GUIDInfo,
    LinearForwardingTable,
    MulticastForwardingTable,
    PKeyTable,
    PortInfoExtended,
    SLtoVLMappingTable,
    SMInfo,
    VLArbitrationTable,
)

SOUND_BYTES = 224
"""ibsim has no RMPP: it cuts a table to one MAD, and its shim delivers only so much of that."""


class RmppType(Code):
    NONE = 0
    DATA = 1
    ACK = 2
    STOP = 3
    ABORT = 4


class RmppFlags(Mask):
    ACTIVE = 1
    FIRST = 2
    LAST = 4


class RmppStatus(Code):
    NORMAL = 0
    RESOURCES_EXHAUSTED = 1
    TOTAL_TIME_TOO_LONG = 118
    INCONSISTENT_LENGTH = 119
    INCONSISTENT_SEGMENT = 120
    BAD_TYPE = 121
    WINDOW_TOO_SMALL = 122
    SEGMENT_TOO_BIG = 123
    ILLEGAL_STATUS = 124
    UNSUPPORTED_VERSION = 125
    TOO_MANY_RETRIES = 126
    UNSPECIFIED = 127


class JoinState(Mask):
    FULL_MEMBER = 1
    NON_MEMBER = 2
    SEND_ONLY_NON_MEMBER = 4
    SEND_ONLY_FULL_MEMBER = 8


class RmppHeader(MadHeader, size=36):
    rmpp_version: int = uint(8, "RmppVers")
    rmpp_type: RmppType = coded(8, RmppType)
    r_resp_time: int = uint(5, "RmppResp")
    rmpp_flags: RmppFlags = coded(3, RmppFlags)
    rmpp_status: RmppStatus = coded(8, RmppStatus)
    segment_number: int = uint(32, "RmppSegNum")
    payload_length: int = uint(32, "RmppPayload")


class SaHeader(RmppHeader, size=56):
    key: int = secret(label="SaSMkey")
    attribute_offset: int = uint(16, "SaAttrOffs")
    """From one record to the next, in units of 8 bytes."""
    _2 = reserved(16)
    component_mask: int = guid("SaCompMask")


class SaMad(SaHeader, size=256):
    data: bytes = raw(200)


class SaRecord(Attribute):
    MGMT_CLASS = MgmtClass.SUBN_ADM
    FRAME = SaMad
    COMPUTED: ClassVar[bool] = False
    """True: the SA works the records out from the query, and does not just match it."""


class NodeRecord(SaRecord, size=112, attribute_id=0x11):
    lid: int = uint(16, "Lid")
    _1 = reserved(16)
    node_info: NodeInfo = nested(NodeInfo)
    node_description: str = text(64, "NodeDesc")
    _2 = reserved(32)


class PortInfoRecord(SaRecord, size=72, attribute_id=0x12):
    lid: int = uint(16, "EndPortLid")
    port_num: int = uint(8)
    options: int = hexed(8)
    port_info: PortInfo = nested(PortInfo)
    _1 = reserved(32)


class SLtoVLMappingTableRecord(SaRecord, size=16, attribute_id=0x13):
    lid: int = uint(16)
    input_port_num: int = uint(8)
    output_port_num: int = uint(8)
    _1 = reserved(32)
    table: SLtoVLMappingTable = components(0, nested(SLtoVLMappingTable))


class SwitchInfoRecord(SaRecord, size=24, attribute_id=0x14):
    lid: int = uint(16)
    _1 = reserved(16)
    switch_info: SwitchInfo = components(0, nested(SwitchInfo))


class LinearForwardingTableRecord(SaRecord, size=72, attribute_id=0x15):
    lid: int = uint(16)
    block_num: int = uint(16)
    _1 = reserved(32)
    table: LinearForwardingTable = components(0, nested(LinearForwardingTable))


class MulticastForwardingTableRecord(SaRecord, size=72, attribute_id=0x17):
    lid: int = uint(16)
    position: int = uint(4)
    _1 = reserved(3)
    block_num: int = uint(9)
    _2 = reserved(32)
    table: MulticastForwardingTable = components(0, nested(MulticastForwardingTable))


class SMInfoRecord(SaRecord, size=32, attribute_id=0x18):
    lid: int = uint(16)
    _1 = reserved(16)
    sm_info: SMInfo = nested(SMInfo)
    _2 = reserved(56)


class LinkRecord(SaRecord, size=8, attribute_id=0x20):
    from_lid: int = uint(16)
    from_port: int = uint(8)
    to_port: int = uint(8)
    to_lid: int = uint(16)
    _1 = reserved(16)


class GUIDInfoRecord(SaRecord, size=72, attribute_id=0x30):
    lid: int = uint(16)
    block_num: int = uint(8)
    _1 = reserved(8)
    _2 = reserved(32)
    guid_info: GUIDInfo = nested(GUIDInfo)


class ServiceRecord(SaRecord, size=176, attribute_id=0x31):
    service_id: int = guid()
    service_gid: Gid = gid()
    service_p_key: int = hexed(16)
    _1 = reserved(16)
    service_lease: int = uint(32)
    service_key: int = secret(128)
    service_name: str = text(64)
    service_data8: tuple[int, ...] = array(16, hexed(8), "ServiceData8.")
    service_data16: tuple[int, ...] = array(8, hexed(16), "ServiceData16.")
    service_data32: tuple[int, ...] = array(4, hexed(32), "ServiceData32.")
    service_data64: tuple[int, ...] = array(2, guid(), "ServiceData64.")


class PKeyTableRecord(SaRecord, size=72, attribute_id=0x33):
    lid: int = uint(16)
    block_num: int = uint(16)
    port_num: int = uint(8)
    _1 = reserved(24)
    table: PKeyTable = components(0, nested(PKeyTable))


class PathRecord(SaRecord, size=64, attribute_id=0x35):
    COMPUTED = True
    service_id: int = components(2, guid())
    dgid: Gid = gid("DGID")
    sgid: Gid = gid("SGID")
    dlid: int = uint(16)
    slid: int = uint(16)
    raw_traffic: bool = flag()
    _1 = reserved(3)
    flow_label: int = uint(20)
    hop_limit: int = uint(8)
    traffic_class: int = uint(8, "TClass")
    reversible: bool = flag()
    numb_path: int = uint(7)
    p_key: int = hexed(16)
    qos_class: int = uint(12, "QoSClass")
    sl: int = uint(4)
    mtu_selector: Selector = coded(2, Selector)
    mtu: Mtu = coded(6, Mtu)
    rate_selector: Selector = coded(2, Selector)
    rate: PathRate = coded(6, PathRate)
    packet_life_time_selector: Selector = coded(2, Selector)
    packet_life_time: int = uint(6)
    preference: int = uint(8)
    _2 = reserved(48)


class VLArbitrationTableRecord(SaRecord, size=72, attribute_id=0x36):
    lid: int = uint(16)
    output_port_num: int = uint(8)
    block_num: int = uint(8)
    _1 = reserved(32)
    table: VLArbitrationTable = components(0, nested(VLArbitrationTable))


class MCMemberRecord(SaRecord, size=56, attribute_id=0x38):
    mgid: Gid = gid("MGID")
    port_gid: Gid = gid()
    q_key: int = hexed(32)
    mlid: int = hexed(16, "MLID")
    mtu_selector: Selector = coded(2, Selector)
    mtu: Mtu = coded(6, Mtu)
    traffic_class: int = uint(8, "TClass")
    p_key: int = hexed(16)
    rate_selector: Selector = coded(2, Selector)
    rate: PathRate = coded(6, PathRate)
    packet_life_time_selector: Selector = coded(2, Selector)
    packet_life_time: int = uint(6)
    sl: int = uint(4)
    flow_label: int = uint(20)
    hop_limit: int = uint(8)
    scope: Scope = coded(4, Scope)
    join_state: JoinState = coded(4, JoinState)
    proxy_join: bool = flag()
    _1 = reserved(55)


class MultiPathRecord(SaRecord, size=200, attribute_id=0x3A):
    """A query alone: the answers are PathRecords. `gids` holds the sources, then the destinations."""

    COMPUTED = True
    raw_traffic: bool = flag()
    _1 = reserved(3)
    flow_label: int = uint(20)
    hop_limit: int = uint(8)
    traffic_class: int = uint(8, "TClass")
    reversible: bool = flag()
    numb_path: int = uint(7)
    p_key: int = hexed(16)
    qos_class: int = uint(12, "QoSClass")
    sl: int = uint(4)
    mtu_selector: Selector = coded(2, Selector)
    mtu: Mtu = coded(6, Mtu)
    rate_selector: Selector = coded(2, Selector)
    rate: PathRate = coded(6, PathRate)
    packet_life_time_selector: Selector = coded(2, Selector)
    packet_life_time: int = uint(6)
    service_id_8msb: int = hexed(8)
    independence_selector: int = uint(2)
    _2 = reserved(6)
    sgid_count: int = uint(8, "SGIDCount")
    dgid_count: int = uint(8, "DGIDCount")
    service_id_56lsb: int = hexed(56)
    gids: tuple[Gid, ...] = components(0, array(11, gid(), "GID"))


class InformInfoRecord(SaRecord, size=64, attribute_id=0xF3):
    subscriber_gid: Gid = gid()
    enum: int = uint(16)
    _1 = reserved(48)
    inform_info: InformInfo = nested(InformInfo)
    _2 = reserved(32)


class PortInfoExtendedRecord(SaRecord, size=68):
    """ib_types.h gives its layout but no attribute id, so it cannot be asked for."""

    lid: int = uint(16)
    port_num: int = uint(8)
    options: int = hexed(8)
    port_info_extended: PortInfoExtended = nested(PortInfoExtended)
