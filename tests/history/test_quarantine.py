"""`quarantine`, judged by the simulator's own links."""

import fcntl
import random
import time
from contextlib import contextmanager
from unittest import mock

import pytest

import ibmad
from benchmarks.fattree import HOST_GUIDS, SWITCH_GUIDS, Node, describe
from ibmad.connection import quarantine as acting
from ibmad.wire.mad import Method
from ibmad.wire.port_codes import NodeType, PhysicalState
from tests.support.days import Days
from tests.support.world import World, command

UP = 2
"""A leaf's first uplink."""


def tree(leaves=4, spines=4, parallel=2, cores=0):
    """Each leaf has one host, and `parallel` cables to each spine."""
    nodes = []

    def add(name, is_switch=True):
        lid = len(nodes) + 1
        nodes.append(Node(name, (SWITCH_GUIDS if is_switch else HOST_GUIDS) + 4 * lid, lid, is_switch))
        return nodes[-1]

    def cable(a, b):
        ports = len(a.peers) + 1, len(b.peers) + 1
        a.peers[ports[0]], b.peers[ports[1]] = (b, ports[1]), (a, ports[0])

    hosts = [add(f"node{n} HCA-1", False) for n in range(leaves)]
    tiers = [[add(f"{name}{n}") for n in range(count)] for name, count in (("leaf", leaves), ("spine", spines))]
    for leaf, host in zip(tiers[0], hosts, strict=True):
        cable(leaf, host)
        for spine in tiers[1] * parallel:
            cable(leaf, spine)
    for core in [add(f"core{n}") for n in range(cores)]:
        for spine in tiers[1]:
            cable(spine, core)
    return "\n".join(describe(node, max(len(node.peers), 2)) for node in nodes)


@contextmanager
def recorded(text, path):
    days = Days(World(text), path)
    days.now = time.time() - 7200
    with days.history:
        days.history.db.execute("PRAGMA synchronous = OFF")
        days.read()
        yield days


@pytest.fixture
def site(tmp_path):
    with recorded(tree(), tmp_path / "fabric.db") as days:
        yield days


def at(site, name, number=UP):
    return site.world[name].ports[number]


def disabled(site):
    ports = (port for node in site.world.network.nodes for port in node.ports)
    return [port for port in ports if port.physical_state == PhysicalState.DISABLED]


def run(site, *args, status=0):
    return site.world.json("quarantine", "--history", site.path, *args, status=status)


def sets(site):
    return sum(header.method == Method.SET for header in site.world.transport.headers())


def later(site, seconds=600):
    """A reading after the time in which falls count as ours."""
    site.history.db.execute("UPDATE notes SET time = time - ?", (seconds + 7200,))
    for table, columns in ibmad.history.database.TIMES.items():
        for column in columns if table != "notes" else ():
            site.history.db.execute(f"UPDATE {table} SET {column} = {column} - ?", (seconds + 7200,))
    site.history.states.forget()
    site.now = time.time() - 7200
    site.read(0)


@pytest.mark.parametrize("args", [(), ("--dry-run",), ("--dry-run", "--yes")])
def test_without_a_yes_it_only_proposes_and_the_worst_comes_first(site, args):
    site.flap(at(site, "leaf1"), 2)
    site.flap(at(site, "leaf2"), 5)
    site.flap(at(site, "leaf3"), 1)
    at(site, "leaf0").counters["port_rcv_errors"] = 11
    at(site, "leaf0", 3).counters |= {"port_rcv_errors": 10, "port_xmit_discards": 5000}
    found = run(site, *args)
    assert [link["a"]["name"] for link in found["proposed"]] == ["leaf2", "leaf1", "leaf0"]
    assert "fell 5 times" in found["proposed"][0]["reason"]
    assert found["proposed"][2]["reason"] == "PortRcvErrors grew by 11 at leaf0 port 2"
    assert (found["out"], found["held_back"], sets(site)) == ([], [], 0)


