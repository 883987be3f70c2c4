"""Queries to the subnet administrator."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from ibmad.engine.request import Operation, Request, class_port_info
from ibmad.errors import CutTableError, DecodeError, MadError, NoAnswerError, NotSentError, RefusedError
from ibmad.fabric.model import Failure
from ibmad.transport import Address, LocalPort
from ibmad.wire.mad import Method, is_unicast
from ibmad.wire.query import Query
from ibmad.wire.sa_frame import SOUND_BYTES, RmppFlags, RmppType, SaHeader, SaMad, SaRecord
from ibmad.wire.sa_paths import MultiPathRecord, PathRecord

S = TypeVar("S", bound=SaRecord)

NO_RECORDS = 0x0300
TABLE_PATIENCE = 20
"""The kernel does not restart a request's timer as RMPP segments arrive, and a subnet's table takes seconds."""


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


def sa_address(local: LocalPort) -> Address:
    if not is_unicast(local.sm_lid):
        raise NotSentError(f"{local} knows of no subnet manager", target="the SA")
    return Address(local.sm_lid, sl=local.sm_sl)


def _read_table(kind: type[S], mad: bytes) -> tuple[list[S], bool]:
    """PayloadLength counts each segment's header too, so the length that was read is the measure."""
    header = SaHeader.parse(mad)
    stride = header.attribute_offset * 8
    cut = RmppFlags.FIRST not in header.rmpp_flags and len(mad) > SOUND_BYTES
    end = SOUND_BYTES if cut else len(mad)
    if stride == 0:
        return [], False
    # Some records are declared with the padding that ib_types.h gives them.
    if stride < kind.SIZE - 4:
        raise DecodeError(f"its records are {stride} bytes apart, and a {kind.__name__} has {kind.SIZE}")
    starts = range(SaHeader.SIZE, end - stride + 1, stride)
    records = [kind.parse(mad[at : at + stride].ljust(kind.SIZE, b"\0")) for at in starts]
    return records, cut or (end - SaHeader.SIZE) % stride != 0


async def query(address: Address, kind: type[S], filters: Mapping[str, object], *, patient: bool = True) -> Table[S]:
    """Every record that matches. Without `patient` it waits only as long as a few records need."""
    asked = Query.of(kind, filters)
    template = SaMad(component_mask=asked.component_mask, attribute_offset=-(-kind.SIZE // 8))
    method, answer = Method.GET_TABLE, kind
    if issubclass(kind, MultiPathRecord):
        method, answer = Method.GET_MULTI, PathRecord  # type: ignore[assignment]
        template = template.replace(rmpp_version=1, rmpp_type=RmppType.DATA, rmpp_flags=RmppFlags.ACTIVE)
    traits: dict[str, Any] = {"template": template, "patience": TABLE_PATIENCE if patient else 1}
    if patient:
        # Far quicker than a table's timeout at finding that nobody is there.
        await Request(class_port_info(SaRecord), address)
    operation = Operation.on(kind, method, partial(_read_table, answer), **traits)
    try:
        records, cut = await Request(operation, address, 0, bytes(asked.record))
    except RefusedError as error:
        if error.status != NO_RECORDS:
            raise
        records, cut = [], False
    except NoAnswerError as error:
        if patient:
            error.reason = "the SA is up, but did not answer this: it may be overloaded, or want the SA key"
        raise
    failures = []
    if cut:
        reason = "the table was cut short, as ibsim does beyond one MAD; filter it further"
        failures.append(Failure.of(CutTableError(reason, attribute=kind.__name__, target=str(address))))
    return Table(list(filter(asked.matches, records)), failures)
