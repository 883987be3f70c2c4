import pytest

from ibmad import AuditOptions
from ibmad.audit import run_checks
from ibmad.history.auditing import Remembering
from ibmad.history.file import Action
from tests.support.world import command

HOUR, DAY = 3600, 86_400


@pytest.fixture
def cron(days, monkeypatch):
    """Runs the command some time after the last run. The first has been."""
    monkeypatch.setattr("time.time", lambda: days.now)

    def run(*args, after=900):
        days.now += after
        return days.world.run("audit", "--history", days.path, *args)

    first = run("--new")
    assert (first.status, first.out, first.err) == (0, "", "")
    return run


def found(result):
    assert "findings" in result.json, result.err
    return [(finding["check"], finding["severity"]) for finding in result.json["findings"]]


def uplink(days):
    return days.world["leaf2"].ports[7]


def test_without_a_history_nothing_is_said_of_one(small):
    result = small.run("audit", "--json")
    assert "flapping" not in result.out
    assert "cleared" not in result.json
    assert "need a history" in small.run("audit", "--new").err


def test_a_lost_link_stays_a_finding_and_is_mailed_once(days, cron):
    days.down(uplink(days))
    assert "this cable used to be there" in cron("--new").out
    lost_at = days.now
    quiet = cron("--new")
    assert (quiet.status, quiet.out, quiet.err) == (2, "", "")
    result = cron("--json", after=3 * DAY)
    assert found(result) == [("plan-missing", "error")]
    assert result.json["findings"][0]["since"] == lost_at
    days.up(uplink(days))
    assert "cleared  plan-missing" in cron("--new").out
    assert cron("--new").out == ""


def test_a_host_that_is_off_is_down_until_it_is_retired(days, cron):
    days.power_off(days.world["host4"])
    assert found(cron("--json")) == found(cron("--json")) == [("host-down", "warning")]
    assert "no missing cable" in cron("--retire", "host3").err
    result = cron("--retire", "host[3-4]", "--new")
    assert (result.status, "cleared  host-down  host4" in result.out) == (0, True)


def test_a_dead_switch_is_one_finding(days, cron):
    days.power_off(days.world["leaf2"])
    assert found(cron("--json")) == found(cron("--json")) == [("plan-missing", "error")]
    days.power_on(days.world["leaf2"])
    assert cron().status == 0


def test_a_moved_cable_is_no_loss(days, cron):
    adapter = days.world["host4"].ports[1]
    rate = adapter.rate
    days.down(adapter)
    cron()
    days.world.network.link(adapter, days.world["leaf2"].ports[4], rate)
    assert "cleared  host-down" in cron("--new").out
    assert found(cron("--json")) == []


def test_flapping_is_one_finding_for_a_day(days, cron):
    days.flap(uplink(days), 19)
    assert found(cron("--new", "--json")) == [("link-flapping", "error")]
    days.flap(uplink(days))
    assert cron("--new").out == ""
    assert found(cron("--json", after=20 * HOUR)) == [("link-flapping", "error")]
    assert "link-flapping" not in cron("--json", after=5 * HOUR).json["findings"][0]["check"]


def test_falls_add_up_over_audits_and_the_site_sets_the_limit(days, cron):
    days.flap(uplink(days))
    assert found(cron("--json")) == [("port-errors", "warning")]
    days.flap(uplink(days))
    assert found(cron("--json", "--flapping", "3/24h", after=2 * HOUR)) == [("port-errors", "warning")]
    assert found(cron("--json", "--flapping", "2/1h")) == []
    assert found(cron("--json")) == [("link-flapping", "error")]
    assert "write 2/24h" in cron("--flapping", "2").err


def test_two_falls_in_a_month_that_nobody_watched_are_no_flapping(days, cron):
    days.flap(uplink(days), 2)
    assert found(cron("--json", after=30 * DAY)) == [("port-errors", "warning")]


@pytest.mark.parametrize("name", ["host4", "spine2", "leaf2"])
def test_restarts_are_no_flapping(days, cron, name):
    for _ in range(3):
        days.restart(days.world[name])
        result = cron("--new")
        assert (result.status, result.out) == (0, "")


def test_our_own_resets_are_no_flapping(days, cron):
    for _ in range(3):
        port = next(node for node in days.reading(1).nodes if node.name == "leaf2").ports[7]
        days.history.note(port, "", Action.RESET, time=days.now)
        days.flap(uplink(days))
        assert cron().status == 0


def test_growth_in_bursts_is_mailed_once_and_clears_after_a_quiet_day(days, cron):
    mails = []
    for count in (2, 2, 4, 4, 4, 7):
        uplink(days).counters["symbol_error_counter"] = count
        mails.append(cron("--new").out)
    assert "SymbolErrorCounter grew by 2 since 202" in mails[0]
    assert mails[1:] == [""] * 5
    assert "cleared  port-errors" in cron("--new", after=DAY).out


def test_tenfold_growth_is_worse(days, cron):
    for count, is_told in ((2, True), (9, False), (900, True), (2000, False)):
        uplink(days).counters["symbol_error_counter"] = count
        assert bool(cron("--new").out) == is_told


def test_a_recorder_does_not_use_up_the_growth(days, cron):
    uplink(days).counters["symbol_error_counter"] = 2
    days.read(30, every=30)
    assert found(cron("--json")) == [("port-errors", "error")]


