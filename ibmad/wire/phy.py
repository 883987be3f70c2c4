"""The Mellanox registers of a port's physical layer: error counts, the module, and the port's place on the box.

`Statistics.of(5)` asks for local port 5's. PPCNT, PPHCR and PDDR also take the InfiniBand port's number, with
`numbering=PortNumbering.INFINIBAND`. PPCNT and PDDR are headers, and each group or page is a subclass. They are longer
than one MAD, so they need the vendor class's Get carrier. PPHCR has its first 16 bins here.

Some bits make a mere read change the device: they clear PPCNT, reset MTMP's peak or set its events, set PPHCR's bins,
or lock or unlock a module in MCIA. Building a register with such a bit raises InputError, and `ibmad decode` shows one
in another program's request as an `Action`.
"""

from __future__ import annotations

from functools import cache
from typing import Any, ClassVar, Self

from ibmad.errors import InputError
from ibmad.wire import phy_codes as codes
from ibmad.wire.fields import array, coded, flag, hexed, raw, reserved, sint, text, uint
from ibmad.wire.record import Record, nested
from ibmad.wire.registers import REGISTERS, Register

LANES = 8
MAX_LOCAL_PORT = 1023
_ALL_PORTS = 255


class PortRegister(Register, size=0, register_id=0):
    """Its port's number is in two fields, `local_port` and `local_port_high`."""

    @classmethod
    def of(cls, port: int, **index: Any) -> Self:
        """The question for a local port, or with `numbering=PortNumbering.INFINIBAND` for an IB port."""
        if not 0 <= port <= MAX_LOCAL_PORT:
            raise InputError(f"a local port is 0 to {MAX_LOCAL_PORT}, not {port}")
        high, low = divmod(port, 256)
        fields: dict[str, Any] = {"local_port": low, "local_port_high": high}
        return cls(**fields, **index)

    @property
    def port(self) -> int:
        fields: Any = self
        return int(fields.local_port_high << 8 | fields.local_port)


class Paged(PortRegister, size=0):
    """One field of the header chooses the layout of the rest."""

    SELECTOR: ClassVar[str]
    PAGES: ClassVar[dict[int, Any]]
    PAGE: ClassVar[int | None] = None

    def __init_subclass__(cls, *, size: int, register_id: int | None = None, page: int | None = None) -> None:
        super().__init_subclass__(size=size, register_id=register_id)
        if register_id is not None:
            cls.PAGES = {}
        if page is not None:
            cls.PAGE = page
            cls.PAGES.setdefault(page, cls)
            cls._DEFAULTS = cls._written(0, {cls.SELECTOR: page})

    @classmethod
    def title(cls) -> str:
        """Such as "PPCNT Statistics"."""
        if cls.PAGE is None:
            return cls.__name__
        return f"{ALL_REGISTERS[cls.REGISTER_ID].__name__} {cls.__name__}"

    @classmethod
    def layout_for(cls, data: bytes) -> type[Self]:
        if cls.PAGE is not None:
            return cls
        kind: type[Self] = cls.PAGES.get(getattr(cls.received(data), cls.SELECTOR), cls)
        return kind

    def question(self) -> Self:
        page = getattr(self, self.SELECTOR)
        if page == self.PAGE:
            return self
        kind = self.layout_for(bytes(self))
        if page != kind.PAGE:
            raise InputError(f"{type(self).__name__} has no layout for {self.SELECTOR} {page:#x}")
        return kind.parse(bytes(self).ljust(kind.SIZE, b"\0"))

    def is_answer_to(self, asked: Register) -> bool:
        return bool(getattr(self, self.SELECTOR) == getattr(asked, self.SELECTOR))


class PPCNT(Paged, size=8, register_id=0x5008):
    """Counters, in groups. The bit that would clear one has no field: see `registers.ACTIONS`."""

    SELECTOR = "group"
    _1 = reserved(8)
    local_port: int = uint(8)
    numbering: codes.PortNumbering = coded(2, codes.PortNumbering)
    local_port_high: int = uint(2)
    _2 = reserved(6)
    group: int = hexed(6)
    _3 = reserved(1)
    single_port: bool = flag()
    """Without it, local port 255 means all ports."""
    _4 = reserved(18)
    plane: int = uint(4)
    """Of an XDR adapter's port, from 1. 0 is the whole port."""
    _4a = reserved(8)

    @classmethod
    def of(cls, port: int, **index: Any) -> Self:
        return super().of(port, **{"single_port": port == _ALL_PORTS} | index)


class Ber(Record, size=2):
    """A bit error rate to one digit."""

    magnitude: int = uint(8)
    _1 = reserved(4)
    coefficient: int = uint(4)

    @property
    def value(self) -> float | None:
        """None is no measurement: the device has seen no error (15 and 255), or does not fill this in."""
        return _ber_value(self.coefficient, self.magnitude)


@cache
def _ber_value(coefficient: int, magnitude: int) -> float | None:
    return None if magnitude == 255 or coefficient == 0 else float(f"{coefficient}e-{magnitude}")


NO_ERROR_SEEN = Ber(coefficient=15, magnitude=255)


