"""decode."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

import click

from ibmad.errors import InputError
from ibmad.formats.captures.attributes import BareAttribute, decode_attributes
from ibmad.formats.captures.hextext import MOST_HEX
from ibmad.formats.captures.mads import Found, decode_stream
from ibmad.formats.files import read_at_most
from ibmad_cli.mad_output import report_mads
from ibmad_cli.options import FILE, Command
from ibmad_cli.output import Table, dotted
from ibmad_cli.session import Session


@click.command(cls=Command)
@click.argument("file", type=FILE)
@click.option("--attribute", metavar="NAME", help="The hex is this attribute with no header, as smpdump prints it.")
@click.pass_obj
def decode(session: Session, file: str, attribute: str | None) -> int:
    """Decode MADs from hex, libibmad's debug output, or a pcap, pcapng or ERF capture.

    A FILE of - is standard input.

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
