"""Mellanox's vendor class (0x0A), and the framing of its registers."""

from __future__ import annotations

from typing import Any

from ibmad.errors import InputError
from ibmad.wire.codes import Code
from ibmad.wire.fields import coded, flag, hexed, raw, reserved, secret, uint
from ibmad.wire.mad import Attribute, MadHeader, MgmtClass
from ibmad.wire.record import nested
from ibmad.wire.registers import DeviceFacts, Register

REGISTER_TLVS = 0xFF52
"""The attribute id, in an SMP and in the vendor class."""
BLOCK = 220
"""PlainRegister cuts a register into blocks of this many bytes."""
_READ = 1
_OPERATION_TLV, _REGISTER_TLV = 1, 3


class TlvStatus(Code):
    OK = 0
    BUSY = 1
    VERSION_NOT_SUPPORTED = 2
    UNKNOWN_TLV = 3
    REGISTER_NOT_SUPPORTED = 4
    CLASS_NOT_SUPPORTED = 5
    METHOD_NOT_SUPPORTED = 6
    BAD_PARAMETER = 7
    NO_RESOURCE = 8
    RECEIPT_ACKNOWLEDGED = 9
    REGISTER_TOO_SHORT = 0x24
    INTERNAL_ERROR = 0x70


class VendorMad(MadHeader, size=256):
    key: int = secret(label="VS_Key")
    data: bytes = raw(224)


class VendorAttribute(Attribute):
    MGMT_CLASS = MgmtClass.VENDOR
    FRAME = VendorMad


class GeneralInfo(VendorAttribute, size=132, attribute_id=0x17):
    facts: DeviceFacts = nested(DeviceFacts)
    _1 = reserved(48 * 8 + 11)
    register_access: bool = flag()
    """Whether this class carries registers."""
    _2 = reserved(20)


class PlainRegister(VendorAttribute, size=4, attribute_id=0x51):
    """A register follows. The modifier holds its id, and Get reads it."""

    block: int = uint(16)
    _1 = reserved(16)


class RegisterTlvs(VendorAttribute, size=20, attribute_id=REGISTER_TLVS):
    """A register follows. The MAD's method is Set even for a read, so `operation` alone keeps it from writing."""

    operation_tlv_type: int = uint(5)
    operation_tlv_length: int = uint(11)
    directed: bool = flag()
    status: TlvStatus = coded(7, TlvStatus)
    _1 = reserved(8)
    register_id: int = hexed(16)
    response: bool = flag()
    operation: int = uint(7)
    tlv_class: int = hexed(8)
    tlv_transaction_id: int = hexed(64)
    register_tlv_type: int = uint(5)
    register_tlv_length: int = uint(11)
    _2 = reserved(16)

    @classmethod
    def _written(cls, bits: int, values: dict[str, Any]) -> int:
        bits = super()._written(bits, values)
        if cls.from_bits(bits).operation != _READ:
            raise InputError("ibmad only reads registers")
        return bits

    @classmethod
    def reading(cls, register: Register, size: int, mgmt_class: MgmtClass) -> bytes:
        """The request for the first `size` bytes of a register whose index fields are filled in."""
        tlvs = cls(
            operation_tlv_type=_OPERATION_TLV,
            operation_tlv_length=4,
            register_id=register.REGISTER_ID,
            operation=_READ,
            tlv_class=mgmt_class,
            register_tlv_type=_REGISTER_TLV,
            register_tlv_length=1 + size // 4,
        )
        return bytes(tlvs) + bytes(register)[:size]

    @property
    def register_size(self) -> int:
        return max(self.register_tlv_length - 1, 0) * 4
