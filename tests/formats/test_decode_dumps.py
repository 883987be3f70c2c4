"""decode on libibmad's debug output, on attributes with no header, and on captures with no MAD."""

import pytest

from ibmad.wire.perf import PortCounters
from ibmad.wire.smp import PortInfo
from tests.formats.test_decode import MAD, write_capture
from tests.support.outside import FIXTURES
from tests.support.world import command

DEBUG = (FIXTURES / "cases/libibmad-debug.txt").read_text()
NODE_INFO = (FIXTURES / "cases/smpdump-nodeinfo.txt").read_text()
PORT_INFO = bytes(PortInfo(lid=7))


def rows(data, form="{words}"):
    cut = [(at, data[at : at + 16]) for at in range(0, len(data), 16)]
    return "".join(form.format(at=at, words=row.hex(" ", 2), bytes=row.hex(" ")) + "\n" for at, row in cut)


def decode(text, *args):
    return command("decode", "-", "--json", *args, stdin=text)


@pytest.mark.parametrize(
    "text",
    [
        DEBUG,
        DEBUG.upper().replace("\n", " \r\n\r\n"),
        "".join(f"> {line}\n" for line in DEBUG.splitlines()),
        DEBUG.partition("\n")[2],
        f"{DEBUG}ibwarn: [100] mad_rpc: data offs 64 sz 64\nmad data\n{NODE_INFO}# Node info: Lid 3\nBaseVers:..1\n",
    ],
)
def test_debug_output(text):
    result = decode(text)
    assert result.status == 0, result.err
    assert [(mad["method"], mad["attribute"]) for mad in result.json["mads"]] == [(1, "NodeInfo"), (0x81, "NodeInfo")]
    assert result.json["mads"][1]["fields"]["device_id"] == 0x1B33


def test_debug_output_cut_short():
    result = decode(DEBUG[: DEBUG.index("0000 00a1") + 3])
    assert (result.status, len(result.json["mads"])) == (3, 2)
    assert "ends after 97 bytes" in result.err


@pytest.mark.parametrize(
    "text", [NODE_INFO, NODE_INFO * 4, NODE_INFO[:99], rows(PORT_INFO), rows(PORT_INFO) + "SMP status: 0x8000\n"]
)
def test_no_header_is_made_up(text):
    result = decode(text)
    assert (result.status, result.json["mads"]) == (3, [])
    assert "an attribute with no MAD header: name it, as in --attribute" in result.err


@pytest.mark.parametrize("name", ["NodeInfo", "nodeinfo", "NI", "0x11"])
def test_a_named_attribute(name):
    (found,) = decode(NODE_INFO, "--attribute", name).json["attributes"]
    assert (found["attribute"], found["fields"]["device_id"], "header" in found) == ("NodeInfo", 0x1B33, False)


@pytest.mark.parametrize("form", ["{words}", "{bytes}", "{at:08x}: {words}", "{at:04x} {words}", "{at:04x}  {bytes}"])
def test_leading_zeros_are_no_offset(form):
    assert decode(rows(PORT_INFO, form), "--attribute", "PortInfo").json["attributes"][0]["fields"]["lid"] == 7


def test_an_attribute_of_another_class():
    result = decode(bytes(PortCounters(port_select=3)).hex(), "--attribute", "PortCounters")
    assert result.json["attributes"][0]["fields"]["port_select"] == 3


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"]])
def test_a_named_attributes_key_is_hidden(form):
    text = rows(bytes.fromhex("0101feedfeedfeed") + PORT_INFO[8:])
    shown = command("decode", "-", "--attribute", "PortInfo", *form, stdin=text)
    assert (shown.status, "feedfeed" in shown.out, str(0x0101FEEDFEEDFEED) in shown.out) == (0, False, False)


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (NODE_INFO, "NodeInfx", "NodeInfo"),
        (NODE_INFO[:79], "NodeInfo", "NodeInfo has 40 bytes, but here are only 32"),
        (MAD.hex(), "NodeInfo", "leave out --attribute"),
        (DEBUG, "NodeInfo", "leave out --attribute"),
    ],
)
def test_what_is_no_such_attribute(text, name, words):
    result = decode(text, "--attribute", name)
    assert (result.status, words in result.err) == (3, True)


@pytest.mark.parametrize("packets", [[], [bytes(60)]])
def test_a_capture_with_no_mad(packets):
    write_capture("other.pcap", packets, link_type=1)
    result = command("decode", "other.pcap")
    assert (result.status, "other.pcap is a capture, but holds no MAD" in result.err) == (3, True)
