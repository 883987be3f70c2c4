"""The topology from a real OpenSM's tables, against a walk and against ibnetdiscover."""

import json
import signal
from math import inf
from random import Random

import pytest

from benchmarks.fattree import build, fattree
from ibmad.formats.ibnetdiscover import parse_dump
from tests.support.outside import Ibsim, until
from tests.support.world import cables

RADIX = 4


@pytest.fixture
def lab(tmp_path):
    (tree := tmp_path / "tree.net").write_text(fattree(RADIX))
    with Ibsim(tree, sm="none") as lab:
        lab.nodes = build(RADIX, RADIX)
        lab.own_leaf = lab.nodes[0].peers[1][0]
        yield lab


def discover(lab, *options):
    """What it found, and how many SMPs that took."""
    document = json.loads(lab.ibmad("discover", "--json", "--stats", *options).stdout)
    holes = {(port["guid"], port["port"]) for failure in document["failures"] for port in failure["ports"]}
    # Two nodes with one GUID come in the order of their answers.
    found = {"nodes": sorted(document["nodes"], key=str), "links": sorted(document["links"], key=str), "holes": holes}
    return found, document["stats"]["classes"]["Subn"]["sent"]


def assert_agree(lab, *, most):
    """`most` is its share of a walk's SMPs. On a busy machine OpenSM may be late, and then it rightly walks."""
    walk, many = discover(lab, "--walk")

    def was_quick():
        quick, few = discover(lab)
        assert quick == walk
        return few < most * many

    until(was_quick)


def swap_cables(lab, random):
    others = [node for node in lab.nodes if node.is_switch and node is not lab.own_leaf]
    a, b = random.sample(others, 2)
    a_port, b_port = random.choice(list(a.peers)), random.choice(list(b.peers))
    (a_far, a_far_port), (b_far, b_far_port) = a.peers[a_port], b.peers[b_port]
    if {a_far.guid, b_far.guid} & {a.guid, b.guid, lab.own_leaf.guid}:
        return swap_cables(lab, random)
    lines = [f'Unlink "{a.ident}"[{a_port}]', f'Unlink "{b.ident}"[{b_port}]']
    for near, port, far, far_port in ((a, a_port, b_far, b_far_port), (b, b_port, a_far, a_far_port)):
        near.peers[port], far.peers[far_port] = (far, far_port), (near, port)
        lines.append(f'Link "{near.ident}"[{port}] "{far.ident}"[{far_port}]')
    return lines


def two_hosts(lab, random):
    return random.sample([node for node in lab.nodes[1:] if not node.is_switch and node.peers], 2)


def pull_cable(lab, random):
    host, _ = two_hosts(lab, random)
    switch, port = host.peers.pop(1)
    del switch.peers[port]
    return [f'Unlink "{host.ident}"[1]']


def hang(lab, random):
    return [f'Error "{random.choice([node for node in lab.nodes[1:] if node is not lab.own_leaf]).ident}" 100']


def share_lid(lab, random):
    taker, holder = two_hosts(lab, random)
    return [f'Baselid "{taker.ident}"[1] {holder.lid}']


def share_guid(lab, random):
    """A real adapter takes another GUID only while its link is down. ibsim's would at any time."""
    taker, holder = two_hosts(lab, random)
    return [f'Unlink "{taker.ident}"[1]', f'Guid "{taker.ident}" {holder.guid:#x}', f'ReLink "{taker.ident}"[1]']


def test_it_is_ibnetdiscovers_with_far_fewer_smps(lab):
    lab.start_sm("--sweep", "0")
    assert_agree(lab, most=0.6)
    assert cables(parse_dump(lab.ibmad("discover").stdout)) == cables(parse_dump(lab.run("ibnetdiscover").stdout))


@pytest.mark.parametrize("seed", range(4))
def test_a_manager_that_is_stuck_hides_nothing(lab, seed):
    (lab.folder / "deaf.conf").write_text("sweep_interval 0\nsweep_on_trap FALSE\n")
    lab.start_sm("-F", "deaf.conf")
    links = lab.run("saquery", "LR").stdout
    random = Random(seed)
    for mishap in [swap_cables, pull_cable, *random.sample([swap_cables, hang, share_lid, share_guid], 3)]:
        lab.console(*mishap(lab, random))
        assert_agree(lab, most=1 if mishap is pull_cable else inf)
    assert lab.run("saquery", "LR").stdout == links != ""  # it has learned nothing


@pytest.mark.parametrize("seed", range(2))
def test_nor_does_one_that_is_sweeping(lab, seed):
    def cabling(found):
        return [(link["a"], link["b"]) for link in found["links"]]

    manager, random = lab.start_sm("--sweep", "1"), Random(seed)
    for mishap in [swap_cables, pull_cable] * 3:
        lab.console(*mishap(lab, random))
        manager.send_signal(signal.SIGHUP)  # another heavy sweep
        assert cabling(discover(lab)[0]) == cabling(discover(lab, "--walk")[0])


def test_hosts_that_a_partition_hides_are_found(lab):
    (conf := lab.folder / "partitions.conf").write_text("Default=0x7fff : ALL=limited, SELF=full;\n")
    lab.start_sm("--sweep", "0", "-P", str(conf), host=lab.own_leaf.ident)
    assert len(lab.json("sa", "NodeRecord")["records"]) < len(lab.nodes)
    assert discover(lab)[0] == discover(lab, "--walk")[0]


def test_opensm_clears_a_switchs_flag_only_when_its_tables_show_the_change(lab):
    """What the quick way rests on."""
    lab.start_sm("--sweep", "0")
    random = Random(0)
    for _ in range(4):
        before = lab.run("saquery", "LR").stdout.count("FromLID")
        lab.console(*pull_cable(lab, random))
        switches = [str(node.lid) for node in lab.nodes if node.is_switch]
        script = "; ".join(f"smpquery SI {lid}" for lid in switches)
        until(lambda script=script: "StateChange:.....................1" not in lab.run("sh", "-c", script).stdout)
        assert lab.run("saquery", "LR").stdout.count("FromLID") == before - 2