def test_the_limit_on_uplinks_counts_what_is_proposed_out_and_down(site):
    site.down(at(site, "leaf1", 9))
    for number in (2, 3, 4):
        site.flap(at(site, "leaf1", number), 9 - number)
    found = run(site, "--yes")
    assert [link["a"]["port"] for link in found["taken"]] == [2]
    assert ["only 5 of its 8 uplinks" in link["reason"] for link in found["held_back"]] == [True, True]
    assert run(site, "--yes")["taken"] == []
    (out,) = run(site, "--list")["out"]
    assert out["who"]
    assert "fell 7 times" in out["reason"]
    assert len(disabled(site)) == 1


def test_uplinks_that_every_leaf_has_lost_still_count(site):
    site.power_off(site.world["spine3"])
    site.flap(at(site, "leaf1"), 3)
    assert "only 5 of its 8" in run(site, "--yes")["held_back"][0]["reason"]


def test_a_hosts_link_is_never_taken(site):
    at(site, "leaf1", 1).counters["port_rcv_errors"] = 5000
    assert run(site, "--yes")["held_back"][0]["reason"].endswith("it is a host's link")
    assert not sets(site)


def test_many_at_once_and_the_most_that_may_be_out(tmp_path):
    with recorded(tree(leaves=12), tmp_path / "fabric.db") as site:
        for leaf in range(11):
            site.flap(at(site, f"leaf{leaf}", 2 + leaf % 8), 2)
        assert {"fail at once" in link["reason"] for link in run(site, "--yes")["held_back"]} == {True}
        assert not sets(site)
    with recorded(tree(leaves=12), tmp_path / "other.db") as site:
        for batch in (range(6), range(6, 12)):
            for leaf in batch:
                site.flap(at(site, f"leaf{leaf}", 2 + leaf % 8), 2)
            found = run(site, "--yes")
            later(site, 86_400)
        assert (len(found["out"]), len(disabled(site))) == (10, 10)
        assert ["10 is the most" in link["reason"] for link in found["held_back"]] == [True, True]


def test_nothing_is_taken_from_a_fabric_that_is_not_wholly_read_or_has_no_manager(site):
    site.flap(at(site, "leaf1"), 3)
    site.world.network.sm = None
    assert "no master subnet manager" in run(site, "--yes")["held_back"][0]["reason"]
    site.world.network.sm = site.world.network.origin
    site.world["node3"].silent = True
    assert "not wholly read" in run(site, "--yes", status=3)["held_back"][0]["reason"]
    assert not sets(site)


def test_all_is_chosen_again_after_a_person_has_thought(site):
    site.flap(at(site, "leaf1"), 3)

    def think(shown):
        assert len(shown.proposed) == 1
        site.down(at(site, "leaf1", 8))
        site.down(at(site, "leaf1", 9))
        site.flap(at(site, "leaf2"), 3)
        return True

    done = site.world.ib.quarantine(site.history, confirm=think)
    assert (done.proposed, len(done.held_back), sets(site)) == ([], 2, 0)


@pytest.mark.parametrize(("answer", "status", "taken"), [("y\n", 0, 1), ("n\n", 3, 0)])
def test_at_a_terminal_it_asks(site, answer, status, taken):
    site.flap(at(site, "leaf1"), 3)
    with mock.patch("ibmad_cli.commands.quarantine.sys"):
        result = site.world.run("quarantine", "--history", site.path, stdin=answer)
    assert "Take out 1 link?" in result.err
    assert (result.status, len(disabled(site))) == (status, taken)


