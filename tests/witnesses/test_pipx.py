"""The README's install line gives a command that finds Debian's pyverbs. pipx needs a package index."""

import json
import os
import re
import shlex
import subprocess

from tests.support.outside import ROOT, need
from tests.support.qemu import console_of


def test_the_readmes_install_line_finds_pyverbs(tmp_path):
    need("pipx")
    (line,) = re.findall(r"^pipx install .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    env = os.environ | {"PIPX_HOME": str(tmp_path / "pipx"), "PIPX_BIN_DIR": str(tmp_path / "bin"), "PYTHONPATH": ""}
    installed = subprocess.run(line, shell=True, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert installed.returncode == 0, installed.stdout + installed.stderr

    ibmad = shlex.quote(str(tmp_path / "bin/ibmad"))
    console = console_of(f"{ibmad} devices -C rxe0 --json > devices; echo BEGIN $(cat devices) END", tmp_path)
    printed = re.search(r"BEGIN (\{.*\}) END", console)
    assert printed, console[-4000:]
    (device,) = json.loads(printed[1])["devices"]
    assert device["verbs"]["limits"]["max_qp"] > 1000
    assert device["verbs"]["ports"][0]["active_mtu"] == 1024
