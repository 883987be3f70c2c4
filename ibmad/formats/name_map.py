"""Node-name maps: a node GUID and a name on each line."""

from __future__ import annotations

import re

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric
from ibmad.formats.files import MIB, FilePath, lines_of, read_text, without_dates
from ibmad.formats.rules import caveats, comment, shortened
from ibmad.text import guid_text, natural, printable

MOST_BYTES = 32 * MIB

_QUOTES = '"“”'
_ENTRY = re.compile(
    rf"[{_QUOTES}]?(?:0x(?P<hex>[0-9a-f]{{1,16}})|(?P<bare>[0-9a-f]{{16}})|(?P<decimal>[0-9]{{1,20}}))[{_QUOTES}]?"
    r"(?:(?P<gap>[\s,;|]+)(?P<rest>.*))?",
    re.IGNORECASE,
)
_LIKE_AN_ENTRY = re.compile(
    rf"""
    \b[0o]x[0-9a-f] | ^[{_QUOTES}]?0x       # the start of a GUID
    | (?=[a-f]{{0,7}}\d)[0-9a-f]{{8}}       # half of one
    | (?:[0-9a-f]{{2,4}}[:\ -]){{3}}[0-9a-f]{{2}}  # one in groups
    | ^[{_QUOTES}]?\d[\d.,e+]*[{_QUOTES}]?[\s,;|]  # a number in its place, such as a spreadsheet's 7.8E+14
    | ^[^\s,;|{_QUOTES}]+\ +[{_QUOTES}].*[{_QUOTES}]$  # any word, then a quoted name
    """,
    re.IGNORECASE | re.VERBOSE,
)
_KEY = re.compile(r"0x[0-9a-f]{16}")
_ENDS_A_NAME = {ord('"'): r"\x22", ord("#"): r"\x23", ord("“"): r"\u201c", ord("”"): r"\u201d"}
"""The format has no escapes, and infiniband-diags ends a name at # even between quotes."""
_EXPECTED = "expected a GUID such as 0x0002c90300a00010, then a name"


def read_name_map(path: FilePath) -> dict[int, str]:
    """Read a node-name map of up to 32 MiB: on each line a node GUID and then a name, quoted or not, or as CSV.

    A title that resembles an entry must begin with `#`.
    """
    return parse_name_map(read_text(path, MOST_BYTES), path)


def parse_name_map(text: str, name: object = "the name map") -> dict[int, str]:
    names: dict[int, str] = {}
    titles = []
    for number, line in enumerate(lines_of(text), 1):
        line = line.replace("\xa0", " ").strip().strip(",;|").strip()
        if not line or line.lstrip(_QUOTES).startswith("#"):
            continue
        match = _ENTRY.fullmatch(line)
        if match is None or (match["decimal"] and int(match["decimal"]) < 1 << 32):
            if names:
                raise InputError(f"{name}, line {number}: {_EXPECTED}")
            if _LIKE_AN_ENTRY.search(without_dates(line)):
                raise InputError(f"{name}, line {number}: {_EXPECTED}. If the line is a title, begin it with #")
            titles.append(number)
            continue
        guid = int(match["decimal"]) if match["decimal"] else int(match["hex"] or match["bare"], 16)
        # As in infiniband-diags, the first of two entries for a GUID wins.
        if alias := _name_in(
            match["rest"] or "", match["gap"] or "", f"{name}, line {number}: the name of {guid_text(guid)}"
        ):
            names.setdefault(guid, alias)
    if titles and not names:
        raise InputError(f"{name}, line {titles[0]}: {_EXPECTED}")
    if names and all(_KEY.fullmatch(alias) and int(alias, 16) != guid for guid, alias in names.items()):
        raise InputError(f"{name} gives each GUID a number, as a file of keys does, and no name")
    return names


def _name_in(rest: str, gap: str, where: str) -> str:
    if rest[:1] not in _QUOTES or not rest:
        # What stands between the GUID and the name also stands before a spreadsheet's further columns.
        return re.split(f"[#{gap.replace(' ', '')}]", rest)[0].strip()
    if quoted := re.match(rf'.((?:[^{_QUOTES}]|"")*)[{_QUOTES}]', rest):
        return quoted[1].replace('""', '"').strip()
    raise InputError(f"{where} has no closing quote")


def format_name_map(fabric: Fabric) -> str:
    """Write each node's present name as a node-name map, switches first.

    A node that has no name gets a comment to fill in, and a name that was inferred from a plan stands under a comment
    that says so. The format has no escapes, so quotes, `#` and control characters are spelt out, as in `\\x23`, and
    names are cut at 230 bytes. A map made from `ibnetdiscover -p` holds only switches, because that dump lacks
    adapters' node GUIDs.
    """
    lines = [comment("Node-name map, written by ibmad"), *caveats(fabric)]
    nodes = fabric.nodes
    if fabric.basis.lacks_node_guids:
        lines.append(comment("Left out the adapters, since the file does not give their node GUIDs"))
        nodes = fabric.switches
    for node in sorted(nodes, key=lambda node: (not node.is_switch, natural(node.name))):
        name = shortened(printable(node.name.strip()).translate(_ENDS_A_NAME))
        entry = f'{guid_text(node.guid)} "{name}"'
        if node.inferred_name:
            lines.append(comment("Inferred from its neighbours:"))
        lines.append(entry if name else comment(entry))
    return "\n".join([*lines, ""])
