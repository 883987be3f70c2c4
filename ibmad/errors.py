"""Every exception that ibmad raises on purpose."""

from __future__ import annotations

from typing import ClassVar


class IbmadError(Exception):
    """The root. `kind` is the word that JSON output uses for the failure."""

    kind: ClassVar[str] = "error"


class InputError(IbmadError, ValueError):
    """A target, number, option or file that cannot be used."""

    kind = "bad-input"


class DecodeError(IbmadError, ValueError):
    """Bytes that do not fit the layout that they were read with."""

    kind = "malformed"


class LocalPortError(IbmadError):
    """The local port cannot be opened, or has gone away."""

    kind = "local-port"


class MadError(IbmadError):
    """One request that gave no result."""

    def __init__(self, reason: str, *, attribute: str = "", target: str = "", status: int = 0) -> None:
        super().__init__(reason)
        self.reason, self.attribute, self.target, self.status = reason, attribute, target, status

    def __str__(self) -> str:
        return ": ".join(part for part in (self.target, self.attribute, self.reason) if part)


class NoAnswerError(MadError):
    kind = "no-answer"


class RefusedError(MadError):
    """The agent answered with a status; `status` holds it."""

    kind = "refused"


class BusyError(RefusedError):
    kind = "busy"


class UnsupportedError(RefusedError):
    """The device lacks what was asked for."""

    kind = "unsupported"


class MalformedError(MadError):
    kind = "malformed"


class NotSentError(MadError):
    """The request never left this host."""

    kind = "not-sent"


class NotFoundError(MadError):
    """No node answers to the target."""

    kind = "not-found"


class NotChangedError(MadError):
    """A change was sent, and reading back does not show it."""

    kind = "not-changed"


class NotClearedError(MadError):
    """A counter was reset, and still holds its count."""

    kind = "not-cleared"


class BrokenRouteError(MadError):
    """The forwarding tables do not lead to the destination."""

    kind = "broken-route"


class CutTableError(MadError):
    """Only the beginning of an SA table arrived."""

    kind = "cut-table"


class WrongNodeError(NotFoundError):
    """Another port answers at the address."""

    kind = "wrong-node"


class UnsureNameError(NotFoundError):
    """The name may have another holder, which discovery could not read."""

    kind = "unsure-name"


class UnaddressedError(NotSentError):
    """The port has no LID to send to."""

    kind = "no-lid"


class NoCarrierError(RefusedError):
    """The device may have the register, but has no way to send it."""


class ModuleError(MadError):
    """A cable's module cannot be read."""

    kind = "module"


class FileError(IbmadError):
    """A file that could not be written."""

    kind = "file"


class WriteError(IbmadError):
    """A write that stopped part of the way, or did not read back."""

    kind = "write-failed"

    def __init__(self, reason: str, written: range, unknown: range) -> None:
        super().__init__(reason)
        self.reason = reason
        self.written = written
        """The offsets that the agent took."""
        self.unknown = unknown
        """The offsets that may hold anything."""
        self.backup = ""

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
