"""--expect and --accept by pattern, end dates and accepted values, and --write-accept."""

from datetime import date
from pathlib import Path

import pytest

import ibmad
from ibmad import AuditOptions, Finding, InputError, Measure, Rate, run_checks
from ibmad.audit.findings import on_cable
from ibmad.fabric.names import lists as name_index
from ibmad.formats.acceptances import parse_acceptances
from ibmad.formats.ibnetdiscover.reader import parse_dump
from tests.support.outside import shared
from tests.support.world import command


def star(rates):
    """One switch with a host for each name."""
    ports, hosts = [], []
    for n, (name, rate) in enumerate(rates.items(), 1):
        guid = 0x100 + 2 * n
        ports.append(f'[{n}] "H-{guid:016x}"[1]({guid + 1:x}) # "{name}" lid {n + 1} {rate}\n')
        hosts.append(
            f'\nCa 1 "H-{guid:016x}" # "{name}"\n'
            f'[1]({guid + 1:x}) "S-{16:016x}"[{n}] # lid {n + 1} lmc 0 "leaf" lid 1 {rate}\n'
        )
    return f'Switch 40 "S-{16:016x}" # "leaf" enhanced port 0 lid 1 lmc 0\n' + "".join(ports + hosts)


MIXED = {"gpu01 mlx5_0": "4xHDR", "gpu02 mlx5_0": "4xEDR", "store-a mlx5_0": "4xEDR", "store-b mlx5_0": "4xEDR"}


def audited(rates=MIXED, expect="4xHDR", accept="", **more):
    return run_checks(
        parse_dump(star(rates)), AuditOptions(expect=expect, accept=parse_acceptances(accept, "f"), **more)
    )


def faulty(report):
    errors = [finding for finding in report.findings if finding.severity == "error"]
    return sorted({finding.ports[1].node.short_name for finding in errors if finding.check.startswith("link-")})


def below_expected(expect):
    findings = [finding for finding in audited(expect=expect).findings if "is expected" in finding.what]
    return sorted({finding.ports[1].node.short_name for finding in findings})


@pytest.mark.parametrize(
    ("rules", "hosts"),
    [
        (["4xHDR", "store-*=4xEDR"], ["gpu02"]),
        (["gpu[01-02]=HDR"], ["gpu02"]),
        (["store-*=HDR", "STORE-B=EDR"], ["store-a"]),
        (["leaf=NDR", "gpu*,store*=EDR"], []),
        (["gpu02=EDR", "*u02=NDR"], []),
        (["HDR", "store*=1x"], ["gpu02", "store-a", "store-b"]),
    ],
)
def test_the_more_specific_rule_wins_in_either_order(rules, hosts):
    assert below_expected(rules) == below_expected(rules[::-1]) == hosts


def test_a_rate_alone_is_expected_of_every_link():
    assert below_expected(Rate.parse("4xHDR")) == ["gpu02", "store-a", "store-b"]


def test_a_rule_that_matches_nothing_is_said(demo):
    for name in (("audit",), ("exporter", "--once")):
        result = demo.run(*name, "--expect", "4x", "--expect", "nobody*=4xEDR")
        assert "nobody*, which matches no node" in result.out + result.err


@pytest.mark.parametrize("rule", ["=4x", "gpu*", "gpu*=fast", "gpu[1-=4x", "g[1-999999999]=4x"])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(InputError):
        AuditOptions(expect=[rule])


@pytest.mark.parametrize(
    ("line", "standing"),
    [
        ("store-*", ["gpu02"]),
        ("leaf <-> gpu[01-16] port 1", ["store-a", "store-b"]),
        ("gpu0?,store-a", ["store-b"]),
        ("*", []),
        ("gpu02,gpu03", ["store-a", "store-b"]),
        ('"leaf","2","down to EDR"', ["store-a", "store-b"]),
        ("leaf,2,ordered", ["gpu02", "store-a", "store-b"]),
        ("leaf,ordered", ["gpu02", "store-a", "store-b"]),
        ("*4", ["gpu02", "store-a", "store-b"]),  # gpu02's GUID ends so
        ("gpu[02", ["gpu02", "store-a", "store-b"]),
    ],
)
def test_a_line_takes_patterns_and_lists(line, standing):
    assert faulty(audited(accept=f"link-speed {line}")) == standing


