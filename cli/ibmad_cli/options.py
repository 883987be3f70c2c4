"""The options that every command takes, and the types of arguments."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from ibmad.errors import InputError
from ibmad.text import key_number, listed, number, suggestion
from ibmad_cli.output.streams import write


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """An argument that a function of the library parses."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except InputError as error:
            self.fail(f"{error}.", param, ctx)


def _seconds(text: str) -> float:
    text = text.strip().removesuffix("s")
    if not re.fullmatch(r"[0-9]{0,6}\.?[0-9]{1,6}", text) or not 0.1 <= float(text) <= 86400:
        raise InputError("give a number of seconds from 0.1 to 86400")
    return float(text)


def _time(text: str) -> float:
    from ibmad.history.times import parse_time  # off the start-up path

    return parse_time(text)


TIME = Parsed("time", _time)
SECONDS = Parsed("seconds", _seconds)
NUMBER = Parsed("number", number)
PORT = Parsed("port", lambda text: text if "/" in text else number(text))
"""A number, or a label, which the library looks up."""
KEY = Parsed("key", key_number)


class _File(click.ParamType):  # type: ignore[type-arg]
    """Tells the session of each file, so that it can keep outputs and inputs apart."""

    name = "path"

    def __init__(self, *, written: bool) -> None:
        self._written = written

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the name is empty.", param, ctx)
        if ctx and ctx.obj:
            (ctx.obj.outputs if self._written else ctx.obj.inputs).append(value)
        return value

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return click.Path().shell_complete(ctx, param, incomplete)


FILE = _File(written=False)
OUTPUT = _File(written=True)


