"""The crew's work list: a row for each cable, and for each other fault that needs hands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ibmad.audit.findings import CableMention, Finding, Place, cable_of, serial_number_of
from ibmad.audit.report import Report, cables_of, faulty_cables, nodes_of, singles
from ibmad.fabric.model import Link, Node, Port
from ibmad.fabric.plan.model import NO_SITE, End, Site
from ibmad.fabric.severity import SEVERITIES
from ibmad.fabric.short_names import ShortNames
from ibmad.text import listed, natural


class WorkEnd(NamedTuple):
    """One end of a cable. What is not known is empty."""

    device: str = ""
    port: str = ""
    cage: str = ""
    """What is printed at the port, where that is not its number."""
    label: str = ""
    """On this end of the cable, as the plan has it, like the rest."""
    rack: str = ""
    unit: str = ""
    location: str = ""


CABLE_COLUMNS = (*(f"{end}_{name}" for end in "ab" for name in WorkEnd._fields), "cable_label", "serial_number")
COLUMNS = ("severity", "check", *CABLE_COLUMNS, "what", "advice")


class WorkItem(NamedTuple):
    """One cable, or in `a` alone a device or place. A missing or misplaced cable has its planned ends."""

    a: WorkEnd
    """The cable's first end, or the device or place."""
    b: WorkEnd
    """The cable's other end."""
    cable_label: str
    """The label that the plan gives the cable."""
    serial_number: str
    """The cable's serial number, if that was read."""
    severity: str
    """The worst of its findings'."""
    check: str
    """The name of the check that found the fault."""
    what: str
    """What is wrong."""
    advice: str
    """What the crew should do."""
    ports: tuple[Port, ...]
    """Those of its ends that the fabric has."""

    @property
    def cable_cells(self) -> tuple[str, ...]:
        """@private The cells of the row that name the cable."""
        return (*self.a, *self.b, self.cable_label, self.serial_number)

    @property
    def cells(self) -> tuple[str, ...]:
        """In the order of COLUMNS."""
        return (self.severity, self.check, *self.cable_cells, self.what, self.advice)


def work_list(report: Report) -> list[WorkItem]:
    """List a report's work for a crew: an item for each cable, and for each other fault that needs hands.

    Accepted findings, `info`, cables that could not be checked and faults that are mended in software are left out. The
    items are in natural order of the first end's rack, device and port, so that the crew visits each rack once.

    The first end is on a switch if there is one. A missing or misplaced cable has its planned ends, and all others,
    including swapped ones, are as found. A port is given only if no other can be meant; otherwise `what` says that it
    is unknown.
    """
    work = list(filter(_is_work, singles(report.findings)))
    short = ShortNames(report.fabric.nodes)
    on_cables = [finding for finding in work if not _is_one_row(finding)]
    items = [_item(mentions, short) for mentions in faulty_cables(on_cables)]
    items += [_item_without_cable(finding, short) for finding in work if _is_one_row(finding)]
    return sorted(items, key=_order)


def cable_cells(finding: Finding, short: ShortNames) -> list[str]:
    """CABLE_COLUMNS for one finding. With several cables, a cell has a value for each, in the same order."""
    rows = [_item([(finding, cable)], short).cable_cells for cable in cables_of(finding)]
    if not rows:
        return [""] * len(CABLE_COLUMNS)
    return ["; ".join(values) if any(values) else "" for values in zip(*rows, strict=True)]


def _is_work(finding: Finding) -> bool:
    if any(cable.task for cable in finding.cables):
        return True  # even as info: a quarantined link does no harm, and still needs its repair
    if finding.severity == "info":
        return False
    if finding.task:
        return True
    if finding.severity == "unknown":
        return False  # it only asks for another audit
    return finding.needs_crew and bool(finding.where or finding.ports or cables_of(finding))


def _absent_device(finding: Finding) -> End | None:
    """The device or host that stands for all the finding's cables."""
    if isinstance(finding.about, End) and any(cable.is_device for cable in finding.cables):
        return finding.about
    return None


def _is_one_row(finding: Finding) -> bool:
    """An absent switch is one task, however many cables are planned for it."""
    return not cables_of(finding) or _absent_device(finding) is not None


def _order(item: WorkItem) -> list[object]:
    a, b = item.a, item.b
    return [not a.rack, *map(natural, (a.rack, a.device, a.port, a.cage, b.device, b.port))]


