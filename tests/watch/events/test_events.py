import json
from itertools import islice
from unittest import mock

import pytest

import ibmad
from ibmad import EventFeed, Monitor
from ibmad.sim.demo import FAST
from ibmad.watch.prometheus.exporter import Exporter
from ibmad.wire.addressing import Gid
from ibmad.wire.mad import MadHeader
from ibmad.wire.notice import (
    BadMKey,
    BadPacketKey,
    BadSwitchPKey,
    GidChanged,
    LinkStateChanged,
    LocalChange,
    LocalChanges,
    PortThresholdReached,
    Trap,
    UnknownTrap,
)
from ibmad.wire.smp import NodeDescription
from tests.support.world import command

KEY = 0x5EC2E75EC2E75EC2


@pytest.fixture
def world(demo):
    demo.network.notices.when_watched = None
    return demo


def during(feed, seconds):
    """All that the feed tells of until it has been quiet for so long."""
    events = []
    while more := feed.wait(seconds):
        events += more
    return events


def told(events):
    return [(event.kind, event.seen_by, *(str(port.node) for port in event.ports)) for event in events]


def test_a_cable_between_switches_is_one_event_though_both_tell_of_it(world):
    port = world["leaf01"].ports[11]  # the route to its far end crosses it
    with EventFeed(world.ib) as feed:
        world.network.disable(port)
        started = world.transport.now()
        assert told(feed.wait(1)) == [("link-down", "notice", "leaf01", "spine01")]
        assert world.transport.now() - started < 1
        assert not during(feed, 5)
        world.network.enable(port)
        assert told(during(feed, 5)) == [("link-up", "notice", "leaf01", "spine01")]
    assert not world.network.notices.subscriptions


def test_a_sweep_that_cannot_read_the_names_does_not_make_events_nameless(world):
    def drop_names(_, mad, reply):
        return None if MadHeader.parse(mad).attribute_id == NodeDescription.ATTRIBUTE_ID else reply

    with EventFeed(world.ib, poll=1) as feed:
        world.transport.tamper = drop_names
        assert not feed.wait(2)
        assert {failure.attribute for failure in feed.failures} >= {"NodeDescription"}
        world.network.disable(world["leaf01"].ports[11])
        (event,) = feed.wait(60)
    assert (event.kind, [port.node.name for port in event.ports]) == ("link-down", ["leaf01", "spine01"])


def test_two_hosts_with_one_guid_have_a_cable_each(world):
    first, second = world["node09"], world["node02"]
    second.guid, second.ports[1].guid = first.guid, first.ports[1].guid
    with EventFeed(world.ib, poll=1) as feed:
        assert not feed.wait(5)


@pytest.mark.slow
def test_a_cable_that_falls_while_it_is_unread_is_told_of_once_it_is_read(world):
    world.network.notices.muted = True
    monitor = Monitor(world.ib, refresh=0)
    monitor.sample()
    with EventFeed(world.ib, poll=1) as feed:
        world.transport.tamper = lambda *_: None
        assert not feed.wait(20)
        assert not any(cable.is_down for cable in monitor.sample().downtimes.gone)
        world.network.disable(world["leaf01"].ports[11])
        world.transport.tamper = lambda _, mad, reply: reply
        assert told(during(feed, 60)) == [("link-down", "poll", "leaf01", "spine01")]
    assert [cable.downs for cable in monitor.sample().downtimes.gone] == [1]


def test_a_host_that_moves_is_named_at_its_new_port(world):
    host = world["node06"].ports[1]
    with EventFeed(world.ib) as feed:
        world.network.unplug(host)
        assert [event.kind for event in during(feed, 2)] == ["link-down", "host-out"]
        world.network.link(world["leaf03"].ports[7], host, FAST)
        events = during(feed, 2)
    assert sorted(told(events)) == [
        ("host-in", "notice", "node06 mlx5_0"),
        ("link-up", "notice", "leaf03", "node06 mlx5_0"),
    ]


def test_a_switch_that_is_cut_off_leaves_with_its_hosts(world):
    with EventFeed(world.ib) as feed:
        for number in (11, 12):
            world.network.disable(world["leaf03"].ports[number])
        assert sorted(e.kind for e in during(feed, 5)) == [*["host-out"] * 4, *["link-down"] * 2, "switch-out"]
        for number in (11, 12):
            world.network.enable(world["leaf03"].ports[number])
        assert sorted(e.kind for e in during(feed, 5)) == [*["host-in"] * 4, *["link-up"] * 2, "switch-in"]


