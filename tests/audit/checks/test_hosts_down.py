"""A host that is off or has rebooted is one thing, and hides no fault."""

import json
import random
import subprocess
from functools import partial
from pathlib import Path

import pytest

from ibmad.audit import AuditOptions
from ibmad.audit.worklist import work_list
from ibmad.fabric.diff.identity import index_both
from ibmad.fabric.diff.outages import hosts_gone_since, reboots
from ibmad.fabric.names.lists import fold
from ibmad.fabric.plan.model import Plan, planned_cables
from ibmad.watch.prometheus.exporter import Exporter
from ibmad.wire.port_codes import PortState
from tests.support.clusters import rail_fabric
from tests.support.outside import ROOT, SMALL, need, shared
from tests.support.world import World, command

DOWNED = "link_downed_counter"
PLAN, BASELINE = ("--plan", "plan.csv"), ("--baseline", "before.json")


class Site(World):
    """Hosts gpu001 and on. The audit runs from the first."""

    def __init__(self, rails=4, named=True, units=2, hosts=4):
        cluster = rail_fabric(units, rails, hosts, spines=2)
        places = {
            host: [(node.ports[1].peer.node.name, node.ports[1].peer.number) for node in adapters]
            for host, adapters in cluster.hosts.items()
        }
        for adapters in () if named else cluster.hosts.values():
            for node in adapters:
                node.description = "MT4123 ConnectX6 Mellanox Technologies"
        super().__init__(cluster.text())
        self.rails = {host: [self[leaf].ports[number] for leaf, number in own] for host, own in places.items()}
        self.cables = {port: (port.peer, port.rate) for own in self.rails.values() for port in own}
        Path("plan.csv").write_text(self.run("plan").out)
        self.json("snapshot", "before.json")

    def off(self, host):
        for port in self.rails[host]:
            self.network.unlink(port)

    def on(self, host, falls=0):
        """The switch sees further falls while the host boots, and the adapters start from nothing."""
        for port in self.rails[host]:
            self.network.link(port, *self.cables[port])
            port.counters[DOWNED] += falls
            port.peer.counters.clear()

    def reboot(self, host, falls):
        self.off(host)
        self.on(host, falls - 1)

    def flap(self, port, falls):
        for end in (port, port.peer):
            end.counters[DOWNED] = end.counters.get(DOWNED, 0) + falls

    def findings(self, *args, status):
        findings = self.json("audit", *args, status=status)["findings"]
        return [
            (finding["check"], finding["severity"], finding["message"].partition(": ")[0])
            for finding in findings
            if finding["check"] != "duplicate-name"
        ]

    def during(self, event, *args):
        pause = self.ib.pause
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(type(self.ib), "pause", lambda _, seconds: (event(), pause(seconds)))
            return self.run("audit", "--interval", "1", *args)


@pytest.fixture
def site():
    return Site()


@pytest.mark.parametrize("against", [PLAN, BASELINE])
def test_hosts_that_are_off_are_one_warning_and_a_dead_rail_is_an_error(site, against):
    site.off("gpu003")
    site.off("gpu007")
    assert site.findings(*against, status=1) == [("host-down", "warning", "gpu[003,007]")]
    site.network.unlink(site.rails["gpu005"][1])
    assert [finding[0] for finding in site.findings(*against, status=2)] == ["plan-missing", "host-down"]


@pytest.mark.parametrize("against", [(), PLAN, BASELINE])
def test_a_host_that_goes_during_the_interval(site, against):
    def go():
        site.off("gpu003")
        site.rails["gpu003"][0].counters[DOWNED] += 2

    findings = site.during(go, "--json", *against).json["findings"]
    assert [(finding["check"], finding["severity"]) for finding in findings] == [("host-down", "warning")]


def test_a_host_that_has_yet_to_name_its_adapters_is_not_miswired(site):
    cables = planned_cables(site.ib.sweep())
    plan = Plan([type(cable)(*(end._replace(guid=None) for end in cable)) for cable in cables])
    for port in site.rails["gpu003"]:
        port.peer.node.description = b"MT4123 ConnectX6 Mellanox Technologies"
    findings = site.ib.audit(AuditOptions(plan=plan, skip=["duplicate-name"])).findings
    assert [(finding.check, finding.severity) for finding in findings] == [("plan-miswired", "unknown")]


