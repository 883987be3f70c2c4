"""What a name costs, in every command that takes one."""

import shlex
from unittest import mock

import pytest

from ibmad.procedures.discovery import Walk
from tests.support.clusters import rail_fabric
from tests.support.world import World

READS = [
    "portinfo {host}",
    "portcounters {host}",
    "portcounters {host} --interval 1",
    "portcounters {leaf} 3",
    "links {host}",
    "links {leaf} --down",
    "cable {host}",
    "cable {leaf} 3 --verify 20",
    "cable {leaf} 3 --interval 1",
    "trace {host} {other}",
    "trace {host} {other} --interval 1",
    "ping {host} --count 2",
    "smp NodeInfo {host}",
    "perf PortCounters {host}",
    "cc CongestionInfo {host}",
    "dm ClassPortInfo {host}",
    "partitions {host}",
    "inventory {host}",
    "bbm serial {leaf}",
    "bbm bkey {leaf}",
    "bbm vpd-read {leaf} --device 0xa0 --offset 0 --length 4",
    "audit --hosts {host},{other}",
    "portcounters --hosts {host},{other}",
    "cable --hosts {host},{other}",
    "top --count 2 --interval 0.1 --hosts {host},{other}",
]
LISTINGS = ["routes {leaf}", "nodes --hosts {host}", "discover", "links", "shape", "plan", "portcounters --all"]
CHANGES = [
    "port disable {leaf} 3 --dry-run",  # after the prompt, it looks again at what the link's loss cuts off
    "port enable {leaf} 3 --yes",
    "port reset {leaf} 3 --yes",
    "port set {leaf} 3 --width 1x --dry-run",
    "portcounters {leaf} 3 --reset --yes",
    "cable {leaf} 3 --reset --yes",
    "bbm bkey {leaf} --set 5 --yes",
    "bbm vpd-write {leaf} --device 0xa0 --offset 0x100 --hex 00 --yes",
]
TEXT = rail_fabric(units=2, rails=8, hosts=4, spines=1).text()


def cost(line, *, sa):
    """The discoveries that it makes, the MADs that it sends, and how many of those discoveries are plain walks."""
    world = World(TEXT)
    if not sa:
        world.network.sm = None
    with mock.patch.object(Walk, "run", autospec=True, side_effect=Walk.run) as run:
        result = world.run(*shlex.split(line.format(host="gpu003", other="gpu007", leaf="leaf02")))
    assert "no node" not in result.err
    return run.call_count, len(world.transport.sent), sum(type(call.args[0]) is Walk for call in run.call_args_list)


@pytest.mark.slow
@pytest.mark.parametrize("line", [*READS, "sa PathRecord slid={leaf} 'dlid={other} mlx5_0'"])
def test_where_an_sa_answers_a_read_does_not_discover(line):
    assert cost(line, sa=True)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("line", READS + LISTINGS + CHANGES)
def test_without_an_sa_one_discovery_is_enough(line):
    assert cost(line, sa=False)[0] == 1


@pytest.mark.parametrize("line", [*LISTINGS, "top --count 2 --interval 0.1", "exporter --once"])
def test_what_needs_only_the_topology_takes_it_from_the_sa(line):
    assert cost(line, sa=True)[::2] == (1, 0)


@pytest.mark.parametrize("line", [*CHANGES, "audit", "snapshot saved.json"])
def test_changes_and_the_audit_walk_once(line):
    assert cost(line, sa=True)[::2] == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("line", [*READS, *LISTINGS])
def test_with_walk_every_read_walks_once(line):
    assert cost(f"{line} --walk", sa=True)[::2] == (1, 1)


def test_a_host_of_eight_adapters_is_found_and_read_in_50_mads():
    assert cost("portinfo {host}", sa=True)[1] <= 50
