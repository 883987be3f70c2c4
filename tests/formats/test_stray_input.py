"""Keys in the wrong place, first lines that are no title, open quotes, and the memory that a small file takes."""

import gzip
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from ibmad import InputError
from ibmad.formats.captures.hextext import parse_hex
from ibmad.formats.name_map import parse_name_map
from ibmad.formats.plan import parse_plan
from ibmad.formats.rules import parse_thresholds
from tests.support.world import command

MIB = 1 << 20
KEY = 0xA1B2C3D4E5F60710
HEADER = "a_name,a_port,b_name,b_port,note\n"
TITLES = ["Limits and names", "Exported 2026-03-01 14:30", "sep=;", "# Hall 2"]


@pytest.mark.parametrize("key", [hex(KEY), str(KEY), f"{KEY:X}", hex(KEY) + "z"])
@pytest.mark.parametrize(
    "words",
    [
        "{} nodes",
        "nodes --show-keys {}",
        "nodes m_key={}",
        "nodes --m-key{}",
        "nodes --mkey={}",
        "nodes --key-dir {}",
        "nodes --config={}",
        "portinfo {}",
        "portinfo -G {}",
        "portinfo 1 {}",
        "portinfo 1 -t{}",
        "portinfo 1 1/{}",
        "portinfo 0,1,{}",
        "portcounters 1 1,{}",
        "links --hosts {},node01",
        "top --count 1 --interval 0.1 --hosts node01,{}",
        "bbm {}",
        "bbm bkey 8 {}",
        "bbm bkey 8 --lease {}",
        "bbm serial 8 --dialect {}",
        "smp {} 1",
        "sa SMInfoRecord sm_key={} {}",
    ],
)
def test_a_key_in_the_wrong_place_is_not_repeated(demo, words, key):
    result = demo.run("--json", *words.replace("{}", key).split())
    said = (result.out + result.err).lower()
    assert result.status == 3
    assert f"{KEY:x}"[:8] not in said
    assert str(KEY)[:8] not in said


@pytest.mark.parametrize("key", [hex(KEY), str(KEY), f"{KEY:X}"])
@pytest.mark.parametrize("source", [["--demo"], ["--from", "saved.json"]])
def test_nor_does_one_among_the_hosts_reach_a_report(demo, key, source):
    demo.json("snapshot", "saved.json")
    result = command("audit", *source, "--html", "page.html", "--hosts", f"node01,{key}")
    assert (result.status, result.out, Path("page.html").exists()) == (3, "", False)
    assert result.err == f"ibmad: <argument {len(source) + 5}> is a number, and not a host's name\n"


@pytest.mark.parametrize("place", ["option", "joined option", "environment", "ibdiag.conf", "guid2mkey"])
@pytest.mark.parametrize(
    "words",
    [
        "portinfo 1 0x1f2e",
        "portinfo 0x1f2e",
        "portcounters leaf01 7982",
        "audit --hosts node01,0x1f2e",
        "audit --expect-sm 0x1f2e",
        "exporter --once --expect-sm 0x1f2e",
    ],
)
def test_a_short_key_is_known_by_its_value(demo, monkeypatch, words, place):
    Path("ibdiag.conf").write_text("m_key=0x1f2e\n")
    Path("guid2mkey").write_text("0x0002c90300d00010 0x0000000000001f2e\n")
    if place == "environment":
        monkeypatch.setenv("IBMAD_M_KEY", "0x1f2e")
    options = {
        "option": ["--m-key", "0x1f2e"],
        "joined option": ["-y7982"],
        "ibdiag.conf": ["--config", "ibdiag.conf"],
        "guid2mkey": ["--key-dir", "."],
    }
    result = demo.run("--json", *words.split(), *options.get(place, []))
    assert (result.status, "<argument " in result.err) == (3, True)
    assert not re.search("1f2e|7982", result.out + result.err)


def test_numbers_that_are_no_secret_stay_in_an_error(demo):
    assert "<argument" not in demo.run("portinfo", 1, 99, "--sa-key", 1).err
    assert "run from 0 to 254" in demo.run("portinfo", 1, 300, "-y", 254).err


def test_the_error_says_which_argument_it_means():
    assert "<argument 3> is not a port number" in command("portinfo", "1", hex(KEY), "--demo").err
    assert "no place for a number, 'leaf01'" in command("nodes", "0x12", "leaf01", "--demo").err


