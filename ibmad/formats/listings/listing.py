"""What the readers of listings share: lines, ports, links and the parts that are missing."""

from __future__ import annotations

from collections.abc import Iterator

from ibmad.errors import FailureKind, InputError
from ibmad.fabric import facets
from ibmad.fabric.facets import Part
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port
from ibmad.formats.files import lines_of
from ibmad.formats.ibnetdiscover.reader import LONGEST_LINE
from ibmad.text import counted
from ibmad.wire.smp import MAX_PORT


class Listing:
    """A whole one has a row for each end of each link."""

    def __init__(self, name: object) -> None:
        self.name, self.line = name, 0
        self.nodes: list[Node] = []
        self.rows: dict[Port, int] = {}
        """The line of each port's own row."""
        self.passed_over: set[Port] = set()
        """The ports that the tool was asked to leave out, and that their peers' rows describe."""
        self._failures: list[Failure] = []

    def lines(self, text: str) -> Iterator[str]:
        for self.line, line in enumerate(lines_of(text), 1):
            if len(line) > LONGEST_LINE:
                raise self.error(f"longer than {LONGEST_LINE} characters")
            if line := line.replace("\xa0", " ").strip():
                yield line

    @property
    def _place(self) -> str:
        return f"{self.name}, line {self.line}"

    def error(self, reason: str) -> InputError:
        return InputError(f"{self._place}: {reason}")

    def bad_line(self, reason: str) -> None:
        self._failures.append(Failure(FailureKind.INCOMPLETE_FILE, "", self._place, reason))

    def lacks(self, reason: str) -> None:
        self._failures.append(Failure(FailureKind.INCOMPLETE_FILE, "", str(self.name), reason))

    def unread_neighbor(self, port: Port, reason: str) -> None:
        kind = FailureKind.INCOMPLETE_FILE
        self._failures.append(Failure(kind, "", self._place, reason, (port,), beyond=True, unknown=Part.NEIGHBOR))

    def port(self, node: Node, number: int, guid: int, lid: int) -> Port:
        if not 0 < number <= MAX_PORT:
            raise self.error(f"{node} has no port {number}")
        if lid > 0xFFFF:
            raise self.error(f"{lid} is not a LID")
        node.num_ports = max(node.num_ports, number)
        port = node.port(number)
        port.endpoint.guid, port.endpoint.base_lid = guid, lid
        return port

    def add_row(self, port: Port) -> None:
        if port in self.rows:
            raise self.error(f"{port} is also on line {self.rows[port]}; does the file hold two listings?")
        self.rows[port] = self.line

    def connect(self, near: Port, far: Port) -> None:
        if near.peer not in (None, far) or far.peer not in (None, near):
            self.bad_line(f"the link from {near} to {far} contradicts another line; two nodes may share a GUID")
        else:
            near.connect(far)

    def fabric(self, origin: Port | None) -> Fabric:
        if not self.rows:
            raise InputError(f"{self.name} holds no whole row: it is cut short or garbled")
        halves = [(port, port.peer) for port in self.rows if port.peer and port.peer not in self.rows]
        for near, far in halves:
            far.rate = near.rate
        if cut := [near for near, far in halves if far not in self.passed_over]:
            self.lacks(
                f"the file is cut short or filtered: {counted(len(cut), 'link')} given from one end only ({cut[0]})"
            )
        if not any(port.is_linked for port in self.rows):
            self.lacks("the file lists no link")
        fabric = Fabric(self.nodes, self._failures, (origin or next(iter(self.rows))).endpoint, "file")
        fabric.read.add(facets.PORTS)
        fabric.basis = Basis.SUBNET_LST
        return fabric
