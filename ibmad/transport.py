"""The boundary between the engine and a fabric, real or simulated."""

from typing import NamedTuple, Protocol

from ibmad.wire.mad import GSI_Q_KEY, PERMISSIVE_LID
from ibmad.wire.port_codes import SM_DISABLED, PhysicalState, PortState


class Address(NamedTuple):
    """Where a MAD goes: a LID, or for SMPs a directed route."""

    lid: int = PERMISSIVE_LID
    route: bytes = b""
    """The port to leave by at each hop, after a leading 0. Empty for a LID-routed MAD."""
    guid: int = 0
    """The port GUID, where known. It picks the key, and the queue that the request waits in."""
    sl: int = 0
    qp: int = 1
    q_key: int = GSI_Q_KEY
    p_key: int = 0
    """0 means the default partition."""
    gid: int = 0
    """Not 0: send with a global route header."""

    def __str__(self) -> str:
        if self.route:
            return "route " + ",".join(map(str, self.route))
        if self.gid and self.lid == PERMISSIVE_LID:
            from ipaddress import IPv6Address  # off the start-up path

            return f"GID {IPv6Address(self.gid)}"
        return f"LID {self.lid}"


LOCAL = Address(route=b"\0")


class LocalPort(NamedTuple):
    device: str
    number: int
    link_layer: str = "InfiniBand"
    state: PortState = PortState.ACTIVE
    physical_state: PhysicalState = PhysicalState.LINK_UP
    guid: int = 0
    gid_prefix: int = 0xFE80 << 48
    lid: int = 0
    sm_lid: int = 0
    sm_sl: int = 0
    capability_mask: int = 0
    p_keys: tuple[int, ...] = (0xFFFF,)
    rate_gbps: int = 0

    def __str__(self) -> str:
        return f"{self.device} port {self.number}"

    @property
    def is_infiniband(self) -> bool:
        return self.link_layer in ("InfiniBand", "IB")

    @property
    def has_smi(self) -> bool:
        """False on virtual functions, and on the main device of an XDR adapter."""
        return self.is_infiniband and not self.capability_mask & SM_DISABLED


class Undelivered(bytes):
    """Our own request's header, handed back because nothing answered it."""

    __slots__ = ()


class Transport(Protocol):
    @property
    def local_port(self) -> LocalPort: ...

    def send(self, address: Address, mad: bytes, timeout_ms: int) -> None:
        """Send once. Raises NotSentError for this MAD, or LocalPortError if the port is gone."""

    def receive(self, wait_ms: int) -> bytes | None:
        """The next reply, Undelivered notice or Report; None if the wait passes without one."""

    def listen(self, *, on: bool = True) -> None:
        """Receive the SA's Reports too, each already answered. Raises NotSentError if another program does."""

    def now(self) -> float:
        """A monotonic clock, in seconds."""

    def close(self) -> None: ...
