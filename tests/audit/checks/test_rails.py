"""rail-miswired and rail-missing, on generated clusters, the demo and real dumps."""

import random
from string import ascii_lowercase

import pytest

from ibmad.audit import AuditOptions, run_checks
from ibmad.audit.checks.rails import rail_missing, rail_miswired
from ibmad.fabric.plan.model import End, Plan, planned_cables
from ibmad.fabric.shape.rails import rails_of
from ibmad.formats.fabric_file import read_fabric
from tests.support.clusters import rail_fabric, three_tier, two_tier
from tests.support.outside import shared
from tests.support.sites import site
from tests.support.world import World

SEEDS = range(24)


def generated(seed):
    """A rail fabric of two or three tiers, which two seeds in three leave part-filled."""
    rng = random.Random(seed)
    filling = rng if seed % 3 else None
    rails = rng.choice([2, 4, 8])
    if seed % 2:
        return three_tier(pods=3, leaves=2, spines=2, hosts=6, rng=filling, rails=rails), rng
    return rail_fabric(units=4, rails=rails, rng=filling), rng


def findings(fabric, prefix="rail-", **options):
    report = run_checks(fabric, AuditOptions(**options))
    return [finding for finding in report.findings if finding.check.startswith(prefix)]


def leaf_port(cluster, host, rail):
    return cluster.hosts[host][rail].ports[1].peer


def any_leaf_port(cluster, rng):
    return rng.choice(rng.choice(list(cluster.hosts.values()))).ports[1].peer


def advises_swap(finding, a, b):
    return finding.advice in (f"Swap the plugs in {a} and {b}.", f"Swap the plugs in {b} and {a}.")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_whole_fabric_has_its_units_and_no_finding(seed):
    cluster, _ = generated(seed)
    rails = rails_of(cluster.fabric())
    assert rails.count == len(cluster.units[0])
    assert [unit.leaves for unit in rails.units] == cluster.units
    assert [host.name for unit in rails.units for host in unit.hosts] == list(cluster.hosts)
    assert findings(cluster.fabric(), "") == []


@pytest.mark.parametrize("seed", SEEDS)
def test_two_cables_of_a_host_are_swapped(seed):
    cluster, rng = generated(seed)
    a, b = (adapter.ports[1].peer for adapter in rng.sample(rng.choice(list(cluster.hosts.values())), 2))
    cluster.swap(a, b)
    (finding,) = findings(cluster.fabric(), "")
    assert finding.check == "rail-miswired" and advises_swap(finding, a, b)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_advised_swap_mends_cables_of_two_units(seed):
    cluster, rng = generated(seed)
    leaves = [rng.choice(unit) for unit in rng.sample(cluster.units, 2)]
    cluster.swap(*(rng.choice([port for port in leaf.linked_ports if port.peer.node.is_host]) for leaf in leaves))
    (finding,) = findings(cluster.fabric())
    a, _, b, _ = finding.ports
    assert advises_swap(finding, a, b)
    cluster.swap(a, b)
    assert findings(cluster.fabric()) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_moved_cable_is_named_with_the_port_that_it_left(seed):
    cluster, rng = generated(seed)
    old = any_leaf_port(cluster, rng)
    new = cluster.move(old, rng.choice([leaf for leaf in cluster.leaves if leaf is not old.node]))
    (finding,) = findings(cluster.fabric())
    assert finding.advice == f"Move the plug from {new} to {old}."


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cut_cable_is_named_at_its_leaf(seed):
    cluster, rng = generated(seed)
    port, end = cluster.cut(any_leaf_port(cluster, rng))
    host, device = end.node.name.split()
    (finding,) = findings(cluster.fabric(), "")
    assert (finding.check, finding.severity, finding.where) == ("rail-missing", "warning", host)
    assert port in finding.ports and device in finding.what


def test_three_cables_in_a_circle_are_one_finding():
    cluster = rail_fabric()
    a, b, c = (leaf_port(cluster, "gpu002", rail) for rail in range(3))
    cluster.swap(a, b)
    cluster.swap(b, c)
    (finding,) = findings(cluster.fabric())
    assert all(f"from {old} to {new}" in finding.advice for old, new in ((a, b), (b, c), (c, a)))


