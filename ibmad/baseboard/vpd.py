"""Reads and writes vital product data through a baseboard agent, in whichever dialect it speaks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import NamedTuple, Self, TypeVar

from ibmad.engine.request import Operation, Request, class_port_info
from ibmad.engine.tasks import gather, gather_all, race, sleep
from ibmad.errors import (
    BusyError,
    DecodeError,
    InputError,
    MadError,
    RefusedError,
    UnsupportedError,
    WriteError,
)
from ibmad.fabric.model import Port
from ibmad.procedures.changes.ports import read_until
from ibmad.transport import Address
from ibmad.wire.bm import (
    MANAGER,
    MOST_READ,
    MOST_WRITTEN,
    VPD_SPACE,
    BmAttribute,
    BmStatus,
    Dialect,
    GetModuleStatus,
    ReadVPD,
    SendReply,
    VpdAccess,
    WriteVPD,
)
from ibmad.wire.mad import Method, data_offset, is_unsupported
from ibmad.wire.vpd_regions import Region

G = TypeVar("G", bound=Region)

GRACE = 0.1
"""How long a Send may still be answered once the node has refused the whole class."""
_DATA = data_offset(BmAttribute.FRAME)
_ADDRESSING = 5
"""The parameter bytes before the data: selector, count and offset."""


_MIDWAY = (BmStatus.UNSPECIFIED_ERROR, BmStatus.BUS_ERROR, BmStatus.NOT_ACKNOWLEDGED)
"""Refusals that can come after some of the bytes."""


class Vpd(bytes):
    """The bytes that were read, and the dialect that they were read in."""

    dialect: Dialect
    """The dialect that the agent spoke: "ibis" or "iba"."""

    @classmethod
    def of(cls, data: bytes, dialect: Dialect) -> Self:
        """These bytes, marked with their dialect."""
        self = cls(data)
        self.dialect = dialect
        return self


def check_range(device: int, offset: int, length: int) -> None:
    if not 0 <= device <= 0xFF:
        raise InputError("the device selector is one byte, such as 0xa0")
    if length < 1:
        raise InputError("there must be at least one byte to read or write")
    if offset < 0 or offset + length > VPD_SPACE:
        raise InputError(f"VPD ends at offset {VPD_SPACE - 1:#x}: {length:,} bytes from {offset:#x} do not fit")


def send_reply(mad: bytes) -> bytes:
    """The parameters of a reply to a Send, once its status byte allows."""
    reply = SendReply.parse(mad.ljust(_DATA + SendReply.SIZE, b"\0"), _DATA)
    received = len(mad) - _DATA - SendReply.FIELDS["status"].offset // 8
    if not 0 < reply.parm_count <= received:
        raise DecodeError("it is shorter than its own count of parameters")
    if reply.status != BmStatus.OK:
        refusal = BusyError if reply.status.is_busy else RefusedError
        raise refusal(reply.status.words, status=reply.status << 8)
    return reply.data[: reply.parm_count - 1]


def _read_reply(asked: VpdAccess, dialect: Dialect, mad: bytes) -> bytes:
    if dialect is Dialect.IBA:
        data = send_reply(mad)
    else:
        reply = ReadVPD.parse(mad, _DATA)
        if (reply.device_selector, reply.offset) != (asked.device_selector, asked.offset):
            raise DecodeError("it is for another device or offset")
        data = reply.data[: reply.num_bytes]
    if len(data) < asked.num_bytes:
        raise DecodeError(f"it has {len(data)} of the {asked.num_bytes} bytes asked for")
    return data[: asked.num_bytes]


def _pieces(offset: int, length: int, most: int) -> Iterator[tuple[int, int]]:
    return ((at, min(most, offset + length - at)) for at in range(offset, offset + length, most))


class Baseboard:
    """One node's baseboard agent."""

    def __init__(self, address: Address, dialect: Dialect | str | None = None) -> None:
        self.address = address
        if dialect is not None and dialect not in list(Dialect):
            raise InputError(f"{dialect!r} is not a dialect: choose ibis or iba")
        self.dialect = None if dialect is None else Dialect(dialect)
        self._sequence = count(1)
        self.progress = range(0), range(0)
        """During a write: the offsets that are written, and those that are on their way."""

    def _next_sequence(self) -> int:
        return next(self._sequence) & 0xFFFF

    def _access(self, kind: type[VpdAccess], dialect: Dialect, device: int, offset: int, length: int) -> VpdAccess:
        # IBIS counts the data as parameters even in a read.
        counted = length if kind is WriteVPD or dialect is Dialect.IBIS else 0
        return kind(
            sequence=self._next_sequence(),
            source_device=MANAGER,
            parm_count=_ADDRESSING + counted,
            device_selector=device,
            num_bytes=length,
            offset=offset,
        )

    def _read(self, dialect: Dialect, device: int, offset: int, length: int) -> Request[bytes]:
        access = self._access(ReadVPD, dialect, device, offset, length)
        method = Method.GET if dialect is Dialect.IBIS else Method.SEND
        decode = partial(_read_reply, access, dialect)
        return Request(Operation.on(ReadVPD, method, decode), self.address, 0, bytes(access))

    async def read(self, device: int, offset: int, length: int) -> Vpd:
        check_range(device, offset, length)
        data = b""
        if self.dialect is None:
            self.dialect, data = await self._find_dialect(device, offset, length)
        rest = _pieces(offset + len(data), length - len(data), MOST_READ[self.dialect])
        parts = await gather_all(self._read(self.dialect, device, *piece) for piece in rest)
        return Vpd.of(data + b"".join(parts), self.dialect)

    async def region(self, kind: type[G]) -> G:
        return kind.parse(await self.read(kind.DEVICE, kind.OFFSET, kind.SIZE))

    async def module_status(self) -> bytes:
        command = GetModuleStatus(sequence=self._next_sequence(), source_device=MANAGER)
        return await Request(Operation.on(GetModuleStatus, Method.SEND, send_reply), self.address, 0, bytes(command))

    async def _find_dialect(self, device: int, offset: int, length: int) -> tuple[Dialect, bytes]:
        """An agent drops the dialect that it does not speak, so ask in both and take the first answer."""

        async def ask(dialect: Dialect) -> tuple[Dialect, bytes] | MadError:
            try:
                return dialect, await self._read(dialect, device, offset, min(length, MOST_READ[dialect]))
            except RefusedError as error:
                if not is_unsupported(error.status):
                    return error  # it speaks this dialect, and says no
                (probe,) = await gather([Request(class_port_info(BmAttribute), self.address)])
                if not (isinstance(probe, RefusedError) and is_unsupported(probe.status)):
                    raise
                await sleep(GRACE)
                return UnsupportedError("it has no baseboard agent", target=error.target, status=error.status)

        result = await race(ask(Dialect.IBIS), ask(Dialect.IBA))
        if isinstance(result, MadError):
            raise result
        return result

    async def write(self, device: int, offset: int, data: bytes) -> None:
        """Write in order, each piece once, and read all of it back. The dialect must be known."""
        check_range(device, offset, len(data))
        assert self.dialect
        for at, length in _pieces(offset, len(data), MOST_WRITTEN[self.dialect]):
            piece = data[at - offset :][:length]
            self.progress = written, sent = range(offset, at), range(at, at + length)
            try:
                await self._write(self.dialect, device, at, piece)
            except RefusedError as error:
                taken = await gather([self._read_back(device, at, piece)]) == [piece]
                if not taken:
                    untouched = error.status >> 8 not in _MIDWAY
                    raise WriteError(str(error), written, range(0) if untouched else sent) from error
            except MadError as error:
                # Only the reply may have been lost.
                if await gather([self._read_back(device, at, piece)]) != [piece]:
                    raise WriteError(str(error), written, sent) from error
        self.progress = range(offset, offset + len(data)), range(0)
        await self._verify(device, self.progress[0], data)

    def _write(self, dialect: Dialect, device: int, offset: int, piece: bytes) -> Request[bytes]:
        access = self._access(WriteVPD, dialect, device, offset, len(piece)).replace(data=piece)
        method, decode = (Method.SET, bytes) if dialect is Dialect.IBIS else (Method.SEND, send_reply)
        return Request(Operation.on(WriteVPD, method, decode, repeatable=False), self.address, 0, bytes(access))

    async def _read_back(self, device: int, offset: int, data: bytes) -> Vpd:
        return await read_until(lambda: self.read(device, offset, len(data)), lambda found: found == data)

    async def _verify(self, device: int, offsets: range, data: bytes) -> None:
        try:
            found = await self._read_back(device, offsets.start, data)
        except MadError as error:
            raise WriteError(f"the bytes could not be read back: {error}", offsets, range(0)) from error
        if wrong := [at for at, new, now in zip(offsets, data, found, strict=True) if new != now]:
            reason = (
                f"{self.address}: the agent took the write, but {len(wrong)} of {len(data)} bytes read back "
                f"differently, the first at {wrong[0]:#x}: the EEPROM may be write-protected"
            )
            raise WriteError(reason, range(offsets.start, wrong[0]), range(wrong[0], offsets.stop))


class VpdChange(NamedTuple):
    """A write of vital product data, proposed or made."""

    endpoint: Port
    """The port through which the node is reached."""
    device: int
    """0xa0 for the module, or 0xa8 for the chassis."""
    offset: int
    """The first byte's place in that device."""
    old: bytes
    """The bytes that were there."""
    new: bytes
    """The bytes that replace them."""
    dialect: Dialect
    """The dialect that the agent speaks."""
    backup: str | None = None
    """The file that holds the old bytes. None: nothing was written."""

    @property
    def written(self) -> bool:
        """Whether the write was made."""
        return self.backup is not None
