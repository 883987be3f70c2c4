"""A man page for every command and subcommand, and one for the checks.

What follows a form feed in a command's docstring is left out of --help, and stands only in its man page. There a
paragraph in capitals is a heading. As in --help, a paragraph after a backspace keeps its lines.
"""

import re
import tomllib
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path

import click
from click_man.man import ManPage

import ibmad
from ibmad_cli.main import cli
from ibmad_cli.options import COMMON
from reference import checks

JSON_KEYS: dict[str, str] = tomllib.loads(Path(__file__).with_name("json_keys.toml").read_text(encoding="utf-8"))
SHARED = """
EXIT STATUS

0 if all was read and nothing found, 1 for warnings or changes, 2 for errors found, and 3 if something could not be
read or done.

COMMON OPTIONS

ibmad(1) explains targets, keys, the output and these options: {common}.
"""
# roff would turn these into typographer's signs, which a shell does not take.
_LITERAL = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"})


def contexts(parent: click.Context | None = None) -> Iterator[click.Context]:
    """The context of `ibmad` and of each command below it."""
    ctx = parent or click.Context(cli, info_name="ibmad")
    yield ctx
    for name, command in _subcommands(ctx).items():
        yield from contexts(click.Context(command, info_name=name, parent=ctx))


def _subcommands(ctx: click.Context) -> dict[str, click.Command]:
    if not isinstance(group := ctx.command, click.Group):
        return {}
    return {name: command for name in group.list_commands(ctx) if (command := group.get_command(ctx, name))}


def _roff(text: str) -> str:
    paragraphs = []
    for paragraph in re.split(r"\n\s*\n|\f", text.translate(_LITERAL)):
        paragraph = re.sub(r"^\.", r"\\&.", paragraph.strip("\n"), flags=re.MULTILINE)
        if re.fullmatch(r"[A-Z ]+", paragraph):
            paragraphs.append(f".SH {paragraph}")
        elif paragraph.startswith("\\- "):
            paragraphs += (".IP \\(bu 2\n" + " ".join(item.split()) for item in f"\n{paragraph}".split("\n\\- ")[1:])
        elif paragraph.startswith(("\b", "  ")):
            paragraphs.append(f".PP\n.nf\n{paragraph.removeprefix(chr(8)).lstrip(chr(10))}\n.fi")
        elif paragraph:
            paragraphs.append(".PP\n" + " ".join(paragraph.split()))
    return re.sub(r"^\.PP\n|(\.SH .*\n)\.PP\n", r"\1", "\n".join(paragraphs))


def _page(name: str, summary: str, description: str) -> ManPage:
    page = ManPage(name)
    page.version = ibmad.__version__
    page.short_help = summary.translate(_LITERAL)
    page.description = _roff(description)
    return page


def _command(ctx: click.Context) -> str:
    command = ctx.command
    page = _page(
        ctx.command_path, command.get_short_help_str(), f"{cleandoc(command.help or '')}\n\n{command.epilog or ''}"
    )
    page.synopsis = " ".join(command.collect_usage_pieces(ctx))
    options = [each for each in command.get_params(ctx) if isinstance(each, click.Option)]
    records = [each.get_help_record(ctx) for each in options if each not in COMMON or not ctx.parent]
    page.options = [(names, _roff(text)) for names, text in filter(None, records)]
    below = _subcommands(ctx)
    rest = ""
    if below:
        listed = (f"{_name(ctx)}-{name}(1): {each.get_short_help_str()}" for name, each in below.items())
        rest += "\n\nCOMMANDS\n\n" + "\n\n".join(listed)
    if keys := JSON_KEYS.get(_name(ctx).removeprefix("ibmad-")):
        rest += f"\n\nJSON\n\n{keys}"
    if ctx.parent:
        common = [next(name for name in option.opts if name.startswith("--")) for option in COMMON]
        rest += "\n" + SHARED.format(common=", ".join(common))
    return _plain(f"{page}{_roff(rest)}\n")


def _name(ctx: click.Context) -> str:
    return ctx.command_path.replace(" ", "-")


def _plain(page: str) -> str:
    """Neither stretch lines nor break words, since most long words are options and keys."""
    return page.replace("\n", "\n.ad l\n.nh\n", 1)


def pages() -> dict[str, str]:
    """Each file's text, by its path."""
    found = {f"man1/{_name(ctx)}.1": _command(ctx) for ctx in contexts()}
    listing = _page("ibmad checks", checks.SUMMARY, checks.SUMMARY)
    listing.command, listing.synopsis = "ibmad-checks", "(run by ibmad audit, which takes their names after --skip)"
    sections = "".join(
        f".SS {names.translate(_LITERAL)}\n{_roff(text)}\n" for names, text in checks.described().items()
    )
    return found | {"man1/ibmad-checks.1": _plain(f"{listing}{sections}")}
