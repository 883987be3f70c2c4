"""Reading files within a limit, and writing them whole or not at all."""

from __future__ import annotations

import errno
import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ibmad.errors import FileError, InputError

FilePath = str | os.PathLike[str]

MIB = 1 << 20
MOST_BYTES = 1024 * MIB
"""Over twice a full subnet's snapshot with its forwarding tables."""
MOST_FILES = 20_000
"""In a folder, with its subfolders."""
STDOUT, STDERR = 1, 2
HISTORY_MARK = b"IBmh"
"""A history's application id, in SQLite's header."""
_MOST_LINKS = 40


def read_bytes(path: FilePath, limit: int = MOST_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            too_big = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_big else read_at_most(file, limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_big or len(data) > limit:
        raise InputError(f"{path} is over the limit of {size_text(limit)} for such a file")
    return data


def read_at_most(file: BinaryIO, size: int) -> bytes:
    """Reads up to `size` bytes.

    `file.read(size)` would allocate the whole size first, however little the file holds.
    """
    data = io.BytesIO()
    while chunk := file.read(min(MIB, size - data.tell())):
        data.write(chunk)
    return data.getvalue()


def files_in(folder: FilePath) -> list[str]:
    """Lists the files in a folder and its subfolders, but none that is hidden."""
    found = []
    count = 0
    for place, folders, names in os.walk(folder):
        count += len(folders) + len(names)
        if count > MOST_FILES:
            raise InputError(f"{folder} is over the limit of {MOST_FILES:,} files for a folder")
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [os.path.join(place, name) for name in names if not name.startswith(".")]
    return sorted(filter(os.path.isfile, found))


def is_history(path: FilePath) -> bool:
    if not os.path.isfile(path):
        return False  # a pipe would lose what is read here
    try:
        with open(path, "rb") as file:
            return begins_as_history(file.read(72))
    except OSError:
        return False


def begins_as_history(data: bytes) -> bool:
    return data.startswith(b"SQLite format 3\0") and data[68:72] == HISTORY_MARK


def _spare_history(path: FilePath) -> None:
    if is_history(path):
        raise InputError(f"writing {path} would overwrite a history: choose another name")


def if_readable(path: FilePath) -> FilePath | None:
    return path if os.access(path, os.R_OK) else None


def size_text(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size:,} bytes"


def has_only_comments(data: bytes) -> bool:
    """The settings files that distributions ship set nothing, and need not cost each start the decoder's import."""
    return all(line.startswith(b"#") for line in data.splitlines() if line)


def decode(data: bytes, name: object) -> str:
    import charset_normalizer  # off the start-up path

    if begins_as_history(data):
        raise InputError(f"{name} is a history, which is read only as the file itself, by --from, --baseline or diff")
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


def without_dates(line: str) -> str:
    """The digits of a date or a time of day do not make a title a row of data."""
    return re.sub(r"\b\d{1,4}([-/.])\d\d?\1\d{1,4}(?!\d)|(?<![\d:])\d\d?:\d\d(:\d\d)?(?![\d:])", "", line)


def _status(file: FilePath | int) -> os.stat_result | None:
    try:
        return os.stat(file)
    except OSError:
        return None


def descriptor_of(path: FilePath) -> int | None:
    """The open descriptor that a path such as /dev/stdout stands for, or that the shell has pointed at this file."""
    own_descriptors, link = os.path.realpath("/proc/self/fd"), os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(link)
        if name.isdecimal() and os.path.realpath(folder) == own_descriptors:
            return int(name)
        if not os.path.islink(link):
            break
        link = os.path.join(folder, os.readlink(link))
    if os.path.isfile(path):
        for descriptor in (STDOUT, STDERR):
            if _identity(descriptor) == _identity(path):
                return descriptor
    return None


def _identity(file: FilePath | int) -> object:
    """What all the names of one file share, whether or not it exists yet."""
    if status := _status(file):
        return status.st_dev, status.st_ino
    return file if isinstance(file, int) else os.path.realpath(file)


def check_outputs(outputs: Iterable[FilePath], inputs: Iterable[FilePath]) -> None:
    """Refuse an output that is an input, or another output, under any name."""
    files = (file for path in inputs for file in (path, *files_in(path)))
    read = {_identity(path): path for path in files if os.path.isfile(path)}
    written = set()
    for path in outputs:
        if os.path.isdir(path) or os.fspath(path) == os.devnull:
            continue
        _spare_history(path)
        file = _identity(path)
        if file in read:
            raise InputError(f"writing {path} would overwrite the input {read[file]}: choose another name")
        if file in written:
            raise InputError(f"two outputs would go to {path}: choose another name for one")
        written.add(file)


def is_stream(path: FilePath) -> bool:
    """Whether writing adds to it, as to a pipe or a redirected standard output, and replaces nothing."""
    return descriptor_of(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def write_atomically(path: FilePath, data: bytes, *, replace: bool = True) -> None:
    with atomic_file(path, replace=replace) as file:
        file.write(data)


@contextmanager
def atomic_file(path: FilePath, *, replace: bool = True, private: bool = False) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. On leaving, the data is on disk.

    An error, a kill or a full disk leaves what was there before, though a kill may leave a `.NAME.*.tmp` beside it. A
    file that is replaced keeps its mode, its ACL and, where possible, its owner and group, unless the new one is
    `private` to this user.
    """
    try:
        with _stream(path, private) if replace and is_stream(path) else _whole_file(path, replace, private) as file:
            yield file
    except OSError as error:
        reader_has_gone = isinstance(error, BrokenPipeError) and descriptor_of(path) == STDOUT
        if not reader_has_gone:
            raise FileError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _stream(path: FilePath, private: bool) -> Iterator[BinaryIO]:
    # Opening /dev/stdout anew would empty the file behind it, even after the shell's >>.
    descriptor = descriptor_of(path)
    with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
        if private and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fchmod(file.fileno(), 0o600)
        yield file


@contextmanager
def _whole_file(path: FilePath, replace: bool, private: bool) -> Iterator[BinaryIO]:
    final = os.path.realpath(path)
    folder, name = os.path.split(final)
    old = _status(final)
    if old and replace and not os.access(final, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # The name is cut so that it stays within the 255 bytes that a name may have.
    scratch = os.path.join(folder, f".{name[:60]}.{os.urandom(4).hex()}.tmp")
    # Whoever opens a file while its mode allows that can read it ever after.
    mode = 0o600 if private or old else 0o666
    descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            if old and not private:
                _copy_access(final, old, descriptor)
            yield file
            file.flush()
            os.fsync(descriptor)
        _spare_history(path)
        (os.replace if replace else os.link)(scratch, final)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(scratch)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_access(path: str, old: os.stat_result, descriptor: int) -> None:
    """As far as we may: only root gives a file away, and not every file system has ACLs and labels."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    os.fchmod(descriptor, old.st_mode & 0o777)
    for attribute in ("system.posix_acl_access", "security.selinux"):
        with suppress(OSError):
            os.setxattr(descriptor, attribute, os.getxattr(path, attribute))
