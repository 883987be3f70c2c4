"""General MADs travel on the SL that the SA gives."""

import pytest

from ibmad.procedures.discovery.quick import HEAD_START
from ibmad.watch.monitor import Monitor
from ibmad.wire.mad import MgmtClass


def sent(world, mgmt_class):
    return [to for to, mad in world.transport.sent if mad[1] == mgmt_class]


def with_levels(world):
    ends = [end for node in world.network.nodes for end in node.endpoints if end is not world.network.origin]
    for end in ends:
        end.service_level = 1 + end.lid % 7
    return {end.lid: end.service_level for end in ends} | {world.network.origin.lid: 0}


@pytest.mark.parametrize(
    "command",
    [
        "audit",
        "portcounters --all",
        "portcounters 1 3",
        "portcounters leaf01 3 --reset --yes",
        "perf PortRcvErrorDetails 1 3",
        "exporter --once --rcv-err-details --inventory",
        "inventory",
        "inventory 4",
        "bbm serial 4",
        "bbm serial leaf02",
        "bbm vpd-read 7 --device 0xA0 --offset 0 --length 4",
    ],
)
def test_every_general_mad_has_its_paths_level(demo, command):
    levels = with_levels(demo)
    demo.run(*command.split())
    general = [to for to, mad in demo.transport.sent if mad[1] & 0x7F not in (MgmtClass.SUBN, MgmtClass.SUBN_ADM)]
    assert general
    assert [to for to in general if to.sl != levels[to.lid]] == []


def test_a_sweep_asks_for_one_table_and_a_repeated_one_for_nothing(demo):
    monitor = Monitor(demo.ib)
    monitor.sample()
    assert len(sent(demo, MgmtClass.SUBN_ADM)) <= 11 + 7  # the topology takes three tables and four records
    demo.transport.sent.clear()
    monitor.sample()
    assert sent(demo, MgmtClass.SUBN_ADM) == []


def test_a_silent_sa_costs_one_requests_wait(demo):
    demo.transport.tamper = lambda to, mad, reply: None if mad[1] == MgmtClass.SUBN_ADM else reply
    assert demo.ib.discover(counters=True).complete
    assert len(sent(demo, MgmtClass.SUBN_ADM)) == 1 + 2  # for the topology, and for the paths
    assert demo.transport.now() < HEAD_START + 2.1  # on the virtual clock


def wrong_levels(world, levels):
    assert world.ib.discover(counters=True).complete
    return [to for to in sent(world, MgmtClass.PERF) if to.sl != levels[to.lid]]


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize(("after", "seconds"), [(0, 0.3), (0, 1.9), *((n, 7) for n in (1, 2, 5, 9, 10, 11))])
def test_an_sa_that_is_busy_routing_is_waited_for(demo, guarded, after, seconds):
    def start_routing(to, mad, reply):
        if mad[1] == MgmtClass.SUBN_ADM and len(sent(demo, MgmtClass.SUBN_ADM)) + 1 == after:
            demo.network.sa_busy_until = demo.transport.now() + seconds
        return reply

    demo.network.sa_enhanced_trust = guarded
    demo.network.sa_busy_until = 0 if after else seconds
    demo.transport.tamper = start_routing
    assert wrong_levels(demo, with_levels(demo)) == []


@pytest.mark.parametrize("lost", range(11))
def test_one_lost_answer_spoils_no_level(demo, lost):
    def lose(to, mad, reply):
        return None if mad[1] == MgmtClass.SUBN_ADM and len(sent(demo, MgmtClass.SUBN_ADM)) == lost else reply

    demo.transport.tamper = lose
    assert wrong_levels(demo, with_levels(demo)) == []
