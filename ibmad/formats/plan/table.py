"""Plans that are tables: our CSV and UFM's NDT files."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from ibmad.errors import InputError
from ibmad.fabric.plan import End, PlannedCable
from ibmad.formats.plan.ends import HEADER, Entry, parse_end
from ibmad.formats.plan.topo import is_topo, topo_cables
from ibmad.text import loose

MOST_TITLE_LINES = 100
MOST_LINE = 4096

_SEPARATORS = ",;\t|"
_OPEN_QUOTE = "a quote opens here and is not closed, so the rows below it would be lost"
_SIDES = {
    "a": ("a", "start", "source", "src", "from", "local"),
    "b": ("b", "end", "destination", "dst", "to", "remote"),
}
_PARTS = {"name": ("name", "device", "node", ""), "port": ("port",), "guid": ("guid",)}
_COLUMNS = {
    spelling: f"{side}_{part}"
    for side, prefixes in _SIDES.items()
    for part, words in _PARTS.items()
    for prefix in prefixes
    for word in words
    for spelling in (prefix + word, word + prefix)
}


def _column(title: str) -> str | None:
    return _COLUMNS.get(loose(title).removeprefix("fields"))


def table_cables(lines: list[str], name: object) -> Iterator[Entry]:
    if long := next((number for number, line in enumerate(lines, 1) if len(line) > MOST_LINE), 0):
        raise InputError(f"{name}, line {long}: longer than {MOST_LINE} characters")
    filled = [index for index, line in enumerate(lines) if line.strip(" \t,;")]
    nearest: tuple[int, list[str]] | None = None
    for index in filled[:MOST_TITLE_LINES]:
        for separator in _SEPARATORS:
            titles = [_column(cell) for cell in _split(lines[index], separator)]
            lacking = [column for column in HEADER[:4] if column not in titles]
            if twice := [] if lacking else [column for column in HEADER if titles.count(column) > 1]:
                raise InputError(f"{name}, line {index + 1}: two columns stand for {twice[0]}")
            if not lacking:
                return _rows(lines, index + 1, separator, titles, name)
            if len(lacking) < 3:
                nearest = nearest or (index + 1, lacking)
    if nearest:
        raise InputError(f"{name}, line {nearest[0]}: the header has no column {' or '.join(nearest[1])}")
    if is_topo(lines):
        return topo_cables(lines, name)
    raise InputError(
        f"{name}, line {filled[0] + 1 if filled else 1}: expected a header such as {','.join(HEADER[:4])}, "
        "or else an NDT file, a .topo file, a dump or a snapshot"
    )


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True))


def _rows(lines: list[str], first: int, separator: str, titles: list[str | None], name: object) -> Iterator[Entry]:
    for line, text in enumerate(lines[: first - 1], 1):
        if _is_cable(text, separator, titles):
            raise InputError(f"{name}, line {line}: this cable stands above the header, which is in line {first}")
    reader = csv.reader((text + "\n" for text in lines[first:]), delimiter=separator, skipinitialspace=True)
    line = first + 1
    try:
        for row in reader:
            last = first + reader.line_num
            if last > line and _swallows_rows(lines[line - 1 : last], separator, titles):
                raise InputError(_OPEN_QUOTE)
            if cable := _cable(row, titles):
                yield line, cable
            elif any(_is_cable(lines[line - 1], other, titles) for other in _SEPARATORS):
                raise InputError(f"this row's separator is not the header's {separator!r}")
            line = last + 1
    except csv.Error:  # a cell past the module's limit, which no single line reaches
        raise InputError(f"{name}, line {line}: {_OPEN_QUOTE}") from None
    except InputError as error:
        raise InputError(f"{name}, line {line}: {error}") from None


def _cable(row: list[str], titles: list[str | None]) -> PlannedCable | None:
    """None for a blank row, a note or a repeated header."""
    cells = {title: cell.replace("\xa0", " ").strip() for title, cell in zip(titles, row, strict=False) if title}
    first_cell = next(filter(None, cells.values()), "#")
    if first_cell.startswith("#") or row[0].startswith("# ") or _column(cells.get("a_port", "")) == "a_port":
        return None
    return PlannedCable(_end(cells, "a"), _end(cells, "b"))


def _is_cable(line: str, separator: str, titles: list[str | None]) -> bool:
    try:
        return not line.startswith("#") and _cable(_split(line, separator), titles) is not None
    except InputError:
        return False


def _swallows_rows(lines: list[str], separator: str, titles: list[str | None]) -> bool:
    """A note may run over several lines. A stray quote never closes, or closes at another row's quote."""
    try:
        row = next(csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return any(_is_cable(line, separator, titles) for cell in row for line in cell.split("\n")[1:])


def _end(cells: dict[str, str], side: str) -> End:
    device, port, guid = (cells.get(f"{side}_{part}", "") for part in _PARTS)
    if not guid and re.fullmatch(r"0[xX][0-9a-fA-F]{12,16}", device):
        device, guid = "", device
    if not (device or guid) or not port:
        raise InputError(f"{side}_{'port' if device or guid else 'name'} is empty; a note must begin with #")
    if guid and not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9a-fA-F]{16}", guid):
        raise InputError(f"{guid[:40]!r} is not a GUID such as 0x0002c90300a00010")
    return parse_end(device, port)._replace(guid=int(guid, 16) if guid else None)
