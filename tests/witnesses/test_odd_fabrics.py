"""Keys, odd names, shared LIDs, dead ports and loss on ibsim, beside infiniband-diags."""

import json
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.fattree import fattree
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.wire.mad import MgmtClass
from tests.cli.output.test_safe_output import renamed
from tests.formats.test_real_fabrics import KEY
from tests.hardware.test_registers import sold_by_bull
from tests.procedures.locating.test_identity import LEAF2
from tests.procedures.test_faults import topology
from tests.support.outside import SMALL, Ibsim, dotted, found, ident
from tests.support.world import cables
from tests.watch.prometheus.test_exporter import flat, values


def test_a_name_adds_nothing_to_a_dump_for_us_or_for_ibsim():
    world = renamed()
    Path("net").write_text(text := world.run("discover").out)
    true = cables(world.ib.discover())
    assert cables(parse_dump(text)) == true
    with Ibsim(Path("net"), sm="none") as lab:
        assert cables(parse_dump(lab.run("ibnetdiscover").stdout)) == true


def test_per_port_keys_with_the_files_that_opensm_wrote(small):
    with Ibsim(SMALL) as lab:
        for name in ("neighbors", "guid2lid"):
            Path(name).write_text((lab.folder / name).read_text())
        guids = [int(line.split()[0], 16) for line in (lab.folder / "guid2mkey").read_text().splitlines() if line]
    assert len(guids) == 8
    Path("guid2mkey").write_text("".join(f"0x{guid:016x} 0x{guid ^ KEY:016x}\n\n" for guid in guids))
    for node in small.network.nodes:
        node.keys[MgmtClass.SUBN] = node.endpoints[0].guid ^ KEY
    small.network.sm = None
    assert len(small.json("discover", "--key-dir", ".")["links"]) == 8
    for target in (14, "0,1,7,2,2"):
        assert small.json("portinfo", target, "--key-dir", ".")["ports"][0]["name"] == "host4 mlx5_0"
    assert small.transport.now() < 0.5


def test_on_ibsim_which_is_silent_every_node_is_unread(ibsim):
    result = ibsim.ibmad("--json", "inventory", "--cables")
    assert (result.returncode, {node["status"] for node in json.loads(result.stdout)["nodes"]}) == (3, {"unread"})


def test_bulls_fdr10_is_as_ibnetdiscover_says(tmp_path):
    file = tmp_path / "bull.net"
    file.write_text(sold_by_bull(0x1B02, 0x1B33).replace("4xHDR", "4xFDR10"))
    with Ibsim(file) as lab:
        theirs = lab.run("ibnetdiscover").stdout
        assert "devid=0x1b02" in theirs
        assert lab.ibmad("links").stdout.count("4xFDR10") == theirs.count("4xFDR10") // 2 == 8


def test_portcounters_and_the_exporter_show_them_on_ibsim(ibsim):
    leaf = ident("leaf1")
    ibsim.console(f"PerformanceSet {leaf}[2] PortCounters.LinkDownedCounter=200", f"Unlink {leaf}[2]")
    assert "port 2: [LinkDownedCounter == 20" in ibsim.run("ibqueryerrors", "--skip-sl").stdout
    rows = {row["port"]: row["counters"] for row in ibsim.json("portcounters", "leaf1")["ports"]}
    assert list(rows) == [1, 2, 7, 8]
    assert rows[2]["link_downed_counter"] >= 200
    samples = flat(text_string_to_metric_families(ibsim.ibmad("exporter", "--once").stdout))
    port = {"guid": "0x0002c90300000010", "port": "2"}
    assert values(samples, "infiniband_switch_port_link_downed_total", **port) == [rows[2]["link_downed_counter"]]
    # Nobody saw this link go, and an alert for each cable that was ever pulled would be a false alarm.
    assert values(samples, "infiniband_switch_port_state", **port) == []


