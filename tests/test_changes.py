"""Resetting counters, and changing a port's state."""

import pytest

from ibmad.wire.mad import Method
from ibmad.wire.perf import COUNTERS
from ibmad.wire.port_codes import PhysicalState
from tests.support.outside import dotted, ident


def sets(world):
    return [header for header in world.transport.headers() if header.method == Method.SET]


@pytest.mark.parametrize(("node", "capabilities"), [("host2", (0xDA00, 0)), ("leaf1", (0x5300, 2))])
@pytest.mark.parametrize("name", COUNTERS)
def test_each_counter_is_cleared_alone(small, node, capabilities, name):
    small[node].perf_capabilities = capabilities
    small[node].ports[1].counters = dict.fromkeys(COUNTERS, 9)
    document = small.json("portcounters", node, 1, "--reset", "--counter", name, "--yes")
    assert document["ports"][0]["counters"] == dict.fromkeys(COUNTERS, 9) | {name: 0}


def test_a_reset_on_ibsim_as_perfquery_sees_it(ibsim):
    port = f"PerformanceSet {ident('leaf2')}[3]"
    planted = ("SymbolErrorCounter=7", "LinkDownedCounter=8", "PortXmitWait=9")
    ibsim.console(*(f"{port} PortCounters.{each}" for each in planted), f"{port} PortCountersExtended.PortXmitData=99")
    ibsim.json("portcounters", 2, 3, "--reset", "--counter", "LinkDownedCounter,portxmitwait", "--yes")
    seen = dotted(ibsim.run("perfquery", 2, 3).stdout)
    assert (seen["SymbolErrorCounter"], seen["LinkDownedCounter"], seen["PortXmitWait"]) == ("7", "0", "0")
    assert dotted(ibsim.run("perfquery", "-x", 2, 3).stdout)["PortXmitData"] == "99"
    ibsim.json("portcounters", 2, 3, "--reset", "--yes")
    assert dotted(ibsim.run("perfquery", "-x", 2, 3).stdout)["PortXmitData"] == "0"


@pytest.mark.parametrize(
    ("args", "shown"),
    [(("portcounters", 1, 3, "--reset"), "SymbolErrorCounter=1843"), (("port", "disable", 1, 3), "Active/LinkUp ->")],
)
def test_a_change_is_shown_and_needs_a_yes(demo, args, shown):
    refused = demo.run(*args, stdin="n\n")
    assert (refused.status, demo.run(*args).status, demo.run(*args, "--dry-run").status) == (3, 3, 0)
    assert shown in refused.out
    assert not sets(demo)
    assert demo.run(*args, stdin="y\n").status == 0
    assert sets(demo)


def test_a_reset_that_does_not_take_is_reported(small):
    def restore(_, __, reply):
        small["host2"].ports[1].counters["symbol_error_counter"] = 5
        return reply

    small.transport.tamper = restore
    result = small.run("portcounters", 12, "--reset", "--yes")
    assert result.status == 3
    assert "not cleared, or already as high again: SymbolErrorCounter" in result.err


def test_a_misspelt_counter_clears_nothing(small):
    result = small.run("portcounters", 12, "--reset", "--counter", "SymbolEror", "--yes")
    assert (result.status, sets(small)) == (3, [])


def test_disable_enable_and_reset(small):
    assert small.json("port", "disable", "leaf2", 1, "--yes")["after"] == "Down/Disabled"
    assert len(small.ib.discover().links()) == 7
    assert small.json("port", "enable", "leaf2", 1, "--yes")["after"] == "Active/LinkUp"
    assert small.json("port", "enable", "leaf2", 1, "--yes")["changed"] is False
    assert small.json("port", "reset", 2, 1, "--yes")["after"] == "Active/LinkUp"
    assert small["leaf2"].ports[1].counters["link_downed_counter"] == 2


@pytest.mark.parametrize("action", ["disable", "reset"])
@pytest.mark.parametrize(("target", "port"), [("leaf1", 1), (1, 1), ("0,", 1), ("host3", 1), (13, 1), ("0,1,8", 1)])
def test_the_link_that_leads_there_is_refused(small, action, target, port):
    result = small.run("port", action, target, port, "--yes")
    assert (result.status, sets(small)) == (3, [])
    assert "--force" in result.err


def test_force_sends_it_and_says_that_it_is_not_verified(small):
    result = small.run("port", "disable", "host3", 1, "--yes", "--force")
    assert (result.status, small["host3"].ports[1].physical_state) == (3, PhysicalState.DISABLED)
    assert "not verified" in result.err


def test_on_ibsim_only_the_physical_state_changes(ibsim):
    before = dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout)
    assert ibsim.ibmad("port", "disable", 1, 1, "--yes").returncode == 3
    ibsim.json("port", "disable", 2, 1, "--yes")
    assert dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout) == before | {"PhysLinkState": "Disabled"}
    ibsim.json("port", "enable", 2, 1, "--yes")
    assert dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout)["PhysLinkState"] != "Disabled"
