"""decode."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO

import click

from ibmad import Failure, IbmadError
from ibmad.errors import InputError
from ibmad.formats.captures.hextext import MOST_HEX
from ibmad.formats.captures.mads import BareAttribute, Found, decode_attributes, decode_stream
from ibmad.formats.files import MIB, read_at_most
from ibmad.formats.spreadsheet import format_csv
from ibmad.text import counted
from ibmad.wire.decode import Mad
from ibmad_cli.options import FILE, Command
from ibmad_cli.output.streams import Table, dotted, joined, note, write
from ibmad_cli.session import FAILURES_SHOWN, SCHEMA, Session

Placed = tuple[str, Mad]


class _Failures:
    """Every packet of a capture may be one. JSON lists them all after the MADs, so they wait in a file."""

    def __init__(self, spool: IO[str] | None) -> None:
        self.first: list[Failure] = []
        self.count = 0
        self._spool = spool

    def add(self, failure: Failure) -> None:
        self.count += 1
        if self.count <= FAILURES_SHOWN:
            self.first.append(failure)
        if self._spool:
            try:
                print(json.dumps(failure.to_json()), file=self._spool)
            except OSError as error:
                raise IbmadError(f"cannot keep the failures in a temporary file: {error.strerror}") from None

    def as_json(self) -> Iterator[object]:
        assert self._spool
        self._spool.seek(0)
        return map(json.loads, self._spool)


def report_mads(session: Session, found: Iterator[Found]) -> int:
    """Like `Session.report`. If the reader goes away, the rest is not decoded."""
    settings = session.settings
    found = chain([next(found)], found)  # an input that is refused prints nothing
    with SpooledTemporaryFile(MIB, "w+") as spool:
        failures = _Failures(spool if settings.json else None)
        mads = _sorted_out(found, failures)
        if settings.json:
            pieces = _json(session, mads, failures)
        elif settings.csv:
            pieces = _csv(mads)
        else:
            pieces = _text(mads, show_keys=settings.show_keys)
        _write_all(pieces)
    status = session.tell(failures.first)
    if failures.count > FAILURES_SHOWN:
        note(f"and {counted(failures.count - FAILURES_SHOWN, 'more failure')}; --json lists them all")
    return status


def _write_all(pieces: Iterable[str]) -> None:
    for piece in pieces:
        if not write(piece):
            return


def _sorted_out(found: Iterator[Found], failures: _Failures) -> Iterator[Placed]:
    """Whatever ends the input early is a failure too, so that the JSON is still one whole object."""
    try:
        for each in found:
            if isinstance(each, Failure):
                failures.add(each)
            else:
                yield each
    except IbmadError as error:
        failures.add(Failure(error.kind, "", "", str(error)))
    except KeyboardInterrupt:  # the usual end of a live capture on standard input
        failures.add(Failure(IbmadError.kind, "", "", "interrupted"))


def _text(mads: Iterable[Placed], *, show_keys: bool) -> Iterator[str]:
    for at, mad in mads:
        yield joined(dotted(f"{at}: {mad.title}", mad.to_lines(show_keys=show_keys)))


def _csv(mads: Iterable[Placed]) -> Iterator[str]:
    yield format_csv([("at", "mad", "modifier", "status")])
    for at, mad in mads:
        yield format_csv([(at, mad.title, mad.header.attribute_modifier, mad.status)])


def _json(session: Session, mads: Iterable[Placed], failures: _Failures) -> Iterator[str]:
    show_keys = session.settings.show_keys
    yield f'{{"schema": {SCHEMA}, "source": "{session.source}", "local_port": null, "mads": ['
    yield from _items({"at": at, **mad.to_json(show_keys=show_keys)} for at, mad in mads)
    yield f'], "complete": {json.dumps(not failures.count)}, "failures": ['
    yield from _items(failures.as_json())
    yield "]}\n"


def _items(values: Iterable[object]) -> Iterator[str]:
    indent = 2 if sys.stdout.isatty() else None
    separator = ""
    for value in values:
        yield separator + json.dumps(value, indent=indent, check_circular=False)
        separator = ", "


@click.command(cls=Command)
@click.argument("file", type=FILE)
@click.option("--attribute", metavar="NAME", help="The hex is this attribute with no header, as smpdump prints it.")
@click.pass_obj
def decode(session: Session, file: str, attribute: str | None) -> int:
    """Decode MADs from hex, libibmad's debug output, or a pcap, pcapng or ERF capture.

    A FILE of - is standard input, as in `smpquery -dd nodeinfo 3 2>&1 | ibmad decode -`. A capture may hold InfiniBand,
    ERF or RoCE v2 and be of any size, with up to 4 MiB a packet. Hex may have spaces, 0x, offsets or a text column, and
    up to 16 MiB. The status is 3 if no MAD is found.

    --attribute reads an attribute without a header, as smpdump prints it. A number in place of the name is an SMP's
    attribute ID. A table's entries are then numbered within their block.

    \b
    Example: ibmad portinfo 1 1 --demo --capture one.pcap && ibmad decode one.pcap
    """
    session.from_file = True
    name = "standard input" if file == "-" else file
    if attribute is None:
        return report_mads(session, _mads(file, name))
    with _opened(file, name) as stream:
        data = read_at_most(stream, MOST_HEX + 1)
    return _report_attributes(session, decode_attributes(data, attribute, name))


@contextmanager
def _opened(file: str, name: str) -> Iterator[BinaryIO]:
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


def _mads(file: str, name: str) -> Iterator[Found]:
    with _opened(file, name) as stream:
        yield from decode_stream(stream, name)


def _report_attributes(session: Session, found: list[BareAttribute]) -> int:
    show_keys = session.settings.show_keys
    return session.report(
        [],
        json=lambda: {"attributes": [one.to_json(show_keys=show_keys) for one in found]},
        text=lambda: (
            line for one in found for line in dotted(f"{one.at}: {one.name}", one.to_lines(show_keys=show_keys))
        ),
        table=lambda: Table(
            ("at", "field", "value"), [(one.at, *field) for one in found for field in one.to_lines(show_keys=show_keys)]
        ),
    )
