"""--phy and --phy-interval, for the commands that watch."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ibmad import InputError
from ibmad_cli.options import SECONDS

SHARE_OF_INTERVAL = 0.5
"""How much of the time between two sweeps link quality may take."""


def phy_options(usual_seconds: float) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """The command gets `phy_interval`, which is None without --phy."""

    def decorate(function: Callable[..., int]) -> Callable[..., int]:
        @click.option("--phy", is_flag=True, help="Also bit error rates and optics, on a slower clock.")
        @click.option(
            "--phy-interval",
            type=SECONDS,
            metavar="S",
            help=f"Between readings of a port's link quality.  [default: {usual_seconds:g}]",
        )
        @wraps(function)
        def command(*args: Any, phy: bool, phy_interval: float | None, **given: Any) -> int:
            if phy_interval is not None and not phy:
                raise InputError("--phy-interval goes with --phy")
            if phy and phy_interval is None:
                phy_interval = usual_seconds
            return function(*args, phy_interval=phy_interval, **given)

        return command

    return decorate
