"""Ctrl-C, a reader that leaves, and a full disk."""

import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.fattree import fattree
from benchmarks.measure import IBMAD

GOOD = b"the last good file"
WRITERS = (
    "snapshot out",
    "audit --html out",
    "exporter --once --output out",
    "links --capture out",
    "bbm vpd-read leaf01 --device 0xa0 --offset 0 --length 600 --output out",
)


@pytest.mark.slow
def test_a_long_sweep_shows_progress_and_ctrl_c_keeps_the_old_snapshot():
    Path("net").write_text(fattree(32))
    Path("out").write_bytes(GOOD)
    terminal, its_end = pty.openpty()
    command, env = [IBMAD, "snapshot", "out", "--sim", "net"], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=its_end, env=env) as sweep, open(terminal, "rb", buffering=0) as screen:
        os.close(its_end)
        assert b"MADs sent" in screen.read(100)
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait(60) == 3
        assert screen.read(10_000).endswith(b"\r\x1b[Kibmad: interrupted\r\n")
    assert Path("out").read_bytes() == GOOD


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("portcounters --all --json", 0),
        ("links --csv", 0),
        ("audit", 2),
        ("top --interval 0.1", 0),
        ("exporter --once", 0),
        ("port disable leaf01 3 --dry-run", 0),
        ("--help", 0),
    ],
)
def test_a_closed_pipe_ends_quietly_with_the_usual_status(command, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = subprocess.run([IBMAD, "--demo", *command.split()], stdout=pipe, stderr=subprocess.PIPE, timeout=60)
    assert result.returncode == status
    assert result.stderr in (b"", b"ibmad: simulated fabric, not real hardware\n")


@pytest.mark.parametrize(("command", "status"), [("audit", 2), ("portinfo 999", 3), ("links --csv --stats", 0)])
def test_standard_error_may_be_that_pipe_too(command, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert subprocess.run([IBMAD, "--demo", *command.split()], stdout=pipe, stderr=pipe).returncode == status


@pytest.mark.parametrize("command", ["links", "links --json", "port disable leaf01 3 --dry-run"])
def test_output_to_a_full_disk_is_an_error(command):
    with open("/dev/full", "wb") as full:
        result = subprocess.run([IBMAD, "--demo", *command.split()], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (3, "ibmad: cannot write the output: No space left on device\n")


@pytest.mark.slow
@pytest.mark.parametrize("command", WRITERS)
def test_a_disk_that_fills_leaves_the_good_file(command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    Path("out").write_bytes(GOOD)
    words, env = [IBMAD, "--demo", *command.split()], os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(words, env=env, preexec_fn=limit, capture_output=True, text=True)
    assert result.returncode == (2 if "audit" in command else 3)
    assert "File too large" in result.stderr
    assert "Traceback" not in result.stderr
    assert [(file.name, file.read_bytes()) for file in Path().iterdir()] == [("out", GOOD)]


def test_ctrl_c_just_as_a_procedure_is_started_gives_only_the_message():
    script = (
        "import signal, ibmad.engine.tasks, ibmad_cli.__main__\n"
        "ibmad.engine.tasks.Group.start = lambda self, procedure: signal.default_int_handler(signal.SIGINT, None)\n"
        "ibmad_cli.__main__.main()"
    )
    result = subprocess.run([sys.executable, "-c", script, "discover", "--demo"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (3, "ibmad: interrupted")
