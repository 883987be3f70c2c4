"""Sizes, offsets, component masks and helpers, against what a C compiler makes of OpenSM's ib_types.h."""

import re
import subprocess
from pathlib import Path

import pytest

from ibmad.wire import addressing, dm, mad, notice, perf, sa, sa_frame, smp
from ibmad.wire import congestion as cc
from ibmad.wire import perf_details as pd
from ibmad.wire import smp_tables as st
from ibmad.wire.addressing import PathRate
from ibmad.wire.port_codes import PortState
from ibmad.wire.port_traits import PortCapability
from ibmad.wire.query import components_of
from tests.support.outside import need, require

HEADER = Path("/usr/include/infiniband/iba/ib_types.h")
STRUCTS = {
    "mad": mad.MadHeader,
    "rmpp_mad": sa_frame.RmppHeader,
    "smp": mad.DirectedSmp,
    "sa_mad": sa_frame.SaMad,
    "perfmgt_mad": mad.Frame,
    "dm_mad": mad.Frame,
    "cc_mad": cc.LogFrame,
    "grh": addressing.GlobalRouteHeader,
    "class_port_info": mad.ClassPortInfo,
    "mad_notice_attr": notice.GlobalNotice,
    "inform_info": notice.InformInfo,
    "node_desc": smp.NodeDescription,
    "node_info": smp.NodeInfo,
    "switch_info": smp.SwitchInfo,
    "port_info": smp.PortInfo,
    "mlnx_ext_port_info": smp.MlnxExtPortInfo,
    "port_info_ext": st.PortInfoExtended,
    "sm_info": st.SMInfo,
    "guid_info": st.GUIDInfo,
    "pkey_table": st.PKeyTable,
    "slvl_table": st.SLtoVLMappingTable,
    "vl_arb_element": st.VLWeight,
    "vl_arb_table": st.VLArbitrationTable,
    "node_record": sa.NodeRecord,
    "portinfo_record": sa.PortInfoRecord,
    "portinfoext_record": sa.PortInfoExtendedRecord,
    "link_record": sa.LinkRecord,
    "sminfo_record": sa.SMInfoRecord,
    "switch_info_record": sa.SwitchInfoRecord,
    "lft_record": sa.LinearForwardingTableRecord,
    "mft_record": sa.MulticastForwardingTableRecord,
    "guidinfo_record": sa.GUIDInfoRecord,
    "pkey_table_record": sa.PKeyTableRecord,
    "slvl_table_record": sa.SLtoVLMappingTableRecord,
    "vl_arb_table_record": sa.VLArbitrationTableRecord,
    "path_rec": sa.PathRecord,
    "multipath_rec": sa.MultiPathRecord,
    "member_rec": sa.MCMemberRecord,
    "service_record": sa.ServiceRecord,
    "inform_info_record": sa.InformInfoRecord,
    "port_counters": perf.PortCounters,
    "port_counters_ext": perf.PortCountersExtended,
    "port_samples_control": pd.PortSamplesControl,
    "port_samples_result": pd.PortSamplesResult,
    "port_xmit_data_sl": pd.PortXmitDataSL,
    "port_rcv_data_sl": pd.PortRcvDataSL,
    "iou_info": dm.IOUnitInfo,
    "ioc_profile": dm.IOControllerProfile,
    "svc_entry": dm.ServiceEntry,
    "svc_entries": dm.ServiceEntries,
    "cong_info": cc.CongestionInfo,
    "cong_key_info": cc.CongestionKeyInfo,
    "cong_log": cc.CongestionLog,
    "cong_log_event_sw": cc.SwitchLogEvent,
    "cong_log_event_ca": cc.CALogEvent,
    "sw_cong_setting": cc.SwitchCongestionSetting,
    "sw_port_cong_setting_element": cc.PortSetting,
    "sw_port_cong_setting": cc.SwitchPortCongestionSetting,
    "ca_cong_entry": cc.CASetting,
    "ca_cong_setting": cc.CACongestionSetting,
    "cc_tbl_entry": cc.TableEntry,
    "cc_tbl": cc.CongestionControlTable,
    "time_stamp": cc.TimeStamp,
}
TRAPS = {
    "ntc_64_67": (notice.GidChanged, {"gid": "gid"}),
    "ntc_128": (notice.LinkStateChanged, {"sw_lid": "lid"}),
    "ntc_129_131": (notice.PortThresholdReached, {"lid": "lid", "port_num": "port"}),
    "ntc_144": (notice.LocalChange, {"lid": "lid", "new_cap_mask": "capability_mask", "cap_mask2": "capability_mask2"}),
    "ntc_145": (notice.SystemImageGuidChanged, {"new_sys_guid": "system_image_guid"}),
    "ntc_256": (notice.BadMKey, {"attr_mod": "attribute_modifier", "mkey": "m_key", "dr_rtn_path": "dr_return_path"}),
    "ntc_257_258": (notice.BadPacketKey, {"key": "key", "qp1": "sl", "gid2": "gid2"}),
    "ntc_259": (notice.BadSwitchPKey, {"pkey": "p_key", "sl_qp1": "sl", "sw_lid": "switch_lid"}),
    "ntc_bkey_259": (notice.BadBKey, {"attribute_id": "attribute_id", "bkey": "b_key", "gid": "gid"}),
    "ntc_cckey_0": (notice.BadCCKey, {"attribute_modifier": "attribute_modifier", "cc_key": "cc_key"}),
}
MASKS = {
    sa.PathRecord: {"PR_SERVICEID": "service_id", "PR_SLID": "slid", "PR_NUMBPATH": "numb_path", "PR_RATE": "rate"},
    sa.NodeRecord: {"NR_LID": "lid", "NR_PORTGUID": "port_guid", "NR_NODEDESC": "node_description"},
    sa.PortInfoRecord: {
        "PIR_BASELID": "port_info.lid",
        "PIR_LMC": "lmc",
        "PIR_LINKSPDEXTENAB": "link_speed_ext_enabled",
    },
    sa.LinkRecord: {"LR_TO_LID": "to_lid"},
    sa.SMInfoRecord: {"SMIR_SMSTATE": "sm_state"},
    sa.LinearForwardingTableRecord: {"LFTR_BLOCK": "block_num"},
    sa.MulticastForwardingTableRecord: {"MFTR_POSITION": "position", "MFTR_BLOCK": "block_num"},
    sa.GUIDInfoRecord: {"GIR_GID7": "guids.7"},
    sa.PKeyTableRecord: {"PKEY_PORT": "port_num"},
    sa.SLtoVLMappingTableRecord: {"SLVL_OUT_PORT": "output_port_num"},
    sa.VLArbitrationTableRecord: {"VLA_BLOCK": "block_num"},
    sa.MultiPathRecord: {"MPR_DGIDCOUNT": "dgid_count", "MPR_SERVICEID_LSB": "service_id_56lsb"},
    sa.MCMemberRecord: {"MCR_PKEY": "p_key", "MCR_PROXY": "proxy_join"},
    sa.ServiceRecord: {"SR_SNAME": "service_name", "SR_SDATA64_1": "service_data64.1"},
    sa.InformInfoRecord: {"IIR_ENUM": "enum", "IIR_PRODTYPE": "producer_type"},
}


