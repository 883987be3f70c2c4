"""unreachable: the holes in what was read."""

from __future__ import annotations

from ibmad.audit.findings import Finding, Results, cable_of
from ibmad.audit.options import AuditOptions
from ibmad.fabric.model import Fabric, Failure, Node


def unreachable(fabric: Fabric, options: AuditOptions) -> Results:
    by_node: dict[Node, list[Failure]] = {}
    for failure in fabric.failures:
        if failure.beyond:
            port = failure.ports[0]
            what = f"the link is up, but the node behind it gives no {failure.attribute or 'answer'} ({failure.reason})"
            advice = "Check the host or switch on this cable."
            alike = "the link is up, but the node behind it was not read"
            yield Finding("unreachable", "unknown", what, str(port), advice, (port,), alike)
        elif failure.ports:
            by_node.setdefault(failure.ports[0].node, []).append(failure)
        else:
            yield Finding("unreachable", "unknown", failure.message, "", "", alike="part of the fabric was not read")
    for node, failures in by_node.items():
        attributes = " and ".join(dict.fromkeys(failure.attribute or "its counters" for failure in failures))
        good = failures[0].last_good_port
        ports = cable_of(good) if good else failures[0].ports[:1]
        where = " <-> ".join(map(str, ports)) if good and not node.is_switch else str(node)
        what = f"{attributes} could not be read: {failures[0].reason}"
        yield Finding(
            "unreachable",
            "unknown",
            what,
            where,
            "Until it answers, its health is unknown.",
            tuple(ports),
            what,
        )
