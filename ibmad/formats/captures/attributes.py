"""Decodes attributes that come with no MAD header, as smpdump prints them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

from ibmad.errors import InputError
from ibmad.formats.captures import pcap
from ibmad.formats.captures.debug import debug_dumps
from ibmad.formats.captures.hextext import hex_text, parse_bare_hex
from ibmad.text import loose, suggestion
from ibmad.wire import registry
from ibmad.wire.display import code_names, to_json, to_lines
from ibmad.wire.mad import MAD_SIZE, Attribute, MgmtClass


class BareAttribute(NamedTuple):
    at: str
    """Its place, such as "line 1"."""
    record: Attribute

    @property
    def name(self) -> str:
        return registry.name_of(type(self.record))

    def to_json(self, *, show_keys: bool = False) -> dict[str, Any]:
        fields = to_json(self.record, show_keys=show_keys)
        return {"at": self.at, "attribute": self.name, "fields": fields, "names": code_names(self.record)}

    def to_lines(self, *, show_keys: bool = False) -> list[tuple[str, str]]:
        return list(to_lines(self.record, show_keys=show_keys))


def decode_attributes(data: bytes, attribute: str, name: object = "the input") -> list[BareAttribute]:
    """Each dump in the hex text as the named attribute, of any class. A number is an SMP's attribute id."""
    kind = _named(attribute)
    if pcap.is_capture(data) or pcap.is_bare_erf(data):
        raise InputError(f"{name} is a capture, whose MADs name their own attributes: leave out --attribute")
    text = hex_text(data, name)
    try:
        if dumps := debug_dumps(text):
            found = [(dump.line, dump.data) for dump in dumps if not dump.is_mad]
        else:
            found = list(parse_bare_hex(text))
        attributes = [_parse(kind, line, raw) for line, raw in found]
    except InputError as error:
        raise InputError(f"{name}, {error}") from None
    if not attributes:
        raise InputError(f"{name} holds no attribute in hex without a header; for whole MADs, leave out --attribute")
    return attributes


def _parse(kind: type[Attribute], line: int, raw: bytes) -> BareAttribute:
    if len(raw) < kind.SIZE:
        raise InputError(f"line {line}: {registry.name_of(kind)} has {kind.SIZE} bytes, but here are only {len(raw)}")
    if len(raw) >= MAD_SIZE:
        raise InputError(f"line {line}: {len(raw)} bytes are no single attribute; for a MAD, leave out --attribute")
    return BareAttribute(f"line {line}", kind.parse(raw))


def _named(name: str) -> type[Attribute]:
    """A whole name in any class counts before a short form, and an SMP's short form before another's."""
    kinds = [kind for mgmt_class in registry.FAMILIES for kind in registry.attributes(mgmt_class)]
    for kind in kinds:
        if loose(registry.name_of(kind)) == loose(name):
            return kind
    for mgmt_class in (MgmtClass.SUBN, MgmtClass.SUBN_ADM):
        with suppress(InputError):
            return registry.by_name(mgmt_class, name)
    raise InputError(f"there is no attribute {name!r}. {suggestion(name, list(map(registry.name_of, kinds)))}")