class Statistics(PPCNT, size=256, page=0x16):
    """EDR chips count effective errors in `symbol_errors`, and have no `symbol_ber` or `effective_errors`."""

    milliseconds: int = uint(64)
    """Since the last clear."""
    received_bits: int = uint(64)
    symbol_errors: int = uint(64)
    """Left after FEC and retransmission."""
    corrected_bits: int = uint(64)
    raw_errors: tuple[int, ...] = array(LANES, uint(64), "RawErrorsLane")
    _5 = reserved(16)
    raw_ber: Ber = nested(Ber)
    _6 = reserved(16)
    effective_ber: Ber = nested(Ber)
    _7 = reserved(16)
    symbol_ber: Ber = nested(Ber)
    _8 = reserved(128)
    effective_errors: int = uint(64)
    """Left after FEC."""
    _9 = reserved(116 * 8)


class PhysicalLayer(PPCNT, size=256, page=0x12):
    milliseconds: int = uint(64)
    symbol_errors: int = uint(64)
    sync_header_errors: int = uint(64)
    parity_errors: tuple[int, ...] = array(4, uint(64), "ParityErrorsLane")
    fire_code_corrected: tuple[int, ...] = array(4, uint(64), "FireCodeCorrectedLane")
    fire_code_uncorrectable: tuple[int, ...] = array(4, uint(64), "FireCodeUncorrectableLane")
    rs_corrected_blocks: int = uint(64)
    rs_uncorrectable_blocks: int = uint(64)
    rs_clean_blocks: int = uint(64)
    _5 = reserved(64)
    rs_corrected_symbols: int = uint(64)
    rs_corrected_symbols_low_lanes: tuple[int, ...] = array(4, uint(64))
    link_downs: int = uint(32)
    recoveries: int = uint(32)
    """Since the link came up."""
    rs_corrected_symbols_high_lanes: tuple[int, ...] = array(4, uint(64))
    _6 = reserved(128)


class Retransmission(PPCNT, size=256, page=0x22):
    """Of the physical layer (PLR), in codewords."""

    received_codewords: int = uint(64)
    rejected: int = uint(64)
    uncorrectable: int = uint(64)
    sent: int = uint(64)
    resent: int = uint(64)
    retry_events: int = uint(64)
    sync_events: int = uint(64)
    _5 = reserved(192 * 8)


BINS = 16


class Histogram(PPCNT, size=256, page=0x23):
    """Codewords by their number of wrong symbols. PPHCR has each bin's range."""

    bins: tuple[int, ...] = array(BINS, uint(64), "Bin")
    _5 = reserved(120 * 8)


class BinRange(Record, size=4):
    _1 = reserved(12)
    high: int = uint(4)
    _2 = reserved(12)
    low: int = uint(4)


class PPHCR(PortRegister, size=80, register_id=0x503E):
    code: codes.HistogramCode = coded(4, codes.HistogramCode)
    _1 = reserved(4)
    local_port: int = uint(8)
    numbering: codes.PortNumbering = coded(2, codes.PortNumbering)
    local_port_high: int = uint(2)
    _2 = reserved(4)
    plane: int = uint(4)
    _2a = reserved(12)
    bin_count: int = uint(8)
    _3 = reserved(80)
    ranges: tuple[BinRange, ...] = array(BINS, nested(BinRange), "Bin")


class PDDR(Paged, size=8, register_id=0x5031):
    """Diagnostics, in pages."""

    SELECTOR = "page"
    _1 = reserved(8)
    local_port: int = uint(8)
    numbering: codes.PortNumbering = coded(2, codes.PortNumbering)
    local_port_high: int = uint(2)
    plane: int = uint(4)
    _2 = reserved(9)
    power_unit: codes.PowerUnit = coded(2, codes.PowerUnit)
    """Of the module's page. Old firmware ignores it and gives dBm."""
    _3 = reserved(21)
    page: int = uint(8)


class OperationInfo(PDDR, size=256, page=0):
    _4 = reserved(8)
    protocol: codes.Protocol = coded(4, codes.Protocol)
    _5 = reserved(20)
    manager_state: codes.ManagerState = coded(8, codes.ManagerState)
    _6 = reserved(8)
    training_state: codes.TrainingState = coded(8, codes.TrainingState)
    _7 = reserved(8 + 64 + 16)
    cable_speeds: codes.Speeds = coded(16, codes.Speeds)
    width: int = uint(16)
    """In lanes."""
    speed: codes.Speeds = coded(16, codes.Speeds)
    _8 = reserved(32)
    fec: codes.Fec = coded(16, codes.Fec)
    _9 = reserved(218 * 8)


