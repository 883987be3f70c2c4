"""An audit that keeps to one job."""

from collections import Counter
from itertools import permutations

import pytest

import ibmad
from ibmad.wire.rates import HDR, Rate
from ibmad.wire.smp_tables import NO_ROUTE
from tests.support.backpressure import hold_up
from tests.support.clusters import rail_fabric, three_tier
from tests.support.world import World, cables, command

JOB = "node[001-002,017,033]"
NAMES = ["node001", "node002", "node017", "node033"]


@pytest.fixture
def world():
    return World(three_tier().text())


def adapter(world, name):
    return world[name].ports[1]


def way(world, source, destination):
    """The ports that a packet leaves by."""
    ports = [source]
    while (entry := ports[-1].peer).node.is_switch:
        ports.append(entry.node.ports[world.network.routing.table(entry.node)[destination.lid]])
    return ports


def between(world, a, b):
    return way(world, adapter(world, a), adapter(world, b))


def key(port):
    return port.node.guid, port.number


def found(report):
    return [(finding.check, finding.severity) for finding in report.findings]


def during_pause(world, change):
    pause = world.ib.pause
    world.ib.pause = lambda seconds: (change(), pause(seconds))


@pytest.mark.parametrize("has_sa", [True, False])
def test_every_rail_and_each_pairs_path_is_counted(has_sa):
    world = World(rail_fabric().text())
    if not has_sa:
        world.network.sm = None
    names = ("gpu002", "gpu011", "gpu020")
    ends = [node.ports[1] for node in world.network.nodes if node.name.startswith(names)]
    part = world.ib.sweep_job(names)
    expected = Counter(key(port) for a, b in permutations(ends, 2) for port in way(world, a, b))
    assert {key(port): count for port, count in part.paths.items()} == expected
    assert (len(part.hosts), part.path_count, part.failures) == (12, 132, [])


def test_faults_elsewhere_set_no_status(world):
    adapter(world, "node003").counters["symbol_error_counter"] = 5000
    world["node004"].silent = True
    assert world.ib.audit().status == 3
    report = world.ib.audit(hosts=JOB, interval=1)
    assert (report.status, report.findings) == (0, [])
    assert ("subnet-manager", "it needs the whole fabric") in report.not_checked


def test_a_finding_says_how_many_paths_cross_its_link(world):
    port = adapter(world, "node017")
    port.rate = port.peer.rate = Rate(1, HDR)
    (finding,) = world.json("audit", "--hosts", JOB, status=2)["findings"]
    assert (finding["check"], finding["job_paths"]) == ("link-width", 6)
    assert "6 of the job's 12 paths" in finding["message"]


def test_an_absent_host_is_an_error(world):
    world.network.unlink(adapter(world, "node017"))
    report = world.ib.audit(hosts=JOB)
    assert (found(report), report.findings[0].where, report.complete) == ([("job-host", "error")], "node017", True)
    for name in ("links", "portcounters"):
        result = world.run(name, "--hosts", JOB)
        assert (result.status, "node017" in result.err) == (3, True)
    assert found(world.ib.audit(hosts="nobody", interval=1)) == [("job-host", "error")]


def test_a_host_that_lacks_a_rail_is_told():
    world = World(rail_fabric().text())
    world.network.unlink(next(n for n in world.network.nodes if n.name.startswith("gpu011")).ports[1])
    report = world.ib.audit(hosts="gpu[010-012]")
    assert (found(report), report.findings[0].where) == ([("job-host", "warning")], "gpu011")


@pytest.mark.parametrize("check", ["route-dead-end", "route-loop"])
def test_a_broken_route_is_an_error(world, check):
    _, up, onward, *_ = between(world, "node017", "node033")
    entry = NO_ROUTE if check == "route-dead-end" else up.peer.number
    world.network.routing.table(onward.node)[adapter(world, "node033").lid] = entry
    assert found(world.ib.audit(hosts=JOB)) == [(check, "error")]
    assert world.run("links", "--hosts", JOB).status == 3
    assert world.ib.audit(hosts="node[001-002,017]").status == 0


def test_a_silent_switch_on_the_way_is_unknown(world):
    between(world, "node017", "node033")[3].node.silent = True
    report = world.ib.audit(hosts=JOB)
    assert (report.status, set(found(report))) == (3, {("unreachable", "unknown")})


