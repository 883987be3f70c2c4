"""Decodes the MADs in a capture or in hex text, which may be libibmad's debug output."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from ibmad.errors import DecodeError, InputError
from ibmad.fabric.model import Failure
from ibmad.formats import files
from ibmad.formats.captures import pcap
from ibmad.formats.captures.debug import Dump, debug_dumps
from ibmad.formats.captures.hextext import MOST_HEX, hex_text, parse_bare_hex, parse_hex
from ibmad.text import loose, suggestion
from ibmad.wire import registry
from ibmad.wire.decode import Mad, decode
from ibmad.wire.display import code_names, to_json, to_lines
from ibmad.wire.mad import MAD_SIZE, Attribute, MadHeader, MgmtClass

_SMP_DATA = 64
_RESERVED = slice(18, 20)
_NO_HEADER = "this looks like an attribute with no MAD header: name it, as in --attribute NodeInfo"
_DEBUG_HINT = "; the tools print their MADs with -dd, on standard error"


class Decoded(NamedTuple):
    mads: list[tuple[str, Mad]]
    """Each with its place, such as "packet 7"."""
    failures: list[Failure]


Found = tuple[str, Mad] | Failure


def decode_file(data: bytes, name: object = "the input") -> Decoded:
    """Decode the bytes of a capture or of hex, and return its `mads` and `failures`."""
    result = Decoded([], [])
    for found in decode_stream(io.BytesIO(data), name):
        if isinstance(found, Failure):
            result.failures.append(found)
        else:
            result.mads.append(found)
    return result


def decode_stream(file: BinaryIO, name: object = "the input") -> Iterator[Found]:
    """Each MAD with its place, or a failure, as soon as it is read. A capture of any size takes little memory."""
    head = files.read_at_most(file, pcap.HEAD_SIZE)
    if pcap.is_capture(head) or pcap.is_bare_erf(head):
        yield from _in_capture(file, head, name)
    else:
        yield from _in_hex(hex_text(head + files.read_at_most(file, MOST_HEX), name), name)


def _failure(name: object, place: str, reason: object) -> Failure:
    return Failure(DecodeError.kind, "", f"{name}, {place}" if place else str(name), str(reason))


def _decoded(raw: bytes, name: object, place: str) -> Iterator[Found]:
    try:
        mad = decode(raw)
    except DecodeError as error:
        yield _failure(name, place, error)
        return
    yield place, mad
    if mad.cut:
        yield _failure(name, place, f"the MAD ends after {len(raw)} bytes, before its attribute does")


def _in_capture(file: BinaryIO, head: bytes, name: object) -> Iterator[Found]:
    number = 0
    try:
        for number, raw in pcap.read_capture(file, head):
            yield from _decoded(raw, name, f"packet {number}")
    except DecodeError as error:
        yield _failure(name, "", error)
        return
    if not number:
        raise InputError(f"{name} is a capture, but holds no MAD")


def _in_hex(text: str, name: object) -> Iterator[Found]:
    try:
        found = _blocks(text)
    except InputError as error:
        raise InputError(f"{name}, {error}") from None
    if not found:
        raise InputError(f"{name} holds neither hex nor a capture{_DEBUG_HINT if 'ibwarn:' in text else ''}")
    for block in found:
        if block.is_attribute or (not block.is_mad and _lacks_header(block.data)):
            yield _failure(name, f"line {block.line}", _NO_HEADER)
        else:
            yield from _decoded(block.data, name, f"line {block.line}")


def _blocks(text: str) -> list[Dump]:
    if dumps := debug_dumps(text):
        # After a whole reply, libibmad may print its attribute once more.
        before = ["", *(dump.title for dump in dumps)]
        return [
            dump for dump, last in zip(dumps, before, strict=False) if not (dump.is_attribute and last == "rcv buf")
        ]
    return [Dump(line, "", raw) for line, raw in _smp_attributes(text) or parse_hex(text)]


def _smp_attributes(text: str) -> list[tuple[int, bytes]]:
    """Empty unless every block is as long as an SMP's data."""
    found = []
    try:
        for line, raw in parse_bare_hex(text):
            if len(raw) != _SMP_DATA:
                return []
            found.append((line, raw))
    except InputError:  # parse_hex says what is wrong
        return []
    return found


def _lacks_header(raw: bytes) -> bool:
    """NodeInfo begins as a Get does. A whole MAD with one odd field is still shown: that may be what is sought."""
    if len(raw) < MadHeader.SIZE:
        return False
    header = MadHeader.parse(raw)
    oddities = [
        header.base_version != 1 or not header.mgmt_class.known,
        header.status != 0 and not header.is_response,
        any(raw[_RESERVED]),
    ]
    if len(raw) < MAD_SIZE:
        return len(raw) == _SMP_DATA or any(oddities)
    return sum(oddities) > 1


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
