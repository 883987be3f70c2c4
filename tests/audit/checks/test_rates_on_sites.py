"""Rates, MTUs, firmware and adaptive routing, judged among peers on generated sites."""

import random
from collections import Counter

import pytest

from ibmad.audit import AuditOptions
from ibmad.audit.checks.link_rates import link_speed, link_width
from ibmad.audit.findings import Finding, NotChecked
from ibmad.audit.shared_work import remembering
from ibmad.wire.port_traits import Mtu
from ibmad.wire.rates import EDR, FDR, Rate
from tests.support.clusters import two_tier
from tests.support.outside import found
from tests.support.sites import DESIGNS, site
from tests.support.sites_kept_aside import KEPT_ASIDE
from tests.support.world import World


def results(cluster):
    fabric, options = cluster.fabric(), AuditOptions()
    with remembering({}):
        return [*link_width(fabric, options), *link_speed(fabric, options)]


def alarms(cluster):
    return [each for each in results(cluster) if isinstance(each, Finding) and each.severity != "info"]


def slow(port, rate):
    port.rate = port.peer.rate = rate


@pytest.mark.slow
@pytest.mark.parametrize(("designs", "count"), [(DESIGNS, 1000), (KEPT_ASIDE, 100)])
def test_healthy_sites_raise_no_alarm(designs, count):
    assert [seed for seed in range(count) if alarms(site(seed, designs))] == []


@pytest.mark.slow
def test_one_slowed_link_with_peers_is_found_whatever_the_names():
    missed, names = [], set()
    for seed in range(300):
        cluster, rng = site(seed), random.Random(seed)

        def sort(link, roles=cluster.roles):
            return link.rate, frozenset((roles.get(end.node), end.node.device_id) for end in link)

        links = list(cluster.fabric().links())
        alike = Counter(map(sort, links))
        link = rng.choice([link for link in links if alike[sort(link)] >= 3] or links)
        slow(link.a, rng.choice((link.rate._replace(width=1), link.rate._replace(speed=FDR))))
        names.add((cluster.switch_names, cluster.host_names))
        if {frozenset(finding.ports) for finding in alarms(cluster)} != {frozenset(link)}:
            missed.append(seed)
    assert missed == []
    assert {("random", "random"), ("factory", "factory")} <= names


def test_half_width_is_found_among_random_names():
    cluster = two_tier()
    for number, (adapter,) in enumerate(cluster.hosts.values()):
        adapter.description = f"gpu-{random.Random(number).getrandbits(24):06x} mlx5_0"
    port = cluster.leaves[2].port(3)
    slow(port, port.rate._replace(width=2))
    assert [(finding.severity, finding.ports[0]) for finding in alarms(cluster)] == [("warning", port)]


@pytest.mark.parametrize(("slowed", "severity"), [(2, "error"), (8, "info")])
def test_a_small_minority_is_a_fault_and_a_large_one_a_design(slowed, severity):
    cluster = two_tier()
    for port in cluster.uplinks()[::3][:slowed]:
        slow(port, Rate(4, EDR))
    assert {finding.severity for finding in results(cluster)} == {severity}


def test_a_slow_link_without_peers_is_not_checked():
    cluster = two_tier()
    (adapter,) = cluster.hosts["node005"]
    adapter.device_id = 0x1017
    slow(adapter.port(1), Rate(4, EDR))
    assert results(cluster) == [NotChecked("link-speed", "1 link runs below others, with no peers")]


def test_a_smaller_mtu_on_all_of_a_model_is_a_design():
    world = World(two_tier().text())

    def older(number):
        world[f"node00{number}"].device_id = 0x1003
        world[f"node00{number}"].ports[1].mtu = world["leaf01"].ports[number].mtu = Mtu.MTU_2048
        return world.json("audit")

    document = older(1)
    assert document["findings"] == []
    assert "mtu" in {entry["check"] for entry in document["not_checked"]}
    assert {entry[:2] for entry in found(older(2))} == {("mtu", "info")}


def test_firmware_of_a_whole_tier_is_a_design(demo):
    for spine in ("spine01", "spine02"):
        demo[spine].chassis.firmware = demo["leaf04"].chassis.firmware
    findings = [each for each in found(demo.json("audit", "--inventory", status=2)) if each[0] == "firmware"]
    assert [ports for _, severity, ports in findings if severity == "warning"] == [{("leaf04", 0)}]
    assert {port for _, severity, ports in findings if severity == "info" for port in ports} == {
        ("spine01", 0),
        ("spine02", 0),
    }
