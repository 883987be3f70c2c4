"""An option for each facet that is read only when asked for."""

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
        return function(*args, asked=asked, **given)

    decorated: Callable[..., int] = command
    for facet in reversed(optional):
        option = click.option(f"--{facet.name}", f"facet_{facet.identifier}", is_flag=True, help=facet.option)
        decorated = option(decorated)
    return decorated
