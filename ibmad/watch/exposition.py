"""Samples gathered by metric, and Prometheus' text format for them.

A large fabric has millions. prometheus-client makes an object of each and spells out its labels anew, which costs more
than the sweep. Here a port's samples share one `Labels`, which is spelled out once.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from ibmad.text import printable


class Labels:
    __slots__ = ("values",)

    def __init__(self, /, **values: object) -> None:
        self.values = {name: printable(str(value)) for name, value in values.items()}


class _Family(NamedTuple):
    meaning: str
    labels: list[Labels]
    values: list[float]


class Metrics:
    """Gathers samples into families, each made when its first sample comes. A name that ends in _total is a counter."""

    def __init__(self) -> None:
        self.common_labels: Mapping[str, str] = {}
        """They go on every sample."""
        self._families: dict[str, _Family] = {}

    def add(self, name: str, meaning: str, value: float | None, /, **labels: object) -> None:
        """None gives no sample."""
        self.put(name, meaning, value, Labels(**labels))

    def put(self, name: str, meaning: str, value: float | None, labels: Labels) -> None:
        """As `add`, with labels that many samples share."""
        if value is None:
            return
        family = self._families.get(name)
        if family is None:
            family = self._families[name] = _Family(meaning, [], [])
        family.labels.append(labels)
        family.values.append(value)

    def collect(self) -> Iterator[Metric]:
        for name, family in self._families.items():
            kind = CounterMetricFamily if _is_counter(name) else GaugeMetricFamily
            metric = kind(name, family.meaning)
            for labels, value in zip(family.labels, family.values, strict=True):
                metric.add_sample(name, {**labels.values, **self.common_labels}, value)
            yield metric

    def render(self) -> Iterator[str]:
        """What prometheus-client's `generate_latest` gives, a family at a time."""
        labels_text = cache(partial(_labels_text, self.common_labels))
        for name, family in self._families.items():
            kind = "counter" if _is_counter(name) else "gauge"
            samples = zip(map(labels_text, family.labels), map(cache(floatToGoString), family.values), strict=True)
            lines = [f"{name}{labels} {value}\n" for labels, value in samples]
            yield "".join([f"# HELP {name} {family.meaning}\n# TYPE {name} {kind}\n", *lines])


def _is_counter(name: str) -> bool:
    return name.endswith("_total")


def _labels_text(common: Mapping[str, str], labels: Labels) -> str:
    pairs = [f'{name}="{_escaped(value)}"' for name, value in sorted({**labels.values, **common}.items())]
    return "{" + ",".join(pairs) + "}" if pairs else ""


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
