"""`cable`: what it reads, what it says, and what it leaves alone."""

import csv
import io

import pytest

import ibmad
from ibmad.sim.nodes import SimChassis
from ibmad.sim.signal import Down
from ibmad.wire.mad import MadHeader, Method, MgmtClass, Smp, data_offset
from ibmad.wire.phy_codes import Blame, DownReason
from ibmad.wire.rates import EDR, HDR, Rate
from ibmad.wire.smp import NodeInfo
from ibmad.wire.vendor import REGISTER_TLVS, RegisterTlvs, VendorMad
from tests.support.outside import SMALL
from tests.support.world import command


def only(world, *args, status=0):
    (cable,) = world.json("cable", *args, status=status)["cables"]
    return cable


def places(cable):
    return [(end["name"], end["port"]) for end in cable["ends"]]


def words(result):
    return " ".join(result.out.split())


def changes(world):
    """A register's carrier is a Set even for a query, which is operation 1 inside it."""
    sets = [mad for _, mad in world.transport.sent if MadHeader.parse(mad).method == Method.SET]
    queries = [mad for mad in sets if MadHeader.parse(mad).attribute_id == REGISTER_TLVS]
    for mad in queries:
        frame = VendorMad if MadHeader.parse(mad).mgmt_class == MgmtClass.VENDOR else Smp
        assert RegisterTlvs.parse(mad, data_offset(frame)).operation == 1
    return len(sets) - len(queries)


def at_each_pause(world, monkeypatch, change):
    pause = ibmad.Connection.pause

    def changing(ib, seconds):
        change(world.network.now)
        pause(ib, seconds)

    monkeypatch.setattr(ibmad.Connection, "pause", changing)


def test_both_ends_have_the_keys_of_the_interface(demo):
    cable = only(demo, "leaf03", 11, status=1)
    assert (cable["state"], cable["width"], cable["speed"]) == ("Active", 4, "HDR")
    assert places(cable) == [("leaf03", 11), ("spine01", 3)]
    near, far = cable["ends"]
    assert {"guid", "label", "counters", "fec", "last_down"} < near.keys()
    assert {"vendor", "part_number", "serial_number", "celsius", "rx_power_dbm"} < near["module"].keys()
    assert near["ber"]["effective"] == pytest.approx(7e-12, rel=0.01)
    assert near["ber"]["bits"] == pytest.approx(near["ber"]["seconds"] * 212.5e9, rel=0.01)
    assert (far["ber"]["effective"], far["counters"]["symbol_error_counter"]) == (0, 0)


