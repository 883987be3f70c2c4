"""A node that lies can neither hang a command nor crash it."""

from itertools import count
from pathlib import Path
from random import Random

import pytest

from ibmad.procedures import discovery
from ibmad.sim.delivery import destination
from ibmad.wire.mad import DIRECTION_BIT, ClassPortInfo, MadHeader, MgmtClass, Status
from ibmad.wire.smp import NodeInfo, PortInfo
from tests.support.outside import SMALL
from tests.support.world import World

DATA = 64
SWEEPS = (
    "discover",
    "discover --dot",
    "links",
    "plan",
    "portcounters --all",
    "portcounters --all --interval 1",
    "audit --routes --inventory --interval 1 --html page.html",
    "inventory --cables",
    "exporter --once --inventory",
    "top --count 1 --interval 0.1",
    "trace host1 host4",
    "portinfo 0,1,7",
    "portcounters 0,1,7",
    "snapshot saved.json --routes --inventory",
)


def lying(name, lie):
    """`lie` gets the header and the whole of each reply of that node."""
    world = World(SMALL.read_text())

    def tamper(address, mad, reply):
        port = destination(world.network, world.network.origin, address.lid, mad)
        return lie(MadHeader.parse(reply), reply) if reply and port.node is world[name] else reply

    world.transport.tamper = tamper
    return world


def claiming(kind, **fields):
    def lie(header, reply):
        if not header.mgmt_class.is_subnet_management or header.attribute_id != kind.ATTRIBUTE_ID:
            return reply
        return reply[:DATA] + bytes(kind.parse(reply, DATA).replace(**fields)) + reply[DATA + kind.SIZE :]

    return lie


def with_status(status, data=b""):
    def lie(header, reply):
        flags = DIRECTION_BIT if header.mgmt_class == MgmtClass.SUBN_DIRECTED else 0
        return bytes(header.replace(status=status | flags)) + reply[24:DATA] + data.ljust(192, b"\0")

    return lie


def redirecting(header, reply):
    to_itself = with_status(Status.REDIRECT, bytes(ClassPortInfo(redirect_lid=3)))
    return reply if header.mgmt_class.is_subnet_management else to_itself(header, reply)


CAUGHT = {
    "255 ports": claiming(NodeInfo, num_ports=255),
    "more ports than it has": claiming(NodeInfo, num_ports=254),
    "no ports": claiming(NodeInfo, num_ports=0),
    "entered by port 0": claiming(NodeInfo, local_port_num=0),
    "always entered by one port": claiming(NodeInfo, local_port_num=1),
    "every port is up": claiming(PortInfo, port_state=4),
    "endless busy": with_status(Status.BUSY),
    "endless redirects": redirecting,
}
ODD = {
    "it is its neighbour": claiming(NodeInfo, node_guid=0x0002C90300000010),
    "an unknown type": claiming(NodeInfo, node_type=9),
    "an adapter": claiming(NodeInfo, node_type=1),
    "GUID 0": claiming(NodeInfo, node_guid=0, port_guid=0),
    "the last LIDs": claiming(PortInfo, lid=0xBFFF, lmc=7),
    "everyone's LIDs": claiming(PortInfo, lid=1, lmc=7),
}


def survive(make):
    """World.run fails on a traceback."""
    for command in SWEEPS:
        world = make()
        assert world.run(*command.split()).status in (0, 1, 2, 3)
        assert len(world.transport.sent) < 50_000
    assert Path("saved.json").exists()
    for args in (["audit", "--from", "saved.json"], ["diff", "saved.json"]):
        assert "damaged" not in make().run(*args).err


@pytest.mark.slow
@pytest.mark.parametrize("lie", CAUGHT)
def test_a_lie_that_shows_leaves_the_audit_incomplete(lie):
    survive(lambda: lying("spine1", CAUGHT[lie]))
    result = lying("spine1", CAUGHT[lie]).run("audit", "--json")
    assert (result.json["complete"], result.status >= 2) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spine1", "host1", "host4"])
@pytest.mark.parametrize("lie", ODD)
def test_odd_claims(name, lie):
    survive(lambda: lying(name, ODD[lie]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spine1", "leaf2", "host1", "host4"])
@pytest.mark.parametrize("seed", range(3))
def test_random_bytes_in_replies(name, seed, monkeypatch):
    monkeypatch.setattr(discovery, "MOST_PORTS", 2000)

    def make():
        random = Random(seed)
        share = random.choice([0.02, 0.1, 1])

        def lie(header, reply):
            if header.attribute_id == NodeInfo.ATTRIBUTE_ID and share > 0.02:
                return reply
            return reply[:32] + bytes(random.randrange(256) if random.random() < share else b for b in reply[32:])

        return lying(name, lie)

    survive(make)


def test_a_switch_that_invents_endless_neighbours(monkeypatch):
    monkeypatch.setattr(discovery, "MOST_PORTS", 2000)
    world, guids = World(SMALL.read_text()), count(1 << 40)

    def invent(address, mad, reply):
        if address.route[:3] != b"\0\1\7":
            return reply
        header = MadHeader.parse(mad).replace(method=0x81, status=DIRECTION_BIT)
        made_up = {
            NodeInfo.ATTRIBUTE_ID: NodeInfo(node_type=2, num_ports=8, node_guid=next(guids), local_port_num=1),
            PortInfo.ATTRIBUTE_ID: PortInfo(port_state=4),
        }
        return bytes(header) + bytes(40) + bytes(made_up.get(header.attribute_id, b"")).ljust(192, b"\0")

    world.transport.tamper = invent
    document = world.json("discover", status=3)
    assert "more than 2,000 ports" in str(document["failures"])
    assert len(world.transport.sent) < 10_000
