"""Congestion control (IBA annex A10)."""

from __future__ import annotations

from ibmad.wire.fields import array, flag, hexed, raw, reserved, secret, uint
from ibmad.wire.mad import Attribute, MadHeader, MgmtClass
from ibmad.wire.record import Record, nested


class CongestionAttribute(Attribute):
    MGMT_CLASS = MgmtClass.CONGESTION


class LogFrame(MadHeader, size=256):
    """The log also takes the 32 bytes that other attributes leave empty."""

    key: int = secret(label="CC_Key")
    data: bytes = raw(224)


class CongestionInfo(CongestionAttribute, size=3, attribute_id=0x11):
    congestion_info: int = hexed(16)
    control_table_cap: int = uint(8)


class CongestionKeyInfo(CongestionAttribute, size=14, attribute_id=0x12):
    cc_key: int = secret(label="CC_Key")
    cc_key_protect_bit: bool = flag("CC_KeyProtectBit")
    _1 = reserved(15)
    cc_key_lease_period: int = uint(16, "CC_KeyLeasePeriod")
    cc_key_violations: int = uint(16, "CC_KeyViolations")


class SwitchLogEvent(Record, size=12):
    slid: int = uint(16)
    dlid: int = uint(16)
    sl: int = uint(4)
    _1 = reserved(28)
    timestamp: int = uint(32)


class CALogEvent(Record, size=16):
    local_qp: int = hexed(24, "Local_QP_CN_Entry")
    sl: int = uint(4, "SL_CN_Entry")
    service_type: int = uint(4, "Service_Type_CN_Entry")
    remote_qp: int = hexed(24, "Remote_QP_Number_CN_Entry")
    _1 = reserved(8)
    local_lid: int = uint(16, "Local_LID_CN")
    remote_lid: int = uint(16, "Remote_LID_CN_Entry")
    timestamp: int = uint(32, "Timestamp_CN_Entry")


class SwitchLog(Record, size=220):
    _1 = reserved(16)
    log_events_counter: int = uint(16)
    current_time_stamp: int = uint(32)
    port_map: bytes = raw(32)
    events: tuple[SwitchLogEvent, ...] = array(15, nested(SwitchLogEvent), "Event")


class CALog(Record, size=220):
    _1 = reserved(16)
    threshold_event_counter: int = uint(16)
    threshold_congestion_event_map: int = hexed(16)
    _2 = reserved(16)
    current_time_stamp: int = uint(32)
    events: tuple[CALogEvent, ...] = array(13, nested(CALogEvent), "Event")


class CongestionLog(CongestionAttribute, size=220, attribute_id=0x13):
    FRAME = LogFrame
    log_type: int = uint(8)
    congestion_flags: int = hexed(8)
    _1 = reserved(218 * 8)

    def details(self, mgmt_class: int) -> Record | None:
        kinds: dict[int, type[Record]] = {1: SwitchLog, 2: CALog}
        return kinds[self.log_type].from_bits(self.bits) if self.log_type in kinds else None


class SwitchCongestionSetting(CongestionAttribute, size=76, attribute_id=0x14):
    control_map: int = hexed(32, "Control_Map")
    victim_mask: bytes = raw(32, "Victim_Mask")
    credit_mask: bytes = raw(32, "Credit_Mask")
    threshold: int = uint(4)
    _1 = reserved(4)
    packet_size: int = uint(8, "Packet_Size")
    cs_threshold: int = uint(4, "CS_Threshold")
    _2 = reserved(12)
    cs_return_delay: int = hexed(16, "CS_ReturnDelay")
    marking_rate: int = uint(16, "Marking_Rate")


class PortSetting(Record, size=4):
    valid: bool = flag()
    control_type: int = uint(1, "Control_Type")
    _1 = reserved(2)
    threshold: int = uint(4)
    packet_size: int = uint(8, "Packet_Size")
    cong_parm: int = uint(16, "Cong_Parm_Marking_Rate")


class SwitchPortCongestionSetting(CongestionAttribute, size=128, attribute_id=0x15):
    MODIFIER = "block of 32 ports"
    ports: tuple[PortSetting, ...] = array(32, nested(PortSetting), "Port")


class CASetting(Record, size=8):
    ccti_timer: int = uint(16, "CCTI_Timer")
    ccti_increase: int = uint(8, "CCTI_Increase")
    trigger_threshold: int = uint(8, "Trigger_Threshold")
    ccti_min: int = uint(8, "CCTI_Min")
    _1 = reserved(24)


class CACongestionSetting(CongestionAttribute, size=132, attribute_id=0x16):
    port_control: int = hexed(16, "Port_Control")
    control_map: int = hexed(16, "Control_Map")
    entries: tuple[CASetting, ...] = array(16, nested(CASetting), "SL")


class TableEntry(Record, size=2):
    cct_shift: int = uint(2, "CCT_Shift")
    cct_multiplier: int = uint(14, "CCT_Multiplier")


class CongestionControlTable(CongestionAttribute, size=132, attribute_id=0x17):
    MODIFIER = "block of 64 entries"
    ccti_limit: int = uint(16, "CCTI_Limit")
    _1 = reserved(16)
    entries: tuple[TableEntry, ...] = array(64, nested(TableEntry), "Entry")


class TimeStamp(CongestionAttribute, size=4, attribute_id=0x18):
    time_stamp: int = uint(32, "Timestamp")
