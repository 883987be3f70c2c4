"""The simulated subnet management agent."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ibmad.sim.exchange import DATA, Exchange
from ibmad.sim.multicast import table_block
from ibmad.sim.network import PREFIX, Network, set_enabled, set_fdr10, with_modes
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.wire.adaptive import ARInfo
from ibmad.wire.mad import MAX_UNICAST_LID, Method, MgmtClass, Status
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.port_traits import Mtu, PortCapability, PortCapability2, VirtualLanes
from ibmad.wire.rates import (
    BASE_SPEEDS,
    EXTENDED_SPEEDS,
    EXTENDED_SPEEDS2,
    FDR10,
    HDR,
    LANES,
    QDR,
    SDR,
    Rate,
    Speed,
)
from ibmad.wire.record import Record
from ibmad.wire.smp import MlnxExtPortInfo, NodeDescription, NodeInfo, PortInfo, SwitchInfo
from ibmad.wire.smp_tables import (
    LFT_BLOCK,
    NO_ROUTE,
    P_KEY_BLOCK,
    FecMode,
    GUIDInfo,
    LinearForwardingTable,
    MulticastForwardingTable,
    PKeyTable,
    PortInfoExtended,
    SLtoVLMappingTable,
    SMInfo,
    SMState,
    VLArbitrationTable,
    VLWeight,
)

_CAPABILITIES = (
    PortCapability.IS_TRAP_SUPPORTED
    | PortCapability.IS_SL_MAPPING_SUPPORTED
    | PortCapability.IS_SYSTEM_IMAGE_GUID_SUPPORTED
    | PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED
    | PortCapability.IS_CAPABILITY_MASK2_SUPPORTED
    | PortCapability.IS_VENDOR_CLASS_SUPPORTED
)
_CAPABILITIES2 = (
    PortCapability2.IS_PORT_INFO_EXTENDED_SUPPORTED
    | PortCapability2.IS_LINK_WIDTH_2X_SUPPORTED
    | PortCapability2.IS_LINK_SPEED_HDR_SUPPORTED
    | PortCapability2.IS_LINK_SPEED_NDR_SUPPORTED
    | PortCapability2.IS_EXTENDED_SPEEDS2_SUPPORTED
    | PortCapability2.IS_LINK_SPEED_XDR_SUPPORTED
)
_SPEED_FIELDS = (
    (BASE_SPEEDS, "link_speed_supported", "link_speed_enabled", "link_speed_active"),
    (EXTENDED_SPEEDS, "link_speed_ext_supported", "link_speed_ext_enabled", "link_speed_ext_active"),
    (EXTENDED_SPEEDS2, "link_speed_ext_supported2", "link_speed_ext_enabled2", "link_speed_ext_active2"),
)
_FEC_MODES = {528: FecMode.RS_528_514, 544: FecMode.RS_544_514}
"""By the symbols in a codeword."""
_NO_ENTRY = bytes([NO_ROUTE])


def _up_to(table: dict[int, Speed], best: Speed) -> int:
    return sum(bit for bit, speed in table.items() if speed <= best)


def _code(table: dict[int, Speed], active: Speed) -> int:
    return next((bit for bit, speed in table.items() if speed == active), 0)


@cache
def _link_fields(state: PortState, physical: PhysicalState, rate: Rate, best: Rate, mtu: Mtu) -> PortInfo:
    width = rate.width or 4
    speed = rate.speed or SDR
    fastest = best.speed or HDR
    widths = sum(bit for bit, lanes in LANES.items() if lanes <= (best.width or 4))
    fields: dict[str, int] = {"link_width_enabled": widths, "link_width_supported": widths | 0x13}
    for table, supported, enabled, active in _SPEED_FIELDS:
        fields[supported] = fields[enabled] = _up_to(table, fastest)
        shown = min(speed, QDR) if table is BASE_SPEEDS else speed  # a faster link shows QDR in the base field
        fields[active] = _code(table, shown)
    return PortInfo().replace(
        link_width_active=next(bit for bit, lanes in LANES.items() if lanes == width),
        port_state=state,
        port_physical_state=physical,
        link_down_default_state=PhysicalState.POLLING,
        neighbor_mtu=mtu,
        mtu_cap=Mtu.MTU_4096,
        vl_cap=VirtualLanes.VL0_7,
        operational_vls=VirtualLanes.VL0_3,
        vl_arbitration_high_cap=8,
        vl_arbitration_low_cap=8,
        **fields,
    )


def port_info(network: Network, port: SimPort, entry: int) -> PortInfo:
    info = _link_fields(port.state, port.physical_state, port.rate, port.best or port.rate, port.mtu)
    info = with_modes(port, info)
    if port is not port.endpoint:
        return info.replace(local_port_num=entry, partition_enforcement_inbound=port.enforces)
    has_sm = port is network.sm or port in network.other_sms
    m_key = port.node.keys.get(MgmtClass.SUBN, 0)
    return info.replace(
        local_port_num=entry,
        m_key=m_key,
        m_key_protect_bits=port.node.m_key_protect_bits if m_key else 0,
        m_key_violations=port.node.m_key_violations,
        p_key_violations=port.p_key_violations,
        q_key_violations=port.q_key_violations,
        gid_prefix=PREFIX,
        lid=port.lid,
        lmc=port.lmc,
        master_sm_lid=network.sm.lid if network.sm else 0,
        capability_mask=_CAPABILITIES | PortCapability.IS_SM if has_sm else _CAPABILITIES,
        capability_mask2=_CAPABILITIES2,
        guid_cap=8,
        subnet_timeout=18,
    )


@cache
def _model(node_type: int, num_ports: int, vendor_id: int, device_id: int) -> NodeInfo:
    return NodeInfo().replace(
        base_version=1,
        class_version=1,
        node_type=node_type,
        num_ports=num_ports,
        device_id=device_id,
        revision=0xA0,
        vendor_id=vendor_id,
    )


def node_info(entry: SimPort) -> NodeInfo:
    node = entry.node
    return _model(node.type, len(node.ports) - 1, node.vendor_id, node.device_id).replace(
        system_image_guid=node.system_guid,
        node_guid=node.guid,
        port_guid=entry.endpoint.guid,
        local_port_num=entry.number,
        partition_cap=max(P_KEY_BLOCK, len(entry.endpoint.p_keys)),
    )


def switch_info(network: Network) -> SwitchInfo:
    return SwitchInfo().replace(
        linear_fdb_cap=MAX_UNICAST_LID + 1,
        multicast_fdb_cap=1024,
        linear_fdb_top=network.top_lid,
        life_time_value=18,
        enhanced_port0=True,
    )


def sm_info(network: Network, port: SimPort) -> SMInfo | None:
    state = SMState.MASTER if port is network.sm else network.other_sms.get(port)
    if state is None:
        return None
    work = network.sm_work
    count = work.sent[port]
    if port is network.sm:
        count += work.swept(network.nodes, network.now)
    priority = work.priorities.get(port, 0)
    info = SMInfo(guid=port.guid, sm_key=network.sa_key, act_count=count % 2**32, priority=priority)
    return info.replace(sm_state=state)


def _answer_sm_info(network: Network, port: SimPort) -> SMInfo | Status:
    info = sm_info(network, port)
    network.sm_work.answer(port)
    return info or Status.ATTRIBUTE_UNSUPPORTED


def lft_block(network: Network, switch: SimNode, block: int) -> bytes:
    first = block * LFT_BLOCK
    return bytes(network.routing.table(switch)[first : first + LFT_BLOCK]).ljust(LFT_BLOCK, _NO_ENTRY)


def _selected(x: Exchange) -> SimPort | None:
    number = x.modifier & 0xFF
    if number == 0 and not x.node.is_switch:
        return x.port
    return x.node.ports[number] if number < len(x.node.ports) else None


def _port_info(x: Exchange) -> Record | Status:
    if (port := _selected(x)) is None:
        return Status.INVALID_VALUE
    info = port_info(x.network, port, x.port.number)
    if info.m_key_protect_bits and info.m_key != x.key:
        return info.replace(m_key=0)
    return info


def _vendor_info(x: Exchange) -> Record | Status:
    if (port := _selected(x)) is None:
        return Status.INVALID_VALUE
    enabled = int(((port.best or port.rate).speed or SDR) >= FDR10)
    return MlnxExtPortInfo().replace(
        link_speed_supported=enabled,
        link_speed_enabled=int(FDR10 in port.modes.speeds) if port.modes else enabled,
        link_speed_active=int(port.rate.speed == FDR10),
    )


def _extended_info(x: Exchange) -> Record | Status:
    if (port := _selected(x)) is None:
        return Status.INVALID_VALUE
    if code := port.phy.code:
        mode = _FEC_MODES.get(code.symbols, FecMode.LOW_LATENCY_RS)
    else:
        mode = FecMode.FIRE_CODE if port.phy.fec_in_use else FecMode.NONE
    return PortInfoExtended().replace(capability_mask=1, fec_mode_active=mode)


def _p_keys(x: Exchange) -> Record | Status:
    number, block = divmod(x.modifier, 1 << 16)
    if number >= len(x.node.ports):
        return Status.INVALID_VALUE
    port = x.node.ports[number] if x.node.is_switch else x.port
    first = block * P_KEY_BLOCK
    return PKeyTable(p_keys=port.p_keys[first : first + P_KEY_BLOCK])


def _vls(x: Exchange) -> Record | Status:
    port = _selected(x) if x.node.is_switch else x.port
    if port is None:
        return Status.INVALID_VALUE
    in_port = x.modifier >> 8 & 0xFF
    return SLtoVLMappingTable(vls=x.node.lanes.get((in_port, port.number), ()))


def _set_port_info(x: Exchange) -> Record | Status:
    port, wanted = _selected(x), PortInfo.parse(x.mad, DATA)
    if port is None or port.number == 0:
        return Status.INVALID_VALUE
    if not set_enabled(port, port_info(x.network, port, x.port.number), wanted):
        return Status.INVALID_VALUE
    if wanted.port_physical_state == PhysicalState.DISABLED:
        x.network.set_physical_state(port, PhysicalState.DISABLED, x.now)
    elif wanted.port_physical_state == PhysicalState.POLLING or wanted.port_state == PortState.DOWN:
        x.network.set_physical_state(port, PhysicalState.POLLING, x.now)
    if not x.node.is_switch and wanted.lid == 0:
        return Status.INVALID_VALUE  # as Linux's qib driver does, which carries out the rest all the same
    return _port_info(x)


def _set_vendor_info(x: Exchange) -> Record | Status:
    port, now, wanted = _selected(x), _vendor_info(x), MlnxExtPortInfo.parse(x.mad, DATA)
    if port is None or not isinstance(now, MlnxExtPortInfo) or wanted.link_speed_enabled & ~now.link_speed_supported:
        return Status.INVALID_VALUE
    if wanted.state_change_enable:
        set_fdr10(port, enabled=bool(wanted.link_speed_enabled))
    return _vendor_info(x)


_Handler = Callable[[Exchange], Record | bytes | Status]
_GETS: dict[int, _Handler] = {
    NodeDescription.ATTRIBUTE_ID: lambda x: x.node.description[: NodeDescription.SIZE],
    NodeInfo.ATTRIBUTE_ID: lambda x: node_info(x.port),
    PortInfo.ATTRIBUTE_ID: _port_info,
    MlnxExtPortInfo.ATTRIBUTE_ID: _vendor_info,
    PortInfoExtended.ATTRIBUTE_ID: _extended_info,
    GUIDInfo.ATTRIBUTE_ID: lambda x: GUIDInfo(guids=() if x.modifier else (x.port.endpoint.guid,)),
    PKeyTable.ATTRIBUTE_ID: _p_keys,
    SLtoVLMappingTable.ATTRIBUTE_ID: _vls,
    VLArbitrationTable.ATTRIBUTE_ID: lambda x: VLArbitrationTable(entries=(VLWeight(vl=0, weight=64),)),
    SMInfo.ATTRIBUTE_ID: lambda x: _answer_sm_info(x.network, x.port.endpoint),
}
_SWITCH_GETS: dict[int, _Handler] = _GETS | {
    SwitchInfo.ATTRIBUTE_ID: lambda x: switch_info(x.network).replace(
        port_state_change=x.port.node in x.network.sm_work.changed
    ),
    LinearForwardingTable.ATTRIBUTE_ID: lambda x: lft_block(x.network, x.port.node, x.modifier),
    MulticastForwardingTable.ATTRIBUTE_ID: lambda x: table_block(x.network.multicast_tables, x.node, x.modifier),
}
_SETS: dict[int, _Handler] = {PortInfo.ATTRIBUTE_ID: _set_port_info, MlnxExtPortInfo.ATTRIBUTE_ID: _set_vendor_info}


def answer(x: Exchange) -> bytes | None:
    node = x.port.node
    if x.attribute_id == ARInfo.ATTRIBUTE_ID and node.is_switch and x.method == Method.GET:
        return x.reply(node.ar_info) if node.ar_info else None
    if x.method == Method.SET:
        handlers = _SETS
    elif node.is_switch:
        handlers = _SWITCH_GETS
    else:
        handlers = _GETS
    handler = handlers.get(x.attribute_id)
    result = handler(x) if handler else Status.ATTRIBUTE_UNSUPPORTED
    return x.refuse(result) if isinstance(result, Status) else x.reply(result)
