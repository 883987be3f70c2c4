"""Registers of more than one block, and the bits that would make a read change the device."""

import pytest

from ibmad.errors import DecodeError, InputError, UnsupportedError
from ibmad.hardware.carriers import read_request
from ibmad.transport import Address
from ibmad.wire import phy
from ibmad.wire import registers as r
from ibmad.wire.decode import decode
from ibmad.wire.fields import flag, reserved
from ibmad.wire.phy_codes import PortNumbering, PowerUnit
from tests.support.outside import captured

IB = PortNumbering.INFINIBAND
FIRST_BLOCK = bytes(220)
ACTING = [
    pytest.param(phy.PPCNT, 4, 0x80, id="PPCNT clr"),
    *(pytest.param(kind, 4, 0x80, id=f"{kind.__name__} clr") for kind in phy.PPCNT.PAGES.values()),
    pytest.param(r.MTMP, 8, 0x40, id="MTMP mtr"),
    pytest.param(r.MTMP, 8, 0x20, id="MTMP weme"),
    pytest.param(r.MTMP, 8, 0x10, id="MTMP sdme"),
    pytest.param(r.MCIA, 0, 0x80, id="MCIA l"),
    pytest.param(r.MCIA, 15, 0x01, id="MCIA password"),
    pytest.param(phy.PPHCR, 15, 0x01, id="PPHCR bin_range_write_mask"),
]


def captured_phy(name):
    return captured(name, "captured-phy-requests.txt")


def blocks_asked(world):
    return [int.from_bytes(mad[32:34]) for _, mad in world.transport.sent if mad[16:18] == b"\0\x51"]


@pytest.mark.parametrize(
    ("name", "register"),
    [
        ("link.073", phy.OperationInfo.of(5)),
        ("link.074", phy.OperationInfo.of(5)),
        ("link.077", phy.Troubleshooting.of(5)),
        ("link.078", phy.Troubleshooting.of(5)),
        ("link.083", phy.ModuleInfo.of(5)),
        ("link.158", phy.ModuleInfo.of(5, power_unit=PowerUnit.MICROWATTS)),
        ("link.116", phy.PhysicalLayer.of(5)),
        ("link.117", phy.PhysicalLayer.of(5)),
        ("link.128", phy.Statistics.of(5)),
        ("link.137", phy.Histogram.of(5)),
        ("amber.202", phy.Retransmission.of(5)),
        ("amber.222", phy.LinkDown.of(5)),
        ("quantum2.205", phy.Statistics.of(67)),
        ("adapter.078", phy.Statistics.of(1)),
        ("pnat1.020", phy.Statistics.of(5, numbering=IB)),
        ("pnat1down.020", phy.LinkDown.of(5, numbering=IB)),
        ("cmtcr421.003", phy.Statistics.of(5, numbering=IB)),
    ],
)
def test_requests_for_blocks_equal_the_captured_ones(name, register):
    theirs = captured_phy(name)
    earlier = FIRST_BLOCK * int.from_bytes(theirs[32:34])
    ours = read_request("plain", register, register.SIZE, Address(2), earlier=earlier).encode(0, 0)
    assert ours[:8] + ours[16:] == theirs[:8] + theirs[16:]


@pytest.mark.parametrize(
    ("name", "register"),
    [
        ("link.024", phy.PLIB.of(5)),
        ("link.070", r.MGIR()),
        ("link.085", phy.PMLP.of(5)),
        ("link.134", phy.PPHCR.of(5)),
        ("histogram.092", phy.PPHCR.of(1, numbering=IB)),
        ("quantum3.053", phy.PLLP.of(34)),
    ],
)
def test_requests_in_tlvs_equal_the_captured_ones(name, register):
    ours, theirs = read_request("tlv", register, register.SIZE, Address(2)).encode(0, 0), captured_phy(name)
    assert ours[:8] + ours[16:] == theirs[:8] + theirs[16:]


def test_a_directed_request_equals_the_captured_one():
    ours = read_request("smp", phy.PLIB.of(5), 16, Address(route=b"\0\1")).encode(0, 0)
    theirs = captured_phy("directed.027")
    assert ours[:8] + ours[16:] == theirs[:8] + theirs[16:]


