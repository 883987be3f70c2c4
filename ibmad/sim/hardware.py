"""Makes up the hardware facts that no topology file holds. The same GUID always gets the same ones."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from ibmad.wire import eeprom, vpd_regions
from ibmad.wire.bm import CHASSIS_VPD, MODULE_VPD, Dialect
from ibmad.wire.eeprom import CmisIdentity, CmisLanes, CmisMonitors, SffIdentity, SffMonitors, Stretch
from ibmad.wire.rates import NDR, SDR

if TYPE_CHECKING:
    from ibmad.sim.network import SimNode, SimPort

EEPROM_SIZE = 1024


def serial_number(guid: int, prefix: str = "SIM") -> str:
    return f"{prefix}{guid & 0xFFFFFFFFFF:010X}"


class SimBaseboard:
    write_protected = protect = False
    b_key = lease_period = violations = 0

    def __init__(self, guid: int, dialects: Iterable[Dialect] = Dialect) -> None:
        self._guid, self.dialects = guid, set(dialects)

    @cached_property
    def devices(self) -> dict[int, bytearray]:
        devices = {MODULE_VPD: bytearray(EEPROM_SIZE), CHASSIS_VPD: bytearray(EEPROM_SIZE)}
        sensors = {"temperature_count": 2, "temperature": (41, 38), "power_count": 1, "power": (120,)}
        for region in (
            vpd_regions.Firmware(major=9, minor=4, sub_minor=2),
            vpd_regions.Serial(serial_number=serial_number(self._guid)),
            vpd_regions.Module().replace(**sensors),
            vpd_regions.Chassis().replace(fan_count=3, fan=(5100, 5200, 5150), **sensors),
        ):
            devices[region.DEVICE][region.OFFSET : region.OFFSET + region.SIZE] = bytes(region)
        return devices


class SimChassis:
    """What a device's registers tell of."""

    carriers: tuple[str, ...] = ("smp", "tlv", "plain")
    ports_per_module = 1
    supply_failed = False

    def __init__(self, node: SimNode) -> None:
        self._node = node
        self.firmware = (27, 2010, 5042) if node.is_switch else (20, 39, 1002)
        self.psid = f"SIM_{node.device_id:010}"
        self.fans = [8200, 7100, 8300, 7000] if node.is_switch else []
        self.celsius: dict[int, float] = {}
        """By sensor, in place of the usual."""
        self.unplugged: set[int] = set()
        self.cmis: set[int] = set()
        """The modules that use CMIS, besides those at NDR and above."""

    @property
    def module_count(self) -> int:
        ports = len(self._node.ports) - 1
        return (ports // 2 * 2 if self._node.is_switch else ports) // self.ports_per_module

    def plugged(self, module: int) -> SimPort | None:
        ports = self._node.ports[1 + module * self.ports_per_module :][: self.ports_per_module]
        cabled = (port for port in ports if port.peer or port.cable)
        return None if module in self.unplugged else next(cabled, None)

    def is_optical(self, module: int) -> bool:
        """Cables between switches are; those to hosts are passive copper."""
        port = self.plugged(module)
        far = port and (port.peer or port.cable)
        return bool(far and far.node.is_switch and self._node.is_switch)

    def temperature(self, sensor: int) -> float:
        return self.celsius.get(sensor, 42 + (self._node.guid // 16 + sensor) % 9)

    def memory(self, module: int, page: int, celsius: float) -> bytes | None:
        """The lower page and one upper page of a module. Both ends of a cable have one serial number."""
        port = self.plugged(module)
        far = port and (port.peer or port.cable)
        if not port or not far:
            return None
        optical, identity = self.is_optical(module), min(end.node.guid << 8 | end.number for end in (port, far))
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
        if module in self.cmis or (port.rate.speed or SDR) >= NDR:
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