def catch_starting(site, host, state, seconds):
    """Its links are in this state, and the manager makes them Active after so long."""
    ends = [end for port in site.rails[host] for end in (port, port.peer)]

    def put(new):
        for end in ends:
            end.state = new
        site.network.changed()

    put(state)
    site.network.schedule(site.transport.now() + seconds, lambda: put(PortState.ACTIVE))


@pytest.mark.parametrize("state", [PortState.INITIALIZE, PortState.ARMED])
@pytest.mark.parametrize("against", [(), PLAN, BASELINE])
def test_hosts_that_the_manager_is_still_activating_are_no_fault(site, state, against):
    catch_starting(site, "gpu003", state, 0.5)
    catch_starting(site, "gpu006", state, 4.5)
    assert site.findings(*against, status=0) == []


def test_a_host_that_has_become_active_is_judged_like_any_other(site):
    site.rails["gpu003"][1].peer.counters["symbol_error_counter"] = 500
    catch_starting(site, "gpu003", PortState.INITIALIZE, 1)
    assert [finding[0] for finding in site.findings(status=1)] == ["port-errors"]


@pytest.mark.parametrize("state", [PortState.INITIALIZE, PortState.ARMED])
def test_a_host_that_stays_inactive_is_an_error_after_one_wait(site, state):
    catch_starting(site, "gpu003", state, 60)
    catch_starting(site, "gpu006", state, 1)
    started = site.transport.now()
    errors = [each for each in site.json("audit", status=2)["findings"] if each["severity"] == "error"]
    assert [(each["check"], each["ports"][1]["name"].split()[0]) for each in errors] == [("link-state", "gpu003")] * 4
    assert site.transport.now() - started < 8


def test_another_adapter_that_comes_up_in_its_place_is_not_read_as_it(site):
    catch_starting(site, "gpu003", PortState.INITIALIZE, 1)
    adapter = site.rails["gpu003"][0].peer
    adapter.counters["symbol_error_counter"] = 500
    site.network.schedule(site.transport.now() + 0.5, lambda: setattr(adapter.node, "guid", 0x1234))
    checks = [finding[0] for finding in site.findings(status=2)]
    assert "link-state" in checks and "port-errors" not in checks


def test_in_a_job_an_absent_host_is_one_error(site):
    site.off("gpu003")
    assert site.findings("--hosts", "gpu[001-004]", *PLAN, status=2) == [("job-host", "error", "gpu003")]


def test_a_host_is_not_down_while_a_rail_is_unread_or_its_ports_are_disabled(site):
    for port in site.rails["gpu003"]:
        site.network.disable(port)
    for port in site.rails["gpu004"][1:]:
        site.network.unlink(port)
    site.rails["gpu004"][0].peer.node.silent = True
    assert "host-down" not in [finding[0] for finding in site.findings(*PLAN, status=2)]


@pytest.mark.parametrize("against", [PLAN, BASELINE])
def test_a_switch_that_is_off_is_no_host_and_takes_its_hosts_with_it(against):
    site = Site(rails=1)
    for port in site["leaf02"].ports:
        if port.peer:
            site.network.unlink(port)
    assert [entry for entry in site.findings(*against, status=2) if entry[0] != "port-errors"] == [
        ("plan-missing", "error", "leaf02")
    ]


def test_a_switch_with_only_two_cables_is_no_host(small):
    for port in small["spine2"].ports:
        if port.peer:
            small.network.unlink(port)
    findings = small.json("audit", "--plan", SMALL, status=2)["findings"]
    assert [finding["check"] for finding in findings] == ["plan-missing"]


