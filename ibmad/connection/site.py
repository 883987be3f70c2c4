"""What this host knows: the site's thresholds and the date."""

from __future__ import annotations

from dataclasses import replace
from datetime import date

from ibmad.audit import AuditOptions
from ibmad.fabric.model import Source
from ibmad.formats.files import has_only_comments, if_readable, read_bytes
from ibmad.formats.rules import MOST_BYTES, USUAL_THRESHOLDS, read_thresholds


def site_thresholds() -> dict[str, int]:
    """The thresholds in infiniband-diags' error_thresholds, if this host has the file."""
    if not if_readable(USUAL_THRESHOLDS) or has_only_comments(read_bytes(USUAL_THRESHOLDS, MOST_BYTES)):
        return {}
    return read_thresholds(USUAL_THRESHOLDS)


def with_site_thresholds(options: AuditOptions | None, source: Source) -> AuditOptions:
    """Adds the site's thresholds to the options.

    They yield to any that the caller gives, and do not apply to a simulated fabric.
    """
    options = options or AuditOptions()
    if options.thresholds is not None or source == "simulated":
        return options
    return replace(options, thresholds=site_thresholds())


def with_today(options: AuditOptions | None) -> AuditOptions:
    options = options or AuditOptions()
    return replace(options, today=options.today or date.today())
