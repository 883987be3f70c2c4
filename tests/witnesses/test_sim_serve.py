"""Other people's programs against our simulated fabric."""

import glob
import json
import signal
import sys
from pathlib import Path

import pytest

from benchmarks.measure import IBMAD
from benchmarks.served import Served
from ibmad.formats.ibnetdiscover.reader import parse_dump
from tests.support.lab import shim
from tests.support.outside import SMALL, dotted, need, require
from tests.support.world import cables, command

MSTFLINT = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.mopen.restype = ctypes.c_void_p
device, data, status = library.mopen(sys.argv[2].encode()), ctypes.create_string_buffer(32), ctypes.c_int()
assert library.maccess_reg(ctypes.c_void_p(device), 0x900A, 1, data, 32, 32, 32, ctypes.byref(status)) == 0
print(int.from_bytes(data.raw[6:8]) / 8)
"""
KILLED = """
import os, sys, ibmad
with ibmad.connect() as ib:
    send, left = ib.engine.transport.send, int(sys.argv[1])
    def dying(*args):
        global left
        send(*args)
        if (left := left - 1) == 0:
            os.kill(os.getpid(), 9)
    ib.engine.transport.send = dying
    # Finding the dialect is a race, which takes another number of MADs each time.
    ib.write_vpd(8, 0xA0, 0x200, bytes(range(100, 200)), dialect="iba")
"""


@pytest.fixture(scope="module")
def lab():
    require(shim(), "libumad2sim")
    need("ibnetdiscover")
    with Served() as lab:
        yield lab
        lab.server.send_signal(signal.SIGTERM)
        assert lab.server.wait(10) == 0


def ours(lab, *args):
    result = lab.run(IBMAD, "--json", *args)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_ibnetdiscover(lab, demo):
    theirs, truth = parse_dump(lab.run("ibnetdiscover").stdout), demo.ib.discover()
    assert theirs.complete
    assert cables(theirs) == cables(truth)
    assert [(str(link), link.rate) for link in theirs.links()] == [(str(link), link.rate) for link in truth.links()]


def test_smpquery_perfquery_and_saquery(lab):
    info = dotted(lab.run("smpquery", "portinfo", 2, 11).stdout)
    assert (info["LinkWidthActive"], info["LinkState"]) == ("1X", "Active")
    assert dotted(lab.run("perfquery", 1, 3).stdout)["LinkErrorRecoveryCounter"] == "14"
    assert dotted(lab.run("perfquery", "-x", 22, 1).stdout)["PortXmitData"] != "0"
    assert dotted(lab.run("saquery", "NR", 5).stdout)["NodeDescription"] == "spine01"
    assert "leaf02" in lab.run("smpquery", "-D", "nodedesc", "0,1", host="node05").stdout


def test_no_counter_comes_from_the_bytes_that_the_shim_spoils(lab):
    for port in ours(lab, "portcounters", 5)["ports"]:
        assert (port["counters"]["vl15_dropped"], port["counters"]["qp1_dropped"]) == (0, None)
    assert "VL15Dropped" not in dotted(lab.run("perfquery", "-x", 5, 1).stdout)


def test_vendstat(lab):
    printed = lab.run("vendstat", "-N", 4).stdout
    (node,) = ours(lab, "inventory", 4)["nodes"]
    assert node["firmware"] == "27.2008.3328"
    assert node["firmware"] in printed
    assert node["psid"] in printed


@pytest.mark.parametrize("device", ["lid-1", "ibdr-0.1"])
def test_mstflint_reads_the_temperature_that_inventory_shows(lab, device):
    library = require(glob.glob("/usr/lib/*/mstflint/python_tools/cmtcr.so"), "mstflint")[0]
    result = lab.run(sys.executable, "-c", MSTFLINT, library, device)
    assert float(result.stdout) == ours(lab, "inventory", 1)["nodes"][0]["temperatures"][0]["celsius"] > 40


def test_a_byte_that_ibis_writes_is_read_back(lab):
    need("ibis")
    (lab.folder / "write.tcl").write_text(
        "ibis_opts configure -log_file ./ibis.log\nibis_init\n"
        "ibis_set_port [lindex [ibis_get_local_ports_info] 0 0]\ncatch {bbmVpdWrite 7 0xA0 1 0x100 0x5A}\nexit 0\n"
    )
    lab.run("ibis", "write.tcl", timeout=60)
    assert ours(lab, "bbm", "vpd-read", 7, "--device", 0xA0, "--offset", 0xFF, "--length", 3)["data"] == "005a00"


def test_after_a_kill_at_any_point_the_backup_restores_the_old_bytes(lab):
    at, old, changed = ("--device", 0xA0, "--offset", 0x200), bytes(100).hex(), []
    for step in range(1, 100):
        ended = lab.run(sys.executable, "-c", KILLED, step).returncode == 0
        backups = list(lab.folder.glob("vpd-*.bin"))
        found = ours(lab, "bbm", "vpd-read", 8, *at, "--length", 100)["data"]
        if found != old:
            changed.append(len(bytes.fromhex(found).rstrip(b"\0")))
            restored = ours(lab, "bbm", "vpd-write", 8, *at, "--file", *backups, "--yes")
            assert restored["new"] == old
        for backup in lab.folder.glob("vpd-*.bin"):
            backup.unlink()
        if ended:
            break
    assert ended
    # After each of three writes, after each of three reads back, and with no kill.
    assert changed == [35, 70, 100, 100, 100, 100, 100]


def test_a_cut_table_is_reported_here_too(lab):
    assert lab.run(IBMAD, "sa", "NodeRecord").returncode == 3


def test_a_file_is_served_and_a_name_in_use_is_refused():
    require(shim(), "libumad2sim")
    with Served(SMALL) as lab:
        assert len(ours(lab, "links")["links"]) == 8
        assert "another simulator has it" in command("sim", "serve", "--socket", Path(lab.folder).name).err
