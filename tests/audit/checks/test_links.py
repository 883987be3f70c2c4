from pathlib import Path

import pytest

from ibmad import Rate
from ibmad.audit import AuditOptions, run_checks
from ibmad.formats.ibnetdiscover import parse_dump
from ibmad.wire.port_codes import PhysicalState, PortState
from tests.support.outside import SMALL, found, shared, with_rate
from tests.support.world import World, command


def test_the_demos_faults_are_found_by_cable_worst_first(demo):
    assert found(demo.json("audit", status=2)) == [
        ("link-width", "error", {("leaf02", 11), ("spine01", 2)}),
        ("link-speed", "error", {("leaf03", 3), ("node11", 1)}),
        ("shape-missing", "error", {("leaf06", 12)}),
        ("port-errors", "warning", {("leaf01", 3), ("node03", 1)}),
        ("counter-saturated", "warning", {("leaf04", 2), ("node14", 1)}),
        ("rail-miswired", "warning", {("leaf05", 3), ("leaf06", 3), ("gpu03", 1)}),
    ]


def test_a_healthy_fabric_with_unused_ports(small):
    document = small.json("audit")
    assert (document["findings"], document["complete"]) == ([], True)


def test_a_link_at_the_rate_that_its_own_rule_gives_is_no_fault():
    world = World(with_rate(SMALL.read_text(), "leaf2", "host4", "4xEDR"))
    assert world.json("audit", "--expect", "4xHDR", "--expect", "host4=4xEDR")["findings"] == []
    for rule in ("4xEDR", "host4=4xFDR"):
        assert [f["check"] for f in world.json("audit", "--expect", rule, status=2)["findings"]] == ["link-speed"]


def test_below_most_links_between_such_devices():
    world = World(with_rate(SMALL.read_text(), "leaf2", "host4", "4xEDR"))
    (finding,) = world.json("audit", status=2)["findings"]
    assert "runs at EDR, but 3 similar links run at HDR" in finding["message"]
    world["host4"].device_id = 0x1017
    assert world.json("audit")["findings"] == []


@pytest.mark.parametrize(
    ("slow", "severity"),
    [
        ([("leaf2", "host4")], "warning"),
        ([("leaf2", "spine1")], "error"),
        ([("leaf1", "spine2"), ("leaf2", "spine2")], "info"),
    ],
)
def test_without_models_older_hardware_is_no_error(slow, severity):
    text = SMALL.read_text()
    for near, far in slow:
        text = with_rate(text, near, far, "4xEDR")
    fabric = parse_dump(text)
    for node in fabric.nodes:
        node.device_id = 0
    assert {finding.severity for finding in run_checks(fabric).findings} == {severity}


def test_a_split_port_is_no_fault_unless_both_ends_enable_more():
    world = World(with_rate(SMALL.read_text(), "leaf2", "host4", "2xHDR"))
    assert [finding["severity"] for finding in world.json("audit")["findings"]] == ["info"]
    world["host4"].ports[1].best = world["leaf2"].ports[2].best = Rate.parse("4xHDR")
    assert found(world.json("audit", status=2)) == [("link-width", "error", {("leaf2", 2), ("host4", 1)})]


@pytest.mark.parametrize(("expect", "checks"), [("4xHDR", set()), ("ndr", {"link-speed"}), ("8x", {"link-width"})])
def test_expect(small, expect, checks):
    document = small.json("audit", "--expect", expect, status=2 if checks else 0)
    assert {finding["check"] for finding in document["findings"]} == checks


def test_a_link_that_cannot_train(small):
    small["leaf1"].ports[4].physical_state = PhysicalState.PORT_CONFIGURATION_TRAINING
    assert found(small.json("audit", status=1)) == [("link-state", "warning", {("leaf1", 4)})]


def test_a_link_in_init_is_one_finding(small):
    small["leaf1"].ports[7].state = small["spine1"].ports[1].state = PortState.INITIALIZE
    assert found(small.json("audit", status=2)) == [("link-state", "error", {("leaf1", 7), ("spine1", 1)})]


def test_a_host_that_has_just_started_is_a_warning_but_in_a_job(small):
    port = small["host3"].ports[1]
    port.state = port.peer.state = PortState.INITIALIZE
    port.lid = 0
    small.network.changed()
    assert [(finding.check, finding.severity) for finding in small.ib.audit().findings] == [("link-state", "warning")]
    assert small.ib.audit(hosts="host3").status == 2


