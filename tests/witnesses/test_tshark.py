"""Captures, as tshark reads them and editcap writes them."""

import json
import subprocess
from pathlib import Path
from random import Random

import dpkt

from ibmad.wire import cm
from ibmad.wire.mad import MgmtClass
from ibmad.wire.packet import wrap
from tests.formats.test_decode import MAD, write_capture
from tests.support.outside import need, shared
from tests.support.world import command


def tshark(path, *fields):
    need("tshark")
    options = [word for field in fields for word in ("-e", f"infiniband.{field}")]
    text = subprocess.check_output(["tshark", "-r", path, "-Y", "infiniband.mad", "-T", "json", *options])
    layers = [packet["_source"]["layers"] for packet in json.loads(text)]
    return [{name.removeprefix("infiniband."): values[0] for name, values in layer.items()} for layer in layers]


def agree(path, names):
    """Compares each of our fields with tshark's, wherever tshark has it. Returns those that it had."""
    head = {"mgmt_class": "mad.mgmtclass", "method": "mad.method", "attribute_id": "mad.attributeid"}
    mads, seen = command("decode", path, "--json").json["mads"], set()
    for mad, theirs in zip(mads, tshark(path, *head.values(), *names), strict=True):
        assert {name: mad[name] for name in head} == {name: int(theirs[head[name]], 0) for name in head}
        for their_name in theirs.keys() & names.keys():
            ours, value = mad["fields"][names[their_name]], theirs[their_name]
            if value.startswith("0x") or value.isdigit():
                ours, value = int(ours, 0) if isinstance(ours, str) else ours, int(value, 0)
            assert ours == value, their_name
            seen.add(their_name)
    return mads, seen


def test_wiresharks_sample():
    names = {
        "sminfo.guid": "guid",
        "sminfo.actcount": "act_count",
        "sminfo.smstate": "sm_state",
        "pathrecord.dgid": "dgid",
        "pathrecord.dlid": "dlid",
        "pathrecord.rate": "rate",
        "cm.req.serviceid": "service_id",
        "cm.req.prim_remotelid": "remote_port_lid",
        "cm.rep.startpsn": "starting_psn",
        "cm.rtu.remotecommid": "remote_communication_id",
    }
    mads, seen = agree(shared("field/mads/wireshark-infiniband.pcap"), names)
    assert seen == names.keys()
    assert (
        sorted(mad["attribute"] for mad in mads)
        == ["PathRecord"] * 2 + 3 * ["REP"] + 3 * ["REQ"] + 3 * ["RTU"] + ["SMInfo"] * 6
    )


def test_tshark_reads_our_capture_of_ibsim_with_the_same_values(ibsim):
    assert ibsim.ibmad("portcounters", "--all", "--capture", "all.pcap").returncode == 0
    names = {
        "nodeinfo.nodeguid": "node_guid",
        "nodeinfo.localportnum": "local_port_num",
        "nodedescription.nodestring": "node_string",
        "portinfo.lid": "lid",
        "portinfo.linkwidthactive": "link_width_active",
        "portinfo.portstate": "port_state",
        "portcounters.portselect": "port_select",
        "portcounters.portxmitpkts": "port_xmit_pkts",
        "portcounters_ext.portxmitdata": "port_xmit_data",
    }
    mads, seen = agree(ibsim.folder / "all.pcap", names)
    assert seen == names.keys()
    assert len(mads) > 150


def test_a_long_table_is_captured_as_rmpp_segments():
    assert command("sa", "NodeRecord", "--demo", "--capture", "sa.pcap").status == 0
    segments = tshark("sa.pcap", "rmpp.segmentnumber", "rmpp.rmppflags")[3:]
    assert [int(segment["rmpp.segmentnumber"], 0) for segment in segments] == list(range(1, 25))
    assert [int(segment["rmpp.rmppflags"], 0) for segment in segments] == [3, *[1] * 22, 5]


def test_connection_management_on_random_bytes():
    random = Random(2)
    kinds = (cm.REQ, cm.REJ, cm.REP, cm.RTU, cm.DREQ, cm.DREP)
    frame = cm.CmMad(base_version=1, mgmt_class=MgmtClass.COM_MGT, class_version=2, method=3)
    mads = [frame.replace(attribute_id=k.ATTRIBUTE_ID, data=random.randbytes(232)) for k in kinds for _ in range(8)]
    write_capture("cm.pcap", [wrap(bytes(mad), 1, 2) for mad in mads])
    names = {
        "cm.req.localcaguid": "local_ca_guid",
        "cm.req.localqpn": "local_qpn",
        "cm.req.transpsvctype": "transport_service_type",
        "cm.req.retrcount": "retry_count",
        "cm.req.pppmtu": "path_packet_payload_mtu",
        "cm.req.prim_sl": "sl",
        # Not the packet rate: tshark takes the top of its byte, where Linux's ib_cm and we take the low six bits.
        "cm.req.alt_localacktout": "alternate.local_ack_timeout",
        "cm.rej.msgrej": "message_rejected",
        "cm.rej.reason": "reason",
        "cm.rep.tgtackdelay": "target_ack_delay",
        "cm.rep.localcaguid": "local_ca_guid",
        "cm.req.remoteqpneecn": "remote_qpn",
        "cm.drsp.remotecommid": "remote_communication_id",
    }
    assert agree("cm.pcap", names)[1] == names.keys()


def test_other_containers():
    packet = wrap(MAD, 1, 2)
    write_capture("raw.pcap", [packet], 247)
    udp = dpkt.udp.UDP(dport=4791, data=packet[8:])
    write_capture("roce.pcap", [bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=17, data=udp)))], 1)
    write_capture("erf.pcap", [packet])
    need("editcap")
    subprocess.run(["editcap", "-F", "pcapng", "roce.pcap", "one.pcapng"], check=True)
    Path("one.erf").write_bytes(Path("erf.pcap").read_bytes()[24 + 16 :])
    for name in ("raw.pcap", "roce.pcap", "one.pcapng", "one.erf"):
        assert [mad["fields"]["num_ports"] for mad in command("decode", name, "--json").json["mads"]] == [40], name
