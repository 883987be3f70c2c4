"""Names stay text and keys stay secret, in every output. Chromium, Graphviz and promtool judge theirs elsewhere."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import pytest

from ibmad.connection.opening import KEY_CLASSES
from tests.support.world import World

COMMANDS = (
    "audit --routes --inventory --interval 1 --plan before.json --html page.html",
    "bbm vpd-read 7 --device 0xa0 --offset 0 --length 16",
    "bbm vpd-write 7 --device 0xa0 --offset 0x100 --hex 5a --yes",
    "bbm serial 7",
    "bbm bkey 8",
    "bbm bkey 8 --lease 60 --dry-run",
    "bbm classportinfo 7",
    "cc CongestionKeyInfo 1",
    "diff before.json",
    "discover",
    "discover --dot",
    "dm IOUnitInfo 25",
    "exporter --once --inventory",
    "inventory --cables",
    "inventory 1",
    "ping 1",
    "port set 1 3 --speed EDR --yes",
    "links",
    "nodes",
    "perf PortCounters 1 1",
    "plan",
    "port disable 1 3 --dry-run",
    "portcounters --all",
    "portcounters --all --interval 1",
    "portcounters 1 3",
    "portcounters 1 3 --reset --dry-run",
    "portcounters 1 99",
    "portinfo 1",
    "portinfo 1 0",
    "sa NodeRecord",
    "sa PortInfoRecord",
    "sa SMInfoRecord",
    "smp NodeDescription 1",
    "smp PortInfo 9",
    "smp SMInfo 9",
    "snapshot after.json.gz --routes --inventory",
    "top --count 1 --interval 0.1",
    "trace 9 19",
    "trace 9 19 --interval 1",
    "partitions",
    "partitions 9",
)
HOSTILE = (
    b"=cmd|'/c calc'!A1",
    b"\x1b]0;owned\x07\x1b[2J\x9b31m",
    b'x" lid 9\n[9]\t"S-1"[1]\rSwitch 4 "S-1',
    b"+1;=2,@3\t-4",
    "\u202eevil\u2028\x85".encode(),
    b"\xff\xfe" + b"N" * 62,
    b"Voltaire 4036 # 4036-8C5C [255-B05] ",
    b" @SUM(A1)",
)


def renamed():
    world = World()
    for index, node in enumerate(world.network.nodes):
        node.description = HOSTILE[index % len(HOSTILE)]
    return world


@pytest.fixture(autouse=True)
def _earlier_snapshot(_isolated):
    assert World().run("snapshot", "before.json").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_name_drives_no_terminal_and_no_spreadsheet(command):
    text, table, document = (renamed().run(*command.split(), *form) for form in ([], ["--csv"], ["--json"]))
    for result in (text, table, document):
        layout = r"[\n\t]" if command == "discover" else r"\n"
        assert re.sub(layout, "", result.out + result.err).isprintable()
    assert json.loads(document.out)["schema"] == 1
    if "simulated fabric" in table.err:
        for separator in ",;":
            cells = [cell.strip() for row in csv.reader(io.StringIO(table.out), delimiter=separator) for cell in row]
            assert not [cell for cell in cells if re.match(r"[=+@]|-(?![0-9.]+(,|$))", cell)]


def test_json_keeps_a_name_as_it_is():
    assert {name.decode(errors="backslashreplace") for name in HOSTILE} == {
        node["name"] for node in renamed().json("nodes")["nodes"]
    }


KEYS = {name: 0xA1B2C3D4E5F60710 + index for index, name in enumerate(KEY_CLASSES)}


def locked():
    world = World()
    world.network.sa_key = KEYS["sa_key"]
    for node in world.network.nodes:
        node.keys = {KEY_CLASSES[name]: key for name, key in KEYS.items()}
        if node.baseboard:
            node.baseboard.b_key = KEYS["b_key"]
    return world


def keys_in(data):
    spellings = {
        name: (key.to_bytes(8), key.to_bytes(8, "little"), b"%d" % key, b"%x" % key, key.to_bytes(8).hex(" ").encode())
        for name, key in KEYS.items()
    }
    return {name for name, forms in spellings.items() if any(form in data or form in data.lower() for form in forms)}


def everything(command, *options):
    """Both streams, in each form, and every file that was written."""
    given = [word for name, key in KEYS.items() for word in (f"--{name.replace('_', '-')}", hex(key))]
    words = [*command.split(), *given, *options, "--stats", "--capture", "sent.pcap"]
    results = [locked().run(*words, *form) for form in ([], ["--csv"], ["--json"])]
    assert results[-1].json["complete"] or command == "portcounters 1 99"
    if Path("sent.pcap").stat().st_size < 50_000:
        results.append(locked().run("decode", "sent.pcap", "--show-keys"))
    files = [gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in Path().iterdir()]
    return b"".join([*((result.out + result.err).encode() for result in results), *files])


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_no_key_is_in_any_output(command):
    assert keys_in(everything(command)) == set()


@pytest.mark.slow
def test_the_search_would_find_them():
    commands = ("inventory 1", "bbm bkey 8", "sa SMInfoRecord", "portcounters 1 3", "cc CongestionKeyInfo 1")
    assert keys_in(b"".join(everything(command, "--show-keys") for command in commands)) == set(KEYS)
