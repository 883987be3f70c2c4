"""Finds the subnet managers, and reads them again to see whether they work."""

from __future__ import annotations

from ibmad.connection import sweeping
from ibmad.connection.base import Base
from ibmad.connection.readers import Filling
from ibmad.fabric import facets
from ibmad.fabric.managers import Managers, managers_of, pulse_of
from ibmad.procedures.managers import read_again


def read_managers(ib: Base, interval: float | None) -> Managers:
    fabric = sweeping.sweep(ib, [facets.MANAGERS])
    first = pulse_of(fabric)
    if interval is None or first is None or not first.counts:
        return managers_of(fabric)
    ib.pause(interval)
    Filling(ib, fabric).run(facets.MANAGERS, lambda survey: read_again(survey, fabric))
    return managers_of(sweeping.stamped(ib, fabric), first)
