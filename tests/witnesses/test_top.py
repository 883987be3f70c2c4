"""Watching an ibsim fabric, and the live view in tmux."""

import json
import os
import subprocess

import pytest

from benchmarks.measure import IBMAD
from tests.support.outside import SMALL, Ibsim, ident, need, until


def test_a_cable_that_is_pulled_on_ibsim_where_no_counter_shows_it():
    with Ibsim(SMALL, sm="stay") as lab:
        top = lab.start("top", [IBMAD, "top", "--interval", "0.2", "--sort", "downs", "--limit", "1"])
        lab.await_text("top.log", '"cables"', top)
        lab.console(f"Unlink {ident('leaf2')}[8]")
        lab.await_text("top.log", '"state": "Down"', top)
        top.terminate()
        top.wait()
        (worst,) = json.loads((lab.folder / "top.log").read_text().splitlines()[-1])["cables"]
    assert (worst["a"]["name"], worst["a"]["port"], worst["downs"]) == ("leaf2", 8, 1)


@pytest.mark.parametrize("columns", [80, 200])
def test_top_in_tmux(columns, tmp_path):
    need("tmux")

    def tmux(*args):
        return subprocess.run(["tmux", "-u", "-S", "sock", *args], check=True, capture_output=True, text=True).stdout

    def rows():
        return tmux("capture-pane", "-p").splitlines()

    script = f"unset COLUMNS LINES; {IBMAD} top --demo --interval 0.3; echo status $?; stty -a; sleep 60"
    tmux("-f", os.devnull, "new-session", "-d", "-x", str(columns), "-y", "24", script)
    try:
        first = until(lambda: "%" in "".join(rows()) and rows())
        assert "simulated fabric, not real hardware" in first[0]
        assert (len(first), "q quit" in first[-1], "…" in "".join(first)) == (24, True, False)
        assert ("4xHDR" in "".join(first)) == (columns == 200)
        until(lambda: rows()[2:] != first[2:])
        for key, worst in (("w", "leaf02:11"), ("e", "leaf01:3")):
            tmux("send-keys", key)
            until(lambda worst=worst: rows()[2].startswith(worst))
        tmux("send-keys", "/", "s", "t", "o", "r", "e", "Enter")
        until(lambda: "4 of 47 cables" in rows()[0])
        tmux("send-keys", "Escape")
        until(lambda: " of " not in rows()[0])
        tmux("send-keys", "q")
        after = until(lambda: "icanon" in (text := "\n".join(rows())) and text)
        assert ("status 0" in after, "-icanon" in after) == (True, False)
    finally:
        tmux("kill-server")
