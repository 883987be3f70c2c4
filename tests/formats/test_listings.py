"""iblinkinfo's output and subnet.lst, whole, damaged and odd, and the choice of a reader."""

import json
import re
from pathlib import Path

import pytest

from ibmad import InputError, read_fabric
from ibmad.audit import AuditOptions, run_checks
from ibmad.fabric.diff import diff
from ibmad.formats.fabric_file import parse_fabric
from ibmad.formats.snapshot import format_snapshot
from ibmad.sim.building import simulate
from ibmad.wire.port_codes import PhysicalState
from tests.support.listings import LINE, PLAIN, SUBNET_LST, UP
from tests.support.outside import FIXTURES, shared
from tests.support.world import command

every_format = pytest.mark.parametrize("text", [PLAIN, LINE, SUBNET_LST], ids=["plain", "line", "lst"])
iblinkinfo = pytest.mark.parametrize("text", [PLAIN, LINE], ids=["plain", "line"])
LINKS = [(0x10, 1, 0x21, "4xHDR"), (0x10, 3, 0x31, "4xHDR")]


def parse(text):
    return parse_fabric(text, "file")


def links(fabric):
    return [(link.a.node.guid, link.a.number, link.b.guid, str(link.rate)) for link in fabric.links()]


def findings(fabric, **options):
    return {(each.check, each.severity) for each in run_checks(fabric, AuditOptions(**options)).findings}


def test_the_case_of_a_subnet_lst():
    result = command("links", "--from", FIXTURES / "cases/subnet.lst", "--json")
    assert (result.status, len(json.loads(result.out)["links"])) == (0, 3)
    fabric = read_fabric(FIXTURES / "cases/subnet.lst")
    assert [node.device_id for node in fabric.nodes] == [0xD2F2, 0xD2F2, 0x1021, 0x1021]
    assert [port.number for port in fabric.switches[0].linked_ports] == [1, 4, 31]


def test_switches_that_a_list_calls_adapters_have_no_duplicate_guids():
    mislabelled = parse(SUBNET_LST.replace("{ SW Ports:03", "{ CA Ports:18"))
    assert links(mislabelled) == links(parse(SUBNET_LST))
    assert len(mislabelled.switches) == len(parse(SUBNET_LST).switches) > 0
    assert findings(mislabelled) == findings(parse(SUBNET_LST))


def test_a_real_subnet_lst_without_speeds():
    fabric = read_fabric(shared("field/routes/ibutils-subnet.lst"))
    assert (len(fabric.switches), len(fabric.hosts), len(fabric.links()), fabric.complete) == (62, 3, 172, True)
    assert {link.rate for link in fabric.links()} == {(4, None)}


@every_format
@pytest.mark.parametrize(
    "vary",
    [
        str,
        str.lower,
        str.upper,
        str.strip,
        lambda text: text.replace("\n", " \r\n\r\n"),
        lambda text: re.sub(" +", "\t", text),
        lambda text: re.sub(" +", "\xa0", text),
        lambda text: f"Ticket 12, 2027-01-01\n[root@host ~]# cat listing\n{text}[root@host ~]# ",
    ],
)
def test_as_people_paste_it(text, vary):
    fabric = parse(vary(text))
    assert (links(fabric), fabric.complete) == (LINKS, True)


@pytest.mark.slow
@every_format
def test_a_cut_anywhere_is_incomplete_and_no_fault(text):
    whole = parse(text)
    for size in range(len(text)):
        try:
            fabric = parse(text[:size])
        except InputError:
            assert text[:size].count("\n") < 2
            continue
        assert not fabric.complete or links(fabric) == LINKS, size
        assert {severity for _, severity in findings(fabric, baseline=whole)} <= {"unknown", "info"}, size
        assert {change.kind for change in diff(whole, fabric)} <= {"node-unreachable", "cable-unreachable"}, size


@every_format
def test_two_listings_in_one_file(text):
    with pytest.raises(InputError, match="two listings"):
        parse(text + text)


