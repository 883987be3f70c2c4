"""A device and a port, as plans spell them."""

from __future__ import annotations

import re

from ibmad.errors import InputError
from ibmad.fabric.plan import End, PlannedCable
from ibmad.wire.smp import MAX_PORT

HEADER = ("a_name", "a_port", "b_name", "b_port", "a_guid", "b_guid")
_NUMBER = re.compile(r"(?:U1/)?(?:port|p)? ?(\d{1,5})(?:[.,]0)?", re.IGNORECASE | re.ASCII)
_BLADE = re.compile(r"blade ?(\d{1,3})[ _]*port ?(\d)/(\d{1,3})", re.IGNORECASE | re.ASCII)
_ADAPTER = re.compile(r"(mlx\d_\d+|hca-\d+|ib[a-z0-9]+)(?:/p?(\d{1,3}))?", re.IGNORECASE | re.ASCII)

Entry = tuple[int, PlannedCable]
"""A cable, after the number of its line."""


def parse_end(device: str, port: str) -> End:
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
