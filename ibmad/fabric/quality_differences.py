"""How the modules and bit error rates of two readings of a fabric differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ibmad.fabric import facets
from ibmad.fabric.index import FabricIndex
from ibmad.fabric.link_quality import CLEARED, Ber, LinkQuality
from ibmad.fabric.model import Fabric, Port
from ibmad.fabric.quality_limits import ber_text
from ibmad.text import duration

RISE = 10
LEAST_ERRORS = {"raw": 100, "effective": 100, "symbol": 10}
"""Fewer show no rate: one burst that the code cannot correct already counts dozens of effective errors."""
LONGEST_SWEEP = 3600
"""Seconds by which a port's reading may be off its fabric's time."""


def quality_differences(before: FabricIndex, after: FabricIndex) -> Iterator[tuple[str, str, tuple[Port, ...]]]:
    """The kind of each, its message, and its ports."""
    replaced: dict[tuple[str, str], list[Port]] = {}
    for node in after.fabric.nodes:
        for port in node.ordered_ports:
            new = facets.PHY.of(port)
            was = before.port(after.key(port)) if new else None
            old = facets.PHY.of(was) if was else None
            if old is None or new is None:
                continue
            old_serial, new_serial = _serial_number(old), _serial_number(new)
            if old_serial and new_serial and old_serial != new_serial:
                replaced.setdefault((old_serial, new_serial), []).append(port)
            # A record's own time is on its connection's clock, which the other reading does not share.
            for kind, words in _rates(replace(old, time=before.fabric.time), replace(new, time=after.fabric.time)):
                yield kind, f"{port}: {words}", (port,)

    old_stock, new_stock = _inventoried(before.fabric), _inventoried(after.fabric)
    for (old_serial, new_serial), ports in replaced.items():
        if old_serial in old_stock and new_serial in new_stock:
            continue  # the inventory's difference tells of it
        places = " and ".join(map(str, ports))
        yield "cable-replaced", f"{places}: the cable was {old_serial} and is now {new_serial}", tuple(ports)


def _serial_number(quality: LinkQuality) -> str | None:
    return quality.module.serial_number if quality.module else None


def _inventoried(fabric: Fabric) -> set[str | None]:
    return {cable.serial_number for node in fabric.nodes if node.hardware for cable in node.hardware.cables}


def _rates(old: LinkQuality, new: LinkQuality) -> Iterator[tuple[str, str]]:
    """The time between the readings is held against the time before: a long clean past would hide a rise."""
    if old.ber is None or new.ber is None or old.ber.lower_bound or new.ber.lower_bound:
        return  # one read of the standard counters gives no rate
    between = new.since(old)
    now = between.ber
    if now is None and between.absent.get("ber") == CLEARED and not _began_earlier(old, new):
        now = new.ber
        age = "" if now.seconds is None else f", and now cover {duration(now.seconds)}"
        yield "counters-reset", f"its bit error counters were cleared{age}"
    if now and (rises := list(_rises(old.ber, now))):
        yield "ber", "; ".join(rises)


def _began_earlier(old: LinkQuality, new: LinkQuality) -> bool:
    """Counters that are older than the old reading were not cleared since: the readings are in the wrong order."""
    if old.time is None or new.time is None or new.ber is None or new.ber.seconds is None:
        return False
    return new.ber.seconds > new.time - old.time + LONGEST_SWEEP


def _rises(old: Ber, new: Ber) -> Iterator[str]:
    if old.floor is None:
        return
    for name, least in LEAST_ERRORS.items():
        was, now, errors = getattr(old, name), getattr(new, name), getattr(new, f"{name}_errors")
        if was is None or now is None or errors is None or errors < least:
            continue
        if now >= RISE * max(was, old.floor):
            start = ber_text(was) if was else f"under {ber_text(old.floor)}"
            yield f"the {name} BER rose from {start} to {ber_text(now)}"
