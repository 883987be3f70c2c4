"""The exporter's metrics, but for those of link quality.

Those that begin with infiniband_ have the names, labels and link rates of treydock's infiniband_exporter. There are no
samples for an unread port, a saturated traffic counter or a duplicate GUID. A switch port that is down has counters if
it has counted errors, and a state if it was seen linked.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

from ibmad.audit import Report
from ibmad.audit.checks.hosts import HOST_DOWN, down_host
from ibmad.audit.report import singles
from ibmad.engine.stats import ClassStats, Stats
from ibmad.errors import FailureKind
from ibmad.fabric.counters import BYTES_PER_WORD, Counters
from ibmad.fabric.diff.outages import GoneHost, planned_host_or_guid
from ibmad.fabric.hardware import Hardware
from ibmad.fabric.managers import AllowedHosts, Managers
from ibmad.fabric.model import Failure, Link, Node, Port, sharing_guid, sole_holders
from ibmad.fabric.planes.cables import lost_planes
from ibmad.text import guid_text
from ibmad.watch.downtime import Downtime
from ibmad.watch.monitor import Sample
from ibmad.watch.prometheus.text import Labels, Metrics
from ibmad.wire.perf import COUNTER_LABELS, COUNTERS, TRAFFIC_COUNTERS, CounterSet
from ibmad.wire.perf_details import PortRcvErrorDetails
from ibmad.wire.port_codes import PortState
from ibmad.wire.rates import FDR, HDR, NDR, Rate

_COUNTER_METRICS = {
    "port_xmit_data": "transmit_data_bytes",
    "port_rcv_data": "receive_data_bytes",
    "port_xmit_pkts": "transmit_packets",
    "port_rcv_pkts": "receive_packets",
    "port_unicast_xmit_pkts": "unicast_transmit_packets",
    "port_unicast_rcv_pkts": "unicast_receive_packets",
    "port_multicast_xmit_pkts": "multicast_transmit_packets",
    "port_multicast_rcv_pkts": "multicast_receive_packets",
    "symbol_error_counter": "symbol_error",
    "link_error_recovery_counter": "link_error_recovery",
    "link_downed_counter": "link_downed",
    "port_rcv_errors": "receive_errors",
    "port_rcv_remote_physical_errors": "receive_remote_physical_errors",
    "port_rcv_switch_relay_errors": "receive_switch_relay_errors",
    "port_xmit_discards": "transmit_discards",
    "port_xmit_constraint_errors": "transmit_constraint_errors",
    "port_rcv_constraint_errors": "receive_constraint_errors",
    "local_link_integrity_errors": "local_link_integrity_errors",
    "excessive_buffer_overrun_errors": "excessive_buffer_overrun_errors",
    "vl15_dropped": "vl15_dropped",
    "port_xmit_wait": "transmit_wait",
    "qp1_dropped": "qp1_dropped",
}
_WORD_COUNTERS = ("port_xmit_data", "port_rcv_data")


class CounterTable:
    """A row for each port of one kind of node. `finish` hands the samples over."""

    def __init__(self, metrics: Metrics, prefix: str) -> None:
        self._metrics = metrics
        self._names = {counter: f"{prefix}_port_{_COUNTER_METRICS[counter]}_total" for counter in COUNTERS}
        self._unseen = list(COUNTERS)
        self._labels: list[Labels] = []
        self._rows: list[tuple[int | None, ...]] = []

    def add(self, counters: Counters | None, labels: Labels) -> None:
        if counters is None:
            self._metrics.put("ibmad_port_unread", "A linked port whose counters were not read.", 1, labels)
            return
        for counter in counters.saturated:
            label = COUNTER_LABELS[counter]
            meaning = "A counter that has stopped at its highest value."
            self._metrics.add("ibmad_port_saturated", meaning, 1, **labels.values, counter=label)
            if counter in TRAFFIC_COUNTERS:  # it would show the busiest port as idle
                counters = counters._replace(**{counter: None})  # type: ignore[arg-type]
        for counter in self._unseen.copy():
            if getattr(counters, counter) is not None:
                self._metrics.declare(self._names[counter], f"From {COUNTER_LABELS[counter]}.")
                self._unseen.remove(counter)
        self._labels.append(labels)
        self._rows.append(counters.counts)

    def finish(self) -> None:
        for column, counter in enumerate(COUNTERS):
            if counter in self._unseen:
                continue
            values = [row[column] for row in self._rows]
            if counter in _WORD_COUNTERS:
                values = [words and words * BYTES_PER_WORD for words in values]
            self._metrics.extend(self._names[counter], values, self._labels)


MOST_FINDINGS = 200

_VIOLATION_METRICS = {
    "PKeyViolations": "ibmad_port_p_key_violations_total",
    "QKeyViolations": "ibmad_port_q_key_violations_total",
}
_TREYDOCK_LANE_GBPS = {FDR: (13.64, 14.0625), HDR: (50.0, 50.0), NDR: (100.0, 100.0)}
"""Data and raw rates where that exporter's are not ours. Its 250 for XDR's 200 is a mistake that we do not follow."""


def _collector(node: Node) -> str:
    return "switch" if node.is_switch else "hca"


def port_labels(port: Port) -> Labels:
    return Labels(guid=guid_text(port.endpoint.guid), port=port.number)


def _cable_labels(cable: Downtime) -> dict[str, object]:
    a, b = cable.sockets
    return {"guid": guid_text(a.guid or 0), "port": a.number, "name": a.name, "uplink": b.name}


def _add_planes(metrics: Metrics, cable: Link, labels: dict[str, object]) -> None:
    metrics.add("ibmad_cable_planes", "An XDR cable's planes that are up.", len(cable.planes), **labels)
    metrics.add("ibmad_cable_lost_planes", "The planes that an XDR cable lacks.", len(lost_planes(cable)), **labels)
    if gbps := cable.rate.data_gbps:
        metrics.add("ibmad_cable_rate_bytes_per_second", "A whole XDR cable's data rate.", gbps * 1e9 / 8, **labels)


def add_fabric(metrics: Metrics, sample: Sample) -> None:
    """Add the nodes, counters and links. Ports that share a GUID would share their series, so they have none."""
    fabric = sample.fabric
    sole = sole_holders(fabric.endpoints())
    failed: dict[Port, list[Failure]] = {}
    for failure in fabric.failures:
        for endpoint in {sharing_guid(port.endpoint)[0] for port in failure.ports}:
            failed.setdefault(endpoint, []).append(failure)
    tables = {kind: CounterTable(metrics, f"infiniband_{kind}") for kind in ("switch", "hca")}
    for endpoint in fabric.endpoints():
        if sole.get(endpoint.guid) is endpoint:
            table = tables[_collector(endpoint.node)]
            _add_endpoint(metrics, table, endpoint, failed.get(endpoint, []), sample.node_seconds.get(endpoint))
    for table in tables.values():
        table.finish()
    for link, cable in sample.downtimes.up.items():
        if link.a.planes:
            _add_planes(metrics, link, _cable_labels(cable))
    for cable, ports in sample.downtimes.gone.items():
        for port in ports:
            if cable.is_down and port.endpoint.guid in sole and port.state == PortState.DOWN:
                _add_state(metrics, port, port_labels(port))
    for cable in dict.fromkeys((*sample.downtimes.up.values(), *sample.downtimes.gone)):
        if cable.downs:
            labels = _cable_labels(cable)
            metrics.add("ibmad_link_downs_total", "Times that a cable went down while watched.", cable.downs, **labels)
            metrics.add(
                "ibmad_link_down_seconds_total", "Time that a cable was seen down.", cable.down_seconds, **labels
            )
    for collector in ("switch", "hca"):
        own = [found for endpoint, found in failed.items() if _collector(endpoint.node) == collector]
        add_collector(metrics, collector, own, sample.seconds - (sample.discovery_seconds or 0), sample.time)


def add_hosts(metrics: Metrics, sample: Sample, gone: Sequence[GoneHost], report: Report) -> None:
    """Add the host that each switch port leads or led to, and those that are down. `gone` were seen to go."""
    history = sample.downtimes
    links = {link.a: cable.adapter for link, cable in history.up.items()}
    links |= {port: cable.adapter for cable, ports in history.gone.items() for port in ports if port.node.is_switch}
    hosts = {port: planned_host_or_guid(adapter) or "" for port, adapter in links.items() if adapter}
    down = {host.name: "accepted" for host in gone}  # unless the audit reports it
    for findings, status in ((report.accepted, "accepted"), (report.findings, "")):
        for finding in singles(finding for finding in findings if finding.check == HOST_DOWN):
            ports = [port for port, _ in finding.planned if isinstance(port, Port)]
            name = next(filter(None, map(hosts.get, ports)), down_host(finding))  # a plan may spell it otherwise
            hosts |= dict.fromkeys(ports, name)
            down[name] = status
    sole = sole_holders(sample.fabric.endpoints())
    for port, host in hosts.items():
        if port.endpoint.guid in sole:
            labels = Labels(guid=guid_text(port.endpoint.guid), port=port.number, host=host)
            metrics.put("ibmad_host_link_info", "The host that a switch port leads or led to.", 1, labels)
    for host in dict.fromkeys(hosts.values()):
        labels = Labels(host=host, status=down[host]) if down.get(host) else Labels(host=host)
        meaning = "Whether all of a host's links are gone. Its status is accepted if host-down is accepted or skipped."
        metrics.put("ibmad_host_down", meaning, int(host in down), labels)


def add_collector(metrics: Metrics, name: str, failed: list[list[Failure]], seconds: float, time: float) -> None:
    """Add a collector's own metrics. `failed` has each node's failures."""
    timeouts = sum(any(failure.kind == FailureKind.NO_ANSWER for failure in failures) for failures in failed)
    for metric, meaning, value in (
        ("collector_duration_seconds", "How long the collector took.", seconds),
        ("collect_errors", "Nodes that were not wholly read.", len(failed)),
        ("collect_timeouts", "Nodes that left a request unanswered.", timeouts),
        ("last_execution", "When the collector last ran, in seconds since 1970.", time),
    ):
        metrics.add(f"infiniband_exporter_{metric}", meaning, value, collector=name)


def _add_violations(metrics: Metrics, endpoints: list[Port]) -> None:
    for port in endpoints:
        labels = port_labels(port)
        for counter, count in port.key_violations.items():
            metrics.put(_VIOLATION_METRICS[counter], "Packets that the port dropped for a wrong key.", count, labels)


def _add_endpoint(
    metrics: Metrics, table: CounterTable, endpoint: Port, failures: list[Failure], seconds: float | None
) -> None:
    node, kind, guid = endpoint.node, _collector(endpoint.node), guid_text(endpoint.guid)
    prefix, named = f"infiniband_{kind}", {"guid": guid, kind: node.name}
    metrics.add(f"{prefix}_info", "A node's name and LID.", 1, **named, lid=endpoint.lid)
    collected = Labels(guid=guid, collector=kind)
    silent = any(failure.kind == FailureKind.NO_ANSWER for failure in failures)
    for metric, meaning, value in (
        ("error", "Whether some of the node, or a neighbour, was not read.", int(bool(failures))),
        ("timeout", "Whether a request to the node or a neighbour went unanswered.", int(silent)),
        ("duration_seconds", "How long the node's counters took.", seconds),
    ):
        metrics.put(f"{prefix}_collect_{metric}", meaning, value, collected)
    ports = node.counted_ports if node.is_switch else sharing_guid(endpoint)
    if not node.is_switch:
        rate = Link.at(endpoint).rate if len(ports) > 1 and endpoint.peer else endpoint.rate
        _add_rates(metrics, prefix, rate, Labels(guid=guid))
    if any(port.counters for port in ports):  # or else its PortInfo is an earlier sweep's
        _add_violations(metrics, [endpoint] if node.is_switch else ports)
    for port in ports:
        labels = port_labels(port)
        if port.is_linked or not node.is_switch:
            _add_state(metrics, port, labels)
        table.add(port.counters, labels)
        if node.is_switch:
            _add_rates(metrics, f"{prefix}_port", port.rate, labels)
        metrics.put("ibmad_link_width_lanes", "The link's width.", port.rate.width, labels)
        if peer := port.peer:
            metrics.add(
                f"{prefix}_uplink_info",
                "What a port is cabled to.",
                1,
                **named,
                port=port.number,
                uplink=peer.node.name,
                uplink_guid=guid_text(peer.endpoint.guid),
                uplink_type="SW" if peer.node.is_switch else "CA",
                uplink_port=peer.number,
                uplink_lid=peer.lid,
            )


def _add_rates(metrics: Metrics, stem: str, rate: Rate, labels: Labels) -> None:
    for name, meaning, value in _rate_samples(stem, rate):
        metrics.put(name, meaning, value, labels)


@cache
def _rate_samples(stem: str, rate: Rate) -> list[tuple[str, str, float]]:
    data_gbps, raw_gbps = _link_gbps(rate)
    return [
        (f"{stem}_{metric}_bytes_per_second", f"The link's {meaning} rate.", gbps * 1e9 / 8)
        for metric, meaning, gbps in (("rate", "data", data_gbps), ("raw_rate", "raw", raw_gbps))
        if gbps is not None
    ]


def _link_gbps(rate: Rate) -> tuple[float | None, float | None]:
    """The data rate and the raw rate."""
    if rate.width and rate.speed in _TREYDOCK_LANE_GBPS:
        data, raw = _TREYDOCK_LANE_GBPS[rate.speed]
        return rate.width * data, rate.width * raw
    return rate.data_gbps, rate.signal_gbps


def _firmware_version(version: str) -> str:
    """Pad a version as ibswinfo does, from which treydock's exporter takes it: 31.2012.0148."""
    major, *rest = version.split(".")
    return ".".join([major, *(part.zfill(4) for part in rest)])


