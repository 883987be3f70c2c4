"""The Mellanox registers that hold a device's inventory, under their vendor's names."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from ibmad.errors import InputError
from ibmad.wire.codes import Code
from ibmad.wire.fields import array, coded, flag, hexed, raw, reserved, sint, text, uint
from ibmad.wire.record import Record, nested

FIRST_MODULE_SENSOR = 64
EIGHTHS = 8
"""Temperatures count eighths of a degree Celsius."""


ACTIONS: dict[int, dict[str, tuple[int, int]]] = {
    0x5008: {"clears the counters": (0x4, 1 << 31)},
    0x503E: {"sets the bins": (0xC, 0xFFFF)},
    0x900A: {"resets the peak": (0x8, 1 << 30), "sets the events": (0x8, 0b11 << 28)},
    0x9014: {"locks the module": (0x0, 1 << 31), "enters a password": (0xC, 0xFFFFFFFF)},
    0x902B: {"forces the light": (0x0, 0xF000), "starts the beacon": (0x4, 0xFFFF)},
    0x9051: {"clears the counters": (0x4, 1 << 31)},
}
"""By register id, the bits that make even a read change the device: their dword's offset, and their mask in it."""


def actions_in(register_id: int, data: bytes) -> list[str]:
    """What a request with these register bytes does besides reading."""
    actions = ACTIONS.get(register_id, {}).items()
    return [what for what, (at, mask) in actions if int.from_bytes(data[at : at + 4].ljust(4, b"\0")) & mask]


def require_pure_read(register_id: int, data: bytes) -> None:
    if actions := actions_in(register_id, data):
        raise InputError(f"ibmad only reads registers, and this request {' and '.join(actions)}")


