"""What a terminal gets, as against a pipe."""

import io
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import click
import pytest

from ibmad_cli.main import COMMANDS, run
from ibmad_cli.output.table import fitted_lines, shortened
from ibmad_cli.output.terminal import cells, fit, wrapped

LONG = "frankfurt-hall2-production-{}.cluster.example.org"
TOPOLOGY = f"""switchguid=0x10
Switch 8 "S-0000000000000010" # "MF0;{LONG.format("leaf01")}:MQM8700/U1" enhanced port 0 lid 1 lmc 0
[1] "H-0000000000000020"[1](21) # "{LONG.format("gpu001")} mlx5_0" lid 2 4xHDR
[2] "H-0000000000000030"[1](31) # "{LONG.format("gpu002")} mlx5_0" lid 3 1xHDR

caguid=0x20
Ca 1 "H-0000000000000020" # "{LONG.format("gpu001")} mlx5_0"
[1](21) "S-0000000000000010"[1] # lid 2 lmc 0 "leaf" lid 1 4xHDR

caguid=0x30
Ca 1 "H-0000000000000030" # "{LONG.format("gpu002")} mlx5_0"
[1](31) "S-0000000000000010"[2] # lid 3 lmc 0 "leaf" lid 1 1xHDR
"""
ON_ANY_FABRIC = [
    "audit",
    "audit --full",
    "cable --all",
    "cable 1 2",
    "devices",
    "inventory --cables",
    "links",
    "links --down",
    "multicast --sa-key 1",
    "nodes",
    "partitions",
    "ping 2 --count 1 --stats",
    "port disable 1 2 --dry-run",
    "portcounters --all",
    "portcounters 1 1",
    "portinfo 1",
    "routes 1",
    "sa NodeRecord",
    "shape",
    "sm",
    "smp NodeDescription 1",
    "perf PortCounters 1 1",
    "trace 2 3",
]
ON_THE_DEMO = [
    "bbm serial storage-sw1",
    "bbm vpd-read leaf01 --device 0xa0 --offset 0x3e --length 32",
    "cc SwitchCongestionSetting leaf01",
    "dm IOControllerProfile store01",
    "events --count 1",
    "trace node03 node11 --interval 0.1",
]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shown(monkeypatch):
    def shown(*args):
        terminal = Terminal()
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", "80")
            patch.setattr(sys, "stdout", terminal)
            patch.setattr(sys, "stderr", terminal)
            run(list(args))
        return click.unstyle(terminal.getvalue())

    return shown


@pytest.fixture
def long_names(tmp_path):
    path = tmp_path / "long.txt"
    path.write_text(TOPOLOGY)
    return str(path)


def assert_fits(text):
    assert text.strip()
    assert not re.search("Traceback|--help'", text)
    assert [line for line in text.splitlines() if cells(line) > 80] == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ON_ANY_FABRIC + ON_THE_DEMO)
def test_no_line_passes_the_width_on_the_demo(command, shown):
    assert_fits(shown(*command.split(), "--demo"))


@pytest.mark.parametrize("command", ON_ANY_FABRIC)
def test_no_line_passes_the_width_with_long_names(command, shown, long_names):
    assert_fits(shown(*command.split(), "--sim", long_names))


def test_no_line_passes_the_width_of_what_reads_a_file(shown, long_names):
    assert_fits(shown("snapshot", "before.json", "--sim", long_names, "--capture", "all.pcap"))
    assert_fits(shown("diff", "before.json", "--demo"))
    assert_fits(shown("decode", "all.pcap"))


@pytest.mark.parametrize("command", COMMANDS)
def test_no_line_of_help_passes_the_width(command, shown):
    assert [line for line in shown(command, "--help").splitlines() if len(line) > 80] == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["links", "top --count 1 --interval 0.1"])
def test_a_real_terminal_is_asked_for_its_width(command, long_names):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 72 if command == "links" else 80))
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    args = [sys.executable, "-m", "ibmad_cli", *command.split(), "--sim", long_names]
    subprocess.run(args, stdin=theirs, stdout=theirs, stderr=theirs, env=env | {"TERM": "dumb"}, timeout=60, check=True)
    width = termios.tcgetwinsize(theirs)[1]
    os.close(theirs)
    data = b""
    with suppress(OSError):  # Linux ends a terminal's output with EIO
        while chunk := os.read(ours, 65536):
            data += chunk
    os.close(ours)
    text = data.decode()
    assert max(map(len, text.splitlines())) <= width
    assert all(part in text for part in ("gpu001", "gpu002", "leaf01"))


def test_lines_hang_under_their_label_and_keep_a_port_with_its_number():
    assert wrapped("warning  the cable between node01 mlx5_0 port 1 and it", 34) == [
        "warning  the cable between",
        "         node01 mlx5_0 port 1 and",
        "         it",
    ]


def test_a_word_that_fits_gives_up_its_indent_and_is_not_broken():
    assert wrapped("error    at 0x0002c90300d00010", 20) == ["error    at", "0x0002c90300d00010"]


def test_severities_are_coloured_unless_that_is_unwanted(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert list(fit(["error    [bold]x", "errors"], 80)) == ["\x1b[31m\x1b[1merror\x1b[0m    [bold]x", "errors"]
    monkeypatch.setenv("NO_COLOR", "1")
    assert list(fit(["error    x"], 80)) == ["error    x"]


def test_a_heading_has_the_short_name_and_a_value_the_whole():
    name = "MF0;leaf01:MQM8700/U1"
    assert list(fit([f"# {name}", f"Name:...{name}"], 80)) == ["# leaf01", f"Name:...{name}"]


def test_names_keep_what_tells_them_apart():
    names = [f"{LONG.format(host)} mlx5_{card}" for host in ("gpu001", "gpu002") for card in (0, 1)]
    assert list(shortened(names, 16).values()) == [f"…gpu00{host}… mlx5_{card}" for host in "12" for card in "01"]


def test_names_that_would_read_alike_stay_whole():
    names = ["a" * 20 + digit + "a" * 20 for digit in "12"]
    assert list(shortened(names, 10).values()) == names


def table(header, rows, width):
    return click.unstyle("\n".join(fitted_lines(header, rows, width))).splitlines()


def test_a_table_says_what_it_hides_and_hides_no_fault():
    rows = [["漢字", "0x" + "1" * 16, 1, "SymbolErrorCounter=1843"], ["[red]\x1b", "0x" + "2" * 16, 2, "none"]]
    assert table(("name", "guid", "port", "errors"), rows, 36) == [
        "name       port",
        "漢字          1",
        "    errors: SymbolErrorCounter=1843",
        "[red]\\x1b     2",
        "# hidden to fit: guid (a pipe gets all)",
    ]


def test_nodes_that_share_a_name_keep_their_guids():
    rows = [[name, f"0x{guid:016x}", guid] for guid, name in enumerate(["same", "same", "other"])]
    text = "\n".join(table(("name", "guid", "port"), rows, 28))
    assert [f"0x{guid:016x}" in text for guid in range(3)] == [True, True, False]
