"""The counters that only some agents have, those of forward error correction among them.

They count wrong symbols and blocks, not bits, so what follows from them is a lower bound.
"""

from __future__ import annotations

from dataclasses import replace

from ibmad.engine.request import Request, get, getter
from ibmad.errors import MadError, RefusedError, UnsupportedError
from ibmad.fabric import facets
from ibmad.fabric.model import Port
from ibmad.fabric.quality.records import BitErrorRates, LinkQuality
from ibmad.procedures.counters import perf
from ibmad.procedures.survey import Survey
from ibmad.wire.mad import Status, is_unsupported
from ibmad.wire.perf import PerfCapability
from ibmad.wire.perf_details import PortExtendedSpeedsCounters, PortExtendedSpeedsCountersRSFEC, PortRcvErrorDetails
from ibmad.wire.port_traits import PortCapability2
from ibmad.wire.rates import FDR
from ibmad.wire.smp_tables import FecMode, PortInfoExtended


def unsupported(attribute: str, endpoint: Port, reason: str) -> RefusedError:
    """The refusal that the agent might not give by itself."""
    return RefusedError(reason, attribute=attribute, target=str(endpoint.node), status=Status.ATTRIBUTE_UNSUPPORTED)


def has_only_plain_counters(endpoint: Port) -> bool:
    """Whether the agent is Linux's mlx5 driver, going by the one capability that it claims.

    It answers an attribute that it does not know with PortCounters' bytes and status 0.
    """
    return not endpoint.node.is_switch and endpoint.perf_capabilities == (PerfCapability.EXTENDED_WIDTH, 0)


async def read_error_details(survey: Survey, endpoint: Port) -> dict[Port, PortRcvErrorDetails]:
    """Reads the error details of the endpoint's ports whose counters were read, if its agent has them."""
    details: dict[Port, PortRcvErrorDetails] = {}
    if has_only_plain_counters(endpoint):
        return details
    for port in perf.counted_ports(endpoint):
        if port.counters is None:
            continue
        try:
            selector = bytes(PortRcvErrorDetails(port_select=port.number))
            record = await get(PortRcvErrorDetails, port.gmp_address, 0, selector)
        except MadError as error:
            if is_unsupported(error.status):
                break
            survey.fail(error, port, unknown=facets.COUNTERS)
            continue
        if record.port_select != port.number:
            break  # mlx5's driver, whatever the firmware claimed: it leaves the port out
        details[port] = record
    return details


_FULL_16, _FULL_32 = 0xFFFF, 0xFFFF_FFFF
_NO_COUNTERS = "it has no extended-speed counters"
_FEC_WORDS = {
    FecMode.NONE: "none",
    FecMode.FIRE_CODE: "Fire code",
    FecMode.RS_528_514: "RS(528,514)",
    FecMode.LOW_LATENCY_RS: "low-latency RS",
    FecMode.RS_544_514: "RS(544,514)",
}


class StandardCounters:
    """Reads the standard counters of one endpoint's ports. What it has once refused, it is not asked again."""

    def __init__(self, survey: Survey, endpoint: Port) -> None:
        self._survey, self._endpoint = survey, endpoint
        self._has_counters = True
        info = endpoint.info
        self._has_fec_mode = bool(info and PortCapability2.IS_PORT_INFO_EXTENDED_SUPPORTED in info.capability_mask2)

    async def read(self, port: Port) -> LinkQuality:
        """UnsupportedError says why the port has nothing to give."""
        if not port.is_linked:
            raise UnsupportedError("its link is down")
        if port.rate.speed and port.rate.speed < FDR:
            raise UnsupportedError(f"at {port.rate.speed} only the port counters count errors")
        address = await perf.general_address(self._survey, port)
        await perf.agent_of(self._endpoint, address)
        if not self._has_counters or has_only_plain_counters(self._endpoint):
            raise UnsupportedError(_NO_COUNTERS)

        mode = await self._fec_mode(port)
        kind = self._layout(mode)
        request = Request(getter(kind), address, 0, bytes(kind(port_select=port.number)))
        try:
            counters = await request
        except MadError as error:
            if not is_unsupported(error.status):
                raise
            counters = None
        # mlx5's driver answers with other counters, and leaves the port out.
        if counters is None or counters.port_select != port.number:
            self._has_counters = False
            raise UnsupportedError(_NO_COUNTERS)

        lanes = port.rate.width or 12
        if isinstance(counters, PortExtendedSpeedsCountersRSFEC):
            ber = _from_symbols(counters, lanes)
        else:
            ber = _from_blocks(counters, lanes)
        gbps = port.rate.signal_gbps
        return LinkQuality(
            fec=None if mode is None else _FEC_WORDS.get(mode, f"mode {int(mode)}"),
            ber=ber,
            time=request.sent_at,
            bits_per_second=gbps * 1e9 if gbps else None,
        )

    async def _fec_mode(self, port: Port) -> FecMode | None:
        if not self._has_fec_mode:
            return None
        try:
            info = await get(PortInfoExtended, self._endpoint.address, port.number)
        except MadError as error:
            if not is_unsupported(error.status):
                raise
            self._has_fec_mode = False
            return None
        return info.fec_mode_active if info.capability_mask & 1 else None

    def _layout(self, mode: FecMode | None) -> type[PortExtendedSpeedsCounters | PortExtendedSpeedsCountersRSFEC]:
        capabilities, _ = self._endpoint.perf_capabilities or (0, 0)
        counts_symbols = capabilities & PerfCapability.RS_FEC_COUNTERS
        if mode in (FecMode.NONE, FecMode.FIRE_CODE) or (mode is None and not counts_symbols):
            return PortExtendedSpeedsCounters
        if mode in (FecMode.RS_528_514, FecMode.RS_544_514) and counts_symbols:
            return PortExtendedSpeedsCountersRSFEC
        raise UnsupportedError("it has no standard counters that are known to fit its error correction")


def _from_symbols(counters: PortExtendedSpeedsCountersRSFEC, lanes: int) -> BitErrorRates:
    corrected, lost = counters.port_fec_corrected_symbol_counter, counters.port_fec_uncorrectable_block_counter
    by_lane = counters.fec_correctable_symbol_counter_lane[:lanes]
    ber = BitErrorRates.counted(None, None, corrected + lost, lost, None, by_lane, lower_bound=True)
    return replace(ber, saturated=_FULL_32 in (corrected, lost, *by_lane))


def _from_blocks(counters: PortExtendedSpeedsCounters, lanes: int) -> BitErrorRates:
    """A block that was not corrected may also fail its lane's parity, so only the larger count is sure."""
    parity = counters.error_detection_counter_lane[:lanes]
    corrected = counters.fec_correctable_block_counter_lane[:lanes]
    lost = counters.fec_uncorrectable_block_counter_lane[:lanes]
    left = tuple(map(max, parity, lost))
    by_lane = tuple(map(sum, zip(corrected, left, strict=True)))
    ber = BitErrorRates.counted(None, None, sum(by_lane), sum(left), None, by_lane, lower_bound=True)
    return replace(ber, saturated=_FULL_16 in parity or _FULL_32 in (*corrected, *lost))
