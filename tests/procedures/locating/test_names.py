"""Hosts and lists as targets, and the small views."""

import pytest

import ibmad
from benchmarks.fattree import fattree
from ibmad.fabric.names.lists import NameFilter, expand, fold
from ibmad.fabric.views import down_ports, links_of, neighborhood_in, sum_counters
from ibmad.sim import sa
from ibmad.wire.mad import MgmtClass
from ibmad.wire.port_codes import NodeType
from tests.support.outside import FIXTURES
from tests.support.world import World


def rename(world, old, new):
    world[old].description = new.encode()


def railed():
    """gpu1 to gpu4, of four adapters each."""
    text = fattree(4)
    for index in range(16):
        text = text.replace(f"node{index + 1:05} HCA-1", f"gpu{index // 4 + 1} mlx5_{index % 4}")
    return text


@pytest.fixture
def world():
    return World(railed())


def names(entries):
    return [entry["name"] for entry in entries]


def adapters(*hosts):
    return [f"{host} mlx5_{rail}" for host in hosts for rail in range(4)]


def walked(world):
    return any(len(address.route) > 1 for address, _ in world.transport.sent)


def test_lists_expand_and_fold():
    assert expand("gpu[008-010],a[1-2]-ib b") == ["gpu008", "gpu009", "gpu010", "a1-ib", "a2-ib", "b"]
    assert expand("@all,a!b,c*") == ["@all", "a!b", "c*"]
    assert fold(["gpu02", "gpu01", "a1-ib", "x,y", "n[1-9]"]) == "'n[1-9]','x,y',a1-ib,gpu[01-02]"


@pytest.mark.parametrize("text", ["", "a[1-", "a[3-1]", "a[1-9/2]", "a[01-3]", "a[1-999999999999]", "a[1-999]b[1-999]"])
def test_bad_lists_are_refused(text):
    with pytest.raises(ibmad.InputError):
        expand(text)


def test_a_filter_takes_patterns_and_lists():
    node = ibmad.Node(1, NodeType.CA, 1, "GPU07.site mlx5_0")
    assert all(NameFilter(text).matches(node) for text in ("gpu[01-08]", "a,gpu*", "* mlx5_?"))
    assert not any(NameFilter(text).matches(node) for text in ("gpu", "gpu[1-8]", "gpu* mlx5_1"))


@pytest.mark.parametrize("name", ["localhost mlx5_0", "ubuntu HCA-1", "MT4123 ConnectX6 Mellanox Technologies", ""])
def test_names_that_form_no_host(name):
    assert ibmad.host_name(ibmad.Node(1, NodeType.CA, 1, name)) is None


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("portinfo {}", "ports"),
        ("portinfo {} 1", "ports"),
        ("portcounters {}", "ports"),
        ("portcounters {} --interval 1", "ports"),
        ("portcounters {} --sum", "nodes"),
        ("smp NodeInfo {}", "nodes"),
        ("perf PortCounters {}", "nodes"),
        ("inventory {}", "nodes"),
        ("inventory --hosts {}", "nodes"),
    ],
)
def test_a_host_or_a_list_stands_for_all_its_adapters_without_a_walk(world, command, key):
    for target, hosts in (("GPU2", ["gpu2"]), ("gpu[2-3]", ["gpu2", "gpu3"])):
        assert names(world.run("--json", *command.format(target).split()).json[key]) == adapters(*hosts)
    assert not walked(world)


def test_what_is_absent_from_a_list_is_a_failure_and_the_rest_is_read(world):
    result = world.json("portcounters", "gpu[4-6]", status=3)
    assert names(result["ports"]) == adapters("gpu4")
    assert [failure["target"] for failure in result["failures"]] == ["gpu[5-6]"]


def test_a_huge_list_sends_nothing_and_spoils_only_its_line(world):
    assert "more than a subnet" in world.run("portinfo", "gpu[1-99999999]").err
    assert not world.transport.sent
    result = world.run("--json", "portinfo", "-", stdin="gpu[1-99999999]\ngpu1\n")
    assert (result.status, names(result.json["ports"])) == (3, adapters("gpu1"))


def test_a_name_that_reads_like_a_list_is_meant_first(world):
    rename(world, "gpu4 mlx5_0", "gpu[1-2]")
    assert names(world.json("portinfo", "gpu[1-2]")["ports"]) == ["gpu[1-2]"]


def test_two_hosts_with_one_name_are_ambiguous(world):
    rename(world, "gpu4 mlx5_0", "gpu1 mlx5_0")
    assert "5 nodes match" in world.run("portinfo", "gpu1").err