def test_a_second_run_changes_nothing_while_the_first_holds_the_lock(site, monkeypatch):
    site.flap(at(site, "leaf1"), 3)
    monkeypatch.setattr(acting, "PATIENCE", 0)
    with open(f"{site.path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another quarantine" in run(site, "--yes", status=3)["failures"][0]["message"]
        assert len(run(site)["proposed"]) == 1
    assert len(run(site, "--yes")["taken"]) == 1


def test_a_link_that_goes_out_late_is_on_record(site):
    site.flap(at(site, "leaf1"), 3)
    network = site.world.network
    network.lag = 60
    assert run(site, "--yes", status=3)["taken"] == []
    site.world.ib.pause(60)
    network.advance(network.now + 60)
    assert len(ibmad.links_out(site.history)) == len(disabled(site)) == 1


@pytest.mark.parametrize("fatal", range(1, 3))
@pytest.mark.parametrize("is_sent", [False, True])
def test_a_run_that_dies_at_a_set_leaves_it_on_record_and_the_next_keeps_the_limit(site, fatal, is_sent):
    for number in range(2, 6):
        site.flap(at(site, "leaf1", number), 3)
    site.world.network.lag, send, count = 3, site.world.transport.send, []

    def dying(address, mad, timeout_ms):
        count.extend([1] * (mad[3] == Method.SET))
        if len(count) < fatal or is_sent:
            send(address, mad, timeout_ms)
        if len(count) == fatal:
            raise SystemExit

    with mock.patch.object(site.world.transport, "send", dying), pytest.raises(SystemExit):
        site.world.ib.quarantine(site.history)
    assert len(ibmad.links_out(site.history)) == fatal
    site.flap(at(site, "leaf1", 7), 9)
    found = run(site, "--yes")
    site.world.network.advance(site.world.network.now + 10)
    assert len(disabled(site)) == len(found["out"]) == 2


@pytest.fixture
def out(site):
    site.flap(at(site, "leaf1"), 3)
    assert len(run(site, "--yes")["taken"]) == 1
    return site


@pytest.mark.slow
@pytest.mark.parametrize("end", [("leaf1", UP), ("spine0", 3)])
def test_a_release_that_holds_wipes_the_evidence_but_not_what_follows(out, end):
    result = out.world.run("quarantine", "--history", out.path, "--release", *end, "--yes")
    assert result.status == 0, result
    assert "Traffic may cross it meanwhile" in " ".join(result.out.split())
    assert at(out, "leaf1").peer
    found = run(out, "--yes")
    assert (found["out"], found["proposed"], found["held_back"]) == ([], [], [])
    later(out)
    out.flap(at(out, "leaf1"), 2)
    assert "fell 2 times" in run(out)["proposed"][0]["reason"]


@pytest.mark.parametrize("fault", ["flap", "down", "errors", "dead"])
def test_a_release_ends_at_the_first_fault(out, fault):
    network, port = out.world.network, at(out, "leaf1")
    harm = {
        "flap": lambda: out.flap(port),
        "down": lambda: out.down(port),
        "errors": lambda: port.counters.update(port_rcv_errors=3),
        "dead": lambda: None,
    }
    if fault == "dead":
        port.cable.cable = port.cable = None
    began = network.now
    network.schedule(began + 45, harm[fault])
    found = run(out, "--release", "leaf1", UP, "--yes", status=2)
    assert network.now - began < 100
    assert (found["released"], len(found["out"]), len(disabled(out))) == (False, 1, 1)
    assert found["out"][0]["reason"] == f"its release failed: {found['fault']}"


def test_an_interrupted_release_takes_the_link_out_again(out):
    with mock.patch.object(out.world.ib, "pause", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        out.world.ib.release(out.history, "leaf1", UP)
    assert [link.reason for link in ibmad.links_out(out.history)] == ["its release was cut short"]
    assert len(disabled(out)) == 1


def test_a_release_that_is_interrupted_before_its_set_shows_ends_with_the_link_out(out):
    network, send = out.world.network, out.world.transport.send

    def interrupted(address, mad, timeout_ms):
        send(address, mad, timeout_ms)
        if mad[3] == Method.SET and sets(out) == 2:
            raise KeyboardInterrupt

    network.lag = 2
    with mock.patch.object(out.world.transport, "send", interrupted), pytest.raises(KeyboardInterrupt):
        out.world.ib.release(out.history, "leaf1", UP)
    network.advance(network.now + 60)
    assert len(disabled(out)) == 1


def test_a_killed_release_leaves_the_evidence_standing(out):
    dying = mock.patch.object(out.world.ib, "pause", side_effect=SystemExit)
    with mock.patch.object(acting, "_take_back"), dying, pytest.raises(SystemExit):
        out.world.ib.release(out.history, "leaf1", UP)
    assert not disabled(out)
    assert len(run(out, "--yes")["taken"]) == len(disabled(out)) == 1


def test_a_failed_release_does_not_cut_off_what_has_come_to_need_the_link(out):
    def harm():
        for number in range(3, 10):
            out.down(at(out, "leaf1", number))
        at(out, "leaf1").counters["port_rcv_errors"] = 50

    out.world.network.schedule(out.world.network.now + 45, harm)
    assert "may still be in use" in run(out, "--release", "leaf1", UP, "--yes", status=3)["failures"][0]["message"]
    assert not disabled(out)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--release", "leaf1", 3, "--yes"), "not on record"),
        (("--release", "leaf1", UP), "nothing was changed"),
        (("--list", "--yes"), "--list goes with none"),
        (("--verify", 5), "--verify goes with --release"),
    ],
)
def test_what_is_refused_changes_nothing(out, args, said):
    assert said in run(out, *args, status=3)["failures"][0]["message"]
    assert sets(out) == 1


