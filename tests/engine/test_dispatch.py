from collections import Counter
from statistics import median

import pytest

from benchmarks.fattree import fattree
from ibmad import Connection, Limits, MalformedError, NoAnswerError, RefusedError
from ibmad.engine.request import get, put
from ibmad.engine.tasks import Group, gather, sleep, within
from ibmad.sim.transport import Faults
from ibmad.transport import Address
from ibmad.wire.mad import ClassPortInfo, MadHeader, Status
from ibmad.wire.perf import PortCounters
from ibmad.wire.smp import NodeInfo, PortInfo
from tests.support.world import World

FULL_WAIT = 2.0
PORT_1 = b"\0\1"


def ask(world, *requests, ib=None):
    return (ib or world.ib).run(lambda _: gather(requests))


def with_status(reply, status, data=b""):
    return bytes(MadHeader.parse(reply).replace(status=status)) + reply[24:64] + data.ljust(192, b"\0")


def watch_load(world):
    """The greatest number of SMPs, other MADs and MADs for one address that were ever unanswered."""
    transport, flying, peak = world.transport, {}, Counter()
    send, receive = transport.send, transport.receive

    def sending(address, mad, timeout_ms):
        flying[mad[12:16]] = ("smp" if mad[1] & 0x7F == 1 else "gmp", address.guid or address)
        for key, count in Counter(part for entry in flying.values() for part in entry).items():
            name = key if key in ("smp", "gmp") else "node"
            peak[name] = max(peak[name], count)
        send(address, mad, timeout_ms)

    def receiving(wait_ms):
        if mad := receive(wait_ms):
            flying.pop(mad[12:16], None)
        return mad

    transport.send, transport.receive = sending, receiving
    return peak


def test_windows_are_filled_and_never_passed():
    world = World(fattree(8))
    peak = watch_load(world)
    lids = range(1, 129)
    ask(world, *(get(NodeInfo, Address(lid)) for lid in lids for _ in range(5)))
    ask(world, *(get(PortCounters, Address(lid), 0, PORT_1) for lid in lids for _ in range(5)))
    ask(world, *(get(NodeInfo, Address(1)) for _ in range(20)))
    assert peak == {"smp": 8, "gmp": 64, "node": 2}


def test_nodes_take_turns(small):
    ask(small, *(get(NodeInfo, Address(lid)) for lid in (1, 2, 3, 4) for _ in range(10)))
    assert [address.lid for address, _ in small.transport.sent[:8]] == [1, 2, 3, 4, 1, 2, 3, 4]


def test_each_try_has_a_new_id_and_the_error_names_target_and_attribute(small):
    (error,) = ask(small, get(NodeInfo, Address(99)))
    assert isinstance(error, NoAnswerError)
    assert str(error).startswith("LID 99: NodeInfo: no answer after 4 tries")
    assert len({header.transaction_id for header in small.transport.headers()}) == 4
    assert small.transport.now() == pytest.approx(FULL_WAIT, abs=0.05)


def test_the_deadline_does_not_depend_on_the_transport(small):
    small.transport.send = lambda *_: None
    assert isinstance(ask(small, get(NodeInfo, Address(1)))[0], NoAnswerError)


def test_a_silent_node_is_not_asked_everything(small):
    results = ask(small, *(get(PortInfo, Address(99), port) for port in range(40)))
    assert all(isinstance(result, NoAnswerError) for result in results)
    assert len(small.transport.sent) <= 12
    assert small.transport.now() < 2 * FULL_WAIT


def test_silent_hosts_waits_overlap():
    world = World(fattree(8))
    for node in [node for node in world.network.nodes if not node.is_switch][2:102:2]:
        node.silent = True
    fabric = world.ib.discover()
    assert len(fabric.failures) == 50
    assert world.transport.now() < 2 * FULL_WAIT


@pytest.mark.parametrize("timeout_ms", [500, 20_000])
def test_slow_agents_do_not_raise_the_load(monkeypatch, timeout_ms):
    monkeypatch.setattr("ibmad.sim.transport.SERVICE", 0.4)
    world, loads = World(fattree(8)), []
    ib = Connection(world.transport, Limits(timeout_ms=timeout_ms))
    world.transport.tamper = lambda _, __, reply: loads.append(len(ib.engine.in_flight()) + 1) or reply
    answers = ask(world, *(get(NodeInfo, Address(lid)) for lid in range(1, 129)), ib=ib)
    assert all(isinstance(answer, NodeInfo) for answer in answers)
    assert max(loads) == 16
    assert max(loads[24:]) == 8


def test_overdue_smps_are_capped_whatever_the_timeout(small):
    peak = watch_load(small)
    ask(small, *(get(NodeInfo, Address(lid)) for lid in range(100, 600)), ib=Connection(small.transport, Limits(5000)))
    assert peak["smp"] == 64


