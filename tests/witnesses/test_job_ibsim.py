"""One job's links on ibsim, routed by OpenSM."""

import re
from itertools import permutations

from benchmarks.fattree import fattree
from benchmarks.job import JOBS, mads_sent
from tests.support.outside import Ibsim, need


def test_the_links_are_those_that_ibtracert_follows(tmp_path):
    need("ibtracert")
    (tree := tmp_path / "tree").write_text(fattree(6))
    lids = (2, 3, 5, 20, 41)
    with Ibsim(tree, sm="stay") as lab:
        links = lab.json("links", "--hosts", ",".join(f"node{lid:05}" for lid in lids))["links"]
        traced = set()
        for source, goal in permutations(lids, 2):
            text = lab.run("ibtracert", source, goal).stdout
            names = re.findall(r'"(.*)"', text)
            hops = re.findall(r"^\[(\d+)\] -> .*\}\[(\d+)\]", text, re.MULTILINE)
            for near, far, (out, entry) in zip(names, names[1:], hops, strict=False):
                traced.add(frozenset({(near, int(out)), (far, int(entry))}))
    assert len(traced) > 2 * len(lids)
    assert {frozenset((link[end]["name"], link[end]["port"]) for end in "ab") for link in links} == traced


def test_an_audit_of_16_hosts_sends_under_a_tenth_of_the_mads(tmp_path):
    (tree := tmp_path / "tree").write_text(fattree(20))
    with Ibsim(tree, sm="stay") as lab:
        whole = mads_sent(lab.json("audit", "--stats"))
        for hosts in JOBS.values():
            document = lab.json("audit", "--stats", "--hosts", hosts)
            assert document["job"]["paths"] == 240
            assert mads_sent(document) < whole / 10
