"""`events` against OpenSM's Reports on ibsim."""

import json
import signal
import time

from benchmarks.measure import IBMAD
from tests.support.failover import TwoManagers
from tests.support.outside import SMALL, Ibsim, ident, places, until

# The shim leaves a received MAD's P_Key index as malloc gave it, and OpenSM unsubscribes only the same address.
ZEROED_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.perturb=255:glibc.malloc.tcache_count=0"}


class Watching:
    def __init__(self, lab, *options, reports=True):
        self.lab = lab
        # ibsim hands a request only to a client that claims to be a subnet manager.
        env = lab.env | {"SIM_HOST": ident("host2").strip('"')} | ({"SIM_SET_ISSM": "1"} if reports else {})
        self.process = lab.start("events", [IBMAD, "events", "--json", *options], env)

    def text(self):
        return (self.lab.folder / "events.log").read_text()

    def events(self, kind):
        lines = [json.loads(line) for line in self.text().split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line.get("kind") == kind]

    def subscribed(self, lid):
        said = f"subscribed to the notices of the SA at LID {lid}\n"
        until(lambda: said in self.text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.text()

    def after(self, command, kind):
        """The event that a console command leads to. With -s, pytest shows how long it took."""
        before, started = len(self.events(kind)), time.monotonic()
        self.lab.console(command)
        event = until(lambda: self.events(kind)[before:], 30)[0]
        print(f"{command}: {time.monotonic() - started:.2f} s")
        return event


def subscriptions(lab):
    return lab.run("saquery", "IIR", host=ident("host3").strip('"')).stdout.count("InformInfoRecord dump")


def test_a_cable_is_named_from_its_report_before_and_after_a_failover():
    with Ibsim(SMALL) as lab:
        # A running OpenSM would query us before we have registered for SMPs, which crashes ibsim's shim.
        watching = Watching(lab, "--poll", "3600")
        until(lambda: "it polls instead" in watching.text())
        lab.env = lab.env | ZEROED_MEMORY
        pair = TwoManagers(lab, ident("host1").strip('"'), ident("host4").strip('"'))
        watching.subscribed(lid=11)
        assert subscriptions(lab) == 1
        down = watching.after(f"Unlink {ident('host3')}[1]", "link-down")
        assert ("host3", 1) in places(down) and len(places(down)) == 2
        assert down["seen_by"] == "notice"
        up = watching.after(f"ReLink {ident('host3')}[1]", "link-up")
        assert (places(up), up["seen_by"]) == (places(down), "notice")

        pair.fail_over()
        watching.subscribed(lid=14)
        assert any("is now on host4" in event["message"] for event in watching.events("subnet-manager"))
        assert subscriptions(lab) == 1
        down = watching.after(f"Unlink {ident('spine1')}[1]", "link-down")
        assert ({name for name, _ in places(down)}, down["seen_by"]) == ({"leaf1", "spine1"}, "notice")

        watching.process.send_signal(signal.SIGTERM)
        assert watching.process.wait(30) == 0, watching.text()
        assert len(watching.events("link-down")) == 2
        assert not watching.events("link-changed")
        until(lambda: "NodeRecord" in lab.run("saquery", "1", host=ident("host3").strip('"')).stdout)
        assert subscriptions(lab) == 0


def test_the_poll_finds_what_an_accepted_subscription_does_not_deliver():
    with Ibsim(SMALL, sm="stay") as lab:
        watching = Watching(lab, "--poll", "0.3", reports=False)
        watching.subscribed(lid=11)
        down = watching.after(f"Unlink {ident('host3')}[1]", "link-down")
        assert ("host3", 1) in places(down)
        assert down["seen_by"] == "poll"
