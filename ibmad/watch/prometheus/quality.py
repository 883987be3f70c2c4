"""The metrics of `exporter --phy`: bit errors, and what the cables' modules measure."""

from __future__ import annotations

import time

from ibmad.fabric.model import Fabric, Port, sole_holders
from ibmad.fabric.quality import BerKind
from ibmad.fabric.quality.limits import NO_LIGHT
from ibmad.fabric.quality.records import AlarmLimits, BitErrorRates, ModuleReading
from ibmad.watch.prometheus.metrics import port_labels
from ibmad.watch.prometheus.text import Labels, Metrics
from ibmad.watch.quality import QualityReading, QualityWatch

_STAGES: dict[BerKind, str] = {
    "raw": "before error correction",
    "effective": "after error correction",
    "symbol": "after retransmission",
}


class _PortMetrics:
    """Adds one port's samples. They share one set of labels, since a large fabric has a million of them."""

    def __init__(self, metrics: Metrics, port: Port) -> None:
        self._metrics = metrics
        self.labels = port_labels(port)
        self._by_more: dict[tuple[object, ...], Labels] = {(): self.labels}

    def add(self, name: str, meaning: str, value: float | None, **more: str) -> None:
        key = tuple(more.items())
        if key not in self._by_more:
            self._by_more[key] = Labels(**self.labels.values, **more)
        self._metrics.put(name, meaning, value, self._by_more[key])


def add_quality(metrics: Metrics, fabric: Fabric, watch: QualityWatch) -> None:
    """Add each port's link quality. Ports that share a GUID would share their series, so they have none."""
    sole = sole_holders(fabric.endpoints())
    for port, reading in watch.readings.items():
        if port.endpoint.guid in sole:
            _add_port(metrics, port, reading)
    if watch.readings:
        oldest = min(reading.time for reading in watch.readings.values())
        metrics.add("ibmad_phy_age_seconds", "The oldest reading's age at the last sweep.", time.time() - oldest)
    metrics.add("ibmad_phy_interval_seconds", "How often each port is to be read.", watch.interval)
    metrics.add("ibmad_phy_pending_ports", "Linked ports that wait for their first reading.", watch.pending)


def _add_port(metrics: Metrics, port: Port, reading: QualityReading) -> None:
    own, quality = _PortMetrics(metrics, port), reading.total
    module = quality.module or ModuleReading()
    metrics.add(
        "ibmad_phy_info",
        "A port's place, error correction and module.",
        1,
        **own.labels.values,
        name=port.node.name,
        label=port.label,
        uplink=port.peer.node.name if port.peer else "",
        fec=quality.fec or "",
        part_number=module.part_number or "",
        serial_number=module.serial_number or "",
    )
    if quality.unread:
        own.add("ibmad_phy_unread", "A linked port whose link quality was not wholly read.", 1)
    if reading.signal.severity in ("warning", "error"):
        own.add("ibmad_phy_fault", "A port whose BER is over its limit.", 1, severity=reading.signal.severity)
    if quality.ber and quality.ber.lower_bound:
        _add_standard_counters(own, quality.ber)
    elif quality.ber:
        _add_bit_errors(own, quality.ber)
    _add_module(own, module)


def _add_bit_errors(own: _PortMetrics, ber: BitErrorRates) -> None:
    own.add(
        "ibmad_phy_bit_count_total",
        "Bits received, idle ones too. The present BER is the rate of errors over this one's.",
        ber.bits,
    )
    for stage, words in _STAGES.items():
        own.add(f"ibmad_phy_{stage}_errors_total", f"Errors {words}.", ber.errors(stage))
        if rate := ber.rate(stage):  # 0 is no measurement
            own.add(
                f"ibmad_phy_{stage}_ber",
                f"The bit error rate {words}, since the last clear. Absent without an error.",
                rate,
            )


def _add_standard_counters(own: _PortMetrics, ber: BitErrorRates) -> None:
    """Add the standard FEC counters. They count no bits, so they have names of their own."""
    if not ber.saturated:
        own.add(
            "ibmad_phy_corrected_symbols_total",
            "Corrected symbols, where a device has only the standard counters.",
            ber.raw_errors,
        )
        own.add(
            "ibmad_phy_uncorrectable_blocks_total",
            "Uncorrectable blocks, where a device has only the standard counters.",
            ber.effective_errors,
        )


def _add_module(own: _PortMetrics, module: ModuleReading) -> None:
    if module.celsius:  # a module without a sensor gives 0
        own.add("ibmad_module_temperature_celsius", "A cable module's temperature.", module.celsius)
        _add_limits(own, "ibmad_module_temperature_limit_celsius", module.celsius_limits)
    for way, powers, limits in (
        ("receive", module.rx_power_dbm, module.rx_power_limits),
        ("transmit", module.tx_power_dbm, module.tx_power_limits),
    ):
        if not powers or max(powers) <= NO_LIGHT:
            continue  # a link that is up has light, so this module does not measure it
        for lane, power in enumerate(powers, 1):
            own.add(f"ibmad_module_{way}_power_dbm", "A lane's optical power; -40 is no light.", power, lane=str(lane))
        _add_limits(own, f"ibmad_module_{way}_power_limit_dbm", limits)


def _add_limits(own: _PortMetrics, name: str, limits: AlarmLimits | None) -> None:
    if limits and limits.are_usable:
        own.add(name, "The module's own alarm limits.", limits.low, limit="low")
        own.add(name, "The module's own alarm limits.", limits.high, limit="high")
