"""Switches that have no names yet, and devices that were replaced."""

import random

import pytest

import ibmad
from ibmad.audit.plan import PlanComparison, infer_names
from ibmad.fabric.counters import Counters
from ibmad.fabric.diff.identity import index_both
from ibmad.fabric.plan.model import Plan, PlannedCable, planned_cables
from ibmad.formats.name_map import parse_name_map
from ibmad.wire.rates import HDR, Rate
from tests.support.clusters import rail_fabric, three_tier, two_tier
from tests.support.outside import shared
from tests.support.world import command

FACTORY = "Quantum Mellanox Technologies"
FACTORY_ADAPTER = "MT4123 ConnectX6 Mellanox Technologies"


def plan_by_name(fabric):
    return Plan([PlannedCable(*(end._replace(guid=None) for end in cable)) for cable in planned_cables(fabric)])


def unname(switches):
    names = {switch: switch.name for switch in switches}
    for switch in switches:
        switch.description = FACTORY
    return names


def replace(node, name=None):
    node.guid += 1 << 24
    node.description = name or node.description
    for port in node.endpoints:
        port.guid += 1 << 24


def audit(fabric, **options):
    options = ibmad.AuditOptions(**options)
    infer_names(fabric, options)
    report = ibmad.run_checks(fabric, options)
    return [one for each in report.findings for one in each.members or [each] if one.check.startswith("plan-")]


def verdicts(findings):
    return sorted((each.check, each.severity) for each in findings)


def inferred(fabric):
    return {node: node.inferred_name for node in fabric.nodes if node.inferred_name}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_switches_are_named_despite_hosts_that_are_off_and_faults(seed):
    rng, cluster = random.Random(seed), three_tier(pods=4, leaves=4, spines=4, cores=4, hosts=8)
    plan = plan_by_name(cluster.fabric())
    names = unname(cluster.fabric().switches)
    for host in rng.sample(sorted(cluster.hosts), 64):
        cluster.remove(cluster.hosts[host][0])
    cluster.swap(*rng.sample([node.ports[1].peer for node in cluster.fabric().hosts], 2))
    cluster.swap(*rng.sample(cluster.uplinks(), 2))
    cluster.cut(rng.choice(cluster.uplinks(cluster.spines)))
    fabric = cluster.fabric()
    audit(fabric, plan=plan)
    assert inferred(fabric) == names


def test_a_first_guess_from_one_wrong_cable_is_taken_back():
    cluster = two_tier(leaves=6, hosts=1)
    plan = plan_by_name(cluster.fabric())
    names = unname(cluster.fabric().switches)
    cluster.swap(cluster.leaves[0].ports[1], cluster.leaves[1].ports[1])
    fabric = cluster.fabric()
    (swap,) = [each for each in audit(fabric, plan=plan) if each.severity != "info"]
    assert inferred(fabric) == names
    assert swap.advice == "Swap the plugs in leaf01 port 1 and leaf02 port 1."


def test_two_that_fit_equally_are_unknown_and_send_nobody_to_a_cable():
    cluster = two_tier(leaves=2, spines=2)
    plan = plan_by_name(cluster.fabric())
    unname(cluster.spines)
    cluster.swap(*cluster.uplinks(cluster.leaves[:1]))
    fabric = cluster.fabric()
    findings = audit(fabric, plan=plan)
    assert not inferred(fabric)
    assert [(each.severity, each.where) for each in findings if each.severity != "info"] == [
        ("unknown", "spine01, spine02")
    ]


def test_with_no_name_anywhere_nothing_is_called_absent():
    cluster = two_tier()
    plan = plan_by_name(cluster.fabric())
    unname(cluster.nodes)
    assert verdicts(audit(cluster.fabric(), plan=plan)) == [("plan-miswired", "unknown")]


def test_an_absent_switch_stays_absent_among_nameless_ones():
    cluster = two_tier()
    plan = plan_by_name(cluster.fabric())
    unname(cluster.fabric().switches)
    cluster.remove(cluster.spines[2])
    (absent,) = [each for each in audit(cluster.fabric(), plan=plan) if each.severity != "info"]
    assert (absent.check, absent.severity, absent.where) == ("plan-missing", "error", "spine03")


def test_a_switch_with_another_name_keeps_it():
    cluster = two_tier()
    plan = plan_by_name(cluster.fabric())
    cluster.leaves[2].description = "spare"
    (finding,) = audit(cluster.fabric(), plan=plan)
    assert (finding.severity, finding.where) == ("warning", "spare")
    assert "leaf03" in finding.what


def test_a_name_maps_short_name_fits_the_plans_whole_one():
    cluster = two_tier()
    leaf = cluster.leaves[2]
    leaf.description = "MF0;leaf03:MQM8700/U1"
    plan = plan_by_name(cluster.fabric())
    leaf.description, leaf.alias = FACTORY, "leaf03"
    assert audit(cluster.fabric(), plan=plan) == []


