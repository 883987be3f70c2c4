"""Facets: the kinds of data that a sweep can read, beyond which nodes and links there are.

A facet is declared here, with the record that it fills, and read by its row in
`ibmad.connection.readers`. Its option on `audit` and `snapshot`, its key in snapshots, and "not checked"
for the checks that need it all follow from the declaration.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from ibmad.errors import InputError

if TYPE_CHECKING:
    from ibmad.fabric.multicast import Multicast
    from ibmad.fabric.quality.records import LinkQuality
    from ibmad.wire.adaptive import ARInfo

T = TypeVar("T")

FACETS: dict[str, Facet[Any]] = {}
"""Every facet by name, in the order that a sweep reads them."""


class Part(StrEnum):
    """What discovery itself reads, and a failure can leave unknown. No facet has one of these names."""

    TOPOLOGY = "topology"
    """Any node or link at the failure's ports; where it has none, anywhere."""
    NEIGHBOR = "neighbor"
    """The node behind a link that is up."""
    PORT_STATE = "port-state"
    """A port's PortInfo, and so whether it has a link at all."""
    NAME = "name"
    """A node's description."""
    SPEED = "speed"
    """Whether a link runs at QDR or at FDR10."""
    SWITCH_INFO = "switch-info"
    """A switch's SwitchInfo."""


class Holder(Protocol):
    """A fabric, a node or a port."""

    records: Mapping[Facet[Any], Any]


class Facet(Generic[T]):
    """One kind of data that a sweep can read, such as `facets.COUNTERS` or `facets.ROUTES`."""

    def __init__(
        self,
        name: str,
        words: str,
        *,
        record: type[T] | str | None = None,
        option: str = "",
        needs: Iterable[Facet[Any]] = (),
        whole_fabric: bool = False,
    ) -> None:
        self.name = name
        """Its key in snapshots, and the name of its option."""
        self.words = words
        """What it is, as in "the file holds no forwarding tables"."""
        self._record = record
        self.option = option
        """The help of the option that asks for it. Empty for a facet that every audit reads."""
        self.needs = tuple(needs)
        """The facets that a sweep reads with it, and before it."""
        self.whole_fabric = whole_fabric
        """It means nothing for a part of the fabric, so a sweep with a scope refuses it."""
        self.identifier = name.replace("-", "_")
        """Its name as Python allows it."""
        FACETS[name] = self

    @property
    def record(self) -> type[T] | None:
        """What `of` gives: a layout or a dataclass. None where the model has attributes of its own for the data.

        Declared as "module:Class", it is imported only here, and so costs no command any time at its start.
        """
        if isinstance(self._record, str):
            record: type[T] = resolve_name(self._record)
            self._record = record
        return self._record

    def of(self, holder: Holder) -> T | None:
        """What it has read of this fabric, node or port, or None: `facets.PHY.of(port)`."""
        return holder.records.get(self)

    def put(self, holder: Holder, record: T) -> None:
        """Keep a record on a fabric, node or port. The facet's reader calls this."""
        holder.records = {**holder.records, self: record}

    def __repr__(self) -> str:
        return f"<facet {self.name}>"


Subject = Facet[Any] | Part
"""What a failure can leave unknown."""


def usual() -> Iterator[Facet[Any]]:
    """The facets that a sweep reads when it is given none."""
    return (facet for facet in FACETS.values() if not facet.option)


def every() -> list[Facet[Any]]:
    """All of them, as --full reads."""
    return list(FACETS.values())


def in_order(wanted: Iterable[Facet[Any]]) -> list[Facet[Any]]:
    """These facets and those that they need, as a sweep reads them."""
    chosen = set()
    for facet in wanted:
        if not isinstance(facet, Facet):
            raise InputError(f"{facet!r} is no facet: give one from ibmad.facets, such as facets.COUNTERS")
        chosen.update([facet, *in_order(facet.needs)])
    return [facet for facet in FACETS.values() if facet in chosen]


def optional() -> Iterator[Facet[Any]]:
    """The facets that are read only when asked for."""
    return (facet for facet in FACETS.values() if facet.option)


PORTS: Facet[None] = Facet("ports", "port states")
MANAGERS: Facet[None] = Facet("managers", "subnet managers")
PARTITIONS: Facet[None] = Facet("partitions", "P_Keys")
COUNTERS: Facet[None] = Facet("counters", "counters")
ROUTES: Facet[ARInfo] = Facet(
    "routes",
    "forwarding tables",
    record="ibmad.wire.adaptive:ARInfo",
    option="Also the forwarding tables.",
    needs=[PORTS],
    whole_fabric=True,
)
"""A switch's table is its `forwarding`. Its record is its adaptive routing settings, if it gave them."""
INVENTORY: Facet[None] = Facet("inventory", "inventory", option="Also serial numbers, firmware, sensors and cables.")
PHY: Facet[LinkQuality] = Facet(
    "phy",
    "link quality",
    record="ibmad.fabric.quality.records:LinkQuality",
    option="Also link quality: bit error rates and optics.",
    needs=[PORTS],
)
MULTICAST: Facet[Multicast] = Facet(
    "multicast",
    "multicast groups",
    record="ibmad.fabric.multicast:Multicast",
    option="Also multicast groups and their trees.",
    needs=[PORTS, PARTITIONS],
    whole_fabric=True,
)
