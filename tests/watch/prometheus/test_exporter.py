import re
import socket
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ibmad import Connection, LocalPortError
from ibmad.watch.prometheus.exporter import Exporter
from ibmad.wire.rates import Rate
from tests.support.outside import ROOT, shared

DEPLOY = ROOT / "deploy"


def flat(families):
    return [sample for family in families for sample in family.samples]


def values(samples, name, **labels):
    return [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]


def once(world, *args, status=0):
    result = world.run("exporter", "--once", *args)
    assert result.status == status, result.err
    return flat(text_string_to_metric_families(result.out))


def test_the_names_are_treydocks(demo):
    facts = shared("facts/peers.md").read_text().partition("## treydock")[2].partition("The SckyzO fork")[0]
    counters = re.findall(r"\bport_\w+_total", facts)
    others = re.findall(r"`((?:switch|hca|exporter)_\w+)`", facts)
    expected = {f"infiniband_{kind}_{name}" for kind in ("switch", "hca") for name in counters}
    expected |= {f"infiniband_{name}" for name in others}
    demo["node01"].perf_capabilities = (0xDA00, 0)
    assert len(expected) > 70
    assert expected - {sample.name for sample in once(demo, "--inventory", "--rcv-err-details")} == set()


def test_bytes_zeros_and_findings(small):
    small["host4"].ports[1].counters = {"port_xmit_data": 250, "symbol_error_counter": 65535}
    samples, port = once(small), {"guid": "0x0002c90300000141", "port": "1"}
    assert values(samples, "infiniband_hca_port_transmit_data_bytes_total", **port) == [1000]
    assert values(samples, "infiniband_switch_port_symbol_error_total") == [0] * 12
    assert values(samples, "infiniband_hca_port_qp1_dropped_total") == []
    assert values(samples, "ibmad_port_saturated", **port) == [1]
    assert values(samples, "ibmad_audit_findings", check="counter-saturated") == [1]
    assert values(samples, "infiniband_hca_uplink_info", uplink="leaf2", uplink_port="2", uplink_type="SW") == [1]


def test_an_unread_port_has_no_sample_and_raises_an_error_metric(small):
    small.transport.tamper = lambda to, mad, reply: None if to.lid == 14 else reply
    samples, guid = once(small, status=3), "0x0002c90300000141"
    assert [sample.name for sample in samples if sample.labels.get("guid") == guid and "_total" in sample.name] == []
    assert values(samples, "infiniband_hca_collect_error", guid=guid) == [1]
    assert values(samples, "infiniband_exporter_collect_errors", collector="hca") == [1]
    assert (values(samples, "ibmad_sweep_complete"), values(samples, "ibmad_audit_status")) == ([0], [3])


def test_two_nodes_with_one_guid_give_no_series_twice(small):
    small["host4"].guid, small["host4"].ports[1].guid = small["host3"].guid, small["host3"].ports[1].guid
    series = [(sample.name, *sorted(sample.labels.items())) for sample in once(small)]
    assert len(series) == len(set(series))


def test_the_textfile(small):
    assert small.run("exporter", "--once", "--output", "ib.prom").out == ""
    assert [path.name for path in Path().iterdir()] == ["ib.prom"]
    assert "ibmad_sweep_complete 1.0" in Path("ib.prom").read_text()


def test_a_scrape_sends_nothing_and_the_port_may_go_and_come(small):
    def connect():
        if small.transport.gone:
            raise LocalPortError("no InfiniBand port")
        return Connection(small.transport)

    exporter, seen = Exporter(connect), []
    for small.transport.gone in (True, False, True, True, False):
        exporter.sweep()
        sent, samples = len(small.transport.sent), flat(exporter.collect())
        assert len(small.transport.sent) == sent
        seen.append(
            (*values(samples, "ibmad_sweep_complete"), len(values(samples, "infiniband_hca_port_link_downed_total")))
        )
    assert seen == [(0, 0), (1, 4), (0, 0), (0, 0), (1, 4)]
    assert sum(values(samples, "ibmad_mads_total", event="sent")) == sent


def test_a_subnet_manager_that_stops_is_noticed_at_the_next_sweep(small):
    exporter = Exporter(lambda: small.ib)
    exporter.sweep()
    small.network.sm = None
    exporter.sweep()
    assert values(flat(exporter.collect()), "ibmad_audit_findings", check="subnet-manager", severity="error") == [1]


def test_an_address_that_is_taken(small):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = small.run("exporter", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert (result.status, "cannot listen" in result.err) == (3, True)


def test_the_rules_and_the_dashboard_use_metrics_that_exist(demo, monkeypatch):
    monkeypatch.setattr("ibmad.watch.recorder.STUCK_AFTER", 0)  # so that one sweep gives a verdict on the master
    text = (DEPLOY / "alerts.yml").read_text() + (DEPLOY / "dashboard.json").read_text()
    exporter = Exporter(lambda: demo.ib)
    exporter.sweep()
    demo.network.unlink(demo["node05"].ports[1])
    exporter.sweep()
    Path("accepted.txt").write_text("link-width leaf02 port 11\n")
    written = once(demo, "--phy", "--expect-sm", "node01", "--history", "fabric.db", "--accept", "accepted.txt")
    names = {sample.name for sample in (*written, *flat(exporter.collect()))}
    assert set(re.findall(r"\b(?:ibmad|infiniband)_\w+", text)) <= names


@pytest.mark.parametrize(
    ("rate", "data", "raw"),
    [("4xFDR", 6.82e9, 7.03125e9), ("4xEDR", 12.5e9, 12.890625e9), ("4xHDR", 25e9, 25e9), ("2xNDR", 25e9, 25e9)],
)
def test_link_rates_are_those_of_treydocks_lane_table(small, rate, data, raw):
    port = small["host2"].ports[1]
    small.network.link(port, port.peer, Rate.parse(rate))
    samples, guid = once(small), f"0x{port.guid:016x}"
    assert values(samples, "infiniband_hca_rate_bytes_per_second", guid=guid) == [pytest.approx(data)]
    assert values(samples, "infiniband_hca_raw_rate_bytes_per_second", guid=guid) == [raw]


def test_the_firmware_version_is_padded_as_ibswinfo_pads_it(small):
    small["leaf1"].chassis.firmware = (31, 2012, 148)
    samples = once(small, "--inventory")
    assert values(samples, "infiniband_switch_hardware_info", firmware_version="31.2012.0148") == [1]


def test_a_switch_whose_lid_a_host_has_gets_no_hardware_and_no_details(small):
    small["host2"].ports[1].lid = small["spine2"].ports[0].lid
    small.network.changed()
    samples, guid = once(small, "--inventory", "--rcv-err-details", status=3), "0x0002c90300000040"
    assert values(samples, "infiniband_switch_hardware_info", guid=guid) == []
    assert values(samples, "infiniband_switch_port_looping_errors_total", guid=guid) == []
    assert values(samples, "infiniband_switch_port_looping_errors_total")
