"""SA queries: a record's fields by name, and the component mask that its declaration implies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ibmad.errors import InputError
from ibmad.text import loose, number, suggestion
from ibmad.wire.addressing import Gid, Selector
from ibmad.wire.codec import Field
from ibmad.wire.codes import Code
from ibmad.wire.record import Record, per_layout
from ibmad.wire.sa_frame import SaRecord

_LID_FIELDS = ("lid", "from_lid", "to_lid")
"""The SA matches these against a port's whole LMC range."""


class Component(NamedTuple):
    field: Field
    """With its offset from the start of the outermost record."""
    mask: int
    """Its bits in the component mask; 0 where the SA has none for it."""


@per_layout
def components_of(kind: type[Record]) -> dict[str, Component]:
    """Named as in JSON output. `outer.inner` works for any nested field, and `name.3` for an array's item."""
    found: dict[str, Component] = {}
    bit = 0
    for path, field, count in _leaves(kind, 0, (), selectable=True):
        component = Component(field, (1 << count) - 1 << bit)
        bit += count
        if not path[-1].startswith("_"):
            for start in range(len(path) - 1, -1, -1):
                found.setdefault(".".join(path[start:]), component)
    return found


def _leaves(
    kind: type[Record], base: int, path: tuple[str, ...], *, selectable: bool
) -> Iterator[tuple[tuple[str, ...], Field, int]]:
    for field in kind.FIELDS.values():
        count = field.components if selectable else 0
        offset, width = base + field.offset, field.width // field.items
        if field.record:
            yield from _leaves(field.record, offset, (*path, field.name), selectable=bool(count))
        elif field.item is None:
            yield (*path, field.name), Field(field.name, offset, field.subcon), count
        else:
            for index in range(field.items):
                name = f"{field.name}.{index}"
                item = Field(name, offset + index * width, field.item)
                item.given_label = field.given_label
                yield (*path, name), item, count


class Query(NamedTuple):
    record: SaRecord
    component_mask: int
    checked_bits: int
    """The bits that every answer must share with `record`: an SA may ignore components."""

    @classmethod
    def of(cls, kind: type[SaRecord], filters: Mapping[str, object]) -> Query:
        known = components_of(kind)
        wanted = {_resolve(kind, name): value for name, value in filters.items()}
        exact = {name for name in wanted if f"{name}_selector" not in known and not name.endswith("_selector")}
        for name in wanted.keys() - exact:
            if f"{name}_selector" in known:
                wanted.setdefault(f"{name}_selector", Selector.EXACTLY)
        bits = mask = checked = 0
        for name, value in wanted.items():
            field, component = known[name]
            shift = kind.SIZE * 8 - field.offset - field.width
            bits |= _bits(field, value) << shift
            mask |= component
            if name in exact and name not in _LID_FIELDS and not kind.COMPUTED and field.style != "secret":
                checked |= (1 << field.width) - 1 << shift
        return cls(kind.from_bits(bits), mask, checked)

    def matches(self, record: Record) -> bool:
        return not (record.bits ^ self.record.bits) & self.checked_bits


def field_named(kind: type[SaRecord], name: str) -> Field:
    return components_of(kind)[_resolve(kind, name)].field


def _resolve(kind: type[SaRecord], name: str) -> str:
    known = components_of(kind)
    if name in known:
        return name
    spellings = {loose(c.field.label): n for n, c in reversed(known.items())} | {loose(n): n for n in known}
    if loose(name) in spellings:
        return spellings[loose(name)]
    plain = [n for n in known if "." not in n or n.endswith(".0")]
    raise InputError(f"{kind.__name__} has no field {name!r}. {suggestion(name, plain)}")


def _bits(field: Field, value: Any) -> int:
    try:
        return field.to_bits(_parsed(field, value) if isinstance(value, str) else value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{field.name}: {'not a key' if field.style == 'secret' else error}") from None


def _parsed(field: Field, text: str) -> object:
    if field.style == "text":
        return text
    if field.style == "gid":
        return Gid(text)
    if field.style == "record":
        return field.from_bits(number(text))
    if field.style == "code":
        # An MTU of 2048 is a label, and 4 is its code.
        kind = type(field.from_bits(0))
        if issubclass(kind, Code):
            for member in kind:
                if loose(text) in (loose(member.name), loose(member.label)):
                    return member
        with suppress(KeyError):
            return kind[text.upper()]
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    return number(text)