class Troubleshooting(PDDR, size=256, page=1):
    _4 = reserved(48)
    diagnosis: codes.Diagnosis = coded(16, codes.Diagnosis)
    _5 = reserved(32)
    message: str = text(236)

    @classmethod
    def is_whole_in(cls, data: bytes) -> bool:
        return b"\0" in data[cls.FIELDS["message"].offset // 8 :] or super().is_whole_in(data)


class ModuleInfo(PDDR, size=256, page=3):
    """Text is padded with spaces. Power counts microwatts or, as a signed number, whole dBm: see `power_unit`."""

    technology: int = hexed(8)
    _4 = reserved(24)
    cable_type: codes.CableType = coded(4, codes.CableType)
    _5 = reserved(4)
    length: int = uint(8)
    """In metres, or for a CMIS module coded as its byte 202."""
    form: codes.ModuleForm = coded(8, codes.ModuleForm)
    _6 = reserved(8 + 96)
    vendor: str = text(16)
    part_number: str = text(16)
    revision: bytes = raw(4)
    """Text with NULs in front."""
    firmware: int = hexed(32)
    serial_number: str = text(16)
    temperature: int = sint(16)
    """In 1/256 degree Celsius."""
    voltage: int = uint(16)
    """In 100 microvolts."""
    rx_power: tuple[int, ...] = array(LANES, uint(16), "RxPowerLane")
    tx_power: tuple[int, ...] = array(LANES, uint(16), "TxPowerLane")
    tx_bias: tuple[int, ...] = array(LANES, uint(16), "TxBiasLane")
    """In 2 microamperes, times 2 to the power of `bias_scale`."""
    temperature_high: int = sint(16)
    """This and the other limits are those of the module's alarms."""
    temperature_low: int = sint(16)
    voltage_high: int = uint(16)
    voltage_low: int = uint(16)
    rx_power_high: int = uint(16)
    rx_power_low: int = uint(16)
    tx_power_high: int = uint(16)
    tx_power_low: int = uint(16)
    tx_bias_high: int = uint(16)
    tx_bias_low: int = uint(16)
    state: codes.ModuleState = coded(3, codes.ModuleState)
    _7 = reserved(13)
    wavelength: int = uint(16)
    """In nanometres."""
    _8 = reserved(20)
    bias_scale: int = uint(2)
    _9 = reserved(10 + 16)
    monitors: codes.Monitors = coded(8, codes.Monitors)
    _10 = reserved(8 + 128)
    date_code: str = text(8)
    """YYMMDD, and the lot."""
    _11 = reserved(64 * 8)


class LinkDown(PDDR, size=256, page=6):
    """The last time that the link went down."""

    _4 = reserved(24)
    intent: codes.Intent = coded(4, codes.Intent)
    blame: codes.Blame = coded(4, codes.Blame)
    _5 = reserved(24)
    local_reason: codes.DownReason = coded(8, codes.DownReason)
    _6 = reserved(24)
    remote_reason: codes.DownReason = coded(8, codes.DownReason)
    _7 = reserved(24)
    overall_reason: int = uint(8)
    """A DownReason, plus 100 where it is the remote end's."""
    _8 = reserved(232 * 8)


class PLIB(PortRegister, size=16, register_id=0x500A):
    """A switch's local port as an IB port."""

    _1 = reserved(8)
    local_port: int = uint(8)
    _2 = reserved(2)
    local_port_high: int = uint(2)
    _3 = reserved(2)
    ib_port: int = uint(10)
    _4 = reserved(96)


class PLLP(PortRegister, size=24, register_id=0x504A):
    """A switch's local port as it is printed on the box."""

    _1 = reserved(8)
    local_port: int = uint(8)
    _2 = reserved(2)
    local_port_high: int = uint(2)
    _3 = reserved(2)
    cage: int = uint(10)
    _4 = reserved(4)
    log_ports_in_cage: int = uint(4)
    _5 = reserved(4)
    log_splits: int = uint(4)
    _6 = reserved(4)
    port_in_cage: int = uint(4)
    """From 1, or 0 where the cage has one port."""
    _7 = reserved(4)
    split: int = uint(4)
    """From 0."""
    _8 = reserved(128)


class LaneMapping(Record, size=4):
    _0 = reserved(4)
    rx_lane: int = uint(4)
    """It counts only with PMLP's `has_rx_lanes`."""
    _1 = reserved(4)
    lane: int = uint(4)
    """In the module."""
    _2 = reserved(4)
    slot: int = uint(4)
    module: int = uint(8)
    """As MCIA and MTMP count them."""


class PMLP(PortRegister, size=64, register_id=0x5002):
    """A local port's lanes in its module."""

    has_rx_lanes: bool = flag()
    """A lane may receive on another of the module's lanes than it sends on."""
    _1 = reserved(7)
    local_port: int = uint(8)
    _2 = reserved(2)
    local_port_high: int = uint(2)
    plane: int = uint(4)
    width: int = uint(8)
    """How many of `lanes` count. An unmapped port has none."""
    lanes: tuple[LaneMapping, ...] = array(LANES, nested(LaneMapping), "Lane")
    _4 = reserved(28 * 8)


ALL_REGISTERS: dict[int, type[Register]] = REGISTERS | {
    kind.REGISTER_ID: kind for kind in (PPCNT, PPHCR, PDDR, PLIB, PLLP, PMLP)
}


def layout_of(register_id: int, data: bytes) -> type[Register] | None:
    """The register, group or page that these bytes begin. A group or page without a layout gives its header's."""
    kind = ALL_REGISTERS.get(register_id)
    return kind.layout_for(data) if kind else None
