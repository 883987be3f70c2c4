"""Names through OpenSM's SA, whose tables ibsim cuts to one MAD."""

import json

import pytest

from benchmarks.fattree import fattree
from benchmarks.measure import IBMAD
from tests.support.outside import Ibsim


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    text = fattree(8)
    for old, new in ((2, "gpu1 mlx5_0"), (50, "gpu1 mlx5_9"), (3, "twin HCA-1"), (4, "twin HCA-1"), (5, "odd ibp3s0")):
        text = text.replace(f"node{old:05} HCA-1", new)
    (path := tmp_path_factory.mktemp("names") / "net").write_text(text)
    with Ibsim(path, sm="stay") as running:
        yield running


def portinfo(lab, target):
    result = json.loads(lab.run(IBMAD, "portinfo", target, "--json", "--stats", timeout=60).stdout)
    return [port["name"] for port in result["ports"]], result


def test_a_host_is_found_with_few_mads(lab):
    names, result = portinfo(lab, "gpu1")
    assert names == ["gpu1 mlx5_0", "gpu1 mlx5_9"]
    assert sum(each["sent"] for each in result["stats"]["classes"].values()) <= 50


@pytest.mark.parametrize(("target", "most"), [("node00100", 50), ("gpu1", 100), ("pod03-leaf02", 100)])
def test_the_links_of_a_target_take_few_mads_and_are_those_of_ibnetdiscover(lab, tmp_path, target, most):
    (dump := tmp_path / "dump").write_text(lab.run("ibnetdiscover").stdout)
    theirs = json.loads(lab.run(IBMAD, "links", target, "--from", dump, "--json").stdout)["links"]
    result = json.loads(lab.run(IBMAD, "links", target, "--json", "--stats").stdout)
    assert result["links"] == [link | {"state": "Active"} for link in theirs] != []
    assert sum(each["sent"] for each in result["stats"]["classes"].values()) <= most


def test_other_device_names_are_discovered(lab):
    assert portinfo(lab, "odd")[0] == ["odd ibp3s0"]


def test_twins_are_still_ambiguous(lab):
    assert "2 nodes match" in portinfo(lab, "twin")[1]["failures"][0]["message"]
