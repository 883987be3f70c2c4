"""The fabric's cables beside those of the plan or, without one, of the baseline."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.audit.findings import Place
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import shared, unread_parts
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.plan import End, Plan, Resolver, planned_cables
from ibmad.fabric.unread import spread


class Fault(NamedTuple):
    """A planned cable that is not there. An end whose device is absent stays as the plan has it."""

    a: Place
    b: Place

    @property
    def present(self) -> list[Port]:
        return [end for end in self if isinstance(end, Port)]

    @property
    def absent(self) -> list[End]:
        return [end for end in self if isinstance(end, End)]

    @property
    def leads_elsewhere(self) -> bool:
        return any(port.peer for port in self.present)

    def __str__(self) -> str:
        return f"{self.a} <-> {self.b}"


class Comparison:
    def __init__(self, fabric: Fabric, plan: Plan) -> None:
        self.plan, self._unread = plan, unread_parts(fabric)
        self.planned: set[Port] = set()
        """The ports that the plan accounts for."""
        self.faults: list[Fault] = []
        self.unclear: list[End] = []
        """Ends whose name several switches have."""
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
            self.faults.append(Fault(*ends))
        self.planned.update(port for fault in self.faults for port in fault.present)
        self.hidden = self._hidden()
        certain = [fault for fault in self.faults if fault not in self.hidden]
        self.miswired = [fault for fault in certain if fault.leads_elsewhere]
        self.missing = [fault for fault in certain if not fault.leads_elsewhere]

    def _one(self, end: End, ports: list[Port]) -> Place:
        """Of a host's adapters, one that no other cable accounts for."""
        if len(ports) == 1:
            return ports[0]
        return next((port for port in ports if port not in self.planned), end)

    def _hidden(self) -> dict[Fault, None]:
        """The faults that may be none: at a port that was not read, or among devices behind one."""
        unread = self._unread

        def is_unread(port: Port) -> bool:
            return unread.hides(port) or (port.peer is not None and port.peer.node in unread.unnamed)

        seeds, neighbours = [], dict[object, list[object]]()
        for fault in self.faults:
            devices = [end.device for end in fault.absent]
            if unread.anywhere or any(map(is_unread, fault.present)):
                seeds += devices
            for device in devices:
                neighbours.setdefault(device, []).extend(devices)
        behind = spread(seeds, neighbours)
        return {
            fault: None
            for fault in self.faults
            if all(map(is_unread, fault.present)) and all(end.device in behind for end in fault.absent)
        }


@shared
def comparison(fabric: Fabric, options: AuditOptions) -> Comparison | None:
    if options.plan:
        return Comparison(fabric, options.plan)
    if options.baseline:
        return Comparison(fabric, Plan(planned_cables(options.baseline)))
    return None
