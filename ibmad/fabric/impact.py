"""What the loss of some switches or cables would do: who is cut off, and how many uplinks each switch keeps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ibmad.errors import InputError, MissingAdapterError
from ibmad.fabric import facets
from ibmad.fabric.cables import saved_cables
from ibmad.fabric.elements import by_chassis
from ibmad.fabric.managers import managers_of
from ibmad.fabric.model import Fabric, Failure, Link, Node, Port, spread
from ibmad.fabric.names.hosts import host_name
from ibmad.fabric.names.lists import fold
from ibmad.fabric.names.lookup import members
from ibmad.fabric.names.targets import Directory, Target
from ibmad.fabric.shape.tree import shape_of
from ibmad.fabric.shape.usual import Usual, usual_uplinks
from ibmad.fabric.views import find_cable, find_nodes
from ibmad.text import counted, guid_text, listed, natural
from ibmad.wire.port_codes import PortState


class SwitchImpact(NamedTuple):
    """What a loss would leave of one switch's uplinks."""

    node: Node
    """The switch."""
    uplinks: int
    """Those that work now."""
    uplinks_left: int
    """How many uplinks it would keep."""
    usual: int
    """How many it has when none is out."""
    name: str
    """For a director as a whole, the director's."""

    @property
    def is_under_half(self) -> bool:
        """Whether it would keep less than half of the `usual` number."""
        return 2 * self.uplinks_left < self.usual

    def to_json(self) -> dict[str, Any]:
        """The switch as `ibmad impact --json` prints it."""
        counts = {"uplinks": self.uplinks, "uplinks_left": self.uplinks_left, "usual": self.usual}
        return {"guid": guid_text(self.node.guid), "name": self.name, **counts}


@dataclass(frozen=True)
class Impact:
    """What the loss of some switches or links would do, as `impact_of` and `impact_at` return it."""

    lost_switches: list[Node]
    """The switches whose loss was asked about."""
    lost_links: list[Link]
    """These two are what was asked about."""
    cut_off: list[Port]
    """Adapters' ports, one for each cable."""
    hosts_cut_off: list[str]
    """Those that keep no port."""
    hosts_losing_rail: list[str]
    """The names of the hosts that would lose some adapters and keep others."""
    switches_cut_off: list[Node]
    """The other switches that would be out of reach."""
    switches: list[SwitchImpact]
    """Those that stay on and lose an uplink, the worst first."""
    falls_apart: bool
    """No part keeps a majority, so that every part counts as cut off."""
    subnet_manager_lost: bool | None
    """Whether the master is lost or cut off. None: the reading does not say."""
    standby_remains: bool | None
    """Whether a standby subnet manager would stay in reach. None unless `facets.MANAGERS` was read."""
    failures: list[Failure]
    """What was not read may be cut off too."""

    @property
    def hosts(self) -> list[str]:
        """The hosts of `cut_off`, as Slurm names them."""
        return sorted([*self.hosts_cut_off, *self.hosts_losing_rail], key=natural)

    @property
    def status(self) -> int:
        """3 if something was not read, else 2 if anything is cut off."""
        if self.failures:
            return 3
        return 2 if self.cut_off or self.switches_cut_off or self.subnet_manager_lost else 0

    def to_json(self) -> dict[str, Any]:
        """The impact as `ibmad impact --json` prints it."""
        return {
            "cut_off": [port.to_json() for port in self.cut_off],
            "hosts": fold(self.hosts),
            "hosts_cut_off": fold(self.hosts_cut_off),
            "hosts_losing_rail": fold(self.hosts_losing_rail),
            "switches_cut_off": [{"guid": guid_text(node.guid), "name": node.name} for node in self.switches_cut_off],
            "switches": [each.to_json() for each in self.switches],
            "falls_apart": self.falls_apart,
            "subnet_manager_lost": self.subnet_manager_lost,
            "standby_remains": self.standby_remains,
        }


