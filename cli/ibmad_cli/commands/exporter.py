"""exporter and record."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import click

from ibmad import Failure, InputError
from ibmad.errors import FileError
from ibmad.formats.config import load_config
from ibmad.formats.files import atomic_file
from ibmad.text import counted
from ibmad.watch.prometheus.exporter import Exporter, checked_labels, parse_label
from ibmad.watch.recorder import Recorder
from ibmad_cli.commands.audit import audit_options, standard_options
from ibmad_cli.options import FILE, OUTPUT, SECONDS, Command, Parsed
from ibmad_cli.output.streams import note, write
from ibmad_cli.pace import collect_as_usual, stop_on_sigterm
from ibmad_cli.session import Session
from ibmad_cli.shared_options import flapping_option, history_option, phy_options

USUAL_ADDRESS = ("127.0.0.1", 9315)


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):)?([0-9]{1,5})", text.strip())
    if not match or int(match[3]) > 0xFFFF:
        raise InputError("write it as 127.0.0.1:9315, 0.0.0.0:9315 or [::1]:9315")
    return match[1] or match[2] or USUAL_ADDRESS[0], int(match[3])


def _wanted_port(session: Session) -> tuple[str | None, int | None]:
    given = session.settings.connection
    config = load_config(given.get("config"), usual=session.source == "fabric")
    return config.local_port(given.get("ca"), given.get("port"))


def _service_options(function: Callable[..., int]) -> Callable[..., int]:
    """What the exporter and the recorder read, how often, and what they hold it to."""
    seconds = partial(click.option, type=SECONDS, metavar="S", show_default=True)
    for option in (
        standard_options,
        flapping_option,
        phy_options(usual_seconds=300),
        click.option(
            "--inventory", is_flag=True, help="Also the switches' serial numbers, sensors, fans and supplies."
        ),
        seconds("--refresh", default="300", help="Between discoveries."),
        seconds("--interval", default="30", help="Between sweeps."),
    ):
        function = option(function)
    return function


def _recorder_arguments(
    session: Session,
    refresh: float,
    inventory: bool,
    phy_interval: float | None,
    plans: tuple[str, ...],
    accept: str | None,
    flapping: tuple[int, float] | None,
    **standards: Any,
) -> dict[str, Any]:
    options = audit_options(session, plans=(), accept=None, **standards)
    if flapping:
        options = replace(options, flap_count=flapping[0], flap_window=flapping[1])
    return {
        "options": options,
        "plans": plans,
        "accept": accept,
        "refresh": refresh,
        "inventory": inventory,
        "phy_interval": phy_interval,
    }


@click.command(cls=Command)
@click.argument("file", type=FILE)
@_service_options
@click.pass_obj
def record(session: Session, /, file: str, interval: float, **given: Any) -> int:
    """Keep the fabric's history in FILE until stopped.

    It sweeps and audits as the exporter does, but serves nothing. The SA's notices give each link's fall its exact
    time. It logs the audit's counts as they change, and stores no findings, so `audit --new` on the same file still
    tells of each.

    It outlasts the loss of its port, a failover, and a file that cannot be written for a while. If its own link falls,
    or most switches vanish at once, it counts the rest of the fabric as unread and not as down, for up to a week. It
    stops at the start, with status 3, if FILE is no history or another fabric's.

    SIGHUP rereads the plan and accept files, as does a change to them. SIGTERM stores the notices that are waiting.
    After SIGKILL those are lost, and the counters tell of their falls at the next start.

    \b
    Example: ibmad record history.db --demo --phy &
    """
    if session.settings.json or session.settings.csv:
        raise InputError("record prints nothing: `ibmad history` reads what it has kept")
    connect = partial(session.reconnect, progress=False)
    with Recorder(connect, history=file, tell=note, **_recorder_arguments(session, **given)) as recorder:
        _repeat(session, recorder, interval, f"recording in {file}")
    return 0


@click.command(cls=Command)
@click.option("--listen", type=Parsed("host:port", _address), help="Where to serve.  [default: 127.0.0.1:9315]")
@click.option("--once", is_flag=True, help="Sweep once, and print the metrics.")
@click.option("--output", type=OUTPUT, metavar="FILE", help="With --once: write them here, for a textfile collector.")
@click.option(
    "--label",
    "labels",
    type=Parsed("name=value", parse_label),
    multiple=True,
    help="Put it on every series, such as fabric=storage. Repeatable.",
)
@history_option
@click.option("--rcv-err-details", is_flag=True, help="Also PortRcvErrorDetails, at one more MAD a port.")
@_service_options
@click.pass_obj
def exporter(
    session: Session,
    /,
    listen: tuple[str, int] | None,
    once: bool,
    output: str | None,
    labels: tuple[tuple[str, str], ...],
    history_path: str | None,
    rcv_err_details: bool,
    interval: float,
    **given: Any,
) -> int:
    """Serve counters, links and audit findings to Prometheus.

    Sweeps keep their own clock, so a scrape adds no load to the fabric. No counter is ever cleared. The server has no
    authentication.

    The plan and accept files are read again when they change, and on SIGHUP. If one is broken or missing, the earlier
    one stays in force. With --history it also does the work of `ibmad record`.

    --once --output writes its file whole or not at all. With -C or -P, its series get the label local_port, so that
    several fabrics' files can share a folder. A single sweep cannot tell a stuck master, and knows of a host that is
    down only by --plan or --history.

    \b
    Example: ibmad exporter --once --demo
    """
    if given["flapping"] and history_path is None:
        raise InputError("--flapping needs a history: give --history FILE")
    if (listen and once) or (output and not once):
        raise InputError("give --listen, or else --once and perhaps --output")

    with Exporter(
        partial(session.reconnect, progress=once),
        history=history_path,
        error_details=rcv_err_details,
        labels=checked_labels(labels),
        textfile=once,
        notices=not once,
        wanted_port=_wanted_port(session),
        tell=None if once else note,
        **_recorder_arguments(session, **given),
    ) as source:
        if once:
            return _once(session, source, output)
        _serve(session, source, *(listen or USUAL_ADDRESS), interval)
    return 0


def _once(session: Session, source: Exporter, output: str | None) -> int:
    failures = source.sweep()
    if source.why_unwritten:
        failures = [*failures, Failure(FileError.kind, "", "", source.why_unwritten)]
    for remark in source.remarks:
        note(remark)
    if output:
        with atomic_file(output) as file:
            file.writelines(part.encode() for part in source.render())
    if session.settings.json:
        text = None if output else "".join(source.render())
        return session.report(failures, json=lambda: {"file": output, "metrics": text})
    if not output:
        for part in source.render():
            if not write(part):
                break
    return session.tell(failures)


def _serve(session: Session, source: Exporter, host: str, port: int, interval: float) -> None:
    from ibmad.watch.prometheus.server import serving

    with serving(source, host, port) as server:
        _repeat(session, source, interval, f"serving on {host}:{server.port}")


def _repeat(session: Session, recorder: Recorder, interval: float, doing: str) -> None:
    """Until SIGTERM or Ctrl-C. Says what cannot be read whenever that changes."""
    with suppress(KeyboardInterrupt):
        stop_on_sigterm()
        signal.signal(signal.SIGHUP, lambda *_: recorder.reread())
        collect_as_usual()
        note(f"{doing}, from a simulated fabric" if session.source == "simulated" else doing)
        told: list[str] = []
        found = 0, 0
        for failures in recorder.sweeps(interval):
            messages = [failure.message for failure in failures]
            if messages != told and not session.tell(failures):
                note("the sweep is whole again")
            told = messages
            counts = recorder.verdict.get("error", 0), recorder.verdict.get("warning", 0)
            if counts != found:
                note(f"the audit now finds {counted(counts[0], 'error')} and {counted(counts[1], 'warning')}")
            found = counts
    with suppress(KeyboardInterrupt):
        recorder.flush()
