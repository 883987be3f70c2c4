"""One request as a simulated agent sees it, and the replies that it can give."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.sim.network import Network
from ibmad.sim.nodes import SimNode, SimPort
from ibmad.wire.mad import DIRECTION_BIT, MAD_SIZE, RESPONSE_BIT, MadHeader, Method, MgmtClass
from ibmad.wire.record import Record

HEADER = MadHeader.packer(*(field.name for field in MadHeader.named_fields()))
DATA = 64
"""Where the attribute starts, in most classes."""
_SMP_DATA_END = 128
"""A directed SMP's paths follow, and go back as they came."""
_SEND_IS_RESPONSE = 1
"""A Send is answered by a Send, with this bit of the modifier set."""


class Exchange(NamedTuple):
    network: Network
    port: SimPort
    """The port that the request came in by; port 0 for a LID-routed one to a switch."""
    mad: bytes
    now: float
    mgmt_class: int
    method: int
    attribute_id: int
    modifier: int

    @property
    def node(self) -> SimNode:
        return self.port.node

    @property
    def key(self) -> int:
        return int.from_bytes(self.mad[MadHeader.SIZE : MadHeader.SIZE + 8])

    def reply(self, data: Record | bytes = b"", status: int = 0, offset: int = DATA) -> bytes:
        """The request, turned round, with `data` in place of what it carried."""
        mad, data = self.mad, bytes(data)
        base, mgmt_class, version, method, _, specific, tid, attribute_id, modifier = HEADER.unpack_from(mad)
        if mgmt_class == MgmtClass.SUBN_DIRECTED:
            status |= DIRECTION_BIT
        if method == Method.SEND:
            modifier |= _SEND_IS_RESPONSE
        elif method == Method.SET:
            method = Method.GET_RESP
        else:
            method |= RESPONSE_BIT
        header = HEADER.pack(base, mgmt_class, version, method, status, specific, tid, attribute_id, modifier)
        end = _SMP_DATA_END if mgmt_class == MgmtClass.SUBN_DIRECTED else MAD_SIZE
        return header + mad[HEADER.size : offset] + data.ljust(end - offset, b"\0") + mad[end:]

    def refuse(self, status: int) -> bytes:
        return self.reply(status=status)
