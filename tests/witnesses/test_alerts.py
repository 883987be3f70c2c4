"""Prometheus' own evaluation of the shipped rules."""

import json
import subprocess
from pathlib import Path

from tests.support.outside import ROOT, need


def check(series, query, samples_by_minute):
    need("promtool")
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}
            for minute, samples in samples_by_minute.items()
        ],
    }
    Path("cases.yml").write_text(json.dumps({"rule_files": [str(ROOT / "deploy/alerts.yml")], "tests": [case]}))
    result = subprocess.run(["promtool", "test", "rules", "cases.yml"], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_reboot_raises_no_alert_and_a_link_that_flaps_and_dies_does():
    series = {
        'infiniband_switch_info{guid="1",switch="leaf"}': "1x30",
        'infiniband_switch_uplink_info{guid="1",port="1",switch="leaf"}': "1x30",
        'infiniband_switch_port_link_downed_total{guid="1",port="1"}': "0x9 1x20",
        'infiniband_switch_port_symbol_error_total{guid="1",port="1"}': "0x9 60000x20",
        'infiniband_switch_port_link_downed_total{guid="1",port="2"}': "0x9 1 2x19",
    }
    firing = 'count by (alertname, port, severity) (ALERTS{alertstate="firing"})'
    flapping = {"labels": '{alertname="InfinibandLinkFlapping",port="2",severity="critical"}', "value": 1}
    check(series, firing, {minute: [flapping] for minute in range(12, 30)})


def test_a_plan_that_stays_broken_raises_an_alert():
    ignored = {"labels": '{alertname="InfinibandFileIgnored"}', "value": 1}
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    check({"ibmad_files_current": "1x4 0x14 1x9"}, firing, {10: [], 16: [ignored], 25: []})
