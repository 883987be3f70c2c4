"""events."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

import click

from ibmad import InputError
from ibmad.fabric.diff import Kind
from ibmad.fabric.short_names import shorten
from ibmad.text import printable
from ibmad.watch.events.changes import Event
from ibmad.watch.events.feed import SLICE, EventFeed
from ibmad_cli.options import SECONDS, Command
from ibmad_cli.output.streams import joined, note, write
from ibmad_cli.pace import collect_as_usual, stop_on_sigterm
from ibmad_cli.session import UNKNOWN, Session


@click.command(cls=Command)
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after so many events.")
@click.option("--duration", type=SECONDS, metavar="S", help="Stop after so long.")
@click.option("--poll", type=SECONDS, metavar="S", help="Between sweeps.  [default: 60; without a subscription, 5]")
@click.pass_obj
def events(session: Session, count: int | None, duration: float | None, poll: float | None) -> int:
    """Print what happens on the fabric, as it happens.

    Each line names its kind: link-down or link-up; plane-down or plane-up for part of an XDR cable; link-changed for a
    change that was over before ibmad looked; host-out, host-in, switch-out or switch-in; subnet-manager; group-created
    or group-deleted for multicast; renamed; bad-key; link-errors; or notice for any other standard trap. Keys are never
    shown, and vendors' traps are not asked for.

    It subscribes to the SA's notices. Since those can get lost, it also sweeps now and then, and an event that a sweep
    finds has that sweep's time. Where it cannot subscribe, it says why and only sweeps. A large fabric is swept less
    often, unless you give --poll.

    After kill -9 the SA keeps the subscription, which `saquery IIR` lists, and OpenSM logs an error for each notice. A
    short run on the same port removes it: `ibmad events --duration 0.1`, or `ibmad top --count 1` if it was top or the
    exporter that was killed.

    The status is 3 if the last sweep was incomplete, else 0.

    \b
    Example: ibmad events --demo --count 2
    """
    if session.settings.csv:
        raise InputError("events prints lines of text, or of JSON with --json")
    ib = session.connect(progress=False)
    collect_as_usual()
    stop_on_sigterm()
    with EventFeed(ib, seconds=duration, poll=poll, tell=note) as feed, suppress(KeyboardInterrupt):
        if session.source == "simulated":
            note(session.provenance)
        for event in islice(_followed(session, feed), count):
            if session.settings.json:
                is_read = session.print_json(event.to_json(), feed.failures, one_line=True)
            else:
                is_read = write(joined([_line(event)]))
            if not is_read:
                break
    return UNKNOWN if feed.failures else 0


def _followed(session: Session, feed: EventFeed) -> Iterator[Event]:
    """The events, with a note whenever the part of the fabric that cannot be read changes."""
    told: list[str] = []
    failures = None
    while True:
        if feed.failures is not failures:
            failures = feed.failures
            messages = [failure.message for failure in failures]
            if messages != told and not session.tell(failures):
                note("the whole fabric can be read again")
            told = messages
        if feed.ended:
            return
        yield from feed.wait(SLICE)
        if session.source == "simulated":
            time.sleep(SLICE)  # its clock takes no real time


def _line(event: Event) -> str:
    when = datetime.fromtimestamp(event.time).astimezone().isoformat(" ", "milliseconds")
    message = event.message if event.kind is Kind.RENAMED else shorten(event.message)
    return f"{when}  {event.kind:<14}  {printable(message)}"
