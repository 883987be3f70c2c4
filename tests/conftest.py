import gc
import os
import subprocess

import pytest

from benchmarks.measure import IBMAD, allow_ctrl_c
from tests.support.outside import SMALL, Ibsim
from tests.support.world import World


def pytest_configure():
    allow_ctrl_c()
    gc.set_threshold(100_000, 2, 2)  # as for the commands that run long: fabrics are many objects and little garbage


def pytest_collection_finish():
    gc.freeze()  # or each search for garbage goes through every test module again


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("IBMAD_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def demo():
    return World()


@pytest.fixture
def small():
    return World(SMALL.read_text())


@pytest.fixture
def ibsim():
    with Ibsim(SMALL) as lab:
        yield lab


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
