"""Reading link quality: what is asked, and what the records say when a device cannot or will not answer."""

from collections import Counter

import pytest

from benchmarks.fattree import fattree
from benchmarks.phy import registers_read
from ibmad import facets
from ibmad.fabric.facets import PHY
from ibmad.fabric.quality import CLEARED
from ibmad.formats.snapshot.reader import parse_snapshot
from ibmad.formats.snapshot.writer import format_snapshot
from ibmad.hardware import phy
from ibmad.sim.signal import Down
from ibmad.wire.mad import MadHeader, MgmtClass
from tests.support.world import World

DUAL_PORT = """
vendid=0x2c9
devid=0x101b
Ca 2 "H-0002c90300000110" # "host1 mlx5_0"
[1](2c90300000111) "S-0002c90300000010"[1] # lid 11 lmc 0 "leaf1" lid 1 4xHDR
[2](2c90300000112) "S-0002c90300000010"[2] # lid 12 lmc 0 "leaf1" lid 1 4xHDR
vendid=0x2c9
devid=0xd2f0
Switch 8 "S-0002c90300000010" # "leaf1" enhanced port 0 lid 1 lmc 0
[1] "H-0002c90300000110"[1](2c90300000111) # "host1 mlx5_0" lid 11 4xHDR
[2] "H-0002c90300000110"[2](2c90300000112) # "host1 mlx5_0" lid 12 4xHDR
"""


def port_in(fabric, name, number):
    return next(node for node in fabric.nodes if node.short_name == name).ports[number]


def swept(world, name="leaf1", number=7):
    return port_in(world.ib.sweep(PHY), name, number)


def read(world, port, extent=phy.Extent.FULL):
    async def procedure(survey):
        await phy.read_ports(survey, [port], extent)
        return survey.failures

    failures = world.ib.run(procedure)
    return PHY.of(port), failures


def test_a_healthy_port_takes_three_registers_beyond_the_mapping():
    world = World(fattree(4))
    report = world.ib.audit(facets=[PHY])
    ports = len(list(report.fabric.ports()))
    asked = registers_read(mad for _, mad in world.transport.sent)
    assert (asked.pop("PPCNT"), asked.pop("PDDR")) == (ports, 2 * ports)
    assert set(asked) == {"PLIB", "PLLP", "PMLP"}
    assert all(PHY.of(port).ber.bits and PHY.of(port).fec and PHY.of(port).module for port in report.fabric.ports())


def test_only_a_port_that_looks_bad_is_read_in_full(small):
    signal = small["leaf1"].ports[7].phy
    signal.raw_ber, signal.effective_ber, signal.down = 5e-4, 5e-8, Down(2, 0, 23)
    bad = swept(small)
    found, other_end = PHY.of(bad), PHY.of(bad.peer)
    assert (found.ber.raw, found.ber.effective, found.ber.symbol) == pytest.approx((5e-4, 5e-8, 0), rel=1e-6, abs=0)
    assert found.ber.bits == pytest.approx(found.ber.seconds * 212.5e9)
    assert found.histogram.corrects == 15
    assert max(each.highest for each in found.histogram.bins if each.codewords) == 15
    assert found.retransmission.rejected > 0
    assert (found.last_down.by, found.last_down.reason) == ("remote", "cable pulled")
    assert (other_end.histogram, other_end.diagnosis, other_end.absent) == (None, None, {})


def test_records_survive_a_snapshot(demo):
    fabric = demo.ib.sweep(PHY)
    saved = parse_snapshot(format_snapshot(fabric).decode())
    assert [PHY.of(port) for port in saved.ports()] == [PHY.of(port) for port in fabric.ports()]
    assert any(PHY.of(port) and PHY.of(port).histogram for port in saved.ports())


def test_each_port_of_an_adapter_answers_for_itself():
    world = World(DUAL_PORT)
    world["host1 mlx5_0"].ports[1].phy.raw_ber, world["host1 mlx5_0"].ports[2].phy.raw_ber = 1e-9, 7e-7
    adapter = swept(world, "host1", 1).node
    assert [PHY.of(port).ber.raw for port in adapter.ordered_ports] == pytest.approx([1e-9, 7e-7], abs=0, rel=1e-6)


def test_a_second_sample_takes_one_register_and_gives_the_present_rate(small):
    port = swept(small)
    first, _ = read(small, port)
    small["leaf1"].ports[7].phy.change(small.transport.now(), raw_ber=1e-5)
    small.ib.pause(10)
    small.transport.sent.clear()
    second, _ = read(small, port, phy.Extent.STATISTICS)
    assert registers_read(mad for _, mad in small.transport.sent) == Counter(PPCNT=1)
    assert (second.module, second.fec) == (first.module, first.fec)
    present = second.since(first).ber
    assert second.ber.raw < 1e-7
    assert (present.raw, present.seconds) == pytest.approx((1e-5, 10), rel=0.01)


@pytest.mark.parametrize("age", [86400, 1])
def test_a_clear_between_two_reads_gives_no_rate(small, age):
    signal = small["leaf1"].ports[7].phy
    signal.age = age
    port = swept(small)
    first = PHY.of(port)
    small.ib.pause(5)
    signal.clear(small.transport.now())
    small.ib.pause(5)
    present = read(small, port, phy.Extent.STATISTICS)[0].since(first)
    assert (present.ber, present.absent["ber"]) == (None, CLEARED)
    assert present.to_json()["ber"]["raw"] is None


