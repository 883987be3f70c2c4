"""One port's counters at one moment, whichever attributes they came from."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from ibmad.wire.perf import COUNTERS, ERROR_COUNTERS, EVENT_COUNTERS

BYTES_PER_WORD = 4
"""The data counters count 32-bit words, whatever the link's width."""


def growth(then: int | None, now: int | None) -> int | None:
    """The least that one device's counter has counted between two values. None if it is unread, or was cleared."""
    return None if then is None or now is None or now < then else now - then


class Counters(NamedTuple):
    """Raw values, the widest that the port has. None: the port lacks it, or it was not asked for."""

    port_xmit_data: int | None = None
    """Data sent, in words of four bytes."""
    port_rcv_data: int | None = None
    """Data received, in words of four bytes."""
    port_xmit_pkts: int | None = None
    """Packets sent."""
    port_rcv_pkts: int | None = None
    """Packets received."""
    port_unicast_xmit_pkts: int | None = None
    """Unicast packets sent."""
    port_unicast_rcv_pkts: int | None = None
    """Unicast packets received."""
    port_multicast_xmit_pkts: int | None = None
    """Multicast packets sent."""
    port_multicast_rcv_pkts: int | None = None
    """Multicast packets received."""
    symbol_error_counter: int | None = None
    """Minor errors on the link's lanes."""
    link_error_recovery_counter: int | None = None
    """The times that the link retrained and recovered."""
    link_downed_counter: int | None = None
    """The times that the link failed to recover, and went down."""
    port_rcv_errors: int | None = None
    """Packets that arrived damaged or malformed."""
    port_rcv_remote_physical_errors: int | None = None
    """Packets that arrived marked as bad, having been damaged on an earlier link."""
    port_rcv_switch_relay_errors: int | None = None
    """Packets that the switch received here and could not forward."""
    port_xmit_discards: int | None = None
    """Packets dropped instead of sent, as when the port was down or congested."""
    port_xmit_constraint_errors: int | None = None
    """Packets that a partition or raw-packet filter kept from leaving."""
    port_rcv_constraint_errors: int | None = None
    """Packets that a partition or raw-packet filter dropped on arrival."""
    local_link_integrity_errors: int | None = None
    """The times that physical errors passed the port's LocalPhyErrors threshold."""
    excessive_buffer_overrun_errors: int | None = None
    """The times that buffer overruns passed the port's OverrunErrors threshold."""
    vl15_dropped: int | None = None
    """SMPs dropped for lack of buffers."""
    port_xmit_wait: int | None = None
    """Ticks in which the port had data but could not send it."""
    qp1_dropped: int | None = None
    """MADs other than SMPs that were dropped for lack of resources."""
    saturated: tuple[str, ...] = ()
    """Counters that have stopped at their greatest value, so that the true count is unknown."""
    time: float = 0.0
    """When the port was asked, on the connection's clock."""

    @classmethod
    def from_counts(
        cls, counts: Iterable[int | None], saturated: tuple[str, ...] = (), time: float = 0.0
    ) -> "Counters":
        """From one value for each of COUNTERS."""
        return tuple.__new__(cls, (*counts, saturated, time))

    @property
    def counts(self) -> tuple[int | None, ...]:
        """One value for each of COUNTERS."""
        return _counts(self)

    @property
    def errors(self) -> tuple[int | None, ...]:
        """One value for each of ERROR_COUNTERS."""
        return _errors(self)

    @property
    def has_errors(self) -> bool:
        """Whether any error counter is above 0."""
        return any(_errors(self))

    @property
    def has_events(self) -> bool:
        """It has counted an error, a wait or a dropped packet."""
        return any(_events(self))

    def values(self) -> dict[str, int | None]:
        """Every counter's value, by its name."""
        return dict(zip(COUNTERS, self.counts, strict=True))

    def get(self, name: str) -> int | None:
        """One counter's value, by its name in snake case."""
        return getattr(self, name)  # type: ignore[no-any-return]

    def moved(self, earlier: "Counters", names: Iterable[str]) -> Iterator[tuple[str, int, int]]:
        """Yield those of the counters that have another value now, each with the old one and the new."""
        for name in names:
            then, now = earlier.get(name), self.get(name)
            if then is not None and now is not None and then != now:
                yield name, then, now

    def fell_since(self, earlier: "Counters") -> bool:
        """Whether somebody has reset a counter."""
        pairs = zip(earlier.counts, self.counts, strict=True)
        return any(then and now is not None and now < then for then, now in pairs)

    def growth(self, earlier: "Counters", name: str) -> int | None:
        """How much a counter has grown. None where nobody can tell: it is absent, has stopped, or was reset."""
        return None if name in self.saturated else growth(earlier.get(name), self.get(name))

    def new_errors(self, earlier: "Counters") -> dict[str, int]:
        """The growth of each error counter that has grown."""
        if self.errors == earlier.errors:
            return {}
        return {name: grown for name in ERROR_COUNTERS if (grown := self.growth(earlier, name))}

    @property
    def xmit_bytes(self) -> int | None:
        """Data sent, in bytes."""
        return None if self.port_xmit_data is None else self.port_xmit_data * BYTES_PER_WORD

    @property
    def rcv_bytes(self) -> int | None:
        """Data received, in bytes."""
        return None if self.port_rcv_data is None else self.port_rcv_data * BYTES_PER_WORD


def _getter(names: tuple[str, ...]) -> Callable[[Counters], tuple[int | None, ...]]:
    """Looks the names up once, since these run for every port of every sweep."""
    return itemgetter(*map(Counters._fields.index, names))


_counts, _events, _errors = _getter(COUNTERS), _getter(EVENT_COUNTERS), _getter(ERROR_COUNTERS)
