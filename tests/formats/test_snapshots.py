import gzip
import json
from pathlib import Path

import pytest

from ibmad import Rate
from ibmad.formats.fabric_file import read_fabric
from ibmad.formats.snapshot import format_snapshot
from ibmad.wire.smp_tables import SMState
from tests.support.outside import FIXTURES, SMALL, found, places, shared
from tests.support.world import command

VERSION_1 = FIXTURES / "snapshot-v1.json"
HDR = Rate.parse("4xHDR")


def test_a_version_1_file_opens_whole():
    expected = json.loads(VERSION_1.read_text())
    for hardware in filter(None, (node.get("hardware") for node in expected["nodes"])):
        hardware["unread"] = hardware["pcie"] = []  # fields that the file is too old to have
        for supply in hardware["power_supplies"]:
            supply["present"] = True
        for cable in hardware["cables"]:
            cable["cage"] = None
    for failure, unknown in zip(expected["failures"], ["neighbor"], strict=True):
        failure["unknown"] = unknown
    assert json.loads(format_snapshot(read_fabric(VERSION_1))) == expected
    checks = [entry[0] for entry in found(command("audit", "--from", VERSION_1, "--json").json)]
    assert checks == ["link-speed", "environment", "unreachable", "port-errors", "counter-saturated"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["saved.json", "saved.json.gz"])
def test_a_snapshot_gives_the_live_audit(demo, name):
    demo["store04"].silent = True
    demo.json("snapshot", name, "--routes", "--inventory", status=3)
    assert Path(name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")
    live, saved = (
        demo.json("audit", "--routes", "--inventory", status=2),
        command("audit", "--from", name, "--json").json,
    )
    assert (found(saved), saved["complete"], saved["source"]) == (found(live), False, "file")
    assert "simulated" in command("nodes", "--from", name).out
    assert found(command("audit", "--sim", name, "--json").json) == found(demo.json("audit", status=2))


def test_an_unread_fabric_does_not_replace_a_good_snapshot(small):
    small.json("snapshot", "saved.json")
    before = Path("saved.json").read_bytes()
    for node in small.network.nodes:
        node.silent = True
    assert "was not written" in small.run("snapshot", "saved.json").err
    assert Path("saved.json").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-200], "cut short"),
        (lambda data: gzip.compress(data)[:-20], "cut short"),
        (lambda data: data.replace(b'"version":1', b'"version":2'), "version 2"),
        (lambda data: data.replace(b'"lid":11', b'"lid":"x"'), "lid"),
        (lambda data: data.replace(b'"peer":[4,1]', b'"peer":[5,1]'), "disagree"),
        (lambda data: b'{"schema": 1}', "no snapshot"),
        (lambda data: b'{"x":' + b"[" * 100_000, "nested"),
    ],
)
def test_a_bad_snapshot_is_refused(small, change, words):
    small.json("snapshot", "saved")
    Path("saved").write_bytes(change(Path("saved").read_bytes()))
    result = command("audit", "--from", "saved")
    assert (result.status, words in result.err) == (3, True), result.err


def changes(world, status=1):
    return [(change["kind"], places(change)) for change in world.json("diff", "old.json", status=status)["changes"]]


@pytest.fixture
def saved(small):
    small.json("snapshot", "old.json")
    return small


def test_traffic_is_no_change(demo):
    demo["leaf01"].ports[3].flow = None
    demo.json("snapshot", "old.json")
    demo.ib.pause(5)
    assert changes(demo, 0) == []


def test_names_lids_rates_managers_and_counters(saved):
    saved["host1"].description = b"renamed"
    saved["host2"].ports[1].lid = 40
    saved["host3"].ports[1].counters["symbol_error_counter"] = 2
    saved.network.link(saved["leaf2"].ports[2], saved["host4"].ports[1], Rate.parse("2xEDR"))
    saved["leaf2"].ports[2].best = saved["host4"].ports[1].best = HDR
    saved.network.other_sms[saved["host3"].ports[1]] = SMState.STANDBY
    cable = {("leaf2", 2), ("host4", 1)}
    assert changes(saved) == [
        ("subnet-manager", {("host3", 1)}),
        ("width", cable),
        ("speed", cable),
        ("name", {("renamed", 1)}),
        ("lid", {("host2", 1)}),
        ("counters", {("host3", 1)}),
    ]


