from pathlib import Path

import pytest

from ibmad import Rate
from ibmad.formats.plan import read_plans
from tests.support.outside import SMALL, found, places, shared
from tests.support.world import World, command

HDR = Rate.parse("4xHDR")


@pytest.fixture
def plan(small):
    return small.run("plan").out


def audit(text, status, encoding="utf-8", fabric=SMALL):
    Path("plan").write_bytes(text.encode(encoding))
    result = command("audit", "--from", fabric, "--plan", "plan", "--json")
    assert result.status == status, result.out + result.err
    return result.json


def test_a_fabric_fits_its_own_plan(plan):
    assert plan.splitlines()[:2] == ["a_name,a_port,b_name,b_port,a_guid,b_guid", "leaf1,1,host1 mlx5_0,1,,"]
    assert audit(plan, 0)["findings"] == []


SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "Hall 2, cabling\n,,,\n" + text,
    "upper case": str.upper,
    "blank rows": lambda text: text.replace("\n", "\r\n,,,,,\r\n\r\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "blank column": lambda text: "".join(f",{line}\n" for line in text.splitlines()),
    "other titles": lambda text: text.replace("a_name,a_port,b_name,b_port", "From,From Port,To,To Port"),
    "hosts by name alone": lambda text: text.replace(" mlx5_0", ""),
}


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("how", SAVED)
def test_a_plan_as_people_save_it(plan, how, encoding):
    wrong = plan.replace("leaf1,7,spine1,1", "leaf1,7,spine1,3") + "# Gerät für später\n"
    assert found(audit(SAVED[how](wrong), 2, encoding)) == found(audit(wrong, 2))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("leaf1,three,host9,1", "line 10: 'three' is not a port"),
        ("leaf1,3,,1", "line 10: b_name is empty"),
        ("leaf1,300,host9,1", "line 10: 300 is not a port number"),
        ("leaf1,3,host9,1,2.78E+14", "line 10: '2.78E+14' is not a GUID"),
        ("leaf1,3,leaf1,3", "line 10: leaf1 port 3 is planned to lead to itself"),
    ],
)
def test_a_bad_row_is_named(plan, row, words):
    assert words in audit(plan + row, 3)["failures"][0]["message"]


def test_a_bad_header_is_named(plan):
    assert "line 1: the header has no column b_port" in audit(plan.replace("b_port", "x"), 3)["failures"][0]["message"]
    assert "expected a header" in audit(plan.partition("\n")[2], 3)["failures"][0]["message"]


def test_two_cables_in_one_port_are_named_and_the_rest_is_checked(plan):
    (finding,) = audit(plan + "leaf1,1,host9,1", 3)["findings"]
    assert "line 10: leaf1 port 1 has another cable in plan, line 2" in finding["message"]


def test_missing_and_extra(plan):
    document = audit(plan.replace("leaf1,1,host1 mlx5_0,1", "leaf1,3,host9,1"), 1)
    assert found(document) == [
        ("host-down", "warning", {("leaf1", 3), ("host9", 1)}),
        ("plan-extra", "warning", {("leaf1", 1), ("host1", 1)}),
    ]
    assert document["findings"][0]["ports"][1] == {"guid": None, "port": 1, "name": "host9"}


def test_a_moved_plug_is_one_finding_with_the_fix(plan):
    (finding,) = audit(plan.replace("leaf1,2,", "leaf1,4,"), 2)["findings"]
    assert "Move the plug from leaf1 port 2 to leaf1 port 4" in finding["message"]


def test_a_switch_that_is_off_is_one_finding_with_its_hosts(small):
    for port in (7, 8):
        small.network.unlink(small["leaf2"].ports[port])
    (finding,) = small.json("audit", "--plan", SMALL, status=2)["findings"]
    assert finding["message"].startswith("leaf2: it is not in the fabric, nor are its 4 planned cables")


def test_a_cable_that_the_baseline_had_is_missed(small):
    small.json("snapshot", "before.json")
    small.network.unlink(small["leaf2"].ports[8])
    assert found(small.json("audit", "--baseline", "before.json", status=2)) == [
        ("plan-missing", "error", {("leaf2", 8), ("spine2", 2)})
    ]


def test_a_replaced_adapter_still_fits(small):
    small["host4"].guid = small["host4"].ports[1].guid = 0x99
    (finding,) = small.json("audit", "--plan", SMALL)["findings"]
    assert finding["severity"] == "info"
    assert finding["message"].startswith("host4 mlx5_0: the adapter was replaced")


