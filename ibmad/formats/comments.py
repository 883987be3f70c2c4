"""Comment lines in the files that are written for other programs."""

from __future__ import annotations

from ibmad.fabric.model import Fabric
from ibmad.text import printable

_MOST_BYTES = 230
"""infiniband-diags reads 255 bytes of a name map at a time, and takes the rest of a line for the next entry."""


def shortened(text: str) -> str:
    """So that it fits on a line after a GUID."""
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
