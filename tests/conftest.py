import os

import pytest

from tests.support.outside import SMALL, Ibsim
from tests.support.world import World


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
