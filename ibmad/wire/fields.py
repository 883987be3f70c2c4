"""What records are declared with. All are bit-level and of fixed size.

Each function is typed as the value that its field reads as, so that a declaration type-checks.
`label` is the name that infiniband-diags prints, where that is not the field's own in camel case.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")
E = TypeVar("E", bound=int)


class Declared(NamedTuple):
    width: int
    """In bits; for an array, of each item."""
    label: str = ""
    style: str = ""
    read: Callable[[int], Any] | None = None
    write: Callable[[Any], int] | None = None
    """These two convert an unsigned integer on the wire that reads as something else."""
    signed: bool = False
    items: int = 0
    """Not 0: an array."""
    record: Any = None
    components: int = 1
    """How many bits of an SA component mask it takes; for an array, each item."""


def uint(width: int, label: str = "") -> int:
    return cast(int, Declared(width, label))


def sint(width: int, label: str = "") -> int:
    return cast(int, Declared(width, label, signed=True))


def hexed(width: int, label: str = "") -> int:
    return cast(int, Declared(width, label, "hex"))


def guid(label: str = "") -> int:
    return cast(int, Declared(64, label, "guid"))


def secret(width: int = 64, label: str = "") -> int:
    """A key: hidden in output and blanked in captures."""
    return cast(int, Declared(width, label, "secret"))


def flag(label: str = "") -> bool:
    return cast(bool, Declared(1, label, "", bool, int))


def reserved(width: int) -> Any:
    """Bits without a meaning. Give them a name that starts with an underscore."""
    return Declared(width)


def coded(width: int, kind: type[E], label: str = "") -> E:
    return cast(E, Declared(width, label, "code", lru_cache(1024)(kind), int))


def _padded(data: bytes, size: int) -> int:
    if len(data) > size:
        raise ValueError(f"{len(data)} bytes do not fit in {size}")
    return int.from_bytes(data.ljust(size, b"\0"))


def raw(size: int, label: str = "") -> bytes:
    return cast(
        bytes, Declared(size * 8, label, "bytes", lambda bits: bits.to_bytes(size), lambda data: _padded(data, size))
    )


def text(size: int, label: str = "") -> str:
    """Ends at a NUL, if there is one. Bytes that are not UTF-8 read as backslash escapes."""

    def read(bits: int) -> str:
        return bits.to_bytes(size).partition(b"\0")[0].decode(errors="backslashreplace")

    return cast(str, Declared(size * 8, label, "text", read, lambda value: _padded(value.encode(), size)))


def array(count: int, item: T, label: str = "") -> tuple[T, ...]:
    return cast("tuple[T, ...]", cast(Declared, item)._replace(items=count, label=label))


def components(count: int, field: T) -> T:
    """For the few fields that do not take exactly one bit of an SA component mask."""
    return cast(T, cast(Declared, field)._replace(components=count))
