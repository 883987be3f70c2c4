"""plan-missing, plan-miswired and plan-extra."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ibmad.audit.checks.earlier import losses
from ibmad.audit.findings import Finding, NotChecked, Place, Results, on_cable
from ibmad.audit.options import AuditOptions
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.fabric.plan import End, Plan, Resolver, planned_cables
from ibmad.fabric.unread import Unread, spread
from ibmad.text import counted, listed
from ibmad.wire.port_codes import PhysicalState

WHOLE_DEVICE = 3
"""A device that is absent with so many cables is one finding."""

_CHECKS = ("plan-missing", "plan-miswired", "plan-extra")


class _Fault(NamedTuple):
    """A planned cable that is not there. An end whose device is absent stays as the plan has it."""

    a: Place
    b: Place

    @property
    def present(self) -> list[Port]:
        return [end for end in self if isinstance(end, Port)]

    @property
    def absent(self) -> list[End]:
        return [end for end in self if isinstance(end, End)]

    def __str__(self) -> str:
        return f"{self.a} <-> {self.b}"


def cabling(fabric: Fabric, options: AuditOptions) -> Results:
    missed: set[Place] = set()
    for result in _against_plan(fabric, options):
        yield result
        if isinstance(result, Finding) and result.check == "plan-missing" and result.severity == "error":
            missed.update(result.ports)
    if options.first_sample:
        yield from losses(options.first_sample, fabric, set() if "plan-missing" in options.skip else missed)


def _against_plan(fabric: Fabric, options: AuditOptions) -> Results:
    plan = options.plan or (Plan(planned_cables(options.baseline)) if options.baseline else None)
    if plan is None:
        yield from (NotChecked(check, "it needs --plan") for check in _CHECKS)
        return
    comparison = _Comparison(fabric, plan)
    yield from comparison.findings()
    yield from comparison.extras() if options.plan else [NotChecked("plan-extra", "it needs --plan")]
    for gap in plan.gaps:
        yield Finding("plan-missing", "unknown", f"the plan may lack cables: {gap}", "", "Complete the plan.")
    for reason in dict.fromkeys(reason for _, reason in plan.disputed):
        advice = "Neither cable was checked: correct the plan."
        yield Finding("plan-miswired", "unknown", reason, "", advice, alike="the plan puts two cables in one port")


class _Comparison:
    def __init__(self, fabric: Fabric, plan: Plan) -> None:
        self.fabric, self.unread_parts = fabric, Unread(fabric)
        self.planned: set[Port] = set()
        self.faults: list[_Fault] = []
        self.unclear: list[End] = []
        resolver, pending = Resolver(fabric, plan.cables), []
        self.planned.update(port for cable, _ in plan.disputed for end in cable for port in resolver.ports(end))
        for cable in plan.cables:
            near, far = resolver.ports(cable.a), resolver.ports(cable.b)
            vague = [end for end in cable if sum(node.is_switch for node in resolver.nodes(end)) > 1]
            if match := next((port for port in near if port.peer in far), None):
                self.planned |= {match, match.peer or match}
            elif not vague:
                pending.append((cable, near, far))
            self.unclear += vague
        for cable, near, far in pending:
            ends = [self._one(end, ports) for end, ports in zip(cable, (near, far), strict=True)]
            ends.sort(key=lambda end: not (isinstance(end, Port) and end.node.is_switch))
            self.faults.append(_Fault(*ends))
        self.planned.update(port for fault in self.faults for port in fault.present)

    def _one(self, end: End, ports: list[Port]) -> Place:
        """Of a host's adapters, one that no other cable accounts for."""
        return ports[0] if len(ports) == 1 else next((port for port in ports if port not in self.planned), end)

    def findings(self) -> Results:
        hidden = self._hidden()
        faults = [fault for fault in self.faults if fault not in hidden]
        yield from _miswired([fault for fault in faults if any(port.peer for port in fault.present)])
        yield from _missing([fault for fault in faults if not any(port.peer for port in fault.present)])
        if hidden:
            what = f"{counted(len(hidden), 'planned cable')} cannot be checked: the fabric was not read there"
            ports = tuple(dict.fromkeys(end for fault in hidden for end in fault))
            where = listed(list(map(str, hidden)), 3)
            advice = "Audit again when all of it answers."
            yield Finding("plan-missing", "unknown", what, where, advice, ports, planned=tuple(hidden))
        if self.unclear:
            what = "several switches have this name, so the plan's cables to it cannot be checked"
            where = listed(sorted({end.label for end in self.unclear}), 3)
            yield Finding("plan-miswired", "unknown", what, where, "Give GUIDs in the plan, or use a node-name map.")

    def _hidden(self) -> dict[_Fault, None]:
        """The faults that may be none: at a port that was not read, or among devices behind one."""
        unread_parts = self.unread_parts

        def is_blind(port: Port) -> bool:
            return unread_parts.hides(port) or (port.peer is not None and port.peer.node in unread_parts.unnamed)

        seeds, neighbours = [], dict[object, list[object]]()
        for fault in self.faults:
            devices = [end.device for end in fault.absent]
            if unread_parts.anywhere or any(map(is_blind, fault.present)):
                seeds += devices
            for device in devices:
                neighbours.setdefault(device, []).extend(devices)
        behind = spread(seeds, neighbours)
        return {
            fault: None
            for fault in self.faults
            if all(map(is_blind, fault.present)) and all(end.device in behind for end in fault.absent)
        }

    def extras(self) -> Results:
        for link in self.fabric.links():
            if self.planned.isdisjoint(link) and not link.is_internal and not self._may_be_planned(link):
                yield on_cable("plan-extra", "warning", link.a, "the plan lacks this cable", "Add it, or pull it.")

    def _may_be_planned(self, link: Link) -> bool:
        return any(end.node in self.unread_parts.unnamed for end in link)


