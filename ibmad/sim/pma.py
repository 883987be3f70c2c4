"""The simulated performance management agent."""

from __future__ import annotations

from collections import Counter
from functools import cache

from ibmad.sim import saved_phy
from ibmad.sim.exchange import DATA, Exchange
from ibmad.sim.nodes import SimPort
from ibmad.sim.signal import by_lane
from ibmad.wire.mad import ClassPortInfo, Method, Status
from ibmad.wire.perf import (
    ALL_PORTS,
    BASIC_TRAFFIC_COUNTERS,
    ERROR_COUNTERS,
    EVENT_COUNTERS,
    OPTIONAL_EVENT_COUNTERS,
    TRAFFIC_COUNTERS,
    CounterSet,
    PerfCapability,
    PerfCapability2,
    PortCounters,
    PortCountersExtended,
)
from ibmad.wire.perf_details import (
    PortExtendedSpeedsCounters,
    PortExtendedSpeedsCountersRSFEC,
    PortRcvErrorDetails,
    PortXmitDiscardDetails,
)

_OPTIONAL = {kind.ATTRIBUTE_ID for kind in (PortRcvErrorDetails, PortXmitDiscardDetails)}
_PORT_SELECT_END = DATA + 2
_FULL = 0xFFFFFFFF


@cache
def _class_port_info(mask: int, mask2: int) -> ClassPortInfo:
    return ClassPortInfo().replace(
        base_version=1, class_version=1, capability_mask=mask, capability_mask2=mask2, resp_time_value=18
    )


def answer(x: Exchange) -> bytes | None:
    mask, mask2 = x.node.perf_capabilities
    if x.attribute_id == ClassPortInfo.ATTRIBUTE_ID and x.method == Method.GET:
        return x.reply(_class_port_info(mask, mask2))
    kinds: list[type[CounterSet]] = [PortCounters]
    if mask & int(PerfCapability.EXTENDED_WIDTH | PerfCapability.EXTENDED_WIDTH_NO_IETF):
        kinds.append(PortCountersExtended)
    kind = next((kind for kind in kinds if x.attribute_id == kind.ATTRIBUTE_ID), None)
    if kind is None and x.method == Method.GET and x.node.driver_answers_counters:
        return x.reply(_as_mlx5_driver(x))
    if x.attribute_id == PortExtendedSpeedsCounters.ATTRIBUTE_ID and x.method == Method.GET and x.node.counts_fec:
        return _extended_speeds(x)
    if kind is None:
        # The optional counters are all zero here.
        known = x.method == Method.GET and x.attribute_id in _OPTIONAL
        return x.reply(x.mad[DATA:_PORT_SELECT_END]) if known else x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    asked = kind.parse(x.mad, DATA)
    ports = _selected(x, asked.port_select)
    if not ports:
        return x.refuse(Status.INVALID_VALUE)
    totals: Counter[str] = Counter()
    to_clear = _chosen(asked) if x.method == Method.SET else []
    for port in ports:
        for name in to_clear:
            port.clear(name, x.now)
        if counts := port.counts(x.now):
            totals.update(counts)
    narrow = kind is PortCountersExtended and not mask2 & PerfCapability2.ADDITIONAL_PORT_COUNTERS_EXTENDED.value
    values = {
        name: min(total, (1 << kind.FIELDS[name].width) - 1)
        for name, total in totals.items()
        if name in kind.FIELDS and not (narrow and name in EVENT_COUNTERS)
    }
    return x.reply(kind.from_bits(0).replace(port_select=asked.port_select, **values))


def _extended_speeds(x: Exchange) -> bytes:
    """These counters stop at their highest value."""
    number = PortExtendedSpeedsCounters.parse(x.mad, DATA).port_select
    if number == ALL_PORTS or not (ports := _selected(x, number)):
        return x.refuse(Status.INVALID_VALUE)
    port = ports[0]
    if saved := port.phy.saved:
        if saved.ber and saved.ber.lower_bound:
            return x.reply(saved_phy.standard_counters(port, saved.ber))
        return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    counts, lanes = port.phy.counts(x.now), port.rate.width or 4

    def per_lane(errors: int, most: int = _FULL) -> tuple[int, ...]:
        return tuple(min(count, most) for count in by_lane(errors, lanes))

    mask, _ = x.node.perf_capabilities
    if port.phy.code and mask & PerfCapability.RS_FEC_COUNTERS.value:
        codewords = port.phy.codewords(x.now)
        return x.reply(
            PortExtendedSpeedsCountersRSFEC(
                port_select=number,
                fec_correctable_symbol_counter_lane=per_lane(counts.raw),
                port_fec_correctable_block_counter=min(codewords.corrected, _FULL),
                port_fec_uncorrectable_block_counter=min(codewords.uncorrectable, _FULL),
                port_fec_corrected_symbol_counter=min(counts.raw, _FULL),
            )
        )
    counters = PortExtendedSpeedsCounters(port_select=number)
    if not port.phy.fec_in_use:
        return x.reply(counters.replace(error_detection_counter_lane=per_lane(counts.raw, 0xFFFF)))
    return x.reply(
        counters.replace(
            fec_correctable_block_counter_lane=per_lane(counts.raw),
            fec_uncorrectable_block_counter_lane=per_lane(counts.effective),
        )
    )


def _as_mlx5_driver(x: Exchange) -> PortCounters:
    """Linux's process_pma_cmd fills in PortCounters for any attribute that it does not know, and no PortSelect."""
    counts = x.port.counts(x.now)
    widths = {name: PortCounters.FIELDS[name].width for name in EVENT_COUNTERS if name in counts}
    return PortCounters.from_bits(0).replace(
        **{name: min(counts[name], (1 << bits) - 1) for name, bits in widths.items()}
    )


def _selected(x: Exchange, number: int) -> list[SimPort]:
    node = x.node
    if number == ALL_PORTS:
        mask, _ = node.perf_capabilities
        return node.ports[1:] if mask & PerfCapability.ALL_PORT_SELECT.value else []
    if node.sums_planes:
        return node.endpoints
    lowest = 0 if node.is_switch else 1
    return [node.ports[number]] if lowest <= number < len(node.ports) else []


def _chosen(asked: CounterSet) -> list[str]:
    """The counters that a Set clears."""
    assert isinstance(asked, PortCounters | PortCountersExtended)
    first, second = TRAFFIC_COUNTERS, EVENT_COUNTERS
    if isinstance(asked, PortCounters):
        first, second = ERROR_COUNTERS + BASIC_TRAFFIC_COUNTERS, OPTIONAL_EVENT_COUNTERS
    selections = ((first, asked.counter_select), (second, asked.counter_select2))
    return [name for names, mask in selections for bit, name in enumerate(names) if mask >> bit & 1]