def _store(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value is not None and value is not False and ctx.obj and param.name:
        ctx.obj.settings.set(param.name, value)


def _show_help(ctx: click.Context, param: click.Parameter, asked: bool) -> None:
    """click's own ends with status 1 on a closed pipe."""
    if asked and not ctx.resilient_parsing:
        write(ctx.get_help() + "\n")
        ctx.exit()


def printing_option(names: list[str], callback: Callable[..., None], summary: str) -> click.Option:
    """click's own --help and --version, like its Path, look for translations, which slows every start."""
    return click.Option(names, is_flag=True, is_eager=True, expose_value=False, callback=callback, help=summary)


_HELP = printing_option(["-h", "--help"], _show_help, "Show this message and exit.")


class _Common(click.Option):
    def __init__(self, *names: str, **traits: Any) -> None:
        super().__init__(names, expose_value=False, callback=_store, **traits)

    def handle_parse_result(
        self, ctx: click.Context, opts: Mapping[str, Any], args: list[str]
    ) -> tuple[Any, list[str]]:
        """None of them has a default, so there is no work for those that were not given."""
        if self.name not in opts:
            return None, args
        return super().handle_parse_result(ctx, opts, args)


COMMON = [
    _Common("--json", is_flag=True, help="Print one JSON object."),
    _Common("--csv", is_flag=True, help="Print a table as CSV."),
    _Common("--demo", is_flag=True, help="Use a small simulated cluster with planted faults."),
    _Common("--sim", type=FILE, metavar="FILE", help="Simulate the fabric in a dump or snapshot."),
    _Common(
        "--from", "saved", type=FILE, metavar="FILE", multiple=True, help="Use a saved fabric; repeat to add tables."
    ),
    _Common("--at", type=TIME, help="With a history as --from: the fabric as it was then."),
    _Common("-C", "--Ca", "--ca", "ca", metavar="NAME", help="The local adapter to use."),
    _Common("-P", "--Port", "--ca-port", "ca_port", type=NUMBER, help="The local port to use."),
    _Common("-G", "--Guid", "guid", is_flag=True, help="Read TARGET as a GUID."),
    _Common("-D", "--Direct", "direct", is_flag=True, help="Read TARGET as a directed route."),
    _Common("--walk", is_flag=True, help="Walk the fabric, and take no topology or name from the SA."),
    _Common("-t", "--timeout", type=NUMBER, metavar="MS", help="The wait for each try.  [default: 500]"),
    _Common("--retries", type=NUMBER, help="Tries after the first.  [default: 3]"),
    _Common("--p-key", type=NUMBER, help="The partition to use, if not the default one."),
    _Common("--gid-index", type=NUMBER, help="The local GID to send from, for a GID target."),
    _Common("-y", "--m-key", "--m_key", "m_key", type=KEY, help="The M_Key, or set IBMAD_M_KEY."),
    _Common("--sa-key", "--smkey", "sa_key", type=KEY, help="The SA's key, or set IBMAD_SA_KEY."),
    _Common("--pm-key", type=KEY, help="The PM_Key, or set IBMAD_PM_KEY."),
    _Common("--b-key", type=KEY, help="The B_Key, or set IBMAD_B_KEY."),
    _Common("--vs-key", type=KEY, help="The VS_Key, or set IBMAD_VS_KEY."),
    _Common("--cc-key", "--cckey", "cc_key", type=KEY, help="The CC_Key, or set IBMAD_CC_KEY."),
    _Common("--key-dir", type=FILE, metavar="DIR", help="OpenSM's folder with guid2mkey.  [default: its cache]"),
    _Common("--show-keys", is_flag=True, help="Do not hide keys in the output."),
    _Common("--node-name-map", type=FILE, metavar="FILE", help="Names to show, by node GUID."),
    _Common("--config", type=FILE, metavar="FILE", help="In place of the usual ibdiag.conf."),
    _Common("--stats", is_flag=True, help="Also show what was sent, and how it was answered."),
    _Common("--capture", type=OUTPUT, metavar="FILE", help="Write every MAD to a pcap file."),
]


class Command(click.Command):
    """Takes the common options, and lists them apart from its own."""

    allow_extra_args = True  # `parse_args` refuses them

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params = [*self.params, *COMMON]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click's own message repeats what is left over, which may be a key that lacks its option."""
        extra = super().parse_args(ctx, args)
        if extra and not isinstance(self, click.Group) and not ctx.resilient_parsing:
            shown = ["a number" if re.search(r"(^|=)([0-9]|[0-9a-fA-F]+$)", word) else repr(word) for word in extra]
            ctx.fail(f"too many arguments: there is no place for {listed(shown)}.")
        return extra

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.obj and not isinstance(self, click.Group):
            ctx.obj.guard_files(reads_stdin="-" in ctx.params.values())
        return super().invoke(ctx)

    def get_short_help_str(self, limit: int = 45) -> str:
        """The whole first sentence: a list of commands wraps it, where click would cut it."""
        return super().get_short_help_str(200)

    def get_help_option(self, ctx: click.Context) -> click.Option | None:
        return _HELP

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, common in (("Options", False), ("Common options", True)):
            options = (param for param in self.get_params(ctx) if isinstance(param, click.Option))
            params = (option for option in options if isinstance(option, _Common) == common)
            with formatter.section(title):
                formatter.write_dl([record for param in params if (record := param.get_help_record(ctx))])


class CommandGroup(Command, click.Group):
    command_class = Command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (names := self.list_commands(ctx)) and not ctx.resilient_parsing:
            raise click.ClickException(f"there is no command {args[0][:40]!r}. {suggestion(args[0], names)}")
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)


def among(names: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion, in any letter case."""
    return lambda ctx, param, start: [name for name in names if name.lower().startswith(start.lower())]


def change_options(function: Callable[..., int]) -> Callable[..., int]:
    """For every command that changes the fabric."""
    function = click.option("--yes", is_flag=True, help="Do not ask.")(function)
    return click.option("--dry-run", is_flag=True, help="Show the change, and stop.")(function)


def host_options(function: Callable[..., int]) -> Callable[..., int]:
    """--hosts and --job. The command gets `hosts`: a list of names, or None if neither is given."""

    def choose(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str] | None:
        job = ctx.meta.get("job")
        if ctx.resilient_parsing or (text is None and job is None):
            return None
        if text is None:
            from ibmad.connection.slurm import job_hosts  # off the start-up path

            return job_hosts(str(job))
        if job is not None:
            raise InputError("give --hosts or --job, not both")
        from ibmad.fabric.names.lists import expand  # off the start-up path

        ctx.obj.hosts = names = expand(text)
        return names

    function = click.option(
        "--job",
        metavar="ID",
        is_eager=True,
        expose_value=False,
        callback=lambda ctx, param, job: ctx.meta.update(job=job),
        help="Only the hosts of this Slurm job.",
    )(function)
    return click.option("--hosts", metavar="LIST", callback=choose, help="Only these, as in gpu[001-016].")(function)
