"""Places a fabric on a map. All that is sound goes into a few paths, so that a page of thousands stays quick."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ibmad.audit import Finding
from ibmad.fabric.model import Fabric, Link, Node, Port
from ibmad.fabric.shape import shape_of

WIDTH, MARGIN, TOP = 1160, 20, 30
LEAST_PITCH = 3.5
"""A pitch is the distance between the centres of neighbours in a row."""
LABELLED_PITCH = 56
"""From this on, a switch has room for its name."""
LABELLED_HOST_PITCH = 16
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
        rows = shape_of(fabric).rows()
        longest_row = max(map(len, rows), default=0)
        self.width = round(max(WIDTH, longest_row * LEAST_PITCH + 2 * MARGIN))
        self.boxes: list[Box] = []
        """The switches, from the top tier down."""
        self.hosts: list[Box] = []
        self._at: dict[Node, tuple[float, float]] = {}
        leaves_y = self._place_switches(rows)
        self.height = self._place_hosts(fabric, leaves_y + 60) + 30
        self.layers = self._layers(fabric)
        """The links between two tiers, and their opacity: the more, the fainter."""
        self._corners = {
            box.node: (box.x + box.width / 2, box.y - box.height / 2) for box in self.boxes if box.labelled
        }
        """Where a mark leaves a switch's name readable."""
        self.marks = self._marks(findings)

    def _place_switches(self, rows: list[list[Node]]) -> int:
        """Returns the y of the lowest row."""
        gap = min(130, max(50, 420 // max(len(rows), 1)))
        y = TOP
        for depth, row in enumerate(reversed(rows)):
            y = TOP + gap * depth
            pitch = (self.width - 2 * MARGIN) / len(row)
            labelled = pitch >= LABELLED_PITCH
            width = round(min(pitch * 0.8, 120), 1)
            height = 24 if labelled else 12
            for index, switch in enumerate(row):
                x = round(MARGIN + pitch * (index + 0.5), 1)
                self._at[switch] = x, y
                self.boxes.append(Box(switch, x, y, width, height, labelled))
        return y

    def _hosts_by_leaf(self, fabric: Fabric, leaves: list[Box]) -> dict[float, list[Node]]:
        """By the x of the leaf that is nearest to their switch, in the order of its ports."""
        groups: dict[float, list[Node]] = {}
        for node in fabric.nodes:
            if node.is_switch or node.is_aggregation_node or node.is_built_in:
                continue
            switches = [peer.node.box for peer in _peers(node) if peer.node.is_switch]
            x = self._at[switches[0]][0] if switches else self.width / 2
            nearest = min((leaf.x for leaf in leaves), key=lambda leaf_x: abs(leaf_x - x), default=x)
            groups.setdefault(nearest, []).append(node)
        for hosts in groups.values():
            hosts.sort(key=lambda node: [peer.number for peer in _peers(node)])
        return groups

    def _place_hosts(self, fabric: Fabric, top: int) -> int:
        """Side by side where there is room; else in a block under their switch. Returns the bottom."""
        leaves = [box for box in self.boxes if box.y == self.boxes[-1].y]
        groups = self._hosts_by_leaf(fabric, leaves)
        room = (self.width - 2 * MARGIN) / max(len(leaves), 1) * 0.9
        most = max(map(len, groups.values()), default=1)
        self._spread_out = room / most >= LABELLED_HOST_PITCH
        self.dot: float
        """A host's diameter."""
        if self._spread_out:
            pitch = min(room / most, 44)
            self.dot = 9
            most_columns = most
            lift = 0
            room_for_names = 50
        else:
            pitch = min(max(room, LEAST_PITCH), 7)
            self.dot = round(pitch * 0.7, 1)
            most_columns = max(1, int(room / pitch))
            lift = 44  # no cables are drawn, so the block sits close under its switch
            room_for_names = 0
        bottom = top
        for centre, hosts in groups.items():
            columns = min(most_columns, len(hosts))
            for index, host in enumerate(hosts):
                row, column = divmod(index, columns)
                x = round(centre + pitch * (column - (columns - 1) / 2), 1)
                y = round(top + pitch * row - lift, 1)
                self._at[host] = x, y
                self.hosts.append(Box(host, x, y, self.dot, self.dot, self._spread_out))
                bottom = max(bottom, round(y))
        return bottom + room_for_names

    def _layers(self, fabric: Fabric) -> list[tuple[str, float]]:
        curves_by_y: dict[float, list[str]] = {}
        for link in filter(self._shows, fabric.links()):
            if link.b.node.is_switch or self._spread_out:
                lower_y = max(self._at[end.node.box][1] for end in link)
                curves_by_y.setdefault(lower_y, []).append(self._curve(link))
        layers = []
        for curves in curves_by_y.values():
            distinct = dict.fromkeys(curves)  # parallel cables are drawn once
            opacity = min(0.6, 8 / len(distinct) ** 0.55)
            layers.append(("".join(distinct), round(opacity, 2)))
        return layers

    def _shows(self, link: Link) -> bool:
        return link.a.node.box in self._at and link.b.node.box in self._at

    def _curve(self, link: Link) -> str:
        """A straight line between tiers, and an arch within one."""
        (x1, y1), (x2, y2) = sorted(self._at[end.node.box] for end in link)
        if y1 != y2:
            return f"M{x1} {y1}L{x2} {y2}"
        return f"M{x1} {y1}Q{(x1 + x2) / 2:.1f} {y1 - 45} {x2} {y2}"

    def _marks(self, findings: list[Finding]) -> list[Mark]:
        """Findings come worst first, so each place takes its worst. The worst are drawn last, on top."""
        marks: dict[str, Mark] = {}
        for number, finding in enumerate(findings):
            if finding.severity == "info":
                continue
            for new in self._marks_of(finding):
                if new.path not in marks and len(marks) >= MOST_MARKS:
                    continue
                mark = marks.setdefault(new.path, new)
                if not mark.findings or mark.findings[-1] != number:
                    mark.findings.append(number)
        return list(reversed(marks.values()))

    def _marks_of(self, finding: Finding) -> Iterator[Mark]:
        """A cable if the finding has both its ends, and a dot on each node but for such a cable's switches."""
        ports = {port for port in finding.ports if isinstance(port, Port)}
        for port in ports:
            link = Link.at(port) if port.peer in ports else None
            if link and self._shows(link):
                yield Mark(self._curve(link), True, finding.severity, str(link), [])
                if port.node.is_switch:
                    continue
            if port.node.box in self._at:
                x, y = self._corners.get(port.node.box) or self._at[port.node.box]
                yield Mark(f"M{x} {y}h0", False, finding.severity, str(link or port.node), [])


def _peers(node: Node) -> list[Port]:
    return [port.peer for port in node.linked_ports if port.peer]
