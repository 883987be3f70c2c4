"""Cabling as it should be, and which of a fabric's ports a planned end stands for."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from ibmad.errors import NotFoundError
from ibmad.fabric.labels import Panel, panel_of, saved_number
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.names.descriptions import parse_switch_name, short_form
from ibmad.fabric.names.hosts import host_name, name_pattern
from ibmad.fabric.names.targets import Directory, Fit, Target, host_key
from ibmad.text import guid_text
from ibmad.wire.rates import Rate


class End(NamedTuple):
    """A device and port, as a plan names them."""

    name: str
    number: int | None
    """None: whichever port of this adapter has a link."""
    guid: int | None = None
    chip: str = ""
    """Within a director switch: `L16/U2`."""
    cage: str = ""
    """The port's label, such as `1/16/1`, in place of a number: only the device's model turns it into one."""
    numbering: Literal["port", "adapter", "host"] = "port"
    """What `number` counts on a host: an adapter's ports, the adapters (1 is mlx5_0), or all the host's ports."""

    @property
    def key(self) -> object:
        return self.device, self.cage or self.number

    @property
    def device(self) -> object:
        return (self.name.casefold(), self.chip) if self.guid is None else self.guid

    @property
    def label(self) -> str:
        return f"{self.name} {self.chip}".strip() or guid_text(self.guid or 0)

    def to_json(self) -> dict[str, str | int | None]:
        if self.cage:
            return {"guid": None, "port": None, "name": self.label, "label": self.cage}
        return {"guid": None, "port": self.number or 1, "name": self.label}

    def __str__(self) -> str:
        port = self.cage or self.number
        return self.label if port is None else f"{self.label} port {port}"


class PlannedCable(NamedTuple):
    a: End
    b: End


class Site(NamedTuple):
    """Where a plan has one end of a cable, in the plan's own words. What it does not state is empty."""

    rack: str = ""
    unit: str = ""
    location: str = ""
    label: str = ""
    """On this end."""
    cable: str = ""
    """The label of the whole cable."""

    def filled_from(self, other: Site) -> Site:
        return Site(*(own or others for own, others in zip(self, other, strict=True)))

    def __str__(self) -> str:
        parts = []
        if self.rack:
            parts.append(self.rack if self.rack.casefold().startswith("rack") else f"rack {self.rack}")
        if self.unit:
            parts.append(f"U{self.unit}" if self.unit[0].isdigit() else self.unit)
        if self.location not in ("", self.rack, self.unit):
            parts.append(self.location)
        if self.label:
            parts.append(f"label {self.label}")
        if self.cable:
            parts.append(f"cable {self.cable}")
        return ", ".join(parts)


NO_SITE = Site()


class Notes(NamedTuple):
    """What a plan says of a cable beside its ends."""

    rates: tuple[Rate, ...] = ()
    """Any one will do: 200 Gb/s is 4xHDR or 2xNDR."""
    sites: tuple[Site, Site] = (NO_SITE, NO_SITE)
    unread_rate: str = ""
    """What stands in the place of a rate, and is none."""


class StandIn(NamedTuple):
    """A node that is taken for a planned device, though it lacks the GUID or the name that the plan gives."""

    end: End
    """One of the device's ends, as the plan has it."""
    node: Node
    is_inferred: bool
    """Only its neighbours show it."""
    is_replaced: bool


class Undecided(NamedTuple):
    """A planned switch that may be among the nameless ones."""

    end: End
    nodes: Sequence[Node]
    """Those that fit in part. None do where no neighbour is known either."""


class Plan(NamedTuple):
    """The cabling that there should be, as `read_plans` returns it for `AuditOptions.plan`."""

    cables: Sequence[PlannedCable]
    """Each planned cable."""
    gaps: Sequence[str] = ()
    """Why it may lack cables."""
    disputed: Sequence[tuple[PlannedCable, str]] = ()
    """Cables that want the same port as another, with where that shows. They are not among `cables`."""
    empty: Sequence[End] = ()
    """Ports that are to have no cable."""
    notes: Sequence[tuple[PlannedCable, Notes]] = ()
    """What the plan's other columns say of a cable, such as its label."""
    sites: Sequence[tuple[End, Site]] = ()
    """Of empty ports, and of whole devices."""
    unplaced: Sequence[PlannedCable] = ()
    """Once it is set beside a fabric: cables with a label that fits no one port. They are not among `cables`."""
    passed_over: Sequence[str] = ()
    """The rows and sheets that were taken to hold no cables."""
    stand_ins: Sequence[StandIn] = ()
    """@private The devices that were taken for planned ones."""
    undecided: Sequence[Undecided] = ()
    """These two are known once it is set beside a fabric."""


