"""The simulated subnet management agent."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ibmad.sim.exchange import Exchange
from ibmad.sim.network import PREFIX, Network, SimPort
from ibmad.wire.mad import MAX_UNICAST_LID, Method, MgmtClass, Status
from ibmad.wire.port_codes import Mtu, PhysicalState, PortCapability, PortCapability2, PortState, VirtualLanes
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

_CAPABILITIES = (
    PortCapability.IS_TRAP_SUPPORTED
    | PortCapability.IS_SL_MAPPING_SUPPORTED
    | PortCapability.IS_SYSTEM_IMAGE_GUID_SUPPORTED
    | PortCapability.IS_EXTENDED_SPEEDS_SUPPORTED
    | PortCapability.IS_CAPABILITY_MASK2_SUPPORTED
    | PortCapability.IS_VENDOR_CLASS_SUPPORTED
)
_CAPABILITIES2 = (
    PortCapability2.IS_LINK_WIDTH_2X_SUPPORTED
    | PortCapability2.IS_LINK_SPEED_HDR_SUPPORTED
    | PortCapability2.IS_LINK_SPEED_NDR_SUPPORTED
    | PortCapability2.IS_EXTENDED_SPEEDS2_SUPPORTED
    | PortCapability2.IS_LINK_SPEED_XDR_SUPPORTED
)


def _up_to(table: dict[int, Speed], best: Speed) -> int:
    return sum(bit for bit, speed in table.items() if speed <= best)


def _code(table: dict[int, Speed], active: Speed) -> int:
    return next((bit for bit, speed in table.items() if speed == active), 0)


@cache
def _link_fields(state: PortState, physical: PhysicalState, rate: Rate, best: Rate, mtu: Mtu) -> PortInfo:
    width, speed, fastest = rate.width or 4, rate.speed or SDR, best.speed or HDR
    widths = sum(bit for bit, lanes in LANES.items() if lanes <= (best.width or 4))
    fields: dict[str, int] = {"link_width_enabled": widths, "link_width_supported": widths | 0x13}
    for suffix, table in (("", BASE_SPEEDS), ("_ext", EXTENDED_SPEEDS), ("_ext2", EXTENDED_SPEEDS2)):
        stem, digit = "link_speed" + suffix.rstrip("2"), "2" * suffix.endswith("2")
        fields[f"{stem}_supported{digit}"] = fields[f"{stem}_enabled{digit}"] = _up_to(table, fastest)
        fields[f"{stem}_active{digit}"] = _code(table, min(speed, QDR) if table is BASE_SPEEDS else speed)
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
    if port is not port.endpoint:
        return info.replace(local_port_num=entry)
    return info.replace(
        local_port_num=entry,
        m_key=port.node.keys.get(MgmtClass.SUBN, 0),
        gid_prefix=PREFIX,
        lid=port.lid,
        lmc=port.lmc,
        master_sm_lid=network.sm.lid if network.sm else 0,
        capability_mask=_CAPABILITIES | (PortCapability.IS_SM if port is network.sm else 0),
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
        partition_cap=32,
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
    )


def switch_info(network: Network) -> SwitchInfo:
    return SwitchInfo().replace(
        linear_fdb_cap=MAX_UNICAST_LID + 1,
        multicast_fdb_cap=1024,
        linear_fdb_top=network.top_lid,
        life_time_value=18,
        enhanced_port0=True,
    )


def _selected(x: Exchange) -> SimPort | None:
    number = x.modifier & 0xFF
    if number == 0 and not x.node.is_switch:
        return x.port
    return x.node.ports[number] if number < len(x.node.ports) else None


def _port_info(x: Exchange) -> Record | Status:
    port = _selected(x)
    return port_info(x.network, port, x.port.number) if port else Status.INVALID_VALUE


def _vendor_info(x: Exchange) -> Record | Status:
    if (port := _selected(x)) is None:
        return Status.INVALID_VALUE
    enabled = int(((port.best or port.rate).speed or SDR) >= FDR10)
    return MlnxExtPortInfo().replace(
        link_speed_supported=enabled,
        link_speed_enabled=enabled,
        link_speed_active=int(port.rate.speed == FDR10),
    )


_GETS: dict[int, Callable[[Exchange], Record | bytes | Status]] = {
    NodeDescription.ATTRIBUTE_ID: lambda x: x.node.description[: NodeDescription.SIZE],
    NodeInfo.ATTRIBUTE_ID: lambda x: node_info(x.port),
    SwitchInfo.ATTRIBUTE_ID: lambda x: switch_info(x.network) if x.node.is_switch else Status.ATTRIBUTE_UNSUPPORTED,
    PortInfo.ATTRIBUTE_ID: _port_info,
    MlnxExtPortInfo.ATTRIBUTE_ID: _vendor_info,
}


def answer(x: Exchange) -> bytes | None:
    handler = _GETS.get(x.attribute_id) if x.method == Method.GET else None
    result = handler(x) if handler else Status.ATTRIBUTE_UNSUPPORTED
    return x.refuse(result) if isinstance(result, Status) else x.reply(result)
