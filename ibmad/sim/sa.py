"""The simulated subnet administrator. A table comes back whole, as from the kernel's RMPP."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ibmad.sim import sma
from ibmad.sim.exchange import Exchange
from ibmad.sim.network import PREFIX, Network
from ibmad.sim.nodes import SimPort
from ibmad.wire import registry, sa
from ibmad.wire.addressing import Gid, PathRate, Selector
from ibmad.wire.mad import ClassPortInfo, Method, MgmtClass, Status
from ibmad.wire.query import components_of
from ibmad.wire.record import Record
from ibmad.wire.sa import RmppFlags, RmppHeader, RmppType, SaHeader, SaRecord
from ibmad.wire.smp import NodeDescription
from ibmad.wire.smp_tables import LFT_BLOCK, GUIDInfo, PKeyTable

_INVALID, _NO_RECORDS, _TOO_MANY, _TOO_FEW_COMPONENTS = 0x0200, 0x0300, 0x0400, 0x0600


def _ports(end: SimPort) -> list[SimPort]:
    return end.node.ports if end.node.is_switch else [end]


def _nodes(network: Network, end: SimPort) -> Iterator[SaRecord]:
    name = NodeDescription.parse(end.node.description.ljust(NodeDescription.SIZE, b"\0"))
    record = sa.NodeRecord(lid=end.lid, node_info=sma.node_info(end))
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
    for block in range(network.top_lid // LFT_BLOCK + 1) if end.node.is_switch else ():
        yield sa.LinearForwardingTableRecord(lid=end.lid, block_num=block, table=sma.lft(network, end.node, block))


_RECORDS: dict[type[Record], Callable[[Network, SimPort], Iterator[SaRecord]]] = {
    sa.NodeRecord: _nodes,
    sa.PortInfoRecord: _port_infos,
    sa.LinkRecord: _links,
    sa.SwitchInfoRecord: _switches,
    sa.SMInfoRecord: _managers,
    sa.LinearForwardingTableRecord: _forwarding,
    sa.GUIDInfoRecord: lambda _, end: iter([sa.GUIDInfoRecord(lid=end.lid, guid_info=GUIDInfo(guids=(end.guid,)))]),
    sa.PKeyTableRecord: lambda _, end: iter(
        [sa.PKeyTableRecord(lid=end.lid, port_num=end.number, table=PKeyTable(p_keys=end.p_keys[:32]))]
    ),
}


def _matching(x: Exchange, asked: Record, mask: int) -> list[SaRecord]:
    kind, holders = type(asked), x.network.by_lid(x.port)
    fields = {c.field for c in components_of(kind).values() if c.mask & mask}
    bits = sum((1 << f.width) - 1 << kind.SIZE * 8 - f.offset - f.width for f in fields)
    ends = sorted(set(holders.values()), key=lambda end: end.lid)
    if mask & 1 and kind in _RECORDS:  # each of these begins with a LID, which stands for its LMC range
        ends = [end for end in ends if end is holders.get(int.from_bytes(bytes(asked)[:2]))]
        bits &= (1 << kind.SIZE * 8 - 16) - 1
    records = (record for end in ends for record in _RECORDS[kind](x.network, end)) if kind in _RECORDS else ()
    return [record for record in records if not (record.bits ^ asked.bits) & bits]


def _paths(x: Exchange, sources: set[object], goals: set[object]) -> list[SaRecord]:
    """Each set holds LIDs and GIDs; no goals means all."""
    ends = {end: Gid.of(PREFIX, end.guid) for _, end in sorted(x.network.by_lid(x.port).items())}
    starts, stops = ([e for e in ends if not names or names & {e.lid, ends[e]}] for names in (sources, goals))
    exactly = dict.fromkeys(("mtu_selector", "rate_selector", "packet_life_time_selector"), Selector.EXACTLY)
    return [
        sa.PathRecord(sgid=ends[a], dgid=ends[b], slid=a.lid, dlid=b.lid, reversible=True, p_key=0xFFFF).replace(
            mtu=min(a.mtu, b.mtu),
            rate=PathRate.of(min(a.rate, b.rate, key=lambda rate: rate.data_gbps or 0)) or 0,
            sl=b.service_level,
            packet_life_time=18,
            **exactly,
        )
        for a in starts
        for b in stops
    ]


def _search(x: Exchange, header: SaHeader, kind: type[SaRecord]) -> list[SaRecord] | int:
    asked = kind.parse(x.mad, SaHeader.SIZE)
    if isinstance(asked, sa.MultiPathRecord):
        sources, goals = asked.gids[: asked.sgid_count], asked.gids[asked.sgid_count :][: asked.dgid_count]
        return _paths(x, set(sources), set(goals)) if sources and goals else _TOO_FEW_COMPONENTS
    if isinstance(asked, sa.PathRecord):
        given = {
            n: getattr(asked, n)
            for n in ("slid", "sgid", "dlid", "dgid")
            if components_of(kind)[n].mask & header.component_mask
        }
        starts, stops = ({value for name, value in given.items() if name[0] == side} for side in "sd")
        return _paths(x, starts, stops) if starts else _TOO_FEW_COMPONENTS
    if kind is sa.PKeyTableRecord and not header.key:
        return _INVALID
    return _matching(x, asked, header.component_mask)


def answer(x: Exchange) -> bytes | None:
    header = SaHeader.parse(x.mad)
    if x.port is not x.network.sm or header.key not in (0, x.network.sa_key):
        return None

    def reply(data: bytes = b"", status: int = 0, **fields: int) -> bytes:
        turned = SaHeader.parse(x.reply(status=status)).replace(key=0, component_mask=header.component_mask, **fields)
        return bytes(turned) + (data if fields.get("rmpp_flags") else data.ljust(200, b"\0"))

    kind = registry.by_id(MgmtClass.SUBN_ADM, x.attribute_id)
    if kind is ClassPortInfo:
        return reply(bytes(ClassPortInfo().replace(base_version=1, class_version=2, resp_time_value=16)))
    if not kind or not issubclass(kind, SaRecord) or x.method not in (Method.GET, Method.GET_TABLE, Method.GET_MULTI):
        return reply(status=Status.ATTRIBUTE_UNSUPPORTED, rmpp_flags=0)
    found = _search(x, header, kind)
    if isinstance(found, int):
        return reply(status=found, rmpp_flags=0)
    if x.method == Method.GET:
        return reply(bytes(found[0])) if len(found) == 1 else reply(status=_TOO_MANY if found else _NO_RECORDS)
    words = -(-found[0].SIZE // 8) if found else 0
    data = b"".join(bytes(record).ljust(words * 8, b"\0") for record in found)
    return reply(
        data,
        rmpp_version=1,
        rmpp_type=RmppType.DATA,
        rmpp_flags=RmppFlags.ACTIVE | RmppFlags.FIRST,
        segment_number=1,
        payload_length=len(data) + (SaHeader.SIZE - RmppHeader.SIZE) * (len(data) // 200 + 1),
        attribute_offset=words,
    )
