"""What one port knows of its link's signal. None, or nothing: the device does not give it, or it was not read.

Counters belong to the receiver, so each end of a cable has a record of its own. Snapshots store these classes by their
field names: a field may be added, with a default, and none may be renamed or removed.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ibmad.fabric.quality import CLEARED, CONFIDENCE_ERRORS, BerKind


@dataclass(frozen=True)
class BitErrorRates:
    """Bit error rates. A rate is 0 where no error was seen, which is no measurement: see `floor`."""

    raw: float | None = None
    """Before error correction."""
    effective: float | None = None
    """After error correction."""
    symbol: float | None = None
    """After retransmission too. EDR chips do not give it."""
    bits: int | None = None
    seconds: float | None = None
    """What the rates cover: since the counters were cleared, or between two reads."""
    raw_errors: int | None = None
    effective_errors: int | None = None
    symbol_errors: int | None = None
    lane_errors: tuple[int, ...] = ()
    """Raw errors by lane."""
    lower_bound: bool = False
    """From the standard counters. They count wrong symbols and blocks, each of which holds at least one wrong bit,
    and have no clock: one read gives only the counts, and the rates take two."""
    saturated: bool = False
    """A standard counter has stopped at its highest value."""

    @classmethod
    def counted(
        cls,
        bits: int | None,
        seconds: float | None,
        raw_errors: int | None,
        effective_errors: int | None,
        symbol_errors: int | None,
        lane_errors: tuple[int, ...] = (),
        *,
        lower_bound: bool = False,
    ) -> BitErrorRates:
        """Make a record with the rates that follow from the counts. Without a bit received there are none."""
        return cls(
            _ratio(raw_errors, bits),
            _ratio(effective_errors, bits),
            _ratio(symbol_errors, bits),
            bits,
            seconds,
            raw_errors,
            effective_errors,
            symbol_errors,
            lane_errors,
            lower_bound,
        )

    def rate(self, kind: BerKind) -> float | None:
        rate: float | None = getattr(self, kind)
        return rate

    def errors(self, kind: BerKind) -> int | None:
        return {"raw": self.raw_errors, "effective": self.effective_errors, "symbol": self.symbol_errors}[kind]

    @property
    def last_kind(self) -> BerKind:
        """The kind whose errors reach applications."""
        return "effective" if self.symbol is None else "symbol"

    @property
    def floor(self) -> float | None:
        """What a rate of 0 is known to be under."""
        return _ratio(CONFIDENCE_ERRORS, self.bits)


@dataclass(frozen=True)
class Bin:
    """The codewords that had from `lowest` to `highest` wrong symbols."""

    lowest: int
    highest: int
    codewords: int


@dataclass(frozen=True)
class FecHistogram:
    bins: tuple[Bin, ...] = ()
    corrects: int | None = None
    """The most wrong symbols that the code corrects in a codeword."""


@dataclass(frozen=True)
class PlrCounts:
    """Physical-layer retransmission (PLR), in codewords."""

    received: int = 0
    rejected: int = 0
    uncorrectable: int = 0
    sent: int = 0
    resent: int = 0
    retry_events: int = 0


@dataclass(frozen=True)
class AlarmLimits:
    """A module's own alarm limits."""

    low: float
    high: float

    @property
    def are_usable(self) -> bool:
        return self.low < self.high


@dataclass(frozen=True)
class ModuleReading:
    """What a cable ends in. Readings by lane are those of the port's lanes."""

    kind: str = "unknown"
    """`optical`, `active`, `copper`, `co-packaged`, `unplugged` or `unknown`."""
    vendor: str | None = None
    part_number: str | None = None
    serial_number: str | None = None
    revision: str | None = None
    firmware: str | None = None
    length_m: float | None = None
    wavelength_nm: int | None = None
    celsius: float | None = None
    volts: float | None = None
    rx_power_dbm: tuple[float, ...] | None = None
    """-40 stands for no light."""
    tx_power_dbm: tuple[float, ...] | None = None
    bias_ma: tuple[float, ...] | None = None
    celsius_limits: AlarmLimits | None = None
    volts_limits: AlarmLimits | None = None
    rx_power_limits: AlarmLimits | None = None
    tx_power_limits: AlarmLimits | None = None
    bias_limits: AlarmLimits | None = None
    whole_dbm: bool = False
    """Old firmware gives the powers and their limits only in whole dBm."""

    @property
    def plugged(self) -> bool:
        return self.kind != "unplugged"


@dataclass(frozen=True)
class FirmwareDiagnosis:
    """The firmware's own view of the link. Status 0 is no issue, and 1023 is not known."""

    status: int = 0
    meaning: str = ""
    message: str = ""
    """In the firmware's words."""


@dataclass(frozen=True)
class LastDown:
    """Why the link last went down. Code 0: it has not, or the firmware does not say."""

    by: Literal["local", "remote", "unknown"] = "unknown"
    code: int = 0
    reason: str = ""
    """The overall reason. The next two are what this end saw, and what it was told by the other."""
    local_reason: str = ""
    remote_reason: str = ""
    intended: bool | None = None


