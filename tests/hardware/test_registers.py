"""The carriers of registers, the keys that guard them, and what real switches hold in them."""

import re

import pytest

from ibmad.sim import vendor
from ibmad.wire import registers as r
from ibmad.wire.mad import Method, MgmtClass
from ibmad.wire.vendor import REGISTER_TLVS
from tests.support.outside import SMALL, shared
from tests.support.world import World

KEY = 0x1122334455667788


def one(world, name, *options, status=0):
    (node,) = world.json("inventory", name, *options, status=status)["nodes"]
    return node


def smp_sets(world):
    return [h for h in world.transport.headers() if h.method == Method.SET and h.mgmt_class & 0x7F == MgmtClass.SUBN]


def lock(node, level):
    node.keys[MgmtClass.SUBN], node.m_key_protect_bits = KEY, level


def test_a_wrong_vs_key_leaves_the_supplies_unread_and_says_so(small):
    small["leaf1"].keys[MgmtClass.VENDOR], small["leaf1"].chassis.supply_failed = 5, True
    node = one(small, "leaf1", status=3)
    assert (node["status"], node["power_supplies"], len(node["fans"])) == ("partial", [], 4)
    assert node["unread"] == ["firmware", "module count", "supplies"]
    assert "no answer" in node["note"]
    vendor_sets = [h for h in small.transport.headers() if (h.mgmt_class, h.method) == (MgmtClass.VENDOR, Method.SET)]
    assert len(vendor_sets) == 1
    result = small.run("audit", "--inventory")
    assert result.status == 3
    assert "the supplies of 1 node were not read" in result.out
    assert one(small, "leaf1", "--vs-key", 5)["power_supplies"][1]["ok"] is False


def test_the_tlv_carrier_needs_no_capability_bit(small):
    small["leaf1"].chassis.carriers, small["leaf1"].chassis.supply_failed = ("tlv", "smp"), True
    assert [supply["ok"] for supply in one(small, "leaf1")["power_supplies"]] == [True, False]
    assert smp_sets(small) == []


def test_a_switch_that_cannot_send_its_supplies_is_not_ok(small):
    small["leaf1"].chassis.carriers = ("smp",)
    node = one(small, "leaf1")
    assert (node["status"], node["unread"]) == ("partial", ["module count", "supplies"])
    assert "supplies not read" in small.run("inventory").out


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("carriers", [("smp",), ("tlv", "plain", "smp")])
@pytest.mark.parametrize("words", ["inventory --cables", "audit --inventory", "exporter --once --inventory"])
def test_no_m_key_is_violated(small, level, carriers, words):
    for node in small.network.nodes:
        lock(node, level)
        node.chassis.carriers = carriers
    small.run(*words.split())
    assert REGISTER_TLVS in {header.attribute_id for header in small.transport.headers()}
    assert smp_sets(small) == []
    assert {node.m_key_violations for node in small.network.nodes} == {0}


@pytest.mark.parametrize("level", [0, 1, 2])
def test_the_smp_carries_registers_for_whoever_has_the_m_key(small, level):
    lock(small["leaf1"], level)
    small["leaf1"].chassis.carriers = ("smp",)
    if level < 2:
        for wrong in (0, 7):
            node = one(small, "leaf1", "-y", wrong, status=3)
            assert (node["fans"], "M_Key" in node["note"]) == ([], True)
    assert len(one(small, "leaf1", "-y", KEY)["fans"]) == 4
    assert small["leaf1"].m_key_violations == 0


@pytest.mark.parametrize(("level", "shown"), [(0, KEY), (1, 0), (2, None), (3, None)])
def test_the_simulators_protection_levels(small, level, shown):
    lock(small["host2"], level)
    result = small.run("--json", "--show-keys", "--retries", 0, "smp", "PortInfo", "0,1,2")
    if shown is None:
        assert (result.status, small["host2"].m_key_violations > 0) == (3, True)
    else:
        fields = result.json["fields"]
        assert (int(fields["m_key"], 16), fields["m_key_protect_bits"]) == (shown, level)
        assert small["host2"].m_key_violations == 0


def test_a_silent_smp_carrier_is_tried_once_and_is_no_lack_of_support(small):
    small["leaf1"].chassis.carriers = ("smp",)
    small.transport.tamper = lambda _, mad, reply: None if (mad[1] & 0x7F, mad[3]) == (1, Method.SET) else reply
    node = one(small, "leaf1", "--cables", status=3)
    assert (node["status"], len(smp_sets(small))) == ("partial", 1)
    assert {"fans", "temperatures", "cables"} <= set(node["unread"])


def test_a_node_that_answers_only_smp_gets_is_unread(small):
    small.transport.tamper = lambda _, mad, reply: reply if (mad[1] & 0x7F, mad[3]) == (1, Method.GET) else None
    node = one(small, "leaf1", status=3)
    assert (node["status"], node["unread"]) == ("unread", ["everything"])


@pytest.mark.parametrize("status", [4, 5, 7, 8, 0x24, 0x70])
def test_any_register_status_leads_on_to_the_next_carrier(small, status):
    def refuse(_, mad, reply):
        is_tlv = (mad[1], mad[3]) == (MgmtClass.VENDOR, Method.SET)
        return reply[:34] + bytes([status]) + reply[35:] if is_tlv else reply

    expected = one(small, "leaf1")
    small.transport.tamper = refuse
    found = one(small, "leaf1")
    assert (found["status"], found["power_supplies"]) == ("ok", expected["power_supplies"])


