"""JSON as text. It is all printable ASCII, so that no name from the fabric can drive a terminal."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

MANY_ROWS = 2000
"""From here on, msgspec saves more time than it takes to import."""


def json_text(document: dict[str, Any], indent: int | None = None) -> str:
    rows = sum(len(value) for value in document.values() if isinstance(value, list))
    if rows >= MANY_ROWS:
        import msgspec

        # msgspec escapes nothing beyond ASCII's first controls, and refuses lone surrogates.
        with suppress(UnicodeEncodeError):
            data = msgspec.json.encode(document)
            if data.isascii() and b"\x7f" not in data:
                return msgspec.json.format(data, indent=indent or 0).decode()
    return json.dumps(document, indent=indent, check_circular=False)
