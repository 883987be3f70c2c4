"""The true counts of cables, and the crew's work list."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import pytest

import ibmad
from ibmad.audit import AuditOptions, Finding, Report
from ibmad.audit.declaration import built_in
from ibmad.audit.findings import CableMention, on_cable, on_node
from ibmad.audit.worklist import COLUMNS, work_list
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.spreadsheet import as_text
from tests.support.clusters import two_tier
from tests.support.world import World
from tests.support.xdr import xdr_fabric


@pytest.fixture
def world():
    return World(two_tier(leaves=12, spines=6, hosts=2).text())


def swap(one, other):
    a, b = one.peer, other.peer
    one.peer, b.peer, other.peer, a.peer = b, one, a, other


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def listed(world, *args):
    world.run("audit", "--worklist", "work.csv", *args)
    return rows(Path("work.csv").read_text("utf-8-sig"))


def test_missing_uplinks_are_one_finding_and_a_row_each(world):
    for number in (3, 4):
        world.network.unplug(world["leaf03"].ports[number])
    document = world.json("audit", status=1)
    assert document["counts"] == {"error": 0, "unknown": 0, "warning": 1, "info": 0, "accepted": 0}
    assert document["affected"]["warning"] == {"cables": 2, "nodes": 0}
    assert world.run("audit").out.startswith("WARNING: 1 warning (2 cables) in ")
    work = listed(world)
    assert [row["a_port"] for row in work] == ["3", "4"]
    assert "spine01" in work[0]["b_device"] and "spine02" in work[1]["b_device"]
    [row] = rows(world.run("audit", "--csv").out)
    assert list(row)[:5] == ["severity", "check", "where", "what", "advice"]
    assert set(row) == {"where", "since", *COLUMNS}
    assert row["a_port"] == "3; 4"


def test_a_swap_is_two_rows_and_is_done_once(world):
    Path("plan.csv").write_text(world.run("plan").out)
    swap(world["leaf02"].ports[1], world["leaf10"].ports[1])
    work = listed(world, "--plan", "plan.csv")
    assert len(work) == 2
    assert all(row["advice"].endswith("Do it once: it mends both cables.") for row in work)


def test_findings_on_one_cable_merge_and_software_faults_stay_out(world):
    fabric = world.ib.sweep()
    port, other = fabric.switches[0].linked_ports[:2]
    findings = [
        on_cable("port-errors", "warning", port.peer, "errors", "Clean it."),
        on_cable("link-width", "error", port, "narrow", "Reseat it."),
        on_cable("route-imbalance", "warning", other, "busy", "Route again."),
        Finding("firmware", "warning", "old", port.node.label, "Update it.", (port.node.ports[0],)),
    ]
    for_a_crew = {name for check in built_in() if check.needs_crew for name in check.names}
    report = Report(fabric, [replace(finding, needs_crew=finding.check in for_a_crew) for finding in findings])
    [item] = work_list(report)
    assert (item.severity, item.what, item.advice) == ("error", "narrow; errors", "Reseat it. Clean it.")
    assert report.summary.startswith("1 error (1 cable), 3 warnings (2 cables, 1 node) in ")


def test_racks_and_labels_have_columns_and_the_order_is_natural(world):
    fabric = world.ib.sweep()
    lines = ["Source Device,Source Port,Source Rack,Source Label,Destination Device,Destination Port,Destination Rack"]
    for link in fabric.links():
        if not link.b.node.is_switch:
            rack = 13 - int(link.a.node.short_name[4:])
            lines.append(f"{link.a.node.short_name},{link.a.number},R{rack},1-{link.a.number},{link.b.node.name},1,H")
            if link.a.number == 2:
                world.network.unplug(world[link.a.node.short_name].ports[2])
    Path("plan.csv").write_text("\n".join(lines))
    work = listed(world, "--plan", "plan.csv", "--skip", "plan-extra")
    assert [row["a_rack"] for row in work] == [f"R{number}" for number in range(1, 13)]
    assert {(row["a_port"], row["a_label"], row["b_rack"]) for row in work} == {("2", "'1-2", "H")}


def test_the_serial_number_is_on_the_row(world):
    port = world["leaf02"].ports[1]
    port.phy.raw_ber, port.phy.serial_number = 5e-4, "MT2301X00042"
    [row] = listed(world, "--phy")
    assert row["serial_number"] == "MT2301X00042"


def test_a_script_gets_the_same_rows(world):
    world.network.unplug(world["leaf03"].ports[3])
    [item] = ibmad.work_list(world.ib.audit(AuditOptions()))
    assert [list(item.cells)] == [list(row.values()) for row in listed(world)]


@pytest.mark.parametrize("cell", ["=1+1", "@a", "1/17/2", "1-2", "007", "12E3", "3:10", "MAR-1", "1234567890123456"])
def test_what_a_spreadsheet_would_change_is_marked_as_text(cell):
    assert as_text(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", "0", "17", "leaf-1", "0x0002c90300001234", "3; 4", "12A", "marten1"])
def test_other_cells_are_left(cell):
    assert as_text(cell) == cell


def test_an_xdr_cable_is_one_row_whichever_planes_are_named():
    fabric = parse_dump(xdr_fabric(lost=[("gpu2", 1)]))
    report = ibmad.run_checks(fabric)
    [item] = work_list(report)
    report.findings += [on_cable("port-errors", "error", port, "errors", "") for port in item.ports[0].planes]
    [item] = work_list(report)
    assert (item.check, report.affected["error"].cables) == ("plane, port-errors", 1)


def test_a_fault_without_a_cable_is_one_row_about_its_node_or_place(world):
    fabric = world.ib.sweep()
    leaf, *others = fabric.switches[:3]
    beside = tuple(switch.ports[0] for switch in others)
    findings = [
        on_node("environment", "error", leaf, "fan2 has stopped", "Replace the fan."),
        Finding("shape-missing", "warning", "a leaf is absent", "unit 2", "Or accept it.", beside, task="Find it."),
    ]
    assert {
        (item.a.device, item.a.port, item.b.device, item.advice) for item in work_list(Report(fabric, findings))
    } == {
        (leaf.short_name, "", "", "Replace the fan."),
        ("unit 2", "", "", "Find it."),
    }


def test_a_cables_task_comes_first_and_what_is_unknown_is_said(world):
    fabric = world.ib.sweep()
    ports = fabric.switches[0].linked_ports[:3]
    far = ports[1].peer.node
    cables = (CableMention(ports[0], ports[0].peer, task="Own."), CableMention(ports[1], far), CableMention(ports[2]))
    finding = Finding("shape-missing", "warning", "gone", "here", "Advice.", cables=cables, task="Task.")
    told = {(item.what.replace(far.label, "FAR"), item.advice) for item in work_list(Report(fabric, [finding]))}
    assert told == {
        ("gone", "Own."),
        ("gone; the port on FAR is unknown", "Task."),
        ("gone; the cable's other end is unknown", "Task."),
    }


def test_a_silent_switch_has_a_row_for_each_cable_that_leads_to_it(world):
    world["spine02"].silent = True
    work = [row for row in listed(world) if row["check"] == "unreachable"]
    assert len(work) == 12
    assert all("Follow the cable" in row["advice"] and row["what"].endswith("other end is unknown") for row in work)


def test_a_planned_switch_that_is_absent_is_one_row(world):
    Path("plan.csv").write_text(world.run("plan").out)
    for port in world["spine02"].ports[1:]:
        if port.peer:
            world.network.unplug(port)
    [row] = listed(world, "--plan", "plan.csv")
    assert (row["a_device"], row["a_port"], row["b_device"]) == ("spine02", "", "")