@pytest.mark.parametrize(("kind", "byte", "bit"), ACTING)
def test_a_read_that_acts_cannot_be_built(kind, byte, bit):
    data = bytearray(bytes(kind()))
    data[byte] |= bit
    bits = int.from_bytes(data)
    (field,) = (field for field in kind.FIELDS.values() if kind.mask_of(field.name) & (bits ^ kind().bits))
    values = {field.name: (bits & kind.mask_of(field.name)) >> kind.SIZE * 8 - field.offset - field.width}
    forced = kind()
    forced._bits = bits
    for build in (
        lambda: kind(**values),
        lambda: kind().replace(**values),
        lambda: kind.from_bits(bits),
        lambda: kind.parse(bytes(data)),
        *(lambda by=by: read_request(by, forced, kind.SIZE, Address(2)) for by in ("tlv", "plain", "smp")),
    ):
        with pytest.raises(InputError, match="only reads registers"):
            build()
    assert kind.received(bytes(data)) == kind()


def test_a_layout_of_ones_own_cannot_clear_either():
    class Mine(r.Register, size=8, register_id=0x5008):
        _1 = reserved(32)
        clear: bool = flag()
        _2 = reserved(31)

    with pytest.raises(InputError, match="clears the counters"):
        Mine(clear=True)


def test_local_port_255_is_one_port_and_higher_ones_fit():
    assert bytes(phy.Statistics.of(255))[:5] == bytes.fromhex("00ff001640")
    assert bytes(phy.PLIB.of(258))[:4] == bytes.fromhex("00021000")
    assert phy.PLIB.of(258).port == 258
    with pytest.raises(InputError, match="0 to 1023"):
        phy.PLIB.of(1024)


@pytest.mark.parametrize("kind", [*phy.PPCNT.PAGES.values(), *phy.PDDR.PAGES.values()], ids=lambda kind: kind.__name__)
def test_a_second_block_is_read_only_for_fields_in_it(small, kind):
    assert type(small.ib.read_register("leaf1", kind.of(1, numbering=IB))) is kind
    assert blocks_asked(small) == ([0, 1] if kind is phy.PhysicalLayer else [0])


@pytest.mark.parametrize(("length", "blocks"), [(199, [0]), (200, [0, 1]), (235, [0, 1])])
def test_a_long_message_is_read_to_its_end(small, length, blocks):
    message = small["leaf1"].ports[1].phy.message = ("0123456789" * 24)[:length]
    assert small.ib.read_register("leaf1", phy.Troubleshooting.of(1, numbering=IB)).message == message
    assert blocks_asked(small) == blocks


@pytest.mark.parametrize("kind", [phy.PPHCR, phy.PLIB, phy.PLLP, phy.PMLP])
def test_the_short_registers_are_read(small, kind):
    local = small["leaf1"].chassis.local_port(1)
    answer = small.ib.read_register("leaf1", kind.of(local))
    assert (answer.port, answer != kind.of(local)) == (local, True)


def test_a_header_asks_for_the_page_that_it_names(small):
    assert small.ib.read_register("leaf1", phy.PPCNT.of(1, numbering=IB, group=0x16)).received_bits > 0
    for register in (phy.PPCNT.of(1, group=0x3F), phy.Statistics.of(1, group=0x12)):
        with pytest.raises(InputError, match="no layout for group"):
            small.ib.read_register("leaf1", register)


def test_another_page_is_no_answer():
    request = read_request("plain", phy.Statistics.of(5), 256, Address(2))
    with pytest.raises(DecodeError, match="page that was asked for"):
        request.operation.decode(bytes(36) + bytes(phy.Histogram.of(5))[:220])


def test_a_device_without_the_plain_carrier_has_no_long_registers(small):
    small["leaf1"].chassis.carriers = ("tlv", "smp")
    with pytest.raises(UnsupportedError, match="PPCNT Statistics"):
        small.ib.read_register("leaf1", phy.Statistics.of(1))


def test_decode_tells_a_captured_clear_from_a_read():
    fields = decode(captured_phy("clear.134")).to_json()["fields"]
    assert (fields["register"], fields["action"], fields["local_port"]) == (
        "PPCNT Statistics",
        "clears the counters",
        5,
    )
    assert decode(captured_phy("clear.162")).to_json()["fields"]["action"] == "clears the counters"
    assert "action" not in decode(captured_phy("link.129")).to_json()["fields"]


def test_decode_shows_of_a_reply_only_what_is_in_it():
    register = phy.PhysicalLayer.of(5, link_downs=3, rs_corrected_symbols_high_lanes=(1, 2, 3, 4))
    request = read_request("plain", register, 256, Address(2)).encode(0, 0)
    header = request[:3] + b"\x81" + request[4:32]
    fields = decode(header + bytes(4) + bytes(register)[:220]).to_json()["fields"]
    assert (fields["link_downs"], "rs_corrected_symbols_high_lanes" in fields) == (3, False)
    later = decode(header + b"\0\1\0\0" + bytes(register)[220:].ljust(220, b"\0")).to_json()["fields"]
    assert (set(later), later["data"][:8]) == ({"block", "data"}, "00000002")
