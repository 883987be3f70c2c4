"""The command `history`, and its text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import click

from ibmad.errors import FileError, InputError, NotFoundError
from ibmad.fabric.model import Fabric, Failure, Link, Port, Source
from ibmad.fabric.short_names import shorten
from ibmad.formats.files import write_atomically
from ibmad.history.choice import of_sockets
from ibmad.history.entries import Entry, condensed
from ibmad.history.file import History
from ibmad.history.job import JobPast
from ibmad.history.questions import Happenings, Ranking, add_note, what_happened, worst_cables
from ibmad.history.times import parse_time
from ibmad.history.worst import CableRecord
from ibmad.text import duration, guid_text, listed, moment, printable
from ibmad_cli.commands.history_job import JobAnswer
from ibmad_cli.options import OUTPUT, PORT, Command, Parsed
from ibmad_cli.output import streams
from ibmad_cli.output.streams import Table
from ibmad_cli.session import UNKNOWN, Session
from ibmad_cli.shared_options import history_option

TIME = Parsed("time", parse_time)
WORST_SHOWN = 20
NOTES_SHOWN = 3


@click.command(cls=Command)
@click.argument("target", required=False)
@click.argument("port", type=PORT, required=False)
@history_option
@click.option(
    "--since",
    type=TIME,
    metavar="TIME",
    help="'2027-01-02 03:12', friday or 3d.  [default: 1d; for --worst, 30d; for a TARGET, all that is kept]",
)
@click.option("--until", type=TIME, metavar="TIME", help="The end of the time to tell of.  [default: now]")
@click.option("--job", metavar="ID", help="Was it the fabric? Judge a Slurm job's links while it ran.")
@click.option("--hosts", metavar="LIST", help="Judge the links among these hosts, as in gpu[001-016].")
@click.option("--worst", is_flag=True, help="Rank cables by their own falls and errors.")
@click.option("--all", "everything", is_flag=True, help="Leave nothing out of a long text or page.")
@click.option("--note", metavar="TEXT", help="Keep a note on TARGET, such as 'reseated'.")
@click.option("--html", type=OUTPUT, metavar="FILE", help="Also write the answer as a page.")
@click.pass_obj
def history(
    session: Session,
    target: str | None,
    port: int | str | None,
    history_path: str | None,
    since: float | None,
    until: float | None,
    job: str | None,
    hosts: str | None,
    worst: bool,
    everything: bool,
    note: str | None,
    html: str | None,
) -> int:
    """Tell what happened, by cause and oldest first, or which cables were worst.

    TARGET is a switch, a host, a list of hosts, a GUID or a serial number, even of what is gone today. A port's cables
    are followed to where they were moved. A note without PORT goes to the target's only cable, or else to the target
    itself.

    --worst counts a cable's falls, and then its symbol, receive, integrity and overrun errors and link recoveries. It
    leaves out what a restart or an administrator caused, and all before the cable was replaced.

    --job asks sacct for the job's hosts and times. A requeued job or an array gets an answer for each run, up to 100,
    and then the gravest. 1234_5 names one task, and 1234+1 one part of a heterogeneous job. In JSON, `answer` has the
    `verdict`, its `message` and the `suspect`, and `runs` has each run.

    The status is 3 if part of the time is not covered or a job's answer is in doubt, else 1 if anything happened.
    --worst ends with 3 for such gaps too, and otherwise with 0.

    \b
    Example: ibmad history --worst --since 8d --demo
    """
    if note is not None and (target is None or worst or html or everything or since is not None or until is not None):
        raise InputError("--note goes with a TARGET and its PORT, and with no question")
    if job is not None or hosts is not None:
        if target is not None or worst:
            raise InputError("--job and --hosts go with neither a TARGET nor --worst")
        with _opened(session, history_path) as file:
            judged = JobAnswer(session, file, job, hosts, since, until)
            unwritten = _write_page(session, html, file, judged.pasts, "", everything=everything)
        return _report_job(session, judged, unwritten, everything=everything)
    subject = None if target is None else session.target(target)
    with _opened(session, history_path) as file:
        if note is not None and subject is not None:
            noted = add_note(file, subject, port, text=note)
            words = f"Noted on {noted if noted.number else noted.node.label}."
            return session.report(json=lambda: {"port": noted.to_json()}, text=lambda: [_safe(words)])
        answer: Happenings | Ranking
        if worst:
            is_for_a_program = session.settings.json or session.settings.csv
            most = None if everything or is_for_a_program else WORST_SHOWN
            answer = worst_cables(file, subject, port, since=since, until=until, most=most)
        else:
            answer = what_happened(file, subject, port, since=since, until=until)
        about = " port ".join(str(part) for part in (target, port) if part is not None)
        unwritten = _write_page(session, html, file, answer, about, everything=everything)
    status = session.report(
        unwritten,
        json=lambda: answer.to_json() | {"complete": not (unwritten or answer.period.gaps)},
        text=lambda: answer_lines(answer, everything=everything),
        table=lambda: _spreadsheet(answer),
    )
    if session.settings.csv and answer.period.gaps:
        streams.note(" ".join(answer.period.remarks()))
    if isinstance(answer, Happenings):
        return status or answer.status
    return status or (UNKNOWN if answer.period.gaps else 0)


def _report_job(session: Session, answer: JobAnswer, unwritten: list[Failure], *, everything: bool) -> int:
    status = session.report(
        unwritten,
        json=lambda: answer.to_json() | {"complete": answer.is_complete and not unwritten},
        text=lambda: map(_safe, answer.lines(everything=everything)),
        table=lambda: answer.table(everything=True),
    )
    return status or answer.status


def _opened(session: Session, given: str | None) -> History:
    if session.settings.saved:
        raise InputError("give the history with --history, not with --from")
    if session.settings.json and session.settings.csv:
        raise InputError("choose --json or --csv, not both")
    session.refuse_unused_at()
    if (path := session.history_to_read(given)) is None:
        raise InputError("give the history with --history FILE, or set IBMAD_HISTORY")
    file = History(path)
    session.from_file = session.source != "simulated"
    if session.from_file and file.is_simulated:
        session.note_simulated_file()
    return file


def _safe(text: str) -> str:
    return printable(shorten(text))


def answer_lines(answer: Happenings | Ranking, *, everything: bool = False) -> Iterator[str]:
    if isinstance(answer, Happenings):
        shown = answer.entries if everything else condensed(answer.entries)
        yield from entry_lines(shown)
        is_cut = len(shown) < len(answer.entries)
    else:
        if answer.cables:
            yield from _ranking(answer.cables).lines()
        is_cut = len(answer.cables) < answer.total
    yield answer.summary + (" `history --all` lists each." if is_cut else "")
    yield from answer.period.remarks()


def entry_lines(entries: Iterable[Entry]) -> Iterator[str]:
    return (f"{moment(entry.time)}  {entry.kind:<14}  {_safe(entry.message)}" for entry in entries)


def _ranking(cables: Sequence[CableRecord]) -> Table:
    rows = []
    for cable in cables:
        down_for = duration(cable.down_seconds) if cable.down_seconds else None
        rows.append(
            [
                shorten(str(Link(cable.a, cable.b))),
                cable.downs,
                f"{down_for or '0 s'}, still down" if cable.still_down else down_for,
                cable.errors,
                cable.serial_number,
                _notes(cable, NOTES_SHOWN),
            ]
        )
    return Table(("cable", "downs", "down for", "errors", "serial_number", "notes"), rows)


def _notes(cable: CableRecord, most: int) -> str | None:
    """The latest first."""
    dated = [f"{datetime.fromtimestamp(note.time):%Y-%m-%d} {note.words}" for note in reversed(cable.notes)]
    return listed(dated, most) or None


def _spreadsheet(answer: Happenings | Ranking) -> Table:
    if isinstance(answer, Happenings):
        return Table(
            ("time", "kind", "count", "seconds", "still_down", "message"),
            [
                [moment(each.time), each.kind.value, each.count, each.seconds, each.still_down, each.message]
                for each in answer.entries
            ],
        )
    ends = [f"{end}_{column}" for end in "ab" for column in ("name", "guid", "port")]
    rows = [
        [
            *(cell for port in (each.a, each.b) for cell in (port.node.name, guid_text(port.node.guid), port.number)),
            *(each.downs, each.down_seconds, each.errors, each.serial_number, _notes(each, len(each.notes))),
        ]
        for each in answer.cables
    ]
    return Table((*ends, "downs", "down_seconds", "errors", "serial_number", "notes"), rows)


def _write_page(
    session: Session,
    path: str | None,
    file: History,
    answer: Happenings | Ranking | list[JobPast],
    about: str,
    *,
    everything: bool,
) -> list[Failure]:
    """A file that cannot be written must not cost the answer."""
    if not path:
        return []
    from ibmad.report.page import format_history_page  # jinja2 is a large library

    page = format_history_page(file, answer, session.provenance, about=about, everything=everything)
    try:
        write_atomically(path, page.encode(errors="backslashreplace"))
    except FileError as error:
        return [Failure(error.kind, "", "", str(error))]
    return []


class PastSection:
    """What `cable` adds for the cables in these ports: all their entries, or else the month's worst of them."""

    def __init__(self, path: str, ports: Sequence[Port], source: Source, *, in_full: bool) -> None:
        with History(path) as file, file.transaction():
            file.refuse_other(Fabric([], [], source=source))
            sockets = [socket for port in ports if (socket := file.socket_of(port))]
            if ports and not sockets:
                raise NotFoundError(f"the history {path} has never seen {ports[0].node}")
            choice = of_sockets(file, sockets)
            self.answer = what_happened(file, choice) if in_full else worst_cables(file, choice, most=WORST_SHOWN)

    def lines(self) -> Iterator[str]:
        yield from ("", "History")
        yield from answer_lines(self.answer)
