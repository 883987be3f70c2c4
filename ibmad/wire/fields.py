"""The constructs that records are declared with. All are bit-level and of fixed size.

Each function is typed as the value that its field reads as, so that a declaration type-checks.
`label` is the name that infiniband-diags prints, where that is not the field's own in camel case.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import construct as cs

T = TypeVar("T")
E = TypeVar("E", bound=int)

if TYPE_CHECKING:
    _Adapter = cs.Adapter[int, int, Any, Any]
else:
    _Adapter = cs.Adapter  # only the stubs make it generic


class Converted(_Adapter):
    """An unsigned integer on the wire that reads as something else."""

    def __init__(self, width: int, read: Callable[[int], Any], write: Callable[[Any], int]) -> None:
        super().__init__(cs.BitsInteger(width))
        self.width, self.read, self.write = width, read, write

    def _decode(self, obj: int, context: Any, path: Any) -> Any:
        return self.read(obj)

    def _encode(self, obj: Any, context: Any, path: Any) -> int:
        return self.write(obj)


class Declared(NamedTuple):
    subcon: cs.Construct[Any, Any]
    label: str = ""
    style: str = ""
    components: int = 1
    """How many bits of an SA component mask it takes; for an array, each item."""


def uint(width: int, label: str = "") -> int:
    return cast(int, Declared(cs.BitsInteger(width), label))


def sint(width: int, label: str = "") -> int:
    return cast(int, Declared(cs.BitsInteger(width, signed=True), label))


def hexed(width: int, label: str = "") -> int:
    return cast(int, Declared(cs.BitsInteger(width), label, "hex"))


def guid(label: str = "") -> int:
    return cast(int, Declared(cs.BitsInteger(64), label, "guid"))


def secret(width: int = 64, label: str = "") -> int:
    """A key: hidden in output and blanked in captures."""
    return cast(int, Declared(cs.BitsInteger(width), label, "secret"))


def flag(label: str = "") -> bool:
    return cast(bool, Declared(Converted(1, bool, int), label))


def reserved(width: int) -> Any:
    """Bits without a meaning. Give them a name that starts with an underscore."""
    return Declared(cs.BitsInteger(width))


def coded(width: int, kind: type[E], label: str = "") -> E:
    return cast(E, Declared(Converted(width, lru_cache(1024)(kind), int), label, "code"))


def _padded(data: bytes, size: int) -> int:
    if len(data) > size:
        raise ValueError(f"{len(data)} bytes do not fit in {size}")
    return int.from_bytes(data.ljust(size, b"\0"))


def raw(size: int, label: str = "") -> bytes:
    subcon = Converted(size * 8, lambda bits: bits.to_bytes(size), lambda data: _padded(data, size))
    return cast(bytes, Declared(subcon, label, "bytes"))


def text(size: int, label: str = "") -> str:
    """Ends at a NUL, if there is one. Bytes that are not UTF-8 read as backslash escapes."""
    subcon = Converted(
        size * 8,
        lambda bits: bits.to_bytes(size).partition(b"\0")[0].decode(errors="backslashreplace"),
        lambda value: _padded(value.encode(), size),
    )
    return cast(str, Declared(subcon, label, "text"))


def array(count: int, item: T, label: str = "") -> tuple[T, ...]:
    declared = cast(Declared, item)
    return cast("tuple[T, ...]", declared._replace(subcon=cs.Array(count, declared.subcon), label=label))


def components(count: int, field: T) -> T:
    """For the few fields that do not take exactly one bit of an SA component mask."""
    return cast(T, cast(Declared, field)._replace(components=count))
