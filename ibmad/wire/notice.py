"""Notice with each trap's details, and InformInfo (IBA 13.4.8, 14.2.5.1)."""

from __future__ import annotations

from ibmad.wire.addressing import Gid, gid
from ibmad.wire.codes import Code, Mask
from ibmad.wire.fields import coded, flag, guid, hexed, raw, reserved, secret, uint
from ibmad.wire.mad import Attribute, Method, MgmtClass
from ibmad.wire.port_traits import PortCapability, PortCapability2
from ibmad.wire.record import Record

ANY_TRAP = 0xFFFF


class Trap(Code):
    """The generic traps of subnet management and administration."""

    GID_IN_SERVICE = 64
    GID_OUT_OF_SERVICE = 65
    GROUP_CREATED = 66
    GROUP_DELETED = 67
    LINK_STATE_CHANGED = 128
    LINK_INTEGRITY = 129
    BUFFER_OVERRUN = 130
    FLOW_CONTROL_WATCHDOG = 131
    LOCAL_CHANGE = 144
    SYSTEM_IMAGE_GUID_CHANGED = 145
    BAD_M_KEY = 256
    BAD_P_KEY = 257
    BAD_Q_KEY = 258
    BAD_SWITCH_P_KEY = 259


class NoticeType(Code):
    FATAL = 0
    URGENT = 1
    SECURITY = 2
    SUBNET_MANAGEMENT = 3
    INFORMATIONAL = 4
    EMPTY = 0x7F


class LocalChanges(Mask):
    NODE_DESCRIPTION = 0x01
    LINK_WIDTH_ENABLED = 0x02
    LINK_SPEED_ENABLED = 0x04
    SM_PRIORITY = 0x08
    HIERARCHY_INFO = 0x10
    CAPABILITY_MASK2 = 0x20


class GidChanged(Record, size=22):
    """Traps 64 to 67: a GID came into or went out of service, or a multicast group was made or deleted."""

    _1 = reserved(48)
    gid: Gid = gid()


class LinkStateChanged(Record, size=2):
    lid: int = uint(16)


class PortThresholdReached(Record, size=5):
    """Traps 129 to 131: link integrity, buffer overrun, flow control watchdog."""

    _1 = reserved(16)
    lid: int = uint(16)
    port: int = uint(8)


class LocalChange(Record, size=14):
    _1 = reserved(16)
    lid: int = uint(16)
    _2 = reserved(15)
    other_local_changes: bool = flag()
    capability_mask: PortCapability = coded(32, PortCapability)
    change_flags: LocalChanges = coded(16, LocalChanges)
    capability_mask2: PortCapability2 = coded(16, PortCapability2)


class SystemImageGuidChanged(Record, size=14):
    _1 = reserved(16)
    lid: int = uint(16)
    _2 = reserved(16)
    system_image_guid: int = guid()


class BadMKey(Record, size=54):
    _1 = reserved(16)
    lid: int = uint(16)
    dr_slid: int = uint(16)
    method: Method = coded(8, Method)
    _2 = reserved(8)
    attribute_id: int = hexed(16)
    attribute_modifier: int = hexed(32)
    m_key: int = secret()
    _3 = reserved(8)
    dr_notice: bool = flag()
    dr_path_truncated: bool = flag()
    dr_hop_count: int = uint(6)
    dr_return_path: bytes = raw(30)


class BadPacketKey(Record, size=50):
    """Traps 257 and 258: a wrong P_Key or Q_Key."""

    _1 = reserved(16)
    lid1: int = uint(16, "LID1")
    lid2: int = uint(16, "LID2")
    key: int = hexed(32)
    sl: int = uint(4)
    _2 = reserved(4)
    qp1: int = hexed(24)
    _3 = reserved(8)
    qp2: int = hexed(24, "QP2")
    gid1: Gid = gid("GID1")
    gid2: Gid = gid("GID2")


