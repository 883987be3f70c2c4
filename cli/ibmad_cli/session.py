"""One run of the command: its settings, its connection, and how it reports."""

from __future__ import annotations

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

import ibmad
from ibmad import Connection, Fabric, Failure, IbmadError, InputError, MadError, Target
from ibmad.connection.opening import KEY_CLASSES, files_read, load_names, stored_keys
from ibmad.engine.stats import ClassStats, Stats
from ibmad.errors import LocalPortError, NotFoundError
from ibmad.fabric.model import Source
from ibmad.formats.files import STDOUT, check_outputs, descriptor_of, is_history
from ibmad.text import LONG_NUMBER, counted, guid_text, is_number, listed, number, printable
from ibmad.transport import Address
from ibmad_cli.options import COMMON, KEY
from ibmad_cli.output.streams import Table, joined, note, status_line, write, write_aside

if TYPE_CHECKING:
    from ibmad.history.moments import Moment

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.2


class Watcher:
    def __init__(self) -> None:
        self.connection: Connection | None = None
        self._started = self._due = 0.0

    def watch(self, connection: Connection, *, progress: bool) -> None:
        self.connection = connection
        if progress and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            self._started = time.monotonic()
            self._due = self._started + QUIET_SECONDS
            connection.engine.on_tick = self._draw

    def _draw(self) -> None:
        now = time.monotonic()
        if self.connection and now >= self._due:
            self._due = now + REDRAW_SECONDS
            sent, flying = self.connection.stats.sent, len(self.connection.engine.in_flight())
            status_line.show(f"ibmad: {now - self._started:.0f} s, {sent:,} MADs sent, {flying} in flight")

    def listen(self) -> None:
        """From the main thread."""
        signal.signal(signal.SIGUSR1, lambda *_: self._dump())
        signal.siginterrupt(signal.SIGUSR1, False)  # a C library's interrupted read or write would fail the command

    def _dump(self) -> None:
        lines = _state_lines(self.connection) if self.connection else ["ibmad: no port is open"]
        with suppress(OSError):  # not through sys.stderr, which the signal may have interrupted
            os.write(2, "\n".join(["", *lines, ""]).encode())


def _state_lines(connection: Connection) -> Iterator[str]:
    flying = sorted(connection.engine.in_flight(), key=lambda request: -request.age)
    yield from stats_lines(connection.stats)
    yield f"{counted(len(flying), 'request')} in flight"
    if flying:
        rows = [[_target(r.target), r.attribute, round(r.age * 1000), r.attempt] for r in flying]
        yield from Table(("target", "attribute", "age_ms", "attempt"), rows).lines(sys.stderr)


def _target(address: Address) -> str:
    return f"{address} ({guid_text(address.guid)})" if address.guid else str(address)


def stats_lines(stats: Stats) -> Iterator[str]:
    rows = [
        [
            name,
            *(getattr(counts, column) for column in ClassStats.COUNTS),
            *(None if seconds is None else round(seconds * 1000, 2) for seconds in counts.response_times().values()),
        ]
        for name, counts in stats.classes.items()
    ]
    yield from Table(("class", *ClassStats.COUNTS, "least_ms", "mean_ms", "greatest_ms"), rows).lines(sys.stderr)
    yield f"most in flight: {stats.peak['smp']} SMPs, {stats.peak['gmp']} other MADs"
    for seconds, address in stats.slowest:
        yield f"slowest: {seconds * 1000:.2f} ms at {_target(address)}"


SCHEMA = 1
UNKNOWN = 3
FAILURES_SHOWN = 20


class Settings:
    """The common options."""

    json = csv = guid = direct = stats = False
    saved: tuple[str, ...] = ()
    at: float | None = None
    """None again once a history has taken it."""

    def __init__(self) -> None:
        self.connection: dict[str, Any] = {}
        """Those that are arguments of ibmad.connect."""

    def set(self, name: str, value: Any) -> None:
        if name == "saved":
            self.saved += value
        elif name in ("json", "csv", "guid", "direct", "stats", "at"):
            setattr(self, name, value)
        else:
            self.connection[{"ca_port": "port", "timeout": "timeout_ms"}.get(name, name)] = value

    @property
    def show_keys(self) -> bool:
        return "show_keys" in self.connection


