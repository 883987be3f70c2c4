"""Fills in the page's template."""

from __future__ import annotations

import time
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from ibmad.audit import Report
from ibmad.audit.findings import SEVERITIES
from ibmad.report.layout import MOST_MARKS, Layout
from ibmad.text import printable
from ibmad.version import __version__

MOST_MEMBERS = 2000


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _visible(value: object) -> object:
    return value if isinstance(value, Markup) or not isinstance(value, str) else printable(value)


def format_page(report: Report, provenance: str = "") -> str:
    """It loads nothing, and its policy lets no script run but its own."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_visible, trim_blocks=True, lstrip_blocks=True
    )
    script, taken = _asset("page.js"), report.fabric.time
    return environment.from_string(_asset("page.html")).render(
        report=report,
        layout=Layout(report.fabric, report.findings),
        provenance=provenance,
        taken=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(taken)) if taken else "",
        version=__version__,
        severities=SEVERITIES,
        most_members=MOST_MEMBERS,
        most_marks=MOST_MARKS,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
