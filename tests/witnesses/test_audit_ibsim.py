"""Faults planted in ibsim under a real OpenSM, and found by the installed command."""

from pathlib import Path

import pytest

from benchmarks.fattree import fattree
from tests.support.outside import SMALL, Ibsim, found, ident, until, with_rate
from tests.support.shapes import ring


def saved(text):
    Path("net").write_text(text)
    return Path("net").resolve()


@pytest.fixture
def managed():
    with Ibsim(SMALL, sm="stay") as lab:
        yield lab


def without_manager_finding(document):
    """For faults that a running OpenSM would mend."""
    return [entry for entry in found(document) if entry[0] != "subnet-manager"]


@pytest.mark.parametrize("engine", ["minhop", "ftree", "updn"])
def test_a_healthy_fat_tree_passes_with_its_routes(engine):
    with Ibsim(saved(fattree(8)), sm="none") as lab:
        lab.start_sm("-R", engine)
        document = lab.json("audit", "--routes", "--interval", "0.2", "--expect", "4xHDR")
    assert (document["findings"], document["complete"]) == ([], True)


@pytest.mark.parametrize(("rate", "check"), [("1xHDR", "link-width"), ("4xEDR", "link-speed")])
def test_a_degraded_link(rate, check):
    with Ibsim(saved(with_rate(SMALL.read_text(), "leaf2", "spine1", rate)), sm="stay") as lab:
        assert found(lab.json("audit", status=2)) == [(check, "error", {("leaf2", 7), ("spine1", 2)})]


def test_symbol_errors_are_a_warning_as_a_total_and_an_error_as_growth(managed):
    cable = {("leaf2", 2), ("host4", 1)}
    managed.console(f"PerformanceSet {ident('leaf2')}[2] PortCounters.SymbolErrorCounter=50")
    assert found(managed.json("audit", status=1)) == [("port-errors", "warning", cable)]
    managed.json("snapshot", "before.json")
    managed.console(f"PerformanceSet {ident('leaf2')}[2] PortCounters.SymbolErrorCounter=53")
    assert found(managed.json("audit", "--baseline", "before.json", status=2)) == [("port-errors", "error", cable)]


def test_a_saturated_counter(managed):
    managed.console(f"PerformanceSet {ident('host3')}[1] PortCounters.SymbolErrorCounter=65535")
    document = managed.json("audit", "--interval", "0.1", status=1)
    assert found(document) == [("counter-saturated", "warning", {("leaf2", 1), ("host3", 1)})]


def test_a_silent_host(managed):
    managed.console(f"Error {ident('host4')}[1] 100")
    assert found(managed.json("audit", status=3)) == [("unreachable", "unknown", {("leaf2", 2)})]


def test_a_silent_switch_leaves_its_hosts_unknown_and_not_missing(managed):
    managed.json("snapshot", "before.json")
    managed.console(f"Error {ident('leaf2')} 100")
    *silent, planned = found(managed.json("audit", "--plan", "before.json", status=3))
    assert silent == [("unreachable", "unknown", {("spine1", 2)}), ("unreachable", "unknown", {("spine2", 2)})]
    assert planned[:2] == ("plan-missing", "unknown")
    assert {("host3", 1), ("host4", 1)} < planned[2]
    kinds = [change["kind"] for change in managed.json("diff", "before.json", status=3)["changes"]]
    assert [kind for kind in kinds if kind != "counters"] == ["node-unreachable"] * 3


def test_a_port_in_init(ibsim):
    ibsim.console(f"Unlink {ident('leaf2')}[2]", f"ReLink {ident('leaf2')}[2]")
    document = ibsim.json("audit", status=2)
    assert without_manager_finding(document) == [("link-state", "error", {("leaf2", 2), ("host4", 1)})]
    assert not document["complete"]


def test_a_duplicate_name():
    with Ibsim(saved(SMALL.read_text().replace("host4 mlx5_0", "host3 mlx5_0")), sm="stay") as lab:
        assert found(lab.json("audit", status=1)) == [
            ("duplicate-name", "warning", {("host3", 1), ("leaf2", 1), ("leaf2", 2)})
        ]


def test_a_duplicate_lid(ibsim):
    ibsim.console(f"Baselid {ident('host4')}[1] 12")
    assert without_manager_finding(ibsim.json("audit", status=2)) == [
        ("duplicate-lid", "error", {("host2", 1), ("leaf1", 2), ("host4", 1), ("leaf2", 2)})
    ]


def test_a_duplicate_guid(ibsim):
    ibsim.console(f"Guid {ident('host4')} 0x0002c90300000120")
    assert without_manager_finding(ibsim.json("audit", status=2)) == [
        ("duplicate-guid", "error", {("host2", 1), ("leaf1", 2), ("host4", 1), ("leaf2", 2)})
    ]


def settled(lab, *args):
    """The audit once OpenSM has made all links Active again."""
    until(lambda: lab.ibmad("audit", "--routes", "--skip", "port-errors,shape-missing,shape-stray").returncode == 0)
    return lab.json("audit", "--skip", "port-errors", *args, status=2)


