"""MADs in hex, as people paste them: runs, bytes or words, with or without 0x, offsets, labels and text columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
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
    blocks: list[list[_Line]] = []
    prose: list[_Line] = []
    for line in _lines(text):
        if line.rest and not line.words:
            prose.append(line)
            continue
        # No MAD begins with a zero byte, so a block that does has offsets.
        if not blocks:
            opens = bool(line.words) and (_is_first_offset(line) or _opens_a_mad(line) or not line.rest)
        elif _is_first_offset(blocks[-1][0]):
            opens = _is_first_offset(line) or (line.after_break and _opens_a_mad(line))
        else:
            opens = line.after_break and _opens_a_mad(line)
        if opens:
            blocks.append([line])
        elif blocks:
            if prose:
                raise InputError(f"line {prose[0].number}: {prose[0].rest[:20]!r} is not hex, and stands within a MAD")
            blocks[-1].append(line)
        prose = []
    mads = []
    for block in blocks:
        data = _with_offsets(block) if _is_first_offset(block[0]) else _plain(block)
        mads += [(block[0].number, data[at : at + MAD_SIZE]) for at in range(0, len(data), MAD_SIZE)]
    return mads


def parse_bare_hex(text: str) -> list[tuple[int, bytes]]:
    """Blocks of any bytes, each with its line. With no header to know a beginning by, only prose parts them."""
    blocks: list[list[_Line]] = [[]]
    for line in _lines(text):
        if line.rest and not line.words:
            blocks.append([])
        elif line.words or blocks[-1]:
            blocks[-1].append(line)
    return [
        (block[0].number, _with_offsets(block) if _has_offsets(block) else _plain(block)) for block in blocks if block
    ]


def _has_offsets(block: list[_Line]) -> bool:
    """An attribute may begin with zeros, so an offset must stand out: by its length, or as the odd word of a row."""
    words = block[0].words
    if not _is_first_offset(block[0]) or words[1].startswith("0x"):
        return False
    return len(words[0]) != len(words[1]) or (len(block) > 1 and len(words) in (5, 9, 17))


def _plain(block: list[_Line]) -> bytes:
    for line in block:
        if line.rest or not line.words:
            raise InputError(f"line {line.number}: {(line.rest or '*')[:20]!r} is not hex")
    return b"".join(_bytes(line, line.words) for line in block)


def _with_offsets(block: list[_Line]) -> bytes:
    """The offsets say how many bytes a line has, so a text column that looks like hex does no harm."""
    data, row, repeating = bytearray(), b"", False
    second = block[1].words[0] if len(block) > 1 and block[1].words else "0"
    base = 10 if second.isdigit() and int(second) == len("".join(block[0].words[1:])) // 2 else 16
    stride = int(second, base)
    for line in block:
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
