"""The link quality of a simulated port that comes from a snapshot. Its counts stand still, and the rest is refused."""

from __future__ import annotations

from ibmad.fabric.quality.records import BitErrorRates, FecHistogram, LastDown, LinkQuality
from ibmad.sim import phy_diagnostics
from ibmad.sim.nodes import SimPort
from ibmad.sim.phy_counters import statistics
from ibmad.sim.signal import Counts
from ibmad.wire import phy
from ibmad.wire.perf_details import PortExtendedSpeedsCounters, PortExtendedSpeedsCountersRSFEC
from ibmad.wire.phy_codes import Blame, DownReason, Fec, HistogramCode, Intent, ModuleForm
from ibmad.wire.registers import Register

_STANDARD_FEC = {"Fire code": Fec.FIRE_CODE, "RS(528,514)": Fec.RS_528, "RS(544,514)": Fec.RS_544}
_BLAME = {"local": Blame.LOCAL, "remote": Blame.REMOTE}
_INTENT = {True: Intent.INTENDED, False: Intent.UNINTENDED, None: Intent.NOT_REPORTED}


def fec_of(saved: LinkQuality) -> int:
    return _STANDARD_FEC.get(saved.fec or "", Fec.NONE) if saved.fec_code is None else saved.fec_code


def read(port: SimPort, saved: LinkQuality, asked: phy.PortRegister) -> Register | None:
    match asked:
        case phy.Statistics() if saved.ber and not saved.ber.lower_bound:
            return _statistics(saved.ber, asked)
        case phy.OperationInfo() if saved.fec_code is not None or not port.is_up:
            return phy_diagnostics.operation(port, asked, fec_of(saved))
        case phy.ModuleInfo() if saved.module:
            # Only CMIS can give a length in parts of a metre.
            form = ModuleForm.QSFP_CMIS if (saved.module.length_m or 0) % 1 else ModuleForm.QSFP28
            return phy_diagnostics.module_info(asked, saved.module, form)
        case phy.Troubleshooting() if saved.diagnosis:
            return phy_diagnostics.troubleshooting(asked, saved.diagnosis.status, saved.diagnosis.message)
        case phy.LinkDown() if saved.last_down:
            return _link_down(saved.last_down, asked)
        case phy.PPHCR() if saved.histogram:
            return _ranges(saved.histogram, asked)
        case phy.Histogram() if saved.histogram:
            return asked.replace(bins=tuple(each.codewords for each in saved.histogram.bins))
        case phy.Retransmission() if saved.retransmission:
            counts = dict(vars(saved.retransmission))
            return asked.replace(received_codewords=counts.pop("received"), **counts)
    return None


def _statistics(ber: BitErrorRates, asked: phy.Statistics) -> phy.Statistics:
    errors = (count or 0 for count in (ber.raw_errors, ber.effective_errors, ber.symbol_errors))
    counts = Counts(ber.seconds or 0, ber.bits or 0, *errors)
    return statistics(asked, counts, ber.lane_errors, is_edr=ber.symbol_errors is None)


def _ranges(histogram: FecHistogram, asked: phy.PPHCR) -> phy.PPHCR:
    code = next((code for code in HistogramCode if code and code.corrects == histogram.corrects), HistogramCode.NONE)
    ranges = tuple(phy.BinRange(low=each.lowest, high=each.highest) for each in histogram.bins)
    return asked.replace(code=code, bin_count=len(ranges), ranges=ranges)


def _link_down(down: LastDown, asked: phy.LinkDown) -> phy.LinkDown:
    def code_of(words: str) -> int:
        return next((code for code in range(256) if DownReason(code).label == words), 0)

    return asked.replace(
        blame=_BLAME.get(down.by, Blame.UNKNOWN),
        intent=_INTENT[down.intended],
        local_reason=code_of(down.local_reason),
        remote_reason=code_of(down.remote_reason),
        overall_reason=down.code,
    )


def standard_counters(
    port: SimPort, ber: BitErrorRates
) -> PortExtendedSpeedsCounters | PortExtendedSpeedsCountersRSFEC:
    lost = ber.effective_errors or 0
    if port.phy.code:
        return PortExtendedSpeedsCountersRSFEC(
            port_select=port.number,
            fec_correctable_symbol_counter_lane=ber.lane_errors,
            port_fec_uncorrectable_block_counter=lost,
            port_fec_corrected_symbol_counter=(ber.raw_errors or 0) - lost,
        )
    # A snapshot does not say on which lanes the lost blocks were.
    corrected, uncorrectable = [], []
    for errors in ber.lane_errors:
        share = min(errors, lost)
        corrected.append(errors - share)
        uncorrectable.append(share)
        lost -= share
    counters = PortExtendedSpeedsCounters(port_select=port.number, fec_correctable_block_counter_lane=tuple(corrected))
    if not port.phy.fec_in_use and max(uncorrectable, default=0) <= 0xFFFF:
        return counters.replace(error_detection_counter_lane=tuple(uncorrectable))
    return counters.replace(fec_uncorrectable_block_counter_lane=tuple(uncorrectable))
