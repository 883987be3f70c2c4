"""Two OpenSMs on one ibsim, set so that the standby takes over within seconds."""

from __future__ import annotations

import os
import signal
import time

from tests.support.lab import Lab

QUICK = "sminfo_polling_timeout 500\npolling_retry_number 2\n"
MASTER_PRIORITY, STANDBY_PRIORITY = 9, 3


class TwoManagers:
    """For a lab with `sm="none"`. The hosts are ibsim's node ids or descriptions, and `options` go to both OpenSMs."""

    def __init__(self, lab: Lab, master: str, standby: str, *options: str) -> None:
        self.lab = lab
        config = lab.folder / "failover.conf"
        config.write_text(QUICK)
        common = ("-F", str(config), *options)
        self.master = lab.start_sm(*common, "-p", str(MASTER_PRIORITY), host=master)
        earlier = set(lab.folder.glob("osm*.log"))
        self.standby = lab.start_sm(*common, "-p", str(STANDBY_PRIORITY), host=standby, until="Entering STANDBY state")
        (self._standby_log,) = set(lab.folder.glob("osm*.log")) - earlier

    def fail_over(self) -> None:
        """End the master, and wait until the standby has brought the subnet up."""
        # A master that is ending drops polls, and under ibsim a dropped poll never times out: the standby would hang.
        self.standby.send_signal(signal.SIGSTOP)
        os.waitpid(self.standby.pid, os.WUNTRACED)
        self.lab.run("sminfo")  # its answer comes after that to the last poll
        self.master.terminate()  # a client that is killed keeps its place in ibsim
        self.master.wait(timeout=60)
        self.standby.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + 90
        while "SUBNET UP" not in self._standby_log.read_text(errors="replace"):
            if time.monotonic() > deadline:
                raise RuntimeError(f"the standby never took over:\n{self._standby_log.read_text()[-800:]}")
            time.sleep(0.05)