def _add_state(metrics: Metrics, port: Port, labels: Labels) -> None:
    name = f"infiniband_{_collector(port.node)}_port_state"
    active = None if port.state is None else int(port.state == PortState.ACTIVE)
    metrics.put(name, "1 if Active; 0 if not, and it has or had a link.", active, labels)


def add_error_details(metrics: Metrics, details: Mapping[Port, PortRcvErrorDetails]) -> None:
    sole = sole_holders(port.endpoint for port in details)
    fields = [field for field in PortRcvErrorDetails.named_fields() if field.name not in CounterSet.FIELDS]
    for port, record in details.items():
        if port.endpoint.guid not in sole:
            continue  # they would share their series
        labels = port_labels(port)
        for field in fields:
            counter = field.name.replace("dlid", "dli")  # as treydock spells it
            name = f"infiniband_{_collector(port.node)}_{counter}_total"
            value = getattr(record, field.name)
            metrics.put(name, f"From {field.label}.", value, labels)


def add_hardware(metrics: Metrics, port_guid: int, name: str, found: Hardware) -> None:
    def add(metric: str, meaning: str, value: float | None, **labels: object) -> None:
        metrics.add(f"infiniband_switch_{metric}", meaning, value, guid=guid_text(port_guid), **labels)

    if found.via:
        numbers = {"psid": found.psid, "part_number": found.part_number, "serial_number": found.serial_number}
        labels = {label: text or "" for label, text in numbers.items()}
        version = _firmware_version(found.firmware or "")
        add("hardware_info", "What the switch is.", 1, firmware_version=version, switch=name, **labels)
    add("uptime_seconds", "The time since the switch started.", found.uptime_seconds)
    chip = [reading.celsius for reading in found.temperatures if reading.module is None and reading.celsius is not None]
    add("temperature_celsius", "The hottest sensor that is not a cable's.", max(chip, default=None))
    for number, fan in enumerate(found.fans, 1):
        add("fan_rpm", "A fan's speed.", fan.rpm, fan=number)
    if any(fan.rpm is not None for fan in found.fans):
        status = "ERROR" if any(fan.fault for fan in found.fans) else "OK"
        add("fan_status_info", "Whether all fans work.", 1, status=status)
    for number, supply in enumerate(found.power_supplies):
        add("power_supply_watts", "A supply's power.", supply.watts, psu=number)
        for part, works in (("", supply.ok), ("dc_power_", supply.dc_ok), ("fan_", supply.fan_ok)):
            if works is not None:
                status = "OK" if works else "ERROR"
                add(f"power_supply_{part}status_info", "A supply's state.", 1, psu=number, status=status)


