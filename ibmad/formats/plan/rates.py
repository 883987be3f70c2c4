"""Rates as plans spell them: `4xHDR`, `HDR100`, `200G`, or NDT's `200000`."""

from __future__ import annotations

import re
from functools import lru_cache

from ibmad.errors import InputError
from ibmad.wire.rates import Rate

_SOLD_AS = {
    10: "4xSDR",
    20: "4xDDR",
    40: "4xQDR 4xFDR10",
    56: "4xFDR",
    100: "4xEDR 2xHDR 1xNDR",
    200: "4xHDR 2xNDR 1xXDR",
    400: "4xNDR 2xXDR",
    800: "4xXDR",
}
_SPEED = r"[SDQFEHNX]DR"
_FIGURE = re.compile(rf"({_SPEED})?-?(\d{{2,6}})(?:\.0)?(?:G|GB|GBPS|GBIT|GB/S|GBIT/S|MBPS|MB/S)?({_SPEED})?")


@lru_cache(maxsize=256)
def rates_of(rate: str, width: str = "") -> tuple[Rate, ...]:
    """The rates that the words may stand for: none, if they are not understood."""
    rates = _rates(rate) if rate else [Rate(None, None)]
    if not width:
        return tuple(rates) if rate else ()
    lanes = next((each.width for each in _rates(f"{width.upper().strip('X')}X")), None)
    if lanes is None:
        return ()
    return tuple(Rate(lanes, each.speed) for each in rates if each.width in (None, lanes))


def _rates(text: str) -> list[Rate]:
    try:
        return [Rate.parse(text)]
    except InputError:
        match = _FIGURE.fullmatch("".join(text.upper().split()))
    if not match:
        return []
    figure, speed = int(match[2]), match[1] or match[3] or ""
    gigabits = figure // 1000 if figure % 1000 == 0 else figure
    return [Rate.parse(name) for name in _SOLD_AS.get(gigabits, "").split() if speed in name]
