import json
import struct
import subprocess
from pathlib import Path
from random import Random

import dpkt
import pytest

from ibmad.wire import cm, notice
from ibmad.wire.decode import decode
from ibmad.wire.mad import Frame, MgmtClass
from ibmad.wire.packet import wrap
from ibmad.wire.smp import NodeInfo
from tests.support.outside import need, shared
from tests.support.world import command

MAD = bytes(
    Frame(base_version=1, mgmt_class=1, class_version=1, method=0x81, attribute_id=0x11).replace(
        data=bytes(NodeInfo(num_ports=40, node_guid=0x6162636465663031, vendor_id=0x2C9))
    )
)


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


def write_capture(path, packets, link_type=197):
    with open(path, "wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=65535, linktype=link_type)
        for packet in packets:
            erf = bytes(8) + struct.pack(">BBHHH", 21, 4, 16 + len(packet), 0, len(packet))
            writer.writepkt(erf + packet if link_type == 197 else packet, 0)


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
    assert [int(segment["rmpp.segmentnumber"], 0) for segment in segments] == list(range(1, 17))
    assert [int(segment["rmpp.rmppflags"], 0) for segment in segments] == [3, *[1] * 14, 5]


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


def test_reject_reasons_come_by_name():
    reject = cm.CmMad(base_version=1, mgmt_class=7, attribute_id=0x12, data=bytes(cm.REJ(reason=8)))
    assert dict(decode(bytes(reject)).to_lines())["Reason"] == "InvalidServiceID"


@pytest.mark.parametrize(
    ("mgmt_class", "trap", "details", "field"),
    [
        (1, 129, notice.PortThresholdReached(lid=7, port=3), "port"),
        (1, 259, notice.BadSwitchPKey(port=3), "port"),
        (5, 259, notice.BadBKey(qp=3, b_key=0xFEED), "qp"),
        (5, 260, notice.BaseboardEvent(event_type=3), "event_type"),
    ],
)
def test_a_traps_details_depend_on_its_class(mgmt_class, trap, details, field):
    data = bytes(notice.Notice(is_generic=True, trap_number=trap, _data_details=bytes(details)))
    mad = decode(bytes(Frame(base_version=1, mgmt_class=mgmt_class, method=5, attribute_id=2, data=data)))
    assert mad.to_json()["fields"][field] == 3
    assert "feed" not in json.dumps(mad.to_json())


def rows(width=16):
    return [(at, MAD[at : at + width]) for at in range(0, 256, width)]


def ascii_of(row):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)


PASTES = {
    "run": MAD.hex(),
    "upper case after 0x": "0x" + MAD.hex().upper(),
    "bytes": MAD.hex(" "),
    "colons": MAD.hex(":"),
    "words": "\r\n".join(row.hex(" ", 4) for _, row in rows()),
    "C array": "uint8_t mad[] = {\n" + ", ".join(hex(byte) for byte in MAD) + "\n};",
    "escapes": "".join(f"\\x{byte:02x}" for byte in MAD),
    "label": f"# what we sent\nthe.reply {MAD.hex()}\n",
    "libibmad": "ibwarn: [77] mad_rpc: data offs 64 sz 64\nrcv buf\n" + "\n".join(r.hex(" ", 2) for _, r in rows()),
    "double spaced": "\n\n".join(row.hex(" ") for _, row in rows()),
    "xxd": "\n".join(f"{at:08x}: {row.hex(' ', 2)}  {ascii_of(row)}" for at, row in rows()),
    "wireshark": "\n".join(f"{at:04x}   {row.hex(' ')}   {ascii_of(row)}" for at, row in rows()),
    "tcpdump": "\n".join(f"\t0x{at:04x}:  {row.hex(' ', 2)}" for at, row in rows()),
    "hexdump -C": "\n".join(f"{at:08x}  {r.hex(' ')}  |{ascii_of(r)}|" for at, r in rows()[:8]) + "\n*\n00000100\n",
    "decimal offsets": "\n".join(f"{at:4}: {row.hex(' ')}" for at, row in rows()),
}


@pytest.mark.parametrize("form", PASTES)
def test_hex_as_people_paste_it(form):
    result = command("decode", "-", "--json", stdin=f"{PASTES[form]}\n\n{PASTES[form]}")
    assert result.status == 0, result.err
    assert [(m["fields"]["num_ports"], m["fields"]["vendor_id"]) for m in result.json["mads"]] == [(40, 0x2C9)] * 2


def test_a_mad_whose_trailing_zeros_were_left_out():
    assert command("decode", "-", "--json", stdin=MAD[:104].hex()).json["mads"][0]["fields"]["num_ports"] == 40


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "neither hex nor a capture"),
        (MAD.hex()[:-1], "odd number of hex digits"),
        (MAD[:80].hex(), "ends after 80 bytes"),
        ("02" + MAD[1:].hex(), "base version 1, not 2"),
        (MAD[:32].hex(" ") + " zz " + MAD[32:].hex(" "), "line 1: 'zz"),
        (MAD[:32].hex(" ") + "\nzz 00\n" + MAD[34:].hex(" "), "line 2"),
        (f"0000 {MAD[:16].hex(' ')}\n0020 {MAD[16:32].hex(' ')}", "line 2: its offset is 0020"),
    ],
)
def test_bad_hex(text, words):
    result = command("decode", "-", stdin=text)
    assert result.status == 3
    assert words in result.err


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


def test_a_capture_cut_short_gives_what_it_has():
    write_capture("two.pcap", [wrap(MAD, 1, 2)] * 2)
    Path("two.pcap").write_bytes(Path("two.pcap").read_bytes()[:-30])
    result = command("decode", "two.pcap", "--json")
    assert (result.status, len(result.json["mads"]), result.json["source"]) == (3, 1, "file")
