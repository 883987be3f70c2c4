""".topo plans against the fabrics that ibutils builds from them, by its system files."""

import re
import subprocess
from pathlib import Path

import pytest

from ibmad.audit import AuditOptions, run_checks
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.plan import parse_plan
from tests.support.outside import need

LIST_LINKS = """
set fabric [new_IBFabric]
IBFabric_parseTopology $fabric plan.topo
foreach entry [IBFabric_NodeByName_get $fabric] {
    set node [lindex $entry 1]
    puts "node [lindex $entry 0] [IBNode_type_get $node] [IBNode_numPorts_get $node]"
    for {set number 1} {$number <= [IBNode_numPorts_get $node]} {incr number} {
        set port [IBNode_getPort $node $number]
        if {$port == "" || [set far [IBPort_p_remotePort_get $port]] == ""} continue
        set rate "[IBPort_width_get $port] [IBPort_speed_get $port]"
        puts "port $number [IBNode_name_get [IBPort_p_node_get $far]] [IBPort_num_get $far] $rate"
    }
}
"""
SPEEDS = {"2.5": "SDR", "5": "DDR", "10": "QDR"}


def example(name):
    need("ibdmsh")
    return next(Path("/usr/lib").glob(f"*/ibdm*/ibnl/{name}.topo")).read_text()


def built(topo):
    """As a dump, with directors' chips named as managed ones name themselves."""
    Path("plan.topo").write_text(topo)
    Path("links.tcl").write_text(LIST_LINKS)
    out = subprocess.run(["ibdmsh", "links.tcl"], input="", capture_output=True, text=True, timeout=60).stdout
    rows = [line.split() for line in out.splitlines() if line.startswith(("node ", "port "))]
    nodes = [row for row in rows if row[0] == "node"]
    ids = {row[1]: f'"{"S" if row[2] == "2" else "H"}-{16 * index:016x}"' for index, row in enumerate(nodes, 1)}
    lines = []
    for kind, *row in rows:
        if kind == "node":
            name = re.sub(r"(.*)/([ls])(?:eaf|pine)(\d+)/", lambda m: f"MF0;{m[1]}:X/{m[2].upper()}{m[3]:0>2}/", row[0])
            name = re.sub(r"^([^/;]*)/U1$", r"\1", name)
            lines.append(f'\n{"Switch" if row[1] == "2" else "Ca"} {row[2]} {ids[row[0]]} # "{name}"')
        else:
            lines.append(f"[{row[0]}] {ids[row[1]]}[{row[2]}] # {row[3]}{SPEEDS[row[4]]}")
    return parse_dump("\n".join(lines) + "\n")


def alarms(fabric, topo):
    findings = run_checks(fabric, AuditOptions(plan=parse_plan(topo))).findings
    return [f for f in findings if f.check.startswith("plan-") and f.severity != "info"]


@pytest.mark.parametrize("name", ["RhinoBased512", "SingleRhino", "PartialGazelle", "SingleGazelle", "FullGnu"])
def test_a_fabric_fits_the_file_that_it_was_built_from(name):
    topo = example(name)
    assert alarms(built(topo), topo) == []


def test_rates_mean_what_they_do_to_ibutils():
    topo = "MTS3610 big\n" + "".join(f" L1/P{n} -4x-{g}G-> MT25408 h{n} P1\n" for n, g in ((1, 2.5), (2, 5), (3, 10)))
    fabric = built(topo)
    theirs = {port.node.name: port.rate for port in fabric.ports() if port.peer and not port.node.is_switch}
    assert {cable.b.name: notes.rates[0] for cable, notes in parse_plan(topo).notes} == theirs


def test_hosts_swapped_between_leaves():
    topo = example("SingleRhino")
    first, second = (re.search(rf"L{leaf}/P1 .* (\S+) P\d", topo)[1] for leaf in (1, 2))
    swapped = re.sub(rf"\b({first}|{second})\b", lambda match: first if match[1] == second else second, topo)
    assert [(f.check, f.severity) for f in alarms(built(swapped), topo)] == [("plan-miswired", "error")] * 2