def test_names_that_will_not_do_come_with_guids(small):
    small["host1"].description = b"=1+1"
    small["host2"].description = b"#2\nx"
    small["host3"].description = small["host4"].description = b"localhost HCA-1"
    small["leaf1"].description = b"#leaf"
    Path("plan").write_text(small.run("plan").out)
    assert [entry[1] for entry in found(small.json("audit", "--plan", "plan"))] == ["info"]
    for number in (1, 2):
        small.network.unlink(small["leaf2"].ports[number])
    for number, host in ((1, "host4"), (2, "host3")):
        small.network.link(small["leaf2"].ports[number], small.network.nodes[int(host[-1]) + 3].ports[1], HDR)
    assert "swapped" in small.run("audit", "--plan", "plan").out


def test_a_name_of_several_switches_proves_nothing(plan):
    Path("net").write_text(SMALL.read_text().replace('"spine2"', '"spine1"'))
    findings = found(audit(plan.replace("spine2", "spine1").replace("8,spine1,", "8,spine1,1"), 3, fabric="net"))
    assert ("plan-miswired", "unknown", set()) in findings


def test_a_plan_of_a_partly_read_fabric_says_so():
    world = World(SMALL.read_text())
    world["host4"].silent = True
    assert "may lack cables" in audit(world.run("plan").out, 3)["findings"][0]["message"]
    assert "may lack cables" in audit(world.run("discover").out, 3)["findings"][0]["message"]


TOPO = """\
# hall 2
MQM8700 leaf1 CFG: main=4x
   P1 -4x-50G-> HCA_1 host1 mlx5_0/P1
   P2 -> HCA_1 host2 U1/P1
   P7 -> MQM8700 spine1 P1
   P8 -> MQM8700 spine2 P1

MQM8700 spine1
   P1 -> MQM8700 leaf1 P7
   P2 -> MQM8700 leaf2 P7

MQM8700 leaf2
   U1/P1 -> HCA_1 host3 P1
   P2 -> HCA_1 host4 P1
   P8 -> MQM8700 spine2 P2
"""


def test_topo():
    assert audit(TOPO, 0)["findings"] == []
    assert found(audit(TOPO.replace("spine2 P2", "spine2 P3"), 2))[0][0] == "plan-miswired"


def test_a_topo_file_of_ibutils():
    files = list(Path("/usr/lib").glob("*/ibdm*/ibnl/Buffalo8.topo"))
    if not files:
        pytest.skip("ibutils is not installed")
    lines = [line.split() for line in files[0].read_text().splitlines() if "->" in line]
    to_hosts = sum(line[2] == "Cougar" for line in lines)
    assert len(read_plans(files).cables) == to_hosts + (len(lines) - to_hosts) // 2


def test_ndt_with_a_directors_blade():
    text = (
        SMALL.read_text().replace('"spine1"', '"MF0;big:MCS8500/L03/U2"').replace('"leaf1"', '"MF0;big:MCS8500/S01/U1"')
    )
    Path("net").write_text(text)
    rows = ["#StartDevice,StartPort,EndDevice,EndPort,LinkType", "LEAF2,Port 7,BIG,Blade 3_Port 2/2,Data"]
    rows += ["BIG,Blade 3_Port 2/2,LEAF2,Port 7,Data", "HOST4,HOST4 mlx5_0,LEAF2,Port 2, Data"]
    extras = audit("\n".join(rows), 1, fabric="net")["findings"]
    assert [finding["check"] for finding in extras] == ["plan-extra"] * 5  # of 8 links, 2 planned and 1 inside


@pytest.mark.slow
def test_ufms_director_against_its_plans():
    plans = [shared(f"field/plans/ufm-switch_to_{name}.ndt") for name in ("host_topo1", "switch_topo2")]
    dump = shared("field/topologies/ufm-director.txt")
    findings = command("audit", "--from", dump, "--plan", plans[0], "--plan", plans[1], "--json").json["findings"]
    differences = [places(f) for f in findings if f["check"] in ("plan-missing", "plan-miswired")]
    near, gone = "MF0;sat11-0101-0902-01ib0:MQM8700/U1", "SAT11-0102-0903-05IB0"
    expected = [{(gone, 9), (gone, 10)}, {(near, 15)}, {(near, 17)}]
    for wanted, ports in zip(expected, differences, strict=True):
        assert wanted <= ports
    assert [100 < f["count"] < 120 for f in findings if f["check"] == "plan-extra"] == [True]


def test_an_installers_spreadsheet():
    plan = read_plans([shared("field/plans/ufm-ndt.csv")])
    assert len(plan.cables) + len(plan.disputed) == 400
