"""Run a command on a fabric made of Debian's ibsim and OpenSM, through the real libibumad.

    python -m tests.support.lab fixtures/small.net -- perfquery 1 1

Needs: apt-get install ibsim-utils opensm infiniband-diags gcc
"""

from __future__ import annotations

import argparse
import glob
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Literal, Self

CAPACITY = ["-N", "30000", "-S", "4000", "-P", "250000", "-L", "49152"]
STATS = ("smps", "gmps", "peak_smps", "peak_smps_at_one_node")


def shim() -> str | None:
    """The library that makes libibumad talk to a simulator."""
    return next(iter(glob.glob("/usr/lib/*/umad2sim/libumad2sim.so")), None)


class Lab:
    """A running fabric. OpenSM routes it once and exits, stays up so that the SA answers, or never runs.

    The SA's tables and Reports arrive as from a kernel (sa.c). With `cut_tables`, as plain ibsim leaves them.
    """

    def __init__(
        self,
        topology: Path,
        *,
        latency: bool = False,
        sm: Literal["once", "stay", "none"] = "once",
        cut_tables: bool = False,
    ) -> None:
        self.topology, self.latency, self.sm = Path(topology).resolve(), latency, sm
        self.cut_tables = cut_tables
        self.managers: list[subprocess.Popen[str]] = []
        self._barriers = count()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stack = stack
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab")))
            server_env = os.environ | {"IBSIM_SOCKNAME": self.folder.name}
            self.env = server_env | {
                "LD_PRELOAD": f"{'' if self.cut_tables else self._compiled('sa')} {shim()}".strip(),
                "LAB_TABLES": str(self.folder),
                "OSM_CACHE_DIR": str(self.folder),
                "OSM_TMP_DIR": str(self.folder),
            }
            if self.latency:
                server_env |= {"LD_PRELOAD": str(self._compiled("latency")), "LAB_STATS": str(self.folder / "stats")}
            large = CAPACITY if self.topology.stat().st_size > 100_000 else []
            self.ibsim = self.start("ibsim", ["ibsim", "-s", "-I", *large, self.topology], server_env)
            self.await_text("ibsim.log", "Network simulator ready", self.ibsim)
            self.console()
            if self.sm != "none":
                self.start_sm("--once" if self.sm == "once" else "")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _compiled(self, name: str) -> Path:
        library, source = self.folder / f"{name}.so", Path(__file__).with_name(f"{name}.c")
        subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-pthread", "-o", library, source], check=True)
        return library

    def start_sm(self, *options: str, host: str = "", until: str = "SUBNET UP") -> subprocess.Popen[str]:
        log = f"osm{next(self._barriers)}.log"
        command = ["opensm", *filter(None, options), "--maxsmps", "64", "-d2", "-f", self.folder / log]
        sm = self.start("opensm", command, self.env | ({"SIM_HOST": host} if host else {}))
        self.managers.append(sm)
        self._last_log = self.folder / log
        self.await_text(log, until, sm)
        if "--once" in options:
            sm.wait()
        return sm

    def await_sweep(self, cause: Callable[[], object]) -> None:
        """Do what makes the last OpenSM sweep, and wait until it has."""
        before = self._last_log.read_text(errors="replace").count("SUBNET UP")
        cause()
        while self._last_log.read_text(errors="replace").count("SUBNET UP") == before:
            if self.managers[-1].poll() is not None:
                raise RuntimeError("OpenSM has ended")
            time.sleep(0.02)

    def start(self, name: str, command: list[object], env: dict[str, str] | None = None) -> subprocess.Popen[str]:
        """Start a program that ends with the lab. Its output goes to NAME.log."""
        log = self._stack.enter_context((self.folder / f"{name}.log").open("a"))
        words = list(map(str, command))
        process = subprocess.Popen(
            words, env=env or self.env, cwd=self.folder, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def await_text(self, log: str, text: str, process: subprocess.Popen[str]) -> None:
        path, deadline = self.folder / log, time.monotonic() + 600
        while True:
            ended = process.poll() is not None
            seen = path.read_text(errors="replace") if path.exists() else ""
            if text in seen:
                return
            if ended or time.monotonic() > deadline:
                raise RuntimeError(f"{log} never said {text!r}:\n{seen[-800:]}")
            time.sleep(0.02)

    def console(self, *lines: str) -> None:
        """Give ibsim console commands, such as: Unlink "S-0002c90300a00244"[3]"""
        assert self.ibsim.stdin
        barrier = f"#done{next(self._barriers)}."  # comments are echoed
        for line in (*lines, barrier):
            print(line, file=self.ibsim.stdin, flush=True)
        self.await_text("ibsim.log", barrier, self.ibsim)

    def run(
        self, *command: object, host: str = "", stdin: str = "", timeout: float = 600
    ) -> subprocess.CompletedProcess[str]:
        env = self.env | ({"SIM_HOST": host} if host else {})
        words = list(map(str, command))
        return subprocess.run(
            words, env=env, cwd=self.folder, input=stdin, capture_output=True, text=True, timeout=timeout
        )

    def take_stats(self) -> dict[str, int]:
        """What the fabric saw since the last call (latency mode only)."""
        with open(self.folder / "stats", "r+b") as file:
            values = struct.unpack("4Q", file.read(32))
            file.seek(0)
            file.write(bytes(32))
        return dict(zip(STATS, values, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--latency", action="store_true", help="answer at hardware's pace (latency.c)")
    parser.add_argument("--sm", choices=["once", "stay", "none"], default="once", help="stay: the SA answers")
    parser.add_argument("--do", action="append", default=[], metavar="LINE", help="an ibsim console command")
    parser.add_argument("topology", type=Path)
    parser.add_argument("command", nargs="+", help="runs in a scratch folder: give absolute paths")
    args = parser.parse_args()
    with Lab(args.topology, latency=args.latency, sm=args.sm) as lab:
        lab.console(*args.do)
        if args.latency:
            lab.take_stats()
        status = subprocess.run(args.command, env=lab.env, cwd=lab.folder).returncode
        if args.latency:
            print("lab:", lab.take_stats(), file=sys.stderr)
        return status


if __name__ == "__main__":
    sys.exit(main())
