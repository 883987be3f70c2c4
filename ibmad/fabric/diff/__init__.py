"""What has changed between two readings of a fabric."""

from __future__ import annotations

from collections.abc import Iterator

from ibmad.fabric import facets
from ibmad.fabric.diff.cables import cable_fate
from ibmad.fabric.diff.change import Change, Kind
from ibmad.fabric.diff.contents import node_differences, quality_differences
from ibmad.fabric.diff.identity import FabricIndex, index_both
from ibmad.fabric.model import Basis, Fabric, Link, Node, Port
from ibmad.fabric.peers import grouped
from ibmad.fabric.planes.cables import plane_number, planes_text, planes_up
from ibmad.text import counted, guid_text, listed
from ibmad.wire.smp_tables import SMInfo

__all__ = ["Change", "Kind", "diff", "first_routing_change", "is_renamed", "manager_changes", "not_compared"]

_LONGEST_NAME = 63
"""ibnetdiscover prints no more of a name."""
_WORDS = {
    Kind.NODE_REMOVED: "is gone",
    Kind.NODE_UNREACHABLE: "cannot be reached now",
    Kind.NODE_ADDED: "is new",
    Kind.NODE_SEEN: "could not be reached before",
    Kind.CABLE_REMOVED: "is gone",
    Kind.CABLE_UNREACHABLE: "cannot be read now",
}


def diff(old: Fabric, new: Fabric) -> list[Change]:
    """List the changes in what both fabrics hold. Traffic and PortXmitWait always grow, and are no change."""
    old.require_whole("compared")
    new.require_whole("compared")
    before, after = index_both(old, new)
    changes = [
        *_lone_nodes(before, Kind.NODE_REMOVED, Kind.NODE_UNREACHABLE),
        *_lone_nodes(after, Kind.NODE_ADDED, Kind.NODE_SEEN),
        *_replaced_nodes(before),
        *_kept_nodes(before, after),
        *_cables(before, after),
        *manager_changes(before, after),
        *quality_differences(before, after),
    ]
    order = list(Kind)
    return sorted(changes, key=lambda change: (order.index(change.kind), change.message))


def not_compared(old: Fabric, new: Fabric) -> list[str]:
    """The parts that only one of the two holds."""
    parts = [facet.words for facet in facets.FACETS.values() if facet in old.read ^ new.read]
    if facets.PORTS in old.read & new.read and _unstated(old) != _unstated(new):
        parts.append("some port settings")
    if mapped := _named_by_a_map(*index_both(old, new)):
        parts.append(f"the own name of {counted(len(mapped), 'node')} (the dump seems to use a node-name map)")
    return parts


def _unstated(fabric: Fabric) -> set[str]:
    return {field for port in fabric.ports() for field in port.unstated}


def first_routing_change(old: Fabric, new: Fabric) -> Change | None:
    """The first change that makes a subnet manager route again."""
    of_nodes = (Kind.NODE_REMOVED, Kind.NODE_ADDED, Kind.NODE_REPLACED, Kind.LID)
    kinds = (*of_nodes, Kind.CABLE_MOVED, Kind.CABLE_REMOVED, Kind.CABLE_ADDED, Kind.PLANE, Kind.STATE)
    return next((change for change in diff(old, new) if change.kind in kinds), None)


