"""Queries to the subnet administrator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from ibmad.errors import CutTableError, MadError, NoAnswerError
from ibmad.fabric.model import Failure
from ibmad.procedures.sa.client import RECORD_PATIENCE, TABLE_PATIENCE, SaClient, request_table
from ibmad.procedures.sa.client import sa_address as sa_address
from ibmad.wire.query import Query
from ibmad.wire.sa_frame import SaRecord
from ibmad.wire.sa_paths import MultiPathRecord, PathRecord

S = TypeVar("S", bound=SaRecord)


class SaTable(NamedTuple, Generic[S]):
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


async def ask_table(
    sa: SaClient, kind: type[S], filters: Mapping[str, object], *, patient: bool = True, keyless: bool = False
) -> SaTable[S]:
    """Every record that matches. Without `patient` it waits only as long as a few records need."""
    asked = Query.of(kind, filters)
    if _is_between_two_ports(asked.record):
        await sa.greet()
    elif await sa.drops_tables(keyless=keyless):
        raise wants_key(sa, kind)
    answer: Any = PathRecord if issubclass(kind, MultiPathRecord) else kind
    patience = TABLE_PATIENCE if patient else RECORD_PATIENCE
    records, cut = await request_table(
        sa.address, asked.record, asked.component_mask, answer, patience=patience, keyless=keyless
    )
    failures = []
    if cut:
        reason = "the table was cut short; filter it further"
        failures.append(Failure.of(CutTableError(reason, attribute=kind.__name__, target=str(sa.address))))
    return SaTable(list(filter(asked.matches, records)) if filters else records, failures)


def wants_key(sa: SaClient, kind: type[SaRecord]) -> NoAnswerError:
    reason = "the SA is up, but did not answer this: it wants its key (--sa-key), or the key is wrong"
    return NoAnswerError(reason, attribute=kind.__name__, target=str(sa.address))


def _is_between_two_ports(asked: object) -> bool:
    """Whether it asks for the one table that every SA gives without its key."""
    return isinstance(asked, PathRecord) and bool((asked.slid or int(asked.sgid)) and (asked.dlid or int(asked.dgid)))