def impact_of(fabric: Fabric, *, switches: Iterable[Node] = (), links: Iterable[Link] = ()) -> Impact:
    """Works out the loss of these switches and links of the fabric. A chip or a plane takes its XDR box or cable along.

    What is cut off is parted from the majority of the adapters, wherever the fabric was read from.
    """
    fabric.require_whole("used to work out a loss")
    boxes = list(dict.fromkeys(switch.box for switch in switches))
    cables = list(dict.fromkeys(Link.at(link.cable.a) for link in links))
    if not all(box.is_switch for box in boxes):
        raise InputError("an adapter is no switch: give its cable as one of the links")
    if not set(fabric.nodes).issuperset([*boxes, *(cable.a.node for cable in cables)]):
        raise InputError("the switches and links must be this very fabric's, and not those of another reading")
    off = {_end(box.ports[0]) for box in boxes}
    losses = Losses(fabric)
    gone, lost, falls_apart = losses.outcome(off, cables)
    adapters = {port for link in losses.every for port in link if _is_adapter(port)}
    cut_off = sorted(adapters & lost, key=lambda port: (natural(port.node.name), port.node.guid, port.number))
    hit = {name for port in cut_off if (name := _slurm_name(port))}
    kept = {_slurm_name(port) for link in losses.working for port in link if port in adapters and port not in lost}
    stranded = [end.node for end in lost - off if end.node.is_switch]
    master_lost, standby_remains = _managers(fabric, lost)
    return Impact(
        lost_switches=boxes,
        lost_links=cables,
        cut_off=cut_off,
        hosts_cut_off=sorted(hit - kept, key=natural),
        hosts_losing_rail=sorted(hit.intersection(kept), key=natural),
        switches_cut_off=sorted(stranded, key=lambda node: (natural(node.name), node.guid)),
        switches=losses.thinned(gone, off, lost),
        falls_apart=falls_apart,
        subnet_manager_lost=master_lost,
        standby_remains=standby_remains,
        failures=list(fabric.failures),
    )


def impact_at(fabric: Fabric, target: int | str | Target, port: int | str | None = None) -> Impact:
    """Works out the loss of a target's switches and its adapters' cables or, with `port`, of the cable there."""
    if port is not None or find_cable(fabric, target):
        nodes = [] if port is None else _nodes_named(fabric, target)
        if len({node.box for node in nodes}) > 1:
            raise InputError(f"a port goes with one switch or adapter, and {target} stands for {len(nodes)}")
        ends = saved_cables(fabric, target, port).ports
        links = [Link.at(end) for end in ends if end.peer]
        if not links:
            state = "leads to something that was not read" if ends[0].is_linked else "has no link to lose"
            raise InputError(f"{ends[0]} {state}")
        return impact_of(fabric, links=links)
    nodes = _nodes_named(fabric, target)
    links = [Link.at(end) for node in nodes if not node.is_switch for end in node.linked_ports if end.peer]
    switches = [node for node in nodes if node.is_switch]
    if not (switches or links):
        raise InputError(f"{target} has no link to lose")
    return impact_of(fabric, switches=switches, links=links)


def _nodes_named(fabric: Fabric, target: int | str | Target) -> list[Node]:
    """A director's name stands for all its chips. A list must be found whole, or the answer would be for less."""
    parsed = target if isinstance(target, Target) else Target.parse(target)
    directory = Directory(fabric)
    chips: list[Node] = []
    if parsed.form == "name" and (names := [parsed.name] if directory.named(parsed.name) else members(parsed.name)):
        others = []
        for name in names:
            named = directory.named(name)
            if all(node.chip for node in named) and len(by_chassis(named)) == 1:
                chips += named
            else:
                others.append(name)
        if not others:
            return chips
        if chips:
            target = Target("name", name=",".join(others))
    nodes, errors = find_nodes(fabric, target)
    for error in errors:
        if not isinstance(error, MissingAdapterError):
            raise error
    return chips + nodes


