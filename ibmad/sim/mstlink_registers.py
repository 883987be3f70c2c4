"""Registers that ibmad never reads, and without which mstlink stops. Each has only the fields that mstlink needs."""

from __future__ import annotations

from ibmad.sim.exchange import Exchange
from ibmad.sim.nodes import SimChassis
from ibmad.sim.phy import local
from ibmad.sim.phy_diagnostics import speed_bit
from ibmad.wire.phy import PDDR, PPCNT
from ibmad.wire.port_codes import PhysicalState

_PTYS, _PAOS, _PMAOS, _SLTP = 0x5004, 0x5006, 0x5012, 0x5027
_PORT_COUNTERS_GROUP, _LATCHED_FLAGS_PAGE = 0x20, 9
_UP, _DOWN = 1, 2
_SERDES_VERSIONS = {28: 1, 16: 3, 7: 4, 5: 5}
"""By the chip's nanometres."""
_SIZE = 256


def read(x: Exchange, chassis: SimChassis, register_id: int, data: bytes) -> bytes | None:
    if not chassis.chip.has_phy_registers:
        return None
    register = bytearray(data[:8].ljust(_SIZE, b"\0"))
    if register_id == _PMAOS:
        register[2:4] = _UP, _UP if chassis.plugged(register[1]) else _DOWN
        return bytes(register)
    port = local(x, chassis, register[1])
    if port is None:
        return None
    if register_id == _SLTP:
        register[0] = _SERDES_VERSIONS[chassis.chip.nanometres]
    elif register_id == _PAOS:
        register[2] = _DOWN if port.physical_state == PhysicalState.DISABLED else _UP
        register[3] = _UP if port.is_up else _DOWN
    elif register_id == _PTYS:
        if port.is_up:
            register[0x28:0x2C] = (port.rate.width or 4).to_bytes(2) + speed_bit(port.rate.speed).to_bytes(2)
    elif register_id == PPCNT.REGISTER_ID and PPCNT.received(data).group == _PORT_COUNTERS_GROUP:
        counts = port.counts(x.now)
        register[10:12] = (
            min(counts.get(name, 0), 255) for name in ("link_error_recovery_counter", "link_downed_counter")
        )
    elif register_id != PDDR.REGISTER_ID or PDDR.received(data).page != _LATCHED_FLAGS_PAGE:
        return None
    return bytes(register)
