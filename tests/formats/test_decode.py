import json
import struct
from pathlib import Path

import dpkt
import pytest

from ibmad.wire import cm, notice
from ibmad.wire.decode import decode
from ibmad.wire.mad import Frame
from ibmad.wire.packet import wrap
from ibmad.wire.smp import NodeInfo
from tests.support.world import command

MAD = bytes(
    Frame(base_version=1, mgmt_class=1, class_version=1, method=0x81, attribute_id=0x11).replace(
        data=bytes(NodeInfo(num_ports=40, node_guid=0x6162636465663031, vendor_id=0x2C9))
    )
)


def write_capture(path, packets, link_type=197):
    with open(path, "wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=65535, linktype=link_type)
        for packet in packets:
            erf = bytes(8) + struct.pack(">BBHHH", 21, 4, 16 + len(packet), 0, len(packet))
            writer.writepkt(erf + packet if link_type == 197 else packet, 0)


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


def test_a_capture_cut_short_gives_what_it_has():
    write_capture("two.pcap", [wrap(MAD, 1, 2)] * 2)
    Path("two.pcap").write_bytes(Path("two.pcap").read_bytes()[:-30])
    result = command("decode", "two.pcap", "--json")
    assert (result.status, len(result.json["mads"]), result.json["source"]) == (3, 1, "file")
