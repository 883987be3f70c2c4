"""portcounters --interval."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ibmad import Failure, Port, Reading
from ibmad.text import guid_text, scaled
from ibmad.watch.monitor import Monitor
from ibmad.watch.rates import RateMeter, Rates, rates_of
from ibmad.wire.perf import COUNTER_LABELS
from ibmad_cli.commands.counters import entry
from ibmad_cli.output import Table
from ibmad_cli.session import Session

_FIGURES = ("xmit_bytes_per_second", "rcv_bytes_per_second", "xmit_share", "rcv_share", "xmit_wait_per_second")


def whole_fabric(session: Session) -> Callable[[], Reading]:
    monitor = Monitor(session.connect())

    def read() -> Reading:
        fabric = monitor.sample().fabric
        return Reading(list(fabric.counted_ports()), fabric.failures)

    return read


def show_rates(session: Session, read: Callable[[], Reading], interval: float) -> int:
    meter, (ports, failures) = RateMeter(), read()
    pairs = meter.take(ports)
    if ports:
        session.connect().pause(interval)
        ports, failures = read()
        pairs = meter.take(ports)
    missed = [port for port in ports if port.counters and port not in pairs]
    failures = failures + [Failure("missed-sample", "", "", "the first sample is missing", (p,)) for p in missed]
    rates = {port: rates_of(port, *pairs[port]) if port in pairs else None for port in ports}

    def why_none(port: Port) -> str:
        return "UNREAD" if port not in pairs else "no rate: a counter was reset"

    def text() -> Table:
        rows = [
            [str(p.node), p.lid, p.number, *(_readable(p, r) if r else [*[None] * 5, why_none(p)])]
            for p, r in rates.items()
        ]
        return Table(
            ("name", "lid", "port", "xmit_B/s", "rcv_B/s", "xmit_use", "rcv_use", "wait/s", "new_errors"), rows
        )

    def table() -> Table:
        keys = (*_FIGURES, "errors_per_second", "seconds")
        rows = [
            [p.node.name, guid_text(p.node.guid), p.lid, p.number, *map(_json(r).get, keys)] for p, r in rates.items()
        ]
        return Table(("name", "guid", "lid", "port", *keys), rows)

    return session.report(
        failures,
        json=lambda: {"ports": [entry(port) | {"rates": _json(found) or None} for port, found in rates.items()]},
        text=lambda: text().lines() if ports else (),
        table=table,
    )


def _json(rates: Rates | None) -> dict[str, Any]:
    return rates.to_json() if rates else {}


def _readable(port: Port, rates: Rates) -> list[str]:
    shares = ["-" if share is None else f"{share:.1%}" for share in (rates.xmit_share, rates.rcv_share)]
    errors = [f"{COUNTER_LABELS[name]}+{grown}" for name, grown in rates.new_errors.items()]
    errors += [f"{COUNTER_LABELS[name]} (saturated)" for name in (port.counters.saturated if port.counters else ())]
    return [
        scaled(rates.xmit_bytes),
        scaled(rates.rcv_bytes),
        *shares,
        scaled(rates.xmit_wait),
        " ".join(errors) or "none",
    ]