@every_format
def test_what_it_lacks_is_not_checked(text):
    fabric = parse(format_snapshot(parse(text)).decode())
    assert not any(port.info for port in fabric.ports())
    assert "the file holds no MTUs" in json.dumps(run_checks(fabric, AuditOptions()).to_json())


@iblinkinfo
def test_port_states(text):
    saved = parse(format_snapshot(parse(text)).decode())
    assert saved.switches[0].ports[2].physical_state == PhysicalState.DISABLED
    assert findings(saved) == {("link-state", "info")}
    assert findings(parse(text.replace("Disabled", "PortConfigurationTraining"))) == {("link-state", "warning")}
    assert ("link-state", "error") in findings(parse(text.replace("Active", " Armed")))
    (change,) = diff(parse(text.replace("Disabled", " Polling")), saved)
    assert change.message == "leaf port 2: it is now disabled"


def test_a_link_that_opensm_has_not_made_active():
    assert findings(parse(SUBNET_LST.replace("ACT", "INI", 1))) == {("link-state", "error")}


@iblinkinfo
@pytest.mark.parametrize(("lid", "check"), [("2", "duplicate-lid"), ("0", "lid-unassigned")])
def test_lids_that_repeat_or_are_zero(text, lid, check):
    fabric = parse(text.replace("3    1[", f"{lid}    1["))
    assert links(fabric) == LINKS
    assert findings(fabric) == {(check, "error"), ("link-state", "info")}


def test_nodes_that_nothing_tells_apart_are_not_joined():
    twin = PLAIN.replace("0x00000000000000", "0x00000000000001")
    fabric = parse(PLAIN + twin)
    assert not fabric.links()
    assert "--line" in fabric.failures[0].message


@iblinkinfo
@pytest.mark.parametrize("name", ['a "b" (c)', '" 9 9[] ==(Down/Polling)==> [] "', "ibwarn: failed", ""])
def test_a_name_that_imitates_the_format(text, name):
    fabric = parse(text.replace("host mlx5_0", name))
    assert (links(fabric), fabric.complete, fabric.hosts[0].name) == (LINKS, True, name)


@iblinkinfo
def test_a_neighbor_that_did_not_answer(text):
    fabric = parse(re.sub(r"==\( +Down.*", UP + '      "Port not available"', text))
    assert [(failure.beyond, failure.ports[0].number) for failure in fabric.failures] == [(True, 2)]


def test_an_old_iblinkinfo():
    text = PLAIN.replace("Switch:", "Switch").replace("(                Down", "( 4X 2.5 Gbps   Down")
    fabric = parse(text)
    assert (links(fabric), str(fabric.switches[0].ports[2].rate)) == (LINKS, "-")


def test_the_planes_of_an_adapter_are_not_taken_for_a_switch():
    up = "==( 1X 212.5 Gbps Active/  LinkUp)==>"
    rows = [f'0x{0x21:016x} "gpu" 9 {n}[  ] {up} 0x{n:016x} {n} 7[  ] "MF0;s:Q3400_RA/U{n}" ( )\n' for n in range(1, 5)]
    fabric = parse("".join(rows))
    assert ([host.name for host in fabric.hosts], len(fabric.switches)) == (["gpu"], 4)


def test_a_file_that_no_reader_knows():
    Path("notes").write_text("Nothing here.\n")
    result = command("links", "--from", "notes")
    assert result.status == 3
    assert all(word in result.err for word in ("snapshots", "ibnetdiscover", "iblinkinfo", "subnet.lst"))


@every_format
def test_a_simulation_gets_the_group_that_a_dump_gets(text):
    assert len(simulate(parse(text)).groups) == 1


def test_two_topologies():
    Path("a").write_text(PLAIN)
    Path("b").write_text(SUBNET_LST)
    assert "a and b each hold a topology" in command("links", "--from", "a", "--from", "b").err
