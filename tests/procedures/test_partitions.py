"""partitions, and what trace makes of P_Keys, intervals and files."""

from functools import partial

import pytest

import ibmad
from ibmad import facets
from ibmad.wire.smp_tables import NO_ROUTE, PKeyTable
from tests.support.outside import SMALL
from tests.support.world import command


def saved(world, *args):
    """The command's result from a snapshot of the world."""
    world.run("snapshot", "saved.json", "--routes")
    return command(*args, "--from", "saved.json")


def test_hosts_are_folded_and_one_whose_adapters_differ_is_spelt_out(demo):
    demo["store02"].description = b"localhost mlx4_0"
    out = demo.run("partitions").out
    assert "  full     switches leaf[01-06],spine[01-02],storage-sw[1-2]\n" in out
    assert out[out.index("P_Key 0x0010") :].splitlines()[:5] == [
        "P_Key 0x0010: 9 full members, 2 limited",
        "  full     gpu[01-04]",
        "  full     gpu05 mlx5_0",
        "  limited  store01",
        "  limited  localhost mlx4_0 (0x0002c90300e001a0) port 1",
    ]


def test_one_hosts_partitions_live_and_saved(demo):
    expected = [["mlx5_0", "0x7fff", "full"], ["mlx5_0", "0x0010", "full"], ["mlx5_1", "0x7fff", "full"]]
    for result in (demo.run("partitions", "gpu05"), saved(demo, "partitions", "gpu05")):
        rows = [line.split() for line in result.out.splitlines()[1:-1]]
        assert (result.status, [[row[1], *row[4:]] for row in rows]) == (0, expected)
    assert demo.run("partitions", "gpu99").status == saved(demo, "partitions", "gpu99").status == 3
    assert demo.run("partitions", "gpu[05-07]").status == saved(demo, "partitions", "gpu[05-07]").status == 3


def test_unread_is_told_from_empty(small):
    small["host2"].ports[1].p_keys = ()
    fabric = small.ib.sweep()
    ibmad.find_nodes(fabric, "host3").nodes[0].ports[1].p_keys = None
    found = ibmad.partitions_of(fabric, "host[1-4]")
    assert [[port.lid for port in ports] for ports in (found.outside, found.unread)] == [[12], [13]]
    assert "holds no P_Keys" in command("partitions", "--from", SMALL).err


@pytest.mark.parametrize(
    ("first", "second", "at_switch", "shared", "cause"),
    [
        ((0x7FFF, 0x8005), (0x7FFF, 5), None, [5], ""),
        ((0xFFFF, 5), (0x7FFF, 5, 0x8005), None, [0x7FFF, 5], ""),
        ((0x7FFF, 0x8005), (0x7FFF, 0x8006), None, [], "as limited members"),
        ((0x8005,), (0x8006,), None, [], "shares no P_Key"),
        ((0x7FFF, 0x8005), (0x7FFF, 0x8005), (0xFFFF,), [], "drops P_Key 0x0005"),
        ((0xFFFF, 0x8005), (0x7FFF, 0x8005), (0x7FFF,), [0x7FFF], ""),
    ],
)
@pytest.mark.parametrize("ends", [("host1", "host4"), ("host4", "host1")])
@pytest.mark.parametrize(("leaf", "number"), [("leaf1", 1), ("leaf2", 2)])
def test_the_p_keys_that_a_route_can_carry(small, ends, leaf, number, first, second, at_switch, shared, cause):
    small["host1"].ports[1].p_keys, small["host4"].ports[1].p_keys = first, second
    if at_switch:
        small[leaf].ports[number].p_keys, small[leaf].ports[number].enforces = at_switch, True
    for result in (small.run("trace", *ends, "--json"), saved(small, "trace", *ends, "--json")):
        assert (result.json["p_keys"], result.json["arrived"]) == (shared, bool(shared))
        assert result.status == (0 if shared else 3)
        assert cause in result.err


def test_the_audit_sees_what_the_local_hosts_switch_port_drops(small):
    small["host1"].ports[1].p_keys = (0xFFFF, 0x8005)
    small["leaf1"].ports[1].enforces = True
    (finding,) = small.json("audit", status=2)["findings"]
    assert "P_Key 0x8005, which its switch port drops" in finding["message"]


