"""One run of the command: its settings, its connection, and how it reports."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

import ibmad
from ibmad import Connection, Failure, IbmadError, InputError, MadError, Target
from ibmad.fabric.model import Source
from ibmad.fabric.targets import Form
from ibmad.text import counted
from ibmad_cli.output import Table, note, write

SCHEMA = 1
UNKNOWN = 3
FAILURES_SHOWN = 20


class Settings:
    """The common options."""

    json = csv = guid = direct = False

    def __init__(self) -> None:
        self.connection: dict[str, Any] = {}
        """Those that are arguments of ibmad.connect."""

    def set(self, name: str, value: Any) -> None:
        if name in ("json", "csv", "guid", "direct"):
            setattr(self, name, value)
        else:
            self.connection[{"ca_port": "port", "timeout": "timeout_ms"}.get(name, name)] = value

    @property
    def show_keys(self) -> bool:
        return "show_keys" in self.connection


class Session:
    def __init__(self) -> None:
        self.settings = Settings()
        self._connection: Connection | None = None
        self._via = ""
        self.from_file = False

    @property
    def source(self) -> Source:
        if self.from_file:
            return "file"
        return "simulated" if self.settings.connection.keys() & {"demo", "sim"} else "fabric"

    def connect(self) -> Connection:
        if self._connection is None:
            settings = self.settings
            if settings.json and settings.csv:
                raise InputError("choose --json or --csv, not both")
            self._connection = ibmad.connect(**settings.connection)
            self._via = str(self._connection.local_port)
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def target(self, text: str) -> Target:
        form: Form | None = "guid" if self.settings.guid else "route" if self.settings.direct else None
        return Target.parse(text, form)

    def confirm(self, preview: Iterable[str], question: str, *, yes: bool, dry_run: bool) -> bool:
        """Show a change. Returns False for a dry run, and raises if the answer is not yes."""
        click.echo("\n".join(preview), err=self.settings.json)
        if dry_run or yes:
            return not dry_run
        try:
            if click.confirm(question, err=True):
                return True
        except click.Abort:
            click.echo(err=True)
        raise IbmadError("nothing was changed: answer yes, or give --yes")

    @property
    def provenance(self) -> str:
        if self.source == "simulated":
            return "simulated fabric, not real hardware"
        return f"via {self._via}" if self._via else ""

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
            lines = list(text() if text else table().lines() if table else ())
            write("\n".join([*lines, *([f"# {self.provenance}"] if self.provenance else []), ""]))
        if list_failures:
            for failure in failures[:FAILURES_SHOWN]:
                note(failure.message)
            if len(failures) > FAILURES_SHOWN:
                note(f"and {counted(len(failures) - FAILURES_SHOWN, 'more failure')}; --json lists them all")
        return UNKNOWN if failures else 0

    def print_json(self, payload: dict[str, Any], failures: Sequence[Failure], *, one_line: bool = False) -> bool:
        import json

        envelope = {
            "schema": SCHEMA,
            "source": self.source,
            "local_port": self._via or None,
            "complete": not failures,
            "failures": [failure.to_json() for failure in failures],
        }
        indent = 2 if sys.stdout.isatty() and not one_line else None
        return write(json.dumps(envelope | payload, indent=indent, check_circular=False) + "\n")

    def abort(self, error: IbmadError) -> None:
        """Report an error that ended the command."""
        failure = Failure.of(error) if isinstance(error, MadError) else Failure(error.kind, "", "", str(error))
        if self.settings.json:
            self.print_json({}, [failure])
        note(f"{error} ({self.provenance})" if isinstance(error, MadError) and self.provenance else str(error))