def test_an_absent_switch_or_host_is_one_row_of_work(site):
    plan = Plan(planned_cables(site.ib.sweep()))
    site.off("gpu003")
    for port in site["leaf06"].ports:
        if port.peer:
            site.network.unlink(port)
    work = work_list(site.ib.audit(AuditOptions(plan=plan)))
    assert [(item.a.device, item.check) for item in work] == [("gpu003", "host-down"), ("leaf06", "plan-missing")]


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ("host-down", ""),
        ("host-down gpu*", ""),
        ("host-down gpu[003-007]", ""),
        ("host-down GPU003", "gpu007"),
        ("\n".join(f"error plan-missing leaf0{n + 1} port 3 <-> gpu003 mlx5_{n} port 1" for n in range(4)), "gpu007"),
        ("plan-missing leaf01 port 3 <-> gpu003 mlx5_0 port 1", "gpu[003,007]"),
    ],
)
def test_accepting_hosts(site, lines, left):
    site.off("gpu003")
    site.off("gpu007")
    Path("known").write_text(lines)
    found = site.findings(*PLAN, "--accept", "known", status=int(bool(left)))
    assert found == [("host-down", "warning", left)] * bool(left)


@pytest.mark.parametrize("lines", [None, "host-down", "host-down gpu*", "host-down gpu003"])
def test_accepting_a_host_never_covers_its_dead_rail(site, lines):
    site.off("gpu003")
    if lines:
        Path("known").write_text(lines)
    else:
        site.json("audit", *PLAN, "--write-accept", "known", status=1)
        assert Path("known").read_text().startswith("warning host-down gpu003  #")
    assert site.findings(*PLAN, "--accept", "known", status=0) == []
    site.on("gpu003")
    site.network.unlink(site.rails["gpu003"][2])
    assert [finding[0] for finding in site.findings(*PLAN, "--accept", "known", status=2)] == ["plan-missing"]


def test_adapters_without_a_hosts_name_are_accepted_only_one_by_one():
    site = Site(named=False)
    site.off("gpu003")
    Path("known").write_text("host-down\nhost-down *\n")
    ((check, _, where),) = site.findings(*BASELINE, "--accept", "known", status=1)
    assert (check, where.count("0x")) == ("host-down", 4)
    site.json("audit", *BASELINE, "--write-accept", "known", status=1)
    assert site.findings(*BASELINE, "--accept", "known", status=0) == []
    site.network.unlink(site.rails["gpu004"][0])
    site.json("audit", *BASELINE, "--accept", "known", status=1)


def test_reboots_are_one_info_and_excuse_no_rail_that_fell_more(site):
    first = site.ib.sweep()
    site.flap(site.rails["gpu004"][1], 5)
    for host, falls in (("gpu002", 9), ("gpu003", 3), ("gpu004", 2)):
        site.reboot(host, falls)
    site.rails["gpu005"][0].counters[DOWNED] = 2
    site.off("gpu006")
    assert [(severity, where[:13]) for _, severity, where in site.findings(*BASELINE, status=2)] == [
        ("error", "leaf02 port 4"),
        ("error", "leaf05 port 1"),
        ("warning", "gpu006"),
        ("info", "gpu[002-004]"),
    ]
    readings = index_both(first, site.ib.sweep())
    assert [(host, sorted(falls.values())) for host, falls in reboots(*readings)] == [
        ("gpu002", [9] * 4),
        ("gpu003", [3] * 4),
        ("gpu004", [2] * 3),
    ]
    assert [(host, len(links)) for host, links in hosts_gone_since(*readings)] == [("gpu006", 4)]


def test_the_sites_cases():
    folder = shared("cases/site/plan.csv").parent
    off = command("audit", "--json", "--from", folder / "three-hosts-off.json.gz", "--plan", folder / "plan.csv")
    assert [finding["check"] for finding in off.json["findings"]] == ["plan-missing", "plan-missing", "host-down"]
    monday = command("audit", "--json", "--from", folder / "monday.json.gz", "--baseline", folder / "friday.json.gz")
    flap, rebooted = (finding["message"] for finding in monday.json["findings"])
    assert ("gpu09 mlx5_1" in flap, rebooted.partition(":")[0]) == (True, fold(["gpu05", "gpu10", "gpu11", "gpu12"]))


