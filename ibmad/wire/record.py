"""Typed, immutable records.

A record keeps its bits and decodes a field when it is read, so reserved bits survive `replace`.
construct's own parser takes 70 times as long as a shift and a mask, and importing it is a quarter of a small
query's time. So readers and writers are derived from the declaration; the tests hold them to `layout()`, which is
the same declaration in construct.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar, cast, dataclass_transform

from ibmad.errors import DecodeError, InputError
from ibmad.wire.codes import camel
from ibmad.wire.fields import Declared

if TYPE_CHECKING:
    from construct import Construct

R = TypeVar("R", bound="Record")


F = TypeVar("F", bound=Callable[..., Any])


def per_layout(function: F) -> F:
    """functools.cache, for a function of record classes, which mypy takes for unhashable."""
    return cast(F, cache(function))


class Field(NamedTuple):
    name: str
    offset: int
    """In bits, from the start of the record."""
    width: int
    declared: Declared

    @property
    def label(self) -> str:
        return self.declared.label or camel(self.name)

    @property
    def style(self) -> str:
        return self.declared.style

    @property
    def record(self) -> type[Record] | None:
        """The record that this field nests, if it does."""
        return None if self.declared.items else self.declared.record

    def to_bits(self, value: Any) -> int:
        return _to_bits(self.declared, value)

    def from_bits(self, bits: int) -> Any:
        return (_conversion(self.declared) or int)(bits)

    @property
    def items(self) -> int:
        """1, unless it is an array."""
        return self.declared.items or 1


def nested(kind: type[R], label: str = "") -> R:
    return cast(R, Declared(kind.SIZE * 8, label, "record", kind.from_bits, lambda record: record.bits, record=kind))


def _conversion(declared: Declared) -> Callable[[int], Any] | None:
    """From a field's bits to its value; None where they are the same."""
    width = declared.width
    if declared.items:
        item, mask = _conversion(declared._replace(items=0)) or int, (1 << width) - 1
        shifts = range(width * (declared.items - 1), -1, -width)
        return lambda bits: tuple([item(bits >> shift & mask) for shift in shifts])
    if declared.signed:
        return lambda bits: bits - (bits >> width - 1 << width)
    return declared.read


def _to_bits(declared: Declared, value: Any) -> int:
    width = declared.width
    if declared.items:
        if len(value) > declared.items:
            raise ValueError(f"{len(value)} items do not fit in {declared.items}")
        bits, one = 0, declared._replace(items=0)
        for item in value:
            bits = bits << width | _to_bits(one, item)
        return bits << (declared.items - len(value)) * width
    if declared.write:
        value = declared.write(value)
    elif declared.signed:
        if not -(1 << width - 1) <= value < 1 << width - 1:
            raise ValueError(f"the value does not fit in {width} signed bits")
        value &= (1 << width) - 1
    if value >> width:
        raise ValueError(f"the value does not fit in {width} bits")
    return int(value)


def _construct(declared: Declared) -> Any:
    import construct  # off the start-up path

    made: Any = construct.BitsInteger(declared.width, signed=declared.signed)
    if (read := declared.read) and (write := declared.write):
        made = construct.ExprAdapter(made, lambda bits, _: read(bits), lambda value, _: write(value))
    return construct.Array(declared.items, made) if declared.items else made


def _getter(field: Field, size: int) -> Callable[[Record], Any]:
    shift, mask = size * 8 - field.offset - field.width, (1 << field.width) - 1
    convert = _conversion(field.declared)
    if convert is None:
        return lambda self: self._bits >> shift & mask
    return lambda self: convert(self._bits >> shift & mask)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """Subclass it with `size` in bytes. A subclass of a record starts with its parent's fields."""

    __slots__ = ("_bits",)
    SIZE: ClassVar[int] = 0
    FIELDS: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls, *, size: int = 0) -> None:
        fields, offset = dict(cls.FIELDS), cls.SIZE * 8
        for name, declared in vars(cls).items():
            if isinstance(declared, Declared):
                fields[name] = field = Field(name, offset, declared.width * (declared.items or 1), declared)
                offset += field.width
        size = size or cls.SIZE
        if offset != size * 8:
            raise TypeError(f"{cls.__name__} declares {offset} bits, not {size * 8}")
        cls.SIZE, cls.FIELDS = size, fields
        for name, field in fields.items():
            setattr(cls, name, property(_getter(field, size)))

    def __init__(self, **values: Any) -> None:
        """Fields that are left out are zero."""
        self._bits = self._written(0, values)

    @classmethod
    def from_bits(cls, bits: int) -> Self:
        self = object.__new__(cls)
        self._bits = bits
        return self

    @classmethod
    def parse(cls, data: bytes, offset: int = 0) -> Self:
        end = offset + cls.SIZE
        if len(data) < end:
            raise DecodeError(f"{cls.__name__} needs {cls.SIZE} bytes, got {max(len(data) - offset, 0)}")
        self = object.__new__(cls)
        self._bits = int.from_bytes(data[offset:end])
        return self

    @property
    def bits(self) -> int:
        return self._bits

    def replace(self, **values: Any) -> Self:
        """A copy with these fields changed and every other bit kept."""
        return self.from_bits(self._written(self._bits, values))

    @classmethod
    def _written(cls, bits: int, values: dict[str, Any]) -> int:
        for name, value in values.items():
            if (field := cls.FIELDS.get(name)) is None:
                raise InputError(f"{cls.__name__} has no field {name}")
            shift = cls.SIZE * 8 - field.offset - field.width
            try:
                new = field.to_bits(value)
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(f"{cls.__name__}.{name}: {error}") from None
            bits = bits & ~((1 << field.width) - 1 << shift) | new << shift
        return bits

    @classmethod
    def named_fields(cls) -> list[Field]:
        return [field for name, field in cls.FIELDS.items() if not name.startswith("_")]

    @classmethod
    def mask_of(cls, *names: str) -> int:
        """The bits of these fields, to test or compare them all at once."""
        fields = [cls.FIELDS[name] for name in names]
        return sum((1 << f.width) - 1 << cls.SIZE * 8 - f.offset - f.width for f in fields)

    @classmethod
    def packer(cls, *names: str) -> struct.Struct:
        """These whole-byte fields, in wire order, as one `struct` call; the rest is padding."""
        layout, at = ">", 0
        for field in (cls.FIELDS[name] for name in names):
            if field.offset % 8 or field.width % 8 or field.offset < at:
                raise TypeError(f"{cls.__name__}.{field.name} cannot be packed here")
            size = field.width // 8
            code = f"{size}s" if field.style == "bytes" else {1: "B", 2: "H", 4: "I", 8: "Q"}[size]
            layout += f"{(field.offset - at) // 8}x{code}"
            at = field.offset + field.width
        return struct.Struct(f"{layout}{cls.SIZE - at // 8}x")

    @classmethod
    def layout(cls) -> Construct[Any, Any]:
        from construct import BitStruct  # off the start-up path

        return BitStruct(*(name / _construct(field.declared) for name, field in cls.FIELDS.items()))

    def __bytes__(self) -> bytes:
        return self._bits.to_bytes(self.SIZE)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __repr__(self) -> str:
        shown = (f for f in self.named_fields() if f.style != "secret")
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in shown)})"
