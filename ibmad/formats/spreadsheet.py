"""CSV that a spreadsheet will not run."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from ibmad.text import printable

_FORMULA = ("=", "+", "-", "@")


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # Spreadsheets set to split at semicolons would start a new cell after one.
    first, *rest = printable(cell).split(";")
    return ";".join("'" + part if part.lstrip(' "').startswith(_FORMULA) else part for part in (first, *rest))


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def survives(text: str) -> bool:
    """Whether the text comes back as it is from a spreadsheet, which reads 1-2 as a date."""
    return _inert(text) == text and text.isascii() and text[:1].isalpha()
