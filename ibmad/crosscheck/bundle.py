"""The file that holds a crosscheck: our MADs, the tools' answers, and what came of each comparison."""

from __future__ import annotations

from typing import Literal

import msgspec

from ibmad.crosscheck.recording import Replies
from ibmad.crosscheck.results import Agreement, Question, Reply
from ibmad.errors import InputError
from ibmad.formats.files import FilePath, read_bytes


class Step(msgspec.Struct):
    probe: Question
    before: Replies
    theirs: Reply
    after: Replies
    """Like `before`, it holds only the replies that are new or have changed."""
    verdict: Agreement
    agreed: int
    """How many fields did."""


class Local(msgspec.Struct):
    """The port that it was taken from."""

    number: int
    state: int
    guid: int
    gid_prefix: int
    lid: int
    sm_lid: int
    capability_mask: int
    p_keys: tuple[int, ...]
    ask_fdr10: bool


class Bundle(msgspec.Struct):
    crosscheck_bundle: Literal[1]
    versions: dict[str, str | None]
    local: Local
    steps: list[Step]

    def __bytes__(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


def read_bundle(path: FilePath) -> Bundle:
    try:
        return msgspec.json.decode(read_bytes(path), type=Bundle)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a bundle of crosscheck: {error}") from None
