"""Any moment of a history is a saved fabric."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

import ibmad
from ibmad import facets
from ibmad.fabric.diff import diff
from ibmad.fabric.managers import managers_of
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.snapshot import write_snapshot
from ibmad.history.file import History
from ibmad.text import moment
from tests.support.days import Days
from tests.support.outside import ROOT, shared
from tests.support.sites import site
from tests.support.world import World, command
from tests.support.xdr import xdr_fabric


def iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat()


def undated(result):
    return re.sub("generated on .*", "", result.out + result.err)


@pytest.fixture
def past(demo):
    """Three readings: as snapshots 0.json to 2.json, and in h.db. A cable goes after the first; a gap follows."""
    days, times = Days(demo, "h.db"), []
    for number, after in enumerate((900, 900, 86_400)):
        write_snapshot(f"{number}.json", days.read(after))
        times.append(days.now)
        days.down(demo[f"node0{number + 5}"].ports[1])
    days.history.close()
    return times


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "audit",
        "cable leaf02 11",
        "discover",
        "links",
        "nodes",
        "partitions",
        "plan",
        "shape",
        "sm",
        "audit --hosts node05",
    ],
)
@pytest.mark.parametrize("number", [0, 2])
def test_a_command_tells_what_it_would_of_a_snapshot(past, words, number):
    at = ["--at", iso(past[0] + 600)] if number == 0 else []
    then, saved = command(*words.split(), "--from", "h.db", *at), command(*words.split(), "--from", f"{number}.json")
    provenance = f"from h.db, a simulated fabric, as read at {moment(past[number])}\n"
    assert then.status == saved.status
    told = undated(then).replace(provenance, f"from {number}.json, a simulated fabric\n")
    assert told == undated(saved)
    assert provenance in then.out + then.err


@pytest.mark.slow
@pytest.mark.parametrize("words", ["routes leaf01", "trace node01 node08", "multicast", "audit --routes"])
def test_what_is_not_kept_is_unknown(demo, words):
    with History("h.db", create=True) as history:
        history.add(demo.ib.sweep(*facets.every()))
    result = command(*words.split(), "--from", "h.db", "--at", "now")
    assert result.status in (2, 3) and ("--routes" in result.out + result.err or "--multicast" in result.err)


def test_inventory_is_kept_but_for_the_uptime(demo):
    with History("h.db", create=True) as history:
        history.add(fabric := demo.ib.sweep(*facets.every(), cables=True))
        assert {node.hardware.uptime_seconds for node in history.fabric_at().switches} == {None}
    assert fabric.switches[0].hardware.serial_number in command("inventory", "--from", "h.db", "--at", "now").out


def test_a_gap_is_told(past):
    asked = past[1] + 7200
    assert (
        f"GAP: nobody was looking at {moment(asked)}, 2 h later"
        in command("links", "--from", "h.db", "--at", iso(asked)).out
    )
    readings = command("links", "--from", "h.db", "--at", iso(asked), "--json").json["readings"]
    assert readings == [{"history": "h.db", "time": past[1], "asked": asked, "in_gap": True}]
    assert "GAP" not in command("links", "--from", "h.db", "--at", iso(past[2])).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("links --from 0.json --at 3d", "0.json is no history"),
        ("links --sim 0.json --at 3d", "--at goes with a history"),
        ("portcounters 1 1 --demo --at 3d", "--at goes with a history"),
        ("diff 0.json 1.json --at 3d", "--at goes with a history"),
        ("diff 0.json 1.json --since 3d", "0.json is no history"),
        ("diff h.db --until 3d", "take --since and --until"),
        ("diff h.db --since 1d --until 3d", "earlier than --since"),
        ("diff", "give OLD"),
        ("links --from h.db --at 2001-01-01", "its first is of"),
        ("links --from h.db --at soon", "is no time"),
        ("links --from h.db --from 0.json", "no other file"),
        ("audit --demo --plan h.db", "h.db is a history"),
    ],
)
def test_bad_input(past, words, cause):
    result = command(*words.split())
    assert result.status == 3 and cause in result.err


def test_diff(past, demo):
    first, second, _ = map(iso, past)
    expected = command("diff", "0.json", "1.json", "--json").json["changes"]
    assert len(expected) == 1
    for words in (
        ["h.db", "--since", first, "--until", second],
        ["h.db", "1.json", "--since", first],
        ["0.json", "h.db", "--until", second],
        ["0.json", "--from", "h.db", "--at", second],
    ):
        assert command("diff", *words, "--json").json["changes"] == expected
    live = demo.json("diff", "h.db", "--since", second, status=1)["changes"]
    assert live == demo.json("diff", "1.json", status=1)["changes"] != []


def test_as_baseline_and_simulated(past, demo):
    assert "node[05-07]" in demo.run("audit", "--baseline", "h.db", "--at", iso(past[0])).out
    simulated = command("nodes", "--sim", "h.db", "--at", iso(past[1])).out
    assert "node06" in simulated and "node05" not in simulated and moment(past[1]) in simulated


def test_congestion_is_not_checked_against_a_moment(past, demo):
    assert "not checked: congestion" in demo.run("audit", "--baseline", "h.db").out
    assert "not checked: congestion" in command("audit", "--from", "h.db", "--baseline", "0.json").out
    assert "not checked: congestion" not in demo.run("audit", "--baseline", "0.json").out


def test_the_library_takes_a_time_in_any_form(past):
    for at in (past[1] + 1, iso(past[1]), datetime.fromtimestamp(past[1], UTC)):
        assert ibmad.read_fabric("h.db", at=at).time == past[1]
    assert ibmad.read_fabric("h.db").time == past[2]
    with ibmad.connect(sim="h.db", at=past[0]) as ib:
        assert len(ib.discover().nodes) == 42


@pytest.mark.parametrize(
    "words",
    [
        "snapshot",
        "audit --html",
        "audit --worklist",
        "links --capture",
        "bbm vpd-read leaf01 --device 0xa0 --offset 0 --length 4 --output",
    ],
)
def test_no_output_overwrites_a_history(past, demo, words):
    before = Path("h.db").read_bytes()
    assert "would overwrite a history" in command("--demo", *words.split(), "h.db").err
    with pytest.raises(ibmad.InputError, match="would overwrite a history"):
        write_snapshot("h.db", demo.ib.sweep())
    assert Path("h.db").read_bytes() == before


def test_a_master_at_work_does_not_seem_stuck(demo):
    days, live = Days(demo, "h.db"), []
    for _ in range(2):
        demo.ib.pause(900)
        live.append(days.read())
    kept = [days.history.fabric_at(fabric.time) for fabric in live]
    then, now = ([each.to_json() for each in managers_of(b, a).managers] for a, b in (kept, live))
    assert then == now and then[0]["act_growth"] > 0


def findings(fabric):
    return [finding.to_json() for finding in ibmad.run_checks(fabric).findings]


def test_light_that_fades_is_kept(demo):
    with History("h.db", create=True) as history:
        for _ in range(2):
            history.add(fabric := demo.ib.sweep(facets.PHY))
            demo["leaf01"].ports[12].phy.rx_mw = {1: 0.01}
        assert [each["check"] for each in findings(fabric)].count("optics") == 2
        assert [each["check"] for each in findings(history.fabric_at())].count("optics") == 2


def comes_back(fabric):
    with History("h.db", create=True) as history:
        history.add(fabric)
        kept = history.fabric_at()
    assert diff(fabric, kept) == diff(kept, fabric) == []
    assert findings(kept) == findings(fabric)


@pytest.mark.parametrize("name", ["released/snapshot.json.gz", "snapshot-v1.json"])
def test_a_released_snapshot_comes_back(name):
    path = ROOT / "fixtures" / name
    command("audit", "--from", path, "--history", "h.db")
    result = command("diff", path, "--from", "h.db", "--at", iso(ibmad.read_fabric(path).time), "--json")
    assert result.json["changes"] == []


@pytest.mark.parametrize("seed", range(6))
def test_a_generated_site_comes_back(seed):
    comes_back(parse_dump(site(seed).text()))


@pytest.mark.parametrize("own_guids", [False, True])
def test_xdr_planes_come_back(own_guids):
    write_snapshot("xdr.json", World(xdr_fabric(own_guids=own_guids)).ib.sweep())
    assert ibmad.read_fabric("xdr.json").has_planes
    comes_back(ibmad.read_fabric("xdr.json"))


def test_duplicate_guids_come_back(demo):
    demo["node02"].guid, demo["node02"].ports[1].guid = demo["node09"].guid, demo["node09"].ports[1].guid
    write_snapshot("twins.json", demo.ib.sweep())
    assert "duplicate-guid" in [each["check"] for each in findings(ibmad.read_fabric("twins.json"))]
    comes_back(ibmad.read_fabric("twins.json"))


@pytest.mark.slow
def test_real_dumps_come_back():
    for path in sorted(shared("field/topologies").iterdir()):
        comes_back(ibmad.read_fabric(path))
        Path("h.db").unlink()
