"""Forwarding tables from other tools' listings, beside a topology."""

import gzip
import tarfile
from pathlib import Path

import pytest

from ibmad import InputError, facets, job_part, read_fabric, run_checks, write_snapshot
from ibmad.fabric.diff import diff
from ibmad.fabric.routing.job import JobPaths
from ibmad.formats import files
from tests.support.outside import SMALL, shared
from tests.support.world import command

BASE = 0x0002C90300000000
NAMES = {1: "leaf1", 2: "leaf2", 3: "spine1", 4: "spine2"}
GUIDS = {lid: BASE + 0x10 * lid for lid in NAMES} | {10 + n: BASE + 0x101 + 0x10 * n for n in NAMES}
PORTS = {
    1: {1: 0, 2: 7, 3: 7, 4: 8, 11: 1, 12: 2, 13: 7, 14: 8},
    2: {1: 7, 2: 0, 3: 7, 4: 8, 11: 7, 12: 8, 13: 1, 14: 2},
    3: {1: 1, 2: 2, 3: 0, 4: 1, 11: 1, 12: 1, 13: 2, 14: 2},
    4: {1: 1, 2: 2, 3: 1, 4: 0, 11: 1, 12: 1, 13: 2, 14: 2},
}


def ibroute(switch, first=0, last=14, without=()):
    lids = [lid for lid in PORTS[switch] if first <= lid <= last and lid not in without]
    rows = [f"0x{lid:04x} {PORTS[switch][lid]:03} : (Switch portguid 0x{GUIDS[lid]:016x}: 'x')\n" for lid in lids]
    return (
        f"Unicast lids [{first:#x}-{last:#x}] of switch Lid {switch} guid 0x{GUIDS[switch]:016x} ({NAMES[switch]}):\n"
        f"  Lid  Out   Destination\n       Port     Info \n{''.join(rows)}{len(rows)} valid lids dumped \n"
    )


def fdbs(switch, without=()):
    ports = {lid: f"{port:03}  : 01   : yes" for lid, port in PORTS[switch].items() if lid not in without}
    rows = [f"0x{lid:04X} : {ports.get(lid, 'UNREACHABLE')}\n" for lid in range(1, 15)]
    return f"dump_ucast_routes: Switch 0x{GUIDS[switch]:016x}\nLID    : Port : Hops : Optimal\n{''.join(rows)}"


OTHERS = ibroute(2) + ibroute(3) + ibroute(4)
WHOLE = OTHERS + ibroute(1)


def run(text, *words):
    Path("tables").write_bytes(text if isinstance(text, bytes) else text.encode())
    return command(*words, "--from", SMALL, "--from", "tables")


def checks(text):
    return {finding["check"] for finding in run(text, "--json", "audit", "--routes").json["findings"]}


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("\n", "\r"),
        WHOLE.replace("\n", "\n\n   "),
        WHOLE.replace(" ", "\t"),
        WHOLE.upper(),
        WHOLE.rstrip(),
        WHOLE.encode("utf-16"),
        gzip.compress(WHOLE.encode()),
        f"Tables of 2027-01-01\n[root@ufm ~]# dump_fts\n{WHOLE}[root@ufm ~]# ",
        WHOLE + f"Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid 0x{GUIDS[1]:016x} (leaf1):\n0xc000 x\n",
        WHOLE + fdbs(1),
        OTHERS + ibroute(1, 12, 14) + ibroute(1, 0, 11),
        "".join(map(fdbs, NAMES)),
    ],
    ids=range(14),
)
def test_tables_as_people_save_them(text):
    assert run(text, "audit", "--routes").status == 0
    routes = run(text, "--json", "routes", "leaf1").json["routes"]
    assert {route["lid"]: route["port"] for route in routes} == PORTS[1]


@pytest.mark.parametrize("table", [ibroute(1, without=[13]), ibroute(1, without=[14]), fdbs(1, without=[14])])
def test_a_whole_table_without_an_entry_is_a_dead_end(table):
    assert checks(OTHERS + table) == {"route-dead-end"}


@pytest.mark.slow
@pytest.mark.parametrize("table", [ibroute(1), fdbs(1)], ids=["ibroute", "fdbs"])
def test_a_table_that_is_cut_anywhere_gives_no_fault(table):
    last_port_ends = table.rindex("008") + 3
    for size in range(len(table)):
        Path("tables").write_text(OTHERS + table[:size])
        report = run_checks(read_fabric(SMALL, "tables"))
        assert report.status == (3 if size < last_port_ends else 0), table[:size]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", "leaf1 is in none of the files"),
        (ibroute(1, 0, 12), "is only of LIDs 0 to 12, so its way to 2 LIDs from 13 on is unknown"),
        (ibroute(1, 14, 14), "is only of LIDs 14 to 14"),
        (ibroute(1).replace("0x000d", "..."), "has 7 rows, which does not fit its total of 8"),
        (fdbs(1).replace("0x000D", "..."), "lacks rows"),
        (fdbs(1) + fdbs(2).partition("\n")[2], "out of order"),
        (ibroute(1) + f"SubnGet(LFT) failed on switch 'leaf1' Lid 1 Node GUID {GUIDS[1]:#x} SMA", "could not read"),
        (ibroute(1).replace("Lid 1 ", "Lid 9 "), "it gives the switch LID 9, and the topology LID 1"),
        (fdbs(2).replace("00000020", "00000010"), "it gives the switch LID 2, and the topology LID 1"),
        (ibroute(1).replace("0131", "0199"), "gives LID 13 to the port 0x0002c90300000199, and the topology to host3"),
        (ibroute(1).replace("0x000e", "0x000f"), "LID 15, and the topology LID 14"),
        (ibroute(1) + fdbs(1, without=[13]), "differs at LID 13"),
    ],
    ids=range(12),
)
def test_what_a_table_leaves_open_is_unknown(table, words):
    assert checks(OTHERS + table) == {"unreachable"}
    for asked in (["audit", "--routes"], ["audit", "--hosts", "host[1,3]"], ["routes", "leaf1"]):
        result = run(OTHERS + table, *asked)
        assert result.status == 3
        assert words in result.out + result.err
    if "0x000e 008" in table and "only of" in words:
        assert run(OTHERS + table, "trace", "host1", "host4").status == 0
    assert run(OTHERS + table, "--json", "trace", "host1", "host3").json["outcome"] == "unknown"
    assert run(OTHERS + table, "--json", "routes", "leaf1").json.get("unrouted", []) == []


