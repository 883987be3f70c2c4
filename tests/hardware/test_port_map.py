"""Labels, local ports and modules. The expected numbers are mlxlink's and ibdiagnet's, written out."""

import pytest

from ibmad import InputError, NotFoundError, facets
from ibmad.fabric.labels import QUANTUM, QUANTUM_2, QUANTUM_3, panel_of, saved_number
from ibmad.formats.acceptances import parse_acceptances
from ibmad.formats.fabric_file import parse_fabric, read_fabric
from ibmad.wire.mad import Method, MgmtClass
from tests.support.world import World, command


def dump(device_id, num_ports, linked, name="sw"):
    lines = ["vendid=0x2c9", f"devid={device_id:#x}", "switchguid=0x10(10)"]
    lines.append(f'Switch {num_ports} "S-0000000000000010" # "{name}" base port 0 lid 1 lmc 0')
    lines += [f'[{n}] "H-{0x1000 + n:016x}"[1]({0x1000 + n:x}) # "h{n}" lid {n + 1} 4xHDR' for n in linked]
    for n in linked:
        lines += ["", "vendid=0x2c9", "devid=0x101b", f'Ca 1 "H-{0x1000 + n:016x}" # "h{n}"']
        lines.append(f'[1]({0x1000 + n:x}) "S-0000000000000010"[{n}] # lid {n + 1} lmc 0 "{name}" lid 1 4xHDR')
    return "\n".join(lines) + "\n"


@pytest.fixture
def ndr():
    return World(dump(QUANTUM_2, 65, [1, 12, 34]))


def vendor_mads(world):
    headers = world.transport.headers()
    return [each for each in headers if each.mgmt_class == MgmtClass.VENDOR or each.attribute_id == 0xFF52]


@pytest.mark.parametrize(
    ("device_id", "num_ports", "label", "number"),
    [
        (QUANTUM_2, 65, "1/17/2", 34),
        (QUANTUM_2, 64, "1/2/1", 3),
        (QUANTUM_2, 65, "1/32/2", 64),
        (QUANTUM_2, 129, "1/17/2/2", 68),
        (QUANTUM, 81, "17/1", 33),
        (QUANTUM, 80, "17/2", 34),
    ],
)
def test_the_formulas_and_the_registers_agree(device_id, num_ports, label, number):
    panel = panel_of(device_id, num_ports)
    assert (panel.numbers(label), panel.label(number).text(number)) == ([number], label)
    world = World(dump(device_id, num_ports, sorted({1, number - 1, number, number + number % 2})))
    (port,) = world.json("portinfo", 1, label)["ports"]
    assert (port["port"], port["label"]) == (number, label)


def test_models_without_a_formula():
    assert panel_of(QUANTUM_3, 145) is panel_of(QUANTUM_2, 36) is panel_of(0x1234, 64) is None


def test_a_dump_has_only_the_labels_that_are_sure():
    def labels(*args):
        return parse_fabric(dump(*args), "dump").switches[0].labels

    assert labels(QUANTUM_2, 65, [1])[34] == "1/17/2"
    assert 65 not in labels(QUANTUM_2, 65, [1])
    assert labels(QUANTUM_2, 129, [1, 67, 68]) == {67: "1/17/2/1", 68: "1/17/2/2"}
    assert not labels(QUANTUM, 41, [1])
    assert not labels(QUANTUM, 81, [1], "MF0;director:MCS8500/L16/U2")
    assert not labels(QUANTUM_3, 145, [1])


@pytest.mark.parametrize("label", ["1/17/2", "17/2", " 01/17/2", "17/2/1"])
@pytest.mark.parametrize("words", [["portinfo"], ["portcounters"], ["perf", "PortCounters"]])
def test_commands_take_a_label(ndr, words, label):
    result = ndr.run(*words, 1, label)
    assert result.status == 0, result.err
    assert "port 34 (1/17/2)" in result.out or "...34\n" in result.out


def test_a_label_on_standard_input(ndr):
    assert "34 (1/17/2)" in ndr.run("portcounters", "-", stdin="1 17/2\n1 12\n").out


def test_a_number_is_the_ib_port_and_asks_for_no_register(ndr):
    assert ndr.json("portcounters", 1, 12)["ports"][0]["port"] == 12
    ndr.ib.audit()
    assert not vendor_mads(ndr)


def test_one_label_takes_few_mads(ndr):
    ndr.ib.port_info(1, "1/17/2")
    assert len(vendor_mads(ndr)) <= 12


def test_a_refused_local_port_is_not_asked_for_again_by_smp():
    world = World(dump(QUANTUM_3, 145, [1]))
    world.ib.port_info(1, "17/2")
    assert {each.mgmt_class for each in vendor_mads(world)} == {MgmtClass.VENDOR}


