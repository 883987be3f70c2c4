"""Sweeps on its own clock, and keeps the last sweep's metrics. A scrape only reads them."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ibmad.audit import AuditOptions, Report
from ibmad.connection import Connection
from ibmad.errors import InputError
from ibmad.fabric.managers import AllowedHosts, managers_of
from ibmad.fabric.model import Failure
from ibmad.formats.files import FilePath
from ibmad.text import printable
from ibmad.watch.monitor import REFRESH, Monitor, Sample
from ibmad.watch.prometheus import metrics as m
from ibmad.watch.prometheus.quality import add_quality
from ibmad.watch.prometheus.text import Metrics
from ibmad.watch.recorder import Recorder

if TYPE_CHECKING:
    from prometheus_client.core import Metric

LOCAL_PORT = "local_port"

OWN_LABELS = {
    *(LOCAL_PORT, "source", "collector", "guid", "port", "lid", "name", "label", "switch", "hca", "counter"),
    *("uplink", "uplink_guid", "uplink_type", "uplink_port", "uplink_lid"),
    *("firmware_version", "psid", "part_number", "serial_number", "fan", "psu", "status"),
    *("fec", "lane", "limit"),
    *("host", "state"),
    *("check", "severity", "where"),
    *("mgmt_class", "event", "stat", "window", "target"),
}
"""Every label that one of our metrics has."""
_PROMETHEUS_LABELS = {"job", "instance", "le", "quantile", "alertname", "alertstate"}


def parse_label(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError("write a label as NAME=VALUE, such as fabric=storage")
    return name.strip(), value.strip()


def checked_labels(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name, value in pairs:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise InputError(f"{name!r} is no label's name: use letters, digits and _, and no digit first")
        if name in _PROMETHEUS_LABELS or name.startswith("__"):
            raise InputError(f"the label {name} is Prometheus' own: choose another name, such as fabric")
        if name in OWN_LABELS:
            raise InputError(f"the label {name} is the exporter's own: choose another name, such as fabric")
        if name in labels:
            raise InputError(f"the label {name} is given twice")
        if not value:
            raise InputError(f"the label {name} needs a value: Prometheus drops an empty one")
        labels[name] = printable(value)
    return labels


def port_label(ca: str | None, number: int | None) -> str:
    """Name a local port as mlx5_0/1. A * stands for a part that was left to choice, where no port could be opened."""
    return printable(f"{ca or '*'}/{number or '*'}")


class Age(NamedTuple):
    """The one metric that changes between sweeps."""

    since: float | None
    """On the monotonic clock. None: the metrics have no age."""
    labels: Mapping[str, str]

    def now(self) -> Metrics:
        metrics = Metrics()
        metrics.common_labels = self.labels
        if self.since is not None:
            seconds = time.monotonic() - self.since
            metrics.add("ibmad_sweep_age_seconds", "The time since the last sweep ended.", seconds)
        return metrics


class Published(NamedTuple):
    """A sweep's metrics. They no longer change, so any thread may read them."""

    metrics: Metrics
    age: Age