class Session:
    def __init__(self) -> None:
        self.settings = Settings()
        self.connection: Connection | None = None
        self._capture: ibmad.CaptureFile | None = None
        self.watcher = Watcher()
        self._via = self._origin = ""
        self.from_file = False
        self._moments: list[tuple[str, Moment]] = []
        """The readings that were taken from histories."""
        self._demo_history: str | None = None
        self.args: list[str] = []
        self.hosts: list[str] = []
        self.manager_hosts: list[str] = []
        """What --hosts and --expect-sm name."""
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.streams = ExitStack()
        """Undoes the diversion of standard output, and removes the demo's history."""

    def guard_files(self, *, reads_stdin: bool) -> None:
        """No output may overwrite an input. One that goes to standard output has it to itself."""
        if not self.outputs:
            return
        from ibmad.formats.rules import USUAL_THRESHOLDS  # off the start-up path

        inputs = [*self.inputs, *files_read(key_dir=self.settings.connection.get("key_dir")), USUAL_THRESHOLDS]
        if reads_stdin:
            inputs.append("/dev/stdin")
        check_outputs(self.outputs, inputs)
        if STDOUT in map(descriptor_of, self.outputs):
            self.streams.enter_context(redirect_stdout(sys.stderr))

    @property
    def source(self) -> Source:
        if self.from_file:
            return "file"
        return "simulated" if self.settings.connection.keys() & {"demo", "sim"} else "fabric"

    def connect(self, *, progress: bool = True) -> Connection:
        if self.connection is None:
            settings = self.settings
            self._check_form()
            if settings.saved:
                raise InputError(
                    "--from goes with discover, links, nodes, plan, inventory, cable, routes, shape, sm, "
                    "impact, partitions, multicast, trace and audit; --sim simulates one"
                )
            if is_history(simulated := settings.connection.get("sim", "")) and "at" not in settings.connection:
                settings.connection["at"] = self.choose_reading(simulated, self.take_at())
            self.refuse_unused_at()
            self.connection = ibmad.connect(**settings.connection)
            self._via = str(self.connection.local_port)
            self.watcher.watch(self.connection, progress=progress)
            self._check_host_names()
        return self.connection

    def reconnect(self, *, progress: bool) -> Connection:
        """A new connection each time. They all add to one capture."""
        given = self.settings.connection
        if isinstance(given.get("capture"), str):
            self._capture = given["capture"] = ibmad.CaptureFile(given["capture"], show_keys=self.settings.show_keys)
        self.connection = None
        return self.connect(progress=progress)

    def _check_form(self) -> None:
        if self.settings.json and self.settings.csv:
            raise InputError("choose --json or --csv, not both")

    def _stray_keys(self) -> StrayKeys:

        if self.connection:
            return StrayKeys(self.args, self.connection.engine.keys.values())
        given = self.settings.connection
        with suppress(IbmadError):  # it may be the very error that is being told
            return StrayKeys(self.args, stored_keys(given.get("config"), given.get("key_dir")).values())
        return StrayKeys(self.args)

    def _check_host_names(self) -> None:
        if self.hosts or self.manager_hosts:
            self._stray_keys().refuse_among(self.hosts, self.manager_hosts)

    def history_to_read(self, path: str | None) -> str | None:
        """The history that was named or, with --demo, a month of the demo's that lasts for this run."""
        if path is not None or "demo" not in self.settings.connection:
            return path
        if self._demo_history is None:
            from tempfile import TemporaryDirectory  # off the start-up path

            from ibmad.connection.demo_month import demo_history

            self._demo_history = os.path.join(self.streams.enter_context(TemporaryDirectory()), "demo.db")
            demo_history(self._demo_history).close()
        return self._demo_history

    def note_simulated_file(self) -> None:
        self._origin = "from the history of a simulated fabric, not real hardware"

    def take_at(self) -> float | None:
        at, self.settings.at = self.settings.at, None
        return at

    def refuse_unused_at(self) -> None:
        if self.settings.at is not None:
            raise InputError("--at goes with a history as --from, --sim or --baseline, in a command that takes those")

    def name_of(self, path: str) -> str:
        return "the demo's history" if path == self._demo_history else path

    def choose_reading(self, history: str, at: float | None) -> float:
        """The time of the reading that stands for `at`. The output will tell of it."""
        from ibmad.history.moments import moment_in  # off the start-up path

        found = moment_in(history, at)
        self._moments.append((self.name_of(history), found))
        return found.time

    def load(self, *paths: str, at: float | None = None) -> Fabric:
        """A saved fabric, with the node-name map's names. A history takes --at, unless that is --from's or --sim's."""
        from ibmad.history.moments import read_fabric  # off the start-up path

        if is_history(paths[0]):
            if at is None and not self.settings.saved and not is_history(self.settings.connection.get("sim", "")):
                at = self.take_at()
            at = self.choose_reading(paths[0], at)
        fabric = read_fabric(*paths, at=at)
        fabric.rename(load_names(self.settings.connection.get("node_name_map")))
        return fabric

    def saved_fabric(self) -> Fabric | None:
        """The one that --from names, or the demo as it was --at a time."""
        settings = self.settings
        if settings.saved and self.source == "simulated":
            raise InputError("choose one of --from, --sim and --demo")
        if settings.at is not None and (demo := self.history_to_read(None)):
            settings.saved = (demo,)
        if not settings.saved:
            return None
        self._check_form()
        self._check_host_names()
        self.from_file = True
        fabric = self.load(*settings.saved, at=self.take_at())
        self._origin = f"from {listed(list(map(self.name_of, settings.saved)), 3)}"
        if fabric.taken_from == "simulated":
            self._origin += ", a simulated fabric"
        return fabric

    def topology(self) -> Fabric:
        return self.saved_fabric() or self.connect().discover()

    def close(self) -> None:
        status_line.clear()
        if self.connection:
            if self.settings.stats and not self.settings.json:
                write_aside(joined(stats_lines(self.connection.stats), sys.stderr))
            self.connection.close()
        if self._capture:
            self._capture.close()

    def target(self, text: str) -> Target:
        if self.settings.guid:
            return Target.parse(text, "guid")
        if self.settings.direct:
            return Target.parse(text, "route")
        return Target.parse(text)

    def confirm(self, preview: Iterable[str], question: str, *, yes: bool, dry_run: bool) -> bool:
        """Show a change. Returns False for a dry run, and raises if the answer is not yes."""
        if self.settings.json or self.settings.csv:
            shown = write_aside(joined(preview, sys.stderr))
        else:
            shown = write(joined(preview))
        if dry_run or yes:
            return not dry_run
        try:
            if shown and click.confirm(question, err=True):
                return True
        except (click.Abort, OSError):
            write_aside("\n")
        raise IbmadError("nothing was changed: answer yes, or give --yes")

    @property
    def provenance(self) -> str:
        origin = f"via {self._via}" if self._via else self._origin
        if self.source == "simulated":
            origin = "simulated fabric, not real hardware"
        if (
            self.settings.saved
            and self._origin
            and [name for name, _ in self._moments] == list(map(self.name_of, self.settings.saved))
        ):
            return printable(f"{origin}, {self._moments[0][1]}")
        return printable("; ".join(filter(None, [origin, *(f"{name} {found}" for name, found in self._moments)])))

    def report(
        self,
        failures: Sequence[Failure] = (),
        *,
        json: Callable[[], dict[str, Any]],
        text: Callable[[], Iterable[str]] | None = None,
        table: Callable[[], Table] | None = None,
        list_failures: bool = True,
    ) -> int:
        """Print the result in the form that was asked for, and return the exit status that its failures give."""
        if self.settings.json:
            self.print_json(json(), failures)
        elif self.settings.csv and table:
            from ibmad.formats.spreadsheet import format_csv

            header, rows = table()
            write(format_csv([header, *rows]))
            if self.provenance:
                note(self.provenance)
        else:
            lines: list[str] = []
            if text:
                lines += text()
            elif table:
                lines += table().lines()
            if self.provenance:
                lines.append(f"# {self.provenance}")
            write(joined(lines))
        if list_failures:
            self.tell(failures)
        return UNKNOWN if failures else 0

    def tell(self, failures: Sequence[Failure]) -> int:
        for failure in failures[:FAILURES_SHOWN]:
            note(self._message(failure))
        if len(failures) > FAILURES_SHOWN:
            note(f"and {counted(len(failures) - FAILURES_SHOWN, 'more failure')}; --json lists them all")
        return UNKNOWN if failures else 0

    def _message(self, failure: Failure) -> str:
        """Whoever typed a whole name reads it back as it was typed."""
        from ibmad.fabric.short_names import shorten  # off the start-up path

        message = self._stray_keys().hide(failure).message
        if any("MF0;" in arg for arg in self.args):
            return message
        return shorten(message)

    def print_json(self, payload: dict[str, Any], failures: Sequence[Failure], *, one_line: bool = False) -> bool:

        hidden = map(self._stray_keys().hide, failures) if failures else ()
        envelope: dict[str, Any] = {
            "schema": SCHEMA,
            "source": self.source,
            "local_port": self._via or None,
            "complete": not failures,
            "failures": [failure.to_json() for failure in hidden],
        }
        if self._moments:
            envelope["readings"] = [{"history": name, **found._asdict()} for name, found in self._moments]
        if self.settings.stats and self.connection:
            envelope["stats"] = self.connection.stats.to_json()
        indent = 2 if sys.stdout.isatty() and not one_line else None
        return write(json_text(envelope | payload, indent) + "\n")

    def abort(self, error: IbmadError) -> None:
        """Report an error that ended the command."""
        failure = Failure.of(error) if isinstance(error, MadError) else Failure(error.kind, "", "", str(error))
        if self.settings.json:
            with suppress(IbmadError):  # an output that cannot be written must not hide the error
                self.print_json({}, [failure])
        message = self._message(failure)
        note(f"{message} ({self.provenance})" if isinstance(error, MadError) and self.provenance else message)