def test_a_change_by_label(ndr):
    change = ndr.ib.change_port(1, "1/17/2", "disable")
    assert (change.port.number, change.after.port_physical_state.label) == (34, "Disabled")


def test_a_label_that_is_not_confirmed_changes_nothing(ndr):
    ndr["sw"].chassis = None
    with pytest.raises(NotFoundError, match="give the port's number"):
        ndr.ib.change_port(1, "1/17/2", "disable", force=True)
    assert not [each for each in ndr.transport.headers() if (each.method, each.attribute_id) == (Method.SET, 0x15)]


@pytest.mark.parametrize("linked", [[1, 3, 4, 5], [1, 3, 4, 5, 6]])
def test_a_label_with_two_meanings_is_refused(linked):
    world = World(dump(QUANTUM_2, 129, linked))
    assert world.ib.read_ports([(1, "1/1/2/1")]).ports[0].number == 3
    with pytest.raises(NotFoundError, match=r"may be port 3 \(1/1/2/1\) or port 5 "):
        world.ib.change_port(1, "1/2/1", "disable")


def test_an_adapter_has_no_labels(ndr):
    with pytest.raises(NotFoundError, match="give the port's number"):
        ndr.ib.port_info("h1", "1/1")


def test_each_port_of_an_adapter_gets_its_own_cable(monkeypatch):
    world = World("""
Switch 8 "S-0000000000000010" # "sw" base port 0 lid 1 lmc 0
[1] "H-0000000000000020"[1](21) # "h" lid 2 4xHDR
[2] "H-0000000000000020"[2](22) # "h" lid 3 4xHDR

Ca 2 "H-0000000000000020" # "h"
[1](21) "S-0000000000000010"[1] # lid 2 lmc 0 "sw" lid 1 4xHDR
[2](22) "S-0000000000000010"[2] # lid 3 lmc 0 "sw" lid 1 4xHDR
""")

    def cables():
        (adapter,) = world.ib.inventory(cables=True).hosts
        return [(cable.ports, cable.module, cable.mapping_sure) for cable in adapter.hardware.cables]

    monkeypatch.setattr(world["h"].chassis, "module_of", lambda number: 2 - number)
    assert cables() == [((1,), 1, True), ((2,), 0, True)]
    monkeypatch.setattr(world["h"].chassis, "module_of", lambda number: 0)
    assert cables() == [((1,), 0, False), ((2,), 1, False)]


def test_a_switch_without_the_registers_marks_what_is_inferred(ndr, monkeypatch):
    monkeypatch.setattr(ndr["sw"].chassis, "port_at", lambda _: None)
    ndr["sw"].ports[34].phy.rx_mw = {0: 0.9}
    text = ndr.run("inventory", 1, "--cables").out
    assert "cage 17?" in text
    assert "33,34?" in text
    assert "1/17/2" not in text


@pytest.mark.parametrize("label", ["1/", "1/0", "a/1", "1/2/3/4/5", "-1/2", "1/" + "9" * 5000])
def test_a_bad_label(ndr, label):
    with pytest.raises(InputError, match="not a port's label"):
        ndr.ib.port_info(1, label)


def test_a_label_that_the_switch_lacks(ndr):
    with pytest.raises(NotFoundError, match="no port has the label 1/33/1: it has 1/1/1"):
        ndr.ib.port_info(1, "1/33/1")


def test_the_inventory_speaks_of_cages(ndr):
    ndr["sw"].ports[34].phy.rx_mw = {0: 0.9}
    (node,) = ndr.json("inventory", 1, "--cables")["nodes"]
    (cable,) = [cable for cable in node["cables"] if 34 in cable["ports"]]
    assert (cable["cage"], cable["ports"], cable["mapping_sure"]) == (17, [33, 34], True)
    assert node["labels"]["34"] == "1/17/2"
    assert {sensor["name"]: sensor["module"] for sensor in node["temperatures"]}["cage 17"] == cable["module"]
    assert "1/17/1 1/17/2" in ndr.run("inventory", 1, "--cables").out


def test_a_snapshot_keeps_labels(ndr):
    assert ndr.run("snapshot", "saved.json", "--inventory").status == 0
    saved, live = read_fabric("saved.json").switches[0], ndr.ib.sweep(facets.INVENTORY).switches[0]
    assert (saved.labels, saved.modules) == (live.labels, live.modules)
    assert saved_number(saved, "17/2") == 34
    assert "34 (1/17/2)" in command("links", "--from", "saved.json").out
    assert "1/17/2" not in command("links", "--from", "saved.json", "--csv").out


def test_a_heading_with_labels_can_be_accepted():
    (entry,) = parse_acceptances("error link-width sw port 34 (1/17/2) <-> h34 port 1 (cable X1)")
    assert entry.places == (("sw", 34), ("h34", 1))
