import os
import signal
import subprocess
from pathlib import Path

import pytest

from benchmarks.measure import IBMAD
from ibmad import Connection, Exporter, InputError, LocalPortError, Recorder
from ibmad.history.adding import Noticed
from ibmad.history.file import History
from ibmad.wire.port_codes import PortState
from tests.support.outside import SMALL, until
from tests.watch.prometheus.test_exporter import flat, values


class Service:
    """An exporter with a history, on a fabric whose clock the test moves."""

    def __init__(self, world, **options):
        self.world, self.told, self._pulled = world, [], {}
        options = {"history": "fabric.db", "notices": True, "tell": self.told.append} | options
        self.exporter = Exporter(self._connect, **options)
        self.sweep = self.exporter.sweep
        self.sweep()

    def _connect(self):
        if self.world.transport.gone:
            raise LocalPortError("no InfiniBand port")
        self.ib = Connection(self.world.transport)
        return self.ib

    def down(self, port):
        self._pulled[port] = port.peer, port.rate
        self.world.network.unlink(port)
        self.wait()

    def up(self, port):
        self.world.network.link(port, *self._pulled.pop(port))
        self.wait()

    def wait(self):
        self.ib.pause(1)
        self.exporter.listen()

    def metric(self, name, **labels):
        return values(flat(self.exporter.collect()), name, **labels)


def rows(query):
    with History("fabric.db") as history:
        return history.db.execute(query).fetchall()


def outages():
    return rows("SELECT seen_by, falls, up IS NOT NULL, cause FROM outages ORDER BY id")


def test_each_fall_between_two_sweeps_is_kept_once_though_the_counters_tell_of_it_too(small):
    service, uplink = Service(small), small["leaf2"].ports[7]
    for _ in range(3):
        service.down(uplink)
        service.up(uplink)
    service.sweep()
    service.sweep()
    assert outages() == [("notice", 1, True, None)] * 3


def test_the_audit_knows_the_past_and_leaves_the_news_to_the_next_audit(small):
    service, uplink = Service(small), small["leaf2"].ports[7]
    for _ in range(2):
        service.down(uplink)
        service.up(uplink)
    for _ in range(2):
        service.sweep()
        assert service.metric("ibmad_audit_findings", check="link-flapping") == [1]
    report = service.ib.audit(history="fabric.db")
    assert [finding.change for finding in report.findings if finding.check == "link-flapping"] == ["appeared"]


def test_two_recorders_keep_a_fall_once(small):
    service, uplink = Service(small), small["leaf2"].ports[7]
    service.down(uplink)
    service.up(uplink)
    noticed = [Noticed(event.time, event) for event in service.exporter._monitor._kept]
    service.sweep()
    with History("fabric.db") as history:
        assert history.add(service.ib.sweep(), noticed, every=30)
    assert outages() == [("notice", 1, True, None)]


def test_without_notices_the_counters_tell(small):
    service, uplink = Service(small, notices=False), small["leaf2"].ports[7]
    for _ in range(3):
        service.down(uplink)
        service.up(uplink)
    service.sweep()
    assert outages() == [("counter", 3, True, None)]


@pytest.mark.parametrize("falls_during_the_sweep", [True, False])
def test_a_link_that_changes_after_the_discovery_has_one_outage(small, monkeypatch, falls_during_the_sweep):
    service, uplink = Service(small, refresh=0), small["leaf2"].ports[7]
    monitor = service.exporter._monitor
    sweep, steps = monitor._sweep, [service.down, service.up]

    def sweep_and_change(**how):
        check = sweep(**how)
        steps.pop(0)(uplink)
        return check

    if not falls_during_the_sweep:
        steps.pop(0)(uplink)
    with monkeypatch.context() as patch:
        patch.setattr(monitor, "_sweep", sweep_and_change)
        service.sweep()
    service.sweep()
    for step in steps:
        step(uplink)
    service.sweep()
    assert outages() == [("notice", 1, True, None)]


def test_a_link_whose_return_no_notice_told_of_is_up(small):
    service, uplink = Service(small), small["leaf2"].ports[7]
    peer, rate = uplink.peer, uplink.rate
    service.down(uplink)
    small.network.link(uplink, peer, rate)
    uplink.counters, peer.counters = {}, {}
    service.exporter._close_port()
    service.sweep()
    assert outages() == [("notice", 1, True, None)]


def test_a_link_that_is_read_before_it_is_active_again_is_no_further_change(small):
    service, uplink = Service(small), small["leaf2"].ports[7]
    service.down(uplink)
    service.up(uplink)
    for state in (PortState.INITIALIZE, PortState.ACTIVE):
        uplink.state = uplink.peer.state = state
        service.sweep()
    assert rows("SELECT message FROM changes WHERE message LIKE '%now Active'") == []
    assert outages() == [("notice", 1, True, None)]


