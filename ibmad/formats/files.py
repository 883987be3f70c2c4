"""Reading files within a limit, and writing them whole or not at all."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ibmad.errors import IbmadError, InputError

FilePath = str | os.PathLike[str]

MIB = 1 << 20
MOST_BYTES = 256 * MIB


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
    """On return the data is on disk. A kill or a full disk leaves what was there before."""
    try:
        if replace and os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # /dev/stdout or a pipe
        else:
            _write(Path(os.path.realpath(path)), data, replace)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def _write(path: Path, data: bytes, replace: bool) -> None:
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(scratch, "xb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
