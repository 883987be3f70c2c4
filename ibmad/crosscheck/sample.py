"""Chooses what to compare: one node of each model, and a few of its ports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ibmad.crosscheck.results import Probe
from ibmad.fabric.model import Fabric, Port
from ibmad.hardware.carriers import has_registers
from ibmad.hardware.phy import has_signal
from ibmad.wire.mad import is_unicast
from ibmad.wire.port_codes import PortState

MOST_MODELS = 12


def probes_of(fabric: Fabric, sm_lid: int) -> list[Probe]:
    """With too many models, the commonest are taken. Link quality comes last, since on ibsim it can crash OpenSM."""
    models: defaultdict[tuple[int, int, int], list[Port]] = defaultdict(list)
    for endpoint in fabric.endpoints():
        node = endpoint.node
        if is_unicast(endpoint.lid) and endpoint.state != PortState.DOWN:
            models[node.type, node.vendor_id, node.device_id].append(endpoint)
    probes = [Probe("manager", sm_lid)] if is_unicast(sm_lid) else []
    for endpoints in sorted(models.values(), key=len, reverse=True)[:MOST_MODELS]:
        remote = (endpoint for endpoint in endpoints if endpoint is not fabric.origin)
        probes += _of_node(next(remote, endpoints[0]))
    return sorted(probes, key=lambda probe: probe.subject == "link-quality")


def _of_node(endpoint: Port) -> Iterator[Probe]:
    node, lid = endpoint.node, endpoint.lid
    yield from (Probe(subject, lid) for subject in ("node-info", "description", "node-record"))
    if node.is_switch:
        yield from (Probe(subject, lid) for subject in ("switch-info", "routes", "port-info"))
    for port in _ports(endpoint):
        yield Probe("port-info", lid, port.number)
        if not port.peer:
            continue
        yield from (Probe(subject, lid, port.number) for subject in ("plain-counters", "extended-counters"))
        if node.is_switch and (route := endpoint.address.route):
            yield Probe("neighbor", lid, port.number, ",".join(map(str, [*route, port.number])))
        if has_registers(node) and has_signal(port):
            yield Probe("link-quality", lid, port.number)


def _ports(endpoint: Port) -> list[Port]:
    """Of a switch: one to a switch, one to an adapter, and one without a link."""
    if not endpoint.node.is_switch:
        return [endpoint]
    kinds: dict[bool | None, Port] = {}
    for port in endpoint.node.ordered_ports[1:]:
        kinds.setdefault(port.peer.node.is_switch if port.peer else None, port)
    return list(kinds.values())
