"""The subnet management attributes that describe nodes and ports (IBA 14.2.5)."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from ibmad.wire.fields import coded, components, converted, flag, guid, hexed, reserved, secret, text, uint
from ibmad.wire.mad import Attribute, MgmtClass, Smp
from ibmad.wire.port_codes import (
    CAPABILITY_MASK2_SUPPORTED,
    EXTENDED_SPEEDS2_SUPPORTED,
    EXTENDED_SPEEDS_OFF,
    EXTENDED_SPEEDS_SUPPORTED,
    LinkSpeed,
    LinkSpeedExt,
    LinkSpeedExt2,
    LinkWidth,
    NodeType,
    PhysicalState,
    PortState,
)
from ibmad.wire.rates import (
    BASE_SPEEDS,
    EXTENDED_SPEEDS,
    EXTENDED_SPEEDS2,
    FDR10,
    LANES,
    NO_RATE,
    LinkStatus,
    Rate,
    Speed,
)

if TYPE_CHECKING:
    from ibmad.wire.port_traits import Mtu, PortCapability, PortCapability2, VirtualLanes

MELLANOX = 0x0002C9
MAX_PORT = 254


@lru_cache(1024)
def _read_trait(kind: str, bits: int) -> Any:
    from ibmad.wire import port_traits  # off the start-up path

    return getattr(port_traits, kind)(bits)


def _trait(width: int, kind: str, label: str = "") -> Any:
    """`coded`, for an enum of `port_traits`."""
    return converted(width, label, "code", partial(_read_trait, kind), int)


class SubnAttribute(Attribute):
    MGMT_CLASS = MgmtClass.SUBN
    FRAME = Smp


class NodeDescription(SubnAttribute, size=64, attribute_id=0x10):
    node_string: str = text(64, "NodeDesc")


class NodeInfo(SubnAttribute, size=40, attribute_id=0x11):
    """A node's type, GUIDs and model, and the port at which the request arrived."""

    base_version: int = uint(8, "BaseVers")
    class_version: int = uint(8, "ClassVers")
    node_type: NodeType = coded(8, NodeType)
    num_ports: int = uint(8)
    system_image_guid: int = guid("SystemGuid")
    node_guid: int = guid("Guid")
    port_guid: int = guid("PortGuid")
    partition_cap: int = uint(16, "PartCap")
    device_id: int = hexed(16, "DevId")
    revision: int = hexed(32)
    local_port_num: int = uint(8, "LocalPort")
    vendor_id: int = hexed(24, "VendorId")


class SwitchInfo(SubnAttribute, size=20, attribute_id=0x12):
    """A switch's table sizes and capabilities, and its PortStateChange flag."""

    linear_fdb_cap: int = uint(16)
    random_fdb_cap: int = uint(16)
    multicast_fdb_cap: int = uint(16, "McastFdbCap")
    linear_fdb_top: int = uint(16)
    default_port: int = uint(8, "DefPort")
    default_multicast_primary_port: int = uint(8, "DefMcastPrimPort")
    default_multicast_not_primary_port: int = uint(8, "DefMcastNotPrimPort")
    life_time_value: int = uint(5, "LifeTime")
    port_state_change: bool = flag("StateChange")
    optimized_sl_to_vl_mapping_programming: int = uint(2, "OptSLtoVLMapping")
    lids_per_port: int = uint(16)
    partition_enforcement_cap: int = uint(16, "PartEnforceCap")
    inbound_enforcement_cap: bool = flag("InboundPartEnf")
    outbound_enforcement_cap: bool = flag("OutboundPartEnf")
    filter_raw_inbound_cap: bool = flag("FilterRawInbound")
    filter_raw_outbound_cap: bool = flag("FilterRawOutbound")
    enhanced_port0: bool = flag()
    _1 = reserved(11)
    multicast_fdb_top: int = hexed(16, "MulticastFDBTop")


