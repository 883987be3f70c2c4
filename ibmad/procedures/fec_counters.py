"""The standard counters of a link's error correction, for devices without the vendor's registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ibmad.fabric.model import Port
from ibmad.procedures.attributes import extended_port_info, read_attribute
from ibmad.procedures.survey import Survey
from ibmad.wire.mad import MgmtClass
from ibmad.wire.perf_details import PortExtendedSpeedsCounters, PortExtendedSpeedsCountersRSFEC
from ibmad.wire.smp_tables import FecMode

_FULL_16, _FULL_32 = 0xFFFF, 0xFFFFFFFF


class FecCounters(NamedTuple):
    """Counts since some unknown time. One that the link's FEC does not have is None.

    Each error hides at least one wrong bit, so a rate from two reads is a lower bound on the raw BER.
    """

    mode: FecMode | None
    """None where the port does not tell."""
    corrected_symbols: int | None = None
    corrected_blocks: int | None = None
    uncorrectable_blocks: int | None = None
    lane_errors: int | None = None
    """What the lanes' parity check has found on a link without FEC."""
    saturated: bool = False
    """One of them has stopped at its largest value."""


async def read_fec_counters(survey: Survey, endpoint: Port, port: int) -> FecCounters:
    """Of a port of the node that `endpoint` answers for. UnsupportedError means that it has no such counters."""
    record = (await read_attribute(survey, endpoint, MgmtClass.PERF, PortExtendedSpeedsCounters, port)).record
    info = await extended_port_info(endpoint, port)
    mode = info.fec_mode_active if info and info.capability_mask & 1 else None
    if isinstance(record, PortExtendedSpeedsCountersRSFEC):
        counts = (
            record.port_fec_corrected_symbol_counter,
            record.port_fec_correctable_block_counter,
            record.port_fec_uncorrectable_block_counter,
        )
        return FecCounters(mode, *counts, saturated=_FULL_32 in counts)
    assert isinstance(record, PortExtendedSpeedsCounters)
    if mode == FecMode.FIRE_CODE:
        return _fire_code(record.fec_correctable_block_counter_lane, record.fec_uncorrectable_block_counter_lane)
    if mode in (None, FecMode.NONE):
        lanes = record.error_detection_counter_lane
        return FecCounters(mode, lane_errors=sum(lanes), saturated=_FULL_16 in lanes)
    # Reed-Solomon, in a mode or on an agent for which perfquery knows no layout.
    return FecCounters(mode)


def _fire_code(corrected: Sequence[int], uncorrectable: Sequence[int]) -> FecCounters:
    return FecCounters(
        FecMode.FIRE_CODE,
        corrected_blocks=sum(corrected),
        uncorrectable_blocks=sum(uncorrectable),
        saturated=_FULL_32 in (*corrected, *uncorrectable),
    )
