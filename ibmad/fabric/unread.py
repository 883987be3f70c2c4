"""What a fabric's failures hide, so that the unread is not taken for the absent."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from ibmad.fabric.model import Fabric, Port

K = TypeVar("K", bound=Hashable)


class Unread:
    def __init__(self, fabric: Fabric) -> None:
        self.anywhere = any(not f.ports and f.attribute != "SMInfoRecord" for f in fabric.failures)
        """True: some hole has no place, as in a file that is cut short."""
        self._ports = {
            port
            for failure in fabric.failures
            if failure.beyond or failure.attribute == "PortInfo" or failure.kind in ("incomplete-file", "not-sent")
            for port in failure.ports
        }
        self.unnamed = {f.ports[0].node for f in fabric.failures if f.ports and f.attribute == "NodeDescription"}

    def hides(self, port: Port) -> bool:
        """Whether the port may lead to something that was not read."""
        return port.peer is None and (port in self._ports or (self.anywhere and port.info is None))


def spread(seeds: Iterable[K], neighbours: Mapping[K, Iterable[K]]) -> dict[K, int]:
    """All that can be reached from the seeds, with the number of steps."""
    steps = dict.fromkeys(seeds, 0)
    for item in (frontier := list(steps)):
        for other in neighbours.get(item, ()):
            if other not in steps:
                steps[other] = steps[item] + 1
                frontier.append(other)
    return steps
