"""unreachable: the holes in what was read."""

from __future__ import annotations

from ibmad.audit.checks.management import masters
from ibmad.audit.findings import Finding, NotChecked, Results, cable_of
from ibmad.audit.options import AuditOptions
from ibmad.fabric import facets
from ibmad.fabric.model import Fabric, Failure, Node
from ibmad.procedures.perf import NO_LID, SHARED_LID
from ibmad.text import counted


def unreachable(fabric: Fabric, options: AuditOptions) -> Results:
    by_node: dict[Node, list[Failure]] = {}
    if fabric.from_sa:
        yield NotChecked("unreachable", "this port cannot send SMPs, so nodes and links are as the SA last saw them")
    explained, has_master = 0, bool(masters(fabric))
    for failure in fabric.failures:
        # Where the cause has a finding of its own, that one is enough.
        if failure.kind in (NO_LID, SHARED_LID) and facets.PORTS in fabric.read:
            explained += len(failure.ports)
        elif failure.attribute == "SMInfo" and not has_master:
            continue
        elif failure.beyond:
            port = failure.ports[0]
            what = f"the link is up, but the node behind it gives no {failure.attribute or 'answer'} ({failure.reason})"
            advice = "Check the host or switch on this cable."
            alike = "the link is up, but the node behind it was not read"
            yield Finding("unreachable", "unknown", what, str(port), advice, (port,), alike)
        elif failure.kind == "incomplete-file":
            advice = "What the file leaves out or gets wrong is unknown: take it again."
            alike = "the file is incomplete"
            yield Finding("unreachable", "unknown", failure.reason, failure.target, advice, failure.ports, alike)
        elif failure.ports:
            by_node.setdefault(failure.ports[0].node, []).append(failure)
        else:
            yield Finding("unreachable", "unknown", failure.message, "", "", alike="part of the fabric was not read")
    if explained:
        yield NotChecked("port-errors", f"{counted(explained, 'port')} without a usable LID or an active link")
    for node, failures in by_node.items():
        attributes = " and ".join(dict.fromkeys(failure.attribute or "its counters" for failure in failures))
        good = failures[0].last_good_port
        ports = cable_of(good) if good else failures[0].ports[:1]
        where = " <-> ".join(map(str, ports)) if good and not node.is_switch else node.label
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