@pytest.mark.parametrize("name", ["gpu*", "gpu[1-2]", "gpu[", "gpu1,gpu2", "up to us", "off until fixed"])
def test_a_nodes_own_name_is_no_pattern_and_no_clause(name):
    rates = {"gpu1": "4xEDR", "gpu2": "4xEDR"}
    assert faulty(audited({**rates, name: "4xEDR"}, accept=f"link-speed {name} port 1")) == ["gpu1", "gpu2"]
    mended = audited({**rates, name: "4xHDR"}, accept=f"link-speed {name} port 1")
    assert (faulty(mended), mended.unused_acceptances) == (["gpu1", "gpu2"], ["f, line 1"])


def test_a_line_holds_through_its_last_day():
    line = "link-speed until 2027-03-31  # ordered"
    assert faulty(audited(accept=line, today=date(2027, 3, 31))) == []
    late = audited(accept=line, today=date(2027, 4, 1))
    assert (len(faulty(late)), late.remarks) == (3, ["accepted, but expired: f, line 1: it ended on 2027-03-31"])
    with pytest.raises(InputError, match="today"):
        audited(accept=line)


def test_the_commands_go_by_this_hosts_date(demo):
    Path("known").write_text("link-width until 2001-01-01\nlink-speed until 2999-01-01")
    Path("dump").write_text(star(MIXED))
    for result in (
        demo.run("audit", "--accept", "known"),
        demo.run("exporter", "--once", "--accept", "known"),
        command("audit", "--from", "dump", "--accept", "known"),
    ):
        said = result.out + result.err
        assert "expired: known, line 1" in said
        assert "expired: known, line 2" not in said


@pytest.mark.parametrize(
    "clause",
    [
        *(f"until {day}" for day in ("01/02/2027", "1.2.27", "27-02-01", "2027-13-01", "March 3", "46000")),
        *(f"up to {value}" for value in ("11", "x=1,000", "x=1.000", "x=nan", "x=1 x=2")),
        "until 2027-01-01 until 2028-01-01",
        "down to 3xEDR",
    ],
)
def test_a_doubtful_date_or_value_is_refused(clause):
    with pytest.raises(InputError, match="f, line 2: "):
        parse_acceptances(f"\nmtu leaf {clause}", "f")


@pytest.mark.parametrize(("rate", "checks"), [("4xEDR", []), ("4xFDR", ["link-speed"]), ("1xEDR", ["link-width"])])
def test_an_accepted_rate_covers_no_lower_one(rate, checks):
    report = audited({"a": rate}, accept="link-speed a down to 4xEDR\nlink-width a down to 4xEDR")
    assert [finding.check for finding in report.findings] == checks
    assert len(report.exceeded_acceptances) == len(checks)


@pytest.mark.parametrize(
    ("near", "far", "excess"),
    [
        ({"symbol_error_counter": 11}, {}, None),
        ({"symbol_error_counter": 60_000}, {}, "SymbolErrorCounter is 60,000, and 11 was accepted"),
        ({"symbol_error_counter": 11}, {"symbol_error_counter": 11}, "SymbolErrorCounter is 22, and 11 was accepted"),
        ({"symbol_error_counter": 11, "port_rcv_errors": 11}, {}, "the line gives no value for PortRcvErrors"),
    ],
)
def test_an_accepted_count_covers_no_more_and_no_other_counter(small, near, far, excess):
    fabric = small.ib.sweep()
    link = fabric.links()[0]
    link.a.counters, link.b.counters = ibmad.Counters(**near), ibmad.Counters(**far)
    accept = parse_acceptances(f"port-errors {link} up to SymbolErrorCounter=11", "f")
    report = run_checks(fabric, AuditOptions(accept=accept))
    assert report.exceeded_acceptances == ([f"f, line 1: {excess}"] if excess else [])
    assert report.status == (1 if excess else 0)