def test_a_switch_is_no_partner_for_a_host(small):
    for number in range(1, 5):
        small[f"host{number}"].ports[1].p_keys = (0x7FFF,)
    assert [finding["check"] for finding in saved(small, "audit", "--json").json["findings"]] == ["partition"] * 4


def test_a_route_without_p_keys_says_so(small):
    ibmad.write_snapshot("routes.json", small.ib.sweep(facets.ROUTES))
    result = command("trace", "host1", "host4", "--from", "routes.json")
    assert "NOT CHECKED, since the P_Keys of host1 mlx5_0 port 1" in result.out


def test_a_table_that_was_not_read_is_no_dead_end(small):
    fabric = small.ib.sweep(facets.ROUTES)
    ibmad.find_nodes(fabric, "leaf2").nodes[0].forwarding = None
    found = ibmad.trace_in(fabric, "host1", "host4")
    assert (found.outcome, len(found.hops), found.failures[0].kind) == ("unknown", 3, "incomplete-file")
    assert "--routes" in command("trace", "host1", "host4", "--from", SMALL).err


@pytest.mark.parametrize("port", [NO_ROUTE, 0, 1, 5, 7, 99])
def test_a_saved_route_breaks_where_the_live_one_does(small, port):
    for spine in ("spine1", "spine2"):
        small.network.routing.table(small[spine])[14] = 2
    small.network.routing.table(small["leaf2"])[14] = port
    live, kept = small.ib.trace("host1", "host4"), ibmad.trace_in(small.ib.sweep(facets.ROUTES), "host1", "host4")
    assert live.outcome == kept.outcome == "broken"
    assert list(map(str, live.hops)) == list(map(str, kept.hops))
    assert live.failures[0].message == kept.failures[0].message


def test_an_interval_shows_the_hop_that_waits(demo):
    demo.network.routing.table(demo["leaf02"])[demo["node01"].ports[1].lid] = 11
    hops = demo.json("trace", "node05", "node01", "--interval", 2)["hops"]
    assert [round(hop["from"]["rates"]["xmit_wait_per_second"], -6) for hop in hops] == [0, 4e7, 0, 0]
    assert round(hops[1]["from"]["rates"]["xmit_share"], 2) == 0.97
    assert "40.0M" in demo.run("trace", "node05", "node01", "--interval", 2).out.replace(" ", "")
    assert "needs a live fabric" in saved(demo, "trace", "node05", "node01", "--interval", 2).err


def test_tables_that_are_refused_leave_the_answer_open(small):
    send = small.transport.send

    def garbled(address, mad, timeout_ms):
        if mad[16:18] == PKeyTable.ATTRIBUTE_ID.to_bytes(2):
            mad = mad[:16] + b"\x7f\x7f" + mad[18:]
        send(address, mad, timeout_ms)

    small.transport.send = garbled
    for run in (small.run, partial(saved, small)):
        listed, traced = run("partitions"), run("trace", "host1", "host4")
        assert (listed.status, traced.status) == (3, 3)
        assert "Not read, and so maybe in any: 8 ports" in listed.out
        assert "NOT CHECKED" in traced.out


@pytest.mark.parametrize("counter", ["port_rcv_constraint_errors", "port_xmit_constraint_errors"])
def test_a_dropped_packet_makes_the_audit_read_behind_a_gap(small, counter):
    port = small["host2"].ports[1]
    port.p_keys = (0xFFFF, *[0] * 39, 0x8005)
    port.peer.p_keys, port.peer.enforces = (0xFFFF,), True

    def audit():
        small.transport.sent.clear()
        faults = [each.what for each in small.ib.audit().findings if each.check == "partition"]
        return faults, sum(header.attribute_id == PKeyTable.ATTRIBUTE_ID for header in small.transport.headers())

    assert audit() == ([], 5)
    port.peer.counters[counter] = 1
    assert audit()[0] == ["the host has P_Key 0x8005, which its switch port drops"]
