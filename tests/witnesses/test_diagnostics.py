"""port set, ping, cc and sa beside infiniband-diags."""

import io
import json
import re

import pytest

from benchmarks.measure import IBMAD
from benchmarks.served import Served
from ibmad.formats.captures.pcap import read_capture
from ibmad.wire.mad import DirectedSmp, Method, Smp
from ibmad.wire.smp import PortInfo
from tests.support.lab import shim
from tests.support.outside import SMALL, Ibsim, dotted, need, require


@pytest.fixture(scope="module")
def served():
    require(shim(), "libumad2sim")
    need("ibccquery")
    with Served() as lab:
        yield lab


def sets_by_ibportstate(ibsim, *args):
    """The modifier and data of each Set, from its debug output."""
    result = ibsim.run("ibportstate", "-dd", *args)
    dumps = re.findall(r"send buf\n((?:[0-9a-f ]{39}\n)+)", result.stdout + result.stderr)
    mads = [Smp.parse(bytes.fromhex(dump)[-Smp.SIZE :]) for dump in dumps]
    return {mad.attribute_id: (mad.attribute_modifier, mad.data) for mad in mads if mad.method == Method.SET}


def sets_in(capture):
    mads = [DirectedSmp.parse(raw) for _, raw in read_capture(io.BytesIO(capture.read_bytes()))]
    return {mad.attribute_id: (mad.attribute_modifier, mad.data) for mad in mads if mad.method == Method.SET}


@pytest.mark.parametrize(
    ("ours", "theirs", "status"),
    [
        (["--width", "2x,4x"], ["width", 18], 0),
        (["--speed", "EDR"], ["espeed", 2], 0),
        (["--speed", "DDR,HDR"], ["speed", 3, "espeed", 4], 0),
        (["--speed", "FDR10,EDR", "--force"], ["espeed", 2, "fdr10", 1], 0),
        (["--speed", "QDR"], ["speed", 5, "espeed", 30], 3),  # ibsim ignores 30 from both, and we say so
    ],
)
def test_set_sends_what_ibportstate_does(ibsim, tmp_path, ours, theirs, status):
    result = ibsim.ibmad("port", "set", 2, 1, *ours, "--yes", "--capture", tmp_path / "set.pcap")
    assert result.returncode == status, result.stderr
    expected = {}
    for attribute_id, (modifier, data) in sets_by_ibportstate(ibsim, 2, 2, *theirs).items():
        expected[attribute_id] = (modifier - 1, data)
        if attribute_id == PortInfo.ATTRIBUTE_ID:
            # It makes up LIDs, and sends back the default state, where our 0 means "leave it".
            info = PortInfo.parse(data).replace(lid=0, master_sm_lid=0, link_down_default_state=0)
            info = info.replace(local_port_num=7)  # read-only: we come by directed route, and it by LID
            expected[attribute_id] = (modifier - 1, bytes(info))
    assert sets_in(tmp_path / "set.pcap") == expected != {}
    for attribute, invented in (("portinfo", {"Lid": "0", "SMLid": "0"}), ("mepi", {})):
        one, two = (dotted(ibsim.run("smpquery", attribute, 2, port).stdout) for port in (1, 2))
        assert one == two | invented


def test_ping_and_cc_on_ibsim(ibsim):
    assert ibsim.json("ping", "leaf2", "-c", 2, "-i", 0.1)["nodes"][0]["lost"] == 0
    result = ibsim.ibmad("cc", "CongestionInfo", 2, "-t", 100, "--retries", 0)
    assert (result.returncode, result.stdout, "congestion control" in result.stderr) == (3, "", True)


def test_a_name_in_a_filter_beside_saquery():
    with Ibsim(SMALL, sm="stay") as lab:
        (record,) = lab.json("sa", "NodeRecord", "node_guid=leaf2")["records"]
        assert "leaf2" in lab.run("saquery", "NodeRecord", record["lid"]).stdout


@pytest.mark.parametrize(
    ("attribute", "node", "labels"),
    [
        ("CongestionInfo", "node02", {"ControlTableCap": "control_table_cap"}),
        ("SwitchCongestionSetting", "leaf01", {"Threshold": "threshold", "Marking_Rate": "marking_rate"}),
        ("CACongestionSetting", "node02", {"Port_Control": "port_control", "Control_Map": "control_map"}),
        ("CongestionControlTable", "node02", {"CCTI_Limit": "ccti_limit"}),
        ("CongestionLog", "leaf01", {"LogType": "log_type"}),
    ],
)
def test_ibccquery(served, attribute, node, labels):
    ours = json.loads(served.run(IBMAD, "--json", "cc", attribute, node).stdout)
    theirs = dotted(served.run("ibccquery", attribute, ours["lid"]).stdout)
    for label, name in labels.items():
        assert int(theirs[label], 0) == ours["fields"][name] != 0
