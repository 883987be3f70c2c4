"""The benchmark's sweep leaves out no command and no library call."""

import inspect

import click

import ibmad
from benchmarks.corner_cases import CALLS, COMMANDS, NOT_TIMED
from ibmad_cli.main import cli


def commands(group, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name))


def test_every_command_is_timed():
    absent = {name for name in commands(cli) if not any(f"{line} ".startswith(f"{name} ") for line in COMMANDS)}
    assert absent - NOT_TIMED.keys() == set()


def test_every_library_call_is_timed():
    functions = {name for name in ibmad.__all__ if inspect.isfunction(getattr(ibmad, name))}
    methods = {name for name, _ in inspect.getmembers(ibmad.Connection, inspect.isfunction) if name[0] != "_"}
    timed = {name for names in CALLS for name in names.split(", ")}
    assert (functions | methods) - timed - NOT_TIMED.keys() == set()
