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
