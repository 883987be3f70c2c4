"""How hard the engine may press a fabric, and with which keys."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ibmad.errors import InputError
from ibmad.transport import Address


class Limits(NamedTuple):
    """The pace of a connection's requests, for `connect(limits=)`."""

    timeout_ms: int = 500
    """The wait for each try."""
    retries: int = 3
    """The tries after the first."""
    smp_window: int = 8
    """VL15 has no flow control: SMPs beyond what switches can buffer are dropped."""
    gmp_window: int = 64
    """The most requests other than SMPs that may await their answers at once."""
    per_node: int = 2
    """The most requests that may await one node's answers at once."""

    def checked(self) -> "Limits":
        """These limits, if each is in its range. Raises InputError otherwise."""
        for name, least, most in (
            ("timeout_ms", 1, 600_000),
            ("retries", 0, 100),
            ("smp_window", 1, 128),
            ("gmp_window", 1, 256),
            ("per_node", 1, 16),
        ):
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name} must be from {least} to {most}")
        return self


class Hints(NamedTuple):
    """Which port to expect at an address, so that its key is known before it has answered."""

    neighbors: Mapping[tuple[int, int], int]
    """The port GUID behind each (port GUID, port number)."""
    lids: dict[int, int]
    """The port GUID at each LID. Each discovery brings it up to date."""

    def port_at(self, address: Address, local_guid: int) -> int:
        """Its GUID, or 0 where nothing tells."""
        if not address.route:
            return self.lids.get(address.lid, 0)
        guid = local_guid
        for port in address.route[1:]:
            guid = self.neighbors.get((guid, port), 0)
        return guid


class Keys:
    """Management keys by class: one for the whole fabric, and exceptions by port GUID."""

    def __init__(self) -> None:
        self._common: dict[int, int] = {}
        self._by_port: dict[int, Mapping[int, int]] = {}
        self.hints = Hints({}, {})

    @property
    def vary_by_port(self) -> bool:
        return bool(self._by_port)

    def set(self, mgmt_class: int, key: int) -> None:
        if not 0 <= key < 1 << 64:
            raise InputError("a key must fit in 64 bits")
        self._common[mgmt_class] = key

    def set_by_port(self, mgmt_class: int, keys: Mapping[int, int]) -> None:
        """A key that they all share, as OpenSM's do, is the best guess for any other port too."""
        self._by_port[mgmt_class] = keys
        if len(distinct := set(keys.values())) == 1:
            self._common.setdefault(mgmt_class, distinct.pop())

    def get(self, mgmt_class: int, guid: int) -> int:
        by_port = self._by_port.get(mgmt_class)
        return by_port[guid] if by_port and guid in by_port else self._common.get(mgmt_class, 0)

    def for_request(self, mgmt_class: int, address: Address, local_guid: int) -> int:
        """The key of the port that the address names, or else of the one that is expected there."""
        if address.guid or mgmt_class not in self._by_port:
            return self.get(mgmt_class, address.guid)
        return self.get(mgmt_class, self.hints.port_at(address, local_guid))

    def values(self) -> frozenset[int]:
        """Every key, of whichever class or port."""
        return frozenset(self._common.values()).union(*(keys.values() for keys in self._by_port.values()))

    @contextmanager
    def using(self, mgmt_class: int, key: int | None) -> Iterator[None]:
        """Another key for a while; None changes nothing."""
        before = dict(self._common), dict(self._by_port)
        if key is not None:
            self.set(mgmt_class, key)
            self._by_port.pop(mgmt_class, None)
        try:
            yield
        finally:
            self._common, self._by_port = before

    def __bool__(self) -> bool:
        return bool(self._common or self._by_port)
