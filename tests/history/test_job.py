"""In the small fabric, host1 and host2 share leaf1, host3 and host4 share leaf2, and two spines join the leaves."""

import time
from datetime import UTC, datetime

import pytest

from ibmad import Run, job_past, job_runs
from ibmad.fabric.diff import Change, Kind
from ibmad.history.adding import Noticed
from ibmad.history.file import Action
from ibmad.text import moment
from tests.support.days import START, Days
from tests.support.world import World, command
from tests.support.xdr import FIRST_UPLINK, xdr_fabric

FIRST = START + 900


def past(days, hosts="host[2-3]", start=FIRST, end=None):
    return job_past(days.history, Run(hosts, start, end or days.now))


def blamed(found):
    return found.verdict, [(each.kind, {port.node.short_name for port in each.ports}) for each in found.suspects]


def ask(days, *words):
    return command("history", "--history", days.path, *words)


def between(start, end):
    since, until = (datetime.fromtimestamp(each, UTC).isoformat() for each in (start, end))
    return "--since", since, "--until", until


@pytest.fixture
def uplink(days):
    days.read()
    return days.world["leaf2"].ports[7]


def test_a_fall_counts_only_on_the_jobs_links(days, uplink):
    days.flap(uplink, 3)
    days.read()
    across, within = past(days), past(days, "host[3-4]")
    assert blamed(across) == ("likely", [("cable", {"leaf2", "spine1"})])
    assert "fell 3 times" in across.answer
    assert [entry.count for entry in across.entries] == [3]
    assert (across.link_count, within.link_count) == (6, 2)
    assert (within.verdict, within.entries) == ("nothing-seen", [])


@pytest.mark.parametrize(
    ("start", "end", "verdict"),
    [
        (0, 900, "nothing-seen"),
        (0, 901, "possible"),
        (899, 1801, "likely"),
        (1799, 2700, "possible"),
        (1000, 1100, "possible"),
        (1800, 2700, "nothing-seen"),
    ],
)
def test_a_counted_fall_is_certain_only_if_both_readings_lie_within_the_job(days, uplink, start, end, verdict):
    days.read()
    days.flap(uplink)
    days.read()
    days.read()
    found = past(days, start=FIRST + start, end=FIRST + end)
    assert found.verdict == verdict
    assert ("may or may not" in found.answer) == (verdict == "possible")


def test_a_notice_settles_whether_it_was_during_the_job(days, uplink):
    days.flap(uplink)
    fabric = days.reading()
    link = next(link for link in fabric.links() if {end.node.name for end in link} == {"leaf2", "spine1"})
    changes = (
        Change(Kind.LINK_DOWN, link, None, "", ports=tuple(link)),
        Change(Kind.LINK_UP, None, link, "", ports=tuple(link)),
    )
    days.history.add(fabric, [Noticed(FIRST + 100.5 + 5 * i, change) for i, change in enumerate(changes)])
    assert past(days, end=FIRST + 99).verdict == past(days, start=FIRST + 101).verdict == "nothing-seen"
    found = job_past(days.history, Run("host[2-3]", FIRST + 50, FIRST + 100, "7"))  # Slurm's whole seconds
    assert found.verdict == "likely"
    assert f"fell at {moment(FIRST + 100)}" in found.answer


@pytest.mark.parametrize(("name", "kind"), [("host3", "host"), ("leaf2", "switch"), ("spine2", "switch")])
def test_a_restart_is_blamed_and_not_its_cables(days, uplink, name, kind):
    days.restart(days.world[name])
    days.read()
    found = past(days)
    assert (found.verdict, [(each.kind, each.name) for each in found.suspects]) == ("likely", [(kind, name)])


def test_the_last_fall_is_the_likeliest_and_errors_come_after_falls(days, uplink):
    days.flap(uplink, 5)
    days.read()
    days.flap(days.world["leaf1"].ports[8])
    days.read()
    days.world["host3"].ports[1].counters["symbol_error_counter"] = 7
    days.read()
    assert [names for _, names in blamed(past(days))[1]] == [
        {"leaf1", "spine2"},
        {"leaf2", "spine1"},
        {"leaf2", "host3"},
    ]
    late = past(days, start=days.now - 900)
    assert late.verdict == "possible"
    assert "SymbolErrorCounter +7" in late.answer


