"""A plan or a baseline laid over the fabric: its faults, rates and sites."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from ibmad.audit.findings import Finding, Located, Place
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import shared, unread_parts
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Port, spread
from ibmad.fabric.plan.model import NO_SITE, End, Plan, PlannedCable, Resolver, Site, cable_key, planned_cables
from ibmad.fabric.plan.panels import PanelEnd, Panels, has_panel_end
from ibmad.fabric.plan.stand_ins import is_nameless, name_as_planned, ports_in_doubt, settled
from ibmad.fabric.planes.marking import socket_of
from ibmad.wire.rates import Rate


class UnmetCable(NamedTuple):
    """A planned cable that is not there. An end whose device is absent stays as the plan has it.

    So does a PanelEnd, whose box is there.
    """

    a: Place
    b: Place

    @property
    def present(self) -> list[Port]:
        return [end for end in self if isinstance(end, Port)]

    @property
    def absent(self) -> list[End]:
        return [end for end in self if isinstance(end, End) and not isinstance(end, PanelEnd)]

    @property
    def leads_elsewhere(self) -> bool:
        return any(port.peer for port in self.present)

    def __str__(self) -> str:
        return f"{self.a} <-> {self.b}"


class PlanComparison:
    """Which of a plan's cables the fabric has, lacks or hides."""

    def __init__(self, fabric: Fabric, plan: Plan) -> None:
        plan = settled(plan, fabric)
        self.plan, self._unread = plan, unread_parts(fabric)
        self.planned: set[Port] = set()
        """The ports that the plan accounts for."""
        self.faults: list[UnmetCable] = []
        self.unclear: list[End] = []
        """Ends whose name several switches have."""
        self.by_box: dict[PlannedCable, Port] = {}
        """Cables that reach the right box, on a port that cannot be checked; each with one of its ends."""
        self.nameless: list[End] = []
        """Ends on a switch or box that may be among the switches with no name."""
        self._partly_read: set[object] = set()
        """The devices of PanelEnds that may be at a port that was not read."""
        resolver, pending = Resolver(fabric, plan.cables), []
        self.planned.update(port for cable, _ in plan.disputed for end in cable for port in resolver.ports(end))
        self.planned.update(port for cable in plan.unplaced for end in cable for port in resolver.ports(end))
        self.lone_ends = {end: [] if end.cage else resolver.ports(end) for end in plan.empty}
        """The ports that fit each row with one end."""
        self.empty = {ports[0] for ports in self.lone_ends.values() if len(ports) == 1}
        """The ports that are to have no cable."""
        undecided = {each.end.device for each in plan.undecided}
        for cable in filterfalse(has_panel_end, plan.cables):
            near, far = resolver.ports(cable.a), resolver.ports(cable.b)
            if undecided and not undecided.isdisjoint(end.device for end in cable):
                self.planned.update(near, far)
                continue
            vague = [end for end in cable if resolver.is_vague(end)]
            if match := next((port for port in near if port.peer in far), None):
                self.planned |= {match, match.peer or match}
            elif not vague:
                pending.append((cable, near, far))
            self.unclear += vague
        if on_panels := list(filter(has_panel_end, plan.cables)):
            self._compare_panels(on_panels, Panels(fabric, resolver), resolver)
        self.nameless += [each.end for each in plan.undecided]
        self.planned |= ports_in_doubt(plan, fabric)
        for cable, near, far in pending:
            ends = [self._one(end, ports) for end, ports in zip(cable, (near, far), strict=True)]
            ends.sort(key=lambda end: not (isinstance(end, Port) and end.node.is_switch))
            self.faults.append(UnmetCable(*ends))
        self.planned.update(port for fault in self.faults for port in fault.present)
        self.hidden = self._hidden()
        certain = [fault for fault in self.faults if fault not in self.hidden]
        self.miswired = [fault for fault in certain if fault.leads_elsewhere]
        self.missing = [fault for fault in certain if not fault.leads_elsewhere]

    def _compare_panels(self, cables: list[PlannedCable], panels: Panels, resolver: Resolver) -> None:
        unmatched = []
        # A cable with one exact end has less choice, so it chooses first.
        for cable in sorted(cables, key=lambda cable: sum(isinstance(end, PanelEnd) for end in cable)):
            if match := panels.match(cable, self.planned):
                self.planned |= {match, match.peer or match}
                self.by_box[cable] = match
            else:
                unmatched.append(cable)
        labels = {end.device: end for cable in cables for end in cable if isinstance(end, PanelEnd)}
        for device, end in labels.items():
            if self._unread.anywhere or any(map(self._is_unread, panels.ports(end))):
                self._partly_read.add(device)
        self.planned |= panels.inner_ports(labels.values())

        def place(end: End) -> Place:
            if not isinstance(end, PanelEnd):
                return self._one(end, resolver.ports(end))
            return end if panels.ports(end) else End(*end)

        for cable in unmatched:
            exact = [end for end in cable if not isinstance(end, PanelEnd)]
            if nameless := list(filter(panels.may_be_nameless, cable)):
                self.nameless += nameless
            elif vague := [end for end in exact if resolver.is_vague(end)]:
                self.unclear += vague
            else:
                self.faults.append(UnmetCable(place(cable.a), place(cable.b)))
        if self.nameless:
            self.planned |= panels.nameless_ports()

    def _is_unread(self, port: Port) -> bool:
        return self._unread.hides(port) or (port.peer is not None and port.peer.node in self._unread.unnamed)

    def _one(self, end: End, ports: list[Port]) -> Place:
        """Of a host's adapters, one that no other cable accounts for."""
        if len(ports) == 1:
            return ports[0]
        return next((port for port in ports if port not in self.planned), end)

    def _hidden(self) -> dict[UnmetCable, None]:
        """The faults that may be none: at a port that was not read, or among devices behind one."""
        unread, is_unread = self._unread, self._is_unread

        def on_unread_panels(fault: UnmetCable) -> list[bool]:
            return [end.device in self._partly_read for end in fault if isinstance(end, PanelEnd)]

        seeds, neighbours = [], dict[object, list[object]]()
        for fault in self.faults:
            devices = [end.device for end in fault.absent]
            if unread.anywhere or any(map(is_unread, fault.present)) or any(on_unread_panels(fault)):
                seeds += devices
            for device in devices:
                neighbours.setdefault(device, []).extend(devices)
        behind = spread(seeds, neighbours)
        return {
            fault: None
            for fault in self.faults
            if all(map(is_unread, fault.present)) and all(end.device in behind for end in fault.absent)
            if fault.present or all(on_unread_panels(fault))
        }