_LONG_NUMBER = rf"(?ai)(?:^|^-.*?)({LONG_NUMBER})$"
"""It may be joined to an option."""
_NO_NAME = r"(?ai)0x[0-9a-f]{5,}|[0-9]{10,}|[0-9a-f]{15,16}"
"""Hosts may be named by a serial number or a MAC address, but hardly like this."""
_KEY_OPTIONS = frozenset(name for option in COMMON if option.type is KEY for name in option.opts)
_NO_SECRETS = frozenset({0, 1})
"""No key, and OpenSM's default for the SA."""


class StrayKeys:
    """Those words of a command line that may be keys: long numbers, and any that is one of the keys in use."""

    def __init__(self, args: list[str], keys: Iterable[int] = ()) -> None:
        typed = [os.environ.get(f"IBMAD_{name.upper()}", "") for name in KEY_CLASSES]
        self._long: list[tuple[int, str]] = []
        others = []
        for position, word, is_key in _words(args):
            if match := re.search(_LONG_NUMBER, word):
                self._long.append((position, match[1]))
            if is_key:
                typed.append(word)
            else:
                others.append((position, word))
        self._keys = frozenset((*keys, *map(number, filter(is_number, typed)))) - _NO_SECRETS
        self._known = [(position, word) for position, word in others if self._is_key(word)]

    def _is_key(self, word: str) -> bool:
        return not self._keys.isdisjoint(_values(word))

    def hide(self, failure: Failure) -> Failure:
        """Where such a word was of no use, the failure gives its position in place of its value."""
        in_target = in_reason = self._known
        if failure.kind in (InputError.kind, LocalPortError.kind):
            in_target = in_reason = self._known + self._long
        elif failure.kind == NotFoundError.kind:
            # Nothing tells a key from a GUID that no node has. The GUIDs in the reason come from the fabric.
            in_target = self._known + self._long
        target, reason = _hide(failure.target, in_target, self._keys), _hide(failure.reason, in_reason, self._keys)
        return failure._replace(target=target, reason=reason)

    def refuse_among(self, hosts: list[str], names_or_guids: list[str]) -> None:
        """A name that is not found would become a finding, and so go into every kind of report."""
        for name in (*hosts, *names_or_guids):
            if self._is_key(name):
                raise InputError(f"{name} is a key, and not a host's name")
        for name in hosts:
            if re.fullmatch(_NO_NAME, name):
                raise InputError(f"{name} is a number, and not a host's name")


