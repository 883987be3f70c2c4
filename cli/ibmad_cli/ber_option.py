"""--ber-limit, for the commands that judge link quality."""

import click

from ibmad.fabric.ber_limits import BerRule
from ibmad_cli.options import Parsed


def _rule(text: str) -> str:
    BerRule.parse(text)
    return text


ber_limit_option = click.option(
    "--ber-limit",
    "ber_limits",
    type=Parsed("limit", _rule),
    metavar="[FEC:]KIND=RATE",
    multiple=True,
    help="The BER that warns, and after a comma that is an error: raw=1e-6 or plr:effective=1e-12,5e-12. Repeatable.",
)
