"""Where a port is on its device: its local port, its label and its module."""

from typing import NamedTuple

ASIC = 1


class Label(NamedTuple):
    """Each part counts from 1. A cage of one port has `port` 0, and a port that is not split has `split` 0."""

    cage: int
    port: int = 0
    split: int = 0
    asic: int = 0
    """It comes first on Quantum-2, as the header of ibdiagnet's dump says. Elsewhere it is 0, and is left out."""

    @property
    def parts(self) -> tuple[int, ...]:
        return tuple(part for part in (self.asic, self.cage, self.port, self.split) if part)

    def text(self, number: int) -> str:
        """For this IB port. A bare cage would be taken for another port's number, so it is given its first split."""
        if len(self.parts) == 1 and self.cage != number:
            return f"{self.cage}/1"
        return "/".join(map(str, self.parts))

    def fits(self, typed: tuple[int, ...]) -> bool:
        """The ASIC may be given or left out, and a port that is not split is its own first split."""
        own = tuple(part for part in (self.cage, self.port, self.split) if part)
        spellings = [own] if self.split else [own, (*own, 1)]
        if self.port and not self.split and typed == (*own, 1) and typed[0] == ASIC:
            return typed == self.parts  # 1/2/1 is cage 2's first port, where cage 1's second is not split
        return any(typed in (parts, (ASIC, *parts)) for parts in spellings)


class Place(NamedTuple):
    """Where one IB port is, by its device's registers. None: the device does not say."""

    local_port: int
    label: Label | None = None
    module: int | None = None
    lanes: tuple[int, ...] = ()
    """Which of the module's lanes it uses, from 0."""
    rx_lanes: tuple[int, ...] = ()
    """Those that it receives on, where the device gives them apart."""


class PortMap:
    """What a node has told of its ports so far."""

    def __init__(self) -> None:
        self.places: dict[int, Place] = {}
        self.ib_ports: dict[int, int] = {}
        """By each local port that PLIB was asked for; 0 where it has no IB port."""
        self.without_lanes: set[int] = set()
        """Local ports that lead nowhere, as the second half of a port that is not split."""
        self.started_at: float | None = None
        """When the node had last started, as of the last time that it was asked."""
        self.links: dict[int, tuple[int | None, int | None]] = {}
        """The width of each port that was linked then, and how often its link had gone down."""
