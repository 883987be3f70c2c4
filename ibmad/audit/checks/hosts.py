"""host-down."""

from __future__ import annotations

from ibmad.audit.causes import explained
from ibmad.audit.declaration import Symptom, check
from ibmad.audit.findings import CableMention, Finding, NotRun, Results
from ibmad.audit.options import AuditOptions
from ibmad.audit.plan import PlanComparison, UnmetCable, comparison
from ibmad.audit.shared_work import indexes, rails_in, shared
from ibmad.fabric.diff.outages import GoneHost, LostLink, gone_hosts, hosts_gone_since, planned_host
from ibmad.fabric.job import JobPart
from ibmad.fabric.model import Fabric, Port, spread
from ibmad.fabric.names.hosts import hosts_of
from ibmad.fabric.names.lists import fold
from ibmad.fabric.names.targets import host_key
from ibmad.fabric.plan.model import End, planned_adapters
from ibmad.fabric.severity import Severity
from ibmad.text import counted

HOST_DOWN = "host-down"

_ADVICE = "If that is not meant, check the host's power, and then its cables."
_UNNAMED = "nothing names its host, so it may be one rail of a host that is up"


@shared
def down_hosts(fabric: Fabric, options: AuditOptions) -> list[GoneHost]:
    """Against the plan, or else the baseline or the history, and against earlier samples."""
    # A job's part lacks most hosts, and job-host tells which of its own are absent.
    compared = None if isinstance(fabric, JobPart) else comparison(fabric, options)
    hosts = _planned(compared, fabric, options) if compared else []
    lost = list(options.gone_hosts)
    if options.first_sample is not None:
        lost += hosts_gone_since(*indexes(options.first_sample, fabric))
    told = {link.port for host in hosts for link in host.links}
    hosts += [host for host in lost if told.isdisjoint(link.port for link in host.links)]
    out = explained(Symptom.ANY_FAULT, fabric, options)
    hosts = [host for host in hosts if not all(out.covers(link.port) for link in host.links)]
    return [host for host in hosts if not _is_a_rail(host, fabric)]


@shared
def missing_cables(compared: PlanComparison, fabric: Fabric, options: AuditOptions) -> list[UnmetCable]:
    """All but those that are out on purpose, and those among the devices that nothing else would lead to."""
    out = explained(Symptom.ANY_FAULT, fabric, options)
    if not out.cables:
        return compared.missing
    missing, neighbours = [], dict[object, list[object]]()
    behind, beside = [end.device for end in out.absent], []
    for fault in compared.missing:
        devices = [end.device for end in fault.absent]
        if any(map(out.covers, fault.present)):
            behind += devices
            continue
        missing.append(fault)
        if fault.present:
            beside += devices
        for device in devices:
            neighbours.setdefault(device, []).extend(devices)
    cut_off = set(spread(behind, neighbours)).difference(spread(beside, neighbours))
    return [fault for fault in missing if cut_off.isdisjoint(end.device for end in fault.absent)]


def absent_hosts(fabric: Fabric, options: AuditOptions) -> list[GoneHost]:
    """The hosts that are down, those whose ports are disabled, and with no `links` those whose switches are absent."""
    down = down_hosts(fabric, options)
    compared = comparison(fabric, options)
    if compared is None:
        return down
    adapters = absent_adapters(compared, fabric, options)
    known = {host_key(name) for name in (*hosts_of(fabric), *(host.name for host in down))}
    others: dict[str, list[LostLink]] = {}
    for fault in compared.missing:
        for end in adapters.intersection(fault.absent):
            if (name := planned_host(end)) and host_key(name) not in known:
                others.setdefault(name, []).extend(LostLink(port, end) for port in fault.present if port.node.is_switch)
    return down + [GoneHost(name, tuple(links)) for name, links in others.items()]


def _is_a_rail(host: GoneHost, fabric: Fabric) -> bool:
    """An adapter without a host's name may be just what a host that is up lacks."""
    port, adapter = host.links[0]
    if planned_host(adapter) or isinstance(fabric, JobPart):
        return False
    return any(
        port in short.empty_places if short.empty_places else port.node.box in short.leaves
        for short in rails_in(fabric).short
    )


def ports_of_down_hosts(fabric: Fabric, options: AuditOptions) -> set[Port]:
    return {link.port for host in down_hosts(fabric, options) for link in host.links}


