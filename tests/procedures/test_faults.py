"""Whatever befalls a sweep, its result is the true one or says that it is incomplete."""

from functools import cache
from itertools import count

import pytest

from benchmarks.fattree import fattree
from ibmad.sim.transport import Faults
from ibmad.wire.rates import HDR, Rate
from tests.support.world import World

SEEDS = range(5)
MISHAPS = {
    "1% lost": Faults(lose=0.01),
    "5% lost": Faults(lose=0.05),
    "20% lost": Faults(lose=0.2),
    "60% lost": Faults(lose=0.6),
    "late": Faults(delay=0.1),
    "duplicate": Faults(duplicate=0.5),
    "reordered": Faults(reorder=0.5),
    "short": Faults(truncate=0.2),
    "wrong attribute": Faults(mislabel=0.1),
    "all at once": Faults(0.15, 0.15, 0.15, 0.15, 0.15, 0.15),
}


def topology(document):
    links = {(frozenset((link[end]["guid"], link[end]["port"]) for end in "ab")) for link in document["links"]}
    return links | {node["guid"] for node in document["nodes"]}


def counters(document):
    return {
        (port["guid"], port["port"], port["xmit_bytes"], values["port_xmit_wait"], values["symbol_error_counter"])
        for port in document["ports"]
        if (values := port["counters"])
    }


def faults_found(document):
    return {
        (finding["check"], frozenset((port["guid"], port["port"]) for port in finding["ports"]))
        for finding in document["findings"]
        if finding["severity"] in ("error", "warning")
    }


def serial_numbers(document):
    return {(node["guid"], node["serial_number"]) for node in document["nodes"] if node["serial_number"]}


FACTS = {
    "discover": topology,
    "portcounters --all": counters,
    "audit --routes": faults_found,
    "inventory": serial_numbers,
}


def planted(faults=None):
    """Every port has a count of its own, so that a reply taken for another's shows."""
    world = World(fattree(4), faults)
    for index, port in enumerate(port for node in world.network.nodes for port in node.ports if port.peer):
        port.counters = {"port_xmit_data": 1000 + index, "port_xmit_wait": index}
    world["pod03-leaf02"].ports[1].counters["symbol_error_counter"] = 500
    narrow = world["pod02-spine01"].ports[3]
    for end in (narrow, narrow.peer):
        end.rate, end.best = Rate(1, HDR), Rate(4, HDR)
    return world


@cache
def truth(command):
    result = planted().run("--json", *command.split())
    assert result.json["complete"]
    return result.status, result.json


def check(result, command, *truths):
    """Whole, it is one of the truths. Incomplete, it does not pass and states nothing that is false."""
    facts = FACTS[command]
    if result.json["complete"]:
        assert (result.status, facts(result.json)) in [(status, facts(document)) for status, document in truths]
        return
    assert result.json["failures"]
    assert result.status == (2 if result.json.get("counts", {}).get("error") else 3)
    known = set().union(*(facts(document) for _, document in truths))
    for fact in facts(result.json) - known:
        # A fault may be known by one end of its cable alone.
        assert facts is faults_found and any(fact[0] == check and fact[1] < ports for check, ports in known), fact


@pytest.mark.slow
@pytest.mark.parametrize("command", FACTS)
@pytest.mark.parametrize("mishap", MISHAPS)
def test_disturbed_replies(mishap, command):
    for seed in SEEDS:
        result = planted(MISHAPS[mishap]._replace(seed=seed)).run("--json", *command.split())
        check(result, command, truth(command))
        assert result.json["complete"] or mishap in ("20% lost", "60% lost", "short", "all at once")


def at_mad(world, number, act):
    sent = count()

    def tamper(address, mad, reply):
        if next(sent) == number:
            act()
        return reply

    world.transport.tamper = tamper


@pytest.mark.slow
@pytest.mark.parametrize("command", ["discover", "portcounters --all", "audit --routes"])
@pytest.mark.parametrize(
    ("node", "number"), [("pod01-leaf01", 3), ("pod01-leaf01", 2), ("pod04-leaf02", 1), ("core001", 4), ("core004", 2)]
)
def test_a_link_that_drops_during_the_sweep(command, node, number):
    def without_the_link():
        world = planted()
        world.network.unlink(world[node].ports[number])
        return world.run("--json", *command.split())

    before, after = truth(command), without_the_link()
    for moment in range(0, 400, 13):
        world = planted()
        at_mad(world, moment, lambda world=world: world.network.unlink(world[node].ports[number]))
        check(world.run("--json", *command.split()), command, before, (after.status, after.json))


@pytest.mark.parametrize("command", [*FACTS, "snapshot saved.json", "top --count 1 --interval 0.1", "portinfo absent"])
@pytest.mark.parametrize("moment", [0, 7, 70])
def test_a_local_port_that_vanishes(command, moment, tmp_path):
    world = planted()
    at_mad(world, moment, lambda: setattr(world.transport, "gone", True))
    result = world.run("--json", *command.split())
    assert (result.status, result.json["complete"], result.json["failures"][0]["kind"]) == (3, False, "local-port")
    assert "has gone away" in result.err
    assert not list(tmp_path.iterdir())
