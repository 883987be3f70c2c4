"""Cabling plans: our CSV, UFM's NDT files, ibdiagnet's .topo, or an earlier dump or snapshot."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric, Link, Node
from ibmad.fabric.plan import End, Plan, PlannedCable, planned_cables
from ibmad.formats.fabric_file import is_snapshot, parse_fabric, read_unpacked
from ibmad.formats.files import FilePath, lines_of
from ibmad.formats.ibnetdiscover.reader import is_dump
from ibmad.formats.ibnetdiscover.writer import INCOMPLETE
from ibmad.formats.spreadsheet import format_csv, survives
from ibmad.text import guid_text, loose, natural
from ibmad.wire.smp import MAX_PORT

HEADER = ("a_name", "a_port", "b_name", "b_port", "a_guid", "b_guid")
MOST_TITLE_LINES = 100
MOST_LINE = 4096

_SEPARATORS = ",;\t|"
_OPEN_QUOTE = "a quote opens here and is not closed, so the rows below it would be lost"
_SIDES = {
    "a": ("a", "start", "source", "src", "from", "local"),
    "b": ("b", "end", "destination", "dst", "to", "remote"),
}
_PARTS = {"name": ("name", "device", "node", ""), "port": ("port",), "guid": ("guid",)}
_COLUMNS = {
    spelling: f"{side}_{part}"
    for side, prefixes in _SIDES.items()
    for part, words in _PARTS.items()
    for prefix in prefixes
    for word in words
    for spelling in (prefix + word, word + prefix)
}
_NUMBER = re.compile(r"(?:U1/)?(?:port|p)? ?(\d{1,5})(?:[.,]0)?", re.IGNORECASE | re.ASCII)
_BLADE = re.compile(r"blade ?(\d{1,3})[ _]*port ?(\d)/(\d{1,3})", re.IGNORECASE | re.ASCII)
_ADAPTER = re.compile(r"(mlx\d_\d+|hca-\d+|ib[a-z0-9]+)(?:/p?(\d{1,3}))?", re.IGNORECASE | re.ASCII)
_TOPO_LINK = re.compile(r"(\S+)\s+-\S*>\s+(\S+)\s+(\S+)\s+(\S+)")

_Entry = tuple[int, PlannedCable]


def read_plans(paths: Iterable[FilePath]) -> Plan:
    """All the files' cables, each once."""
    return _plan((read_unpacked(path), path) for path in paths)


def parse_plan(text: str, name: object = "the plan") -> Plan:
    return _plan([(text, name)])


def _plan(files: Iterable[tuple[str, object]]) -> Plan:
    entries, gaps = list[tuple[object, _Entry]](), []
    for text, name in files:
        if is_snapshot(text) or is_dump(text):
            fabric = parse_fabric(text, name)
            found = [(0, cable) for cable in planned_cables(fabric)]
            unread = [f for f in fabric.failures if f.kind == "incomplete-file" or f.beyond or not f.ports]
            if unread:
                gaps.append(f"{name} lacks part of its fabric ({unread[0].message})")
        else:
            found = list(_table(lines_of(text), name))
            if INCOMPLETE in text:
                gaps.append(f"{name} has a line that begins `{INCOMPLETE.strip()}`")
        if not found:
            raise InputError(f"{name} holds no cables")
        entries += [(name, entry) for entry in found]
    return _merged(entries)._replace(gaps=gaps)


def _merged(entries: Iterable[tuple[object, _Entry]]) -> Plan:
    """NDT and .topo files give a cable from both ends."""
    cables: dict[object, PlannedCable] = {}
    taken: dict[object, tuple[object, str]] = {}
    disputed: dict[object, str] = {}
    for name, (line, cable) in entries:
        keys = [(end.device, end.number) for end in cable]
        both, where = frozenset(keys), f"{name}, line {line}"
        if len(both) == 1 and line:
            raise InputError(f"{where}: {cable.a} is planned to lead to itself")
        cables.setdefault(both, cable)
        if not line:
            continue  # a dump may hold two nodes with one GUID
        for end, key in zip(cable, keys, strict=True):
            other, other_where = taken.setdefault(key, (both, where))
            if other != both:
                disputed[both] = f"{where}: {end} has another cable in {other_where}"
                disputed.setdefault(other, disputed[both])
    sound = [cable for key, cable in cables.items() if key not in disputed]
    return Plan(sound, disputed=[(cables[key], reason) for key, reason in disputed.items()])


def _column(title: str) -> str | None:
    return _COLUMNS.get(loose(title).removeprefix("fields"))


def _table(lines: list[str], name: object) -> Iterator[_Entry]:
    if long := next((number for number, line in enumerate(lines, 1) if len(line) > MOST_LINE), 0):
        raise InputError(f"{name}, line {long}: longer than {MOST_LINE} characters")
    filled = [index for index, line in enumerate(lines) if line.strip(" \t,;")]
    nearest: tuple[int, list[str]] | None = None
    for index in filled[:MOST_TITLE_LINES]:
        for separator in _SEPARATORS:
            titles = [_column(cell) for cell in _split(lines[index], separator)]
            lacking = [column for column in HEADER[:4] if column not in titles]
            if twice := [] if lacking else [column for column in HEADER if titles.count(column) > 1]:
                raise InputError(f"{name}, line {index + 1}: two columns stand for {twice[0]}")
            if not lacking:
                return _rows(lines, index + 1, separator, titles, name)
            if len(lacking) < 3:
                nearest = nearest or (index + 1, lacking)
    if nearest:
        raise InputError(f"{name}, line {nearest[0]}: the header has no column {' or '.join(nearest[1])}")
    if any(_TOPO_LINK.match(line.strip()) for line in lines):
        return _topo(lines, name)
    raise InputError(
        f"{name}, line {filled[0] + 1 if filled else 1}: expected a header such as {','.join(HEADER[:4])}, "
        "or else an NDT file, a .topo file, a dump or a snapshot"
    )


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True))