class Exporter(Recorder):
    """A Recorder that is a collector for prometheus-client. `labels` go on every series.

    `textfile` is for metrics that are stored and served later, beside other ports'. They have no age, which would
    stand still. A second fabric's port has to be named, so where `wanted_port` names an adapter or a number, each
    series names the local port too.
    """

    def __init__(
        self,
        connect: Callable[[], Connection],
        options: AuditOptions | None = None,
        *,
        history: FilePath | None = None,
        plans: Sequence[FilePath] = (),
        accept: FilePath | None = None,
        refresh: float = REFRESH,
        inventory: bool = False,
        error_details: bool = False,
        phy_interval: float | None = None,
        labels: Mapping[str, str] | None = None,
        textfile: bool = False,
        notices: bool = False,
        wanted_port: tuple[str | None, int | None] = (None, None),
        tell: Callable[[str], object] | None = None,
    ) -> None:
        self._labels, self._textfile = checked_labels((labels or {}).items()), textfile
        if textfile and wanted_port != (None, None):
            self._labels[LOCAL_PORT] = port_label(*wanted_port)
        super().__init__(
            connect,
            options,
            history=history,
            plans=plans,
            accept=accept,
            refresh=refresh,
            inventory=inventory,
            error_details=error_details,
            phy_interval=phy_interval,
            notices=notices,
            tell=tell,
        )
        self._has_files = bool(plans or accept)
        self._discovery = (0.0, 0.0)
        self._metrics = Metrics()
        """Those of the sweep that is under way."""
        self.published = self._finished(Metrics())
        """@private The metrics of the last sweep."""
        self.on_publish: Callable[[], None] | None = None
        """Called by `sweep` as soon as `published` is new."""

    def collect(self) -> Iterator[Metric]:
        """Give the last sweep's metrics. It is safe to call from another thread."""
        metrics, age = self.published
        yield from metrics.collect()
        yield from age.now().collect()

    def render(self) -> Iterator[str]:
        """The same in Prometheus' text format, a metric at a time, and much faster than through prometheus-client."""
        metrics, age = self.published
        yield from metrics.render()
        yield from age.now().render()

    def _sweep(self, *, with_quality: bool) -> list[Failure]:
        self._metrics, started = Metrics(), time.monotonic()
        failures = super()._sweep(with_quality=with_quality)
        metrics = self._metrics
        if self._ib is None:
            metrics = Metrics()
            for collector in ("switch", "hca", "ibnetdiscover"):
                m.add_collector(metrics, collector, [failures], 0, time.time())
        metrics.add("ibmad_local_port_open", "Whether the local port could be used.", int(self._ib is not None))
        metrics.add("ibmad_sweep_complete", "Whether the last sweep read everything.", int(not failures))
        metrics.add("ibmad_sweep_failures", "How many things the last sweep could not read.", len(failures))
        metrics.add("ibmad_sweep_duration_seconds", "How long the last sweep took.", time.monotonic() - started)
        metrics.add("ibmad_sweep_timestamp_seconds", "When the last sweep ended, in seconds since 1970.", time.time())
        if self._history:
            metrics.add("ibmad_history_writable", "Whether the history takes the sweeps.", int(not self.why_unwritten))
        if self._has_files:
            current = int(self._standards.are_current)
            metrics.add("ibmad_files_current", "Whether the plan and accept files are in force as they are.", current)
        m.add_stats(metrics, self._stats)
        self.published = self._finished(metrics)
        if self.on_publish:
            self.on_publish()
        return failures

    def _finished(self, metrics: Metrics) -> Published:
        metrics.common_labels = labels = dict(self._labels)
        return Published(metrics, Age(None if self._textfile else time.monotonic(), labels))

    def _sample(self, ib: Connection, monitor: Monitor, *, with_quality: bool) -> Sample:
        if LOCAL_PORT in self._labels:
            self._labels[LOCAL_PORT] = port_label(ib.local_port.device, ib.local_port.number)
        sample = super()._sample(ib, monitor, with_quality=with_quality)
        metrics, fabric = self._metrics, sample.fabric
        if self._quality:
            add_quality(metrics, fabric, self._quality)
        metrics.add("ibmad_source_info", "Whether the fabric is real or simulated.", 1, source=ib.source)
        if self._notices:
            subscribed = int(not self.why_polling)
            metrics.add("ibmad_notices_subscribed", "Whether the SA's notices time the falls.", subscribed)
        m.add_error_details(metrics, sample.error_details)
        m.add_fabric(metrics, sample)
        if sample.discovery_seconds is not None:
            self._discovery = sample.discovery_seconds, sample.time
        unread = [[failure] for failure in fabric.failures if failure.beyond or not failure.ports]
        m.add_collector(metrics, "ibnetdiscover", unread, *self._discovery)
        return sample

    def _audited(self, sample: Sample, options: AuditOptions, report: Report) -> None:
        metrics, fabric, stock = self._metrics, sample.fabric, self._stock
        if self._inventory:
            for guid, node in {node.ports[0].guid: node for node in fabric.switches}.items():
                if node.hardware:
                    m.add_hardware(metrics, guid, node.name, node.hardware)
            m.add_collector(metrics, "ibswinfo", [[failure] for failure in stock.failures], stock.seconds, stock.time)
        m.add_managers(metrics, managers_of(fabric, options.pulse), AllowedHosts(options.expect_sm))
        m.add_audit(metrics, report)
        m.add_hosts(metrics, sample, options.gone_hosts, report)