def unsettle(site, rng):
    """What up to a tenth of the hosts do, as a step for each of three moments."""
    steps = [[], [], []]
    hosts = list(site.rails)[1:]
    for host in rng.sample(hosts, rng.randint(1, len(site.rails) // 10)):
        goes = rng.randrange(2)
        steps[goes].append(partial(site.off, host))
        if (returns := rng.randint(goes, 3)) < 3:
            steps[returns].append(partial(site.on, host, rng.randint(0, 2)))
    return [lambda events=events: [event() for event in events] for events in steps]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_hosts_that_come_and_go_are_never_critical_and_hide_no_fault(seed):
    rng = random.Random(seed)
    site = Site(rails=(1, 2, 4)[seed % 3], named=seed % 4 > 0, units=3, hosts=10)
    before, during, after = unsettle(site, rng)
    before()
    results = [site.during(during, *rng.choice([(), PLAN, BASELINE]))]
    after()
    results += [site.run("audit", *against) for against in (PLAN, BASELINE)]
    assert [result.out for result in results if result.status > 1] == []
    port = rng.choice([port for port in site["leaf02"].ports if port.peer and port.peer.node.is_switch])
    site.network.unlink(port)
    result = site.run("audit", *BASELINE)
    assert (result.status, f"leaf02 port {port.number} <-> spine" in result.out) == (2, True)


def alerts(site, steps, options=None):
    """A check of what the shipped rules make of the exporter's own series, with a step every three minutes."""
    need("promtool")
    exporter, series = Exporter(lambda: site.ib, options, refresh=0), {}
    wanted = ("link_downed_total", "_port_state", "_info", "ibmad_host_down", "ibmad_audit_findings")
    for moment, step in enumerate([list, *steps]):
        step()
        exporter.sweep()
        for name, labels, value, *_ in (sample for family in exporter.collect() for sample in family.samples):
            if name.endswith(wanted):
                text = ",".join(f"{label}={json.dumps(text)}" for label, text in labels.items())
                series.setdefault(f"{name}{{{text}}}", {})[moment] = value

    def values(own):
        lengths = [2] * len(steps) + [30]
        return " ".join(f"{own[n]}x{more}" if n in own else f"stale _x{more}" for n, more in enumerate(lengths))

    def check(expr, *labels):
        samples = [{"labels": each, "value": 1} for each in labels]
        case = {
            "interval": "1m",
            "input_series": [{"series": name, "values": values(own)} for name, own in series.items()],
            "promql_expr_test": [{"expr": expr, "eval_time": "28m", "exp_samples": samples}],
        }
        Path("cases.yml").write_text(json.dumps({"rule_files": [str(ROOT / "deploy/alerts.yml")], "tests": [case]}))
        done = subprocess.run(["promtool", "test", "rules", "cases.yml"], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


@pytest.mark.parametrize("seed", range(4))
def test_hosts_that_come_and_go_raise_no_critical_alert(seed):
    site = Site(rails=1 + seed % 2, named=seed < 2, units=3, hosts=10)
    options = AuditOptions(plan=Plan(planned_cables(site.ib.sweep())) if seed % 3 else None)
    alerts(site, unsettle(site, random.Random(seed)), options)('count_over_time(ALERTS{severity="critical"}[1h])')


def test_the_alerts_name_the_host(site):
    def faults():
        site.off("gpu002")
        site.reboot("gpu003", 9)
        site.flap(site.rails["gpu004"][0], 2)
        site.network.unlink(site.rails["gpu005"][1])
        site.rails["gpu006"][2].counters[DOWNED] = 8

    alerts(site, [faults])(
        'count by (alertname, host, switch) (max_over_time(ALERTS{alertstate="firing"}[1h]))',
        '{alertname="InfinibandHostDown",host="gpu002"}',
        '{alertname="InfinibandLinkFlapping",host="gpu004",switch="leaf01"}',
        '{alertname="InfinibandLinkDown",switch="leaf06"}',
        '{alertname="InfinibandLinkFlapping",host="gpu006",switch="leaf07"}',
    )
