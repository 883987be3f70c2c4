"""VPD backups: the old bytes and nothing else, in a file whose name or attribute says where they came from."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.formats.files import FilePath, atomic_file
from ibmad.text import guid_text

_NAME = re.compile(r"vpd-([0-9a-f]{16})-([0-9a-f]{2})-([0-9a-f]{4})-[0-9TZ.]+\.bin")
_ATTRIBUTE = "user.ibmad.backup"
"""On a file that the user named, this extended attribute holds the name that we would have given it."""


class Origin(NamedTuple):
    guid: int
    device: int
    offset: int


def save_backup(data: bytes, guid: int, device: int, offset: int, where: FilePath | None = None) -> Path:
    """`where` is a folder or a new file; the working folder by default. Nothing is ever overwritten."""
    path = Path(where or ".").absolute()
    stem = f"vpd-{guid:016x}-{device:02x}-{offset:04x}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    is_named = not path.is_dir()
    if not is_named:
        names = (path / (f"{stem}.{n}.bin" if n else f"{stem}.bin") for n in count())
        path = next(name for name in names if not name.exists())
    with atomic_file(path, replace=False) as file:
        file.write(data)
        if is_named:
            with suppress(OSError):  # not every file system has extended attributes
                os.setxattr(file.fileno(), _ATTRIBUTE, f"{stem}.bin".encode())
    return path


def origin_of(path: FilePath) -> Origin | None:
    """None for a file that has neither the name nor the attribute that `save_backup` gives."""
    name = Path(path).name
    with suppress(OSError):
        name = os.fsdecode(os.getxattr(path, _ATTRIBUTE))
    match = _NAME.fullmatch(name)
    return Origin(*(int(part, 16) for part in match.groups())) if match else None


def check_origin(path: FilePath, guid: int, device: int, offset: int) -> None:
    """Refuse to put a backup anywhere but where it was taken."""
    origin = origin_of(path)
    if origin and origin != (guid, device, offset):
        raise InputError(
            f"{path} is a backup of node {guid_text(origin.guid)}, device {origin.device:#x}, "
            f"offset {origin.offset:#x}. To write it somewhere else, copy it to another name"
        )
