"""Slurm's topology and the name map. slurmctld and infiniband-diags judge them in tests/witnesses/."""

import random
import re
from pathlib import Path

import pytest
import yaml

import ibmad
from ibmad.fabric.names.lists import expand
from ibmad.formats.name_map import parse_name_map
from tests.cli.output.test_safe_output import HOSTILE
from tests.support.clusters import rail_fabric, three_tier, two_tier
from tests.support.outside import shared
from tests.support.shapes import ring
from tests.support.world import World, command

BAD_NAMES = (
    "a\nSwitchName=evil\tNodes=b",
    "a\rInclude",
    "a\tSwitches=top",
    "n[1-99999]",
    "n[1",
    "a,gpu002",
    "a#b",
    "a\\",
    'a"b',
    "a=b",
    "a\u2028-\x85b",
    "{a:b}",
    "ALL",
    "n\u0661",
    "x" * 65,
    "n" + "9" * 30,
)
ODD_NAMES = ("no", "1.10", "7", "8", "n9", "n10", "n09", "n" + "9" * 18, "a.example.org", "b1-ib", "b2-ib")


def parsed(text):
    """The hosts of each unit, and the children of each other switch. Every line must be one of these or a comment."""
    hosts, children = {}, {}
    for line in text.splitlines():
        if line and not line.startswith("#"):
            name, key, names = re.fullmatch(r"SwitchName=(\w+) (Nodes|Switches)=([\w.,\[\]-]+)", line).groups()
            assert name not in hosts and name not in children
            (hosts if key == "Nodes" else children)[name] = expand(names)
    placed = [name for names in hosts.values() for name in names]
    assert len(placed) == len(set(placed))
    below = sorted(name for names in children.values() for name in names)
    assert below == sorted(name for name in hosts | children if name != "top") or len(hosts) == 1
    return hosts, children


def written(cluster):
    return parsed(ibmad.format_slurm(cluster.fabric()))


def hostile_cluster():
    """Its last hosts and all its switches have hostile names."""
    cluster = rail_fabric(units=4, rails=2, hosts=8)
    for adapters, name in zip(reversed(cluster.hosts.values()), BAD_NAMES + ODD_NAMES, strict=False):
        for adapter in adapters:
            adapter.description = f"{name} mlx5_0"
    for switch, name in zip(cluster.spines + cluster.leaves, BAD_NAMES, strict=False):
        switch.description = name
    cluster.leaves[1].description = "z\\"
    return cluster


def test_rails_become_units_and_spines_pods():
    hosts, children = written(three_tier(pods=3, leaves=2, rails=4))
    assert list(hosts.values()) == [[f"gpu{n:03}" for n in range(first, first + 4)] for first in range(1, 25, 4)]
    assert children == {
        "pod1": ["unit1", "unit2"],
        "pod2": ["unit3", "unit4"],
        "pod3": ["unit5", "unit6"],
        "top": ["pod1", "pod2", "pod3"],
    }


@pytest.mark.parametrize("seed", range(20))
def test_faults_in_the_cabling_move_no_host(seed):
    rng = random.Random(seed)
    cluster = three_tier(pods=3, leaves=3, rails=4, hosts=8, rng=rng)
    whole = written(cluster)
    first, second, third, fourth = rng.sample(cluster.units, 4)
    cluster.remove(rng.choice(first))
    a, b = (next(port for port in unit[0].linked_ports if port.peer.node.is_host) for unit in (second, third))
    cluster.swap(a, b)
    cluster.cut(fourth[1].linked_ports[0])
    cluster.swap(fourth[2].linked_ports[0], fourth[3].linked_ports[0])
    for port in rng.sample(cluster.uplinks(), 3):
        cluster.cut(port)
    assert written(cluster) == whole


def test_hosts_on_spines_and_between_leaves_stand_under_one_switch():
    cluster = two_tier(leaves=4)
    cluster.host("store", [cluster.spare_port(cluster.spines[0])])
    cluster.host("both", [cluster.spare_port(cluster.spines[1]), cluster.spare_port(cluster.leaves[3])])
    cluster.host("ufm", [cluster.spare_port(leaf) for leaf in cluster.leaves[:2]])
    hosts, children = written(cluster)
    assert sorted(map(len, hosts.values())) == [1, 8, 8, 9, 9]
    assert ["store"] in hosts.values()
    assert {"both", "node032"} <= set(hosts["unit1"])
    assert list(children) == ["top"]


def test_what_is_left_out_is_said_in_the_file_and_on_the_terminal():
    cluster = two_tier(leaves=4, hosts=4)
    for adapters in list(cluster.hosts.values())[:4]:
        adapters[0].description = "MT4123 ConnectX6 Mellanox Technologies"
    Path("net").write_text(cluster.text())
    result = command("discover", "--from", "net", "--format", "slurm")
    assert (result.status, len(parsed(result.out)[0])) == (0, 3)
    for text in (result.out, result.err):
        assert "Left out 4 adapters with no host's name" in text
        assert "Left out 1 switch under which no host stands: leaf01" in text


def test_a_fabric_with_no_named_host_is_refused():
    cluster = two_tier()
    for (adapter,) in cluster.hosts.values():
        adapter.description = "localhost HCA-1"
    Path("net").write_text(cluster.text())
    result = command("discover", "--from", "net", "--format", "slurm")
    assert (result.status, result.out) == (3, "")
    assert "rdma-ndd" in result.err


