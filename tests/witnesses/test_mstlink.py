"""NVIDIA's mstlink 4.31 and `ibmad cable` read the same simulated ports, each with its own parser and port mapping."""

import json
import re

import pytest

from benchmarks.measure import IBMAD
from benchmarks.served import Served
from tests.support.mstlink import mstlink, mstlink_command, need_mstlink
from tests.support.outside import FIXTURES

NO_ERROR = "15E-255"


@pytest.fixture(scope="module")
def served_demo():
    need_mstlink()
    with Served() as lab:
        yield lab


@pytest.fixture(scope="module")
def splits():
    need_mstlink()
    with Served(FIXTURES / "splits.net") as lab:
        yield lab


def our_end(lab, lid, port):
    result = lab.run(IBMAD, "--json", "cable", lid, port)
    assert result.stdout, result.stderr
    (cable,) = json.loads(result.stdout)["cables"]
    return next(end for end in cable["ends"] if end["lid"] == lid)


def one_digit(ber):
    digits, exponent = f"{ber:.12E}".split("E")
    return f"{digits[0]}E{int(exponent)}" if ber else NO_ERROR


def code_of(fec):
    """Its symbols, latency and retransmission. mlxlink writes RS(272,258) as (272,257+1)."""
    fec = fec.replace("low-latency", "LL").replace("257+1", "258")
    return set(re.findall(r"\(\d+,\d+\)|PLR|LL", fec))


def reading(text):
    """The values of `-0.9,-1.0 [-10..5]`, and its limits."""
    values, limits = text.rstrip("]").split(" [")
    return [float(value) for value in values.split(",")], [float(limit) for limit in limits.split("..")]


def assert_same(theirs, ours):
    counters, module = theirs["Physical Counters and BER Info"], theirs["Module Info"]
    assert counters["Raw Physical BER"] == one_digit(ours["ber"]["raw"])
    assert counters["Effective Physical BER"] == one_digit(ours["ber"]["effective"])
    assert counters.get("Symbol BER") == (None if ours["ber"]["symbol"] is None else one_digit(ours["ber"]["symbol"]))
    lanes = [int(errors) for errors in re.findall(r"\d+", str(counters["Raw Physical Errors Per Lane"]))]
    assert lanes == pytest.approx(ours["ber"]["lane_errors"], rel=1e-3)
    assert code_of(theirs["Operational Info"]["FEC"]) == code_of(ours["fec"])
    assert module["Vendor Serial Number"] == ours["module"]["serial_number"]
    if ours["module"]["kind"] == "copper":
        assert (module["Temperature [C]"], ours["module"]["celsius"]) == ("N/A", None)
        return
    assert reading(module["Temperature [C]"]) == ([ours["module"]["celsius"]], [-10, 80])
    powers, limits = reading(module["Rx Power Current [dBm]"])
    assert powers == pytest.approx(ours["module"]["rx_power_dbm"], abs=0.01)
    assert limits == pytest.approx(list(ours["module"]["rx_power_limits"].values()), abs=0.01)


def test_the_marginal_link(served_demo):
    theirs = mstlink(served_demo, 3, 11, "-c", "-m")
    assert_same(theirs, our_end(served_demo, 3, 11))
    assert theirs["Physical Counters and BER Info"]["Effective Physical BER"] == "7E-12"
    assert theirs["Operational Info"]["FEC"] == "LL-FEC - (271,257) + PLR"
    shown = served_demo.run(IBMAD, "cable", 3, 11).stdout
    for text in ("2e-5", "7e-12", "RS(271,257)", theirs["Module Info"]["Vendor Serial Number"], "44.0"):
        assert text in shown


def test_the_dim_lane(served_demo):
    theirs = mstlink(served_demo, 4, 12, "-c", "-m")
    assert_same(theirs, our_end(served_demo, 4, 12))
    assert reading(theirs["Module Info"]["Rx Power Current [dBm]"])[0][2] == -13.01


def test_the_histogram(served_demo):
    theirs = mstlink(served_demo, 3, 11, "--rx_fec_histogram", "--show_histogram")["Histogram of FEC Errors"]
    ours = our_end(served_demo, 3, 11)["histogram"]["bins"]
    assert len(ours) == len(theirs) - 1 == 8
    for index, each in enumerate(ours):
        span, codewords = theirs[f"Bin {index}"]["values"]
        assert (span, int(codewords)) == (f"[{each['lowest']}]", pytest.approx(each["codewords"], rel=1e-3, abs=1))


def test_what_mstlink_clears_starts_anew(served_demo):
    assert our_end(served_demo, 1, 1)["ber"]["seconds"] > 86400
    assert served_demo.run(*mstlink_command("-d", "lid-1", "-p", 1, "--pc"), timeout=60).returncode == 0
    assert our_end(served_demo, 1, 1)["ber"]["seconds"] < 3600


@pytest.mark.parametrize(
    ("lid", "label", "number"),
    [
        pytest.param(1, "3/1", 5, id="Quantum, first of a split"),
        pytest.param(1, "3/2", 6, id="Quantum, second of a split"),
        pytest.param(2, "17/2/2", 68, id="Quantum-2, split"),
        pytest.param(2, "1/2", 3, id="Quantum-2, split-ready but whole"),
        pytest.param(3, "17/2", 34, id="Quantum-2"),
        pytest.param(4, "36", 36, id="Switch-IB 2"),
        pytest.param(11, None, 1, id="adapter, first port"),
        pytest.param(12, None, 2, id="adapter, second port"),
    ],
)
def test_a_label_means_the_same_port_to_both(splits, lid, label, number):
    ours = our_end(splits, lid, label or number)
    assert ours["port"] == number
    if label == "3/1":
        label = "3"  # mstlink takes no first split on Quantum
    assert_same(mstlink(splits, lid, label, "-c", "-m"), ours)
