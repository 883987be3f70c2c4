"""Forwarding tables beside ibroute, and credit loops beside ibdmchk, as OpenSM routes ibsim."""

import json
import re
import subprocess

import pytest

from benchmarks.fattree import fattree
from tests.support.outside import FIXTURES, SMALL, Ibsim, dotted, need
from tests.support.shapes import ring

RING_WITH_SHARP = (FIXTURES / "cases/ring-sharp.net").read_text()


def without_sharp(text):
    blocks = [block for block in text.split("\n\n") if "devid=0xcf09" not in block]
    return re.sub(r"\n\[37\].*", "", "\n\n".join(blocks))


def test_routes_agrees_with_ibroute(tmp_path):
    need("ibroute")
    (tmp_path / "tree.net").write_text(fattree(6))
    with Ibsim(tmp_path / "tree.net", sm="none") as lab:
        lab.start_sm("--once", "--lmc", "1")
        document = lab.json("routes", "pod01-leaf01")
        lid = document["switch"]["lid"]
        printed = lab.run("ibroute", lid).stdout
        ports = {int(lid, 16): int(port) for lid, port in re.findall(r"^(0x\w{4}) (\d+) ", printed, re.MULTILINE)}
        assert max(ports) > 128
        assert {route["lid"]: route["port"] for route in document["routes"]} == ports
        guids = re.findall(r"^(0x\w{4}) .*portguid (0x\w+)", printed, re.MULTILINE)
        assert {route["lid"]: route["port_guid"] for route in document["routes"]} == {int(a, 16): b for a, b in guids}
        names = dict(re.findall(r"portguid (0x\w+): '(.*)'", printed))
        assert {route["port_guid"]: route["name"] for route in document["routes"]} == names
        assert document["adaptive_routing"] is None

        block = dotted(lab.ibmad("smp", "LinearForwardingTable", lid, 1).stdout)
        assert block == {f"Lid{each}": str(ports.get(each, 255)) for each in range(64, 128)}
        assert lab.ibmad("snapshot", "--routes", "s.json").returncode == 0
        assert lab.json("routes", lid, "--from", "s.json")["routes"] == document["routes"]


@pytest.mark.parametrize(
    ("topology", "severities"),
    [
        pytest.param(ring(5), ["error"], id="ring"),
        pytest.param(RING_WITH_SHARP, ["warning"], id="ring-with-sharp"),
        pytest.param(without_sharp(RING_WITH_SHARP), [], id="the-same-without-sharp"),
        pytest.param(SMALL.read_text(), [], id="tree"),
    ],
)
def test_ibdmchk_agrees_on_credit_loops(tmp_path, topology, severities):
    need("ibdmchk", "stdbuf")
    (tmp_path / "fabric.net").write_text(topology)
    with Ibsim(tmp_path / "fabric.net", sm="none") as lab:
        lab.start_sm("--once", "-D", "0x43", "--dump_files_dir", str(tmp_path))
        document = json.loads(lab.ibmad("--json", "audit", "--routes", "--skip", "subnet-manager").stdout)
    # It crashes after its verdict, which a buffer would lose.
    command = ["stdbuf", "-oL", "ibdmchk", "-s", "opensm-subnet.lst", "-f", "opensm.fdbs", "-m", "opensm.mcfdbs"]
    verdict = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60).stdout

    assert document["complete"]
    loops = [finding for finding in document["findings"] if finding["check"] == "credit-loop"]
    assert [finding["severity"] for finding in loops] == severities
    assert ("-E- credit loops in routing" if loops else "-I- no credit loops found") in verdict
    for finding in loops:
        switches = re.findall(r"Found credit loop on: S(\w+)|through: S(\w+)", verdict)
        assert {port["guid"] for port in finding["ports"]} <= {f"0x{a or b}" for a, b in switches}
        assert ("SHARP" in finding["message"]) == (topology == RING_WITH_SHARP)
