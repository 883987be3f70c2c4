"""Reads ibnetdiscover's output as it arrives: plain, grouped, as a port list, or pasted from a terminal."""

from __future__ import annotations

import re
from typing import NamedTuple

from ibmad.errors import FailureKind, InputError
from ibmad.fabric.model import Basis, Fabric, Failure, Node, Port
from ibmad.formats.files import lines_of
from ibmad.formats.ibnetdiscover.writer import INCOMPLETE
from ibmad.formats.readers import two_readings
from ibmad.text import counted, listed
from ibmad.wire.port_codes import NodeType
from ibmad.wire.rates import NO_RATE, Rate, speed_named
from ibmad.wire.smp import MAX_PORT, SwitchInfo

LONGEST_LINE = 4096
_MADE_UP_GUIDS = 0x100000
"""ibsim's hand-written files need give no GUIDs."""

_TYPES = {"switch": NodeType.SWITCH, "sw": NodeType.SWITCH, "ca": NodeType.CA, "hca": NodeType.CA}
_TYPES |= {"rt": NodeType.ROUTER, "s": NodeType.SWITCH, "h": NodeType.CA, "r": NodeType.ROUTER}


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


_HEX, _INT = r"[0-9a-f]{1,16}", r"\d{1,5}"
_LABEL = r"\([\w/]{1,32}\)"
"""ibdiagnet puts one after each port's number. Its dump's header gives the forms: 7, 7/2, 1/17/2, sw17p2pl4, FNM1."""
_END = rf"\[({_INT})\]\s*(?:\[ext {_INT}\])?\s*(?:{_LABEL}\s*)??(?:\((?:0x)?({_HEX})\))?(?!\s*\()"
_SETTING = _pattern(rf"(vendid|devid|sysimgguid|switchguid|caguid|rtguid)\s*=\s*(?:0x)?({_HEX})(?:\(({_HEX})\))?")
_NODE = _pattern(rf'(switch|ca|hca|rt)\s*({_INT})\s*"([^"]*)"\s*(?:#(.*))?')
_LINK = _pattern(rf'{_END}\s*"([^"]*)"\s*{_END}[^#]*(?:#(.*))?')
_IDENT = _pattern(r"([SHR])-([0-9a-f]{16})(?:-\d+)?")
_LID = _pattern(rf"lid\s*({_INT})(?:\s*lmc\s*([0-7]))?")
_PORT_ZERO = _pattern("(enhanced|base)")
_RATE = _pattern(r"(?<![0-9a-f])(1|2|4|8|12)x\s?([A-Z]DR(?:10)?|[a-z0-9]+-0x[0-9a-f]+|\?)(?!\w)")
_ORIGIN = _pattern(rf"#\s*Initiated from node ({_HEX}) port ({_HEX})")
_LISTED_END = rf"(SW|CA|RT)\s+({_INT})\s+({_INT})\s+0x({_HEX})"
_LISTED = _pattern(rf"{_LISTED_END}\s+(\S+)\s+(\S+)\s+(?:-\s+{_LISTED_END}\s+\(\s*'(.*?)'\s+-\s+'(.*)'\s*\)|'(.*)')")
_LISTED_START = _pattern(rf"(SW|CA|RT)\s+{_INT}\s+{_INT}\s+0x")
_LISTED_STUB = _pattern(rf"[SCR]|(SW|CA|RT)(\s+{_INT}){{0,3}}")
TOOL_ERROR = _pattern(r"bad status \d+|Connection timed out|^(?>.*?(?:ibwarn|iberror)).*(?:fail|error)")


def parse_dump(text: str, name: object = "the dump") -> Fabric:
    """Read a dump. What it says was not read becomes the fabric's failures.

    It is incomplete if it is cut short, or holds ibnetdiscover's error lines or ibmad's `# Incomplete:` lines.
    """
    reader = _Reader(name)
    for reader.line, line in enumerate(lines_of(text), 1):
        if len(line) > LONGEST_LINE:
            raise InputError(f"{name}, line {reader.line}: longer than {LONGEST_LINE} characters")
        if line := line.replace("\xa0", " ").strip():
            reader.take(line)
    return reader.finish()


class _Mention(NamedTuple):
    """A link as one of its ends describes it."""

    line: int
    near: Port
    ident: str
    number: int
    port_guid: str | None
    description: str
    lid: int


def _rate(text: str) -> Rate:
    match = _RATE.search(text)
    return Rate(int(match[1]), None if match[2] == "?" else speed_named(match[2])) if match else NO_RATE


def _split_comment(comment: str) -> tuple[str, str, str]:
    """What stands before, within and after the quotes. A name may hold quotes itself."""
    before, _, rest = comment.partition('"')
    name, _, after = rest.rpartition('"')
    return before, name.replace("\\x22", '"'), after if rest else before


