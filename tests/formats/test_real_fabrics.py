"""Keys, XDR adapters, global route headers and other things that ibsim does not have."""

import ctypes
import errno
import os
from pathlib import Path

import pytest

import ibmad
from ibmad.sim.delivery import destination, respond
from ibmad.umad import library
from ibmad.wire.dm import IOControllerProfile, IOUnitInfo, ServiceEntries
from ibmad.wire.mad import MgmtClass
from ibmad.wire.rates import EDR, Rate

KEY = 0x1122334455667788


def lock(world):
    for node in world.network.nodes:
        node.keys[MgmtClass.SUBN] = KEY


def test_a_wrong_m_key_is_named_as_a_cause(small):
    lock(small)
    small.network.sm = None
    result = small.run("portinfo", 12)
    assert result.status == 3
    assert "M_Key" in result.err


def test_m_key_by_option_environment_and_config(small, monkeypatch):
    lock(small)
    Path("ibdiag.conf").write_text(f"# keys\r\nm_key = {KEY:#x}\r\ntimeout=010\r\n")
    query = ("smp", "NodeInfo", "0,1")
    assert small.run(*query).status == 3
    assert small.run(*query, "-y", KEY).status == 0
    assert small.run(*query, "--config", "ibdiag.conf").status == 0
    assert small.run(*query, "--config", "ibdiag.conf", "-y", 0).status == 3
    monkeypatch.setenv("IBMAD_M_KEY", hex(KEY))
    assert small.run(*query).status == 0
    with ibmad.connect(demo=True, config="ibdiag.conf") as ib:
        assert ib.engine.limits.timeout_ms == 8


def test_pm_key(small):
    small["host2"].keys[MgmtClass.PERF] = KEY
    assert "another partition, or want another key" in small.run("portcounters", 12).err
    assert small.run("portcounters", 12, "--pm-key", KEY).status == 0


@pytest.mark.parametrize("line", ["m_key=0x11223344556677zz", "m_key 0x1122334455667788"])
def test_a_bad_key_is_not_repeated(small, line):
    Path("bad.conf").write_text(line)
    for options in (["--config", "bad.conf"], ["-y", "0x11223344556677zz"]):
        result = small.run("nodes", *options)
        assert result.status == 3
        assert "112233" not in result.err


def test_a_lid_is_reached_by_directed_route_where_lid_routed_smps_are_dropped(small):
    small.transport.tamper = lambda _, mad, reply: None if mad[1] == MgmtClass.SUBN else reply
    assert small.json("portinfo", 14)["ports"][0]["state"] == "Active"


def test_device_management(demo):
    assert demo.ib.get(IOUnitInfo, "store01").controller_list[:2] == (1, 15)
    assert demo.ib.get(IOControllerProfile, "store01", 1).id_string == "Simulated SRP target"
    assert demo.ib.get(ServiceEntries, "store01", 1 << 16).entries[0].service_name.startswith("SRP.T10:")
    assert "the controller does not respond" in demo.run("dm", "IOControllerProfile", "store01", 2).err
    assert "not supported" in demo.run("dm", "IOUnitInfo", "node02").err


def test_the_rs_fec_layout_is_chosen_by_the_link(small):
    query = ("perf", "PortExtendedSpeedsCounters", 12)
    assert "port_fec_correctable_block_counter" in small.json(*query)["fields"]
    small["host2"].ports[1].rate = Rate(4, EDR)
    assert "error_detection_counter_lane" in small.json(*query)["fields"]


class FakeUmad:
    """libibumad's calls, answered by the simulated fabric, with a pipe for each open port."""

    def __init__(self, world, *, wants_grh=False):
        self.network, self.wants_grh, self.ports, self.sent = world.network, wants_grh, {}, []

    def umad_open_port(self, name, number):
        fd, writer = os.pipe()
        self.ports[fd] = (name.decode(), writer, [])
        return fd

    def umad_close_port(self, fd):
        os.close(self.ports.pop(fd)[1])
        os.close(fd)

    def umad_register(self, *_):
        return 0

    def umad_unregister(self, *_):
        return 0

    def umad_send(self, fd, agent, buffer, *_):
        name, writer, replies = self.ports[fd]
        header, mad = buffer.raw[:64], buffer.raw[64:]
        if self.wants_grh and mad[1] & 0x7F != 1 and not header[32]:
            ctypes.set_errno(errno.EINVAL)
            return -errno.EIO
        self.sent.append((name, header, mad))
        port = destination(self.network, self.network.origin, int.from_bytes(header[28:30]), mad)
        replies.append(respond(self.network, port, mad, 0))
        os.write(writer, b".")
        return 0

    def umad_recv(self, fd, buffer, length, wait):
        if not self.ports[fd][2]:
            return -errno.ETIMEDOUT
        os.read(fd, 1)
        reply = self.ports[fd][2].pop(0)
        buffer.raw, length._obj.value = bytes(64) + reply, len(reply)
        return 0


def install(monkeypatch, fake, *ports):
    monkeypatch.setattr(library, "load", lambda: fake)
    monkeypatch.setattr(library, "adapters", lambda: [library.Adapter(port.device, (port,)) for port in ports])
    monkeypatch.setattr(library, "adapter", library.Adapter)


def test_an_xdr_adapter_sends_each_class_through_its_own_device(small, monkeypatch):
    fake, local = FakeUmad(small), small.transport.local_port._replace(p_keys=(0x8001, 0xFFFF))
    install(monkeypatch, fake, local._replace(device="mlx5_0", capability_mask=0x400), local._replace(device="smi0"))
    with ibmad.connect() as ib:
        assert ib.discover(counters=True).complete
    # The last is the P_Key index.
    sent = {(name, mad[1], header[56]) for name, header, mad in fake.sent}
    assert sent == {("smi0", 0x81, 0), ("mlx5_0", 3, 1), ("mlx5_0", 4, 1)}
    assert not fake.ports


def test_a_port_that_wants_a_global_route_header_gets_one(small, monkeypatch):
    fake = FakeUmad(small, wants_grh=True)
    install(monkeypatch, fake, small.transport.local_port)
    with ibmad.connect() as ib:
        assert ib.port_counters("0x0002c90300000141").symbol_error_counter == 0
    gids = {(mad[1], header[36:52].hex()) for _, header, mad in fake.sent if mad[1] != 1}
    assert gids == {(3, "fe800000000000000200000000000002"), (4, "fe800000000000000002c90300000141")}
