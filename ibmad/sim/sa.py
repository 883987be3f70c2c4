"""The simulated subnet administrator. A table comes back whole, as from the kernel's RMPP."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from math import ceil

from ibmad.sim import multicast, sma
from ibmad.sim.exchange import Exchange
from ibmad.sim.network import PREFIX, Network
from ibmad.sim.nodes import SimPort
from ibmad.wire import registry, sa
from ibmad.wire.addressing import Gid, PathRate, Selector
from ibmad.wire.mad import MAD_SIZE, ClassPortInfo, Method, MgmtClass, Status
from ibmad.wire.notice import InformInfo
from ibmad.wire.port_codes import PortState
from ibmad.wire.query import components_of
from ibmad.wire.record import Record
from ibmad.wire.sa import SaRecord
from ibmad.wire.sa_frame import RmppFlags, RmppHeader, RmppType, SaHeader
from ibmad.wire.smp import NodeDescription
from ibmad.wire.smp_tables import LFT_BLOCK, P_KEY_BLOCK, GUIDInfo, LinearForwardingTable, PKeyTable

_INVALID, _NO_RECORDS, _TOO_MANY, _TOO_FEW_COMPONENTS = 0x0200, 0x0300, 0x0400, 0x0600
_SECURITY_TRAPS = (256, 257, 258, 259, 0xFFFF)
"""Of bad M_Keys, P_Keys and Q_Keys. The last stands for every trap, and is taken to include them."""
_DATA_SIZE = MAD_SIZE - SaHeader.SIZE


def _ports(end: SimPort) -> list[SimPort]:
    return end.node.ports if end.node.is_switch else [end]


def _nodes(network: Network, end: SimPort) -> Iterator[SaRecord]:
    name = NodeDescription.parse(end.node.description.ljust(NodeDescription.SIZE, b"\0"))
    record = sa.NodeRecord(lid=end.lid, node_info=sma.node_info(end))
    # As bits, since a description need not be valid text. 32 reserved bits follow it.
    yield record.from_bits(record.bits | name.bits << 32)


def _port_infos(network: Network, end: SimPort) -> Iterator[SaRecord]:
    for port in _ports(end):
        info = sma.port_info(network, port, end.number).replace(m_key=0)
        yield sa.PortInfoRecord(lid=end.lid, port_num=port.number, port_info=info)


def _links(network: Network, end: SimPort) -> Iterator[SaRecord]:
    for port in _ports(end):
        if peer := port.peer:
            yield sa.LinkRecord(from_lid=end.lid, from_port=port.number, to_port=peer.number, to_lid=peer.endpoint.lid)


def _switches(network: Network, end: SimPort) -> Iterator[SaRecord]:
    if end.node.is_switch:
        yield sa.SwitchInfoRecord(lid=end.lid, switch_info=sma.switch_info(network))


def _managers(network: Network, end: SimPort) -> Iterator[SaRecord]:
    if info := sma.sm_info(network, end):
        yield sa.SMInfoRecord(lid=end.lid, sm_info=info.replace(sm_key=0))


def _forwarding(network: Network, end: SimPort) -> Iterator[SaRecord]:
    if not end.node.is_switch:
        return
    for block in range(network.top_lid // LFT_BLOCK + 1):
        table = LinearForwardingTable.parse(sma.lft_block(network, end.node, block))
        yield sa.LinearForwardingTableRecord(lid=end.lid, block_num=block, table=table)


def _guids(network: Network, end: SimPort) -> Iterator[SaRecord]:
    yield sa.GUIDInfoRecord(lid=end.lid, guid_info=GUIDInfo(guids=(end.guid,)))


def _p_keys(network: Network, end: SimPort) -> Iterator[SaRecord]:
    yield sa.PKeyTableRecord(lid=end.lid, port_num=end.number, table=PKeyTable(p_keys=end.p_keys[:P_KEY_BLOCK]))


_RECORDS: dict[type[SaRecord], Callable[[Network, SimPort], Iterator[SaRecord]]] = {
    sa.NodeRecord: _nodes,
    sa.PortInfoRecord: _port_infos,
    sa.LinkRecord: _links,
    sa.SwitchInfoRecord: _switches,
    sa.SMInfoRecord: _managers,
    sa.LinearForwardingTableRecord: _forwarding,
    sa.GUIDInfoRecord: _guids,
    sa.PKeyTableRecord: _p_keys,
}
"""Each of these begins with a LID."""
_LID_COMPONENT = 1
_LID_BYTES = 2
_FROM_SWEEPS = (sa.NodeRecord, sa.PortInfoRecord, sa.LinkRecord, sa.SwitchInfoRecord)


def lag(network: Network) -> None:
    """Hold the master up. Its SA goes on telling of the fabric as it is now, and new links stay in Init."""
    ends = set(network.by_lid(network.sm or network.origin).values())
    network.sm_work.tables = {kind: {end: list(_RECORDS[kind](network, end)) for end in ends} for kind in _FROM_SWEEPS}


def catch_up(network: Network) -> None:
    """Let a master that lagged finish its sweep. As OpenSM does, it clears the flags once it has seen the changes."""
    work = network.sm_work
    for switch in work.changed:
        for port in switch.ports:
            if port.peer and port.state == PortState.INITIALIZE:
                port.state = port.peer.state = PortState.ACTIVE
    if network.sm:
        work.sent[network.sm] += sum(len(node.ports) for node in network.nodes)
    work.tables, work.changed = None, set()
    network.changed()


def _compared_bits(kind: type[Record], component_mask: int) -> int:
    """The bits of a record that a query's components cover."""
    bits = 0
    for component in components_of(kind).values():
        if component.mask & component_mask:
            field = component.field
            bits_after = kind.SIZE * 8 - field.offset - field.width
            bits |= ((1 << field.width) - 1) << bits_after
    return bits


