"""Captures. dpkt handles the pcap and pcapng containers; InfiniBand packets sit in ERF records within them."""

from __future__ import annotations

import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO

import dpkt
import dpkt.pcapng

from ibmad.errors import DecodeError, FileError, InputError
from ibmad.formats.files import MIB, FilePath, atomic_file, read_at_most
from ibmad.transport import Address, LocalPort, Transport, Undelivered
from ibmad.wire.decode import without_keys
from ibmad.wire.mad import PERMISSIVE_LID, MadHeader, Method
from ibmad.wire.packet import segments, unwrap, unwrap_datagram, wrap

ETHERNET, ERF, INFINIBAND = 1, 197, 247
ROCE_PORT = 4791
_PCAPNG = "0a0d0d0a"
_MAGICS = ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", _PCAPNG)
_ERF_INFINIBAND, _ERF_EXTENDED, _ERF_VARYING_LENGTH = 21, 0x80, 0x04
_ERF_TIME = struct.Struct("<Q")
_ERF_REST = struct.Struct(">BBHHH")
_ERF_SIZE = _ERF_TIME.size + _ERF_REST.size
HEAD_SIZE = _ERF_SIZE + 1
"""So many bytes tell a capture from text."""
LONGEST_BLOCK = 4 * MIB
"""A longer packet or block is a damaged length, which must not decide how much memory is taken."""


def is_capture(data: bytes) -> bool:
    return data[:4].hex() in _MAGICS


def is_bare_erf(data: bytes) -> bool:
    return len(data) > _ERF_SIZE and data[_ERF_TIME.size] & ~_ERF_EXTENDED == _ERF_INFINIBAND and 0 in data[:_ERF_SIZE]


def read_capture(file: BinaryIO, head: bytes = b"") -> Iterator[tuple[int, bytes]]:
    """Each MAD with its packet's number. Raises DecodeError, after the good ones, if the file is damaged.

    `head` is what has been read from the file already, since a pipe cannot go back.
    """
    head = head or read_at_most(file, HEAD_SIZE)
    whole = _Watched(head, file)
    packets = _contained(whole, head) if is_capture(head) else ((ERF, record) for record in _erf_records(whole))
    for number, (link_type, packet) in enumerate(packets, 1):
        if (mad := _UNWRAP[link_type](packet)) is not None:
            yield number, mad