@pytest.mark.slow
def test_the_demos_flapping_uplink_is_one_of_only_two():
    found = command("--demo", "--json", "quarantine", "--flapping", "2/8d", "--yes").json
    assert any("leaf02 would keep only 1 of its 2 uplinks" in link["reason"] for link in found["held_back"])
    assert found["out"] == []


def reached(network):
    found = [network.origin.node]
    for node in found:
        if node.type == NodeType.SWITCH or node is network.origin.node:
            found += {port.peer.node for port in node.ports if port.peer}.difference(found)
    return set(found)


def is_uplink(port):
    order = ["node", "leaf", "spin", "core"]
    return port.peer and 0 < order.index(port.node.name[:4]) < order.index(port.peer.node.name[:4])


def random_run(rng, site):
    network = site.world.network
    uplinks = [port for node in network.nodes for port in node.ports if is_uplink(port)]
    everything = [port for node in network.nodes for port in node.ports if port.peer]
    pool = rng.choice([uplinks, everything, [port for port in uplinks if port.node is rng.choice(uplinks).node]])
    for port in rng.sample(uplinks, min(len(uplinks), rng.choice([0, 0, 1, 2, 8]))):
        rng.choice([network.unlink, network.disable])(port)
    if rng.random() < 0.1:
        site.power_off(rng.choice([node for node in network.nodes if node.name.startswith("spine")]))
    faulty = set()
    for port in rng.sample(pool, min(len(pool), rng.choice([1, 2, 4, 9, 13]))):
        if port.peer:
            faulty |= {port, port.peer}
            if rng.random() < 0.7:
                site.flap(port, rng.randint(2, 6))
            else:
                port.counters["port_rcv_errors"] = rng.randint(11, 900)
    is_deaf = rng.random() < 0.05
    if is_deaf:
        rng.choice(
            [node for node in reached(network) if node is not network.origin.node] or network.nodes
        ).silent = True
    before, was_up, was_off = reached(network), [port for port in everything if port.peer], set(disabled(site))

    done = site.world.ib.quarantine(site.history)

    taken = [port for port in was_up if not port.peer]
    assert len(taken) == 2 * len(done.taken) == 2 * len(set(disabled(site)) - was_off)
    assert reached(network) == before
    if taken:
        assert not is_deaf
        assert faulty.issuperset(taken)
        assert all(port.node.type == NodeType.SWITCH for port in taken)
        assert sum(not port.peer for port in uplinks) <= 10
        assert len(done.out) == len(done.taken)
    for node in {port.node for port in taken if port in uplinks}:
        own = [port for port in uplinks if port.node is node]
        assert 4 * sum(bool(port.peer) for port in own) >= 3 * len(own)
    return bool(taken)


@pytest.mark.slow
def test_500_runs_of_random_failures_break_no_limit_and_cut_off_nothing(tmp_path):
    shapes = [(3, 4, 1), (2, 2, 4), (3, 2, 2), (6, 2, 4), (2, 4, 1), (3, 2, 1), (3, 5, 1), (3, 2, 2, 4)]
    acted = 0
    for seed in range(500):
        rng = random.Random(seed)
        with recorded(tree(*shapes[seed % len(shapes)]), tmp_path / f"{seed}.db") as site:
            try:
                acted += random_run(rng, site)
            except AssertionError as error:
                raise AssertionError(f"seed {seed}") from error
    print(f"it acted in {acted} runs")
    assert acted > 175
