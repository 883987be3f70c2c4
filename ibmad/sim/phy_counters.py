"""The simulated PPCNT and PPHCR."""

from __future__ import annotations

from functools import cache

from ibmad.sim.nodes import SimChassis, SimPort
from ibmad.sim.signal import HISTOGRAM_BINS, Counts, by_lane
from ibmad.wire import phy
from ibmad.wire.phy_codes import HistogramCode
from ibmad.wire.registers import Register

_WRAP = 1 << 64
_EDR_NANOMETRES = 28
_HISTOGRAM_CODES = {544: HistogramCode.RS_544, 546: HistogramCode.RS_544, 528: HistogramCode.RS_528}
"""By the symbols in a codeword."""
_ONE_COUNT_A_BIN = tuple(phy.BinRange(low=wrong, high=wrong) for wrong in range(HISTOGRAM_BINS))


def read(chassis: SimChassis, port: SimPort, asked: phy.PPCNT | phy.PPHCR, now: float) -> Register | None:
    signal, lanes = port.phy, port.rate.width or 4
    match asked:
        case phy.Statistics():
            counts = signal.counts(now)
            is_edr = chassis.chip.nanometres == _EDR_NANOMETRES
            return statistics(asked, counts, by_lane(counts.raw, lanes), is_edr=is_edr)
        case phy.PhysicalLayer():
            return _physical_layer(port, asked, now)
        case phy.Retransmission():
            return _retransmission(port, asked, now) if signal.retransmits else asked
        case phy.Histogram():
            return asked.replace(bins=tuple(signal.histogram(now)))
        case phy.PPHCR() if signal.code:
            code = _HISTOGRAM_CODES.get(signal.code.symbols, HistogramCode.LOW_LATENCY_RS)
            count = signal.code.corrects + 1
            return asked.replace(code=code, bin_count=count, ranges=_ONE_COUNT_A_BIN[:count])
        case phy.PPHCR():
            return asked
    return None


def cut_off(errors: int, bits: int) -> phy.Ber:
    """Firmware gives one digit, and does not round it."""
    if not errors or not bits:
        return phy.NO_ERROR_SEEN
    magnitude = max(len(str(bits)) - len(str(errors)), 0)
    if errors * 10**magnitude < bits:
        magnitude += 1
    return _ber(min(errors * 10**magnitude // bits, 9), magnitude)


@cache
def _ber(coefficient: int, magnitude: int) -> phy.Ber:
    return phy.Ber(coefficient=coefficient, magnitude=magnitude)


def statistics(asked: phy.Statistics, counts: Counts, lanes: tuple[int, ...], *, is_edr: bool) -> phy.Statistics:
    bits = counts.bits
    answer = asked.replace(
        milliseconds=round(counts.seconds * 1000),
        received_bits=bits % _WRAP,
        corrected_bits=counts.raw,
        raw_errors=lanes[: phy.LANES],
        raw_ber=cut_off(counts.raw, bits),
        effective_ber=cut_off(counts.effective, bits),
    )
    if is_edr:
        return answer.replace(symbol_errors=counts.effective)
    return answer.replace(
        effective_errors=counts.effective, symbol_errors=counts.symbol, symbol_ber=cut_off(counts.symbol, bits)
    )


def _physical_layer(port: SimPort, asked: phy.PhysicalLayer, now: float) -> phy.PhysicalLayer:
    counts, codewords, events = port.phy.counts(now), port.phy.codewords(now), port.counts(now)
    corrected = counts.raw if port.phy.code else 0
    lanes = by_lane(corrected, port.rate.width or 4)
    return asked.replace(
        milliseconds=round(counts.seconds * 1000),
        symbol_errors=counts.symbol,
        rs_corrected_blocks=codewords.corrected,
        rs_uncorrectable_blocks=codewords.uncorrectable,
        rs_clean_blocks=max(codewords.received - codewords.corrected - codewords.uncorrectable, 0),
        rs_corrected_symbols=corrected,
        rs_corrected_symbols_low_lanes=lanes[:4],
        rs_corrected_symbols_high_lanes=lanes[4:8],
        link_downs=events.get("link_downed_counter", 0) % (1 << 32),
        recoveries=events.get("link_error_recovery_counter", 0) % (1 << 32),
    )


def _retransmission(port: SimPort, asked: phy.Retransmission, now: float) -> phy.Retransmission:
    """What one end rejects, the other sends again."""
    own = port.phy.codewords(now)
    resent = port.peer.phy.codewords(now).uncorrectable if port.peer else 0
    return asked.replace(
        received_codewords=own.received,
        rejected=own.uncorrectable,
        uncorrectable=own.uncorrectable,
        sent=own.received,
        resent=resent,
        retry_events=resent,
    )
