"""With the keys only in OpenSM's files, no request goes out with a wrong one."""

from pathlib import Path

import pytest

from ibmad import EventFeed, Monitor, connect
from ibmad.wire.mad import MgmtClass
from tests.cli.output.test_safe_output import COMMANDS
from tests.support.outside import SMALL, Ibsim, ident, until
from tests.support.world import World
from tests.watch.events.test_events import during, swap_lids, told

KEY = 0x5EC2E75EC2E75EC2
MORE_COMMANDS = (
    "audit --hosts node[05-06],gpu01 --interval 1",
    "audit --multicast --phy",
    "cable leaf02 1",
    "cable node06",
    "events --duration 1",
    "links --hosts node06",
    "multicast",
    "ping node06 --smp --count 1",
    "portcounters store01",
    "portinfo 0,1,11,2",
    "routes leaf02",
    "shape",
    "sm --interval 0.1",
    "top --count 1 --interval 0.1 --hosts node06,gpu01",
)


def guarded(*, one_key):
    """OpenSM gives all ports one key, so guid2mkey alone will do. Others' need `neighbors` and `guid2lid` too."""
    world = World()
    world.network.sm = world["node02"].ports[1]
    files = {"guid2mkey": [], "guid2lid": [], "neighbors": []}
    for node in world.network.nodes:
        node.keys[MgmtClass.SUBN] = key = KEY if one_key else KEY ^ node.guid
        for port in node.endpoints:
            files["guid2mkey"].append(f"{port.guid:#018x} {key:#018x}\n")
            files["guid2lid"].append(f"{port.guid:#018x} {port.lid:#06x} {port.lid:#06x}\n")
        for port in node.ports:
            if peer := port.peer:
                ends = f"{port.endpoint.guid:#018x}:{port.number} {peer.endpoint.guid:#018x}:{peer.number}\n"
                files["neighbors"].append(ends)
    for name in ["guid2mkey"] if one_key else files:
        Path(name).write_text("".join(files[name]))
    return world


def violations(world):
    return {node.name: node.m_key_violations for node in world.network.nodes if node.m_key_violations}


@pytest.mark.slow
@pytest.mark.parametrize("one_key", [True, False])
@pytest.mark.parametrize("command", [*COMMANDS, *MORE_COMMANDS])
def test_no_command_causes_a_violation(command, one_key):
    if "before.json" in command:
        World().run("snapshot", "before.json")
    world = guarded(one_key=one_key)
    world.run(*command.split(), "--key-dir", ".")
    assert world.transport.sent
    assert violations(world) == {}


@pytest.fixture(params=[True, False], ids=["one key", "a key for each node"])
def world(request, monkeypatch):
    world = guarded(one_key=request.param)
    world.network.notices.when_watched = None
    monkeypatch.setattr("ibmad.sim.transport.SimTransport", lambda _: world.transport)
    with connect(demo=True, key_dir=".") as world.ib:
        yield world
    assert violations(world) == {}


def test_nor_where_lid_routed_smps_are_probed(world):
    assert world.ib.sweep(scope=[node.name for node in world.network.nodes]).nodes


def test_the_feed_sees_the_master_restart_also_at_a_new_lid(world):
    network, port = world.network, world["node06"].ports[1]
    with EventFeed(world.ib, poll=3600) as feed:
        network.sm_work.sent[network.sm] = 1_000_000
        swap_lids(world, ("node02", "node07"))
        assert not during(feed, 25)
        network.notices.subscriptions.clear()
        network.disable(port)
        network.sm_work.sent[network.sm] = 0
        assert told(during(feed, 25))[0] == ("link-down", "poll", "leaf02", "node06 mlx5_0")
        network.enable(port)
        assert told(during(feed, 25))[0] == ("link-up", "notice", "leaf02", "node06 mlx5_0")


@pytest.mark.parametrize("audited", [False, True], ids=["top", "exporter"])
def test_so_does_the_monitor(world, audited):
    def discovers():
        world.ib.pause(11)
        return monitor.sample().discovery_seconds is not None

    world.network.sm_work.sent[world.network.sm] = 1_000_000
    monitor = Monitor(world.ib, notices=True, audited=audited)
    assert [discovers() for _ in range(3)] == [True, False, False]
    world.network.sm_work.sent[world.network.sm] = 0
    assert discovers()


def test_a_master_whose_key_we_lack_is_not_asked_again_and_again(demo):
    demo.network.sm, demo.network.notices.when_watched = demo["node02"].ports[1], None
    with EventFeed(demo.ib, poll=3600) as feed:
        demo["node02"].keys[MgmtClass.SUBN] = KEY
        feed.wait(120)
    assert violations(demo) == {"node02 mlx5_0": 1 + demo.ib.engine.limits.retries}


def test_every_smp_bears_a_key_by_the_files_that_opensm_wrote():
    """ibsim neither keeps nor checks a key, so the keys are made up here, and the capture has to show them."""
    with Ibsim(SMALL, sm="stay") as lab:
        for name in ("neighbors", "guid2lid", "guid2mkey"):
            Path(name).write_text(until((lab.folder / name).read_text))
        guids = [int(line.split()[0], 16) for line in Path("guid2mkey").read_text().splitlines() if line]
        Path("guid2mkey").write_text("".join(f"{guid:#018x} {guid ^ KEY:#018x}\n" for guid in guids))
        options = ("--key-dir", Path.cwd(), "--capture", "sent.pcap", "--show-keys")
        for words in ("events --duration 1", "top --count 1 --interval 1", "exporter --once"):
            assert lab.ibmad(*words.split(), *options, host=ident("host2").strip('"')).returncode == 0
            mads = lab.json("decode", "sent.pcap", "--show-keys")["mads"]
            smps = [mad for mad in mads if mad["header"]["mgmt_class"] & 0x7F == 1 and mad["header"]["method"] == 1]
            assert {int(mad["header"]["key"], 16) ^ KEY for mad in smps} == set(guids)
            to_master = {int(mad["header"]["key"], 16) ^ KEY for mad in smps if mad["attribute"] == "SMInfo"}
            assert to_master == {0x0002C90300000111}
