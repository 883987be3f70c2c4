"""Reads iblinkinfo's output, plain or with --line, as a fabric."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable

from ibmad.errors import InputError
from ibmad.fabric.elements import MADE_UP_GUID
from ibmad.fabric.model import Basis, Fabric, Node, Port
from ibmad.fabric.names.descriptions import parse_switch_name
from ibmad.formats.ibnetdiscover.reader import TOOL_ERROR
from ibmad.formats.listings.iblinkinfo_rows import ListedEnd, Row, parse_heading, parse_row
from ibmad.formats.listings.listing import Listing
from ibmad.formats.readers import two_readings
from ibmad.text import counted
from ibmad.wire.port_codes import NodeType, PortState
from ibmad.wire.rates import XDR

_MOST_ADAPTER_PORTS = 4
_LIKE_A_ROW = re.compile(r"==\(|\)==>|^(0x[0-9a-f]+|\d+\s+\d+\[.*)$|^0x[0-9a-f]{16}\s", re.IGNORECASE)
_ENDS_IN_A_STUB = re.compile(r"[\r\n][^\S\r\n]*(\d+([^\S\r\n]+\d*)?|Switch[^:\r\n]*(:[^:\r\n]*)?)\Z")


def parse_iblinkinfo(text: str, name: object = "the listing") -> Fabric:
    """Read iblinkinfo's output: plain, or from `--line`, `-p` or `--switches-only`.

    It is incomplete if it shows a link from one end only, holds error lines, skips ports or was filtered. It lacks
    adapters' node GUIDs, so a port's GUID stands in, and a name map renames only switches. It lacks LMCs, so only base
    LIDs are compared and routed to.

    Plain output does not give the peer's GUID, so rows are joined by LID, port and name. If several fit, the link is
    unknown.

    With `--switches-only`, a far end that has no row is an adapter. If any looks like a switch, by its ports or an
    `MF0;` name, the file is incomplete instead. Plain output then gives no adapter's GUID, so each gets one that begins
    with `0xffff`, and is compared by name.

    `--line` does not give a node's type. A node counts as a switch if it has a port above 4, or several ports with one
    GUID that are not XDR planes. Every other port counts as an adapter.
    """
    reader = _Reader(name)
    for line in reader.lines(text):
        reader.take(line)
    if _ENDS_IN_A_STUB.search(text[-200:]):
        reader.bad_line("the file is cut short in its last line")
    return reader.finish()


class _Reader(Listing):
    def __init__(self, name: object) -> None:
        super().__init__(name)
        self._heading: Node | None = None
        self._plain: dict[Port, Row] = {}
        """The rows that name a peer, and not its GUID."""
        self._row_of: dict[Port, Row] = {}
        self._line_rows: list[tuple[int, Row]] = []
        self._switch_lines: dict[int, int] = {}
        self._adapter_lines: dict[tuple[ListedEnd, ListedEnd | None], int] = {}
        self._lacks_headings = False

    def take(self, line: str) -> None:
        if heading := parse_heading(line):
            self._start(heading)
        elif row := parse_row(line):
            if row.stands_alone:
                self._line_rows.append((self.line, row))
            else:
                self._plain_row(row)
        elif TOOL_ERROR.search(line):
            self.bad_line(f"iblinkinfo could not read a node: {line[:200]}")
        elif _LIKE_A_ROW.search(line):
            self.bad_line("this port is cut short or garbled")

    def _start(self, node: Node) -> None:
        self._heading = node
        if node.is_switch and self._switch_lines.setdefault(node.guid, self.line) != self.line:
            first = self._switch_lines[node.guid]
            raise self.error(f"{node} is also on line {first}; does the file hold two listings?")

    def _plain_row(self, row: Row) -> None:
        node, near = self._heading, row.near
        if node is None or not _belongs_to(node, near):
            self._heading, self._lacks_headings = None, True
            self.bad_line("this port belongs to no node: lines are missing above it")
            return
        if not node.is_switch and (first := self._adapter_lines.setdefault((near, row.far), self.line)) != self.line:
            raise self.error(f"{node} is also on line {first}; does the file hold two listings?")
        guid = node.guid if near.guid is None else near.guid
        if not node.num_ports:
            node.guid = guid  # an adapter's own is not given
            self.nodes.append(node)
        port = self.port(node, near.number, guid, near.lid)
        self._fill(port, row)
        if row.far:
            self._plain[port] = row._replace(near=near._replace(name=node.description))

    def _fill(self, port: Port, row: Row) -> None:
        self.add_row(port)
        self._row_of[port] = row
        port.state, port.listed_physical_state, port.rate = row.state, row.physical_state, row.rate
        port.could_be = row.could_be
        if row.far is None and row.state != PortState.DOWN:
            self.unread_neighbor(port, "iblinkinfo lists none")

    def _join_by_guid(self) -> None:
        types = _types([row for _, row in self._line_rows])
        nodes: dict[Hashable, Node] = {}

        def port_at(end: ListedEnd) -> Port:
            key, guid = _holder(end), end.guid or 0
            if key not in nodes:
                nodes[key] = Node(guid, types[key], 0, end.name)
                self.nodes.append(nodes[key])
            return self.port(nodes[key], end.number, guid, end.lid)

        for line, row in self._line_rows:
            self.line = line
            near = port_at(row.near)
            self._fill(near, row)
            if row.far:
                self.connect(near, port_at(row.far))

    def _join_plain(self, key: Callable[[ListedEnd], Hashable]) -> None:
        """Two rows are one link if each names the other, and no other row reads like either."""
        alike: dict[tuple[Hashable, Hashable], list[Port]] = {}
        for port, row in self._plain.items():
            if row.far and port.peer is None:
                alike.setdefault((key(row.near), key(row.far)), []).append(port)
        for (near, far), ports in alike.items():
            peers = alike.get((far, near), [])
            if len(ports) == len(peers) == 1:
                ports[0].connect(peers[0])

    def _add_unlisted_adapters(self) -> None:
        """With --switches-only, an adapter is only named in its switch's row.

        A far end that may be a switch shows that the file is partial instead, and then no type is guessed.
        """
        if not all(port.node.is_switch for port in self.rows):
            return
        loose = {port: (row, row.far) for port, row in self._row_of.items() if row.far and port.peer not in self.rows}
        types = _types([row for row, _ in loose.values()])
        switch_lids = {node.ports[0].base_lid for node in self.nodes if node.is_switch} - {0}
        for _, far in loose.values():
            if types[_holder(far)] == NodeType.SWITCH or far.lid in switch_lids or parse_switch_name(far.name):
                return
        planes: dict[Hashable, Node] = {}
        for port, (row, far) in loose.items():
            end = port.peer
            if end is None:
                node = Node(_made_up_guid(port), NodeType.CA, 0, far.name)
                if row.rate.speed == XDR and far.lid:
                    node = planes.setdefault(_holder(far), node)
                if not node.ports:
                    self.nodes.append(node)
                end = self.port(node, far.number, node.guid, far.lid)
                self.connect(port, end)
            end.state = port.state
            self.passed_over.add(end)

    def _report_missing(self) -> None:
        if loose := [port for port in self._plain if port.peer is None]:
            self.lacks(
                f"the far end of {counted(len(loose), 'port')} is unknown ({loose[0]}): the file is cut short or "
                "filtered, or LIDs and names do not tell the nodes apart; `iblinkinfo --line` gives their GUIDs"
            )
            return
        for node in self.nodes:
            if node.is_switch and len(node.ports) <= node.num_ports:
                self.lacks(f"the file is cut short or filtered: it leaves out ports of {node.label}")
                return

    def finish(self) -> Fabric:
        if self._plain and self._line_rows:
            raise two_readings(self.name, "iblinkinfo's output", "that of iblinkinfo --line")
        if self._lacks_headings and not (self.rows or self._line_rows):
            raise InputError(
                f"{self.name} lacks iblinkinfo's headings (`Switch:` and `CA:`), which say whose ports these are: "
                "save its whole output, or use `iblinkinfo --line`"
            )
        if self._heading and not self._heading.num_ports:
            self.lacks(f"the file is cut short: {self._heading} has no port")
        self._join_by_guid()
        # Names settle LIDs that repeat or are 0. LIDs alone serve where a name was edited in one place.
        self._join_plain(lambda end: (end.lid, end.number, tuple(end.name.split())))
        self._join_plain(lambda end: (end.lid, end.number))
        self._add_unlisted_adapters()
        self._report_missing()
        # The node that the tool ran on comes last.
        fabric = self.fabric(next(reversed(self.rows), None))
        fabric.basis = Basis.IBLINKINFO
        return fabric


def _made_up_guid(switch_port: Port) -> int:
    """For the adapter on this port: the same in every listing."""
    return MADE_UP_GUID | (switch_port.node.guid % (1 << 40)) << 8 | switch_port.number


def _belongs_to(node: Node, end: ListedEnd) -> bool:
    """Only an adapter's rows have a GUID, and all of a switch's have one LID."""
    if not node.is_switch:
        return end.guid is not None
    return end.guid is None and (not node.num_ports or node.ports[0].base_lid == end.lid)


def _holder(end: ListedEnd) -> Hashable:
    """The LID and the name keep apart two nodes that have one GUID."""
    return end.guid, end.lid, end.name


def _types(rows: list[Row]) -> dict[Hashable, NodeType]:
    """--line does not say which nodes are switches. Only their ports share a GUID, and an XDR adapter's planes."""
    numbers: dict[Hashable, set[int]] = {}
    not_planes = set()
    for row in rows:
        for end in filter(None, (row.near, row.far)):
            numbers.setdefault(_holder(end), set()).add(end.number)
            if row.rate.speed != XDR:
                not_planes.add(_holder(end))
    types = {}
    for holder, ports in numbers.items():
        is_switch = max(ports) > _MOST_ADAPTER_PORTS or (len(ports) > 1 and holder in not_planes)
        types[holder] = NodeType.SWITCH if is_switch else NodeType.CA
    return types