@shared
def comparison(fabric: Fabric, options: AuditOptions) -> PlanComparison | None:
    plan = _plan_of(options)
    if plan is None and options.past and options.past.lost:
        plan = Plan(options.past.lost)
    return PlanComparison(fabric, plan) if plan else None


def is_from_memory(options: AuditOptions) -> bool:
    """Whether the cables that a history knows serve as the plan."""
    return options.past is not None and options.plan is None and options.baseline is None


def _plan_of(options: AuditOptions) -> Plan | None:
    if options.plan is None and options.baseline:
        return Plan([cable for cable in planned_cables(options.baseline) if cable.a != cable.b])  # a plug is no cable
    return options.plan


def infer_names(fabric: Fabric, options: AuditOptions) -> None:
    """Names nameless switches as the plan or the baseline does. It comes before any check, so all findings agree."""
    whole = fabric.whole if isinstance(fabric, JobPart) else fabric
    whole.infer_names({})
    if any(map(is_nameless, whole.switches)) and (plan := _plan_of(options)):
        name_as_planned(whole, plan)
    if whole is not fabric:
        names = {node.guid: node.inferred_name for node in whole.switches if node.inferred_name}
        fabric.infer_names({node: names[node.guid] for node in fabric.switches if node.guid in names})


def _cabled(cable: PlannedCable, resolver: Resolver) -> tuple[Port, Port] | None:
    if has_panel_end(cable):
        return None
    far = resolver.ports(cable.b)
    return next(((port, port.peer) for port in resolver.ports(cable.a) if port.peer and port.peer in far), None)


