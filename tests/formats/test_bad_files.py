"""Readers against inputs that once crashed them, against damage, and past their limits."""

import gzip
import json
from pathlib import Path
from random import Random

import pytest

from ibmad import InputError
from ibmad.fabric.diff import diff
from ibmad.formats import fabric_file
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.name_map import parse_name_map
from ibmad.formats.rules import parse_thresholds
from ibmad.formats.snapshot import format_snapshot
from tests.support.outside import FIXTURES
from tests.support.readers import FABRIC, PAIR, READERS
from tests.support.world import command

MIB = 1 << 20


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
def test_the_fuzzers_seeds_are_good_and_damage_raises_only_our_errors(name):
    reader, random = READERS[name], Random(name)
    seeds = reader.seeds()
    for seed in seeds:
        result = reader.read(seed)
        assert result
        reader.use(result)
    for _ in range(200):
        data = bytearray(random.choice(seeds))
        at = random.randrange(len(data))
        data[at : at + random.randrange(4)] = random.choices(data, k=random.randrange(4))
        reader(bytes(data))


def test_diff_with_a_dump_that_gives_an_adapter_no_port():
    cut = parse_dump(PAIR.replace('[1] "H-', "").partition('[1](21) "S-')[0])
    assert "node-unreachable" in [change.kind for change in diff(FABRIC, cut)]


def test_a_snapshot_whose_firmware_is_no_number():
    Path("saved.json").write_text((FIXTURES / "snapshot-v1.json").read_text().replace("27.2010.5042", "27.x", 1))
    assert "27.x" in command("audit", "--from", "saved.json").out


@pytest.mark.parametrize("number", [0, 2])
def test_a_snapshot_with_a_module_on_a_port_that_the_node_lacks(number):
    saved = json.loads(format_snapshot(FABRIC))
    saved["nodes"][1]["modules"] = {number: 0}
    Path("saved.json").write_text(json.dumps(saved))
    assert f"host mlx5_0 has no port {number} for a module" in command("audit", "--from", "saved.json").err


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("links --from", 1024),
        ("links --sim", 1024),
        ("audit --demo --plan", 1024),
        ("links --demo --node-name-map", 32),
        ("audit --demo --thresholds", 16),
        ("audit --demo --accept", 16),
        ("links --demo --config", 1),
    ],
)
def test_a_file_past_its_limit_is_refused_unread(words, limit):
    with open("big", "wb") as file:
        file.truncate(limit * MIB + 1)
    result = command(*words.split(), "big")
    assert (result.status, result.err) == (3, f"ibmad: big is over the limit of {limit} MiB for such a file\n")


def test_a_small_file_that_unpacks_past_the_limit(monkeypatch):
    monkeypatch.setattr(fabric_file, "MOST_BYTES", MIB)
    Path("bomb.gz").write_bytes(gzip.compress(bytes(MIB + 1)))
    assert "unpacks to more than the limit" in command("links", "--from", "bomb.gz").err


def test_deep_nesting():
    Path("deep.json").write_text('{"a":' + "[" * 1_000_000)
    assert "nested far deeper" in command("links", "--from", "deep.json").err


@pytest.mark.parametrize(
    "text",
    [
        '0x0002c90300000010 "rack 1"',
        "0x0002C90300000010   rack 1  # moved",
        "Names\r\n\r\nGUID,Name,Note\r\n0x0002c90300000010,rack 1,checked\r\n,,\r\n",
        "guid\tname\tnote\n0002c90300000010\track 1\tchecked",
        '"0x0002c90300000010";"rack 1";"checked"',
    ],
)
def test_a_name_map_as_people_save_it(text):
    assert parse_name_map(text) == {0x0002C90300000010: "rack 1"}


@pytest.mark.parametrize("text", ["Symbol Error Counter = 5", "counter;limit;why\nSymbolErrorCounter;5;old cables"])
def test_a_threshold_with_spaces_or_a_note(text):
    assert parse_thresholds(text) == {"symbol_error_counter": 5}


@pytest.mark.parametrize("text", ["Bad Symbols,5\nPortRcvErrors,1", "SymbolErrorCounter,2,000"])
def test_a_threshold_in_doubt_is_not_taken_for_a_title_or_a_note(text):
    with pytest.raises(InputError, match="line 1"):
        parse_thresholds(text)
