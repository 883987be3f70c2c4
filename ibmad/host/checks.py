"""From a reading of this host's ports to findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ibmad.audit.findings import RESEAT, Finding, NotChecked, Results
from ibmad.fabric.severity import Measure, Severity
from ibmad.host.reading import RECEIVED, WATCH_SECONDS, HostPort, HostReading, PcieHop
from ibmad.text import counted, listed, natural
from ibmad.wire.perf import COUNTER_LABELS
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.rates import Rate

_DRIVER = "Look for the adapter in `lspci`, and for its driver's messages in `dmesg`."


def ports_in_use(ports: list[HostPort], adapters: int | None) -> list[HostPort]:
    """Those that have a link, or should have one."""
    is_full = adapters == sum(port.has_link for port in ports)
    return [port for port in ports if port.has_link or not _is_unused(port, ports, is_full=is_full)]


def _is_unused(port: HostPort, ports: list[HostPort], *, is_full: bool) -> bool:
    if port.counters.get(RECEIVED):
        return False
    if is_full:
        return True
    cards = {other.card: 0 for other in ports if other.kind == port.kind}
    for other in ports:
        if other.card in cards:
            cards[other.card] += other.has_link
    own = cards.pop(port.card)
    fuller = sum(links > own for links in cards.values())
    if own:
        return fuller < 2 or fuller < 3 * (len(cards) + 1 - fuller)
    if port.shares_card_with_ethernet:
        return not fuller
    # Of a card without any link, the first port is the one that is missed.
    return port is not next(other for other in ports if other.card == port.card)


def judge(
    reading: HostReading, used: list[HostPort], expect: Rate, adapters: int | None, limits: Mapping[str, int]
) -> Results:
    yield from _number(reading, used, adapters)
    for adapter in reading.unread:
        yield Finding("unreachable", "unknown", adapter.problem, adapter.name, _DRIVER)
    linked = [port for port in used if port.has_link]
    for port in used:
        yield from _state(port)
    for port in linked:
        yield from _rate(port, linked, expect)
        yield from _errors(port, limits)
        yield from _gaps(port)
    yield from _pcie(linked)
    yield from _firmware(used)


def _on(port: HostPort, check: str, severity: Severity, what: str, advice: str, *measures: Measure) -> Finding:
    return Finding(check, severity, what, str(port.local), advice, (port.place,), measures=measures)


def _number(reading: HostReading, used: list[HostPort], adapters: int | None) -> Iterator[Finding]:
    """A port that is down or unread has a finding of its own, so it counts here."""
    found = len(used) + len(reading.unread)
    if adapters is None and not found:
        advice = f"{_DRIVER} If it is meant to have none, give --adapters 0."
        yield Finding("adapters", "error", "this host has no InfiniBand adapter", "", advice)
    elif adapters is not None and found < adapters:
        what = f"this host has {found} of {counted(adapters, 'InfiniBand adapter')} in use"
        spare = [str(port.local) for port in reading.ports if port not in used]
        advice = f"{_DRIVER} These have no link: {listed(spare)}." if spare else _DRIVER
        yield Finding("adapters", "error", what, "", advice, measures=(Measure("missing", adapters - found),))
    elif adapters is not None and found > adapters and all(port.has_link for port in used):
        what = f"this host has {counted(found, 'InfiniBand adapter')} in use, not {adapters}"
        yield Finding("adapters", "info", what, "", "Raise --adapters, or the loss of one may go unseen.")


def _state(port: HostPort) -> Iterator[Finding]:
    state, physical = port.local.state, port.local.physical_state
    if not port.has_link:
        advice = "Enable the port, if it is meant to be in use." if physical == PhysicalState.DISABLED else RESEAT
        yield _on(port, "link-state", "error", f"the link is down ({physical.label})", advice)
    elif state < PortState.ACTIVE:
        advice = "No subnet manager has brought it up: check that one runs, and that it reaches this port."
        yield _on(port, "link-state", "error", f"the link is in {state.label}, not Active", advice)


def _rate(port: HostPort, ports: list[HostPort], expect: Rate) -> Iterator[Finding]:
    rate = port.rate
    if not rate.width or not rate.speed:
        yield _on(port, "link-speed", "unknown", "its rate cannot be read", "See what `ibstat` says of it.")
        return
    peers = [other.rate for other in ports if other.kind == port.kind]
    widths = [float(peer.width) for peer in peers if peer.width]
    speeds = [peer.speed.data_gbps for peer in peers if peer.speed]
    best = max(peers, key=lambda peer: peer.data_gbps or 0)
    for check, value, least, values in (
        ("link-width", rate.width, expect.width, widths),
        ("link-speed", rate.speed.data_gbps, expect.speed and expect.speed.data_gbps, speeds),
    ):
        measure = Measure(check.removeprefix("link-"), value, less_is_worse=True)
        runs = f"the link runs at {rate}"
        if least:
            if value < least:
                wanted = str(expect).replace("?x", "").replace("?", "")
                yield _on(port, check, "error", f"{runs}, but {wanted} is expected", RESEAT, measure)
        elif check == "link-width" and value == 1:
            yield _on(port, check, "error", f"{runs}, on one lane", RESEAT, measure)
        elif (rate.data_gbps or 0) < (best.data_gbps or 0) and value < max(values):
            advice = f"{RESEAT} If that rate is meant, give it as --expect."
            yield _on(port, check, _among_peers(value, values), f"{runs}, but like adapters at {best}", advice, measure)


def _among_peers(value: float, values: list[float]) -> Severity:
    """One that is slow alone is a fault. Several may be the ports for storage."""
    alike = values.count(value)
    if alike == 1:
        return "error" if sum(other > value for other in values) > 1 else "warning"
    return "warning" if 4 * alike < len(values) else "info"


def _errors(port: HostPort, limits: Mapping[str, int]) -> Iterator[Finding]:
    """A total says nothing of when it was counted, and stays until a reboot. So only growth is a fault."""
    high = {name: value for name, value in port.counters.items() if name in limits and value > limits[name]}
    shown = port.growth or high
    measures = [Measure(COUNTER_LABELS[name], value) for name, value in shown.items()]
    words = ", ".join(f"{name} {value:{'+' if port.growth else ''},}" for name, value, _ in measures)
    if port.growth:
        what = f"error counters are growing: {words} in {WATCH_SECONDS:g} s"
        yield _on(port, "port-errors", "error", what, RESEAT, *measures)
    elif high:
        advice = "They may be old. An audit with --interval or --history shows whether they still grow."
        yield _on(port, "port-errors", "info", f"error totals are high: {words}", advice, *measures)


def _gaps(port: HostPort) -> Results:
    for check, gap in port.gaps.items():
        if gap.is_failure:
            yield _on(port, check, "unknown", gap.reason, _DRIVER)
        else:
            yield NotChecked(check, f"{port.local.device}: {gap.reason}")


def _pcie(ports: list[HostPort]) -> Iterator[Finding]:
    """A link is told once, however many ports are below it. It is an error if it cannot carry their traffic."""
    below: dict[str, tuple[PcieHop, list[HostPort]]] = {}
    for port in ports:
        for link in port.pcie:
            if link.active.lanes < link.possible.lanes or link.active.gigatransfers < link.possible.gigatransfers:
                below.setdefault(link.address.partition(".")[0], (link, []))[1].append(port)
    for link, served in below.values():
        needed = sum(port.rate.data_gbps or 0 for port in served)
        severity: Severity = "error" if link.active.data_gbps < needed else "warning"
        which = "its PCIe link" if link.is_own else f"the PCIe link of switch {link.address} above it"
        what = f"{which} runs at {link.active}, but both ends can do {link.possible}"
        advice = f"Reseat the card or its riser ({link.address}), and check the slot's settings in the BIOS."
        where = ", ".join(dict.fromkeys(port.local.device for port in served))
        yield Finding("pcie", severity, what, where, advice, tuple(port.place for port in served))


def _firmware(ports: list[HostPort]) -> Iterator[Finding]:
    """Like adapters have the same model and PSID. The usual version is that of most cards, or on a tie the newest."""
    cards = {port.card: port for port in reversed(ports) if port.adapter.firmware}
    for port in reversed(cards.values()):
        versions = Counter(other.adapter.firmware for other in cards.values() if other.kind == port.kind)
        usual = max(versions, key=lambda version: (versions[version], natural(version)))
        if port.adapter.firmware != usual:
            what = f"its firmware is {port.adapter.firmware}, but like adapters have {usual}"
            advice = "Give them all the same version."
            yield Finding("firmware", "warning", what, port.local.device, advice, (port.place,))