def test_what_is_only_unread_is_neither_down_nor_new(world):
    world["leaf02"].silent = True
    with EventFeed(world.ib, poll=1) as feed:
        world["leaf02"].silent, world["leaf03"].silent = False, True
        assert not during(feed, 10)
        assert feed.failures
        world["leaf03"].silent = False
        assert not during(feed, 10)
        assert not feed.failures


def test_a_failover_renews_the_subscription_and_sweeps_the_gap(world):
    with EventFeed(world.ib, poll=3600) as feed:
        world.network.sm = world["node02"].ports[1]
        world.network.disable(world["node06"].ports[1])
        events = told(during(feed, 2))
        assert ("subnet-manager", "poll", "node02 mlx5_0", "node01 mlx5_0") in events
        assert ("link-down", "poll", "leaf02", "node06 mlx5_0") in events
        world.network.enable(world["node06"].ports[1])
        assert told(during(feed, 2))[0] == ("link-up", "notice", "leaf02", "node06 mlx5_0")


def swap_lids(world, *pairs):
    for names in pairs:
        a, b = (world[name].endpoints[0] for name in names)
        a.lid, b.lid = b.lid, a.lid
    world.network.changed()


@pytest.mark.parametrize("takes_lid_of", ["node07", "node01"])
def test_a_new_master_that_changes_the_lids_is_named(world, takes_lid_of):
    with EventFeed(world.ib, poll=3600) as feed:
        world.network.sm = world["node02"].ports[1]
        swap_lids(world, ("node02", takes_lid_of))
        assert [event.message for event in during(feed, 15)] == [
            "a subnet manager stopped on node01 mlx5_0 port 1",
            "a subnet manager started on node02 mlx5_0 port 1",
            "the master subnet manager is now on node02 mlx5_0 port 1; it was on node01 mlx5_0 port 1",
        ]


def test_a_master_with_a_new_lid_is_no_new_master(world):
    with EventFeed(world.ib, poll=3600) as feed:
        swap_lids(world, ("node01", "node07"), ("leaf02", "leaf03"))
        world.ib.pause(1)
        world.network.disable(world["node06"].ports[1])  # its notice bears the LID that leaf03 had
        assert [event.kind for event in during(feed, 15)] == ["link-down", "host-out"]


def test_a_new_master_that_cannot_be_read_is_told_of_once(world):
    with EventFeed(world.ib, poll=1) as feed:
        world.network.sm, world["node02"].silent = world["node02"].ports[1], True
        events = during(feed, 15)
        world["node02"].silent = False
        events += during(feed, 15)
    said = [event.message for event in events if "master" in event.message]
    assert said == ["the master subnet manager is now on LID 10; it was on node01 mlx5_0 port 1"]


@pytest.mark.parametrize("seconds", [1, 4])
@pytest.mark.parametrize("start", [1, 9.7])  # the subscription is renewed at 10 s
def test_a_fall_of_our_own_link_is_timed_though_no_notice_can_come(world, start, seconds):
    network, own = world.network, world.network.origin
    network.sm, network.notices.muted = world["node02"].ports[1], True
    with EventFeed(world.ib, poll=3600) as feed:
        network.schedule(start, lambda: network.disable(own))
        network.schedule(start + seconds, lambda: network.enable(own))
        events = during(feed, 20)
        assert (feed.failures, feed.why_polling) == ([], None)
    assert [event.kind for event in events] == ["link-down", "host-out", "link-up", "host-in"]
    assert all(event.ports[-1].guid == own.guid for event in events)
    assert events[2].clock - events[0].clock == pytest.approx(seconds, abs=0.6)


@pytest.mark.parametrize("has_smi", [True, False])
def test_when_our_own_leaf_is_cut_off_it_is_the_one_that_left(world, has_smi):
    world.transport.has_smi = has_smi
    network, uplinks = world.network, world["leaf01"].ports[11:13]
    with EventFeed(world.ib) as feed:
        for port in uplinks:
            network.disable(port)
        for node in network.nodes:  # as the manager on our side sees it
            if node.endpoints[0].lid not in network.by_lid(network.origin):
                network.notices.send(Trap.GID_OUT_OF_SERVICE, GidChanged(gid=Gid(node.endpoints[0].guid)))
        events = during(feed, 70)
        assert [event.kind for event in events] == ["link-down", "link-down", "switch-out"]
        assert events[-1].message.startswith("leaf01 is cut off from the fabric, and this host with it: ")
        assert [failure.message for failure in feed.failures] == [events[-1].message]
        for port in uplinks:
            network.enable(port)
        assert [event.kind for event in during(feed, 70)] == ["link-up", "link-up", "switch-in"]
        assert not feed.failures


