import gc
import json
import sys
from random import Random

import pytest

from ibmad import Rate
from ibmad.watch.monitor import Monitor
from ibmad.watch.rates import cable_rates

HDR = Rate.parse("4xHDR")


def cable(sample, name, number):
    return next(
        c for c in cable_rates(sample) if (name, number) in [(e.name.split()[0], e.number) for e in c.downtime.ends]
    )


def later(monitor, seconds=1):
    monitor.ib.pause(seconds)
    return monitor.sample()


def test_rates_are_bytes_over_the_ports_own_time(small):
    small["host4"].ports[1].flow = lambda now: {"port_xmit_data": int(now * 1.25e9), "port_xmit_wait": int(now * 500)}
    (port,) = small.json("portcounters", "host4", "--interval", "2")["ports"]
    assert port["rates"]["xmit_bytes_per_second"] == pytest.approx(5e9, rel=1e-3)
    assert port["rates"]["xmit_share"] == pytest.approx(0.2, rel=1e-3)
    assert port["rates"]["xmit_wait_per_second"] == pytest.approx(500, rel=1e-2)
    everything = small.json("portcounters", "--all", "--interval", "2")["ports"]
    assert sorted(round(port["rates"]["xmit_share"], 2) for port in everything) == [0] * 15 + [0.2]
    assert all(header.method in (1, 0x12) for header in small.transport.headers())  # Get and GetTable


def test_a_reset_gives_no_rate(small):
    monitor, port = Monitor(small.ib), small["host4"].ports[1]
    port.counters = {"symbol_error_counter": 900, "port_xmit_data": 10}
    monitor.sample()
    port.counters = {"symbol_error_counter": 5, "port_xmit_data": 1000}
    sample = later(monitor)
    assert [str(port) for port in sample.fabric.ports() if sample.rates(port) is None] == ["host4 mlx5_0 port 1"]
    assert cable(sample, "host4", 1).errors is None
    assert cable(later(monitor), "host4", 1).errors == 0


def test_a_saturated_counter_gives_no_rate(small):
    small["host4"].perf_capabilities = (0x1000, 0)
    small["host4"].ports[1].counters = {"port_xmit_data": 1 << 33, "port_xmit_wait": 1 << 33}
    (port,) = small.json("portcounters", "host4", "--interval", "1")["ports"]
    rates = port["rates"]
    assert (rates["xmit_bytes_per_second"], rates["xmit_wait_per_second"], rates["rcv_share"]) == (None, None, 0)


def test_a_missed_sample_gives_no_rate(small):
    monitor = Monitor(small.ib)
    monitor.sample()
    small.transport.tamper = lambda to, mad, reply: None if to.lid == 14 else reply
    sample = later(monitor)
    assert (sample.fabric.complete, cable(sample, "host4", 1).state) == (False, "unread")
    small.transport.tamper = None
    assert [cable(later(monitor), "host4", 1).errors for _ in range(2)] == [None, 0]


@pytest.mark.parametrize("has_smi", [True, False])
def test_counters_follow_the_port_when_lids_move(small, has_smi):
    small.transport.has_smi = has_smi
    three, four = small["host3"].ports[1], small["host4"].ports[1]
    three.counters["port_xmit_data"], four.counters["port_xmit_data"] = 3, 4000
    monitor = Monitor(small.ib)
    monitor.sample()
    three.lid, four.lid = four.lid, three.lid
    small.network.changed()
    sample = later(monitor)
    seen = {p.node.short_name: (p.lid, p.counters.port_xmit_data) for p in sample.fabric.ports()}
    assert (seen["host3"], seen["host4"], cable(sample, "host3", 1).b_to_a) == ((14, 3), (13, 4000), 0)


def test_an_unchanged_fabric_is_discovered_only_at_intervals(demo):
    monitor = Monitor(demo.ib, refresh=60)
    assert [later(monitor, 25).discovery_seconds is not None for _ in range(5)] == [True, False, False, True, False]


@pytest.mark.parametrize(("name", "number"), [("leaf2", 2), ("leaf2", 8)])
def test_link_history(small, name, number):
    monitor, near = Monitor(small.ib), small[name].ports[number]
    far = near.peer
    monitor.sample()
    small.network.unlink(near)
    assert cable(later(monitor), name, number).state == "Down"
    later(monitor, 10)
    small.network.link(near, far, HDR)
    history = cable(later(monitor, 10), name, number).downtime
    assert (history.downs, history.is_down, 20 <= history.down_seconds < 25) == (1, False, True)
    for _ in range(3):  # between two samples: only the counters show these
        small.network.unlink(near)
        small.network.link(near, far, HDR)
    assert cable(later(monitor), name, number).downtime.downs == 4
    assert sum(each.downtime.downs for each in cable_rates(later(monitor))) == 4


@pytest.mark.slow
def test_a_thousand_sweeps_with_flaps_and_resets(small):
    random, monitor, down, blocks = Random(1), Monitor(small.ib), {}, []
    ports = [port for node in small.network.nodes for port in node.ports if port.peer]
    for index, port in enumerate(ports):
        port.flow = lambda now, share=(index + 1) / 16: {"port_xmit_data": int(now * 6.25e9 * share)}
    rates = 0
    for sweep in range(1000):
        port, chance = random.choice(ports), random.random()
        if chance < 0.1 and port.peer:
            down[port] = port.peer
            small.network.unlink(port)
        elif chance < 0.4 and down:
            small.network.link(*down.popitem(), HDR)
        elif chance < 0.6:
            for name in random.sample(["port_xmit_data", "link_downed_counter"], random.randint(1, 2)):
                port.clear(name, small.transport.now())
        sample = later(monitor, 0.5)
        for found in filter(None, map(sample.rates, sample.fabric.ports())):
            assert 0 <= found.xmit_bytes <= 25e9
            assert found.errors >= 0
            rates += 1
        small.transport.sent.clear()
        if sweep % 100 == 99:
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert rates > 10_000
    assert max(blocks[2:]) - min(blocks[2:]) < 2000  # less than three for each sweep


def test_top_prints_json_lines_when_piped(demo):
    result = demo.run("top", "--interval", "0.1", "--count", "2", "--sort", "wait", "--filter", "SPINE01")
    lines = [json.loads(line) for line in result.out.splitlines()]
    assert [(line["schema"], line["complete"], len(line["cables"])) for line in lines] == [(1, True, 8)] * 2
    assert lines[0]["cables"][0]["a"]["name"] == "leaf02"
    assert lines[0]["cables"][0]["xmit_wait_per_second"] == pytest.approx(4e7, rel=0.01)


def test_stats(demo):
    demo["node05"].busy = 2
    demo["node06"].silent = True
    stats = demo.json("audit", "--stats", status=2)["stats"]
    smps = stats["classes"]["Subn"]
    assert sum(counts["sent"] for counts in stats["classes"].values()) == len(demo.transport.sent)
    assert (smps["busy"], smps["timed_out"], smps["answered"]) == (
        2,
        smps["retried"] + 1,
        smps["sent"] - smps["timed_out"],
    )
    assert (stats["window_peak"]["smp"], len(stats["slowest"])) == (8, 5)
    assert "timed_out" in demo.run("--stats", "links").err
