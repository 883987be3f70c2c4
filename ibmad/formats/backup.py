"""VPD backups: a line that says where the old bytes came from, and then those bytes.

The origin is in the contents because a name or an attribute is lost when a file is renamed, copied or put on NFS.
"""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.formats.files import FilePath, atomic_file, read_bytes
from ibmad.text import guid_text
from ibmad.wire.bm import VPD_SPACE

_MARK = b"ibmad VPD backup"
_HEADING = re.compile(_MARK + rb": node (0x[0-9a-f]+) device (0x[0-9a-f]+) offset (0x[0-9a-f]+) length (\d{1,6})\n")
_MOST_HEADING = 100
_NAME = re.compile(r"vpd-([0-9a-f]{16})-([0-9a-f]{2})-([0-9a-f]{4})-[0-9TZ.]+\.bin")
_ATTRIBUTE = "user.ibmad.backup"
"""An older backup has no heading. Its origin is in its name, or this extended attribute holds such a name."""


class Origin(NamedTuple):
    guid: int
    device: int
    offset: int


class Contents(NamedTuple):
    """Bytes to write, which need not be a backup."""

    data: bytes
    origin: Origin | None
    name: object

    def check_origin(self, place: Origin) -> None:
        """Refuse to put a backup anywhere but where it was taken."""
        if self.origin and self.origin != place:
            guid, device, offset = self.origin
            raise InputError(
                f"{self.name} is a backup of node {guid_text(guid)}, device {device:#x}, offset {offset:#x}. "
                "To write it somewhere else, give only the bytes, in hex or in a new file"
            )


def save_backup(data: bytes, origin: Origin, where: FilePath | None = None) -> Path:
    """Save VPD bytes as a backup, and return its path.

    `where` is a folder or a new file, and by default the working folder, where the name is
    `vpd-GUID-DEVICE-OFFSET-TIME.bin`. Nothing is ever overwritten.

    A backup is one line, such as `ibmad VPD backup: node 0x0002c90300d00010 device 0xa0 offset 0x100 length 2`, and
    then the old bytes. One without that line is placed by its name, or by the extended attribute `user.ibmad.backup`.
    """
    guid, device, offset = origin
    path = Path(where or ".").absolute()
    if path.is_dir():
        stem = f"vpd-{guid:016x}-{device:02x}-{offset:04x}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        names = (path / (f"{stem}.{n}.bin" if n else f"{stem}.bin") for n in count())
        path = next(name for name in names if not name.exists())
    heading = f": node {guid_text(guid)} device {device:#x} offset {offset:#x} length {len(data)}\n"
    with atomic_file(path, replace=False) as file:
        file.write(_MARK + heading.encode() + data)
    return path


def contents_of(source: bytes | FilePath) -> Contents:
    """A heading is never taken for data, even where a script has read the file itself."""
    if not isinstance(source, str | os.PathLike):
        return _parsed(bytes(source), "the data")
    contents = _parsed(read_bytes(source, VPD_SPACE + _MOST_HEADING), source)
    return contents._replace(origin=contents.origin or _origin_by_name(source))


def _parsed(whole: bytes, name: object) -> Contents:
    if not whole.startswith(_MARK):
        return Contents(whole, None, name)
    heading = _HEADING.match(whole)
    if not heading or len(whole) - heading.end() != int(heading[4]):
        raise InputError(f"{name} is a backup that was changed or cut short")
    return Contents(whole[heading.end() :], Origin(*(int(part, 16) for part in heading.groups()[:3])), name)


def _origin_by_name(path: FilePath) -> Origin | None:
    name = Path(path).name
    with suppress(OSError):
        name = os.fsdecode(os.getxattr(path, _ATTRIBUTE))
    match = _NAME.fullmatch(name)
    return Origin(*(int(part, 16) for part in match.groups())) if match else None
