"""What was taken out on purpose is listed, and is no check's fault."""

import csv
from pathlib import Path

import pytest

from ibmad.history.file import Action, History
from ibmad.report.data import document
from tests.support.world import World, command
from tests.support.xdr import xdr_fabric
from tests.watch.test_recorder import Service

H = ("--history", "h.db")


class Site:
    """A fabric with a plan, a baseline and a history."""

    def __init__(self, world):
        self.world, self.run = world, world.run
        Path("plan.csv").write_text(world.run("plan").out)
        assert world.run("snapshot", "base.json").status == 0
        self.usual = []
        self.usual = self.found()

    def port(self, action, name, number, *more):
        result = self.run("port", action, name, number, "--yes", *more)
        assert result.status == 0, result.err

    def disable(self, name, *numbers):
        for number in numbers:
            self.port("disable", name, number, "--force", *H, "--reason", "ticket 7")

    def found(self, *args):
        result = self.run("audit", *H, "--json", *args)
        singles = [each for finding in result.json["findings"] for each in finding.get("members", [finding])]
        self.messages = [each["message"] for each in singles]
        return [pair for each in singles if (pair := (each["check"], each["severity"])) not in self.usual]


@pytest.fixture(autouse=True)
def kim(monkeypatch):
    monkeypatch.setenv("SUDO_USER", "kim")


@pytest.fixture
def site(small):
    site = Site(small)
    assert site.usual == []
    return site


def uplinks(node):
    return [port.number for port in node.ports if port.peer and port.peer.node.type == node.type]


def host_on(switch):
    port = next(port for port in switch.ports if port.peer and port.peer.node.type != switch.type)
    return port.number, port.peer.node.description.decode().split()[0]


OUT = ("link-out", "info")
WAYS = [(), ("--plan", "plan.csv"), ("--baseline", "base.json"), ("--interval", "0.1"), ("--full",)]


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("which", ["uplinks but one", "all uplinks", "a host"])
def test_no_check_takes_it_for_a_fault(site, way, which):
    leaf = site.world["leaf2"]
    numbers = {"uplinks but one": uplinks(leaf)[1:], "all uplinks": uplinks(leaf), "a host": host_on(leaf)[:1]}[which]
    site.usual += site.found(*way)
    if which == "all uplinks":
        for peer in [leaf.ports[number].peer for number in numbers]:
            site.disable(peer.node.description.decode(), peer.number)
    else:
        site.disable("leaf2", *numbers)
    for _ in range(2):
        assert site.found(*way) == [OUT] * len(numbers), site.messages
    assert any("kim disabled" in each and ' ago: "ticket 7"' in each for each in site.messages)


@pytest.mark.slow
@pytest.mark.parametrize("way", [(), ("--baseline", "base.json"), ("--hosts", "HOSTS")])
@pytest.mark.parametrize("actions", [("reset",), ("disable", "enable"), ("disable", "audit", "enable")])
def test_nor_afterwards(site, way, actions):
    hosts = ",".join(host_on(site.world[name])[1] for name in ("leaf1", "leaf2"))
    for action in actions:
        if action == "audit":
            site.found()
        else:
            site.port(action, "leaf1", 7, *H)
    found = site.found(*(hosts if word == "HOSTS" else word for word in way))
    assert set(found) <= {("port-errors", "info")}, site.messages


def test_a_fall_beyond_ours_is_still_a_fault(site):
    site.port("reset", "leaf1", 7, *H)
    site.found()
    with History("h.db") as history:
        history.db.execute("UPDATE notes SET time = time - 3600")
    site.port("reset", "leaf1", 7)
    assert ("port-errors", "error") in site.found("--baseline", "base.json")


def test_a_job(site):
    hosts = ",".join(host_on(site.world[name])[1] for name in ("leaf1", "leaf2"))
    site.disable("leaf1", 7)
    assert site.found("--hosts", hosts) == site.found("--hosts", hosts, "--plan", "plan.csv") == [OUT]
    site.disable("leaf2", host_on(site.world["leaf2"])[0])
    assert ("job-host", "error") in site.found("--hosts", hosts)
    assert "out on purpose" in site.messages[0]


def test_a_job_is_not_failed_for_a_restart(days):
    site = Site(days.world)
    hosts = ",".join(host_on(site.world[name])[1] for name in ("leaf1", "leaf2"))
    days.restart(site.world["spine1"], site.world["spine2"])
    assert set(site.found("--hosts", hosts)) == {("port-errors", "info")}, site.messages
    for number in uplinks(site.world["leaf2"]):
        days.flap(site.world["leaf2"].ports[number], 3)
    assert ("port-errors", "error") in site.found("--hosts", hosts)


def test_it_is_no_news_and_no_work(site):
    site.disable("leaf1", 7)
    result = site.run("audit", *H, "--new", "--worklist", "work.csv")
    assert (result.status, result.out) == (0, "")
    assert len(Path("work.csv").read_text().splitlines()) == 1


def test_a_quarantined_link_is_work(days):
    site = Site(days.world)
    days.flap(site.world["leaf1"].ports[7], 3)
    assert ("link-flapping", "error") in site.found()
    with History("h.db") as history:
        port = next(node for node in site.world.ib.sweep().switches if node.name == "leaf1").ports[7]
        history.note(port, "it damages packets", Action.QUARANTINE)
    site.port("disable", "leaf1", 7)
    assert site.found("--worklist", "work.csv") == [OUT]
    (row,) = csv.DictReader(Path("work.csv").read_text().splitlines())
    assert "it damages packets" in row["what"] and "fallen 3 times" in row["what"] and "replace" in row["advice"]


