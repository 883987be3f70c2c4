"""Offers a simulated fabric over ibsim's socket protocol, to any libibumad program that ibsim-run starts."""

from __future__ import annotations

import errno
import selectors
import socket
import struct
import time
from contextlib import suppress
from enum import IntEnum
from itertools import count
from typing import NamedTuple, NoReturn

from ibmad.errors import InputError
from ibmad.sim import sma
from ibmad.sim.delivery import class_of, destination, respond
from ibmad.sim.network import Network
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.wire.mad import MAD_SIZE, MadHeader, MgmtClass
from ibmad.wire.perf import PerfCapability2
from ibmad.wire.sa_frame import SOUND_BYTES, RmppFlags, SaHeader
from ibmad.wire.smp_tables import P_KEY_BLOCK, PKeyTable

MOST_CLIENTS = 256
_LONGEST_HOST = 31
"""The bytes of a node's name that the protocol has room for."""
_MAGIC = 0xDEADBEEF
_CONTROL = struct.Struct("=IIII64s")
_CLIENT_INFO = struct.Struct("=III32s")
_VENDOR = struct.Struct("=III4xQ")
_PACKET = struct.Struct(">H2xH2xIII4xQ256s")
"""Destination and source LID, destination and source QP, status, length, MAD."""


class _Ask(IntEnum):
    ERROR = 0
    CONNECT = 1
    DISCONNECT = 2
    VENDOR = 4
    NODE_INFO = 7
    PORT_INFO = 8
    SET_IS_SM = 9
    P_KEYS = 10


class _Client(NamedTuple):
    socket: socket.socket
    inbox: bytes
    port: SimPort


class Server:
    """The sockets are in Linux's abstract namespace: nothing listens on a network."""

    def __init__(self, network: Network, name: str) -> None:
        self._network, self._name = network, name
        for node in network.nodes:
            _hide_wide_events(node)
        self._clients: dict[int, _Client] = {}
        self._selector = selectors.DefaultSelector()
        self._started = time.monotonic()
        try:
            self._control = self._bind("ctl")
        except OSError as error:
            cause = "another simulator has it" if error.errno == errno.EADDRINUSE else error
            raise InputError(f"cannot use the socket name {name!r}: {cause}") from None
        self._selector.register(self._control, selectors.EVENT_READ)

    def _address(self, suffix: str) -> bytes:
        return f"\0{self._name}:{suffix}\0".encode()

    def _bind(self, suffix: str) -> socket.socket:
        made = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        made.settimeout(0.2)  # a client that stops reading must not stop the others
        try:
            made.bind(self._address(suffix))
        except OSError:
            made.close()
            raise
        return made

    def serve_forever(self) -> NoReturn:
        while True:
            for key, _ in self._selector.select():
                with suppress(OSError):
                    if key.data:
                        self._exchange(key.data)
                    else:
                        self._answer_control()

    def _answer_control(self) -> None:
        message, sender = self._control.recvfrom(_CONTROL.size + 1)
        if len(message) != _CONTROL.size or not sender:
            return
        magic, number, ask, length, data = _CONTROL.unpack(message)
        answer = self._controlled(number, ask, data) if magic == _MAGIC else None
        if answer is None:
            ask, answer = _Ask.ERROR, b""
        self._control.sendto(_CONTROL.pack(_MAGIC, number, ask, length, answer), sender)

    def _controlled(self, number: int, ask: int, data: bytes) -> bytes | None:
        if ask == _Ask.CONNECT:
            return self._connect(data)
        if (client := self._clients.get(number)) is None:
            return None
        port = client.port
        if ask == _Ask.DISCONNECT:
            self._drop(number)
        answers: dict[int, bytes] = {
            _Ask.DISCONNECT: b"",
            _Ask.SET_IS_SM: b"",
            _Ask.VENDOR: _VENDOR.pack(port.node.vendor_id, port.node.device_id, 0xA0, 1),
            _Ask.NODE_INFO: bytes(sma.node_info(port)),
            _Ask.PORT_INFO: bytes(sma.port_info(self._network, port, port.number)),
            _Ask.P_KEYS: bytes(PKeyTable(p_keys=port.p_keys[:P_KEY_BLOCK])),
        }
        return answers.get(ask)

    def _connect(self, data: bytes) -> bytes | None:
        pid, qp, is_sm, host = _CLIENT_INFO.unpack_from(data)
        for number, client in list(self._clients.items()):
            try:
                client.socket.connect(client.inbox)
            except OSError:  # it was killed
                self._drop(number)
        port = self._attachment(host.partition(b"\0")[0].decode(errors="replace"))
        if port is None or len(self._clients) >= MOST_CLIENTS:
            return None
        number = next(number for number in count() if number not in self._clients)
        self._clients[number] = client = _Client(self._bind(f"out{number}"), self._address(f"in{pid}"), port)
        self._selector.register(client.socket, selectors.EVENT_READ, client)
        client.socket.connect(client.inbox)
        if host.startswith(b"\0"):  # it named no node, and is told which it got
            host = port.node.description[:_LONGEST_HOST]
        return _CLIENT_INFO.pack(number, qp, is_sm, host)

    def _attachment(self, host: str) -> SimPort | None:
        """SIM_HOST is a node's name, its first word, or its id in ibnetdiscover's output."""
        if not host:
            return self._network.origin
        for node in self._network.nodes:
            if host in (node.name[:_LONGEST_HOST], node.name.partition(" ")[0]) or host[1:] == f"-{node.guid:016x}":
                return max(node.endpoints, key=lambda port: port.state, default=None)
        return None

    def _drop(self, number: int) -> None:
        closed = self._clients.pop(number).socket
        self._selector.unregister(closed)
        closed.close()

    def _exchange(self, client: _Client) -> None:
        packet = client.socket.recv(_PACKET.size + 1)
        if len(packet) != _PACKET.size:
            return
        lid, _, their_qp, own_qp, _, _, mad = _PACKET.unpack(packet)
        if MadHeader.parse(mad).is_response:
            return
        now = time.monotonic() - self._started
        self._network.advance(now)
        port = destination(self._network, client.port, lid, mad)
        reply = port and respond(self._network, port, mad, now)
        if reply and class_of(reply) == MgmtClass.SUBN_ADM and len(reply) > SOUND_BYTES:
            reply = _without_rmpp(reply)
        # As ibsim does, hand a request that nothing answers straight back.
        status, data = (0, reply) if reply else (errno.ETIMEDOUT, mad)
        client.socket.send(_PACKET.pack(client.port.lid, lid, own_qp, their_qp, status, len(data), data))


def _hide_wide_events(node: SimNode) -> None:
    """The shim spoils a MAD from SOUND_BYTES on, where the last 64-bit counters lie. Clients then ask PortCounters."""
    mask, mask2 = node.perf_capabilities
    node.perf_capabilities = mask, mask2 & ~PerfCapability2.ADDITIONAL_PORT_COUNTERS_EXTENDED.value


def _without_rmpp(reply: bytes) -> bytes:
    """The protocol has room for one MAD, so a long table is cut and marked as ibsim leaves it."""
    header = SaHeader.parse(reply)
    cut = header.replace(rmpp_flags=header.rmpp_flags & RmppFlags.ACTIVE, payload_length=0)
    return bytes(cut) + reply[SaHeader.SIZE : MAD_SIZE]
