"""Live commands on simulated XDR fabrics. No hardware and no outside program witnesses these."""

from pathlib import Path

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

import ibmad
from ibmad.fabric import facets
from ibmad.fabric.names.lists import MemberLists, member_count
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad.sim.multicast import ipoib_group
from ibmad.watch.events.feed import Listener
from ibmad.watch.monitor import Monitor
from ibmad.watch.prometheus.metrics import add_fabric
from ibmad.watch.prometheus.quality import add_quality
from ibmad.watch.prometheus.text import Metrics
from ibmad.watch.quality import QualityWatch
from ibmad.watch.rates import cable_rates
from ibmad.wire.mad import MgmtClass
from ibmad.wire.smp_tables import NO_ROUTE
from tests.support.world import World
from tests.support.xdr import PLANES, chip_name, xdr_fabric

both_forms = pytest.mark.parametrize("own_guids", [False, True], ids=["one GUID", "own GUIDs"])
CABLES = 10
WORDS = 10**9
"""A second, on each plane: 4 GB, of the 25 that it can carry."""


def world_of(**knobs):
    return World(xdr_fabric(**knobs))


def send_from(world, host):
    for plane, port in enumerate(world[host].endpoints):
        port.flow = lambda now, start=10**12 * (4 - plane): {"port_xmit_data": start + int(now * WORDS)}
        port.peer.flow = lambda now: {"port_rcv_data": int(now * WORDS)}


def checks(report):
    return [member.check for finding in report.findings for member in finding.members or [finding]]


@both_forms
@pytest.mark.parametrize("ring", [True, False])
def test_discovery_reaches_every_plane(own_guids, ring):
    fabric = world_of(own_guids=own_guids, ring=ring).ib.sweep()
    assert fabric.complete
    assert len(fabric.switches) == 16
    assert [str(link.rate) for link in fabric.links()] == ["4xXDR"] * CABLES
    assert all(port.counters for port in fabric.ports())
    assert len({port.guid for port in fabric.origin.node.endpoints}) == (4 if own_guids else 1)


def test_a_local_plane_that_cannot_be_left_by_is_unread_and_not_lost():
    world = world_of(ring=False)
    world.transport.tamper = lambda address, _, reply: None if address.route[1:2] == b"\3" else reply
    report = world.ib.audit()
    assert report.status != 0
    assert not [finding for finding in report.findings if (finding.check, finding.severity) == ("plane", "error")]


@pytest.mark.slow
@both_forms
@pytest.mark.parametrize("drops", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "audit --routes --phy --inventory --multicast --expect 4xXDR",
        "audit --interval 1",
        "audit --hosts gpu[2-5]",
        "cable --all",
        "cable --hosts gpu[2-5]",
        "cable gpu4 --verify 3000",
        "cable leaf2",
        "portcounters gpu4",
        "portcounters --all --interval 1",
        "trace gpu2 gpu6 --interval 1",
        "inventory gpu4",
        "top --count 1",
    ],
)
def test_a_healthy_fabric_raises_no_alarm(own_guids, drops, line):
    world = world_of(own_guids=own_guids)
    world.network.drops_lid_routed_smps = drops
    result = world.run(*line.split())
    assert result.status == 0, result.out + result.err


@pytest.mark.slow
@both_forms
@pytest.mark.parametrize("plane", PLANES)
def test_each_plane_of_an_adapter_has_its_own_light_and_errors(own_guids, plane):
    world = world_of(own_guids=own_guids)
    world["gpu4"].ports[plane].phy.rx_mw = {0: 0.01}
    world["gpu5"].ports[plane].phy.effective_ber = 1e-9
    findings = world.json("audit", "--phy", status=2)["findings"]
    ends = {f["check"]: {(p["name"], p["port"]) for p in f["ports"] if "gpu" in p["name"]} for f in findings}
    assert ends == {"optics": {("gpu4 mlx5_0", plane)}, "link-quality": {("gpu5 mlx5_0", plane)}}
    assert world.run("cable", "gpu4").status == 1
    assert world.run("cable", "gpu5").status == 2


@both_forms
def test_a_host_without_our_plane_is_identified_by_another(own_guids):
    world = world_of(own_guids=own_guids, lost=[("gpu5", 1)])
    world.network.drops_lid_routed_smps = True
    reading = world.ib.read_ports(["gpu5"], counters=True)
    assert reading.complete
    assert [port.number for port in reading.ports if port.counters] == [2, 3, 4]