def test_the_sa_tells_of_a_host_whose_switch_cannot(world):
    with EventFeed(world.ib, poll=3600) as feed:
        world["node06"].silent = True
        world.network.notices.send(Trap.GID_OUT_OF_SERVICE, GidChanged(gid=Gid(world["node06"].ports[1].guid)))
        assert told(during(feed, 5)) == [("host-out", "notice", "node06 mlx5_0")]


def test_a_port_whose_reports_are_taken_is_asked_for_them_ever_more_seldom_and_for_good(world):
    world.transport.reports_taken = True
    monitor = Monitor(world.ib, notices=True)
    with mock.patch.object(world.transport, "listen", wraps=world.transport.listen) as listen:
        for _ in range(300):
            world.ib.pause(30)
            monitor.listen()
    assert (1 + listen.call_count, "another program" in monitor.why_polling) == (8, True)
    world.transport.reports_taken = False
    world.ib.pause(3600)
    monitor.listen()
    assert not monitor.why_polling


def test_reports_that_another_program_soon_gives_up_are_taken_over(world):
    world.transport.reports_taken = True
    with EventFeed(world.ib) as feed:
        world.transport.reports_taken = False
        feed.wait(61)
        assert feed.why_polling is None


def test_it_says_that_it_is_subscribed_again_only_after_it_has_swept_the_gap(world):
    said = []
    with EventFeed(world.ib, poll=3600, tell=lambda _: said.append(world.ib.stats.sent)) as feed:
        world.network.sm = world["node02"].ports[1]
        during(feed, 2)
    before, after = said
    assert after - before > len(world.network.nodes)


def test_a_forgotten_subscription_is_renewed(world):
    with EventFeed(world.ib) as feed:
        world.network.notices.subscriptions.clear()
        feed.wait(11)
        assert world.network.notices.subscriptions


@pytest.mark.parametrize("cause", ["another program", "no subnet manager", None])
def test_it_polls_where_no_notices_come(world, cause):
    world.transport.reports_taken = cause == "another program"
    world.network.notices.muted = cause is None
    if cause == "no subnet manager":
        world.network.sm = None
    said = []
    with EventFeed(world.ib, tell=said.append) as feed:
        world.network.disable(world["node06"].ports[1])
        assert told(feed.wait(6 if cause else 61))[0] == ("link-down", "poll", "leaf02", "node06 mlx5_0")
    assert len(said) == 1
    assert (cause or "subscribed to") in said[0]


def test_a_port_without_smps_follows_the_sa(world):
    world.transport.has_smi = False
    with EventFeed(world.ib) as feed:
        world.network.disable(world["node06"].ports[1])
        assert ("link-down", "notice", "leaf02", "node06 mlx5_0") in told(during(feed, 5))


def test_a_flap_that_is_over_names_its_switch_and_a_repeated_report_counts_once(world):
    notices = world.network.notices
    with EventFeed(world.ib) as feed:
        notices.send(Trap.LINK_STATE_CHANGED, LinkStateChanged(lid=2))
        notices.send(1144, UnknownTrap(), 3)
        notices.reports += [notices.reports[-1], notices.reports[-1][:70]]
        assert told(during(feed, 1)) == [("link-changed", "notice", "leaf02"), ("notice", "notice", "leaf03")]


@pytest.mark.parametrize(
    ("trap", "words"),
    [(129, "link integrity errors"), (130, "buffer overruns"), (131, "flow control updates")],
)
def test_a_threshold_names_its_port(world, trap, words):
    with EventFeed(world.ib) as feed:
        world.network.notices.send(trap, PortThresholdReached(lid=2, port=11), 2)
        (event,) = during(feed, 1)
    assert told([event]) == [("link-errors", "notice", "leaf02")]
    assert event.message.startswith("leaf02 port 11 ")
    assert event.message.endswith(words)


@pytest.mark.parametrize(
    ("trap", "details", "message"),
    [
        (256, BadMKey(m_key=KEY, dr_notice=True), "leaf01 was sent a wrong M_Key by directed route"),
        (257, BadPacketKey(lid1=2, lid2=3, key=0x8005), "a packet from leaf02 to leaf03 had a wrong P_Key"),
        (258, BadPacketKey(lid1=2, lid2=999, key=0x5EC2E7), "a packet from leaf02 to LID 999 had a wrong Q_Key"),
        (259, BadSwitchPKey(lid1=3, lid2=2, p_key=0x8005), "a packet from leaf03 to leaf02 had a wrong P_Key"),
    ],
)
def test_a_wrong_key_names_its_ends(world, trap, details, message):
    with EventFeed(world.ib) as feed:
        world.network.notices.send(trap, details, 1)
        assert [(event.kind, event.message) for event in during(feed, 1)] == [("bad-key", message)]


