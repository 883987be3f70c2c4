"""The nodes that stand in for planned devices: switches that have no name yet, and whatever was replaced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ibmad.fabric.diff.identity import Lead, Matching, may_replace
from ibmad.fabric.elements import MADE_UP_GUID
from ibmad.fabric.model import Fabric, Node, Port, spread
from ibmad.fabric.names.descriptions import is_factory_name, parse_switch_name
from ibmad.fabric.plan.model import (
    End,
    Plan,
    PlannedCable,
    Resolver,
    StandIn,
    Undecided,
    cables_in,
    numbered,
    numbers_of,
    placed,
    planned_switches,
    with_ends,
)
from ibmad.fabric.plan.panels import PanelEnd


def settled(plan: Plan, fabric: Fabric) -> Plan:
    """The plan with the GUIDs of its stand-ins, and port numbers throughout. An absent device's end stays as it is."""
    return numbered(_identified(plan, fabric), fabric)


def name_as_planned(fabric: Fabric, plan: Plan) -> list[Undecided]:
    """Gives each nameless switch the name of the planned one in whose place it is, and returns those left open."""
    fabric.infer_names({})
    plan = _identified(plan, fabric)
    names = {}
    for end, node, *_ in plan.stand_ins:
        if is_nameless(node) and not is_factory_name(end.name):
            names[node] = end.label
            # An XDR switch's chips need a name each, in the form that says which box they are in.
            names |= {chip: f"MF0;{_box_name(end)}:/U{chip.plane}" for chip in node.chips}
    fabric.infer_names(names)
    return list(plan.undecided)


def is_nameless(node: Node) -> bool:
    return node.is_switch and (node.has_factory_name or (node.shares_name and not node.alias))


def _box_name(end: End) -> str:
    name = parse_switch_name(end.name)
    return name.box if name else end.name


def _device(end: End) -> object:
    """Identifies a device, whether a row gives a switch's whole name or its short one."""
    if end.guid is None and (name := parse_switch_name(end.name)):
        return name.box.casefold(), end.chip or name.chip
    return end.device


def _identified(plan: Plan, fabric: Fabric) -> Plan:
    resolver = Resolver(fabric, plan.cables)
    ends = {end.device: end for cable in plan.cables for end in cable if not isinstance(end, PanelEnd)}
    stand_ins, absent, claimed = [], {}, set()
    for device, end in ends.items():
        nodes = resolver.nodes(end)
        claimed.update(nodes)
        if not nodes:
            absent[device] = _device(end)
        elif len(nodes) == 1:
            (node,) = nodes
            is_replaced = _is_replaced(end, node, fabric)
            if is_replaced or node.inferred_name:
                stand_ins.append(StandIn(end, node, bool(node.inferred_name), is_replaced))
    # An adapter has one cable, which shows no more than that something is there. Only a GUID can show it to be new.
    has_guids = any(ends[device].guid for device in absent)
    free = {node: node.box for node in fabric.nodes if (node.is_switch or has_guids) and node.box not in claimed}
    if not (absent and free):
        return plan._replace(stand_ins=stand_ins)

    search = _Search(plan.cables, absent, free, resolver)
    found = search.matching.found
    for device, node in found.items():
        end = search.ends[device]
        stand_ins.append(StandIn(end, node, True, _is_replaced(end, node, fabric)))

    def new_end(end: End) -> End:
        node = found.get(absent.get(end.device))
        return end._replace(guid=node.guid) if node and not isinstance(end, PanelEnd) else end

    doubts = search.doubts()
    undecided = [Undecided(ends[each], doubts[device]) for each, device in absent.items() if device in doubts]
    return (with_ends(plan, new_end) if found else plan)._replace(stand_ins=stand_ins, undecided=undecided)


def _is_replaced(end: End, node: Node, fabric: Fabric) -> bool:
    if end.guid in (None, node.guid) or max(end.guid or 0, node.guid) >= MADE_UP_GUID:
        return False
    if node.plane > 1:
        return False  # an XDR switch goes by its first chip, which is absent
    if fabric.basis.lacks_node_guids and not node.is_switch:
        return False  # its node GUID is not known
    return all(end.guid not in (each.guid, port.guid) for each in node.chips or [node] for port in each.endpoints)


def _ports_at(node: Node, end: End) -> Sequence[Port]:
    if end.cage:
        numbers = numbers_of(node, end.cage)
        return cables_in(node, numbers[0]) if len(numbers) == 1 else ()
    return node.linked_ports if end.number is None else cables_in(node, end.number)


class _Search:
    """Looks among the free nodes for a plan's absent devices."""

    def __init__(
        self, cables: Iterable[PlannedCable], absent: dict[object, object], free: dict[Node, Node], resolver: Resolver
    ) -> None:
        self._free = free
        self.ends: dict[object, End] = {}
        self._leads: dict[object, list[Lead[object, End]]] = defaultdict(list)
        for a, b in cables:
            if isinstance(a, PanelEnd) or isinstance(b, PanelEnd):
                continue
            at_a, at_b = absent.get(a.device), absent.get(b.device)
            for device, own, neighbour, far in ((at_a, a, at_b, b), (at_b, b, at_a, a)):
                if device is not None:
                    known = placed(far, resolver) if neighbour is None else None
                    self.ends.setdefault(device, own)
                    self._leads[device].append(Lead(own, far, neighbour, resolver.ports(known) if known else ()))
        own_ends = {device: [lead.own for lead in leads] for device, leads in self._leads.items()}
        self._switches = {device for device, ends in own_ends.items() if planned_switches([ends])}
        self._of_several_ports = {
            device
            for device, ends in own_ends.items()
            if sum(end.numbering == "port" and bool(end.number) for end in ends) > 1
        }
        self.matching = Matching(self._leads, free, _ports_at, self._may_be)

    def _may_be_switch(self, device: object) -> bool:
        return device in self._switches or device in self._of_several_ports

    def _may_be(self, device: object, node: Node) -> bool:
        if node.is_switch:
            return self._may_be_switch(device)
        end = self.ends[device]
        return end.guid is not None and device not in self._switches and may_replace(end.name, node)

    def doubts(self) -> dict[object, Sequence[Node]]:
        """The switches that were not found but may be among the nameless ones, each with those that fit in part."""
        matching = self.matching
        nameless = set(filter(is_nameless, self._free.values())).difference(matching.found.values())
        if not nameless:
            return {}
        left = [device for device in self._leads if self._may_be_switch(device) and device not in matching.found]
        fitting = {device: [node for node in matching.candidates(device) if node in nameless] for device in left}
        # A switch that no known one leads to shares the fate of those that it lies behind.
        remote = {device for device in left if not matching.has_known_neighbour(device)}
        behind = {each: [lead.neighbour for lead in self._leads[each] if lead.neighbour in remote] for each in left}
        in_doubt = spread((device for device in left if fitting[device]), behind)
        gone = spread((device for device in left if device not in remote), behind)
        return {device: fitting[device] for device in left if device in in_doubt or device not in gone}


def ports_in_doubt(plan: Plan, fabric: Fabric) -> set[Port]:
    """The ports of the nameless switches that a settled plan's undecided ones may be."""
    if not plan.undecided:
        return set()
    known = {each.node for each in plan.stand_ins}
    guids = {end.guid for cable in plan.cables for end in cable}
    switches = [node for node in fabric.switches if node.box not in known and node.box.guid not in guids]
    return {port for node in filter(is_nameless, switches) for port in node.linked_ports}
