"""How often a port's place is asked for: among switches of one board, and in a long run."""

from collections import Counter

import pytest

from benchmarks.fattree import fattree
from benchmarks.phy import MAPPING, registers_read
from ibmad.fabric.facets import PHY
from ibmad.fabric.labels import QUANTUM, QUANTUM_2
from ibmad.watch.monitor import Monitor
from ibmad.watch.quality import QualityWatch
from ibmad.watch.recorder import Recorder
from ibmad.wire.rates import HDR, Rate
from tests.hardware.test_port_map import dump
from tests.support.world import World


def mapping(world, name=None):
    """The mapping registers that were read since the last call, of one node or of all."""
    lid = world[name].endpoints[0].lid if name else None
    asked = registers_read(mad for address, mad in world.transport.sent if lid in (None, address.lid))
    world.transport.sent.clear()
    return Counter({register: count for register, count in asked.items() if register in MAPPING})


def places(fabric):
    return {node.name: node.port_map.places for node in fabric.switches}


def test_switches_of_one_board_share_the_search_and_find_what_each_would_alone():
    alike, unlike = World(fattree(8)), World(fattree(8))
    for node in unlike.network.nodes:
        node.chassis.psid = f"{node.guid:x}"
    assert places(alike.ib.sweep(PHY)) == places(unlike.ib.sweep(PHY))
    shared, alone = mapping(alike), mapping(unlike)
    assert shared["PMLP"] == alone["PMLP"] == 768
    assert alone["PLLP"] == 80 * 8
    assert max(shared["PLIB"], shared["PLLP"]) < 100


@pytest.mark.parametrize("change", ["firmware", "no psid", "one box"])
def test_switches_that_may_be_wired_otherwise_are_each_asked(change):
    world = World(fattree(4))
    switches = [node for node in world.network.nodes if node.is_switch]
    for index, node in enumerate(switches):
        if change == "firmware":
            node.chassis.firmware = (27, 2010, index)
        elif change == "no psid":
            node.chassis.psid = ""
        else:
            node.system_guid = switches[0].guid
    world.ib.sweep(PHY)
    assert mapping(world)["PLLP"] == 4 * len(switches)


def test_a_switch_whose_lanes_differ_from_its_boards_is_searched():
    world = World(fattree(4))
    odd = world["pod03-leaf01"]
    odd.chassis.local_port = lambda number: 2 * (5 - number) - 1
    odd.chassis.port_at = {odd.chassis.local_port(port.number): port for port in odd.ports[1:]}.get
    found = places(world.ib.sweep(PHY))
    own = found.pop(odd.name)
    assert [own[number].local_port for number in (1, 2, 3, 4)] == [7, 5, 3, 1]
    assert all([each[number].local_port for number in (1, 2, 3, 4)] == [1, 3, 5, 7] for each in found.values())


class Run:
    """Each round has a discovery, and reads every port."""

    def __init__(self, device_id=QUANTUM_2, num_ports=65, linked=(1, 12, 34)):
        self.world = World(dump(device_id, num_ports, linked))
        self.switch = self.world["sw"]
        self.monitor = Monitor(self.world.ib, quality=QualityWatch(60))
        self.node = None
        self.first = self.round()

    def round(self):
        self.world.ib.pause(400)
        (node,) = self.monitor.sample().fabric.switches
        self.monitor.read_quality()
        self.node = node
        assert all(PHY.of(port).ber for port in node.ports.values() if port.peer)
        return mapping(self.world, "sw")


def test_rounds_and_discoveries_ask_nothing_again():
    run = Run()
    assert run.first["PLLP"] == 3
    earlier = run.node
    assert not run.round()
    assert run.node is not earlier
    assert run.node.labels == {1: "1/1/1", 12: "1/6/2", 34: "1/17/2"}
    assert run.node.modules == {1: 0, 12: 5, 34: 16}


def test_a_link_that_flaps_or_comes_late_costs_no_other_port_of_a_plain_switch():
    run = Run()
    network, port = run.world.network, run.switch.ports[12]
    port.counters = {"link_downed_counter": 1}
    assert not run.round()
    host = port.peer
    network.unlink(port)
    assert not run.round()
    network.link(run.switch.ports[13], host, Rate(4, HDR))
    assert run.round()["PMLP"] == 1
    assert run.node.labels[13] == "1/7/1"


def test_a_switch_that_has_restarted_is_mapped_anew_and_loses_its_old_labels():
    run = Run(QUANTUM, 40, (1, 2, 3, 4))
    assert run.node.modules == {1: 0, 2: 1, 3: 2, 4: 3}
    run.switch.chassis.started_at = run.world.transport.now()
    run.switch.chassis.ports_per_module = 2
    run.round()
    assert run.node.modules == {1: 0, 2: 0, 3: 1, 4: 1}
    assert run.node.labels == {1: "1/1", 2: "1/2", 3: "2/1", 4: "2/2"}
    assert not run.round()
    run.switch.chassis.started_at = run.world.transport.now()
    run.switch.chassis.ports_per_module = 1
    run.round()
    assert run.node.labels == {}


def test_a_switch_that_was_replaced_is_mapped_anew():
    run = Run()
    run.switch.guid = run.switch.system_guid = run.switch.ports[0].guid = 0x20
    run.world.network.changed()
    assert run.round()["PMLP"] == 3
    assert not run.round()


def test_without_an_uptime_a_link_that_was_down_may_mean_a_restart(monkeypatch):
    monkeypatch.setattr("ibmad.wire.registers.DeviceFacts.uptime", 0)
    run = Run()
    assert not run.round()
    run.switch.ports[12].counters = {"link_downed_counter": 1}
    assert run.round()["PMLP"] == 3


def test_a_port_that_is_split_on_a_running_switch_is_mapped_anew_and_no_other():
    run = Run(QUANTUM_2, 129, (1, 21, 41, 61))
    network, ports = run.world.network, run.switch.ports
    assert run.node.labels[21] == "1/6/1"
    first, second = ports[21].peer, ports[61].peer
    network.unlink(ports[21])
    network.unlink(ports[61])
    network.link(ports[21], first, Rate(2, HDR))
    network.link(ports[22], second, Rate(2, HDR))
    assert run.round()["PLLP"] == 2
    assert (run.node.labels[21], run.node.labels[22]) == ("1/6/1/1", "1/6/1/2")
    assert not run.round()


@pytest.mark.parametrize(("phy_interval", "adapters"), [(60, 3), (None, 0)])
def test_the_recorders_inventory_and_link_quality_share_one_map(phy_interval, adapters):
    world = World(dump(QUANTUM_2, 65, [1, 12, 34]))
    recorder = Recorder(lambda: world.ib, refresh=1e-6, inventory=True, phy_interval=phy_interval, notices=False)
    for _ in range(3):
        assert not recorder.sweep(spare_seconds=10)
        world.ib.pause(400)
    assert mapping(world)["PMLP"] == 64 + adapters


@pytest.mark.parametrize(("num_ports", "port"), [(65, "33"), (65, "1/17/1"), (129, "1/9/1")])
def test_verifying_a_cable_maps_its_ends_once(num_ports, port):
    world = World(dump(QUANTUM_2, num_ports, [1, 33]))
    world.run("cable", "sw", port, "--verify", "60")
    assert registers_read(mad for _, mad in world.transport.sent)["PPCNT"] > 12
    asked = mapping(world)
    assert (asked["PMLP"], asked["PLLP"]) == (2, 1)