def assert_round_trip(fabric, **options):
    before = run_checks(fabric, AuditOptions(**options))
    ibmad.write_acceptances("known", before)
    after = run_checks(fabric, AuditOptions(accept=ibmad.read_acceptances("known"), **options))
    assert (after.findings, after.remarks) == ([], [])
    assert after.accepted == before.findings


def test_written_lines_accept_the_demos_findings(demo):
    args = ("audit", "--routes", "--inventory", "--expect", "4xNDR")
    before = demo.json(*args, "--write-accept", "known", status=2)
    after = demo.json(*args, "--accept", "known")
    assert (after["findings"], after["unused_acceptances"]) == ([], [])
    for key in ("check", "severity", "ports", "count"):  # an accepted cable's serial number is not read
        assert [finding[key] for finding in after["accepted"]] == [finding[key] for finding in before["findings"]]


@pytest.mark.slow
@pytest.mark.parametrize("expect", [(), "4xNDR"])
@pytest.mark.parametrize(
    "name",
    [
        *("hwloc-plafrim-ports", "ibtopotool-1", "ibtopotool-3", "ibtopotool-4", "loginoff", "selene-compute"),
        *("selene-storage", "topograph-example", "ufm-director", "ufm-small"),
    ],
)
def test_written_lines_accept_a_real_dumps_findings(name, expect):
    assert_round_trip(ibmad.read_fabric(shared(f"field/topologies/{name}.txt")), expect=expect)


@pytest.mark.parametrize(
    "name",
    ["*", "g[1-9]", "a\nlink-speed", "a  # b", "a <-> b", "a until 2001-01-01", "\x1b[2J", "a;=1+1", "0x10", "a;1"],
)
def test_a_hostile_name_stays_text(name):
    def fabric(others_rate):
        made = parse_dump(star({"x": "4xEDR", "g1": others_rate}))
        made.hosts[0].description = name
        return made

    assert_round_trip(fabric("4xHDR"), expect="HDR")
    (line,) = Path("known").read_text().splitlines()
    assert line.isprintable()
    assert "=" not in line
    assert faulty(run_checks(fabric("4xEDR"), AuditOptions(expect="HDR", accept=parse_acceptances(line)))) == ["g1"]


def test_a_finding_with_no_place_is_accepted_alone():
    said = ["one"]

    def odd(fabric, options):
        yield from (Finding("odd", "warning", what, "", "", facts=(what,)) for what in said)
        yield on_cable("odd", "info", fabric.links()[0].a, "dim", "").measuring(Measure("rx power", 1.125, True))

    fabric = parse_dump(star({"a": "4xHDR"}))
    assert_round_trip(fabric, checks=[odd])
    said.append("two")
    report = run_checks(fabric, AuditOptions(checks=[odd], accept=ibmad.read_acceptances("known")))
    assert [finding.what for finding in report.findings] == ["two"]


def test_writing_keeps_a_sites_lines(demo):
    own = "# ours\r\nlink-width until 2999-01-01  # Zürich\r\nmtu gone"
    Path("known").write_bytes(own.encode())
    demo.run("audit", "--accept", "known", "--write-accept", "known")
    once = Path("known").read_bytes().decode()
    assert once.startswith(own + "\r\n")
    assert once.count("link-width") == 1
    assert demo.json("audit", "--accept", "known", "--write-accept", "copy")["findings"] == []
    assert Path("copy").read_text().splitlines() == once.splitlines()[1:]
    demo.run("audit", "--accept", "known", "--write-accept", "known")
    assert Path("known").read_bytes().decode() == once


def test_a_file_of_another_kind_is_not_written_to(demo):
    Path("notes").write_text("buy milk\n")
    assert "cannot add accepted findings to notes" in demo.run("audit", "--write-accept", "notes").err
    assert Path("notes").read_text() == "buy milk\n"


def test_a_pattern_is_held_against_few_names(monkeypatch):
    tried = []
    monkeypatch.setattr(name_index, "fnmatchcase", lambda name, term: tried.append(name) or term[1:-1] in name)
    index = name_index.NameIndex({f"gpu{n:04} mlx5_0" for n in range(2000)})
    assert all(index.matching(f"*u{n:04}*") == [f"gpu{n:04} mlx5_0"] for n in range(2000))
    assert len(tried) < 20 * 2000