class _Watched:
    """dpkt takes a file that ends within a packet for a shorter packet."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = head, rest
        self.cut = False

    def read(self, size: int) -> bytes:
        if not 0 <= size <= LONGEST_BLOCK:
            raise DecodeError("the capture is damaged or cut short")
        data, self._head = self._head[:size], self._head[size:]
        # An unbuffered pipe gives only what it holds at the moment.
        while len(data) < size and (more := self._rest.read(size - len(data))):
            data += more
        self.cut |= 0 < len(data) < size
        return data


def _contained(file: _Watched, head: bytes) -> Iterator[tuple[int, bytes]]:
    container = dpkt.pcapng if head[:4].hex() == _PCAPNG else dpkt.pcap
    try:
        reader = container.Reader(file)
        link_type = reader.datalink()
        packets = reader if link_type in _UNWRAP else ()  # another type is refused below
        for _, packet in packets:
            if file.cut or not packet:
                raise DecodeError("the capture is cut short")
            yield link_type, packet
    except (dpkt.Error, ValueError, struct.error, IndexError, ArithmeticError) as error:
        raise DecodeError(f"the capture is damaged or cut short ({error})") from None
    if link_type not in _UNWRAP:
        raise InputError(f"the capture's link type is {link_type}, not InfiniBand, ERF or Ethernet")
    if file.cut:
        raise DecodeError("the capture is cut short")


def _erf_records(file: _Watched) -> Iterator[bytes]:
    while header := file.read(_ERF_SIZE):
        length = 0 if file.cut else _ERF_REST.unpack_from(header, _ERF_TIME.size)[2]
        record = header + file.read(length - _ERF_SIZE)
        if len(record) < length:
            raise DecodeError("the capture is damaged or cut short")
        yield record


def _from_erf(record: bytes) -> bytes | None:
    if len(record) < _ERF_SIZE or record[_ERF_TIME.size] & ~_ERF_EXTENDED != _ERF_INFINIBAND:
        return None
    at, more = _ERF_SIZE, record[_ERF_TIME.size] & _ERF_EXTENDED
    while more and at < len(record):
        at, more = at + 8, record[at] & _ERF_EXTENDED
    return unwrap(record[at:])


def _from_ethernet(frame: bytes) -> bytes | None:
    try:
        udp = getattr(dpkt.ethernet.Ethernet(frame).data, "data", None)
    except (dpkt.Error, IndexError, AttributeError, RecursionError):
        return None
    return unwrap_datagram(bytes(udp.data)) if isinstance(udp, dpkt.udp.UDP) and udp.dport == ROCE_PORT else None


_UNWRAP = {ERF: _from_erf, INFINIBAND: unwrap, ETHERNET: _from_ethernet}


class CaptureFile:
    """One capture, which may outlast several connections. It is begun by the first, and is in place once closed."""

    def __init__(self, path: FilePath, *, show_keys: bool = False) -> None:
        self.path = path
        """The pcap file that it writes."""
        self._show_keys = show_keys
        self._writer: dpkt.pcap.Writer | None = None
        self._cleanup = ExitStack()

    def recording(self, transport: Transport) -> Capture:
        """@private A transport that writes each of its MADs here."""
        if self._writer is None:
            file = self._cleanup.enter_context(atomic_file(self.path, private=self._show_keys))
            self._writer = dpkt.pcap.Writer(file, snaplen=0xFFFF, linktype=ERF)
        return Capture(transport, self._writer, show_keys=self._show_keys)

    def close(self) -> None:
        """Finish the file, and put it in place."""
        self._cleanup.close()


class Capture:
    """A transport that records what passes through another."""

    def __init__(self, inner: Transport, writer: dpkt.pcap.Writer, *, show_keys: bool = False) -> None:
        self._inner, self._writer, self._show_keys = inner, writer, show_keys
        self._epoch = time.time() - inner.now()
        self._peers: dict[bytes, Address] = {}
        self._lid = inner.local_port.lid

    @property
    def local_port(self) -> LocalPort:
        return self._inner.local_port

    def now(self) -> float:
        return self._inner.now()

    def send(self, address: Address, mad: bytes, timeout_ms: int) -> None:
        self._inner.send(address, mad, timeout_ms)
        self._peers[mad[12:16]] = address
        self._record(mad, address, outward=True)

    def receive(self, wait_ms: int) -> bytes | None:
        mad = self._inner.receive(wait_ms)
        if mad is not None and len(mad) >= MadHeader.SIZE and mad[3] == Method.REPORT:
            self._record(mad, Address(self.local_port.sm_lid), outward=False)
        elif mad is not None:
            address = self._peers.pop(mad[12:16], Address(0))
            if type(mad) is not Undelivered and len(mad) >= MadHeader.SIZE:
                self._record(mad, address, outward=False)
        return mad

    def listen(self, *, on: bool = True) -> None:
        self._inner.listen(on=on)

    def _record(self, mad: bytes, peer: Address, *, outward: bool) -> None:
        seconds, own = self._epoch + self.now(), PERMISSIVE_LID if peer.route else self._lid
        for segment in segments(mad if self._show_keys else without_keys(mad)):
            packet = wrap(segment, *((own, peer.lid) if outward else (peer.lid, own)), peer.sl)
            rest = _ERF_REST.pack(_ERF_INFINIBAND, _ERF_VARYING_LENGTH, _ERF_SIZE + len(packet), 0, len(packet))
            try:
                self._writer.writepkt(_ERF_TIME.pack(int(seconds * 2**32)) + rest + packet, seconds)
            except OSError as error:
                raise FileError(f"cannot write the capture: {error.strerror}") from None

    def close(self) -> None:
        self._inner.close()
