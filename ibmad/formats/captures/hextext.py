"""MADs in hex, as people paste them: runs, bytes or words, with or without 0x, offsets, labels and text columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.formats.files import MIB, decode, lines_of, size_text
from ibmad.wire.mad import MAD_SIZE, MadHeader, MgmtClass

MOST_HEX = 16 * MIB

_HEX = re.compile(r"(?:0x)?[0-9a-f]+")
_LOOKALIKES = str.maketrans("oil", "011")
_LONGEST_REPEAT = 1 << 16


class _Line(NamedTuple):
    number: int
    words: list[str]
    """The first unbroken run of hex words; none for prose, or for hexdump's `*`."""
    after_break: bool
    """A blank line, a comment or a label came before it."""
    rest: str


def hex_text(data: bytes, name: object) -> str:
    if len(data) > MOST_HEX:
        raise InputError(f"{name} is no capture, and is over the limit of {size_text(MOST_HEX)} for hex")
    return decode(data, name)


def _lines(text: str) -> Iterator[_Line]:
    after_break = False
    for number, line in enumerate(lines_of(text), 1):
        line = re.sub(r"#.*|//.*", "", re.sub(r"\s[|>].*", "", line)).lower().replace("\\x", " 0x")
        words = re.findall(r"[^\s,;:\-{}\[\]()\"'=]+", line)
        if words == ["*"]:
            yield _Line(number, [], False, "")
            continue
        if word := _mistyped(words):
            raise InputError(f"line {number}: {word[:20]!r} is not hex")
        start = next((i for i, word in enumerate(words) if _HEX.fullmatch(word)), len(words))
        end = next((i for i in range(start, len(words)) if not _HEX.fullmatch(words[i])), len(words))
        run = words[start:end]
        # Prose can hold a number or a word such as "add". After a label, only a header's worth counts.
        if not run or (start and len("".join(run)) < MadHeader.SIZE):
            after_break = True
            if words:
                yield _Line(number, [], True, " ".join(words))
        else:
            yield _Line(number, run, after_break or start > 0, " ".join(words[end:]))
            after_break = False


def _mistyped(words: list[str]) -> str | None:
    """A bad word at the start of a row of hex would pass for a label, or make the row pass for a title."""
    if len(words) < 4 or len(set(map(len, words[1:4]))) > 1:
        return None
    bad = [word for word in words[:4] if not _HEX.fullmatch(word)]
    if len(bad) != 1 or len(bad[0]) != len(words[1]) or not re.search("[0-9]", bad[0]):
        return None
    if bad[0] == words[0]:
        return bad[0] if _HEX.fullmatch(bad[0].translate(_LOOKALIKES)) else None
    return bad[0] if len(words[0]) == len(bad[0]) else None


def _bytes(line: _Line, words: list[str]) -> bytes:
    digits = [word[2:].zfill(len(word) - 2 + len(word) % 2) if word.startswith("0x") else word for word in words]
    if odd := next((word for word in digits if len(word) % 2), None):
        raise InputError(f"line {line.number}: {odd[:20]!r} has an odd number of hex digits")
    return bytes.fromhex("".join(digits))


def _opens_a_mad(line: _Line) -> bool:
    start = "".join(word.removeprefix("0x").zfill(2) for word in line.words[:3])
    return bool(re.match("01..0[12]", start)) and MgmtClass(int(start[2:4], 16)).known


def _is_first_offset(line: _Line) -> bool:
    return len(line.words) > 1 and int(line.words[0], 16) == 0


def parse_hex(text: str) -> list[tuple[int, bytes]]:
    """Each MAD with the line that its block begins on. The last of a block may be short."""
    blocks = _blocks(_lines_of_mads(text), lambda head: _is_first_offset(head[0]))
    return [(number, data[at : at + MAD_SIZE]) for number, data in blocks for at in range(0, len(data), MAD_SIZE)]


def parse_bare_hex(text: str) -> Iterator[tuple[int, bytes]]:
    """Blocks of any bytes, each with its line. With no header to know a beginning by, only prose parts them."""
    return _blocks(_bare_lines(text), _has_offsets)


def _lines_of_mads(text: str) -> Iterator[tuple[int, _Line]]:
    first: _Line | None = None
    prose: _Line | None = None
    for line in _lines(text):
        if line.rest and not line.words:
            prose = prose or line
            continue
        if _opens_a_block(line, first):
            first = line
        elif first and prose:
            raise InputError(f"line {prose.number}: {prose.rest[:20]!r} is not hex, and stands within a MAD")
        prose = None
        if first:
            yield first.number, line


def _opens_a_block(line: _Line, first: _Line | None) -> bool:
    """`first` opened the block before. No MAD begins with a zero byte, so a block that does has offsets."""
    if first is None:
        return bool(line.words) and (_is_first_offset(line) or _opens_a_mad(line) or not line.rest)
    if _is_first_offset(first) and _is_first_offset(line):
        return True
    return line.after_break and _opens_a_mad(line)


def _bare_lines(text: str) -> Iterator[tuple[int, _Line]]:
    start = 0
    for line in _lines(text):
        if line.rest and not line.words:
            start = 0
        elif line.words or start:
            start = start or line.number
            yield start, line


def _blocks(
    lines: Iterable[tuple[int, _Line]], has_offsets: Callable[[list[_Line]], bool]
) -> Iterator[tuple[int, bytes]]:
    """Each line comes with the number of its block's first. None is kept: words take thirty times their text."""
    for start, group in groupby(lines, itemgetter(0)):
        rest = (line for _, line in group)
        head = list(islice(rest, 2))
        yield start, _with_offsets(head, rest) if has_offsets(head) else _plain(chain(head, rest))


def _has_offsets(head: list[_Line]) -> bool:
    """An attribute may begin with zeros, so an offset must stand out: by its length, or as the odd word of a row."""
    words = head[0].words
    if not _is_first_offset(head[0]) or words[1].startswith("0x"):
        return False
    return len(words[0]) != len(words[1]) or (len(head) > 1 and len(words) in (5, 9, 17))


def _plain(block: Iterable[_Line]) -> bytes:
    data = bytearray()
    for line in block:
        if line.rest or not line.words:
            raise InputError(f"line {line.number}: {(line.rest or '*')[:20]!r} is not hex")
        data += _bytes(line, line.words)
    return bytes(data)


def _with_offsets(head: list[_Line], rest: Iterable[_Line]) -> bytes:
    """The offsets say how many bytes a line has, so a text column that looks like hex does no harm."""
    data, row, repeating = bytearray(), b"", False
    second = head[1].words[0] if len(head) > 1 and head[1].words else "0"
    base = 10 if second.isdigit() and int(second) == len("".join(head[0].words[1:])) // 2 else 16
    stride = int(second, base)
    for line in chain(head, rest):
        if not line.words:
            repeating = True
            continue
        offset = int(line.words[0], base if line.words[0].isdigit() else 16)
        while repeating and row and len(data) < offset <= _LONGEST_REPEAT:
            data += row
        if offset != len(data):
            raise InputError(
                f"line {line.number}: its offset is {line.words[0][:20]}, but {len(data):#x} bytes came before"
            )
        row, repeating = b"", False
        for word in line.words[1:]:
            if len(row) >= stride > 0 or len(word) > len(line.words[1]) or len(word) % 2:
                break
            row += _bytes(line, [word])
        data += row
    return bytes(data)