def test_an_empty_bay_is_said(small, monkeypatch):
    small.run("snapshot", "before.json", "--inventory")
    fitted = vendor._supply
    monkeypatch.setattr(vendor, "_supply", lambda x, n, good: fitted(x, n, good=good) if n else r.SupplyBlock())
    assert [supply["present"] for supply in one(small, "leaf1")["power_supplies"]] == [False, True]
    findings = small.run("--json", "audit", "--inventory").json["findings"]
    assert {finding["severity"] for finding in findings if finding["check"] == "environment"} == {"info"}
    assert "supply 0 is gone" in small.run("diff", "before.json").out


def sold_by_bull(switch, adapter):
    text = SMALL.read_text().replace("vendid=0x2c9", "vendid=0x119f")
    return text.replace("devid=0xd2f0", f"devid={switch:#x}").replace("devid=0x101b", f"devid={adapter:#x}")


def test_bulls_quantum_is_read_through_registers():
    world = World(sold_by_bull(0x1E01, 0x1BC5))
    assert (world["leaf1"].vendor_id, world["leaf1"].device_id) == (0x119F, 0x1E01)
    assert {node["via"] for node in world.json("inventory")["nodes"]} == {"registers"}


# Each register as its dwords, by the names that mlxreg prints: (name, byte offset, lowest bit).
PLACES = {
    r.MTMP: [
        ("temperature", 0x4, 0),
        ("max_temperature", 0x8, 0),
        ("mte", 0x8, 31),
        ("temperature_threshold_hi", 0xC, 0),
        ("temperature_threshold_lo", 0x10, 0),
        ("sensor_name_hi", 0x18, 0),
    ],
    r.MFCR: [("pwm_frequency", 0, 0), ("pwm_active", 4, 0), ("tacho_active", 4, 16), ("tacho_active_msb", 4, 26)],
    r.MGPIR: [("num_of_modules", 4, 0)],
    r.MSPS: [(f"psu{supply}[{n}]", 80 * supply + 4 * n, 0) for supply in (0, 1) for n in range(20)],
    r.MSGI: [
        *((f"serial_number[{n}]", 4 * n, 0) for n in range(6)),
        *((f"part_number[{n}]", 0x20 + 4 * n, 0) for n in range(5)),
        ("revision", 0x38, 0),
        *((f"product_name[{n}]", 0x40 + 4 * n, 0) for n in range(16)),
    ],
    r.MGIR: [
        ("device_id", 0, 0),
        ("uptime", 0x1C, 0),
        *((f"psid[{n}]", 0x30 + n // 4 * 4, 24 - n % 4 * 8) for n in range(16)),
        ("extended_major", 0x44, 0),
        ("extended_minor", 0x48, 0),
        ("extended_sub_minor", 0x4C, 0),
    ],
}


def real_register(text, kind):
    printed = text.partition(f"--reg_name {kind.__name__} ")[2].partition("COMMAND")[0]
    values = {name: int(value, 16) for name, value in re.findall(r"(?m)^(\S+) +\| (0x\w+)", printed)}
    bits = sum(values[name] << (kind.SIZE - offset - 4) * 8 + low for name, offset, low in PLACES[kind])
    return kind.parse(bits.to_bytes(kind.SIZE))


@pytest.mark.parametrize(
    ("dump", "identity", "celsius", "fans", "watts"),
    [
        ("4.26.1_MQM8790", ("MQM8790-HS2F", "AK", "27.2012.2200", "MT_0000000063", 40), (54, 64), 12, [187, 164]),
        ("4.33.0_MQM9790", ("MQM9790-NS2F", "AH", "31.2014.2084", "MT_0000000579", 32), (57, 58), 14, [292, 300]),
        ("LID6_Sequana3-IB400", ("11891122", "008", "31.2016.1028", "BL_12002101", 32), (66, 101), 0, []),
    ],
)
def test_real_switches_registers(small, monkeypatch, dump, identity, celsius, fans, watts):
    text = shared(f"field/registers/ibsw_dump_{dump}.txt").read_text()
    real, made_up = {kind.REGISTER_ID: real_register(text, kind) for kind in PLACES}, vendor._read
    monkeypatch.setattr(vendor, "_read", lambda x, chassis, n, data: real.get(n) or made_up(x, chassis, n, data))
    monkeypatch.setattr(vendor, "_facts", lambda *_: real[r.MGIR.REGISTER_ID].facts)
    small["leaf1"].chassis.fans = [7000] * fans
    node = one(small, "leaf1")
    assert tuple(node[key] for key in ("part_number", "revision", "firmware", "psid", "module_count")) == identity
    asic = node["temperatures"][0]
    assert (asic["name"], asic["celsius"], asic["peak"], asic["high_threshold"]) == ("asic", *celsius, 105)
    assert [fan["rpm"] for fan in node["fans"]] == [7000] * fans
    assert [supply["watts"] for supply in node["power_supplies"]] == watts
    for supply in node["power_supplies"]:
        assert supply["ok"] is supply["dc_ok"] is supply["fan_ok"] is supply["confirmed"] is True
        assert re.fullmatch(r"MTEF-PSF-AC-[CK] MT240\dT000P\d", f"{supply['part_number']} {supply['serial_number']}")
    assert "environment" not in [f["check"] for f in small.run("--json", "audit", "--inventory").json["findings"]]
