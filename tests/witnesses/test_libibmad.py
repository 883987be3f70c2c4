"""Every field in libibmad's table, read from the same random bytes by both."""

import ctypes
import re
from pathlib import Path
from random import Random

import pytest

from ibmad.text import loose
from ibmad.wire import congestion as cc
from ibmad.wire import mad, notice, perf, sa, sa_frame, smp, smp_tables
from ibmad.wire import perf_details as pd
from ibmad.wire.query import components_of
from tests.support.outside import require

# The first pattern that a field's name begins with gives our layout.
LAYOUTS = {
    "MAD_MKEY": mad.Smp,
    "MAD_": mad.MadHeader,
    "DRSMP_": mad.DirectedSmp,
    "GS_DATA": mad.Frame,
    "SA_(MKEY|ATTROFFS|COMPMASK|DATA|RMPP)": sa_frame.SaMad,
    "PORT_EXT_": smp_tables.PortInfoExtended,
    "PORT_": smp.PortInfo,
    "NODE_DESC": smp.NodeDescription,
    "NODE_": smp.NodeInfo,
    "SW_": smp.SwitchInfo,
    "MLNX_EXT_": smp.MlnxExtPortInfo,
    "SMINFO_": smp_tables.SMInfo,
    "(GI|GUID)_": smp_tables.GUIDInfo,
    "NOTICE_": notice.Notice,
    "CPI_": mad.ClassPortInfo,
    "SA_NR_": sa.NodeRecord,
    "SA_PR_": sa.PathRecord,
    "SA_MP_": sa.MultiPathRecord,
    "SA_MCM_": sa.MCMemberRecord,
    "SA_SR_": sa.ServiceRecord,
    "SA_GIR_": sa.GUIDInfoRecord,
    "PSC_": pd.PortSamplesControl,
    "PSR_": pd.PortSamplesResult,
    "PESC_(RSFEC|PORT_FEC)": pd.PortExtendedSpeedsCountersRSFEC,
    "PESC_": pd.PortExtendedSpeedsCounters,
    "PC_EXT_": perf.PortCountersExtended,
    "PC_XMT_DATA_SL": pd.PortXmitDataSL,
    "PC_RCV_DATA_SL": pd.PortRcvDataSL,
    "PC_XMT_.*_DISC_": pd.PortXmitDiscardDetails,
    "PC_RCV_.*_ERR_": pd.PortRcvErrorDetails,
    "PC_PORT_OP_RCV": pd.PortOpRcvCounters,
    "PC_PORT_(XMIT|RCV)_FLOW": pd.PortFlowCtlCounters,
    "PC_PORT_VL_OP_PACKETS": pd.PortVLOpPackets,
    "PC_PORT_VL_OP_DATA": pd.PortVLOpData,
    "PC_PORT_VL_XMIT_FLOW": pd.PortVLXmitFlowCtlUpdateErrors,
    "PC_PORT_VL_XMIT_WAIT": pd.PortVLXmitWaitCounters,
    "PC_SW_PORT_VL": pd.SwPortVLCongestion,
    "PC_RCV_CON_CTRL": pd.PortRcvConCtrl,
    "PC_SL_RCV_FECN": pd.PortSLRcvFECN,
    "PC_SL_RCV_BECN": pd.PortSLRcvBECN,
    "PC_XMIT_CON_CTRL": pd.PortXmitConCtrl,
    "PC_VL_XMIT_TIME": pd.PortVLXmitTimeCong,
    "PC_": perf.PortCounters,
    "CC_CCKEY": cc.LogFrame,
    "CC_CONGESTION_INFO": cc.CongestionInfo,
    "CC_CONGESTION_KEY_INFO": cc.CongestionKeyInfo,
    "CC_CONGESTION_LOG_ENTRY_SWITCH": cc.SwitchLogEvent,
    "CC_CONGESTION_LOG_ENTRY_CA": cc.CALogEvent,
    "CC_CONGESTION_LOG_SWITCH": cc.SwitchLog,
    "CC_CONGESTION_LOG_CA": cc.CALog,
    "CC_CONGESTION_LOG": cc.CongestionLog,
    "CC_SWITCH_CONGESTION": cc.SwitchCongestionSetting,
    "CC_SWITCH_PORT": cc.PortSetting,
    "CC_CA_CONGESTION_SETTING": cc.CACongestionSetting,
    "CC_CA_CONGESTION_ENTRY": cc.CASetting,
    "CC_CONGESTION_CONTROL_TABLE_ENTRY": cc.TableEntry,
    "CC_CONGESTION_CONTROL_TABLE": cc.CongestionControlTable,
    "CC_TIMESTAMP": cc.TimeStamp,
}