def test_hosts_that_lack_the_same_leaf_are_one_finding():
    cluster = rail_fabric()
    for number in range(1, 6):
        cluster.cut(leaf_port(cluster, f"gpu00{number}", 2))
    (finding,) = findings(cluster.fabric(), "")
    assert "these 5 hosts" in finding.what and "leaf03 port 1" in finding.what


@pytest.mark.parametrize("count", [2, 4])
def test_an_absent_leaf_is_no_fault_of_its_hosts(count):
    cluster = rail_fabric(rails=count)
    cluster.remove(cluster.units[1][1])
    rails = rails_of(cluster.fabric())
    assert rails.count == count
    assert [(unit.absent_leaves, unit.absent_adapters) for unit in rails.units] == [(0, []), (1, ["mlx5_1"]), (0, [])]
    assert findings(cluster.fabric()) == []


def test_other_names_for_the_adapters_are_no_fault():
    cluster = rail_fabric()
    for number, adapter in enumerate(cluster.hosts["gpu001"], 1):
        adapter.description = f"gpu001 mlx5_{number}"
    cluster.hosts["gpu002"][1].description = "MT4123 ConnectX6 Mellanox Technologies"
    for host in ("gpu003", "gpu004", "gpu005"):
        for adapter in cluster.hosts[host]:
            adapter.description = host
    assert findings(cluster.fabric()) == []


def test_a_host_that_renumbers_its_adapters_is_not_miswired():
    cluster = rail_fabric()
    port, _ = cluster.cut(leaf_port(cluster, "gpu001", 0))
    for number, adapter in enumerate(cluster.hosts["gpu001"][1:]):
        adapter.description = f"gpu001 mlx5_{number}"
    (finding,) = findings(cluster.fabric())
    assert finding.check == "rail-missing" and port in finding.ports


def test_hosts_that_are_cabled_anyhow_have_no_rails():
    cluster, rng = rail_fabric(rails=2, hosts=16), random.Random(1)
    for host in rng.sample(list(cluster.hosts), 24):
        cluster.swap(leaf_port(cluster, host, 0), leaf_port(cluster, host, 1))
    for fabric in (cluster.fabric(), two_tier().fabric()):
        assert rails_of(fabric).count is None and findings(fabric) == []


def test_a_smaller_model_under_the_same_names_is_only_info():
    cluster = rail_fabric()
    for host in list(cluster.hosts)[::4]:
        for adapter in cluster.hosts[host][1:]:
            cluster.remove(adapter)
    assert [finding.severity for finding in findings(cluster.fabric())] == ["info"]


@pytest.mark.parametrize("silent", ["gpu002 mlx5_1", "leaf02"])
def test_what_is_silent_is_not_missing(silent):
    world = World(rail_fabric().text())
    world[silent].silent = True
    report = world.ib.audit()
    assert {finding.severity for finding in report.findings if finding.check.startswith("rail-")} <= {"unknown"}
    assert not report.complete


def test_a_silent_adapter_hides_no_other_hosts_fault():
    cluster = rail_fabric()
    cluster.cut(leaf_port(cluster, "gpu003", 1))
    world = World(cluster.text())
    world["gpu002 mlx5_1"].silent = True
    found = [finding for finding in world.ib.audit().findings if finding.check == "rail-missing"]
    assert [(finding.severity, finding.where) for finding in found] == [("unknown", "gpu002"), ("warning", "gpu003")]
    assert "leaf02 port 3 (Polling)" in found[1].what


@pytest.mark.parametrize("named", [True, False])
def test_with_a_plan_no_cable_is_reported_twice(named):
    cluster = rail_fabric()
    cables = planned_cables(cluster.fabric())
    if not named:
        cables = [type(cable)(*(end._replace(name="") for end in cable)) for cable in cables]
    cluster.swap(leaf_port(cluster, "gpu002", 0), leaf_port(cluster, "gpu002", 1))
    cluster.cut(leaf_port(cluster, "gpu012", 3))
    found = findings(cluster.fabric(), "", plan=Plan(cables))
    assert [finding.check for finding in found] == ["plan-missing", "plan-miswired"]


