from ibmad import Rate
from ibmad.fabric.diff import diff
from ibmad.history.file import Action, BlindSpell

OUTAGES = "SELECT falls, seen_by, up - down, cause FROM outages ORDER BY id"


def leaf_of(days, host):
    return days.world[host].ports[1].peer.node


def test_a_quiet_reading_adds_no_row(days):
    days.read()
    before = days.rows("SELECT count(*) FROM states")
    days.read()
    assert days.rows("SELECT count(*) FROM states") == before
    assert days.rows("SELECT count(*) FROM looks") == [(1,)]
    assert days.rows(OUTAGES) == days.rows("SELECT * FROM changes") == []


def test_falls_between_two_readings_are_counted_once(days):
    days.read()
    days.flap(days.uplink(leaf_of(days, "host4")), 9)
    days.read()
    days.read()
    assert days.rows(OUTAGES) == [(9, "counter", 0, None)]


def test_a_fall_that_a_reading_and_the_counters_saw_is_one(days):
    days.read()
    uplink = days.uplink(leaf_of(days, "host4"))
    days.down(uplink)
    days.read()
    days.up(uplink)
    days.read()
    assert days.rows(OUTAGES) == [(1, "reading", 900, None)]


def test_a_reboot_is_the_hosts_doing(days):
    days.read()
    days.restart(days.world["host4"])
    days.read()
    assert days.rows(OUTAGES) == [(1, "counter", 0, "host")]


def test_a_power_cycle_is_the_switchs_doing(days):
    leaf = leaf_of(days, "host4")
    days.read()
    days.power_off(leaf)
    days.read()
    days.power_on(leaf)
    days.read()
    assert set(days.rows(OUTAGES)) == {(1, "reading", 900, "switch")}
    assert len(days.rows(OUTAGES)) == sum(1 for port in leaf.ports if port.peer)


def test_our_own_reset_is_no_fault(days):
    uplink = days.uplink(leaf_of(days, "host4"))
    fabric = days.read()
    port = next(node for node in fabric.nodes if node.guid == uplink.node.guid).ports[uplink.number]
    days.history.note(port, "", Action.RESET, time=days.now + 10)
    days.flap(uplink)
    days.read()
    assert days.rows(OUTAGES) == [(1, "counter", 0, "administrator")]


def test_each_moment_is_the_fabric_that_was_read(days):
    uplink = days.uplink(leaf_of(days, "host4"))
    readings = [days.read()]
    days.down(uplink)
    readings.append(days.read())
    days.world["host4"].ports[1].counters["symbol_error_counter"] = 7
    days.up(uplink)
    readings.append(days.read())
    days.power_off(days.world["host4"])
    readings.append(days.read())
    for fabric in readings:
        assert diff(fabric, days.history.fabric_at(fabric.time + 1)) == []


def test_time_without_a_reading_is_a_gap(days):
    first = days.read().time
    second = days.read().time
    third = days.read(after=86_400).time
    assert days.history.gaps(first, third) == [BlindSpell(second, third)]


def test_a_link_that_returns_slower_is_told_so_once(days):
    uplink = days.uplink(leaf_of(days, "host4"))
    far = uplink.peer
    days.read()
    days.down(uplink)
    days.read()
    days.read()
    days.world.network.link(uplink, far, Rate.parse("1xHDR"))
    days.read()
    days.read()
    assert days.rows("SELECT old, new FROM changes WHERE kind = 'width'") == [("4", "1")]


def test_a_change_does_not_excuse_the_flapping_around_it(days):
    uplink = days.uplink(leaf_of(days, "host4"))
    fabric = days.read()
    port = next(node for node in fabric.nodes if node.guid == uplink.node.guid).ports[uplink.number]
    days.history.note(port, "", Action.RESET, time=days.now + 10)
    days.flap(uplink, 9)
    days.read()
    days.read()
    days.flap(uplink, 4)
    days.world.network.disable(uplink)
    days.read()
    assert days.rows("SELECT falls, cause FROM outages ORDER BY id") == [(9, None), (1, "administrator"), (4, None)]
