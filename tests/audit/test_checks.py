from pathlib import Path

import pytest

from benchmarks.fattree import fattree
from ibmad.audit import CHECKS
from ibmad.wire.port_traits import Mtu
from ibmad.wire.smp_tables import SMState
from tests.support.outside import ROOT, SMALL, found
from tests.support.world import World

HOST4 = {("leaf2", 2), ("host4", 1)}


def test_the_checks_are_those_that_the_manual_lists():
    table = (ROOT / "docs/checks.md").read_text().partition("| Check | Finds | Needs |")[2].partition("\n\n")[0]
    first_cells = "".join(row.split("|")[1] for row in table.strip().splitlines())
    assert set(first_cells.split("`")[1::2]) == set(CHECKS)


def against_baseline(world, before, after, status):
    counters = world["host4"].ports[1].counters
    counters |= before
    world.json("snapshot", "before.json")
    counters |= after
    return world.json("audit", "--baseline", "before.json", status=status)


def test_old_totals_and_old_waiting_pass(small):
    assert against_baseline(small, {"link_downed_counter": 3, "port_xmit_wait": 10**9}, {}, 0)["findings"] == []


def test_growth_fails(small):
    document = against_baseline(small, {"link_downed_counter": 3}, {"link_downed_counter": 15}, 2)
    assert found(document) == [("port-errors", "error", HOST4)]
    assert "grew by 12" in document["findings"][0]["message"]


@pytest.mark.parametrize(("now", "severity", "status"), [(0, "info", 0), (5, "warning", 1)])
def test_a_falling_counter_was_reset(small, now, severity, status):
    document = against_baseline(small, {"symbol_error_counter": 900}, {"symbol_error_counter": now}, status)
    assert found(document) == [("port-errors", severity, HOST4)]
    assert "was reset" in document["findings"][0]["message"]


def test_discards_are_not_blamed_on_the_cable(small):
    (finding,) = against_baseline(small, {}, {"port_xmit_discards": 7}, 1)["findings"]
    assert "Reseat" not in finding["message"]
    Path("growth").write_text("PortXmitDiscards=7")
    small.json("audit", "--baseline", "before.json", "--growth-thresholds", "growth")


def test_congestion_is_kept_apart_from_errors(demo):
    findings = found(demo.json("audit", "--interval", "2", status=2))
    assert ("congestion", "warning", {("leaf02", 11), ("spine01", 2)}) in findings
    assert [entry for entry in findings if entry[0] == "port-errors"] == [
        ("port-errors", "error", {("leaf01", 3), ("node03", 1)})
    ]


def test_a_port_that_missed_the_first_sample_does_not_pass(small):
    small.transport.tamper = lambda to, mad, reply: None if to.lid == 14 and small.transport.now() < 5 else reply
    assert found(small.json("audit", "--interval", "10", status=3)) == [("port-errors", "unknown", HOST4)]


