"""What follows from a check's declaration, for ibmad's checks and a script's."""

import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from unittest import mock

import pytest

from ibmad import InputError
from ibmad.audit import CHECKS, Audit, AuditOptions, Check, NotChecked, check, needed_facets, run_checks, shared
from ibmad.audit.declaration import built_in
from ibmad.audit.findings import on_cable
from ibmad.audit.plan import PlanComparison
from ibmad.fabric import facets
from ibmad.fabric.routing.paths import Paths
from ibmad.formats.acceptances import parse_acceptances
from ibmad.formats.fabric_file import read_fabric
from ibmad.report.page import format_page
from ibmad.watch.prometheus.metrics import add_audit
from tests.support.outside import ROOT, SMALL


def first_cable(fabric, options):
    yield on_cable("first-cable", "warning", fabric.links()[0].a, "it is <first>", "Leave it.")


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def test_a_plain_function_is_in_the_report_the_status_and_the_page(small):
    options = AuditOptions(checks=[first_cable])
    report = small.ib.audit(options)
    assert ([finding.check for finding in report.findings], report.status) == (["first-cable"], 1)
    assert "it is &lt;first&gt;" in format_page(report, "")

    skipped = small.ib.audit(replace(options, skip=["first-cable"]))
    assert (skipped.status, skipped.not_checked[-1]) == (0, ("first-cable", "it was skipped"))
    accepted = small.ib.audit(replace(options, accept=parse_acceptances("first-cable")))
    assert (accepted.status, accepted.to_json()["accepted"]) == (0, report.to_json()["findings"])


def test_not_checked_has_its_reason_from_the_facet(small):
    @check("mine", needs=[facets.COUNTERS])
    def mine(fabric, options):
        raise AssertionError("it ran without counters")

    live = dict(run_checks(small.ib.discover(), AuditOptions(checks=[mine])).not_checked)
    assert (live["mine"], live["route-loop"]) == ("counters were not read", "it needs --routes")
    assert not [reason for reason in live.values() if "file" in reason]
    saved = run_checks(read_fabric(SMALL)).not_checked
    assert saved.count(("route-loop", "the file holds no forwarding tables")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_a_skipped_check_does_not_run_and_the_rest_of_its_family_does(small, name):
    fabric = small.ib.audit(facets=facets.optional()).fabric
    with spy(Check, "__call__") as calls:
        report = run_checks(fabric, AuditOptions(skip=[name]))
    ran = [call.args[0] for call in calls.call_args_list]
    assert ran == [each for each in built_in() if each.names != (name,)]
    assert len(ran) < len(built_in())
    assert [gap.reason for gap in report.not_checked if gap.check == name] == ["it was skipped"]


def test_findings_guide_further_reads_without_a_second_run(demo):
    fabric = demo.ib.audit(routes=True, facets=[facets.PHY, facets.MULTICAST]).fabric
    with spy(Check, "__call__") as calls:
        audit = Audit(fabric)
        audit.faults(facets.ROUTES)
        demo.ib.add_inventory(fabric)
        assert "leaf02 port 11" in map(str, audit.ports_in_question())
        report = audit.report()
    assert Counter(call.args[0] for call in calls.call_args_list) == Counter(built_in())
    assert report.to_json() == run_checks(fabric).to_json()


def test_shared_work_is_done_once_an_audit(small):
    done = []
    work = shared(done.append)
    own = [check(name)(lambda fabric, options: work(fabric)) for name in ("one", "two")]
    options = AuditOptions(baseline=small.ib.sweep(), first_sample=small.ib.sweep(), checks=own)
    fabric = small.ib.audit(routes=True).fabric
    with spy(PlanComparison, "__init__") as comparisons, spy(Paths, "loads") as loads:
        run_checks(fabric, options)
    assert (len(done), comparisons.call_count, loads.call_count) == (1, 1, 1)
    run_checks(fabric, options)
    assert len(done) == 2


def test_only_the_facets_of_unskipped_checks_are_needed():
    assert facets.COUNTERS in needed_facets(AuditOptions(skip=["port-errors", "congestion"]))
    assert facets.COUNTERS not in needed_facets(AuditOptions(skip=["port-errors", "congestion", "counter-saturated"]))


def test_a_new_file_is_all_that_a_check_takes(tmp_path):
    shutil.copytree(ROOT / "ibmad", tmp_path / "ibmad")
    (tmp_path / "ibmad/audit/checks/new.py").write_text(
        "from ibmad.audit.declaration import check\n"
        "from ibmad.fabric import facets\n"
        "new = check('new', needs=[facets.ROUTES], order=15)(lambda fabric, options: ())\n"
    )
    script = "import ibmad.audit as a; print(a.CHECKS[1], a.run_checks(a.run.Fabric([], [])).not_checked[1].reason)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "new it needs --routes\n"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: [check("mtu")(first_cable)], "has a check mtu already"),
        (lambda: [check(first_cable)], "needs a name"),
        (lambda: [check("My check")(first_cable)], "cannot name a check"),
        (lambda: [check("mine", needs=["routes"])(first_cable)], "as facets"),
        (lambda: first_cable, "as a list"),
        (lambda: ["mtu"], "a check is a function"),
        (lambda: [check("mine")(lambda *_: NotChecked("mine", "why"))], "no Finding or NotChecked"),
        (lambda: [check("mine")(lambda f, _: [on_cable("mine", "bad", f.links()[0].a, "", "")])], "severity 'bad'"),
    ],
)
def test_a_mistaken_check_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        run_checks(read_fabric(SMALL), AuditOptions(checks=make()))


def test_a_whole_audit_runs_each_check_once_and_a_scripts_check_has_its_metric(demo):
    with spy(Check, "__call__") as calls, spy(Paths, "loads") as loads:
        report = demo.ib.audit(facets=facets.optional(), checks=[first_cable])
    runs = Counter(call.args[0].function for call in calls.call_args_list)
    assert runs == Counter([first_cable, *(each.function for each in built_in())])
    assert loads.call_count == 1
    metrics = mock.Mock()
    add_audit(metrics, report)
    metrics.add.assert_any_call("ibmad_audit_findings", mock.ANY, 1, check="first-cable", severity="warning")
