"""The manual's examples run, on the demo cluster, and its tables and links are true."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.measure import IBMAD
from ibmad.audit import CHECKS
from ibmad.formats.plan import parse_plan
from ibmad.formats.rules import parse_acceptances, parse_thresholds
from ibmad_cli.main import COMMANDS
from tests.support.outside import ROOT, need
from tests.support.world import command

PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


@pytest.fixture
def shell(tmp_path):
    """Runs a script where `ibmad` means the demo cluster, and `top` stops by itself."""
    (tmp_path / "bin").mkdir()

    def run(script, **programs):
        ibmad = f'[ "$1" = top ] && set -- "$@" --count 1 --interval 0.1; exec {IBMAD} --demo "$@"'
        for name, body in ({"ibmad": ibmad} | programs).items():
            (file := tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
            file.chmod(0o755)
        env = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "REPORTS": str(tmp_path)}
        return subprocess.run(["sh", "-c", script], env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_the_commands(page, shell):
    for line in (line for block in blocks(page, "sh") if not block.startswith("#!") for line in block.splitlines()):
        result = shell(line)
        assert result.returncode == (2 if line.startswith("ibmad audit") else 0), f"{line}\n{result.stderr}"


SCRIPTS = {
    "README": ["slow uplink: leaf02 port 11 <-> spine01 port 2 at 1xHDR"],
    "python": ["to leaf04 port 2 has been down", "SymbolErrorCounter grew", "leaf02 port 11 waits", "storage-sw2 28"],
    "architecture": ["True 80000000", "[]"],
}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_scripts(page):
    for script, expected in zip(blocks(page, "python"), SCRIPTS[page], strict=True):
        assert expected in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_cron_and_the_health_check(shell):
    need("jq")
    cron, health = (block for block in blocks("checks", "sh") if block.startswith("#!"))

    def check(host):
        result = shell(health, hostname=f"echo {host}", scontrol='echo "$@"')
        return result.returncode, result.stdout

    assert check("node11") == (3, "")
    assert "cannot read plan.csv" in shell(cron).stdout
    assert check("node11") == (3, "")
    shell("ibmad plan > plan.csv")
    mail = shell(cron)
    assert (mail.returncode, json.loads(Path("audit.json").read_text())["verdict"]) == (2, "CRITICAL")
    assert "the link runs at 1x" in mail.stdout
    assert check("node11") == (0, "update NodeName=node11 State=DRAIN Reason=InfiniBand: link-speed\n")
    assert check("node01") == check("node1") == (0, "")


def test_the_sample_files():
    plan, thresholds, accepted = blocks("formats", "text")
    assert len(parse_plan(plan).cables) == len(parse_thresholds(thresholds)) == len(parse_acceptances(accepted)) == 2


def test_every_command_check_and_metric_is_described():
    metrics = re.findall(r"^# TYPE (ibmad_\w+)", command("exporter", "--once", "--demo").out, re.MULTILINE)
    for page, names in (("commands", COMMANDS), ("checks", CHECKS), ("watching", metrics)):
        assert [name for name in names if f"`{name}" not in PAGES[page].read_text()] == []


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
