"""A job is never OK for what was not read, or for a host that is not whole."""

import random
from collections import Counter
from itertools import permutations

import pytest

import ibmad
from ibmad.fabric.model import Port
from ibmad.fabric.plan.model import End, Plan, planned_cables
from ibmad.wire.adaptive import ARInfo
from ibmad.wire.rates import EDR, HDR, Rate
from tests.support.clusters import rail_fabric, three_tier
from tests.support.outside import shared
from tests.support.world import World, command

ONE_HOST = (
    *(("top", "--count", 1, "--interval", 0.1, "--hosts"), ("links", "--hosts"), ("portcounters", "--hosts")),
    *(("links",), ("portcounters",), ("portcounters", "--interval", 1), ("portinfo",), ("ping", "--count", 1)),
)


@pytest.fixture
def world():
    return World(rail_fabric().text())


def found(report):
    return [(finding.check, finding.severity) for finding in report.findings]


def switch_off(world, name):
    for port in world[name].ports[1:]:
        if port.peer:
            world.network.unlink(port)


def route_adaptively(world):
    for node in world.network.nodes:
        node.ar_info = ARInfo(enabled=True)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("audit --from jobs/silent-leaf.json.gz --hosts gpu[007-012]", 3, "gpu[007-012]"),
        ("audit --sim site/dead-rail.net --hosts gpu03", 1, "it has 3 links where similar hosts have 4"),
        ("audit --sim site/dead-rail.net --hosts gpu03 --plan site/plan.csv", 2, "gpu03"),
        ("audit --sim site/dead-rail.net --hosts gpu04 --plan site/plan.csv", 0, "nothing found"),
        ("cable --sim site/dead-rail.net gpu03", 1, "fewer adapters"),
        ("cable --from site/dead-rail.net gpu03", 1, "fewer adapters"),
        ("audit --sim site/leaf-off.net --hosts gpu[01-08]", 1, "these 8 hosts each have 3 links"),
        ("audit --sim site/leaf-off.net --hosts gpu[01-08] --plan site/plan.csv", 2, "is not in the fabric"),
        ("audit --sim site/leaf-off.net --hosts gpu[09-16] --plan site/plan.csv", 0, "nothing found"),
    ],
)
def test_the_reported_cases(arguments, status, words):
    result = command(*(shared(f"cases/{word}") if "/" in word else word for word in arguments.split()))
    assert result.status == status, result.out
    assert words in " ".join((result.out + result.err).split())


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["silent", "unplugged", "silent leaf", "absent leaf"])
@pytest.mark.parametrize("arguments", [*ONE_HOST, ("cable",), ("cable", "--hosts"), ("audit", "--hosts")])
def test_no_command_takes_a_short_host_for_whole(world, fault, arguments):
    assert world.run(*arguments, "gpu011").status == 0
    adapter = world["gpu011 mlx5_2"]
    leaf = adapter.ports[1].peer.node
    if fault == "unplugged":
        world.network.unplug(adapter.ports[1])
    elif fault == "absent leaf":
        switch_off(world, leaf.name)
    else:
        (adapter if fault == "silent" else leaf).silent = True
    result = world.run(*arguments, "gpu011")
    if fault == "silent leaf" and result.status == 0:
        assert "gpu011 mlx5_2" in result.out  # the leaf still forwards by LID, so all was read
        return
    is_a_verdict = arguments[0] in ("audit", "cable") and "silent" not in fault
    assert (result.status, "gpu011" in result.out + result.err) == (1 if is_a_verdict else 3, True)
    assert world.run(*arguments, "gpu020").status == 0


def test_a_host_that_is_built_with_fewer_adapters_is_whole():
    cluster = rail_fabric()
    for name in list(cluster.hosts)[::4]:
        for adapter in cluster.hosts[name][1:]:
            cluster.remove(adapter)
    assert World(cluster.text()).run("portcounters", "gpu005").status == 0