def add_audit(metrics: Metrics, report: Report) -> None:
    metrics.add("ibmad_audit_status", "The audit's exit status: 0 OK, 1 warning, 2 critical, 3 unknown.", report.status)
    each = list(singles(report.findings))
    for (check, severity), count in Counter((finding.check, finding.severity) for finding in each).items():
        metrics.add("ibmad_audit_findings", "How many findings a check has.", count, check=check, severity=severity)
    distinct = list(dict.fromkeys((finding.check, finding.severity, finding.where) for finding in each))
    for check, severity, where in distinct[:MOST_FINDINGS]:
        meaning = f"One of the audit's {MOST_FINDINGS} worst findings."
        metrics.add("ibmad_audit_finding_info", meaning, 1, check=check, severity=severity, where=where)


def add_stats(metrics: Metrics, stats: Stats) -> None:
    for name, counts in stats.classes.items():
        for event in ClassStats.COUNTS:
            count = getattr(counts, event)
            metrics.add("ibmad_mads_total", "What became of ibmad's own MADs.", count, mgmt_class=name, event=event)
        for kind, seconds in counts.response_times().items():
            metrics.add(
                "ibmad_response_seconds",
                "How long ibmad's MADs took to be answered, since its start.",
                seconds,
                mgmt_class=name,
                stat=kind,
            )
    for window, peak in stats.peak.items():
        metrics.add("ibmad_window_peak", "The most requests that were in flight at once.", peak, window=window)
    for seconds, address in stats.slowest:
        guid = guid_text(address.guid) if address.guid else ""
        meaning = "The response times of the nodes that answered most slowly."
        metrics.add("ibmad_slowest_response_seconds", meaning, seconds, target=address, guid=guid)


