import pytest

from ibmad import InputError
from ibmad.engine.request import get
from ibmad.hardware.carriers import read_request
from ibmad.transport import Address
from ibmad.wire.bm import BKeyInfo
from ibmad.wire.decode import decode
from ibmad.wire.eeprom import CmisIdentity, CmisLanes, CmisMonitors, SffIdentity, SffMonitors
from ibmad.wire.mad import MgmtClass
from ibmad.wire.registers import MFSM, MSGI, MTMP
from ibmad.wire.vendor import GeneralInfo, RegisterTlvs
from tests.support.outside import captured, places


def one(world, name, *options, status=0):
    (node,) = world.json("inventory", name, *options, status=status)["nodes"]
    return node


@pytest.mark.parametrize(
    ("name", "request_", "field", "value"),
    [
        ("mtcr.smp_mtmp", read_request("smp", MTMP(sensor_index=64), 32, Address(2)), "temperature", 45 * 8),
        ("mtcr.dr_mtmp", read_request("smp", MTMP(sensor_index=64), 32, Address(route=b"\0\1")), "peak", 52 * 8),
        ("mtcr.smp_mfsm", read_request("smp", MFSM(tachometer=1), 8, Address(2)), "rpm", 6200),
        ("mtcr.smp_msgi44", read_request("smp", MSGI(), 44, Address(2)), "serial_number", "MT2000X00001"),
        ("mtcr.gmp51_msgi", read_request("plain", MSGI(), 128, Address(2)), "part_number", "MQM8790-HS2F"),
        ("mtcr.classa_msgi", read_request("tlv", MSGI(), 128, Address(2)), "product_name", "Mock switch"),
        ("vendstat.generalinfo", get(GeneralInfo, Address(2)), "register_access", True),
    ],
)
def test_requests_equal_the_captured_ones(name, request_, field, value):
    ours, theirs = request_.encode(0, 0), captured(f"{name}.req")
    assert ours[:8] + ours[16:] == theirs[:8] + theirs[16:]
    assert getattr(request_.operation.decode(captured(f"{name}.mockresp")), field) == value


def test_general_info_is_read_as_vendstat_read_it():
    facts = GeneralInfo.parse(captured("vendstat.generalinfo.mockresp"), 32).facts
    assert (facts.firmware, facts.psid, facts.uptime, facts.device_id) == (
        "27.2010.5042",
        "MT_0000000063",
        3600,
        0xD2F0,
    )
    assert decode(captured("mtcr.smp_mfsm.mockresp")).to_json()["fields"]["rpm"] == 6200


def test_a_key_request_equals_libibmads():
    ours, theirs = get(BKeyInfo, Address(2)).encode(0, 0x1122334455667788), captured("libibmad.bkeyinfo_get.req")
    assert ours[:8] + ours[16:] == theirs[:8] + theirs[16:]


def test_a_register_write_cannot_be_built():
    read = RegisterTlvs.parse(RegisterTlvs.reading(MTMP(), 32, MgmtClass.SUBN))
    for attempt in (lambda: read.replace(operation=2), lambda: RegisterTlvs(operation=2), RegisterTlvs):
        with pytest.raises(InputError, match="only reads"):
            attempt()


