"""Makes up the serial numbers and the VPD that no topology file holds. The same GUID always gets the same ones."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ibmad.wire import vpd_regions
from ibmad.wire.bm import CHASSIS_VPD, MODULE_VPD, Dialect

EEPROM_SIZE = 1024


def serial_number(guid: int, prefix: str = "SIM") -> str:
    return f"{prefix}{guid & 0xFFFFFFFFFF:010X}"


class SimBaseboard:
    write_protected = protect = False
    b_key = lease_period = violations = 0

    def __init__(
        self, guid: int, dialects: Iterable[Dialect] = Dialect, saved: list[vpd_regions.Region] | None = None
    ) -> None:
        self._guid, self.dialects, self._saved = guid, set(dialects), saved

    @cached_property
    def devices(self) -> dict[int, bytearray]:
        devices = {MODULE_VPD: bytearray(EEPROM_SIZE), CHASSIS_VPD: bytearray(EEPROM_SIZE)}
        for region in self._made_up() if self._saved is None else self._saved:
            devices[region.DEVICE][region.OFFSET : region.OFFSET + region.SIZE] = bytes(region)
        return devices

    def _made_up(self) -> list[vpd_regions.Region]:
        sensors = {"temperature_count": 2, "temperature": (41, 38), "power_count": 1, "power": (120,)}
        return [
            vpd_regions.Firmware(major=9, minor=4, sub_minor=2),
            vpd_regions.Serial(serial_number=serial_number(self._guid)),
            vpd_regions.Module().replace(**sensors),
            vpd_regions.Chassis().replace(fan_count=3, fan=(5100, 5200, 5150), **sensors),
        ]