def _shares_a_partition(asker: SimPort, end: SimPort) -> bool:
    """OpenSM shows a port only to those that can talk to it: one of the two must be a full member."""
    if end is asker or end.node.is_switch:
        return True
    return any(
        own & 0x7FFF == other & 0x7FFF and (own | other) & 0x8000 for own in asker.p_keys for other in end.p_keys
    )


def _matching(x: Exchange, asked: SaRecord, mask: int) -> list[SaRecord]:
    kind = type(asked)
    if kind not in _RECORDS:
        return []
    lid = int.from_bytes(bytes(asked)[:_LID_BYTES]) if mask & _LID_COMPONENT else None
    bits = _compared_bits(kind, mask & ~_LID_COMPONENT)
    return [
        record
        for end, records in _held(x.network, kind, lid)
        if _shares_a_partition(x.network.origin, end)
        for record in records
        if not (record.bits ^ asked.bits) & bits
    ]


def _held(network: Network, kind: type[SaRecord], lid: int | None) -> list[tuple[SimPort, Iterable[SaRecord]]]:
    """Each endpoint's records, or only those of a LID's holder. Any LID of a port's LMC range stands for the port."""
    if stale := (network.sm_work.tables or {}).get(kind):
        lids = {end: int.from_bytes(bytes(records[0])[:_LID_BYTES]) for end, records in stale.items() if records}
        ends = [end for end, base in lids.items() if lid is None or 0 <= lid - base < 1 << end.lmc]
        return [(end, stale[end]) for end in sorted(ends, key=lids.__getitem__)]
    holders = network.by_lid(network.sm or network.origin)
    if lid is None:
        ends = sorted(set(holders.values()), key=lambda end: end.lid)
    else:
        ends = [holders[lid]] if lid in holders else []
    return [(end, _RECORDS[kind](network, end)) for end in ends]


def _paths(x: Exchange, sources: set[object], goals: set[object]) -> list[SaRecord]:
    """Each set holds LIDs and GIDs; no goals means all."""
    holders = x.network.by_lid(x.port)

    def named(names: set[object]) -> list[SimPort]:
        ends = [holders[name] for name in names if isinstance(name, int) and name in holders]
        guids = {name.guid for name in names if isinstance(name, Gid) and name.subnet_prefix == PREFIX}
        if guids == {x.network.origin.guid} and x.network.origin.lid in holders:
            ends.append(x.network.origin)  # a sweep may ask this once for each port, so it is not searched for
        elif guids or not names:
            ends += [end for end in holders.values() if not names or end.guid in guids]
        return sorted(dict.fromkeys(ends), key=lambda end: end.lid)

    starts, stops = named(sources), named(goals)
    exactly = dict.fromkeys(("mtu_selector", "rate_selector", "packet_life_time_selector"), Selector.EXACTLY)
    return [
        sa.PathRecord(slid=a.lid, dlid=b.lid, reversible=True, p_key=0xFFFF).replace(
            sgid=Gid.of(PREFIX, a.guid),
            dgid=Gid.of(PREFIX, b.guid),
            mtu=min(a.mtu, b.mtu),
            rate=PathRate.of(min(a.rate, b.rate, key=lambda rate: rate.data_gbps or 0)) or 0,
            sl=b.service_level,
            packet_life_time=18,
            **exactly,
        )
        for a in starts
        for b in stops
    ]