def _words(args: list[str]) -> Iterator[tuple[int, str, bool]]:
    """Each part of each argument, with its position, and whether it stands where a key belongs."""
    before = ""
    for position, arg in enumerate(args, 1):
        is_label = re.match(r"[0-9]+/", arg)  # and not a path
        for word in re.split(r"[\s,=/]+" if is_label else r"[\s,=]+", arg):
            if re.fullmatch(r"-[a-zA-Z][0-9]\w*", word):
                before, word = word[:2], word[2:]
            yield position, word, before in _KEY_OPTIONS
            before = word


def _values(word: str) -> list[int]:
    """A long word may be hex that lacks its 0x."""
    values = [number(word)] if is_number(word) else []
    if len(word) > 5 and is_number(f"0x{word}"):
        values.append(int(word, 16))
    return values


def _hide(text: str, words: list[tuple[int, str]], keys: frozenset[int]) -> str:
    """Each word as it was typed, and as a message would print its value."""
    for position, word in words:
        values = [value for value in _values(word) if value > 0xFFFF or value in keys]
        printed = [rf"\b(?:0x0*{value:x}|{value})\b" for value in values]
        typed = rf"{word}\b" if len(word) > 5 else rf"\b{word}\b"
        pattern = rf"(?<!<argument )(?:{'|'.join([*printed, typed])})"
        text = re.sub(pattern, f"<argument {position}>", text, flags=re.IGNORECASE)
    return text


MANY_ROWS = 2000
"""From so many objects on, msgspec saves more time than it takes to import. On bare strings it saves little."""


def json_text(document: dict[str, Any], indent: int | None = None) -> str:
    lists = [value for value in document.values() if isinstance(value, list) and value]
    rows = sum(len(each) for each in lists if isinstance(each[0], dict))
    if rows >= MANY_ROWS:
        import msgspec

        # msgspec escapes nothing beyond ASCII's first controls, and refuses lone surrogates.
        with suppress(UnicodeEncodeError):
            data = msgspec.json.encode(document)
            if data.isascii() and b"\x7f" not in data:
                return msgspec.json.format(data, indent=indent or 0).decode()
    import json  # text output never needs it

    return json.dumps(document, indent=indent, check_circular=False)
