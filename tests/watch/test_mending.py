"""A monitor reads again only what has changed, and must then know what a discovery would."""

from random import Random
from types import SimpleNamespace

import pytest

from benchmarks.fattree import fattree
from ibmad import Monitor
from ibmad.audit import run_checks
from ibmad.watch import pace
from ibmad.wire.mad import Method, MgmtClass
from ibmad.wire.rates import EDR, Rate
from ibmad.wire.sa import LinkRecord, NodeRecord, PathRecord, PortInfoRecord
from ibmad.wire.sa_frame import SaHeader
from tests.procedures.discovery.test_quick import SITE, smps, walked
from tests.support.mishaps import OF_LINKS, change_lid, facts, hang_host, hang_switch, holes, share_lid
from tests.support.world import World


def later(monitor, seconds=1):
    monitor.ib.pause(seconds)
    return monitor.sample()


def whole_tables(world):
    """The requests for all nodes, ports or links, or for the paths to all."""
    asked = [SaHeader.parse(mad) for _, mad in world.transport.sent if mad[1] == MgmtClass.SUBN_ADM]
    tables = [header for header in asked if header.method == Method.GET_TABLE]
    of_topology = {kind.ATTRIBUTE_ID for kind in (NodeRecord, PortInfoRecord, LinkRecord)}
    return [
        header
        for header in tables
        if header.attribute_id == PathRecord.ATTRIBUTE_ID
        or (header.attribute_id in of_topology and not header.component_mask)
    ]


def cost(world, monitor):
    world.transport.sent.clear()
    sample = later(monitor)
    assert whole_tables(world) == []
    return len(smps(world)), sample


def links_to_try(network):
    """A far host's, the last between switches, and the two that most directed routes begin with."""
    leaf = network.origin.peer.node
    first = next(port for port in leaf.ports if port.peer and port.peer.node.is_switch)
    second = next(port for port in first.peer.node.ports[::-1] if port.peer)
    ports = [port for node in network.nodes if node.is_switch for port in node.ports if port.peer]
    host = next(port for port in ports[::-1] if not port.peer.node.is_switch)
    return [host, next(port for port in ports[::-1] if port.peer.node.is_switch), first, second]


@pytest.mark.parametrize("audited", [False, True])
@pytest.mark.parametrize("notices", [False, True])
@pytest.mark.parametrize("size", [4, pytest.param(12, marks=pytest.mark.slow)])
def test_one_link_costs_at_most_200_smps(size, notices, audited):
    world = World(fattree(size))
    monitor = Monitor(world.ib, notices=notices, audited=audited)
    monitor.sample()
    quiet, sample = cost(world, monitor)
    count = len(sample.fabric.links())
    for port in links_to_try(world.network):
        far, rate = port.peer, port.rate
        world.network.unlink(port)
        spent, sample = cost(world, monitor)
        assert (len(sample.fabric.links()), sample.fabric.complete) == (count - 1, True)
        assert spent <= quiet + 200
        world.network.link(port, far, rate)
        spent, sample = cost(world, monitor)
        assert (len(sample.fabric.links()), sample.fabric.complete) == (count, True)
        assert spent <= quiet + 200
        assert all(port.counters for port in sample.fabric.ports())
        assert sum(sample.rates(port) is None for port in sample.fabric.ports()) <= 2


def verdict(fabric):
    return sorted((finding.check, finding.severity, finding.where) for finding in run_checks(fabric).findings)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 120), marks=pytest.mark.slow)])
def test_after_any_changes_it_knows_what_a_walk_finds(seeds):
    for seed in seeds:
        random, world = Random(seed), World(SITE)
        audited = random.random() < 0.5
        monitor = Monitor(world.ib, notices=random.random() < 0.5, audited=audited)
        monitor.sample()
        for _ in range(5):
            for mishap in random.choices([*OF_LINKS * 3, hang_host, hang_switch, change_lid, share_lid], k=2):
                mishap(world.network, random)
                world.network.changed()
            later(monitor)
            known = later(monitor).fabric
            walk = world.ib.sweep() if audited else walked(world, counters=True)
            assert facts(known) == facts(walk), seed
            assert holes(known) == holes(walk), seed
            assert not audited or verdict(known) == verdict(walk), seed