class BadSwitchPKey(Record, size=51):
    data_valid: int = hexed(16)
    lid1: int = uint(16, "LID1")
    lid2: int = uint(16, "LID2")
    p_key: int = hexed(16)
    sl: int = uint(4)
    _1 = reserved(4)
    qp1: int = hexed(24)
    _2 = reserved(8)
    qp2: int = hexed(24, "QP2")
    gid1: Gid = gid("GID1")
    gid2: Gid = gid("GID2")
    switch_lid: int = uint(16)
    port: int = uint(8)


class _BadKey(Record, size=6):
    lid: int = uint(16)
    method: Method = coded(8, Method)
    _1 = reserved(8)
    attribute_id: int = hexed(16)


class BadBKey(_BadKey, size=38):
    attribute_modifier: int = hexed(32)
    _2 = reserved(8)
    qp: int = hexed(24)
    b_key: int = secret()
    gid: Gid = gid()


class BadCCKey(_BadKey, size=54):
    _2 = reserved(16)
    attribute_modifier: int = hexed(32)
    _3 = reserved(8)
    qp: int = hexed(24)
    cc_key: int = secret()
    gid: Gid = gid()
    _4 = reserved(112)


class BaseboardEvent(Record, size=54):
    length: int = uint(8)
    event_type: int = hexed(8)
    type_modifier: int = hexed(24)
    data: bytes = raw(49)


_SUBNET_TRAPS: dict[int, type[Record]] = {
    **dict.fromkeys((64, 65, 66, 67), GidChanged),
    128: LinkStateChanged,
    **dict.fromkeys((129, 130, 131), PortThresholdReached),
    144: LocalChange,
    145: SystemImageGuidChanged,
    256: BadMKey,
    257: BadPacketKey,
    258: BadPacketKey,
    259: BadSwitchPKey,
}
TRAPS: dict[int, dict[int, type[Record]]] = {
    MgmtClass.SUBN: _SUBNET_TRAPS,
    MgmtClass.SUBN_DIRECTED: _SUBNET_TRAPS,
    MgmtClass.SUBN_ADM: _SUBNET_TRAPS,
    MgmtClass.BM: {259: BadBKey, 260: BaseboardEvent},
    MgmtClass.CONGESTION: {0: BadCCKey},
}
"""By class, since the numbers overlap."""


class Notice(Attribute, size=64, attribute_id=0x02):
    """In a vendor's notice, `producer_type` is the vendor's id and `trap_number` the device's."""

    is_generic: bool = flag("NoticeIsGeneric")
    type: NoticeType = coded(7, NoticeType, "NoticeType")
    producer_type: int = uint(24, "NoticeProducerType")
    trap_number: int = uint(16, "NoticeTrapNumber")
    issuer_lid: int = uint(16, "NoticeIssuerLID")
    notice_toggle: bool = flag()
    notice_count: int = uint(15)
    _data_details: bytes = raw(54)

    def details(self, mgmt_class: int) -> Record:
        kind = TRAPS.get(mgmt_class, {}).get(self.trap_number) if self.is_generic else None
        return (kind or UnknownTrap).parse(self._data_details)


class UnknownTrap(Record, size=54):
    data_details: bytes = raw(54)


class GlobalNotice(Notice, size=80, attribute_id=0x02):
    """Outside subnet management, where there is room for the GID."""

    issuer_gid: Gid = gid()


class InformInfo(Attribute, size=36, attribute_id=0x03):
    gid: Gid = gid()
    lid_range_begin: int = uint(16)
    lid_range_end: int = uint(16)
    _1 = reserved(16)
    is_generic: int = uint(8)
    subscribe: int = uint(8)
    type: int = hexed(16)
    trap_number: int = uint(16)
    qpn: int = hexed(24)
    _2 = reserved(3)
    resp_time_value: int = uint(5)
    _3 = reserved(8)
    producer_type: int = hexed(24)