def test_an_adapter_without_its_hosts_name_is_not_taken_for_missing(world):
    world["gpu011 mlx5_2"].description = b"MT4123 ConnectX6 Mellanox Technologies"
    assert found(world.ib.audit(hosts="gpu011")) == [("unreachable", "unknown")]


def test_the_sa_is_not_trusted_where_a_partition_hides_adapters(world):
    for adapter in (node for node in world.network.nodes if not node.is_switch):
        adapter.ports[1].p_keys = (0x7FFF, 0x8001 if adapter.name.endswith("mlx5_0") else 0x8002)
    assert len(world.json("sa", "NodeRecord", "node_type=1")["records"]) == 24
    assert len(world.ib.sweep_job("gpu011").hosts) == len(world.json("portinfo", "gpu011")["ports"]) == 4


def test_hosts_behind_our_own_silent_leaf_are_unknown(world):
    world.network.origin.peer.node.silent = True
    report = world.ib.audit(hosts="gpu[010-012]")
    assert (found(report), report.complete, report.fabric.absent) == ([("unreachable", "unknown")], False, [])


def test_a_silent_leaf_of_the_only_unit_is_not_passed_over():
    """No host has all its adapters then, so none looks short."""
    world = World(rail_fabric(units=1).text())
    world["leaf03"].silent = True
    assert world.ib.audit(hosts="gpu[002-003]").status == 3


@pytest.mark.parametrize("standard", ["plan", "baseline"])
def test_a_plan_or_a_baseline_shows_what_all_hosts_lack(standard):
    world = World(rail_fabric(units=1).text())
    before = world.ib.sweep()
    options = ibmad.AuditOptions(**{standard: Plan(planned_cables(before)) if standard == "plan" else before})
    assert world.ib.audit(options, hosts="gpu[002-003]").status == 0
    switch_off(world, "leaf03")
    assert found(world.ib.audit(options, hosts="gpu[002-003]")) == [("plan-missing", "error")]


def test_a_plans_faults_elsewhere_set_no_status(world):
    options = ibmad.AuditOptions(plan=Plan(planned_cables(world.ib.sweep())))
    world.network.unplug(world["gpu012 mlx5_1"].ports[1])  # on the job's leaf
    switch_off(world, "leaf12")
    assert world.ib.audit(options, hosts="gpu[010-011]").findings == []
    switch_off(world, "spine02")
    assert found(world.ib.audit(options, hosts="gpu[010-011]")) == [("plan-missing", "error")]


def test_a_lone_link_is_held_against_the_links_of_other_hosts():
    world = World(three_tier().text())
    port = world["node017"].ports[1]
    port.rate = port.peer.rate = Rate(4, EDR)
    port.peer.best = Rate(4, HDR)
    assert found(world.ib.audit(hosts="node017")) == found(world.ib.audit()) == [("link-speed", "error")]


def shortest_paths(start, goal):
    """Each as the ports that it leaves by, with its share if every switch spreads evenly."""
    hops = {goal.peer.node: 0}
    for switch in (queue := list(hops)):
        for port in switch.linked_ports:
            if port.peer.node.is_switch and port.peer.node not in hops:
                hops[port.peer.node] = hops[switch] + 1
                queue.append(port.peer.node)

    def onward(switch):
        if not hops[switch]:
            return [([goal.peer], 1)]
        ways = [port for port in switch.linked_ports if hops.get(port.peer.node) == hops[switch] - 1]
        return [([port, *rest], share / len(ways)) for port in ways for rest, share in onward(port.peer.node)]

    return [([start, *ports], share) for ports, share in onward(start.peer.node)]


