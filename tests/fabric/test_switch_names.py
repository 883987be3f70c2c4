import pytest

from ibmad.fabric.elements import Link, Node, by_chassis
from ibmad.fabric.model import Fabric
from ibmad.fabric.names.descriptions import parse_switch_name
from ibmad.fabric.shape.tree import shape_of
from ibmad.report.ids import units_of
from ibmad.wire.port_codes import NodeType


@pytest.mark.parametrize(
    ("description", "box", "model", "chip"),
    [
        ("MF0;core1:MCS8500/L16/U2", "core1", "MCS8500", "L16/U2"),
        ("MF0;core1:SX6536/S01/U1 ", "core1", "SX6536", "S01/U1"),
        ("MF0;leaf 1:MQM8700/U1", "leaf 1", "MQM8700", ""),
        ("MF0;rack:3:MQM8700/U1", "rack:3", "MQM8700", ""),
        ("MF0;leaf1", "leaf1", "", ""),
    ],
)
def test_a_managed_switchs_name_is_taken_apart(description, box, model, chip):
    name = parse_switch_name(description)
    assert (name.box, name.model, name.chip) == (box, model, chip)


@pytest.mark.parametrize("description", ["", "node01 mlx5_0", "Quantum Mellanox Technologies", "a:b/L1/U1"])
def test_other_names_are_not(description):
    assert parse_switch_name(description) is None


NAMELESS = "Infiniscale-IV Mellanox Technologies"


def chips_of(*chips):
    return [Node(guid, NodeType.SWITCH, 36, name, system_guid=system) for guid, (name, system) in enumerate(chips, 1)]


@pytest.mark.parametrize(
    ("one", "other", "is_one_box"),
    [
        (("MF0;a:MCS8500/L01/U1", 7), ("MF0;a:MCS8500/S01/U1", 8), True),
        (("MF0;a:MCS8500/L01/U1", 7), ("MF0;b:MCS8500/S01/U1", 7), False),
        (("MF0;a:MCS8500/L01/U1", 7), (NAMELESS, 7), True),
        (("MF0;a:MCS8500/L01/U1", 7), (NAMELESS, 8), False),
        ((NAMELESS, 7), (NAMELESS, 7), True),
        ((NAMELESS, 0), (NAMELESS, 0), False),
        (("MF0;a:MQM8700/U1", 0), ("MF0;a:MQM8700/U1", 0), False),
        (("MF0;a:Q3400_RA/U1", 7), ("MF0;a:Q3400_RA/U2", 0), True),
        (("MF0;a:Q3400_RA/U1", 7), ("MF0;a:Q3400_RA/U2", 8), False),
        (("MF0;a:Q3400_RA/U1", 0), ("MF0;a:Q3400_RA/U1", 0), False),
    ],
)
def test_which_chips_share_a_box(one, other, is_one_box):
    for a, b in (chips_of(one, other), chips_of(other, one)):
        assert ([a, b] in by_chassis([a, b])) == is_one_box
        assert Link(a.port(1), b.port(1)).is_internal == is_one_box


def test_a_chip_that_has_lost_its_name_stays_in_its_director():
    chips = spine, *lines = chips_of(("MF0;core:MCS8500/S01/U1", 7), ("MF0;core:MCS8500/L01/U1", 7), (NAMELESS, 7))
    for number, line in enumerate(lines, 1):
        line.port(1).connect(spine.port(number))
    fabric = Fabric(chips, [])
    assert [(director.name, set(director.chips)) for director in shape_of(fabric).directors] == [("core", set(chips))]
    assert [(unit.title, set(unit.parts)) for unit in units_of(fabric)] == [("core", set(chips))]
    assert all(link.is_internal for link in fabric.links())
