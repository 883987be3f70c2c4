"""What differs within the nodes of two readings: settings, counters, hardware, modules and bit error rates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ibmad.fabric import facets
from ibmad.fabric.counters import growth
from ibmad.fabric.diff.change import Change, Kind
from ibmad.fabric.diff.identity import FabricIndex
from ibmad.fabric.hardware import Hardware
from ibmad.fabric.model import Fabric, Node, Port
from ibmad.fabric.quality import CLEARED
from ibmad.fabric.quality.limits import ber_text
from ibmad.text import counted, duration, listed
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS
from ibmad.wire.port_codes import PhysicalState, PortState
from ibmad.wire.rates import FDR10, LinkStatus
from ibmad.wire.smp import PortInfo
from ibmad.wire.smp_tables import NO_ROUTE

if TYPE_CHECKING:
    from ibmad.fabric.quality.records import BitErrorRates, LinkQuality

_SETTING_BITS = PortInfo.mask_of(
    "port_state",
    "port_physical_state",
    "neighbor_mtu",
    "operational_vls",
    "partition_enforcement_inbound",
    "partition_enforcement_outbound",
)


def node_differences(old: Node, new: Node) -> Iterator[Change]:
    """Compare two readings of one device, and of each of its ports."""
    for change in _whole_node(old, new):
        yield change.at(new.label, *new.endpoints[:1])
    for number, port in new.ports.items():
        if was := old.ports.get(number):
            for change in _port(was, port):
                yield change.at(port, port)


def _port(old: Port, new: Port) -> Iterator[Change]:
    if old.p_keys is not None and new.p_keys is not None and old.p_keys != new.p_keys:
        yield Change(Kind.P_KEYS, old.p_keys, new.p_keys, _p_key_change(old.p_keys, new.p_keys))
    counts = []
    if old.counters and new.counters and old.counters.errors != new.counters.errors:
        moved = new.counters.moved(old.counters, ERROR_COUNTERS)
        counts = [(COUNTER_LABELS[name], then, now) for name, then, now in moved]
    if old.info and new.info and old.info.bits != new.info.bits:
        earlier = old.key_violations
        counts += [(label, earlier.get(label, now), now) for label, now in new.key_violations.items()]
    if counts and (new.is_linked or new.endpoint is new):
        yield from _counts(Kind.COUNTERS, "grew", [(name, a, b) for name, a, b in counts if growth(a, b)])
        yield from _counts(Kind.COUNTERS_RESET, "was reset,", [(name, a, b) for name, a, b in counts if b < a])
    if new.number and old.info and new.info:
        compared = _stated_settings(old.unstated) & _stated_settings(new.unstated)
        yield from _settings(old.info.bits & compared, new.info.bits & compared)
        if old.status and new.status and old.status != new.status:
            yield from _changed(Kind.PORT_SETTING, _enabled(old.status), _enabled(new.status))
    elif new.number:
        yield from _disabling(old.physical_state, new.physical_state)


def _counts(kind: Kind, verb: str, counts: list[tuple[str, int, int]]) -> Iterator[Change]:
    if counts:
        message = "; ".join(f"{label} {verb} from {then:,} to {now:,}" for label, then, now in counts)
        labels, old, new = zip(*counts, strict=True)
        yield Change(kind, dict(zip(labels, old, strict=True)), dict(zip(labels, new, strict=True)), message)


@lru_cache(256)
def _stated_settings(unstated: tuple[str, ...]) -> int:
    return _SETTING_BITS & ~PortInfo.mask_of(*unstated)


def _changed(kind: Kind, old: Mapping[str, str | None], new: Mapping[str, str | None]) -> Iterator[Change]:
    for name, was in old.items():
        now = new.get(name)
        if was and now and was != now:
            yield Change(kind, {name: was}, {name: now}, f"{name} was {was} and is now {now}")


def _p_key_change(old: tuple[int, ...], new: tuple[int, ...]) -> str:
    def spell(keys: set[int]) -> str:
        return listed([f"{key:#06x}" for key in sorted(keys)])

    parts = []
    if lost := set(old) - set(new):
        parts.append(f"lost P_Key {spell(lost)}")
    if gained := set(new) - set(old):
        parts.append(f"gained P_Key {spell(gained)}")
    # Programs choose a partition by its index, so the order counts.
    return "; ".join(parts) or "the P_Keys are in another order"


@lru_cache(256)  # a fabric has thousands of ports, but few kinds
def _settings(old_bits: int, new_bits: int) -> tuple[Change, ...]:
    old, new = PortInfo.from_bits(old_bits), PortInfo.from_bits(new_bits)
    found = list(_disabling(old.port_physical_state, new.port_physical_state))
    # The subnet manager sets the rest only on a link that it brings up.
    if old.port_state == new.port_state == PortState.ACTIVE:
        was, now = old.neighbor_mtu, new.neighbor_mtu
        if was != now:
            found.append(Change(Kind.MTU, was, now, f"the MTU was {was.label} and is now {now.label}"))
        found += _changed(Kind.PORT_SETTING, _managed(old), _managed(new))
    return tuple(found)


def _disabling(old: PhysicalState | None, new: PhysicalState | None) -> Iterator[Change]:
    if old is not None and new is not None and old != new and PhysicalState.DISABLED in (old, new):
        words = "it is now disabled" if new == PhysicalState.DISABLED else "it is no longer disabled"
        yield Change(Kind.PORT_SETTING, old, new, words)


def _managed(info: PortInfo) -> dict[str, str]:
    return {
        "OperationalVLs": info.operational_vls.label,
        "inbound partition enforcement": "on" if info.partition_enforcement_inbound else "off",
        "outbound partition enforcement": "on" if info.partition_enforcement_outbound else "off",
    }


def _enabled(status: LinkStatus) -> dict[str, str]:
    # FDR10 is in a vendor's attribute, which is not read of every port.
    speeds = sorted(status.speeds_enabled - {FDR10})
    return {
        "LinkWidthEnabled": "/".join(f"{lanes}x" for lanes in sorted(status.widths_enabled)),
        "LinkSpeedEnabled": "/".join(map(str, speeds)),
    }


def _changed_routes(old: Node, new: Node) -> list[int]:
    """The LIDs whose entries differ. A listing may hold only part of a table."""
    before, after = old.forwarding, new.forwarding
    if before is None or after is None or before == after:
        return []
    import numpy as np  # only fabrics with tables need it

    size = max(len(before), len(after))
    was, now = (np.frombuffer(table.ljust(size, bytes([NO_ROUTE])), np.uint8) for table in (before, after))
    lids = np.flatnonzero(was[1:] != now[1:]) + 1
    for switch, table in ((old, was), (new, now)):
        covered = (lids >= switch.table_covers.start) & (lids < switch.table_covers.stop)
        lids = lids[covered | (table[lids] != NO_ROUTE)]
    changed: list[int] = lids.tolist()
    return changed


def _whole_node(old: Node, new: Node) -> Iterator[Change]:
    if lids := list(map(str, _changed_routes(old, new))):
        words = f"the route has changed for {counted(len(lids), 'LID')} ({listed(lids, 3)})"
        yield Change(Kind.ROUTES, old.forwarding, new.forwarding, words)
    if tables := [ports for ports, vls in old.lanes.items() if new.lanes.get(ports, vls) != vls]:
        yield Change(Kind.ROUTES, None, None, f"{counted(len(tables), 'SL-to-VL table')} changed")
    if old.hardware and new.hardware:
        yield from _hardware(old.hardware, new.hardware)
        yield from _cables(old.hardware, new.hardware, new)


def _identity(hardware: Hardware) -> dict[str, str | None]:
    return {"serial number": hardware.serial_number, "part number": hardware.part_number, "revision": hardware.revision}


def _hardware(old: Hardware, new: Hardware) -> Iterator[Change]:
    if old.via == new.via:  # registers and a baseboard's VPD spell one device differently
        yield from _changed(Kind.FIRMWARE, *({"firmware": each.firmware, "PSID": each.psid} for each in (old, new)))
        yield from _changed(Kind.HARDWARE, _identity(old), _identity(new))
    yield from _changed(Kind.HARDWARE, _supplies(old), _supplies(new))
    yield from _changed(Kind.HARDWARE, *({"the PCIe link": each.pcie_text or None} for each in (old, new)))
    # A module's sensor is known by the module: its name depends on what the switch told of its cages.
    cage_names: dict[int | None, str] = {each.module: each.name for each in new.temperatures if each.module is not None}
    yield from _changed(Kind.ENVIRONMENT, _health(old, cage_names), _health(new, cage_names))
    if old.status == new.status == "ok":
        was, now = ({supply.name for supply in each.power_supplies if supply.present} for each in (old, new))
        for name in was - now:
            yield Change(Kind.HARDWARE, name, None, f"power supply {name} is gone")
        for name in now - was:
            yield Change(Kind.HARDWARE, None, name, f"power supply {name} is new")
    then, uptime = old.uptime_seconds, new.uptime_seconds
    if then is not None and uptime is not None and uptime < then:
        yield Change(Kind.RESTARTED, then, uptime, f"its uptime fell from {then:,} s to {uptime:,} s")


def _supplies(hardware: Hardware) -> dict[str, str | None]:
    return {f"the serial number of {supply.name}": supply.serial_number for supply in hardware.power_supplies}


def _health(hardware: Hardware, cage_names: dict[int | None, str]) -> dict[str, str]:
    """The verdict on each supply, fan and sensor. Their readings always move, and are not compared."""
    health = {supply.name: "failed" if supply.failed else "ok" for supply in hardware.power_supplies if supply.present}
    health |= {fan.name: fan.fault or "ok" for fan in hardware.fans}
    if any(link.enough_power is not None for link in hardware.pcie):
        health["the slot's power"] = "too little" if hardware.lacks_power else "ok"
    for sensor in hardware.temperatures:
        health[cage_names.get(sensor.module, sensor.name)] = "too hot" if sensor.too_hot else "ok"
    return health


def _cables(old: Hardware, new: Hardware, node: Node) -> Iterator[Change]:
    before = {cable.module: cable for cable in old.cables}
    for cable in new.cables:
        was = before.get(cable.module)
        if was and was.serial_number and cable.serial_number and was.serial_number != cable.serial_number:
            ports = tuple(node.ports[number] for number in cable.ports if number in node.ports)
            if cable.ports and cable.mapping_sure:
                place = f"port {listed([node.port(number).title for number in cable.ports])}"
            else:
                place = cable.name
            words = f"the cable in {place} was {was.serial_number} and is now {cable.serial_number}"
            yield Change(Kind.CABLE_REPLACED, was.serial_number, cable.serial_number, words, ports)


RISE = 10
LEAST_ERRORS = {"raw": 100, "effective": 100, "symbol": 10}
"""Fewer show no rate: one burst that the code cannot correct already counts dozens of effective errors."""
LONGEST_SWEEP = 3600
"""Seconds by which a port's reading may be off its fabric's time."""


def quality_differences(before: FabricIndex, after: FabricIndex) -> Iterator[Change]:
    """Compare each port's module and bit error rates."""
    if facets.PHY not in before.fabric.read & after.fabric.read:
        return
    replaced: dict[tuple[str, str], list[Port]] = {}
    for node in after.fabric.nodes:
        for port in node.ordered_ports:
            new = facets.PHY.of(port)
            was = after.same(port) if new else None
            old = facets.PHY.of(was) if was else None
            if old is None or new is None:
                continue
            old_serial, new_serial = _serial_number(old), _serial_number(new)
            if old_serial and new_serial and old_serial != new_serial:
                replaced.setdefault((old_serial, new_serial), []).append(port)
            # A record's own time is on its connection's clock, which the other reading does not share.
            for change in _rates(replace(old, time=before.fabric.time), replace(new, time=after.fabric.time)):
                yield change.at(port, port)

    old_stock, new_stock = _inventoried(before.fabric), _inventoried(after.fabric)
    for (old_serial, new_serial), ports in replaced.items():
        if old_serial in old_stock and new_serial in new_stock:
            continue  # the inventory's difference tells of it
        message = f"{' and '.join(map(str, ports))}: the cable was {old_serial} and is now {new_serial}"
        yield Change(Kind.CABLE_REPLACED, old_serial, new_serial, message, tuple(ports))