def _item(mentions: list[tuple[Finding, CableMention]], short: ShortNames) -> WorkItem:
    # A finding on a port without a link may not know where its cable leads.
    cable = max(
        (cable for _, cable in mentions), key=lambda cable: sum(map(_is_placed, (cable.a, cable.b))) + bool(cable.b)
    )
    mentions = sorted(mentions, key=lambda mention: SEVERITIES.index(mention[0].severity))
    findings = [finding for finding, _ in mentions]
    ends = [(end, _site(end, findings)) for end in (cable.a, cable.b)]
    (a, site_a), (b, site_b) = sorted(ends, key=lambda entry: _end_order(entry[0]))
    ports = tuple(end for end in (a, b) if isinstance(end, Port))
    problems = [named.what or finding.what for finding, named in mentions]
    if len(ports) == 2 and ports[0].peer is ports[1] and Link(*ports).is_internal:
        problems.append("the link is inside one box, and has no cable to pull")
    problems += [f"the port on {end.label} is unknown" for end in (a, b) if isinstance(end, Node)]
    if cable.b is None and not (cable.is_device and findings[0].planned):
        problems.append("the cable's other end is unknown")
    return WorkItem(
        _work_end(a, site_a, short),
        _work_end(b, site_b, short),
        site_a.cable or site_b.cable,
        _serial_number(cable, findings),
        findings[0].severity,
        _joined(", ", (finding.check for finding in findings)),
        short(_joined("; ", problems)),
        short(_joined(" ", (named.task or _task(finding) for finding, named in mentions))),
        ports,
    )


def _is_placed(end: Place | Node | None) -> bool:
    return isinstance(end, Port | End)


def _item_without_cable(finding: Finding, short: ShortNames) -> WorkItem:
    """Its ports may be those of a device's neighbours, so it has a rack only if it is about one device."""
    ports = tuple(port for port in finding.ports if isinstance(port, Port))
    if absent := _absent_device(finding):
        own = (site for end, site in finding.sites if isinstance(end, End) and end.name.startswith(absent.name))
        site = next(own, NO_SITE)
        place, ports = WorkEnd(short(absent.label), rack=site.rack, unit=site.unit, location=site.location), ()
    elif isinstance(finding.about, Node):
        node = finding.about.box
        place = _work_end(node, _site(node, [finding]), short)
        ports = tuple(port for port in ports if port.node.box is node)
    else:
        name = finding.where or listed(sorted(node.label for node in nodes_of(finding)))
        site = _site(ports[0].node.box, [finding]) if len(ports) == 1 else NO_SITE
        place = WorkEnd(short(name), rack=site.rack, unit=site.unit, location=site.location)
    what, task = short(finding.what), short(_task(finding))
    return WorkItem(place, WorkEnd(), "", "", finding.severity, finding.check, what, task, ports)


def _joined(separator: str, texts: Iterable[str]) -> str:
    return separator.join(dict.fromkeys(filter(None, texts)))


def _task(finding: Finding) -> str:
    """Cables that a finding names only together, as a swap's, have one task. A crew that does it twice undoes it."""
    task = finding.task or finding.advice
    count = 0 if finding.cables or finding.planned else len(cables_of(finding))
    if count < 2:
        return task
    once = "Do it once: it mends both cables." if count == 2 else f"Do it once: it mends all {count} cables."
    return f"{task.removesuffix(once).rstrip()} {once}"


def _end_order(end: Place | Node | None) -> tuple[bool, bool, list[str]]:
    """A switch that is there comes first, and of two the one whose port is known."""
    if isinstance(end, Port):
        return not end.node.is_switch, False, natural(end.node.name)
    return not (isinstance(end, Node) and end.is_switch), True, []


def _site(end: Place | Node | None, findings: list[Finding]) -> Site:
    for finding in findings:
        for place, site in finding.sites:
            if place == end:
                return site
            if isinstance(place, Port) and place.node.box is end:
                return site._replace(label="", cable="")
            if isinstance(place, End) and str(end) in (place.label, place.label.partition(" ")[0]):
                return site._replace(label="", cable="")
    return NO_SITE


def _work_end(end: Place | Node | None, site: Site, short: ShortNames) -> WorkEnd:
    stated = site.label, site.rack, site.unit, site.location
    if isinstance(end, Port):
        return WorkEnd(short(end.node.label), str(end.number), end.node.labels.get(end.number, ""), *stated)
    if isinstance(end, End):
        return WorkEnd(short(end.label), str(end.number or ""), end.cage, *stated)
    return WorkEnd(short(end.label), "", "", *stated) if end else WorkEnd()


def _serial_number(cable: CableMention, findings: list[Finding]) -> str:
    ports = [end for end in (cable.a, cable.b) if isinstance(end, Port)]
    if not ports:
        return ""
    plugged = next((port for port in ports if port.peer), ports[0])
    named = next(filter(None, (finding.cable_serial_number for finding in findings)), None)
    number, is_sure = serial_number_of(cable_of(plugged), named)
    return number if is_sure else f"probably {number}"