@pytest.mark.parametrize("sums_planes", [False, True])
def test_a_hosts_traffic_counts_once_whichever_its_agent_gives(sums_planes):
    world = world_of()
    world["gpu3"].sums_planes = sums_planes
    send_from(world, "gpu3")
    sent = pytest.approx(10**13, rel=0.01)

    def total(ports):
        return sum(port.counters.port_xmit_data or 0 for port in ports if port.node.short_name == "gpu3")

    assert total(world.ib.sweep().ports()) == sent
    assert total(world.ib.read_ports([world["gpu3"].ports[1].lid], counters=True).ports) == sent
    assert total(world.ib.sweep(facets.COUNTERS, scope=["gpu3"]).ports()) == sent
    assert total(Monitor(world.ib).sample().fabric.ports()) == sent
    assert total(world.ib.sweep_job("gpu[3-4]", facets.COUNTERS).ports()) == sent


def test_two_hosts_with_one_lid_have_no_counters_on_any_plane():
    world = world_of()
    for port in world["gpu4"].endpoints:
        port.lid = world["gpu3"].ports[1].lid
    world.network.changed()
    fabric = world.ib.sweep()
    assert not any(port.counters for port in fabric.ports() if port.node.short_name in ("gpu3", "gpu4"))


@both_forms
def test_top_sums_the_planes_and_keeps_a_cable_that_loses_its_first(own_guids):
    world = world_of(own_guids=own_guids)
    send_from(world, "gpu3")
    monitor = Monitor(world.ib)

    def gpu3():
        world.ib.pause(1)
        cables = cable_rates(monitor.sample())
        assert len(cables) == CABLES
        return next(cable for cable in cables if "gpu3" in cable.downtime.ends[1].name)

    gpu3()
    whole = gpu3()
    assert (whole.rate, whole.b_to_a, whole.share) == ("4xXDR", pytest.approx(16e9, 0.01), pytest.approx(0.16, 0.01))
    world.network.unlink(world["gpu3"].ports[1])
    gpu3()
    short = gpu3()
    assert (short.rate, short.lost_planes, short.downtime.downs) == ("3xXDR", (1,), 0)
    for port in world["gpu3"].ports[2:]:
        world.network.unlink(port)
    gone = gpu3()
    assert (gone.state, gone.downtime.downs) == ("Down", 1)


@both_forms
def test_metrics_have_each_series_once_and_the_whole_rate(own_guids):
    world = world_of(own_guids=own_guids, lost=[("gpu3", 1)])
    metrics = Metrics()
    add_fabric(metrics, Monitor(world.ib).sample())
    samples = [
        each for family in text_string_to_metric_families(generate_latest(metrics).decode()) for each in family.samples
    ]
    assert len({(each.name, *sorted(each.labels.items())) for each in samples}) == len(samples)

    def values(name):
        return sorted(each.value for each in samples if each.name == name)

    assert values("ibmad_cable_rate_bytes_per_second") == [75e9] + [100e9] * 9
    assert values("ibmad_cable_lost_planes") == [0] * 9 + [1]
    assert sum(values("infiniband_hca_rate_bytes_per_second")) == 575e9
    assert len(values("infiniband_hca_port_transmit_data_bytes_total")) == 23


@both_forms
def test_each_plane_of_an_adapter_has_its_link_quality_metrics(own_guids):
    world = world_of(own_guids=own_guids)
    fabric, watch, metrics = world.ib.sweep(), QualityWatch(), Metrics()
    watch.read(world.ib, fabric)
    watch.lay_over(fabric)
    add_quality(metrics, fabric, watch)
    labels = [s.labels for family in metrics.collect() for s in family.samples if s.name == "ibmad_phy_info"]
    assert len({(each["guid"], each["port"]) for each in labels}) == len(labels) == len(watch.readings)
    assert [each["port"] for each in labels if each["name"] == "gpu3 mlx5_0"] == ["1", "2", "3", "4"]


