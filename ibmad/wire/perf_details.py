"""Performance management's optional attributes (IBA 16.1.3, 16.1.4, annexes A10 and A13)."""

from __future__ import annotations

from ibmad.wire.codes import Code
from ibmad.wire.fields import array, coded, guid, hexed, reserved, uint
from ibmad.wire.perf import CounterSet, PerfAttribute


class SampleStatus(Code):
    DONE = 0
    STARTED = 1
    RUNNING = 2


class PortSamplesControl(PerfAttribute, size=68, attribute_id=0x10):
    op_code: int = hexed(8)
    port_select: int = uint(8)
    tick: int = uint(8)
    _1 = reserved(5)
    counter_width: int = uint(3)
    _2 = reserved(2)
    counter_masks0to9: tuple[int, ...] = array(10, uint(3), "CounterMask")
    _3 = reserved(1)
    counter_masks10to14: tuple[int, ...] = array(5, uint(3), "CounterMask1")
    sample_mechanisms: int = uint(8)
    _4 = reserved(6)
    sample_status: SampleStatus = coded(2, SampleStatus)
    option_mask: int = guid()
    vendor_mask: int = guid()
    sample_start: int = uint(32)
    sample_interval: int = uint(32)
    tag: int = hexed(16)
    counter_selects: tuple[int, ...] = array(15, hexed(16), "CounterSelect")


class PortSamplesResult(PerfAttribute, size=64, attribute_id=0x11):
    tag: int = hexed(16)
    _1 = reserved(14)
    sample_status: SampleStatus = coded(2, SampleStatus)
    counters: tuple[int, ...] = array(15, uint(32), "Counter")


class PortRcvErrorDetails(CounterSet, size=16, attribute_id=0x15):
    port_local_physical_errors: int = uint(16)
    port_malformed_packet_errors: int = uint(16, "PortMalformedPktErrors")
    port_buffer_overrun_errors: int = uint(16)
    port_dlid_mapping_errors: int = uint(16)
    port_vl_mapping_errors: int = uint(16)
    port_looping_errors: int = uint(16)


class PortXmitDiscardDetails(CounterSet, size=12, attribute_id=0x16):
    port_inactive_discards: int = uint(16)
    port_neighbor_mtu_discards: int = uint(16)
    port_sw_lifetime_limit_discards: int = uint(16)
    port_sw_hoq_lifetime_limit_discards: int = uint(16, "PortSwHOQLifetimeLimitDiscards")


class PortOpRcvCounters(CounterSet, size=12, attribute_id=0x17):
    port_op_rcv_pkts: int = uint(32)
    port_op_rcv_data: int = uint(32)


class PortFlowCtlCounters(CounterSet, size=12, attribute_id=0x18):
    port_xmit_flow_pkts: int = uint(32)
    port_rcv_flow_pkts: int = uint(32)


class PortVLOpPackets(CounterSet, size=36, attribute_id=0x19):
    port_vl_op_packets: tuple[int, ...] = array(16, uint(16))


class PortVLOpData(CounterSet, size=68, attribute_id=0x1A):
    port_vl_op_data: tuple[int, ...] = array(16, uint(32))


class PortVLXmitFlowCtlUpdateErrors(CounterSet, size=8, attribute_id=0x1B):
    port_vl_xmit_flow_ctl_update_errors: tuple[int, ...] = array(16, uint(2))


class PortVLXmitWaitCounters(CounterSet, size=36, attribute_id=0x1C):
    port_vl_xmit_wait: tuple[int, ...] = array(16, uint(16))


class _ExtendedSpeeds(PerfAttribute, size=20):
    _1 = reserved(8)
    port_select: int = uint(8)
    _2 = reserved(48)
    counter_select: int = guid()
    sync_header_error_counter: int = uint(16)
    unknown_block_counter: int = uint(16)


class PortExtendedSpeedsCounters(_ExtendedSpeeds, size=140, attribute_id=0x1F):
    error_detection_counter_lane: tuple[int, ...] = array(12, uint(16))
    fec_correctable_block_counter_lane: tuple[int, ...] = array(12, uint(32), "FECCorrectableBlockCtrLane")
    fec_uncorrectable_block_counter_lane: tuple[int, ...] = array(12, uint(32), "FECUncorrectableBlockCtrLane")


class PortExtendedSpeedsCountersRSFEC(_ExtendedSpeeds, size=152, attribute_id=0x1F):
    """The same attribute, while the link runs Reed-Solomon FEC."""

    _3 = reserved(192)
    fec_correctable_symbol_counter_lane: tuple[int, ...] = array(12, uint(32), "FECCorrectableSymbolCtrLane")
    _4 = reserved(384)
    port_fec_correctable_block_counter: int = uint(32, "PortFECCorrectableBlockCtr")
    port_fec_uncorrectable_block_counter: int = uint(32, "PortFECUncorrectableBlockCtr")
    port_fec_corrected_symbol_counter: int = uint(32, "PortFECCorrectedSymbolCtr")


class SwPortVLCongestion(CounterSet, size=36, attribute_id=0x30):
    sw_port_vl_congestion: tuple[int, ...] = array(16, uint(16), "SWPortVLCongestion")


class PortRcvConCtrl(CounterSet, size=12, attribute_id=0x31):
    port_pkt_rcv_fecn: int = uint(32, "PortPktRcvFECN")
    port_pkt_rcv_becn: int = uint(32, "PortPktRcvBECN")


class PortSLRcvFECN(CounterSet, size=68, attribute_id=0x32):
    port_sl_rcv_fecn: tuple[int, ...] = array(16, uint(32), "PortSLRcvFECN")


class PortSLRcvBECN(CounterSet, size=68, attribute_id=0x33):
    port_sl_rcv_becn: tuple[int, ...] = array(16, uint(32), "PortSLRcvBECN")


class PortXmitConCtrl(CounterSet, size=8, attribute_id=0x34):
    port_xmit_time_cong: int = uint(32)


class PortVLXmitTimeCong(CounterSet, size=64, attribute_id=0x35):
    port_vl_xmit_time_cong: tuple[int, ...] = array(15, uint(32))


class PortXmitDataSL(CounterSet, size=192, attribute_id=0x36):
    port_xmit_data_sl: tuple[int, ...] = array(16, uint(32), "XmtDataSL")
    _1 = reserved(992)


class PortRcvDataSL(CounterSet, size=192, attribute_id=0x37):
    port_rcv_data_sl: tuple[int, ...] = array(16, uint(32), "RcvDataSL")
    _1 = reserved(992)
