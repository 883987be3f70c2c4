from pathlib import Path

import pytest

from benchmarks.fattree import fattree
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.ibnetdiscover.writer import format_topology
from ibmad.wire.mad import Status
from ibmad.wire.smp import MlnxExtPortInfo, NodeInfo
from tests.support.world import World, cables


def test_each_link_is_followed_about_once():
    world = World(fattree(8))
    fabric = world.ib.discover()
    assert cables(fabric) == cables(parse_dump(fattree(8)))
    probes = sum(header.attribute_id == NodeInfo.ATTRIBUTE_ID for header in world.transport.headers())
    assert probes < 1.1 * len(fabric.links())


@pytest.mark.slow
def test_a_fabric_of_24000_nodes():
    world = World(fattree(44))
    fabric = world.ib.discover()
    assert fabric.complete
    assert (len(fabric.switches), len(fabric.nodes), len(fabric.links())) == (2420, 23716, 3 * 21296)
    assert {node.guid for node in fabric.nodes} == {node.guid for node in world.network.nodes}


@pytest.mark.parametrize(("first", "second"), [("host2", "host4"), ("spine1", "spine2"), ("leaf1", "leaf2")])
def test_two_nodes_with_one_guid_are_both_found(small, first, second):
    for attribute in ("guid", "system_guid"):
        setattr(small[second], attribute, small[first].guid)
    small[second].endpoints[0].guid = small[first].endpoints[0].guid
    fabric = small.ib.discover()
    assert fabric.complete
    assert (len(fabric.nodes), len(fabric.links())) == (8, 8)
    assert sorted(node.short_name for node in fabric.nodes if node.guid == small[first].guid) == [first, second]
    assert len(parse_dump(format_topology(fabric)).nodes) == 8


def test_a_device_that_refuses_the_vendor_attribute_is_qdr(demo):
    def refuse(_, mad, reply):
        asked = int.from_bytes(mad[16:18]) == MlnxExtPortInfo.ATTRIBUTE_ID
        return reply[:4] + (0x8000 | Status.ATTRIBUTE_UNSUPPORTED).to_bytes(2) + reply[6:] if asked else reply

    assert {str(link.rate) for link in demo.ib.discover().links() if "stor" in str(link)} == {"4xFDR10"}
    demo.transport.tamper = refuse
    fabric = demo.ib.discover()
    assert fabric.complete
    assert {str(link.rate) for link in fabric.links() if "stor" in str(link)} == {"4xQDR"}


def test_a_local_port_that_is_down_is_no_empty_fabric(small):
    small.network.unlink(small["host1"].ports[1])
    result = small.run("audit")
    assert result.status == 3
    assert "the local port is down" in result.out


def test_the_simulator_says_that_it_is_one(demo):
    assert demo.json("nodes")["source"] == "simulated"
    for args in (["nodes"], ["discover"], ["portinfo", 1, 1], ["audit"]):
        assert "simulated" in demo.run(*args).out


def plug(world, name, number):
    port = world[name].ports[number]
    world.network.link(port, port, world["host2"].ports[1].rate)


@pytest.mark.parametrize("names", [["leaf1"], ["spine2"], ["leaf1", "leaf2", "spine1", "spine2"]])
def test_a_loopback_plug_is_no_twin(small, names):
    for name in names:
        plug(small, name, 3)
        plug(small, name, 4)
    for fabric in (small.ib.discover(), small.ib.sweep()):
        assert (fabric.complete, len(fabric.nodes)) == (True, 8)
        assert sum(link.a is link.b for link in fabric.links()) == 2 * len(names)
    assert [(each.check, each.severity) for each in small.ib.audit().findings] == [("shape-stray", "warning")] * (
        2 * len(names)
    )


def test_a_loopback_plug_passes_through_every_file(small):
    small.run("snapshot", "before.json")
    small.run("audit", "--history", "past.db")
    plug(small, "leaf2", 3)
    for name, command in (("dump", "discover"), ("plan.csv", "plan")):
        Path(name).write_text(small.run(command).out)
    assert small.run("snapshot", "after.json", "--full").status == 0
    assert [each["kind"] for each in small.json("diff", "before.json", status=1)["changes"]] == ["cable-added"]
    for name in ("dump", "after.json"):
        assert small.json("diff", name)["changes"] == []
    for more in (
        ["--plan", "plan.csv"],
        ["--baseline", "after.json"],
        ["--history", "past.db"],
        ["--full", "--html", "a.html"],
    ):
        findings = small.json("audit", *more, status=1)["findings"]
        assert {(port["name"], port["port"]) for each in findings for port in each["ports"]} == {("leaf2", 3)}
    small.network.unlink(small["leaf2"].ports[3])
    for more in (["--baseline", "after.json"], ["--history", "past.db"]):
        assert "plan-missing" not in [each["check"] for each in small.run("audit", "--json", *more).json["findings"]]


def test_a_loopback_plug_in_the_local_adapter(small):
    small.network.unlink(small["host1"].ports[1])
    plug(small, "host1", 1)
    assert [node.short_name for node in small.ib.discover().nodes] == ["host1"]
    assert [each.check for each in small.ib.audit().findings] == ["shape-stray"]


@pytest.mark.parametrize(("first", "second"), [("leaf1", "leaf2"), ("spine1", "spine2")])
def test_twins_that_are_cabled_by_the_same_port_are_no_loopback_plug(small, first, second):
    twins = small[first], small[second]
    twins[1].guid = twins[1].endpoints[0].guid = twins[0].guid
    twins[1].description = twins[0].description
    small.network.link(twins[0].ports[3], twins[1].ports[3], small["host2"].ports[1].rate)
    fabric = small.ib.discover()
    assert (fabric.complete, len(fabric.nodes), len(fabric.links())) == (True, 8, 9)
    assert not any(link.a is link.b for link in fabric.links())
