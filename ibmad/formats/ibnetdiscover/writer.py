"""Prints a fabric as ibnetdiscover does, so that ibsim and users' own scripts can read it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator

from ibmad.fabric.model import Fabric, Node, Port
from ibmad.text import printable
from ibmad.wire.port_codes import NodeType

SPELLINGS = {NodeType.SWITCH: ("Switch", "switch", "S"), NodeType.ROUTER: ("Rt", "rt", "R")}
_ADAPTER = ("Ca", "ca", "H")
INCOMPLETE = "# Incomplete: "


def _quoted(node: Node) -> str:
    """The format has no escapes, so a name must not be able to end its own quotes or line."""
    return '"' + printable(node.name).replace('"', "\\x22") + '"'


def format_topology(fabric: Fabric) -> str:
    """The fabric as text in ibnetdiscover's format."""
    return "\n".join(_lines(fabric)) + "\n"


def _lines(fabric: Fabric) -> Iterator[str]:
    yield "#"
    yield f"# Topology file: generated on {time.ctime()}"
    yield "#"
    origin = fabric.origin
    if origin:
        yield f"# Initiated from node {origin.node.guid:016x} port {origin.guid:016x}"
    if fabric.source == "simulated":
        yield "# This fabric is simulated"
    for failure in fabric.failures:
        yield INCOMPLETE + printable(failure.message)[:400]

    holders: Counter[int] = Counter()
    labels: dict[Node, tuple[str, str]] = {}
    for node in fabric.nodes:
        holders[node.guid] += 1
        twin = f"-{holders[node.guid]}" if holders[node.guid] > 1 else ""
        labels[node] = f'"{SPELLINGS.get(node.type, _ADAPTER)[2]}-{node.guid:016x}{twin}"', _quoted(node)
    for node in fabric.nodes:
        yield from _node_lines(node, labels)


def _node_lines(node: Node, labels: dict[Node, tuple[str, str]]) -> Iterator[str]:
    keyword, prefix, _ = SPELLINGS.get(node.type, _ADAPTER)
    ident, name = labels[node]
    yield f"\nvendid={node.vendor_id:#x}\ndevid={node.device_id:#x}"
    if node.system_guid:
        yield f"sysimgguid={node.system_guid:#x}"
    head = f"{keyword}\t{node.num_ports} {ident}\t\t# {name}"
    if node.is_switch:
        zero = node.ports[0]
        if node.switch_info:
            head += " enhanced" if node.switch_info.enhanced_port0 else " base"
        yield f"switchguid={node.guid:#x}({zero.guid:x})"
        yield f"{head} port 0 lid {zero.base_lid} lmc {zero.lmc}"
    else:
        yield f"{prefix}guid={node.guid:#x}"
        yield head
    for port in node.ordered_ports:
        if peer := port.peer:
            ident, name = labels[peer.node]
            own = "" if node.is_switch else f"lid {port.base_lid} lmc {port.lmc} "
            rate = port.rate if port.rate.speed else peer.rate
            yield (
                f"[{port.number}]{_port_guid(port)}\t{ident}[{peer.number}]{_port_guid(peer)}"
                f"\t\t# {own}{name} lid {peer.lid} {rate}"
            )


def _port_guid(port: Port) -> str:
    return "" if port.node.is_switch else f"({port.guid:x}) "
