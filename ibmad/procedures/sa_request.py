"""One request to the subnet administrator, and the table that comes back."""

from __future__ import annotations

from functools import partial
from typing import TypeVar

from ibmad.engine.request import Operation, Request, class_port_info
from ibmad.errors import DecodeError, NoAnswerError, NotSentError, RefusedError
from ibmad.transport import Address, LocalPort
from ibmad.wire.mad import Method, is_unicast
from ibmad.wire.sa_frame import SOUND_BYTES, RmppFlags, RmppType, SaHeader, SaMad, SaRecord

S = TypeVar("S", bound=SaRecord)

NO_RECORDS = 0x0300
TABLE_PATIENCE = 20
"""The kernel does not restart a request's timer as RMPP segments arrive, and a subnet's table takes seconds."""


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


async def request_table(
    address: Address, asked: SaRecord, component_mask: int, answer: type[S], *, patient: bool
) -> tuple[list[S], bool]:
    """The records that the SA sends, and whether their table was cut short."""
    kind = type(asked)
    template = SaMad(component_mask=component_mask, attribute_offset=-(-kind.SIZE // 8))
    method = Method.GET_TABLE
    if kind is not answer:  # a MultiPathRecord is answered with PathRecords
        method = Method.GET_MULTI
        template = template.replace(rmpp_version=1, rmpp_type=RmppType.DATA, rmpp_flags=RmppFlags.ACTIVE)
    if patient:
        # Far quicker than a table's timeout at finding that nobody is there.
        await Request(class_port_info(SaRecord), address)
    patience = TABLE_PATIENCE if patient else 1
    operation = Operation.on(kind, method, partial(_read_table, answer), template=template, patience=patience)
    try:
        return await Request(operation, address, 0, bytes(asked))
    except RefusedError as error:
        if error.status != NO_RECORDS:
            raise
        return [], False
    except NoAnswerError as error:
        if patient:
            error.reason = "the SA is up, but did not answer this: it may be overloaded, or want the SA key"
        raise
