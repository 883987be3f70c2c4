"""Reading files within a limit, and writing them whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ibmad.errors import IbmadError, InputError

FilePath = str | os.PathLike[str]

MIB = 1 << 20
MOST_BYTES = 1024 * MIB
"""Over twice a full subnet's snapshot with its forwarding tables."""


class FileError(IbmadError):
    """A file that could not be written."""

    kind = "file"


def read_bytes(path: FilePath, limit: int = MOST_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            data = b"" if (too_big := os.fstat(file.fileno()).st_size > limit) else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_big or len(data) > limit:
        raise InputError(f"{path} is over the limit of {size_text(limit)} for such a file")
    return data


def if_readable(path: FilePath) -> FilePath | None:
    return path if os.access(path, os.R_OK) else None


def size_text(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size:,} bytes"


def decode(data: bytes, name: object) -> str:
    import charset_normalizer  # off the start-up path

    match = charset_normalizer.from_bytes(
        data, threshold=100, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{name} is not text: save it as UTF-8")
    return str(match)


def read_text(path: FilePath, limit: int = MOST_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def lines_of(text: str) -> list[str]:
    """Unlike str.splitlines, this does not break at control characters within a name."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def write_atomically(path: FilePath, data: bytes, *, replace: bool = True) -> None:
    with atomic_file(path, replace=replace) as file:
        file.write(data)


@contextmanager
def atomic_file(path: FilePath, *, replace: bool = True) -> Iterator[BinaryIO]:
    """On leaving, the data is on disk. An error, a kill or a full disk leaves what was there before."""
    from pathlib import Path  # off the start-up path

    try:
        if replace and os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:  # /dev/stdout or a pipe
                yield device
            return
        final = Path(os.path.realpath(path))
        scratch = final.with_name(f".{final.name}.{os.urandom(4).hex()}.tmp")
        try:
            with open(scratch, "xb") as file:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), final.stat().st_mode & 0o777)
                yield file
                file.flush()
                os.fsync(file.fileno())
            (os.replace if replace else os.link)(scratch, final)
        finally:
            scratch.unlink(missing_ok=True)
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
