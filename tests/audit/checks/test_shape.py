"""Tiers and pods, shape-missing and shape-stray: on generated clusters with seeded faults, and on real dumps."""

from collections import Counter
from itertools import combinations, product
from pathlib import Path
from random import Random

import pytest

from ibmad import AuditOptions, InputError, outline_of, read_fabric, run_checks, shape_of
from tests.support.clusters import Cluster, rail_fabric, three_tier, two_tier
from tests.support.outside import shared
from tests.support.sites import DESIGNS, Site, _director, site
from tests.support.sites_kept_aside import KEPT_ASIDE
from tests.support.world import World, command

BUILDS = {
    "two tiers": lambda rng: two_tier(rng=rng),
    "parallel": lambda rng: two_tier(leaves=4, spines=2, parallel=3, rng=rng),
    "three tiers": lambda rng: three_tier(cores=3, rng=rng),
    "two pods": lambda rng: three_tier(pods=2, cores=4, rng=rng),
    "rails": lambda rng: rail_fabric(parallel=2, rng=rng),
    "rails in pods": lambda rng: three_tier(pods=3, leaves=2, cores=3, rails=2, rng=rng),
}


@pytest.fixture(params=product(BUILDS, range(8)), ids=str)
def seeded(request):
    name, seed = request.param
    rng = Random(seed)
    return BUILDS[name](rng if seed % 2 else None), rng


def findings(cluster):
    return outline_of(cluster.fabric()).irregular


def test_a_whole_tree_has_its_tiers_and_pods_and_no_finding(seeded):
    cluster, _ = seeded
    shape = shape_of(cluster.fabric())
    assert shape.tiers == [tier for tier in (cluster.leaves, cluster.spines, cluster.cores) if tier]
    assert [{*pod.lower, *pod.upper} for pod in shape.pods] == list(map(set, cluster.pods))
    assert findings(cluster) == []


def test_a_cut_is_named_at_its_port(seeded):
    cluster, rng = seeded
    port, far = cluster.cut(rng.choice(cluster.uplinks(cluster.leaves + cluster.spines)))
    (finding,) = findings(cluster)
    assert (finding.check, finding.severity, finding.ports) == ("shape-missing", "warning", (port,))
    assert f"port {port.number} to {far.node}" in finding.what


def test_a_moved_cable_is_one_finding(seeded):
    cluster, rng = seeded
    port = rng.choice(cluster.uplinks(cluster.leaves + cluster.spines))
    others = [s for s in cluster.leaves + cluster.spines + cluster.cores if s is not port.peer.node]
    cluster.move(port.peer, rng.choice(others))
    (finding,) = findings(cluster)
    assert (finding.check, set(finding.ports)) == ("shape-stray", {port, port.peer})


def test_swapped_uplinks_are_one_finding_with_the_swap(seeded):
    cluster, rng = seeded
    pairs = combinations(cluster.uplinks(), 2)
    a, b = rng.choice([(a, b) for a, b in pairs if a.node is not b.node and a.peer.node is not b.peer.node])
    cluster.swap(a.peer, b.peer)
    (finding,) = findings(cluster)
    assert (finding.check, set(finding.ports)) == ("shape-stray", {a, a.peer, b, b.peer})


