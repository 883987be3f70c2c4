"""link-quality and optics, through the simulator and the whole audit."""

import math
import random
from itertools import pairwise

import pytest

import ibmad
from ibmad.audit import AuditOptions
from ibmad.fabric import facets
from ibmad.wire.rates import NDR, Rate
from tests.support.clusters import two_tier
from tests.support.world import World

CHECKS = ("link-quality", "optics")
LOW_LATENCY_RS_WITH_PLR = 14
VENDOR_CLASS = 0x0A


def ndr_world(**shape):
    world = World(two_tier(**shape).text())
    for port in linked(world):
        port.rate = Rate(4, NDR)
        port.phy.fec = LOW_LATENCY_RS_WITH_PLR
    return world


def linked(world):
    return [port for node in world.network.nodes for port in node.ports if port.peer]


@pytest.fixture
def world():
    return ndr_world(leaves=2, spines=2, hosts=2)


@pytest.fixture
def port(world):
    return world["leaf02"].ports[1]


def audit(world, options=None, **how):
    return world.ib.audit(options, facets=[facets.PHY], **how)


def found(report):
    return [(finding.check, finding.severity) for finding in report.findings]


def gaps(report):
    return [reason for check, reason in report.not_checked if check in CHECKS]


def plant(port, raw, effective=0, symbol=0):
    port.phy.raw_ber, port.phy.effective_ber, port.phy.symbol_ber = raw, effective, symbol


def during_pause(world, change):
    pause = world.ib.pause
    world.ib.pause = lambda seconds: (change(), pause(seconds))


def test_a_plain_audit_says_that_link_quality_was_not_checked(world):
    assert "not checked: link-quality, optics: it needs --phy" in world.run("audit").out


def test_a_healthy_fabric_is_cleared(world):
    report = audit(world)
    assert (found(report), gaps(report)) == ([], [])


@pytest.mark.parametrize(
    ("raw", "effective", "symbol", "severity"),
    [
        (5e-11, 0, 0, None),
        (1e-8, 2e-14, 0, None),
        (5e-4, 5e-8, 0, "error"),
        (4e-4, 8e-9, 0, "error"),
        (1e-6, 1e-10, 0, "error"),
        (1e-4, 6e-13, 0, "warning"),
        (9e-8, 8e-12, 1e-16, "warning"),
    ],
)
def test_ports_of_a_real_cluster(world, port, raw, effective, symbol, severity):
    plant(port, raw, effective, symbol)
    assert found(audit(world)) == ([("link-quality", severity)] if severity else [])


REAL_PORTS = 30_458
RAW_ABOVE = [(1e-11, REAL_PORTS), (5e-11, 30_153), (3e-10, 27_412), (4e-9, 15_229), (3e-8, 3_046), (1e-7, 303)]
RAW_ABOVE += [(1e-6, 70), (1e-5, 19), (5e-4, 0)]
EFFECTIVE_ABOVE = [(1e-17, 15_336), (1e-15, 2_765), (1e-14, 291), (1e-13, 59), (1e-12, 26), (5e-12, 17), (1e-11, 12)]
EFFECTIVE_ABOVE += [(5e-8, 0)]
"""How many of a real cluster's ports were above each rate."""


def rates_like(above, count):
    """Worst first."""
    rates = []
    for index in range(count):
        rank = (index + 0.5) * REAL_PORTS / count
        rates.append(0)
        for (low, more), (high, fewer) in pairwise(above):
            if fewer <= rank < more:
                rates[-1] = high * math.pow(low / high, (rank - fewer) / (more - fewer))
    return rates


def audit_real_distribution(**shape):
    """Raw and effective rates fall on ports independently, which gives the most findings."""
    world = ndr_world(**shape)
    ports, rng = linked(world), random.Random(1)
    for name, above in (("raw_ber", RAW_ABOVE), ("effective_ber", EFFECTIVE_ABOVE)):
        rng.shuffle(ports)
        for port, rate in zip(ports, rates_like(above, len(ports)), strict=True):
            setattr(port.phy, name, rate)
    report = audit(world)
    findings = [each for group in report.findings for each in group.members or [group] if each.check in CHECKS]
    return ports, findings


@pytest.mark.slow
def test_a_real_distribution_gives_few_findings_and_the_worst_are_among_them():
    ports, findings = audit_real_distribution(leaves=48, spines=16, hosts=32)
    named = {(end.node.guid, end.number) for finding in findings for end in finding.ports}
    worst = [port for port in ports if port.phy.raw_ber > 1e-5 or port.phy.effective_ber > 1e-11]
    assert len(worst) >= 5
    assert all((port.node.guid, port.number) in named for port in worst)
    assert len(findings) < len(ports) / 500


def test_two_bad_ends_are_one_finding_with_the_serial_number(world, port):
    plant(port, 5e-4, 5e-8)
    plant(port.peer, 1e-4)
    port.phy.serial_number = "MT2301X00042"
    [finding] = world.json("audit", "--phy", status=2)["findings"]
    assert finding["cable_serial_number"] == "MT2301X00042"
    assert "(cable MT2301X00042)" in finding["message"]
    assert "the effective BER is 5e-8 (limit 1e-11)" in finding["message"]
    assert "the raw BER is 1e-4 (limit 1e-5)" in finding["message"]
    assert finding["measures"] == {"effective-ber": 5e-8, "raw-ber": 5e-4}