@pytest.mark.parametrize(("trap", "kind"), [(66, "group-created"), (67, "group-deleted")])
def test_a_group_is_named_by_its_mgid(world, trap, kind):
    with EventFeed(world.ib) as feed:
        world.network.notices.send(trap, GidChanged(gid=Gid(0xFF12 << 112 | 1)))
        (event,) = during(feed, 1)
    assert (event.kind, "ff12::1" in event.message) == (kind, True)


def test_a_notice_of_a_new_name_brings_a_sweep(world):
    with EventFeed(world.ib, poll=3600) as feed:
        world["leaf02"].description = b"rack2"
        assert not during(feed, 5)
        change = LocalChange(lid=2, other_local_changes=True, change_flags=LocalChanges.NODE_DESCRIPTION)
        world.network.notices.send(Trap.LOCAL_CHANGE, change, 2)
        assert [(event.kind, event.message) for event in during(feed, 5)] == [("renamed", "leaf02 is now called rack2")]


def test_a_restarted_manager_brings_a_sweep_for_what_was_missed(world):
    sent = world.network.sm_work.sent
    sent[world.network.sm] = 1_000_000
    with EventFeed(world.ib, poll=3600) as feed:
        world.network.notices.subscriptions.clear()
        world.network.disable(world["node06"].ports[1])
        assert not during(feed, 25)
        sent[world.network.sm] = 0  # its ActCount falls
        assert told(during(feed, 25))[0] == ("link-down", "poll", "leaf02", "node06 mlx5_0")


def test_no_key_shows_in_an_event_or_a_capture(tmp_path):
    with ibmad.connect(demo=True, capture=tmp_path / "c.pcap") as ib, EventFeed(ib) as feed:
        ib.engine.transport._inner.network.notices.send(Trap.BAD_M_KEY, BadMKey(lid=10, m_key=KEY), 1)
        (event,) = islice(feed, 1)
    assert event.message == "leaf01 was sent a wrong M_Key by node02 mlx5_0 port 1"
    assert KEY.to_bytes(8) not in (tmp_path / "c.pcap").read_bytes()
    assert "Report(Notice)" in command("decode", tmp_path / "c.pcap").out


@pytest.mark.slow
def test_the_command_prints_lines_in_which_names_stay_text(demo):
    demo["node14"].description = b"node14\x1b[2J\nx"
    result = demo.run("events", "--count", 1)
    assert result.out.endswith("link-down       leaf04 port 2 <-> node14\\x1b[2J\\nx port 1 went down\n")
    assert not demo.network.notices.subscriptions


@pytest.mark.slow
def test_json_lines_end_after_a_duration(demo):
    result = demo.run("events", "--json", "--duration", 0.8)
    lines = list(map(json.loads, result.out.splitlines()))
    assert [line["kind"] for line in lines] == ["link-down", "host-out"]
    assert {"time", "message", "ports"} <= set(lines[0])
    assert result.status == 0


def flap(world, watcher, seconds):
    port = world["node06"].ports[1]
    world.ib.pause(3)
    world.network.disable(port)
    watcher.listen()
    world.ib.pause(seconds)
    world.network.enable(port)
    watcher.listen()
    world.ib.pause(3)


def test_the_monitor_times_falls_between_its_samples(world):
    monitor = Monitor(world.ib, notices=True)
    monitor.sample()
    flap(world, monitor, 1.5)
    flap(world, monitor, 2)
    (cable,) = (cable for cable in monitor.sample().downtimes.up.values() if cable.downs)
    assert (cable.downs, cable.down_seconds) == (2, pytest.approx(3.5, abs=0.1))


def test_the_monitor_times_a_fall_of_its_own_link(world):
    world.network.notices.muted = True
    monitor = Monitor(world.ib, notices=True)
    monitor.sample()
    for change in (world.network.disable, world.network.enable):
        world.ib.pause(4)
        change(world.network.origin)
        monitor.listen()
    (cable,) = (cable for cable in monitor.sample().downtimes.up.values() if cable.downs)
    assert (cable.downs, cable.down_seconds) == (1, pytest.approx(4, abs=0.1))


def test_the_exporter_does_too_and_unsubscribes(world):
    exporter = Exporter(lambda: world.ib, notices=True)
    exporter.sweep()
    flap(world, exporter, 4)
    exporter.sweep()
    values = {metric.name: max(s.value for s in metric.samples) for metric in exporter.collect() if metric.samples}
    assert values["ibmad_link_down_seconds"] == pytest.approx(4, abs=0.1)
    assert values["ibmad_notices_subscribed"] == 1
    exporter.close()
    assert not world.network.notices.subscriptions
