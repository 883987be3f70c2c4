"""XDR: a cable is its planes, and a switch its chips. No real dump is public, so all of these are made up."""

import re

import pytest

import ibmad
from ibmad.audit import AuditOptions, run_checks
from ibmad.audit.outline import outline_of
from ibmad.fabric.views import down_ports, find_nodes, links_of
from ibmad.formats.fabric_file import read_fabric
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.plan.writer import plan_rows
from ibmad.report.page import format_page
from ibmad.wire.port_codes import PortState
from tests.support.outside import ROOT
from tests.support.xdr import xdr_fabric

CASES = ROOT / "fixtures/cases"
either_form = pytest.mark.parametrize("own_guids", [False, True])


def fabric_of(*sizes, **faults):
    return parse_dump(xdr_fabric(*sizes, **faults))


def found(fabric, **options):
    return [(finding.check, finding.what) for finding in run_checks(fabric, AuditOptions(**options)).findings]


def checks(fabric, **options):
    return [check for check, _ in found(fabric, **options)]


def plan_of(fabric, tmp_path):
    (tmp_path / "plan.csv").write_text(ibmad.format_plan(fabric))
    return ibmad.read_plans([tmp_path / "plan.csv"])


def without(text, pattern):
    """The dump without the nodes whose names match, and the links to them."""
    records = [record for record in text.split("\n\n") if not re.search(rf'(?m)^(Switch|Ca)\t.*"{pattern}"', record)]
    return re.sub(rf'(?m)^\[.*"{pattern}".*\n?', "", "\n\n".join(record + "\n" for record in records))


@pytest.mark.parametrize("name", ["xdr-planes.net", "xdr-own-guids.net"])
def test_a_sound_fabric_is_ok_at_its_whole_rate(name):
    report = run_checks(read_fabric(CASES / name), AuditOptions(expect="4xXDR"))
    assert (report.verdict, report.summary) == ("OK", "nothing found in 1 switch, 2 adapters, 2 links")


def test_a_lost_plane_is_one_finding():
    (finding,) = run_checks(read_fabric(CASES / "xdr-plane-down.net"), AuditOptions(expect="4xXDR")).findings
    assert (finding.check, finding.severity) == ("plane", "error")
    assert "gpu3 mlx5_0 port 1: the cable has 3 of its 4 planes, and lacks plane 3." in finding.message


def test_a_plan_names_the_box_and_each_cable_once():
    fabric = read_fabric(CASES / "xdr-own-guids.net")
    assert found(fabric, plan=ibmad.read_plans([CASES / "xdr-plan.topo"])) == []
    assert plan_rows(fabric) == [["leaf1", 1, "gpu1 mlx5_0", 1, "", ""], ["leaf1", 2, "gpu2 mlx5_0", 1, "", ""]]


@either_form
def test_everything_counts_a_cable_once(own_guids):
    fabric = fabric_of(4, 2, 3, 2, own_guids=own_guids)
    assert [str(link.rate) for link in fabric.links()] == ["4xXDR"] * 28
    assert len(fabric.plane_links()) == 4 * 28 + 4 * 6
    assert found(fabric, expect="4xXDR") == []
    outline = outline_of(fabric).to_json()
    assert [(tier["switches"], tier["down_gbps"]) for tier in outline["tiers"]] == [(4, 9600), (2, 12800)]
    assert (outline["rails"], outline["directors"]) == (None, [])
    assert len(links_of(find_nodes(fabric, "leaf1").nodes)) == 7
    assert len(links_of(find_nodes(fabric, "gpu1").nodes)) == 1
    assert len(down_ports(fabric, find_nodes(fabric, "leaf1").nodes)) == 149 - 7 - 2
    assert ibmad.format_dot(fabric).count(" -- ") == 28
    tree = ibmad.slurm_tree(fabric)
    assert ([len(switch.members) for switch in tree.switches], tree.notes) == ([1, 1, 1, 1, 2], [])


