"""Subnet managers against OpenSM and sminfo on ibsim, and their alerts against promtool."""

import json
import re
import signal
import subprocess
import threading
from pathlib import Path

import ibmad
from tests.support.failover import MASTER_PRIORITY, STANDBY_PRIORITY, TwoManagers
from tests.support.outside import ROOT, SMALL, Ibsim, ident, need

HOST1, HOST4 = (ident(name).strip('"') for name in ("host1", "host4"))


def listed_as_sminfo_does(lab):
    managers = lab.json("sm", "--interval", "0.1")["managers"]
    for ours in managers:
        text = lab.run("sminfo", ours["lid"]).stdout
        theirs = re.search(r"activity count (\d+) priority (\d+) state \d SMINFO_(\w+)", text)
        assert (ours["priority"], ours["state"]) == (int(theirs[2]), theirs[3].lower())
        assert 0 < ours["act_growth"] <= ours["act_count"] < int(theirs[1])
    assert f"sm lid {managers[0]['lid']} " in lab.run("sminfo").stdout
    return [(manager["host"], manager["state"], manager["priority"]) for manager in managers]


def about_managers(document):
    return [finding["message"] for finding in document["findings"] if finding["check"] == "subnet-manager"]


def test_a_real_failover():
    with Ibsim(SMALL, sm="none") as lab:
        pair = TwoManagers(lab, HOST1, HOST4)
        both = [("host1", "master", MASTER_PRIORITY), ("host4", "standby", STANDBY_PRIORITY)]
        assert listed_as_sminfo_does(lab) == both
        assert lab.ibmad("snapshot", "before.json").returncode == 0
        assert [m["state"] for m in lab.json("sm", "--from", "before.json")["managers"]] == ["master", "standby"]
        lab.json("audit", "--baseline", "before.json", "--expect-sm", "host1", "--skip", "port-errors")
        pair.fail_over()
        assert listed_as_sminfo_does(lab) == [("host4", "master", STANDBY_PRIORITY)]
        (what,) = about_managers(lab.json("audit", "--baseline", "before.json", "--skip", "port-errors", status=1))
        assert "moved here from host1" in what and "no standby is left" in what


def test_a_standby_that_ends_is_lost():
    with Ibsim(SMALL, sm="none") as lab:
        pair = TwoManagers(lab, HOST1, HOST4)
        lab.ibmad("snapshot", "before.json")
        pair.standby.terminate()
        pair.standby.wait(timeout=60)
        (what,) = about_managers(lab.json("audit", "--baseline", "before.json", "--skip", "port-errors", status=1))
        assert "standby subnet manager has been lost" in what


def test_an_idle_opensm_counts_only_our_reads_and_one_that_ignores_a_change_is_stuck():
    def master_a_minute_on(lab):
        for name in ("then.json", "now.json"):
            lab.ibmad("snapshot", name)
        then, now = (ibmad.read_fabric(lab.folder / name) for name in ("then.json", "now.json"))
        then.time -= 60
        return ibmad.managers_of(now, then).managers[0]

    with Ibsim(SMALL, sm="none") as lab:
        (lab.folder / "deaf.conf").write_text("sweep_interval 0\nsweep_on_trap FALSE\n")
        lab.start_sm("-F", "deaf.conf")
        idle = master_a_minute_on(lab)
        assert (idle.activity, idle.stuck) == ("idle", None)
        lab.console(f"Unlink {ident('host4')}[1]")
        assert "leaf2" in master_a_minute_on(lab).stuck


def test_the_audit_waits_for_opensm_to_activate_a_host_and_no_longer_than_it_says():
    with Ibsim(SMALL, sm="none") as lab:
        (lab.folder / "deaf.conf").write_text("sweep_interval 0\nsweep_on_trap FALSE\n")
        manager = lab.start_sm("-F", "deaf.conf")
        lab.console(f"Unlink {ident('host4')}[1]", f"ReLink {ident('host4')}[1]")
        assert "link-state" in {finding["check"] for finding in lab.json("audit", status=2)["findings"]}
        sweep = threading.Timer(2, manager.send_signal, [signal.SIGHUP])
        sweep.start()
        document = lab.json("audit")
        sweep.join()
        assert (document["findings"], document["complete"]) == ([], True)


def test_the_alerts():
    need("promtool")
    series = {
        'ibmad_sm_master{guid="1",host="a",instance="x"}': "1x29 stale",
        'ibmad_sm_master{guid="2",host="b",instance="x"}': "_x30 1x90",
        'ibmad_sm_master{guid="3",host="c",instance="calm"}': "1x120",
        'ibmad_sm_managers{state="standby",instance="x"}': "1x9 0x2 1x16 0x90",
        'ibmad_sm_managers{state="standby",instance="calm"}': "0x120",
        'ibmad_sm_stuck{guid="1",host="a",instance="x"}': "0x4 1x2 0x11 1x9 stale",
        'ibmad_sm_misplaced{guid="2",host="b",instance="x"}': "_x30 1x90",
    }
    lasting = ['alertname="InfinibandManagerMisplaced",host="b"', 'alertname="InfinibandStandbyLost"']
    expected = {
        **{minute: [] for minute in range(1, 24)},
        28: ['alertname="InfinibandManagerStuck",host="a"'],
        45: ['alertname="InfinibandManagerFailover",host="b"', *lasting],
        110: lasting,
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname, host) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in alerts],
            }
            for minute, alerts in expected.items()
        ],
    }
    Path("cases.yml").write_text(json.dumps({"rule_files": [str(ROOT / "deploy/alerts.yml")], "tests": [case]}))
    result = subprocess.run(["promtool", "test", "rules", "cases.yml"], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr
