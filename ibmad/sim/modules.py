"""The simulated cables' modules, and their memory. Every register that tells of a module starts from `cable_in`."""

from __future__ import annotations

from functools import partial
from typing import Any

from ibmad.fabric.hardware import CableModule
from ibmad.sim.hardware import serial_number
from ibmad.sim.nodes import SimChassis, SimPort
from ibmad.wire import eeprom
from ibmad.wire.eeprom import CmisIdentity, CmisLanes, CmisMonitors, SffIdentity, SffMonitors, Stretch
from ibmad.wire.rates import NDR, SDR
from ibmad.wire.registers import FIRST_MODULE_SENSOR

CMIS, SFF = "CMIS", "SFF-8636"
_RX_MW, _TX_MW = (0.81, 0.82, 0.79, 0.8), (0.91, 0.9, 0.92, 0.89)
_CMIS_IDENTIFIERS = {2: 0x1B, 4: 0x1E, 8: 0x19}
"""By lanes: DSFP, QSFP and OSFP."""
_QSFP28, _COPPER = 0x11, 0xA


def lanes_of(chassis: SimChassis, number: int) -> range:
    """The lanes of its module that a port has. The idle half of a port that is not split has none."""
    place = (number - 1) % chassis.ports_per_module
    if chassis.ports_of(0)[0].node.has_planes:
        return range(number - 1, number)
    if not chassis.is_split_ready:
        return range(4 * place, 4 * place + 4)
    if chassis.is_split(number):
        return range(2 * place, 2 * place + 2)
    return range(0) if place % 2 else range(2 * place, 2 * place + 4)


def cable_in(chassis: SimChassis, module: int) -> CableModule | None:
    """None where there is no such cage, or a snapshot does not hold it."""
    if chassis.saved:
        saved = chassis.saved.hardware.cables if chassis.saved.hardware else []
        return next((cable for cable in saved if cable.module == module), None)
    if module >= chassis.module_count:
        return None
    ports = chassis.ports_of(module)
    cage = partial(CableModule, module, tuple(port.number for port in ports), mapping_sure=True)
    port = chassis.plugged(module)
    if port is None:
        return cage(status="unplugged")
    planted = next((each.phy.serial_number for each in ports if each.phy.serial_number), None)
    cable = partial(
        cage,
        status="ok",
        standard=CMIS if module in chassis.cmis or (port.rate.speed or SDR) >= NDR or _is_twin(chassis) else SFF,
        vendor="Simulated",
        revision="A1",
        serial_number=planted or _serial_number(port),
    )
    if not chassis.is_optical(module):
        return cable(part_number="SIM-DAC-002", length_m=2)
    rx_mw = list(_RX_MW * chassis.chip.ports_per_cage)
    for each in ports:
        for index, lane in enumerate(each.phy.rx_lanes or lanes_of(chassis, each.number)):
            if each.far_end and not each.is_up:
                rx_mw[lane] = 0
            if index in each.phy.rx_mw:
                rx_mw[lane] = each.phy.rx_mw[index]
    return cable(
        part_number="SIM-AOC-010",
        length_m=10,
        celsius=chassis.temperature(FIRST_MODULE_SENSOR + module),
        volts=3.29,
        rx_power_mw=tuple(rx_mw),
        tx_power_mw=_TX_MW * chassis.chip.ports_per_cage,
    )


def _is_twin(chassis: SimChassis) -> bool:
    return chassis.chip.ports_per_cage > 1


def _serial_number(port: SimPort) -> str:
    """All ends of a cable have one serial number. A splitter takes it from its trunk."""

    def claim(end: SimPort) -> tuple[int, int]:
        share = end.node.chassis.ports_per_module if end.node.chassis else 1
        first = end.number - (end.number - 1) % share
        return -share, end.node.guid << 8 | first

    _, identity = min(claim(end) for end in (port, port.far_end) if end)
    return serial_number(identity, "SC")


def cmis_length(metres: float) -> tuple[int, int]:
    """The exponent and the six bits of a length in tenths of a metre."""
    tenths = round(metres * 10)
    exponent = next((exponent for exponent in range(3) if tenths // 10**exponent < 64), 3)
    return exponent, min(tenths // 10**exponent, 63)


def fitted(text: str | None, size: int) -> str:
    """A snapshot shows a byte that is no text as an escape, which is longer than the byte was."""
    return (text or "").encode("ascii", "replace").decode()[:size]


def module_memory(cable: CableModule, page: int) -> bytes:
    """The lower page and one upper page."""
    label: dict[str, Any] = {
        name: fitted(getattr(cable, name), size).ljust(size)
        for name, size in (("vendor", 16), ("part_number", 16), ("revision", 2), ("serial_number", 16))
    }
    label["transmitter"] = 0 if cable.rx_power_mw else _COPPER
    monitors = {
        "temperature": round((cable.celsius or 0) * eeprom.DEGREE),
        "supply": round((cable.volts or 0) * eeprom.VOLT),
    }
    light = {
        "rx_power": tuple(round(power * eeprom.MILLIWATT) for power in cable.rx_power_mw or ()),
        "tx_power": tuple(round(power * eeprom.MILLIWATT) for power in cable.tx_power_mw or ()),
    }
    stretches: list[Stretch]
    if cable.standard == CMIS:
        identifier = _CMIS_IDENTIFIERS.get(len(light["rx_power"]), _CMIS_IDENTIFIERS[4])
        exponent, length = cmis_length(cable.length_m or 0)
        stretches = [
            CmisMonitors(identifier=identifier, flat_memory=cable.celsius is None).replace(**monitors),
            CmisIdentity(length_exponent=exponent, length=length).replace(**label),
            CmisLanes().replace(**light),
        ]
    else:
        identity = SffIdentity(
            length=round(cable.length_m or 0),
            has_temperature=cable.celsius is not None,
            has_supply=cable.volts is not None,
            has_tx_power=cable.tx_power_mw is not None,
        )
        stretches = [SffMonitors(identifier=_QSFP28).replace(**monitors, **light), identity.replace(**label)]
    memory = bytearray(256)
    for stretch in stretches:
        if stretch.START < 128 or page == stretch.PAGE:
            memory[stretch.START : stretch.START + stretch.SIZE] = bytes(stretch)
    return bytes(memory)