@pytest.mark.parametrize("text", [f"m_key={KEY:#x}", f"{KEY:#x}", f"0x0002c90300d00010 {KEY:#x}"])
@pytest.mark.parametrize("option", ["--accept", "--thresholds", "--plan", "--node-name-map", "--baseline"])
def test_nor_is_one_in_the_wrong_file(demo, option, text):
    Path("keys").write_text(text + "\n")
    result = demo.run("audit", option, "keys")
    assert f"{KEY:x}" not in result.out + result.err


@pytest.mark.parametrize("line", ["Symbol Errors 100", "SymErr: 1O", "SymErr,1e3", "max SymbolErrorCounter is ten"])
def test_a_misspelt_first_threshold_is_no_title(line):
    with pytest.raises(InputError, match="line 1"):
        parse_thresholds(f"{line}\nPortRcvErrors=1")


@pytest.mark.parametrize(
    "line",
    [
        'Ox0002c90300d00010 "a"',
        "002c90300d00010 a",
        "0002:c903:00d0:0010 a",
        "leaf01 0x0002c90300d00010",
        "7.84E+14,leaf01",
        'guid "leaf01"',
    ],
)
def test_a_misspelt_first_name_is_no_title(line):
    with pytest.raises(InputError, match="line 1"):
        parse_name_map(f"{line}\n0x20 b")


@pytest.mark.parametrize("start", ["O1 01 01 01", "01 0l 01 01", "01 01 0g 01", "01 01 01 0g", "01 01 01 01 0g"])
def test_a_mistyped_first_row_of_hex_is_no_title_or_label(start):
    with pytest.raises(InputError, match=r"line 1: .* is not hex"):
        parse_hex(start + " 00" * 12 + "\n" + "00 11 " * 8)


def test_a_no_break_space_in_a_name_is_a_space():
    assert parse_name_map("0x20,rack\xa0one") == {0x20: "rack one"}


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_still_skipped(title):
    assert parse_thresholds(f"{title}\nPortRcvErrors=1") == {"port_rcv_errors": 1}
    assert parse_name_map(f"{title}\n0x20 b") == {0x20: "b"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + 'a,1,b,1,"spare\na,2,b,2,\n', "line 2: a quote"),
        (HEADER + 'a,1,b,1,"spare\na,2,b,2,19"\na,3,b,3,\n', "line 2: a quote"),
        (HEADER + 'a,1,b,1,"spare\na,2,"b",2,\n', "line 2: a quote"),
        (HEADER + '# note,"spare\na,2,b,2,\n', "line 2: a quote"),
        pytest.param(HEADER + 'a,1,b,1,"spare\n' + "a,2,b,2,\n" * 20_000, "line 2: a quote", id="long"),
        ("a,1,b,1,\n" + HEADER + "a,2,b,2,\n", "line 1: this cable stands above the header"),
        ("label," + HEADER + "x;a;1;b;1\nx,a,2,b,2\n", "line 2: this row's separator"),
    ],
)
def test_no_row_of_a_plan_vanishes(text, message):
    with pytest.raises(InputError, match=message):
        parse_plan(text)


def test_a_note_may_have_several_lines():
    assert len(parse_plan(HEADER + 'a,1,b,1,"spare,\nsince May"\na,2,b,2,19" rack\n').cables) == 2


def with_little_memory(*words, stdin=b""):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (200 * MIB, 200 * MIB))

    words = [sys.executable, "-m", "ibmad_cli", *words]
    return subprocess.run(words, input=stdin, preexec_fn=limit, capture_output=True, timeout=60)


def test_small_inputs_take_little_memory(demo):
    Path("plan.csv").write_text(demo.run("plan").out)
    demo.json("snapshot", "saved.json.gz")
    result = with_little_memory("audit", "--from", "saved.json.gz", "--plan", "plan.csv")
    assert (result.returncode, result.stderr) == (2, b"")
    demo.json("portinfo", "1", "1", "--capture", "one.pcap")
    assert with_little_memory("decode", "-", stdin=Path("one.pcap").read_bytes()).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("mebibytes", [900, 5000])
def test_a_gzip_bomb_is_refused_in_little_memory(mebibytes):
    Path("bomb.gz").write_bytes(gzip.compress(bytes(MIB)) * mebibytes)
    assert b"unpacks to more than the limit" in with_little_memory("links", "--from", "bomb.gz").stderr
