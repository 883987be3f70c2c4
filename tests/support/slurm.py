"""Debian's slurmctld, with no nodes behind it, on loopback in a network namespace of its own."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.outside import need, until

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=root
SlurmdTimeout=0
SelectType=select/cons_tres
TopologyPlugin=topology/tree
StateSaveLocation={folder}
SlurmctldPidFile={folder}/pid
MailProg={true}
"""
# Without a second address, glibc takes the machine to have no IPv4, and Slurm's name lookups fail.
START = "hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec slurmctld -D -i"


@contextmanager
def slurmctld(topology, hosts):
    """Gives a function that runs a command beside the controller and returns its output, and the controller's log."""
    need("slurmctld", "scontrol", "salloc", "squeue", "unshare", "nsenter", "ip")
    if subprocess.run(["unshare", "--net", "--uts", "true"], capture_output=True).returncode:
        pytest.skip("a network namespace needs root")
    folder = Path("slurm").resolve()
    folder.mkdir()
    nodes = [f"NodeName={host} NodeAddr=127.0.0.1 State=IDLE Port={port}\n" for port, host in enumerate(hosts, 20000)]
    settings = SETTINGS.format(folder=folder, true=shutil.which("true"))
    (folder / "slurm.conf").write_text("".join([settings, *nodes, "PartitionName=all Nodes=ALL Default=YES\n"]))
    (folder / "topology.conf").write_text(topology)
    env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
    log = folder / "log"
    start = ["unshare", "--net", "--uts", "sh", "-c", START]

    with log.open("w") as file, subprocess.Popen(start, env=env, stdout=file, stderr=file) as controller:

        def run(*command):
            words = ["nsenter", "--target", str(controller.pid), "--net", "--uts", *map(str, command)]
            result = subprocess.run(words, env=env, capture_output=True, text=True, timeout=60)
            assert result.returncode == 0, result.stdout + result.stderr
            return result.stdout

        try:
            until(lambda: controller.poll() is not None or "Running as primary" in log.read_text())
            assert controller.poll() is None, log.read_text()
            yield run, log.read_text()
        finally:
            controller.kill()
