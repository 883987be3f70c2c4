from dataclasses import replace

import pytest

import ibmad
from ibmad.audit import AuditOptions, run_checks
from ibmad.fabric.plan.model import End
from ibmad.formats.ibnetdiscover.reader import parse_dump
from ibmad_cli.commands.audit import report_lines
from tests.fabric.test_short_names import switches
from tests.support.xdr import xdr_fabric


def text_of(report, on_terminal=False):
    return list(report_lines(report, on_terminal=on_terminal))


def looped(count):
    return run_checks(switches(*(f"MF0;s{n}:MQM8700/U1" for n in range(1, count + 1))))


def test_findings_show_short_names_and_keep_whole_ones():
    report = looped(1)
    assert "warning  shape-stray  s1 port 1 <-> s1 port 2" in text_of(report)
    assert "MF0;s1:MQM8700/U1 port 1 <-> MF0;s1:MQM8700/U1 port 2" in [each.where for each in report.findings]


def test_a_group_names_what_fits_and_says_where_the_rest_is():
    report = looped(40)
    (group,) = [finding for finding in report.findings if finding.check == "shape-stray"]
    assert text_of(replace(report, findings=[group]))[2].endswith("s9 port 2 and 31 more; --csv lists them all)")
    members = tuple(replace(member, where=member.ports[0].node.label) for member in group.members[:13])
    heading = text_of(replace(report, findings=[replace(group, members=members)]))[2]
    assert heading.count(",") == 12
    assert "--csv" not in heading


def test_a_group_of_hosts_is_shown_as_its_host_list():
    ends = [End(f"gpu0{n}", None) for n in (1, 2, 3)]
    hosts = tuple(ibmad.Finding("host-down", "warning", "down", "a host", "", (end,), about=end) for end in ends)
    group = replace(hosts[0], where="three hosts", members=hosts)
    assert text_of(replace(looped(1), findings=[group]))[2] == "warning  host-down  gpu[01-03]"


def test_a_terminal_gets_one_line_for_what_was_not_asked_for():
    with ibmad.connect(demo=True) as ib:
        report = ib.audit(AuditOptions(skip={"mtu"}))
    assert [line for line in text_of(report, on_terminal=True) if line.startswith("not checked")] == [
        "not checked: mtu: it was skipped",
        "not checked: what needs --phy, --interval, --plan, --routes, --inventory or --multicast",
    ]
    assert "not checked: multicast: it needs --multicast" in text_of(report)


@pytest.mark.parametrize(
    ("source", "given", "advised"),
    [
        ("fabric", None, {"--interval", "--baseline"}),
        ("fabric", "first_sample", set()),
        ("file", None, {"--baseline"}),
        ("file", "baseline", set()),
    ],
)
def test_advice_names_only_options_that_are_left_to_give(source, given, advised):
    with ibmad.connect(demo=True) as ib:
        fabric = ib.sweep(*ibmad.facets.usual())
    fabric.source = source
    text = " ".join(text_of(run_checks(fabric, AuditOptions(**{given: fabric} if given else {}))))
    assert "totals since the last reset" in text
    assert {option for option in ("--interval", "--baseline") if option in text} == advised


def test_a_finding_on_an_xdr_cable_names_the_box():
    report = run_checks(parse_dump(xdr_fabric(lost=[(("leaf1", 73), 1)])))
    assert "error    plane  leaf1 port 73 <-> spine1 port 1" in text_of(report)
