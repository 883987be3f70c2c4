"""The subnet management attributes that a subnet manager programs (IBA 14.2.5)."""

from __future__ import annotations

from ibmad.wire.addressing import PKey
from ibmad.wire.codes import Code
from ibmad.wire.fields import array, coded, guid, hexed, reserved, secret, uint
from ibmad.wire.record import Record, nested
from ibmad.wire.smp import SubnAttribute

NO_ROUTE = 255
LFT_BLOCK = 64
P_KEY_BLOCK = 32


class SMState(Code):
    NOT_ACTIVE = 0
    DISCOVERING = 1
    STANDBY = 2
    MASTER = 3


class FecMode(Code):
    NONE = 0
    FIRE_CODE = 1
    RS_528_514 = 2
    LOW_LATENCY_RS = 3
    RS_544_514 = 4


class GUIDInfo(SubnAttribute, size=64, attribute_id=0x14):
    MODIFIER = "block"
    guids: tuple[int, ...] = array(8, guid(), "GUID")


class PKeyTable(SubnAttribute, size=64, attribute_id=0x16):
    MODIFIER = "a switch's port << 16 | block"
    p_keys: tuple[int, ...] = array(P_KEY_BLOCK, hexed(16), "PKey")

    @property
    def memberships(self) -> list[PKey]:
        return [key for key in map(PKey, self.p_keys) if key.is_valid]


class SLtoVLMappingTable(SubnAttribute, size=8, attribute_id=0x17):
    MODIFIER = "a switch's input port << 8 | output port"
    vls: tuple[int, ...] = array(16, uint(4), "SL")


class VLWeight(Record, size=2):
    _1 = reserved(4)
    vl: int = uint(4)
    weight: int = uint(8)


class VLArbitrationTable(SubnAttribute, size=64, attribute_id=0x18):
    MODIFIER = "block (1, 2 low priority; 3, 4 high) << 16 | port"
    entries: tuple[VLWeight, ...] = array(32, nested(VLWeight), "Entry")


class LinearForwardingTable(SubnAttribute, size=64, attribute_id=0x19):
    MODIFIER = "block of 64 LIDs"
    ports: tuple[int, ...] = array(LFT_BLOCK, uint(8), "Port")


class MulticastForwardingTable(SubnAttribute, size=64, attribute_id=0x1B):
    MODIFIER = "group of 16 ports << 28 | block of 32 LIDs"
    port_masks: tuple[int, ...] = array(32, hexed(16), "PortMask")


class SMInfo(SubnAttribute, size=21, attribute_id=0x20):
    guid: int = guid("SmInfoGuid")
    sm_key: int = secret(label="SmInfoKey")
    act_count: int = uint(32, "SmActivity")
    priority: int = uint(4, "SmPriority")
    sm_state: SMState = coded(4, SMState, "SmState")


class PortInfoExtended(SubnAttribute, size=64, attribute_id=0x33):
    MODIFIER = "port"
    capability_mask: int = hexed(32, "CapMask")
    fec_mode_active: FecMode = coded(16, FecMode)
    fdr_fec_mode_supported: int = hexed(16, "FDRFECModeSupported")
    fdr_fec_mode_enabled: int = hexed(16, "FDRFECModeEnabled")
    edr_fec_mode_supported: int = hexed(16, "EDRFECModeSupported")
    edr_fec_mode_enabled: int = hexed(16, "EDRFECModeEnabled")
    hdr_fec_mode_supported: int = hexed(16)
    hdr_fec_mode_enabled: int = hexed(16)
    _1 = reserved(368)

    @property
    def uses_rs_fec(self) -> bool:
        return bool(self.capability_mask & 1) and self.fec_mode_active in (FecMode.RS_528_514, FecMode.RS_544_514)


def leads_on(entry: int, num_ports: int) -> bool:
    """Whether an entry of a forwarding table names a port to leave by. At 0 the switch takes the packet itself."""
    return 0 < entry <= num_ports and entry != NO_ROUTE