def _miswired(faults: list[_Fault]) -> Iterator[Finding]:
    partners: dict[Place, tuple[Place, _Fault]] = {}
    for fault in faults:
        partners |= {fault.a: (fault.b, fault), fault.b: (fault.a, fault)}
    told = set()
    for fault in faults:
        if fault in told:
            continue
        a, b = fault
        wrong = a.peer if isinstance(a, Port) else None
        second, other = partners.get(wrong, (None, fault)) if wrong else (None, fault)
        if wrong and isinstance(a, Port) and isinstance(b, Port) and second is not None and b.peer is second:
            told.add(other)
            yield _swap(a, b, b.peer, wrong)
        else:
            yield _misplaced(fault)


def _swap(a: Port, b: Port, c: Port, d: Port) -> Finding:
    """Planned are a-b and c-d; found are a-d and c-b."""
    plugs = (b, d) if b.node is d.node and a.node is not c.node else (a, c)
    what = f"two cables are swapped: {a} leads to {d}, not {b}, and {c} to {b}, not {d}"
    advice = f"Swap the plugs in {plugs[0]} and {plugs[1]}."
    where = f"{a} <-> {d} and {c} <-> {b}"
    return Finding("plan-miswired", "error", what, where, advice, (a, d, c, b), "two cables are swapped")


def _misplaced(fault: _Fault) -> Finding:
    a, b = fault
    linked = [(port, port.peer) for port in fault.present if port.peer]
    found = " and ".join(f"{port} leads to {peer}" for port, peer in linked)
    absent = "".join(f"; {end.label} is not in the fabric" for end in fault.absent)
    advice = "Cable it as planned, or correct the plan."
    if len(linked) == 1 and not absent:
        advice = f"Move the plug from {linked[0][1]} to {b if linked[0][0] is a else a}."
    ports = tuple(dict.fromkeys((a, b, *(peer for _, peer in linked))))
    what = f"this cable is planned, but {found}{absent}"
    alike = "a planned cable leads elsewhere"
    return Finding("plan-miswired", "error", what, str(fault), advice, ports, alike, planned=(fault,))


def _missing(faults: list[_Fault]) -> Iterator[Finding]:
    by_device: dict[object, list[tuple[End, _Fault]]] = {}
    for fault in faults:
        for end in fault.absent:
            by_device.setdefault(end.device, []).append((end, fault))
    told = set()
    for entries in sorted(by_device.values(), key=len, reverse=True):
        if len(cables := [fault for _, fault in entries if fault not in told]) >= WHOLE_DEVICE:
            told.update(cables)
            examples = listed(list(map(str, cables)), 2)
            what = f"it is not in the fabric, nor are its {len(cables)} planned cables ({examples})"
            ports = tuple(dict.fromkeys(end for fault in cables for end in fault))
            where, advice, alike = entries[0][0].label, "Check its power and its name.", "a device is absent"
            if disabled := [str(port) for port in ports if isinstance(port, Port) and _is_disabled(port)]:
                what = f"{what}; {listed(disabled, 3)} {'is' if len(disabled) == 1 else 'are'} disabled"
                alike = "a device is absent behind disabled ports"
                advice = "Use `ibmad port enable`, or take the device out of the plan."
            yield Finding("plan-missing", "error", what, where, advice, ports, alike, planned=tuple(cables))
    for fault in faults:
        if fault not in told:
            absent = " and ".join(end.label for end in fault.absent)
            what, alike = "this planned cable is missing", "a planned cable is missing"
            advice = "Plug it in, or reseat it at both ends."
            if disabled := [str(port) for port in fault.present if _is_disabled(port)]:
                what, alike = f"{what}: it is disabled at {' and '.join(disabled)}", "a planned cable is disabled"
                advice = "Enable it with `ibmad port enable`, or take the cable out of the plan."
            elif absent:
                what, advice = f"{what}; the fabric lacks {absent}", "Check the cable, and the device's power."
            yield Finding("plan-missing", "error", what, str(fault), advice, tuple(fault), alike, planned=(fault,))


def _is_disabled(port: Port) -> bool:
    return port.info is not None and port.info.port_physical_state == PhysicalState.DISABLED
