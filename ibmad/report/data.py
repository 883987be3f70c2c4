"""The JSON document that the page's script draws from.

A node's id is its place in `fabric.nodes`, a cable's its place in `fabric.links()`, and a finding's its place in
`findings`. Nodes and cables are tables of columns, with one entry for each id, since there may be 150,000.

    nodes     name    as it calls itself, or its GUID       label   the short form, for people
              guid    16 hex digits                         kind    switch, host, router or other
              box     the chip that stands for its XDR switch; else its own id
              portLabels    a place in `portLabels`, whose entries give what is printed on the box, by port number
    cables    a, b    the nodes at its ends; where only one is a switch, that is `a`
              aPort, bPort    port numbers                  rate, state    places in `words`
              internal        1 inside a box, where there is no cable to pull
    endpoints node, lid, lidCount, and the port's guid where that is not the node's
    ports     node, number, and `facts`: columns of places in `words`, such as errors, raw, serial and state.
              It has a row only for a port that has no cable, or of which more is known than its cable tells.
    hardware  by node id, whichever are known of model, serial, firmware, and a description that a name map hides
    units     hosts and boxes of several nodes: kind, key, title, nodes, and their names within it as `parts`
    loads     a job's ranking: from and to as [node, port], cable, wait, share, paths
    words     texts that many entries share
    findings  check, severity, what, where, advice, and the ids of the `nodes` and `cables` that it is about.
              `ends` are its ports without a cable, as [node, port].
              A group has `members` in place of those, and names the `worst`. Each member has its `group`.
              Some are `accepted`.
    listed    the ids of the findings that stand and are in no group, worst first; `accepted` has the others
    worklist, ber    see work_data.py and ber_data.py
"""

from __future__ import annotations

from ibmad.audit.findings import Finding, worst_first
from ibmad.audit.report import Report, cables_of
from ibmad.fabric import facets
from ibmad.fabric.model import Node, Port
from ibmad.fabric.traffic import Load
from ibmad.report.ber_data import ber_data
from ibmad.report.folds import map_of
from ibmad.report.ids import Enclosure, Ids, Json, units_of
from ibmad.report.ports import endpoints_table, ports_table
from ibmad.report.work import work_data
from ibmad.text import listed as in_words
from ibmad.text import scaled

PortLabels = tuple[tuple[int, str], ...]


def document(report: Report) -> Json:
    fabric = report.fabric
    ids = Ids(fabric)
    findings: list[Json] = []
    listed = [_add_finding(findings, finding, ids) for finding in report.findings]
    accepted = [_add_finding(findings, finding, ids, accepted=True) for finding in report.accepted]
    port_labels: dict[PortLabels, int] = {}
    data = {
        "nodes": _nodes(fabric.nodes, ids, port_labels),
        "portLabels": [dict(labels) for labels in port_labels],
        "endpoints": endpoints_table(fabric, ids),
        "ports": ports_table(fabric, ids),
        "hardware": {ids.node[node]: known for node in fabric.nodes if (known := _hardware(node))},
        "units": [_unit(unit, ids) for unit in units_of(fabric)],
        "loads": [_load(load, ids) for load in report.loads],
        "complete": report.complete,
        "hasCounters": facets.COUNTERS in fabric.read,
        "cables": _cables(ids),
        "findings": findings,
        "listed": listed,
        "worklist": work_data(report, ids.node, ids.cable),
        "ber": ber_data(report, ids.node, ids.cable),
        "map": map_of(report, ids),
        "accepted": accepted,
    }
    return data | {"words": ids.words}


def _kind(node: Node) -> str:
    if node.is_host:
        return "host"
    return node.kind if node.kind in ("switch", "router") else "other"


def _nodes(nodes: list[Node], ids: Ids, port_labels: dict[PortLabels, int]) -> Json:
    """Adds to `port_labels`, which switches of one model share."""
    return {
        "name": [node.name.strip() or str(node) for node in nodes],
        "label": [ids.short(node.label) for node in nodes],
        "guid": [f"{node.guid:016x}" for node in nodes],
        "kind": [_kind(node) for node in nodes],
        "box": [ids.node.get(node.box, ids.node[node]) for node in nodes],
        "portLabels": [port_labels.setdefault(tuple(node.labels.items()), len(port_labels)) for node in nodes],
    }


