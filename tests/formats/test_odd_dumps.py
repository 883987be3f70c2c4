"""Dumps that are cut, contradictory or hand-written get a verdict that says so."""

import ibmad
from ibmad.formats.ibnetdiscover.writer import format_topology
from tests.support.outside import FIXTURES, SMALL
from tests.support.world import World, command

CASES = FIXTURES / "cases"


def audit(option, name, status):
    result = command("audit", "--json", option, CASES / name)
    assert result.status == status, result.out
    return result.json


def test_a_switch_with_a_factory_name_is_told_from_its_like():
    finding = audit("--from", "factory-name-no-lid.net", 2)["findings"][0]
    assert finding["check"] == "lid-unassigned"
    assert finding["message"].startswith("Quantum Mellanox Technologies (0x0002c90300a00020): ")


def test_a_name_that_two_nodes_have_comes_with_the_guid():
    fabric = World(SMALL.read_text().replace('"leaf2"', '"leaf1"')).ib.discover()
    labels = [switch.label for switch in fabric.switches]
    assert labels == ["leaf1 (0x0002c90300000010)", "leaf1 (0x0002c90300000020)", "spine1", "spine2"]


def test_a_contradiction_is_told_with_both_lines():
    (finding,) = audit("--from", "contradiction.ports", 3)["findings"]
    assert "contradiction.ports, line 3: the link from sw2 port 3 to node1 mlx5_0 port 1" in finding["message"]
    assert "contradicts line 1" in finding["message"]


def test_lids_that_a_file_does_not_state_are_not_checked():
    report = audit("--from", "no-lids.net", 0)
    assert {"check": "lid-unassigned", "reason": "the file states no LID for 3 ports"} in report["not_checked"]


def test_the_simulation_of_an_incomplete_file_is_incomplete():
    (finding,) = audit("--sim", "lone-switch.net", 3)["findings"]
    assert "the file is incomplete" in finding["message"]


def test_a_switch_that_the_simulation_cannot_reach_is_named():
    (finding,) = audit("--sim", "two-islands.net", 3)["findings"]
    assert "out of reach from gh1 HCA-1 port 1, where the simulation starts: nvsw1" in finding["message"]
    assert command("links", "--sim", CASES / "two-islands.net").status == 3


def test_the_kind_of_port_0_is_never_made_up(demo):
    assert format_topology(demo.ib.audit().fabric).count("enhanced port 0") == 10
    assert "base port 0" not in format_topology(demo.ib.discover(counters=True))


def test_the_port_info_of_a_switch_gives_its_true_rate():
    with ibmad.connect(demo=True) as ib:
        rates = [str(ib.port_info(name, 1).rate) for name in ("leaf01", "node01", "storage-sw1", "store01")]
    assert rates == ["4xHDR", "4xHDR", "4xFDR10", "4xFDR10"]