@either_form
def test_a_dump_and_a_snapshot_keep_every_plane(own_guids, tmp_path):
    fabric = fabric_of(own_guids=own_guids, lost=[("gpu2", 1)])
    ibmad.write_snapshot(tmp_path / "saved.json", fabric)
    for again in (parse_dump(ibmad.format_topology(fabric)), read_fabric(tmp_path / "saved.json")):
        assert list(map(str, again.plane_links())) == list(map(str, fabric.plane_links()))
        assert found(again) == found(fabric) != []


@either_form
@pytest.mark.parametrize("cable", ["gpu5", ("leaf2", 74)])
@pytest.mark.parametrize(
    ("fault", "planes", "words"),
    [
        ("lost", [(1,)], "lacks plane 1"),
        ("lost", [(1,), (2,), (4,)], "has 1 of its 4 planes"),
        ("crossed", [(1, 2)], "plane 1 is crossed"),
        ("slow", [(1,)], "differ in speed (NDR on plane 1; XDR on planes 2, 3"),
    ],
)
def test_a_fault_of_planes_is_told_by_no_other_check(own_guids, cable, fault, planes, words, tmp_path):
    sound = fabric_of(4, own_guids=own_guids)
    fabric = fabric_of(4, own_guids=own_guids, **{fault: [(cable, *each) for each in planes]})
    for options in ({}, {"expect": "4xXDR"}, {"baseline": sound}, {"plan": plan_of(sound, tmp_path)}):
        ((check, what),) = found(fabric, **options)
        assert check == "plane"
        assert words in what
    assert plan_rows(fabric) == plan_rows(sound)
    assert ibmad.format_slurm(fabric) == ibmad.format_slurm(sound)
    assert words in format_page(run_checks(fabric), "")


def test_link_width_tells_where_plane_is_skipped():
    assert checks(fabric_of(lost=[("gpu2", 3)]), skip=["plane"], expect="4xXDR") == ["link-width"]


def test_a_whole_cable_is_left_to_the_other_checks(tmp_path):
    gone = fabric_of(4, lost=[(("leaf2", 74), plane) for plane in (1, 2, 3, 4)], uplinks=2)
    assert checks(gone) == ["shape-missing"]
    assert checks(gone, plan=plan_of(fabric_of(4, uplinks=2), tmp_path)) == ["plan-missing"]
    assert checks(fabric_of(4, slow=[("gpu2", plane) for plane in (1, 2, 3, 4)])) == ["link-speed"]


def test_a_plane_in_another_port_is_crossed():
    text = (CASES / "xdr-planes.net").read_text()
    one, two = '"H-0002c90300b00010"[1]', '"H-0002c90300b00020"[1]'
    text = text.replace(f"[1]\t{one}", f"[2]\t{one}").replace(f"[2]\t{two}", f"[1]\t{two}")
    text = re.sub(r'(a00010"\[)([12])(?=\])', lambda match: f"{match[1]}{3 - int(match[2])}", text)
    fabric = parse_dump(text)
    assert checks(fabric, plan=ibmad.read_plans([CASES / "xdr-plan.topo"])) == ["plane", "plane"]


@pytest.mark.parametrize("chip", [1, 3])
def test_an_absent_chip_is_one_finding(chip):
    fabric = parse_dump(without(xdr_fabric(4), f"MF0;leaf2:Q3400_RA/U{chip}"))
    what = f"the switch has 3 of its 4 chips, so its cables lack plane {chip}"
    assert found(fabric, expect="4xXDR", baseline=fabric_of(4)) == [("plane", what)]


def test_a_dump_of_one_plane_is_unknown():
    report = run_checks(parse_dump(without(xdr_fabric(), r"MF0;\w+:Q3400_RA/U[234]")), AuditOptions(expect="4xXDR"))
    assert [(finding.check, finding.severity) for finding in report.findings] == [("plane", "unknown")]


@either_form
def test_a_file_that_is_cut_short_has_no_fault(own_guids):
    text = xdr_fabric(own_guids=own_guids)
    for length in range(600, len(text) - 100, 211):
        report = run_checks(parse_dump(text[:length]), AuditOptions(expect="4xXDR"))
        assert (length, [f.message for f in report.findings if f.severity == "error"]) == (length, [])