class PortInfo(SubnAttribute, size=64, attribute_id=0x15):
    """On a switch, the LID, LMC and capability masks are valid on port 0 alone."""

    MODIFIER = "port"
    m_key: int = secret(label="Mkey")
    gid_prefix: int = guid("GidPrefix")
    lid: int = uint(16, "Lid")
    master_sm_lid: int = uint(16, "SMLid")
    capability_mask: PortCapability = _trait(32, "PortCapability", "CapMask")
    diag_code: int = hexed(16)
    m_key_lease_period: int = uint(16, "MkeyLeasePeriod")
    local_port_num: int = uint(8, "LocalPort")
    link_width_enabled: LinkWidth = coded(8, LinkWidth)
    link_width_supported: LinkWidth = coded(8, LinkWidth)
    link_width_active: LinkWidth = coded(8, LinkWidth)
    link_speed_supported: LinkSpeed = coded(4, LinkSpeed)
    port_state: PortState = coded(4, PortState, "LinkState")
    port_physical_state: PhysicalState = coded(4, PhysicalState, "PhysLinkState")
    link_down_default_state: PhysicalState = coded(4, PhysicalState, "LinkDownDefState")
    m_key_protect_bits: int = uint(2, "ProtectBits")
    _1 = reserved(3)
    lmc: int = uint(3, "LMC")
    link_speed_active: LinkSpeed = coded(4, LinkSpeed)
    link_speed_enabled: LinkSpeed = coded(4, LinkSpeed)
    neighbor_mtu: Mtu = _trait(4, "Mtu")
    master_sm_sl: int = uint(4, "SMSL")
    vl_cap: VirtualLanes = _trait(4, "VirtualLanes")
    init_type: int = hexed(4)
    vl_high_limit: int = uint(8)
    vl_arbitration_high_cap: int = uint(8, "VLArbHighCap")
    vl_arbitration_low_cap: int = uint(8, "VLArbLowCap")
    init_type_reply: int = hexed(4, "InitReply")
    mtu_cap: Mtu = _trait(4, "Mtu", "MtuCap")
    vl_stall_count: int = uint(3)
    hoq_life: int = uint(5)
    operational_vls: VirtualLanes = _trait(4, "VirtualLanes", "OperVLs")
    partition_enforcement_inbound: bool = flag("PartEnforceInb")
    partition_enforcement_outbound: bool = flag("PartEnforceOutb")
    filter_raw_inbound: bool = flag("FilterRawInb")
    filter_raw_outbound: bool = flag("FilterRawOutb")
    m_key_violations: int = uint(16, "MkeyViolations")
    p_key_violations: int = uint(16, "PkeyViolations")
    q_key_violations: int = uint(16, "QkeyViolations")
    guid_cap: int = uint(8, "GuidCap")
    client_reregister: bool = flag()
    multicast_p_key_trap_suppression_enabled: int = uint(2, "McastPkeyTrapSuppressionEnabled")
    subnet_timeout: int = uint(5)
    _2 = reserved(3)
    resp_time_value: int = uint(5, "RespTimeVal")
    local_phy_errors: int = uint(4, "LocalPhysErr")
    overrun_errors: int = uint(4, "OverrunErr")
    max_credit_hint: int = uint(16)
    _3 = reserved(1)
    link_speed_ext_active2: LinkSpeedExt2 = components(0, coded(2, LinkSpeedExt2))
    link_speed_ext_supported2: LinkSpeedExt2 = components(0, coded(2, LinkSpeedExt2))
    link_speed_ext_enabled2: LinkSpeedExt2 = components(0, coded(3, LinkSpeedExt2))
    link_round_trip_latency: int = uint(24, "RoundTrip")
    capability_mask2: PortCapability2 = _trait(16, "PortCapability2")
    link_speed_ext_active: LinkSpeedExt = coded(4, LinkSpeedExt)
    link_speed_ext_supported: LinkSpeedExt = coded(4, LinkSpeedExt)
    _4 = reserved(3)
    link_speed_ext_enabled: LinkSpeedExt = coded(5, LinkSpeedExt)

    def beside(self, vendor_info: MlnxExtPortInfo) -> PortInfo:
        """A copy whose `rate` tells FDR10 from QDR, which PortInfo alone cannot."""
        copy = self.replace()
        vars(copy)["vendor_info"] = vendor_info
        return copy

    @property
    def rate(self) -> Rate:
        """The link's active width and speed."""
        # A switch's outer port has no capability mask, and leaves the speed fields that it lacks at zero.
        capable = self if self.capability_mask else EVERY_SPEED
        return link_status(self, capable, vars(self).get("vendor_info")).rate


