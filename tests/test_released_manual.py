"""The examples of the released manuals, word for word, still run. The fixtures are never edited."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.outside import FIXTURES, need

MANUAL = FIXTURES / "manual-0.1.0"
PRINTED = {
    "readme-1.py": "slow uplink: leaf02 port 11 <-> spine01 port 2 at 1xHDR",
    "python-1.py": "to leaf04 port 2 has been down",
    "python-2.py": "SymbolErrorCounter grew",
    "python-3.py": "leaf02 port 11 waits",
    "python-4.py": "storage-sw2 42",
    "architecture-1.py": "True 80000000",
    "architecture-2.py": "[]",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PRINTED)
def test_the_scripts(name):
    assert PRINTED[name] in subprocess.check_output([sys.executable, MANUAL / name], text=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["readme", "baseboard", "checks", "commands", "watching"])
def test_the_commands(page, shell):
    lines = [line for file in sorted(MANUAL.glob(f"{page}-*.sh")) for line in file.read_text().splitlines()]
    assert lines
    for line in lines:
        result = shell(line)
        assert result.returncode == (2 if line.startswith("ibmad audit") else 0), f"{line}\n{result.stderr}"


def test_cron_and_the_health_check(shell):
    need("jq")
    shell("ibmad plan > plan.csv")
    assert "the link runs at 1x" in shell((MANUAL / "fabric-audit").read_text()).stdout
    assert json.loads(Path("audit.json").read_text())["verdict"] == "CRITICAL"
    health = shell((MANUAL / "fabric-health").read_text(), hostname="echo node11", scontrol='echo "$@"')
    assert health.stdout == "update NodeName=node11 State=DRAIN Reason=InfiniBand: link-speed\n"


SECOND = FIXTURES / "manual-0.2.0"
SECOND_PRINTED = {
    "readme-1.py": "slow uplink: leaf02 port 11 <-> spine01 port 2 at 1xHDR",
    "architecture-1.py": "True 80000000",
    "architecture-2.py": "'link-retrained'",
    "cables-1.py": "[34] 1/17/2",
    "cables-2.py": "e-05",
    "cables-3.py": "2e-05 over",
    "jobs-1.py": "node09 mlx5_0 port 1 6",
    "python-1.py": "to leaf04 port 2 has been down",
    "python-2.py": "SymbolErrorCounter grew",
    "python-3.py": "leaf02 port 11 waits",
    "python-4.py": "restored: True",
    "python-5.py": "storage-sw2 42",
    "services-1.py": "lost leaf03 port 11 spine01 port 3",
    "shape-1.py": "tree [8, 2]",
}
CHANGED_STATUSES = {"ibmad cable leaf02 1 --reset --yes --verify 600": 3}
"""Each has its upgrade step in the changelog. Ten minutes are too short to prove this link good."""


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(SECOND.glob("*.py")), ids=lambda file: file.name)
def test_the_second_releases_scripts(script):
    assert SECOND_PRINTED[script.name] in subprocess.check_output([sys.executable, script], text=True)


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(SECOND.glob("*.sh")), ids=lambda file: file.name)
def test_the_second_releases_commands(file, shell):
    for line in file.read_text().splitlines():
        result = shell(line)
        expected = 2 if line.startswith(("ibmad audit", "ibmad cable --all")) else 0
        assert result.returncode == CHANGED_STATUSES.get(line, expected), f"{line}\n{result.stderr}"


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(SECOND.glob("*.console")), ids=lambda file: file.name)
def test_the_second_releases_sessions_give_results(file, shell):
    for line in file.read_text().splitlines():
        result = shell(line)
        assert result.returncode in (0, 1, 2), f"{line}\n{result.stderr}"
