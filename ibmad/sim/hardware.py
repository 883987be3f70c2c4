"""Makes up the hardware facts that no topology file holds. The same GUID always gets the same ones."""

from __future__ import annotations

from collections.abc import Iterable

from ibmad.sim.network import SimBaseboard, SimNode
from ibmad.wire.bm import CHASSIS_VPD, MODULE_VPD, Dialect

EEPROM_SIZE = 1024


def serial_number(node: SimNode) -> str:
    return f"SIM{node.guid & 0xFFFFFFFFFF:010X}"


def baseboard(node: SimNode, dialects: Iterable[Dialect]) -> SimBaseboard:
    module = bytearray(EEPROM_SIZE)
    module[0x3E : 0x3E + 13] = serial_number(node).encode()
    return SimBaseboard(dialects, {MODULE_VPD: module, CHASSIS_VPD: bytearray(EEPROM_SIZE)})
