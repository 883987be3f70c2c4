"""unreachable: the parts of the fabric that could not be read."""

from __future__ import annotations

from dataclasses import replace

from ibmad.audit.declaration import check
from ibmad.audit.findings import Finding, NotChecked, Results, cable_of, on_cable, on_node
from ibmad.audit.options import AuditOptions
from ibmad.errors import FailureKind
from ibmad.fabric import facets
from ibmad.fabric.managers import masters
from ibmad.fabric.model import Basis, Fabric, Failure, Node

_TRACE = (
    "The device at the other end of this cable does not answer. Follow the cable to it, and report its name and what "
    "its lights show. Do not unplug or restart it unless the fabric's operator agrees."
)
_LOOK = (
    "This {} does not answer. Check its power cords, and report what its lights show. "
    "Do not restart it unless the fabric's operator agrees."
)


def is_explained(fabric: Fabric, failure: Failure) -> bool:
    """Whether its cause has a finding of its own, which is enough."""
    return failure.kind in (FailureKind.NO_LID, FailureKind.SHARED_LID) and facets.PORTS in fabric.read


@check("unreachable", order=20, runs_last=True, omission="devices that do not answer were not listed")
def unreachable(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as `unknown` each node or port that could not be read, with the switch port that leads to it.

    An incomplete file is reported in the same way. A node that could not be asked because its LID is missing or shared
    is left to the check that reports that cause.
    """
    by_node: dict[Node, list[Failure]] = {}
    if fabric.basis is Basis.SA:
        yield NotChecked("unreachable", "this port cannot send SMPs, so nodes and links are as the SA last saw them")
    has_master = bool(masters(fabric))
    for failure in fabric.failures:
        is_silent_manager = failure.unknown is facets.MANAGERS and bool(failure.ports)
        if is_explained(fabric, failure) or (is_silent_manager and not has_master):
            continue
        elif failure.beyond:
            port = failure.ports[0]
            what = f"the link is up, but the node behind it gives no {failure.attribute or 'answer'} ({failure.reason})"
            advice = "Check the host or switch on this cable."
            alike = "the link is up, but the node behind it was not read"
            task = _task([failure], _TRACE)
            yield Finding("unreachable", "unknown", what, str(port), advice, (port,), alike, task=task, about=port)
        elif failure.kind == FailureKind.INCOMPLETE_FILE:
            advice = "What the file leaves out or gets wrong is unknown: take it again."
            alike = "the file is incomplete"
            yield Finding(
                "unreachable",
                "unknown",
                failure.reason,
                failure.target,
                advice,
                failure.ports,
                alike,
                facts=_facts(failure),
            )
        elif failure.ports:
            by_node.setdefault(failure.ports[0].node, []).append(failure)
        else:
            alike = "part of the fabric was not read"
            yield Finding("unreachable", "unknown", failure.message, "", "", alike=alike, facts=_facts(failure))
    for node, failures in by_node.items():
        attributes = " and ".join(dict.fromkeys(failure.attribute or "its counters" for failure in failures))
        good = failures[0].last_good_port
        ports = cable_of(good) if good else failures[0].ports[:1]
        what = f"{attributes} could not be read: {failures[0].reason}"
        advice = "Until it answers, its health is unknown."
        if good and not node.is_switch:
            finding = on_cable("unreachable", "unknown", good, what, advice)
        else:
            finding = on_node("unreachable", "unknown", node, what, advice, ports=ports)
        yield replace(finding, task=_task(failures, _LOOK.format("switch" if node.is_switch else "host")))


def _facts(failure: Failure) -> tuple[str, ...]:
    return failure.kind, failure.attribute, failure.target


def _task(failures: list[Failure], task: str) -> str:
    """A node that answers, if only to refuse, needs no hands."""
    return task if any(failure.kind == FailureKind.NO_ANSWER for failure in failures) else ""
