"""Resets and port changes on ibsim, as infiniband-diags sees them."""

from tests.support.outside import dotted, ident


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


def test_on_ibsim_only_the_physical_state_changes(ibsim):
    before = dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout)
    assert ibsim.ibmad("port", "disable", 1, 1, "--yes").returncode == 3
    ibsim.json("port", "disable", 2, 1, "--yes")
    assert dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout) == before | {"PhysLinkState": "Disabled"}
    ibsim.json("port", "enable", 2, 1, "--yes")
    assert dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout)["PhysLinkState"] != "Disabled"


def test_a_reset_on_ibsim_leaves_the_port_as_ibportstate_does(ibsim):
    ibsim.json("port", "reset", 2, 1, "--yes")
    assert ibsim.run("ibportstate", 2, 2, "reset").returncode == 0
    ours, theirs = (dotted(ibsim.run("smpquery", "portinfo", 2, port).stdout) for port in (1, 2))
    assert ours["PhysLinkState"] == "Polling"
    assert ours == theirs | {"Lid": "0", "SMLid": "0"}  # ibportstate makes up 0x1234 for both


def test_the_last_link_to_a_switch_on_ibsim(ibsim):
    ibsim.console(f"Unlink {ident('spine1')}[2]")
    refused = ibsim.ibmad("port", "disable", "spine2", 2, "--yes")
    assert (refused.returncode, "cut off 1 switch (leaf2)" in refused.stderr) == (3, True)
