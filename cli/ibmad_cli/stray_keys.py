"""Keeps a key that was typed in the wrong place out of the error that it causes, since errors go to logs."""

from __future__ import annotations

import re

from ibmad import Failure, InputError
from ibmad.errors import LocalPortError, NotFoundError
from ibmad.text import is_number, number

_LONG_NUMBER = r"(?ai)(?:^|=|^-.*?)(0x\w{5,}|[0-9]{6,}|(?=[a-f]*[0-9])[0-9a-f]{12,})[\s,]*$"
"""Too long for a LID, a port or a P_Key. It may be a whole argument, or joined to an option or a field's name."""


def without_stray_keys(failure: Failure, args: list[str]) -> Failure:
    """Where a long number of the command line was of no use, the failure gives its position in place of its value."""
    if failure.kind in (InputError.kind, LocalPortError.kind):
        return failure._replace(target=_hide(failure.target, args), reason=_hide(failure.reason, args))
    if failure.kind == NotFoundError.kind:
        # Nothing tells a key from a GUID that no node has. The GUIDs in the reason come from the fabric.
        return failure._replace(target=_hide(failure.target, args))
    return failure


def _hide(text: str, args: list[str]) -> str:
    for position, arg in enumerate(args, 1):
        if match := re.search(_LONG_NUMBER, arg):
            text = re.sub(_spellings(match[1]), f"<argument {position}>", text, flags=re.IGNORECASE)
    return text


def _spellings(word: str) -> str:
    """A pattern for the word as it was typed, and as a message would print its value."""
    values = [number(word)] if is_number(word) else []
    if is_number(f"0x{word}"):
        values.append(int(word, 16))
    printed = [rf"\b(?:0x0*{value:x}|{value})\b" for value in values if value > 0xFFFF]
    return "|".join([*printed, rf"{word}\b"])
