"""The manual's examples run, on the demo cluster, and its tables and links are true."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ibmad.formats.acceptances import parse_acceptances
from ibmad.formats.plan import parse_plan
from ibmad.formats.rules import parse_thresholds
from ibmad_cli.main import COMMANDS
from tests.support.outside import ROOT, need

PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def status_of(line):
    """The demo has faults, and its month has a night in which nobody was looking."""
    if line.startswith("ibmad history --worst"):
        return 3
    return 2 if line.startswith(("ibmad audit", "ibmad cable --all")) else 0


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_the_commands(page, shell):
    for line in (line for block in blocks(page, "sh") if not block.startswith("#!") for line in block.splitlines()):
        result = shell(line)
        assert result.returncode == status_of(line), f"{line}\n{result.stderr}"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_the_output_that_is_shown(page, shell):
    """Each `$` line prints what follows it, wrapped in any way. Three dots stand for what is left out."""
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        result = shell(line)
        assert (result.returncode == 3) == (status_of(line) == 3), f"{line}\n{result.stderr}"
        rest = " ".join(result.stdout.split())
        for piece in re.split(r"(?<!\S)\.\.\.(?!\S)", shown):
            words = " ".join(piece.split())
            assert words in rest, line
            rest = rest[rest.index(words) + len(words) :]


SCRIPTS = {
    "shape": ["tree [8, 2]"],
    "README": ["slow uplink: leaf02 port 11 <-> spine01 port 2 at 1xHDR"],
    "python": [
        "to leaf04 port 2 has been down",
        "SymbolErrorCounter grew",
        "leaf02 port 11 waits",
        "restored: True",
        "1 read, and 1 failed",
        "storage-sw2 42",
    ],
    "services": ["lost leaf03 port 11 spine01 port 3"],
    "jobs": ["node09 mlx5_0 port 1 6"],
    "cables": ["[34] 1/17/2", "e-05", "2e-05 over"],
    "architecture": ["True 80000000", "'link-retrained'"],
}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_scripts(page):
    for script, expected in zip(blocks(page, "python"), SCRIPTS[page], strict=True):
        assert expected in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.slow
def test_the_cron_line_mails_once(shell):
    (line,) = blocks("checks", "cron")
    job = line.split(" root /usr/local/bin/")[1].replace("/var/lib/ibmad/", "")
    assert "the link runs at 1x" in shell(job).stdout
    again = shell(job)
    assert (again.returncode, again.stdout, again.stderr) == (2, "", "")


def test_the_script_that_keeps_a_report(shell):
    need("jq")
    (cron,) = (
        block.replace("/usr/local/bin/ibmad", "ibmad") for block in blocks("slurm", "sh") if "audit.new" in block
    )
    assert "cannot read plan.csv" in shell(cron).stderr
    assert not Path("audit.json").exists()
    shell("ibmad plan > plan.csv")
    mail = shell(cron)
    report = Path("audit.json").read_text()
    assert (mail.returncode, json.loads(report)["verdict"], mail.stdout + mail.stderr) == (0, "CRITICAL", "")

    Path("plan.csv").unlink()
    for programs in ({}, {"ibmad": "exit 127"}, {"ibmad": 'echo \'{"verdict": "OK\''}):
        assert shell(cron, **programs).returncode == 3
        assert Path("audit.json").read_text() == report


def test_the_sample_files():
    (plan,) = blocks("plans", "text")
    thresholds, accepted = blocks("formats", "text")
    assert len(parse_plan(plan).cables) == len(parse_thresholds(thresholds)) == len(parse_acceptances(accepted)) == 2


def test_the_manual_names_every_command():
    manual = "".join(page.read_text() for page in PAGES.values())
    assert [name for name in COMMANDS if not re.search(rf"(`|ibmad ){name}\b", manual)] == []


def test_the_readme_lists_every_page():
    table = PAGES["README"].read_text().partition("## Manual")[2]
    assert [page for page in PAGES if page != "README" and f"(docs/{page}.md)" not in table] == []


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
