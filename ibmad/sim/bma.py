"""The simulated baseboard management agent."""

from __future__ import annotations

from ibmad.sim.exchange import DATA, Exchange
from ibmad.sim.hardware import SimBaseboard
from ibmad.wire.bm import (
    MODULE_MANAGEMENT_ENTITY,
    MOST_READ,
    MOST_WRITTEN,
    BKeyInfo,
    BmCommand,
    BmStatus,
    Dialect,
    GetModuleStatus,
    ReadVPD,
    SendReply,
    VpdAccess,
    WriteVPD,
)
from ibmad.wire.mad import ClassPortInfo, Method, Status

_IBIS_ROOM = VpdAccess.FIELDS["data"].width // 8
_CAPABILITIES = 0x0300


def answer(x: Exchange) -> bytes | None:
    board = x.node.baseboard
    if board is None:
        # As Linux does for a class that nobody has registered.
        return None if x.method == Method.SEND else x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    if x.method == Method.GET and x.attribute_id == ClassPortInfo.ATTRIBUTE_ID:
        return x.reply(ClassPortInfo().replace(base_version=1, class_version=1, capability_mask=_CAPABILITIES))
    trusted = board.b_key in (0, x.key)
    about_key = x.attribute_id == BKeyInfo.ATTRIBUTE_ID
    if not trusted and not (about_key and x.method == Method.GET):
        board.violations = min(board.violations + 1, 0xFFFF)
        return None
    if about_key and x.method != Method.SEND:
        return x.reply(_key_info(x, board, trusted=trusted))
    if x.attribute_id == GetModuleStatus.ATTRIBUTE_ID and x.method == Method.SEND:
        return _send_reply(x, BmStatus.OK, bytes(5))
    dialect = Dialect.IBA if x.method == Method.SEND else Dialect.IBIS
    if x.attribute_id not in (ReadVPD.ATTRIBUTE_ID, WriteVPD.ATTRIBUTE_ID):
        if dialect is Dialect.IBA:
            return _send_reply(x, BmStatus.COMMAND_NOT_SUPPORTED)
        return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    if dialect not in board.dialects:
        return None
    access = VpdAccess.parse(x.mad, DATA)
    status, data = _access(board, access, dialect, writing=x.attribute_id == WriteVPD.ATTRIBUTE_ID)
    if dialect is Dialect.IBA:
        return _send_reply(x, status, data)
    return x.refuse(Status.INVALID_VALUE) if status else x.reply(access.replace(data=data))


def _key_info(x: Exchange, board: SimBaseboard, *, trusted: bool) -> BKeyInfo:
    if x.method == Method.SET:
        wanted = BKeyInfo.parse(x.mad, DATA)
        board.b_key, board.protect, board.lease_period = wanted.b_key, wanted.protect, wanted.lease_period
    key = board.b_key if trusted or not board.protect else 0
    return BKeyInfo(b_key=key, protect=board.protect, lease_period=board.lease_period, violations=board.violations)


def _access(board: SimBaseboard, access: VpdAccess, dialect: Dialect, *, writing: bool) -> tuple[BmStatus, bytes]:
    memory = board.devices.get(access.device_selector)
    start, end = access.offset, access.offset + access.num_bytes
    if dialect is Dialect.IBIS:
        most = _IBIS_ROOM
    elif writing:
        most = MOST_WRITTEN[dialect]
    else:
        most = MOST_READ[dialect]
    if memory is None:
        return BmStatus.NO_SUCH_DEVICE, b""
    if not 0 < access.num_bytes <= most:
        return BmStatus.BYTE_COUNT_OUT_OF_RANGE, b""
    if end > len(memory):
        return BmStatus.OFFSET_OUT_OF_RANGE, b""
    if not writing:
        return BmStatus.OK, bytes(memory[start:end])
    if board.write_protected:
        return BmStatus.WRITE_PROTECTED, b""
    memory[start:end] = access.data[: access.num_bytes]
    return BmStatus.OK, b""


def _send_reply(x: Exchange, status: BmStatus, data: bytes = b"") -> bytes:
    return x.reply(
        SendReply(
            sequence=BmCommand.parse(x.mad, DATA).sequence,
            source_device=MODULE_MANAGEMENT_ENTITY,
            parm_count=1 + len(data),
            status=status,
            data=data,
        )
    )