class _Reader:
    def __init__(self, name: object) -> None:
        self.name, self.line = name, 0
        self._nodes: dict[str, Node] = {}
        self._node: Node | None = None
        self._settings: dict[str, tuple[int, int]] = {}
        self._mentions: list[_Mention] = []
        self._origin: tuple[int, int] | None = None
        self._failures: list[Failure] = []
        self._listed: dict[Port, tuple[Port, int]] = {}
        self._rows: list[Port] = []
        """The port of each line of a port list, with or without a link."""
        self._linked_on: dict[Port, int] = {}
        """The line that first gave each port's link."""

    def take(self, line: str) -> None:
        if line[0] == "[" and (match := _LINK.fullmatch(line)):
            self._link(match)
        elif match := _SETTING.match(line):
            self._settings[match[1].lower()] = int(match[2], 16), int(match[3] or "0", 16)
            self._node = None
        elif match := _NODE.fullmatch(line):
            self._start_node(match)
        elif match := _LISTED.fullmatch(line):
            self._listed_port(match)
        elif match := _ORIGIN.match(line):
            self._origin = int(match[1], 16), int(match[2], 16)
        elif line.startswith(INCOMPLETE):
            self._hole("the sweep that wrote it was incomplete: " + line.removeprefix(INCOMPLETE))
        elif line[0] != "#" and TOOL_ERROR.search(line):
            self._hole(f"ibnetdiscover could not read a node: {line[:200]}")
        elif re.match(r"\[\d+\]\s*[(\[\"]|\[\d*\]?$", line) or _LISTED_START.match(line):
            self._hole("this link is cut short or garbled")
        elif self._rows and _LISTED_STUB.fullmatch(line):
            self._hole("this port is cut short")
        elif re.match(r'(?i)(switch|ca|rt)\s*\d+\s*"', line):
            self._node = None
            self._hole("this node is cut short or garbled")

    def _hole(self, reason: str, *ports: Port) -> None:
        self._failures.append(Failure(FailureKind.INCOMPLETE_FILE, "", f"{self.name}, line {self.line}", reason, ports))

    def _error(self, reason: str, line: int = 0) -> InputError:
        return InputError(f"{self.name}, line {line or self.line}: {reason}")

    def _start_node(self, match: re.Match[str]) -> None:
        node_type, ident = _TYPES[match[1].lower()], match[3]
        if ident.lower() in self._nodes:
            raise self._error(f"{ident} is described twice; does the file hold two dumps?")
        if int(match[2]) > MAX_PORT:
            raise self._error(f"no node has {match[2]} ports")
        settings, self._settings = self._settings, {}
        stated = next((settings[key] for key in ("switchguid", "caguid", "rtguid") if key in settings), None)
        # ibdiagnet may give the chassis's GUID as switchguid, so the id comes first.
        in_ident = _IDENT.fullmatch(ident)
        if in_ident:
            guid = int(in_ident[2], 16)
        elif stated:
            guid = stated[0]
        else:
            guid = _MADE_UP_GUIDS + 256 * len(self._nodes)
        _, description, after = _split_comment(match[4] or "")
        vendor_id, device_id, system_guid = (settings.get(key, (0, 0))[0] for key in ("vendid", "devid", "sysimgguid"))
        self._node = self._nodes[ident.lower()] = node = Node(
            guid,
            node_type,
            int(match[2]),
            description if '"' in (match[4] or "") else ident,
            vendor_id=vendor_id & 0xFFFFFF,
            device_id=device_id & 0xFFFF,
            system_guid=system_guid,
        )
        if node.is_switch:
            zero = node.ports[0]
            zero.guid = stated[1] if stated and stated[0] == guid and stated[1] else guid
            if kind := _PORT_ZERO.search(after):
                node.switch_info = SwitchInfo(enhanced_port0=kind[1].lower() == "enhanced")
            self._take_lid(zero, after)

    def _take_lid(self, port: Port, text: str) -> None:
        if match := _LID.search(text):
            port.base_lid, port.lmc = self._lid(match[1]), int(match[2] or 0)
        else:
            port.lid_is_stated = False

    def _lid(self, text: str) -> int:
        if int(text) > 0xFFFF:
            raise self._error(f"{text} is not a LID")
        return int(text)

    def _port(self, node: Node, number: int, line: int = 0) -> Port:
        if not 0 < number <= node.num_ports:
            raise self._error(f"{node} has no port {number}", line)
        return node.port(number)

    def _link(self, match: re.Match[str]) -> None:
        if self._node is None:
            self._hole("this link belongs to no node: lines are missing above it")
            return
        near = self._port(self._node, int(match[1]))
        before, description, after = _split_comment(match[6] or "")
        near.rate = _rate(after)
        if not near.node.is_switch:
            near.guid = _port_guid(near, match[2])
            self._take_lid(near, before)
        lid = _LID.search(after)
        self._mentions.append(
            _Mention(
                self.line,
                near,
                match[3],
                int(match[4]),
                match[5],
                description,
                self._lid(lid[1]) if lid else 0,
            )
        )

    def _listed_port(self, match: re.Match[str]) -> None:
        """`ibnetdiscover -p` gives port GUIDs alone, so each adapter port stands as a node."""
        near = self._listed_end(match[1], match[2], match[3], match[4], match[11] if match[7] else match[13])
        self._rows.append(near)
        if match[7]:
            far = self._listed_end(match[7], match[8], match[9], match[10], match[12])
            earlier_peer, earlier_line = self._listed.get(near, (None, 0))
            if earlier_peer is far:
                raise self._error(f"{near} is also on line {earlier_line}; does the file hold two dumps?")
            near.rate = _rate(match[5] + match[6])
            self._listed[near] = far, self.line
            self._connect(near, far, self.line)

    def _listed_end(self, kind: str, lid: str, number: str, guid: str, description: str) -> Port:
        ident = f"{kind}-{int(guid, 16):016x}".lower()
        node = self._nodes.get(ident) or Node(int(guid, 16), _TYPES[kind.lower()], 0, description)
        self._nodes[ident] = node
        node.num_ports = min(max(node.num_ports, int(number)), MAX_PORT)
        port = self._port(node, int(number))
        port.endpoint.guid, port.endpoint.base_lid = node.guid, self._lid(lid)
        return port

    def _connect(self, near: Port, far: Port, line: int) -> None:
        if near.peer not in (None, far) or far.peer not in (None, near):
            self.line = line
            other = self._linked_on.get(far) or self._linked_on.get(near, line)
            self._hole(f"the link from {near} to {far} contradicts line {other}; two nodes may share a GUID", near)
        elif near.peer is None:
            self._linked_on[near] = self._linked_on[far] = line
            near.connect(far)

    def _stand_in(self, mention: _Mention) -> Node | None:
        """A node that the file mentions and never describes."""
        match = _IDENT.fullmatch(mention.ident)
        if match is None:
            return None
        return Node(int(match[2], 16), _TYPES[match[1].lower()], 0, mention.description)

    def finish(self) -> Fabric:
        if not self._nodes:
            raise InputError(f"{self.name} holds no topology: expected ibnetdiscover's output or a snapshot")
        if self._mentions and self._rows:
            raise two_readings(self.name, "ibnetdiscover's output", "that of ibnetdiscover -p")
        described, absent = set(self._nodes), {}
        for mention in self._mentions:
            ident = mention.ident.lower()
            node = self._nodes.get(ident) or self._stand_in(mention)
            if ident not in described:
                absent[ident] = mention.description or mention.ident
            if node is None:
                continue
            self._nodes[ident] = node
            if ident not in described:
                node.num_ports = min(max(node.num_ports, mention.number), MAX_PORT)
            far = self._port(node, mention.number, mention.line)
            end = far.endpoint
            end.base_lid = end.base_lid or mention.lid
            end.guid = end.guid or (node.guid if node.is_switch else _port_guid(far, mention.port_guid))
            self._connect(mention.near, far, mention.line)
        self._report_cut(list(absent.values()), described)
        nodes = list(self._nodes.values())
        guid, port_guid = self._origin or (None, None)
        ends = [port for node in nodes if node.guid == guid for port in node.endpoints]
        origin = max(ends, key=lambda port: port.guid == port_guid, default=None)
        first = next((port for node in nodes for port in node.endpoints), None)
        fabric = Fabric(nodes, self._failures, origin or first, "file")
        if self._listed:
            fabric.basis = Basis.PORT_LIST
        return fabric

    def _report_cut(self, absent: list[str], described: set[str]) -> None:
        """A whole file gives every link from both ends, with a rate at both or at neither."""
        given = {mention.near for mention in self._mentions} | set(self._listed)
        whole = {self._nodes[ident] for ident in described}
        halves = [port for port in given if port.peer and port.peer not in given and port.peer.node in whole]
        reason = ""
        if absent:
            reason = f"{counted(len(absent), 'node')} linked to but not described ({listed(absent, 3)})"
        elif halves:
            reason = f"{counted(len(halves), 'link')} given from one end only ({min(map(str, halves))})"
        elif self._settings:
            reason = "its last node is begun but not described"
        elif self._mentions and (last := self._mentions[-1].near).peer and last.peer.rate != NO_RATE == last.rate:
            reason = "its last line has no rate"
        elif self._node and not self._node.linked_ports and self._origin:
            reason = f"{self._node} has no link"
        elif self._rows and not self._failures and self._ends_within_a_switch():
            reason = f"it ends within the ports of {self._rows[-1].node}"
        if reason:
            self._failures.append(
                Failure(FailureKind.INCOMPLETE_FILE, "", str(self.name), f"the file is cut short: {reason}")
            )
        for port in given:
            if port.peer and port.peer.rate == NO_RATE:
                port.peer.rate = port.rate

    def _ends_within_a_switch(self) -> bool:
        """A port list counts each switch's ports down to 1."""
        node = self._rows[-1].node
        return node.is_switch and node.ports.get(1) not in self._rows


def _port_guid(port: Port, stated: str | None) -> int:
    """Some of ibdiagnet's dumps give only the port's label where ibnetdiscover has its GUID."""
    guid = int(stated or "0", 16)
    return guid if guid > MAX_PORT else (port.node.guid + port.number) % (1 << 64)