# Where libibmad's label is not ours, less a prefix such as "PathRec".
RENAMED = {
    "MadTRID": "transaction_id",
    "MadAttr": "attribute_id",
    "MadModifier": "attribute_modifier",
    "DrSmpHopCnt": "hop_count",
    "DrSmpHopPtr": "hop_pointer",
    "DrSmpDLID": "dr_dlid",
    "DrSmpSLID": "dr_slid",
    "DrSmpPath": "initial_path",
    "DrSmpRetPath": "return_path",
    "RmppData1": "segment_number",
    "RmppData2": "payload_length",
    "RmppNewWin": "payload_length",
    "NoticeDataDetails": "_data_details",
    "MultiPathNumPath": "numb_path",
    "MultiPathNumSrc": "sgid_count",
    "MultiPathNumDest": "dgid_count",
    "MultiPathGid": "gids.0",
    "PathRecNumPath": "numb_path",
    "McastMemFlowLbl": "flow_label",
    "ServRecID": "service_id",
    "ServRecGid": "service_gid",
    "ServRecPkey": "service_p_key",
    "ServRecLease": "service_lease",
    "ServRecKey": "service_key",
    "ServRecName": "service_name",
}
PREFIX = re.compile("^(Mad|DrSmp|Gs|Sa(?=Data)|PathRec|McastMem)")

EXCEPTIONS = {
    "PC_QP1_DROP": "libibmad reads it from VL15Dropped's bytes; ib_types.h has it where we do",
    "MAD_(METHOD|RESPONSE)_": "we keep the method and its response bit in one byte",
    "DRSMP_STATUS": "libibmad's includes the direction bit",
    "NOTICE_COUNT": "libibmad's includes the toggle bit",
    "CPI_(REDIRECT|TRAP)_FL": "libibmad's 24 bits include the SL; a flow label has 20",
    "SA_MCM_FLOW_LABEL": "the same",
    "CC_CONGESTION_CONTROL_TABLE_ENTRY_CCT_MULTIPLIER": "libibmad's 16 bits include the shift",
    "PORT_EXT_(HDR|NDR)_": "libibmad 44 lays these over EDR's field, or has no row for them; ib_types.h agrees with us",
    "PSC_COUNTER_MASKS": "we give each counter's mask apart",
    "PSC_SAMPLES_ONLY": "it lies beyond ib_types.h's structure",
    "NOTICE_DATA_(LID|144)": "in our layouts of each trap, which the test of ib_types.h covers",
    "(LINEAR|MULTICAST)_FORW|SLTOVL_|VL_ARBITRATION_T|SA_SR_DATA": "opaque in libibmad",
    "SM_DATA": "libibmad's row for it is empty",
    "GID_|ATS_|VEND2_": "not attributes that ibmad declares",
}


@pytest.fixture(scope="module")
def libibmad():
    header = Path("/usr/include/infiniband/mad.h")
    require(header.exists(), "libibmad-dev")
    body = re.sub(r"/\*.*?\*/", "", header.read_text().split("enum MAD_FIELDS {")[1].split("};")[0], flags=re.DOTALL)
    numbers, number = {}, -1
    for name, same_as in re.findall(r"IB_(\w+)(?:\s*=\s*IB_(\w+))?\s*(?:,|$)", body):
        numbers[name] = number = numbers[same_as] if same_as else number + 1
    library = ctypes.CDLL("libibmad.so.5")
    library.mad_field_name.restype = ctypes.c_char_p
    library.mad_get_field.restype, library.mad_get_field64.restype = ctypes.c_uint32, ctypes.c_uint64
    fields = {n: i for n, i in numbers.items() if n.endswith("_F") and not re.search("_(FIRST|LAST)_F", n)}
    return library, fields


def ours(kind, label):
    known = {name: component.field for name, component in components_of(kind).items()} | kind.FIELDS
    if label in RENAMED:
        return known[RENAMED[label]]
    by_label = {}
    for name, field in known.items():
        base, _, index = name.rpartition(".")
        if index.isdigit():
            by_label[loose((field.given_label or base) + index)] = field
        elif field.items == 1:
            by_label[loose(field.label)] = by_label[loose(name)] = field
    return by_label.get(loose(label)) or by_label[loose(PREFIX.sub("", label))]


def theirs(library, data, number, width):
    if width <= 32:
        return library.mad_get_field(data, 0, number)
    if width == 64:
        return library.mad_get_field64(data, 0, number)
    value = ctypes.create_string_buffer(256)
    library.mad_get_array(data, 0, number, value)
    return int.from_bytes(value.raw[: width // 8])


def test_every_field(libibmad):
    library, fields = libibmad
    random, compared, differing = Random(1), 0, []
    for name, number in fields.items():
        if any(re.match(pattern, name) for pattern in EXCEPTIONS):
            continue
        kind = next(kind for pattern, kind in LAYOUTS.items() if re.match(pattern, name))
        field = ours(kind, library.mad_field_name(number).decode())
        for _ in range(16):
            data = random.randbytes(256)
            shift = kind.SIZE * 8 - field.offset - field.width
            if kind.parse(data).bits >> shift & (1 << field.width) - 1 != theirs(library, data, number, field.width):
                differing.append(name)
        compared += 1
    assert not set(differing)
    assert compared > 550


def test_qp1_dropped_really_is_misplaced_there(libibmad):
    library, fields = libibmad
    data = bytes(perf.PortCounters(qp1_dropped=1, vl15_dropped=2))
    assert library.mad_get_field(data, 0, fields["PC_QP1_DROP_F"]) == 2