@pytest.mark.parametrize(("stale", "fresh"), [(b"gpu2 mlx5_3", b"gpu1 mlx5_7"), (b"unknown HCA", b"gpu2 mlx5_3")])
def test_a_stale_name_in_the_sa_is_not_believed(world, stale, fresh):
    def tamper(address, mad, reply):
        return reply.replace(fresh, stale) if reply and mad[1] == MgmtClass.SUBN_ADM else reply

    rename(world, "gpu2 mlx5_3", fresh.decode())
    world.transport.tamper = tamper
    expected = adapters("gpu2") if fresh.startswith(b"gpu2") else adapters("gpu2")[:3]
    assert names(world.json("portinfo", "gpu2", status=0 if len(expected) == 4 else 3)["ports"]) == expected


@pytest.mark.parametrize("target", ["gpu2", "gpu[2-3]", "gpu2 mlx5_0,absent"])
@pytest.mark.parametrize("command", [("portcounters", "--reset"), ("port", "disable"), ("port", "reset")])
def test_a_change_needs_one_node(world, command, target):
    assert world.run(*command, target, 1, "--yes").status == 3
    assert not any(header.method == 2 for header in world.transport.headers())


def test_a_call_with_one_result_lists_the_adapters(world):
    with pytest.raises(ibmad.NotFoundError, match="4 nodes match"):
        world.ib.port_counters("gpu2", 1)
    assert [port.node.name for port in world.ib.find_all("gpu2").ports] == adapters("gpu2")


def test_a_trace_keeps_to_a_rail(world):
    found = world.ib.trace("gpu1", "gpu3 mlx5_2")
    assert (found.source.node.name, found.arrived) == ("gpu1 mlx5_2", True)
    with pytest.raises(ibmad.NotFoundError):
        world.ib.trace("gpu[1-2]", "gpu3")


def test_views_of_links_and_nodes(world):
    assert names(link["a"] for link in world.json("links", "gpu2")["links"]) == adapters("gpu2")
    assert world.json("links", "0,1")["links"] == world.json("links", "pod01-leaf01")["links"]
    assert len(world.json("nodes", "--type", "switch")["nodes"]) == 20
    assert names(world.json("nodes", "--hosts", "gpu3 gpu9", status=3)["nodes"]) == adapters("gpu3")
    assert world.json("links", "--down")["ports"] == []
    world.json("port", "disable", "pod02-leaf01", 1, "--yes")
    (down,) = world.json("links", "--down")["ports"]
    assert (down["name"], down["port"], down["physical_state"]) == ("pod02-leaf01", 1, "Disabled")


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "small.net", "splits.net", "cases/xdr-planes.net", "cases/xdr-plane-down.net"])
def test_a_neighborhood_has_the_links_and_down_ports_that_a_discovery_finds(name):
    world = World(name and (FIXTURES / name).read_text())
    whole = world.ib.discover()

    def seen(found):
        links = [
            (*(end.to_json() for end in link), link.b.lid, link.rate, link.state) for link in links_of(found.nodes)
        ]
        return links, [port.to_json() for port in down_ports(found.fabric, found.nodes)], len(found.failures)

    for node in whole.nodes:
        for target in filter(None, (node.guid, node.endpoints[0].lid, node.name)):
            found, expected = world.ib.neighborhood(target), neighborhood_in(whole, target)
            assert seen(found) == seen(expected), target


def test_a_silent_neighbour_is_a_failure_of_links(world):
    world["gpu2 mlx5_1"].silent = True
    result = world.json("links", "pod02-leaf01", status=3)
    assert len(result["links"]) == 3
    assert [(port["name"], port["port"]) for port in result["failures"][0]["ports"]] == [("pod02-leaf01", 2)]
    assert world.json("links", "pod01-leaf01")["complete"]


def test_a_sum_says_what_it_lacks(world):
    world["core001"].ports[1].counters["link_downed_counter"] = 200
    world["core001"].ports[2].counters["link_downed_counter"] = 100
    ports = world.ib.read_ports(["core001"], counters=True).ports
    (total,) = sum_counters(ports)
    assert (total.counters.link_downed_counter, total.status) == (300, "ok")
    ports[0].counters = None
    (total,) = sum_counters(ports)
    assert (total.counters.link_downed_counter, total.status) == (100, "partial")


def test_a_host_without_peers_keeps_an_adapter_whose_name_the_sa_has_missed(small):
    small["host3"].description = b"login mlx5_0"
    small["host4"].description = b"MT4123 ConnectX6 Mellanox Technologies"
    sa.lag(small.network)
    small.network.node("MT4123").description = b"login mlx5_1"
    assert names(small.json("portinfo", "login")["ports"]) == ["login mlx5_0", "login mlx5_1"]
