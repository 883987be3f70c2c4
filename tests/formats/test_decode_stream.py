"""A capture is decoded as it is read, so its size does not decide the memory that it takes."""

import io
import struct
import tracemalloc
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

import ibmad
from ibmad.formats.captures.hextext import parse_hex
from ibmad.wire.packet import wrap
from ibmad_cli.main import run
from tests.formats.test_decode import MAD, write_capture
from tests.support.world import command

GOOD, BAD = wrap(MAD, 1, 2, 0), wrap(b"\x02" + MAD[1:], 1, 2, 0)


class Trickle(io.BytesIO):
    """Like a pipe without a buffer."""

    def read(self, size):
        return super().read(min(size, 7))

    def seek(self, *_):
        raise io.UnsupportedOperation


def peak(packets, *args):
    write_capture("big.pcap", packets)
    with open("big.pcap") as stdin, open("out", "w") as out, redirect_stdout(out), mock.patch("sys.stdin", stdin):
        tracemalloc.start()
        run(["decode", *args])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return most


@pytest.mark.slow
@pytest.mark.parametrize("args", [["big.pcap"], ["-", "--json"], ["big.pcap", "--csv"]])
def test_memory_does_not_grow_with_the_capture(args):
    peak([GOOD], *args)  # imports
    assert peak([GOOD] * 1000, *args) < peak([GOOD] * 100, *args) + 100_000
    assert Path("out").read_text().count("packet ") == 100


def test_a_mad_comes_before_the_next_is_read():
    write_capture("two.pcap", [GOOD, GOOD])
    pipe = Trickle(Path("two.pcap").read_bytes())
    found = ibmad.decode_stream(pipe)
    assert next(found)[0] == "packet 1"
    assert pipe.tell() < len(pipe.getvalue()) - len(GOOD)
    assert [place for place, _ in found] == ["packet 2"]


def test_json_lists_every_failure():
    write_capture("bad.pcap", [GOOD, BAD] * 30)
    result = command("decode", "bad.pcap", "--json")
    assert (result.status, result.json["complete"]) == (3, False)
    assert (len(result.json["mads"]), len(result.json["failures"])) == (30, 30)
    assert "and 10 more failures" in result.err
    assert result.json.keys() - {"mads"} == command("decode", "absent", "--json").json.keys()


def test_a_damaged_length_is_not_allocated():
    write_capture("one.pcap", [GOOD])
    data = Path("one.pcap").read_bytes() + struct.pack("=IIII", 0, 0, 0xFFFFFFFF, 0xFFFFFFFF)
    result = command("decode", "-", "--json", stdin=data)
    assert len(result.json["mads"]) == 1
    assert "damaged" in result.json["failures"][0]["message"]


def test_hex_past_its_limit_is_refused():
    assert "over the limit of 16 MiB for hex" in command("decode", "/dev/zero").err


@pytest.mark.parametrize("gap", ["", "\n"])
def test_hex_takes_a_few_times_its_size_in_memory(gap):
    rows = "".join(MAD[at : at + 16].hex(" ") + "\n" for at in range(0, len(MAD), 16))
    text = (rows + gap) * 100
    tracemalloc.start()
    mads = parse_hex(text)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [raw for _, raw in mads] == [MAD] * 100
    assert most < 5 * len(text)
