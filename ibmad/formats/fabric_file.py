"""Opens a saved fabric, whichever format it is in."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Iterable
from itertools import filterfalse

from ibmad.errors import InputError
from ibmad.fabric.labels import infer_labels
from ibmad.fabric.model import Fabric
from ibmad.formats.files import MIB, MOST_BYTES, FilePath, decode, files_in, is_history, read_bytes, size_text
from ibmad.formats.readers import DB_CSV, SNAPSHOT, DumpFormat, reader_of, readers_in, two_readings, what_is_read

MOST_RATIO = 500
"""How many times its own size a gzip file may unpack to. Only padding packs so well."""
_ANY_RATIO_UP_TO = 16 * MIB
ZIP_MARK = b"PK\x03\x04"
_SNAPSHOT_NAME = '"ibmad-snapshot"'

_Topology = tuple[DumpFormat, str, object]
"""With its file's text and name."""
_Additions = dict[DumpFormat, list[tuple[str, object]]]


def read_fabric(path: FilePath, *more: FilePath) -> Fabric:
    """Read one topology, and any files that add to it, such as forwarding tables, in any order.

    A path may be a folder, of which every file that has a known format and is not hidden is read, up to 20,000 files
    and 1,024 MiB. In ibdiagnet's folder the `db_csv` gives the topology, and that run's other views of it are passed
    over. One file may hold a topology and tables, as a terminal's log does, but never two readings of the topology.

    A file may have 1,024 MiB, packed or unpacked, and past 16 MiB no more than 500 times its packed size. Lines may
    have 4,096 characters, or 16,384 in a `db_csv`; a snapshot's have no limit. Its nesting is bounded by Python's
    recursion limit.
    """
    return parse_files(file for each in (path, *more) for file in _texts_at(each))


def _texts_at(path: FilePath) -> list[tuple[str, object]]:
    """Of a folder, only the files in a known format count: OpenSM keeps its log beside its dumps."""
    if not os.path.isdir(path):
        return [(read_unpacked(path), path)]
    known: dict[str, tuple[DumpFormat, str]] = {}
    size = 0
    for file in filterfalse(is_history, files_in(path)):
        text = read_unpacked(file)
        size += len(text)
        if size > MOST_BYTES:
            raise InputError(f"{path} is over the limit of {size_text(MOST_BYTES)} for a folder")
        reader = reader_of(text)
        is_foreign_json = reader is SNAPSHOT and _SNAPSHOT_NAME not in text
        if reader and not is_foreign_json:
            known[file] = reader, text
    if not known:
        raise InputError(f"{path} is a folder with no file in a known format. ibmad reads {what_is_read()}")
    # One run of ibdiagnet writes the topology in several formats under one name. Its db_csv holds the most.
    runs = {_stem(file) for file, (reader, _) in known.items() if reader is DB_CSV}
    return [
        (text, file)
        for file, (reader, text) in known.items()
        if reader.is_addition or reader in (SNAPSHOT, DB_CSV) or _stem(file) not in runs
    ]


def _stem(file: str) -> str:
    return os.path.splitext(file.removesuffix(".gz"))[0]


def read_unpacked(path: FilePath) -> str:
    return unpacked_text(read_bytes(path), path)


def unpacked_text(data: bytes, path: object) -> str:
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data, path)
    if data.startswith(ZIP_MARK):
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


def is_fabric(text: str) -> bool:
    return reader_of(text) is not None


def parse_fabric(text: str, name: object) -> Fabric:
    """Reads only the topology, whatever else the text holds."""
    topology, _ = _contents([(text, name)])
    return _parse_topology(*topology)


def parse_files(files: Iterable[tuple[str, object]]) -> Fabric:
    """Each is a file's text and its name."""
    topology, additions = _contents(files)
    fabric = _parse_topology(*topology)
    for reader, given in additions.items():
        reader.load()(fabric, given)
    return fabric


def _contents(files: Iterable[tuple[str, object]]) -> tuple[_Topology, _Additions]:
    topology: _Topology | None = None
    additions: _Additions = {}
    for text, name in files:
        for reader in readers_in(text, name):
            if reader.is_addition:
                additions.setdefault(reader, []).append((text, name))
            elif topology is None:
                topology = reader, text, name
            elif topology[1] is text and topology[0] is not reader:
                raise two_readings(name, topology[0].title, reader.title)
            else:
                raise InputError(f"{topology[2]} and {name} each hold a topology: give one, or compare them with diff")
    if topology:
        return topology, additions
    reader, given = next(iter(additions.items()))
    raise InputError(f"{given[0][1]} holds {reader.title} and no topology: give both, each with its own --from")


def _parse_topology(reader: DumpFormat, text: str, name: object) -> Fabric:
    fabric: Fabric = reader.load()(text, name)
    if reader is not SNAPSHOT:  # which holds its labels
        infer_labels(fabric)
    return fabric
