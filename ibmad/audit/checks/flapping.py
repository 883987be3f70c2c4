"""link-flapping."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

from ibmad.audit.declaration import check
from ibmad.audit.findings import RESEAT, CableMention, Finding, Place, Results, cable_of
from ibmad.audit.options import AuditOptions
from ibmad.audit.past import Falls
from ibmad.audit.shared_work import shared
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.plan.model import End
from ibmad.fabric.severity import Measure
from ibmad.text import counted, moment

FLAPPING = "link-flapping"


@shared
def flapping(fabric: Fabric, options: AuditOptions) -> dict[tuple[Place, ...], Falls]:
    """Both ends of each cable that keeps falling, so that it is the same finding whether it is up or down just now."""
    past = options.past
    if past is None or not past.falls or FLAPPING in options.skip:
        return {}
    boxes = {node.box.guid: node.box for node in fabric.nodes}

    def place(end: End) -> Place:
        box = boxes.get(end.guid or 0)
        return (box.cable_port(end.number or 1) if box else None) or end

    found = {}
    for cable, falls in past.falls.items():
        ends = tuple(map(place, cable))
        ports = [end for end in ends if isinstance(end, Port)]
        if ports and (total := too_many(falls, past.time, options)):
            found[tuple(cable_of(ports[0])) if ports[0].peer else ends] = total
    return found


def too_many(falls: Sequence[Falls], now: float, options: AuditOptions) -> Falls | None:
    """Counters do not tell when a link fell, so falls count only if enough of them must lie within one window."""
    window = options.flap_window
    recent = [each for each in falls if each.latest > now - window]
    surely_recent = [each for each in recent if each.earliest >= now - window]
    for some in filter(None, (recent, surely_recent)):
        earliest, latest = min(each.earliest for each in some), max(each.latest for each in some)
        times = sum(each.times for each in some)
        windows = max(1, ceil((latest - earliest) / window))
        if ceil(times / windows) >= options.flap_count:
            return Falls(earliest, latest, times)
    return None


@check(FLAPPING, order=65, about_cable=True, omission="links were not checked for flapping")
def link_flapping(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a link that fell twice in 24 hours, or as often as `--flapping` says.

    It needs a history. Falls that a restart or `ibmad port` caused do not count. Counters do not tell when a link fell,
    so falls between readings that lie far apart count only if enough of them must lie within one window. An acceptance
    can limit `falls`.
    """
    for ends, falls in flapping(fabric, options).items():
        what = f"the link fell {counted(falls.times, 'time')} from {moment(falls.earliest)} to {moment(falls.latest)}"
        where, cable = " <-> ".join(map(str, ends)), CableMention(ends[0], ends[1])
        finding = Finding(FLAPPING, "error", what, where, RESEAT, ends, "a link keeps going down", cables=(cable,))
        yield finding.measuring(Measure("falls", falls.times))