def _lone_nodes(here: FabricIndex, absent: Kind, unread: Kind) -> Iterator[Change]:
    """The nodes that only this reading has. An XDR switch whose chips all went together is one change."""
    hidden = here.other.hidden(here)
    fates = {
        here.nodes[node_id][0].node: unread if node_id in hidden else absent
        for node_id in here.nodes.keys() - here.other.nodes.keys()
        if here.nodes[node_id][0].node not in here.replaced
    }
    for node, kind in fates.items():
        if node.chips[1:] and all(fates.get(chip) is kind for chip in node.chips):
            if node is not node.box:
                continue
            name = node.short_name
            linked = [port for chip in node.chips for port in chip.linked_ports]
            cables = {port.number: port for port in reversed(linked) if _is_cable_end(port)}
            ends = [cables[number] for number in sorted(cables)]
        else:
            name, linked = str(node), node.linked_ports
            ends = list(filter(_is_cable_end, linked))
        peers = [port.peer for port in ends if port.peer]
        message = f"{name} ({guid_text(node.guid)}) {_WORDS[kind]}"
        if peers:
            message += f"; {counted(len(peers), 'cable')}, to {listed(list(map(str, peers)), 3)}"
        own_ports = linked or node.endpoints
        old, new = (node, None) if here.is_earlier else (None, node)
        yield Change(kind, old, new, message, (*own_ports, *peers))


def _replaced_nodes(before: FabricIndex) -> Iterator[Change]:
    """The replaced nodes, but for what is inside a replaced switch: SHARP's engine, or an XDR switch's other chips."""
    replaced = before.replaced
    for old, new in replaced.items():
        if old.is_aggregation_node or old.is_built_in:
            if any(port.peer and port.peer.node in replaced for port in old.linked_ports):
                continue
        elif old is not old.box and old.box in replaced:
            continue
        message = f"{old} ({guid_text(old.guid)}) was replaced by "
        if old.name.strip() == new.name.strip() and not (new.shares_name or new.has_factory_name):
            message += guid_text(new.guid)
        else:
            message += f"{new} ({guid_text(new.guid)}), as inferred from its neighbours"
        yield Change(Kind.NODE_REPLACED, old, new, message, tuple(new.endpoints))


def _is_cable_end(port: Port) -> bool:
    """Whether it counts as one of its node's cables. An adapter's planes are one, and the ring is none."""
    if port.node.has_planes and port.planes:
        return port is port.planes[0]
    return not port.is_inside_box


