"""The ports' counters as Prometheus metrics. They are most of a sweep's samples, so they are added by the column."""

from __future__ import annotations

from ibmad.fabric.counters import BYTES_PER_WORD, Counters
from ibmad.watch.exposition import Labels, Metrics
from ibmad.wire.perf import COUNTER_LABELS, COUNTERS, TRAFFIC_COUNTERS

_COUNTER_METRICS = {
    "port_xmit_data": "transmit_data_bytes",
    "port_rcv_data": "receive_data_bytes",
    "port_xmit_pkts": "transmit_packets",
    "port_rcv_pkts": "receive_packets",
    "port_unicast_xmit_pkts": "unicast_transmit_packets",
    "port_unicast_rcv_pkts": "unicast_receive_packets",
    "port_multicast_xmit_pkts": "multicast_transmit_packets",
    "port_multicast_rcv_pkts": "multicast_receive_packets",
    "symbol_error_counter": "symbol_error",
    "link_error_recovery_counter": "link_error_recovery",
    "link_downed_counter": "link_downed",
    "port_rcv_errors": "receive_errors",
    "port_rcv_remote_physical_errors": "receive_remote_physical_errors",
    "port_rcv_switch_relay_errors": "receive_switch_relay_errors",
    "port_xmit_discards": "transmit_discards",
    "port_xmit_constraint_errors": "transmit_constraint_errors",
    "port_rcv_constraint_errors": "receive_constraint_errors",
    "local_link_integrity_errors": "local_link_integrity_errors",
    "excessive_buffer_overrun_errors": "excessive_buffer_overrun_errors",
    "vl15_dropped": "vl15_dropped",
    "port_xmit_wait": "transmit_wait",
    "qp1_dropped": "qp1_dropped",
}
_WORD_COUNTERS = ("port_xmit_data", "port_rcv_data")


class CounterTable:
    """A row for each port of one kind of node. `finish` hands the samples over."""

    def __init__(self, metrics: Metrics, prefix: str) -> None:
        self._metrics = metrics
        self._names = {counter: f"{prefix}_port_{_COUNTER_METRICS[counter]}_total" for counter in COUNTERS}
        self._unseen = list(COUNTERS)
        self._labels: list[Labels] = []
        self._rows: list[tuple[int | None, ...]] = []

    def add(self, counters: Counters | None, labels: Labels) -> None:
        if counters is None:
            self._metrics.put("ibmad_port_unread", "A linked port whose counters were not read.", 1, labels)
            return
        for counter in counters.saturated:
            label = COUNTER_LABELS[counter]
            self._metrics.add("ibmad_port_saturated", "A counter that has stopped.", 1, **labels.values, counter=label)
            if counter in TRAFFIC_COUNTERS:  # it would show the busiest port as idle
                counters = counters._replace(**{counter: None})  # type: ignore[arg-type]
        for counter in self._unseen.copy():
            if getattr(counters, counter) is not None:
                self._metrics.declare(self._names[counter], f"From {COUNTER_LABELS[counter]}.")
                self._unseen.remove(counter)
        self._labels.append(labels)
        self._rows.append(counters.counts)

    def finish(self) -> None:
        for column, counter in enumerate(COUNTERS):
            if counter in self._unseen:
                continue
            values = [row[column] for row in self._rows]
            if counter in _WORD_COUNTERS:
                values = [words and words * BYTES_PER_WORD for words in values]
            self._metrics.extend(self._names[counter], values, self._labels)
