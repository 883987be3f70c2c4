"""decode."""

from __future__ import annotations

import click

from ibmad.formats.captures.attributes import BareAttribute, decode_attributes
from ibmad.formats.captures.mads import MOST_CAPTURE, decode_file
from ibmad.formats.files import read_bytes
from ibmad_cli.options import FILE, Command
from ibmad_cli.output import Table, dotted, read_input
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
    data = read_input(MOST_CAPTURE) if file == "-" else read_bytes(file, MOST_CAPTURE)
    name = "standard input" if file == "-" else file
    if attribute is not None:
        return _report_attributes(session, decode_attributes(data, attribute, name))
    mads, failures = decode_file(data, name)
    show_keys = session.settings.show_keys
    return session.report(
        failures,
        json=lambda: {"mads": [{"at": at, **mad.to_json(show_keys=show_keys)} for at, mad in mads]},
        text=lambda: (
            line for at, mad in mads for line in dotted(f"{at}: {mad.title}", mad.to_lines(show_keys=show_keys))
        ),
        table=lambda: Table(
            ("at", "mad", "modifier", "status"),
            [(at, mad.title, mad.header.attribute_modifier, mad.status) for at, mad in mads],
        ),
    )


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
