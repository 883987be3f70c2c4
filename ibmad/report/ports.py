"""What the page knows of ports, beyond where their cables lead. data.py describes the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Port, ScopedFabric
from ibmad.fabric.quality.records import BitErrorRates, LinkQuality
from ibmad.fabric.views import down_ports, sum_counters
from ibmad.report.ids import Ids, Json
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS
from ibmad.wire.port_codes import PhysicalState, PortState

Facts = dict[str, str]
NOT_READ = "not read"


def endpoints_table(fabric: Fabric, ids: Ids) -> Json:
    ports = list(fabric.endpoints())
    return {
        "node": [ids.node[port.node] for port in ports],
        "lid": [port.lids.start for port in ports],
        "lidCount": [len(port.lids) for port in ports],
        "guid": ["" if port.guid in (0, port.node.guid) else f"{port.guid:016x}" for port in ports],
    }


def ports_table(fabric: Fabric, ids: Ids) -> Json:
    rows = [(port, facts) for port, facts in _all_facts(fabric, ids) if facts]
    names = dict.fromkeys(name for _, facts in rows for name in facts)
    return {
        "node": [ids.node[port.node] for port, _ in rows],
        "number": [port.number for port, _ in rows],
        "facts": {name: [ids.word(facts.get(name, "")) for _, facts in rows] for name in names},
    }


def _all_facts(fabric: Fabric, ids: Ids) -> Iterator[tuple[Port, Facts]]:
    has_counters = facets.COUNTERS in fabric.read
    for link in ids.links:
        for port in link:
            facts = _readings(port)
            if has_counters and not all(plane.counters for plane in port.planes or (port,)):
                facts["errors"] = ", ".join(filter(None, (facts.get("errors"), NOT_READ)))
            yield port, facts
    for port, state in _without_cable(fabric).items():
        yield port, {"state": state} | _readings(port)


def _without_cable(fabric: Fabric) -> dict[Port, str]:
    """With their states. A part of a fabric knows nothing of the ports that it leaves out."""
    states = {}
    if not isinstance(fabric, ScopedFabric):
        states = {port: _idle_state(port) for port in down_ports(fabric) if not port.peer}
    for failure in fabric.failures:
        if failure.hides_links:
            states |= {port: NOT_READ for port in failure.ports if port.number and not port.peer}
    for node in fabric.nodes:
        for port in node.ports.values():
            if port.number and not port.peer and port.state and port.is_linked:
                states[port] = f"{port.state.label}, peer {NOT_READ}"
    return states


def _idle_state(port: Port) -> str:
    if port.state is None:
        return "no link"
    if port.state == PortState.DOWN and port.physical_state and port.physical_state != PhysicalState.POLLING:
        return f"{port.state.label}, {port.physical_state.label}"
    return port.state.label


def _readings(port: Port) -> Facts:
    """For an XDR cable, the errors of all its planes, and the signal of the worst."""
    planes = port.planes or (port,)
    facts = {}
    if any(plane.counters and plane.counters.has_errors for plane in planes):
        facts["errors"] = _errors(planes)
    if port.node.hardware:
        facts |= _inventory(port)
    if qualities := [quality for quality in map(facets.PHY.of, planes) if quality]:
        facts |= _signal(qualities)
    return facts


def _errors(planes: Sequence[Port]) -> str:
    totals = [total.counters for total in sum_counters(planes) if total.counters]
    texts = []
    for name in ERROR_COUNTERS:
        if count := sum(counters.get(name) or 0 for counters in totals):
            stopped = any(name in counters.saturated for counters in totals)
            texts.append(f"{COUNTER_LABELS[name]} {'≥ ' if stopped else ''}{count:,}")
    return ", ".join(texts)


def _inventory(port: Port) -> Facts:
    assert port.node.hardware
    for cable in port.node.hardware.cables:
        if port.number in cable.ports and cable.serial_number:
            doubt = "" if cable.mapping_sure else " (probably)"
            return {"serial": cable.serial_number + doubt, "module": _joined(cable.vendor, cable.part_number)}
    return {}


def _signal(qualities: list[LinkQuality]) -> Facts:
    bers = [quality.ber for quality in qualities if quality.ber]
    facts = {
        "raw": _worst_rate(bers, lambda ber: ber.raw),
        "effective": _worst_rate(bers, lambda ber: ber.effective),
        "fec": qualities[0].fec or "",
    }
    if any(quality.unread for quality in qualities):
        facts["raw"] = facts["raw"] or NOT_READ
    modules = [quality.module for quality in qualities if quality.module and quality.module.plugged]
    if modules:
        facts["serial"] = modules[0].serial_number or ""
        facts["module"] = _joined(modules[0].vendor, modules[0].part_number)
    if powers := [power for module in modules for power in module.rx_power_dbm or ()]:
        facts["light"] = f"{min(powers):.1f} dBm"
    return {name: text for name, text in facts.items() if text}


def _worst_rate(bers: list[BitErrorRates], rate_of: Callable[[BitErrorRates], float | None]) -> str:
    known = [ber for ber in bers if rate_of(ber) is not None]
    if not known:
        return ""
    worst = max(known, key=lambda ber: rate_of(ber) or 0)
    if rate := rate_of(worst):
        return f"≥ {rate:.1e}" if worst.lower_bound else f"{rate:.1e}"
    return f"< {worst.floor:.0e}" if worst.floor and not worst.lower_bound else "no errors"


def _joined(*texts: str | None) -> str:
    return " ".join(filter(None, texts))
