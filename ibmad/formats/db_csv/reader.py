"""Builds a fabric from NODES, PORTS, LINKS and PM_INFO. What they leave out becomes its failures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.facets import Part, Subject
from ibmad.fabric.model import KINDS, Fabric, Failure, Node, Port
from ibmad.formats.db_csv.ports import SETTINGS, CounterColumns, parse_settings
from ibmad.formats.db_csv.sections import BadRowError, find_sections, number, required
from ibmad.text import counted, listed
from ibmad.wire.perf import COUNTER_LABELS, ERROR_COUNTERS
from ibmad.wire.port_codes import NodeType, PortState
from ibmad.wire.smp import MAX_PORT

_SUBJECTS: dict[str, Subject] = {
    "NODES": Part.TOPOLOGY,
    "PORTS": Part.PORT_STATE,
    "LINKS": Part.TOPOLOGY,
    "PM_INFO": facets.COUNTERS,
}
"""The sections that are read, and what a gap in each leaves unknown."""


def parse_db_csv(text: str, name: object = "the db_csv") -> Fabric:
    """Read the four sections. Columns are found by name, and 64-bit counters are preferred.

    The result is incomplete if a section is absent or cut short, a row is garbled or contradicts another, a port that
    is up has no link, or an Active port lacks an error counter. A linked port is unknown if it lacks its state, MTU,
    widths or speeds. The first node stands for the local one.
    """
    return _Reader(text, name).read()


class _Reader:
    def __init__(self, text: str, name: object) -> None:
        self._name = name
        self._sections, self._last_open = find_sections(text, _SUBJECTS, name)
        self._nodes: dict[int, Node] = {}
        self._lacking: dict[Port, tuple[str, ...]] = {}
        """For each port with a row in PORTS, the judged columns that have no value."""
        self._counted: set[Port] = set()
        self._failures: list[Failure] = []

    def read(self) -> Fabric:
        optional = ("PortGUID", "LocalPortNum", "VendorID", "DeviceID", "SystemImageGUID")
        self._take("NODES", ("NodeGUID", "NodeType", "NumPorts", "NodeDesc"), optional, self._node)
        if not self._nodes:
            raise self._no_nodes()
        self._take("PORTS", ("NodeGuid", "PortNum"), ("PortGuid", "LID", *SETTINGS), self._port)
        self._take("LINKS", ("NodeGuid1", "PortNum1", "NodeGuid2", "PortNum2"), (), self._link)
        self._take_counters()
        if self._last_open and self._last_open not in _SUBJECTS:
            self._fail(f"the file is cut short within {self._last_open}", facets.COUNTERS)
        for node in self._nodes.values():
            self._report_gaps(node)
        nodes = list(self._nodes.values())
        first = next((port for node in nodes for port in node.endpoints), None)  # as for a dump that names no origin
        fabric = Fabric(nodes, self._failures, first, "file")
        if any(not lacking for lacking in self._lacking.values()):
            fabric.read.add(facets.PORTS)
        if self._counted:
            fabric.read.add(facets.COUNTERS)
        return fabric

    def _no_nodes(self) -> InputError:
        if "NODES" in self._sections:
            for cause, lines in self._sections["NODES"].bad_rows.items():
                return InputError(
                    f"{self._name}, line {lines[0]}: this row of NODES {cause}, and no other gives a node"
                )
        return InputError(f"{self._name} holds no node: its NODES section is absent, empty or cut short")

    def _fail(self, reason: str, unknown: Subject, ports: Iterable[Port] = (), line: int = 0) -> None:
        target = f"{self._name}, line {line}" if line else str(self._name)
        self._failures.append(Failure(FailureKind.INCOMPLETE_FILE, "", target, reason, tuple(ports), unknown=unknown))

    def _take(self, name: str, needed: Sequence[str], optional: Sequence[str], take: Callable[..., None]) -> None:
        section = self._sections.get(name)
        if section is None:
            self._fail(f"the file has no {name} section", _SUBJECTS[name])
            return
        section.require(needed)
        for line, cells in section.rows([*needed, *optional]):
            try:
                take(*cells)
            except BadRowError as cause:
                section.reject(line, cause)
        if not section.is_whole:
            self._fail(f"the file is cut short: {name} has no end", _SUBJECTS[name])
        for why, lines in section.bad_rows.items():
            others = f", like {counted(len(lines) - 1, 'other')}" if len(lines) > 1 else ""
            self._fail(f"this row of {name} {why}{others}", _SUBJECTS[name], line=lines[0])

    def _is_sound(self, name: str) -> bool:
        """If not, that has been reported, and explains the rows that it lacks."""
        section = self._sections.get(name)
        return section is not None and section.is_whole and not section.bad_rows

    def _node(
        self,
        guid: str,
        kind: str,
        ports: str,
        text: str,
        port_guid: str,
        local: str,
        vendor: str,
        device: str,
        box: str,
    ) -> None:
        node = Node(
            required(guid, 64),
            NodeType(required(kind, 8)),
            required(ports, 8),
            text,
            vendor_id=number(vendor, 24) or 0,
            device_id=number(device, 16) or 0,
            system_guid=number(box, 64) or 0,
        )
        if node.type not in KINDS or not 0 < node.num_ports <= MAX_PORT:
            raise BadRowError("has a type or a count of ports that no node has")
        if node.guid in self._nodes:
            raise BadRowError("repeats a GUID, which two nodes may share")
        asked_at = 0 if node.is_switch else number(local, 8)
        if node.is_switch or (asked_at and asked_at <= node.num_ports):
            node.port(asked_at or 0).guid = number(port_guid, 64) or 0
        self._nodes[node.guid] = node

    def _port_at(self, guid: str, port: str) -> Port:
        node, port_number = self._nodes.get(required(guid, 64)), required(port, 8)
        if node is None:
            raise BadRowError("names a node that NODES does not give")
        if port_number > node.num_ports or not (port_number or node.is_switch):
            raise BadRowError("names a port that its node does not have")
        return node.port(port_number)

    def _port(self, node: str, port_number: str, port_guid: str, lid: str, *cells: str) -> None:
        settings, guid, base_lid = parse_settings(cells), number(port_guid, 64), number(lid, 16)
        port = self._port_at(node, port_number)
        if port in self._lacking:
            raise BadRowError("repeats a port")
        self._lacking[port] = settings.lacking
        settings.give_to(port, base_lid)
        if guid and port.endpoint is port:
            port.guid = guid

    def _link(self, node_a: str, port_a: str, node_b: str, port_b: str) -> None:
        a, b = self._port_at(node_a, port_a), self._port_at(node_b, port_b)
        if a is b or not (a.number and b.number):
            raise BadRowError("gives a link that cannot exist")
        if a.peer not in (None, b) or b.peer not in (None, a):
            raise BadRowError("contradicts an earlier link, as when two nodes share a GUID")
        a.connect(b)

    def _take_counters(self) -> None:
        section = self._sections.get("PM_INFO")
        columns = CounterColumns(section) if section else None

        def take(node: str, port_number: str, *cells: str) -> None:
            assert columns
            counters, port = columns.counters_of(cells), self._port_at(node, port_number)
            if port in self._counted:
                raise BadRowError("repeats a port")
            self._counted.add(port)
            has_values = any(count is not None for count in counters.counts)
            if port.number and has_values and (port.is_linked or counters.has_errors):
                port.counters = counters

        self._take("PM_INFO", ("NodeGUID", "PortNumber"), columns.names if columns else (), take)

    def _report_gaps(self, node: Node) -> None:
        """What one section promises of this node, and another does not give."""
        for port in node.endpoints:
            if port not in self._lacking:
                port.lid_is_stated = False
        linked = node.linked_ports
        if dangling := [port for port in linked if port.peer is None]:
            self._fail(f"LINKS gives no link for {_named(dangling)}, up in PORTS", Part.NEIGHBOR, dangling)
        if down := [port for port in linked if port.state == PortState.DOWN]:
            self._fail(f"LINKS gives a link for {_named(down)}, down in PORTS", Part.PORT_STATE, down)
        if self._is_sound("PORTS"):
            expected = [node.ports[0], *linked] if node.is_switch else node.ordered_ports
            if absent := [port for port in expected if port not in self._lacking]:
                self._fail(f"PORTS has no row for {_named(absent)}", Part.PORT_STATE, absent)
            elif not expected:
                self._fail(f"PORTS has no row for {node.label}", Part.PORT_STATE)
        if partial := [port for port in linked if self._lacking.get(port)]:
            columns = ", ".join(dict.fromkeys(column for port in partial for column in self._lacking[port]))
            self._fail(f"PORTS gives no {columns} for {_named(partial)}", Part.PORT_STATE, partial)
        if self._is_sound("PM_INFO"):
            self._report_uncounted([port for port in linked if _should_count(port)])

    def _report_uncounted(self, ports: list[Port]) -> None:
        by_lack: dict[str, list[Port]] = {}
        for port in ports:
            if port.counters is None:
                by_lack.setdefault("counters", []).append(port)
            elif None in port.counters.errors:
                labels = [COUNTER_LABELS[name] for name in ERROR_COUNTERS if port.counters.get(name) is None]
                by_lack.setdefault(listed(labels, 3), []).append(port)
        for what, lacking in by_lack.items():
            self._fail(f"PM_INFO gives no {what} for {_named(lacking)}", facets.COUNTERS, lacking)


def _should_count(port: Port) -> bool:
    """A link that is not Active has a finding of its own, and SHARP's is no cable."""
    return port.state == PortState.ACTIVE and not port.serves_sharp


def _named(ports: list[Port]) -> str:
    noun = "port" if len(ports) == 1 else "ports"
    return f"{ports[0].node.label} {noun} {listed([str(port.number) for port in ports])}"
