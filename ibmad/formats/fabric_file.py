"""Opens a saved fabric, whichever format it is in."""

from __future__ import annotations

import gzip
import io
import re
import zlib

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric
from ibmad.formats.dump import parse_dump
from ibmad.formats.files import MOST_BYTES, FilePath, decode, read_bytes, size_text


def read_fabric(path: FilePath) -> Fabric:
    """A snapshot, or ibnetdiscover's output."""
    return parse_fabric(read_unpacked(path), path)


def read_unpacked(path: FilePath) -> str:
    data = read_bytes(path)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is damaged or cut short: {error}") from None
        if len(data) > MOST_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {size_text(MOST_BYTES)}")
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a workbook or an archive: save it as CSV or text")
    return decode(data, path)


def is_snapshot(text: str) -> bool:
    return re.match(r"\s*\{", text) is not None


def parse_fabric(text: str, name: object) -> Fabric:
    if not is_snapshot(text):
        return parse_dump(text, name)
    from ibmad.formats.snapshot import parse_snapshot  # off the start-up path

    return parse_snapshot(text, name)
