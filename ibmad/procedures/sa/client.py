"""Requests to the subnet administrator, and what they show of it: whether it is there, and what it drops.

Routings such as torus-2QoS and lash are free of deadlock only while each packet uses its path's SL.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from ibmad.engine.request import Operation, Request, parser
from ibmad.engine.tasks import Once, race, sleep
from ibmad.errors import DecodeError, MadError, NoAnswerError, NotSentError, RefusedError
from ibmad.transport import Address, LocalPort
from ibmad.wire.mad import ClassPortInfo, Method, MgmtClass, is_unicast
from ibmad.wire.sa_frame import SOUND_BYTES, PathLevel, RmppFlags, RmppType, SaHeader, SaMad, SaRecord

S = TypeVar("S", bound=SaRecord)
T = TypeVar("T")

NO_RECORDS = 0x0300
TABLE_PATIENCE = 20
"""The kernel does not restart a request's timer as RMPP segments arrive, and a subnet's table takes seconds."""
RECORD_PATIENCE = 4
"""An SA holds its answers while its manager computes routes."""
GREETING_PATIENCE = (1, 3)
"""As long in all as any request's tries, but the second can hear an SA that is slow with every answer."""
_PROBES, _PROBE_LEAD = 3, 0.05
_NODE_RECORD, _BY_LID = 0x11, 1


def sa_address(local: LocalPort) -> Address:
    if not is_unicast(local.sm_lid):
        raise NotSentError(f"{local} knows of no subnet manager", target="the SA")
    return Address(local.sm_lid, sl=local.sm_sl)


class SaClient:
    """What one query has found out about the SA.

    An SA drops each request with a wrong key. Under UFM's enhanced trust model it drops most with no key too, but for
    ClassPortInfo, a Get of a path, group or service, and a table of the paths between two ports.
    """

    def __init__(self, find_address: Callable[[], Address]) -> None:
        self._find_address = find_address
        self._once = Once()

    @property
    def address(self) -> Address:
        return self._find_address()

    async def greet(self) -> None:
        """Raise unless the SA is there. A port keeps its subnet manager's LID after that has died."""
        await self._once.result("greeting", self._greet)

    async def _greet(self) -> None:
        for patience in GREETING_PATIENCE:
            operation = _sounding(
                Method.GET, ClassPortInfo.ATTRIBUTE_ID, "ClassPortInfo", patience=patience, keyless=True
            )
            with suppress(NoAnswerError):
                await Request(operation, self.address)
                return
        reason = "no answer: the subnet manager may be down or overloaded, or the partition be wrong"
        raise NoAnswerError(reason, attribute="ClassPortInfo", target=str(self.address))

    async def get(self, asked: S, component_mask: int) -> S | None:
        """The one record that matches. It needs no key, so none is sent, lest that be wrong."""
        await self.greet()
        kind = type(asked)
        template = _template(kind, component_mask)
        operation = Operation.on(
            kind, Method.GET, parser(kind), template=template, patience=RECORD_PATIENCE, keyless=True
        )
        return await _unless_empty(Request(operation, self.address, 0, bytes(asked)))

    async def drops_tables(self, *, keyless: bool = False) -> bool:
        """Whether it ignores requests for tables that go with the key that is set, or with none."""
        return await self._once.result(("drops", keyless), partial(self._drops_tables, keyless))

    async def _drops_tables(self, keyless: bool) -> bool:
        """A busy SA is silent too. But that one would not pass over a table of one node to answer a later request."""
        template = SaMad(component_mask=_BY_LID)
        operation = _sounding(
            Method.GET_TABLE, _NODE_RECORD, "NodeRecord", template=template, patience=RECORD_PATIENCE, keyless=keyless
        )
        address = self.address
        path = PathLevel(slid=address.lid, dlid=address.lid, reversible=True, numb_path=1)

        async def probe() -> bool:
            with suppress(RefusedError, NotSentError):  # neither is silence
                await Request(operation, address, 0, address.lid.to_bytes(2))
            return False

        async def overtake() -> bool:
            await sleep(_PROBE_LEAD)
            with suppress(RefusedError):
                await self.get(path, path.component_mask)
            await sleep(_PROBE_LEAD)
            return True

        for _ in range(_PROBES):  # one may just be lost
            try:
                if not await race(probe(), overtake()):
                    return False
            except NoAnswerError:
                await self.greet()  # whose error says more
                raise
        return True