def _serial_number(quality: LinkQuality) -> str | None:
    return quality.module.serial_number if quality.module else None


def _inventoried(fabric: Fabric) -> set[str | None]:
    return {cable.serial_number for node in fabric.nodes if node.hardware for cable in node.hardware.cables}


def _rates(old: LinkQuality, new: LinkQuality) -> Iterator[Change]:
    """Hold the BER between the readings against the BER before: a long clean past would hide a rise."""
    if old.ber is None or new.ber is None or old.ber.lower_bound or new.ber.lower_bound:
        return  # one read of the standard counters gives no rate
    between = new.since(old)
    now = between.ber
    if now is None and between.absent.get("ber") == CLEARED and not _began_earlier(old, new):
        now = new.ber
        age = "" if now.seconds is None else f", and now cover {duration(now.seconds)}"
        yield Change(Kind.COUNTERS_RESET, None, None, f"its bit error counters were cleared{age}")
    if now:
        yield from _rises(old.ber, now)


def _began_earlier(old: LinkQuality, new: LinkQuality) -> bool:
    """Whether the counters are older than the old reading: not cleared, then, but read in the wrong order."""
    if old.time is None or new.time is None or new.ber is None or new.ber.seconds is None:
        return False
    return new.ber.seconds > new.time - old.time + LONGEST_SWEEP


def _rises(old: BitErrorRates, new: BitErrorRates) -> Iterator[Change]:
    if old.floor is None:
        return
    before, after, words = {}, {}, []
    for name, least in LEAST_ERRORS.items():
        was, now, errors = getattr(old, name), getattr(new, name), getattr(new, f"{name}_errors")
        if was is None or now is None or errors is None or errors < least:
            continue
        if now >= RISE * max(was, old.floor):
            start = ber_text(was) if was else f"under {ber_text(old.floor)}"
            before[name], after[name] = was, now
            words.append(f"the {name} BER rose from {start} to {ber_text(now)}")
    if words:
        yield Change(Kind.BER, before, after, "; ".join(words))