def test_the_earlier_samples_topology_stays_as_it_was(small):
    monitor = Monitor(small.ib)
    earlier = monitor.sample().fabric
    before = facts(earlier)
    small.network.unlink(small["leaf2"].ports[7])
    assert facts(later(monitor).fabric) != before == facts(earlier)


def test_a_hole_is_tried_again_by_itself():
    world = World(fattree(8))
    host = links_to_try(world.network)[0].peer.node
    host.silent = True
    monitor = Monitor(world.ib)
    monitor.sample()
    quiet, sample = cost(world, monitor)
    assert (sample.fabric.complete, sample.discovery_seconds) == (False, None)
    host.silent = False
    world.ib.pause(30)
    spent, sample = cost(world, monitor)
    assert sample.fabric.complete
    assert spent < quiet + 20


@pytest.mark.parametrize("hosts", [None, "gpu[001-006]"])
def test_a_change_costs_the_sa_no_table(hosts):
    world = World(SITE)
    monitor = Monitor(world.ib, hosts=hosts)
    links = monitor.sample().fabric.links()
    cut = next(link for link in links if link.b.node.is_switch)
    world.network.unlink(world[cut.a.node.name].ports[cut.a.number])
    for _ in range(2):
        _, sample = cost(world, monitor)
    assert sample.fabric.complete
    assert str(cut) not in map(str, sample.fabric.links())


def test_a_virtual_function_asks_the_sa_of_few_nodes_and_still_sees_a_lid_move():
    world = World(fattree(8))
    world.transport.has_smi = False
    first, second = (node.ports[1] for node in [node for node in world.network.nodes if not node.is_switch][-2:])
    first.counters["port_xmit_data"], second.counters["port_xmit_data"] = 3, 4000
    monitor = Monitor(world.ib)
    monitor.sample()
    cost(world, monitor)
    assert sum(mad[1] == MgmtClass.SUBN_ADM for _, mad in world.transport.sent) < 100
    first.lid, second.lid = second.lid, first.lid
    world.network.changed()
    seen = {port.guid: port.counters.port_xmit_data for port in later(monitor).fabric.ports()}
    assert (seen[first.guid], seen[second.guid]) == (3, 4000)


@pytest.mark.parametrize(("given", "seconds"), [((), 8), (("--interval", "3"), 3)])
def test_tops_pace_follows_the_fabrics_size_unless_it_is_given(small, monkeypatch, given, seconds):
    waits = []
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setattr(pace, "PORTS_A_SECOND", 2)  # it has 16 linked ports
    monkeypatch.setattr("ibmad_cli.commands.top.listening", lambda listen: waits.append)
    assert small.run("top", "--count", "2", *given).status == 0
    assert waits == [seconds] * 2


def test_a_small_fabric_is_swept_every_two_seconds(small):
    assert pace.usual_interval(small.ib.discover()) == 2


def test_a_speed_that_changes_without_a_trace_is_seen_by_the_probes(small):
    monitor, uplink = Monitor(small.ib), small["leaf2"].ports[8]
    monitor.sample()
    uplink.rate = uplink.peer.rate = Rate(4, EDR)
    assert [str(link.rate) for link in later(monitor).fabric.links()].count("4xEDR") == 1


def test_a_jobs_host_may_get_a_lid_beyond_the_tables_old_end(small):
    small.ib.always_walks = True
    monitor = Monitor(small.ib, hosts="host[1,4]")
    monitor.sample()
    small["host4"].ports[1].lid = 500
    small.network.changed()
    later(monitor)
    fabric = later(monitor).fabric
    assert (fabric.complete, fabric.hosts[1].ports[1].lid) == (True, 500)
