"""The fabric as the subnet manager last saw it, for ports that cannot send SMPs."""

from __future__ import annotations

from ibmad.engine.tasks import gather_all, together
from ibmad.errors import FailureKind, NotFoundError
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port, may_have_planes
from ibmad.fabric.names.targets import Target
from ibmad.procedures.sa.query import ask_table
from ibmad.procedures.survey import Survey, Visit
from ibmad.transport import Address
from ibmad.wire.addressing import Gid
from ibmad.wire.sa import LinkRecord, NodeRecord, PathRecord, PortInfoRecord, SwitchInfoRecord


def endpoints_of(survey: Survey, nodes: list[NodeRecord], ports: list[PortInfoRecord]) -> dict[int, Port]:
    """The endpoints by LID. The SA has a NodeRecord for each port with a LID."""
    by_guid: dict[int, Node] = {}
    endpoints = {}
    for record in nodes:
        info = record.node_info
        node = by_guid.setdefault(info.node_guid, Node.from_info(info))
        node.description, node.alias = record.node_description, survey.names.get(node.guid, "")
        endpoints[record.lid] = port = node.port(0 if node.is_switch else info.local_port_num)
        port.guid, port.base_lid, port.address = info.port_guid, record.lid, Address(record.lid, guid=info.port_guid)
    for entry in sorted(ports, key=lambda entry: entry.port_num):
        if endpoint := endpoints.get(entry.lid):
            (endpoint.node.port(entry.port_num) if endpoint.node.is_switch else endpoint).learn(entry.port_info)
    return endpoints


async def discover_by_sa(survey: Survey, visit: Visit | None) -> Fabric:
    nodes = await ask_table(survey.sa, NodeRecord, {})
    ports = await ask_table(survey.sa, PortInfoRecord, {})
    links = await ask_table(survey.sa, LinkRecord, {})
    switches = await ask_table(survey.sa, SwitchInfoRecord, {})
    survey.add(*nodes.failures, *ports.failures, *links.failures, *switches.failures)
    endpoints = endpoints_of(survey, nodes.records, ports.records)
    planes = _connect(endpoints, links.records)
    for switch in switches.records:
        if switch.lid in endpoints:
            endpoints[switch.lid].node.switch_info = switch.switch_info
    origin = next((port for port in endpoints.values() if port.guid == survey.local.guid), None)
    fabric = Fabric(list(dict.fromkeys(port.node for port in endpoints.values())), [], origin)
    fabric.basis = Basis.SA
    survey.from_sa = True
    if not survey.failures:
        for port in fabric.ports():
            if port.peer is None or (port.info is None and port not in planes):
                reason = "the SA does not show it; this port may be outside its partitions"
                beyond = port.peer is None
                unknown = Part.NEIGHBOR if beyond else Part.PORT_STATE
                survey.add(Failure(FailureKind.NOT_FOUND, "NodeRecord", "", reason, (port,), beyond, unknown=unknown))
    if visit:
        await together(visit(survey, port) for port in (*endpoints.values(), *planes))
    fabric.failures = survey.failures
    return fabric


async def topology_by_sa(survey: Survey) -> Fabric:
    """Nodes and links alone. The table of ports, which holds their states and rates, is three times as large."""
    endpoints = endpoints_of(survey, (await ask_table(survey.sa, NodeRecord, {})).whole(), [])
    _connect(endpoints, (await ask_table(survey.sa, LinkRecord, {})).whole())
    fabric = Fabric(list(dict.fromkeys(port.node for port in endpoints.values())), [])
    fabric.basis = Basis.SA_LINKS
    return fabric


def _connect(endpoints: dict[int, Port], links: list[LinkRecord]) -> set[Port]:
    """Makes the links, and returns the adapters' planes that only these show."""
    planes: set[Port] = set()
    for link in links:
        near, far = endpoints.get(link.from_lid), endpoints.get(link.to_lid)
        if near is None or far is None:
            continue
        a, b = near.node.port(link.from_port), far.node.port(link.to_port)
        if a.peer not in (None, b) or b.peer not in (None, a):
            continue  # two ports have one LID, or one GUID
        a.connect(b)
        if far.number not in (0, link.to_port) and may_have_planes(far.node):
            planes.add(_as_plane_of(far, link.to_port))
    return planes


def _as_plane_of(endpoint: Port, number: int) -> Port:
    """Another plane with the same LID, which only its link shows. The switch's end gives its state and rate."""
    port = endpoint.node.port(number)
    port.guid, port.base_lid, port.lmc, port.address = endpoint.guid, endpoint.base_lid, endpoint.lmc, endpoint.address
    if port.peer:
        port.state, port.rate = port.peer.state, port.peer.rate
    return port


async def lids_of(survey: Survey, target: Target) -> list[int]:
    """The LIDs of a GUID or GID, without a walk through the fabric."""
    if target.form == "gid":
        ends = {"sgid": Gid.of(survey.local.gid_prefix, survey.local.guid), "dgid": Gid(target.number)}
        paths = await ask_table(survey.sa, PathRecord, {**ends, "numb_path": 1}, patient=False)
        return [path.dlid for path in paths.whole()]
    fields = ("node_guid", "port_guid")
    tables = await gather_all(ask_table(survey.sa, NodeRecord, {name: target.number}, patient=False) for name in fields)
    return [record.lid for record in tables[0].whole() or tables[1].whole()]


async def node_records_at(survey: Survey, lid: int) -> list[NodeRecord]:
    nodes = (await ask_table(survey.sa, NodeRecord, {"lid": lid}, patient=False)).whole()
    if not nodes:
        raise NotFoundError("the SA knows no port with this LID", target=f"LID {lid}")
    return nodes


async def identify_by_sa(survey: Survey, lid: int) -> Port:
    nodes = await node_records_at(survey, lid)
    ports = (await ask_table(survey.sa, PortInfoRecord, {"lid": nodes[0].lid}, patient=False)).whole()
    return endpoints_of(survey, nodes, ports)[nodes[0].lid]