def _rows(lines: list[str], first: int, separator: str, titles: list[str | None], name: object) -> Iterator[_Entry]:
    for line, text in enumerate(lines[: first - 1], 1):
        if _is_cable(text, separator, titles):
            raise InputError(f"{name}, line {line}: this cable stands above the header, which is in line {first}")
    reader = csv.reader((text + "\n" for text in lines[first:]), delimiter=separator, skipinitialspace=True)
    line = first + 1
    try:
        for row in reader:
            last = first + reader.line_num
            if last > line and _swallows_rows(lines[line - 1 : last], separator, titles):
                raise InputError(_OPEN_QUOTE)
            if cable := _cable(row, titles):
                yield line, cable
            elif any(_is_cable(lines[line - 1], other, titles) for other in _SEPARATORS):
                raise InputError(f"this row's separator is not the header's {separator!r}")
            line = last + 1
    except csv.Error:  # a cell past the module's limit, which no single line reaches
        raise InputError(f"{name}, line {line}: {_OPEN_QUOTE}") from None
    except InputError as error:
        raise InputError(f"{name}, line {line}: {error}") from None


def _cable(row: list[str], titles: list[str | None]) -> PlannedCable | None:
    """None for a blank row, a note or a repeated header."""
    cells = {title: cell.replace("\xa0", " ").strip() for title, cell in zip(titles, row, strict=False) if title}
    first_cell = next(filter(None, cells.values()), "#")
    if first_cell.startswith("#") or row[0].startswith("# ") or _column(cells.get("a_port", "")) == "a_port":
        return None
    return PlannedCable(_end(cells, "a"), _end(cells, "b"))


def _is_cable(line: str, separator: str, titles: list[str | None]) -> bool:
    try:
        return not line.startswith("#") and _cable(_split(line, separator), titles) is not None
    except InputError:
        return False


def _swallows_rows(lines: list[str], separator: str, titles: list[str | None]) -> bool:
    """A note may run over several lines. A stray quote never closes, or closes at another row's quote."""
    try:
        row = next(csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return any(_is_cable(line, separator, titles) for cell in row for line in cell.split("\n")[1:])


def _end(cells: dict[str, str], side: str) -> End:
    device, port, guid = (cells.get(f"{side}_{part}", "") for part in _PARTS)
    if not guid and re.fullmatch(r"0[xX][0-9a-fA-F]{12,16}", device):
        device, guid = "", device
    if not (device or guid) or not port:
        raise InputError(f"{side}_{'port' if device or guid else 'name'} is empty; a note must begin with #")
    if guid and not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9a-fA-F]{16}", guid):
        raise InputError(f"{guid[:40]!r} is not a GUID such as 0x0002c90300a00010")
    return _place(device, port)._replace(guid=int(guid, 16) if guid else None)


def _place(device: str, port: str) -> End:
    if match := _NUMBER.fullmatch(port):
        end = End(device, int(match[1]))
    elif match := _BLADE.fullmatch(port):
        end = End(device, int(match[3]), chip=f"L{int(match[1]):02}/U{match[2]}")
    elif match := _ADAPTER.fullmatch(port):
        end = End(f"{device} {match[1]}", int(match[2]) if match[2] else None)
    elif device and port.casefold().startswith(device.casefold() + " "):
        end = End(port, None)  # NDT gives a host's port as its adapter's whole name
    else:
        raise InputError(f"{port[:40]!r} is not a port: write its number as `ibmad links` shows it")
    if end.number is not None and not 0 < end.number <= MAX_PORT:
        raise InputError(f"{end.number} is not a port number: those run from 1 to {MAX_PORT}")
    return end


def _topo(lines: list[str], name: object) -> Iterator[_Entry]:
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
        return _place(f"{system} HCA-{match[1]}", match[2])
    return _place(system, port)


def format_plan(fabric: Fabric) -> str:
    """Today's cabling as CSV."""
    return format_csv([HEADER, *plan_rows(fabric), *incomplete_rows(fabric)])


def incomplete_rows(fabric: Fabric) -> list[list[object]]:
    """The last row of a plan that may lack cables: the file outlives any message about that."""
    return [[INCOMPLETE + "part of the fabric was not read"]] if fabric.failures else []


def plan_rows(fabric: Fabric) -> list[list[object]]:
    """Under HEADER. A GUID is given only where the name will not do, so that a replaced device still fits."""
    holders = Counter(" ".join(node.name.casefold().split()) for node in fabric.nodes)

    def guid(node: Node) -> str:
        will_do = holders[" ".join(node.name.casefold().split())] == 1 and survives(node.name.strip())
        return "" if will_do and not node.has_factory_name else guid_text(node.guid)

    def order(link: Link) -> tuple[object, ...]:
        return natural(link.a.node.name), link.a.node.guid, link.a.number

    return [
        [a.node.name.strip().lstrip("# "), a.number, b.node.name.strip(), b.number, guid(a.node), guid(b.node)]
        for a, b in sorted((link for link in fabric.links() if not link.is_internal), key=order)
    ]
