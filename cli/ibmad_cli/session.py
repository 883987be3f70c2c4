"""One run of the command: its settings, its connection, and how it reports."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

import ibmad
from ibmad import Connection, Failure, IbmadError, InputError, Limits, MadError, Target
from ibmad.fabric.model import Source
from ibmad.fabric.targets import Form
from ibmad.text import counted
from ibmad_cli.options import KEY
from ibmad_cli.output import Table, note, write

SCHEMA = 1
UNKNOWN = 3
FAILURES_SHOWN = 20


class Settings:
    """The common options."""

    json = csv = demo = guid = direct = show_keys = False
    sim: str | None = None
    ca: str | None = None
    node_name_map: str | None = None
    ca_port: int | None = None
    timeout: int | None = None
    retries: int | None = None
    p_key = 0
    m_key: int | None = None
    b_key: int | None = None

    def key(self, name: str) -> int | None:
        """The environment keeps a key out of the process list."""
        variable = f"IBMAD_{name.upper()}"
        if (given := getattr(self, name)) is not None or not os.environ.get(variable):
            return given  # type: ignore[no-any-return]
        try:
            return KEY.convert(os.environ[variable], None, None)  # type: ignore[no-any-return]
        except click.BadParameter as error:
            raise InputError(f"{variable}: {error.message}") from None


class Session:
    def __init__(self) -> None:
        self.settings = Settings()
        self._connection: Connection | None = None
        self._via = ""

    @property
    def source(self) -> Source:
        return "simulated" if self.settings.demo or self.settings.sim else "fabric"

    def connect(self) -> Connection:
        if self._connection is None:
            s = self.settings
            if s.json and s.csv:
                raise InputError("choose --json or --csv, not both")
            given = {"timeout_ms": s.timeout, "retries": s.retries}
            self._connection = ibmad.connect(
                s.ca,
                s.ca_port,
                demo=s.demo,
                sim=s.sim,
                limits=Limits(**{name: value for name, value in given.items() if value is not None}),
                p_key=s.p_key,
                m_key=s.key("m_key"),
                b_key=s.key("b_key"),
                node_name_map=s.node_name_map,
            )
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