class MlnxExtPortInfo(SubnAttribute, size=64, attribute_id=0xFF90):
    """Mellanox's own; the only place where FDR10 (bit 0 of each speed) differs from QDR."""

    MODIFIER = "port"
    _1 = reserved(24)
    state_change_enable: int = hexed(8)
    _2 = reserved(24)
    link_speed_supported: int = hexed(8)
    _3 = reserved(24)
    link_speed_enabled: int = hexed(8)
    _4 = reserved(24)
    link_speed_active: int = hexed(8)
    _5 = reserved(384)


_LINK_BITS = PortInfo.mask_of("port_state", *(name for name in PortInfo.FIELDS if name.startswith("link_")))
_LINK_BITS &= ~PortInfo.mask_of("link_round_trip_latency")
_CAPABILITY_BITS = PortInfo.mask_of("capability_mask", "capability_mask2")
EVERY_SPEED = PortInfo().replace(
    capability_mask=EXTENDED_SPEEDS_SUPPORTED | CAPABILITY_MASK2_SUPPORTED, capability_mask2=EXTENDED_SPEEDS2_SUPPORTED
)
_EXTENDED_SPEEDS_BIT = PortInfo().replace(capability_mask=EXTENDED_SPEEDS_SUPPORTED).bits


def link_status(info: PortInfo, capable: PortInfo | None, vendor: MlnxExtPortInfo | None = None) -> LinkStatus:
    """`capable` holds the capability masks: port 0 of a switch, else `info` itself.

    Without it nobody can tell which speed fields count, and the speed is unknown.
    """
    capabilities = None if capable is None else capable._bits & _CAPABILITY_BITS
    return _link(info._bits & _LINK_BITS, capabilities, vendor)


@lru_cache(1024)  # a fabric has thousands of ports, but few kinds
def _link(bits: int, capabilities: int | None, vendor: MlnxExtPortInfo | None) -> LinkStatus:
    info = PortInfo.from_bits(bits | (capabilities or 0))
    widths = frozenset(lanes for bit, lanes in LANES.items() if bit & info.link_width_enabled)
    speed, speeds = (None, frozenset[Speed]()) if capabilities is None else _speeds(info, vendor)
    # A port that is down still shows the rate of its last link.
    rate = Rate(LANES.get(info.link_width_active), speed) if info.port_state > PortState.DOWN else NO_RATE
    return LinkStatus(info.port_state, rate, widths, speeds)


def _speeds(info: PortInfo, vendor: MlnxExtPortInfo | None) -> tuple[Speed, frozenset[Speed]]:
    """The newest generation that reports an active speed wins."""
    generations: list[tuple[str, dict[int, Speed], int, int]] = []
    if info.bits & _EXTENDED_SPEEDS_BIT:
        if info.bits & EVERY_SPEED.bits == EVERY_SPEED.bits:
            generations.append(("ext2", EXTENDED_SPEEDS2, info.link_speed_ext_active2, info.link_speed_ext_enabled2))
        extended = 0 if info.link_speed_ext_enabled == EXTENDED_SPEEDS_OFF else info.link_speed_ext_enabled
        generations.append(("ext", EXTENDED_SPEEDS, info.link_speed_ext_active, extended))
    if vendor is not None:
        generations.append(("mlnx", {1: FDR10}, vendor.link_speed_active & 1, vendor.link_speed_enabled))
    generations.append(("base", BASE_SPEEDS, info.link_speed_active, info.link_speed_enabled))
    enabled = frozenset(speed for _, table, _, mask in generations for bit, speed in table.items() if bit & mask)
    name, table, active, _ = next((row for row in generations if row[2]), generations[-1])
    return table.get(active) or Speed(0, 0, f"{name}-{int(active):#x}"), enabled
