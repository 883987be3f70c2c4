"""Labels that go on every series, so that one host's fabrics can be told apart."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ibmad.errors import InputError
from ibmad.text import printable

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
    """Such as mlx5_0/1. A * stands for a part that was left to choice, where no port could be opened."""
    return printable(f"{ca or '*'}/{number or '*'}")
