"""The work list is for someone who has never seen ibmad."""

import csv
import re
from pathlib import Path

import pytest

from tests.support.outside import ROOT, shared
from tests.support.world import command

INSIDERS = re.compile(r"ibmad|(?<![\w-])--[a-z]|\baccept|\baudit again|node-name map", re.IGNORECASE)

CASES = [
    "jobs/silent-leaf.json.gz",
    "files/could-be.iblinkinfo",
    "files/lone-slow-trunk.net",
    "files/pkey-violations.json",
    "files/switches-only.iblinkinfo",
    "shape/wrong-port.net",
    "site/dead-rail.net",
    "site/dead-rail.net --plan site/plan.csv",
    "site/leaf-off.net",
    "site/leaf-off.net --plan site/plan.csv",
    "site/three-hosts-off.json.gz --plan site/plan.csv",
    "site/monday.json.gz --baseline site/friday.json.gz",
    "site/new-leaf-miscabled.net --plan site/plan.csv",
    "site/new-leaf-miscabled.net --baseline site/good.net",
    "site/bring-up-three-faults.net --plan site/installer.csv",
]
DUMPS = sorted(path.name for path in (ROOT.parent / "shared/field/topologies").glob("*.txt"))


def insiders_words(*args):
    command(*args, "--worklist", "work.csv")
    rows = csv.DictReader(Path("work.csv").read_text("utf-8-sig").splitlines())
    return {(row["check"], row[cell]) for row in rows for cell in ("what", "advice") if INSIDERS.search(row[cell])}


def test_the_demo():
    assert insiders_words("--demo", "audit", "--phy", "--inventory", "--routes") == set()


@pytest.mark.parametrize("case", CASES)
def test_the_cases(case):
    args = [word if word.startswith("--") else shared(f"cases/{word}") for word in case.split()]
    assert insiders_words("audit", "--from", *args) == set()


@pytest.mark.slow
@pytest.mark.parametrize("name", DUMPS)
def test_real_dumps(name):
    assert insiders_words("audit", "--from", shared(f"field/topologies/{name}")) == set()
