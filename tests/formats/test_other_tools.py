"""Other tools' output with labels, notes and filters, and files that hold too little or too much of it."""

import itertools
import re

import pytest

from ibmad import InputError, read_fabric
from ibmad.audit import AuditOptions, run_checks
from ibmad.fabric.diff import diff
from ibmad.formats.fabric_file import parse_fabric, parse_files
from ibmad.formats.snapshot import format_snapshot
from tests.support.listings import LINE, PLAIN, SUBNET_LST
from tests.support.outside import FIXTURES, shared
from tests.support.world import command

CASES = FIXTURES / "cases"
LABELS, COULD_BE, TRUNK, SWITCHES, SWITCH_LINES = (
    (CASES / name).read_text()
    for name in (
        "ibdiagnet-labels.txt",
        "could-be.iblinkinfo",
        "lone-slow-trunk.net",
        "switches-only.iblinkinfo",
        "switches-only-line.iblinkinfo",
    )
)
PORTS = """\
CA     3  1 0x0000000000000031 4x HDR - SW     1  3 0x0000000000000010 ( 'other mlx5_0' - 'leaf' )
SW     1  3 0x0000000000000010 4x HDR - CA     3  1 0x0000000000000031 ( 'leaf' - 'other mlx5_0' )
SW     1  2 0x0000000000000010 4x SDR                                    'leaf'
SW     1  1 0x0000000000000010 4x HDR - CA     2  1 0x0000000000000021 ( 'leaf' - 'host mlx5_0' )
CA     2  1 0x0000000000000021 4x HDR - SW     1  1 0x0000000000000010 ( 'host mlx5_0' - 'leaf' )
"""
TABLE = "Unicast lids [0x0-0x1] of switch Lid 1 guid 0x0000000000000010 (leaf):\n0x0001 000\n1 valid lids dumped\n"
switches_only = pytest.mark.parametrize("text", [SWITCHES, SWITCH_LINES], ids=["plain", "line"])


def parse(text):
    return parse_fabric(text, "file")


def findings(text, **options):
    """They are the same after the fabric has been saved."""
    fabric = parse(text)
    saved = parse(format_snapshot(fabric).decode())
    found, again = (
        [(each.check, each.severity) for each in run_checks(one, AuditOptions(**options)).findings]
        for one in (fabric, saved)
    )
    assert found == again
    return found


@pytest.mark.parametrize("label", ["1", "128", "7/2", "1/17/2", "1/1/1/1", "sw17p2pl4", "swB17p2pl1", "FNMA1P147"])
def test_ibdiagnets_port_labels(label):
    text = re.sub(r"\]\(\d\)", f"]({label})", LABELS)
    fabric = parse(text)
    assert [link.b.guid for link in fabric.links()] == [0x2C90300600021, 0x2C90300600031, 0x2C90300600041]
    assert (fabric.switches[0].ports[0].guid, fabric.complete, findings(text)) == (0x2C90300500010, True, [])


def test_a_ports_guid_may_be_that_of_the_next_node():
    assert findings(LABELS.replace("2c90300600021", "2c90300600030")) == []
    assert findings(LABELS.replace("2c90300600021", "2c90300600031")) == [("duplicate-guid", "error")]


def test_a_real_dump_with_labels():
    fabric = read_fabric(shared("field/topologies/ibnetlens-ibdiagnet.txt"))
    assert not run_checks(fabric, AuditOptions()).findings
    assert (len({port.guid for port in fabric.endpoints()}), len(fabric.links()), fabric.complete) == (60, 80, True)


@switches_only
def test_switches_only(text):
    fabric = parse(text)
    assert [(link.b.node.name[:3], link.rate.width) for link in fabric.links()] == [
        ("cn1", 4),
        ("cn2", 4),
        ("cn3", 1),
        ("cn4", 4),
    ]
    assert (fabric.complete, len(fabric.hosts), findings(text)) == (True, 4, [("link-width", "error")])


