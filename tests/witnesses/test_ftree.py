"""OpenSM's ftree, given our roots, ranks the switches as we do."""

import re

import pytest

from ibmad import read_fabric, shape_of
from tests.support.clusters import three_tier
from tests.support.outside import Ibsim, shared

DUMPS = ["loginoff", "topograph-example", "selene-storage", "ufm-director", "selene-compute"]


@pytest.mark.parametrize("name", ["generated", *DUMPS])
def test_ftree_ranks_as_we_do(name, tmp_path):
    if name == "generated":
        cluster = three_tier()
        cluster.cut(cluster.uplinks()[5])
        (topology := tmp_path / "net").write_text(cluster.text())
    else:
        topology = shared(f"field/topologies/{name}.txt")
    shape = shape_of(read_fabric(topology))
    roots, hosts = tmp_path / "roots", tmp_path / "hosts"
    roots.write_text("".join(f"{root.guid:#x}\n" for root in shape.roots))
    # ftree wants its compute nodes in one rank: SHARP's nodes and the hosts on spines are none.
    ports = [link.b for leaf in shape.tiers[0] for link in shape.graph.host_links[leaf]]
    hosts.write_text("".join(f"{port.guid:#x}\n" for port in ports))
    with Ibsim(topology, sm="none") as lab:
        lab.start_sm("--once", "-R", "ftree,no_fallback", "-a", str(roots), "-u", str(hosts))
        log = "".join(file.read_text() for file in lab.folder.glob("osm*.log"))
    counts = dict(re.findall(r"Fabric has (\d+) switches at rank (\d+)", log)[n][::-1] for n in range(len(shape.tiers)))
    assert counts == {str(rank): str(len(tier)) for rank, tier in enumerate(reversed(shape.tiers))}
