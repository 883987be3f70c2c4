"""The demo's month."""

import os
from collections import Counter

import pytest

import ibmad
from ibmad.connection.demo_month import demo_history
from ibmad.fabric.diff import diff
from ibmad.history.file import DAY
from tests.support.days import START
from tests.support.world import command


@pytest.mark.slow
@pytest.mark.parametrize("hours", [0, 31.9, 32.1, 100])  # Friday, and Saturday on either side of 08:00
def test_it_leads_to_the_demo_of_today(demo, hours):
    now = START + hours * 3600
    with demo_history("demo.db", now) as history:
        assert history.span == (now - 31 * DAY, now)
        assert diff(history.fabric_at(), demo.ib.sweep()) == []
        assert [gap.ended - gap.began for gap in history.gaps(*history.span)] == [14 * 3600]
        causes = Counter(cause for (cause,) in history.db.execute("SELECT cause FROM outages"))
        assert causes == {None: 17, "switch": 6, "host": 3}
        first = ibmad.run_checks(history.fabric_at(now - 31 * DAY))
    assert [finding.check for finding in first.findings] == ["port-errors"]  # node14's old falls


@pytest.mark.slow
def test_the_commands_use_it_and_leave_no_file(monkeypatch, tmp_path):
    monkeypatch.setenv("IBMAD_HISTORY", "real.db")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    told = command("--demo", "history", "--since", "29d").out
    assert "leaf03" in told and "reseated" in told and "simulated" in told
    assert len(command("--demo", "--at", "29d", "links", "--json").json["links"]) == 48
    assert "4x is now 1x" in command("diff", "--since", "29d", "--demo").out
    assert os.listdir() == []