def test_adapters_without_guids_are_compared_by_name():
    plain, line = parse(SWITCHES), parse(SWITCH_LINES)
    assert diff(plain, line) == diff(line, plain) == []
    swapped = parse(SWITCHES.replace("cn1", "was").replace("cn2", "cn1").replace("was", "cn2"))
    for earlier in (plain, line):
        assert {change.kind for change in diff(earlier, swapped)} == {"cable-moved", "lid"}
    nameless = [parse(re.sub(r"cn\d mlx5_0", "localhost mlx5_0", text)) for text in (SWITCHES, SWITCH_LINES)]
    assert diff(*nameless) == []


@switches_only
@pytest.mark.parametrize(("old", "new"), [('1[  ] "cn4', '17[  ] "cn4'), ("cn4 mlx5_0", "MF0;top:MQM8700/U1")])
def test_one_switch_of_several_is_not_a_whole_fabric(text, old, new):
    assert not parse(text.replace(old, new)).complete


@switches_only
def test_switches_only_cut_within_a_row(text):
    start = text.index("\n", text.index("cn2")) + 1
    row = text[start : text.index('" ( )', start)]
    for size in range(len(row) - len(row.lstrip()) + 3, len(row)):
        assert not parse(text[: start + size]).complete, row[:size]


@pytest.mark.parametrize(
    ("rate", "note", "expected"),
    [
        ("4X 14.0625", " Could be 25.78125 Gbps", [("link-speed", "warning")]),
        ("4X 10.0", " Could be FDR10 (Found link at QDR but expected speed is FDR10)", [("link-speed", "warning")]),
        ("1X 14.0625", "Could be 4X Could be 25.78125 Gbps", [("link-width", "error"), ("link-speed", "warning")]),
        ("4X 14.0625", "Could be 12X ", []),
        ("2X 53.125", "Could be 4X ", []),
    ],
)
def test_could_be(rate, note, expected):
    assert findings(re.sub("4X +14.0625", rate, COULD_BE).replace(" Could be 25.78125 Gbps", note)) == expected


def test_a_rate_that_is_meant_could_be_higher():
    assert findings(COULD_BE, expect=["alpha=4xFDR"]) == []


def test_a_link_without_a_like_is_held_against_its_switches():
    assert findings(TRUNK) == [("link-speed", "warning")]
    assert findings(TRUNK.replace("4xDDR", "1xQDR")) == [("link-width", "error")]
    assert findings(TRUNK.replace("4xDDR", "4xQDR")) == []
    older_west = re.sub(r'("(h1|h3) HCA-1" lid \d|"west" lid 2) 4xQDR', r"\1 4xDDR", TRUNK)
    assert not [each for each in run_checks(parse(older_west), AuditOptions()).findings if "port 36" in each.where]


def test_slurm_needs_a_switch():
    result = command("discover", "--format", "slurm", "--from", CASES / "could-be.iblinkinfo")
    assert (result.status, "has no switch" in result.err) == (3, True)


def test_rows_without_their_headings():
    with pytest.raises(InputError, match="lacks iblinkinfo's headings"):
        read_fabric(CASES / "grep-up.iblinkinfo")


READINGS = {"dump": LABELS, "ports": PORTS, "plain": PLAIN, "line": LINE, "lst": SUBNET_LST, "no switch": COULD_BE}
READINGS["db_csv"] = (FIXTURES / "made-up.db_csv").read_text()
PAIRS = [pair for pair in itertools.product(READINGS, repeat=2) if set(pair) != {"plain", "no switch"}]


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_two_readings_in_one_file(first, second):
    for between in ("", "# padding\n" * 8000):
        with pytest.raises(InputError, match=r"holds? two"):
            parse(READINGS[first] + between + READINGS[second])


def test_a_second_topology_behind_tables():
    with pytest.raises(InputError, match="each hold a topology"):
        parse_files([(PLAIN, "a"), (TABLE + PORTS, "b")])


def test_a_port_list_cut_anywhere():
    whole = parse(PORTS)
    assert whole.complete
    for size in range(PORTS.index("\n"), len(PORTS) - 1):
        assert not parse(PORTS[:size]).complete, size
