"""Subnet administration's records (IBA 15.2). All of them can be imported from here.

Reserved fields are declared one for one as the specification has them, since each takes a component bit.
"""

from __future__ import annotations

from ibmad.wire.addressing import Gid, PathRate, Scope, Selector, gid
from ibmad.wire.codes import Mask
from ibmad.wire.fields import array, coded, components, flag, guid, hexed, reserved, secret, text, uint
from ibmad.wire.notice import InformInfo
from ibmad.wire.port_traits import Mtu
from ibmad.wire.record import nested
from ibmad.wire.sa_frame import SaRecord as SaRecord
from ibmad.wire.sa_paths import MultiPathRecord as MultiPathRecord
from ibmad.wire.sa_paths import PathRecord as PathRecord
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


class JoinState(Mask):
    FULL_MEMBER = 1
    NON_MEMBER = 2
    SEND_ONLY_NON_MEMBER = 4
    SEND_ONLY_FULL_MEMBER = 8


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
