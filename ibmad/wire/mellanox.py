"""Which devices Mellanox made, whoever sells them. The ids are libibnetdisc's, and those of later models."""

from __future__ import annotations

from ibmad.wire.smp import MELLANOX

_SIMULATED = 0
_BULL = 0x119F

_SWITCHES = frozenset(
    {
        0xBD36,  # InfiniScale IV
        *range(0xC738, 0xC73C),  # SwitchX
        0xC839,
        *(0xCB20, 0xCF08, 0xCF09),  # Switch-IB, Switch-IB 2 and SHARP's node
        *(0xD2F0, 0xD2F2, 0xD2F4),  # Quantum to Quantum-3
    }
)
_ADAPTERS = frozenset({*range(0x1003, 0x101C), 0xA2D2})  # ConnectX-3 to ConnectX-6, and BlueField
_SOLD_BY_BULL = frozenset(
    {
        *(0x1B02, 0x1B50),  # SwitchX
        *(0x1BA0, *range(0x1BD0, 0x1BD6)),  # Switch-IB and Switch-IB 2
        *(0x1BF0, 0x1E01),  # Quantum and Quantum-2
        *(0x1B33, 0x1B73, 0x1B40, 0x1B41, 0x1B60, 0x1B61),  # ConnectX-3
        *(0x1B83, 0x1B93, 0x1B94),  # Connect-IB
        *(0x1BB4, 0x1BB5, 0x1BC4, 0x1BC5, 0x1BC6),  # ConnectX-4, and Sequana's HDR adapters
    }
)


def is_mellanox(vendor_id: int, device_id: int) -> bool:
    """Sure enough for a Set. Mellanox's MADs carry no vendor id, so another's device could take them for anything."""
    if vendor_id == _BULL and device_id in _SOLD_BY_BULL:
        return True
    return vendor_id in (MELLANOX, _SIMULATED) or device_id in _SWITCHES


def may_be_mellanox(vendor_id: int, device_id: int) -> bool:
    """Sure enough for a Get. The adapters' ids are low numbers, which any vendor might use."""
    return is_mellanox(vendor_id, device_id) or device_id in _ADAPTERS
