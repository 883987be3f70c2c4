"""Typed, immutable records.

A record keeps its bits and decodes a field when it is read, so reserved bits survive `replace`.
Its fields are construct objects, which `ibmad.wire.codec` reads and writes.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import construct as cs

from ibmad.errors import DecodeError, InputError
from ibmad.wire.codec import Construct, Field
from ibmad.wire.fields import converted

R = TypeVar("R", bound="Record")


F = TypeVar("F", bound=Callable[..., Any])


def per_layout(function: F) -> F:
    """functools.cache, for a function of record classes, which mypy takes for unhashable."""
    return cast(F, cache(function))


def nested(kind: type[R], label: str = "") -> R:
    subcon = converted(kind.SIZE * 8, label, "record", kind.from_bits, lambda record: record.bits)
    subcon.record = kind
    return cast(R, subcon)


def _getter(field: Field, size: int) -> Callable[[Record], Any]:
    shift, mask = size * 8 - field.offset - field.width, (1 << field.width) - 1
    read = field.reader
    if read is None:
        return lambda self: self._bits >> shift & mask
    if field.is_always_valid:
        return lambda self: read(self._bits >> shift & mask)

    def parse(self: Record) -> Any:
        try:
            return field.from_bits(self._bits >> shift & mask)
        except ValueError as error:
            raise DecodeError(f"{type(self).__name__}.{field.name}: {error}") from None

    return parse


@per_layout
def _setter(kind: type[Record], name: str) -> tuple[Callable[[Any], int], int, int]:
    """What packs a field, its shift, and the mask of all other bits."""
    if (field := kind.FIELDS.get(name)) is None:
        raise InputError(f"{kind.__name__} has no field {name}")
    others = (1 << kind.SIZE * 8) - 1 ^ kind.mask_of(name)
    return field.to_bits, kind.SIZE * 8 - field.offset - field.width, others


class _Unread:
    """Stands for a field until its first use, since a command reads few of the fields that it imports."""

    __slots__ = ("field", "kind")

    def __init__(self, kind: type[Record], field: Field) -> None:
        self.kind, self.field = kind, field

    def __get__(self, record: Record | None, owner: type[Record]) -> Any:
        reader = property(_getter(self.field, self.kind.SIZE))
        setattr(self.kind, self.field.name, reader)
        return reader.__get__(record, owner)

    def __set__(self, record: Record, value: object) -> None:
        raise AttributeError(f"{self.kind.__name__} is immutable: use replace({self.field.name}=...)")


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """Subclass it with `size` in bytes. A subclass of a record starts with its parent's fields."""

    __slots__ = ("_bits",)
    SIZE: ClassVar[int] = 0
    """Its length in bytes."""
    FIELDS: ClassVar[dict[str, Field]] = {}
    """The layout of each field, by its name."""
    _DEFAULTS: ClassVar[int] = 0
    """The bits of fields that have a value of their own, such as Const and Default."""

    def __init_subclass__(cls, *, size: int = 0) -> None:
        fields, offset = dict(cls.FIELDS), cls.SIZE * 8
        for name, subcon in vars(cls).items():
            if isinstance(subcon, cs.Construct):
                try:
                    fields[name] = field = Field(name, offset, subcon)
                except ValueError as error:
                    raise TypeError(f"{cls.__name__}.{name}: {error}") from None
                offset += field.width
        size = size or cls.SIZE
        if offset != size * 8:
            raise TypeError(f"{cls.__name__} declares {offset} bits, not {size * 8}")
        cls.SIZE, cls.FIELDS = size, fields
        for name, field in fields.items():
            setattr(cls, name, _Unread(cls, field))
        if defaults := {name: None for name, field in fields.items() if field.subcon.flagbuildnone}:
            cls._DEFAULTS = cls._written(0, defaults)

    def __init__(self, **values: Any) -> None:
        """Fields that are left out are zero, unless their construct has a value for them."""
        self._bits = self._written(self._DEFAULTS, values)

    @classmethod
    def from_bits(cls, bits: int) -> Self:
        """A record whose bytes are this number, big-endian."""
        self = object.__new__(cls)
        self._bits = bits
        return self

    @classmethod
    def parse(cls, data: bytes, offset: int = 0) -> Self:
        """Read a record from bytes. Raises DecodeError if they are too few."""
        end = offset + cls.SIZE
        if len(data) < end:
            raise DecodeError(f"{cls.__name__} needs {cls.SIZE} bytes, got {max(len(data) - offset, 0)}")
        self = object.__new__(cls)
        self._bits = int.from_bytes(data[offset:end])
        return self

    @property
    def bits(self) -> int:
        """Its bytes as one big-endian number."""
        return self._bits

    def replace(self, **values: Any) -> Self:
        """A copy with these fields changed and every other bit kept."""
        return self.from_bits(self._written(self._bits, values))

    @classmethod
    def _written(cls, bits: int, values: dict[str, Any]) -> int:
        for name, value in values.items():
            to_bits, shift, others = _setter(cls, name)
            try:
                bits = bits & others | to_bits(value) << shift
            except ValueError as error:
                raise InputError(f"{cls.__name__}.{name}: {error}") from None
        return bits

    @classmethod
    def named_fields(cls) -> list[Field]:
        """The layouts of its fields, without the reserved ones."""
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
            code = field.struct_code
            if code is None or field.offset % 8 or field.offset < at:
                raise TypeError(f"{cls.__name__}.{field.name} cannot be packed here")
            layout += f"{(field.offset - at) // 8}x{code}"
            at = field.offset + field.width
        return struct.Struct(f"{layout}{cls.SIZE - at // 8}x")

    @classmethod
    def layout(cls) -> Construct:
        """The whole record as one construct."""
        return cs.BitStruct(*(name / field.bitwise for name, field in cls.FIELDS.items()))

    def __bytes__(self) -> bytes:
        return self._bits.to_bytes(self.SIZE)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __repr__(self) -> str:
        shown = (f for f in self.named_fields() if f.style != "secret")
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in shown)})"
