"""Hosts that are asked for by name, against what the simulated fabric really holds."""

from itertools import combinations
from random import Random

import pytest

from ibmad.sim import sa
from tests.support.clusters import rail_fabric
from tests.support.mishaps import MISHAPS, hang_switch, leave_armed, share_guid
from tests.support.world import World

SITE = rail_fabric(units=2, rails=2, hosts=4, spines=3).text()
HOSTS = [f"gpu{number:03}" for number in range(1, 9)]
JOB = "gpu[002,006]"


def adapters(world, host):
    return [node for node in world.network.nodes if node.name.split()[0] == host]


def reachable(world):
    """The nodes that answer a directed route."""
    seen, edge = {world.network.origin.node}, [world.network.origin]
    while edge:
        far = edge.pop().peer
        if far and far.node not in seen and not far.node.silent:
            seen.add(far.node)
            edge += far.node.ports[1:] if far.node.is_switch else []
    return seen


def checks(report):
    return {finding.check for finding in report.findings}


@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 200), marks=pytest.mark.slow)])
def test_a_host_is_found_whole_or_the_reading_is_incomplete(seeds):
    complete = 0
    for seed in seeds:
        random, world = Random(seed), World(SITE)
        if random.random() < 0.5:
            sa.lag(world.network)
        for mishap in random.choices([*MISHAPS, hang_switch], k=random.randint(1, 3)):
            mishap(world.network, random)
            world.network.changed()
        for host in HOSTS:
            result = world.run("--json", "portinfo", host)
            if result.status == 0:
                complete += 1
                really = [node for node in adapters(world, host) if node in reachable(world)]
                assert all(node.name in result.out for node in really), (seed, host)
    assert complete > len(seeds) * len(HOSTS) / 2


@pytest.mark.parametrize("parallel", [1, 2])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_no_host_is_called_whole_that_has_an_adapter_behind_a_hung_leaf(count, parallel):
    site = rail_fabric(units=3, rails=2, hosts=4, spines=3, parallel=parallel).text()
    for hung in combinations(range(2, 7), count):
        world = World(site)
        world.ib.always_walks = True
        for number in hung:
            world[f"leaf{number:02}"].silent = True
        reading = world.ib.find_all("gpu002")
        if 2 in hung:
            assert not reading.complete, hung
        elif count == 1:
            assert reading.complete, hung


@pytest.mark.parametrize("holder", [("gpu002", 0), ("gpu003", 0), ("gpu006", 0)])
def test_a_shared_lid_in_a_job_is_named_and_blames_no_working_route(holder):
    world, (host, rail) = World(SITE), holder
    adapters(world, "gpu002")[1].ports[1].lid = adapters(world, host)[rail].ports[1].lid
    world.network.changed()
    found = checks(world.ib.audit(hosts=JOB))
    assert "duplicate-lid" in found
    assert "route-dead-end" not in found


def test_a_job_sees_an_uplink_go_before_the_manager_does():
    def audit(*, walks):
        world = World(rail_fabric(units=3, rails=2, hosts=4, spines=3).text())
        sa.lag(world.network)
        world.network.unplug(world["leaf03"].ports[5])
        world.ib.always_walks = walks
        return checks(world.ib.audit(hosts=JOB))

    assert "shape-missing" in audit(walks=False)
    assert audit(walks=False) == audit(walks=True)


@pytest.mark.parametrize("seed", range(50))
def test_a_job_is_audited_though_shared_guids_make_the_sas_links_contradict_each_other(seed):
    random, world = Random(seed), World(SITE)
    for _ in range(2):
        share_guid(world.network, random)
        world.network.changed()
    report = world.ib.audit(hosts=JOB)
    assert "duplicate-guid" in {item.check for item in (*report.findings, *report.not_checked)}


@pytest.mark.parametrize("seed", range(10))
def test_a_link_that_is_not_active_is_listed_alike_with_and_without_a_walk(seed):
    world = World(SITE)
    leave_armed(world.network, Random(seed))
    world.network.changed()
    assert world.run("--json", "links", "--down") == world.run("--json", "--walk", "links", "--down")