@pytest.mark.parametrize(
    ("kind", "offsets"),
    [
        (SffMonitors, {"temperature": 22, "supply": 26, "rx_power": 34, "tx_bias": 42, "tx_power": 50}),
        (SffIdentity, {"length": 146, "vendor": 148, "part_number": 168, "serial_number": 196, "has_supply": 220}),
        (CmisMonitors, {"flat_memory": 2, "temperature": 14, "supply": 16}),
        (CmisIdentity, {"vendor": 129, "part_number": 148, "serial_number": 166, "length": 202, "transmitter": 212}),
        (CmisLanes, {"tx_power": 154, "tx_bias": 170, "rx_power": 186}),
    ],
)
def test_module_offsets_are_the_standards(kind, offsets):
    assert {name: kind.START + kind.FIELDS[name].offset // 8 for name in offsets} == offsets


def test_each_device_is_read_its_own_way(demo):
    nodes = {node["name"].split()[0]: node for node in demo.json("inventory")["nodes"]}
    ways = {name: (nodes[name]["status"], nodes[name]["via"], nodes[name]["firmware"]) for name in nodes}
    assert ways["leaf01"] == ("ok", "registers", "27.2010.5042")
    assert ways["node01"] == ("ok", "registers", "20.39.1002")
    assert ways["storage-sw1"] == ways["storage-sw2"] == ("ok", "baseboard", "9.4.2")
    assert ways["store01"] == ("unsupported", None, None)
    assert [(t["celsius"], t["raw"]) for t in nodes["storage-sw1"]["temperatures"]][:1] == [(None, 41)]
    assert [supply["confirmed"] for supply in nodes["leaf01"]["power_supplies"]] == [True, True]


@pytest.mark.parametrize("carriers", [("smp",), ("tlv",), ("plain",), ("smp", "plain")])
def test_any_carrier_will_do(demo, carriers):
    expected = one(demo, 4, "--cables")
    demo["leaf04"].chassis.carriers = carriers
    found = one(demo, 4, "--cables")
    for key in ("serial_number", "part_number", "firmware", "temperatures", "fans"):
        assert found[key] == expected[key]
    assert [cable["serial_number"] for cable in found["cables"]] == [c["serial_number"] for c in expected["cables"]]


@pytest.mark.parametrize(("switch", "standard"), [("leaf01", "SFF-8636"), ("leaf04", "CMIS")])
def test_cables(demo, switch, standard):
    demo[switch].chassis.celsius[64 + 10] = -5.5
    cables = one(demo, switch, "--cables")["cables"]
    optical, copper, empty = cables[10], cables[0], cables[5]
    assert (optical["standard"], optical["length_m"], optical["celsius"]) == (standard, 10, -5.5)
    assert (optical["rx_power_mw"], optical["ports"], optical["mapping_sure"]) == ([0.81, 0.82, 0.79, 0.8], [11], True)
    assert (copper["length_m"], copper["celsius"], copper["rx_power_mw"]) == (2, None, None)
    assert (empty["status"], empty["serial_number"]) == ("unplugged", None)
    assert optical["serial_number"] in [cable["serial_number"] for cable in one(demo, "spine01", "--cables")["cables"]]


def test_split_ports_share_a_module_and_any_doubt_is_said(demo, monkeypatch):
    demo["leaf01"].chassis.ports_per_module = 2
    cables = one(demo, "leaf01", "--cables")["cables"]
    assert [(cable["ports"], cable["mapping_sure"]) for cable in cables[:2]] == [([1, 2], True), ([3, 4], True)]
    monkeypatch.setattr(demo["leaf01"].chassis, "port_at", lambda _: None)  # as firmware without PLIB
    cables = one(demo, "leaf01", "--cables")["cables"]
    assert [(cable["ports"], cable["mapping_sure"]) for cable in cables[:2]] == [([1, 2], False), ([3, 4], False)]
    assert "1,2?" in demo.run("inventory", "leaf01", "--cables").out


def test_a_device_that_goes_silent_midway_keeps_what_it_gave(demo):
    def fall_silent(_, mad, reply):
        demo["leaf02"].silent |= b"SIM0300" in (reply or b"")
        return reply

    demo.transport.tamper = fall_silent
    document = demo.json("inventory", 2, "--cables", status=3)
    (node,), (failure,) = document["nodes"], document["failures"]
    assert (node["status"], node["serial_number"], node["temperatures"]) == ("partial", "SIM0300D00020", [])
    assert {cable["status"] for cable in node["cables"]} == {"unread"}
    assert "no answer" in failure["message"]


def test_a_busy_register_is_asked_again(demo):
    busy = iter([True] * 3)
    demo.transport.tamper = lambda _, mad, r: r[:34] + b"\x01" + r[35:] if mad[16] == 0xFF and next(busy, False) else r
    assert one(demo, 2)["temperatures"][0]["name"] == "asic"
    assert next(busy, None) is None


def test_a_short_register_reply_gives_no_value(demo):
    demo["leaf02"].chassis.carriers = ("tlv",)
    demo.transport.tamper = lambda _, mad, reply: reply[:90] if b"SIM0300" in reply else reply
    node = one(demo, 2, status=3)
    assert (node["serial_number"], node["firmware"]) == (None, "27.2010.5042")
    assert "38 of the register's 128 bytes" in node["note"]


def test_a_wrong_b_key_is_a_failure_and_not_a_lack_of_support(demo):
    demo["storage-sw2"].baseboard.b_key = 5
    node = one(demo, 8, status=3)
    assert (node["status"], node["serial_number"]) == ("unread", None)
    assert "wrong B_Key" in node["note"]
    assert one(demo, 8, "--b-key", 5)["status"] == "ok"


def test_vs_key(demo):
    demo["node02"].keys[MgmtClass.VENDOR] = 5
    node = one(demo, "node02", status=3)
    assert (node["status"], node["firmware"], node["unread"]) == ("partial", None, ["firmware"])
    assert one(demo, "node02", "--vs-key", 5)["firmware"] == "20.39.1002"


def test_another_vendors_device_is_sent_nothing_of_mellanoxs(demo):
    demo["node02"].vendor_id = 0x1175
    assert one(demo, 10)["status"] == "unsupported"
    assert not [h for h in demo.transport.headers() if h.mgmt_class == MgmtClass.VENDOR or h.attribute_id == 0xFF52]


def test_audit_with_inventory(demo):
    demo["leaf01"].chassis.supply_failed = True
    findings = demo.json("audit", "--inventory", status=2)["findings"]
    assert [(f["check"], f["severity"], places(f)) for f in findings if f["check"] in ("firmware", "environment")] == [
        ("environment", "error", {("leaf03", 12), ("spine02", 3)}),
        ("environment", "error", {("spine02", 0)}),
        ("firmware", "warning", {("leaf04", 0)}),
        ("environment", "warning", {("leaf01", 0)}),
    ]
    serial = one(demo, "leaf02", "--cables")["cables"][10]["serial_number"]
    assert findings[0]["cable_serial_number"] == serial
    assert f"(cable {serial})" in findings[0]["message"]


def test_firmware_is_compared_within_a_psid(demo):
    demo["leaf04"].chassis.psid = "OTHER"
    assert "firmware" not in [f["check"] for f in demo.json("audit", "--inventory", status=2)["findings"]]


def test_a_plain_audit_sends_no_baseboard_or_vendor_mad(demo):
    demo.run("audit")
    classes = {header.mgmt_class for header in demo.transport.headers()}
    assert classes == {MgmtClass.SUBN_DIRECTED, MgmtClass.SUBN_ADM, MgmtClass.PERF}
    assert 0xFF52 not in {header.attribute_id for header in demo.transport.headers()}


@pytest.mark.parametrize("node", ["storage-sw1", "storage-sw2"])
def test_ibiss_regions(demo, node):
    assert demo.json("bbm", "serial", node)["serial_number"].startswith("SIM0300D000")
    assert demo.json("bbm", "firmware", node)["firmware"] == "9.4.2"
    assert demo.json("bbm", "vsd", node)["vsd"] == b"SIM0".hex()
    assert demo.json("bbm", "module", node)["temperature"] == [41, 38]
    assert demo.json("bbm", "chassis", node)["fan"] == [5100, 5200, 5150]
    assert "Fan3:............................5150 (raw)" in demo.run("bbm", "chassis", node).out
    assert demo.json("bbm", "classportinfo", node)["fields"]["capability_mask"] == 0x300
    assert demo.json("bbm", "module-status", node)["data"] == "00" * 5


@pytest.mark.parametrize(
    ("region", "name"), [("serial", "bsn"), ("firmware", "fwver"), ("module",) * 2, ("chassis",) * 2]
)
def test_region_requests_equal_ibiss(demo, region, name):
    demo.run("bbm", region, 7)
    ours, theirs = next(mad for _, mad in demo.transport.sent if mad[1] == MgmtClass.BM), captured(f"ibis.{name}.req")
    assert (ours[:8], ours[16:64], ours[66:]) == (theirs[:8], theirs[16:64], theirs[66:])


def test_bkey(demo):
    board, command = demo["storage-sw2"].baseboard, ("bbm", "bkey", "storage-sw2")
    assert (demo.run(*command, "--set", 0xFEED).status, board.b_key) == (3, 0)
    result = demo.run(*command, "--set", 0xFEED, "--protect", "--lease", 60, "--yes")
    assert (result.status, board.b_key, board.protect, board.lease_period) == (0, 0xFEED, True, 60)
    assert "feed" not in result.out.lower()
    refused = demo.run(*command, "--lease", 5, "--yes")
    assert (refused.status, board.b_key, board.lease_period) == (3, 0xFEED, 60)
    assert "a wrong B_Key looks like this" in refused.err
    fields = demo.json(*command, "--b-key", 0xFEED, "--show-keys")["fields"]
    assert (fields["b_key"], fields["violations"]) == ("0x000000000000feed", 1)