@both_forms
@pytest.mark.parametrize("plane", [1, 3])
def test_a_multicast_member_is_named_and_missed_only_if_no_plane_serves_it(own_guids, plane):
    world = world_of(own_guids=own_guids)
    members = [world[f"gpu{number}"].ports[plane] for number in (2, 3, 4)]
    world.network.groups[:] = [ipoib_group(members)]
    world.network.changed()
    world.ib.engine.keys.set(MgmtClass.SUBN_ADM, 1)

    def faults():
        report = world.ib.audit(facets=[facets.MULTICAST])
        return [finding.message for finding in report.findings if finding.check == "multicast"]

    [group] = world.ib.multicast().groups
    assert [port.node.short_name for port in group.members] == ["gpu2", "gpu3", "gpu4"]
    assert group.other_members == []
    assert faults() == []
    last = members[1].peer
    world.network.multicast_tables[last.node][group.mlid].remove(last.number)
    [fault] = faults()
    assert "misses its member gpu3" in fault


@pytest.mark.slow
@both_forms
@pytest.mark.parametrize("uplink", [False, True])
def test_a_cables_downs_keep_their_labels_when_its_first_plane_goes(own_guids, uplink):
    world = world_of(own_guids=own_guids)
    ports = [world[chip_name("leaf1", plane)].ports[73 if uplink else 3] for plane in PLANES]
    cables = [(port, port.peer, port.rate) for port in ports]
    monitor = Monitor(world.ib, refresh=0)

    def series(name="ibmad_link_downs_total"):
        metrics = Metrics()
        add_fabric(metrics, monitor.sample())
        return [(s.labels, s.value) for family in metrics.collect() for s in family.samples if s.name == name]

    assert series() == []
    for port in ports:
        world.network.unlink(port)
    labels = {"guid": "0x0002c90310000000", "port": str(ports[0].number), "name": "leaf1"}
    labels["uplink"] = "spine1" if uplink else "gpu3 mlx5_0"
    assert series() == [(labels, 1)]
    for cable in cables:
        world.network.link(*cable)
    assert series() == [(labels, 1)]
    world.network.unlink(ports[0])
    assert series() == [(labels, 1)]
    assert (labels, 3) in series("ibmad_cable_planes")


@pytest.mark.slow
@both_forms
def test_events_tell_of_a_plane_and_of_a_cable_once(own_guids):
    world = world_of(own_guids=own_guids)
    listener = Listener(world.ib)
    listener.subscription.keep()
    listener.take(world.ib.discover())
    cables = [(port, port.peer, port.rate) for port in world["gpu3"].endpoints]

    def told():
        listener.events.clear()
        listener.listen(1)
        listener.take(world.ib.discover())
        return [event.kind for event in listener.events]

    world.network.unlink(cables[0][0])
    assert told() == ["plane-down"]
    world.network.link(*cables[0])
    assert told() == ["plane-up"]
    for port, _, _ in cables:
        world.network.unlink(port)
    assert sorted(told()) == ["host-out", "link-down"]
    for cable in cables:
        world.network.link(*cable)
    assert sorted(told()) == ["host-in", "link-up"]


@both_forms
def test_diff_tells_each_cable_once(own_guids):
    whole = parse_dump(xdr_fabric(own_guids=own_guids))
    uplink = [(("leaf1", 73), plane) for plane in PLANES]
    short = parse_dump(xdr_fabric(own_guids=own_guids, lost=[("gpu3", 1), *uplink], slow=[("gpu5", 2)]))
    changes = ibmad.diff(whole, short)
    assert [change.kind for change in changes] == ["cable-removed", "plane", "speed"]
    assert changes[1].message.endswith("has lost plane 1: 4xXDR is now 3xXDR")
    assert [change.kind for change in ibmad.diff(short, whole)] == ["cable-added", "plane", "speed"]


@pytest.mark.slow
@both_forms
def test_cable_joins_the_planes(own_guids):
    world = world_of(own_guids=own_guids, lost=[("gpu3", 1)])
    cables = world.json("cable", "--all", status=2)["cables"]
    assert [(cable["width"], cable["lost_planes"]) for cable in cables] == [(3, [1])] + [(4, [])] * 9
    (cable,) = world.json("cable", chip_name("leaf1", 1), 3, status=2)["cables"]
    assert (len(cable["planes"]), cable["lost_planes"]) == (3, [1])


@both_forms
def test_trace_takes_a_plane_that_both_hosts_have(own_guids):
    found = world_of(own_guids=own_guids, lost=[("gpu2", 1), ("gpu5", 2)]).json("trace", "gpu2", "gpu5")
    assert (found["outcome"], found["plane"]) == ("arrived", 3)
    assert [(hop["width"], hop["lost_planes"]) for hop in found["hops"]] == [(3, [1]), (4, []), (4, []), (3, [2])]


