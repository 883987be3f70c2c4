"""Every exception that ibmad raises on purpose."""

from __future__ import annotations

from enum import StrEnum
from typing import ClassVar


class FailureKind(StrEnum):
    """Why something was not read or done. Each is equal to its word in JSON."""

    ERROR = "error"
    """Any failure that has no finer kind."""
    BAD_INPUT = "bad-input"
    """A target, number, option or file cannot be used."""
    MALFORMED = "malformed"
    """An answer or a file does not fit its layout."""
    LOCAL_PORT = "local-port"
    """The local port cannot be opened, or has gone away."""
    NO_ANSWER = "no-answer"
    """Every try timed out."""
    REFUSED = "refused"
    """The agent answered with an error status."""
    BUSY = "busy"
    """The agent kept answering that it is busy."""
    UNSUPPORTED = "unsupported"
    """The device lacks what was asked for."""
    NOT_SENT = "not-sent"
    """The request never left this host."""
    NOT_FOUND = "not-found"
    """No node answers to the target."""
    NOT_CHANGED = "not-changed"
    """A change was sent, and reading back does not show it."""
    NOT_CLEARED = "not-cleared"
    """A counter was reset, and still holds its count."""
    BROKEN_ROUTE = "broken-route"
    """The forwarding tables do not lead to the destination."""
    NO_PARTITION = "no-partition"
    """Two ports share no partition in which they can talk."""
    CUT_TABLE = "cut-table"
    """Only the beginning of an SA table arrived."""
    WRONG_NODE = "wrong-node"
    """Another port answers at the address."""
    UNSURE_NAME = "unsure-name"
    """The name may have another holder, which could not be read."""
    NO_LID = "no-lid"
    """The port has no LID to send to."""
    MODULE = "module"
    """A cable's module cannot be read."""
    FILE = "file"
    """A file cannot be written."""
    WRITE_FAILED = "write-failed"
    """A write of VPD stopped midway, or did not read back."""
    SHARED_LID = "shared-lid"
    """Several ports have the LID, so an answer could be from any of them."""
    CHANGED = "changed"
    """The fabric changed while it was being read."""
    INCOMPLETE_FILE = "incomplete-file"
    """A saved fabric lacks a part."""
    MISSED_SAMPLE = "missed-sample"
    """A rate needs two samples, and one is missing."""
    MISSING_ADAPTER = "missing-adapter"
    """A host has fewer links than similar hosts."""
    UNREAD_HOST = "unread-host"
    """A host may be in a part of the fabric that was not read."""


class IbmadError(Exception):
    """The root. `kind` is the word that JSON output uses for the failure."""

    kind: ClassVar[FailureKind] = FailureKind.ERROR
    """The word that JSON uses for this failure."""


class InputError(IbmadError, ValueError):
    """A target, number, option or file that cannot be used."""

    kind = FailureKind.BAD_INPUT


class DecodeError(IbmadError, ValueError):
    """Bytes that do not fit the layout that they were read with."""

    kind = FailureKind.MALFORMED


class LocalPortError(IbmadError):
    """The local port cannot be opened, or has gone away."""

    kind = FailureKind.LOCAL_PORT


class MadError(IbmadError):
    """One request that gave no result."""

    def __init__(self, reason: str, *, attribute: str = "", target: str = "", status: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        """What went wrong, in words."""
        self.attribute = attribute
        """The name of what was asked for."""
        self.target = target
        """The address or name that was asked."""
        self.status = status
        """The status in the agent's answer, if it refused."""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.target, self.attribute, self.reason) if part)


class NoAnswerError(MadError):
    """Every try timed out. A wrong key looks the same, since a device ignores such a request."""

    kind = FailureKind.NO_ANSWER


class RefusedError(MadError):
    """The agent answered with a status; `status` holds it."""

    kind = FailureKind.REFUSED


class BusyError(RefusedError):
    """The agent kept answering that it is busy."""

    kind = FailureKind.BUSY


class UnsupportedError(RefusedError):
    """The device lacks what was asked for."""

    kind = FailureKind.UNSUPPORTED


class MalformedError(MadError):
    """The answer does not fit its layout, or the request."""

    kind = FailureKind.MALFORMED


class NotSentError(MadError):
    """The request never left this host."""

    kind = FailureKind.NOT_SENT


class NotFoundError(MadError):
    """No node answers to the target."""

    kind = FailureKind.NOT_FOUND


class NoSuchNodeError(NotFoundError):
    """No node has the name, GUID or LID."""


class MissingAdapterError(MadError):
    """A host has fewer links than similar hosts."""

    kind = FailureKind.MISSING_ADAPTER


class UnreadHostError(MadError):
    """A host, or some of its adapters, may be in a part of the fabric that was not read."""

    kind = FailureKind.UNREAD_HOST


class NotChangedError(MadError):
    """A change was sent, and reading back does not show it."""

    kind = FailureKind.NOT_CHANGED


class NotClearedError(MadError):
    """A counter was reset, and still holds its count."""

    kind = FailureKind.NOT_CLEARED


class BrokenRouteError(MadError):
    """The forwarding tables do not lead to the destination."""

    kind = FailureKind.BROKEN_ROUTE


class CutTableError(MadError):
    """Only the beginning of an SA table arrived."""

    kind = FailureKind.CUT_TABLE


class WrongNodeError(NotFoundError):
    """Another port answers at the address."""

    kind = FailureKind.WRONG_NODE


class UnsureNameError(NotFoundError):
    """The name may have another holder, which discovery could not read."""

    kind = FailureKind.UNSURE_NAME


class UnaddressedError(NotSentError):
    """The port has no LID to send to."""

    kind = FailureKind.NO_LID


class NoCarrierError(RefusedError):
    """The device may have the register, but has no way to send it."""


class ModuleError(MadError):
    """A cable's module cannot be read."""

    kind = FailureKind.MODULE


class FileError(IbmadError):
    """A file that could not be written."""

    kind = FailureKind.FILE


class WriteError(IbmadError):
    """A write that stopped part of the way, or did not read back."""

    kind = FailureKind.WRITE_FAILED

    def __init__(self, reason: str, written: range, unknown: range) -> None:
        super().__init__(reason)
        self.reason = reason
        """Why the write stopped."""
        self.written = written
        """The offsets that the agent took."""
        self.unknown = unknown
        """The offsets that may hold anything."""
        self.backup = ""
        """The file that holds the old bytes."""

    def __str__(self) -> str:
        parts = [self.reason]
        if self.written:
            parts.append(f"{_span(self.written)} were written")
        if self.unknown:
            parts.append(f"{_span(self.unknown)} may have changed")
        if not self.written and not self.unknown:
            parts.append("no bytes were written")
        if self.backup:
            parts.append(f"the old bytes are in {self.backup}")
        return "; ".join(parts)


def _span(offsets: range) -> str:
    return f"bytes {offsets.start:#x} to {offsets.stop - 1:#x}"
