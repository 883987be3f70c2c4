"""Any record as JSON values or as labelled text, from its declaration alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ibmad.text import printable
from ibmad.wire.codes import Code, Mask
from ibmad.wire.record import Field, Record

HIDDEN = "<not displayed>"


def to_json(record: Record, *, show_keys: bool = False) -> dict[str, Any]:
    """Codes and masks stay numbers; GUIDs, GIDs and bytes become text; keys become null."""
    return {f.name: _json_value(f, getattr(record, f.name), show_keys) for f in record.named_fields()}


def _json_value(field: Field, value: Any, show_keys: bool) -> Any:
    if isinstance(value, tuple):
        return [_json_value(field, item, show_keys) for item in value]
    if isinstance(value, Record):
        return to_json(value, show_keys=show_keys)
    if field.style == "secret" and not show_keys:
        return None
    if field.style in ("guid", "gid", "secret", "bytes"):
        return _text(field, value, show_keys)
    return int(value) if field.style == "code" else value


def to_lines(record: Record, *, show_keys: bool = False) -> Iterator[tuple[str, str]]:
    """Each field's label and value. A nested record's fields stand in its place."""
    for field in record.named_fields():
        value = getattr(record, field.name)
        if isinstance(value, Record):
            yield from to_lines(value, show_keys=show_keys)
        elif isinstance(value, tuple):
            for index, item in enumerate(value):
                yield f"{field.label}{index}", _text(field, item, show_keys)
        else:
            yield field.label, _text(field, value, show_keys)


def _text(field: Field, value: Any, show_keys: bool) -> str:
    if isinstance(value, Record):
        return " ".join(f"{label}={text}" for label, text in to_lines(value, show_keys=show_keys))
    if isinstance(value, Code | Mask):
        return value.label
    if isinstance(value, bytes):
        return value.hex()
    if field.style == "secret" and not show_keys:
        return HIDDEN
    if field.style in ("guid", "secret"):
        return f"0x{value:016x}"
    if field.style == "hex":
        count = getattr(field.declared.subcon, "count", 1)
        return f"0x{value:0{(field.width // count + 3) // 4}x}"
    return printable(str(int(value) if isinstance(value, bool) else value))
