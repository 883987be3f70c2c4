"""What a history holds is what happened, whatever the counters and the clock do."""

import random
import time
from collections import Counter
from itertools import pairwise

import pytest

from ibmad.errors import InputError
from ibmad.fabric.diff import Change, Kind, diff
from ibmad.history import database
from ibmad.history.adding import Noticed
from ibmad.history.auditing import audit_with
from ibmad.history.file import DAY, Action, BlindSpell, History
from tests.support.days import Days
from tests.support.world import World

GROWTH = "SELECT growth FROM errors WHERE counter = 'symbol_error_counter' ORDER BY time"
FALLS = "SELECT falls FROM outages ORDER BY down"


def port_in(fabric, port):
    return next(node for node in fabric.nodes if node.guid == port.node.guid).ports[port.number]


def count_errors(days, counts, after=900):
    readings = []
    for count in counts:
        days.world["host4"].ports[1].counters["symbol_error_counter"] = count
        readings.append(days.read(after))
    return readings


@pytest.mark.parametrize(
    ("counts", "growth"),
    [
        ([500, 500], []),
        ([500, 0, 0], []),
        ([500, 3, 5], [2]),
        ([65_530, 70_000, 80_000], [5]),
        ([70_000, 0, 4], [4]),
    ],
    ids=["old", "cleared", "cleared and counting", "saturating", "saturated and cleared"],
)
def test_only_true_growth_is_kept(days, counts, growth):
    count_errors(days, counts)
    assert days.rows(GROWTH) == [(each,) for each in growth]


def test_a_wide_counter_that_once_gave_way_to_the_stopped_narrow_one_has_not_grown(days):
    for count, saturated in ((100_000, ()), (65_535, ("symbol_error_counter",)), (100_000, ())):
        port = port_in(fabric := days.reading(), days.world["host4"].ports[1])
        port.counters = port.counters._replace(symbol_error_counter=count, saturated=saturated)
        days.history.add(fabric)
    assert days.rows(GROWTH) == []


@pytest.mark.parametrize("name", ["host4", "leaf2"])
def test_a_replacement_brings_its_old_counts_along(days, name):
    days.read()
    node = days.world[name]
    node.guid = node.system_guid = node.guid + 0x5000
    for port in node.ports:
        port.guid += 0x5000
        port.counters |= {"symbol_error_counter": 900, "link_downed_counter": 9}
    days.world.network.changed()
    days.read()
    days.read()
    assert days.rows("SELECT * FROM errors") == days.rows(FALLS) == []


def test_two_holders_of_a_guid_do_not_count_for_each_other(days):
    first, second = days.world["host2"], days.world["host4"]
    second.guid = first.guid
    second.ports[1].counters["symbol_error_counter"] = 900
    days.read()
    days.power_off(first)
    days.read()
    days.power_on(first)
    days.read()
    assert days.rows(GROWTH) == []


@pytest.mark.parametrize("name", ["host4", "leaf2", "spine2"])
def test_what_does_not_answer_is_not_gone(days, name):
    days.world["host4"].ports[1].counters["symbol_error_counter"] = 900
    first = days.read()
    days.world[name].silent = True
    partial = [days.read(), days.read()]
    days.world[name].silent = False
    last = days.read()
    assert not partial[0].complete
    assert days.rows(FALLS) == days.rows("SELECT * FROM errors") == []
    assert days.rows("SELECT message FROM changes WHERE kind LIKE '%added' OR kind LIKE '%removed'") == []
    assert days.history.gaps(first.time, last.time) == [BlindSpell(first.time, partial[1].time, is_partial=True)]
    assert not days.history.fabric_at(partial[0].time).complete


def test_falls_behind_a_silent_switch_are_counted_once_it_answers(days):
    days.read()
    days.world["leaf2"].silent = True
    days.read()
    days.flap(days.world["host4"].ports[1], 3)
    days.world["leaf2"].silent = False
    days.read()
    assert days.rows(FALLS) == [(3,)]


def test_a_sweep_of_one_switch_is_refused(days):
    days.read()
    with pytest.raises(InputError, match="kept in a history"):
        days.history.add(days.world.ib.sweep(scope="leaf2"))
    assert days.rows(FALLS) == []


def test_a_sweep_without_counters_loses_no_growth(days):
    count_errors(days, [5])
    fabric = days.world.ib.sweep(counters=False)
    fabric.time = days.now + 1
    days.history.add(fabric)
    count_errors(days, [8])
    assert days.rows(GROWTH) == [(3,)]


@pytest.mark.parametrize("step", [0, -1, -3600, -50 * 365 * DAY])
def test_a_clock_that_steps_back_loses_and_reorders_nothing(days, step):
    count_errors(days, [0, 1])
    days.world["host4"].ports[1].counters["port_xmit_wait"] = 100_000
    count_errors(days, [3], after=step)
    count_errors(days, [6, 10], after=30)
    days.now -= step
    last = count_errors(days, [15])[0]
    assert days.rows(GROWTH) == [(1,), (2,), (3,), (4,), (5,)]
    assert days.rows("SELECT * FROM waits") == []
    assert days.history.span[1] == last.time
    assert diff(last, days.history.fabric_at()) == []


