"""Joins the template, the data, the styles and the scripts into one page."""

from __future__ import annotations

import json
import time
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from ibmad.audit import Report
from ibmad.audit.findings import NotRun
from ibmad.fabric.short_names import ShortNames, shorten
from ibmad.history.file import History
from ibmad.report.data import document
from ibmad.report.past import Answer, pasts_of, story_of
from ibmad.text import moment, printable
from ibmad.version import __version__

_FIRST = ("page.css", "core.js", "selection.js", "parts.js")
"""The others build on these, and follow by name."""


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _joined(suffix: str) -> str:
    others = sorted(entry.name for entry in files(__package__).iterdir() if entry.name not in _FIRST)
    return "\n".join(_asset(name) for name in (*_FIRST, *others) if name.endswith(suffix))


def _visible(value: object) -> object:
    return value if isinstance(value, Markup) or not isinstance(value, str) else printable(value)


def _embedded(data: object) -> Markup:
    """Without a `<`, no name can end the element that holds it."""
    return Markup(json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


def _template(name: str) -> Template:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _unexamined(report: Report) -> list[tuple[str, str, str]]:
    """For each reason why something was not checked: what, in plain words, the reason, and the checks' names."""
    not_run = {gap.check for gap in report.not_checked if isinstance(gap, NotRun)}
    done_in_part = {words for check, words in report.omissions.items() if check not in not_run}

    def sentence(check: str) -> str:
        words = report.omissions.get(check, f"the check {check} was not run")
        if check not in not_run or words in done_in_part:
            words += " in full"
        return f"{words[0].upper()}{words[1:]}."

    return [
        (" ".join(dict.fromkeys(map(sentence, checks))), reason, ", ".join(checks))
        for reason, checks in report.unchecked_by_reason.items()
    ]


def format_history_page(
    history: History, answer: Answer, provenance: str = "", *, about: str = "", everything: bool = False
) -> str:
    """Return an answer from this history as one HTML page with a timeline. It loads nothing, and has no script.

    A restart is on its host's or switch's row. A dashed outline spans two readings between which something happened,
    such as a fall that only a counter saw. Marks within a 120th of the time are joined; point at one for its times and
    counts. Unless all are asked for, the worst 40 cables and 20 other devices have rows of their own, and the rest
    share one row for each kind.
    """
    story = story_of(history, answer, everything=everything)
    return _template("history.html").render(
        title=f"{story.title}: {about}" if about else story.title,
        story=story,
        entries=[(moment(when), kind, shorten(words)) for when, kind, words in story.entries],
        provenance=provenance,
        version=__version__,
        style=Markup(_asset("page.css") + _asset("timeline.css")),
    )


def format_page(report: Report, provenance: str = "", *, history: History | None = None) -> str:
    """Return the report as one HTML page. It loads nothing, and its policy lets no script run but its own.

    The map draws a tree in tiers, a ring as a ring, and any other fabric as a grid. A director's chips are folded into
    one box, and with more than 24 other switches so are pods, core groups and units. A line stands for all cables
    between two switches or boxes, and a striped band replaces too many lines. Blue lines are the selection's. With all
    boxes open, the round marks hold each cable that the header counts, but for `info`.

    A row passes a filter if it holds every word, and one name of a list; `leaf02 port 1` means that port alone. A
    filtered work list says so, on each sheet or in a last column, `filter`. A link to a finding fits only its own
    report. An XDR cable has one row, with the errors of all its planes and the signal of the worst.

    With a history, the page has room for the past of 500 cables or 5,000 marks. Those with findings come first, then
    the worst, and any other says that it was left out. A bit error rate there is the worse end's, and holds until it
    changes its order of magnitude.

    In the plot of bit error rates, ports that saw no error lie in a band outside the axes, and ports that lack a raw or
    an effective rate are only counted. A list names the ports over a limit and the five nearest to one.

    On paper, a map that would fit a sheet only at under half its size is left out.
    """
    script = f'"use strict";\n{_joined(".js")}\nstart();\n'
    taken = report.fabric.time
    return _template("page.html").render(
        report=report,
        unexamined=_unexamined(report),
        short=ShortNames(report.fabric.nodes),
        provenance=provenance,
        taken=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(taken)) if taken else "",
        version=__version__,
        pasts=pasts_of(history, report) if history else None,
        data=_embedded(document(report)),
        style=Markup(_joined(".css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