def test_a_plan_that_froze_the_mistakes_does_not_hide_them():
    cluster = rail_fabric()
    cluster.swap(leaf_port(cluster, "gpu002", 0), leaf_port(cluster, "gpu002", 1))
    cluster.cut(leaf_port(cluster, "gpu012", 3))
    found = findings(cluster.fabric(), "", plan=Plan(planned_cables(cluster.fabric())))
    assert [finding.check for finding in found] == ["rail-miswired", "rail-missing"]


def test_the_demo(demo):
    (finding,) = findings(demo.ib.discover())
    assert finding.advice == "Swap the plugs in leaf06 port 3 and leaf05 port 3."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count", "units", "hosts"),
    [
        ("selene-compute", 8, 25, []),
        ("selene-storage", 2, 22, []),
        ("topograph-example", 4, 8, ["b08-p1-dgx-08-c01"]),
        ("ufm-director", None, 0, ["SAT111090403037", "SAT111090601053", "SAT111090609037"]),
        ("loginoff", None, 0, []),
        ("ufm-small", None, 0, []),
    ],
)
def test_real_clusters(name, count, units, hosts):
    fabric = read_fabric(shared(f"field/topologies/{name}.txt"))
    rails = rails_of(fabric)
    assert (rails.count, len(rails.units)) == (count, units)
    named = [{port.node.short_name for port in finding.ports if port.node.is_host} for finding in findings(fabric)]
    assert named == [{host} for host in hosts]


def test_a_cable_on_the_wrong_rail_that_the_plan_lacks_is_reported_once(demo, tmp_path):
    rows = demo.run("plan").out.splitlines(keepends=True)
    (tmp_path / "plan.csv").write_text("".join(row for row in rows if "gpu03" not in row))

    def checks(*args):
        findings = demo.json("audit", "--plan", "plan.csv", *args, status=2)["findings"]
        return [finding["check"] for finding in findings if "gpu03" in finding["message"]]

    assert checks() == ["rail-miswired"]
    assert checks("--skip", "rail-miswired") == ["plan-extra"] * 2


NAMINGS = {
    "numbered": lambda rng, name: name,
    "hex": lambda rng, name: f"gpu-{rng.getrandbits(24):06x}",
    "words": lambda rng, name: "".join(rng.choices(ascii_lowercase, k=8)),
}
any_naming = pytest.mark.parametrize("naming", NAMINGS)


def renamed(cluster, naming):
    rng = random.Random(0)
    cluster.hosts = {NAMINGS[naming](rng, name): adapters for name, adapters in cluster.hosts.items()}
    for name, adapters in cluster.hosts.items():
        for adapter in adapters:
            adapter.description = f"{name} {adapter.name.split()[1]}"
    return cluster


def rail_findings(fabric):
    return [*rail_miswired(fabric, AuditOptions()), *rail_missing(fabric, AuditOptions())]


@any_naming
@pytest.mark.parametrize("seed", range(12))
def test_faults_are_found_whatever_hosts_are_called(seed, naming):
    cluster, rng = generated(seed)
    host = rng.choice(list(renamed(cluster, naming).hosts))
    a, b = leaf_port(cluster, host, 0), leaf_port(cluster, host, 1)
    cluster.swap(a, b)
    (finding,) = rail_findings(cluster.fabric())
    assert advises_swap(finding, a, b)
    cluster.swap(a, b)

    ends = cluster.cut(b)
    (finding,) = rail_findings(cluster.fabric())
    (cable,) = finding.cables
    assert (finding.severity, cable.a, cable.b) == ("warning", End(f"{host} mlx5_1", 1), b)
    assert f"from {host} mlx5_1 port 1 to {b}" in cable.task
    cluster.connect(*ends)

    cluster.remove(b.node)
    (unit,) = [unit for unit in rails_of(cluster.fabric()).units if unit.absent_leaves]
    assert unit.absent_adapters == ["mlx5_1"] and host in [each.name for each in unit.hosts]
    assert rail_findings(cluster.fabric()) == []