def test_planes_that_differ_in_state_lid_or_p_keys():
    for change, words in [
        ({"state": PortState.ARMED}, "differ in state"),
        ({"base_lid": 999}, "differ in LID"),
        ({"p_keys": (0xFFFF, 0x8010)}, "differ in P_Keys"),
    ]:
        fabric = fabric_of()
        ports = fabric.hosts[1].ports
        for port in ports.values():
            port.state, port.p_keys = PortState.ACTIVE, (0xFFFF, 0)
        vars(ports[3]).update(change)
        ((check, what),) = found(fabric)
        assert (check, words in what) == ("plane", True)


@either_form
def test_two_nodes_with_one_guid_or_lid_are_still_an_error(own_guids):
    fabric = fabric_of(own_guids=own_guids)
    first, second = fabric.hosts[:2]
    for port in second.endpoints:
        port.base_lid = first.ports[1].lid
    assert checks(fabric) == ["duplicate-lid"]
    for port in second.endpoints:
        port.guid = first.ports[port.number].guid
    assert checks(fabric).count("duplicate-guid") == 1


def test_an_ordinary_adapter_may_not_share_a_guid_among_its_ports():
    text = (CASES / "xdr-planes.net").read_text().replace("1xXDR", "4xNDR").replace("0x1023", "0x1021")
    assert "duplicate-guid" in checks(parse_dump(text))


@pytest.mark.parametrize(("kind", "name"), [("Rt", "MF0;leaf1:Q3400_RA/U2/RT"), ("Ca", "Mellanox Aggregation Node")])
def test_a_router_or_sharp_node_in_the_box_is_no_host_and_has_no_cable(kind, name):
    ident = f'"{"R" if kind == "Rt" else "H"}-0002c90300a00028"'
    text = (CASES / "xdr-planes.net").read_text()
    text = text.replace('[146]\t"S-0002c90300a00030"', f'[149]\t{ident}[1]\t# lid 9 1xXDR\n[146]\t"S-0002c90300a00030"')
    text += f'\n{kind}\t1 {ident}\t# "{name}"\n[1]\t"S-0002c90300a00020"[149]\t# lid 9 lmc 0 "" lid 2 1xXDR\n'
    report = run_checks(parse_dump(text), AuditOptions(expect="4xXDR"))
    assert report.summary == "nothing found in 1 switch, 2 adapters, 2 links"


def test_chips_without_their_names_are_known_by_system_guid():
    text = re.sub(r"MF0;(\w+):Q3400_RA/U\d", r"\1", xdr_fabric(4, lost=[("gpu2", 2)]))
    assert found(parse_dump(text)) == [("plane", "the cable has 3 of its 4 planes, and lacks plane 2")]


def test_rails_are_by_box():
    def railed(match):
        leaf, host = divmod(int(match[1]) - 1, 6)
        return f"gpu{host + 1} mlx5_{leaf}"

    text = re.sub(r"gpu(\d+) mlx5_0", railed, xdr_fabric(4, 2, 6, lost=[("gpu8", 1)]))
    assert (outline_of(parse_dump(text)).rails.count, checks(parse_dump(text))) == (4, ["plane"])
    swapped = text.replace("gpu2 mlx5_0", "?").replace("gpu2 mlx5_1", "gpu2 mlx5_0").replace("?", "gpu2 mlx5_1")
    assert checks(parse_dump(swapped)) == ["plane", "rail-miswired"]
    assert checks(parse_dump(without(text, "gpu3 mlx5_2"))) == ["plane", "rail-missing"]