def test_a_ring_is_flat_and_says_so():
    result = World(ring(7)).run("discover", "--format", "slurm")
    hosts, children = parsed(result.out)
    assert (len(hosts), list(children)) == (7, ["top"])
    assert "no tree" in result.out


def test_roots_overrule_the_search(demo):
    assert demo.run("discover", "--format", "slurm", "--roots", "spine*").status == 0
    result = demo.run("discover", "--format", "slurm", "--roots", "core*")
    assert (result.status, result.out) == (3, "")


def test_no_name_adds_a_line_a_key_or_a_range():
    text = ibmad.format_slurm(hostile_cluster().fabric())
    hosts, _ = parsed(text)
    assert {name for names in hosts.values() for name in names} == {*ODD_NAMES, *expand("gpu[001-005]")}
    assert text.count("could misread") == len(BAD_NAMES)
    assert not any(line.endswith("\\") for line in text.splitlines())


def test_the_yaml_holds_the_same_tree():
    fabric = hostile_cluster().fabric()
    hosts, children = parsed(ibmad.format_slurm(fabric))
    (topology,) = yaml.safe_load(ibmad.format_slurm_yaml(fabric))
    assert list(topology) == ["topology", "cluster_default", "tree"]
    switches = topology["tree"]["switches"]
    assert all(len(item) == 2 for item in switches)
    assert {item["switch"]: expand(item["nodes"]) for item in switches if "nodes" in item} == hosts
    assert {item["switch"]: expand(item["children"]) for item in switches if "children" in item} == children


@pytest.mark.parametrize("form", ["slurm", "slurm-yaml", "name-map"])
def test_an_incomplete_discovery_says_so_in_the_file(form):
    Path("net").write_text("# Incomplete: leaf09 did not answer\n" + two_tier().text())
    result = command("discover", "--from", "net", "--format", form)
    assert result.status == 3
    assert re.search(r"^# Incomplete: .*leaf09", result.out, re.MULTILINE)


def test_the_forms_of_output_do_not_mix(demo):
    assert demo.run("discover", "--dot").out == demo.run("discover", "--format", "DOT").out
    for other in ("--dot", "--json", "--csv"):
        assert demo.run("discover", "--format", "slurm", other).status == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dump", "units", "pods", "hosts"),
    [
        ("selene-compute", 28, 5, 469),
        ("topograph-example", 8, 0, 120),
        ("loginoff", 7, 0, 144),
        ("selene-storage", 38, 4, 628),
        ("ufm-director", 153, 8, 280),
    ],
)
def test_real_fabrics(dump, units, pods, hosts):
    found, children = parsed(ibmad.format_slurm(ibmad.read_fabric(shared(f"field/topologies/{dump}.txt"))))
    assert (len(found), len(children) - 1, sum(map(len, found.values()))) == (units, pods, hosts)


def test_a_name_map_reads_back(demo):
    names = parse_name_map(demo.run("discover", "--format", "name-map").out)
    assert names == {node.guid: node.name for node in demo.ib.discover().nodes}


def test_no_name_adds_an_entry_to_a_name_map():
    fabric = two_tier().fabric()
    hostile = [*BAD_NAMES, *(name.decode(errors="replace") for name in HOSTILE), "\x01" * 64, "a”b", 'a"\n0x1 "b', " "]
    nodes = fabric.nodes[: len(hostile)]
    for node, name in zip(nodes, hostile, strict=True):
        node.description = name
    text = ibmad.format_name_map(fabric)
    names = parse_name_map(text)
    assert set(names) == {node.guid for node in fabric.nodes} - {nodes[-1].guid}
    assert names[nodes[-2].guid] == r"a\x22\n0x1 \x22b"
    assert max(map(len, text.encode().splitlines())) < 255


def switches(result):
    return [line for line in result.out.splitlines() if line.startswith("SwitchName")]


@pytest.fixture(params=[("--plan", "plan.csv"), ("--history", "past.db")])
def knowing(request, demo, tmp_path):
    (tmp_path / "plan.csv").write_text(demo.run("plan").out)
    demo.run("audit", "--history", "past.db")
    return request.param


def test_a_host_whose_port_is_disabled_is_listed_too(demo, knowing):
    whole = demo.run("discover", "--format", "slurm")
    demo.network.disable(demo["node06"].ports[1].peer)
    result = demo.run("discover", "--format", "slurm", *knowing)
    assert (result.status, switches(result)) == (0, switches(whole))


def test_a_file_that_lacks_the_hosts_of_an_absent_leaf_says_so_and_does_not_pass(demo, knowing):
    for port in demo["leaf03"].ports[1:]:
        demo.network.unlink(port)
    result = demo.run("discover", "--format", "slurm", *knowing)
    assert result.status == 3
    assert "# Left out 4 hosts behind absent switches: node[09-12]" in result.out.splitlines()


def test_a_plan_or_a_history_adds_the_hosts_that_are_off(demo, knowing):
    whole = demo.run("discover", "--format", "slurm")
    demo.network.unlink(demo["node06"].ports[1])
    unaided = demo.run("discover", "--format", "slurm")
    assert switches(unaided) != switches(whole)
    assert "Hosts that are off are left out" in unaided.err
    result = demo.run("discover", "--format", "slurm", *knowing)
    assert (result.status, switches(result)) == (0, switches(whole))
    assert "Listed 1 host with no link now, by where the cables belong: node06" in result.err