def test_half_of_the_uplinks_is_an_error(seeded):
    cluster, rng = seeded
    uplinks = cluster.uplinks([leaf := rng.choice(cluster.leaves)])
    for port in [uplinks[0], *uplinks[2:]][: len(uplinks) // 2]:
        cluster.cut(port)
    assert [(finding.severity, finding.where) for finding in findings(cluster)] == [("error", leaf.name)]


@pytest.mark.parametrize(("tier", "words"), [("spines", "4 spine"), ("cores", "3 core")])
def test_an_absent_switch_is_one_finding(tier, words):
    cluster = three_tier(cores=3)
    cluster.remove(getattr(cluster, tier)[1])
    (finding,) = findings(cluster)
    assert f"of the {words} switches" in finding.what


@pytest.mark.parametrize("build", [rail_fabric, lambda: three_tier(leaves=2, rails=4)])
def test_a_unit_that_lacks_a_leaf_is_one_finding(build):
    cluster = build()
    cluster.remove(cluster.leaves[1])
    (finding,) = findings(cluster)
    assert (finding.check, finding.where) == ("shape-missing", "the unit of leaf01, leaf03, leaf04")


def test_a_small_pod_is_no_fault_unless_its_ports_show_the_loss():
    cluster = three_tier(cores=3)
    cluster.remove(cluster.leaves[1])
    assert findings(cluster) == []
    world = World(cluster.text())
    for port in world["spine08"].ports[1:]:
        if port.peer:
            world.network.unlink(port)
    assert "of the 4 spine switches" in world.json("audit", status=1)["findings"][0]["message"]
    assert {finding.severity for finding in outline_of(world.ib.discover()).irregular} <= {"info"}


def test_a_spine_that_most_leaves_lack_is_a_design_unless_their_links_fell():
    world = World(two_tier(leaves=8).text())
    for port in world["spine01"].ports[1:6]:
        world.network.unlink(port)
    assert outline_of(world.ib.discover()).irregular == []
    assert [finding.where for finding in world.ib.audit().findings] == ["spine01"]


def test_a_spine_without_uplinks_keeps_its_tier():
    cluster = three_tier()
    for port in cluster.uplinks(cluster.spines[:1]):
        cluster.cut(port)
    assert [(finding.severity, finding.where) for finding in findings(cluster)] == [("error", "spine01")]


def test_empty_leaves_hosts_on_spines_and_a_switch_of_another_design_are_no_fault():
    cluster = three_tier(cores=3)
    for port in cluster.leaves[0].linked_ports[:4]:
        cluster.cut(port)
    cluster.host("ufm", [cluster.spare_port(cluster.spines[5])])
    storage = cluster.switch("storage1", 8)
    cluster.connect(storage.port(1), cluster.spare_port(cluster.spines[0]))
    cluster.host("array", [storage.port(2)])
    assert list(map(len, shape_of(cluster.fabric()).tiers)) == [17, 16, 12]
    assert [(finding.severity, finding.where) for finding in findings(cluster)] == [("info", "storage1")]


def test_one_pod_may_hold_most_hosts():
    cluster = three_tier(pods=2, hosts=8)
    for leaf in cluster.leaves[4:]:
        for port in leaf.linked_ports[:7]:
            cluster.cut(port)
    assert shape_of(cluster.fabric()).roots == cluster.cores


def graph(pairs, has_hosts=lambda place: True):
    cluster, switches = Cluster(), {}
    for pair in pairs:
        for place in set(pair) - switches.keys():
            switches[place] = switch = cluster.switch(f"switch{len(switches)}", 36)
            for _ in range(2 if has_hosts(place) else 0):
                cluster.host(f"node{len(cluster.hosts)}", [cluster.spare_port(switch)])
        cluster.connect(*(cluster.spare_port(switches[place]) for place in pair))
    return cluster


def torus(*sizes):
    return graph(
        (place, (*place[:axis], (place[axis] + 1) % size, *place[axis + 1 :]))
        for place in product(*map(range, sizes))
        for axis, size in enumerate(sizes)
    )


def dragonfly():
    within = [((group, a), (group, b)) for group in range(5) for a, b in combinations(range(4), 2)]
    return graph(within + [((a, b - 1), (b, a)) for a, b in combinations(range(5), 2)])


def dragonfly_plus(islands):
    within = [((i, "leaf", a), (i, "spine", b)) for i in range(islands) for a in range(8) for b in range(4)]
    between = [((a, "spine", n), (b, "spine", n)) for a, b in combinations(range(islands), 2) for n in range(4)]
    return graph(within + between, lambda place: place[1] == "leaf")


def directors_as_leaves(boxes):
    """Half of each box's leaf chips hold both hosts and uplinks, so its spine chips hang below them."""
    within = [((i, "leaf", a), (i, "spine", b)) for i in range(boxes) for a in range(4) for b in range(3)]
    uplinks = [((i, "leaf", a), (boxes, "core", b)) for i in range(boxes) for a in range(2) for b in range(4)]
    return graph(within + uplinks, lambda place: place[1] == "leaf" and place[2] < 2)


NO_TREES = [(torus, (size,), "ring") for size in (3, 4, 5, 12)]
NO_TREES += [(torus, sizes, "grid") for sizes in [(3, 3), (4, 4), (5, 6)]]
NO_TREES += [(torus, (4, 4, 4), "other"), (directors_as_leaves, (4,), "other"), (dragonfly, (), "other")]
NO_TREES += [(dragonfly_plus, (islands,), "other") for islands in (2, 3, 5)]


@pytest.mark.parametrize(("build", "sizes", "kind"), NO_TREES)
def test_what_is_no_tree_gets_no_tree_findings(build, sizes, kind):
    cluster = build(*sizes)
    outline = outline_of(cluster.fabric())
    assert (outline.shape.kind, outline.shape.tiers, outline.irregular) == (kind, [], [])
    assert sum(map(len, outline.shape.rows())) == len(cluster.fabric().switches)


def test_roots_overrule_the_search():
    cluster = three_tier(pods=1)
    fabric = cluster.fabric()
    assert len(shape_of(fabric).tiers) == 2  # cores above one pod look like empty leaves
    for roots in (["core*"], ["CORE[01-04,05-07],core08"], [core.guid for core in cluster.cores], cluster.cores):
        assert shape_of(fabric, roots).roots == cluster.cores
    with pytest.raises(InputError, match="no switch is 'top1'"):
        shape_of(fabric, ["core*,top1"])
    with pytest.raises(InputError, match="no tree below these roots"):
        shape_of(fabric, ["leaf*"])


def test_the_command_gives_oversubscription():
    world = World(two_tier().text())
    document = world.json("shape", "--roots", "spine*")
    assert [document[key] for key in ("kind", "pods", "hosts", "rails")] == ["tree", 1, 48, None]
    leaves = {"name": "leaf", "switches": 6, "down_gbps": 9600, "up_gbps": 4800, "oversubscription": 2}
    assert document["tiers"][0] == leaves
    assert "no switch is" in world.json("audit", "--roots", "top", status=3)["failures"][0]["message"]


def checks(world, *args, status):
    return [finding["check"] for finding in world.json("audit", *args, status=status)["findings"]]


@pytest.mark.parametrize("name", ["leaf06", "spine06", "core02"])
def test_what_is_behind_a_silent_switch_is_unknown(name):
    world = World(three_tier(leaves=2, rails=4).text())
    world[name].silent = True
    assert not {"shape-missing", "shape-stray"}.intersection(checks(world, status=3))


def test_a_disabled_uplink_is_reported_once_with_its_state():
    world = World(two_tier().text())
    world.network.disable(world["leaf03"].ports[10])
    (finding,) = world.json("audit", status=1)["findings"]
    assert "port 10 (Disabled) to spine02" in finding["message"]


@pytest.mark.parametrize("option", ["--plan", "--baseline"])
def test_a_cable_that_the_plan_reports_is_not_reported_again(option, tmp_path):
    cluster = three_tier()
    (before := tmp_path / "before").write_text(cluster.text())
    cluster.cut(cluster.uplinks()[9])
    cluster.move(cluster.uplinks()[20].peer, cluster.spines[0])
    cluster.remove(cluster.spines[-2])
    assert len(findings(cluster)) == 3
    (after := tmp_path / "after").write_text(cluster.text())
    found = command("--json", "audit", "--from", str(after), option, str(before)).json["findings"]
    assert {finding["check"] for finding in found} == {"plan-missing", "plan-miswired"}


def test_a_plan_that_froze_a_fault_does_not_hide_it(tmp_path):
    cluster = two_tier()
    cluster.cut(cluster.uplinks()[0])
    (plan := Path(tmp_path, "plan")).write_text(cluster.text())
    assert checks(World(cluster.text()), "--plan", str(plan), status=1) == ["shape-missing"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tiers", "pods", "missing", "others"),
    [
        ("selene-compute", [204, 322, 140], {(7, 10): 22, (4, 10): 8, (8, 10): 2, (1, 1): 2}, (28, 29), ["info"]),
        ("selene-storage", [64, 64, 32], {(16, 16): 4}, (7, 9), []),
        ("topograph-example", [31, 9], {(31, 9): 1}, (12, 26), ["warning"]),
        ("ufm-director", [160, 160, 80], {(20, 20): 8}, (5, 5), []),
        ("loginoff", [6, 2], {(6, 2): 1}, (1, 1), []),
    ],
)
def test_real_dumps(name, tiers, pods, missing, others):
    fabric = read_fabric(shared(f"field/topologies/{name}.txt"))
    shape = shape_of(fabric)
    assert list(map(len, shape.tiers)) == tiers
    assert Counter((len(pod.lower), len(pod.upper)) for pod in shape.pods) == pods
    report = run_checks(fabric, AuditOptions())
    found = [each for f in report.findings if f.check.startswith("shape") for each in f.members or [f]]
    lacking = [int(finding.what.split()[2]) for finding in found if finding.what.startswith("it lacks")]
    assert (len(lacking), sum(lacking)) == missing
    assert [finding.severity for finding in found if not finding.what.startswith("it lacks")] == others


@pytest.mark.parametrize(
    ("name", "expected"),
    [("on-directors.net.gz", []), ("empty-racks.net.gz", []), ("grown.net.gz", []), ("wrong-port.net", ["port 8 to"])],
)
def test_the_reported_cases(name, expected):
    report = run_checks(read_fabric(shared(f"cases/shape/{name}")))
    faults = [finding.what for finding in report.findings if finding.severity != "info"]
    assert len(faults) == len(expected)
    assert all(words in what for words, what in zip(expected, faults, strict=True))


def faults_in(cluster):
    return [finding for finding in run_checks(cluster.fabric()).findings if finding.severity != "info"]


@pytest.mark.slow
@pytest.mark.parametrize(("designs", "count", "least_named"), [(DESIGNS, 1000, 0.98), (KEPT_ASIDE, 200, 0.85)])
def test_healthy_sites_raise_no_alarm_and_a_cut_uplink_is_named(designs, count, least_named):
    alarms, named = [], []
    for seed in range(count):
        cluster = site(seed, designs)
        if found := [finding.check for finding in faults_in(cluster) if finding.check != "duplicate-name"]:
            alarms.append(found)
        if not cluster.cuttable:
            continue
        port, far = cluster.cut(Random(seed).choice(cluster.cuttable))
        own = [finding for finding in findings(cluster) if finding.where == port.node.label and finding.cables]
        named.append(bool(own))
        if own and not found:
            (cable,) = own[0].cables
            assert cable.a in (port, port.node) and cable.b in (far, far.node, None), cluster.design
    assert not any("shape-stray" in checks for checks in alarms)
    assert len(alarms) <= count / 100
    assert sum(named) >= least_named * len(named)


def test_leaves_of_directors_are_counted_however_many_are_short():
    """Each lacks a cable of its own, so a third of them make no design."""
    rng = Random(1)
    cluster = Site(rng)
    boxes = [_director(cluster, number, 40, True) for number in range(3)]
    leaves = cluster.racks(36, 4)
    for leaf, lines in product(leaves, boxes):
        for _ in range(6):
            cluster.cable(leaf, rng.choice(lines))
    cluster.finish()
    short = rng.sample(leaves, 13)
    for leaf in short:
        cluster.cut(rng.choice(cluster.uplinks([leaf])))
    assert {finding.where for finding in findings(cluster)} == {leaf.label for leaf in short}


def test_a_directors_chips_are_judged_among_themselves():
    cluster = Site(Random(1))
    lines = _director(cluster, 1, 6, True)
    cluster.deal(cluster.racks(6, 4), lines, 6)
    cluster.finish().cut(cluster.uplinks(lines[2:3])[0])
    assert [finding.where for finding in findings(cluster)] == [lines[2].label]


def test_a_working_cable_that_mends_no_gap_is_left_alone():
    cluster = two_tier()
    cluster.connect(*map(cluster.spare_port, cluster.leaves[:2]))
    cluster.cut(cluster.uplinks(cluster.leaves[:1])[1])
    found = findings(cluster)
    assert [(each.check, each.severity) for each in found] == [("shape-missing", "warning"), ("shape-stray", "info")]
    assert "ull" not in found[1].advice


def test_where_many_cables_would_be_stray_the_design_was_misread():
    cluster = two_tier(leaves=12, parallel=2)
    for near, far in zip(cluster.leaves[:2], cluster.leaves[2:4], strict=True):
        cluster.swap(cluster.uplinks([near])[0].peer, cluster.uplinks([far])[-1].peer)
    assert [(finding.check, finding.severity) for finding in findings(cluster)] == [("shape-stray", "info")]


def test_a_silent_host_hides_no_missing_uplink():
    world = World(two_tier().text())
    world["node010"].silent = True
    world.network.unlink(world["leaf02"].ports[10])
    assert "shape-missing" in checks(world, status=3)
