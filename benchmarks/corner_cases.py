"""Every command and library call, as the sweep over them runs each. The files are those of `Input`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import ibmad
from benchmarks.corner_inputs import Input
from ibmad import Connection, facets
from ibmad.watch.rates import cable_rates
from ibmad.wire import vpd_regions
from ibmad.wire.bm import BKeyInfo
from ibmad.wire.mad import MgmtClass
from ibmad.wire.registers import MGIR

COMMANDS = """
audit
audit --full
audit --interval 1
audit --hosts {hosts}
audit --from after --baseline before
audit --from after --plan plan.csv
audit --from after.json --baseline before.json --accept accepted
audit --from after --baseline before --write-accept out.accept --worklist out.csv
audit --from after.json --baseline before.json --html out.html
bbm bkey {leaf}
bbm chassis {leaf}
bbm classportinfo {leaf}
bbm firmware {leaf}
bbm module {leaf}
bbm module-status {leaf}
bbm serial {leaf}
bbm vpd-read {leaf} --device 0xa0 --offset 0 --length 8
bbm vpd-write {leaf} --device 0xa0 --offset 0x100 --hex 00 --dry-run
bbm vsd {leaf}
cable {last}
cable --all
cable --all --from after.json --baseline before.json
cc CongestionInfo {last}
decode capture
decode attributes --attribute NodeInfo
devices
diff before after
diff before.json after.json
discover
discover --from after --format dot
discover --from after --format name-map
discover --from after --format slurm
discover --from after --format slurm-yaml
dm ClassPortInfo {last}
events --duration 1
exporter --once
history --history history
history --history history --worst
history --history history --hosts {hosts} --since 1d
host --report report.json
inventory --cables
inventory --from after.json
links {hosts}
links --from after
links --from history
links --from after --down
links --from after {hosts}
multicast
nodes --from after
partitions
partitions {last}
perf PortCounters {hosts}
ping {hosts} --count 1
plan --from after
impact {leaf}
impact {leaf} 3 --from after
quarantine --history history --list
port disable {leaf} 3 --dry-run
port enable {leaf} 3 --dry-run
port reset {leaf} 3 --dry-run
port set {leaf} 3 --width 1x --dry-run
locate {leaf} 3 --dry-run
portcounters --all
portcounters --all --sum
portcounters --all --interval 1
portcounters --all --reset --dry-run
portcounters {hosts}
portinfo {hosts}
record history --interval 0.1
routes {leaf}
sa NodeRecord
shape --from after
sm
smp NodeInfo {hosts}
snapshot out.json.gz
top --count 2
trace {first} {last}
trace {first} {last} --from after.json
""".strip().splitlines()

IN_TROUBLE = """
audit --history history
audit --history history --new
audit --history history --html out.html --worklist out.csv
audit --history history --hosts {hosts}
audit --from after --plan plan.xlsx --worklist out.csv
audit --from after --baseline before --html out.html
cable {leaf} {uplink} --history history
diff history --since 20h --until 1h
history --history history --since 365d
history --history history --since 365d --worst
history --history history --since 365d --html out.html
history --history history --since 365d --hosts {hosts}
history --history history {leaf}
history --history history {leaf} {uplink}
host --report report.json
impact {leaf}
impact {switches} --from after
links --from history --at 5h
links --down --history history
locate {leaf} {uplink} --dry-run
quarantine --history history --dry-run
quarantine --history history --list
quarantine --history history --release {out} {out_port} --verify 1 --yes
record history --interval 0.1
shape --from before
shape --from after
""".strip().splitlines()
"""These run on each of the `TROUBLES`, and their files are those of `Troubled`."""

READ_ALL_REGISTERS = {"audit --full", "cable --all", "inventory --cables", "add_inventory", "sweep_like"}
"""The simulator takes seconds to answer these, so they run on one fabric and in one form."""
NEED_SAVED_REGISTERS = {"inventory --from after.json", "saved_inventory"}

NOT_TIMED = {
    "sim serve": "it runs until it is stopped, and `connect` times what it builds",
    "crosscheck": "it runs other projects' programs, which cannot reach a simulator in this process",
    "run_crosscheck": "as crosscheck",
    "replay_crosscheck": "it needs the bundle of a crosscheck",
    "release": "timed with `quarantine --release`",
    "job_hosts": "it asks Slurm",
    "job_runs": "it asks Slurm",
    "check": "a decorator",
    "shared": "a decorator",
    "close": "timed with `connect`",
    "pause": "it only waits",
    "run": "every other call goes through it",
}


def _no(_: object) -> bool:
    return False


def _quarantine(ib: Connection, given: Input) -> object:
    with TemporaryDirectory() as folder, ibmad.History(Path(folder, "history"), create=True) as history:
        return ib.quarantine(history, confirm=_no)


def _second_sample(ib: Connection) -> ibmad.Sample:
    monitor = ibmad.Monitor(ib)
    monitor.sample()
    ib.pause(1)
    return monitor.sample()


def _write_and_restore(ib: Connection, given: Input) -> None:
    change = ib.write_vpd(given.leaf, 0xA0, 0x100, b"rack 7", backup=given.folder)
    assert change.backup
    ib.restore_vpd(given.leaf, change.backup, backup=given.folder)


def _decode_stream(ib: Connection, given: Input) -> object:
    with open("capture", "rb") as file:
        return sum(1 for _ in ibmad.decode_stream(file))


def _read_region(ib: Connection, given: Input) -> object:
    return ib.read_region(given.leaf, vpd_regions.Region.__subclasses__()[0])


def _of_history(ask: Callable[[ibmad.History, Input], object]) -> Callable[[Connection, Input], object]:
    def call(ib: Connection, given: Input) -> object:
        with ibmad.History("history") as history:
            return ask(history, given)

    return call


def _demo_history(ib: Connection, given: Input) -> None:
    with TemporaryDirectory() as folder:
        ibmad.demo_history(Path(folder, "history")).close()


def _first_audit(ib: Connection, given: Input) -> object:
    with TemporaryDirectory() as folder:
        return ibmad.audit_with(Path(folder, "history"), given.fabric)


CALLS: dict[str, Callable[[Connection, Input], object]] = {
    "add_inventory": lambda ib, given: ib.add_inventory(ib.sweep(facets.PORTS)),
    "add_routes": lambda ib, given: ib.add_routes(ib.sweep(facets.PORTS)),
    "audit": lambda ib, given: ib.audit(given.options),
    "cables": lambda ib, given: ib.cables(hosts=given.hosts),
    "change_port": lambda ib, given: ib.change_port(given.leaf, 3, "disable", confirm=_no),
    "discover": lambda ib, given: ib.discover(counters=True),
    "find": lambda ib, given: ib.find(given.leaf),
    "find_all": lambda ib, given: ib.find_all(given.hosts),
    "get": lambda ib, given: ib.get(ibmad.NodeInfo, given.leaf),
    "inventory": lambda ib, given: ib.inventory(given.hosts),
    "managers": lambda ib, given: ib.managers(),
    "module_status": lambda ib, given: ib.module_status(given.leaf),
    "multicast": lambda ib, given: ib.multicast(),
    "neighborhood": lambda ib, given: ib.neighborhood(given.hosts),
    "partitions": lambda ib, given: ib.partitions(given.hosts),
    "ping": lambda ib, given: ib.ping(given.hosts, count=1),
    "port_counters": lambda ib, given: ib.port_counters(given.leaf, 3),
    "port_info": lambda ib, given: ib.port_info(given.leaf, 3),
    "read_attribute": lambda ib, given: ib.read_attribute(MgmtClass.SUBN, "SwitchInfo", given.leaf),
    "read_ports": lambda ib, given: ib.read_ports([node.guid for node in given.fabric.nodes], counters=True),
    "read_region": _read_region,
    "read_register": lambda ib, given: ib.read_register(given.leaf, MGIR()),
    "read_vpd": lambda ib, given: ib.read_vpd(given.leaf, 0xA0, 0, 8),
    "reset_counters": lambda ib, given: ib.reset_counters(list(ib.discover(counters=True).ports())),
    "routes": lambda ib, given: ib.routes(given.leaf),
    "sa": lambda ib, given: ib.sa("LinkRecord"),
    "set_b_key": lambda ib, given: ib.set_b_key(given.leaf, BKeyInfo(), confirm=_no),
    "quarantine": _quarantine,
    "locate": lambda ib, given: ib.locate(given.leaf, 3, confirm=_no),
    "set_port": lambda ib, given: ib.set_port(given.leaf, 3, widths="1x", confirm=_no),
    "sweep": lambda ib, given: ib.sweep(facets.COUNTERS, scope=given.fabric.links()),
    "sweep_job": lambda ib, given: ib.sweep_job(given.hosts, facets.COUNTERS),
    "sweep_like": lambda ib, given: ib.sweep_like(given.old),
    "trace": lambda ib, given: ib.trace(given.first, given.last),
    "write_vpd, restore_vpd": _write_and_restore,
    "Monitor, cable_rates": lambda ib, given: cable_rates(_second_sample(ib)),
    "add_note": _of_history(lambda history, given: ibmad.add_note(history, given.leaf, 3, text="reseated")),
    "audit_with": _first_audit,
    "links_out": _of_history(lambda history, given: ibmad.links_out(history)),
    "format_history_page": _of_history(lambda file, _: ibmad.format_history_page(file, ibmad.what_happened(file))),
    "job_past": _of_history(lambda history, given: ibmad.job_past(history, ibmad.Run(given.hosts, 0, None))),
    "what_happened": _of_history(lambda history, given: ibmad.what_happened(history)),
    "worst_cables": _of_history(lambda history, given: ibmad.worst_cables(history)),
    "cables_of": lambda ib, given: ibmad.cables_of(given.fabric),
    "check_host": lambda ib, given: ibmad.check_host(report="report.json"),
    "demo_history": _demo_history,
    "connect": lambda ib, given: ibmad.connect(sim="after").close(),
    "decode_attributes": lambda ib, given: ibmad.decode_attributes(Path("attributes").read_bytes(), "NodeInfo"),
    "decode_file": lambda ib, given: ibmad.decode_file(Path("capture").read_bytes()),
    "decode_stream": _decode_stream,
    "diff": lambda ib, given: ibmad.diff(given.old, given.fabric),
    "down_ports": lambda ib, given: ibmad.down_ports(given.fabric, given.fabric.nodes),
    "find_nodes": lambda ib, given: ibmad.find_nodes(given.fabric, given.hosts),
    "format_dot": lambda ib, given: ibmad.format_dot(given.fabric),
    "format_name_map": lambda ib, given: ibmad.format_name_map(given.fabric),
    "format_page": lambda ib, given: ibmad.format_page(given.report),
    "format_plan": lambda ib, given: ibmad.format_plan(given.fabric),
    "format_slurm": lambda ib, given: ibmad.format_slurm(given.fabric),
    "format_slurm_yaml": lambda ib, given: ibmad.format_slurm_yaml(given.fabric),
    "format_topology": lambda ib, given: ibmad.format_topology(given.fabric),
    "host_name": lambda ib, given: list(map(ibmad.host_name, given.fabric.nodes)),
    "hosts_of": lambda ib, given: ibmad.hosts_of(given.fabric),
    "job_part": lambda ib, given: ibmad.job_part(given.fabric, given.hosts),
    "links_of": lambda ib, given: ibmad.links_of(given.fabric.nodes),
    "list_devices": lambda ib, given: ibmad.list_devices(simulated=ib.local_port),
    "load_names": lambda ib, given: ibmad.load_names("names"),
    "managers_of": lambda ib, given: ibmad.managers_of(given.fabric, earlier=given.old),
    "multicast_of": lambda ib, given: ibmad.multicast_of(given.fabric),
    "not_compared": lambda ib, given: ibmad.not_compared(given.old, given.fabric),
    "on_cable": lambda ib, given: [ibmad.on_cable("own", "info", link.a, "", "") for link in given.fabric.links()],
    "on_node": lambda ib, given: [ibmad.on_node("own", "info", node, "", "") for node in given.fabric.nodes],
    "outline_of": lambda ib, given: ibmad.outline_of(given.fabric),
    "partitions_of": lambda ib, given: ibmad.partitions_of(given.fabric),
    "printable": lambda ib, given: [ibmad.printable(node.name) for node in given.fabric.nodes],
    "read_acceptances": lambda ib, given: ibmad.read_acceptances("accepted"),
    "read_fabric": lambda ib, given: ibmad.read_fabric("after.json"),
    "read_name_map": lambda ib, given: ibmad.read_name_map("names"),
    "read_plans": lambda ib, given: ibmad.read_plans(["plan.csv"]),
    "read_rates": lambda ib, given: ibmad.read_rates(ib, 1, [given.hosts]),
    "read_thresholds": lambda ib, given: ibmad.read_thresholds("thresholds"),
    "routes_of": lambda ib, given: ibmad.routes_of(given.fabric, given.leaf),
    "run_checks": lambda ib, given: ibmad.run_checks(given.fabric, given.options),
    "saved_inventory": lambda ib, given: ibmad.saved_inventory(given.fabric, None, cables=True),
    "impact_of": lambda ib, given: ibmad.impact_of(given.fabric, switches=given.fabric.switches[:1]),
    "impact_at": lambda ib, given: ibmad.impact_at(given.fabric, given.fabric.switches[0].guid),
    "shape_of": lambda ib, given: ibmad.shape_of(given.fabric),
    "site_thresholds": lambda ib, given: ibmad.site_thresholds(),
    "slurm_tree": lambda ib, given: ibmad.slurm_tree(given.fabric),
    "sum_counters": lambda ib, given: ibmad.sum_counters(list(given.fabric.ports())),
    "trace_in": lambda ib, given: ibmad.trace_in(given.fabric, given.first, given.last),
    "work_list": lambda ib, given: ibmad.work_list(given.report),
    "write_acceptances": lambda ib, given: ibmad.write_acceptances("out.accept", given.report, given.options),
    "write_snapshot": lambda ib, given: ibmad.write_snapshot("out.json", given.fabric),
}