def test_a_switch_or_a_port_that_the_topology_lacks():
    assert "which the topology lacks" in run(WHOLE + fdbs(1).replace("00000010", "00000099"), "audit").out
    extra = ibroute(1, 0, 15).replace("8 valid", "0x000f 003 : (Switch portguid 0x0000000000000099: 'x')\n9 valid")
    assert "lead to 1 port that the topology lacks" in run(OTHERS + extra, "audit").out


def test_a_job_follows_the_tables():
    assert run(WHOLE, "--json", "audit", "--hosts", "host[1,3]").json["job"]["paths"] == 2
    assert len(job_part(read_fabric(SMALL, "tables"), "host[1,3]").links()) == 4


def test_part_of_a_table_stays_so_in_a_snapshot_and_a_diff():
    Path("part").write_text(OTHERS + ibroute(1, 0, 12))
    Path("whole").write_text(WHOLE)
    write_snapshot("saved.json", read_fabric(SMALL, "part"))
    saved = read_fabric("saved.json")
    assert run_checks(saved).status == 3
    assert command("audit", "--routes", "--sim", "saved.json").status == 3
    assert "routes" not in [change.kind for change in diff(saved, read_fabric(SMALL, "whole"))]
    with pytest.raises(InputError, match="tables of its own"):
        read_fabric("saved.json", "whole")


def test_a_folder(monkeypatch):
    Path("ticket/routes").mkdir(parents=True)
    Path("ticket/topology").write_text(SMALL.read_text())
    Path("ticket/notes").write_text("Taken on Monday.\n")
    for switch in NAMES:
        Path(f"ticket/routes/{switch}").write_text(ibroute(switch))
    assert command("audit", "--routes", "--from", "ticket").status == 0
    assert "and no topology" in command("audit", "--from", "ticket/routes").err
    assert "would overwrite" in command("audit", "--from", "ticket", "--html", "ticket/routes/1").err
    monkeypatch.setattr(files, "MOST_FILES", 3)
    assert "limit of 3 files" in command("audit", "--from", "ticket").err


@pytest.mark.parametrize("facet", [facets.ROUTES, facets.PHY, facets.INVENTORY, facets.MULTICAST], ids=str)
def test_a_check_that_was_asked_for_and_cannot_run_is_not_ok(facet):
    result = command("audit", "--from", SMALL, f"--{facet.name}")
    assert result.status == 3
    assert f"did not run: the file holds no {facet.words}" in result.out
    assert command("audit", "--from", SMALL).status == 0


def test_the_real_tables_of_avakas():
    """Each ends in an error, after the last LID in use."""
    with tarfile.open(shared("field/routes/hwloc-avakas.txz")) as archive:
        archive.extractall(members=[each for each in archive if "ib-raw" in each.name], filter="data")
    fabric = read_fabric("avakas/ib-raw")
    assert (len(fabric.switches), len(fabric.links()), fabric.failures) == (25, 569, [])
    assert not {"route-dead-end", "route-loop", "credit-loop"} & {each.check for each in run_checks(fabric).findings}

    paths = JobPaths(fabric)
    counts = paths.counts()
    assert sum(counts[host.peer] for _, host in paths.goals) == 78_680


def test_the_real_tables_of_ibutils():
    fabric = read_fabric(shared("field/routes/ibutils-subnet.lst"), shared("field/routes/ibutils-osm.fdbs"))
    assert (sum(bool(switch.forwarding) for switch in fabric.switches), fabric.failures) == (62, [])
    assert not [each for each in run_checks(fabric).findings if each.check.startswith("route-")]


@pytest.mark.parametrize("order", ["{dump}$ dump_fts\n{tables}", "{tables}{dump}", "{tables}{padding}{dump}"])
def test_one_file_with_both_the_topology_and_the_tables(order):
    tables = OTHERS + ibroute(1, without=[13])
    Path("log").write_text(order.format(dump=SMALL.read_text(), tables=tables, padding="\n" * 70_000))
    found = command("--json", "audit", "--routes", "--from", "log").json["findings"]
    assert found == run(tables, "--json", "audit", "--routes").json["findings"]
    assert [finding["check"] for finding in found] == ["route-dead-end"]


def test_tables_that_are_cut_short_do_not_spoil_the_plan_beside_them():
    Path("log").write_text(SMALL.read_text() + OTHERS)
    assert command("audit", "--from", SMALL, "--plan", "log").status == 0
