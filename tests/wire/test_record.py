import pytest

from ibmad import DecodeError, InputError
from ibmad.wire.display import to_json, to_lines
from ibmad.wire.fields import uint
from ibmad.wire.port_codes import PortState
from ibmad.wire.port_traits import PortCapability, PortCapability2
from ibmad.wire.rates import HDR, Rate
from ibmad.wire.record import Record
from ibmad.wire.smp import MlnxExtPortInfo, NodeDescription, PortInfo, link_status

EXTENDED = PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED
XDR_CAPABLE = {
    "capability_mask": EXTENDED | PortCapability.IS_CAPABILITY_MASK2_SUPPORTED,
    "capability_mask2": PortCapability2.IS_EXTENDED_SPEEDS2_SUPPORTED,
}


def test_reserved_bits_survive_a_change():
    assert bytes(PortInfo.parse(b"\xff" * 64).replace(lid=0)) == b"\xff" * 16 + b"\0\0" + b"\xff" * 46


def test_records_are_immutable():
    with pytest.raises(AttributeError):
        PortInfo().lid = 3


def test_unknown_codes_are_kept_and_shown_raw():
    info = PortInfo(port_state=9, link_width_active=0x40)
    assert to_json(info)["port_state"] == 9
    lines = dict(to_lines(info))
    assert (lines["LinkState"], lines["LinkWidthActive"]) == ("unknown (0x9)", "0x40")


@pytest.mark.parametrize("values", [{"lid": 65536}, {"lid": -1}, {"lid": "3"}, {"nonesuch": 1}])
def test_a_value_that_does_not_fit_is_refused(values):
    with pytest.raises(InputError, match="PortInfo"):
        PortInfo(**values)


def test_short_data_is_refused():
    with pytest.raises(DecodeError, match="needs 64 bytes, got 63"):
        PortInfo.parse(bytes(63))


def test_a_declaration_must_fill_its_size():
    with pytest.raises(TypeError, match="declares 8 bits, not 16"):

        class Short(Record, size=2):
            first: int = uint(8)


def test_a_description_may_use_all_64_bytes_and_any_of_them():
    assert NodeDescription.parse(b"x" * 63 + b"\xff").node_string == "x" * 63 + "\\xff"


def test_keys_are_hidden():
    info = PortInfo(m_key=0x1122334455667788)
    assert "1122" not in f"{info!r} {to_json(info)} {list(to_lines(info))}"
    assert to_json(info, show_keys=True)["m_key"] == "0x1122334455667788"


def up(**fields):
    return PortInfo(**{"port_state": PortState.ACTIVE, "link_width_active": 2, **fields})


@pytest.mark.parametrize(
    ("fields", "rate"),
    [
        ({"link_speed_active": 1, "link_width_active": 1}, "1xSDR"),
        ({"link_speed_active": 2, "link_width_active": 4}, "8xDDR"),
        ({"link_speed_active": 4, "link_width_active": 8}, "12xQDR"),
        ({"link_speed_active": 4, "link_speed_ext_active": 2}, "4xQDR"),
        ({"link_speed_active": 4, "link_speed_ext_active": 1, "capability_mask": EXTENDED}, "4xFDR"),
        ({"link_speed_active": 4, "link_speed_ext_active": 2, "capability_mask": EXTENDED}, "4xEDR"),
        ({"link_speed_ext_active": 4, "link_width_active": 16, "capability_mask": EXTENDED}, "2xHDR"),
        ({"link_speed_active": 0, "link_speed_ext_active": 8, "capability_mask": EXTENDED}, "4xNDR"),
        ({"link_speed_ext_active": 8, "link_speed_ext_active2": 1, **XDR_CAPABLE}, "4xXDR"),
        ({"link_speed_ext_active": 8, "link_speed_ext_active2": 1, "capability_mask": EXTENDED}, "4xNDR"),
        ({"link_speed_ext_active2": 2, **XDR_CAPABLE}, "4xext2-0x2"),
        ({"link_speed_active": 4, "port_state": PortState.DOWN}, "-"),
    ],
)
def test_rates(fields, rate):
    info = up(**fields)
    assert str(link_status(info, info).rate) == rate


def test_xdr_is_in_byte_56():
    assert bytes(PortInfo(link_speed_ext_active2=1, link_speed_ext_supported2=1, link_speed_ext_enabled2=1))[56] == 0x29


def test_a_switch_takes_its_capabilities_from_port_0():
    info = up(link_speed_active=4, link_speed_ext_active=4)
    assert link_status(info, PortInfo(capability_mask=EXTENDED)).rate == Rate(4, HDR)
    assert link_status(info, None).rate == Rate(4, None)


def test_fdr10_shows_only_in_the_vendor_attribute():
    info = up(link_speed_active=4)
    assert str(link_status(info, info, MlnxExtPortInfo(link_speed_active=1)).rate) == "4xFDR10"


def test_30_switches_extended_speeds_off():
    info = up(link_speed_active=4, link_speed_enabled=7, link_speed_ext_enabled=30, capability_mask=EXTENDED)
    assert str(max(link_status(info, info).speeds_enabled)) == "QDR"


def test_data_rate_is_not_signalling_rate():
    rate = Rate.parse("4xfdr")
    assert (round(rate.data_gbps, 2), rate.signal_gbps) == (54.55, 56.25)