def test_unread_is_never_healthy(small):
    small["host3"].silent = True
    document = small.json("audit", status=3)
    assert found(document) == [("unreachable", "unknown", {("leaf2", 1)})]
    assert document["complete"] is False


def test_an_error_outranks_a_hole(demo):
    demo["node02"].silent = True
    assert demo.json("audit", status=2)["complete"] is False


def test_a_split_switch_of_81_ports_with_sharp_nodes_is_healthy():
    def block(switch, first_host):
        links = [(1, f"host{first_host}", 1), (80, f"host{first_host + 1}", 1), (81, f"sharp{switch}", 1)]
        text = f'Switch 81 "s{switch}"\n[41] "s{3 - switch}"[41] # "" 4xHDR\n'
        text += "".join(f'[{port}] "{peer}"[1] # "" {"1xSDR" if port == 81 else "2xHDR"}\n' for port, peer, _ in links)
        for port, peer, _ in links:
            name = "Mellanox Technologies Aggregation Node" if port == 81 else peer
            text += f'Ca 1 "{peer}" # "{name}"\n[1] "s{switch}"[{port}] # "" {"1xSDR" if port == 81 else "2xHDR"}\n'
        return text

    result = World(block(1, 1) + block(2, 3)).run("audit", "--expect", "HDR")
    assert result.out.startswith("OK: nothing found in 2 switches, 4 adapters, 7 links")


def star(hosts, ports=40, uplinks=()):
    """A leaf with hosts, each a name and a rate, on its odd ports, and with uplinks to one spine after them."""
    leaf, spine, rest = f'Switch {ports} "leaf"\n', 'Switch 40 "spine"\n', ""
    for index, (name, rate) in enumerate(hosts):
        leaf += f'[{2 * index + 1}] "h{index}"[1] # "" {rate}\n'
        rest += f'devid=0x101b\nCa 1 "h{index}" # "{name}"\n[1] "leaf"[{2 * index + 1}] # "" {rate}\n\n'
    for index, rate in enumerate(uplinks, 1):
        leaf += f'[{20 + index}] "spine"[{index}] # "" {rate}\n'
        spine += f'[{index}] "leaf"[{20 + index}] # "" {rate}\n'
    return rest + "".join(f"devid=0xd2f0\n{block}\n" for block in ([leaf, spine] if uplinks else [leaf]))


def named(pattern, *rates):
    return [(pattern.format(index), rate) for index, rate in enumerate(rates)]


def rate_findings(document):
    return [(f["check"], f["severity"], f["count"]) for f in document["findings"] if f["check"].startswith("link-")]


def from_file(text):
    Path("net").write_text(text)
    return rate_findings(command("audit", "--from", "net", "--json").json)


def enabling_4x_hdr(text):
    world = World(text)
    for node in world.network.nodes:
        for port in node.ports:
            port.best = Rate.parse("4xHDR")
    return rate_findings(world.run("audit", "--json").json)


GPUS = named("gpu{} mlx5_0", *["4xHDR"] * 6)


@pytest.mark.parametrize(
    ("others", "in_a_file", "if_both_ends_enable_more"),
    [
        (named("array{}", "4xEDR", "4xEDR", "4xEDR"), [("link-speed", "info", 3)], [("link-speed", "warning", 3)]),
        (named("gpu{} mlx5_4", "4xEDR", "4xEDR"), [("link-speed", "info", 2)], [("link-speed", "warning", 2)]),
        (
            named("array{}", "4xEDR", "4xEDR", "4xFDR"),
            [("link-speed", "error", 1), ("link-speed", "info", 2)],
            [("link-speed", "error", 1), ("link-speed", "warning", 2)],
        ),
        ([("login", "4xEDR")], [("link-speed", "error", 1)], [("link-speed", "error", 1)]),
        (named("array{}", "1xHDR", "1xHDR"), [("link-width", "error", 1)] * 2, [("link-width", "error", 1)] * 2),
        (named("cpu{}", "2xHDR", "2xHDR"), [("link-width", "info", 2)], [("link-width", "info", 2)]),
        ([("login", "2xHDR")], [("link-width", "info", 1)], [("link-width", "info", 1)]),
        ([("gpu9 mlx5_0", "2xHDR")], [("link-width", "warning", 1)], [("link-width", "error", 1)]),
    ],
)
def test_a_link_is_judged_among_its_like(others, in_a_file, if_both_ends_enable_more):
    assert from_file(star(GPUS + others)) == in_a_file
    assert enabling_4x_hdr(star(GPUS + others)) == if_both_ends_enable_more