def in_c(expressions):
    need("gcc")
    require(HEADER.exists(), "libopensm-dev")
    prints = "".join(f'printf("%llu\\n", (unsigned long long)({each}));\n' for each in expressions)
    Path("a.c").write_text(
        f"#include <stdio.h>\n#include <stddef.h>\n#include <iba/ib_types.h>\nint main() {{{prints}}}"
    )
    subprocess.run(["gcc", "-w", f"-I{HEADER.parents[1]}", "a.c"], check=True)
    return dict(zip(expressions, map(int, subprocess.check_output(["./a.out"]).split()), strict=True))


def agree(expected):
    assert in_c(list(expected)) == expected


def structs():
    require(HEADER.exists(), "libopensm-dev")
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", HEADER.read_text(errors="replace"), flags=re.DOTALL)
    pattern = r"typedef struct \w+\s*\{(.*?)\n\}\s*(?:PACK_SUFFIX)?\s*ib_(\w+)_t;"
    return {name: body for body, name in re.findall(pattern, text, re.DOTALL)}


def test_no_wire_structure_is_left_out():
    host_side = "_attr$|_mod$|_wr$|_create$|^(wc|local_ds|ci_op|event_rec|port_cap|ioc_info)$"
    assert [name for name in structs().keys() - STRUCTS.keys() if not re.search(host_side, name)] == []