def test_the_text_fits_a_terminal_and_shows_no_zero_as_a_measurement(demo):
    result = demo.run("cable", "leaf04", 12)
    assert result.status == 1
    assert "-13.0!" in result.out
    assert "Symbol BER no error: under 5.4e-17" in words(result)
    assert "Clean and reseat the fibre" in words(result)
    for args in (["leaf04", 12], ["gpu01"], ["leaf01"], ["--all"], ["store01"], ["node03", "--interval", 1]):
        assert max(map(len, demo.run("cable", *args).out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("args", "ends"),
    [
        (["node01"], [("node01 mlx5_0", 1), ("leaf01", 1)]),
        (["node09"], [("node09 mlx5_0", 1), ("leaf03", 1)]),
        ([4, 11], [("leaf04", 11), ("spine01", 4)]),
        (["0,1", 2], [("leaf01", 2), ("node02 mlx5_0", 1)]),
    ],
)
def test_a_sound_cable_needs_no_discovery_and_no_write(demo, args, ends):
    assert places(only(demo, *args)) == ends
    headers = demo.transport.headers()
    smps = [header for header in headers if header.mgmt_class in (1, 0x81)]
    assert sum(header.attribute_id == NodeInfo.ATTRIBUTE_ID for header in smps) < 20 < len(demo.network.nodes)
    assert changes(demo) == 0


def test_a_host_gives_each_cable_and_warns_of_one_that_it_lacks(demo):
    assert [places(each)[1] for each in demo.json("cable", "gpu01")["cables"]] == [("leaf05", 1), ("leaf06", 1)]
    demo.network.unplug(demo["leaf06"].ports[1])
    assert "fewer adapters" in demo.json("cable", "gpu01", status=1)["warnings"][0]


def test_a_cable_between_two_listed_switches_stands_once(small):
    assert len(small.json("cable", "leaf1,spine1")["cables"]) == 5


def test_a_label_names_the_port(small):
    small["leaf1"].device_id = 0xD2F2
    small["leaf1"].chassis = SimChassis(small["leaf1"])
    end = only(small, "leaf1", "1/4/1")["ends"][0]
    assert (end["port"], end["label"]) == (7, "1/4/1")


def test_rates_are_judged_beside_their_like_as_in_the_audit(demo):
    assert "both ends enable 4x" in only(demo, "leaf02", 11, status=2)["verdict"]["what"]
    host = demo["node02"].ports[1]
    host.rate = host.peer.rate = host.best = Rate(4, EDR)
    host.peer.best = Rate(4, HDR)
    (finding,) = [each for each in demo.ib.audit().findings if "node02" in each.where]
    verdict = demo.ib.cables("node02").cables[0].verdict
    assert (verdict.severity, verdict.what) == (finding.severity, finding.what)
    only(demo, "node01", "--expect", "NDR", status=2)


@pytest.mark.parametrize(
    ("reason", "is_cable"), [(DownReason.TOO_MANY_ERRORS, True), (DownReason.PEER_DISABLED, False)]
)
def test_a_flapping_link_is_blamed_on_the_cable_only_for_a_bad_signal(small, reason, is_cable):
    port = small["host3"].ports[1]
    port.counters["link_downed_counter"] = 255
    port.phy.down = Down(Blame.LOCAL, local=reason)
    said = words(small.run("cable", "host3"))
    assert "WARNING: LinkDownedCounter is 255" in said
    assert ("a bad signal last took the link down (too many errors)" in said) == is_cable
    assert ("Reseat the cable" in said) == is_cable


def test_a_down_link_is_read_from_the_end_that_answers(small):
    small.network.unplug(small["host3"].ports[1])
    cable = only(small, "leaf2", 1, status=2)
    assert (cable["state"], cable["width"], places(cable)) == ("Down", None, [("leaf2", 1)])
    assert cable["ends"][0]["last_down"]["by"] == "remote"
    assert "by the far end" in words(small.run("cable", "leaf2", 1))
    lost = small.run("cable", "host3")
    assert lost.status == 3
    assert "--baseline" in lost.err


def test_a_baseline_finds_the_ends_of_links_that_are_down(small):
    assert small.run("snapshot", "before.json").status == 0
    small.network.unplug(small["host3"].ports[1])
    small.network.unplug(small["spine2"].ports[1])
    assert places(only(small, "host3", "--baseline", "before.json", status=2)) == [("leaf2", 1)]
    uplink = only(small, "leaf1", 8, "--baseline", "before.json", status=2)
    assert places(uplink) == [("leaf1", 8), ("spine2", 1)]
    assert "nothing is plugged into spine2 port 1" in uplink["verdict"]["what"]
    assert small.json("cable", "--all", "--baseline", "before.json", status=2)["counts"]["error"] == 2


def test_an_unread_end_is_unknown(small):
    small["host2"].keys[MgmtClass(0x0A)] = 5
    cable = only(small, "leaf1", 2, status=3)
    assert cable["verdict"]["severity"] == "unknown"
    assert "VS_Key" in cable["verdict"]["what"]
    assert cable["ends"][1]["ber"]["raw"] is None
    small["host2"].silent = True
    assert "far end was not read" in only(small, "leaf1", 2, status=3)["verdict"]["what"]


def test_a_virtual_function_finds_the_far_end_through_the_sa(small):
    small.transport.has_smi = False
    assert [end.port.node.name for end in small.ib.cables("host3").cables[0].ends] == ["host3 mlx5_0", "leaf2"]


def test_an_interval_shows_a_link_that_has_just_gone_bad(small, monkeypatch):
    at_each_pause(small, monkeypatch, lambda now: small["leaf1"].ports[7].phy.change(now, effective_ber=1e-9))
    end = only(small, "leaf1", 7, "--interval", 5, status=2)["ends"][0]
    assert end["ber"]["effective"] == pytest.approx(1e-9, rel=0.05)
    assert end["ber"]["seconds"] == pytest.approx(5, abs=0.1)
    assert end["ber_since_clear"]["effective"] < 1e-13
    assert places(small.json("cable", "--all", "--interval", 5, status=2)["cables"][0])[0] == ("leaf1", 7)


def test_counters_that_grow_are_an_error(demo):
    only(demo, "leaf01", 3, status=1)
    assert only(demo, "leaf01", 3, "--interval", 10, status=2)["ends"][0]["new_errors"] == {"symbol_error_counter": 30}


@pytest.mark.parametrize("option", ["--interval", "--verify"])
def test_a_clear_between_two_reads_gives_no_rate(small, monkeypatch, option):
    at_each_pause(small, monkeypatch, small["leaf1"].ports[7].phy.clear)
    cable = only(small, "leaf1", 7, option, 5, status=3)
    assert cable["ends"][0]["ber"]["raw"] is None
    assert "cleared between the two reads" in cable["verdict"]["what"]


@pytest.mark.slow
def test_verifying_judges_only_the_time_watched(small):
    port = small["leaf1"].ports[7]
    port.counters["symbol_error_counter"], port.phy.effective_ber = 5000, 1e-9
    port.phy.change(small.network.now, effective_ber=0)
    only(small, "leaf1", 7, status=2)
    short = small.run("cable", "leaf1", 7, "--verify", 60)
    assert short.status == 3
    assert "too short to clear it" in words(short)
    assert "its symbol BER is under 2.4e-13" in words(short)  # 3 / (60 s * 212.5 Gb/s)
    assert small.ib.cables("leaf1", 7, verify=2900).cables[0].verdict.severity == "ok"


@pytest.mark.slow
def test_a_link_without_a_full_ber_is_never_verified(small):
    small["leaf1"].chassis.carriers = ()
    only(small, "leaf1", 7, status=0)
    assert only(small, "leaf1", 7, "--verify", 2900, status=3)["verdict"]["severity"] == "unknown"


def test_verifying_ends_at_the_first_error(small, monkeypatch):
    at_each_pause(small, monkeypatch, lambda now: small.network.unlink(small["leaf2"].ports[1]))
    assert only(small, "leaf2", 1, "--verify", 3600, status=2)["state"] == "Down"
    assert small.network.now < 60


def test_an_interrupted_watch_tells_what_it_has_shown(small, monkeypatch):
    def interrupt(now):
        if now > 15:
            raise KeyboardInterrupt

    at_each_pause(small, monkeypatch, interrupt)
    assert only(small, "leaf1", 7, "--verify", 600, status=3)["ends"][0]["ber"]["seconds"] == pytest.approx(20, abs=1)


def test_a_reset_clears_both_ends_after_a_yes_and_nothing_else(small):
    ports = [small["leaf1"].ports[2], small["host2"].ports[1], small["leaf1"].ports[1]]
    for port in ports:
        port.counters["symbol_error_counter"] = 99
    assert small.run("cable", "host2", "--reset", stdin="n\n").status == 3
    assert "SymbolErrorCounter=99" in small.run("cable", "host2", "--reset", "--dry-run").out
    assert changes(small) == 0
    cable = only(small, "host2", "--reset", "--yes")
    assert [port.counters["symbol_error_counter"] for port in ports] == [0, 0, 99]
    assert all(end["ber"]["seconds"] > 86400 for end in cable["ends"])


def test_a_reset_of_a_host_with_two_adapters_is_refused(demo):
    assert demo.run("cable", "gpu01", "--reset", "--yes").status == 3
    assert changes(demo) == 0


def test_all_ranks_the_worst_first(small):
    small["host4"].ports[1].phy.effective_ber = 6e-12
    small["spine2"].ports[2].phy.effective_ber = 1e-8
    small["spine1"].ports[1].phy.effective_ber = 1e-10
    rows = list(csv.DictReader(io.StringIO(small.run("cable", "--all", "--csv").out)))
    assert len(rows) == 16
    assert [row["name"] for row in rows[1:6:2]] == ["spine2", "spine1", "host4 mlx5_0"]
    assert [row["verdict"] for row in rows[:8:2]] == ["error", "error", "warning", "ok"]
    assert rows[0]["symbol_ber"].startswith("<")
    assert len(small.json("cable", "--all", "--hosts", "host[1-2]")["cables"]) == 2
    assert small.json("cable", "--hosts", "host[3-4]", "--ber-limit", "effective=1e-11")["verdict"] == "OK"


def test_a_snapshot_gives_what_the_fabric_gave(demo):
    demo.run("snapshot", "all.json", "--phy")
    live = only(demo, "leaf03", 11, status=1)
    saved = command("cable", "leaf03", 11, "--from", "all.json", "--json")
    assert saved.status == 1
    assert saved.json["cables"][0]["verdict"] == live["verdict"]
    assert saved.json["cables"][0]["ends"][0]["module"] == live["ends"][0]["module"]


def test_a_dump_gives_what_it_holds():
    (cable,) = command("cable", "host1", "--from", SMALL, "--json").json["cables"]
    assert (cable["speed"], cable["verdict"]["severity"]) == ("HDR", "info")
    assert [cable["ends"][0][key] for key in ("counters", "fec", "module")] == [None, None, None]
    assert len(command("cable", "--all", "--from", SMALL, "--json").json["cables"]) == 8


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "give a TARGET"),
        (["leaf1", "--all"], "give a TARGET"),
        (["leaf1", 0], "has no cable"),
        (["leaf1", 9], "no port 9"),
        (["leaf1", 1, "--yes"], "go with --reset"),
        (["--all", "--reset"], "give --reset a TARGET"),
        (["--all", "--verify", 1], "needs a target"),
        (["leaf1", "--verify", 1, "--interval", 1], "not both"),
    ],
)
def test_bad_usage(small, args, message):
    result = small.run("cable", *args)
    assert result.status == 3
    assert message in result.err


def test_a_name_cannot_drive_the_terminal(small):
    small["host2"].ports[1].phy.effective_ber = 1e-9
    small["host2"].description = b"evil\x1b[2J mlx5_0"
    for args in (["leaf1", 2], ["--all"]):
        assert "\x1b" not in small.run("cable", *args).out