def _end(port: Port) -> Port:
    """What a link joins: a whole switch, but only one port of an adapter, since adapters do not forward."""
    if port.node.is_switch:
        return port.node.box.ports[0]
    return port.planes[0] if port.planes else port


def _is_adapter(port: Port) -> bool:
    node = port.node
    return not (node.is_switch or node.is_aggregation_node or node.is_built_in)


def _working(links: list[Link]) -> list[Link]:
    """A link that carries only SMPs is no stand-in for an active one. With no subnet manager, all are alike."""
    return [link for link in links if link.state in (PortState.ACTIVE, None)] or links


def _neighbours(links: Iterable[Link]) -> dict[Port, list[Port]]:
    neighbours: dict[Port, list[Port]] = {}
    for link in links:
        a, b = _end(link.a), _end(link.b)
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    return neighbours


def _pieces(ends: Iterable[Port], neighbours: dict[Port, list[Port]]) -> Iterator[set[Port]]:
    seen: set[Port] = set()
    for end in ends:
        if end in neighbours and end not in seen:
            piece = set(spread([end], neighbours))
            seen |= piece
            yield piece


def _parted(old: dict[Port, list[Port]], gone: Iterable[Link]) -> tuple[set[Port], bool]:
    """The ends that are parted from the majority of their subnet, and whether some subnet has no majority left."""
    new = dict(old)
    for end, others in _neighbours(gone).items():
        new[end] = list((Counter(old[end]) - Counter(others)).elements())
        if not new[end]:
            del new[end]
    lost: set[Port] = set()
    falls_apart = False
    for subnet in _pieces(old, old):
        pieces = list(_pieces(subnet, new))
        if pieces == [subnet]:
            continue
        sizes = [sum(map(_is_adapter, piece)) for piece in pieces]
        if not any(sizes):
            sizes = list(map(len, pieces))
        total = sum(sizes)
        main = next((piece for piece, size in zip(pieces, sizes, strict=True) if 2 * size > total), set())
        lost |= subnet - main
        falls_apart |= bool(pieces) and not main
    return lost, falls_apart


def _slurm_name(port: Port) -> str:
    """Its host without the domain, as slurmd names itself. Empty if it has no host's name."""
    return (host_name(port.node) or "").partition(".")[0]


class Losses:
    """Works out one loss after another in a fabric that does not change. What they have in common is done once."""

    def __init__(self, fabric: Fabric) -> None:
        self.every = fabric.links()
        self.working = _working(self.every)
        self._fabric, self._works = fabric, set(self.working)
        self._at = {port: link for link in self.every for port in link}
        self._by_working = _neighbours(self.working)
        self._by_every = _neighbours(self.every) if len(self.working) < len(self.every) else None

    def outcome(self, off: set[Port], cables: Iterable[Link]) -> tuple[set[Link], set[Port], bool]:
        """The links that go, the ends that are off or cut off, and whether a subnet falls apart."""
        pulled = {port for cable in cables for port in cable}
        gone = {link for link in map(self._at.get, pulled) if link and link.a in pulled}
        if off:
            gone.update(link for link in self.every if _end(link.a) in off or _end(link.b) in off)
        lost, falls_apart = _parted(self._by_working, gone & self._works)
        if self._by_every:
            more, splits = _parted(self._by_every, gone)
            lost, falls_apart = lost | more, falls_apart or splits
        return gone, lost | off, falls_apart

    def thinned_by(self, links: Iterable[Link]) -> list[SwitchImpact]:
        """The `switches` of these links' `Impact`."""
        gone, lost, _ = self.outcome(set(), [Link.at(link.cable.a) for link in links])
        return self.thinned(gone, set(), lost)

    def thinned(self, gone: set[Link], off: set[Port], lost: set[Port]) -> list[SwitchImpact]:
        """An uplink to a switch that is cut off leads nowhere."""
        found = []
        for (uplinks, usual, name, chips), ends in self._uplinks:
            kept = sum(link not in gone and end not in lost for link, end in ends)
            if kept < len(ends) and not all(chip.ports[0] in off for chip in chips):
                found.append(SwitchImpact(uplinks.switch, len(ends), kept, usual, name))
        return sorted(found, key=lambda each: (each.uplinks_left / each.usual, natural(each.name)))

    @cached_property
    def _uplinks(self) -> list[tuple[Usual, list[tuple[Link, Port]]]]:
        """For each switch, those that work, each with one of its ends."""
        found = []
        for each in usual_uplinks(shape_of(self._fabric)):
            links = (link for cables in each.uplinks.cables.values() for link in cables if link in self._works)
            found.append((each, [(link, _end(link.a)) for link in links]))
        return found


