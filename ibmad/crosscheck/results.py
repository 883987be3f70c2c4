"""What is asked of both programs, and how their answers are judged."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from ibmad.errors import FailureKind
from ibmad.fabric.model import Failure

Value = int | float | str
Fields = dict[str, Value]
Agreement = Literal["agrees", "differs", "not-compared"]

NAME, SERIAL_NUMBER = "NodeDesc", "SerialNumber"
_DRIFT = {"Celsius": 1.0, "Millivolts": 50.0, "RxPower": 0.5}
"""How far a sensor may stray between two reads."""


class Question(NamedTuple):
    """One question about one node or port."""

    subject: str
    lid: int
    port: int = 0
    route: str = ""
    """The directed route to the far end of the port's link."""

    def __str__(self) -> str:
        return f"LID {self.lid} port {self.port}" if self.port else f"LID {self.lid}"


class Reply(NamedTuple):
    fields: Fields
    problem: str = ""
    """Why there are no fields."""


class Difference(NamedTuple):
    field: str
    ours: Value
    theirs: Value


class Comparison(NamedTuple):
    """One question that was put both to ibmad and to another tool."""

    probe: Question
    """What was asked: its `subject`, `lid` and `port`."""
    tool: str
    """The other tool's name."""
    agreed: list[str]
    """The names of the fields on which both agree."""
    differences: list[Difference]
    """Each has the `field`, and the values `ours` and `theirs`."""
    reason: str = ""
    """Why some or all of it could not be compared."""

    @property
    def verdict(self) -> Agreement:
        """ "agrees", "differs" or "not-compared"."""
        if self.differences:
            return "differs"
        return "not-compared" if self.reason else "agrees"

    def to_json(self) -> dict[str, Any]:
        """The comparison as `ibmad crosscheck --json` prints it."""
        return {
            "subject": self.probe.subject,
            "lid": self.probe.lid,
            "port": self.probe.port,
            "tool": self.tool,
            "verdict": self.verdict,
            "agreed": self.agreed,
            "differences": [difference._asdict() for difference in self.differences],
            "reason": self.reason or None,
        }


class Crosscheck(NamedTuple):
    """The result of comparing ibmad with the installed tools."""

    comparisons: list[Comparison]
    """One for each question and tool."""
    unread: list[Failure]
    """What kept parts of the fabric out of the sample."""

    @property
    def failures(self) -> list[Failure]:
        """What could not be read or compared."""
        gaps = [each for each in self.comparisons if each.reason]
        return self.unread + [Failure(FailureKind.ERROR, gap.probe.subject, str(gap.probe), gap.reason) for gap in gaps]

    @property
    def status(self) -> int:
        """The exit status: 2 if something differs, else 3 if there are failures, else 0."""
        if any(each.differences for each in self.comparisons):
            return 2
        return 3 if self.failures else 0


def plain_name(description: str) -> str:
    """All that the tools keep of a name: 63 characters, with spaces for those that are not printable ASCII."""
    return re.sub(r"(\\x[0-9a-f]{2}|[^!-~])+", " ", description.encode()[:63].decode("latin-1")).lstrip(". ").rstrip()


def is_guid(field: str) -> bool:
    return field.endswith(("Guid", "GidPrefix"))


def compare(
    probe: Question, tool: str, needed: Collection[str], before: Reply, theirs: Reply, after: Reply
) -> Comparison:
    """Our two reads enclose the tool's. Fields that only one side gives are passed over, unless they are `needed`."""
    if theirs.problem:
        return Comparison(probe, tool, [], [], f"{tool} {theirs.problem}")
    if lacking := [field for field in needed if field not in theirs.fields]:
        return Comparison(probe, tool, [], [], f"{tool} did not give {', '.join(lacking)}")
    if before.problem and after.problem:
        return Comparison(probe, tool, [], [Difference("answer", after.problem, "answered")])
    if problem := before.problem or after.problem:
        return Comparison(probe, tool, [], [], f"one of ibmad's two reads failed: {problem}")

    agreed, reasons = [], []
    differences = [Difference(field, "none", theirs.fields[field]) for field in needed if field not in before.fields]
    for field, first in before.fields.items():
        if field not in theirs.fields:
            continue
        value, last = theirs.fields[field], after.fields.get(field, first)
        if _fits(field, first, value, last):
            agreed.append(field)
        elif isinstance(value, str) and not isinstance(first, str):
            reasons.append(f"{tool}'s words for {field} are not known")
        elif first != last and not _has_risen(first, last) and not isinstance(first, float):
            reasons.append(f"{field} changed or was cleared between the reads")
        else:
            differences.append(Difference(field, last, value))
    if not agreed and not differences and not reasons:
        reasons.append("the answers have no field in common")
    return Comparison(probe, tool, agreed, differences, "; ".join(reasons))


def _has_risen(first: Value, last: Value) -> bool:
    return isinstance(first, int) and isinstance(last, int) and first < last


def _fits(field: str, first: Value, theirs: Value, last: Value) -> bool:
    if theirs in (first, last):
        return True
    if isinstance(first, str) or isinstance(theirs, str) or isinstance(last, str):
        return False
    low, high = sorted((first, last))
    if field.endswith("BER"):
        return low / 2 <= theirs <= high * 1.1  # mstlink cuts a rate to its first digit
    if drift := _DRIFT.get(field.partition("[")[0]):
        return low - drift <= theirs <= high + drift
    return first <= theirs <= last
