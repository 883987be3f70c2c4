"""An option for each facet that is read only when asked for, and --full for them all."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ibmad import facets


def facet_options(function: Callable[..., int]) -> Callable[..., int]:
    """The command gets the facets whose options were given as `asked`."""
    optional = list(facets.optional())

    @wraps(function)
    def command(*args: Any, **given: Any) -> int:
        asked = [facet for facet in optional if given.pop(f"facet_{facet.identifier}")]
        if given.pop("full"):
            asked = list(optional)
        return function(*args, asked=asked, **given)

    full = click.option("--full", is_flag=True, help="Every facet: all that the options above add.")
    decorated: Callable[..., int] = full(command)
    for facet in reversed(optional):
        option = click.option(f"--{facet.name}", f"facet_{facet.identifier}", is_flag=True, help=facet.option)
        decorated = option(decorated)
    return decorated
