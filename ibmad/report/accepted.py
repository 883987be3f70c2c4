"""A report's findings as lines for `--accept`."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ibmad.audit.accepted import cables_of, finding_ids, names_of
from ibmad.audit.checks.hosts import HOST_DOWN, down_host, has_host_name
from ibmad.audit.findings import Finding, Place
from ibmad.audit.options import AuditOptions
from ibmad.audit.report import Report, singles
from ibmad.errors import InputError
from ibmad.fabric.acceptance import Acceptance
from ibmad.fabric.model import Port
from ibmad.fabric.names.targets import name_key
from ibmad.formats.acceptances import format_limits, is_plain_name, parse_acceptances
from ibmad.formats.files import FilePath, is_stream, read_text, size_text, write_atomically
from ibmad.formats.rules import MOST_BYTES, MOST_LINE
from ibmad.text import guid_text

_MOST_COMMENT = 200


def write_acceptances(path: FilePath, report: Report, options: AuditOptions | None = None) -> int:
    """Adds the findings that stand to the file, and returns how many lines that took.

    What the file holds stays. It also gains the lines that the report's `options` accepted, if it lacks them.
    """
    options = options or AuditOptions()
    text, present = existing_acceptances(path, options)
    lines = [entry.line for entry in options.accept if entry.line] + list(_lines(report))
    known = {entry.meaning for entry in present}
    added = []
    for entry in parse_acceptances("\n".join(lines)):
        if entry.meaning not in known:
            known.add(entry.meaning)
            added.append(entry.line)
    if text and not added:
        return 0
    newline = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += newline
    data = (text + "".join(line + newline for line in added)).encode()
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} would pass the limit of {size_text(MOST_BYTES)}: accept findings by pattern")
    write_atomically(path, data)
    return len(added)


def existing_acceptances(path: FilePath, options: AuditOptions) -> tuple[str, list[Acceptance]]:
    """Reads the file's text and lines, if it exists. A file of another kind is refused."""
    if is_stream(path) or not os.path.exists(path):
        return "", []
    try:
        text = read_text(path, MOST_BYTES)
        entries = parse_acceptances(text, path)
        replace(options, accept=entries)  # refuses what names no check
    except InputError as error:
        raise InputError(f"cannot add accepted findings to {path}: {error}") from None
    return text, entries


def _lines(report: Report) -> Iterator[str]:
    holders = Counter(name for node in report.fabric.nodes for name in names_of(node))
    standing = list(singles(report.findings))
    ids = finding_ids([*standing, *singles(report.accepted)])
    for finding, own_id in zip(standing, ids, strict=False):
        limits = format_limits(finding.measures)
        for place, remark in _places(finding, own_id, holders):
            line = " ".join([finding.severity, finding.check, place, *limits])
            comment = re.sub(r"[^\w .,:;/()°'-]", "?", remark[:_MOST_COMMENT])
            yield line + f"  # {comment}"[: max(MOST_LINE - len(line), 0)]


def _places(finding: Finding, own_id: str, holders: Counter[str]) -> list[tuple[str, str]]:
    """Each of its cables, with a remark. A finding that no names tell from others goes by its id."""
    if finding.check == HOST_DOWN and has_host_name(finding) and is_plain_name(down_host(finding)):
        return [(down_host(finding), finding.what)]
    in_full = f"{finding.where}: {finding.what}" if finding.where else finding.what
    by_id = [(f"id={own_id}", in_full)]
    own = set(finding.ports)
    places = []
    for cable in cables_of(finding):
        ends = [end for end in cable if end in own]
        texts = [_place(end, holders) for end in ends]
        if not texts or not all(texts):
            return by_id
        shows_names = texts == [str(end) for end in ends]
        places.append((" <-> ".join(texts), finding.what if shows_names else in_full))
    return places or by_id


def _place(end: Place, holders: Counter[str]) -> str:
    """Names an end: by GUID if its name is not plain or stands for others too, and not at all without a GUID."""
    if isinstance(end, Port):
        name, guid = end.node.label, end.node.guid
        if holders[name_key(name)] > 1 or not is_plain_name(name):
            name = guid_text(guid)
    elif is_plain_name(end.label):
        name = end.label
    elif end.guid is not None:
        name = guid_text(end.guid)
    else:
        return ""
    return name if end.number is None else f"{name} port {end.number}"
