"""plane: an XDR cable's planes are all there, lead to one place and run alike."""

from __future__ import annotations

from dataclasses import replace

from ibmad.audit.declaration import check
from ibmad.audit.findings import RESEAT, Finding, NotChecked, Results, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import shared, unread_parts
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.planes.cables import (
    PlaneFaults,
    ShortBox,
    broken_rings,
    faulty_cables,
    plane_number,
    ports_of_plane,
    short_boxes,
    ungrouped_planes,
)
from ibmad.fabric.planes.marking import MOST_PLANES
from ibmad.fabric.severity import Measure
from ibmad.text import counted, listed

_REWIRE = "Check the fibres' order in each connector and patch panel on the way, or replace the cable."
_CHIP = "Part of this switch does not work. Report what its lights show, and its serial number for the vendor."
_MANAGER = "See in the subnet manager's log why it has not set them alike."


@check("plane", order=35, about_cable=True, omission="the planes of XDR cables were not checked")
def plane(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error an XDR cable whose planes are missing, crossed or unlike, and a switch that lacks a chip.

    A plane is crossed if it leads to another plane's chip, or to another port or device than the rest. Planes are
    unlike if they differ in state, speed, width, MTU or P_Keys, or share a GUID but not a LID. The cables of a switch
    that lacks a chip are not reported one by one, and chips that were not reached are `unknown`.

    A cable gets one such finding, which other checks do not repeat unless this one is skipped. A fault of all planes,
    such as a missing or slow cable, is left to them. An acceptance can limit the number of `missing` planes, so that
    the loss of another is still reported.

    A missing link of the management ring that joins a switch's chips is a warning, if another's ring is whole. Links
    between two switches of one chip each are not checked, because nothing tells which of them share a cable.
    """
    if not fabric.has_planes:
        return
    if ungrouped := ungrouped_planes(fabric):
        yield NotChecked("plane", f"{counted(len(ungrouped), 'link')} between switches of one chip")
    for box, chips in broken_rings(fabric, unread_parts(fabric)):
        what = f"the switch's management ring lacks a link at the chips of {_planes([chip.plane for chip in chips])}"
        finding = on_node("plane", "warning", box, what, "See the switch's own log.", "a switch's ring is open")
        yield replace(finding, task=_CHIP)
    yield from _chips(short_boxes(fabric, unread_parts(fabric)))
    faults = _faults(fabric)
    yield from (_finding(fault) for fault in faults if fault.missing or fault.crossed or fault.unlike)
    if doubtful := sum(fault.is_in_doubt for fault in faults):
        yield NotChecked("plane", f"not all planes of {counted(doubtful, 'cable')} were read")


@shared
def _faults(fabric: Fabric) -> list[PlaneFaults]:
    return list(faulty_cables(fabric, unread_parts(fabric)))


@shared
def left_to_plane(fabric: Fabric, options: AuditOptions) -> dict[str, set[Port]]:
    """For `link-width`, `link-speed`, `link-state` and `mtu`, the ports where `plane` already tells what they would."""
    told: dict[str, set[Port]] = {name: set() for name in ("link-width", "link-speed", "link-state", "mtu")}
    if not fabric.has_planes or "plane" in options.skip:
        return told
    for fault in _faults(fabric):
        cable = fault.cable
        ports = cable.a.planes + cable.b.planes
        if len(cable.planes) < fault.wanted:
            told["link-width"].update(ports)
        told["link-state"].update(port for number in fault.missing for port in ports_of_plane(cable, number))
        for name, aspect in zip(told, ("width", "speed", "state", "MTU"), strict=True):
            if aspect in fault.unlike:
                told[name].update(ports)
    return told


def _planes(numbers: list[int]) -> str:
    noun = "plane" if len(numbers) == 1 else "planes"
    return f"{noun} {listed(list(map(str, numbers)))}"


def _chips(boxes: list[ShortBox]) -> Results:
    for box, missing, certainty in boxes:
        what = f"the switch has {len(box.chips)} of its {MOST_PLANES} chips, so its cables lack {_planes(missing)}"
        if certainty == "absent":
            finding = on_node("plane", "error", box, what, "See the switch's own log.", "a switch lacks a chip")
            yield replace(finding, task=_CHIP).measuring(Measure("missing", len(missing)))
    if unread := [short.box for short in boxes if short.certainty == "unread"]:
        what = "not all chips were reached, so some planes cannot be checked"
        where = listed([box.label for box in unread], 3)
        advice = "Audit a sweep or a dump that reaches every plane."
        yield Finding("plane", "unknown", what, where, advice, tuple(box.ports[0] for box in unread))


def _finding(fault: PlaneFaults) -> Finding:
    cable = fault.cable
    facts = []
    if fault.missing:
        facts.append(
            f"the cable has {len(cable.planes)} of its {fault.wanted} planes, and lacks {_planes(fault.missing)}"
        )
    facts += [f"plane {plane_number(link)} is crossed: it joins {link.a} to {link.b}" for link in fault.crossed]
    facts += [f"the planes differ in {name} ({_values(values)})" for name, values in fault.unlike.items()]
    if fault.crossed:
        advice, alike = _REWIRE, "a cable has crossed planes"
    elif fault.missing:
        advice, alike = RESEAT, "a cable lacks a plane"
    elif fault.unlike.keys() & {"speed", "width"}:
        advice, alike = RESEAT, "a cable's planes run at different rates"
    else:
        advice, alike = _MANAGER, "a cable's planes are set differently"
    finding = on_cable("plane", "error", cable.a, "; ".join(facts), advice, alike)
    return finding.measuring(Measure("missing", len(fault.missing)))


def _values(values: list[tuple[int, str]]) -> str:
    planes: dict[str, list[int]] = {}
    for number, value in values:
        planes.setdefault(value, []).append(number)
    return "; ".join(f"{value} on {_planes(numbers)}" for value, numbers in planes.items())
