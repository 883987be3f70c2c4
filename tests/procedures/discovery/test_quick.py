"""The topology from the SA's tables must be a walk's. tests/witnesses/test_quick_ibsim.py asks OpenSM."""

from collections import Counter
from random import Random

import pytest

from benchmarks.fattree import fattree
from ibmad import connect
from ibmad.procedures.discovery.quick import HEAD_START
from ibmad.sim import sa
from ibmad.wire.mad import MgmtClass
from ibmad.wire.smp import NodeInfo
from tests.support.clusters import rail_fabric
from tests.support.mishaps import MISHAPS, facts, holes
from tests.support.outside import shared
from tests.support.world import World

SITE = rail_fabric(units=2, rails=2, hosts=4, spines=3).text()


def walked(world, **how):
    world.ib.always_walks = True
    try:
        return world.ib.discover(**how)
    finally:
        world.ib.always_walks = False


def smps(world):
    return [header for header in world.transport.headers() if header.mgmt_class & 0x7F == MgmtClass.SUBN]


def crossings(world):
    return sum(header.attribute_id == NodeInfo.ATTRIBUTE_ID for header in smps(world))


def catch_up_at(world, count):
    """The manager ends its sweep, and clears the flags, when so many more MADs have been sent."""
    due = len(world.transport.sent) + count

    def tamper(to, mad, reply):
        if len(world.transport.sent) >= due and world.network.sm_work.tables is not None:
            sa.catch_up(world.network)
        return reply

    world.transport.tamper = tamper


def test_an_untouched_fabric_takes_two_smps_a_node_and_one_more_a_switch():
    world = World(fattree(8))
    quick = world.ib.discover()
    assert len(smps(world)) == 2 * len(quick.nodes) + len(quick.switches) + 2  # the first two nodes' NodeInfo
    assert quick.complete
    assert facts(quick) == facts(walked(world))


def test_counters_are_a_walks(demo):
    def errors(fabric):
        return {(port.node.guid, port.number): port.counters.errors for port in fabric.counted_ports()}

    assert errors(demo.ib.discover(counters=True)) == errors(walked(demo, counters=True))


def without_states(fabric):
    """A manager makes links Active while they are being read, whoever reads them."""
    nodes, count = facts(fabric)
    return {
        node: {number: (*port[:2], *port[3:]) for number, port in ports.items()} for node, ports in nodes.items()
    }, count


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 600), marks=pytest.mark.slow)])
def test_the_quick_way_and_the_walk_agree_whatever_has_happened(seeds):
    tally = Counter()
    for seed in seeds:
        random, world = Random(seed), World(SITE)
        manager = random.choice(["keeps up", "stuck", "in mid-sweep"])
        if manager != "keeps up":
            sa.lag(world.network)
        for mishap in random.choices(MISHAPS, k=random.randint(1, 4)):
            mishap(world.network, random)
            world.network.changed()
        if manager == "in mid-sweep":
            catch_up_at(world, random.randrange(60))
        quick = world.ib.discover()
        tally[manager] += crossings(world) < len(quick.links())
        walk = walked(world)
        told = without_states if manager == "in mid-sweep" else facts
        assert told(quick) == told(walk), seed
        assert holes(quick) == holes(walk), seed
    assert min(tally.values()) > len(seeds) / 25  # it did not just walk, though a sweep that finds changes makes it


@pytest.mark.parametrize("moment", range(5, 30, 3))
def test_tables_that_went_stale_before_the_flags_were_read_are_not_believed(moment):
    world = World(SITE)
    sa.lag(world.network)
    spines = [node for node in world.network.nodes if "spine" in node.name]
    world.network.unplug(next(port for port in spines[-1].ports[::-1] if port.peer))
    catch_up_at(world, moment)
    assert facts(world.ib.discover()) == facts(walked(world))


def test_only_flagged_switches_are_walked():
    world = World(fattree(8))
    sa.lag(world.network)
    world.network.unplug(world.network.origin.peer.node.ports[8])
    quick = world.ib.discover()
    assert crossings(world) <= 2 + 2 * 8
    assert facts(quick) == facts(walked(world))


@pytest.mark.parametrize("trouble", ["dead", "busy", "wants its key"])
def test_an_sa_that_does_not_answer_delays_the_walk_little(trouble):
    world = World(SITE)
    walk, seconds = walked(world), world.transport.now()
    if trouble == "dead":
        world.transport.tamper = lambda to, mad, reply: None if mad[1] == MgmtClass.SUBN_ADM else reply
    world.network.sa_busy_until = 60 if trouble == "busy" else 0
    world.network.sa_enhanced_trust = trouble == "wants its key"
    assert facts(world.ib.discover()) == facts(walk)
    assert world.transport.now() < 2 * seconds + 1.2 * HEAD_START


def test_a_hung_host_is_waited_for_once(small):
    small["host4"].silent = True
    (failure,) = small.ib.discover().failures
    assert (str(failure.ports[0]), failure.beyond) == ("leaf2 port 2", True)
    assert small.transport.now() < 2.1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hwloc-plafrim-ports", "loginoff", "topograph-example", "ufm-director"])
def test_real_clusters_come_out_the_same_with_fewer_smps(name):
    with connect(sim=shared(f"field/topologies/{name}.txt")) as ib:
        quick = ib.discover()
        few = ib.stats.classes["Subn"].sent
        ib.always_walks = True
        assert facts(quick) == facts(ib.discover())
        assert few < ib.stats.classes["Subn"].sent - few
