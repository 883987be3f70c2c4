"""Times whole commands."""

from __future__ import annotations

import compileall
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import ibmad
import ibmad_cli

IBMAD = str(Path(sys.executable).with_name("ibmad"))


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def compile_sources() -> None:
    """As an installation does. An editable one with PYTHONDONTWRITEBYTECODE would compile at every start."""
    for package in (ibmad, ibmad_cli):
        compileall.compile_dir(package.__path__[0], quiet=1)


def timed(
    command: Sequence[object],
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    statuses: Sequence[int] = (0,),
) -> Run:
    """A run that ends with another status is no measurement."""
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(words, env=env, cwd=cwd, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in statuses:
            raise SystemExit(f"{' '.join(words)} ended with {process.returncode}:\n{err.read()[-2000:]}")
        return Run(seconds, usage.ru_maxrss / 1024, out.read())


def interrupted(command: Sequence[object], after: float, env: Mapping[str, str] | None, cwd: Path) -> float:
    """The seconds from a Ctrl-C to the command's end."""
    words = list(map(str, command))
    with subprocess.Popen(words, env=env, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        time.sleep(after)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        if not process.communicate()[1].endswith(b"interrupted\n"):
            raise SystemExit(f"{' '.join(words)} was not interrupted")
        return time.perf_counter() - start


def median(runs: Sequence[Run]) -> float:
    return statistics.median(run.seconds for run in runs)