def add_managers(metrics: Metrics, found: Managers, allowed: AllowedHosts) -> None:
    for state in ("master", "standby"):
        metrics.add("ibmad_sm_managers", "Subnet managers in this state.", len(found.in_state(state)), state=state)
    # Ports that share a GUID would share their series.
    for guid, manager in {manager.port.guid: manager for manager in found.managers}.items():
        labels = {"guid": guid_text(guid), "host": manager.host}
        metrics.add(
            "ibmad_sm_info",
            "A subnet manager, with its LID and state.",
            1,
            **labels,
            lid=manager.port.lid,
            state=manager.state,
        )
        metrics.add("ibmad_sm_priority", "A subnet manager's priority, from 0 to 15.", manager.priority, **labels)
        metrics.add("ibmad_sm_activity_total", "A subnet manager's ActCount.", manager.act_count, **labels)
        if manager.state != "master":
            continue
        metrics.add("ibmad_sm_master", "The manager that is master.", 1, **labels)
        if manager.activity:
            metrics.add(
                "ibmad_sm_stuck",
                "Whether the master seems stuck. It takes sweeps 30 s apart to tell.",
                int(bool(manager.stuck)),
                **labels,
            )
        if allowed:
            misplaced = int(not allowed.allow(manager.port))
            metrics.add("ibmad_sm_misplaced", "Whether the master runs outside --expect-sm.", misplaced, **labels)
