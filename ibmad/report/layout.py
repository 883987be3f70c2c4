"""Places a fabric on a map. All that is sound goes into a few paths, so that a page of thousands stays quick."""

from __future__ import annotations

from typing import NamedTuple

from ibmad.audit import Finding
from ibmad.fabric.model import Fabric, Link, Node, Port
from ibmad.fabric.tiers import tiers

WIDTH, MARGIN, TOP = 1160, 20, 30
LEAST_PITCH = 3.5
LABELLED_PITCH = 56
MOST_MARKS = 3000


class Box(NamedTuple):
    node: Node
    x: float
    y: float
    width: float
    height: float
    labelled: bool


class Mark(NamedTuple):
    """A cable or node that findings are about."""

    path: str
    is_cable: bool
    severity: str
    title: str
    findings: list[int]


class Layout:
    def __init__(self, fabric: Fabric, findings: list[Finding]) -> None:
        rows = tiers(fabric)
        self.width = round(max([WIDTH, *(len(row) * LEAST_PITCH + 2 * MARGIN for row in rows)]))
        self.boxes: list[Box] = []
        self._at: dict[Node, tuple[float, float]] = {}
        gap = min(130, max(50, 420 // max(len(rows), 1)))
        for height, row in enumerate(reversed(rows)):
            pitch = (self.width - 2 * MARGIN) / len(row)
            labelled = pitch >= LABELLED_PITCH
            for index, switch in enumerate(row):
                x, y = self._at[switch] = round(MARGIN + pitch * (index + 0.5), 1), TOP + gap * height
                self.boxes.append(Box(switch, x, y, round(min(pitch * 0.8, 120), 1), 24 if labelled else 12, labelled))
        self.height = self._place_hosts(fabric, TOP + gap * max(len(rows) - 1, 0) + 60) + 30
        layers: dict[object, dict[str, None]] = {}
        for link in filter(self._shows, fabric.links()):
            if link.b.node.is_switch or self._spread_out:
                layers.setdefault(max(self._at[end.node][1] for end in link), {})[self._curve(link)] = None
        self.layers = [("".join(paths), round(min(0.6, 8 / len(paths) ** 0.55), 2)) for paths in layers.values()]
        """The links between two tiers, and their opacity: the more, the fainter."""
        self.marks = self._marks(findings)

    def _place_hosts(self, fabric: Fabric, top: int) -> int:
        """Side by side where there is room; else in a block under their switch. Returns the bottom."""
        homes: dict[float, list[Node]] = {}
        leaves = [box for box in self.boxes if box.y == self.boxes[-1].y]
        for node in fabric.nodes:
            if not node.is_switch and not node.is_aggregation_node:
                peers = [port.peer for port in node.linked_ports if port.peer and port.peer.node.is_switch]
                x = self._at[peers[0].node][0] if peers else self.width / 2
                homes.setdefault(min((box.x for box in leaves), key=lambda at: abs(at - x), default=x), []).append(node)
        room = (self.width - 2 * MARGIN) / max(len(leaves), 1) * 0.9
        most = max(map(len, homes.values()), default=1)
        self._spread_out = room / most >= 16
        step = min(room / most, 44) if self._spread_out else min(max(room, LEAST_PITCH), 7)
        self.dot, self.hosts, bottom = (9 if self._spread_out else round(step * 0.7, 1)), [], top
        for centre, hosts in homes.items():
            columns = len(hosts) if self._spread_out else max(1, min(int(room / step), len(hosts)))
            hosts.sort(key=lambda node: [port.peer.number for port in node.linked_ports if port.peer])
            for index, host in enumerate(hosts):
                x = round(centre + step * (index % columns - (columns - 1) / 2), 1)
                y = round(top + step * (index // columns) - (0 if self._spread_out else 44), 1)
                self._at[host], bottom = (x, y), max(bottom, round(y))
                self.hosts.append(Box(host, x, y, self.dot, self.dot, self._spread_out))
        return bottom + (50 if self._spread_out else 0)

    def _shows(self, link: Link) -> bool:
        return link.a.node in self._at and link.b.node in self._at

    def _curve(self, link: Link) -> str:
        (x, y), (u, v) = sorted(self._at[end.node] for end in link)
        return f"M{x} {y}L{u} {v}" if y != v else f"M{x} {y}Q{(x + u) / 2:.1f} {y - 45} {u} {v}"

    def _marks(self, findings: list[Finding]) -> list[Mark]:
        """Findings come worst first, so each place takes its worst. The worst are drawn last, on top."""
        marks: dict[str, Mark] = {}
        badges = {box.node: (box.x + box.width / 2, box.y - box.height / 2) for box in self.boxes if box.labelled}
        for number, finding in enumerate(findings):
            ports = {port for port in finding.ports if isinstance(port, Port)} if finding.severity != "info" else ()
            for port in ports:
                link = Link.at(port) if port.peer and port.peer in ports else None
                shapes = [(self._curve(link), True, str(link))] if link and self._shows(link) else []
                if port.node in self._at and not (shapes and port.node.is_switch):
                    shapes.append(
                        (
                            "M{} {}h0".format(*badges.get(port.node) or self._at[port.node]),
                            False,
                            str(link or port.node),
                        )
                    )
                for path, is_cable, title in shapes:
                    if path in marks or len(marks) < MOST_MARKS:
                        mark = marks.setdefault(path, Mark(path, is_cable, finding.severity, title, []))
                        mark.findings.extend({number} - set(mark.findings[-1:]))
        return list(reversed(marks.values()))