def test_a_notice_after_a_step_back_follows_what_came_before(days):
    uplink = days.uplink(days.world["leaf2"])
    before = days.read()
    days.down(uplink)
    fall = Change(Kind.LINK_DOWN, None, None, "", ports=(port_in(before, uplink),))
    days.read(after=-3600, noticed=[Noticed(days.now - 3601, fall)])
    ((down,),) = days.rows("SELECT down FROM outages")
    assert down > before.time


def test_our_own_reset_after_a_step_back_is_still_ours(days):
    days.now = time.time() + DAY
    uplink = days.uplink(days.world["leaf2"])
    days.history.note(port_in(days.read(), uplink), "", Action.RESET)
    days.flap(uplink)
    days.read(after=-DAY)
    assert days.rows("SELECT cause FROM outages") == [("administrator",)]


@pytest.mark.parametrize("leap", [7200, 10 * 365 * DAY])
def test_a_clock_that_leaps_and_returns_loses_and_reorders_nothing(days, leap):
    early = count_errors(days, [0, 1])
    days.now += leap
    count_errors(days, [3, 6])
    days.now -= leap
    late = count_errors(days, [10, 15])
    assert days.rows(GROWTH) == [(1,), (2,), (3,), (4,), (5,)]
    assert days.history.span == (early[0].time, late[-1].time)
    for fabric in (*early, *late):
        assert diff(fabric, days.history.fabric_at(fabric.time)) == []


def test_the_audit_after_a_leap_tells_of_growth(days):
    for after in (900, 365 * DAY):
        audit_with(days.history, days.reading(after))
    days.world["host4"].ports[1].counters["symbol_error_counter"] = 50
    report = audit_with(days.history, days.reading(900 - 365 * DAY))
    assert ["grew" in finding.message for finding in report.findings if finding.check == "port-errors"] == [True]
    assert days.rows("SELECT name FROM settings WHERE typeof(value) = 'real' AND value > ?", days.now + DAY) == []


def test_a_clock_that_stays_ahead_costs_nothing(days):
    first = count_errors(days, [0, 1])[0]
    days.now += 10 * 365 * DAY
    count_errors(days, [3, 6, 10], after=DAY)
    assert days.rows(GROWTH) == [(1,), (2,), (3,), (4,)]
    assert days.history.span[0] == first.time


def test_every_time_in_the_schema_is_listed(days):
    query = "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.type = 'REAL'"
    listed = {(table, column) for table, columns in database.TIMES.items() for column in columns}
    assert set(days.rows(query)) - {("waits", "peak")} == listed


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("midnight", [1_806_192_000, 1_824_940_800], ids=["2027-03-28", "2027-10-31"])
def test_summer_time_makes_no_gap_and_no_second_hour(days, berlin, midnight):
    days.now = midnight - 1800
    readings = count_errors(days, [0, 1, 3, 6, 10], after=1800)
    assert len({time.localtime(fabric.time).tm_isdst for fabric in readings}) == 2
    assert days.rows("SELECT time, growth FROM errors ORDER BY time") == [(midnight + n * 1800, n) for n in range(1, 5)]
    assert days.history.gaps(midnight, days.now) == []
    assert [days.history.fabric_at(fabric.time).time for fabric in readings] == [fabric.time for fabric in readings]


@pytest.mark.parametrize("ended", [-5, 5], ids=["waiting for the file", "sweeping"])
def test_a_reading_that_was_overtaken_is_left_out(days, ended):
    days.now = time.time() - 3600
    stale = count_errors(days, [5])[0]
    count_errors(days, [9])
    stale.time = days.now + ended
    assert days.history.add(stale, began=days.now - 10) is None
    count_errors(days, [9])
    assert days.rows(GROWTH) == [(4,)]