@pytest.mark.parametrize("seed", range(5))
def test_without_tables_every_shortest_path_is_covered(seed):
    rng = random.Random(seed)
    cluster = three_tier(parallel=2)
    for _ in range(6):
        cluster.cut(rng.choice(cluster.uplinks([*cluster.leaves, *cluster.spines])))
    names = rng.sample(sorted(cluster.hosts), 6)
    expected = Counter()
    for a, b in permutations([cluster.hosts[name][0].ports[1] for name in names], 2):
        for ports, share in shortest_paths(a, b):
            expected.update({(port.node.guid, port.number): share for port in ports})
    paths = ibmad.job_part(cluster.fabric(), names).paths
    assert {(port.node.guid, port.number) for port in paths} == set(expected)
    assert all(-1e-6 < count - expected[port.node.guid, port.number] < 1 for port, count in paths.items())


def test_adaptive_routing_covers_links_that_the_tables_do_not_name():
    world = World(three_tier().text())
    job = "node[001,017]"
    static = {(port.node.guid, port.number) for port in world.ib.sweep_job(job).ports()}
    spare = next(port for port in world["leaf05"].ports[5:9] if (port.node.guid, port.number) not in static)
    spare.best = spare.peer.best = spare.rate
    spare.rate = spare.peer.rate = Rate(1, HDR)
    assert world.ib.audit(hosts=job).status == 0
    route_adaptively(world)
    assert found(world.ib.audit(hosts=job)) == [("link-width", "error")]
    world.run("snapshot", "--routes", "adaptive.json")
    assert command("audit", "--from", "adaptive.json", "--hosts", job).status == 2


def test_under_adaptive_routing_a_silent_spine_is_unknown_but_another_host_is_not(world):
    route_adaptively(world)
    world["gpu012 mlx5_0"].silent = True
    assert world.ib.audit(hosts="gpu[010,020]").status == 0
    world["spine04"].silent = True
    assert set(found(world.ib.audit(hosts="gpu[010,020]"))) == {("unreachable", "unknown")}


def spoil(world, rng):
    """Silences, unplugs or slows one part, which may be our own."""
    node = rng.choice([node for node in world.network.nodes if node.is_switch == (rng.random() < 0.6)])
    port = rng.choice([port for port in node.ports[1:] if port.peer])
    fault = rng.choice(["silence", "unplug", "switch off", "narrow", "slow"])
    if fault == "silence":
        node.silent = True
    elif fault == "unplug":
        world.network.unplug(port)
    elif fault == "switch off":
        switch_off(world, node.name)
    else:
        for end in rng.choice([(), (port,), (port, port.peer)]):
            end.best = port.rate
        port.rate = port.peer.rate = Rate(1, HDR) if fault == "narrow" else Rate(4, EDR)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200))
def test_a_job_is_not_ok_where_the_whole_audit_finds_something_on_it(seed):
    rng = random.Random(seed)
    cluster = rng.choice([rail_fabric(units=rng.randint(2, 3), hosts=4), three_tier(2, 2, 2, hosts=3, rails=2)])
    world = World(cluster.text())
    if rng.random() < 0.5:
        route_adaptively(world)
    if rng.random() < 0.2:
        world.network.sm = None
    hosts = rng.sample(sorted(cluster.hosts), rng.randint(1, 5))
    options = ibmad.AuditOptions(plan=Plan(planned_cables(cluster.fabric())) if rng.random() < 0.3 else None)
    used = {(port.node.guid, port.number) for port in world.ib.sweep_job(hosts).ports()}
    spoil(world, rng)
    whole, job = world.ib.audit(options), world.ib.audit(options, hosts=hosts)

    def is_on_job(place):
        name = place.name if isinstance(place, End) else place.node.name
        return name.partition(" ")[0] in hosts or (isinstance(place, Port) and (place.node.guid, place.number) in used)

    faults = [finding for finding in whole.findings if finding.severity != "info"]
    if any(is_on_job(place) for finding in faults for place in finding.ports):
        assert job.status != 0, [finding.message for finding in faults]
    errors = [{finding.check for finding in report.findings if finding.severity == "error"} for report in (job, whole)]
    assert errors[0] <= errors[1]
