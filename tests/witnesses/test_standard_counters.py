"""Link quality of a device without the vendor's registers, beside perfquery's reading of the same counters."""

import re

from benchmarks.measure import IBMAD
from benchmarks.served import Served
from ibmad import facets
from ibmad.formats.fabric_file import read_fabric
from tests.support.lab import shim
from tests.support.outside import SMALL, need, require


def test_the_lower_bound_rests_on_the_counts_that_perfquery_prints(tmp_path):
    need("perfquery")
    require(shim(), "libumad2sim")
    other_vendor = tmp_path / "other.net"
    other_vendor.write_text(SMALL.read_text().replace("vendid=0x2c9", "vendid=0x1175").replace("0xd2f0", "0x7320"))

    def corrected(lab):
        shown = lab.run("perfquery", "-T", 1, 7, timeout=30).stdout
        return int(re.search(r"PortFECCorrectedSymbolCtr:\.*(\d+)", shown)[1])

    with Served(other_vendor) as lab:
        before = corrected(lab)
        assert lab.run(IBMAD, "snapshot", "--phy", tmp_path / "now.json").returncode == 0
        after = corrected(lab)
    [leaf] = [switch for switch in read_fabric(tmp_path / "now.json").switches if switch.name == "leaf1"]
    quality = facets.PHY.of(leaf.ports[7])
    assert (quality.fec, quality.ber.lower_bound) == ("RS(544,514)", True)
    assert 0 < before <= quality.ber.raw_errors <= after
