"""A MAD within an InfiniBand packet, as captures hold it."""

from __future__ import annotations

from collections.abc import Iterator

from ibmad.wire.addressing import DatagramHeader, GlobalRouteHeader, LocalRouteHeader
from ibmad.wire.mad import GSI_Q_KEY, MAD_SIZE, MgmtClass
from ibmad.wire.sa_frame import RmppFlags, RmppHeader, RmppType, SaHeader

UD_SEND_ONLY = 0x64
_LOCAL, _GLOBAL = 2, 3
_ICRC, _VCRC = 4, 2


def wrap(mad: bytes, slid: int, dlid: int, sl: int = 0) -> bytes:
    """umad does not show the headers, so they are made up from what is known. The checksums are zero."""
    is_smp = MgmtClass(mad[1]).is_subnet_management
    words = (LocalRouteHeader.SIZE + DatagramHeader.SIZE + MAD_SIZE + _ICRC) // 4
    route = LocalRouteHeader(vl=15 * is_smp, sl=sl, next_header=_LOCAL, dlid=dlid, packet_length=words, slid=slid)
    qp, q_key = (0, 0) if is_smp else (1, GSI_Q_KEY)
    datagram = DatagramHeader(op_code=UD_SEND_ONLY, p_key=0xFFFF, destination_qp=qp, q_key=q_key, source_qp=qp)
    return bytes(route) + bytes(datagram) + mad.ljust(MAD_SIZE + _ICRC + _VCRC, b"\0")


def unwrap(packet: bytes) -> bytes | None:
    """The MAD in a packet, if it holds one."""
    if len(packet) < LocalRouteHeader.SIZE:
        return None
    next_header = LocalRouteHeader.parse(packet).next_header
    start = LocalRouteHeader.SIZE + GlobalRouteHeader.SIZE * (next_header == _GLOBAL)
    return unwrap_datagram(packet[start:]) if next_header in (_LOCAL, _GLOBAL) else None


def unwrap_datagram(payload: bytes) -> bytes | None:
    if len(payload) < DatagramHeader.SIZE:
        return None
    header = DatagramHeader.parse(payload)
    is_mad = header.op_code == UD_SEND_ONLY and header.destination_qp <= 1
    return payload[DatagramHeader.SIZE :][:MAD_SIZE] if is_mad else None


def segments(mad: bytes) -> Iterator[bytes]:
    """An SA table that the kernel put together, as the RMPP segments that it came in."""
    if mad[1] != MgmtClass.SUBN_ADM or len(mad) < SaHeader.SIZE or not SaHeader.parse(mad).rmpp_flags:
        yield mad
        return
    header, room, overhead = SaHeader.parse(mad), MAD_SIZE - SaHeader.SIZE, SaHeader.SIZE - RmppHeader.SIZE
    pieces = [mad[at : at + room] for at in range(SaHeader.SIZE, len(mad), room)] or [b""]
    for number, piece in enumerate(pieces, 1):
        flags, length = RmppFlags.ACTIVE, 0
        if number == len(pieces):
            flags, length = flags | RmppFlags.LAST, overhead + len(piece)
        if number == 1:
            flags, length = flags | RmppFlags.FIRST, sum(overhead + len(each) for each in pieces)
        fields = {"rmpp_flags": flags, "segment_number": number, "payload_length": length}
        yield bytes(header.replace(rmpp_version=1, rmpp_type=RmppType.DATA, **fields)) + piece
