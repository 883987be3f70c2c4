"""What has changed between two sights of a fabric."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ibmad.fabric import facets
from ibmad.fabric.differences import node_differences, port_differences
from ibmad.fabric.model import Fabric, Link, Port
from ibmad.fabric.unread import Unread, spread
from ibmad.text import counted, guid_text, listed
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS

KINDS = (
    "subnet-manager",
    "node-removed",
    "node-unreachable",
    "node-added",
    "node-seen",
    "cable-moved",
    "cable-removed",
    "cable-unreachable",
    "cable-added",
    "cable-seen",
    "cable-replaced",
    "state",
    "width",
    "speed",
    "mtu",
    "port-setting",
    "name",
    "lid",
    "p-keys",
    "routes",
    "firmware",
    "hardware",
    "environment",
    "restarted",
    "counters",
    "counters-reset",
)

_Id = tuple[int, int]
"""A GUID, and which of its holders."""


class Change(NamedTuple):
    kind: str
    message: str
    ports: tuple[Port, ...]

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, "ports": [port.to_json() for port in self.ports]}


class FabricIndex:
    """A fabric, indexed so that another sight of it can be laid over it."""

    def __init__(self, fabric: Fabric, *, by_port_guid: bool = False) -> None:
        self.fabric, self.unread_parts = fabric, Unread(fabric)
        self.ids: dict[Port, _Id] = {}
        """By endpoint."""
        self.nodes: dict[_Id, list[Port]] = {}
        holders: dict[int, list[list[Port]]] = {}
        for node in fabric.nodes:
            for ends in [[end] for end in node.endpoints] if by_port_guid else [node.endpoints]:
                if ends:  # a dump that is cut short may give an adapter no port
                    holders.setdefault(ends[0].guid if by_port_guid else node.guid, []).append(ends)
        for guid, twins in holders.items():
            # Twins are told apart by where they hang, which is the same from every host.
            for index, ends in enumerate(sorted(twins, key=_neighbours) if len(twins) > 1 else twins):
                self.nodes[guid, index] = ends
                self.ids |= dict.fromkeys(ends, (guid, index))

    def key(self, port: Port) -> tuple[_Id, int]:
        return self.ids[port.endpoint], port.number

    def port(self, key: tuple[_Id, int]) -> Port | None:
        """A port that the fabric knows nothing of is made up, if its node is there."""
        if (ends := self.nodes.get(key[0])) is None:
            return None
        return ends[0].node.ports.get(key[1]) or Port(ends[0].node, key[1])

    def hidden(self, other: FabricIndex) -> set[_Id]:
        """The other sight's nodes that this one lacks, but may have failed to reach."""
        absent = other.nodes.keys() - self.nodes.keys()
        if self.unread_parts.anywhere:
            return absent
        seeds, neighbours = [], dict[_Id, list[_Id]]()
        for name in absent:
            for peer in filter(None, (port.peer for port in other.nodes[name][0].node.linked_ports)):
                if (here := self.port(other.key(peer))) is None:
                    neighbours.setdefault(name, []).append(other.key(peer)[0])
                elif self.unread_parts.hides(here):
                    seeds.append(name)
        return set(spread(seeds, neighbours))


def _neighbours(ends: list[Port]) -> list[tuple[int, int]]:
    return [(port.peer.node.guid, port.peer.number) for port in ends[0].node.linked_ports if port.peer]


def index_both(old: Fabric, new: Fabric) -> tuple[FabricIndex, FabricIndex]:
    by_port_guid = old.is_port_list or new.is_port_list  # `ibnetdiscover -p` gives no node GUIDs
    return FabricIndex(old, by_port_guid=by_port_guid), FabricIndex(new, by_port_guid=by_port_guid)


def diff(old: Fabric, new: Fabric) -> list[Change]:
    """Only what both sights hold is compared. Traffic and PortXmitWait always grow, and are no change."""
    before, after = index_both(old, new)
    changes = [
        *_lost_nodes(before, after, ("node-removed", "is gone"), ("node-unreachable", "cannot be reached now")),
        *_lost_nodes(after, before, ("node-added", "is new"), ("node-seen", "could not be reached before")),
        *_kept_nodes(before, after),
        *_contents(before, after),
        *_old_cables(before, after),
        *_new_cables(before, after),
        *_managers(before, after),
        *_counters(before, after),
    ]
    return sorted(changes, key=lambda change: (KINDS.index(change.kind), change.message))


def not_compared(old: Fabric, new: Fabric) -> list[str]:
    """The parts that only one of the two holds."""
    return [facet.words for facet in facets.FACETS.values() if facet in old.read ^ new.read]


def first_routing_change(old: Fabric, new: Fabric) -> Change | None:
    """One that makes a subnet manager route again."""
    kinds = ("node-removed", "node-added", "cable-moved", "cable-removed", "cable-added", "state", "lid")
    return next((change for change in diff(old, new) if change.kind in kinds), None)


