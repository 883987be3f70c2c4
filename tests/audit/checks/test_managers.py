"""`sm`, and what the audit and the exporter say of the subnet managers."""

import time
from pathlib import Path

import pytest

import ibmad
from ibmad import AuditOptions, InputError
from ibmad.watch.prometheus.exporter import Exporter
from ibmad.wire.smp_tables import SMState
from tests.support.outside import SMALL
from tests.watch.prometheus.test_exporter import flat, values


@pytest.fixture
def world(demo, monkeypatch):
    """The demo, whose pauses pass on the wall clock too."""
    start = time.time()
    monkeypatch.setattr(time, "time", lambda: start + demo.transport.now())
    return demo


def said(world, interval=None, **options):
    report = world.ib.audit(AuditOptions(**options), interval=interval)
    return [(f.severity, f.where.split()[0], f.what) for f in report.findings if f.check == "subnet-manager"]


def hang(world):
    world.network.sm_work.sweeps = False
    world.network.sm_work.changed.add(world["leaf02"])


def fail_over(world):
    world.network.sm = world["store04"].ports[1]
    world.network.other_sms.clear()


def test_sm_lists_each_live_and_from_a_snapshot(world):
    world.network.sa_key = 0x5EC2E75EC2E7

    def rows(*args):
        result = world.run("--json", "--show-keys", "sm", *args)
        assert result.status == 0 and "5ec2e7" not in result.out.lower() and str(0x5EC2E75EC2E7) not in result.out
        return [(m["host"], m["lid"], m["state"], m["priority"], m["activity"]) for m in result.json["managers"]]

    assert rows("--interval", 10) == [("node01", 9, "master", 14, "moving"), ("store04", 28, "standby", 7, "idle")]
    ibmad.write_snapshot("then.json", world.ib.sweep())
    saved = ibmad.managers_of(ibmad.read_fabric("then.json")).managers
    assert [(m.host, m.priority, m.activity) for m in saved] == [("node01", 14, None), ("store04", 7, None)]
    with ibmad.connect(sim="then.json") as ib:
        assert [m.priority for m in ib.managers().managers] == [14, 7]


def test_a_dump_holds_no_managers():
    with pytest.raises(InputError, match="holds no subnet managers"):
        ibmad.managers_of(ibmad.read_fabric(SMALL))


def test_no_master_or_two_is_status_2(world):
    world.network.other_sms[world["store04"].ports[1]] = SMState.MASTER
    assert world.run("sm").status == 2
    world.network.other_sms.clear()
    world.network.sm = None
    result = world.run("sm")
    assert result.status == 2 and "No master" in result.out


def test_an_idle_master_is_not_stuck(world):
    world.network.sm_work.sweeps = False
    assert said(world, 600) == []


def test_a_master_that_leaves_a_change_undone_is_stuck(world):
    hang(world)
    assert said(world) == said(world, 5) == []
    ((severity, where, what),) = said(world, 30)
    assert (severity, where) == ("warning", "node01") and "leaf02" in what
    assert world.run("sm", "--interval", 30).status == 1


def test_a_flag_that_is_set_anew_while_the_master_sweeps_is_no_alarm(world):
    world.network.sm_work.changed.add(world["leaf02"])
    baseline = world.ib.sweep()
    world.network.sm_work.sent[world.network.sm] += 500
    world.ib.pause(40)
    assert said(world, baseline=baseline) == []


def test_a_count_that_stands_still_is_stuck_and_one_that_fell_is_not(world):
    work = world.network.sm_work
    work.sweeps = work.counts_answers = False
    work.sent[world.network.sm] = 100
    baseline = world.ib.sweep()
    world.ib.pause(60)
    assert "has not moved" in said(world, baseline=baseline)[0][2]
    work.sent.clear()
    assert said(world, baseline=baseline) == []
    assert ibmad.managers_of(world.ib.sweep(), baseline).managers[0].activity == "restarted"


def test_a_failover_is_one_warning(world):
    baseline = world.ib.sweep()
    assert said(world, baseline=baseline) == []
    fail_over(world)
    ((severity, where, what),) = said(world, baseline=baseline)
    assert (severity, where) == ("warning", "store04") and "node01" in what and "no standby is left" in what


def test_a_standby_is_lost_unless_it_is_unread_or_replaced(world):
    baseline = world.ib.sweep()
    world["store04"].silent = True
    assert said(world, baseline=baseline) == []
    world["store04"].silent = False
    world.network.other_sms.clear()
    assert [entry[:2] for entry in said(world, baseline=baseline)] == [("warning", "store04")]
    world.network.other_sms[world["node02"].ports[1]] = SMState.STANDBY
    assert said(world, baseline=baseline) == []


@pytest.mark.parametrize("hosts", ["node01", "NODE[01-02]", "ufm1, node*", "0x0002c90300e00091", ["ufm1", "node01"]])
def test_the_master_is_where_it_is_expected(world, hosts):
    assert said(world, expect_sm=hosts) == []


def test_the_master_is_elsewhere(world):
    assert "is expected on store04" in world.run("audit", "--expect-sm", "store04").out
    for bad in ("", "ufm[1-"):
        assert world.run("audit", "--expect-sm", bad).status == 3


@pytest.mark.slow
@pytest.mark.parametrize("key", ["0x5ec2e75ec2e7", "0X00005EC2E75EC2E7", "5ec2e75ec2e7", "104191248024295"])
@pytest.mark.parametrize("rule", [("--expect-sm", "{}"), ("--expect-sm", "store04, {}"), ("--expect", "{}=4x")])
def test_a_long_number_that_names_no_node_is_never_shown(world, key, rule):
    result = world.run("audit", rule[0], rule[1].format(key), "--html", "page.html", "--write-accept", "known")
    assert "<a long number>" in result.out
    everything = result.out + result.err + Path("page.html").read_text() + Path("known").read_text()
    assert key.lower() not in everything.lower()


def test_a_known_guid_and_names_with_digits_are_shown(world):
    hosts = f"{world['store04'].guid:#018x},ufm-1234567,n[100000,100002]"
    assert f"is expected on {hosts}." in world.run("audit", "--expect-sm", hosts).out


def test_the_exporter_follows_them(world):
    exporter = Exporter(lambda: world.ib, AuditOptions(expect_sm="node01"))

    def sweep():
        world.ib.pause(20)
        exporter.sweep()
        return flat(exporter.collect())

    hang(world)
    assert values(sweep(), "ibmad_sm_stuck") == values(sweep(), "ibmad_sm_stuck") == []
    samples = sweep()
    assert values(samples, "ibmad_sm_stuck", host="node01") == [1]
    assert values(samples, "ibmad_audit_findings", check="subnet-manager") == [1]
    assert values(samples, "ibmad_sm_misplaced") == [0]
    world.network.sm_work.changed.clear()
    later = sweep()
    assert values(later, "ibmad_sm_stuck") == [0]
    assert sum(values(later, "ibmad_sm_activity_total")) > sum(values(samples, "ibmad_sm_activity_total"))
    fail_over(world)
    samples = sweep()
    assert values(samples, "ibmad_sm_master", host="store04") == values(samples, "ibmad_sm_misplaced") == [1]
    assert values(samples, "ibmad_sm_managers", state="standby") == [0]


def test_a_standby_whose_host_is_gone_shows_on_the_page(world):
    baseline = world.ib.sweep()
    world.network.unlink(world["store04"].ports[1])
    report = world.ib.audit(AuditOptions(baseline=baseline), inventory=True)
    assert "standby subnet manager has been lost" in ibmad.format_page(report, "")