def test_a_link_that_was_enabled_behind_our_back_is_not_out(days):
    site = Site(days.world)
    site.disable("leaf1", 7)
    assert site.found() == [OUT]
    site.port("enable", "leaf1", 7)
    days.down(site.world["leaf1"].ports[7])
    assert set(site.found()) - {("port-errors", "info")} == {("plan-missing", "error")}


@pytest.fixture
def wide():
    """Six leaves with eight uplinks each."""
    lines = []
    for leaf in range(1, 7):
        lines += [f'Hca 1 "host{leaf} mlx5_0"', f'[1] "leaf{leaf}"[1]', ""]
        lines += [f'Switch 16 "leaf{leaf}"', f'[1] "host{leaf} mlx5_0"[1]']
        lines += [*(f'[{8 + spine}] "spine{spine}"[{leaf}]' for spine in range(1, 9)), ""]
    for spine in range(1, 9):
        lines += [f'Switch 16 "spine{spine}"', *(f'[{leaf}] "leaf{leaf}"[{8 + spine}]' for leaf in range(1, 7)), ""]
    return Site(World("\n".join(lines)))


def test_another_loss_is_not_hidden(wide):
    wide.disable("leaf1", 9)
    wide.world.network.unlink(wide.world["leaf1"].ports[10])
    assert wide.found() == wide.found("--plan", "plan.csv") == [("plan-missing", "error"), OUT]
    wide.found("--skip", "plan-missing")
    assert any("leaf1: it lacks 1 of" in message for message in wide.messages), wide.messages


def test_seven_of_eight_uplinks(wide):
    wide.disable("leaf2", *range(10, 17))
    for way in WAYS[:3]:
        assert wide.found(*way) == [OUT] * 7, wide.messages
    assert wide.run("audit", *H).out.count(' ago: "ticket 7"') == 7


@pytest.mark.slow
@pytest.mark.parametrize("own_guids", [False, True])
@pytest.mark.parametrize("number", [2, 73])
@pytest.mark.parametrize("planes", [[2], [1, 2, 3, 4]])
def test_xdr(own_guids, number, planes):
    site = Site(World(xdr_fabric(own_guids=own_guids)))
    for plane in planes:
        site.disable(f"leaf1/U{plane}", number)
    for way in WAYS[:3]:
        assert site.found(*way) == [OUT], site.messages
    for plane in planes:
        site.port("enable", f"leaf1/U{plane}", number, *H)
    for way in WAYS[:3]:
        assert set(site.found(*way)) <= {("port-errors", "info")}, site.messages


def test_the_exporters_audit(small):
    service = Service(small, history="h.db")
    with History("h.db") as history:
        for name, number in (("leaf1", 7), ("leaf2", host_on(small["leaf2"])[0])):
            service.ib.change_port(name, number, "disable", force=True, history=history)
    for _ in range(2):
        service.sweep()
        assert service.metric("ibmad_audit_status") == [0]


def test_cable(site):
    peer = site.world["leaf1"].ports[7].peer
    site.disable("leaf1", 7)
    for target in (("leaf1", 7), (peer.node.description.decode(), peer.number), ("--all",)):
        for more in ((), ("--baseline", "base.json")):
            result = site.run("cable", *target, *H, *more, "--json")
            verdicts = [each["verdict"] for each in result.json["cables"] if each["state"] == "Down"]
            assert result.status == 0 and verdicts
            assert all("ticket 7" in each["what"] and not each["advice"] for each in verdicts), verdicts
    assert site.run("cable", "leaf1", 7, *H, "--verify", "0.1").status == 2


def test_all_cables_are_a_reading(site):
    with History("h.db") as history:
        before = history.span
        site.run("cable", "leaf1", 7, *H)
        assert history.span == before
        site.run("cable", "--all", *H)
        assert history.span[1] > before[1]


def test_a_simulated_history_says_so(site):
    assert "simulated fabric" in command("history", *H).out


def test_since_is_in_the_spreadsheet_and_the_page(site):
    site.disable("leaf1", 7)
    (row,) = csv.DictReader(site.run("audit", *H, "--csv", "--html", "page.html").out.splitlines())
    assert row["since"].startswith("20")
    assert "Since " + row["since"] in site.run("audit", *H).out
    report = site.world.ib.audit(history="h.db")
    assert f"Since {row['since']}." in str(document(report)["findings"])


def test_links_that_were_there_come_first(days):
    site = Site(days.world)
    number = host_on(site.world["leaf2"])[0]
    days.down(site.world["leaf2"].ports[number])
    site.disable("leaf1", 7)
    site.found()
    expected = [("leaf1", 7), ("leaf2", number)]
    for more in ((), H):
        ports = site.run("links", "--down", "--json", *more).json["ports"]
        assert [(each["name"], each["port"]) for each in ports[:2]] == expected
        assert [each["had_link"] for each in ports[:4]] == [True, True, True, False]
    assert ports[0]["reason"] == "ticket 7" and ports[0]["former_peer"]["name"] == "spine1" and ports[1]["since"]
    assert "ticket 7" in site.run("links", "--down", *H).out.splitlines()[1]


def test_unplugging_a_cable_to_move_it_is_no_fall_of_the_new_one(days):
    days.read()
    first, second = (days.world[name].ports[2] for name in ("leaf1", "leaf2"))
    (one, rate), other = (first.peer, first.rate), second.peer
    days.down(first)
    days.down(second)
    days.world.network.link(first, other, rate)
    days.world.network.link(second, one, rate)
    days.read()
    assert days.rows("SELECT falls FROM outages") == []
    days.flap(first)
    days.read()
    assert days.rows("SELECT falls FROM outages") == [(1,)]
