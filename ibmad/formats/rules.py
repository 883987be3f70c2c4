"""Files of lines: counter thresholds, the lines that users write, and comments for other programs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric
from ibmad.formats.files import MIB, FilePath, lines_of, read_text, without_dates
from ibmad.text import closest, is_number, loose, number, printable, suggestion
from ibmad.wire.perf import COUNTER_LABELS, EVENT_COUNTERS

USUAL_THRESHOLDS = "/etc/infiniband-diags/error_thresholds"
MOST_BYTES = 16 * MIB
MOST_LINE = 1024

_COUNTERS = {loose(name): name for name in EVENT_COUNTERS}
_LABELS = [COUNTER_LABELS[name] for name in EVENT_COUNTERS]
KEY = re.compile(r"=|0x|[0-9a-f]{8}", re.IGNORECASE)
GAP = " \t,;|\"'"


def stated_lines(text: str, name: object) -> Iterator[tuple[str, str]]:
    """Each line that says something, with where it stands."""
    for index, line in enumerate(lines_of(text), 1):
        if len(line) > MOST_LINE:
            raise InputError(f"{name}, line {index}: longer than {MOST_LINE} characters")
        line = line.replace("\xa0", " ").strip(GAP)
        if line and not line.startswith("#"):
            yield f"{name}, line {index}", line


def read_thresholds(path: FilePath) -> dict[str, int]:
    """Read counter thresholds in the format of infiniband-diags: `SymbolErrorCounter=10` on each line.

    A misspelt counter is refused. A title above the first line must begin with `#` if it holds an equals sign, a
    counter's name or a number other than a date or time. The file may have 16 MiB, in lines of 1,024 characters.
    """
    return parse_thresholds(read_text(path, MOST_BYTES), path)


def parse_thresholds(text: str, name: object = "the thresholds") -> dict[str, int]:
    """infiniband-diags' error_thresholds: `SymbolErrorCounter=10` on each line."""
    limits: dict[str, int] = {}
    title = ""
    for where, line in stated_lines(text, name):
        line = line.partition("#")[0].strip(GAP)
        word, value = _setting(line)
        counter = _COUNTERS.get(loose(word))
        if counter is None:
            problem = f"{where}: there is no error counter {_quoted(word)}. "
            problem += suggestion(word, _LABELS)
            if limits or closest(word, _LABELS):
                raise InputError(problem)
            if not _is_title(line):
                raise InputError(f"{problem}. If the line is a title, begin it with #")
            title = title or problem
        elif not is_number(value):
            raise InputError(f"{where}: the threshold of {word} must be a whole number, with no separators in it")
        elif limits.setdefault(counter, number(value)) != number(value):
            raise InputError(f"{where}: {word} has another threshold above")
    if title and not limits:
        raise InputError(title)
    return limits


def _is_title(line: str) -> bool:
    """A line with a number, an equals sign or a counter's name may be a threshold, however it is spelt."""
    if line.lower().startswith("sep="):
        return True  # Excel's note of the separator
    return not re.search(r"[\d=]", without_dates(line)) and not any(name in loose(line) for name in _COUNTERS)


def _quoted(word: str) -> str:
    """The file may be one of keys, given by mistake."""
    return "of that name" if KEY.search(word) else repr(word[:40])


def _setting(line: str) -> tuple[str, str]:
    """A name may hold spaces where something else ends it. A further column of words is a note."""
    word, *rest = re.split(r"[\t,;|=:]" if re.search(r"[\t,;|=:]", line) else " ", line, maxsplit=1)
    value = re.split(r"[\t,;|][ \"']*[^\W\d]", "".join(rest).strip(GAP + "=:"))[0]
    return word.strip(GAP), value.strip(GAP)


_MOST_BYTES = 230
"""infiniband-diags reads 255 bytes of a name map at a time, and takes the rest of a line for the next entry."""


def shortened(text: str) -> str:
    """Cuts the text so that it fits on a line after a GUID."""
    return text.encode()[:_MOST_BYTES].decode(errors="ignore")


def comment(text: str) -> str:
    """One line, whatever the text holds. A final backslash could join the next line to it."""
    return "# " + shortened(printable(text)).rstrip("\\ ")


def caveats(fabric: Fabric) -> list[str]:
    """What the reader of a file must know of the fabric that it was made from."""
    lines = [comment(f"Incomplete: {failure.message}") for failure in fabric.failures]
    if fabric.taken_from == "simulated":
        lines.insert(0, comment("This fabric is simulated"))
    return lines
