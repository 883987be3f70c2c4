"""The bit error rates above which a link is at fault, by its error correction, and a site's changes to them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.text import suggestion

KINDS = ("raw", "effective", "symbol")


class Limit(NamedTuple):
    warning: float
    error: float


_RAW = Limit(1e-5, math.inf)
"""Our own choice. What the code still corrects harms no packet, so it is never an error."""
_SYMBOL = Limit(5e-15, 1e-14)
_OLDER = Limit(1e-12, 1e-11)
"""Our own choice, from the 1e-12 that FDR links were held to."""

_DEFAULTS = {
    "plr": {"raw": _RAW, "effective": Limit(5e-12, 1e-11), "symbol": _SYMBOL},
    "rs": {"raw": _RAW, "effective": Limit(5e-15, 1e-14), "symbol": _SYMBOL},
    "other": {"raw": _RAW, "effective": _OLDER, "symbol": _OLDER},
}
"""The effective and symbol limits of `plr` and `rs` are those that NVIDIA publishes for NDR."""

_RS_CODES = (4, 6, 7, 9, 10)
_OTHER_CODES = (0, 1, 2, 3)

_RULE = re.compile(r"(?:(\w+) *: *)?(\w+) *= *([^,]+)(?:,([^,]+))?")
_FORM = "write [FEC:]KIND=WARNING[,ERROR], as in raw=1e-6 or plr:effective=1e-12,5e-12"


def fec_family(fec_code: int | None) -> str:
    """By PDDR's code. An unknown FEC may well have retransmission, so it gets the limits that allow for that."""
    if fec_code in _RS_CODES:
        return "rs"
    if fec_code in _OTHER_CODES:
        return "other"
    return "plr"


class BerRule(NamedTuple):
    family: str | None
    kind: str
    warning: float
    error: float | None

    @classmethod
    def parse(cls, text: str) -> BerRule:
        match = _RULE.fullmatch(text.strip().lower()) if isinstance(text, str) else None
        if not match:
            raise InputError(f"{str(text)[:40]!r} is no BER limit: {_FORM}")
        family, kind, warning, error = match.groups()
        if family and family not in _DEFAULTS:
            raise InputError(f"there is no family of FEC {family[:40]!r}. {suggestion(family, list(_DEFAULTS))}")
        if kind not in KINDS:
            raise InputError(f"there is no kind of BER {kind[:40]!r}. {suggestion(kind, list(KINDS))}")
        rule = cls(family, kind, _rate(warning), _rate(error) if error else None)
        if rule.error is not None and rule.error < rule.warning:
            raise InputError(f"{text[:40]!r} has an error limit below its warning limit: {_FORM}")
        return rule


def _rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 1e-30 <= rate < 1:
        raise InputError(f"{text.strip()[:40]!r} is no bit error rate: write one between 0 and 1, as 5e-12 or 2.5e-12")
    return rate


class BerLimits:
    """The defaults, changed by rules as --ber-limit takes them. A rule for one FEC wins over one for all."""

    def __init__(self, rules: str | Iterable[str] = ()) -> None:
        parsed = [BerRule.parse(text) for text in ([rules] if isinstance(rules, str) else rules)]
        self._limits = {family: dict(limits) for family, limits in _DEFAULTS.items()}
        for rule in sorted(parsed, key=lambda rule: rule.family is not None):
            for family in [rule.family] if rule.family else self._limits:
                limits = self._limits[family]
                error = rule.error or max(limits[rule.kind].error, rule.warning)
                limits[rule.kind] = Limit(rule.warning, error)

    def of(self, fec_code: int | None, kind: str) -> Limit:
        return self._limits[fec_family(fec_code)][kind]


DEFAULT_LIMITS = BerLimits()
