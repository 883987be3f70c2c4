"""The members of partitions, read from each port's own table."""

from __future__ import annotations

from ibmad.connection.base import Base
from ibmad.connection.readers import Filling
from ibmad.connection.sweeping import sweep
from ibmad.engine.tasks import together
from ibmad.errors import NotSentError
from ibmad.fabric import facets
from ibmad.fabric.partitions import Partitions, partitions_of
from ibmad.fabric.targets import TargetLike
from ibmad.procedures.partitions import read_whole_table


def read_partitions(ib: Base, target: TargetLike | None) -> Partitions:
    fabric = sweep(ib, [], target, switch_info=False)
    if fabric.from_sa:
        raise NotSentError("P_Key tables are read by SMPs, which this port cannot send")
    if not fabric.nodes and fabric.failures and (error := fabric.failures[0].error):
        raise error
    filling = Filling(ib, fabric)
    filling.run(facets.PARTITIONS, lambda survey: together(read_whole_table(survey, end) for end in fabric.endpoints()))
    fabric.read.add(facets.PARTITIONS)
    return partitions_of(fabric)
