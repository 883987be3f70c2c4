"""What the columns of a plan stand for, and what one row under them says."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ibmad.errors import InputError
from ibmad.fabric.plan import End, Notes, PlannedCable, Site
from ibmad.formats.plan.ends import HEADER, parse_end
from ibmad.formats.plan.rates import rates_of
from ibmad.text import loose

MOST_TITLE_LINES = 100

Row = tuple[PlannedCable | End, Notes]
"""A cable, or a port that is to stay empty."""

_SIDES = {
    "a": ("a", "start", "source", "src", "from", "local"),
    "b": ("b", "end", "destination", "dst", "to", "remote"),
}
_A_TO_Z = {"a": ("a",), "b": ("z",)}
_END_PARTS = {"name": ("name", "device", "node", ""), "port": ("port",), "guid": ("guid",)}
SITE_PARTS = {
    "rack": ("rack", "rackno", "racknumber", "rackname", "cabinet"),
    "unit": ("u", "ru", "unit", "uheight", "uheight1", "rackunit", "elevation"),
    "location": ("location", "devicelocation"),
    "label": ("label", "portlabel"),
}
_WHOLE_ROW = {
    **dict.fromkeys(("cablelabel", "cableid", "cableno", "cablenumber"), "cable"),
    **dict.fromkeys(("rate", "speed", "linkrate", "linkspeed"), "rate"),
    **dict.fromkeys(("width", "linkwidth"), "width"),
    "domain": "domain",
}
_UNSIDED_SITES = {word: part for part, words in SITE_PARTS.items() for word in words}
_OTHER_PROTOCOLS = ("ethernet", "eth", "nvlink")


def _spellings(sides: Mapping[str, tuple[str, ...]], parts: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    return {
        spelling: f"{side}_{part}"
        for side, prefixes in sides.items()
        for part, words in parts.items()
        for prefix in prefixes
        for word in words
        for spelling in (prefix + word, word + prefix)
    }


_PLAIN = _spellings(_SIDES, _END_PARTS)
_VALIDATION_TOOL = _spellings(_A_TO_Z, _END_PARTS | {"name": ("name", "device", "node", "nodename")})
_VALIDATION_TOOL["protocol"] = "protocol"
_SIDED_SITES = _spellings(_SIDES, SITE_PARTS) | _spellings(_A_TO_Z, SITE_PARTS)


@lru_cache(maxsize=1024)
def _word(title: str) -> str:
    return loose(title).removeprefix("fields")


class Columns:
    """A row, taken for a header. It is one if nothing is `lacking`."""

    def __init__(self, header: Sequence[str]) -> None:
        words = [_word(cell) for cell in header]
        layouts = [[spellings.get(word) for word in words] for spellings in (_PLAIN, _VALIDATION_TOOL)]
        self._titles = min([*layouts, _by_position(words)], key=lambda titles: len(_lacking(titles)))
        self.lacking = _lacking(self._titles)
        if self.lacking:
            return
        if twice := [column for column in HEADER if self._titles.count(column) > 1]:
            raise InputError(f"two columns stand for {twice[0]}")
        self._port_title = words[self._titles.index("a_port")]
        self._counts_adapters = {side: words[self._titles.index(f"{side}_port")] == "hcaport" for side in "ab"}
        self._add_notes(words)

    @property
    def is_near_miss(self) -> bool:
        return 0 < len(self.lacking) < 3

    @property
    def complaint(self) -> str:
        return f"the header has no column {' or '.join(self.lacking)}"

    def _add_notes(self, words: list[str]) -> None:
        titles = self._titles
        for index, word in enumerate(words):
            title = _SIDED_SITES.get(word) or _WHOLE_ROW.get(word)
            if title and title not in titles:
                titles[index] = title
        first, second = sorted("ab", key=lambda side: titles.index(f"{side}_name"))
        for part in SITE_PARTS:
            indexes = [index for index, word in enumerate(words) if _UNSIDED_SITES.get(word) == part]
            if len(indexes) > 1:
                meanings = [f"{first}_{part}", f"{second}_{part}"]
            elif part == "label":
                meanings = ["cable"]
            elif indexes and indexes[0] < titles.index(f"{first}_port"):
                meanings = [f"{first}_{part}"]
            else:
                meanings = []  # it may be either end's, and a wrong rack is worse than none
            for index, title in zip(indexes, meanings, strict=False):
                if title not in titles:
                    titles[index] = title

    def read(self, row: Sequence[str]) -> Row | None:
        """None for a blank row, a note, a repeated header or another network's cable."""
        pairs = zip(self._titles, row, strict=False)
        cells = {title: cell.replace("\xa0", " ").strip() for title, cell in pairs if title}
        first_cell = next((cell for title, cell in cells.items() if cell and title in HEADER), "#")
        if first_cell.startswith("#") or row[0].startswith("# ") or self._is_header(cells):
            return None
        if cells.get("protocol", "").casefold() in _OTHER_PROTOCOLS:
            return None
        notes = _notes(cells)
        has_far_end = any(cells.get(f"b_{part}") for part in _END_PARTS)
        if not has_far_end and cells.get("domain", "").casefold() == "disconnected":
            return self._end(cells, "a"), notes
        return PlannedCable(self._end(cells, "a"), self._end(cells, "b")), notes

    def ends_of(self, row: Sequence[str]) -> list[str]:
        """The cells that name devices and ports."""
        return [cell for title, cell in zip(self._titles, row, strict=False) if title in HEADER]

    def _is_header(self, cells: dict[str, str]) -> bool:
        word = _word(cells.get("a_port", ""))
        return word == self._port_title or _PLAIN.get(word) == "a_port"

    def _end(self, cells: dict[str, str], side: str) -> End:
        device, port, guid = (cells.get(f"{side}_{part}", "") for part in _END_PARTS)
        if not guid and re.fullmatch(r"0[xX][0-9a-fA-F]{12,16}", device):
            device, guid = "", device
        if not (device or guid) or not port:
            raise InputError(f"{side}_{'port' if device or guid else 'name'} is empty; a note must begin with #")
        if guid and not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9a-fA-F]{16}", guid):
            raise InputError(f"{guid[:40]!r} is not a GUID such as 0x0002c90300a00010")
        end = parse_end(device, port)
        if self._counts_adapters[side] and end.name == device and end.number and not end.chip:
            end = end._replace(numbering="adapter")
        return end._replace(guid=int(guid, 16)) if guid else end


