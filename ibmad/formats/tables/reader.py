"""Parses the tables of ibroute, dump_fts, opensm-lfts.dump and opensm.fdbs.

A large fabric gives millions of rows, so each table's are found by one pattern and converted a column at a time.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ibmad.errors import InputError
from ibmad.wire.smp_tables import LFT_BLOCK, NO_ROUTE

MOST_LIDS = 0xC000
MOST_TABLES = 16_384

_FLAGS = re.ASCII | re.IGNORECASE
# These begin at a line break and not with ^, since a pattern that begins with a literal is sought far faster.
_HEADING = re.compile(
    r"\n[ \t]*+(?:(?P<listing>unicast\s+lids)|(?P<fdbs>\w*dump_ucast_routes:)|multicast\s+mlids|switch\s+0x)"
    r"(?P<rest>.*)",
    _FLAGS,
)
# The LID, the port, and the note up to the end of its GUID. Ignoring the case would slow it.
_ROW = re.compile(
    r"\n[ \t]*+0[xX]([0-9a-fA-F]{4})[ \t:]++([0-9]{3}(?![0-9])|(?i:unreachable))([^\n0]*+0[xX][0-9a-fA-F]{16}|).*+"
)
_LISTING = re.compile(
    r"\s+\[(?P<first>0x[0-9a-f]{1,4}|\d{1,5})-(?P<last>0x[0-9a-f]{1,4}|\d{1,5})\]\s+of\s+switch\s+"
    r"(?:lid\s+(?P<lid>\d{1,5})\b)?.{0,400}?guid\s+0x(?P<guid>[0-9a-f]{16})",
    _FLAGS,
)
_FDBS = re.compile(r"\s*switch\s+0x(?P<guid>[0-9a-f]{16})", _FLAGS)
_TOTAL = re.compile(r"\n[ \t]*+(\d{1,5})[ \t]++(?:valid[ \t]++)?lids[ \t]++dumped", _FLAGS)
_FAILED_BLOCK = re.compile(r"SubnGet\(LFT\) failed on switch .{0,500}?Node GUID 0x([0-9a-f]{1,16})")
_PORT_NUMBERS = {f"{number:03}": number for number in range(NO_ROUTE)}


class ListedTable(NamedTuple):
    where: str
    """Its file and line."""
    guid: int
    lid: int | None
    """The switch's, if the heading gives it."""
    ports: bytes
    """By LID."""
    covers: range
    """The LIDs for which no entry means no route."""
    limit: str
    """Why it says nothing of other LIDs, as in "the table is cut short"."""
    holders: Mapping[int, int]
    """The port GUIDs that its notes give, by LID. Tables with the same notes share one."""


def parse_tables(text: str, name: object = "the file") -> list[ListedTable]:
    """Read up to 16,384 unicast tables of 196,608 lines each. Multicast tables among them are passed over."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    failed = {int(guid, 16) for guid in _FAILED_BLOCK.findall(text)}
    tables: list[ListedTable] = []
    for line, heading, body in _sections("\n" + text):
        if not (heading["listing"] or heading["fdbs"]):
            continue
        if table := _table(f"{name}, line {line}", heading, body):
            tables.append(_distrusted(table) if table.guid in failed else table)
        if len(tables) > MOST_TABLES:
            raise InputError(f"{name} is over the limit of {MOST_TABLES:,} tables")
    return tables


def _sections(text: str) -> Iterator[tuple[int, re.Match[str], str]]:
    """Each heading, after the number of its line and before the text under it."""
    heading = _HEADING.search(text)
    line = text.count("\n", 0, heading.end()) if heading else 0
    while heading:
        following = _HEADING.search(text, heading.end())
        body = text[heading.end() : following.start() if following else None]
        yield line, heading, body
        line += body.count("\n") + 1
        heading = following


def _table(where: str, heading: re.Match[str], body: str) -> ListedTable | None:
    """None if the heading is cut, which leaves some switch without a table."""
    title = (_LISTING if heading["listing"] else _FDBS).match(heading["rest"])
    if title is None:
        return None
    if body.count("\n") > 4 * MOST_LIDS:
        raise InputError(f"{where}: this table is over the limit of {4 * MOST_LIDS:,} lines")
    parts = _ROW.split(body)  # unlike findall, it makes no tuple for each row
    lid_column = "".join(parts[1::4])
    lids = _numbers(lid_column)
    ports = np.full(lids.max(initial=0) + 1, NO_ROUTE, np.uint8)
    ports[lids] = np.frombuffer(bytes(map(_PORT_NUMBERS.get, parts[2::4], repeat(NO_ROUTE))), np.uint8)

    if heading["listing"]:
        covers, limit = _listing_covers(title, body, len(lids), len(ports) - 1)
    else:
        covers, limit = _fdbs_covers(len(lids), len(ports) - 1)
    own_lid = title.groupdict().get("lid")
    holders = _holders(lid_column, "\n".join(parts[3::4]))
    table = ListedTable(
        where, int(title["guid"], 16), int(own_lid) if own_lid else None, ports.tobytes(), covers, limit, holders
    )
    # Every tool counts upwards, so these are rows of another switch whose heading is lost.
    if (np.diff(lids) <= 0).any() or len(ports) > MOST_LIDS:
        return _emptied(table, "has rows that are out of order or not its own")
    return table


def _listing_covers(title: re.Match[str], body: str, rows: int, last_row: int) -> tuple[range, str]:
    """LIDs without a route have no row, so only the total at the end shows that none was lost."""
    total = _TOTAL.search(body)
    if total is None:
        return range(0), "is cut short"
    is_opensm = not title["last"].lower().startswith("0x")
    first, last = (int(title[end], 16 if "x" in title[end].lower() else 10) for end in ("first", "last"))
    # OpenSM gives its highest LID as the total.
    if int(total[1]) != (last if is_opensm else rows):
        return range(0), f"has {rows:,} rows, which does not fit its total of {int(total[1]):,}"
    if not is_opensm and last % LFT_BLOCK == 0 and last_row < last:
        return range(first, last), f"lacks its last LID, as ibroute and dump_fts do with a multiple of {LFT_BLOCK}"
    return range(first, last + 1), f"is only of LIDs {first} to {last}"


def _fdbs_covers(rows: int, last_row: int) -> tuple[range, str]:
    """It has no total, but a row for each LID from 1 on."""
    if rows < last_row:
        return range(0), "lacks rows"
    return range(last_row + 1), f"ends at LID {last_row}"


def _distrusted(table: ListedTable) -> ListedTable:
    """In place of a block that it could not read, dump_fts prints the one before."""
    return _emptied(table, "has a block that dump_fts could not read")


def _emptied(table: ListedTable, reason: str) -> ListedTable:
    return table._replace(ports=b"", covers=range(0), limit=reason, holders={})


def _numbers(lid_column: str) -> np.ndarray:
    """Each LID is four hex digits."""
    return np.frombuffer(bytes.fromhex(lid_column), ">u2").astype(np.int32)


@lru_cache(maxsize=2)
def _holders(lid_column: str, notes: str) -> Mapping[int, int]:
    rows = zip(_numbers(lid_column).tolist(), notes.split("\n"), strict=False)
    return {lid: int(note[-16:], 16) for lid, note in rows if note}