async def request_table(
    address: Address, asked: SaRecord, component_mask: int, answer: type[S], **traits: Any
) -> tuple[list[S], bool]:
    """The records that the SA sends, and whether their table was cut short. `traits` are the Operation's."""
    kind = type(asked)
    template, method = _template(kind, component_mask), Method.GET_TABLE
    if kind is not answer:  # a MultiPathRecord is answered with PathRecords
        method = Method.GET_MULTI
        template = template.replace(rmpp_version=1, rmpp_type=RmppType.DATA, rmpp_flags=RmppFlags.ACTIVE)
    operation = Operation.on(kind, method, partial(_read_table, answer), template=template, **traits)
    return await _unless_empty(Request(operation, address, 0, bytes(asked))) or ([], False)


def _sounding(method: Method, attribute_id: int, name: str, **traits: Any) -> Operation[int]:
    """Only whether it is answered matters. It is sent once, and silence does not keep the engine from asking more."""
    return Operation(
        MgmtClass.SUBN_ADM, method, attribute_id, name, len, frame=SaMad, repeatable=False, optional=True, **traits
    )


def _template(kind: type[SaRecord], component_mask: int) -> SaMad:
    return SaMad(component_mask=component_mask, attribute_offset=-(-kind.SIZE // 8))


async def _unless_empty(request: Request[T]) -> T | None:
    try:
        return await request
    except RefusedError as error:
        if error.status != NO_RECORDS:
            raise
        return None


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


MOST_SINGLE_QUERIES = 8
"""Beyond so many destinations, one table of all paths is cheaper."""


class ServiceLevels:
    """Asks the SA for the first paths singly, then for a table of all, and for each path if that is cut or withheld.

    The SL is 0 only if the SA gives no path, is silent for the first 2 s, or later for 8 s.
    """

    def __init__(self, local: LocalPort, sa: SaClient) -> None:
        self._local, self._sa = local, sa
        self._once = Once()
        self._asked_singly: set[int] = set()
        self.may_ask_table = True

    async def to(self, lid: int) -> int:
        if lid == self._local.lid or not is_unicast(lid):
            return 0
        if self.may_ask_table and lid not in self._asked_singly and len(self._asked_singly) >= MOST_SINGLE_QUERIES:
            table = await self._once.result("table", self._read_table)
            if table is not None:
                return table.get(lid, 0)
        self._asked_singly.add(lid)
        try:
            return await self._once.result(lid, partial(self._read_one, lid))
        except MadError:
            return 0

    def _paths(self, dlid: int = 0) -> PathLevel:
        """Asks for one path from the local port to this LID, or to each."""
        return PathLevel(sgid=self._local.gid_prefix << 64 | self._local.guid, dlid=dlid, reversible=True, numb_path=1)

    async def _read_one(self, lid: int) -> int:
        asked = self._paths(lid)
        path = await self._sa.get(asked, asked.component_mask)
        return 0 if path is None else path.sl

    async def _read_table(self) -> dict[int, int] | None:
        """The SL by LID. None if the SA does not give it whole, which leaves each path to be asked for."""
        with suppress(MadError):
            await self._sa.greet()
            if await self._sa.drops_tables():
                return None
            asked = self._paths()
            paths, cut = await request_table(
                self._sa.address,
                asked,
                asked.component_mask,
                PathLevel,
                patience=TABLE_PATIENCE,
                repeatable=False,
                optional=True,
            )
            if not cut:
                return {path.dlid: path.sl for path in paths}
        return None
