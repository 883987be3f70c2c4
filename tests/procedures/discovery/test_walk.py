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
