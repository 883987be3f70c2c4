"""The recipe for adding a facet, applied to a copy of the source."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.outside import ROOT

USE = """
import json, ibmad
from ibmad.audit import check
from ibmad.fabric.facets import ALIAS_GUIDS

@check("aliases", needs=[ALIAS_GUIDS])
def aliases(fabric, options):
    yield ibmad.Finding("aliases", "info", f"{sum(bool(ALIAS_GUIDS.of(p)) for p in fabric.endpoints())} tables", "", "")

with ibmad.connect(demo=True) as ib:
    without, asked = ib.audit(checks=[aliases]), ib.audit(checks=[aliases], facets=[ALIAS_GUIDS])
saved = ibmad.read_fabric("saved.json")
print(json.dumps([
    [gap.reason for gap in without.not_checked if gap.check == "aliases"],
    [finding.what for finding in asked.findings if finding.check == "aliases"],
    [ALIAS_GUIDS.of(port).guids[0] == port.guid for port in saved.endpoints()],
]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("steps", [3, 2], ids=["with a row", "by its module's name"])
def test_the_recipe_gives_the_option_the_snapshot_and_not_checked(tmp_path, steps):
    shutil.copytree(ROOT / "ibmad", tmp_path / "ibmad")
    recipe = re.findall(r"```py\n# (ibmad/\S+\.py)[^\n]*\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    assert len(recipe) == 3
    for path, code in recipe[:steps]:
        with (tmp_path / path).open("a") as file:
            file.write(code)

    def python(script):
        env = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT / 'cli'}"}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)

    run = "from ibmad_cli.main import run; run({!r}.split())".format
    assert "--alias-guids" in python(run("audit --help"))
    python(run("snapshot saved.json --demo --alias-guids"))
    assert json.loads(python(USE)) == [["it needs --alias-guids"], ["42 tables"], [True] * 42]
