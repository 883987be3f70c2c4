"""What an inventory holds of one node. None: the device does not give it, or it was not read."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Temperature:
    name: str
    celsius: float | None
    peak: float | None = None
    high_threshold: float | None = None
    low_threshold: float | None = None
    """Where the alarm clears again."""
    module: int | None = None
    raw: int | None = None
    """From a baseboard agent, whose unit is unknown."""

    @property
    def too_hot(self) -> bool:
        return self.celsius is not None and self.high_threshold is not None and self.celsius > self.high_threshold


@dataclass(frozen=True)
class Fan:
    name: str
    rpm: int | None
    fault: str | None = None
    raw: int | None = None


@dataclass(frozen=True)
class PowerSupply:
    name: str
    ok: bool | None = None
    dc_ok: bool | None = None
    fan_ok: bool | None = None
    watts: int | None = None
    serial_number: str | None = None
    part_number: str | None = None
    raw: int | None = None
    confirmed: bool = False
    """True where its state reads as that of real, working supplies does. What other states mean is inferred."""
    present: bool = True
    """False: the switch says nothing of this bay, though it does of the other."""

    @property
    def failed(self) -> bool:
        return False in (self.ok, self.dc_ok, self.fan_ok)


@dataclass(frozen=True)
class CableModule:
    module: int
    ports: tuple[int, ...]
    mapping_sure: bool
    """False: these ports may be on another module."""
    status: str
    """`ok`, `unplugged`, or why else there is nothing to show."""
    standard: str | None = None
    vendor: str | None = None
    part_number: str | None = None
    revision: str | None = None
    serial_number: str | None = None
    length_m: float | None = None
    celsius: float | None = None
    volts: float | None = None
    rx_power_mw: tuple[float, ...] | None = None
    tx_power_mw: tuple[float, ...] | None = None
    cage: int | None = None
    """As it is printed on a switch, where the switch has told."""

    @property
    def name(self) -> str:
        """Cages count from 1, and modules from 0. A question mark says that the cage is inferred from the module."""
        return f"cage {self.cage}" if self.cage else f"cage {self.module + 1}?"


@dataclass(frozen=True)
class PcieLink:
    """A link from an adapter to its host. `address` is as lspci gives it, without the domain."""

    address: str
    lanes: int
    generation: int
    lanes_enabled: int | None = None
    generation_enabled: int | None = None
    slot_generation: int | None = None
    enough_power: bool | None = None
    watts: int | None = None

    def __str__(self) -> str:
        return f"Gen{self.generation} x{self.lanes}"


@dataclass
class Hardware:
    """A node's identity and sensors, as `ibmad inventory` lists them. What it did not give is None or empty."""

    status: Literal["ok", "partial", "unsupported", "unread"] = "unread"
    """ "ok": it gave all that it has. "partial": see `unread`. "unread": it gave nothing. "unsupported": it cannot."""
    via: Literal["registers", "baseboard"] | None = None
    """Whether it was read through registers or through the baseboard agent."""
    note: str | None = None
    """Why something is missing."""
    serial_number: str | None = None
    """The serial number of the board or box."""
    part_number: str | None = None
    """The maker's part number."""
    revision: str | None = None
    """The hardware revision."""
    product_name: str | None = None
    """The maker's name for the product."""
    firmware: str | None = None
    """The version of the running firmware."""
    psid: str | None = None
    """The id of the board type, which decides the firmware that fits it."""
    uptime_seconds: int | None = None
    """The time since the device started."""
    module_count: int | None = None
    """How many cable modules it can hold."""
    temperatures: list[Temperature] = field(default_factory=list)
    """Each sensor's reading."""
    fans: list[Fan] = field(default_factory=list)
    """Each fan's speed and state."""
    power_supplies: list[PowerSupply] = field(default_factory=list)
    """The state of each supply or bay."""
    cables: list[CableModule] = field(default_factory=list)
    """The modules that are plugged in, if they were asked for."""
    unread: list[str] = field(default_factory=list)
    """What was asked for and not given, such as `supplies`, `fans` or `everything`."""
    pcie: list[PcieLink] = field(default_factory=list)
    """An adapter's; Socket Direct has several. Empty if it gave none, which is no failure: firmware may refuse."""

    @property
    def pcie_text(self) -> str:
        """Its PCIe links in words."""
        return " + ".join(map(str, self.pcie))

    @property
    def lacks_power(self) -> bool:
        """Whether a PCIe slot gives it too little power."""
        return any(link.enough_power is False for link in self.pcie)

    @property
    def alarms(self) -> list[str]:
        """What needs a look, in words."""
        return [
            *(f"{reading.name} too hot" for reading in self.temperatures if reading.too_hot),
            *(f"{fan.name} {fan.fault}" for fan in self.fans if fan.fault),
            *(f"{supply.name} seems to have failed" for supply in self.power_supplies if supply.failed),
            *(f"{supply.name} seems absent" for supply in self.power_supplies if not supply.present),
            *(["too little power from its slot"] if self.lacks_power else []),
            *(f"{part} not read" for part in self.unread if self.via),
        ]

    def to_json(self) -> dict[str, Any]:
        """The node's hardware as `ibmad inventory --json` prints it."""
        return asdict(self)


def given(text: str) -> str | None:
    """A padded field's text. A blank one, or erased EEPROM, holds nothing."""
    return text.strip() if text.replace("\\xff", "").strip() else None