@pytest.mark.parametrize("kept", [None, 30])
def test_it_keeps_a_year_or_what_the_site_says_but_notes_and_what_is_out_for_good(days, kept):
    if kept:
        with History(days.path) as other:
            other.keep_days = kept
    out, flapping = days.uplink(days.world["leaf2"]), days.world["host2"].ports[1]
    first = days.read()
    days.history.note(port_in(first, flapping), "reseated", time=days.now)
    days.history.note(port_in(first, out), "awaits a new cable", Action.DISABLE, time=days.now)
    days.world.network.disable(out)
    days.flap(flapping, 2)
    days.read()
    for _ in range((kept or 366) // 6):
        days.read(after=6 * DAY)
    assert sorted(days.rows(FALLS)) == [(1,), (2,)]
    assert diff(first, days.history.fabric_at(first.time)) == []
    readings = [days.read(after=6 * DAY) for _ in range(3)]
    assert days.rows("SELECT up, cause FROM outages") == [(None, "administrator")]
    assert days.rows("SELECT * FROM errors") == []
    assert days.rows("SELECT text FROM notes") == [("reseated",), ("awaits a new cable",)]
    assert diff(readings[-1], days.history.fabric_at()) == []
    with pytest.raises(InputError, match="so early"):
        days.history.fabric_at(first.time)


@pytest.mark.parametrize("kept", [0, -1, "a year", 0.5, None])
def test_a_bad_number_of_days_is_refused(days, kept):
    with pytest.raises(InputError, match="whole number of days"):
        days.history.keep_days = kept
    with pytest.raises(days.history.db.IntegrityError, match="whole_number"):
        days.rows("UPDATE settings SET value = ? WHERE name = 'keep_days'", kept)
    assert days.history.keep_days == 366


@pytest.mark.slow
@pytest.mark.parametrize("told", [0, 0.6, 1], ids=["no notices", "some notices", "all notices"])
@pytest.mark.parametrize("seed", range(8))
def test_random_days_come_back_as_they_were(small, tmp_path, seed, told):
    """Each reading follows mishaps to different cables, or a switch's restart. `told` is a notice's chance."""
    chance, days = random.Random(seed), Days(small, tmp_path / "fabric.db")
    hosts = [small[f"host{number}"] for number in (2, 3, 4)]
    spine = small["spine2"]
    ends = [*(host.ports[1] for host in hosts), *spine.ports[1:3]]
    cables = {port: (port, port.peer) for port in ends}
    falls, errors, readings, noticed = Counter(), 0, [days.read()], []

    def happen(port, *kinds):
        for kind in kinds:
            (days.down if kind is Kind.LINK_DOWN else days.up)(port)
            falls[port] += kind is Kind.LINK_DOWN
            days.now += 1
            if chance.random() < told:
                noticed.append(Noticed(days.now, Change(kind, None, None, "", ports=(port_in(readings[0], port),))))

    def restart(node):
        ports = [port for port in node.ports if port.peer]
        for port in ports:
            happen(port, Kind.LINK_DOWN)
        for port in ports:
            port.counters = {}
            happen(port, Kind.LINK_UP)

    for _ in range(40):
        chosen = chance.sample(ends, chance.randint(0, 3))
        if not chosen and chance.random() < 0.5:
            restart(spine)
        for port in chosen:
            mishap = chance.choice(["down", "flap", "errors", "clear", "restart"])
            if not port.peer:
                happen(port, Kind.LINK_UP)
            elif mishap == "down" and port is not spine.ports[1]:
                happen(port, Kind.LINK_DOWN)
            elif mishap == "flap":
                happen(port, *[Kind.LINK_DOWN, Kind.LINK_UP] * chance.randint(1, 4))
            elif mishap == "errors":
                errors += (count := chance.randint(1, 50))
                port.peer.counters["symbol_error_counter"] = port.peer.counters.get("symbol_error_counter", 0) + count
            elif mishap == "clear":
                chance.choice(cables[port]).counters = {}
            elif port.node in hosts:
                restart(port.node)
        if chance.random() < 0.3:
            days.history.close()
            days.history = History(days.path)
        readings.append(days.read(after=chance.choice([30, 900, DAY]), noticed=noticed))
        noticed.clear()
    with days.history as history:
        query = """
            SELECT total(falls) FROM outages JOIN cables ON cable = cables.id
            WHERE a_node = ?1 AND a_port = ?2 OR b_node = ?1 AND b_port = ?2
        """
        counted = {port: days.rows(query, *history.socket_of(port_in(readings[0], port)))[0][0] for port in ends}
        assert counted == {port: falls[port] for port in ends}
        assert days.rows("SELECT total(falls) FROM outages") == [(falls.total(),)]
        assert sum(count for (count,) in days.rows(GROWTH)) == errors
        for fabric, following in pairwise(readings):
            assert diff(fabric, history.fabric_at(fabric.time)) == []
            assert diff(fabric, history.fabric_at(following.time - 1)) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_lost_packets_make_no_fall_and_no_growth(tmp_path, seed):
    world = World()
    days = Days(world, tmp_path / "fabric.db")
    chance = random.Random(seed)
    for port in (port for node in world.network.nodes for port in node.ports):
        port.flow = None
    with days.history:
        readings = [days.read()]
        world.transport.tamper = lambda address, request, reply: None if chance.random() < 0.4 else reply
        readings += [days.read() for _ in range(8)]
        world.transport.tamper = None
        days.read()
        assert not all(fabric.complete for fabric in readings)
        assert days.rows(FALLS) == days.rows("SELECT * FROM errors") == []
        assert days.rows("SELECT message FROM changes WHERE kind LIKE '%added' OR kind LIKE '%removed'") == []
