import json
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest

from ibmad import connect, facets, what_happened
from ibmad.connection.demo_month import demo_history
from ibmad.fabric.diff import Change, Kind
from ibmad.fabric.model import Link
from ibmad.history.adding import Noticed
from ibmad.history.choice import choose
from ibmad.history.entries import Entry, condensed
from ibmad.history.file import Action
from ibmad.history.questions import worst_cables
from ibmad.history.telling import entries
from tests.support.days import START
from tests.support.world import command


def leaf_of(days, host):
    return days.world[host].ports[1].peer.node


def port_in(fabric, port):
    return next(node for node in fabric.nodes if node.guid == port.node.guid).ports[port.number]


def told(days, *target):
    choice = choose(days.history, *target) if target else None
    return [(entry.kind, entry.count, entry.seconds) for entry in entries(days.history, START, days.now, choice)]


def test_a_switch_that_restarted_is_one_entry(days):
    leaf = leaf_of(days, "host4")
    days.read()
    days.power_off(leaf)
    days.read()
    (entry,) = entries(days.history, START, days.now)
    assert (entry.kind, entry.seconds, entry.still_down) == ("switch-out", None, True)
    assert told(days, "host4") == told(days, leaf.guid) == [("switch-out", 1, None)]
    days.power_on(leaf)
    days.read()
    assert told(days) == [("switch-out", 1, 900)]
    assert "restarted, down for about 15 min" in command("history", "--history", days.path, "--since", "2027-01-01").out


def ask(days, *args, after=60):
    with mock.patch("ibmad.history.period.clock") as clock:
        clock.time.return_value = days.now + after
        return command("history", "--history", days.path, *args)


def test_a_reboot_that_only_a_counter_saw_has_no_length(days):
    days.read()
    days.restart(days.world["host4"])
    days.read()
    (entry,) = json.loads(ask(days, "--json").out)["entries"]
    assert (entry["kind"], entry["seconds"], entry["earliest"]) == ("host-out", None, days.now - 900)
    assert entry["message"].startswith("host4 rebooted between the readings of ")
    assert worst_cables(days.history, since=START).cables == []


def test_hosts_that_went_at_once_are_one_entry(days):
    hosts = [days.world[name] for name in ("host2", "host4", "host3")]
    days.read()
    days.power_off(*hosts)
    days.read()
    days.power_on(*hosts)
    days.read()
    assert told(days) == [("host-out", 3, 900)]
    assert told(days, "host4") == [("host-out", 1, 900)]


def test_a_night_of_flapping_is_one_entry_with_its_errors(days):
    uplink = days.uplink(leaf_of(days, "host4"))
    days.read()
    for night in (1, 2):
        for hour in range(3):
            days.flap(uplink, night)
            uplink.counters["symbol_error_counter"] = 10 * (3 * night + hour - 2)
            days.read(3600)
        days.read(20 * 3600)
    assert told(days) == [("link-down", 3, None), ("link-down", 6, None)]
    assert [entry.errors for entry in entries(days.history, START, days.now)] == [{"symbol_error_counter": 30}] * 2
    (cable,) = json.loads(ask(days, "--worst", "--json").out)["cables"]
    assert (cable["downs"], cable["down_seconds"], cable["errors"]) == (9, None, 60)


def test_notices_give_the_exact_length(days):
    link = Link.at(port_in(days.read(), days.uplink(leaf_of(days, "host4"))))
    times = {Kind.LINK_DOWN: days.now + 5, Kind.LINK_UP: days.now + 12}
    days.read(30, noticed=[Noticed(time, Change(kind, link, link, "", tuple(link))) for kind, time in times.items()])
    assert told(days) == [("link-down", 1, 7)]


def test_a_fall_before_the_reading_that_saw_it_is_found(days):
    days.read()
    days.flap(days.uplink(leaf_of(days, "host4")))
    days.read()
    assert len(entries(days.history, days.now - 600, days.now - 500)) == 1


def test_our_own_reset_is_one_entry_and_no_fault(days):
    uplink = days.uplink(leaf_of(days, "host4"))
    days.history.note(port_in(days.read(), uplink), "stuck", Action.RESET, time=days.now + 10, who="kim")
    days.flap(uplink)
    days.read()
    (entry,) = entries(days.history, START, days.now)
    assert entry.message.endswith('("stuck", reset by kim)')
    assert worst_cables(days.history, since=START).cables == []


def test_swapped_cables_keep_their_pasts(days):
    ports = [days.world[name].ports[1] for name in ("host2", "host4")]
    far = [port.peer for port in ports]
    days.read()
    days.flap(ports[0], 2)
    days.flap(ports[1], 3)
    days.read()
    for port in ports:
        days.world.network.unlink(port)
    for port, peer in zip(ports, reversed(far), strict=True):
        days.world.network.link(port, peer, port.rate)
    for port in (*ports, *far):
        port.counters = {}
    days.read()
    moves = [entry for entry in entries(days.history, START, days.now) if entry.kind is Kind.CABLE_MOVED]
    assert len(moves) == 2
    ranked = [
        (each.a.node.guid, each.b.node.guid, each.downs) for each in worst_cables(days.history, since=START).cables
    ]
    assert ranked == [(far[0].node.guid, ports[1].node.guid, 3), (far[1].node.guid, ports[0].node.guid, 2)]


def test_what_is_gone_is_found_by_each_of_its_names(days):
    host = days.world["host4"]
    host.description = b"host4.site.org mlx5_0"
    lid = port_in(days.read(), host.ports[1]).lid
    days.power_off(host)
    days.read()
    for target in ("host4", "HOST4.site.org", "host4.site.org mlx5_0", "host[3-4]", host.guid, host.ports[1].guid, lid):
        assert told(days, target) == [("host-out", 1, None)], target
    assert told(days, "host3") == []


