"""Any record as JSON values or as labelled text, from its declaration alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

from ibmad.text import printable
from ibmad.wire.codec import Field
from ibmad.wire.codes import Code, Mask, camel
from ibmad.wire.record import Record

HIDDEN = "<not displayed>"


def flatten(record: Record) -> dict[str, tuple[Field, Any]]:
    """A nested record's fields stand in its place; `outer.inner` names one whose own name is taken."""
    flat: dict[str, tuple[Field, Any]] = {}
    for field in record.named_fields():
        value = getattr(record, field.name)
        if isinstance(value, Record):
            for name, entry in flatten(value).items():
                flat[f"{field.name}.{name}" if name in flat or name in record.FIELDS else name] = entry
        else:
            flat[field.name] = field, value
    return flat


def to_json(record: Record, *, show_keys: bool = False) -> dict[str, Any]:
    """Codes and masks stay numbers; GUIDs, GIDs and bytes become text; keys become null."""
    return {name: _json_value(field, value, show_keys) for name, (field, value) in flatten(record).items()}


def code_names(record: Record) -> dict[str, str]:
    """The words for each code and mask."""
    return {name: value.label for name, (_, value) in flatten(record).items() if isinstance(value, Code | Mask)}


def _json_value(field: Field, value: Any, show_keys: bool) -> Any:
    if isinstance(value, tuple | list):
        return [_json_value(field, item, show_keys) for item in value]
    if isinstance(value, Record):
        return to_json(value, show_keys=show_keys)
    if field.style == "secret" and not show_keys:
        return None
    if isinstance(value, dict):
        return {name: _json_value(field, member, show_keys) for name, member in _members(value)}
    if field.style in ("guid", "gid", "secret"):
        return _text(field, value, show_keys)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float) and isfinite(value):
        return value
    return value.hex() if isinstance(value, bytes) else str(value)


def _members(struct: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """construct keeps its own things in a Struct's value, under names with an underscore."""
    return ((name, value) for name, value in dict.items(struct) if not name.startswith("_"))


def to_lines(record: Record, *, show_keys: bool = False, entries: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
    """Each field's label and value. `entries` are labels for its array's items, which otherwise count from 0."""
    for name, (field, value) in flatten(record).items():
        outer = name.rpartition(".")[0]
        label = f"{camel(outer)}.{field.label}" if outer else field.label
        if isinstance(value, tuple | list):
            for index, item in enumerate(value):
                yield entries[index] if entries else f"{label}{index}", _text(field, item, show_keys)
        else:
            yield label, _text(field, value, show_keys)


def _text(field: Field, value: Any, show_keys: bool) -> str:
    if isinstance(value, Record):
        return " ".join(f"{label}={text}" for label, text in to_lines(value, show_keys=show_keys))
    if field.style == "secret" and not show_keys:
        return HIDDEN
    if isinstance(value, dict):
        return " ".join(f"{camel(name)}={_text(field, member, show_keys)}" for name, member in _members(value))
    if isinstance(value, tuple | list):
        return ",".join(_text(field, item, show_keys) for item in value)
    if isinstance(value, Code | Mask):
        return value.label
    if isinstance(value, bytes):
        return value.hex()
    if field.style in ("guid", "secret") and isinstance(value, int):
        return f"0x{value:016x}"
    if field.style == "hex" and isinstance(value, int):
        return f"0x{value:0{(field.width // field.items + 3) // 4}x}"
    return printable(str(int(value) if isinstance(value, bool) else value))
