"""`cable` on ibsim, routed by OpenSM, beside infiniband-diags. ibsim has no link quality registers."""

import json

from tests.support.outside import dotted, ident


def ends(lab, *args):
    (cable,) = json.loads(lab.ibmad("cable", *args, "--json", "-t", "50").stdout)["cables"]
    return cable["ends"]


def test_the_far_end_is_that_of_ibnetdiscover(ibsim):
    rows = [line.split() for line in ibsim.run("ibnetdiscover", "-p").stdout.splitlines() if " - " in line]
    far_ends = {(int(row[1]), int(row[2])): (int(row[8]), int(row[9])) for row in rows}
    for near in ((11, 1), (14, 1), (1, 2), (2, 8), (3, 1)):
        assert [(end["lid"], end["port"]) for end in ends(ibsim, *map(str, near))] == [near, far_ends[near]]


def test_a_reset_clears_both_ends_as_perfquery_sees_them(ibsim):
    places = {"leaf1": ("1", "7"), "spine1": ("3", "1"), "leaf2": ("2", "7")}
    for name, (_, port) in places.items():
        ibsim.console(f"PerformanceSet {ident(name)}[{port}] PortCounters.SymbolErrorCounter=42")
    assert [end["counters"]["symbol_error_counter"] for end in ends(ibsim, "1", "7")] == [42, 42]
    ends(ibsim, "1", "7", "--reset", "--yes")
    left = [dotted(ibsim.run("perfquery", *place).stdout)["SymbolErrorCounter"] for place in places.values()]
    assert left == ["0", "0", "42"]
