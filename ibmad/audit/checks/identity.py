"""duplicate-guid, duplicate-lid, duplicate-name and lid-unassigned."""

from __future__ import annotations

from collections.abc import Iterable, Sized

from ibmad.audit.declaration import InJob, check
from ibmad.audit.findings import Finding, NotChecked, Results, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import shared, unread_parts
from ibmad.errors import FailureKind
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Node, Port, guid_holders
from ibmad.fabric.severity import Severity
from ibmad.text import counted, guid_text, listed
from ibmad.wire.mad import is_unicast
from ibmad.wire.port_codes import PortState


def _hangs_on(endpoint: Port) -> list[Port]:
    linked = endpoint.node.linked_ports if endpoint.node.is_switch else [endpoint]
    return [port.peer for port in linked if port.peer and port.peer.node.is_switch]


def _among(name: str, severity: Severity, holders: Iterable[Port], what: str, advice: str, alike: str) -> Finding:
    """Names may be the very thing that is in doubt, so each holder is given with the switch port that it hangs on."""
    places, ports = [], []
    for port in holders:
        peers = _hangs_on(port)
        places.append(f"{port.node} on {listed(list(map(str, peers)), 2)}" if peers else port.node.label)
        ports.append(port)
        if name == "duplicate-guid" or not port.node.is_switch:
            ports += peers
    where = " and ".join(places) if len(places) == 2 else listed(places, 3)
    return Finding(name, severity, what, where, advice, tuple(dict.fromkeys(ports)), alike)


def _both_or_all(ports: Sized) -> str:
    return "both" if len(ports) == 2 else "all"


