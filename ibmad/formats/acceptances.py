"""The file of findings that a site accepts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from ibmad.errors import InputError
from ibmad.fabric.acceptance import SPEED, WIDTH, Acceptance
from ibmad.fabric.names.lists import is_pattern
from ibmad.formats.files import FilePath, read_text
from ibmad.formats.rules import GAP, KEY, MOST_BYTES, stated_lines
from ibmad.text import is_number, loose, number
from ibmad.wire.rates import SPEEDS, Rate

_SPACE = f"[{GAP}]"
_RATE = r"(?:\d+x|\d+x?[a-z]dr(?:10)?|[a-z]dr(?:10)?)\b"
# A name may hold these words, so they begin a clause only before what looks like a date or a value.
_CLAUSE = re.compile(
    rf"(?<={_SPACE})("
    rf"until(?=[{GAP}:=]+(?!port )(?:[a-z]+\.? \d|[a-z]*[-/.]?\d))"
    rf"|(?:up|down) to(?={_SPACE}+(?:[\w.-]+ ?=|\d|{_RATE}))"
    rf"|id(?==[0-9a-f]{{12}}\b))"
)
_SPEED_NAMES = {speed.data_gbps: name for name, speed in SPEEDS.items()}
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_acceptances(path: FilePath) -> list[Acceptance]:
    """Read a file of accepted findings, as `audit --accept` does.

    Each line is `[SEVERITY] CHECK [NODE [port N] [<-> NODE port N]]`, which is how findings are headed. A comment
    begins a line, or follows two spaces. Except for `unreachable`, an `unknown` finding is accepted only by a line that
    begins with `unknown`.

    NODE is a name, a host's name with or without its domain, a GUID, a list such as `gpu[001-016],login1`, or a pattern
    with `*` and `?`. If the audit reads serial numbers, it may be a device's, or a cable's whose ports are certain. A
    node's exact name always means that node alone. Because commas also separate columns, each plain name in a list must
    match some node's name, apart from its digits. A finding about several cables or nodes stands until the file names
    them all, or gives the finding's heading.

    These clauses may follow:

    - `until 2027-03-31` accepts it through that day, by this host's clock. The year must come first.
    - `up to NAME=VALUE ...` accepts it while none of its values is higher, or missing from the line. Each check's
      description names its values, and a finding's `measures` show them.
    - `down to 4xEDR` or `down to NAME=VALUE` does the same for values where less is worse.
    - `id=0123456789ab` accepts it only with this severity, place and figures, however it is worded. That serves
      findings that have no port. Those that agree in all three share an id, which holds while their number stays the
      same.

    The file may have 16 MiB, in lines of 1,024 characters.
    """
    return parse_acceptances(read_text(path, MOST_BYTES), path)


def parse_acceptances(text: str, name: object = "the accepted findings") -> list[Acceptance]:
    """Reads lines of `[SEVERITY] CHECK [NODE [port N] [<-> NODE port N]]`, as findings are headed, and clauses."""
    entries = []
    for where, line in stated_lines(text, name):
        if line.lower().startswith("sep=") and len(line) <= 5:
            continue  # Excel's note of the separator
        try:
            entries.append(_acceptance(where, line))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return entries


def _acceptance(where: str, line: str) -> Acceptance:
    heading, *clauses = _CLAUSE.split(re.split(r"\s\s#|\t#", line)[0].strip(GAP).casefold())
    heading = re.sub(r" \(cable [^()]*\)$", "", heading.strip(GAP))
    match = re.fullmatch(rf"(?:(error|warning|unknown|info){_SPACE}+)?([^{GAP}]*){_SPACE}*(.*)", heading, re.DOTALL)
    assert match
    if KEY.search(match[2]):
        raise InputError("expected the name of a check, such as link-width")
    places = tuple(map(_place, filter(None, match[3].split("<->"))))
    entry = Acceptance(where, match[1], match[2], places, line=line)
    for word, text in zip(clauses[::2], clauses[1::2], strict=True):
        entry = _with_clause(entry, word, text.strip(GAP + ":="))
    if len(dict(entry.limits)) < len(set(entry.limits)):
        raise InputError("it gives two values for one measure")
    return entry


def _with_clause(entry: Acceptance, word: str, text: str) -> Acceptance:
    if word == "id":
        return entry._replace(finding_id=text)
    if word != "until":
        return entry._replace(limits=(*entry.limits, *_limits(text)))
    if entry.until:
        raise InputError("it gives two end dates")
    return entry._replace(until=_date(text))


def _place(text: str) -> tuple[str, int | None]:
    text = text.strip(GAP)
    match = re.fullmatch(rf"(.*[^{GAP}])(?:{_SPACE}+port |[\"']?[,;\t]{_SPACE}*)([0-9]{{1,3}})(?: \([0-9/]+\))?", text)
    node, port = (match[1], int(match[2])) if match else (text, None)
    return (f"0x{number(node):016x}" if node.startswith("0x") and is_number(node) else node), port


def _date(text: str) -> date:
    """Reads a date whose year comes first, since only then is its order beyond doubt. Spreadsheets add midnight."""
    if match := re.fullmatch(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})(?:[ t]00?:00(?::00)?)?", text):
        with suppress(ValueError):
            return date(int(match[1]), int(match[3]), int(match[4]))
        raise InputError(f"there is no day {text}: write the year, the month and the day, as 2027-03-31")
    raise InputError(
        f"{text[:40]!r} is not a date that reads only one way: write the year first, as 2027-03-31, "
        "and put two spaces before a comment"
    )


def _limits(text: str) -> list[tuple[str, float]]:
    limits: list[tuple[str, float]] = []
    for word in re.split(f"{_SPACE}+", re.sub(" ?= ?", "=", text)):
        name, sign, value = word.partition("=")
        if sign:
            limits.append((loose(name), _value(value)))
        elif re.fullmatch(_RATE, word):
            rate = Rate.parse(word)
            if rate.width:
                limits.append((WIDTH, rate.width))
            if rate.speed:
                limits.append((SPEED, rate.speed.data_gbps))
        else:
            raise InputError(
                f"{word[:40]!r} is no accepted value: write `up to SymbolErrorCounter=1000`, "
                "with no separators in the number, or `down to 4xEDR`"
            )
    return limits


def _value(text: str) -> float:
    if is_number(text):
        return number(text)
    if _THOUSANDS_OR_FRACTION.fullmatch(text):
        raise InputError(f"{text} reads two ways: write {text.replace('.', '')}, or {text}0 for the fraction")
    if not re.fullmatch(r"-?[0-9]{1,40}(\.[0-9]{1,40})?(e[-+]?[0-9]{1,3})?", text):
        raise InputError(f"{text[:40]!r} is not a number")
    return float(text)


def format_limits(measures: Iterable[tuple[str, float, bool]]) -> list[str]:
    """The clauses for measures, each a name, a value, and whether less is worse."""
    clauses: dict[str, list[str]] = {}
    for name, value, less_is_worse in measures:
        clauses.setdefault("down to" if less_is_worse else "up to", []).append(_limit_text(name, value))
    return [" ".join([words, *limits]) for words, limits in clauses.items()]


def _limit_text(name: str, value: float) -> str:
    if name == WIDTH and value in (1, 2, 4, 8, 12):
        return f"{value:.0f}x"
    if name == SPEED and value in _SPEED_NAMES:
        return _SPEED_NAMES[value]
    text = str(value)
    if _THOUSANDS_OR_FRACTION.fullmatch(text):
        text += "0"
    word = re.sub(r"[^\w.]+", "-", name)
    return f"{word}={text}"


def is_plain_name(name: str) -> bool:
    """Whether a line can hold it as it is, and means that name by it."""
    if not re.fullmatch(r"\w[\w .:;/()-]{0,200}", name) or is_pattern(name) or _CLAUSE.search(f" {name.casefold()} 1"):
        return False
    return _acceptance("", f"check {name}").places == ((name.casefold(), None),)