class Register(Record):
    """No register holds a bit of ACTIONS, however it was made, so any can be sent as a question."""

    REGISTER_ID: ClassVar[int]
    _ACTION_BITS: ClassVar[int]
    _USED: ClassVar[int]
    """The bytes up to the end of the last field."""

    def __init_subclass__(cls, *, size: int, register_id: int | None = None) -> None:
        super().__init_subclass__(size=size)
        if register_id is not None:
            cls.REGISTER_ID = register_id
        actions = ACTIONS.get(cls.REGISTER_ID, {}).values()
        cls._ACTION_BITS = sum(mask << cls.SIZE * 8 >> (at + 4) * 8 for at, mask in actions)
        cls._USED = max(((field.offset + field.width + 7) // 8 for field in cls.named_fields()), default=0)

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._checked()

    @classmethod
    def from_bits(cls, bits: int) -> Self:
        self = object.__new__(cls)
        self._bits = bits
        return self._checked() if bits & cls._ACTION_BITS else self

    @classmethod
    def parse(cls, data: bytes, offset: int = 0) -> Self:
        return super().parse(data, offset)._checked()

    def _checked(self) -> Self:
        if self._bits & self._ACTION_BITS:
            require_pure_read(self.REGISTER_ID, bytes(self))
        return self

    @classmethod
    def received(cls, data: bytes) -> Self:
        """From bytes that someone else sent. Bits of ACTIONS are dropped, and what is missing at the end is zero."""
        return cls.from_bits(int.from_bytes(data[: cls.SIZE].ljust(cls.SIZE, b"\0")) & ~cls._ACTION_BITS)

    @classmethod
    def title(cls) -> str:
        return cls.__name__

    @classmethod
    def is_whole_in(cls, data: bytes) -> bool:
        """Whether these first bytes hold every field."""
        return len(data) >= cls._USED

    @classmethod
    def layout_for(cls, data: bytes) -> type[Self]:
        """For a register with pages, the one that these bytes choose."""
        return cls

    def question(self) -> Self:
        """What is sent to ask for it, in the layout of the answer."""
        return self

    def is_answer_to(self, asked: Register) -> bool:
        return True


class MSGI(Register, size=128, register_id=0x9021):
    serial_number: str = text(24)
    _1 = reserved(64)
    part_number: str = text(20)
    _2 = reserved(32)
    revision: str = text(4)
    _3 = reserved(32)
    product_name: str = text(64)


class DeviceFacts(Record, size=80):
    """How both MGIR and GeneralInfo begin."""

    hardware_revision: int = hexed(16)
    device_id: int = hexed(16)
    _1 = reserved(192)
    uptime: int = uint(32)
    _2 = reserved(8)
    short_version: tuple[int, ...] = array(3, uint(8))
    """All that old devices have, and zero on new ones."""
    build_id: int = hexed(32)
    month: int = hexed(8)
    day: int = hexed(8)
    year: int = hexed(16)
    _3 = reserved(16)
    time: int = hexed(16)
    psid: str = text(16, "PSID")
    ini_version: int = hexed(32)
    version: tuple[int, ...] = array(3, uint(32))

    @property
    def firmware(self) -> str | None:
        # InfiniScale III has its software version where others have the long form.
        version = self.version if any(self.version) and self.device_id != 0xB924 else self.short_version
        return "{}.{}.{}".format(*version) if any(version) else None


class MGIR(Register, size=160, register_id=0x9020):
    facts: DeviceFacts = nested(DeviceFacts)
    _1 = reserved(640)


class MGPIR(Register, size=160, register_id=0x9100):
    _1 = reserved(16)
    modules_in_system: int = uint(8)
    _2 = reserved(32)
    modules: int = uint(8)
    _3 = reserved(152 * 8)


class MTCAP(Register, size=16, register_id=0x9009):
    _1 = reserved(25)
    sensor_count: int = uint(7)
    _2 = reserved(24)
    internal_sensor_count: int = uint(8)
    sensor_map: int = hexed(64)


class MTMP(Register, size=32, register_id=0x900A):
    _1 = reserved(20)
    sensor_index: int = uint(12)
    _2 = reserved(16)
    temperature: int = sint(16)
    peak_valid: bool = flag()
    _3 = reserved(15)
    peak: int = sint(16)
    _4 = reserved(16)
    high_threshold: int = sint(16)
    _5 = reserved(16)
    low_threshold: int = sint(16)
    _6 = reserved(32)
    sensor_name: str = text(8)

    @property
    def has_peak(self) -> bool:
        """The vendor calls `peak` reserved while `peak_valid` (its mte) is clear, yet real switches fill it in."""
        return self.peak_valid or (self.peak != 0 and self.peak >= self.temperature)


class MFCR(Register, size=8, register_id=0x9001):
    _1 = reserved(25)
    pwm_frequency: int = uint(7)
    tachometers: int = hexed(16)
    _2 = reserved(11)
    pwms: int = hexed(5)


class MFSM(Register, size=8, register_id=0x9003):
    _1 = reserved(4)
    tachometer: int = uint(4)
    _2 = reserved(40)
    rpm: int = uint(16)


class FORE(Register, size=12, register_id=0x9007):
    too_slow: int = hexed(16)
    _1 = reserved(16)
    too_fast: int = hexed(16)
    _2 = reserved(48)


class SupplyBlock(Record, size=80):
    """The vendor documents it as opaque. These fields are ibswinfo's, and real, working supplies bear them out."""

    state: int = hexed(4)
    _1 = reserved(20)
    dc_state: int = hexed(4)
    _2 = reserved(32)
    fan_state: int = hexed(4)
    _3 = reserved(1)
    watts: int = uint(31)
    _4 = reserved(32)
    serial_number: str = text(12)
    _5 = reserved(160)
    part_number: str = text(16)
    _6 = reserved(128)


SUPPLY_GOOD, DC_GOOD, SUPPLY_FAN_GOOD, SUPPLY_FAN_UNREPORTED = 5, 1, 2, 3


class MSPS(Register, size=160, register_id=0x900D):
    supplies: tuple[SupplyBlock, ...] = array(2, nested(SupplyBlock), "Supply")


class ModuleStatus(Code):
    OK = 0
    NO_EEPROM = 1
    UNSUPPORTED = 2
    UNPLUGGED = 3
    INVALID_TYPE = 4
    I2C_ERROR = 9
    DISABLED = 16


class MCIA(Register, size=64, register_id=0x9014):
    _1 = reserved(8)
    module: int = uint(8)
    _2 = reserved(8)
    status: ModuleStatus = coded(8, ModuleStatus)
    i2c_address: int = hexed(8)
    page: int = hexed(8)
    byte_address: int = uint(16)
    _3 = reserved(16)
    count: int = uint(16)
    _4 = reserved(32)
    data: bytes = raw(48)


class Light(Code):
    BOTH = 0
    BOX = 1
    PORT = 2


class MLCR(Register, size=12, register_id=0x902B):
    """A beacon's state. It has no field for the duration, which only `ibmad.hardware.beacon` sends."""

    _1 = reserved(6)
    local_port_high: int = uint(2)
    local_port: int = uint(8)
    _2 = reserved(11)
    tells_lights_apart: bool = flag()
    light: Light = coded(4, Light)
    _3 = reserved(48)
    seconds_left: int = uint(16)


FOR_EVER = 0xFFFF
"""As a beacon's seconds."""


class SlotPower(Code):
    UNKNOWN = 0
    ENOUGH = 1
    TOO_LITTLE = 2


PCIE_SPEED_BITS = {1: 0x01, 2: 0x02, 3: 0x04, 4: 0x10, 5: 0x20, 6: 0x40}
"""By generation."""


class MPEIN(Register, size=48, register_id=0x9050):
    """One PCIe link of an adapter. At depth 0 it is a link to a host, even if the card has a PCIe switch."""

    _1 = reserved(2)
    depth: int = uint(6)
    pcie_index: int = uint(8)
    node: int = uint(8)
    _2 = reserved(48)
    width_enabled: int = uint(8)
    speed_enabled: int = hexed(16)
    _3 = reserved(8)
    width_active: int = uint(8)
    speed_active: int = hexed(16)
    _4 = reserved(32)
    address: int = hexed(16)
    """Bus, device and function."""
    _5 = reserved(29)
    power: SlotPower = coded(3, SlotPower)
    _6 = reserved(16)
    peer_speed: int = hexed(16)
    _7 = reserved(4)
    watts: int = uint(12)
    _8 = reserved(128)


REGISTERS = {kind.REGISTER_ID: kind for kind in Register.__subclasses__()}
