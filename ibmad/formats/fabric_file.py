"""Opens a saved fabric, whichever format it is in."""

from __future__ import annotations

import gzip
import io
import re
import zlib

from ibmad.errors import InputError
from ibmad.fabric.labels import infer_labels
from ibmad.fabric.model import Fabric
from ibmad.formats.files import MIB, MOST_BYTES, FilePath, decode, read_bytes, size_text
from ibmad.formats.ibnetdiscover.reader import parse_dump

MOST_RATIO = 500
"""How many times its own size a gzip file may unpack to. Only padding packs so well."""
_ANY_RATIO_UP_TO = 16 * MIB


def read_fabric(path: FilePath) -> Fabric:
    """A snapshot, or ibnetdiscover's output."""
    return parse_fabric(read_unpacked(path), path)


def read_unpacked(path: FilePath) -> str:
    data = read_bytes(path)
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data, path)
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a workbook or an archive: save it as CSV or text")
    return decode(data, path)


def _unpack(packed: bytes, name: object) -> bytes:
    """It is measured first, with nothing kept, so that a refusal takes no memory."""
    limit = min(MOST_BYTES, max(_ANY_RATIO_UP_TO, MOST_RATIO * len(packed)))
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            size = file.seek(limit + 1)
            if size > limit:
                raise InputError(f"{name} unpacks to more than the limit of {size_text(limit)} for a file of its size")
            file.seek(0)
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is damaged or cut short: {error}") from None


def is_snapshot(text: str) -> bool:
    return re.match(r"\s*\{", text) is not None


def parse_fabric(text: str, name: object) -> Fabric:
    if not is_snapshot(text):
        fabric = parse_dump(text, name)
        infer_labels(fabric)
        return fabric
    from ibmad.formats.snapshot.reader import parse_snapshot  # off the start-up path

    return parse_snapshot(text, name)
