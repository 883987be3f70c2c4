"""Queries to the subnet administrator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from ibmad.errors import CutTableError, MadError
from ibmad.fabric.model import Failure
from ibmad.procedures.sa_request import request_table
from ibmad.procedures.sa_request import sa_address as sa_address
from ibmad.transport import Address
from ibmad.wire.query import Query
from ibmad.wire.sa_frame import SaRecord
from ibmad.wire.sa_paths import MultiPathRecord, PathRecord

S = TypeVar("S", bound=SaRecord)


class Table(NamedTuple, Generic[S]):
    records: list[S]
    failures: list[Failure]

    @property
    def complete(self) -> bool:
        return not self.failures

    def whole(self) -> list[S]:
        """The records, or an error if some are missing."""
        for failure in self.failures:
            raise failure.error or MadError(failure.message)
        return self.records


async def query(address: Address, kind: type[S], filters: Mapping[str, object], *, patient: bool = True) -> Table[S]:
    """Every record that matches. Without `patient` it waits only as long as a few records need."""
    asked = Query.of(kind, filters)
    answer: Any = PathRecord if issubclass(kind, MultiPathRecord) else kind
    records, cut = await request_table(address, asked.record, asked.component_mask, answer, patient=patient)
    failures = []
    if cut:
        reason = "the table was cut short, as ibsim does beyond one MAD; filter it further"
        failures.append(Failure.of(CutTableError(reason, attribute=kind.__name__, target=str(address))))
    return Table(list(filter(asked.matches, records)), failures)
