"""inventory --from."""

import json

import pytest

from tests.support.outside import ROOT, SMALL
from tests.support.world import command

RELEASED = ROOT / "fixtures/released/snapshot.json.gz"


def test_the_released_snapshot_gives_a_switchs_serial_number_whatever_else_was_unread():
    result = command("inventory", "leaf03", "--cables", "--from", RELEASED)
    assert (result.status, result.err) == (0, "")
    assert "SIM0300D00030" in result.out
    assert "# as it was on 20" in result.out
    assert command("inventory", "--from", RELEASED).status == 3


@pytest.mark.slow
@pytest.mark.parametrize("args", [["leaf03"], ["leaf03", "--cables"], ["--hosts", "node[01-03]"], ["--cables"]])
def test_a_snapshot_gives_what_the_fabric_gave(demo, args):
    demo.run("snapshot", "saved.json", "--inventory")
    live = json.loads(demo.run("inventory", *args, "--json").out)
    saved = json.loads(command("inventory", *args, "--json", "--from", "saved.json").out)
    assert saved["source"] == "file"
    assert saved["nodes"] == live["nodes"] != []


def test_what_the_file_lacks_is_named():
    assert "holds no inventory" in command("inventory", "--from", SMALL).err
    assert "has this name" in command("inventory", "leaf99", "--from", RELEASED).err
    result = command("inventory", "--hosts", "node01,node99", "--from", RELEASED)
    assert result.status == 3
    assert "node01" in result.out
    assert "node99" in result.err