def planned_rates(plan: Plan, fabric: Fabric) -> dict[Port, tuple[Rate, ...]]:
    """The planned rates at both ends of each cable that is as planned. Any one of a port's will do."""
    rates: dict[Port, tuple[Rate, ...]] = {}
    if not any(notes.rates for _, notes in plan.notes):
        return rates
    plan = settled(plan, fabric)
    resolver = Resolver(fabric, plan.cables)
    for cable, notes in plan.notes:
        if notes.rates:
            for port in _cabled(cable, resolver) or ():
                rates.setdefault(port, notes.rates)
    on_panels = {cable_key(c): (c, notes.rates[0]) for c, notes in plan.notes if notes.rates and has_panel_end(c)}
    if on_panels:
        rates |= _rates_on_panels(list(on_panels.values()), Panels(fabric, resolver))
    return rates


def _rates_on_panels(cables: list[tuple[PlannedCable, Rate]], panels: Panels) -> dict[Port, tuple[Rate, ...]]:
    """Gives each cable between two boxes a link that is good enough, if any is: parallel ones look alike."""
    rates: dict[Port, tuple[Rate, ...]] = {}
    most_demanding_first = sorted(cables, key=lambda entry: _size(entry[1]), reverse=True)
    for must_reach in (True, False):
        left = []
        for cable, rate in most_demanding_first:
            free = [port for port in panels.fitting(cable) if port not in rates]
            if must_reach:
                free = [port for port in free if _reaches(port.rate, rate)]
            if free:
                port = min(free, key=lambda port: _size(port.rate))
                rates[port] = rates[port.peer or port] = (rate,)
            else:
                left.append((cable, rate))
        most_demanding_first = left
    return rates


def _size(rate: Rate) -> tuple[float, int]:
    """A lane's data rate, and the lanes. What is not stated is 0."""
    return rate.speed.data_gbps if rate.speed else 0, rate.width or 0


def _reaches(rate: Rate, planned: Rate) -> bool:
    return all(has >= wanted for has, wanted in zip(_size(rate), _size(planned), strict=True))


class Sites:
    """Where the plan has each port. One that it does not list has the rack and unit of its device."""

    def __init__(self, plan: Plan, fabric: Fabric) -> None:
        self._sites: dict[object, Site] = {}
        plan = settled(plan, fabric)
        self._resolver = Resolver(fabric, plan.cables)
        for end, port, site in self._stated(plan):
            if site != NO_SITE:
                self._add(end, port, site)

    def _stated(self, plan: Plan) -> Iterator[tuple[End, Port | None, Site]]:
        for cable, notes in plan.notes:
            ports = _cabled(cable, self._resolver) or (None, None)
            yield from zip(cable, ports, notes.sites, strict=True)
        yield from ((end, None, site) for end, site in plan.sites)

    def _add(self, end: End, port: Port | None, site: Site) -> None:
        ports = [port] if port else self._resolver.ports(end)
        of_device = site._replace(label="", cable="")
        entries: list[tuple[object, Site]] = [(end.key, site), (end.device, of_device)]
        if len(ports) == 1:
            entries.append((socket_of(ports[0]), site))
        nodes = [port.node] if port else self._resolver.nodes(end)
        entries += [(node.box, of_device) for node in nodes]
        for key, stated in entries:
            self._sites[key] = self._sites.get(key, NO_SITE).filled_from(stated)

    def of(self, place: Place) -> Site:
        own: object
        device: object
        if isinstance(place, End):
            own, device = place.key, place.device
        else:
            own, device = socket_of(place), place.node.box
        return self._sites.get(own, NO_SITE).filled_from(self._sites.get(device, NO_SITE))

    def added_to(self, finding: Finding) -> Finding:
        located = [Located(place, self.of(place)) for place in dict.fromkeys(finding.ports)]
        return replace(
            finding,
            sites=tuple(each for each in located if each.site != NO_SITE),
            members=tuple(map(self.added_to, finding.members)),
        )


def with_sites(findings: list[Finding], plan: Plan | None, fabric: Fabric) -> list[Finding]:
    if not findings or plan is None or not (plan.notes or plan.sites):
        return findings
    return list(map(Sites(plan, fabric).added_to, findings))