@shared
def absent_adapters(compared: PlanComparison, fabric: Fabric, options: AuditOptions) -> set[End]:
    """The other absent ends are on switches or routers."""
    absent = {end for fault in compared.faults for end in fault.absent}
    if not absent:
        return absent
    if options.plan is None and options.baseline:
        hosts = {node.guid for node in options.baseline.nodes if node.is_host}
        return {end for end in absent if end.guid in hosts}
    if options.plan is None and options.past:
        return {end for end in absent if end.guid in options.past.adapters}
    return planned_adapters(absent, compared.plan.cables, fabric)


def _planned(compared: PlanComparison, fabric: Fabric, options: AuditOptions) -> list[GoneHost]:
    adapters = absent_adapters(compared, fabric, options)
    lost = [
        LostLink(port, end)
        for fault in missing_cables(compared, fabric, options)
        for end in fault.absent
        for port in fault.present
        if end in adapters and port.node.is_switch
    ]
    if not lost:
        return []
    # Behind a port that was not read, or there by its GUID whatever it is called now.
    in_doubt = [end for fault in compared.hidden if fault.present for end in fault.absent]
    guids = {node.guid for node in fabric.nodes if node.is_host and node.has_factory_name}
    in_doubt += [end for cable in compared.plan.cables for end in cable if end.guid in guids]
    return gone_hosts(fabric, lost, in_doubt)


def has_host_name(finding: Finding) -> bool:
    """Whether the finding of one host is known to be about a whole host."""
    return any(isinstance(end, End) and planned_host(end) for end in finding.ports)


def down_host(finding: Finding) -> str:
    """Names the host of one host's finding: by its adapter's GUID if it has no name."""
    assert isinstance(finding.about, End)
    return finding.about.name


def host_finding(host: GoneHost, severity: Severity) -> Finding:
    whole = End(host.name, None)
    ports = tuple(end for link in host.links for end in link)
    if planned_host(host.links[0].adapter):
        what = f"the host is down: it lacks its {counted(len(host.links), 'link')}"
        task = "Switch this host on, unless it is meant to be off. If it is on, check its InfiniBand cables."
        row = CableMention(whole) if host.links[1:] else CableMention(*host.links[0])
    else:
        what = f"the adapter on {host.links[0].port} is down; {_UNNAMED}"
        task = "Follow this cable to its host. If that is on, reseat the cable at both ends."
        row = CableMention(*host.links[0])
    return Finding(
        HOST_DOWN, severity, what, host.name, _ADVICE, ports, planned=host.links, cables=(row,), task=task, about=whole
    )


def as_host_list(findings: list[Finding]) -> list[Finding]:
    """The findings of single hosts as one, if there are any."""
    if len(findings) < 2:
        return findings
    links = counted(sum(len(finding.planned) for finding in findings), "link")
    what = f"{counted(len(findings), 'host')} are down, with all their {links}"
    if unnamed := sum(not has_host_name(finding) for finding in findings):
        what += f"; {unnamed:,} of these {'is' if unnamed == 1 else 'are each'} an adapter, and {_UNNAMED}"
    ports = tuple(end for finding in findings for end in finding.ports)
    where = host_list(list(map(down_host, findings)))
    return [Finding(HOST_DOWN, findings[0].severity, what, where, _ADVICE, ports, members=tuple(findings))]


def host_list(names: list[str]) -> str:
    """GUIDs are not folded, or nobody could search for one."""
    guids = [name for name in names if name.startswith("0x")]
    return ",".join(filter(None, [fold(name for name in names if not name.startswith("0x")), *guids]))


@check(HOST_DOWN, order=145, explains=[Symptom.GAP], omission="absent hosts were not looked for")
def host_down(fabric: Fabric, options: AuditOptions) -> Results:
    """Warn of hosts that have lost all their links, as one host list. In a job they are an error.

    It needs `--plan`, `--baseline`, `--history` or `--interval` to know who was there. Such a host's cables have no
    other finding. Hosts that an absent switch cuts off are that switch's finding, and a disabled port stays
    `plan-missing`. A host that is caught with only some of its links up looks like one with dead rails.

    Accept hosts by name, list or pattern, as in `host-down gpu[03,07]`. That never covers one dead rail of a host that
    is up. An adapter without a host's name counts as a host of its own. It may be a dead rail, so only its GUID or port
    accepts it.
    """
    is_job = isinstance(fabric, JobPart)
    if not is_job and options.plan is None and options.baseline is None and options.past is None:
        yield NotRun.without(HOST_DOWN, "--plan")
    severity: Severity = "error" if is_job else "warning"
    yield from as_host_list([host_finding(host, severity) for host in down_hosts(fabric, options)])
