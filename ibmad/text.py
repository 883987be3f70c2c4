"""Numbers and names on their way in from people and out to them."""

from __future__ import annotations

import re
from collections.abc import Container
from datetime import UTC, datetime

from ibmad.errors import InputError


def is_number(text: str) -> bool:
    if text.isascii() and text.isdecimal():
        return len(text) <= 40
    return re.fullmatch(r"0[xX][0-9a-fA-F]{1,40}", text) is not None


LONG_NUMBER = r"0x\w{5,}|[0-9]{6,}|(?=[a-f]*[0-9])[0-9a-f]{12,}"
"""Too long for a LID, a port or a P_Key, so it may be a key that was pasted in the wrong place."""


def without_keys(names: str, guids: Container[int] = ()) -> str:
    """Makes a typed list of names fit to be shown. Nothing tells a key from a GUID that is not among `guids`."""

    def shown(match: re.Match[str]) -> str:
        word = match[0]
        is_known = is_number(word) and number(word) in guids
        return word if is_known or word.startswith("[") else "<a long number>"

    return re.sub(rf"(?ai)\[[0-9,-]*\]|(?<![\w.-])(?:{LONG_NUMBER})(?![\w.-])", shown, names)


def number(text: str) -> int:
    """Decimal or 0x hex. A leading zero does not mean octal."""
    text = text.strip()
    if not is_number(text):
        raise InputError(f"{text[:40]!r} is not a number: write it in decimal, or in hex after 0x")
    return int(text, 16 if text[:2].lower() == "0x" else 10)


def guid_text(guid: int) -> str:
    return f"0x{guid:016x}"


def printable(text: str) -> str:
    """Spell out control characters, so that a remote host's name cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str, plural: str = "") -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def duration(seconds: float) -> str:
    """In the greatest unit of which there are at least two."""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{_tenths(seconds / size)} {unit}"
    return f"{_tenths(seconds)} s"


def moment(seconds: float) -> str:
    """In local time, with its zone, so that the hour which summer time repeats is told apart."""
    return f"{datetime.fromtimestamp(seconds, UTC).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _tenths(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def scaled(value: float | None) -> str:
    """In at most five characters: 24.9G."""
    if value is None:
        return "-"
    for prefix in ("", "k", "M", "G", "T", "P"):
        if value < 999.5:
            decimals = 0 if value >= 99.95 or value == 0 else 1
            return f"{value:.{decimals}f}{prefix}"
        value /= 1000
    return f"{value:.0f}E"


def listed(items: list[str], most: int = 6) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def loose(name: str) -> str:
    """For comparing names regardless of case and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def natural(name: str) -> list[str]:
    """A sort key that puts leaf2 before leaf10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name.casefold())]


def closest(name: str, choices: list[str]) -> str | None:
    """The choice that the name may be a misspelling of."""
    import difflib  # off the start-up path

    by_spelling = {loose(choice): choice for choice in choices}
    close = difflib.get_close_matches(loose(name)[:100], by_spelling, 1, 0.75)
    return by_spelling[close[0]] if close else None


def suggestion(name: str, choices: list[str]) -> str:
    close = closest(name, choices)
    return f"Did you mean {close}?" if close else f"Choose from: {listed(choices, 60)}"


def key_number(text: str, name: str = "it") -> int:
    """Its message never repeats the text, which may be a key with one wrong character."""
    text = text.strip()
    if is_number(text) and number(text) < 1 << 64:
        return number(text)
    raise InputError(f"{name} is not a key: write a number of up to 64 bits, in decimal or in hex after 0x")
