"""VPD backups: the old bytes and nothing else, in a file whose name says where they came from."""

from __future__ import annotations

import re
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.formats.files import FilePath, write_atomically
from ibmad.text import guid_text

_NAME = re.compile(r"vpd-([0-9a-f]{16})-([0-9a-f]{2})-([0-9a-f]{4})-[0-9TZ.]+\.bin")


class Origin(NamedTuple):
    guid: int
    device: int
    offset: int


def save_backup(data: bytes, guid: int, device: int, offset: int, where: FilePath | None = None) -> Path:
    """`where` is a folder or a new file; the working folder by default. Nothing is ever overwritten."""
    path = Path(where or ".").absolute()
    if path.is_dir():
        stem = f"vpd-{guid:016x}-{device:02x}-{offset:04x}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        names = (path / (f"{stem}.{n}.bin" if n else f"{stem}.bin") for n in count())
        path = next(name for name in names if not name.exists())
    write_atomically(path, data, replace=False)
    return path


def origin_of(path: FilePath) -> Origin | None:
    """None for a file whose name is not one that `save_backup` makes."""
    match = _NAME.fullmatch(Path(path).name)
    return Origin(*(int(part, 16) for part in match.groups())) if match else None


def check_origin(path: FilePath, guid: int, device: int, offset: int) -> None:
    """Refuse to put a backup anywhere but where it was taken."""
    origin = origin_of(path)
    if origin and origin != (guid, device, offset):
        raise InputError(
            f"{path} is a backup of node {guid_text(origin.guid)}, device {origin.device:#x}, "
            f"offset {origin.offset:#x}. To write it somewhere else, copy it to another name"
        )
