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
    seen, roots, hosts, log = (tmp_path / file for file in ("seen", "roots", "hosts", "log"))
    with Ibsim(topology, sm="none") as lab:
        seen.write_text(lab.run("ibnetdiscover").stdout)  # ibsim gives adapters' ports GUIDs of its own
        shape = shape_of(read_fabric(seen))
        roots.write_text("".join(f"{root.guid:#x}\n" for root in shape.roots))
        # ftree wants its compute nodes in one rank: SHARP's nodes and the hosts on spines are none.
        ports = [link.b for leaf in shape.tiers[0] for link in shape.graph.host_links[leaf]]
        hosts.write_text("".join(f"{port.guid:#x}\n" for port in ports))
        lab.run("opensm", "--once", "-R", "ftree", "-a", roots, "-u", hosts, "--maxsmps", 64, "-f", log, timeout=120)
    theirs = {int(rank): int(count) for count, rank in re.findall(r"(\d+) switches at rank (\d+)", log.read_text())}
    assert theirs == dict(enumerate(map(len, reversed(shape.tiers))))