def test_a_link_that_somebody_took_down_is_said_to_be(days, uplink):
    leaf = next(node for node in days.read().switches if node.name == "leaf2")
    days.history.note(leaf.ports[7], "tidying", Action.DISABLE, time=days.now + 1)
    days.down(uplink)
    days.read()
    assert "an administrator took down" in past(days).answer


def test_the_links_are_those_of_that_time(days, uplink):
    days.down(uplink)
    days.read()
    days.read()
    without = past(days, start=FIRST + 900)
    assert (without.verdict, without.link_count) == ("nothing-seen", 4)
    days.up(uplink)
    days.read()
    days.down(uplink)
    days.read()
    assert blamed(past(days, start=FIRST + 900)) == ("likely", [("cable", {"leaf2", "spine1"})])


def test_a_host_whose_link_was_down_throughout_is_suspect(days, uplink):
    days.power_off(days.world["host3"])
    days.read()
    days.read()
    found = past(days, start=FIRST + 1000)
    assert blamed(found) == ("possible", [("cable", {"leaf2", "host3"})])
    assert found.unknown_hosts == []


def test_a_link_that_lost_lanes_is_suspect_until_it_has_them_back(days, uplink):
    rate, peer = uplink.rate, uplink.peer
    for each in (rate._replace(width=1), rate):
        uplink.rate = peer.rate = each
        days.read()
        days.read()
    assert "which had a width change" in past(days, end=FIRST + 900).answer
    later = past(days, start=FIRST + 1000, end=FIRST + 1800)
    assert blamed(later) == ("possible", [("cable", {"leaf2", "spine1"})])
    assert "had dropped to 1x" in later.answer
    assert past(days, start=FIRST + 2700).verdict == "nothing-seen"


def test_congestion_counts_only_on_the_jobs_links(days, uplink):
    uplink.counters["port_xmit_wait"] = 900 * 3_000_000
    days.read()
    days.read()
    found = past(days)
    assert (found.verdict, [(str(wait.port), wait.peak) for wait in found.waits]) == (
        "congested",
        [("leaf2 port 7", 3e6)],
    )
    assert past(days, "host[3-4]").verdict == past(days, start=FIRST + 900).verdict == "nothing-seen"
    result = ask(days, "--hosts", "host[2-3]", *between(FIRST, days.now))
    assert result.status == 1
    assert "congestion      leaf2 port 7 waited up to 3,000,000" in result.out


def test_time_without_a_reading_is_not_known(days, uplink):
    days.read()
    days.read(86_400)
    for start, end in (
        (START - 900, START),
        (START, FIRST + 1),
        (FIRST + 5000, FIRST + 6000),
        (days.now, days.now + 9),
    ):
        found = past(days, start=start, end=end)
        assert found.verdict == "not-known"
        assert "nobody was looking" in found.answer
    assert past(days, start=FIRST + 5000, end=FIRST + 5000).verdict == "not-known"


def test_an_unknown_host_is_not_nothing_seen(days, uplink):
    days.read()
    for hosts in ("host2,gpu9", "gpu9", "leaf1"):
        assert past(days, hosts).verdict == "not-known"
    assert past(days, "host2,gpu9").unknown_hosts == ["gpu9"]


def test_only_what_was_unread_of_the_jobs_links_is_a_gap(days, uplink):
    days.world["host4"].silent = True
    days.read()
    days.world["host4"].silent = False
    days.read()
    days.read()
    assert past(days).verdict == "nothing-seen"
    assert past(days, "host[3-4]").verdict == "not-known"
    assert past(days, "host[3-4]", start=FIRST + 100, end=FIRST + 200).verdict == "not-known"


def test_hosts_behind_a_silent_switch_are_not_known(days, uplink):
    days.world["leaf2"].silent = True
    days.read()
    days.read()
    assert past(days, "host[3-4]").verdict == past(days, "host[3-4]", start=FIRST + 1000).verdict == "not-known"
    assert past(days, "host[1-2]").verdict == "nothing-seen"


