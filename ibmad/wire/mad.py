"""What all management classes share: the header, the frames, statuses and ClassPortInfo (IBA 13.4)."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, cast

from ibmad.wire.codes import Code
from ibmad.wire.fields import coded, converted, flag, hexed, raw, reserved, secret, uint
from ibmad.wire.record import Record

if TYPE_CHECKING:
    from ibmad.wire.addressing import Gid

MAD_SIZE = 256
PERMISSIVE_LID = 0xFFFF
MAX_UNICAST_LID = 0xBFFF
MAX_HOPS = 63
GSI_Q_KEY = 0x80010000


def is_unicast(lid: int) -> bool:
    """0 and 65535 both mean that a port has no LID yet."""
    return 0 < lid <= MAX_UNICAST_LID


class MgmtClass(Code):
    SUBN = 0x01
    SUBN_ADM = 0x03
    PERF = 0x04
    BM = 0x05
    DEV_MGT = 0x06
    COM_MGT = 0x07
    SNMP = 0x08
    VENDOR = 0x0A
    DEV_ADM = 0x10
    BOOT_MGT = 0x11
    BIS = 0x12
    CONGESTION = 0x21
    SUBN_DIRECTED = 0x81

    @property
    def is_subnet_management(self) -> bool:
        return self in (MgmtClass.SUBN, MgmtClass.SUBN_DIRECTED)

    @property
    def is_vendor(self) -> bool:
        return 0x09 <= self <= 0x0F or self.has_oui

    @property
    def has_oui(self) -> bool:
        return 0x30 <= self <= 0x4F

    @property
    def uses_rmpp(self) -> bool:
        return self.has_oui or self in (
            MgmtClass.SUBN_ADM,
            MgmtClass.DEV_MGT,
            MgmtClass.DEV_ADM,
            MgmtClass.BIS,
        )

    @property
    def version(self) -> int:
        return 2 if self in (MgmtClass.SUBN_ADM, MgmtClass.COM_MGT, MgmtClass.CONGESTION) else 1


class Method(Code):
    GET = 0x01
    SET = 0x02
    SEND = 0x03
    TRAP = 0x05
    REPORT = 0x06
    TRAP_REPRESS = 0x07
    GET_TABLE = 0x12
    GET_TRACE_TABLE = 0x13
    GET_MULTI = 0x14
    DELETE = 0x15
    GET_RESP = 0x81
    REPORT_RESP = 0x86
    GET_TABLE_RESP = 0x92
    GET_MULTI_RESP = 0x94
    DELETE_RESP = 0x95


RESPONSE_BIT = 0x80
DIRECTION_BIT = 0x8000


class Status(Code):
    """The low byte of a MAD's status. The high byte belongs to the class."""

    OK = 0x00
    BUSY = 0x01
    REDIRECT = 0x02
    BAD_VERSION = 0x04
    METHOD_UNSUPPORTED = 0x08
    ATTRIBUTE_UNSUPPORTED = 0x0C
    INVALID_VALUE = 0x1C


_STATUS_WORDS = {
    0x04: "the class or its version is not supported",
    0x08: "the method is not supported",
    0x0C: "the attribute is not supported",
    0x1C: "a field or the modifier has an invalid value",
}
_SA_STATUS_WORDS = {
    1: "the SA is out of resources",
    2: "the SA calls the request invalid (some records need the SA key)",
    3: "no record matches",
    4: "more than one record matches",
    5: "the GID is invalid",
    6: "too few fields were given",
    7: "the SA denied the request",
    8: "the SA suggests another priority",
}


_DM_STATUS_WORDS = {1: "the controller does not respond", 2: "it has no service entries", 0x80: "the controller failed"}
_CLASS_STATUS_WORDS: dict[int, dict[int, str]] = {
    MgmtClass.SUBN_ADM: _SA_STATUS_WORDS,
    MgmtClass.DEV_MGT: _DM_STATUS_WORDS,
}


def status_words(mgmt_class: int, status: int) -> str:
    words = _STATUS_WORDS.get(status & 0x1C) or _CLASS_STATUS_WORDS.get(mgmt_class, {}).get(status >> 8)
    return f"{words or 'refused'} (status {status:#06x})"


def is_unsupported(status: int) -> bool:
    return status in (Status.BAD_VERSION, Status.METHOD_UNSUPPORTED, Status.ATTRIBUTE_UNSUPPORTED)


