"""Reads a device's registers over whichever of the three carriers it has."""

from __future__ import annotations

from functools import partial
from typing import Literal, TypeVar

from ibmad.engine.request import Operation, Request, getter
from ibmad.errors import BusyError, DecodeError, MadError, NoAnswerError, NotSentError, RefusedError, UnsupportedError
from ibmad.fabric.model import Node, Port
from ibmad.fabric.perf import routed_address
from ibmad.fabric.survey import Survey
from ibmad.transport import Address
from ibmad.wire.mad import Method, MgmtClass, Smp, data_offset, is_unsupported
from ibmad.wire.registers import Register
from ibmad.wire.smp import MELLANOX
from ibmad.wire.vendor import REGISTER_TLVS, GeneralInfo, PlainRegister, RegisterTlvs, TlvStatus, VendorMad

R = TypeVar("R", bound=Register)
Carrier = Literal["smp", "tlv", "plain"]

ROOM: dict[Carrier, int] = {"smp": 44, "tlv": 204, "plain": 220}
"""Register bytes in one MAD, in the order that the carriers are tried."""
_NO_SUCH_REGISTER = 0x14
_BAD_PARAMETER = 0x1C
_ABSENT = (TlvStatus.REGISTER_NOT_SUPPORTED, TlvStatus.BAD_PARAMETER, TlvStatus.REGISTER_TOO_SHORT)
_MELLANOX_SWITCHES = (0xBD36, 0xC738, 0xCB20, 0xCF08, 0xD2F0, 0xD2F2, 0xD2F4)


def is_mellanox(node: Node) -> bool:
    """These MADs carry no vendor id, and some use Set: another vendor's device could take them for anything.

    Simulators give vendor 0, and some switches are sold under their reseller's id.
    """
    return node.vendor_id in (MELLANOX, 0) or (node.is_switch and node.device_id in _MELLANOX_SWITCHES)


def _from_tlvs(kind: type[R], size: int, start: int, mad: bytes) -> R:
    tlvs = RegisterTlvs.parse(mad, start)
    if tlvs.status != TlvStatus.OK:
        error = (
            BusyError if tlvs.status == TlvStatus.BUSY else UnsupportedError if tlvs.status in _ABSENT else RefusedError
        )
        raise error(f"{tlvs.status.name.lower().replace('_', ' ')} (register status {tlvs.status.value:#04x})")
    if tlvs.register_id != kind.REGISTER_ID or not tlvs.response:
        raise DecodeError("it does not hold the register that was asked for")
    return _register(kind, size, start + RegisterTlvs.SIZE, mad)


def _register(kind: type[R], size: int, start: int, mad: bytes) -> R:
    if len(mad) < start + size:
        raise DecodeError(f"it has {max(len(mad) - start, 0)} of the register's {size} bytes")
    return kind.parse(mad[start : start + size].ljust(kind.SIZE, b"\0"))


def read_request(carrier: Carrier, register: R, size: int, address: Address, *, optional: bool = False) -> Request[R]:
    kind = type(register)
    frame, mgmt_class = (Smp, MgmtClass.SUBN) if carrier == "smp" else (VendorMad, MgmtClass.VENDOR)
    if carrier == "plain":
        method, attribute_id, modifier = Method.GET, PlainRegister.ATTRIBUTE_ID, kind.REGISTER_ID
        data = bytes(PlainRegister()) + bytes(register)
        decode = partial(_register, kind, size, data_offset(frame) + PlainRegister.SIZE)
    else:
        method, attribute_id, modifier = Method.SET, REGISTER_TLVS, 0
        data = RegisterTlvs.reading(register, size, mgmt_class)
        decode = partial(_from_tlvs, kind, size, data_offset(frame))
    operation = Operation(mgmt_class, method, attribute_id, kind.__name__, decode, frame=frame, optional=optional)
    return Request(operation, address, modifier, data)


class Registers:
    """One device's. A carrier that fails before it has ever worked is not tried again."""

    def __init__(self, smp: Address, routed: Address | None) -> None:
        self._addresses: dict[Carrier, Address] = {"smp": smp}
        self._routed = routed
        self._proven: set[Carrier] = set()

    async def general_info(self) -> GeneralInfo | None:
        """Ask it first: it says whether the vendor class carries registers."""
        if self._routed is None:
            return None
        try:
            info = await Request(getter(GeneralInfo, optional=True), self._routed)
        except (NoAnswerError, RefusedError) as error:
            if isinstance(error, BusyError):
                raise
            return None
        if info.register_access:
            self._addresses |= {"tlv": self._routed, "plain": self._routed}
        return info

    @property
    def room(self) -> int:
        return max((ROOM[carrier] for carrier in self._addresses), default=0)

    @property
    def answered(self) -> bool:
        return bool(self._proven)

    async def read(self, register: R, size: int = 0) -> R:
        """The register that has these index fields, or its first `size` bytes."""
        size = size or register.SIZE
        last: MadError | None = None
        for carrier in ROOM:
            if size > ROOM[carrier] or carrier not in self._addresses:
                continue
            untried = carrier not in self._proven
            try:
                value = await read_request(carrier, register, size, self._addresses[carrier], optional=untried)
            except UnsupportedError:
                self._proven.add(carrier)
                raise
            except MadError as error:
                if carrier == "plain" and error.status in (_NO_SUCH_REGISTER, _BAD_PARAMETER):
                    raise UnsupportedError(error.reason, attribute=error.attribute, target=error.target) from None
                if not untried or not (isinstance(error, NoAnswerError | NotSentError) or is_unsupported(error.status)):
                    raise
                self._addresses.pop(carrier, None)
                # Silence on a carrier that the device has offered is no lack of support.
                if isinstance(error, NoAnswerError) and carrier != "smp":
                    last = error
            else:
                self._proven.add(carrier)
                return value
        raise last or UnsupportedError("no carrier that the device has can hold it", attribute=type(register).__name__)


async def read_one(survey: Survey, endpoint: Port, register: R) -> R:
    if not is_mellanox(endpoint.node):
        raise UnsupportedError("only Mellanox devices have registers", target=str(endpoint.node))
    registers = Registers(endpoint.address, routed_address(survey, endpoint))
    await registers.general_info()
    return await registers.read(register)
