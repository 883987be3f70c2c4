"""The topology format of ibnetdiscover, which this project calls a dump."""

from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.formats.ibnetdiscover.writer import format_topology

__all__ = ["format_topology", "parse_dump"]
