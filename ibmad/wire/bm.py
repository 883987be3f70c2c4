"""Baseboard Management (class 0x05). docs/baseboard.md says where each layout comes from."""

from __future__ import annotations

from enum import StrEnum

from ibmad.wire.codes import Code
from ibmad.wire.fields import coded, flag, hexed, raw, reserved, secret, uint
from ibmad.wire.mad import Attribute, MgmtClass

MANAGER = 0xFE
MODULE_MANAGEMENT_ENTITY = 0xE0
MODULE_VPD = 0xA0
CHASSIS_VPD = 0xA8
VPD_SPACE = 0x10000


class Dialect(StrEnum):
    """The two incompatible ways to ask for VPD."""

    IBIS = "ibis"
    """Get and Set, as IBIS sends them; errors come in the MAD's status."""
    IBA = "iba"
    """Send both ways, as the specification has it; errors come in a status byte."""


MOST_READ = {Dialect.IBIS: 96, Dialect.IBA: 39}
MOST_WRITTEN = {Dialect.IBIS: 96, Dialect.IBA: 35}


class BmStatus(Code):
    OK = 0x00
    UNSPECIFIED_ERROR = 0x01
    CME_BUSY = 0x02
    MME_BUSY = 0x03
    COMMAND_NOT_SUPPORTED = 0x04
    BAD_PARAMETER = 0x05
    WRITE_PROTECTED = 0x40
    NOT_ACKNOWLEDGED = 0x41
    BUS_ERROR = 0x42
    DEVICE_BUSY = 0x43
    NO_SUCH_DEVICE = 0x44
    OFFSET_OUT_OF_RANGE = 0x45
    BYTE_COUNT_OUT_OF_RANGE = 0x46

    @property
    def is_busy(self) -> bool:
        return self in (BmStatus.CME_BUSY, BmStatus.MME_BUSY, BmStatus.DEVICE_BUSY)

    @property
    def words(self) -> str:
        words = self.name.lower().replace("_", " ").replace("write ", "write-") if self.known else "refused"
        return f"{words} (baseboard status {self.value:#04x})"


class BmAttribute(Attribute):
    MGMT_CLASS = MgmtClass.BM


class BmCommand(BmAttribute, size=4):
    sequence: int = uint(16)
    source_device: int = hexed(8)
    parm_count: int = uint(8)


class VpdAccess(BmCommand, size=192):
    """A request in either dialect, and the reply in IBIS's."""

    device_selector: int = hexed(8)
    num_bytes: int = uint(16)
    offset: int = hexed(16)
    data: bytes = raw(183)


class WriteVPD(VpdAccess, attribute_id=0x20):
    pass


class ReadVPD(VpdAccess, attribute_id=0x21):
    pass


class SendReply(BmCommand, size=192):
    """The reply to any Send. `parm_count` counts the status byte too."""

    status: BmStatus = coded(8, BmStatus)
    data: bytes = raw(187)


class BKeyInfo(BmAttribute, size=14, attribute_id=0x10):
    b_key: int = secret()
    protect: bool = flag()
    _1 = reserved(15)
    lease_period: int = uint(16)
    """In seconds; 0 never expires."""
    violations: int = uint(16)


class GetModuleStatus(BmCommand, attribute_id=0x2B):
    """No source gives the bits of its reply."""