def test_full_counters_of_falls_are_not_nothing_seen(days):
    uplink = days.world["leaf2"].ports[7]
    uplink.node.perf_capabilities = uplink.peer.node.perf_capabilities = (0, 0)  # only the 8-bit counter
    uplink.counters["link_downed_counter"] = uplink.peer.counters["link_downed_counter"] = 255
    days.read()
    days.read()
    assert past(days).answer.startswith("Not known: LinkDownedCounter was full on leaf2 port 7")


@pytest.mark.parametrize(("age", "verdict"), [(60, "nothing-seen"), (86_400, "not-known")])
def test_a_running_job_is_judged_up_to_the_last_reading_unless_the_next_is_overdue(days, age, verdict):
    days.now = start = time.time() - age - 900
    days.read(0)
    days.read()
    assert job_past(days.history, Run("host[2-3]", start)).verdict == verdict


def test_the_command_ends_with_its_answer(days, uplink):
    days.flap(uplink)
    days.read()
    times = between(FIRST, days.now)
    result = ask(days, "--hosts", "host[2-3]", *times)
    assert result.status == 1
    assert "simulated fabric" in result.out.splitlines()[-1]
    assert result.out.splitlines()[-2].startswith("Likely the cable leaf2 port 7 <-> spine1 port 2, which fell between")
    document = ask(days, "--hosts", "host[2-3]", *times, "--json").json
    assert (document["answer"]["verdict"], document["answer"]["suspect"]["kind"]) == ("likely", "cable")
    assert (len(document["entries"]), document["gaps"]) == (1, [])
    assert ask(days, "--hosts", "host[1-2]", *times).status == 0
    assert ",answer," in ask(days, "--hosts", "host[2-3]", *times, "--csv").out.splitlines()[-1]
    page = days.path.with_name("job.html")
    ask(days, "--hosts", "host[2-3]", *times, "--html", page)
    assert "Likely the cable leaf2 port 7 &lt;-&gt; spine1" in page.read_text()
    unknown = ask(days, "--hosts", "host1,gpu9", *times)
    assert unknown.status == 3
    assert "Not known" in unknown.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--job", "1", "--hosts", "host1"], "not both"),
        (["leaf1", "--hosts", "host1"], "neither a TARGET"),
        (["--job", "1;2"], "not a Slurm job's ID"),
        (["--job", "1"], "--hosts, --since and --until"),
        (["--hosts", ""], "empty"),
        (["--hosts", "host1", *between(FIRST + 9, FIRST)], "after its end"),
    ],
)
def test_bad_input(days, uplink, monkeypatch, words, message):
    monkeypatch.setenv("PATH", "")  # no sacct
    result = ask(days, *words)
    assert result.status > 1
    assert message in result.err


def test_sacct_records_that_the_lab_cannot_make_at_will(tmp_path, monkeypatch):
    """Another user's job had the ID before, and Slurm lost the start of a run that failed at once."""
    rows = "7|5|10|11|12|COMPLETED|old\\n7|6|90|None|95|NODE_FAIL|a[1-2]\\n7|6|96|100|120|CANCELLED by 6|a3\\n"
    (sacct := tmp_path / "sacct").write_text(f"#!/bin/sh\nprintf '{rows}'\n")
    sacct.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert job_runs(7) == [Run(["a1", "a2"], 95, 95, "7", "NODE_FAIL"), Run(["a3"], 100, 120, "7", "CANCELLED")]


@pytest.mark.slow
@pytest.mark.parametrize("own_guids", [False, True])
def test_an_xdr_cable_is_one_link_and_one_suspect(tmp_path, own_guids):
    days = Days(World(xdr_fabric(own_guids=own_guids)), tmp_path / "xdr.db")
    with days.history:
        days.read()
        days.read()
        assert past(days, "gpu[2,4]").answer == "Nothing seen on 6 links."
        for chip in (node for node in days.world.network.nodes if b"leaf2" in node.description):
            days.flap(chip.ports[FIRST_UPLINK])
        days.read()
        found = past(days, "gpu[2,4]")
        assert (found.verdict, [each.kind for each in found.suspects]) == ("likely", ["cable"])
        assert past(days, "gpu[4-5]").verdict == "nothing-seen"