def test_a_missing_cable(managed):
    (managed.folder / "plan.csv").write_text(managed.ibmad("plan").stdout)
    assert managed.json("audit", "--plan", "plan.csv")["findings"] == []
    managed.console(f"Unlink {ident('leaf2')}[8]")
    assert found(settled(managed, "--plan", "plan.csv")) == [("plan-missing", "error", {("leaf2", 8), ("spine2", 2)})]


def test_swapped_cables(managed):
    managed.console(
        f"Unlink {ident('leaf2')}[1]",
        f"Unlink {ident('leaf2')}[2]",
        f"Link {ident('leaf2')}[1] {ident('host4')}[1]",
        f"Link {ident('leaf2')}[2] {ident('host3')}[1]",
    )
    document = settled(managed, "--plan", SMALL)
    assert found(document) == [("plan-miswired", "error", {("leaf2", 1), ("leaf2", 2), ("host3", 1), ("host4", 1)})]
    assert "Swap the plugs in leaf2 port 1 and leaf2 port 2" in document["findings"][0]["message"]


def test_two_cables_to_the_same_spine_swapped():
    with Ibsim(SMALL, sm="none") as lab:
        leaf, spine = ident("leaf1"), ident("spine1")
        lab.console(f"Link {leaf}[5] {spine}[5]", f"Link {leaf}[6] {spine}[6]")
        (lab.folder / "plan.csv").write_text(lab.ibmad("plan").stdout)
        lab.console(
            f"Unlink {leaf}[5]", f"Unlink {leaf}[6]", f"Link {leaf}[5] {spine}[6]", f"Link {leaf}[6] {spine}[5]"
        )
        lab.start_sm()
        # ibsim runs a link that its file lacks at SDR.
        document = lab.json("audit", "--plan", "plan.csv", "--skip", "link-speed", status=2)
    assert found(document) == [("plan-miswired", "error", {("leaf1", 5), ("leaf1", 6), ("spine1", 5), ("spine1", 6)})]
    assert "swapped" in document["findings"][0]["message"]


def test_no_subnet_manager_ever_is_one_finding():
    with Ibsim(SMALL, sm="none") as lab:
        document = lab.json("audit", status=2)
    assert [entry[:2] for entry in found(document)] == [("subnet-manager", "error")]
    assert not document["complete"]


def test_with_the_subnet_manager_gone_the_rest_still_runs(ibsim):
    ibsim.console(f"PerformanceSet {ident('leaf2')}[2] PortCounters.SymbolErrorCounter=50")
    assert [entry[0] for entry in found(ibsim.json("audit", status=2))] == ["subnet-manager", "port-errors"]


def test_a_standby_subnet_manager_is_no_fault(managed):
    managed.start_sm(host=ident("host4").strip('"'), until="Entering STANDBY state")
    assert managed.json("audit")["findings"] == []


@pytest.mark.parametrize(("engine", "expected"), [("minhop", ["error"]), ("lash", ["info"])])
def test_a_ring_has_a_credit_loop_unless_its_routing_breaks_it(engine, expected):
    with Ibsim(saved(ring(6)), sm="none") as lab:
        lab.start_sm("-Q", "-R", engine)
        findings = found(lab.json("audit", "--routes", status=2 * (expected == ["error"])))
    assert [severity for check, severity, _ in findings if check == "credit-loop"] == expected
    assert {name for name, _ in findings[0][2]} == {f"ring{n}" for n in range(6)}


def test_partitions_as_opensm_programs_them():
    Path("partitions.conf").write_text(
        "Default=0x7fff : ALL=limited, SELF=full;\nblue=0x10 : 0x0002c90300000121=full, 0x0002c90300000131=full;\n"
    )
    with Ibsim(SMALL, sm="none") as lab:
        lab.start_sm("-P", str(Path("partitions.conf").resolve()), host=ident("leaf1").strip('"'))
        assert found(lab.json("audit", status=1)) == [
            ("partition", "warning", {("leaf1", 1), ("host1", 1)}),
            ("partition", "warning", {("leaf2", 2), ("host4", 1)}),
        ]


def test_another_host_sees_the_same_fabric(managed):
    managed.json("snapshot", "before.json.gz")
    assert managed.json("diff", "before.json.gz", host=ident("host4").strip('"'))["changes"] == []
    for options in ([], ["-g"], ["-p"]):
        (managed.folder / "dump").write_text(managed.run("ibnetdiscover", *options).stdout)
        assert managed.json("diff", "dump", "before.json.gz")["changes"] == []
        assert managed.json("audit", "--plan", "dump")["findings"] == []


@pytest.mark.parametrize(("source", "goal"), [(11, 14), (13, 12), (3, 14), (14, 4)])
def test_trace_takes_ibtracerts_way(ibsim, source, goal):
    theirs = ibsim.run("ibtracert", "-n", source, goal).stdout.splitlines()[1:-1]
    hops = ibsim.json("trace", source, goal)["hops"]
    ports = [(int(line[1 : line.index("]")]), int(line[line.rindex("[") + 1 : -1])) for line in theirs]
    assert [(hop["from"]["port"], hop["to"]["port"]) for hop in hops] == ports
    assert all(hop["speed"] == "HDR" and hop["to"]["counters"] for hop in hops)
