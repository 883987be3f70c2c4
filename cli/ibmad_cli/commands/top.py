"""top."""

from __future__ import annotations

import sys
from contextlib import suppress

import click

from ibmad import InputError
from ibmad.fabric.ber_limits import BerLimits
from ibmad.watch.cables import ORDERS, cable_rates, ranked
from ibmad.watch.monitor import Monitor
from ibmad.watch.quality import QualityWatch
from ibmad_cli.ber_option import ber_limit_option
from ibmad_cli.options import SECONDS, Command, host_options
from ibmad_cli.output import note
from ibmad_cli.pace import ONLY_SAMPLES, beats, listening, stop_on_sigterm
from ibmad_cli.phy_options import SHARE_OF_INTERVAL, phy_options
from ibmad_cli.session import UNKNOWN, Session


@click.command(cls=Command)
@click.option("--interval", type=SECONDS, default="2", metavar="S", show_default=True, help="Between sweeps.")
@click.option("--refresh", type=SECONDS, default="300", metavar="S", show_default=True, help="Between discoveries.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after so many sets of rates.")
@click.option("--sort", "order", type=click.Choice(list(ORDERS)), help="[default: traffic; with --phy, ber]")
@click.option(
    "--filter", "words", default="", metavar="WORDS", help="Only cables whose ends have these in their names."
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first so many cables.")
@phy_options(usual_seconds=60)
@ber_limit_option
@host_options
@click.pass_obj
def top(
    session: Session,
    interval: float,
    refresh: float,
    count: int | None,
    order: str | None,
    words: str,
    limit: int | None,
    phy_interval: float | None,
    ber_limits: tuple[str, ...],
    hosts: list[str] | None,
) -> int:
    """Watch the busiest, most congested and most faulty cables.

    Keys: t, w, e, d and b sort by traffic, wait, errors, downs and BER; / filters; q quits. When piped, it prints
    a line of JSON for each sweep. No counter is ever cleared.

    \b
    Example: ibmad top --demo --count 1
    """
    if session.settings.csv:
        raise InputError("top prints JSON lines; for a table, use portcounters --all --interval S --csv")
    if phy_interval is None and (order == "ber" or ber_limits):
        raise InputError("--sort ber and --ber-limit go with --phy")
    quality = None if phy_interval is None else QualityWatch(phy_interval, BerLimits(ber_limits))
    order = order or ("ber" if quality else "traffic")
    monitor = Monitor(session.connect(progress=False), refresh=refresh, hosts=hosts, quality=quality, notices=True)
    if monitor.why_polling:
        note(f"{ONLY_SAMPLES}: {monitor.why_polling}")
    most = None if count is None else count + 1  # the first sweep gives no rates
    status = 0

    def read_quality(beat: int) -> None:
        """For the next sample. A run with --count may end soon, so it gives every port its turn at once."""
        if most is None:
            monitor.read_quality(interval * SHARE_OF_INTERVAL)
        elif beat + 1 < most:
            monitor.read_quality()

    stop_on_sigterm()
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not session.settings.json:
            from ibmad_cli.screen import Screen

            with Screen(session, order, words, limit, stays=count is not None, phy=quality is not None) as screen:
                for beat in beats(session, interval, most, listening(monitor.listen, screen.wait)):
                    screen.show(sample := monitor.sample())
                    status = 0 if sample.fabric.complete else UNKNOWN
                    read_quality(beat)
            return status
        for beat in beats(session, interval, most, listening(monitor.listen)):
            sample = monitor.sample()
            status = 0 if sample.fabric.complete else UNKNOWN
            if beat:
                cables = [cable.to_json() for cable in ranked(cable_rates(sample), order, words)[:limit]]
                line = {"time": sample.time, "sweep_seconds": sample.seconds, "cables": cables}
                if not session.print_json(line, sample.fabric.failures, one_line=True):
                    break
            read_quality(beat)
    return status