def test_inferred_names_are_not_saved_and_end_with_the_plan(tmp_path):
    cluster = two_tier()
    plan = plan_by_name(cluster.fabric())
    names = unname(cluster.leaves)
    fabric = cluster.fabric()
    assert verdicts(audit(fabric, plan=plan)) == verdicts(audit(fabric, plan=plan)) == [("plan-miswired", "info")] * 6
    written = parse_name_map(ibmad.format_name_map(fabric))
    assert {node: written[node.guid] for node in names} == names
    saved = ibmad.read_fabric(ibmad.write_snapshot(tmp_path / "now.json", fabric))
    assert sum(node.has_factory_name for node in saved.switches) == 6
    audit(fabric)
    assert not inferred(fabric)


@pytest.mark.parametrize("name", [None, FACTORY, "MF0;switch-1a2b3c:MQM8700/U1"])
def test_a_replaced_switch_is_that_and_its_faults_show(name):
    old, cluster = rail_fabric().fabric(), rail_fabric()
    leaf = cluster.leaves[2]
    replace(leaf, name)
    cluster.swap(leaf.ports[1], leaf.ports[2])
    leaf.ports[9].rate = Rate(1, HDR)
    new = cluster.fabric()
    assert [change.kind for change in ibmad.diff(old, new)] == ["node-replaced", "cable-moved", "cable-moved", "width"]
    swap, replaced = audit(new, baseline=old)
    assert (swap.severity, replaced.severity, replaced.where) == ("error", "info", "leaf03")


def test_a_replacements_counters_are_not_held_against_the_old_devices():
    before, after = two_tier(), two_tier()
    replace(after.leaves[0])
    for cluster, count in ((before, 1), (after, 900)):
        cluster.leaves[0].ports[1].counters = Counters(symbol_error_counter=count)
    old, new = before.fabric(), after.fabric()
    assert [change.kind for change in ibmad.diff(old, new)] == ["node-replaced"]
    earlier, later = index_both(old, new)
    port = after.leaves[0].ports[1]
    assert earlier.port(later.key(port)) is None
    assert later.counterpart(port) is before.leaves[0].ports[1]


def test_every_adapter_may_be_replaced_and_nameless():
    old, cluster = two_tier().fabric(), two_tier()
    for adapter in cluster.fabric().hosts:
        replace(adapter, FACTORY_ADAPTER)
    new = cluster.fabric()
    assert [change.kind for change in ibmad.diff(old, new)] == ["node-replaced"] * 48
    assert verdicts(audit(new, baseline=old)) == [("plan-miswired", "info")] * 48


def test_another_hosts_adapter_is_no_replacement():
    old, cluster = two_tier().fabric(), two_tier()
    replace(cluster.fabric().hosts[0], "login1 mlx5_0")
    new = cluster.fabric()
    assert [change.kind for change in ibmad.diff(old, new)] == ["node-removed", "node-added"]
    assert verdicts(audit(new, baseline=old)) == [("plan-miswired", "error")]


@pytest.mark.slow
def test_selene_with_no_names_half_its_hosts_and_three_faults():
    whole = ibmad.read_fabric(shared("field/topologies/selene-compute.txt"))
    plan, rng, cluster = plan_by_name(whole), random.Random(1), two_tier()
    hosts = sorted({node.short_name for node in whole.hosts})
    off = set(rng.sample(hosts, len(hosts) // 2))
    for adapter in whole.hosts:
        if adapter.short_name in off:
            cluster.remove(adapter)
    named = PlanComparison(ibmad.Fabric([node for node in whole.nodes if node.linked_ports], []), plan)
    trunks = rng.sample([link.a for link in whole.links() if link.a.peer and link.b.node.is_switch], 3)
    edges = rng.sample([node.linked_ports[0].peer for node in whole.hosts if node.linked_ports], 2)
    cluster.swap(*edges)
    cluster.swap(*trunks[:2])
    cut = cluster.cut(trunks[2])
    names = unname(whole.switches)
    fabric = ibmad.Fabric([node for node in whole.nodes if node.linked_ports], [], None, "file")

    findings = audit(fabric, plan=plan)
    assert inferred(fabric) == names
    swaps = [each for each in findings if each.check != "plan-missing" and each.severity != "info"]
    assert {frozenset(each.ports) for each in swaps} == {
        frozenset((a, a.peer, b, b.peer)) for a, b in (edges, trunks[:2])
    }
    missing = PlanComparison(fabric, plan).missing
    assert [set(fault) for fault in missing if not fault.absent] == [set(cut)]
    assert len(missing) == len(named.missing) + 1


def test_discover_writes_the_plans_names(tmp_path):
    cluster = two_tier()
    (plan := tmp_path / "plan.csv").write_text(ibmad.format_plan(cluster.fabric()))
    names = unname(cluster.fabric().switches)
    (dump := tmp_path / "now.net").write_text(cluster.text())
    result = command("discover", "--from", dump, "--format", "name-map", "--plan", plan)
    assert result.status == 0
    written = parse_name_map(result.out)
    assert {node: written[node.guid] for node in names} == names
