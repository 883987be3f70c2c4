"""Writing the page."""

import pytest

import ibmad
from ibmad.report.data import document
from tests.support.clusters import three_tier


def test_the_map_has_the_tiers_that_the_audit_was_given():
    fabric = three_tier(pods=1).fabric()
    cores = [switch.name for switch in fabric.switches if "core" in switch.name]
    for roots, captions in (((), ["Spine", "Leaf"]), (cores, ["Core", "Spine", "Leaf"])):
        report = ibmad.run_checks(fabric, ibmad.AuditOptions(roots=roots))
        assert document(report)["map"]["captions"] == captions


@pytest.mark.slow
def test_a_page_that_cannot_be_written_does_not_cost_the_findings(small):
    result = small.run("audit", "--html", "absent/page.html")
    assert (result.status, result.out[:2], "cannot write" in result.err) == (3, "OK", True)
