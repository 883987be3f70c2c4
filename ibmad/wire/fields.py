"""What records are declared with. Each function returns a construct, and any other of fixed size will do as well.

Each is typed as the value that its field reads as, so that a declaration type-checks.
`label` is the name that infiniband-diags prints, where that is not the field's own in camel case.

A construct may need no context. `BitsInteger`, `Bytewise(...)`, and `Flag` or `Padding` alone count bits. `Int16ub`,
`Bytes`, `BitStruct` and the like count bytes, and may start at any bit. A wrapper such as `Array` or `Struct` counts
what its parts do, and may not mix the two. A field that is left out is zero, unless it is a `Const` or a `Default`. A
value that does not fit raises InputError, and bits that construct refuses raise DecodeError when the field is read.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from construct import Array, BitsInteger, Bytes, Construct

from ibmad.wire.codec import Convert, Described, Field

T = TypeVar("T")
E = TypeVar("E", bound=int)

_unsigned = cache(BitsInteger)


def wire(subcon: Construct[T, Any], label: str = "") -> T:
    """Any construct, with a label and with its value's type."""
    return cast(T, Described(subcon, label))


def converted(width: int, label: str, style: str, read: Convert | None = None, write: Convert | None = None) -> Any:
    """An unsigned integer on the wire, which may read as something else."""
    return Described(_unsigned(width), label, style, read, write)


@cache
def uint(width: int, label: str = "") -> int:
    return wire(_unsigned(width), label)


def sint(width: int, label: str = "") -> int:
    return wire(BitsInteger(width, signed=True), label)


@cache
def hexed(width: int, label: str = "") -> int:
    return cast(int, converted(width, label, "hex"))


def guid(label: str = "") -> int:
    return cast(int, converted(64, label, "guid"))


def secret(width: int = 64, label: str = "") -> int:
    """A key: hidden in output and blanked in captures."""
    return cast(int, converted(width, label, "secret"))


@cache
def flag(label: str = "") -> bool:
    """Unlike construct's Flag, it refuses anything but 0 and 1."""
    return cast(bool, converted(1, label, "", bool, int))


def reserved(width: int) -> Any:
    """Bits without a meaning. Give them a name that starts with an underscore."""
    return _unsigned(width)


@cache
def _members(kind: Convert) -> Convert:
    return lru_cache(1024)(kind)


def coded(width: int, kind: type[E], label: str = "") -> E:
    return cast(E, converted(width, label, "code", _members(cast(Any, kind)), int))


def raw(size: int, label: str = "") -> bytes:
    """Shorter data is padded with zeros."""
    return cast(bytes, Described(Bytes(size), label, "bytes", None, lambda data: data.ljust(size, b"\0")))


def _before_nul(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="backslashreplace")


def text(size: int, label: str = "") -> str:
    """Ends at a NUL, if there is one. Bytes that are not UTF-8 read as backslash escapes."""
    return cast(str, Described(Bytes(size), label, "text", _before_nul, lambda text: text.encode().ljust(size, b"\0")))


def array(count: int, item: T, label: str = "") -> tuple[T, ...]:
    """Items that are left out at the end are zero."""
    subcon = cast(Any, item)
    one = Field("", 0, subcon)

    def padded(values: Sequence[T]) -> Sequence[T]:
        missing = count - len(values)
        return [*values, *[one.from_bits(0)] * missing] if missing > 0 else values

    return cast("tuple[T, ...]", Described(Array(count, subcon), label, "", tuple, padded))


def components(count: int, field: T) -> T:
    """For the few fields that do not take exactly one bit of an SA component mask."""
    described = copy(field) if isinstance(field, Described) else Described(cast(Any, field))
    described.components = count
    return cast(T, described)
