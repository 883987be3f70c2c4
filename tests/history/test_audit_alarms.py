"""A history raises no alarm of its own, on fabrics that its rules were not designed on."""

import random
from pathlib import Path

import pytest

from ibmad import audit_with, read_fabric
from ibmad.audit import run_checks
from ibmad.fabric.diff.outages import host_or_guid
from tests.support.days import START, Days
from tests.support.sites import site
from tests.support.world import World

CASES = Path(__file__).parents[2] / "fixtures" / "cases"


def said(report):
    return [(finding.check, finding.severity, finding.message) for finding in report.findings]


def assert_same_with_a_history(fabric, path):
    expected = said(run_checks(fabric))
    for days in (0, 1, 3):
        fabric.time = START + days * 86_400
        report = audit_with(path, fabric)
        assert (said(report), report.cleared, report.history_failures) == (expected, [], [])
        assert not (days and report.new)


@pytest.mark.parametrize("seed", range(12))
def test_generated_sites(seed, tmp_path):
    assert_same_with_a_history(site(seed).fabric(), tmp_path / "fabric.db")


@pytest.mark.parametrize("path", sorted(CASES.glob("*.net")), ids=lambda path: path.stem)
def test_odd_fabrics(path, tmp_path):
    assert_same_with_a_history(read_fabric(path), tmp_path / "fabric.db")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_restarts_on_generated_sites_are_no_news(seed, tmp_path):
    world, rng = World(site(seed).text()), random.Random(seed)
    days = Days(world, tmp_path / "fabric.db")
    with days.history as history:
        first = days.reading()
        status = audit_with(history, first).status
        switch, host = rng.choice(first.switches), rng.choice(first.hosts)
        rails = [node for node in first.hosts if host_or_guid(node) == host_or_guid(host)]
        for restarted in (rails, [switch]) * 2:
            guids = {node.guid for node in restarted}
            days.restart(*(node for node in world.network.nodes if node.guid in guids))
            report = audit_with(history, days.reading())
            assert (report.status, [finding.message for finding in report.new]) == (status, [])


def test_an_xdr_cable_flaps_as_one(tmp_path):
    world = World((CASES / "xdr-planes.net").read_text())
    days = Days(world, tmp_path / "fabric.db")
    with days.history as history:
        first = days.reading()
        audit_with(history, first)
        guid = next(node.guid for node in first.hosts if node is not first.origin.node)
        adapter = next(node for node in world.network.nodes if node.guid == guid)
        for port in [port for port in adapter.ports if port.peer]:
            days.flap(port, 3)
        assert [finding.check for finding in audit_with(history, days.reading()).new] == ["link-flapping"]
        days.power_off(adapter)
        assert [finding.check for finding in audit_with(history, days.reading()).new] == ["host-down"]
