"""ibdiagnet's .topo files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ibmad.errors import InputError
from ibmad.fabric.plan import End, PlannedCable
from ibmad.formats.plan.ends import Entry, parse_end

_TOPO_LINK = re.compile(r"(\S+)\s+-\S*>\s+(\S+)\s+(\S+)\s+(\S+)")


def is_topo(lines: list[str]) -> bool:
    return any(_TOPO_LINK.match(line.strip()) for line in lines)


def topo_cables(lines: list[str], name: object) -> Iterator[Entry]:
    """A line `TYPE NAME` begins a system; each `P1 -> TYPE NAME P1` under it is a cable."""
    system = ""
    for number, line in enumerate(lines, 1):
        line = re.sub(r"\sCFG\s?:.*", "", line.partition("#")[0], flags=re.IGNORECASE).strip()
        try:
            if system and (match := _TOPO_LINK.fullmatch(line)):
                yield number, PlannedCable(_topo_place(system, match[1]), _topo_place(match[3], match[4]))
            elif ">" not in line and len(words := line.split()) == 2:
                system = words[1]
            elif line and (system or ">" in line):
                raise InputError("expected `TYPE NAME`, and under it `P1 -> TYPE NAME P1`")
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from None


def _topo_place(system: str, port: str) -> End:
    if re.match(r"(?i)(L|S|leaf|spine)\d+/", port):
        raise InputError(f"{port} is a director's port, which only ibdiagnet's own files can place: use an NDT file")
    if match := re.fullmatch(r"(?i)U([2-9])/(P\d+)", port):
        return parse_end(f"{system} HCA-{match[1]}", match[2])
    return parse_end(system, port)