@dataclass(frozen=True)
class LinkQuality:
    """What one port has counted and measured of the signal that it receives.

    `ber` has the `raw`, `effective` and `symbol` rates, and the `bits` and `seconds` that they cover. A rate is errors
    divided by bits; the device's own one-digit figure is used only where the two differ more than twofold. A rate of 0
    means that no error was seen, so it is under `floor`. `since` gives the rates between two reads.

    `module` has the identity, readings and alarm limits, and an empty cage has the kind `unplugged`. Old firmware gives
    powers in whole dBm, which `whole_dbm` marks. A dual-port adapter's modules are certain only if both ports answer,
    with different ones.

    `--phy` reads the rates, the FEC and the module at both ends of every link, and at down switch ports that have
    counted errors. It reads `histogram`, `retransmission`, `diagnosis` and `last_down` only where a port is down or
    over the default limits. After two ports of a device fail in a row, as with another VS_Key, all its ports are
    `unread`.

    A device without Mellanox's registers gives a `lower_bound`, from PortExtendedSpeedsCounters. Those need two reads
    to give a rate, and stop at their highest value, which takes 17 minutes at 4xNDR and a raw BER of 1e-5. They are not
    available below FDR or with low-latency RS.
    """

    fec: str | None = None
    """The error correction in use, in words."""
    fec_code: int | None = None
    """As PDDR numbers it. None where `fec` comes from the standard PortInfoExtended."""
    ber: BitErrorRates | None = None
    """The `raw`, `effective` and `symbol` bit error rates."""
    histogram: FecHistogram | None = None
    """How many FEC blocks needed each number of corrections."""
    retransmission: PlrCounts | None = None
    """The counts of physical-layer retransmission (PLR)."""
    module: ModuleReading | None = None
    """The module's identity, temperature and optical power, with its limits."""
    diagnosis: FirmwareDiagnosis | None = None
    """What the firmware thinks is wrong with the link."""
    last_down: LastDown | None = None
    """Why the link last went down."""
    absent: dict[str, str] = field(default_factory=dict)
    """Why a part that was asked for is None, by the name of its field."""
    unread: bool = False
    """A request failed, so a part that the device may well have is unknown."""
    time: float | None = None
    """When `ber` was read, in seconds. Only the difference between two reads by one connection means anything."""
    bits_per_second: float | None = None
    """The line rate, where `ber` is a lower bound and has no count of bits."""

    def since(self, earlier: LinkQuality) -> LinkQuality:
        """The same, with `ber` covering only the time since an earlier read. `absent` says why where it cannot."""
        between = self._ber_since(earlier)
        if isinstance(between, BitErrorRates):
            return replace(self, ber=between)
        return replace(self, ber=None, absent={**self.absent, "ber": between}, unread=self.unread or earlier.unread)

    def _ber_since(self, earlier: LinkQuality) -> BitErrorRates | str:
        before, now = earlier.ber, self.ber
        if now is None or before is None:
            return self.absent.get("ber") or earlier.absent.get("ber") or "it was not read twice"
        if now.lower_bound != before.lower_bound:
            return "the two reads gave different kinds of counters"
        if now.saturated:
            return "a counter has stopped at its highest value"

        raw = _rise(before.raw_errors, now.raw_errors)
        effective = _rise(before.effective_errors, now.effective_errors)
        symbol = _rise(before.symbol_errors, now.symbol_errors)
        lanes = tuple(new - old for old, new in zip(before.lane_errors, now.lane_errors, strict=False))
        bits = _rise(before.bits, now.bits)
        passed = None if self.time is None or earlier.time is None else self.time - earlier.time
        seconds = None if now.seconds is None or before.seconds is None else round(now.seconds - before.seconds, 3)
        if any(rise is not None and rise < 0 for rise in (raw, effective, symbol, bits, seconds, *lanes)):
            return CLEARED
        # Counters that were young at the first read may have been cleared, and have grown past their old values.
        if seconds is not None and passed is not None and _clock_restarted(now.seconds or 0, seconds, passed):
            return CLEARED
        if now.lower_bound and passed is not None and self.bits_per_second:
            seconds, bits = passed, round(passed * self.bits_per_second)
        if not bits or bits < 0:
            return "no bits were counted between the two reads"
        return BitErrorRates.counted(bits, seconds, raw, effective, symbol, lanes, lower_bound=now.lower_bound)

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON. `ber` always has its keys, which are null where it was not read."""
        shown = _plain(self if self.ber else replace(self, ber=BitErrorRates()))
        del shown["time"], shown["bits_per_second"]
        return shown


_RECORDS = frozenset({BitErrorRates, FecHistogram, PlrCounts, AlarmLimits, ModuleReading, FirmwareDiagnosis, LastDown})


def _plain(record: object) -> dict[str, Any]:
    """Like `asdict`, whose deep copies take seconds for a fabric's ports."""
    shown = dict(vars(record))
    for name, value in shown.items():
        if type(value) in _RECORDS:
            shown[name] = _plain(value)
    if isinstance(record, FecHistogram):
        shown["bins"] = tuple(map(_plain, record.bins))
    return shown


def _clock_restarted(since_clear: float, counted: float, passed: float) -> bool:
    """Whether the device's clock began after the first read, and has lost more time than a slow answer explains."""
    return since_clear < passed and counted < passed - 1


def _rise(before: int | None, now: int | None) -> int | None:
    return None if before is None or now is None else now - before


def _ratio(count: int | None, total: int | None) -> float | None:
    return count / total if count is not None and total else None
