"""Rails and units, as the hosts' own cables show them.

In a rail fabric each host of a unit has its first adapter on the unit's first leaf, its second on the second, and so
on. A host's peers are the hosts of its unit and of units like it; hosts that are in no unit are each other's peers.
Adapters' models and hosts' names only split them. Adapters' names are compared only among hosts that have the very same
ones, since drivers differ, and renumber when a card is lost.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ibmad.fabric.model import Fabric, Link, Node, Port, Unread
from ibmad.fabric.names.hosts import Host, adapter_model, device_name, families_of, hosts_of
from ibmad.fabric.peers import NEARLY_ALL, agreed, grouped, is_design, usual
from ibmad.text import natural

Device = tuple[str, int]
"""An adapter's name within its host, and the number of its port."""
Layout = tuple[Node, ...]
"""The leaf of each of a host's devices."""


class CabledHost(NamedTuple):
    host: Host
    devices: tuple[Device, ...]
    ports: tuple[Port, ...]
    """The switch port of each device."""
    leaves: Layout
    model: int
    family: str | None
    """The pattern of its name, if that is a common one."""


@dataclass(eq=False)
class Unit:
    """The hosts that share one leaf on each rail."""

    leaves: list[Node]
    """In the order of the adapters' names."""
    hosts: list[Host] = field(default_factory=list)
    absent_leaves: int = 0
    """How many fewer it has than the units of like hosts."""
    absent_adapters: list[str] = field(default_factory=list)
    """What like hosts call the adapters that would be on those leaves, where the names tell."""
    devices: dict[Node, Device] = field(default_factory=dict)
    """Which of a host's devices belongs on each leaf."""
    keeps_port_numbers: bool = False
    """Nearly all its hosts have one port number on all their leaves."""


class Misplaced(NamedTuple):
    """A host's cable that leads to another leaf than the same cable of its like."""

    host: CabledHost
    port: Port
    """The switch port that it is in."""
    leaf: Node
    """Where it belongs."""


class ShortHost(NamedTuple):
    """A host with fewer cables than its like."""

    host: CabledHost
    usual: int
    devices: list[Device]
    """Those that it lacks, where the names tell."""
    leaves: list[Node]
    """Those of its unit that it has no cable to."""
    unit: Unit | None
    is_other_model: bool
    """It is taken to be built that way."""

    @property
    def missing(self) -> int:
        return self.usual - len(self.host.ports)

    @property
    def is_fault(self) -> bool:
        return not self.is_other_model

    @property
    def places(self) -> list[Port]:
        """Where the host's other cables suggest that the missing ones belong."""
        numbers = {leaf: usual_port(self.host.ports, leaf) for leaf in self.leaves}
        return [leaf.port_at(number) for leaf, number in numbers.items() if number]

    @property
    def empty_places(self) -> list[Port]:
        return [port for port in self.places if port.peer is None]

    @property
    def gaps(self) -> list[tuple[Device | None, Node | None]]:
        """The device and the leaf of each missing cable, where they are known."""
        unknown = [None] * self.missing
        if self.unit is None or len(self.leaves) != self.missing:
            return [(device, None) for device in self.devices or unknown]
        devices = [self.unit.devices[leaf] for leaf in self.leaves]
        if set(devices) == set(self.devices):
            return list(zip(devices, self.leaves, strict=True))
        return [(None, leaf) for leaf in self.leaves]  # renumbered, or named by another driver

    def place_on(self, leaf: Node) -> Port | None:
        """The leaf's port for the missing cable, if only one can be meant."""
        numbers = {port.number for port in self.host.ports}
        if len(numbers) == 1 and self.unit and self.unit.keeps_port_numbers:
            return next((port for port in self.empty_places if port.node.box is leaf), None)
        empty = [number for number in range(1, leaf.num_ports + 1) if is_empty(leaf, number)]
        return leaf.port_at(empty[0]) if len(empty) == 1 else None

    def has_unnamed_adapters(self, unread: Unread) -> bool:
        """Whether the adapters are in their places, and only their host has not named them."""
        adapters = [port.peer.node for port in self.places if port.peer and port.peer.node.is_host]
        return sum(node.has_factory_name and node not in unread.unnamed for node in adapters) >= self.missing

    def may_be_hidden(self, unread: Unread) -> bool:
        """Whether the other adapters may be where the fabric was not read."""
        if unread.anywhere or any(map(unread.hides_name, self.places)):
            return True
        if len(self.empty_places) >= self.missing:
            return False
        if len(self.leaves) >= self.missing:
            return not unread.switches.isdisjoint(self.leaves)
        return bool(unread.switches)


