"""PortInfo's capability masks, MTUs and lane counts. Enums are slow to make, so these load when one is first read."""

from __future__ import annotations

from ibmad.wire import port_codes
from ibmad.wire.codes import Code, Mask


class Mtu(Code):
    MTU_256 = 1
    MTU_512 = 2
    MTU_1024 = 3
    MTU_2048 = 4
    MTU_4096 = 5

    @property
    def size(self) -> int | None:
        return 128 << self if self.known else None

    def _spell(self) -> str:
        return str(self.size)


class VirtualLanes(Code):
    VL0 = 1
    VL0_1 = 2
    VL0_3 = 3
    VL0_7 = 4
    VL0_14 = 5

    def _spell(self) -> str:
        return self.name.replace("_", "-")


class PortCapability(Mask):
    IS_SM = 1 << 1
    IS_NOTICE_SUPPORTED = 1 << 2
    IS_TRAP_SUPPORTED = 1 << 3
    IS_OPTIONAL_IPD_SUPPORTED = 1 << 4
    IS_AUTOMATIC_MIGRATION_SUPPORTED = 1 << 5
    IS_SL_MAPPING_SUPPORTED = 1 << 6
    IS_M_KEY_NVRAM = 1 << 7
    IS_P_KEY_NVRAM = 1 << 8
    IS_LED_INFO_SUPPORTED = 1 << 9
    IS_SM_DISABLED = port_codes.SM_DISABLED
    IS_SYSTEM_IMAGE_GUID_SUPPORTED = 1 << 11
    IS_P_KEY_SWITCH_EXTERNAL_PORT_TRAP_SUPPORTED = 1 << 12
    IS_CABLE_INFO_SUPPORTED = 1 << 13
    IS_EXTENDED_SPEEDS_SUPPORTED = port_codes.EXTENDED_SPEEDS_SUPPORTED
    IS_CAPABILITY_MASK2_SUPPORTED = port_codes.CAPABILITY_MASK2_SUPPORTED
    IS_COMMUNICATION_MANAGEMENT_SUPPORTED = 1 << 16
    IS_SNMP_TUNNELING_SUPPORTED = 1 << 17
    IS_REINIT_SUPPORTED = 1 << 18
    IS_DEVICE_MANAGEMENT_SUPPORTED = 1 << 19
    IS_VENDOR_CLASS_SUPPORTED = 1 << 20
    IS_DR_NOTICE_SUPPORTED = 1 << 21
    IS_CAPABILITY_MASK_NOTICE_SUPPORTED = 1 << 22
    IS_BOOT_MANAGEMENT_SUPPORTED = 1 << 23
    IS_LINK_ROUND_TRIP_LATENCY_SUPPORTED = 1 << 24
    IS_CLIENT_REREGISTRATION_SUPPORTED = 1 << 25
    IS_OTHER_LOCAL_CHANGES_NOTICE_SUPPORTED = 1 << 26
    IS_LINK_SPEED_WIDTH_PAIRS_TABLE_SUPPORTED = 1 << 27
    IS_VENDOR_SPECIFIC_MADS_TABLE_SUPPORTED = 1 << 28
    IS_MULTICAST_P_KEY_TRAP_SUPPRESSION_SUPPORTED = 1 << 29
    IS_MULTICAST_FDB_TOP_SUPPORTED = 1 << 30
    IS_HIERARCHY_INFO_SUPPORTED = 1 << 31


class PortCapability2(Mask):
    IS_SET_NODE_DESCRIPTION_SUPPORTED = 0x0001
    IS_PORT_INFO_EXTENDED_SUPPORTED = 0x0002
    IS_VIRTUALIZATION_SUPPORTED = 0x0004
    IS_SWITCH_PORT_STATE_TABLE_SUPPORTED = 0x0008
    IS_LINK_WIDTH_2X_SUPPORTED = 0x0010
    IS_LINK_SPEED_HDR_SUPPORTED = 0x0020
    IS_LINK_SPEED_NDR_SUPPORTED = 0x0400
    IS_EXTENDED_SPEEDS2_SUPPORTED = port_codes.EXTENDED_SPEEDS2_SUPPORTED
    IS_LINK_SPEED_XDR_SUPPORTED = 0x1000
