"""Runs a command on a simulated fabric, and prints ibmad's own CPU seconds, those of the whole process, and its MADs.

It is a script, so that PYTHONPATH can give it another revision's packages: `phy_cpu.py TOPOLOGY WORD...`.
"""

import contextlib
import gc
import io
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest import mock

from ibmad.sim import building
from ibmad.sim.transport import SimTransport
from ibmad_cli.main import run

SECONDS: list[float] = []
CALLS: Counter[str] = Counter()


def charged(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, whose time counts as the simulator's."""

    def timed(*args: Any) -> Any:
        start = time.process_time()
        result = function(*args)
        CALLS[function.__name__] += 1
        SECONDS.append(time.process_time() - start)
        return result

    return timed


def main(topology: str, *words: str) -> None:
    gc.disable()  # as the command all but does
    with (
        mock.patch.object(building, "load_network", charged(building.load_network)),
        mock.patch.object(SimTransport, "send", charged(SimTransport.send)),  # which also works out the answer
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        start = time.process_time()
        run(["--sim", topology, *words])
        end = time.process_time()
    if CALLS["load_network"] != 1 or not CALLS["send"]:
        raise SystemExit(f"the simulator was not timed: {errors.getvalue()}")
    print(end - start - sum(SECONDS), end, CALLS["send"])


if __name__ == "__main__":
    main(*sys.argv[1:])