def test_the_fall_of_its_own_link_is_no_fall_of_all_others(small):
    service, own = Service(small), small["leaf1"].ports[1]
    for step in (service.down, service.up):
        step(own)
        service.sweep()
        service.sweep()
    assert (outages(), rows("SELECT message FROM changes")) == ([("reading", 1, True, None)], [])
    assert rows("SELECT complete FROM looks") == [(1,), (0,), (1,)]


def test_a_history_that_was_begun_before_the_link_came_up_takes_the_fabric(small):
    own = small["leaf1"].ports[1]
    peer, rate = own.peer, own.rate
    small.network.unlink(own)
    service = Service(small)
    small.network.link(own, peer, rate)
    service.wait()
    service.sweep()
    assert (service.told, rows("SELECT count(*) FROM nodes")) == ([], [(8,)])


def test_a_history_that_cannot_be_written_is_told_once_and_loses_no_notice(small):
    service, uplink = Service(small), small["leaf2"].ports[7]
    db = service.exporter._history.db
    db.execute("PRAGMA query_only = 1")
    for step in (service.down, service.up):
        step(uplink)
        assert service.sweep() == []
    assert (len(service.told), service.metric("ibmad_history_writable"), outages()) == (1, [0], [])
    db.execute("PRAGMA query_only = 0")
    service.sweep()
    assert (service.told[1:], service.metric("ibmad_history_writable")) == (["the history is written again"], [1])
    assert outages() == [("notice", 1, True, None)]


def test_it_goes_on_after_the_port_was_lost(small):
    service = Service(small)
    small.transport.gone = True
    assert service.sweep()
    small.transport.gone = False
    assert service.sweep() == []
    service.down(small["leaf2"].ports[7])
    service.exporter.flush()
    assert outages() == [("notice", 1, False, None)]


def test_another_file_is_refused_at_the_start_and_left_alone(small, demo):
    Path("notes.txt").write_text("not a history\n" * 20)
    with pytest.raises(InputError, match="no ibmad history"):
        Recorder(lambda: small.ib, history="notes.txt")
    assert Path("notes.txt").read_text() == "not a history\n" * 20
    with Recorder(lambda: demo.ib, history="fabric.db") as recorder:
        assert list(recorder.sweeps(0.01, count=2)) == [[], []]
    before = Path("fabric.db").read_bytes()
    with Recorder(lambda: small.ib, history="fabric.db") as recorder, pytest.raises(InputError, match="another fabric"):
        recorder.sweep()
    assert Path("fabric.db").read_bytes() == before


def test_files_are_read_again_and_a_broken_one_leaves_the_old_in_force(small):
    plan, accept = Path("plan.csv"), Path("accept.txt")
    plan.write_text(small.run("plan").out)
    accept.write_text("# nothing yet\n")
    small.network.unlink(small["leaf2"].ports[7])
    service = Service(small, plans=[plan], accept=accept, history=None)
    assert small.run("audit", "--plan", plan, "--write-accept", "all.txt").status == 2
    assert (service.metric("ibmad_audit_status"), service.metric("ibmad_files_current")) == ([2], [1])

    text = plan.read_text()
    plan.write_text("what,is\nthis\n")
    service.sweep()
    service.sweep()
    assert (service.metric("ibmad_audit_status"), service.metric("ibmad_files_current")) == ([2], [0])
    assert [line.partition(":")[0] for line in service.told] == ["the earlier plan stays in force"]

    os.replace("all.txt", accept)
    service.sweep()
    assert service.metric("ibmad_audit_status") == [0]
    accept.unlink()
    plan.write_text(text)
    service.sweep()
    assert (service.metric("ibmad_audit_status"), service.metric("ibmad_files_current")) == ([0], [0])


@pytest.mark.slow
@pytest.mark.parametrize("words", ["record fabric.db", "exporter --listen 127.0.0.1:0 --history fabric.db"])
def test_sighup_rereads_and_sigterm_ends_it(words):
    Path("accept.txt").write_text("# nothing yet\n")
    log = Path("log")
    command = [IBMAD, *words.split(), "--sim", SMALL, "--interval", "0.1", "--accept", "accept.txt"]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            until(lambda: "simulated" in log.read_text() and rows("SELECT 1 FROM looks WHERE ended > began"))
            process.send_signal(signal.SIGHUP)
            until(lambda: "read the accept file again" in log.read_text())
            process.terminate()
            assert process.wait(60) == 0, log.read_text()
        finally:
            process.kill()
    assert rows("SELECT seen_by, complete FROM looks") == [("recorder", 1)]
