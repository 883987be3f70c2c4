"""The manual's recipe for a new attribute, followed in a copy of the source."""

import json
import os
import re
import shutil
import subprocess
import sys

from tests.support.outside import ROOT


def test_one_file_gives_the_commands_a_new_attribute(tmp_path):
    section = (ROOT / "docs/architecture.md").read_text().partition("Adding an attribute\n")[2]
    module = re.search(r"`(ibmad/wire/\w+\.py)`", section)[1]
    recipe = re.search(r"```python\n(.*?)^print", section, re.DOTALL | re.MULTILINE)[1]
    shutil.copytree(ROOT / "ibmad", tmp_path / "ibmad")
    with (tmp_path / module).open("a") as source:
        source.write(recipe)

    def ibmad(*words):
        env = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT / 'cli'}"}
        command = [sys.executable, "-m", "ibmad_cli", *words, "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, env=env, capture_output=True).stdout)

    header = "01010181 00000000 0000000000000001 00310000 00000000"
    (tmp_path / "mad.hex").write_text((bytes.fromhex(header) + bytes(40) + b"\x80" + bytes(191)).hex())
    (mad,) = ibmad("decode", "mad.hex")["mads"]
    assert (mad["attribute"], mad["fields"]) == ("LEDInfo", {"led_mask": True})
    (refusal,) = ibmad("smp", "ledinfo", "leaf01", "--demo")["failures"]  # the simulator has no LEDs
    assert refusal["attribute"] == "LEDInfo"
