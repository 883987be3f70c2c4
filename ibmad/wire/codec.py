"""One field of a record: a construct at an offset.

construct builds, range-checks and parses. It takes 70 times as long as a shift and a mask, so plain fields get a reader
and a packer that are derived from their construct. A value that a packer cannot take goes to construct for its verdict.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import index
from typing import TYPE_CHECKING, Any

import construct as cs
from construct.lib import bits2bytes, bits2integer, integer2bits

from ibmad.wire.codes import camel

if TYPE_CHECKING:
    Construct = cs.Construct[Any, Any]
    _Adapter = cs.Adapter[Any, Any, Any, Any]
else:  # only the stubs are generic
    Construct, _Adapter = cs.Construct, cs.Adapter

Convert = Callable[[Any], Any]
_REFUSALS = (cs.ConstructError, ValueError, TypeError, AttributeError, LookupError, OverflowError)
_UNSIGNED_FORMATS = (">B", ">H", ">L", ">Q")
_STRUCT_CODES = {8: "B", 16: "H", 32: "I", 64: "Q"}


class Described(_Adapter):
    """A construct with what ibmad adds: how it is shown, and what its value is converted to and from."""

    record: Any = None
    """The record that it nests."""
    components = 1
    """How many bits of an SA component mask it takes; for an array, each item."""

    def __init__(
        self,
        subcon: Construct,
        label: str = "",
        style: str = "",
        read: Convert | None = None,
        write: Convert | None = None,
    ) -> None:
        super().__init__(subcon)
        self.label, self.style, self.read, self.write = label, style, read, write

    def _decode(self, obj: Any, context: Any, path: Any) -> Any:
        return self.read(obj) if self.read else obj

    def _encode(self, obj: Any, context: Any, path: Any) -> Any:
        return self.write(obj) if self.write else obj


def _parts(subcon: Construct) -> Iterator[Construct]:
    """The constructs that this one is made of."""
    for value in vars(subcon).values():
        if isinstance(value, dict):
            value = list(value.values())
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, cs.Construct):
                yield part


def _units(subcon: Construct) -> set[int]:
    """1 for each part that counts in bits and 8 for each that counts in bytes. Flag and Padding follow the others."""
    if isinstance(subcon, cs.BitsInteger):
        return {1}
    if isinstance(subcon, cs.Transformed):
        is_bytewise = subcon.decodefunc is bits2bytes
        return {1} if is_bytewise else {8}
    if subcon is cs.Flag or subcon is cs.Pass or isinstance(subcon, cs.Computed | cs.Check):
        return set()
    parts = list(_parts(subcon))
    return set[int]().union(*map(_units, parts)) if parts else {8}


def _is_bytewise(subcon: Construct) -> bool:
    units = _units(subcon)
    if len(units) > 1:
        raise ValueError("it mixes bits and bytes: wrap the parts that count in bytes in Bytewise")
    return units == {8}


def _holds_secret(subcon: Construct) -> bool:
    if isinstance(subcon, Described) and subcon.style == "secret":
        return True
    return any(map(_holds_secret, _parts(subcon)))


def _bare(subcon: Construct) -> Construct:
    while isinstance(subcon, Described):
        subcon = subcon.subcon
    return subcon


def _width(subcon: Construct) -> int:
    subcon = _bare(subcon)
    if type(subcon) is cs.BitsInteger and isinstance(subcon.length, int):
        return subcon.length
    try:
        size = subcon.sizeof()
    except (cs.SizeofError, KeyError):
        raise ValueError("its size is not fixed") from None
    return size * 8 if _is_bytewise(subcon) else size


def _is_unsigned(subcon: Construct) -> bool:
    """Whether its value is its bits."""
    if type(subcon) is cs.BitsInteger:
        return not subcon.signed and not subcon.swapped
    return type(subcon) is cs.FormatField and subcon.fmtstr in _UNSIGNED_FORMATS


def _is_signed(subcon: Construct) -> bool:
    return type(subcon) is cs.BitsInteger and subcon.signed and not subcon.swapped


def _reader(subcon: Construct, width: int) -> Convert | None:
    """From bits to the value; None where they are the same."""
    if isinstance(subcon, Described):
        inner, outer = _reader(subcon.subcon, width), subcon.read
        if inner and outer:
            return lambda bits: outer(inner(bits))
        return inner or outer
    if _is_unsigned(subcon):
        return None
    if _is_signed(subcon):
        sign = 1 << width - 1
        return lambda bits: (bits ^ sign) - sign
    if subcon is cs.Flag and width == 1:
        return bool
    if type(subcon) is cs.Bytes:
        return lambda bits: bits.to_bytes(width // 8)
    if type(subcon) is cs.Array and width and not subcon.discard and _is_plain_item(subcon.subcon):
        return _array_reader(subcon.subcon, width)
    return lambda bits: _parse(subcon, width, bits)


def _array_reader(item: Construct, width: int) -> Convert:
    step = _width(item)
    read_item = _reader(item, step)
    if read_item is None and step in _STRUCT_CODES:
        unpack, size = struct.Struct(f">{width // step}{_STRUCT_CODES[step]}").unpack, width // 8
        return lambda bits: list(unpack(bits.to_bytes(size)))
    read, mask, shifts = read_item or int, (1 << step) - 1, range(width - step, -1, -step)
    return lambda bits: [read(bits >> shift & mask) for shift in shifts]


def _is_plain_item(subcon: Construct) -> bool:
    return _is_unsigned(_bare(subcon))


def _packer(subcon: Construct, width: int) -> Convert | None:
    """From a value to its bits, or to an exception that leaves the value to construct. None: it is not plain."""
    if isinstance(subcon, Described):
        inner, outer = _packer(subcon.subcon, width), subcon.write
        if inner and outer:
            return lambda value: inner(outer(value))
        return inner
    if _is_unsigned(subcon):

        def pack_number(value: Any) -> int:
            if value >> width:
                raise ValueError
            return index(value)

        return pack_number
    if _is_signed(subcon):
        sign = 1 << width - 1

        def pack_signed(value: Any) -> int:
            if (value + sign) >> width:
                raise ValueError
            return index(value + sign) ^ sign

        return pack_signed
    if type(subcon) is cs.Bytes:

        def pack_bytes(value: Any) -> int:
            if type(value) is not bytes or len(value) * 8 != width:
                raise ValueError
            return int.from_bytes(value)

        return pack_bytes
    if type(subcon) is cs.Array and _is_plain_item(subcon.subcon):
        step = _width(subcon.subcon)
        pack_item = _packer(subcon.subcon, step)
        assert pack_item

        def pack_items(values: Any) -> int:
            if len(values) * step != width:
                raise ValueError
            bits = 0
            for value in values:
                bits = bits << step | pack_item(value)
            return bits

        return pack_items
    return None


def _parse(subcon: Construct, width: int, bits: int) -> Any:
    if _is_bytewise(subcon):
        return subcon.parse(bits.to_bytes(width // 8))
    return subcon.parse(integer2bits(bits, width) if width else b"")


def _build(subcon: Construct, width: int, value: Any) -> int:
    built = subcon.build(value)
    if _is_bytewise(subcon):
        return int.from_bytes(built)
    return bits2integer(built) if width else 0


def _reason(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{error} is missing"
    if isinstance(error, cs.ConstructError) and error.path:
        return str(error).partition("\n")[2]  # the first line is construct's path
    return str(error)


class Field:
    """Its methods raise ValueError, to which their callers add the record's and the field's names."""

    def __init__(self, name: str, offset: int, subcon: Construct) -> None:
        self.name, self.subcon = name, subcon
        self.offset = offset
        """In bits, from the start of the record."""
        self.width = _width(subcon)

    def _described(self, trait: str) -> Iterator[Any]:
        """What the declaration says of a trait, from the outside in."""
        subcon = self.subcon
        while isinstance(subcon, cs.Subconstruct):
            if isinstance(subcon, Described):
                yield getattr(subcon, trait)
            subcon = subcon.subcon

    @cached_property
    def given_label(self) -> str:
        return next(self._described("label"), "")

    @cached_property
    def label(self) -> str:
        return self.given_label or camel(self.name)

    @cached_property
    def style(self) -> str:
        if _holds_secret(self.subcon):
            return "secret"
        return next(filter(None, self._described("style")), "")

    @cached_property
    def components(self) -> int:
        return next((count for count in self._described("components") if count != 1), 1)

    @cached_property
    def record(self) -> Any:
        """The record class that this field nests, or None."""
        return self.subcon.record if isinstance(self.subcon, Described) else None

    @cached_property
    def item(self) -> Construct | None:
        """What an array is made of."""
        bare = _bare(self.subcon)
        return bare.subcon if isinstance(bare, cs.Array) else None

    @cached_property
    def items(self) -> int:
        """1, unless it is an array."""
        return self.width // _width(self.item) if self.item else 1

    @property
    def bitwise(self) -> Construct:
        """The construct, fit for a BitStruct."""
        return cs.Bytewise(self.subcon) if _is_bytewise(self.subcon) else self.subcon

    @property
    def struct_code(self) -> str | None:
        """What packs it in `struct`, if anything does."""
        bare = _bare(self.subcon)
        if type(bare) is cs.Bytes:
            return f"{self.width // 8}s"
        return _STRUCT_CODES.get(self.width) if _is_unsigned(bare) else None

    @property
    def is_always_valid(self) -> bool:
        """Whether any bits have a value, so that `reader` cannot fail."""
        if isinstance(self.subcon, Described) and self.subcon.style in ("bytes", "text"):
            return True
        return self.subcon is cs.Flag or _is_signed(_bare(self.subcon)) or _is_plain_item(self.item or self.subcon)

    @cached_property
    def reader(self) -> Convert | None:
        """From bits to the value; None where they are the same."""
        return _reader(self.subcon, self.width)

    @cached_property
    def _pack(self) -> Convert | None:
        return _packer(self.subcon, self.width)

    def from_bits(self, bits: int) -> Any:
        try:
            return self.reader(bits) if self.reader else bits
        except _REFUSALS as error:
            raise ValueError("it is not valid" if self.style == "secret" else _reason(error)) from None

    def to_bits(self, value: Any) -> int:
        if pack := self._pack:
            try:
                return pack(value)  # type: ignore[no-any-return]
            except _REFUSALS:
                pass
        try:
            return _build(self.subcon, self.width, value)
        except _REFUSALS as error:
            # construct's words repeat the value, which may be a key.
            out_of_range = isinstance(error, cs.IntegerError) and isinstance(value, int)
            if out_of_range or self.style == "secret":
                raise ValueError(f"the value does not fit in {self.width} bits") from None
            raise ValueError(_reason(error)) from None
