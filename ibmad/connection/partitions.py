"""The members of partitions, read from each port's own table."""

from __future__ import annotations

from ibmad.connection.base import Base
from ibmad.connection.sweeping import add_remaining_p_keys, sweep
from ibmad.errors import NotSentError
from ibmad.fabric import facets
from ibmad.fabric.partitions import Partitions, partitions_of
from ibmad.fabric.targets import TargetLike


def read_partitions(ib: Base, target: TargetLike | None) -> Partitions:
    fabric = sweep(ib, [facets.PARTITIONS], target, switch_info=False)
    if fabric.from_sa:
        raise NotSentError("P_Key tables are read by SMPs, which this port cannot send")
    if not fabric.nodes and fabric.failures and (error := fabric.failures[0].error):
        raise error
    if fabric.is_scoped:
        add_remaining_p_keys(ib, fabric)
    return partitions_of(fabric)