@pytest.mark.slow
def test_a_serial_number_finds_its_cable_and_the_demos_note():
    lines = command("history", "--demo", "sc00d000200b").out
    assert "went down 9 times" in lines
    assert "reseated" in lines
    assert "node07" not in lines


@pytest.mark.parametrize(
    ("args", "after", "status"),
    [
        ((), 14 * 60, 0),
        ((), 2 * 3600, 3),
        (("--since", "2026-12-01"), 60, 3),
        (("--worst",), 2 * 3600, 3),
        (("--worst",), 14 * 60, 0),
    ],
)
def test_only_a_recording_that_has_stopped_is_a_gap(days, args, after, status):
    days.read()
    days.read()
    result = ask(days, *args, after=after)
    assert result.status == status
    assert ("Nothing happened" in result.out) == (not args and status == 0)
    assert ("Nobody was looking" in result.out) == (after > 3600 or status == 3)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("nobody",), "never seen"),
        (("host4", "9"), "no port 9"),
        (("0,1",), "no routes"),
        (("--note", "x"), "TARGET"),
        (("host4", "--note", " "), "empty"),
        (("host[3-4]", "--note", "x"), "only one"),
        (("--since", "2027-01-01 00:30", "--until", "2026-12-01"), "after its end"),
    ],
)
def test_bad_input_is_named(days, args, words):
    days.read()
    result = ask(days, *args)
    assert result.status == 3
    assert words in result.err


def test_a_note_stays_text(days, tmp_path):
    days.read()
    days.flap(days.world["host4"].ports[1])
    days.read()
    assert ask(days, "host4", "1", "--note", "<script>\x1b[2J").status == 0
    for args in (["host4"], ["--worst"]):
        out = command("history", "--history", days.path, *args, "--since", "2026-12-01", "--html", tmp_path / "p").out
        assert "<script>\\x1b[2J" in out
        assert "&lt;script&gt;\\x1b[2J" in (tmp_path / "p").read_text()


def test_a_busy_day_stays_readable():
    busy = [Entry(time, time, time, Kind.LINK_DOWN, "fell", count=1 + 8 * (time == 77)) for time in range(1000)]
    short = condensed(busy)
    assert len(short) == 9
    assert busy[77] in short
    assert sum(entry.count for entry in short) == 1008


@pytest.mark.slow
def test_cable_shows_the_past_beside_the_present(tmp_path):
    demo_history(tmp_path / "demo.db").close()
    ask_cable = partial(command, "cable", "--demo", "--history")
    present, _, past = ask_cable(tmp_path / "demo.db", "leaf02", "11").out.partition("\nHistory\n")
    assert "Error counters" in present
    assert "reseated" in past
    ranked = json.loads(ask_cable(tmp_path / "demo.db", "leaf02", "--json").out)["history"]["cables"]
    assert [cable["downs"] for cable in ranked] == [12]
    without = ask_cable(tmp_path / "absent.db", "leaf02", "11")
    assert "Error counters" in without.out
    assert "no such history" in without.err


def test_a_host_that_lost_its_name_is_found_by_it(days):
    days.read()
    days.world["host4"].description = b"MT4123 ConnectX6 Mellanox Technologies"
    days.read()
    assert told(days, "host4") == [("name", 1, None)]


def test_what_was_down_all_day_is_counted_and_no_news(days):
    days.read()
    days.down(days.uplink(leaf_of(days, "host4")))
    for _ in range(30):
        days.read(3600)
    result = ask(days)
    assert result.status == 0
    assert "1 link stayed down throughout" in result.out
    assert "still down" in ask(days, "leaf2", "--since", "2027-01-01 20:00Z").out


def test_what_a_gap_hid_has_no_exact_time(days):
    days.read()
    days.down(days.uplink(leaf_of(days, "host4")))
    days.read(10 * 3600)
    assert "went down (at some time since " in ask(days).out


@pytest.mark.slow
def test_a_replaced_cable_starts_anew_and_the_old_one_is_still_found(tmp_path):
    with demo_history(tmp_path / "demo.db") as history, connect(demo=True) as ib:
        fabric = ib.sweep(facets.PHY)
        port = next(node for node in fabric.nodes if node.short_name == "leaf02").ports[11]
        for end in (port, port.peer):
            quality = facets.PHY.of(end)
            end.records = {facets.PHY: replace(quality, module=replace(quality.module, serial_number="NEW1"))}
        fabric.time = history.span[1] + 30
        history.add(fabric)
        assert worst_cables(history, "leaf02", 11).cables == []
        for serial_number in ("SC00D000200B", "NEW1"):
            assert Kind.CABLE_REPLACED in [entry.kind for entry in what_happened(history, serial_number).entries]


def test_an_adapter_that_was_replaced_while_off_is_no_moved_cable(days):
    host = days.world["host4"]
    days.read()
    days.power_off(host)
    days.read()
    host.guid += 0x1000
    host.ports[1].guid += 0x1000
    days.power_on(host)
    days.read()
    assert told(days) == told(days, "host4", 1) == [("host-out", 1, 900), ("node-replaced", 1, None)]


def test_a_rack_that_restarted_between_readings_is_not_its_uplinks_fault(days):
    leaf = leaf_of(days, "host4")
    days.read()
    days.restart(leaf, days.world["host3"], days.world["host4"])
    days.read()
    assert told(days) == [("switch-out", 1, None)]
    for port in leaf.ports[7:9]:  # the switch counts these itself
        days.flap(port)
    days.read()
    assert told(days)[1:] == [("link-down", 1, None)] * 2