@pytest.mark.parametrize("peers", [GPUS, named("cpu{}", *["2xHDR"] * 8)])
def test_a_2x_link_that_falls_below_hdr_has_lost_only_its_speed(peers):
    fallen = star([*peers, *named("cpu1{}", "2xHDR", "2xHDR", "2xEDR")])
    for findings in (from_file(fallen), enabling_4x_hdr(fallen)):
        assert [finding for finding in findings if finding[1] != "info"] == [("link-speed", "error", 1)]


def test_a_2x_link_is_narrow_where_it_never_had_hdr():
    older = star(named("cpu{}", *["4xEDR"] * 8, "2xFDR"))
    assert from_file(older) == [("link-width", "error", 1), ("link-speed", "error", 1)]


def test_a_lone_2x_uplink_is_no_split_port():
    text = star(GPUS, uplinks=["2xHDR"] + ["4xHDR"] * 15)
    assert from_file(text) == [("link-width", "warning", 1)]
    assert rate_findings(World(text).json("audit", status=1)) == [("link-width", "warning", 1)]
    assert enabling_4x_hdr(text) == [("link-width", "error", 1)]


def test_both_halves_of_a_split_uplink_are_by_design():
    assert from_file(star(GPUS, 81, ["2xHDR"] * 2 + ["4xHDR"] * 6)) == [("link-width", "info", 2)]


@pytest.mark.parametrize("earlier", ["baseline", "first_sample"])
def test_a_fabric_that_has_slowed_everywhere(small, earlier):
    fast, slow = small.ib.sweep(), World(SMALL.read_text().replace("4xHDR", "1xSDR")).ib.sweep()
    assert run_checks(slow).status == 0
    document = run_checks(slow, AuditOptions(**{earlier: fast})).to_json()
    assert rate_findings(document) == [("link-width", "error", 1)] * 8 + [("link-speed", "error", 1)] * 8
    assert "runs at 1x, but it ran at 4x in the" in document["findings"][0]["message"]
    assert rate_findings(run_checks(small.ib.sweep(), AuditOptions(**{earlier: slow})).to_json()) == []


def test_fewer_but_faster_lanes_are_no_fall():
    old, new = (World(SMALL.read_text().replace("4xHDR", rate)).ib.sweep() for rate in ("4xEDR", "2xHDR"))
    assert rate_findings(run_checks(new, AuditOptions(first_sample=old)).to_json()) == []


def test_a_planned_switch_behind_disabled_ports_is_not_called_unpowered(small):
    small.json("snapshot", "plan.json")
    for spine in ("spine1", "spine2"):
        small.network.disable(small[spine].ports[2])
    findings = small.json("audit", "--plan", "plan.json", status=2)["findings"]
    assert "spine1 port 2" in findings[0]["message"].partition(";")[2]
    assert "are disabled" in findings[0]["message"]
    assert {finding["check"] for finding in findings} == {"plan-missing"}


def test_disabled_ports_are_one_info(small):
    for number in (3, 4):
        small.network.disable(small["leaf1"].ports[number])
    document = small.json("audit")
    assert found(document) == [("link-state", "info", {("leaf1", 3), ("leaf1", 4)})]
    assert "2 ports are disabled" in document["findings"][0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("selene-storage", [("link-speed", "info", 320)]),
        ("ufm-small", [("link-speed", "warning", 1)]),
        *((name, []) for name in ("selene-compute", "loginoff", "topograph-example", "ufm-director")),
    ],
)
def test_real_fabrics(name, expected):
    assert rate_findings(command("audit", "--from", shared(f"field/topologies/{name}.txt"), "--json").json) == expected


@pytest.mark.parametrize(
    ("name", "psid", "severity"),
    [("gpu9 mlx5_0", "MT_100G", "info"), ("gpu9 mlx5_0", None, "warning"), ("login", None, "warning")],
)
def test_only_the_psid_tells_a_100g_adapter_from_lost_lanes(name, psid, severity):
    world = World(star([*GPUS, (name, "2xHDR")]))
    adapter = world[name]
    adapter.ports[1].best = adapter.ports[1].peer.best = Rate.parse("4xHDR")
    adapter.chassis.psid = psid or adapter.chassis.psid

    def width(**options):
        (finding,) = [each for each in world.ib.audit(**options).findings if each.check == "link-width"]
        return finding

    assert width().severity == "info" or "--inventory would tell" in width().advice
    assert width(inventory=True).severity.replace("error", "warning") == severity
    assert "--inventory" not in width(inventory=True).advice