@either_form
def test_a_port_list_has_planes_too(own_guids):
    def end(port):
        return f"{'SW' if port.node.is_switch else 'CA'} {port.lid} {port.number} {port.endpoint.guid:#018x}"

    ports = fabric_of(own_guids=own_guids, lost=[("gpu2", 4)]).ports()
    text = "".join(f"{end(p)} 1x XDR - {end(p.peer)} ( '{p.node}' - '{p.peer.node}' )\n" for p in ports)
    assert len(parse_dump(text).links()) == 10
    assert found(parse_dump(text)) == [("plane", "the cable has 3 of its 4 planes, and lacks plane 4")]


def test_a_switch_with_all_planes_on_one_chip():
    text = 'devid=0xd2f4\nSwitch 73 "S-00000000000000a0" # "MF0;leaf1:Q3200_RA/U1" lid 1\n'
    planes = {"b0": (1, 2, 3, 4), "c0": (1, 2, 4)}
    ends = [(host, plane) for host in planes for plane in planes[host]]
    for number, (host, plane) in enumerate(ends, 1):
        text += f'[{number}] "H-{host:0>16}"[{plane}] # "" 1xXDR\n'
    for lid, host in enumerate(planes, 2):
        text += f'devid=0x1023\nCa 4 "H-{host:0>16}" # "{host} mlx5_0"\n'
        for plane in planes[host]:
            number = ends.index((host, plane)) + 1
            text += f'[{plane}]({host}00) "S-00000000000000a0"[{number}] # lid {lid} "" lid 1 1xXDR\n'
    fabric = parse_dump(text)
    assert [str(link.rate) for link in fabric.links()] == ["4xXDR", "3xXDR"]
    assert found(fabric, expect="4xXDR") == [("plane", "the cable has 3 of its 4 planes, and lacks plane 3")]


def test_older_adapters_on_single_chips_have_ordinary_cables(tmp_path):
    text = (CASES / "xdr-planes.net").read_text()
    for chip in (2, 3):
        ident, ring = f'"H-0002c90300c000{chip}0"', f'[146]\t"S-0002c90300a000{chip + 1}0"'
        text = text.replace(ring, f"[9]\t{ident}[1]\t# lid 9{chip} 4xNDR\n{ring}")
        text += f'\ndevid=0x1021\nCa\t1 {ident}\t# "store{chip} mlx5_0"\n'
        text += f'[1]\t"S-0002c90300a000{chip}0"[9]\t# lid 9{chip} lmc 0 "" lid {chip} 4xNDR\n'
    fabric = parse_dump(text)
    assert sorted(str(link.rate) for link in fabric.links()) == ["4xNDR", "4xNDR", "4xXDR", "4xXDR"]
    assert found(fabric) == found(fabric, baseline=parse_dump(text)) == []
    assert found(fabric, plan=plan_of(fabric, tmp_path)) == []


def test_a_missing_link_of_the_ring():
    text = xdr_fabric()
    for port, plane in ((146, 2), (147, 1)):
        text = re.sub(rf'(?m)^\[{port}\].*"MF0;leaf2:Q3400_RA/U{plane}".*\n', "", text)
    (finding,) = run_checks(parse_dump(text)).findings
    assert (finding.check, finding.severity, "leaf2" in finding.where) == ("plane", "warning", True)
    assert finding.what == "the switch's management ring lacks a link at the chips of planes 1, 2"
    assert found(fabric_of(ring=False)) == []


def test_planes_between_switches_of_one_chip_are_listed_as_not_checked():
    text = 'devid=0x1023\nCa 4 "h" # "gpu1 mlx5_0"\n' + "".join(f'[{n}] "a"[{n}] # "" 1xXDR\n' for n in range(1, 5))
    for near, far in ("ab", "ba"):
        text += f'devid=0xd2f4\nSwitch 73 "{near}" # "MF0;{near}:Q3200_RA/U1"\n'
        text += "".join(f'[{n}] "h"[{n}] # "" 1xXDR\n' for n in range(1, 5) if near == "a")
        text += "".join(f'[{n}] "{far}"[{n}] # "" 1xXDR\n' for n in range(5, 9))
    unchecked = [each.reason for each in run_checks(parse_dump(text)).not_checked if each.check == "plane"]
    assert unchecked == ["4 links between switches of one chip"]
