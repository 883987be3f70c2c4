"""Prometheus' own evaluation of the rules on link quality."""

import json
import subprocess
from pathlib import Path

from tests.support.outside import ROOT, need


def test_each_fault_raises_its_alert_and_a_clear_or_a_harmless_rise_raises_none():
    need("promtool")
    day, rest = 288, 30  # in steps of five minutes

    def steady(value):
        return f"{value}x{day + rest}"

    def growing(before, after):
        return f"0+{before}x{day} {before * day + after}+{after}x{rest}"

    series = {"ibmad_phy_age_seconds": steady(290), "ibmad_phy_interval_seconds": steady(300)}
    series |= {'ibmad_phy_age_seconds{instance="late"}': steady(1300)}
    series |= {'ibmad_phy_interval_seconds{instance="late"}': steady(300)}
    for port in range(1, 9):
        at = f'guid="1",port="{port}"'
        series[f'ibmad_phy_info{{{at},name="leaf",label="1/{port}/1"}}'] = steady(1)
        series[f"ibmad_phy_bit_count_total{{{at}}}"] = growing(10**14, 10**14)
        series[f"ibmad_phy_raw_errors_total{{{at}}}"] = growing(400_000, 400_000)
        series[f"ibmad_module_temperature_celsius{{{at}}}"] = steady(83 if port == 4 else 55)
        for limit, celsius, dbm in (("low", -5, -10), ("high", 80, 5)):
            series[f'ibmad_module_temperature_limit_celsius{{{at},limit="{limit}"}}'] = steady(celsius)
            series[f'ibmad_module_receive_power_limit_dbm{{{at},limit="{limit}"}}'] = steady(dbm)
        for lane in (1, 2):
            series[f'ibmad_module_receive_power_dbm{{{at},lane="{lane}"}}'] = steady(
                -14 if port == 5 == lane + 3 else 0
            )
    series |= {
        'ibmad_phy_fault{guid="1",port="1",severity="error"}': steady(1),
        'ibmad_phy_fault{guid="1",port="2",severity="warning"}': steady(1),
        'ibmad_phy_raw_errors_total{guid="1",port="3"}': growing(400_000, 10**8),
        'ibmad_phy_raw_errors_total{guid="1",port="6"}': growing(5_000, 400_000),
        'ibmad_phy_raw_errors_total{guid="1",port="7"}': f"0+{10**8}x{day + 10} 0+{10**8}x{rest}",
        'ibmad_phy_bit_count_total{guid="1",port="7"}': f"0+{10**14}x{day + 10} 0+{10**14}x{rest}",
    }
    expected = [
        'alertname="InfinibandBerTooHigh",label="1/1/1",severity="critical"',
        'alertname="InfinibandBerHigh",label="1/2/1",severity="warning"',
        'alertname="InfinibandBerRising",label="1/3/1",severity="info"',
        'alertname="InfinibandModuleHot",label="1/4/1",severity="critical"',
        'alertname="InfinibandLaneDim",label="1/5/1",lane="2",severity="warning"',
        'alertname="InfinibandLinkQualityStale",instance="late",severity="warning"',
    ]
    firing = {
        "expr": 'count by (alertname, instance, label, lane, severity) (ALERTS{alertstate="firing"})',
        "eval_time": "26h",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in expected],
    }
    case = {
        "interval": "5m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [firing],
    }
    cases = {"rule_files": [str(ROOT / "deploy/alerts.yml")], "evaluation_interval": "5m", "tests": [case]}
    Path("cases.yml").write_text(json.dumps(cases))
    result = subprocess.run(["promtool", "test", "rules", "cases.yml"], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr
