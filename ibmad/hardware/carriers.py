"""Reads a device's registers over whichever of the three carriers it has.

As in mstflint, any failure on one carrier leads on to the next. Unlike there, the SMP comes last: it is a Set, and
a Set with the wrong M_Key raises a trap even on a port that answers every Get.
"""

from __future__ import annotations

from functools import cache, lru_cache, partial
from typing import Any, Literal, TypeVar

from ibmad.engine.request import Operation, Request, get, getter
from ibmad.errors import (
    BusyError,
    DecodeError,
    MadError,
    NoAnswerError,
    NoCarrierError,
    NotSentError,
    RefusedError,
    UnaddressedError,
    UnsupportedError,
)
from ibmad.fabric.model import Node, Port
from ibmad.procedures.counters.perf import general_address
from ibmad.procedures.survey import Survey
from ibmad.transport import Address
from ibmad.wire.mad import Method, MgmtClass, Smp, data_offset, is_unsupported
from ibmad.wire.mellanox import is_mellanox
from ibmad.wire.registers import DeviceFacts, Register, require_pure_read
from ibmad.wire.smp import PortInfo
from ibmad.wire.vendor import BLOCK, REGISTER_TLVS, GeneralInfo, PlainRegister, RegisterTlvs, TlvStatus, VendorMad

R = TypeVar("R", bound=Register)
Carrier = Literal["tlv", "plain", "smp"]

ROOM: dict[Carrier, int] = {"tlv": 204, "plain": BLOCK, "smp": 44}
"""Register bytes in one MAD, in the order that the carriers are tried."""
_PLAIN_ABSENT = (0x14, 0x1C)
"""No such register, and a bad parameter."""
_TLV_ABSENT = (TlvStatus.REGISTER_NOT_SUPPORTED, TlvStatus.BAD_PARAMETER)
_TLV_NO_CARRIER = (
    TlvStatus.VERSION_NOT_SUPPORTED,
    TlvStatus.UNKNOWN_TLV,
    TlvStatus.CLASS_NOT_SUPPORTED,
    TlvStatus.METHOD_NOT_SUPPORTED,
)
_KEY_HIDDEN = 1
"""The protection level at which a Get with the wrong M_Key is answered, with zero for the key."""


def has_registers(node: Node) -> bool:
    return is_mellanox(node.vendor_id, node.device_id)


def _from_tlvs(asked: R, size: int, start: int, mad: bytes) -> R:
    tlvs = RegisterTlvs.parse(mad, start)
    if tlvs.status != TlvStatus.OK:
        raise tlv_error(tlvs.status)
    if tlvs.register_id != asked.REGISTER_ID or not tlvs.response:
        raise DecodeError("it does not hold the register that was asked for")
    return _register(asked, b"", size, start + RegisterTlvs.SIZE, mad)


def tlv_error(status: TlvStatus) -> MadError:
    reason = f"{status.name.lower().replace('_', ' ')} (register status {status.value:#04x})"
    if status == TlvStatus.BUSY:
        return BusyError(reason)
    if status in _TLV_ABSENT:
        return UnsupportedError(reason)
    if status in _TLV_NO_CARRIER:
        return NoCarrierError(reason)
    return RefusedError(reason)


def _register(asked: R, earlier: bytes, size: int, start: int, mad: bytes) -> R:
    """The first `size` bytes: those of the earlier blocks, and the rest from this MAD."""
    data = earlier + mad[start : start + size - len(earlier)]
    if len(data) < size:
        raise DecodeError(f"it has {len(data)} of the register's {size} bytes")
    register = asked.received(data)
    if not register.is_answer_to(asked):
        raise DecodeError("it does not hold the page that was asked for")
    return register


def read_request(
    carrier: Carrier,
    register: R,
    size: int,
    address: Address,
    *,
    earlier: bytes = b"",
    optional: bool = False,
    repeatable: bool = True,
) -> Request[R]:
    """Build the request for a register. For the plain carrier, it is for the block after the `earlier` ones."""
    kind: Any = type(register)  # mypy takes record classes for unhashable
    operation, modifier, data = _prepared(carrier, kind, register.bits, size, earlier, optional, repeatable)
    return Request(operation, address, modifier, data)


@lru_cache(maxsize=4096)
def _prepared(
    carrier: Carrier, kind: type[Register], bits: int, size: int, earlier: bytes, optional: bool, repeatable: bool
) -> tuple[Operation[Any], int, bytes]:
    """Build a question, once: a sweep asks every device the same ones."""
    register = kind.from_bits(bits)
    require_pure_read(kind.REGISTER_ID, bytes(register))
    frame, mgmt_class = (Smp, MgmtClass.SUBN) if carrier == "smp" else (VendorMad, MgmtClass.VENDOR)
    if carrier == "plain":
        method, attribute_id, modifier = Method.GET, PlainRegister.ATTRIBUTE_ID, kind.REGISTER_ID
        # Every block's request repeats the register's first block, which has the index fields.
        data = bytes(PlainRegister(block=len(earlier) // BLOCK)) + bytes(register)[:BLOCK]
        size = min(size, len(earlier) + BLOCK)
        decode = partial(_register, register, earlier, size, data_offset(frame) + PlainRegister.SIZE)
    else:
        method, attribute_id, modifier = Method.SET, REGISTER_TLVS, 0
        data = RegisterTlvs.reading(register, size, mgmt_class)
        decode = partial(_from_tlvs, register, size, data_offset(frame))
    operation = Operation(
        mgmt_class, method, attribute_id, kind.title(), decode, frame=frame, optional=optional, repeatable=repeatable
    )
    return operation, modifier, data


async def _with_later_blocks(asked: R, register: R, size: int, address: Address) -> R:
    for end in range(BLOCK, size, BLOCK):
        earlier = bytes(register)[:end]
        if register.is_whole_in(earlier):
            break
        register = await read_request("plain", asked, size, address, earlier=earlier)
    return register


@cache
def _fitting(whole_size: int, size: int) -> tuple[Carrier, ...]:
    """Choose carriers by size. No firmware has been seen to take a long register's start in a TLV, so not those."""
    if whole_size > BLOCK:
        return ("plain",)
    return tuple(carrier for carrier in ROOM if size <= ROOM[carrier])


def _lacks_m_key(info: PortInfo, ours: int) -> bool:
    if info.m_key:
        return info.m_key != ours
    return info.m_key_protect_bits == _KEY_HIDDEN


class Registers:
    """Reads one device's registers. A carrier that is silent or refused before it has worked is not tried again."""

    def __init__(self, survey: Survey, endpoint: Port) -> None:
        self._survey, self._endpoint = survey, endpoint
        self._addresses: dict[Carrier, Address] = {"smp": endpoint.address}
        self._proven: set[Carrier] = set()
        self._has_given: set[tuple[Carrier, type[Register]]] = set()
        self._lost: dict[Carrier, MadError] = {}
        """Why a carrier that the device may well have is out of our reach."""
        self._vendor_class_answers = False
        self.sent_at = 0.0
        """When the last register that was read was asked for, on the engine's clock."""
        self.last_used: tuple[Carrier, Address] = ("smp", endpoint.address)
        """How that register came."""
        self.facts: DeviceFacts | None = None
        """From `general_info`."""
        self.started_at: float | None = None
        """When the device last started, on the engine's clock, if it gives its uptime."""

    async def general_info(self) -> GeneralInfo | None:
        """Find the vendor class's address, and whether the device has the plain carrier. Call it first."""
        try:
            address = self._addresses["tlv"] = await general_address(self._survey, self._endpoint)
        except UnaddressedError as error:
            self._lost["tlv"] = error
            return None
        request = Request(getter(GeneralInfo, optional=True), address)
        try:
            info = await request
        except BusyError:
            raise
        except RefusedError:
            self._vendor_class_answers = True
            return None
        except NoAnswerError as error:
            self._lost["plain"] = error
            return None
        self._vendor_class_answers = True
        self.facts = info.facts
        if uptime := self.facts.uptime:
            self.started_at = request.sent_at - uptime
        if info.register_access:
            self._addresses["plain"] = address
        return info

    @property
    def room(self) -> int:
        return max((ROOM[carrier] for carrier in self._addresses), default=0)

    @property
    def silence(self) -> MadError | None:
        """The error, if the vendor class has not answered, as with a wrong VS_Key."""
        return self._lost.get("plain")

    @property
    def answered(self) -> bool:
        return bool(self._proven)

    async def read(self, register: R, size: int = 0, *, doubtful: bool = False) -> R:
        """The register that has these index fields, or its first `size` bytes. No block is read in vain.

        UnsupportedError means that the device said that it has no such register. Silence never does.
        A `doubtful` one, which firmware may ignore, is asked once by each carrier, and its silence counts against none.
        """
        register = register.question()
        size = size or register.SIZE
        fitting = _fitting(register.SIZE, size)
        errors: list[MadError] = []
        for carrier in fitting:
            if carrier not in self._addresses:
                continue
            try:
                value = await self._read_by(carrier, register, size, doubtful=doubtful)
            except MadError as error:
                if carrier in self._addresses:
                    errors.append(error)
                if isinstance(error, UnsupportedError) and (carrier, type(register)) in self._has_given:
                    break  # it is the index that is refused, and another carrier would refuse it too
            else:
                self._has_given.add((carrier, type(register)))
                return value
        # What a working carrier said counts for more than why another does not work.
        errors.sort(key=lambda error: isinstance(error, UnsupportedError))
        errors += [self._lost[carrier] for carrier in fitting if carrier in self._lost]
        errors.append(NoCarrierError("no carrier that the device has can hold it"))
        first = errors[0]
        raise type(first)(first.reason, attribute=register.title(), target=first.target, status=first.status)

    async def _read_by(self, carrier: Carrier, register: R, size: int, *, doubtful: bool) -> R:
        untried = carrier not in self._proven
        if untried and carrier == "smp":
            await self._check_m_key()
        # A Set that may be breaking a key is sent once.
        repeatable = not untried or (carrier != "smp" and self._vendor_class_answers)
        address = self._addresses[carrier]
        request = read_request(
            carrier, register, size, address, optional=untried or doubtful, repeatable=repeatable and not doubtful
        )
        try:
            value = await request
        except UnsupportedError:
            self._proven.add(carrier)
            raise
        except MadError as error:
            if carrier == "plain" and error.status in _PLAIN_ABSENT:
                self._proven.add(carrier)
                raise UnsupportedError(error.reason, target=error.target) from None
            if doubtful:
                raise
            if untried and isinstance(error, NoAnswerError | NotSentError):
                self._lose(carrier, error)
            elif untried and (isinstance(error, NoCarrierError) or is_unsupported(error.status)):
                del self._addresses[carrier]
            raise
        self._proven.add(carrier)
        self.sent_at, self.last_used = request.sent_at, (carrier, address)
        return await _with_later_blocks(register, value, size, address) if size > BLOCK else value

    async def _check_m_key(self) -> None:
        """Raise unless we have the port's M_Key. PortInfo is read anew, since one from a snapshot has lost its key."""
        address = self._addresses["smp"]
        try:
            info = await get(PortInfo, address, self._endpoint.number)
            if _lacks_m_key(info, self._survey.keys.get(MgmtClass.SUBN, address.guid)):
                raise NotSentError("it needs the port's M_Key", target=str(address))
        except MadError as error:
            self._lose("smp", error)
            raise

    def _lose(self, carrier: Carrier, error: MadError) -> None:
        del self._addresses[carrier]
        self._lost[carrier] = error


async def read_one(survey: Survey, endpoint: Port, register: R) -> R:
    if not has_registers(endpoint.node):
        raise UnsupportedError("only Mellanox devices have registers", target=str(endpoint.node))
    registers = Registers(survey, endpoint)
    await registers.general_info()
    try:
        return await registers.read(register)
    except NoCarrierError as error:
        raise UnsupportedError(error.reason, attribute=error.attribute, target=str(endpoint.node)) from None
