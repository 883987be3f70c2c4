"""Reads OpenSM's subnet.lst, which has a line for each direction of each link."""

from __future__ import annotations

import re

from ibmad.fabric.model import Fabric, Node, Port
from ibmad.formats.listings.listing import Listing
from ibmad.wire import rates
from ibmad.wire.port_codes import NodeType, PortState
from ibmad.wire.rates import Rate
from ibmad.wire.smp import MAX_PORT

_TYPES = {"SW": NodeType.SWITCH, "CA": NodeType.CA, "RT": NodeType.ROUTER}
_STATES = {"ACT": PortState.ACTIVE, "ARM": PortState.ARMED, "INI": PortState.INITIALIZE, "DWN": PortState.DOWN}
_WIDTHS = {f"{lanes}X": lanes for lanes in rates.LANES.values()}
_SPEEDS = {"2.5": rates.SDR, "5": rates.DDR, "10": rates.QDR, "FDR10": rates.FDR10, "14": rates.FDR, "25": rates.EDR}
_SPEEDS |= {"50": rates.HDR, "100": rates.NDR, "200": rates.XDR}
_MOST_ADAPTER_PORTS = 8
"""Two XDR cables of four planes."""

_GUID, _WORD = "([0-9a-f]{1,16})", "([0-9a-f]{1,8})"
# A description may hold braces, but is too short to imitate all that stands between the two of a line.
_END = (
    rf"\{{\s*(SW|CA|RT)(-SM)?\s+Ports:{_WORD}\s+SystemGUID:{_GUID}\s+NodeGUID:{_GUID}\s+PortGUID:{_GUID}\s+"
    rf"VenID:{_WORD}\s+DevID:{_WORD}\s+Rev:\w+\s+\{{(.{{0,256}}?)\}}\s+LID:{_WORD}\s+PN:{_WORD}\s*\}}"
)
_END_GROUPS = re.compile(_END).groups
_ROW = re.compile(rf"{_END}\s*{_END}\s*PHY=(\S+)\s+LOG=(ACT|ARM|INI|DWN)(?:\s+SPD=(\S+))?", re.IGNORECASE | re.ASCII)


def parse_subnet_lst(text: str, name: object = "the list") -> Fabric:
    """Read the list, which is incomplete if it shows a link from one end only.

    A `CA` with more than 8 ports and one GUID counts as a switch, as some of ibutils' lists need. Old lists have no
    speeds. That `SPD=100` and `SPD=200` mean NDR and XDR is inferred.
    """
    reader = _Reader(name)
    for line in reader.lines(text):
        if match := _ROW.fullmatch(line):
            reader.take(match.groups(""))
        elif line.startswith("{") or "NodeGUID:" in line:
            reader.bad_line("this link is cut short or garbled")
    if not text.endswith(("\n", "\r")):
        reader.doubt_last_speed()
    return reader.fabric(reader.manager)


class _Reader(Listing):
    def __init__(self, name: object) -> None:
        super().__init__(name)
        self.manager: Port | None = None
        self._by_guid: dict[int, Node] = {}

    def take(self, fields: tuple[str, ...]) -> None:
        near, far = self._end(fields[:_END_GROUPS]), self._end(fields[_END_GROUPS:-3])
        width, state, speed = map(str.upper, fields[-3:])
        self.add_row(near)
        near.state = _STATES[state]
        if near.state != PortState.DOWN:
            near.rate = Rate(_WIDTHS.get(width), _SPEEDS.get(speed))
            self.connect(near, far)

    def _end(self, fields: tuple[str, ...]) -> Port:
        kind, is_manager, ports, system_guid, guid, port_guid, vendor, device, description, lid, number = fields
        node = self._by_guid.get(int(guid, 16))
        if node is None:
            if int(ports, 16) > MAX_PORT:
                raise self.error(f"no node has {int(ports, 16)} ports")
            node_type = _TYPES[kind.upper()]
            # Some of ibutils' lists call every node a CA.
            if node_type == NodeType.CA and int(ports, 16) > _MOST_ADAPTER_PORTS and port_guid == guid:
                node_type = NodeType.SWITCH
            node = Node(int(guid, 16), node_type, int(ports, 16), description)
            node.system_guid, node.vendor_id = int(system_guid, 16), int(vendor, 16) & 0xFFFFFF
            self._by_guid[node.guid] = node
            self.nodes.append(node)
        if not node.device_id:
            # OpenSM swaps the bytes of some as if they had 32 bits, which puts them in the upper half.
            node.device_id = int(device, 16) >> 16 or int(device, 16)
        port = self.port(node, int(number, 16), int(port_guid, 16), int(lid, 16))
        if is_manager:
            self.manager = port
        return port

    def doubt_last_speed(self) -> None:
        """A file that ends within `SPD=50` must not show a link that has fallen to `SPD=5`."""
        last = next(reversed(self.rows), None)
        if last and last.peer and last.peer.rate.speed != last.rate.speed:
            last.rate = last.rate._replace(speed=last.peer.rate.speed)
            self.bad_line("the file is cut short in its last line")