@pytest.mark.slow
@any_naming
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("fault", ["dead rail", "absent leaf"])
def test_a_job_or_target_is_short_whatever_hosts_are_called(naming, count, fault):
    cluster = renamed(rail_fabric(rails=count, hosts=4), naming)
    names = list(cluster.hosts)
    port = leaf_port(cluster, names[5], 1)
    if fault == "dead rail":
        cluster.cut(port)
    else:
        cluster.remove(port.node)
    world = World(cluster.text())
    assert [world.ib.audit(hosts=name).status for name in (names[5], names[9])] == [1, 0]
    assert [world.run("portinfo", name).status for name in (names[5], names[9])] == [3, 0]


@pytest.mark.parametrize(("naming", "count"), [("numbered", 2), ("hex", 2), *((naming, 4) for naming in NAMINGS)])
def test_servers_with_fewer_adapters_on_the_same_leaves_are_no_fault(naming, count):
    cluster = renamed(rail_fabric(rails=count), naming)
    cluster.host("login1", [cluster.spare_port(cluster.leaves[1])])
    cluster.host("nfs", [cluster.spare_port(leaf) for leaf in cluster.units[1][: count // 2]])
    assert rail_findings(cluster.fabric()) == []
    assert World(cluster.text()).run("links", "--hosts", "login1,nfs").status == 0


@any_naming
@pytest.mark.parametrize("seed", range(12))
def test_hosts_that_are_off_are_nothing_to_rails(seed, naming):
    cluster, rng = generated(seed)
    for adapters in rng.sample(list(renamed(cluster, naming).hosts.values()), len(cluster.hosts) // 10):
        for adapter in adapters:
            cluster.remove(adapter)
    assert rail_findings(cluster.fabric()) == []
    assert not any(unit.absent_leaves for unit in rails_of(cluster.fabric()).units)


def test_a_leafs_port_is_not_guessed_where_hosts_use_any():
    cluster = rail_fabric()
    cluster.swap(leaf_port(cluster, "gpu002", 0), leaf_port(cluster, "gpu003", 0))
    port, _ = cluster.cut(leaf_port(cluster, "gpu005", 2))
    ((cable,),) = [finding.cables for finding in rail_findings(cluster.fabric())]
    assert (cable.a, cable.b) == (End("gpu005 mlx5_2", 1), port.node)


def test_healthy_sites_have_no_fault_of_rails():
    for seed in range(100):
        cluster = site(seed)
        assert not any(short.is_fault for short in rails_of(cluster.fabric()).short), (seed, cluster.design)
        assert rails_of(cluster.fabric()).misplaced == [], (seed, cluster.design)


def test_a_lone_server_among_hosts_of_two_rails_without_a_pattern():
    cluster = renamed(rail_fabric(rails=2), "words")
    port = cluster.spare_port(cluster.leaves[0])
    cluster.host("nfs", [port])
    (finding,) = rail_findings(cluster.fabric())
    assert (finding.severity, finding.where, "a plan or a history" in finding.advice) == ("info", "nfs", True)

    world = World(cluster.text())
    world[cluster.leaves[1].name].ports[port.number].counters["link_downed_counter"] = 1
    assert [each.severity for each in world.ib.audit().findings if each.check == "rail-missing"] == ["warning"]


@pytest.mark.parametrize(("place", "rail"), [(0, 0), (0, 1), (-2, 1), (-1, 0)])
def test_a_dead_rail_of_two_without_a_pattern(place, rail):
    cluster = renamed(rail_fabric(rails=2), "words")
    cluster.cut(leaf_port(cluster, list(cluster.hosts)[place], rail))
    assert [finding.severity for finding in rail_findings(cluster.fabric())] == ["warning"]