def _kept_nodes(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    old_by_new, mapped = {}, _named_by_a_map(before, after)
    for node_id, earlier in before.nodes.items():
        if endpoints := after.nodes.get(node_id):
            old, new = earlier[0].node, endpoints[0].node
            old_by_new[new] = old
            names_were_read = old not in before.unread_parts.unnamed and new not in after.unread_parts.unnamed
            if names_were_read and is_renamed(old, new) and old not in mapped:
                message = f"{old} ({guid_text(new.guid)}) is now called {new}"
                yield Change(Kind.NAME, old.name, new.name, message, (endpoints[0],))
            yield from _new_lids(old, endpoints, before.fabric, after.fabric)
    for new, old in old_by_new.items():
        yield from node_differences(old, new)


def _new_lids(old: Node, endpoints: list[Port], before: Fabric, after: Fabric) -> Iterator[Change]:
    told = set()
    for port in endpoints:
        was = old.ports.get(port.number)
        if was is None or (was.base_lid == port.base_lid and was.lmc == port.lmc):
            continue
        if was.lids == port.lids or (was.lids, port.lids) in told:
            continue
        if was.lid == port.lid and not (_lmc_is_known(was, before) and _lmc_is_known(port, after)):
            continue
        if port.node.has_planes:
            told.add((was.lids, port.lids))
        if _lid_is_known(was, before) and _lid_is_known(port, after):
            change = Change(Kind.LID, was.lids, port.lids, f"LID {_lids(was.lids)} is now {_lids(port.lids)}")
            yield change.at(port if port.number else port.node, port)


def _named_by_a_map(before: FabricIndex, after: FabricIndex) -> set[Node]:
    """The earlier nodes whose two names seem to differ only because a tool printed a node-name map's.

    A dump does not say so. But maps are kept to name switches that have no name, or else to name most of a kind.
    """
    if not (_is_dump(before.fabric) or _is_dump(after.fabric)):
        return set()
    pairs = [(ends[0].node, after.nodes[key][0].node) for key, ends in before.nodes.items() if after.nodes.get(key)]
    pairs = [(old, new) for old, new in pairs if old.is_switch == new.is_switch]
    mapped = set()
    for is_switch, kind in grouped(pairs, lambda pair: pair[0].is_switch).items():
        may_be_old, may_be_new = (_may_be_mapped(each.fabric, is_switch=is_switch) for each in (before, after))
        doubtful = [
            (old, new)
            for old, new in kind
            if is_renamed(old, new) and ((may_be_old and _is_given(old)) or (may_be_new and _is_given(new)))
        ]
        is_wholesale = len(doubtful) > max(1, len(kind) / 2)
        for old, new in doubtful:
            if is_wholesale or (is_switch and (old.has_factory_name or new.has_factory_name)):
                mapped.add(old)
    return mapped


def _is_given(node: Node) -> bool:
    """Whether its name may be a map's: it is not the factory's, nor spelt as a managed switch spells its own."""
    return not node.has_factory_name and not node.description.startswith("MF0;")


def _is_dump(fabric: Fabric) -> bool:
    return fabric.source == "file" and not fabric.time and fabric.basis is not Basis.SUBNET_LST


def _may_be_mapped(fabric: Fabric, *, is_switch: bool) -> bool:
    """ibnetdiscover's plain output heads an adapter with its own name."""
    return _is_dump(fabric) and (is_switch or fabric.basis.lacks_node_guids)


def is_renamed(old: Node, new: Node) -> bool:
    return old.name != new.name and _names(old).isdisjoint(_names(new))


def _names(node: Node) -> set[str]:
    """The names that a dump may give it: ibnetdiscover prints a name map's in place of the node's own."""
    return {node.name[:_LONGEST_NAME].strip(), node.description[:_LONGEST_NAME].strip()}


def _lid_is_known(port: Port, fabric: Fabric) -> bool:
    return bool(port.lids) or (port.lid_is_stated and (port.info is not None or fabric.complete))


def _lmc_is_known(port: Port, fabric: Fabric) -> bool:
    return fabric.gives_lmc and "lmc" not in port.unstated


def _lids(lids: range) -> str:
    if not lids:
        return "unassigned"
    return str(lids[0]) if len(lids) == 1 else f"{lids[0]} to {lids[-1]}"


def _cables(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    kept: set[Port] = set()
    for link in before.fabric.links():
        a, b = before.counterpart(link.a), before.counterpart(link.b)
        if link.a.planes:
            a, b = max(_in_other(link, before).values(), key=_likeness, default=(a, b))
        if a is None or b is None:
            continue  # the node's change tells of it
        fate = cable_fate(a, b, after)
        if fate is None:
            kept.update((a, b))
            yield from _same_cable(link, Link(a, b), before)
        elif fate is Kind.CABLE_MOVED:
            yield _moved_cable(link, a, b)
        else:
            yield Change(fate, link, None, f"{link} {_WORDS[fate]}", (a, b))
    for link in after.fabric.links():
        if link.a not in kept:
            yield from _new_cable(link, after)


def _likeness(ports: Link) -> tuple[bool, bool]:
    """Rank a cable's planes: it is the same while any of them is, and has moved if any leads elsewhere."""
    return ports.a.peer is ports.b, bool(ports.a.peer or ports.b.peer)


def _in_other(cable: Link, here: FabricIndex) -> dict[Link, Link]:
    """For each plane whose nodes are there too, its two ports there, which may not be linked."""
    found = {}
    for plane in cable.planes:
        a, b = here.counterpart(plane.a), here.counterpart(plane.b)
        if a and b:
            found[plane] = Link(a, b)
    return found


def _changed_planes(old: Link, new: Link, before: FabricIndex) -> Iterator[Change]:
    """The planes that a cable has lost or gained, while it kept at least one."""
    now = [(plane_number(plane), cable_fate(a, b, before.other)) for plane, (a, b) in _in_other(old, before).items()]
    then = [(plane_number(plane), cable_fate(a, b, before)) for plane, (a, b) in _in_other(new, before.other).items()]
    for kind, fates, wanted, words in (
        (Kind.PLANE, now, Kind.CABLE_MOVED, "has recabled"),
        (Kind.PLANE, now, Kind.CABLE_REMOVED, "has lost"),
        (Kind.PLANE, then, Kind.CABLE_REMOVED, "has gained"),
        (Kind.CABLE_UNREACHABLE, now, Kind.CABLE_UNREACHABLE, "cannot be read now on"),
        (Kind.CABLE_SEEN, then, Kind.CABLE_UNREACHABLE, "could not be read before on"),
    ):
        if numbers := {number for number, fate in fates if fate is wanted}:
            message = f"{new} {words} {planes_text(sorted(numbers))}"
            if kind is Kind.PLANE and old.rate != new.rate:
                message += f": {old.rate} is now {new.rate}"
            yield Change(kind, planes_up(old), planes_up(new), message, tuple(new))


def _moved_cable(old: Link, a: Port, b: Port) -> Change:
    """Tell where the old cable's ports lead now. `a` and `b` are those ports in the new reading."""
    cables = tuple(dict.fromkeys(Link.at(end) for end in (a, b) if end.peer))
    ends = [end for cable in cables for end in cable]
    ports = tuple(dict.fromkeys((a, b, *ends)))
    return Change(Kind.CABLE_MOVED, old, cables, f"{old} is now {' and '.join(map(str, cables))}", ports)


def _same_cable(old: Link, new: Link, before: FabricIndex) -> Iterator[Change]:
    if old.a.planes:
        yield from _changed_planes(old, new, before)
    if old.state and new.state and old.state != new.state:
        yield Change(Kind.STATE, old.state, new.state, f"{old.state.label} is now {new.state.label}").at(new, *new)
    was, now = old.rate, new.rate
    planes_explain_it = old.a.planes and len(old.planes) != len(new.planes)
    if was.width and now.width and was.width != now.width and not planes_explain_it:
        yield Change(Kind.WIDTH, was.width, now.width, f"{was.width}x is now {now.width}x").at(new, *new)
    if was.speed and now.speed and was.speed != now.speed:
        yield Change(Kind.SPEED, was.speed, now.speed, f"{was.speed} is now {now.speed}").at(new, *new)


def _new_cable(link: Link, after: FabricIndex) -> Iterator[Change]:
    a, b = after.counterpart(link.a), after.counterpart(link.b)
    if a is None or b is None:
        return  # told as a new node
    ends = [end for plane in _in_other(link, after).values() for end in plane]
    if any(end.peer and after.other.counterpart(end.peer) for end in ends):
        return  # the same cable, or told as a moved one
    if cable_fate(a, b, after.other) is Kind.CABLE_UNREACHABLE:
        yield Change(Kind.CABLE_SEEN, None, link, f"{link} could not be read before", tuple(link))
    else:
        yield Change(Kind.CABLE_ADDED, None, link, f"{link} is new", tuple(link))


def manager_changes(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    """The subnet managers that came, went, or have another state or priority, each with its SMInfo then and now."""
    if facets.MANAGERS not in before.fabric.read & after.fabric.read:
        return
    old, new = ({index.key(port): port for port in index.ids if port.sm_info} for index in (before, after))
    for key, port in (old | new).items():
        was = old[key].sm_info if key in old else None
        now = new[key].sm_info if key in new else None
        if not (was and now and was.sm_state == now.sm_state and was.priority == now.priority):
            message = f"the subnet manager on {port.node} was {_role(was)} and is now {_role(now)}"
            yield Change(Kind.SUBNET_MANAGER, was, now, message, (port,))


def _role(info: SMInfo | None) -> str:
    return f"{info.sm_state.label} (priority {info.priority})" if info else "not answering"