@pytest.mark.slow
@both_forms
def test_routes_are_judged_in_each_plane(own_guids):
    world = world_of(own_guids=own_guids, leaves=4, hosts=8)
    assert checks(world.ib.audit(facets=[facets.ROUTES])) == []
    world.network.routing.table(world[chip_name("leaf1", 3)])[world["gpu20"].ports[3].lid] = NO_ROUTE
    (finding,) = world.ib.audit(facets=[facets.ROUTES]).findings
    assert (finding.check, finding.where) == ("route-dead-end", chip_name("leaf1", 3))


@both_forms
def test_a_job_counts_each_path_once_and_finds_a_lost_plane(own_guids):
    world = world_of(own_guids=own_guids, lost=[("gpu3", 1), (("leaf1", 73), 2)])
    assert world.ib.sweep_job("gpu[2-5]").path_count == 12
    report = world.json("audit", "--hosts", "gpu[2-5]", status=2)
    assert [finding["check"] for finding in report["findings"]] == ["plane", "plane"]


@both_forms
def test_the_ring_and_the_other_planes_are_no_stand_in_for_a_cable(own_guids):
    world = world_of(own_guids=own_guids, spines=1)
    result = world.run("port", "disable", chip_name("leaf1", 2), 73, "--dry-run")
    assert result.status == 3
    assert "2 switches" in result.err
    assert "3 adapter ports" in result.err
    assert world_of(own_guids=own_guids).run("port", "disable", chip_name("leaf1", 2), 73, "--dry-run").status == 0


@pytest.mark.parametrize(("name", "found"), [("planes", []), ("own-guids", []), ("plane-down", ["plane"])])
def test_the_cases_give_in_a_simulation_what_they_give_as_files(name, found):
    with ibmad.connect(sim=Path(__file__).parents[2] / "fixtures" / "cases" / f"xdr-{name}.net") as ib:
        assert checks(ib.audit(facets=[facets.ROUTES])) == found


@both_forms
@pytest.mark.parametrize(("lost", "found"), [([], []), ([("gpu3", 1)], ["plane"])])
def test_a_virtual_function_sees_the_planes_through_the_sa(own_guids, lost, found):
    world = world_of(own_guids=own_guids, lost=lost)
    world.transport.has_smi = False
    assert checks(world.ib.audit()) == found
    monitor = Monitor(world.ib)
    monitor.sample()
    assert monitor.sample().discovery_seconds is None


def test_a_manager_that_answers_on_every_plane_is_one():
    world = world_of()
    world.network.other_sms = dict.fromkeys(world["gpu4"].endpoints, 2)
    assert sum(port.sm_info is not None for port in world.ib.sweep().endpoints()) == 2


def test_a_lost_switch_is_told_of_once():
    world = world_of()
    listener = Listener(world.ib)
    listener.subscription.keep()
    listener.take(before := world.ib.discover())
    chips = [world[chip_name("spine2", plane)] for plane in PLANES]
    uplinks = [chip.ports[number] for chip in chips for number in (1, 2)]
    cables = [(port, port.peer, port.rate) for port in uplinks]

    def told():
        listener.events.clear()
        listener.listen(1)
        listener.take(world.ib.discover())
        return [event.message for event in listener.events if event.kind.startswith("switch")]

    for port, _, _ in cables:
        world.network.unlink(port)
    assert told() == ["spine2 left the fabric"]
    (change,) = [change for change in ibmad.diff(before, world.ib.discover()) if change.kind == "node-removed"]
    assert change.message.startswith("spine2 (0x")
    assert "is gone; 2 cables" in change.message
    for cable in cables:
        world.network.link(*cable)
    assert told() == ["spine2 joined the fabric"]


def test_partitions_count_adapters_and_boxes():
    ports = world_of().ib.partitions().partitions[0].full
    assert member_count(ports) == 6 + 4
    assert MemberLists(ports).of(ports) == ["gpu[1-6]", "switches leaf[1-2],spine[1-2]"]


def test_trace_gives_one_planes_load_where_the_adapter_counts_all_as_one():
    world = world_of()
    send_from(world, "gpu3")
    world["gpu3"].sums_planes = True
    first, *_ = world.json("trace", "gpu3", "gpu5", "--interval", 1)["hops"]
    assert first["from"]["rates"]["xmit_share"] == pytest.approx(0.16, 0.01)
