"""The JSON document that the page's script draws from.

A node's id is its place in `fabric.nodes`, a cable's its place in `fabric.links()`, and a finding's its place in
`findings`. Nodes and cables are tables of columns, with one entry for each id, since there may be 150,000.

    nodes     name    as it calls itself, or its GUID       label   the short form, for people
              guid    16 hex digits                         kind    switch, host, router or other
              box     the chip that stands for its XDR switch; else its own id
    cables    a, b    the nodes at its ends; where only one is a switch, that is `a`
              aPort, bPort    port numbers                  rate, state    places in `words`
              internal        1 inside a box, where there is no cable to pull
    words     texts that many entries share
    findings  check, severity, what, where, advice, and the ids of the `nodes` and `cables` that it is about.
              A group has `members` in place of those two, and each member its `group`. Some are `accepted`.
    listed    the ids of the findings that stand and are in no group, worst first
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ibmad.audit.findings import Finding, Place
from ibmad.audit.report import Report
from ibmad.fabric.model import Fabric, Node, Port

Json = dict[str, Any]


class Ids:
    """How the document refers to a fabric's nodes and cables."""

    def __init__(self, fabric: Fabric) -> None:
        self.links = fabric.links()
        self.node = {node: number for number, node in enumerate(fabric.nodes)}
        self.cable: dict[Port, int] = {}
        """By either end, on any plane."""
        for number, link in enumerate(self.links):
            for port in (*link, *link.a.planes, *link.b.planes):
                self.cable[port] = number
        self._words: dict[str, int] = {}

    def word(self, text: str) -> int:
        return self._words.setdefault(text, len(self._words))

    @property
    def words(self) -> list[str]:
        return list(self._words)


def document(report: Report) -> Json:
    ids = Ids(report.fabric)
    findings: list[Json] = []
    listed = [_add_finding(findings, finding, ids) for finding in report.findings]
    for finding in report.accepted:
        _add_finding(findings, finding, ids, accepted=True)
    data = {
        "nodes": _nodes(report.fabric.nodes, ids),
        "cables": _cables(ids),
        "findings": findings,
        "listed": listed,
    }
    return data | {"words": ids.words}


def _kind(node: Node) -> str:
    if node.is_host:
        return "host"
    return node.kind if node.kind in ("switch", "router") else "other"


def _nodes(nodes: list[Node], ids: Ids) -> Json:
    return {
        "name": [node.name.strip() or str(node) for node in nodes],
        "label": [node.label for node in nodes],
        "guid": [f"{node.guid:016x}" for node in nodes],
        "kind": [_kind(node) for node in nodes],
        "box": [ids.node.get(node.box, ids.node[node]) for node in nodes],
    }


def _cables(ids: Ids) -> Json:
    links = ids.links
    rates = [link.rate for link in links]
    rate_words = {rate: ids.word(str(rate)) for rate in dict.fromkeys(rates)}
    states = [link.state for link in links]
    state_words = {state: ids.word("" if state is None else str(state)) for state in dict.fromkeys(states)}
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
        "what": finding.what,
        "where": finding.where,
        "advice": finding.instructions,
        **more,
    }
    findings.append(entry)
    if finding.members:
        inherited = more | {"group": number}
        entry["members"] = [_add_finding(findings, member, ids, **inherited) for member in finding.members]
    else:
        entry |= _subjects(finding.ports, ids)
    return number


def _subjects(places: Iterable[Place], ids: Ids) -> Json:
    """A finding is about a cable if it has both its ends."""
    ports = dict.fromkeys(place for place in places if isinstance(place, Port) and place.node in ids.node)
    nodes = [ids.node[port.node] for port in ports]
    cables = [ids.cable[port] for port in ports if port.peer in ports and port in ids.cable]
    return {"nodes": list(dict.fromkeys(nodes)), "cables": list(dict.fromkeys(cables))}