def test_a_site_changes_the_limits(world, port):
    plant(port, 2e-6)
    assert world.run("audit", "--phy").status == 0
    assert world.run("audit", "--phy", "--ber-limit", "raw=1e-6").status == 1
    assert world.run("audit", "--phy", "--ber-limit", "PLR:raw=1e-7, 1e-6").status == 2
    assert world.run("audit", "--phy", "--ber-limit", "rs:raw=1e-7").status == 0
    refused = world.run("audit", "--phy", "--ber-limit", "efective=1e-7")
    assert refused.status == 3 and "Did you mean effective?" in refused.err


def test_a_few_errors_in_the_first_seconds_are_no_verdict(world, port):
    port.phy.age = 5
    plant(port, 4e-9, 2e-12, 2e-12)
    report = audit(world)
    assert found(report) == []
    assert gaps(report) == ["1 port without a fault so far, but counted too briefly to be cleared"]


def test_an_interval_shows_a_link_that_has_just_gone_bad(world, port):
    port.phy.change(world.transport.now(), effective_ber=1e-9)
    assert found(audit(world)) == []
    [finding] = audit(world, interval=10).findings
    assert finding.severity == "error" and "the effective BER is 1e-9" in finding.what


def test_time_since_a_baseline_clears_a_repaired_link(world, port):
    plant(port, 4e-9, 1e-9)
    port.phy.change(world.transport.now(), effective_ber=0)
    baseline = world.ib.sweep(*facets.usual(), facets.PHY)
    world.ib.pause(10)
    assert found(audit(world, AuditOptions(baseline=baseline))) == [("link-quality", "error")]
    world.ib.pause(3600)
    assert found(audit(world, AuditOptions(baseline=baseline))) == [("link-quality", "info")]


def test_counters_that_are_cleared_meanwhile_give_no_present_rate(world, port):
    during_pause(world, lambda: port.phy.clear(world.transport.now()))
    report = audit(world, interval=10)
    assert found(report) == []
    assert any(reason.startswith("the present rate of 1 port") for reason in gaps(report))


def test_an_unread_end_is_unknown_and_told_once(world):
    world["node004"].keys[VENDOR_CLASS] = 0x1234
    report = audit(world)
    assert (found(report), report.status) == ([("unreachable", "unknown")], 3)
    assert "1 port that could not be read" in gaps(report)
    assert found(audit(world, AuditOptions(skip=["unreachable"]))) == [("link-quality", "unknown")]


def test_a_finding_about_a_whole_switch_names_no_cable(world):
    world["leaf02"].keys[VENDOR_CLASS] = 0x1234
    assert [(f.where, f.cable_serial_number) for f in audit(world).findings] == [("leaf02", None)]


def test_a_failed_first_read_leaves_the_present_rate_unknown(world):
    world["node004"].keys[VENDOR_CLASS] = 0x1234
    during_pause(world, world["node004"].keys.clear)
    assert found(audit(world, interval=10)) == [("link-quality", "unknown")]


def test_an_old_device_is_neither_faulted_nor_cleared(world):
    world["node004"].chassis = None
    report = audit(world)
    assert found(report) == []
    assert [reason for check, reason in report.not_checked if check == "link-quality"]


def test_a_dim_lane(world, port):
    port.phy.rx_mw = {1: 0.01}
    [finding] = audit(world).findings
    assert (finding.check, finding.severity) == ("optics", "warning")
    assert "is -20 dBm on lane 2, under the module's limit" in finding.what
    assert finding.cable_serial_number


def test_a_hot_module_is_reported_once(world, port):
    port.phy.rx_mw = {0: 1.0}
    chassis = port.node.chassis
    chassis.celsius[64 + chassis.module_of(port.number)] = 95
    assert found(audit(world)) == [("optics", "error")]
    assert found(audit(world, inventory=True)) == [("environment", "error")]
    assert found(audit(world, AuditOptions(skip=["environment"]), inventory=True)) == [("optics", "error")]


def test_accepted_findings_return_when_they_get_worse(world, port):
    plant(port, 1.2e-4)
    port.phy.rx_mw = {1: 0.011}
    assert world.run("audit", "--phy", "--write-accept", "known.txt").status == 1
    plant(port, 1.3e-4)
    assert world.run("audit", "--phy", "--accept", "known.txt").status == 0
    plant(port, 4e-4)
    port.phy.rx_mw = {1: 0.002}
    findings = world.json("audit", "--phy", "--accept", "known.txt", status=1)["findings"]
    assert [finding["check"] for finding in findings] == list(CHECKS)


@pytest.mark.parametrize("interval", [None, 10])
def test_a_job_hears_only_of_its_own_links(world, port, interval):
    plant(port, 5e-4, 5e-8)
    plant(world["leaf02"].ports[2], 5e-4, 5e-8)
    report = audit(world, hosts="node[001,003]", interval=interval)
    assert (found(report), gaps(report)) == ([("link-quality", "error")], [])
    assert report.findings[0].job_paths == 2


def test_a_snapshot_gives_the_same_findings_whole_and_for_a_job(world, port):
    plant(port, 5e-4, 5e-8)
    world.run("snapshot", "--phy", "--routes", "saved.json")
    saved = ibmad.read_fabric("saved.json")
    assert [f.message for f in ibmad.run_checks(saved).findings] == [f.message for f in audit(world).findings]
    assert found(ibmad.run_checks(ibmad.job_part(saved, "node[001,003]"))) == [("link-quality", "error")]
