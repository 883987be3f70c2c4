"""job-host, and congestion among one job's links."""

from __future__ import annotations

from ibmad.audit.causes import explained
from ibmad.audit.checks.rails import lacks_of_rails
from ibmad.audit.declaration import Symptom, check
from ibmad.audit.findings import Finding, NotChecked, Results, on_cable
from ibmad.audit.options import CONGESTED, AuditOptions
from ibmad.fabric import facets
from ibmad.fabric.job import JobPart, leaves_the_job, ranked_loads, trails
from ibmad.fabric.model import Fabric
from ibmad.fabric.names.lists import fold
from ibmad.fabric.names.targets import host_key
from ibmad.fabric.severity import Measure
from ibmad.fabric.traffic import Load
from ibmad.text import counted


@check("job-host", order=25, omission="the job's hosts were not checked for missing links")
def job_host(fabric: Fabric, options: AuditOptions) -> Results:
    """Report as an error a job's host that is not in the fabric, and warn of one that lacks a link.

    It runs with `--hosts` or `--job`, and holds each host's links against those of the job's other hosts. A host that
    is absent because its link is out on purpose is still an error.
    """
    if not isinstance(fabric, JobPart):
        return
    if absent := fabric.absent:
        what = f"{counted(len(absent), 'listed host is', 'listed hosts are')} not in the fabric"
        advice = "Check the names, and each host's power and links."
        taken_out = {host_key(end.name) for end in explained(Symptom.ANY_FAULT, fabric, options).absent}
        if taken_out.issuperset(map(host_key, absent)):
            advice = "Run the job on other hosts: these have a link that is out on purpose."
        yield Finding("job-host", "error", what, fold(absent), advice, facts=tuple(absent))
    yield from lacks_of_rails("job-host", fabric.whole, options, fabric.short)
    if fabric.left_out:
        yield NotChecked("job-host", f"the routes, as {fabric.left_out}: every shortest path is covered instead")


@check("duplicate-guid", "duplicate-lid", needs_crew=False)
def duplicates_elsewhere(fabric: Fabric, options: AuditOptions) -> Results:
    """In an audit of one job, list the nodes outside it as not checked for duplicates."""
    if isinstance(fabric, JobPart):
        yield NotChecked("duplicate-guid", "nodes outside the job")
        yield NotChecked("duplicate-lid", "nodes outside the job")


def wait_limit(options: AuditOptions) -> int:
    return options.growth_thresholds.get("port_xmit_wait", CONGESTED)


@check("congestion", needs=[facets.COUNTERS], order=90, needs_crew=False)
def back_pressure(fabric: Fabric, options: AuditOptions) -> Results:
    """In an audit of one job with `--interval`, follow waiting ports to the link or host that holds them up.

    The limit is the same 1,000,000 ticks a second. Each cause is one warning, however many ports it holds up.
    """
    if not isinstance(fabric, JobPart) or options.first_sample is None:
        return
    by_cause: dict[tuple[int, int], list[list[Load]]] = {}
    for trail in trails(fabric, ranked_loads(fabric, options.first_sample), wait_limit(options)):
        whole = trail + fabric.waits_beyond.get(trail[-1].port, [])
        cause = whole[-1].port
        by_cause.setdefault((cause.endpoint.guid, cause.number), []).append(whole)
    for found in by_cause.values():
        yield _cause(fabric, found)


def _cause(part: JobPart, found: list[list[Load]]) -> Finding:
    longest = max(found, key=len)
    cause = longest[-1]
    sender, receiver = cause.port, cause.port.peer
    load = "" if cause.share is None else f" at {cause.share:.0%} load"
    if cause.is_full:
        what = f"{sender} sends{load} of {sender.rate}, so its link is full"
        advice = "More is sent this way than the link carries: check its rate, the routing and the job's placement."
    elif receiver is None or leaves_the_job(cause):
        what = f"{sender} waits{load}, and no port further on was found to cause that"
        advice = "Watch the whole fabric with `ibmad top --sort wait`."
    else:
        what = f"{sender} waits{load}, so {receiver.node} takes data more slowly than it comes"
        advice = "Check that adapter's PCIe link, and its host's load."
    if cause.port not in part.paths:
        what += " (outside the job)"
    most = max(trail[0].wait or 0 for trail in found)
    what += f"; PortXmitWait grows by up to {most:,.0f} a second at {counted(len(found), 'port')} of the job"
    if len(longest) > 1:
        what += f", along {' -> '.join(str(step.port) for step in longest)}"
    finding = on_cable("congestion", "warning", sender, what, advice, "ports wait to send")
    return finding.measuring(Measure("PortXmitWait.rate", round(most)))