def test_an_audit_with_an_interval_finds_a_link_that_has_just_gone_bad(small):
    small["leaf1"].ports[7].phy.change(0, raw_ber=1e-4)
    for hosts in ([], ["--hosts", "host[1-4]"]):
        assert "link-quality  " not in small.run("audit", "--phy", *hosts).out
        assert "raw BER is 1e-4" in small.run("audit", "--phy", "--interval", 10, *hosts).out


def test_an_unplugged_module_has_no_readings(small):
    port = swept(small)
    small.network.unplug(small["leaf1"].ports[7])
    port = port_in(small.ib.sweep(facets.PORTS), "leaf1", 7)
    found, failures = read(small, port)
    assert not failures
    assert (found.module.plugged, found.module.serial_number, found.module.celsius) == (False, None, None)
    assert (found.fec, found.absent["fec"]) == (None, "the link is down")
    assert (found.diagnosis.meaning, found.last_down.reason) == ("cable unplugged", "cable pulled")


@pytest.mark.parametrize(("microwatts", "expected"), [(True, (-0.97, -13.01)), (False, (-1, -13))])
def test_power_is_in_dbm_on_old_and_new_firmware(small, microwatts, expected):
    small["leaf1"].ports[7].phy.rx_mw = {0: 0.8, 1: 0.05}
    small["leaf1"].chassis.gives_microwatts = microwatts
    module = PHY.of(swept(small)).module
    assert (module.rx_power_dbm[:2], module.rx_power_limits.low) == (expected, -10)
    assert (len(module.rx_power_dbm), module.whole_dbm) == (4, not microwatts)


def test_a_device_without_the_registers_gives_a_lower_bound(small):
    small["leaf1"].chassis = None
    signal = small["leaf1"].ports[7].phy
    signal.raw_ber, signal.age = 1e-6, 60
    port = swept(small)
    first = PHY.of(port)
    assert (first.ber.lower_bound, first.ber.raw, first.ber.bits, first.unread) == (True, None, None, False)
    assert first.absent["module"] == "the device has no link quality registers"
    small.ib.pause(10)
    present = read(small, port, phy.Extent.STATISTICS)[0].since(first).ber
    assert (present.lower_bound, present.symbol) == (True, None)
    assert present.raw == pytest.approx(1e-6, rel=0.01)


def test_a_standard_counter_that_has_stopped_gives_no_rate(small):
    small["leaf1"].chassis, small["leaf1"].ports[7].phy.raw_ber = None, 1e-5
    port = swept(small)
    first = PHY.of(port)
    small.ib.pause(10)
    present = read(small, port, phy.Extent.STATISTICS)[0].since(first)
    assert (present.ber, present.absent["ber"]) == (None, "a counter has stopped at its highest value")


def test_a_wrong_vs_key_leaves_every_port_unknown_after_one_request(small):
    small["leaf1"].keys[MgmtClass.VENDOR] = 5
    fabric = small.ib.sweep(PHY)
    [failure] = fabric.failures
    assert ("VS_Key" in failure.message, len(failure.ports), failure.unknown) == (True, 4, PHY)
    assert all(PHY.of(port).unread and PHY.of(port).ber is None for port in failure.ports)
    sent = [MadHeader.parse(mad) for to, mad in small.transport.sent if to.lid == 1]
    assert {header.attribute_id for header in sent if header.mgmt_class == MgmtClass.VENDOR} == {0x17}
    assert small.run("audit", "--phy").status == 3


def test_a_switch_that_falls_silent_is_not_asked_for_every_port(demo):
    unanswered = []

    def tamper(address, mad, reply):
        if address.lid == demo["leaf01"].ports[0].lid and (unanswered or "PDDR" in registers_read([mad])):
            unanswered.append(mad[32:])
            return None
        return reply

    demo.transport.tamper = tamper
    ports = swept(demo, "leaf01", 1).node.linked_ports
    assert len(set(unanswered)) == 2 < len(ports)
    assert all(PHY.of(port).unread for port in ports if not port.serves_sharp)
    assert (PHY.of(ports[0]).ber.bits > 0, set(PHY.of(ports[0]).absent)) == (True, {"fec", "module"})


def test_a_lid_that_has_moved_gives_no_other_ports_values(small):
    port = swept(small, "host3", 1)
    port.base_lid = 14
    found, [failure] = read(small, port)
    assert (found.ber, found.module, found.unread, failure.kind) == (None, None, True, "wrong-node")


def test_a_scope_is_kept_to(small):
    port = swept(small)
    small.transport.sent.clear()
    fabric = small.ib.sweep(PHY, scope=[port])
    assert PHY.of(port_in(fabric, "leaf1", 7)).ber.bits
    assert registers_read(mad for _, mad in small.transport.sent)["PPCNT"] == 1


def test_full_reads_every_facet(small, tmp_path):
    assert small.run("snapshot", "--full", "all.json").status == 0
    assert parse_snapshot((tmp_path / "all.json").read_text()).read == set(facets.every())
    assert "it needs --phy" in small.run("audit").out
    assert "it needs --phy" not in small.run("audit", "--full").out
