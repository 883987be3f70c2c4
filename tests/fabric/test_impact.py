"""What a loss would cost, and the guard that it gives `port disable`."""

from random import Random

import pytest

from ibmad import Fabric, InputError, Link, PhysicalState, PortState, impact_at, impact_of, read_fabric
from ibmad.wire.mad import Method
from tests.support.clusters import rail_fabric, two_tier
from tests.support.outside import shared
from tests.support.world import World
from tests.support.xdr import xdr_fabric


def test_the_answer_is_the_same_from_every_host():
    cluster = two_tier(leaves=3, spines=1, hosts=2)
    nodes = cluster.fabric().nodes
    for (adapter,) in cluster.hosts.values():
        assert impact_at(Fabric(nodes, [], adapter.ports[1]), "leaf01", 3).hosts == ["node001", "node002"]


def test_an_adapter_does_not_forward():
    cluster = two_tier(leaves=3, spines=1, hosts=2)
    both = cluster["node001 mlx5_0"]
    both.num_ports = 2
    cluster.connect(both.port(2), cluster.spare_port(cluster["leaf02"]))
    found = impact_at(cluster.fabric(), "leaf01", 3)
    assert (found.hosts_cut_off, found.hosts_losing_rail) == (["node002"], ["node001"])


def test_hosts_are_named_as_slurm_does():
    cluster = rail_fabric(units=2, rails=2, hosts=2)
    for name, adapters in cluster.hosts.items():
        for adapter in adapters:
            adapter.description = adapter.description.replace(name, f"{name}.site.org")
    one, both = (impact_at(cluster.fabric(), target).to_json() for target in ("leaf01", "leaf[01-02]"))
    assert (one["hosts"], one["hosts_losing_rail"], one["hosts_cut_off"]) == ("gpu[001-002]", "gpu[001-002]", "")
    assert (both["hosts_losing_rail"], both["hosts_cut_off"]) == ("", "gpu[001-002]")
    assert (one["subnet_manager_lost"], one["standby_remains"]) == (None, None)


def test_a_link_that_is_not_active_is_no_way_round():
    cluster = two_tier(leaves=3, spines=2, hosts=2)
    first, second = cluster.uplinks([cluster["leaf01"]])
    second.state = PortState.INITIALIZE
    assert impact_of(cluster.fabric(), links=[Link.at(first)]).hosts == ["node001", "node002"]


def test_another_readings_switch_is_refused():
    with pytest.raises(InputError, match="very fabric"):
        impact_of(two_tier().fabric(), switches=two_tier().leaves)


def test_the_command_tells_of_the_managers_and_sets_nothing(demo):
    found = demo.json("impact", "leaf01", status=2)
    assert (found["hosts"], found["subnet_manager_lost"], found["standby_remains"]) == ("node[01-04]", True, True)
    assert demo.json("impact", "leaf02", 11)["subnet_manager_lost"] is False
    assert "fewer-uplinks,leaf02" in demo.run("impact", "leaf02", 11, "--csv").out
    assert demo.run("impact", "leaf01,absent").status == 3
    assert Method.SET not in {header.method for header in demo.transport.headers()}


def test_a_list_may_hold_guids_for_switches_without_names(demo):
    spine = f"{demo['spine02'].guid:#018x}"
    by_name = demo.json("impact", "leaf03,spine02", status=2)
    assert demo.json("impact", f"leaf03,{spine}", status=2) == by_name
    sums = demo.run("portcounters", f"leaf03,{spine}", "--sum")
    assert (sums.status, [line.split()[0] for line in sums.out.splitlines()[1:3]]) == (0, ["leaf03", "spine02"])
    absent = demo.run("impact", f"{spine},0x0002c90300ffffff")
    assert absent.status == 3 and "has this GUID" in absent.err
    assert demo.run("port", "disable", f"leaf03,{spine}", "1", "--yes").status == 3


def test_a_file_cut_short_gives_no_all_clear(tmp_path):
    text = two_tier().text()
    (tmp_path / "net").write_text(text[: text.rindex("\nvendid")])
    found = impact_at(read_fabric(tmp_path / "net"), "spine01")
    assert (found.cut_off, found.status) == ([], 3)


@pytest.mark.parametrize("ring", [True, False])
def test_xdr_goes_by_whole_boxes_and_cables(tmp_path, ring):
    (tmp_path / "net").write_text(xdr_fabric(leaves=3, ring=ring))
    fabric = read_fabric(tmp_path / "net")
    leaf = next(link.a.node for link in fabric.links() if link.b.node.short_name == "gpu1")
    for target in (leaf.short_name, leaf.chips[2].guid):
        found = impact_at(fabric, target)
        assert (found.hosts_cut_off, len(found.cut_off), found.switches_cut_off) == (["gpu1", "gpu2", "gpu3"], 3, [])
    uplink = next(p for p in leaf.chips[2].linked_ports if p.peer.node.is_switch and not p.is_inside_box)
    assert [each[1:4] for each in impact_at(fabric, uplink.node.guid, uplink.number).switches] == [(2, 1, 2)]


@pytest.mark.slow
def test_a_directors_name_stands_for_its_chips():
    found = impact_at(read_fabric(shared("field/topologies/ufm-director.txt")), "sat11-0101-0901-01ib1-A")
    assert (len(found.lost_switches), len(found.switches), found.status) == (60, 160, 0)


@pytest.mark.slow
@pytest.mark.parametrize("leaves", [2, 6])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("end", ["leaf", "spine"])
def test_uplinks_do_not_go_one_by_one(leaves, seed, end):
    cluster = two_tier(leaves=leaves, spines=4, parallel=2)
    world = World(cluster.text())
    ports = cluster.uplinks([cluster["leaf02"]])
    if seed:
        Random(seed).shuffle(ports)
    ends = [port if end == "leaf" else port.peer for port in ports]
    results = [world.run("port", "disable", port.node.name, port.number, "--yes") for port in ends]
    assert sum(result.status == 0 for result in results) <= 4
    assert any("under half" in result.err for result in results)


def test_leaves_that_are_thinned_by_turns_keep_their_usual_number():
    cluster = two_tier(leaves=2, spines=4, parallel=2)
    world = World(cluster.text())
    for number in (16, 14, 12, 10):
        for leaf in ("leaf01", "leaf02"):
            result = world.run("port", "disable", leaf, number, "--yes")
            assert result.status == 0, result.err
    assert "leaf02 keeps 4 of 5 uplinks (usually 8)." in result.out
    assert "3 of its usual 8 uplinks" in world.run("port", "disable", "leaf02", 15, "--yes").err
    assert "under half" in world.run("port", "disable", "leaf02", 15, "--yes", "--force").out


def test_spare_ports_that_are_kept_disabled_are_no_uplinks():
    cluster = two_tier(leaves=3, spines=2)
    for leaf in cluster.leaves:
        leaf.num_ports = 20
        for number in range(11, 21):
            leaf.port(number).listed_physical_state = PhysicalState.DISABLED
    assert {each.usual for each in impact_at(cluster.fabric(), "spine01").switches} == {2}


def test_disabling_the_masters_link_tells_of_the_standby(demo):
    far = demo.ib.managers().managers[0].port.peer
    result = demo.run("port", "disable", far.node.name, far.number, "--force", "--dry-run")
    assert "is lost, and a standby remains" in result.out
