"""Carries a request to its node and its agent."""

from __future__ import annotations

from collections.abc import Callable

from ibmad.sim import bma, cca, dma, pma, sa, sma, vendor
from ibmad.sim.exchange import HEADER, Exchange
from ibmad.sim.network import Network
from ibmad.sim.nodes import SimPort
from ibmad.wire.mad import RESPONSE_BIT, DirectedSmp, MadHeader, Method, MgmtClass, Status

_PATH = DirectedSmp.FIELDS["initial_path"].offset // 8
_HOP_COUNT = DirectedSmp.FIELDS["hop_count"].offset // 8
_MGMT_CLASS = MadHeader.FIELDS["mgmt_class"].offset // 8
_SMP_CLASSES = (MgmtClass.SUBN, MgmtClass.SUBN_DIRECTED)
_AGENTS: dict[int, Callable[[Exchange], bytes | None]] = {
    MgmtClass.SUBN: sma.answer,
    MgmtClass.SUBN_DIRECTED: sma.answer,
    MgmtClass.PERF: pma.answer,
    MgmtClass.BM: bma.answer,
    MgmtClass.SUBN_ADM: sa.answer,
    MgmtClass.VENDOR: vendor.answer,
    MgmtClass.DEV_MGT: dma.answer,
    MgmtClass.CONGESTION: cca.answer,
}


def class_of(mad: bytes) -> int:
    return mad[_MGMT_CLASS]


def is_smp(mgmt_class: int) -> bool:
    return mgmt_class in _SMP_CLASSES


def destination(network: Network, source: SimPort, lid: int, mad: bytes) -> SimPort | None:
    if mad[_MGMT_CLASS] == MgmtClass.SUBN_DIRECTED:
        first_hop = _PATH + 1  # a path's entry 0 is unused
        return network.follow(source, mad[first_hop : first_hop + mad[_HOP_COUNT]])
    if network.drops_lid_routed_smps and mad[_MGMT_CLASS] == MgmtClass.SUBN:
        return None
    return network.by_lid(source).get(lid)


def _passes_key_check(x: Exchange) -> bool:
    node = x.node
    mgmt_class = MgmtClass.SUBN if is_smp(x.mgmt_class) else x.mgmt_class  # both kinds of SMP have the M_Key
    if mgmt_class == MgmtClass.SUBN_ADM or node.keys.get(mgmt_class, 0) in (0, x.key):
        return True
    if mgmt_class != MgmtClass.SUBN:
        return False
    if x.method == Method.GET and node.m_key_protect_bits < 2:
        return True
    node.m_key_violations = min(node.m_key_violations + 1, 0xFFFF)
    return False


def respond(network: Network, port: SimPort, mad: bytes, now: float) -> bytes | None:
    """The reply of the node that `port` belongs to, if it gives one."""
    _, mgmt_class, _, method, _, _, _, attribute_id, modifier = HEADER.unpack_from(mad)
    node = port.node
    if node.silent or method & RESPONSE_BIT:
        return None
    x = Exchange(network, port, mad, now, mgmt_class, method, attribute_id, modifier)
    if node.keys and not _passes_key_check(x):
        return None
    if node.busy:
        node.busy -= 1
        return x.refuse(Status.BUSY)
    if attribute_id in vendor.SMP_ATTRIBUTES and is_smp(mgmt_class):
        return vendor.answer(x)
    if agent := _AGENTS.get(mgmt_class):
        return agent(x)
    return x.refuse(Status.ATTRIBUTE_UNSUPPORTED) if method in (Method.GET, Method.SET) else None