def _lost_nodes(
    here: FabricIndex, there: FabricIndex, gone: tuple[str, str], unread: tuple[str, str]
) -> Iterator[Change]:
    hidden = there.hidden(here)
    for name in here.nodes.keys() - there.nodes.keys():
        node = here.nodes[name][0].node
        kind, words = unread if name in hidden else gone
        linked = node.linked_ports
        peers = [port.peer for port in linked if port.peer]
        cables = f"; {counted(len(peers), 'cable')}, to {listed(list(map(str, peers)), 3)}" if peers else ""
        yield Change(kind, f"{node} ({guid_text(node.guid)}) {words}{cables}", (*(linked or node.endpoints), *peers))


def _kept_nodes(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    for name in before.nodes.keys() & after.nodes.keys():
        ends = after.nodes[name]
        old, new = before.nodes[name][0].node, ends[0].node
        # ibnetdiscover prints a name map's name in place of the node's own, and at most 63 bytes.
        names = [{node.name[:63].strip(), node.description[:63].strip()} for node in (old, new)]
        if not names[0] & names[1] and old not in before.unread_parts.unnamed and new not in after.unread_parts.unnamed:
            yield Change("name", f"{old} ({guid_text(new.guid)}) is now called {new}", (ends[0],))
        for port in ends:
            was = old.ports.get(port.number)
            if was and was.lids != port.lids and _lid_is_known(was, before) and _lid_is_known(port, after):
                yield Change("lid", f"{port if port.number else new}: LID {_lids(was)} is now {_lids(port)}", (port,))


def _contents(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    pairs = {after.nodes[name][0].node: ends[0].node for name, ends in before.nodes.items() if name in after.nodes}
    for new, old in pairs.items():
        for kind, words, ports in node_differences(old, new):
            yield Change(kind, f"{new.label}: {words}", ports or tuple(new.endpoints[:1]))
        for number, port in new.ports.items():
            if was := old.ports.get(number):
                for kind, words in port_differences(was, port):
                    yield Change(kind, f"{port}: {words}", (port,))


def _lid_is_known(port: Port, sight: FabricIndex) -> bool:
    return port.info is not None or bool(port.lids) or sight.fabric.complete


def _lids(port: Port) -> str:
    lids = port.lids
    return f"{lids[0]} to {lids[-1]}" if len(lids) > 1 else str(lids[0]) if lids else "unassigned"


def _old_cables(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    for link in before.fabric.links():
        a, b = after.port(before.key(link.a)), after.port(before.key(link.b))
        if a is None or b is None:
            continue  # the node's change tells of it
        if a.peer is b:
            yield from _same_cable(link, Link(a, b))
        elif now := list(dict.fromkeys(Link.at(end) for end in (a, b) if end.peer)):
            ports = tuple(dict.fromkeys((a, b, *(end for cable in now for end in cable))))
            yield Change("cable-moved", f"{link} is now {' and '.join(map(str, now))}", ports)
        elif after.unread_parts.hides(a) and after.unread_parts.hides(b):
            yield Change("cable-unreachable", f"{link} cannot be read now", (a, b))
        else:
            yield Change("cable-removed", f"{link} is gone", (a, b))


def _same_cable(old: Link, new: Link) -> Iterator[Change]:
    states = [link.state.label if link.state else None for link in (old, new)]
    widths = [f"{link.rate.width}x" if link.rate.width else None for link in (old, new)]
    for kind, (was, now) in (("state", states), ("width", widths), ("speed", (old.rate.speed, new.rate.speed))):
        if was and now and was != now:
            yield Change(kind, f"{new}: {was} is now {now}", tuple(new))


def _new_cables(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    for link in after.fabric.links():
        a, b = before.port(after.key(link.a)), before.port(after.key(link.b))
        if a is None or b is None or any(end.peer and before.key(end.peer)[0] in after.nodes for end in (a, b)):
            continue  # told as a new node, or as a moved cable
        if before.unread_parts.hides(a) and before.unread_parts.hides(b):
            yield Change("cable-seen", f"{link} could not be read before", tuple(link))
        else:
            yield Change("cable-added", f"{link} is new", tuple(link))


def _managers(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    if facets.MANAGERS not in before.fabric.read & after.fabric.read:
        return
    old, new = ({s.key(port): port for port in s.fabric.endpoints() if port.sm_info} for s in (before, after))
    for key in old.keys() | new.keys():
        was, now = _role(old.get(key)), _role(new.get(key))
        if was != now:
            port = new.get(key) or old[key]
            yield Change("subnet-manager", f"the subnet manager on {port.node} was {was} and is now {now}", (port,))


def _role(port: Port | None) -> str:
    info = port.sm_info if port else None
    return f"{info.sm_state.label} (priority {info.priority})" if info else "not answering"


def _counters(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    for port in after.fabric.ports():
        was = before.port(after.key(port))
        if not (port.counters and was and was.counters) or port.counters[8:20] == was.counters[8:20]:
            continue
        pairs = [(COUNTER_LABELS[name], was.counters.get(name), port.counters.get(name)) for name in ERROR_COUNTERS]
        moved = [(label, then, now) for label, then, now in pairs if then is not None and now is not None]
        if grown := [f"{label} grew from {then:,} to {now:,}" for label, then, now in moved if now > then]:
            yield Change("counters", f"{port}: {'; '.join(grown)}", (port,))
        if reset := [f"{label} was reset, from {then:,} to {now:,}" for label, then, now in moved if now < then]:
            yield Change("counters-reset", f"{port}: {'; '.join(reset)}", (port,))
