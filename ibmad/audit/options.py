"""What an audit holds a fabric to."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from ibmad.audit.declaration import CheckFunction, names_of, with_built_in
from ibmad.audit.expected import Expected, rules_of
from ibmad.audit.past import DAY, Past
from ibmad.errors import InputError
from ibmad.fabric.acceptance import Acceptance
from ibmad.fabric.diff.outages import GoneHost
from ibmad.fabric.managers import AllowedHosts, Pulse
from ibmad.fabric.model import Fabric
from ibmad.fabric.names.lookup import Roots
from ibmad.fabric.plan.model import Plan
from ibmad.fabric.quality.limits import BerLimits
from ibmad.text import suggestion
from ibmad.wire.perf import EVENT_COUNTERS
from ibmad.wire.rates import NO_RATE

LIFETIME_LIMITS = {
    "symbol_error_counter": 10,
    "link_error_recovery_counter": 10,
    "link_downed_counter": 10,
    "port_rcv_errors": 10,
    "port_rcv_remote_physical_errors": 100,
    "port_rcv_switch_relay_errors": 100,
    "port_xmit_discards": 100,
    "port_xmit_constraint_errors": 100,
    "port_rcv_constraint_errors": 100,
    "local_link_integrity_errors": 10,
    "excessive_buffer_overrun_errors": 10,
    "vl15_dropped": 100,
}
"""The values that infiniband-diags ships, commented out, in error_thresholds."""

CONGESTED = 1_000_000
"""PortXmitWait ticks a second."""


@dataclass(frozen=True)
class AuditOptions:
    """What an audit expects of the fabric. Most fields are options of `ibmad audit`."""

    expect: Expected = NO_RATE
    """The least width and speed of any link, or rules as --expect takes them: `["4xHDR", "storage*=4xEDR"]`."""
    thresholds: Mapping[str, int] | None = None
    """By counter, in place of LIFETIME_LIMITS. A counter is reported when it is above its threshold.

    With None, an audit of a real fabric takes the site's, from infiniband-diags' error_thresholds.
    """
    growth_thresholds: Mapping[str, int] = field(default_factory=dict)
    """By counter, the growth that passes, in place of none; for PortXmitWait, in place of CONGESTED."""
    plan: Plan | None = None
    """The cabling that there should be, from `read_plans`."""
    baseline: Fabric | None = None
    """An earlier snapshot, for the counters' growth. Without a plan its cables serve as one.

    One that is later than the fabric, or simulated when the fabric is not, is an InputError.
    """
    first_sample: Fabric | None = None
    """A sweep just before, on the same connection."""
    skip: Collection[str] = ()
    """The names of the checks to leave out."""
    accept: Sequence[Acceptance] = ()
    """Known findings, from `read_acceptances`."""
    checks: Sequence[CheckFunction] = ()
    """A script's own, which run beside ibmad's. `skip` and `accept` may name them."""
    roots: Roots = ()
    """The tree's top tier, where the search for it is to be overruled."""
    today: date | None = None
    """For the end dates in `accept`. With None, a live audit takes this host's date, and `run_checks` the fabric's."""
    ber_limits: Sequence[str] = ()
    """Changes to the limits of link-quality, as --ber-limit takes them: `["raw=1e-6", "plr:effective=1e-12,5e-12"]`."""
    expect_sm: str | list[str] | tuple[str, ...] = ()
    """Where the master subnet manager may run, as --expect-sm takes it: `"ufm[1-2]"`."""
    pulse: Pulse | None = None
    """The managers' work at an earlier time, for a watcher that keeps no earlier fabric."""
    gone_hosts: Sequence[GoneHost] = ()
    """Those that such a watcher has seen go."""
    past: Past | None = None
    """What a history remembers. An audit that is given one fills this in."""
    flap_count: int = 2
    """So many falls of a link within `flap_window` are flapping."""
    flap_window: float = DAY
    """A link flaps if it falls so many times in so many seconds."""

    def __post_init__(self) -> None:
        AllowedHosts(self.expect_sm)
        rules_of(self.expect)
        BerLimits(self.ber_limits)
        if self.flap_count < 1 or not self.flap_window > 0:
            raise InputError("flapping takes at least one fall, in a time that is longer than 0")
        if not isinstance(self.checks, Sequence):
            raise InputError("give the checks as a list, as in checks=[loopback]")
        known = list(names_of(with_built_in(self.checks)))
        named = [("", name) for name in self.skip]
        named += [(f"{entry.where}: ", entry.check) for entry in self.accept]
        for where, check in named:
            if check not in known:
                raise InputError(f"{where}there is no check {check[:40]!r}. {suggestion(check, known)}")
        for name in (*(self.thresholds or {}), *self.growth_thresholds):
            if name not in EVENT_COUNTERS:
                raise InputError(f"there is no error counter {name!r}. {suggestion(name, list(EVENT_COUNTERS))}")


def second_reading(fabric: Fabric, options: AuditOptions) -> str:
    """The option that would show whether counters grow. Empty if there is none left to give."""
    if fabric.source == "file":
        return "" if options.baseline else "--baseline"
    return "--interval" if options.first_sample is None else ""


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
