"""Snapshots: all that a sweep read, as versioned JSON."""

from ibmad.formats.snapshot.reader import parse_snapshot
from ibmad.formats.snapshot.writer import format_snapshot, write_snapshot

__all__ = ["format_snapshot", "parse_snapshot", "write_snapshot"]