def test_sizes():
    agree({f"sizeof(ib_{name}_t)": kind.SIZE for name, kind in STRUCTS.items()})


def test_each_member_begins_where_a_field_or_a_reserved_stretch_does():
    members = {
        f"offsetof(ib_{name}_t, {member})": STRUCTS[name]
        for name, body in structs().items()
        if name in STRUCTS
        for member in re.findall(r"^\t\w+ (\w+)(?:\[.*\])?;", body, re.MULTILINE)
    }
    # The header has one byte and a spare where libibmad has a 16-bit CongestionInfo; we give the
    # log all of the data area.
    known = {"offsetof(ib_cong_info_t, resv)", "offsetof(ib_cc_mad_t, mgt_data)"}
    astray = [
        member
        for member, offset in in_c(list(members)).items()
        if member not in known
        and not any(
            0 <= (into := offset * 8 - field.offset) < field.width
            and (field.name[0] == "_" or into % (field.width // field.items) == 0)
            for field in members[member].FIELDS.values()
        )
    ]
    assert (astray, len(members) > 400) == ([], True)


def test_traps():
    details = "((ib_mad_notice_attr_t *)0)->data_details"
    agree({f"sizeof({details}.{name})": kind.SIZE for name, (kind, _) in TRAPS.items()})
    agree(
        {
            f"offsetof(ib_mad_notice_attr_t, data_details.{name}.{theirs}) - 10": kind.FIELDS[ours].offset // 8
            for name, (kind, members) in TRAPS.items()
            for theirs, ours in members.items()
        }
    )


def test_component_masks():
    agree(
        {
            f"cl_ntoh64(IB_{macro.replace('_', '_COMPMASK_', 1)})": components_of(kind)[name].mask
            for kind, macros in MASKS.items()
            for macro, name in macros.items()
        }
    )


def test_a_ports_rate():
    expected = {}
    for width in (1, 2, 4, 8, 16):
        for base, extended in ((1, 0), (2, 0), (4, 0), (4, 1), (4, 2), (4, 4)):
            info = smp.PortInfo(port_state=PortState.ACTIVE, link_width_active=width).replace(
                link_speed_active=base,
                link_speed_ext_active=extended,
                capability_mask=PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED,
            )
            data = ",".join(map(str, bytes(info)))
            expected[f"ib_port_info_compute_rate((void *)(uint8_t[]){{{data}}}, 1)"] = PathRate.of(info.rate)
    agree(expected)


@pytest.mark.parametrize(("widths", "port", "path"), [(3, 10, 2.5), (3, 10, 10), (11, 30, 2.5), (11, 30, 10)])
def test_inter_packet_delay(widths, port, path):
    port, path = (next(code for code in PathRate if code.gbps == gbps) for gbps in (port, path))
    agree({f"ib_path_get_ipd({widths}, {int(path)})": path.inter_packet_delay(port)})


def test_class_predicates_and_p_keys():
    expected = {}
    for number in range(256):
        expected[f"ib_class_is_vendor_specific({number})"] = mad.MgmtClass(number).is_vendor
        expected[f"ib_class_is_rmpp({number})"] = mad.MgmtClass(number).uses_rmpp
    for key in map(addressing.PKey, (0, 0x8000, 0x7FFF, 0xFFFF, 0x8001)):
        expected[f"ib_pkey_is_full_member(cl_hton16({key}))"] = key.is_full_member
        expected[f"!ib_pkey_is_invalid(cl_hton16({key}))"] = key.is_valid
    agree(expected)
    limited, full, other = map(addressing.PKey, (0x0001, 0x8001, 0x8002))
    assert [limited.admits(key) for key in (limited, full, other)] == [False, True, False]


def test_gid_scope():
    gids = ("fe80::1", "fec0::1", "2001::1", "ff12:401b::1", "ff1e::1")
    assert [addressing.Gid(gid).scope for gid in gids] == [2, 5, 14, 2, 14]