def _managers(fabric: Fabric, lost: set[Port]) -> tuple[bool | None, bool | None]:
    """Whether the master is among the lost, and whether a standby is not."""
    if facets.MANAGERS not in fabric.read:
        master = _master_by_lid(fabric)
        return (_end(master) in lost if master else None), None
    found = managers_of(fabric)
    is_sure = fabric.complete and not found.in_state("unknown")
    masters = [each.port for each in found.in_state("master")] or list(filter(None, [_master_by_lid(fabric)]))
    otherwise = False if is_sure else None
    master_lost = any(_end(port) in lost for port in masters) if masters else otherwise
    return master_lost, any(_end(each.port) not in lost for each in found.in_state("standby")) or otherwise


def _master_by_lid(fabric: Fabric) -> Port | None:
    """The port that the local one takes for the master's."""
    lid = fabric.origin.info.master_sm_lid if fabric.origin and fabric.origin.info else 0
    return next((end for end in fabric.endpoints() if lid in end.lids), None)


class Cut(NamedTuple):
    lost: tuple[Port, ...] = ()
    """The endpoints that the local port would no longer reach."""
    local: bool = False
    """True: it is the local port's own link."""
    manager: Port | None = None
    """The master subnet manager's port, if it is among the lost."""
    unread: bool = False
    """True: the link is up, and what lies behind it could not be read."""

    @property
    def is_grave(self) -> bool:
        """Whether more may be lost than one host's port."""
        return self.local or self.unread or self.manager is not None or any(end.node.is_switch for end in self.lost)

    def __str__(self) -> str:
        """What is cut off; empty if nothing is."""
        if self.unread:
            return "whatever is behind it, which could not be read and may be a switch"
        if self.local:
            return "this host from the fabric"
        switches = sorted(end.node.label for end in self.lost if end.node.is_switch)
        adapters = sorted(end.node.label for end in self.lost if not end.node.is_switch)
        parts = []
        if self.manager:
            parts.append(f"the master subnet manager on {self.manager.node.label}")
        if switches:
            parts.append(f"{counted(len(switches), 'switch', 'switches')} ({listed(switches)})")
        if adapters:
            parts.append(f"{counted(len(adapters), 'adapter port')} ({listed(adapters)})")
        return ", ".join(parts)


def cut_at(fabric: Fabric, port: Port) -> Cut:
    """The loss of the link on one of the fabric's ports, as seen from the fabric's origin, which must undo a change.

    An XDR cable counts as lost with any of its planes: no source says that the others stay up.
    """
    origin = fabric.origin
    if origin is None or port.peer is None:
        if port is origin:
            return Cut(local=True)
        return Cut(unread=port.is_linked)
    cable, start = Link.at(port).cable, _end(origin)
    links = _working(fabric.links()) if port.state == PortState.ACTIVE else fabric.links()
    kept = spread([start], _neighbours(link for link in links if link.a not in cable))
    lost = tuple(end for end in spread([start], _neighbours(links)) if end not in kept)
    master = _master_by_lid(fabric)
    is_local = not origin.node.is_switch and start in map(_end, cable)
    return Cut(lost, local=is_local, manager=master if master and _end(master) in lost else None)
