"""Decodes the MADs in a capture or in hex text."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.errors import DecodeError, InputError
from ibmad.fabric.model import Failure
from ibmad.formats import files
from ibmad.formats.captures import pcap
from ibmad.formats.captures.hextext import parse_hex
from ibmad.wire.decode import Mad, decode

MOST_CAPTURE = 256 * files.MIB
MOST_HEX = 16 * files.MIB


class Decoded(NamedTuple):
    mads: list[tuple[str, Mad]]
    """Each with its place, such as "packet 7"."""
    failures: list[Failure]


def decode_file(data: bytes, name: object = "the input") -> Decoded:
    result = Decoded([], [])

    def fail(place: str, reason: object) -> None:
        result.failures.append(Failure(DecodeError.kind, "", f"{name}{place and ', '}{place}", str(reason)))

    def take(place: str, raw: bytes) -> None:
        try:
            result.mads.append((place, mad := decode(raw)))
            if mad.cut:
                fail(place, f"the MAD ends after {len(raw)} bytes, before its attribute does")
        except DecodeError as error:
            fail(place, error)

    if pcap.is_capture(data) or pcap.is_bare_erf(data):
        try:
            for number, raw in pcap.read_capture(data):
                take(f"packet {number}", raw)
        except DecodeError as error:
            fail("", error)
        return result
    if len(data) > MOST_HEX:
        raise InputError(f"{name} is no capture, and is over the limit of {files.size_text(MOST_HEX)} for hex")
    text = files.decode(data, name)
    try:
        found = parse_hex(text)
    except InputError as error:
        raise InputError(f"{name}, {error}") from None
    if not found:
        raise InputError(f"{name} holds neither hex nor a capture")
    for line, raw in found:
        take(f"line {line}", raw)
    return result