def _lacking(titles: list[str | None]) -> list[str]:
    return [column for column in HEADER[:4] if column not in titles]


def _by_position(words: list[str]) -> list[str | None]:
    """The validation tool's older layout has the same titles for both ends: Rack, U, Name, Port."""
    titles: list[str | None] = [None] * len(words)
    ports = [index for index, word in enumerate(words) if word in ("port", "hcaport")]
    if len(ports) == 2:
        for side, start, port in (("a", 0, ports[0]), ("b", ports[0], ports[1])):
            titles[port] = f"{side}_port"
            names = [index for index in range(start, port) if words[index] in ("name", "device", "node")]
            if names:
                titles[names[-1]] = f"{side}_name"
    return titles


def _site(cells: dict[str, str], side: str) -> Site:
    titles = (f"{side}_rack", f"{side}_unit", f"{side}_location", f"{side}_label", "cable")
    return Site(*(" ".join(cells.get(title, "").split()) for title in titles))


def _notes(cells: dict[str, str]) -> Notes:
    rate, width = cells.get("rate", ""), cells.get("width", "")
    rates = rates_of(rate, width)
    unread = "" if rates else f"{width} {rate}".strip(" -")[:40]
    return Notes(rates, (_site(cells, "a"), _site(cells, "b")), unread)