def test_a_link_that_goes_down_in_the_interval_is_an_error(world):
    during_pause(world, lambda: world.network.unlink(between(world, "node017", "node033")[1]))
    assert ("link-state", "error") in found(world.ib.audit(hosts=JOB, interval=1))


@pytest.mark.parametrize(("taken", "words"), [(0.3, "takes data more slowly"), (1, "its link is full")])
def test_a_wait_is_followed_to_its_cause(world, taken, words):
    slow = adapter(world, "node033")
    hold_up(world.network, [adapter(world, "node001"), adapter(world, "node034")], slow, taken=taken)
    report = world.ib.audit(hosts=f"{JOB},node034", interval=1)
    (finding,) = report.findings
    assert (finding.check, set(map(key, finding.ports))) == ("congestion", {key(slow), key(slow.peer)})
    assert words in finding.what
    assert [load.rank for load in report.loads] == sorted((load.rank for load in report.loads), reverse=True)
    assert report.loads[0].wait == pytest.approx(4e7, rel=0.01)
    assert "by wait and load" in world.run("audit", "--hosts", JOB, "--interval", 1).out


def test_a_wait_is_followed_off_the_jobs_links(world):
    """Another job's slow host holds up a link that the two jobs share."""
    ours = set(between(world, "node017", "node033")[1:])
    other = next(n for n in range(34, 65) if ours.intersection(between(world, "node018", f"node{n:03}")))
    slow = adapter(world, f"node{other:03}")
    hold_up(world.network, [adapter(world, "node018")], slow, taken=0.2)
    (finding,) = world.ib.audit(hosts="node[017,033]", interval=1).findings
    assert set(map(key, finding.ports)) == {key(slow), key(slow.peer)}
    assert "outside the job" in finding.what


def test_a_snapshot_gives_the_same_links_and_a_dump_every_shortest_path(world, tmp_path):
    assert world.run("snapshot", "--routes", "routed.json").status == 0
    assert cables(ibmad.job_part(ibmad.read_fabric("routed.json"), NAMES)) == cables(world.ib.sweep_job(JOB))
    assert command("audit", "--from", "routed.json", "--hosts", JOB).status == 0
    (tmp_path / "dump").write_text(three_tier().text())
    result = command("links", "--from", "dump", "--hosts", JOB, "--json")
    assert (len(result.json["links"]), "no forwarding tables" in result.err) == (40, True)
    assert "every shortest path is covered" in command("audit", "--from", "dump", "--hosts", JOB).out


def test_counters_and_top_keep_to_the_jobs_links(world):
    links = len(world.json("links", "--hosts", JOB)["links"])
    assert len(world.json("portcounters", "--hosts", JOB)["ports"]) == 2 * links
    assert len(world.json("portcounters", "--hosts", JOB, "--interval", 1)["ports"]) == 2 * links
    assert len(world.json("top", "--hosts", JOB, "--count", 1, "--interval", 0.1)["cables"]) == links
    assert world.run("portcounters", "--hosts", JOB, "--reset", "--yes").status == 3


@pytest.mark.slow
def test_the_other_options_of_an_audit_work(world, tmp_path):
    world.run("snapshot", "before.json")
    adapter(world, "node017").counters["symbol_error_counter"] = 3
    options = ("--baseline", "before.json", "--inventory", "--routes", "--html", "page.html")
    document = world.json("audit", "--hosts", JOB, *options, status=2)
    assert [finding["check"] for finding in document["findings"]] == ["port-errors"]
    assert "node017" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_squeue_is_asked_for_a_job(shell):
    squeue = '[ "$2" = --jobs=7 ] && echo "node[01-02]" && exit; [ "$2" = --jobs=8 ] || { echo Invalid >&2; exit 1; }'
    assert shell("ibmad links --job 7 --csv", squeue=squeue).stdout.count("node0") == 2
    for job, words in (("8", "has no hosts"), ("9", "Invalid"), ("'7;x'", "not a Slurm"), ("7 --hosts a", "not both")):
        result = shell(f"ibmad links --job {job}", squeue=squeue)
        assert (result.returncode, words in result.stderr) == (3, True)