def planned_end(port: Port) -> End:
    """Names a port as a plan would. A cable of planes ends at a switch's box, or at an adapter's port 1."""
    node = port.node
    if node.chips and port.planes:
        return End(node.box.short_name, port.number, node.box.guid)
    return End(node.name.strip(), 1 if node.has_planes else port.number, node.guid)


def planned_cables(fabric: Fabric) -> list[PlannedCable]:
    """The fabric's links, those inside directors too, as a plan for a later day."""
    return [PlannedCable(*(planned_end(end) for end in link)) for link in fabric.links() if link.is_cable]


def _chip(text: str) -> str:
    """Drops leading zeros, so that L01/U1 is L1/U1."""
    return re.sub(r"(?<=[LSU])0+(?=\d)", "", text)


class Resolver:
    """Finds planned ends in a fabric: by GUID, or by name where there is none or the device has been replaced."""

    def __init__(self, fabric: Fabric, plan: Iterable[PlannedCable]) -> None:
        self._claimed = {end.guid for cable in plan for end in cable}
        self._directory = Directory(fabric)
        self._named = cache(self._find_named)
        self._successors = cache(self._find_successors)

    def nodes(self, end: End) -> list[Node]:
        """The end's device. More than one are a host's adapters, or have a name that repeats."""
        if end.guid is None:
            return self._named(end.name, end.chip)
        holders = self._directory.holders(Target("guid", end.guid))
        return _boxes(port.node for port in holders) or self._successors(end.name, end.chip)

    def is_vague(self, end: End) -> bool:
        return sum(node.is_switch for node in self.nodes(end)) > 1

    def _find_successors(self, name: str, chip: str) -> list[Node]:
        # A name that says nothing of which device it is leaves that to the neighbours.
        unclaimed = (node for node in self._named(name, chip) if node.guid not in self._claimed)
        return [node for node in unclaimed if not (node.shares_name or node.has_factory_name)]

    def _find_named(self, name: str, chip: str) -> list[Node]:
        fitting = self._directory.fitting
        return _boxes(
            fitting(f"{name} {chip}", Fit.WHOLE)
            or [node for node in fitting(name, Fit.SHORT) if _chip(node.chip) == _chip(chip)]
            or fitting(f"{short_form(name)} {chip}", Fit.WHOLE)  # a name map's `leaf03` for `MF0;leaf03:MQM8700/U1`
            or fitting(name, Fit.NO_DOMAIN)
        )

    def ports(self, end: End) -> list[Port]:
        """The ports that an end may be. One that the fabric knows nothing of is made up, and not added to it."""
        nodes = self.nodes(end)
        if end.number is None:
            return [port for node in nodes for port in node.linked_ports if port.stands_for_cable]
        return [port for node in nodes for port in cables_in(node, end.number)]


def _boxes(nodes: Iterable[Node]) -> list[Node]:
    return list(dict.fromkeys(node.box for node in nodes))


def cables_in(node: Node, number: int) -> list[Port]:
    """The ports of one socket. On an XDR switch, older devices may hang on the same port of several chips."""
    ports = [chip.ports.get(number) for chip in node.chips]
    cables = [port for port in ports if port and port.peer and port.stands_for_cable]
    return cables or [node.port_at(number)]


def numbered(plan: Plan, fabric: Fabric) -> Plan:
    """The plan with port numbers throughout. An end whose device is absent stays as it is."""
    disputed = [cable for cable, _ in plan.disputed]
    ends = [*(end for cable in (*plan.cables, *disputed) for end in cable), *plan.empty]
    spelt = {end for end in ends if end.cage or end.numbering != "port"}
    if not spelt:
        return plan
    resolver = Resolver(fabric, plan.cables)
    places = {end: placed(end, resolver) for end in spelt}
    unplaced = {end for end, found in places.items() if found is None}
    plan = with_ends(plan, lambda end: places.get(end) or end)
    cables = {cable_key(cable): cable for cable in plan.cables}.values()
    return plan._replace(
        cables=[cable for cable in cables if unplaced.isdisjoint(cable)],
        unplaced=[cable for cable in cables if not unplaced.isdisjoint(cable)],
    )