def test_ibsim_dropping_one_packet_in_a_hundred_at_three_switches(tmp_path):
    (net := tmp_path / "net").write_text(fattree(8))
    with Ibsim(net, sm="none") as lab:
        # OpenSM's own sweep, every 10 s, would meet the loss too and take ports down.
        lab.start_sm("--sweep", "0")
        whole = lab.json("discover")
        nodes = {node["name"]: node["guid"][2:] for node in whole["nodes"]}
        lab.console(*(f'Error "S-{nodes[name]}" 1' for name in ("pod01-leaf01", "pod01-spine01", "core001")))
        runs = [lab.ibmad("discover", "--json", "--stats") for _ in range(10)]
        audits = [json.loads(lab.ibmad("audit", "--json").stdout) for _ in range(10)]
    documents = [json.loads(run.stdout) for run in runs]
    assert all(document["stats"]["classes"]["Subn"]["retried"] for document in documents)
    assert sum(document["complete"] for document in documents) >= 9
    assert sum(audit["complete"] for audit in audits) >= 9
    for run, document in zip(runs, documents, strict=True):
        assert topology(document) == topology(whole) if document["complete"] else run.returncode == 3
    # ibsim counts what it drops as receive errors.
    assert {check for audit in audits for check, _, _ in found(audit)} <= {"port-errors", "unreachable"}


def test_a_shared_lid_on_ibsim(ibsim):
    ibsim.console(f"PerformanceSet {ident('host2')}[1] PortCounters.SymbolErrorCounter=7")
    ibsim.console(f"Baselid {ident('host3')}[1] 12")
    assert dotted(ibsim.run("smpquery", "nodeinfo", 12).stdout)["Guid"] == "0x0002c90300000120"
    for options in ((), ("--reset", "--yes")):
        document = ibsim.json("portcounters", "host3", *options, status=3)
        assert (document["ports"][0]["counters"], document["failures"][0]["kind"]) == (None, "wrong-node")
    assert ibsim.json("trace", "host1", "host3", status=3)["arrived"] is False
    assert dotted(ibsim.run("perfquery", 12, 1).stdout)["SymbolErrorCounter"] == "7"


def test_a_change_by_name_on_ibsim_with_a_silent_node(ibsim):
    ibsim.console(f"Error {ident('host2')} 100")
    refused = ibsim.ibmad("-t", 50, "port", "disable", "leaf2", 1, "--yes")
    assert (refused.returncode, LEAF2 in refused.stderr) == (3, True)
    assert dotted(ibsim.run("smpquery", "portinfo", 2, 1).stdout)["PhysLinkState"] == "LinkUp"


DUMPS = (["ibnetdiscover"], ["ibnetdiscover", "-p"], ["iblinkinfo"], ["iblinkinfo", "--line"])


def test_a_loopback_plug_is_one_link_to_us_and_to_the_tools():
    uplink = f"[7]\t{ident('spine1')}[1]"
    plugged = f'[3]\t{ident("leaf1")}[3]\t# "leaf1" lid 1 4xHDR\n{uplink}'
    Path("net").write_text(SMALL.read_text().replace(uplink, plugged))
    expected = [("shape-stray", "warning", {("leaf1", 3)})]
    with Ibsim(Path("net"), sm="stay") as lab:
        assert found(lab.json("audit", status=1)) == expected
        assert cables(parse_dump(lab.ibmad("discover").stdout)) == cables(parse_dump(lab.run("ibnetdiscover").stdout))
        for tool in DUMPS:
            (lab.folder / "dump").write_text(lab.run(*tool).stdout)
            assert lab.json("diff", "dump")["changes"] == []
            assert expected[0] in found(lab.json("audit", "--from", "dump", status=1))


def test_a_dump_that_was_made_with_a_name_map_shows_no_renames():
    with Ibsim(SMALL) as lab:
        nodes = lab.json("nodes")["nodes"]
        (lab.folder / "map").write_text("".join(f'{node["guid"]} "n{index}"\n' for index, node in enumerate(nodes)))
        for tool in DUMPS:
            (lab.folder / "dump").write_text(lab.run(*tool, "--node-name-map", "map").stdout)
            document = lab.json("diff", "dump")
            assert (document["changes"], "node-name map" in document["not_compared"][-1]) == ([], True)
            (lab.folder / "dump").write_text(lab.run(*tool).stdout.replace("leaf2", "old").replace("host3", "older"))
            assert [change["kind"] for change in lab.json("diff", "dump", status=1)["changes"]] == ["name"] * 2