def test_cables_down_to_the_port(saved):
    network, leaf, spine = saved.network, saved["leaf2"], saved["spine1"]
    for port in (leaf.ports[7], saved["leaf1"].ports[8]):
        network.unlink(port)
    network.link(leaf.ports[7], spine.ports[3], HDR)
    network.link(leaf.ports[4], spine.ports[4], HDR)
    assert [entry for entry in changes(saved) if entry[0] != "counters"] == [
        ("cable-moved", {("leaf2", 7), ("spine1", 2), ("spine1", 3)}),
        ("cable-removed", {("leaf1", 8), ("spine2", 1)}),
        ("cable-added", {("leaf2", 4), ("spine1", 4)}),
    ]


def test_unreachable_is_told_from_removed(saved):
    saved["host3"].silent = True
    saved.network.unlink(saved["host4"].ports[1])
    assert changes(saved, 3) == [
        ("node-removed", {("host4", 1), ("leaf2", 2)}),
        ("node-unreachable", {("host3", 1), ("leaf2", 1)}),
    ]
    saved.json("snapshot", "new.json", status=3)
    kinds = [change["kind"] for change in command("diff", "new.json", "old.json", "--json").json["changes"]]
    assert kinds == ["node-added", "node-seen", "counters-reset"]  # the down port counted its link-down


ARRIVALS = {
    "pasted": lambda text: f"root@head:~# ibnetdiscover\n{text}root@head:~# ".replace("\t", "    ").encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.encode("utf-16"),
    "no tabs": lambda text: text.replace("\t", "").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("how", ARRIVALS)
def test_a_dump_as_it_arrives(how):
    Path("dump").write_bytes(ARRIVALS[how](SMALL.read_text()))
    assert command("links", "--from", "dump", "--json").json == command("links", "--from", SMALL, "--json").json


def test_a_dump_cut_anywhere_is_incomplete(small):
    text = small.run("discover").out.partition("\n# simulated")[0].rstrip()
    for end in range(0, len(text) - 1, 7):
        Path("dump").write_text(text[:end])
        assert command("links", "--from", "dump").status == 3, text[:end][-80:]


def test_a_dump_lists_what_it_cannot_show():
    document = command("audit", "--from", SMALL, "--json").json
    assert {"port-errors", "subnet-manager", "link-state", "mtu"} < {
        entry["check"] for entry in document["not_checked"]
    }


def test_from_is_refused_where_it_cannot_serve():
    assert "--from goes with" in command("portinfo", "1", "--from", SMALL).err
    assert "choose one" in command("links", "--from", SMALL, "--demo").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "switches", "adapters", "links"),
    [
        ("selene-compute", 666, 4341, 12852),
        ("selene-storage", 160, 1247, 3286),
        ("ufm-director", 400, 2328, 8723),
        ("ufm-small", 2, 13, 16),
        ("topograph-example", 40, 582, 1114),
        ("loginoff", 8, 144, 192),
        ("ibtopotool-1", 2, 4, 7),
        ("ibtopotool-3", 2, 6, 10),
        ("ibtopotool-4", 1, 1, 1),
        ("hwloc-plafrim-ports", 9, 125, 201),
    ],
)
def test_real_clusters_dumps(name, switches, adapters, links):
    path = shared(f"field/topologies/{name}.txt")
    fabric = read_fabric(path)
    assert (len(fabric.switches), len(fabric.nodes) - switches, len(fabric.links())) == (switches, adapters, links)
    assert len(command("audit", "--from", path).out.splitlines()) < 48  # eleven findings on ufm-director
