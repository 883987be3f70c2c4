"""Makes up the memory of a simulated cable's module."""

from __future__ import annotations

from ibmad.sim.hardware import serial_number
from ibmad.sim.nodes import SimChassis
from ibmad.wire import eeprom
from ibmad.wire.eeprom import CmisIdentity, CmisLanes, CmisMonitors, SffIdentity, SffMonitors, Stretch
from ibmad.wire.rates import NDR, SDR


def module_memory(chassis: SimChassis, module: int, page: int, celsius: float) -> bytes | None:
    """The lower page and one upper page of a module. Both ends of a cable have one serial number."""
    port = chassis.plugged(module)
    far = port.far_end if port else None
    if not port or not far:
        return None
    optical = chassis.is_optical(module)
    identity = min(end.node.guid << 8 | end.number for end in (port, far))
    label = {
        "vendor": "Simulated".ljust(16),
        "part_number": ("SIM-AOC-010" if optical else "SIM-DAC-002").ljust(16),
        "revision": "A1",
        "serial_number": serial_number(identity, "SC").ljust(16),
        "transmitter": 0 if optical else 0xA,
    }
    monitors = {"temperature": int(celsius * eeprom.DEGREE), "supply": 32_900} if optical else {}
    light = {"rx_power": (8100, 8200, 7900, 8000), "tx_power": (9100, 9000, 9200, 8900)} if optical else {}
    stretches: list[Stretch]
    if module in chassis.cmis or (port.rate.speed or SDR) >= NDR:
        stretches = [
            CmisMonitors(identifier=0x1E, flat_memory=not optical).replace(**monitors),
            CmisIdentity(length_exponent=int(optical), length=10 if optical else 20).replace(**label),
            CmisLanes().replace(**light),
        ]
    else:
        able = dict.fromkeys(("has_temperature", "has_supply", "has_tx_power"), optical)
        stretches = [
            SffMonitors(identifier=0x11).replace(**monitors, **light),
            SffIdentity(length=10 if optical else 2).replace(**label, **able),
        ]
    memory = bytearray(256)
    for stretch in stretches:
        if stretch.START < 128 or page == stretch.PAGE:
            memory[stretch.START : stretch.START + stretch.SIZE] = bytes(stretch)
    return bytes(memory)