def test_a_total_that_stands_for_a_week_is_no_warning(days, cron):
    uplink(days).counters["symbol_error_counter"] = 500
    assert [cron(after=after).status for after in (900, 900, 6 * DAY, DAY)] == [2, 1, 1, 0]


def test_what_was_not_checked_has_not_cleared(days, cron):
    assert "link-speed" in cron("--new", "--expect", "host4=4xNDR").out
    assert cron("--new").out == cron("--new", "--expect", "host4=4xNDR", "--skip", "link-speed").out == ""
    days.power_off(days.world["host4"])
    assert "cleared" not in cron("--new", "--expect", "host4=4xNDR").out
    days.power_on(days.world["host4"])
    assert "link-speed" not in cron("--new", "--expect", "host4=4xNDR").out
    assert "cleared  link-speed" in cron("--new", "--expect", "host4=4xHDR").out


def test_a_job_only_consults(days, cron):
    days.flap(days.world["leaf2"].ports[2], 9)
    cron()
    span = days.history.span
    assert found(cron("--hosts", "host1,host4", "--json")) == [("link-flapping", "error")]
    assert found(cron("--hosts", "host1,host2", "--json")) == []
    assert days.history.span == span


def test_snapshots_are_added_at_their_times_and_a_moment_is_not(days, cron, tmp_path):
    files, history = [tmp_path / "a.json", tmp_path / "b.json"], tmp_path / "old.db"
    days.world.run("snapshot", files[0])
    days.now += HOUR
    days.flap(uplink(days), 3)
    days.world.run("snapshot", files[1])
    results = [command("audit", "--from", file, "--history", history, "--json") for file in [*files, files[1]]]
    assert list(map(found, results)) == [[], *[[("link-flapping", "error")]] * 2]
    assert results[1].json["findings"][0]["since"] == days.now
    assert "oldest first" in command("audit", "--from", files[0], "--history", history).err
    before = history.read_bytes()
    assert command("audit", "--from", history, "--at", "30m", "--history", history).status == 0
    assert history.read_bytes() == before


def test_a_full_disk_costs_no_finding(days, cron):
    days.down(uplink(days))
    days.world["leaf1"].ports[1].counters["symbol_error_counter"] = 2
    days.now += 900
    days.history.db.execute("PRAGMA query_only = ON")
    report = days.world.ib.audit(AuditOptions(), history=days.history)
    assert [finding.check for finding in report.findings] == ["port-errors", "plan-missing"]
    assert (len(report.history_failures), report.cleared) == (1, None)
    assert "plan-missing" in cron("--new").out


def test_a_history_that_cannot_be_begun_costs_no_finding(small, tmp_path):
    result = small.run("audit", "--history", tmp_path / "absent" / "fabric.db", "--new")
    assert (result.status, "nothing found" in result.out, "cannot use the history" in result.err) == (3, True, True)


def test_a_silent_node_is_not_gone_and_its_findings_have_not_cleared(days, cron):
    expect = "--new", "--expect", "host4=4xNDR"
    cron(*expect)
    days.world["leaf2"].silent = True
    result = cron(*expect, "--json")
    assert (found(result), result.json["cleared"]) == ([("unreachable", "unknown")] * 2, [])  # by each spine
    assert cron(*expect).out == ""
    days.world["leaf2"].silent = False
    result = cron(*expect, "--json")
    assert (found(result), [each["check"] for each in result.json["cleared"]]) == ([], ["unreachable"] * 2)


def test_a_leaf_that_is_cut_off_with_us_is_not_healthy(days, cron):
    for number in (7, 8):
        days.down(days.world["leaf1"].ports[number])
    assert cron().status == cron().status == 2


def test_an_audit_that_a_recorder_overtakes_still_knows_a_restart(days, cron):
    days.restart(days.world["spine2"])
    days.now += 900
    with Remembering(days.history) as memory:
        days.read(1, every=30)
        fabric = days.reading(1)
        past = memory.past_of(fabric, AuditOptions())
    assert days.history.span[1] < fabric.time
    assert run_checks(fabric, AuditOptions(past=past)).status == 0


def test_an_audit_by_hand_leaves_the_news_to_cron(days, cron):
    days.down(uplink(days))
    assert "plan-missing" in cron().out
    assert "plan-missing" in cron("--new").out
    assert cron("--new").out == ""
    days.up(uplink(days))
    assert [each["check"] for each in cron("--json").json["cleared"]] == ["plan-missing"]
    assert cron("--json").json["cleared"] == []
    assert "cleared  plan-missing" in cron("--new").out
    assert cron("--new").out == ""


def test_an_audit_by_hand_leaves_the_growth_to_cron(days, cron):
    uplink(days).counters["symbol_error_counter"] = 5
    assert found(cron("--json")) == [("port-errors", "error")]
    assert found(cron("--json")) == []
    assert found(cron("--new", "--json")) == [("port-errors", "error")]
    assert cron("--new").out == ""


def test_what_is_accepted_by_hand_is_not_mailed_again(days, cron, tmp_path):
    days.down(uplink(days))
    assert "plan-missing" in cron("--new").out
    (tmp_path / "accepted").write_text("plan-missing\n")
    assert cron("--accept", tmp_path / "accepted").status == 0
    assert cron("--new").out == ""