@check(
    "duplicate-guid",
    order=100,
    in_a_job=InJob.WHOLE_IF_WALKED,
    needs_crew=False,
    omission="GUIDs were not checked for duplicates",
)
def guids(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error nodes or ports that share a GUID, or whose GUID is 0.

    Nodes are compared with nodes and ports with ports, as a subnet manager keeps a table of each. The planes of one XDR
    adapter may share theirs.
    """
    of_nodes: dict[int, list[Port]] = {}
    of_ports = guid_holders(fabric.endpoints())
    for node in fabric.nodes:
        if ends := node.endpoints:
            of_nodes.setdefault(node.guid, []).append(ends[0])
    told = set()
    repeated = [(guid, ports) for guid, ports in (*of_ports.items(), *of_nodes.items()) if len(ports) > 1 or not guid]
    for guid, ports in sorted(repeated, key=lambda item: item[0]):
        if (nodes := frozenset(port.node for port in ports)) not in told:
            told.add(nodes)
            what = f"{_both_or_all(ports)} have GUID {guid_text(guid)}" if guid else "the GUID is 0"
            advice = "Unplug all but one, and burn a GUID of its own into each."
            yield _among("duplicate-guid", "error", ports, what, advice, "a GUID is not unique")


@check(
    "duplicate-lid",
    order=110,
    in_a_job=InJob.WHOLE_IF_WALKED,
    needs_crew=False,
    omission="LIDs were not checked for duplicates",
)
def lids(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error ports that answer to one LID, also where their LMC ranges overlap.

    A port whose LID changed during the sweep is not checked. Ports that share their GUID too are left to
    `duplicate-guid`.
    """
    moved = _with_moved_lid(fabric)
    if moved:
        yield NotChecked("duplicate-lid", f"{counted(len(moved), 'port')} whose LID changed in the sweep")
    for lid, holders in fabric.shared_lids():
        ports = [port for port in holders if port not in moved]
        if len({port.guid for port in ports}) > 1:  # one GUID gets one LID, and that is told as a duplicate GUID
            ranges = " (LMC gives each port a range)" if any(port.lmc for port in ports) else ""
            what = f"{_both_or_all(ports)} answer to LID {lid}{ranges}"
            advice = "Look for a second subnet manager, then have the master assign the LIDs again."
            yield _among("duplicate-lid", "error", ports, what, advice, "a LID is not unique")
    yield from _not_stated("duplicate-lid", fabric)


def _with_moved_lid(fabric: Fabric) -> set[Port]:
    changed = (failure for failure in fabric.failures if failure.kind == FailureKind.CHANGED)
    return {port for failure in changed if failure.unknown is facets.Part.PORT_STATE for port in failure.ports}


@check("lid-unassigned", order=130, needs_crew=False, omission="ports were not checked for missing LIDs")
def lid_unassigned(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a node that has an Active link but no unicast LID, as with LID 0 or 65535."""
    yield from _not_stated("lid-unassigned", fabric)
    unstated = _without_stated_lid(fabric)
    for port in fabric.endpoints():
        if is_unicast(port.base_lid) or port in unstated or not _should_have_lid(fabric, port):
            continue
        if port.planes and _repeats_a_plane(port):
            continue  # planes with one GUID are one port to the subnet manager
        what, alike = f"{port.node} has no LID ({port.base_lid})", "a port has no LID"
        advice = "See in the subnet manager's log why it gave none."
        if port.node.is_switch:
            yield on_node("lid-unassigned", "error", port.node, what, advice, alike)
        else:
            yield on_cable("lid-unassigned", "error", port, what, advice, alike)


def _repeats_a_plane(port: Port) -> bool:
    earlier = port.planes[: port.planes.index(port)]
    return any((other.guid, other.base_lid) == (port.guid, port.base_lid) for other in earlier)


@shared
def _without_stated_lid(fabric: Fabric) -> set[Port]:
    return {port for port in fabric.endpoints() if not port.lid_is_stated and not port.base_lid}


def _not_stated(name: str, fabric: Fabric) -> Results:
    if unstated := _without_stated_lid(fabric):
        yield NotChecked(name, f"the file states no LID for {counted(len(unstated), 'port')}")


def _should_have_lid(fabric: Fabric, endpoint: Port) -> bool:
    """Where no link is Active, that is the finding."""
    if facets.PORTS not in fabric.read:
        return fabric.complete or endpoint.base_lid != 0
    linked = endpoint.node.linked_ports if endpoint.node.is_switch else [endpoint]
    was_read = endpoint.info is not None or fabric.basis.gives_states_only
    return was_read and any(port.state == PortState.ACTIVE for port in linked)


@check(
    "duplicate-name",
    order=120,
    in_a_job=InJob.NOTHING,
    needs_crew=False,
    omission="names were not checked for duplicates",
)
def names(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of nodes that share a name.

    Names from the factory are one `info`. SHARP's nodes and others that are built into a switch are left out.
    """
    port_list, unnamed = fabric.basis.lacks_node_guids, unread_parts(fabric).unnamed
    if port_list:
        yield NotChecked("duplicate-name", "adapters: a port list does not show which ports are on one adapter")
    holders: dict[str, dict[int, Node]] = {}
    for node in fabric.nodes:
        if node.is_aggregation_node or node.is_built_in:
            continue
        if node.ports and node not in unnamed and (node.is_switch or not port_list):
            holders.setdefault(node.name.strip(), {})[node.box.guid] = node
    factory: list[Node] = []
    for name, by_guid in holders.items():
        if len(nodes := list(by_guid.values())) < 2:
            continue
        if nodes[0].has_factory_name:
            factory += nodes
        else:
            what = f"{len(nodes):,} nodes have the name {name} ({listed(list(map(guid_text, by_guid)), 3)})"
            advice = "Give each a name of its own, on the node or in a node-name map."
            ends = [node.endpoints[0] for node in nodes]
            yield _among("duplicate-name", "warning", ends, what, advice, "a name is not unique")
    if factory:
        what = f"{counted(len(factory), 'node')} share names that they left the factory with"
        where = listed(sorted({repr(node.name.strip()) for node in factory}), 3)
        advice = "Run rdma-ndd on hosts, and name switches in a node-name map."
        yield Finding("duplicate-name", "info", what, where, advice, tuple(node.endpoints[0] for node in factory))