class MadHeader(Record, size=24):
    base_version: int = uint(8)
    mgmt_class: MgmtClass = coded(8, MgmtClass)
    class_version: int = uint(8)
    method: Method = coded(8, Method)
    status: int = hexed(16)
    class_specific: int = hexed(16)
    transaction_id: int = hexed(64)
    attribute_id: int = hexed(16)
    _1 = reserved(16)
    attribute_modifier: int = hexed(32)

    @property
    def is_response(self) -> bool:
        """Baseboard Management answers a Send with a Send, and marks it in the modifier."""
        if self.mgmt_class == MgmtClass.BM and self.method == Method.SEND:
            return bool(self.attribute_modifier & 1)
        return bool(self.method & RESPONSE_BIT) or self.method == Method.TRAP_REPRESS


class Frame(MadHeader, size=256):
    """A LID-routed SMP, or a PerfMgt, BM, device or congestion MAD. `key` is the class's own."""

    key: int = secret()
    _2 = reserved(256)
    data: bytes = raw(192)


class Smp(MadHeader, size=256):
    key: int = secret(label="Mkey")
    _2 = reserved(256)
    data: bytes = raw(64)
    _3 = reserved(1024)


class DirectedSmp(Record, size=256):
    base_version: int = uint(8)
    mgmt_class: MgmtClass = coded(8, MgmtClass)
    class_version: int = uint(8)
    method: Method = coded(8, Method)
    direction: bool = flag()
    status: int = hexed(15)
    hop_pointer: int = uint(8)
    hop_count: int = uint(8)
    transaction_id: int = hexed(64)
    attribute_id: int = hexed(16)
    _1 = reserved(16)
    attribute_modifier: int = hexed(32)
    key: int = secret(label="Mkey")
    dr_slid: int = uint(16)
    dr_dlid: int = uint(16)
    _2 = reserved(224)
    data: bytes = raw(64)
    initial_path: bytes = raw(64)
    return_path: bytes = raw(64)


def data_offset(frame: type[Record]) -> int:
    return frame.FIELDS["data"].offset // 8


class Attribute(Record):
    """A record that a MAD carries. Each class has a base that sets MGMT_CLASS and FRAME."""

    MGMT_CLASS: ClassVar[MgmtClass]
    """The management class whose MADs carry it."""
    FRAME: ClassVar[type[Record]] = Frame
    """@private The layout of those MADs."""
    ATTRIBUTE_ID: ClassVar[int] = 0
    """Its id in that class."""
    MODIFIER: ClassVar[str] = ""
    """What the attribute modifier selects."""
    DEFAULT_MODIFIER: ClassVar[int] = 0
    """The attribute modifier that is sent if none is given."""

    def __init_subclass__(cls, *, size: int = 0, attribute_id: int = 0) -> None:
        super().__init_subclass__(size=size)
        cls.ATTRIBUTE_ID = attribute_id

    def details(self, mgmt_class: int) -> Record | None:
        """For an attribute whose later bytes have a layout that depends on its earlier ones."""
        return None


def _read_gid(bits: int) -> Gid:
    from ibmad.wire.addressing import Gid  # off the start-up path

    return Gid(bits)


def _gid() -> Gid:
    """`addressing.gid`, which is loaded only once a GID is read."""
    return cast("Gid", converted(128, "", "gid", _read_gid, int))


class ClassPortInfo(Attribute, size=72, attribute_id=0x01):
    """Every class but subnet management has it."""

    base_version: int = uint(8)
    class_version: int = uint(8)
    capability_mask: int = hexed(16)
    capability_mask2: int = hexed(27)
    resp_time_value: int = uint(5, "RespTimeVal")
    redirect_gid: Gid = _gid()
    redirect_tc: int = uint(8, "RedirectTC")
    redirect_sl: int = uint(4)
    redirect_fl: int = uint(20, "RedirectFL")
    redirect_lid: int = uint(16)
    redirect_p_key: int = hexed(16)
    _1 = reserved(8)
    redirect_qp: int = hexed(24)
    redirect_q_key: int = hexed(32)
    trap_gid: Gid = _gid()
    trap_tc: int = uint(8, "TrapTC")
    trap_sl: int = uint(4)
    trap_fl: int = uint(20, "TrapFL")
    trap_lid: int = uint(16)
    trap_p_key: int = hexed(16)
    trap_hl: int = uint(8, "TrapHL")
    trap_qp: int = hexed(24)
    trap_q_key: int = hexed(32)
