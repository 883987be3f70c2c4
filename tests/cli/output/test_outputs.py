"""Files that commands write: nothing that was there is lost, and nobody new can read it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ibmad
from ibmad.formats.fabric_file import read_fabric
from ibmad.formats.files import write_atomically
from ibmad.formats.snapshot import write_snapshot
from tests.support.outside import SMALL
from tests.support.world import command

IBMAD = [sys.executable, "-m", "ibmad_cli", "--demo"]
WRITERS = {
    "snapshot": b"{",
    "audit --html": b"<!",
    "exporter --once --output": b"# HELP",
    "bbm vpd-read 7 --device 0xa0 --offset 0 --length 16 --output": b"",
    "nodes --capture": b"\xd4\xc3\xb2\xa1",
}


def appended(*words):
    Path("log").write_bytes(b"earlier\n")
    with open("log", "ab") as log:
        subprocess.run([*IBMAD, *words], stdout=log, stderr=subprocess.PIPE, timeout=60)
    earlier, _, added = Path("log").read_bytes().partition(b"\n")
    assert earlier == b"earlier"
    return added


@pytest.mark.slow
@pytest.mark.parametrize("words", WRITERS)
def test_standard_output_is_added_to_and_holds_no_message(words):
    added = appended(*words.split(), "/dev/stdout")
    assert added.startswith(WRITERS[words])
    assert added
    assert b"# simulated fabric" not in added


@pytest.mark.slow
@pytest.mark.parametrize("name", ["/dev/fd/1", "link", "log"])
def test_other_names_of_standard_output(name):
    os.symlink("/dev/stdout", "link")
    assert json.loads(appended("snapshot", name))["format"] == "ibmad-snapshot"


def test_a_snapshot_in_a_pipe_is_one_json_object():
    result = subprocess.run([*IBMAD, "snapshot", "/dev/stdout", "--json"], capture_output=True, timeout=60)
    assert len(json.loads(result.stdout)["nodes"]) == json.loads(result.stderr)["node_count"] == 42


@pytest.mark.skipif(os.geteuid() != 0, reason="only root gives a file away")
def test_a_rewritten_file_keeps_its_owner_and_mode():
    Path("out").touch()
    os.chown("out", 1234, 5678)
    os.chmod("out", 0o640)
    write_atomically("out", b"new")
    status = os.stat("out")
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777, status.st_size) == (1234, 5678, 0o640, 3)


def test_the_longest_name_can_be_written():
    write_atomically("n" * 255, b"new")
    assert Path("n" * 255).read_bytes() == b"new"


@pytest.mark.parametrize(
    "words",
    [
        "snapshot net --sim net",
        "--sim net snapshot ./link",
        "audit --from net --html net",
        "audit --demo --baseline net --html hard",
        "exporter --demo --once --plan net --output net",
        "diff net --demo --capture net",
        "nodes --demo --key-dir . --capture guid2mkey",
        "bbm vpd-read 1 --device 0xa0 --offset 0 --length 1 --sim net --output net",
    ],
)
def test_an_output_never_overwrites_an_input(words):
    Path("net").write_text(SMALL.read_text())
    os.symlink("net", "link")
    os.link("net", "hard")
    os.link("net", "guid2mkey")
    result = command(*words.split())
    assert (result.status, "would overwrite the input" in result.err) == (3, True)
    assert {file.read_text() for file in Path().iterdir()} == {SMALL.read_text()}


def test_nor_does_the_librarys_capture():
    Path("net").write_text(SMALL.read_text())
    with pytest.raises(ibmad.InputError, match="would overwrite"):
        ibmad.connect(sim="net", capture="net")


@pytest.mark.parametrize("words", ["snapshot", "bbm vpd-write 7 --device 0xa0 --offset 0x100 --hex 5a --yes --backup"])
def test_two_outputs_do_not_share_a_file(demo, words):
    assert "two outputs" in demo.run(*words.split(), "out", "--capture", "./out").err
    assert not demo.transport.sent


@pytest.mark.parametrize(
    ("name", "beside"),
    [("a.json", "a.incomplete.json"), ("a.b.json.gz", "a.b.incomplete.json.gz"), ("a", "a.incomplete")],
)
def test_an_incomplete_snapshot_goes_beside_a_complete_one(demo, name, beside):
    demo.json("snapshot", name)
    before = Path(name).read_bytes()
    demo["store04"].silent = True
    assert write_snapshot(name, demo.ib.sweep()) == beside
    assert demo.json("snapshot", name, status=3)["file"] == beside
    assert f"{name} is kept" in demo.run("snapshot", name).out
    assert Path(name).read_bytes() == before
    assert not read_fabric(beside).complete
    assert write_snapshot(beside, demo.ib.sweep()) == beside


@pytest.mark.parametrize("exists", [False, True])
def test_a_capture_with_keys_is_private(demo, exists):
    if exists:
        Path("sent.pcap").touch(0o644)
    demo.json("nodes", "--capture", "sent.pcap", "--show-keys")
    assert os.stat("sent.pcap").st_mode & 0o777 == 0o600