def test_a_task_that_ends_late_does_not_replace_the_result(small):
    async def main(_):
        await Group().start(nothing())
        return "the result"

    async def nothing():
        pass

    async def after_a_wait(survey):
        await sleep(0.1)
        return await main(survey)

    assert [small.ib.run(main), small.ib.run(after_a_wait)] == ["the result"] * 2


def test_loss_shrinks_the_window():
    def usual_load(faults):
        world, loads = World(fattree(8), faults), []
        ib = Connection(world.transport, Limits(timeout_ms=1))
        world.transport.tamper = lambda _, __, reply: loads.append(len(ib.engine.in_flight()) + 1) or reply
        ask(world, *(get(NodeInfo, Address(lid)) for lid in range(1, 129) for _ in range(20)), ib=ib)
        return median(loads)

    assert usual_load(None) == 8
    assert usual_load(Faults(lose=0.1)) <= 5


def test_a_write_is_sent_once(small):
    (error,) = ask(small, put(PortInfo(), Address(99)))
    assert isinstance(error, NoAnswerError)
    assert len(small.transport.sent) == 1


def test_busy_is_waited_out(small):
    small["leaf1"].busy = 3
    assert ask(small, get(NodeInfo, Address(1)))[0].num_ports == 8
    assert small.transport.now() >= 0.01 + 0.02 + 0.04
    assert small.ib.stats.classes["Subn"].busy == 3


def test_endless_busy_ends(small):
    small["leaf1"].busy = 10**6
    assert "stayed busy" in str(ask(small, get(NodeInfo, Address(1)))[0])


def test_a_redirect_is_followed(small):
    small["leaf2"].ports[1].counters["symbol_error_counter"] = 5
    to = bytes(ClassPortInfo(redirect_lid=2, redirect_qp=7, redirect_q_key=9, redirect_sl=3))
    small.transport.tamper = lambda at, _, reply: with_status(reply, Status.REDIRECT, to) if at.lid == 1 else reply
    assert ask(small, get(PortCounters, Address(1), 0, PORT_1))[0].symbol_error_counter == 5
    assert small.transport.sent[-1][0] == Address(2, sl=3, qp=7, q_key=9)


def test_endless_redirects_end(small):
    small.transport.tamper = lambda _, __, reply: with_status(reply, Status.REDIRECT, bytes(ClassPortInfo()))
    (error,) = ask(small, get(PortCounters, Address(1), 0, PORT_1))
    assert "kept redirecting" in str(error)
    assert len(small.transport.sent) == 4


def test_a_status_comes_in_words(small):
    (error,) = ask(small, get(PortInfo, Address(route=b"\0\1"), 77))
    assert isinstance(error, RefusedError)
    assert "invalid value (status 0x001c)" in str(error)


@pytest.mark.parametrize(
    ("length", "error"),
    [(0, NoAnswerError), (23, NoAnswerError), (24, MalformedError), (64 + NodeInfo.SIZE - 1, MalformedError)],
)
def test_a_cut_reply_gives_no_value(small, length, error):
    small.transport.tamper = lambda _, __, reply: reply[:length]
    assert type(ask(small, get(NodeInfo, Address(1)))[0]) is error


def test_a_reply_that_names_another_attribute_gives_no_value():
    world = World(faults=Faults(mislabel=1))
    assert isinstance(ask(world, get(NodeInfo, Address(1)))[0], MalformedError)
    assert world.ib.stats.classes["Subn"].stray == len(world.transport.sent) > 0


def test_replies_cut_at_random_are_asked_for_again(demo):
    (true,) = ask(demo, get(NodeInfo, Address(1)))
    world = World(faults=Faults(truncate=0.5))
    assert [ask(world, get(NodeInfo, Address(1)))[0] for _ in range(40)] == [true] * 40
    assert world.ib.stats.classes["Subn"].retried > 0


def test_duplicates_are_counted_as_stray():
    world = World(faults=Faults(duplicate=1))
    assert world.ib.discover().complete
    assert world.ib.stats.classes["Subn"].stray > 100


def test_a_job_that_is_given_up_takes_along_what_it_started(small):
    small["leaf2"].silent = True

    async def give_up_and_linger():
        assert await within(0.1, gather([get(NodeInfo, Address(2))])) is None
        await sleep(FULL_WAIT)

    small.ib.run(lambda _: give_up_and_linger())
    assert len(small.transport.sent) == 1  # it was not tried again


def test_silence_on_one_route_does_not_keep_a_node_from_being_asked_by_another(small):
    guid = small["leaf2"].guid
    broken, sound = (Address(route=bytes([0, 1, uplink, 2]), guid=guid) for uplink in (7, 8))
    small.network.unlink(small["leaf1"].ports[7])

    async def ask_by_both():
        await gather([get(NodeInfo, broken), get(NodeInfo, broken)])
        return await get(NodeInfo, sound)

    assert small.ib.run(lambda _: ask_by_both()).node_guid == guid
