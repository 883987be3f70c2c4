"""UFM's enhanced trust model, under which the SA drops most requests that lack its key."""

import shlex

import pytest

from ibmad.sim.multicast import SimGroup, ipoib_group
from ibmad.wire.addressing import Gid
from ibmad.wire.mad import MgmtClass
from tests.procedures.locating.test_name_costs import CHANGES, LISTINGS, READS
from tests.procedures.sa.test_service_levels import with_levels
from tests.support.clusters import rail_fabric
from tests.support.world import World

TEXT = rail_fabric(units=2, rails=2, hosts=12, spines=2).text()
KEY, WRONG_KEY = "--sa-key 1", "--sa-key 7"
NEED_NO_KEY = [
    *READS,
    *LISTINGS,
    *CHANGES,
    "audit",
    "audit --routes",
    "audit --hosts gpu[001-020]",
    "portcounters gpu[001-020]",
    "portcounters --all",
    "portcounters {guid}",
    "portcounters {gid}",
    "exporter --once",
    "top --count 3 --interval 0.1",
    "sa ClassPortInfo",
    "sa PathRecord slid={leaf} dlid={guid}",
]
NEED_THE_KEY = ["multicast", "audit --multicast", "snapshot - --multicast", "sa NodeRecord", "sa NodeRecord lid={leaf}"]


def run(line, key="", *, guarded=True, virtual=False, joined=True):
    """The result, the seconds on the simulator's clock, and the requests that went on a wrong SL."""
    world = World(TEXT)
    world.network.sa_enhanced_trust, world.transport.has_smi = guarded, not virtual
    hosts = [node.ports[1] for node in world.network.nodes if not node.is_switch]
    broadcast = ipoib_group(hosts if joined else ())
    other = SimGroup(broadcast.settings.replace(mgid=Gid("ff12::1"), mlid=0xC001), hosts[:3])
    world.network.groups[:] = [broadcast, other]
    world.network.changed()
    levels = with_levels(world)
    guid = world["gpu005 mlx5_1"].ports[1].guid
    names = {"host": "gpu003", "other": "gpu007", "leaf": "leaf02", "guid": f"{guid:#018x}"}
    result = world.run(*shlex.split(line.format(**names, gid=Gid.of(0xFE80 << 48, guid))), *key.split())
    general = [to for to, mad in world.transport.sent if mad[1] & 0x7F not in (MgmtClass.SUBN, MgmtClass.SUBN_ADM)]
    return result, world.transport.now(), [to for to in general if to.sl != levels[to.lid]]


@pytest.mark.slow
@pytest.mark.parametrize("line", NEED_NO_KEY + NEED_THE_KEY)
def test_the_key_makes_all_work_and_its_lack_costs_under_two_seconds(line):
    usual, usual_seconds, _ = run(line, KEY, guarded=False)
    for key, most_lost in ((KEY, 0.5), ("", 2)):
        result, seconds, on_wrong_levels = run(line, key)
        assert seconds - usual_seconds < most_lost
        assert on_wrong_levels == []
        if key or line in NEED_NO_KEY:
            assert (result.status, result.out.count("\n")) == (usual.status, usual.out.count("\n")), result
        else:
            assert (result.status, "--sa-key" in result.out + result.err) == (3, True), result


@pytest.mark.parametrize("line", ["audit", "portcounters gpu[001-020]", "portcounters {guid}"])
def test_a_wrong_key_is_as_none(line):
    result, seconds, on_wrong_levels = run(line, WRONG_KEY)
    assert (result.status, on_wrong_levels) == (run(line, guarded=False)[0].status, [])
    assert seconds < 2


@pytest.mark.parametrize("joined", [True, False])
def test_the_key_lists_every_group_and_member(joined):
    guarded, usual = (run("multicast --json", KEY, guarded=each, joined=joined)[0].json for each in (True, False))
    assert guarded == usual
    assert [len(group["members"]) for group in guarded["groups"]] == [48 if joined else 0, 3]


@pytest.mark.parametrize("key", ["", WRONG_KEY])
def test_without_the_key_the_broadcast_group_is_listed_as_a_part(key):
    document = run("multicast --json", key)[0].json
    assert [(group["kind"], group["members"]) for group in document["groups"]] == [("ipoib-broadcast", None)]
    assert not document["complete"]
    report = run("audit --multicast --json", key)[0].json
    assert not report["complete"]
    assert [finding["severity"] for finding in report["findings"]] == ["unknown"]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["discover", "audit", "portcounters 1 3", "top --count 2 --interval 0.1"])
def test_a_virtual_function_needs_the_key_and_says_so_soon(line):
    assert run(line, KEY, virtual=True)[0].status == run(line, guarded=False, virtual=True)[0].status != 3
    result, seconds, _ = run(line, virtual=True)
    assert (result.status, "--sa-key" in result.out + result.err) == (3, True)
    assert seconds - run(line, guarded=False, virtual=True)[1] < 2


def test_a_busy_sa_is_not_taken_for_a_guarded_one(small):
    small.network.sa_busy_until = 1.5
    assert len(small.ib.sa("NodeRecord").whole()) == 8


@pytest.mark.parametrize("key", ["", KEY])
def test_events_subscribes_to_what_it_may(key, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)  # the 25 seconds pass on the simulator's clock
    result, seconds, _ = run("events --duration 25", key)
    assert ("subscribed to" in result.err, "--sa-key" in result.err) == (True, not key)
    assert seconds - run("events --duration 25", guarded=False)[1] < 2
