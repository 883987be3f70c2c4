"""Advice on options, which fits the audit at hand: it names none that was given, or that a file cannot serve."""

from __future__ import annotations

from ibmad.audit.options import AuditOptions
from ibmad.fabric.model import Fabric


def second_reading(fabric: Fabric, options: AuditOptions) -> str:
    """The option that would show whether counters grow. Empty if there is none left to give."""
    if fabric.source == "file":
        return "" if options.baseline else "--baseline"
    return "--interval" if options.first_sample is None else ""
