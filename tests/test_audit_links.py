import pytest

from ibmad import Rate
from ibmad.wire.port_codes import PhysicalState, PortState
from tests.support.outside import SMALL, found, with_rate
from tests.support.world import World


def test_the_demos_faults_are_found_by_cable_worst_first(demo):
    assert found(demo.json("audit", status=2)) == [
        ("link-width", "error", {("leaf02", 11), ("spine01", 2)}),
        ("link-speed", "error", {("leaf03", 3), ("node11", 1)}),
        ("port-errors", "warning", {("leaf01", 3), ("node03", 1)}),
        ("counter-saturated", "warning", {("leaf04", 2), ("node14", 1)}),
    ]


def test_a_healthy_fabric_with_unused_ports(small):
    document = small.json("audit")
    assert (document["findings"], document["complete"]) == ([], True)


def test_below_most_links_between_such_devices():
    world = World(with_rate(SMALL.read_text(), "leaf2", "host4", "4xEDR"))
    (finding,) = world.json("audit", status=2)["findings"]
    assert "runs at EDR, but most links between such devices run at HDR" in finding["message"]
    world["host4"].device_id = 0x1017
    assert world.json("audit")["findings"] == []


def test_a_split_port_is_no_fault_unless_both_ends_enable_more():
    world = World(with_rate(SMALL.read_text(), "leaf2", "host4", "2xHDR"))
    assert [finding["severity"] for finding in world.json("audit")["findings"]] == ["info"]
    world["host4"].ports[1].best = world["leaf2"].ports[2].best = Rate.parse("4xHDR")
    assert found(world.json("audit", status=2)) == [("link-width", "error", {("leaf2", 2), ("host4", 1)})]


@pytest.mark.parametrize(("expect", "checks"), [("4xHDR", set()), ("ndr", {"link-speed"}), ("8x", {"link-width"})])
def test_expect(small, expect, checks):
    document = small.json("audit", "--expect", expect, status=2 if checks else 0)
    assert {finding["check"] for finding in document["findings"]} == checks


def test_a_link_that_cannot_train(small):
    small["leaf1"].ports[4].physical_state = PhysicalState.PORT_CONFIGURATION_TRAINING
    assert found(small.json("audit", status=1)) == [("link-state", "warning", {("leaf1", 4)})]


def test_a_link_in_init_is_one_finding(small):
    small["leaf1"].ports[7].state = small["spine1"].ports[1].state = PortState.INITIALIZE
    assert found(small.json("audit", status=2)) == [("link-state", "error", {("leaf1", 7), ("spine1", 1)})]


def test_unread_is_never_healthy(small):
    small["host3"].silent = True
    document = small.json("audit", status=3)
    assert found(document) == [("unreachable", "unknown", {("leaf2", 1)})]
    assert document["complete"] is False


def test_an_error_outranks_a_hole(demo):
    demo["node02"].silent = True
    assert demo.json("audit", status=2)["complete"] is False


def test_a_split_switch_of_81_ports_with_sharp_nodes_is_healthy():
    def block(switch, first_host):
        links = [(1, f"host{first_host}", 1), (80, f"host{first_host + 1}", 1), (81, f"sharp{switch}", 1)]
        text = f'Switch 81 "s{switch}"\n[41] "s{3 - switch}"[41] # "" 4xHDR\n'
        text += "".join(f'[{port}] "{peer}"[1] # "" {"1xSDR" if port == 81 else "2xHDR"}\n' for port, peer, _ in links)
        for port, peer, _ in links:
            name = "Mellanox Technologies Aggregation Node" if port == 81 else peer
            text += f'Ca 1 "{peer}" # "{name}"\n[1] "s{switch}"[{port}] # "" {"1xSDR" if port == 81 else "2xHDR"}\n'
        return text

    result = World(block(1, 1) + block(2, 3)).run("audit", "--expect", "HDR")
    assert result.out.startswith("OK: nothing found in 2 switches, 4 adapters, 7 links")
