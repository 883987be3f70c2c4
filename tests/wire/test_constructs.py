"""Any construct of fixed size is a field. The expected bytes come from `struct` and from arithmetic."""

import json
import struct

import construct as cs
import pytest

from ibmad import DecodeError, InputError
from ibmad.wire.display import to_json, to_lines
from ibmad.wire.fields import array, secret, uint, wire
from ibmad.wire.record import Record


def holding(subcon, width):
    """The field starts in the middle of a byte."""
    fields = {"lead": uint(4), "value": subcon, "_rest": cs.Padding(4 + -width % 8)}
    return type("Own", (Record,), fields, size=(width + 15) // 8)


CASES = [
    (cs.BitsInteger(5), 5, 21, 21, 21, "21"),
    (cs.BitsInteger(5, signed=True), 5, -2, 30, -2, "-2"),
    (cs.BitsInteger(16, swapped=True), 16, 1, 256, 1, "1"),
    (cs.Flag, 1, True, 1, True, "1"),
    (cs.Enum(cs.Nibble, down=1, up=4), 4, "up", 4, "up", "up"),
    (cs.FlagsEnum(cs.Nibble, a=1, b=2), 4, {"a": False, "b": True}, 2, {"a": False, "b": True}, "A=0 B=1"),
    (cs.Array(3, cs.Nibble), 12, [1, 2, 3], 0x123, [1, 2, 3], "3"),
    (cs.Array(2, cs.Flag), 2, [True, False], 2, [True, False], "0"),
    (cs.Array(2, cs.Int16ul), 32, [1, 2], 0x01000200, [1, 2], "2"),
    (cs.Array(1, cs.Array(2, cs.Byte)), 16, [[1, 2]], 0x0102, [[1, 2]], "1,2"),
    (array(2, cs.Int16ub), 32, (1, 2), 0x00010002, [1, 2], "2"),
    (cs.Int16ub, 16, 258, 258, 258, "258"),
    (wire(cs.Int32ul, "Label"), 32, 1, 1 << 24, 1, "1"),
    (cs.Int24sb, 24, -1, 0xFFFFFF, -1, "-1"),
    (cs.Bytes(2), 16, b"ab", 0x6162, "6162", "6162"),
    (cs.Bytewise(cs.Bytes(2)), 16, b"ab", 0x6162, "6162", "6162"),
    (cs.PaddedString(3, "utf8"), 24, "a\n", 0x610A00, "a\n", "a\\n"),
    (cs.Float32b, 32, 1.5, int.from_bytes(struct.pack(">f", 1.5)), 1.5, "1.5"),
    (cs.Struct(a=cs.Byte, b=cs.Flag), 16, {"a": 2, "b": True}, 0x201, {"a": 2, "b": True}, "A=2 B=1"),
    (cs.Struct(a=cs.Nibble, b=cs.Flag), 5, {"a": 2, "b": True}, 5, {"a": 2, "b": True}, "A=2 B=1"),
    (cs.BitStruct(a=cs.Nibble, b=cs.Nibble), 8, {"a": 1, "b": 2}, 0x12, {"a": 1, "b": 2}, "A=1 B=2"),
]


@pytest.mark.parametrize(("subcon", "width", "value", "bits", "in_json", "shown"), CASES)
def test_a_construct_is_a_field(subcon, width, value, bits, in_json, shown):
    kind = holding(subcon, width)
    record = kind(lead=9, value=value)
    assert record.bits == (9 << width | bits) << kind.SIZE * 8 - 4 - width
    assert kind.parse(bytes(record)).value == value
    assert kind.layout().parse(bytes(record)).value == value
    assert kind(lead=9).replace(value=value) == record
    assert json.loads(json.dumps(to_json(record))) == {"lead": 9, "value": in_json}
    assert list(to_lines(record))[-1][1].replace("\\x0a", "\\n") == shown


@pytest.mark.parametrize(
    ("subcon", "width", "value", "reason"),
    [
        (cs.Nibble, 4, 16, "the value does not fit in 4 bits"),
        (cs.Int32ul, 32, -1, "-1"),
        (cs.Bytes(2), 16, b"abc", "expected 2, found 3"),
        (cs.Array(2, cs.Nibble), 8, [1, 16], "out of range"),
        (cs.Enum(cs.Nibble, up=4), 4, "sideways", "no mapping"),
        (cs.Struct(a=cs.Byte), 8, {}, "'a' is missing"),
        (cs.Float32b, 32, 1e300, "1e\\+300"),
    ],
)
def test_a_refusal_names_the_field_once(subcon, width, value, reason):
    with pytest.raises(InputError, match=rf"\AOwn\.value: [^\n]*{reason}[^\n]*\Z"):
        holding(subcon, width)(value=value)


def test_a_constant_is_written_and_checked():
    kind = holding(cs.Const(b"\x5a"), 8)
    assert bytes(kind()) == b"\x05\xa0"
    with pytest.raises(DecodeError, match=r"Own\.value: parsing expected"):
        _ = kind.parse(bytes(2)).value


@pytest.mark.parametrize(
    ("subcon", "reason"), [(cs.VarInt, "not fixed"), (cs.Struct(a=cs.Nibble, b=cs.Byte), "mixes bits and bytes")]
)
def test_what_cannot_be_a_field(subcon, reason):
    with pytest.raises(TypeError, match=rf"Own\.value: .*{reason}"):
        holding(subcon, 8)


def test_a_key_stays_hidden_in_a_struct_and_in_an_error():
    kind = holding(cs.Struct(key=secret()), 64)
    record = kind(value={"key": 123456789})
    assert (to_json(record)["value"], dict(to_lines(record))["Value"]) == (None, "<not displayed>")
    with pytest.raises(InputError, match=r"value: the value does not fit in 64 bits$"):
        kind(value={"key": -123456789})


def test_json_has_no_nan():
    assert to_json(holding(cs.Float32b, 32)(value=float("nan")))["value"] == "nan"


def test_struct_packs_only_what_it_would_pack_right():
    kind = type("Own", (Record,), {"big": cs.Int16ub, "little": cs.Int16ul}, size=4)
    assert kind.packer("big").pack(1) == b"\0\1\0\0"
    with pytest.raises(TypeError, match="little cannot be packed"):
        kind.packer("little")


def test_a_signed_field_takes_its_whole_range_and_no_more():
    kind = holding(cs.BitsInteger(8, signed=True), 8)
    for value in range(-128, 128):
        record = kind(value=value)
        assert (record.bits >> 4).to_bytes() == struct.pack("b", value)
        assert record.value == value
    for value in (-129, 128, 1.0):
        with pytest.raises(InputError):
            kind(value=value)
