"""Choosing the local port, through the real libibumad on a made-up sysfs."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.measure import IBMAD
from tests.support.outside import need

ACTIVE, INIT, DOWN = "4: ACTIVE", "2: INIT", "1: DOWN"


@pytest.fixture(scope="session")
def preload(tmp_path_factory):
    need("gcc", "perfquery")
    output = tmp_path_factory.mktemp("preload") / "fake_host.so"
    source = Path(__file__).parents[1] / "support/fake_host.c"
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", "-o", output, source], check=True)
    return output


class Host:
    def __init__(self, root, preload):
        self.root, self.count = root, 0
        self.env = os.environ | {"LD_PRELOAD": str(preload), "FAKE_ROOT": str(root)}
        self.put("sys/class/infiniband_mad", abi_version=5)

    def put(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (self.root / folder / name).write_text(f"{value}\n")

    def add(self, name, state=ACTIVE, layer="InfiniBand", port=1, guid=None, cap_mask=0, error=errno.EACCES):
        guid = self.count + 1 if guid is None else guid
        text, device = f"0002:c903:0000:{guid:04x}" if guid else "0000:0000:0000:0000", f"sys/class/infiniband/{name}"
        self.put(device, node_type="1: CA", fw_ver="20.1", hw_rev=0, hca_type="MT4123", node_guid=text)
        self.put(device, sys_image_guid=text)
        folder = f"{device}/ports/{port}"
        self.put(folder, lid="0x5", sm_lid="0x1", sm_sl=0, lid_mask_count=0, state=state, rate="200 Gb/sec")
        self.put(folder, phys_state="2: Polling" if state == DOWN else "5: LinkUp", link_layer=layer)
        self.put(folder, cap_mask=hex(cap_mask))
        self.put(f"{folder}/gids", **{"0": f"fe80:0000:0000:{self.count:04x}:{text}"})
        self.put(f"{folder}/pkeys", **{"0": "0x8001", "1": "0xffff"})
        self.put(f"sys/class/infiniband_mad/umad{self.count}", ibdev=name, port=port)
        self.put("dev/infiniband", **{f"umad{self.count}": error} if error else {})
        self.count += 1

    def run(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60)

    def chosen(self, device=None, port=None):
        script = (
            "from ibmad.umad import choice, library\n"
            f"port, smi = choice.choose(library.adapters(), {device!r}, {port!r})\n"
            "print(port, '|', smi, '|', hex(port.gid_prefix), choice.p_key_index(port))"
        )
        result = self.run(sys.executable, "-c", script)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip().split(" | ")

    def refusal(self, *options):
        result = self.run(IBMAD, "portinfo", "1", *options)
        assert (result.returncode, result.stdout) == (3, "")
        return result.stderr.splitlines()[-1]


@pytest.fixture
def host(tmp_path, preload):
    return Host(tmp_path, preload)


def test_an_active_ethernet_port_loses_to_infiniband_in_init(host):
    host.add("mlx5_0", layer="Ethernet")
    host.add("mlx5_1", DOWN)
    host.add("mlx5_2", INIT)
    assert host.chosen()[0] == "mlx5_2 port 1"


def test_active_comes_first_and_brings_its_own_prefix_and_p_key_index(host):
    host.add("mlx5_0", INIT)
    host.add("mlx5_10")
    host.add("mlx5_2")
    assert host.chosen() == ["mlx5_2 port 1", "mlx5_2 port 1", "0xfe80000000000002 1"]


def test_a_named_port_is_obeyed_in_any_state(host):
    host.add("mlx5_0")
    host.add("mlx5_0", DOWN, port=2)
    host.add("mlx5_1", DOWN)
    assert host.chosen("mlx5_1")[0] == "mlx5_1 port 1"
    assert host.chosen(None, 2)[0] == "mlx5_0 port 2"


def test_odd_devices_do_not_hide_a_good_one(host):
    for index in range(129):
        host.add(f"mlx5_{index}", DOWN, guid=0 if index == 3 else None)
    (host.root / "sys/class/infiniband/mlx5_7/ports/1/rate").unlink()
    (host.root / "sys/class/infiniband/mlx5_8/node_type").unlink()
    host.add("mlx5_129")
    assert host.chosen()[0] == "mlx5_129 port 1"


def test_an_xdr_adapter_is_paired_with_its_smi_device(host):
    host.add("mlx5_0", guid=9, cap_mask=0x400)
    for plane in range(1, 5):
        host.add("a_smi", ACTIVE if plane > 1 else DOWN, port=plane, guid=9)
    assert host.chosen()[:2] == ["mlx5_0 port 1", "a_smi port 2"]
    assert host.chosen("a_smi", 3)[:2] == ["mlx5_0 port 1", "a_smi port 3"]


def gpu_board(host, cluster=ACTIVE):
    for index in range(6):
        bridge = index < 4
        host.add(f"mlx5_{index}", ACTIVE if bridge else cluster, cap_mask=0x400 if index in (2, 3) else 0)
        host.put(f"sys/class/infiniband/mlx5_{index}/device", vpd="PN V0 SMDL=SW_MNG" if bridge else "ConnectX-7")


def test_the_ports_to_a_boards_nvlink_switches_are_not_chosen(host):
    gpu_board(host)
    assert host.chosen()[0] == "mlx5_4 port 1"
    assert host.chosen("mlx5_1")[0] == "mlx5_1 port 1"
    assert "it leads to the board's NVLink switches" in host.run(IBMAD, "devices").stdout


def test_nvlink_switches_do_not_stand_in_for_a_cluster_that_is_down(host):
    gpu_board(host, cluster=DOWN)
    assert "mlx5_4 port 1: it is down" in host.refusal()


def test_port_0_in_ibdiag_conf_means_any_port(host):
    host.add("mlx5_0", DOWN)
    host.add("mlx5_0", port=2)
    host.put(".", config="CA=mlx5_0\nPort=0")
    devices = json.loads(host.run(IBMAD, "devices", "--json", "--config", host.root / "config").stdout)["devices"]
    assert [port["chosen"] for port in devices[0]["ports"]] == [False, True]


def test_no_hardware_points_to_the_demo(host):
    assert "no InfiniBand device" in host.refusal()
    assert "--demo" in host.refusal()


def test_only_ethernet(host):
    host.add("mlx5_0", layer="Ethernet")
    assert "mlx5_0 port 1: its link layer is Ethernet" in host.refusal()


def test_port_down(host):
    host.add("mlx5_0", DOWN)
    assert "mlx5_0 port 1: it is down (Polling)). Check the cable" in host.refusal()


def test_no_such_port(host):
    host.add("mlx5_0")
    assert host.refusal("-C", "mlx5_9") == "ibmad: there is no local mlx5_9; this host has mlx5_0 port 1"


def test_module_not_loaded(host):
    host.add("mlx5_0")
    (host.root / "sys/class/infiniband_mad/abi_version").unlink()
    assert "modprobe ib_umad" in host.refusal()


def test_no_permission(host):
    host.add("mlx5_0")
    assert "no permission on /dev/infiniband/umad" in host.refusal()
    assert "udev rule" in host.refusal()


def test_a_container_without_the_device_files(host):
    host.add("mlx5_0", error=0)
    assert "pass /dev/infiniband in" in host.refusal()


def test_devices_says_why_each_port_is_or_is_not_used(host):
    host.add("mlx5_0", layer="Ethernet")
    host.add("mlx5_1", INIT)
    host.add("mlx5_2")
    host.add("mlx5_3", DOWN)
    host.add("mlx5_4")
    devices = json.loads(host.run(IBMAD, "devices", "--json").stdout)["devices"]
    assert [device["ports"][0]["verdict"] for device in devices] == [
        "its link layer is Ethernet",
        "it is in Initialize, not Active",
        "chosen",
        "it is down (Polling)",
        "usable with -C mlx5_4 -P 1",
    ]
    assert "python3-pyverbs" in host.run(IBMAD, "devices").stdout
