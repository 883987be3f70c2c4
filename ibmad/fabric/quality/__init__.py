"""Bit error rates and optics."""

from typing import Literal

CONFIDENCE_ERRORS = 3
"""No error in N bits shows a BER under 3 / N, with 95 % confidence."""
CLEARED = "the counters were cleared between the two reads"
BerKind = Literal["raw", "effective", "symbol"]