@dataclass
class Rails:
    units: list[Unit] = field(default_factory=list)
    unit_of: dict[Node, Unit] = field(default_factory=dict)
    """By leaf."""
    misplaced: list[Misplaced] = field(default_factory=list)
    short: list[ShortHost] = field(default_factory=list)

    @property
    def count(self) -> int | None:
        """The number of rails that most hosts have, or None in a fabric without rails."""
        counts = [len(unit.leaves) + unit.absent_leaves for unit in self.units for _ in unit.hosts]
        return sorted(counts)[len(counts) // 2] if counts else None


def rails_of(fabric: Fabric, hosts: dict[str, Host] | None = None) -> Rails:
    """`hosts` saves work where `hosts_of(fabric)` is at hand."""
    rails = Rails()
    if not _may_have_rails(fabric):
        return rails
    cabled = _cabled(fabric, hosts_of(fabric) if hosts is None else hosts)
    builds = grouped(cabled, lambda host: host.devices)
    for devices in sorted(builds, key=lambda devices: (-len(devices), -len(builds[devices]))):
        _find_units(rails, builds[devices])
    _find_absent_leaves(rails, cabled)
    members = _by_unit(rails, cabled)
    for unit in rails.units:
        unit.hosts = [host.host for host in members.get(unit, ())]
        several = (host for host in members.get(unit, ()) if len(host.ports) > 1)
        unit.keeps_port_numbers = bool(agreed(len({port.number for port in host.ports}) == 1 for host in several))
    rails.short = sorted(_short_hosts(members), key=lambda short: natural(short.host.host.name))
    rails.units.sort(key=lambda unit: natural(unit.leaves[0].name))
    return rails


def usual_port(ports: tuple[Port, ...], leaf: Node) -> int | None:
    """The leaf's port for a host whose cables are in these ports, if most have one number on their leaves."""
    number_on = {port.node.box: port.number for port in ports if port.node.box is not leaf}
    for number, count in Counter(number_on.values()).most_common(1):
        if 2 * count > len(number_on) and number <= leaf.num_ports:
            return number
    return None


def keeps_most(count: int, whole: int) -> bool:
    """Whether so many links look like the rest of `whole`. Servers of other kinds have half as many, or fewer."""
    return count < whole < 2 * count


def _may_have_rails(fabric: Fabric) -> bool:
    """Far quicker than grouping the hosts, in a fabric where each has one port."""
    names = [node.name.strip().partition(" ")[0] for node in fabric.nodes if not node.is_switch for _ in node.ports]
    return len(set(names)) < len(names)


def _cabled(fabric: Fabric, hosts: dict[str, Host]) -> list[CabledHost]:
    links: dict[Node, list[Link]] = defaultdict(list)
    for link in fabric.links():
        if link.a.node.is_switch and not link.b.node.is_switch:
            links[link.b.node].append(link)
    families = families_of(hosts)
    cabled = []
    for name, host in hosts.items():
        cables = [
            ((device_name(adapter), 1 if adapter.has_planes else end.number), port.node.box.guid, port)
            for adapter in host.adapters
            for port, end in links[adapter]
        ]
        if cables:
            cables.sort(key=lambda cable: cable[:2])
            devices, _, ports = zip(*cables, strict=True)
            leaves = tuple([port.node.box for port in ports])
            cabled.append(CabledHost(host, devices, ports, leaves, adapter_model(host), families[name]))
    return cabled


def _find_units(rails: Rails, hosts: list[CabledHost]) -> None:
    """Among hosts that have the very same devices. Two servers that are cabled alike are no rail fabric."""
    devices = hosts[0].devices
    if len(devices) == 1 or len(hosts) <= 2:
        return
    layouts = _layouts(hosts)
    misplaced = _misplaced_if_railed(hosts, layouts)
    if misplaced is None:
        return
    if len(set(devices)) == len(devices):  # otherwise nothing tells the adapters apart
        # A host on the leaves of hosts with more rails has no rails of its own, or has lost one and renumbered.
        wider = {leaf for leaf, unit in rails.unit_of.items() if len(unit.leaves) > len(devices)}
        rails.misplaced += [cable for cable in misplaced if wider.isdisjoint(cable.host.leaves)]
    for layout in layouts:
        _add_unit(rails, layout, devices)


def _by_unit(rails: Rails, hosts: list[CabledHost]) -> dict[Unit | None, list[CabledHost]]:
    units = {layout: _unit_holding(rails, layout) for layout in {host.leaves for host in hosts}}
    return grouped(hosts, lambda host: units[host.leaves])


def _find_absent_leaves(rails: Rails, hosts: list[CabledHost]) -> None:
    """Marks the units whose hosts all lack a rail, and adds those that are too small to have shown as units."""
    members = _by_unit(rails, hosts)
    rest = members.pop(None, [])
    units = [_typical(hosts, len(unit.leaves)) for unit, hosts in members.items() if unit]
    by_layout = grouped(rest, lambda host: host.leaves)
    widest = {leaf: len(layout) for layout in sorted(by_layout, key=len) for leaf in layout}
    small = [
        _typical(by_layout[layout], len(layout))
        for layout, count in _layouts(rest).items()
        if count > 1 and all(widest[leaf] == len(layout) and leaf not in rails.unit_of for leaf in layout)
    ]
    by_model = grouped(units, lambda host: host.model)
    for (model, devices), alike in grouped(units + small, lambda host: (host.model, host.devices)).items():
        whole = [other for other in by_model.get(model, ()) if len(other.ports) > len(devices)]
        suspects = [(host, [other for other in whole if _may_lack_leaves_of(host, other)]) for host in alike]
        suspects = [(host, fuller) for host, fuller in suspects if fuller]
        for host, fuller in suspects:
            count = usual(len(other.ports) for other in fuller)
            if is_design(len(suspects), len(suspects) + len(fuller)):
                continue
            if len(suspects) > 1 and not keeps_most(len(devices), count):
                continue  # plain leaves beside pairs
            unit = _add_unit(rails, host.leaves, devices) or _unit_holding(rails, host.leaves)
            if unit and count > len(unit.leaves):
                unit.absent_leaves = count - len(unit.leaves)
                builds = Counter(other.devices for other in fuller if len(other.ports) == count)
                unit.absent_adapters = [name for name, _ in _lacking(devices, builds)]


def _typical(hosts: list[CabledHost], rails: int) -> CabledHost:
    """The host that stands for a unit: of the commonest kind among those that are on most of its leaves."""
    railed = [host for host in hosts if 2 * len(host.ports) > rails] or hosts
    return max(grouped(railed, lambda host: (host.leaves, host.model, host.family)).values(), key=len)[0]


def _may_lack_leaves_of(host: CabledHost, other: CabledHost) -> bool:
    """Whether the one's unit may be built like the other's. Names split them unless just one of many is lacking."""
    count, whole = len(host.ports), len(other.ports)
    if keeps_most(count, whole):
        return count + 1 == whole or host.family == other.family
    return (count, whole) == (1, 2) and host.family == other.family and host.devices[0] in other.devices


def _short_hosts(members: dict[Unit | None, list[CabledHost]]) -> Iterator[ShortHost]:
    places: dict[tuple[int, int], list[tuple[CabledHost, Unit | None]]] = defaultdict(list)
    for unit, hosts in members.items():
        rails = len(unit.leaves) + unit.absent_leaves if unit else 0
        for host in hosts:
            places[rails, host.model].append((host, unit))
    for placed in places.values():
        hosts = [host for host, _ in placed]
        everyone = _Peers(hosts)
        families = {
            family: _Peers(kin)
            for family, kin in grouped(hosts, lambda host: host.family).items()
            if family and len(kin) > 2
        }
        for host, unit in placed:
            peers = families.get(host.family or "", everyone)
            if unit and unit.absent_leaves and _has_most_rails(host, unit):
                yield everyone.short(host, unit, len(unit.leaves) + unit.absent_leaves, is_other_model=False)
            elif short := peers.judge(host, unit, is_family=peers is not everyone):
                yield short


def _has_most_rails(host: CabledHost, unit: Unit) -> bool:
    return len(host.ports) == len(unit.leaves) or keeps_most(len(host.ports), len(unit.leaves))


class _Peers:
    """Hosts in like places whose adapters are of one model."""

    def __init__(self, hosts: list[CabledHost]) -> None:
        self._hosts = hosts
        self._counts = Counter(len(host.ports) for host in hosts)
        self._builds = Counter(host.devices for host in hosts)
        # Those with fewer links say nothing of a host, however many they are.
        self._usual = {own: usual(n for n in self._counts.elements() if n >= own) for own in self._counts}

    def judge(self, host: CabledHost, unit: Unit | None, *, is_family: bool) -> ShortHost | None:
        count = len(host.ports)
        whole = self._usual[count]
        if whole == count or self._counts[whole] == 1:
            return None
        alike = self._builds[host.devices]
        is_meant = is_design(alike, alike + self._counts[whole]) or (unit is None and self._is_usual_on_leaf(host))
        short = self.short(host, unit, whole, is_other_model=is_meant)
        if keeps_most(count, whole):
            return short
        # Half the links or fewer are what other kinds of server have, so it takes more to call them a fault.
        if not is_family and (short.missing > 1 or self._are_named[whole] or not short.devices):
            return None
        is_rare = alike == 1 or self._counts[whole] >= NEARLY_ALL * (self._counts[whole] + self._counts[count])
        has_room = is_family or not (unit and unit.keeps_port_numbers) or len(short.places) == len(short.empty_places)
        may_be_server = not is_family and not self._shows_a_loss(short)
        is_other_model = is_meant or not has_room or may_be_server or (short.missing > 1 and not is_rare)
        return short._replace(is_other_model=is_other_model)

    def _shows_a_loss(self, short: ShortHost) -> bool:
        """For a host with one link of two, where no name tells its kind.

        A server that was built so has the first adapter alone, and leaves no trace of a second cable. It stands apart
        from the rack's hosts, or behind a full rack: right behind any other, it is the rack's last host.
        """
        (device,), (port,) = short.host.devices, short.host.ports
        has_fallen = any(place.counters and place.counters.link_downed_counter for place in short.empty_places)
        if has_fallen or device > short.devices[0]:
            return True
        last = max(self._hosts_by_port)
        is_rack_full = self._hosts_by_port[last] > 1
        return port.number <= (last if is_rack_full else last + 1)

    @cached_property
    def _hosts_by_port(self) -> Counter[int]:
        """How many hosts with several links have each port number on a leaf."""
        several = (host for host in self._hosts if len(host.ports) > 1)
        return Counter(number for host in several for number in {port.number for port in host.ports})

    def short(self, host: CabledHost, unit: Unit | None, whole: int, *, is_other_model: bool) -> ShortHost:
        leaves = [leaf for leaf in unit.leaves if leaf not in host.leaves] if unit else []
        builds = Counter({devices: n for devices, n in self._builds.items() if len(devices) == whole})
        return ShortHost(host, whole, _lacking(host.devices, builds), leaves, unit, is_other_model)

    def _is_usual_on_leaf(self, host: CabledHost) -> bool:
        neighbours = self._by_leaf[host.leaves[0]]
        return is_design(neighbours[host.devices], neighbours.total())

    @cached_property
    def _by_leaf(self) -> dict[Node, Counter[tuple[Device, ...]]]:
        by_leaf: dict[Node, Counter[tuple[Device, ...]]] = defaultdict(Counter)
        for host in self._hosts:
            for leaf in set(host.leaves):
                by_leaf[leaf][host.devices] += 1
        return by_leaf

    @cached_property
    def _are_named(self) -> dict[int, bool]:
        """By number of links: whether most such hosts are of a family, so that another name means another kind."""
        by_count = grouped(self._hosts, lambda host: len(host.ports))
        return {count: usual(host.family is not None for host in hosts) for count, hosts in by_count.items()}


def _lacking(devices: tuple[Device, ...], builds: Counter[tuple[Device, ...]]) -> list[Device]:
    """What the commonest of these builds that has all the devices has besides."""
    for build, _ in builds.most_common():
        lacking = [device for device in build if device not in devices]
        if len(lacking) == len(build) - len(devices):
            return lacking
    return []


def _layouts(hosts: list[CabledHost]) -> dict[Layout, int]:
    """The commonest layouts that share no leaf, and how many hosts have each."""
    layouts, taken = {}, set[Node]()
    for layout, count in Counter(host.leaves for host in hosts).most_common():
        if len(set(layout)) == len(layout) and taken.isdisjoint(layout):
            layouts[layout] = count
            taken.update(layout)
    return layouts


def _misplaced_if_railed(hosts: list[CabledHost], layouts: dict[Layout, int]) -> list[Misplaced] | None:
    """None where so many cables are off their rails that these hosts have none."""
    # Hosts that are alone in their units speak neither for rails nor against.
    shared = {layout: count for layout, count in layouts.items() if count > 1}
    layout_of = {leaf: layout for layout in shared for leaf in layout}
    railed = [host for host in hosts if host.leaves in shared]
    numbers = Counter(host.ports[0].number for host in railed)
    models, families = {host.model for host in railed}, {host.family for host in railed}
    strays = [host for host in hosts if host.leaves not in layouts and not layout_of.keys().isdisjoint(host.leaves)]
    # Another model or family has its own cabling, and so may a lone name whose cables all lead to one leaf.
    strays = [host for host in strays if host.model in models and (host.family in families or _is_spread_loner(host))]
    alike = Counter(host.leaves for host in strays)
    stray_layouts = set(alike)
    rails = len(hosts[0].ports)
    off_rail = 0
    misplaced = []
    for host in strays:
        nearest = _nearest_layouts(host, layout_of)
        if not nearest:
            off_rail += rails
            continue
        layout = _likeliest(host, nearest, stray_layouts, numbers)
        pairs = zip(host.ports, layout, strict=True)
        wrong = [Misplaced(host, port, leaf) for port, leaf in pairs if port.node.box is not leaf]
        off_rail += len(wrong)
        if not is_design(alike[host.leaves], alike[host.leaves] + shared[layout]):
            misplaced += wrong
    if not shared or is_design(off_rail, rails * (len(railed) + len(strays))):
        return None
    return misplaced


def _is_spread_loner(host: CabledHost) -> bool:
    return host.family is None and len(set(host.leaves)) > 1


def _nearest_layouts(host: CabledHost, layout_of: dict[Node, Layout]) -> list[Layout]:
    """That of the unit which has most of the host's cables, or of two that each have half and fit equally well."""
    votes = Counter(layout_of[leaf] for leaf in host.leaves if leaf in layout_of)
    fits = {layout: len(_right_ports(host, layout)) for layout in votes if 2 * votes[layout] >= len(host.leaves)}
    return [layout for layout, fit in fits.items() if fit == max(fits.values())]


def _likeliest(host: CabledHost, nearest: list[Layout], strays: set[Layout], numbers: Counter[int]) -> Layout:
    """The unit that a host between two belongs to. `numbers` counts the port numbers that other hosts use."""
    first, last = nearest[0], nearest[-1]
    opposite = tuple(b if leaf is a else a for leaf, a, b in zip(host.leaves, first, last, strict=True))
    if first is last or opposite in strays:
        return first  # two hosts that have swapped cables must choose alike, or no one swap would mend both

    def has_place(layout: Layout) -> tuple[int, int]:
        used = [port.number for port in _right_ports(host, layout)]
        return sum(is_empty(leaf, n) for n in used for leaf in layout), sum(numbers[n] for n in used)

    return max(nearest, key=has_place)


def _right_ports(host: CabledHost, layout: Layout) -> list[Port]:
    return [port for port, leaf in zip(host.ports, layout, strict=True) if port.node.box is leaf]


def is_empty(switch: Node, number: int) -> bool:
    port = switch.cable_port(number)
    return port is None or not port.is_linked


def _add_unit(rails: Rails, layout: Layout, devices: tuple[Device, ...]) -> Unit | None:
    if not rails.unit_of.keys().isdisjoint(layout):
        return None
    by_name = sorted(zip(devices, layout, strict=True), key=lambda pair: natural(pair[0][0]))
    unit = Unit([leaf for _, leaf in by_name], devices=dict(zip(layout, devices, strict=True)))
    rails.units.append(unit)
    rails.unit_of |= dict.fromkeys(layout, unit)
    return unit


def _unit_holding(rails: Rails, layout: Layout) -> Unit | None:
    votes = Counter(rails.unit_of[leaf] for leaf in layout if leaf in rails.unit_of)
    return next((unit for unit, count in votes.most_common(1) if 2 * count >= len(layout)), None)
