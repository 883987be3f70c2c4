"""What the audit decides is the same however its findings are worded."""

import re
from dataclasses import replace

import pytest

import ibmad
from ibmad.audit import AuditOptions, Finding, run_checks
from ibmad.audit.accepted import finding_ids, set_apart
from ibmad.audit.findings import NotRun
from ibmad.audit.report import cables_of, nodes_of, singles
from ibmad.audit.worklist import work_list
from ibmad.fabric import facets
from ibmad.fabric.plan.model import Plan, planned_cables
from ibmad.formats.acceptances import parse_acceptances
from ibmad_cli.commands.audit import report_lines
from tests.support.clusters import two_tier


def garbled(text):
    """Every word but the figures, backwards."""
    return "Now " + re.sub(r"\b[a-zA-Z]+\b", lambda word: word[0][::-1], text)


def reworded(finding):
    texts = {name: garbled(getattr(finding, name)) for name in ("what", "where", "advice")}
    return replace(finding, **texts, members=tuple(map(reworded, finding.members)))


def demo_report():
    with ibmad.connect(demo=True) as ib:
        return ib.audit(facets=[facets.PHY, facets.INVENTORY])


def bring_up_report():
    cluster = two_tier(leaves=4, spines=4)
    plan = Plan(
        [type(cable)(*(end._replace(guid=None) for end in cable)) for cable in planned_cables(cluster.fabric())]
    )
    cluster.remove(cluster.spines[3])
    cluster.remove(list(cluster.hosts.values())[-1][0])
    cluster.spines[1].description = cluster.spines[0].description
    return run_checks(cluster.fabric(), AuditOptions(plan=plan))


@pytest.fixture(params=[demo_report, bring_up_report])
def report(request):
    return request.param()


def test_ids_outlast_every_word(report):
    findings = list(singles(report.findings))
    ids = finding_ids(findings)
    assert len(set(ids)) == len(findings) > 2
    assert finding_ids(list(map(reworded, findings))) == ids


def test_cables_nodes_and_work_outlast_every_word(report):
    other = replace(report, findings=list(map(reworded, report.findings)))
    for finding in singles(report.findings):
        assert (cables_of(reworded(finding)), nodes_of(reworded(finding))) == (cables_of(finding), nodes_of(finding))
    assert other.affected == report.affected
    rows = [[item.cable_cells for item in work_list(each)] for each in (report, other)]
    assert rows[0] == rows[1] != []


def test_findings_that_only_words_tell_apart_are_accepted_together_until_one_more_comes():
    two = [Finding("fans", "error", what, "", "") for what in ("a fan stands still", "a fan is on fire")]
    (key,) = set(finding_ids(two))

    def standing(findings):
        return set_apart(two_tier().fabric(), findings, parse_acceptances(f"fans id={key}"), None).standing

    assert standing([replace(each, what=garbled(each.what)) for each in two]) == []
    assert len(standing([*two, replace(two[0], what="a fan is missing")])) == 3


def test_a_plain_finding_of_a_users_check_is_counted_and_listed_by_its_ports():
    cluster = two_tier()
    fabric = cluster.fabric()
    first, second = fabric.links()[:2]

    def own(fabric, options):
        yield Finding("own", "error", "it is bent", "a cable", "Mend it.", tuple(first))
        yield Finding("own", "error", "it is loose", "a socket", "Mend it.", (second.a,))
        yield Finding("own", "error", "it hums", "a switch", "Mend it.", (first.a.node.ports[0],))

    report = run_checks(fabric, AuditOptions(checks=[own]))
    assert report.affected["error"] == (2, 1)
    assert {item.what: set(item.ports) for item in work_list(report)} == {
        "it is bent": set(first),
        "it is loose": set(second),
        "it hums": {first.a.node.ports[0]},
    }


def test_a_terminal_folds_what_did_not_run_by_its_kind_and_not_its_words():
    gaps = [
        NotRun.without("a", "--plan", "some paper"),
        NotRun("b", "it needs --luck"),
        NotRun.not_in_file("c", "MTUs"),
    ]
    report = replace(run_checks(two_tier().fabric()), not_checked=gaps)
    assert list(report_lines(report, on_terminal=True))[-2:] == [
        "not checked: b: it needs --luck",
        "not checked: what needs --plan, and what the file lacks (MTUs)",
    ]