def _hardware(node: Node) -> Json:
    known: Json = {"description": node.description} if node.alias else {}
    if hardware := node.hardware:
        known["model"] = hardware.part_number or hardware.product_name
        known["serial"] = hardware.serial_number
        known["firmware"] = hardware.firmware
    return {name: text for name, text in known.items() if text}


def _unit(unit: Enclosure, ids: Ids) -> Json:
    return unit._asdict() | {"nodes": [ids.node[node] for node in unit.parts], "parts": list(unit.parts.values())}


def _end(port: Port | None, ids: Ids) -> tuple[int, int] | None:
    return (ids.node[port.node], port.number) if port and port.node in ids.node else None


def _load(load: Load, ids: Ids) -> Json:
    return {
        "from": _end(load.port, ids),
        "to": _end(load.port.peer, ids),
        "cable": ids.cable.get(load.port),
        "wait": scaled(load.wait),
        "share": load.share,
        "paths": load.paths,
    }


def _cables(ids: Ids) -> Json:
    links = ids.links
    rates = [link.rate for link in links]
    rate_words = {rate: ids.word(str(rate)) for rate in dict.fromkeys(rates)}
    states = [link.state for link in links]
    state_words = {state: ids.word("" if state is None else state.label) for state in dict.fromkeys(states)}
    return {
        "a": [ids.node[link.a.node] for link in links],
        "b": [ids.node[link.b.node] for link in links],
        "aPort": [link.a.number for link in links],
        "bPort": [link.b.number for link in links],
        "rate": [rate_words[rate] for rate in rates],
        "state": [state_words[state] for state in states],
        "internal": [int(link.is_internal) for link in links],
    }


def _add_finding(findings: list[Json], finding: Finding, ids: Ids, **more: object) -> int:
    number = len(findings)
    entry: Json = {
        "check": finding.check,
        "severity": finding.severity,
        "what": ids.short(finding.what),
        "where": ids.short(finding.where),
        "advice": ids.short(f"{finding.instructions} {finding.dating}".strip()),
        **more,
    }
    findings.append(entry)
    if finding.members:
        places = [member.where or member.what for member in worst_first(finding.members)]
        entry["worst"] = ids.short(f"{in_words(places, 3)}. {finding.worst}".rstrip())
        inherited = more | {"group": number}
        entry["members"] = [_add_finding(findings, member, ids, **inherited) for member in finding.members]
    else:
        entry |= _subjects(finding, ids)
    return number


def _nodes_at_fault(finding: Finding, port: Port, ids: Ids) -> list[Node]:
    """An XDR cable goes by one of its sound planes, whose chip is not the one to blame."""
    if finding.check != "plane" or port not in ids.cable:
        return [port.node]
    planes = ids.planes_at_fault.get(ids.cable[port], ())
    return [chip for chip in port.node.chips if chip.plane in planes and chip in ids.node] or [port.node]


def _subjects(finding: Finding, ids: Ids) -> Json:
    """Those that are in the fabric. A finding is about a cable if it names both its ends."""
    named = [end for cable in cables_of(finding) for end in (cable.a, cable.b)]
    places = (*finding.ports, *named)
    ports = dict.fromkeys(place for place in places if isinstance(place, Port) and place.node in ids.node)
    nodes = [node for port in ports for node in _nodes_at_fault(finding, port, ids)]
    nodes += [end for end in named if isinstance(end, Node) and end in ids.node]
    subjects: Json = {
        "nodes": [ids.node[node] for node in dict.fromkeys(nodes)],
        "cables": list(dict.fromkeys(ids.cable[port] for port in ports if port.peer in ports and port in ids.cable)),
    }
    if ends := [_end(port, ids) for port in ports if port.number and not port.peer]:
        subjects["ends"] = ends
    return subjects