def with_ends(plan: Plan, new_end: Callable[[End], End]) -> Plan:
    def new_cable(cable: PlannedCable) -> PlannedCable:
        return PlannedCable(new_end(cable.a), new_end(cable.b))

    return plan._replace(
        cables=list(map(new_cable, plan.cables)),
        disputed=[(new_cable(cable), reason) for cable, reason in plan.disputed],
        empty=list(map(new_end, plan.empty)),
        notes=[(new_cable(cable), notes) for cable, notes in plan.notes],
        sites=[(new_end(end), site) for end, site in plan.sites],
    )


def cable_key(cable: PlannedCable) -> frozenset[object]:
    """Identifies a cable, from either end alike."""
    return frozenset(end.key for end in cable)


def placed(end: End, resolver: Resolver) -> End | None:
    """The end with its port's number. None: the device is there, and no one port is known to have the label."""
    nodes = resolver.nodes(end)
    if not nodes or not (end.cage or end.numbering != "port"):
        return end
    if end.cage:
        numbers = {number for node in nodes for number in numbers_of(node, end.cage)}
        return end._replace(number=numbers.pop(), cage="") if len(numbers) == 1 else None
    plain = end._replace(numbering="port")
    number = end.number or 1
    if nodes[0].is_switch:
        return plain
    if end.numbering == "adapter":
        return _adapter(plain, number, nodes, resolver)
    if len(nodes) == 1 and number <= nodes[0].num_ports:
        return plain
    return plain._replace(number=None)  # nothing says in which order a host's adapters are counted


def _adapter(host: End, number: int, nodes: list[Node], resolver: Resolver) -> End:
    if " " in host.name:
        return host  # the name is an adapter's already, so the number is its port
    names = [f"{host.name} mlx5_{number - 1}", f"{host.name} HCA-{number}"]
    adapters = [host._replace(name=name, number=1) for name in names]
    if found := next((adapter for adapter in adapters if resolver.nodes(adapter)), None):
        return found
    if any(re.search(r"(?i) (mlx5_|HCA-)\d", node.description) for node in nodes):
        return adapters[0]
    return host._replace(number=None)  # its adapters' names hold no number


def numbers_of(node: Node, label: str) -> list[int]:
    if exact := [number for number, text in node.labels.items() if text == label]:
        return exact
    panel = None if node.chip else panel_of(node.device_id, node.num_ports)
    by_formula = _on_panel(panel, label) if panel else []
    if len(by_formula) != 1:
        with suppress(NotFoundError):
            return [saved_number(node, label)]
    return by_formula


@lru_cache(maxsize=4096)
def _on_panel(panel: Panel, text: str) -> list[int]:
    """The ports with a label. A leading 1 that may be the chip or the cage is the chip, as ibdiagnet has it."""
    numbers = panel.numbers(text)
    whole = [n for n in numbers if (label := panel.label(n)) and label._replace(split=0).text(n) == text]
    return whole or numbers


def planned_switches(cables: Iterable[Iterable[End]]) -> set[object]:
    """The devices that a settled plan shows to be switches: no adapter has a chip, a cage or a third port."""
    ends = (end for cable in cables for end in cable)
    return {end.device for end in ends if end.chip or end.cage or (end.numbering == "port" and (end.number or 0) > 2)}


def planned_adapters(absent: Collection[End], cables: Sequence[PlannedCable], fabric: Fabric) -> set[End]:
    """Those of a settled plan's absent ends that are on hosts, which a plan does not state.

    A switch with only its first two ports in use is known by its name, which is like another switch's or no host's.
    """
    switches = planned_switches(cables)
    with_second_port = {end.device for cable in cables for end in cable if end.number == 2 and end.numbering == "port"}
    of_switches = {name_pattern(node.short_name) for node in fabric.switches}
    of_hosts = {name_pattern(host_key(name)) for name in map(host_name, fabric.nodes) if name}

    def is_adapter(end: End) -> bool:
        name = end.name.strip()
        if end.device in switches or parse_switch_name(name) or (name and name_pattern(name) in of_switches):
            return False
        return end.device not in with_second_port or " " in name or name_pattern(host_key(name)) in of_hosts

    return set(filter(is_adapter, absent))
