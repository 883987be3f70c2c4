"""link-out."""

from __future__ import annotations

from ibmad.audit.checks.flapping import flapping
from ibmad.audit.declaration import InJob, Symptom, check
from ibmad.audit.findings import CableMention, Finding, Place, Results
from ibmad.audit.options import AuditOptions
from ibmad.audit.past import TakenOut
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.plan.model import End
from ibmad.text import counted, duration
from ibmad.wire.port_codes import PhysicalState

LINK_OUT = "link-out"
_EXPLAINS = (Symptom.GAP, Symptom.LOST_LINK, Symptom.DISABLED_PORT, Symptom.ANY_FAULT)
_REPAIR = "Clean and reseat the cable at both ends, or replace it. Its light stays off: tell the administrator."


@check(
    LINK_OUT,
    order=32,
    in_a_job=InJob.WHOLE,
    about_cable=True,
    explains=_EXPLAINS,
    omission="links that are out on purpose were not listed",
)
def link_out(fabric: Fabric, options: AuditOptions) -> Results:
    """List as `info` each link that was taken out on purpose and is still disabled, with who did it, when and why.

    It needs the history in which `ibmad port` or `quarantine` noted that. No other check then reports the link, or the
    devices that it alone cuts off, but `job-host` still fails a job that lists such a host. A quarantined link is on
    the work list.
    """
    if options.past is None or not options.past.out:
        return
    boxes = {node.box.guid: node.box for node in fabric.nodes}
    falls = {frozenset(ends): total.times for ends, total in flapping(fabric, options).items()}
    by_cable: dict[frozenset[Place], Finding] = {}
    for out in options.past.out:
        ends = tuple(_place(end, boxes) for end in out.ends)
        cable = frozenset(ends)
        # Both its ends may have been disabled, and then the crew must not lose a quarantine.
        if _is_still_out(ends) and (cable not in by_cable or out.is_quarantined):
            by_cable[cable] = _finding(out, ends, options.past.time, falls.get(cable, 0))
    yield from by_cable.values()


def _place(end: End, boxes: dict[int, Node]) -> Place:
    box, number = boxes.get(end.guid or 0), end.number or 1
    if box is None:
        return end
    planes = (chip.own_port(number) for chip in box.chips)  # an XDR switch's are disabled one by one
    disabled = (port for port in planes if port.physical_state == PhysicalState.DISABLED)
    return next(disabled, None) or box.cable_port(number) or box.port_at(number)


def _is_still_out(ends: tuple[Place, ...]) -> bool:
    """The fabric has the last word. The history is believed only where the port's state was not read."""
    own, ports = ends[0], [end for end in ends if isinstance(end, Port)]
    if isinstance(own, Port) and own.physical_state:
        return own.physical_state == PhysicalState.DISABLED
    return bool(ports) and not any(port.is_linked for port in ports)


def _finding(out: TakenOut, ends: tuple[Place, ...], now: float, falls: int) -> Finding:
    deed = f"{out.who} {'quarantined' if out.is_quarantined else 'disabled'}"
    reason = f': "{out.reason}"' if out.reason else ", and gave no reason"
    what = f"it is out on purpose: {deed} {ends[0]} {duration(max(now - out.time, 0))} ago{reason}"
    if falls:
        what += f"; it had fallen {counted(falls, 'time')}"
    advice = "Once it is repaired, use `ibmad quarantine --release`." if out.is_quarantined else ""
    cable = CableMention(ends[0], ends[1] if ends[1:] else None, task=_REPAIR if out.is_quarantined else "")
    where, alike = " <-> ".join(map(str, ends)), f"they are out on purpose: {deed} them{reason}"
    return Finding(LINK_OUT, "info", what, where, advice, ends, alike, cables=(cable,), since=out.time)