def _given(asked: Record, component_mask: int, *names: str) -> set[object]:
    """The values of those of these fields that the query sets."""
    components = components_of(type(asked))
    return {getattr(asked, name) for name in names if components[name].mask & component_mask}


def _search(x: Exchange, header: SaHeader, kind: type[SaRecord]) -> list[SaRecord] | int:
    asked = kind.parse(x.mad, SaHeader.SIZE)
    if isinstance(asked, sa.MultiPathRecord):
        sources = asked.gids[: asked.sgid_count]
        goals = asked.gids[asked.sgid_count : asked.sgid_count + asked.dgid_count]
        return _paths(x, set(sources), set(goals)) if sources and goals else _TOO_FEW_COMPONENTS
    if isinstance(asked, sa.PathRecord):
        starts = _given(asked, header.component_mask, "slid", "sgid")
        stops = _given(asked, header.component_mask, "dlid", "dgid")
        return _paths(x, starts, stops) if starts else _TOO_FEW_COMPONENTS
    if isinstance(asked, sa.MCMemberRecord):
        bits = _compared_bits(kind, header.component_mask)
        records = multicast.records(x.network.groups, x.network.origin, PREFIX, trusted=bool(header.key))
        return [record for record in records if not (record.bits ^ asked.bits) & bits]
    if kind is sa.PKeyTableRecord and not header.key:
        return _INVALID
    return _matching(x, asked, header.component_mask)


def _is_open_to_all(x: Exchange, header: SaHeader) -> bool:
    """What the enhanced trust model allows without the key, by the appendix "Security Features" of UFM's manual."""
    kind = registry.by_id(MgmtClass.SUBN_ADM, x.attribute_id)
    if kind is sa.PathRecord and x.method == Method.GET_TABLE:
        asked, mask = sa.PathRecord.parse(x.mad, SaHeader.SIZE), header.component_mask
        return bool(_given(asked, mask, "slid", "sgid") and _given(asked, mask, "dlid", "dgid"))
    if kind in (sa.PathRecord, ClassPortInfo):
        return x.method == Method.GET
    if kind in (sa.MCMemberRecord, sa.ServiceRecord):
        return x.method in (Method.GET, Method.SET, Method.DELETE)
    if kind is InformInfo and x.method == Method.SET:
        return InformInfo.parse(x.mad, SaHeader.SIZE).trap_number not in _SECURITY_TRAPS
    return False


def answer(x: Exchange) -> bytes | None:
    header = SaHeader.parse(x.mad)
    if x.port is not x.network.sm or header.key not in (0, x.network.sa_key):
        return None
    if x.network.sa_enhanced_trust and not header.key and not _is_open_to_all(x, header):
        return None

    def reply(data: bytes = b"", status: int = 0, **fields: int) -> bytes:
        turned = SaHeader.parse(x.reply(status=status)).replace(key=0, component_mask=header.component_mask, **fields)
        if not fields.get("rmpp_flags"):
            data = data.ljust(_DATA_SIZE, b"\0")
        return bytes(turned) + data

    kind = registry.by_id(MgmtClass.SUBN_ADM, x.attribute_id)
    if kind is ClassPortInfo:
        return reply(bytes(ClassPortInfo().replace(base_version=1, class_version=2, resp_time_value=16)))
    if kind is InformInfo and x.method == Method.SET:
        asked = InformInfo.parse(x.mad, SaHeader.SIZE)
        return reply(bytes(asked), 0 if x.network.notices.inform(asked, x.port) else _INVALID)
    if not kind or not issubclass(kind, SaRecord) or x.method not in (Method.GET, Method.GET_TABLE, Method.GET_MULTI):
        return reply(status=Status.ATTRIBUTE_UNSUPPORTED, rmpp_flags=0)
    found = _search(x, header, kind)
    if isinstance(found, int):
        return reply(status=found, rmpp_flags=0)
    if x.method == Method.GET:
        if not found:
            return reply(status=_NO_RECORDS)
        if len(found) > 1:
            return reply(status=_TOO_MANY)
        return reply(bytes(found[0]))
    words = ceil(found[0].SIZE / 8) if found else 0
    data = b"".join(bytes(record).ljust(words * 8, b"\0") for record in found)
    return reply(
        data,
        rmpp_version=1,
        rmpp_type=RmppType.DATA,
        rmpp_flags=RmppFlags.ACTIVE | RmppFlags.FIRST,
        segment_number=1,
        payload_length=len(data) + (SaHeader.SIZE - RmppHeader.SIZE) * (len(data) // _DATA_SIZE + 1),
        attribute_offset=words,
    )
