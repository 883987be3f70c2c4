"""Whether a snapshot can serve as a baseline."""

from datetime import UTC, datetime

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric


def refuse_unfit_baseline(fabric: Fabric, baseline: Fabric) -> None:
    if baseline.taken_from == "simulated" and fabric.taken_from != "simulated":
        raise InputError("the baseline is of a simulated fabric, and this one is not: give a snapshot of this fabric")
    if baseline.time and fabric.time and baseline.time > fabric.time:
        raise InputError(
            f"the baseline ({_date(baseline.time)}) is later than the fabric ({_date(fabric.time)}): "
            "give the earlier snapshot as the baseline, or check the clocks"
        )


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