@pytest.mark.parametrize(
    "text",
    [
        "# limits\nSymbolErrorCounter=60\n#PortXmitWait=1000\n",
        "Our thresholds\r\n\r\ncounter;limit\r\nsymbolerrorcounter;60\r\n;\r\n",
        '"symbol_error_counter","60"',
        "SymbolErrorCounter = 60  # per week",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_thresholds_as_people_save_them(small, text, encoding):
    Path("limits").write_text(text, encoding)
    small["host4"].ports[1].counters["symbol_error_counter"] = 60
    small.json("audit", "--thresholds", "limits")
    small["host4"].ports[1].counters["symbol_error_counter"] = 61
    small.json("audit", "--thresholds", "limits", status=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nSymbolErrorCuonter=5", "line 2: there is no error counter 'SymbolErrorCuonter'. Did you mean SymbolError"),
        ("LinkDownedCounter=1,000", "line 1: the threshold"),
        ("LinkDownedCounter=1\nLinkDownedCounter=2", "line 2"),
        ("just words", "line 1"),
    ],
)
def test_bad_thresholds_are_refused(small, text, words):
    Path("limits").write_text(text)
    result = small.run("audit", "--thresholds", "limits")
    assert (result.status, words in result.err) == (3, True), result.err


def test_lmc_ranges_count(small):
    small["host2"].ports[1].lmc = 1
    (finding,) = small.json("audit", status=2)["findings"]
    assert (finding["check"], "LID 13" in finding["message"]) == ("duplicate-lid", True)


@pytest.mark.parametrize("lid", [0, 0xFFFF])
def test_unassigned_lids_are_no_duplicates(small, lid):
    small["host3"].ports[1].lid = small["host4"].ports[1].lid = lid
    small.network.changed()
    assert [entry[:2] for entry in found(small.json("audit", status=2))] == [("lid-unassigned", "error")] * 2


def test_two_switches_with_one_guid_name_the_ports_that_they_hang_on(small):
    small["leaf2"].guid = small["leaf2"].ports[0].guid = small["leaf1"].guid
    ((check, _, ports),) = found(small.json("audit", status=2))
    assert check == "duplicate-guid"
    assert {("spine1", 1), ("spine1", 2), ("spine2", 1), ("spine2", 2)} < ports


def test_factory_names_are_one_finding_and_no_fault():
    world = World(fattree(6))
    for node in world.network.nodes:
        node.description = b"Quantum Mellanox Technologies" if node.is_switch else b"localhost HCA-1"
    (finding,) = world.json("audit")["findings"]
    assert (finding["check"], finding["severity"], len(finding["ports"])) == ("duplicate-name", "info", 99)


def test_two_masters(small):
    small.network.other_sms[small["host4"].ports[1]] = SMState.MASTER
    ((check, severity, ports),) = found(small.json("audit", status=2))
    assert (check, severity, ("host4", 1) in ports, len(ports)) == ("subnet-manager", "error", True, 2)


def test_a_master_that_cannot_be_reached_is_unknown(small):
    small.network.sm = small["host4"].ports[1]
    small["host4"].silent = True
    assert {entry[:2] for entry in found(small.json("audit", status=3))} == {
        ("subnet-manager", "unknown"),
        ("unreachable", "unknown"),
    }


def test_mtu(small):
    small["host4"].ports[1].mtu = Mtu.MTU_2048
    assert found(small.json("audit", status=2)) == [("mtu", "error", HOST4)]
    small["leaf2"].ports[2].mtu = Mtu.MTU_2048
    assert found(small.json("audit", status=1)) == [("mtu", "warning", HOST4)]


def test_a_host_outside_the_default_partition(small):
    small["host4"].ports[1].p_keys = (0x8001,)
    assert found(small.json("audit", status=2)) == [("partition", "error", HOST4)]
    small["host4"].ports[1].p_keys = (*range(0x8001, 0x8028), 0x7FFF)
    assert small.json("audit")["findings"] == []


def test_a_switch_port_that_drops_its_hosts_partition(small):
    small["host4"].ports[1].p_keys = (0xFFFF, 0x8005)
    assert small.json("audit")["findings"] == []
    small["leaf2"].ports[2].enforces = True
    assert found(small.json("audit", status=2)) == [("partition", "error", HOST4)]


def test_a_skipped_check_is_listed(demo):
    document = demo.json("audit", "--skip", "link-width,link-speed,shape-missing", status=1)
    assert {"check": "link-width", "reason": "it was skipped"} in document["not_checked"]
    assert "Did you mean link-width" in demo.run("audit", "--skip", "link-widht").err


def test_accepted_findings_are_counted_and_set_no_status(demo):
    headings = [line for line in demo.run("audit").out.splitlines() if line.startswith("error")]
    Path("known").write_text(
        "\n".join(
            [*headings, "warning port-errors leaf01;3  # ticket 7", "Counter-Saturated NODE14", "rail-miswired gpu03"]
        )
    )
    document = demo.json("audit", "--accept", "known")
    assert (document["findings"], document["counts"]["accepted"]) == ([], 6)
    assert "6 accepted" in demo.run("audit", "--accept", "known").out
    # The total was accepted as a warning; its growth is an error, and is not.
    assert found(demo.json("audit", "--accept", "known", "--interval", "1", status=2))[0][0] == "port-errors"


def test_an_acceptance_that_fits_nothing_is_told(small):
    Path("known").write_text("\nlink-width leaf1 port 7")
    assert small.json("audit", "--accept", "known")["unused_acceptances"] == ["known, line 2"]
    Path("known").write_text("link-wdith leaf1")
    assert "known, line 1: there is no check" in small.run("audit", "--accept", "known").err


@pytest.mark.parametrize("how", [("--skip", "unreachable"), ("--accept", "known")])
def test_nothing_makes_an_unread_fabric_pass(how):
    world = World(SMALL.read_text())
    world["host4"].silent = True
    Path("known").write_text("unreachable")
    assert world.json("audit", *how, status=3)["findings"] == []
